"""Convert a block to float64 as it is read: sample by sample, or as a weighted sum of its channels."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable, Sequence

import numpy as np

from imgmetrics._core.arrays import Array, float_type
from imgmetrics._core.conversion import UNCHANGED, Conversion, Conversions, converted
from imgmetrics._core.source import Region, Source, along
from imgmetrics._core.sources import Sources
from imgmetrics._core.tensors import as_floats, namespace_of
from imgmetrics._core.views import Computed, Step
from imgmetrics._engine import backend
from imgmetrics._engine.blocks import memory_order
from imgmetrics._engine.flatten import flatten


class Converted(Computed):
    """A source under a `Conversion`. The kernel of the moments reads its parent, and converts on the way."""

    is_by_sample = True

    def __init__(self, parent: Source, conversion: Conversion) -> None:
        convert = functools.partial(_converted_block, conversion)
        super().__init__(parent, convert, float_type(parent.dtype), is_portable=True)
        self.conversion = conversion

    def plan(self, region: Region) -> tuple[Step, Sequence[Region]]:
        return functools.partial(Converted, conversion=self.conversion), [region]


def convert(source: Source, conversion: Conversion) -> Source:
    if not any(conversion.steps):
        return source
    if isinstance(source, Converted) and (both := source.conversion.followed_by(conversion)):
        return Converted(source.parents[0], both)
    return Converted(source, conversion)


def before_conversion(sources: Sources) -> tuple[Sources, Conversions]:
    """Return real sides as they are stored, and the conversion that each still needs."""
    is_real = "c" not in (sources.reference.dtype.kind, sources.prediction.dtype.kind)
    (x, first), (y, second) = (
        (side.parents[0], side.conversion) if is_real and isinstance(side, Converted) else (side, UNCHANGED)
        for side in (sources.reference, sources.prediction)
    )
    return Sources(x, y, sources.mask, sources.labels), (first, second)


def _converted_block(conversion: Conversion, block: Array) -> Array:
    if namespace_of(block) is not np:
        on_device: Array = converted(as_floats(block), conversion, conversion.steps)
        return on_device
    order = memory_order(block)
    samples, kernel = flatten(np.ma.getdata(block).transpose(order)), None
    if samples.dtype.kind != "c" and backend.is_compiled():
        from imgmetrics._engine import copy_kernels

        kernel = backend.kernel(copy_kernels.converting, samples.dtype, conversion.steps)
    if kernel:
        values = np.empty(samples.size)
        kernel(samples, np.array(conversion, float), values)
    else:
        with np.errstate(invalid="ignore", over="ignore"):
            values = converted(as_floats(samples), conversion, conversion.steps)
    return _laid_out_as(block, values, order)


def weighted(block: Array, weights: Sequence[float], axis: int) -> Array:
    """Return the weighted sum along an axis, which keeps length 1."""
    if namespace_of(block) is not np:
        floats = as_floats(block)
        channels = (floats[along(axis, slice(at, at + 1), floats.ndim)] for at in range(len(weights)))
        return _weighted_sum(channels, weights)
    order = [*(other for other in memory_order(block) if other != axis), axis]
    samples, kernel = flatten(np.ma.getdata(block).transpose(order)), None
    if backend.is_compiled():
        from imgmetrics._engine import copy_kernels

        kernel = backend.kernel(copy_kernels.weighing, samples.dtype, len(weights))
    if kernel:
        values = np.empty(samples.size // len(weights), float_type(samples.dtype))
        kernel(samples, tuple(weights), values)
    else:
        with np.errstate(invalid="ignore", over="ignore"):
            values = _weighted_sum(as_floats(samples).reshape(-1, len(weights)).T, weights)
    return _laid_out_as(block, values, order, summed_axis=axis)


def _weighted_sum(terms: Iterable[Array], weights: Sequence[float]) -> Array:
    total: Array = functools.reduce(operator.add, map(operator.mul, terms, weights))
    return total


def _laid_out_as(block: Array, values: Array, order: Sequence[int], summed_axis: int | None = None) -> Array:
    """Give flat values the axes of the block that they come from, and its mask if it has one."""
    shape = [1 if axis == summed_axis else block.shape[axis] for axis in order]
    values = values.reshape(shape).transpose(np.argsort(order))
    if not np.ma.is_masked(block):
        return values
    hidden = np.ma.getmaskarray(block)
    return np.ma.array(values, mask=hidden if summed_axis is None else hidden.any(summed_axis, keepdims=True))
