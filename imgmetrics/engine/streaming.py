"""Run work that is written for arrays in memory over streamed sources, a slab at a time."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from imgmetrics.core.errors import InputError
from imgmetrics.core.limits import MAX_GB
from imgmetrics.core.memory import STREAMING_ADVICE, check_memory
from imgmetrics.core.source import Region, Source, along, chunkings_of, is_streamed, sides_of
from imgmetrics.core.stores import DaskArray, stores_of
from imgmetrics.core.text import gigabytes
from imgmetrics.core.views import View, window
from imgmetrics.engine.blocks import memory_order, regions_of
from imgmetrics.engine.slabs import LARGEST_BYTES, sample_bytes, slabs_of
from imgmetrics.engine.sources import Sources
from imgmetrics.engine.threads import default_threads, map_in_threads, map_with_progress

Outcome = TypeVar("Outcome")
Fetch = Callable[[Sequence[Any]], Source]
"""Gives a slab of one source in memory. It is passed the Dask blocks that its task asked for."""

_HELD_BYTES = 2 * LARGEST_BYTES  # by all threads together
_TASK_BYTES = 1 << 28  # a scheduler's millisecond for each task is then under a hundredth of the work
_FEWEST_TASKS = 64


def over_slabs(
    work: Callable[[Sources, Region, int | None], Outcome],
    merge: Callable[[Outcome, Outcome], Outcome],
    sources: Sources,
    threads: int | None,
    *,
    halos: Sequence[int] = (),
    uncut: Collection[int] = (),
) -> Outcome:
    """Merge, in order, what `work` makes of each slab, its region, and the threads that it may use.

    Sources in memory are one slab. Otherwise `work` may run in another process, and must not hold them.
    """
    if not is_streamed(*sources):
        return work(sources, tuple(slice(0, size) for size in sources.reference.shape), threads)
    distinct = list({id(source): source for source in sources if source is not None}.values())
    places = [None if source is None else list(map(id, distinct)).index(id(source)) for source in sources]
    slabs = slabs_of(distinct, memory_order(sources.reference), halos, uncut)
    slab_bytes = max(math.prod(sides_of(slab)) for slab in slabs) * sample_bytes(distinct)
    stores = list(stores_of(*distinct))
    client, progress = stores[0].client, stores[0].progress
    has_dask = any(isinstance(store, DaskArray) for store in stores)
    length = 1 if has_dask else max(1, min(_TASK_BYTES // slab_bytes, len(slabs) // _FEWEST_TASKS))
    runs = [slabs[start : start + length] for start in range(0, len(slabs), length)]

    def task_of(run: list[Region], own_threads: int, from_dask: Any = None) -> Callable[..., Outcome]:
        fetches = [[_fetch(source, slab, from_dask) for source in distinct] for slab in run]
        return functools.partial(_run_slabs, work, merge, places, run, fetches, own_threads)

    if has_dask or client:
        from imgmetrics.engine.cluster import run_on_dask

        return functools.reduce(merge, run_on_dask(task_of, runs, client, threads, progress))
    threads = threads or default_threads()
    at_once = max(1, min(threads, _HELD_BYTES // slab_bytes, len(runs)))
    outcomes = map_with_progress(lambda run: task_of(run, threads // at_once)(), runs, at_once, progress)
    return functools.reduce(merge, outcomes)


def _run_slabs(
    work: Callable[[Sources, Region, int | None], Outcome],
    merge: Callable[[Outcome, Outcome], Outcome],
    places: Sequence[int | None],
    slabs: Sequence[Region],
    fetches: Sequence[Sequence[Fetch]],
    threads: int,
    *blocks: Any,
) -> Outcome:
    def outcome_of(slab: Region, fetches: Sequence[Fetch]) -> Outcome:
        held: list[Any] = map_in_threads(lambda fetch: fetch(blocks), fetches, threads)
        return work(Sources._make(None if place is None else held[place] for place in places), slab, threads)

    return functools.reduce(merge, map(outcome_of, slabs, fetches))


def _fetch(source: Source, region: Region, from_dask: Callable[[DaskArray, Region], Fetch]) -> Fetch:
    """Give a function that holds no more of the source than this region needs."""
    if isinstance(source, View):
        step, needs = source.plan(region)
        parts = [_fetch(parent, need, from_dask) for parent, need in zip(source.parents, needs, strict=True)]
        return lambda blocks: step(*(part(blocks) for part in parts))
    if isinstance(source, DaskArray):
        return from_dask(source, region)
    if is_streamed(source):
        return lambda _: source[region]
    block = source[region]
    return lambda _: block


def all_held(
    sources: Sequence[Source], work: str, options: Mapping[str, Any], extra_bytes: int = 0
) -> list[Source]:
    """Read sources whole for `work` that cannot stream and needs `extra_bytes` a sample, or refuse."""
    sizes = [source.size * source.dtype.itemsize for source in sources if is_streamed(source)]
    if not sizes:
        return list(sources)
    limit = options.get("max_gb", MAX_GB) * 1e9
    if max(sizes) > limit:
        raise InputError(
            f"{work} cannot stream, and would hold {gigabytes(max(sizes))} of one image, over the size "
            f"limit of {gigabytes(limit)}. Pass a part of the image, or raise max_gb. {STREAMING_ADVICE}"
        )
    check_memory(sum(sizes) + extra_bytes * sources[0].size, f"{work} cannot stream. It")
    return [_held(source, options.get("threads")) for source in sources]


def _held(source: Source, threads: int | None) -> Source:
    """Read a streamed source whole."""
    if not is_streamed(source):
        return source
    if any(isinstance(store, DaskArray) for store in stores_of(source)):
        return source[tuple(slice(0, size) for size in source.shape)]
    order = memory_order(source)
    values = np.empty([source.shape[axis] for axis in order], source.dtype).transpose(np.argsort(order))

    def fill(slab: Region) -> None:
        values[slab] = source[slab]

    map_in_threads(fill, regions_of(source), threads)
    return values


def slices_of(source: Source, axis: int, threads: int | None) -> Iterator[Source]:
    """Give each index of an axis, which stays. Small slices of a streamed source are read many at a time."""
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
        yield from slices_of(_held(run, threads), axis, threads)


def split(sources: Sources, axis: int, threads: int | None) -> Iterator[Sources]:
    slices = (slices_of(source, axis, threads) for source in sources if source is not None)
    return (Sources(*parts) for parts in zip(*slices, strict=True))
