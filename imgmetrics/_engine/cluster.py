"""Hand tasks to Dask. This module is imported only for a Dask array or a cluster."""

from __future__ import annotations

import concurrent.futures
import contextlib
import functools
import importlib
import itertools
import uuid
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._core.errors import optional
from imgmetrics._core.source import Region, bounded, crossed, sides_of
from imgmetrics._core.stores import DaskArray, Progress, as_declared

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
dask = optional("dask", "scale", "Running on a cluster")


class _Blocks:
    """The blocks of a Dask array, as parts of a graph."""

    def __init__(self, store: DaskArray) -> None:
        self._store, self._blocks = store, store.array.to_delayed()
        self._edges = [list(itertools.accumulate(sides, initial=0)) for sides in store.array.chunks]

    def request(self, region: Region, requested: list[Any]) -> Callable[[Sequence[Array]], Array]:
        """Add the pieces that cover a region to `requested`, and give the function that joins them."""
        region, places = bounded(region, self._store.shape), {}
        for crossing in itertools.product(*map(crossed, self._edges, region)):
            index, inside, place = zip(*crossing, strict=True)
            block = self._blocks[index]
            places[len(requested)] = place
            # A halo is cut out where its block is, so that only the piece travels or waits.
            shape = tuple(sides[at] for sides, at in zip(self._store.array.chunks, index, strict=True))
            if sides_of(inside) != shape:
                block = dask.delayed(
                    functools.partial(_piece, shape, self._store.dtype, inside), name=_name()
                )(block)
            requested.append(block)
        return functools.partial(_joined, places, sides_of(region), self._store.dtype)


def _piece(shape: tuple[int, ...], dtype: np.dtype[Any], region: Region, block: Array) -> Array:
    return as_declared(shape, dtype, block)[region].copy()


def _joined(
    places: dict[int, Region], shape: tuple[int, ...], dtype: np.dtype[Any], blocks: Sequence[Array]
) -> Array:
    pieces = [as_declared(sides_of(place), dtype, blocks[index]) for index, place in places.items()]
    if len(pieces) == 1:
        return pieces[0]
    joined: Array = (np.ma if any(map(np.ma.isMaskedArray, pieces)) else np).empty(shape, dtype)
    for place, piece in zip(places.values(), pieces, strict=True):
        joined[place] = piece
    return joined


def run_on_dask(
    task_of: Callable[..., Callable[..., Outcome]],
    runs: Sequence[Sequence[Region]],
    client: Any,
    threads: int | None,
    progress: Progress | None,
) -> list[Outcome]:
    """Make one graph for all the slabs, so that what their blocks share is computed once."""
    blocks_of = functools.cache(_Blocks)

    def delayed_task(run: Sequence[Region]) -> Any:
        requested: list[Any] = []
        task = task_of(run, 1, lambda store, region: blocks_of(store).request(region, requested))
        return dask.delayed(task, name=_name())(*requested)

    return _computed(list(map(delayed_task, runs)), client, threads, progress)


def map_on_cluster(
    function: Callable[[Item], Outcome], items: Sequence[Item], client: Any, progress: Progress | None
) -> list[Outcome]:
    tasks = [dask.delayed(functools.partial(function, item), name=_name())() for item in items]
    return _computed(tasks, client, None, progress)


def _name() -> str:
    return f"imgmetrics-{uuid.uuid4().hex}"


def _computed(tasks: list[Any], client: Any, threads: int | None, progress: Progress | None) -> list[Any]:
    if client is None:  # the scheduler that the caller has made Dask's default, or else its threads
        names, counter = {task.key for task in tasks}, itertools.count(1)

        def report(key: Any, *_: Any) -> None:
            if progress and key in names:
                progress(next(counter), len(names))

        with (
            importlib.import_module("dask.callbacks").Callback(posttask=report)
            if progress
            else contextlib.nullcontext()
        ):
            return list(dask.compute(*tasks, num_workers=threads))
    distributed = optional("distributed", "scale", "Running on a cluster")
    futures = client.compute(tasks)
    try:
        for done, future in enumerate(distributed.as_completed(futures, loop=client.loop), 1):
            if future.status != "finished":
                future.result()
            if progress:
                progress(done, len(futures))
        return list(client.gather(futures))
    except (distributed.KilledWorker, concurrent.futures.CancelledError) as error:
        raise ConnectionError(f"The cluster could not finish. See its logs. Dask says: {error}") from error
    finally:
        for future in futures:
            future.release()
