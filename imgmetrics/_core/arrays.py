"""Turn anything array-like into a numeric array, without copying where possible."""

import functools
import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgmetrics._core.advice import quoted
from imgmetrics._core.errors import InputError

Array = NDArray[Any]
NUMERIC_KINDS = "buifc"


def as_array(values: Any, name: str) -> Array:
    """Return a plain or masked array of numbers with at least one axis and one sample."""
    array = values if type(values) is np.ndarray else _converted(values, name)
    if array.dtype.kind not in NUMERIC_KINDS:
        array = _numbers_in(array, values, name)
    if not array.size:
        raise InputError(f"{name} is empty: its shape is {array.shape}.")
    return array if array.ndim else array.reshape(1)


def _converted(values: Any, name: str) -> Array:
    if hasattr(values, "detach") and hasattr(values, "numpy"):  # a PyTorch tensor, on any device
        if values.is_floating_point() and values.element_size() < 4:  # NumPy has no bfloat16
            values = values.float()
        values = values.numpy(force=True)
    elif hasattr(values, "__cuda_array_interface__") and hasattr(values, "get"):  # CuPy
        values = values.get()
    try:
        array: Array = values if np.ma.isMaskedArray(values) else np.asarray(values)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is not a rectangular array of numbers: {error}") from error
    return array


def _numbers_in(array: Array, values: Any, name: str) -> Array:
    if array.dtype.kind == "V" and not array.dtype.names and np.can_cast(array.dtype, np.float32):
        return array.astype(np.float32)  # JAX's bfloat16 and float8
    problem = InputError(
        f"{name} must be a path, an Image or an array of numbers, "
        f"but it is a {type(values).__name__} of type {array.dtype}."
    )
    if array.dtype.kind != "O" or not array.ndim or any(isinstance(item, str | bytes) for item in array.flat):
        raise problem
    try:
        if hasattr(values, "iloc"):  # pandas has its own missing value
            array = values.to_numpy(na_value=np.nan)
        return array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise problem from error


def axis_index(axis: Any, ndim: int, keyword: str, name: str) -> int:
    """Count an axis from the front."""
    if not is_whole_number(axis) or not -ndim <= axis < ndim:
        raise InputError(quoted(keyword, axis) + f" is not an axis of {name}: use {-ndim} to {ndim - 1}.")
    return operator.index(axis) % ndim


def is_whole_number(value: object) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


@functools.cache
def type_name(dtype: np.dtype[Any]) -> str:
    return dtype.name  # NumPy works this out anew each time, which a small comparison would notice


def full_scale(dtype: np.dtype[Any]) -> int:
    """Return the value that stands for white: an integer type's maximum, otherwise 1."""
    return (1 << (8 * dtype.itemsize - (dtype.kind == "i"))) - 1 if dtype.kind in "ui" else 1


def float_type(*dtypes: np.dtype[Any]) -> np.dtype[Any]:
    """Return the type in which every formula is defined."""
    return np.dtype(np.complex128 if any(dtype.kind == "c" for dtype in dtypes) else np.float64)
