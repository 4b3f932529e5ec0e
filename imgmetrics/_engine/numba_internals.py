"""All that we use of numba's private names: its lock, its settings and its cache."""

import contextlib
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import caching
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.misc.appdirs import user_cache_dir

Kernel = Callable[..., Any]
COMPILER_LOCK = global_compiler_lock

if hasattr(os, "register_at_fork"):
    # A child forked while another thread compiles would inherit the lock with nobody to release it.
    os.register_at_fork(
        before=COMPILER_LOCK.acquire,
        after_in_parent=COMPILER_LOCK.release,
        after_in_child=COMPILER_LOCK.release,
    )


def load_compiler() -> bool:
    """Import the parts of numba that it otherwise imports with the first kernel. Tell whether it compiles."""
    with COMPILER_LOCK:
        cpu_target.target_context.refresh()
    return not numba.config.DISABLE_JIT


def compiler_settings() -> list[Any]:
    """Return what shapes a kernel's machine code, apart from its source."""
    names = "OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "USING_SVML", "BOUNDSCHECK", "DEBUGINFO_DEFAULT"
    versions = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__
    numpy_series = np.__version__.split(".")[:2]  # whose rules numba follows
    processor = cpu_target.target_context.codegen().magic_tuple()
    return [versions, numpy_series, processor, [repr(getattr(numba.config, name, None)) for name in names]]


class _FolderByName(caching._CacheLocator):  # type: ignore[misc]
    """A kernel's own folder, which depends on neither the place nor the time of its source file."""

    def __init__(self, folder: Path, source: str) -> None:
        self._folder, self._py_file = folder, source

    @classmethod
    def from_function(cls, function: Kernel, source: str) -> "_FolderByName | None":
        roots = (
            numba.config.CACHE_DIR,
            user_cache_dir("numba", False),
            Path(__file__).with_name("__pycache__"),
        )
        for root in filter(None, roots):
            with contextlib.suppress(OSError):
                locator = cls(Path(root, "imgmetrics", function.__qualname__), source)
                locator.ensure_cache_path()
                return locator
        return None

    def get_cache_path(self) -> str:
        return str(self._folder)

    def get_source_stamp(self) -> None:
        return None

    def get_disambiguator(self) -> str:
        return "0"


class _CacheByName(caching.FunctionCache):  # type: ignore[misc]
    class _impl_class(caching.CompileResultCacheImpl):  # type: ignore[misc]
        _locator_classes = (_FolderByName,)

    def _index_key(self, signature: Any, codegen: Any) -> str:
        return "kernel"  # the name holds it all


def cache_by_name(kernel: Any) -> None:
    """Cache a kernel under its name alone. Raise RuntimeError if no folder is writable."""
    kernel._cache = _CacheByName(kernel.py_func)
