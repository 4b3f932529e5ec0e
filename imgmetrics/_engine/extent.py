"""The least and the greatest of one source's finite values."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._core.source import Region, Source
from imgmetrics._core.sources import Sources
from imgmetrics._core.tensors import as_floats, namespace_of
from imgmetrics._core.text import number
from imgmetrics._engine import backend
from imgmetrics._engine.blocks import memory_order, regions_of
from imgmetrics._engine.devices import array_on_device
from imgmetrics._engine.flatten import flatten
from imgmetrics._engine.streaming import over_slabs
from imgmetrics._engine.threads import map_in_threads

_KERNEL_MIN_SAMPLES = 1 << 16  # below this, the two searches of NumPy cost too little to compile for


class Extent(NamedTuple):
    """Of magnitudes, for complex values. Without any value, the minimum is above the maximum."""

    minimum: float = math.inf
    maximum: float = -math.inf
    unit: str = ""
    """Set by a caller who knows that the values are measurements, and not the levels of a picture."""

    @property
    def ptp(self) -> float:
        return self.maximum - self.minimum

    def is_within(self, low: float, high: float) -> bool:
        return low <= self.minimum and self.maximum <= high

    def merge(self, other: Extent) -> Extent:
        return Extent(
            min(self.minimum, other.minimum), max(self.maximum, other.maximum), self.unit or other.unit
        )

    def __str__(self) -> str:
        return (
            f"from {number(self.minimum)} to {number(self.maximum)}" if self.ptp >= 0 else "without a number"
        )


def extent_of(source: Source, threads: int | None) -> Extent:
    if (values := array_on_device(source)) is not None:
        return _extent_on_device(values)
    return over_slabs(_extent_of_slab, Extent.merge, Sources(source, source), threads)


def _extent_on_device(values: Any) -> Extent:
    if values.dtype == getattr(namespace_of(values), "uint16", None):  # for which PyTorch has no search
        values = as_floats(values)
    return _finite_ends(values)


def _extent_of_slab(slab: Sources, _: Region, threads: int | None) -> Extent:
    source, order = slab.reference, memory_order(slab.reference)
    extents = map_in_threads(
        lambda region: _extent_of_block(source[region].transpose(order)), regions_of(source), threads
    )
    return functools.reduce(Extent.merge, extents)


def _extent_of_block(block: Array) -> Extent:
    values = flatten(np.ma.compressed(block) if np.ma.isMaskedArray(block) else block)
    if values.dtype.kind == "c":
        values = np.abs(values)
    if values.dtype.kind == "f" and values.size >= _KERNEL_MIN_SAMPLES and backend.is_compiled():
        from imgmetrics._engine.extent_kernel import ends_and_sum

        if kernel := backend.kernel(ends_and_sum, values.dtype):
            low, high, total = kernel(values)
            if math.isfinite(total):
                return Extent(low, high)
    return _finite_ends(values)


def _finite_ends(values: Any) -> Extent:
    extent = _ends(values)
    return extent if math.isfinite(extent.ptp) else _ends(values[namespace_of(values).isfinite(values)])


def _ends(values: Array) -> Extent:
    return Extent(float(values.min()), float(values.max())) if all(values.shape) else Extent()
