"""Bring the sources of a pair to one device, and cut and reduce them there."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from imgmetrics._core.block import Block
from imgmetrics._core.metric import AnyMetric
from imgmetrics._core.source import Lazy, Region, Source, Spec, as_whole, is_streamed, sides_of
from imgmetrics._core.sources import Sources
from imgmetrics._core.tensors import OnDevice, has_float64, like, namespace_of, packed_strides, root_of
from imgmetrics._engine import backend
from imgmetrics._engine.blocks import memory_order, runs
from imgmetrics._engine.groups import Columns

_PLAIN_SAMPLES = 1 << 22  # whose temporary arrays take some 400 MB, and whose count float32 holds exactly
_KERNEL_SAMPLES = 1 << 30
_BINS, _SAMPLES_IN_BIN = 1 << 22, 64


def device_of(sources: Sources) -> OnDevice | None:
    """Return an array on the device that can do the work: the reference's, or else the prediction's."""
    if type(sources.reference) is type(sources.prediction) is np.ndarray:
        return None
    root = root_of(*sources[:2])
    if (
        root is None
        or is_streamed(*sources)
        or not all(_can_be_placed(each) for each in sources if each is not None)
    ):
        return None
    needs_float64 = _is_wide(sources.reference.dtype) or _is_wide(sources.prediction.dtype)
    return None if needs_float64 and not has_float64(namespace_of(root.array), root.array.device) else root


def _is_wide(dtype: np.dtype[Any]) -> bool:
    """Tell whether a type has integers that float32 cannot hold."""
    return dtype.kind in "ui" and dtype.itemsize > 2


def device_name(sources: Sources) -> str | None:
    """Name the device that does the work. It is "host" for a copy, and None if no side is on a device."""
    if root := device_of(sources):
        return str(root.array.device)
    return "host" if root_of(*sources[:2]) else None


def array_on_device(source: Source) -> Any:
    """Compute a source on its device. Return None if it has no device, or cannot be computed there."""
    root = root_of(source)
    return to_device(source, root).array if root and _can_be_placed(source) else None


def _can_be_placed(source: Source) -> bool:
    if source.dtype.kind == "c" or np.ma.isMaskedArray(source):
        return False
    return not isinstance(source, Lazy) or (
        (source.is_portable or not root_of(source)) and all(map(_can_be_placed, source.parents))
    )


def to_device(source: Source, root: OnDevice) -> OnDevice:
    """Compute a source on the device of `root`, and copy there any part that is on the host."""
    return root if source is root else OnDevice(_array_beside(root, source))


def _array_beside(root: OnDevice, source: Source) -> Any:
    if isinstance(source, Lazy) and root_of(source):
        return like(root.array, source.made_of(functools.partial(_array_beside, root)))
    return like(root.array, as_whole(source))


def packed(sources: Sources, region: Region, order: Sequence[int], shape: Sequence[int]) -> Sources:
    """Take a region of sources on a device, put its axes in `order`, and reshape it to `shape`."""
    is_whole, is_ordered = sides_of(region) == sources.reference.shape, sorted(order) == list(order)

    def pack(source: Any) -> Source:
        array = source.array if is_whole else source.array[region]
        return OnDevice(
            (array if is_ordered else namespace_of(array).permute_dims(array, tuple(order))).reshape(shape)
        )

    return sources.map(pack)


def device_regions(sources: Sources, overlaps: Sequence[int], *, has_kernel: bool = True) -> list[Region]:
    """Cut sources on a device into a few large blocks, as each costs a wait for the device."""
    assert isinstance(sources.reference, OnDevice)
    most = _most_samples(sources.reference, has_kernel and sources.labels is None)
    return runs(sources.reference.shape, memory_order(sources.reference), most, overlaps)


def _most_samples(source: OnDevice, has_kernel: bool) -> int:
    return _KERNEL_SAMPLES if has_kernel and backend.has_triton(source.array) else _PLAIN_SAMPLES


def is_one_block(x: OnDevice, y: OnDevice) -> bool:
    """Tell whether two arrays are on one device, and small enough to be reduced there in one step."""
    size = x.size
    return x.array.device == y.array.device and (size <= _PLAIN_SAMPLES or size <= _most_samples(x, True))


class OneBlock(NamedTuple):
    """Reduces two contiguous arrays on their device. It has the methods of `InPlace`, and takes no mask."""

    statistic: AnyMetric

    def whole(self, x: OnDevice, y: OnDevice, mask: None, threads: int | None) -> Any:
        """Return the state of all samples."""
        return self.statistic.update(Block(Sources(x, y), True))

    def by_group(self, x: OnDevice, y: OnDevice, mask: None, threads: int | None) -> Columns | None:
        """Return the state of each index of the first axis, or None if there are missing values."""
        state = self.statistic.update_groups(Block(Sources(x, y), True))
        is_complete = sum(state.samples.tolist()) == x.size
        return Columns(np.arange(x.shape[0]), state) if is_complete else None


def plan_one_block(statistic: AnyMetric, x: Spec, y: Spec, group_axis: int | None) -> OneBlock | None:
    """Return None if the arrays must first be rearranged, or if not every device can reduce them."""
    are_ready = all(
        each.strides == packed_strides(each.shape) and not _is_wide(each.dtype) for each in (x, y)
    )
    return OneBlock(statistic) if are_ready and group_axis in (None, 0) else None


class ByLabelOnDevice:
    """Reduces the samples of each label.

    Each label has many bins, so that float32 sums stay precise and threads seldom write to the same bin.
    """

    def __init__(self, labels: Any, count: int, counts: Any) -> None:
        xp = self._xp = namespace_of(labels)
        self._labels = xp.astype(labels, xp.int64)
        kept = xp.reshape(self._labels if counts is None else xp.where(counts, self._labels, count), (-1,))
        self._shape = count + 1, max(1, min(len(kept) // _SAMPLES_IN_BIN, _BINS // (count + 1)))
        self._bins = kept * self._shape[1] + xp.arange(len(kept), device=kept.device) % self._shape[1]

    def _scattered(self, values: Any, is_sum: bool) -> Any:
        xp, flat = self._xp, self._xp.reshape(values, (-1,))
        bins = xp.full(
            math.prod(self._shape), 0.0 if is_sum else -math.inf, dtype=flat.dtype, device=flat.device
        )
        if not hasattr(bins, "scatter_reduce_"):  # CuPy follows NumPy
            (xp.add if is_sum else xp.maximum).at(bins, self._bins, flat)
        else:
            bins.scatter_reduce_(0, self._bins, flat, "sum" if is_sum else "amax")
        return xp.reshape(bins, self._shape)[:-1]

    def sum(self, values: Any) -> Any:
        return self._xp.sum(self._scattered(values, is_sum=True), axis=1)

    def max(self, values: Any) -> Any:
        return self._xp.max(self._scattered(values, is_sum=False), axis=1)

    def to_samples(self, by_group: Any) -> Any:
        return by_group[self._labels]
