"""Bring the sources of a pair to one device, and cut and reduce them there."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from imgmetrics._core.source import Lazy, Region, Source, as_whole, is_streamed, sides_of
from imgmetrics._core.sources import Sources
from imgmetrics._core.tensors import OnDevice, has_float64, like, namespace_of, root_of
from imgmetrics._engine import backend
from imgmetrics._engine.blocks import memory_order, runs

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
    is_too_wide = any(
        side.dtype.kind in "ui" and side.dtype.itemsize > 2 for side in sources[:2] if side is not None
    )
    return None if is_too_wide and not has_float64(namespace_of(root.array), root.array.device) else root


def array_on_device(source: Source) -> Any:
    """Make one source on its own device. None if it has none, or cannot be made there."""
    root = root_of(source)
    return placed(source, root).array if root and _can_be_placed(source) else None


def _can_be_placed(source: Source) -> bool:
    if source.dtype.kind == "c" or np.ma.isMaskedArray(source):
        return False
    return not isinstance(source, Lazy) or (
        (source.is_portable or not root_of(source)) and all(map(_can_be_placed, source.parents))
    )


def placed(source: Source, root: OnDevice) -> OnDevice:
    """Make a source on the device of `root`. What is on the host is sent there."""

    if source is root:
        return root

    def place(each: Source) -> Any:
        return like(
            root.array, each.made_of(place) if isinstance(each, Lazy) and root_of(each) else as_whole(each)
        )

    return OnDevice(place(source))


def packed(sources: Sources, region: Region, order: Sequence[int], shape: Sequence[int]) -> Sources:
    """Take a region of placed sources, with its axes in an order and then a shape."""
    is_whole, is_ordered = sides_of(region) == sources.reference.shape, sorted(order) == list(order)

    def pack(source: Any) -> Source:
        array = source.array if is_whole else source.array[region]
        return OnDevice(
            (array if is_ordered else namespace_of(array).permute_dims(array, tuple(order))).reshape(shape)
        )

    return sources.map(pack)


def device_regions(sources: Sources, overlaps: Sequence[int], *, has_kernel: bool = True) -> list[Region]:
    """Cut placed sources into a few large blocks, as each costs a wait for the device."""
    assert isinstance(sources.reference, OnDevice)
    is_fused = has_kernel and sources.labels is None and backend.has_triton(sources.reference.array)
    most = _KERNEL_SAMPLES if is_fused else _PLAIN_SAMPLES
    return runs(sources.reference.shape, memory_order(sources.reference), most, overlaps)


class ByLabelOnDevice:
    """Reduces the samples of each label. Many bins for each keep float32 precise, and threads apart."""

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
