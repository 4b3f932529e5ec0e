"""Choose between a compiled kernel and the plain definition that it accelerates."""

import contextlib
import functools
import importlib.util
import os
import warnings
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, TypeVarTuple

from imgmetrics._core.errors import InputError

Kernel = Callable[..., Any]
Outcome = TypeVar("Outcome")
Variant = TypeVarTuple("Variant")
_WORTH_STARTING = 20_000_000  # samples, whose plain moments take as long as it takes to start numba

_kernels: dict[tuple[Any, ...], Kernel | None] = {}
_is_working: bool | None = None
"""None until numba has been started."""
_deferrals: list[None] = []
_plain_work = 0.0
_has_triton_failed = False


@contextlib.contextmanager
def deferred() -> Iterator[None]:
    """Do not start numba for a small job, as a command or a test that runs once would wait for it."""
    _deferrals.append(None)
    try:
        yield
    finally:
        _deferrals.pop()


def start_for(work: float) -> None:
    """Announce a job, whose `work` is counted in samples of the pixel metrics."""
    global _plain_work
    if _is_working is None:
        _plain_work += work
        if _plain_work > _WORTH_STARTING:
            _start()


def is_wanted() -> bool:
    """Tell whether the first kernel will have to wait for numba to start."""
    return _is_working is None and not _deferrals


def is_deferred() -> bool:
    return _is_working is None and bool(_deferrals)


def is_compiled() -> bool:
    if is_wanted():
        _start()
    return bool(_is_working)


def require_compiler(work: str) -> None:
    if _is_working is None:
        _start()
    if not _is_working:
        raise InputError(f"{work} needs numba's compiler. Unset NUMBA_DISABLE_JIT, or install another numba.")


def kernel(build: Callable[[*Variant], Kernel | None], *variant: *Variant) -> Kernel | None:
    """Return the kernel that a function builds for a variant, or None if numba fails to compile it.

    Import the function only once `is_compiled()` is true, as its module imports numba.
    """
    key = build, variant
    if key not in _kernels:
        _kernels[key] = _guarded(lambda: build(*variant))
    return _kernels[key]


def has_triton(array: Any) -> bool:
    """Tell whether Triton's kernels can read an array: a tensor on a GPU, or any under its interpreter."""
    is_tensor = hasattr(array, "is_cuda") and (array.is_cuda or os.environ.get("TRITON_INTERPRET") == "1")
    return is_tensor and _is_triton_installed() and not _has_triton_failed


@functools.cache
def _is_triton_installed() -> bool:
    return importlib.util.find_spec("triton") is not None


def run_triton(launch: Callable[[], Outcome]) -> Outcome | None:
    """Return what a Triton kernel gives. If it fails, return None, and do not use Triton again."""
    global _has_triton_failed
    found = _guarded(launch, "Triton")
    if found is None:
        _has_triton_failed = True
    return found


def _start() -> None:
    global _is_working
    is_disabled = os.environ.get("NUMBA_DISABLE_JIT", "0") != "0"
    _is_working = not is_disabled and bool(_guarded(_load_compiler))


def _load_compiler() -> bool:
    from imgmetrics._engine.numba_internals import load_compiler

    return load_compiler()


def _guarded(build: Callable[[], Outcome], compiler: str = "numba") -> Outcome | None:
    try:
        return build()
    except Exception as error:  # a change inside a compiler can raise nearly any type
        warnings.warn(f"imgmetrics runs more slowly, as {compiler} failed: {error!r:.300}", stacklevel=2)
        return None
