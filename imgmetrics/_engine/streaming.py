"""Run work that is written for arrays in memory over streamed sources, a slab at a time."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Collection, Sequence
from typing import Any, TypeVar

from imgmetrics._core.source import Region, Source, is_streamed, sides_of
from imgmetrics._core.sources import Sources
from imgmetrics._core.stores import DaskArray, stores_of
from imgmetrics._core.views import View
from imgmetrics._engine.blocks import LARGEST_BYTES, memory_order, sample_bytes, slabs_of
from imgmetrics._engine.threads import default_threads, map_in_threads, map_with_progress

Outcome = TypeVar("Outcome")
Fetch = Callable[[Sequence[Any]], Source]
"""Returns a slab of one source in memory. It is passed the Dask blocks that its task asked for."""

_HELD_BYTES = 2 * LARGEST_BYTES  # by all threads together
_TASK_BYTES = 1 << 28  # enough work to dwarf the few milliseconds that a scheduler spends on a task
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
        from imgmetrics._engine.cluster import run_on_dask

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
    """Return a function that holds no more of the source than this region needs."""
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
