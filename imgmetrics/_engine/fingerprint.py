"""Name a kernel by the code and the constants that it is compiled from.

They are read from memory, as the compiler reads them. A file may have been edited since it was imported.
"""

import hashlib
import types
from collections.abc import Mapping
from typing import Any

import numba
import numpy as np

_SPELLED_IN_FULL = (types.NoneType, types.EllipsisType, int, float, complex, str, bytes, numba.types.Type)


def fingerprint(subject: Any, definitions: Mapping[Any, Any]) -> str:
    """Hash a value and all of ours that it reaches. `definitions` holds what numba compiles for a helper."""
    numbers: dict[Any, int] = {}

    def describe(value: Any, names: tuple[str, ...] = ()) -> Any:
        if isinstance(value, _SPELLED_IN_FULL):
            return repr(value)
        if isinstance(value, np.ndarray | np.generic):
            return repr(value.dtype), value.shape, value.tobytes()
        if isinstance(value, np.dtype):
            return repr(value)
        if isinstance(value, tuple | list):
            return describe(type(value)), [describe(item, names) for item in value]
        if isinstance(value, dict):
            return [(key, describe(item, names)) for key, item in value.items()]
        if isinstance(value, set | frozenset):
            return sorted(repr(describe(item)) for item in value)
        if isinstance(value, types.CodeType):  # without its file and its line numbers
            arguments = value.co_argcount, value.co_kwonlyargcount, value.co_flags, value.co_varnames
            return arguments, value.co_code, value.co_names, value.co_freevars, describe(value.co_consts)
        is_module = isinstance(value, types.ModuleType)
        home = value.__name__ if is_module else getattr(value, "__module__", None)
        if str(home).partition(".")[0] != "imgmetrics":  # a library's module, class or function
            return home, value.__name__
        if is_module:
            return describe({name: vars(value)[name] for name in names if name in vars(value)}, names)
        if isinstance(value, type):  # a named tuple, the only class of ours that a kernel can use
            return value.__name__, describe([vars(value)["_fields"], vars(value)["_field_defaults"]])
        if value in numbers:
            return numbers[value]
        numbers[value] = len(numbers)
        if hasattr(value, "__wrapped__"):  # a step or an intrinsic
            return describe([value.__wrapped__, getattr(value, "targetoptions", None)])
        function, options = definitions.get(value, (value, None))
        names = _names_in(function.__code__)
        used = {name: function.__globals__[name] for name in names if name in function.__globals__}
        cells = [cell.cell_contents for cell in function.__closure__ or ()]
        defaults = function.__defaults__, function.__kwdefaults__
        return describe([function.__code__, options, defaults, cells, used], names)

    return hashlib.sha256(repr(describe(subject)).encode()).hexdigest()[:32]


def _names_in(code: types.CodeType) -> tuple[str, ...]:
    """Return the global names and the attributes that some code uses, with those of its inner functions."""
    inner = (each for each in code.co_consts if isinstance(each, types.CodeType))
    return (*code.co_names, *(name for each in inner for name in _names_in(each)))
