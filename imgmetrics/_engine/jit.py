"""Compile kernels with numba. Importing this module is slow, so only kernel modules do."""

from __future__ import annotations

import contextlib
import hashlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numba.extending
import numpy as np

from imgmetrics._core import elementwise
from imgmetrics._core.conversion import Conversion, converted
from imgmetrics._engine.backend import Kernel
from imgmetrics._engine.fingerprint import fingerprint
from imgmetrics._engine.intrinsics import either, larger, smaller
from imgmetrics._engine.numba_internals import (
    COMPILER_LOCK,
    cache_by_name,
    compiler_settings,
)

Function = TypeVar("Function", bound=Kernel)

# Sums may be reordered, so that they vectorise. "nnan" and "ninf" would hide missing values.
_REORDERING = {"reassoc", "contract", "nsz"}

_DEFINITIONS: dict[Kernel, tuple[Kernel, dict[str, Any]]] = {}
"""The code and the options that numba compiles when a kernel calls a plain function."""


def _overload(function: Kernel, choose: Kernel) -> None:
    options = {"forceinline": True}
    _DEFINITIONS[function] = choose, options
    numba.extending.overload(function, jit_options=options)(choose)


# These let a kernel compile the very formulas that the plain definitions use.
_overload(
    elementwise.where,
    lambda condition, first, second: lambda condition, first, second: either(condition, first, second),
)
_overload(elementwise.maximum, lambda first, second: lambda first, second: larger(first, second))
_overload(elementwise.minimum, lambda first, second: lambda first, second: smaller(first, second))
_overload(elementwise.rounded, lambda values: lambda values: np.rint(values))


def helper(**options: Any) -> Callable[[Function], Function]:
    """Let kernels call a plain function."""
    options = {"inline": "never"} | options

    def register(function: Function) -> Function:
        _DEFINITIONS[function] = function, options
        numba.extending.register_jitable(**options)(function)
        return function

    return register


inlined = helper(forceinline=True, _nrt=False)
"""For a helper in an inner loop, which allocates nothing."""


# Compiled strictly, so that a sample is rounded as it is in NumPy, and before anything is subtracted from it.
helper(forceinline=True, fastmath=False)(converted)


@inlined
def conversion_in(numbers: Any) -> Conversion:
    """Read a conversion from an array, which numba takes faster than it takes a tuple."""
    return Conversion(numbers[0], numbers[1], numbers[2], numbers[3], numbers[4], numbers[5])


def step(function: Function) -> Function:
    """Make a part of a kernel. It is compiled as its caller's own lines, and so sees that one's constants."""
    return cast(Function, numba.njit(inline="always")(function))


def array_type(dtype: Any, ndim: int = 1, layout: str = "C", *, readonly: bool = True) -> Any:
    """Return numba's type for an array. A read-only type accepts writable arrays too."""
    return numba.types.Array(numba.from_dtype(np.dtype(dtype)), ndim, layout, readonly=readonly)


def compile_kernel(
    function: Kernel, *argument_types: Any, strict: bool = False, allocates: bool = True
) -> Kernel:
    """Compile a closure for one signature, through the disk cache where there can be one.

    A `strict` kernel rounds exactly as written. One that never `allocates` is spared reference counting.
    """
    options = {
        "nogil": True,
        "error_model": "numpy",
        "fastmath": False if strict else _REORDERING,
        "_nrt": allocates,
    }
    # numba files code under the function's name. With all that shapes the code in that name, an entry is
    # never stale, and processes that compile at once cannot cross their entries.
    facts = [function, argument_types, options, compiler_settings()]
    variant = fingerprint([*facts, function.__module__], _DEFINITIONS)  # which numba imports with the entry
    function.__qualname__ = f"{function.__name__}_{variant}"
    try:
        kernel: Any = numba.njit(**options)(function)
        cache_by_name(kernel)
        with _checked_cache(Path(kernel.stats.cache_path)):
            kernel.compile(argument_types)
        kernel.disable_compile()
    except (RuntimeError, OSError):  # no folder is writable, or the disk is full
        kernel = numba.njit(argument_types, **options)(function)
    return cast(Kernel, kernel)


@contextlib.contextmanager
def _checked_cache(folder: Path) -> Iterator[None]:
    """Remove a kernel's cached files unless they are as we left them. numba would run damaged code."""

    def files() -> list[Path]:
        return sorted(folder.glob("*.nb[ic]"))

    def checksum() -> bytes:
        return hashlib.sha256(b"".join(path.read_bytes() for path in files())).digest()

    record = folder / "sha256"
    with COMPILER_LOCK:
        known = record.read_bytes() if record.exists() else b""
        if known != checksum():
            for path in files():
                path.unlink(missing_ok=True)
        yield
        if known != (current := checksum()):
            record.write_bytes(current)
