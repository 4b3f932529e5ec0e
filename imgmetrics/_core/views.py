"""Sources that are made from others as they are read. Where NumPy has a view for the job, that is used."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._core.source import (
    Cut,
    Lazy,
    Place,
    Region,
    Source,
    along,
    as_whole,
    bounded,
    chunkings_of,
    sides_of,
    whole,
)
from imgmetrics._core.tensors import namespace_of

Step = Callable[..., Source]


class View(Lazy):
    widening = 1.0
    """How many samples of a parent one of its own needs."""
    is_by_sample = False
    """Whether a part of it is the same view of that part of its parent."""

    def plan(self, region: Region) -> tuple[Step, Sequence[Region]]:
        """Return the function that makes a region, and what it needs of each parent.

        The function does not hold the parents, so that it can be sent to another process.
        """
        raise NotImplementedError

    def __getitem__(self, region: Region, /) -> Array:
        step, needs = self.plan(region)
        made = step(*(parent[need] for parent, need in zip(self.parents, needs, strict=True)))
        return as_whole(made)


class Computed(View):
    """A source whose blocks are computed from another's.

    `compute` keeps every axis. It may change the length of `axis`, of which it is given the whole.
    """

    def __init__(
        self,
        parent: Source,
        compute: Callable[[Array], Array],
        dtype: np.dtype[Any],
        axis: int | None = None,
        length: int = 1,
        *,
        is_portable: bool = False,
    ) -> None:
        """It `is_portable` if `compute` also takes the arrays of a device."""
        self.is_portable = is_portable
        self.parents, self._compute, self._axis = (parent,), compute, axis
        self.shape = tuple(length if index == axis else size for index, size in enumerate(parent.shape))
        self.dtype, self.strides, self.widening = dtype, parent.strides, parent.size / self.size
        self.chunkings = tuple(
            tuple(Cut(length) if index == axis else cut for index, cut in enumerate(cuts))
            for cuts in chunkings_of(self.parents)
        )

    def _needed(self, region: Region) -> Region:
        axis = self._axis
        return region if axis is None else (*region[:axis], slice(None), *region[axis + 1 :])

    def plan(self, region: Region) -> tuple[Step, Sequence[Region]]:
        compute, dtype, axis, length = self._compute, self.dtype, self._axis, self.shape[self._axis or 0]
        is_portable = self.is_portable

        def step(part: Source) -> Source:  # still lazy, as a large part would grow eightfold in float64
            computed = Computed(part, compute, dtype, axis, length, is_portable=is_portable)
            return computed if axis is None else window(computed, along(axis, region[axis], len(region)))

        return step, [self._needed(region)]

    def __getitem__(self, region: Region, /) -> Array:
        block = self._compute(self.parents[0][self._needed(region)])
        return block if self._axis is None else block[along(self._axis, region[self._axis], len(region))]

    def made_of(self, place: Place) -> Any:
        return self._compute(place(self.parents[0]))


def mapped(
    source: Source, compute: Callable[[Array], Array], dtype: np.dtype[Any], axis: int | None = None
) -> Source:
    """Compute an array now, and anything else as it is read. `compute` is given the whole of `axis`."""
    if isinstance(source, np.ndarray):
        return compute(source)
    return Computed(source, compute, dtype, axis, 1 if axis is None else source.shape[axis])


class Combined(View):
    """A source whose blocks are computed from their region and the same blocks of several others."""

    def __init__(
        self,
        parents: Sequence[Source],
        combine: Callable[..., Array],
        dtype: np.dtype[Any],
        *,
        is_portable: bool = False,
    ) -> None:
        self.is_portable = is_portable
        self.parents, self._combine, self.chunkings = tuple(parents), combine, chunkings_of(parents)
        self.shape, self.dtype, self.strides = parents[0].shape, dtype, parents[0].strides

    def plan(self, region: Region) -> tuple[Step, Sequence[Region]]:
        combine, place = self._combine, bounded(region, self.shape)

        def step(*parts: Source) -> Source:
            return combine(place, *map(as_whole, parts))

        return step, [region] * len(self.parents)

    def made_of(self, place: Place) -> Any:
        return self._combine(bounded(whole(self.ndim), self.shape), *map(place, self.parents))


class _Window(View):
    is_portable = True

    def __init__(self, parent: Source, region: Region) -> None:
        self.parents, self._region = (parent,), bounded(region, parent.shape)
        self.shape, self.dtype, self.strides = sides_of(self._region), parent.dtype, parent.strides
        self.chunkings = tuple(
            tuple(
                Cut(side, (offset + part.start) % side)
                for (side, offset), part in zip(cuts, self._region, strict=True)
            )
            for cuts in chunkings_of(self.parents)
        )

    def plan(self, region: Region) -> tuple[Step, Sequence[Region]]:
        parts = zip(self._region, bounded(region, self.shape), strict=True)
        return _same, [
            tuple(slice(outer.start + inner.start, outer.start + inner.stop) for outer, inner in parts)
        ]

    def made_of(self, place: Place) -> Any:
        return place(self.parents[0])[self._region]


def _same(part: Source) -> Source:
    return part


def window(source: Source, region: Region) -> Source:
    """Return a part of a source without reading it."""
    if isinstance(source, View) and source.is_by_sample:
        step, needs = source.plan(region)
        return step(*map(window, source.parents, needs))
    return source[region] if isinstance(source, np.ndarray) else _Window(source, region)


class _Arranged(View):
    is_portable = True

    def __init__(self, parent: Source, axes: Sequence[int | None]) -> None:
        self.parents, self._axes, self.dtype = (parent,), axes, parent.dtype
        self.shape = tuple(1 if axis is None else parent.shape[axis] for axis in axes)
        self.strides = tuple(0 if axis is None else parent.strides[axis] for axis in axes)
        self.chunkings = tuple(
            tuple(Cut(1) if axis is None else cuts[axis] for axis in axes)
            for cuts in chunkings_of(self.parents)
        )

    def plan(self, region: Region) -> tuple[Step, Sequence[Region]]:
        parts = dict(zip(self._axes, region, strict=True))
        need = tuple(parts.get(axis, slice(None)) for axis in range(self.parents[0].ndim))
        return functools.partial(arranged, axes=self._axes), [need]

    def made_of(self, place: Place) -> Any:
        return _rearranged(place(self.parents[0]), self._axes)


def arranged(source: Source, axes: Sequence[int | None]) -> Source:
    """Put axes in a new order, with None for a new one. Those that are left out must have length 1."""
    if list(axes) == list(range(source.ndim)):
        return source
    if not isinstance(source, np.ndarray):
        return _Arranged(source, axes)
    moved: Source = _rearranged(source, axes)
    return moved


def _rearranged(array: Any, axes: Sequence[int | None]) -> Any:
    xp, kept = namespace_of(array), [axis for axis in axes if axis is not None]
    moved = xp.permute_dims(array, (*kept, *(axis for axis in range(array.ndim) if axis not in kept)))
    return xp.reshape(moved, tuple(1 if axis is None else array.shape[axis] for axis in axes))


class _Flipped(View):
    def __init__(self, parent: Source, axes: Sequence[int]) -> None:
        self.parents, self._axes = (parent,), axes
        self.shape, self.dtype, self.strides = parent.shape, parent.dtype, parent.strides
        self.chunkings = tuple(
            tuple(
                Cut(side, -(offset + self.shape[axis]) % side if axis in axes else offset)
                for axis, (side, offset) in enumerate(cuts)
            )
            for cuts in chunkings_of(self.parents)
        )

    def plan(self, region: Region) -> tuple[Step, Sequence[Region]]:
        need = list(bounded(region, self.shape))
        for axis in self._axes:
            need[axis] = slice(self.shape[axis] - need[axis].stop, self.shape[axis] - need[axis].start)
        return functools.partial(flipped, axes=self._axes), [tuple(need)]


def flipped(source: Source, axes: Sequence[int]) -> Source:
    return np.flip(source, tuple(axes)) if isinstance(source, np.ndarray) else _Flipped(source, axes)


class _Repeated(View):
    is_portable = True

    def __init__(self, parent: Source, shape: tuple[int, ...]) -> None:
        self.parents, self.shape, self.dtype = (parent,), shape, parent.dtype
        self.strides = tuple(
            stride * (size > 1) for stride, size in zip(parent.strides, parent.shape, strict=True)
        )
        self.chunkings = tuple(
            tuple(
                cut if own > 1 else Cut(size)
                for cut, own, size in zip(cuts, parent.shape, shape, strict=True)
            )
            for cuts in chunkings_of(self.parents)
        )

    def plan(self, region: Region) -> tuple[Step, Sequence[Region]]:
        parts = zip(region, self.parents[0].shape, strict=True)
        need = tuple(part if size > 1 else slice(None) for part, size in parts)
        return functools.partial(repeated, shape=sides_of(bounded(region, self.shape))), [need]

    def made_of(self, place: Place) -> Any:
        array = place(self.parents[0])
        return namespace_of(array).broadcast_to(array, self.shape)


def is_rearranged(source: Source) -> bool:
    """Tell whether a source only picks and orders the samples of another, as a view in NumPy does."""
    if not isinstance(source, View):
        return True
    return isinstance(source, _Window | _Arranged | _Repeated) and is_rearranged(source.parents[0])


def repeated(source: Source, shape: tuple[int, ...]) -> Source:
    """Repeat a source along its axes of length 1."""
    if source.shape == shape:
        return source
    if not isinstance(source, np.ndarray):
        return _Repeated(source, shape)
    values = np.broadcast_to(np.ma.getdata(source), shape)
    if np.ma.is_masked(source):
        values = np.ma.array(values, mask=np.broadcast_to(np.ma.getmaskarray(source), shape))
    return values
