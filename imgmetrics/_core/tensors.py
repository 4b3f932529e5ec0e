"""Use the arrays of PyTorch and CuPy as sources, and leave them on their device."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from imgmetrics._core.arrays import Array, as_array, float_type
from imgmetrics._core.source import Lazy, Place, Region, Source, Spec, as_whole

HOST_DEVICES = frozenset({"cpu"})
"""Tensors on these devices are read in place, as NumPy arrays."""
_namespaces: dict[type, Any] = {}


class OnDevice(Lazy):
    """An array on a device. Reading a region of it copies that region to the host."""

    is_portable = True

    def __init__(self, array: Any) -> None:
        self.array, self.shape = array, tuple(array.shape)
        self.dtype = _host_type(array.dtype)
        steps = array.stride() if hasattr(array, "stride") else getattr(array, "strides", None)
        self.strides = tuple(steps or packed_strides(self.shape))

    @property
    def spec(self) -> Spec:
        return Spec(self.shape, self.strides, self.dtype)

    def __getitem__(self, region: Region, /) -> Array:
        return to_host(self.array[region]).astype(self.dtype, copy=False)

    def made_of(self, place: Place) -> Any:
        return self.array


def packed_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Return the strides of a contiguous array, counted in samples as PyTorch counts them."""
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


@functools.cache
def _host_type(dtype: Any) -> np.dtype[Any]:
    name = str(dtype).rpartition(".")[2]
    return np.dtype(np.float32 if "float" in name and name != "float64" else name)  # halves are widened


def is_on_device(values: Any) -> bool:
    """Tell whether this is an array of real numbers that is not in the host's memory."""
    if hasattr(values, "detach") and hasattr(values, "device"):
        is_away = values.device.type not in HOST_DEVICES
    else:
        is_away = type(values).__module__.startswith("cupy")
    return is_away and bool(shape := values.shape) and all(shape) and _is_real(values.dtype)


@functools.cache
def _is_real(dtype: object) -> bool:
    return "complex" not in str(dtype)


def open_tensors(reference: Any, prediction: Any) -> tuple[Any, Any]:
    """Turn two tensors of PyTorch into sources. Any other inputs are returned as they are."""
    if not (hasattr(reference, "is_cuda") and hasattr(prediction, "is_cuda")):
        return reference, prediction
    return _opened(reference, "the reference"), _opened(prediction, "the prediction")


def _opened(tensor: Any, name: str) -> Source:
    if not is_on_device(tensor):
        return as_array(tensor, name)
    return OnDevice(tensor.detach() if tensor.requires_grad else tensor)


def to_host(array: Any) -> Array:
    return as_array(array, "an array") if all(array.shape) else np.empty(tuple(array.shape))


def namespace_of(array: Any) -> Any:
    """Return the array-API functions for an array. NumPy's own follow that standard."""
    if isinstance(array, np.ndarray | np.generic):
        return np
    if type(array) not in _namespaces:
        import array_api_compat

        _namespaces[type(array)] = array_api_compat.array_namespace(array)
    return _namespaces[type(array)]


def as_floats(array: Any) -> Any:
    """Convert to float64 or, on a device that lacks it, to float32."""
    xp = namespace_of(array)
    if xp is np:
        return array.astype(float_type(array.dtype), copy=False)
    return xp.astype(array, xp.float64 if has_float64(xp, array.device) else xp.float32, copy=False)


def has_float64(xp: Any, device: Any) -> bool:
    return "cupy" in xp.__name__ or _lists_float64(xp, device)  # CuPy's devices have no hash


@functools.cache
def _lists_float64(xp: Any, device: Any) -> bool:
    return "float64" in xp.__array_namespace_info__().dtypes(device=device)


def like(array: Any, values: Any) -> Any:
    """Return the values as an array of the same library as `array`, and on the same device."""
    xp = namespace_of(array)
    if namespace_of(values) is xp and xp is not np:
        return (
            values
            if values.device == array.device
            else xp.asarray(_fitted(values, xp, array.device), device=array.device)
        )
    return xp.asarray(_fitted(np.array(to_host(values), order="C"), xp, array.device), device=array.device)


def _fitted(values: Any, xp: Any, device: Any) -> Any:
    """Convert float64 to float32 if the device has no float64."""
    own = namespace_of(values)
    if xp is not np and values.dtype == own.float64 and not has_float64(xp, device):
        return own.astype(values, own.float32)
    return values


def root_of(*sources: Source | None) -> OnDevice | None:
    """Return the first array on a device from which any of the sources is made."""
    for source in sources:
        if isinstance(source, Lazy) and (
            root := source if isinstance(source, OnDevice) else root_of(*source.parents)
        ):
            return root
    return None


def array_of(source: Source) -> Any:
    return source.array if isinstance(source, OnDevice) else as_whole(source)


def source_of(array: Any) -> Source:
    return array if isinstance(array, np.ndarray) else OnDevice(array)
