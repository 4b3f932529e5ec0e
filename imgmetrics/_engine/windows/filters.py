"""Padded, filtered and shrunken sources of (spatial axes..., channels), computed as they are read."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._core.source import Lazy, Place, Region, Source
from imgmetrics._core.sources import Sources
from imgmetrics._core.tensors import array_of, as_floats, has_float64, like, namespace_of, source_of
from imgmetrics._engine import backend
from imgmetrics._engine.blocks import tiles_of
from imgmetrics._engine.devices import device_of, to_device
from imgmetrics._engine.extent import extent_of
from imgmetrics._engine.flatten import flatten, with_gaps_as_nan
from imgmetrics._engine.threads import map_in_threads
from imgmetrics._engine.windows.plain import correlate

FILTERED_TILE_SAMPLES = 1 << 17
Border = Literal["zeros", "mirrored", "edge"]


class Padded(Lazy):
    """A source with a border, which holds zeros, mirrors the source, or repeats its edge."""

    is_portable = True

    def __init__(self, parent: Source, widths: Sequence[tuple[int, int]], border: Border = "zeros") -> None:
        self._parent, self._widths, self._border = parent, [*widths, (0, 0)], border
        self.shape = tuple(size + sum(ends) for size, ends in zip(parent.shape, self._widths, strict=True))
        self.parents, self.dtype, self.strides = (parent,), parent.dtype, parent.strides

    def made_of(self, place: Place) -> Any:
        xp = namespace_of(values := place(self._parent))
        if self._border == "zeros":
            padded = xp.zeros(self.shape, dtype=values.dtype, device=values.device)
            axes = zip(self._parent.shape, self._widths, strict=True)
            padded[tuple(slice(before, before + size) for size, (before, _) in axes)] = values
            return padded
        for axis, (size, (before, after)) in enumerate(zip(self._parent.shape, self._widths, strict=True)):
            if before or after:
                values = xp.take(
                    values, like(values, self._indices(range(-before, size + after), size)), axis=axis
                )
        return values

    def __getitem__(self, region: Region, /) -> Array:
        wanted = [
            range(-before, size + after)[part]
            for part, size, (before, after) in zip(region, self._parent.shape, self._widths, strict=True)
        ]
        return self._with_zeros(wanted) if self._border == "zeros" else self._with_own_samples(wanted)

    def _with_zeros(self, wanted: list[range]) -> Array:
        inside = [
            slice(max(part.start, 0), min(part.stop, size))
            for part, size in zip(wanted, self._parent.shape, strict=True)
        ]
        block = with_gaps_as_nan(self._parent[tuple(inside)])
        padded = np.zeros(list(map(len, wanted)), block.dtype)
        padded[
            tuple(
                slice(got.start - part.start, got.stop - part.start)
                for got, part in zip(inside, wanted, strict=True)
            )
        ] = block
        return padded

    def _with_own_samples(self, wanted: list[range]) -> Array:
        indices = list(map(self._indices, wanted, self._parent.shape))
        block = with_gaps_as_nan(
            self._parent[tuple(slice(index.min(), index.max() + 1) for index in indices)]
        )
        for axis, index in enumerate(indices):
            if block.shape[axis] != index.size or index[0] > index[-1]:
                block = block.take(index - index.min(), axis)
        return block

    def _indices(self, wanted: range, size: int) -> Array:
        places = np.arange(wanted.start, wanted.stop)
        if self._border == "edge":
            return places.clip(0, size - 1)
        turn = places % (2 * size)
        return np.asarray(np.minimum(turn, 2 * size - 1 - turn))


class Filtered(Lazy):
    """A plane under one filter along rows and columns. Its channels are mixed into one, or kept apart."""

    is_portable = True

    def __init__(
        self, parent: Source, taps: Sequence[float], step: int, mix: Sequence[float] = (1.0,)
    ) -> None:
        self._parent, self._taps, self._step, self._mix = parent, taps, step, mix
        self.shape = (
            *((size - len(taps)) // step + 1 for size in parent.shape[:2]),
            parent.shape[2] - len(mix) + 1,
        )
        self.dtype, self.strides = np.dtype(np.float64), (8 * self.shape[1], 8, 8)
        self.parents = (parent,)

    def made_of(self, place: Place) -> Any:
        return _plain_correlation(place(self._parent), self._taps, self._step, self._mix)

    def __getitem__(self, region: Region, /) -> Array:
        wanted = (range(size)[part] for size, part in zip(self.shape[:2], region, strict=False))
        rows, columns = (
            slice(part[0] * self._step, part[-1] * self._step + len(self._taps)) for part in wanted
        )
        block = with_gaps_as_nan(self._parent[rows, columns, slice(None)])
        return _correlated(block, self._taps, self._step, self._mix)


def _plain_correlation(block: Any, taps: Sequence[float], step: int, mix: Sequence[float]) -> Any:
    values = as_floats(block)
    return correlate(values if tuple(mix) == (1,) else correlate(values, mix, [2]), taps, [0, 1], step)


def _correlated(block: Array, taps: Sequence[float], step: int, mix: Sequence[float]) -> Array:
    """Filter rows, columns and channels into one channel, at every `step`th place where the filter fits."""
    rows, columns, channels = block.shape
    values, across = flatten(block), tuple(float(tap * weight) for tap in taps for weight in mix)
    kernel = None
    if backend.is_compiled():
        from imgmetrics._engine.windows import filter_kernel

        kernel = backend.kernel(
            filter_kernel.build, values.dtype, len(taps), len(across), step, step * channels
        )
    if kernel is None:
        with np.errstate(invalid="ignore"):
            return np.asarray(_plain_correlation(block, taps, step, mix))
    filtered = np.empty(((rows - len(taps)) // step + 1, (columns - len(taps)) // step + 1))
    kernel(values, columns * channels, tuple(map(float, taps)), across, filtered)
    return filtered[..., None]


def shrunk(plane: Source, factor: int, border: Border, mix: Sequence[float] = (1.0,)) -> Source:
    """Average blocks of pixels, which are placed as in MATLAB's filtering and decimation."""
    before = (factor - 1) // 2
    widths = [(before, max(0, -size % factor - before)) for size in plane.shape[:2]]
    padded = Padded(plane, widths, border) if any(map(sum, widths)) else plane
    return Filtered(padded, [1 / factor] * factor, factor, mix)


def in_memory(plane: Source, threads: int | None) -> Array:
    values = np.empty(plane.shape)

    def fill(tile: Region) -> None:
        values[tile] = plane[tile]

    map_in_threads(fill, tiles_of(plane.shape, 0, FILTERED_TILE_SAMPLES), threads)
    return values


def plane_mask(plane: Sources) -> Array | None:
    """Return the pixels that count in every channel."""
    return None if plane.mask is None else array_of(plane.mask).all(axis=-1, keepdims=True)


def shrunk_plane(plane: Sources, factor: int, threads: int | None) -> Sources:
    """Shrink both sides and the mask of each plane of (rows, columns, planes), as Wang's scripts do."""
    if factor == 1:
        return plane
    sides, root = (shrunk(side, factor, "mirrored") for side in plane[:2]), device_of(plane)
    mask = None if plane.mask is None else array_of(to_device(plane.mask, root) if root else plane.mask)
    x, y = (to_device(side, root) if root else in_memory(side, threads) for side in sides)
    return Sources(x, y, None if mask is None else source_of(mask[::factor, ::factor]))


def with_border(part: Sources, halo: int, border: Border) -> Sources:
    return part.map(lambda source: Padded(source, [(halo, halo)] * (source.ndim - 1), border))


def without_offset(planes: Sources) -> tuple[Sources, float]:
    """On a device without float64, subtract and return a large offset, which would cost digits."""
    root = device_of(planes)
    if root is None or has_float64(namespace_of(root.array), root.array.device):
        return planes, 0.0
    extent = extent_of(planes.reference, 1)
    offset = float(np.float32(extent.minimum)) if 0 <= extent.ptp < abs(extent.minimum) else 0.0
    x, y = (source_of(as_floats(to_device(side, root).array) - offset) for side in planes[:2])
    return planes._replace(reference=x, prediction=y), offset
