"""What the engine reads: a shape, a type, and a block on request."""

from __future__ import annotations

import bisect
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Protocol, SupportsInt

import numpy as np

from imgmetrics._core.arrays import Array

Region = tuple[slice, ...]


class Source(Protocol):
    """A NumPy array is the simplest source. A block may be a masked array."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def ndim(self) -> int: ...

    @property
    def size(self) -> int: ...

    @property
    def dtype(self) -> np.dtype[Any]: ...

    @property
    def strides(self) -> tuple[int, ...]:
        """Relative costs of a step along each axis, which tell the engine how to cut blocks."""

    def __getitem__(self, region: Region, /) -> Array: ...


class Cut(NamedTuple):
    """How one axis is divided into chunks, which can only be read whole."""

    side: int
    offset: int = 0
    """How far into its chunk the first sample lies."""


Chunking = tuple[Cut, ...]
Place = Callable[[Source], Any]


class Lazy:
    """A source that is never whole in memory."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    strides: tuple[int, ...]
    chunkings: tuple[Chunking, ...] = ()
    """One for each store that it is read from; none if it is computed from arrays in memory."""
    parents: tuple[Source, ...] = ()
    is_portable = False
    """Whether `made_of` can make it."""

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __getitem__(self, region: Region, /) -> Array:
        raise NotImplementedError

    def made_of(self, place: Place) -> Any:
        """Make the whole from the arrays that `place` gives for its parents, which may be on a device."""
        raise NotImplementedError


class Spec(NamedTuple):
    """All that a plan may know of an array."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype[Any]
    is_aligned: bool = True


def spec_of(array: Array) -> Spec:
    # Made as a plain tuple is, which takes half the time.
    return tuple.__new__(Spec, (array.shape, array.strides, array.dtype, array.flags.aligned))


class NeedsValuesError(Exception):
    """A rule has read a placeholder, so its outcome cannot be planned."""


class Placeholder(Lazy):
    """Stands for an array while a call is planned. It has no values, so no plan can keep any."""

    def __init__(self, spec: Spec) -> None:
        self.shape, self.strides, self.dtype, _ = self.spec = spec

    def __getitem__(self, region: Region, /) -> Array:
        raise NeedsValuesError

    def __array__(self, dtype: object = None, copy: bool | None = None) -> Array:
        raise NeedsValuesError


def chunkings_of(sources: Iterable[Source | None]) -> tuple[Chunking, ...]:
    return tuple(each for source in sources if isinstance(source, Lazy) for each in source.chunkings)


def is_streamed(*sources: Source | None) -> bool:
    """Tell whether any source is read from a file or a chunked array."""
    for source in sources:  # noqa: SIM110 - a small comparison would notice a generator
        if isinstance(source, Lazy) and source.chunkings:
            return True
    return False


def whole(ndim: int) -> Region:
    return (slice(None),) * ndim


def as_whole(source: Source) -> Array:
    return source if isinstance(source, np.ndarray) else source[whole(source.ndim)]


def along(axis: int, part: slice, ndim: int) -> Region:
    """Return the region that is `part` of one axis and all of the others."""
    return (*whole(axis), part, *whole(ndim - axis - 1))


def bounded(region: Region, shape: Iterable[int]) -> Region:
    """Limit the start and the stop of each part to the shape."""
    return tuple(slice(*part.indices(size)[:2]) for part, size in zip(region, shape, strict=True))


def sides_of(region: Region) -> tuple[int, ...]:
    return tuple(part.stop - part.start for part in region)


def in_whole(index: Iterable[SupportsInt], region: Region) -> tuple[int, ...]:
    """Count a position within a region from the corner of the whole."""
    return tuple((part.start or 0) + int(at) for part, at in zip(region, index, strict=True))


def crossed(edges: Sequence[int], part: slice) -> list[tuple[int, slice, slice]]:
    """List the chunks of an axis that a part crosses, with the overlap in the chunk and in the part."""
    found = []
    for index in range(bisect.bisect_right(edges, part.start) - 1, bisect.bisect_left(edges, part.stop)):
        first = edges[index]
        start, stop = max(first, part.start), min(edges[index + 1], part.stop)
        found.append(
            (index, slice(start - first, stop - first), slice(start - part.start, stop - part.start))
        )
    return found
