"""Bring streamed sources into memory: whole, within the limits, or a run of slices at a time."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from imgmetrics._core.advice import option
from imgmetrics._core.errors import InputError
from imgmetrics._core.memory import STREAMING_ADVICE, check_memory
from imgmetrics._core.options import ResolvedOptions
from imgmetrics._core.source import Region, Source, along, as_whole, chunkings_of, is_streamed
from imgmetrics._core.sources import Sources
from imgmetrics._core.stores import DaskArray, stores_of
from imgmetrics._core.text import gigabytes
from imgmetrics._core.views import window
from imgmetrics._engine.blocks import LARGEST_BYTES, memory_order, regions_of
from imgmetrics._engine.threads import map_in_threads


def materialize(
    sources: Sequence[Source], work: str, options: ResolvedOptions, extra_bytes: int = 0
) -> list[Source]:
    """Read sources whole for `work` that cannot stream and needs `extra_bytes` a sample, or refuse."""
    sizes = [source.size * source.dtype.itemsize for source in sources if is_streamed(source)]
    if not sizes:
        return list(sources)
    limit = options.max_gb * 1e9
    if max(sizes) > limit:
        raise InputError(
            f"{work} cannot stream, and would hold {gigabytes(max(sizes))} of one image, over the size "
            f"limit of {gigabytes(limit)}. Pass a part of the image, or raise "
            + option("max_gb")
            + f". {STREAMING_ADVICE}"
        )
    check_memory(sum(sizes) + extra_bytes * sources[0].size, f"{work} cannot stream. It")
    return [_read_whole(source, options.threads) for source in sources]


def materialize_sources(
    sources: Sources, work: str, options: ResolvedOptions, extra_bytes: int = 0
) -> Sources:
    if not is_streamed(*sources):
        return sources
    read = iter(materialize([source for source in sources if source is not None], work, options, extra_bytes))
    return sources.map(lambda _: next(read))


def _read_whole(source: Source, threads: int | None) -> Source:
    """Read a streamed source whole."""
    if not is_streamed(source):
        return source
    if any(isinstance(store, DaskArray) for store in stores_of(source)):
        return as_whole(source)
    order = memory_order(source)
    values = np.empty([source.shape[axis] for axis in order], source.dtype).transpose(np.argsort(order))

    def fill(slab: Region) -> None:
        values[slab] = source[slab]

    map_in_threads(fill, regions_of(source), threads)
    return values


def slices_of(source: Source, axis: int, threads: int | None) -> Iterator[Source]:
    """Yield the slices along an axis, keeping that axis with length 1.

    Small streamed slices are read many at a time.
    """
    size, ndim = source.shape[axis], source.ndim
    fitting = (
        LARGEST_BYTES // 2 // (source.size // size * source.dtype.itemsize) if is_streamed(source) else 0
    )
    if not fitting:
        yield from (window(source, along(axis, slice(at, at + 1), ndim)) for at in range(size))
        return
    side, offset = max(cuts[axis] for cuts in chunkings_of([source]))
    count = fitting // side * side or math.ceil(side / math.ceil(side / fitting))
    for start in range(-(offset % count), size, count):
        run = window(source, along(axis, slice(max(start, 0), start + count), ndim))
        yield from slices_of(_read_whole(run, threads), axis, threads)


def split(sources: Sources, axis: int, threads: int | None) -> Iterator[Sources]:
    slices = [slices_of(source, axis, threads) for source in sources if source is not None]
    for parts in zip(*slices, strict=True):
        each = iter(parts)
        yield Sources._make(None if source is None else next(each) for source in sources)
