"""What the engine reads: a shape, a type, and a block on request."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from imgmetrics.core.arrays import Array

Region = tuple[slice, ...]


class Source(Protocol):
    """A NumPy array is the simplest source. A block may be a masked array."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype[Any]: ...

    @property
    def strides(self) -> tuple[int, ...]:
        """Relative costs of a step along each axis, which tell the engine how to cut blocks."""

    def __getitem__(self, region: Region, /) -> Array: ...


class Computed:
    """A source whose blocks are computed from another's as they are read, so it is never whole in memory.

    `compute` keeps every axis. It may change the length of `axis`, of which it is given the whole.
    """

    def __init__(
        self,
        parent: Source,
        compute: Callable[[Array], Array],
        dtype: np.dtype[Any],
        axis: int | None = None,
        length: int = 1,
    ) -> None:
        self._parent, self._compute, self._axis = parent, compute, axis
        self.shape = tuple(length if index == axis else size for index, size in enumerate(parent.shape))
        self.dtype, self.strides = dtype, parent.strides

    def __getitem__(self, region: Region, /) -> Array:
        if self._axis is None:
            return self._compute(self._parent[region])
        block = self._compute(self._parent[(*region[: self._axis], slice(None), *region[self._axis + 1 :])])
        return block[along(self._axis, region[self._axis], len(region))]


class _Window:
    def __init__(self, parent: Source, region: Region) -> None:
        self._parent = parent
        self._ranges = [range(size)[part] for size, part in zip(parent.shape, region, strict=True)]
        self.shape = tuple(map(len, self._ranges))
        self.dtype, self.strides = parent.dtype, parent.strides

    def __getitem__(self, region: Region, /) -> Array:
        ranges = (outer[inner] for outer, inner in zip(self._ranges, region, strict=True))
        return self._parent[tuple(slice(part.start, part.stop) for part in ranges)]


class _Arranged:
    def __init__(self, parent: Source, axes: Sequence[int | None]) -> None:
        self._parent, self._axes, self.dtype = parent, axes, parent.dtype
        self.shape = tuple(1 if axis is None else parent.shape[axis] for axis in axes)
        self.strides = tuple(0 if axis is None else parent.strides[axis] for axis in axes)

    def __getitem__(self, region: Region, /) -> Array:
        parts = dict(zip(self._axes, region, strict=True))
        block = self._parent[tuple(parts.get(axis, slice(None)) for axis in range(len(self._parent.shape)))]
        return _arranged(block, self._axes)


def _arranged(block: Array, axes: Sequence[int | None]) -> Array:
    kept = [axis for axis in axes if axis is not None]
    moved = block.transpose(*kept, *(axis for axis in range(block.ndim) if axis not in kept))
    return moved.reshape([1 if axis is None else block.shape[axis] for axis in axes])


def arranged(source: Source, axes: Sequence[int | None]) -> Source:
    """Put axes in a new order, with None for a new one. Those that are left out must have length 1."""
    return _arranged(source, axes) if isinstance(source, np.ndarray) else _Arranged(source, axes)


def window(source: Source, region: Region) -> Source:
    """Give a part of a source without reading it."""
    return source[region] if isinstance(source, np.ndarray) else _Window(source, region)


def whole(ndim: int) -> Region:
    return (slice(None),) * ndim


def along(axis: int, part: slice, ndim: int) -> Region:
    """Give the region that is `part` of one axis and all of the others."""
    return (*whole(axis), part, *whole(ndim - axis - 1))
