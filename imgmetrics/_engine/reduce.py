"""Cut a pair into the blocks that a statistic reads, and reduce them on threads, slab by slab.

The cut never depends on the thread count, so neither does a result.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

from imgmetrics._core.block import Block
from imgmetrics._core.metric import AnyMetric
from imgmetrics._core.options import ResolvedOptions
from imgmetrics._core.source import Region, along, bounded, is_streamed, sides_of, whole
from imgmetrics._core.sources import Sources
from imgmetrics._core.views import Computed, arranged, window
from imgmetrics._engine import backend
from imgmetrics._engine.blocks import memory_order, regions_of, small_regions, window_regions
from imgmetrics._engine.devices import device_of, device_regions, packed, placed
from imgmetrics._engine.flatten import flatten, with_gaps_as_nan
from imgmetrics._engine.groups import By, Reduction, first_group, merge_all, reduction_of
from imgmetrics._engine.materialize import materialize_sources, split
from imgmetrics._engine.moments.plain import MOMENTS, SQUARES
from imgmetrics._engine.moments.sums import Moments, Squares
from imgmetrics._engine.streaming import over_slabs
from imgmetrics._engine.threads import default_threads, map_in_threads

_ONE_BLOCK_SAMPLES = 1 << 15  # fits a block in any type
_PLAIN_BLOCK_SAMPLES = 1 << 16  # whose temporary arrays in float64 stay in cache
_PLANE_BYTES = 24  # for each sample, in the scales that a metric keeps as float64
_DEVICE_PLANE_SAMPLES = 1 << 25  # whose copies in float64 take about 1 GB
_WINDOW_WORK = 10  # what a sample costs under a window, against the pixel metrics
_NO_GAIN = 1.0, 1.0


def moments_of(sources: Sources, threads: int | None) -> Moments:
    moments: Moments = over_samples(MOMENTS, sources, threads)
    return moments


def squares_of(sources: Sources, threads: int | None) -> Squares:
    squares: Squares = over_samples(SQUARES, sources, threads)
    return squares


def moments_along(sources: Sources, axis: int, threads: int | None) -> Moments:
    """Return arrays, with the moments of each index of an axis."""
    moments: Moments = over_samples(MOMENTS, sources, threads, By(sources.reference.shape[axis], axis)).state
    return moments


def over_samples(
    statistic: AnyMetric,
    sources: Sources,
    threads: int | None,
    by: By | None = None,
    *,
    pixel_axes: Sequence[int] | None = None,
) -> Any:
    """Reduce flat samples or, with `pixel_axes` (the channel axis, if there is one), whole pixels."""
    reduction, shape = reduction_of(statistic, by), sources.reference.shape
    if statistic.stays_on_device and pixel_axes is None and (root := device_of(_with_labels(sources, by))):
        return _samples_on_device(
            reduction, _with_labels(sources, by).map(lambda each: placed(each, root)), by
        )
    size = math.prod(shape)
    backend.start_for(size)
    if by is None and pixel_axes is None and size <= _ONE_BLOCK_SAMPLES and not is_streamed(*sources):
        x, y, mask = sources.read(whole(len(shape)))
        return reduction.update(
            Block(Sources(flatten(x), flatten(y), None if mask is None else flatten(mask)), True)
        )
    axis = by.axis if by else None

    def of_slab(slab: Sources, place: Region, threads: int | None) -> Any:
        slab, gain = _without_gain(slab)
        first, last = [] if axis is None else [axis], pixel_axes or []
        order = [
            *first,
            *(each for each in memory_order(slab.reference) if each not in (*first, *last)),
            *last,
        ]

        def of_region(region: Region) -> Any:
            labels = None if slab.labels is None else slab.labels[region]
            block = Sources(*slab.read(region), labels)
            sides = block.reference.shape
            channels = [] if pixel_axes is None else [math.prod(sides[each] for each in last)]
            flat = [*(sides[each] for each in first), -1, *channels]
            block = block.map(lambda array: flatten(array.transpose(order)).reshape(flat))  # type: ignore[attr-defined]
            return reduction.update(Block(block, True, gain), first_group(axis, place, region))

        return reduction.merge(*map_in_threads(of_region, _sample_regions(statistic, slab, last), threads))

    return over_slabs(of_slab, reduction.merge, _with_labels(sources, by), threads, uncut=pixel_axes or ())


def _samples_on_device(reduction: Reduction, sources: Sources, by: By | None) -> Any:
    axis = by.axis if by else None
    first = [] if axis is None else [axis]
    order, found = [*first, *(each for each in memory_order(sources.reference) if each != axis)], []
    for region in device_regions(sources, [0] * len(order)):
        block = packed(sources, region, order, [*(sides_of(region)[each] for each in first), -1])
        found.append(reduction.update(Block(block, True), first_group(axis, region)))
    return reduction.merge(*found)


def _with_labels(sources: Sources, by: By | None) -> Sources:
    return sources if by is None else sources._replace(labels=by.labels)


def _without_gain(sources: Sources) -> tuple[Sources, tuple[float, float]]:
    """Leave a change of scale to the statistic, which spares a kernel a converted copy."""
    scaled = sources.prediction
    if isinstance(scaled, Computed) and scaled.fraction and sources.reference.dtype.kind != "c":
        return sources._replace(prediction=scaled.parents[0]), scaled.fraction
    return sources, _NO_GAIN


def _sample_regions(statistic: AnyMetric, slab: Sources, uncut: Sequence[int]) -> list[Region]:
    if statistic in (MOMENTS, SQUARES) and backend.is_compiled():
        return regions_of(*slab[:3])
    if not uncut:
        return small_regions(slab.reference, _PLAIN_BLOCK_SAMPLES)
    (axis,), shape = uncut, slab.reference.shape
    pixels = window(slab.reference, along(axis, slice(1), len(shape)))
    regions = small_regions(pixels, max(1, _PLAIN_BLOCK_SAMPLES // shape[axis]))
    return [(*region[:axis], slice(0, shape[axis]), *region[axis + 1 :]) for region in regions]


def over_windows(
    statistic: AnyMetric,
    sources: Sources,
    threads: int | None,
    by: By | None,
    axes: Sequence[int],
    channel_axis: int | None,
) -> Any:
    """Reduce overlapping blocks, such that each whole window along `axes` is in one of them."""
    reduction, axis, overlap = reduction_of(statistic, by), by.axis if by else None, 2 * statistic.halo
    first, last = [] if axis is None else [axis], [] if channel_axis is None else [channel_axis]
    sources, halos = (
        _with_labels(sources, by),
        [overlap * (each in axes) for each in range(sources.reference.ndim)],
    )
    if root := device_of(sources) if statistic.stays_on_device else None:
        sources = sources.map(lambda source: placed(source, root))
    else:
        backend.start_for(_WINDOW_WORK * sources.reference.size)

    def of_slab(slab: Sources, place: Region, threads: int | None) -> Any:
        stacked = [each for each in memory_order(slab.reference) if each not in (*axes, *last)]
        inner = [each for each in stacked if each != axis]
        order = [*first, *inner, *axes, *last]

        def of_region(region: Region) -> Any:
            sides = sides_of(region)
            shape = [
                *(sides[each] for each in first),
                math.prod(sides[each] for each in inner),
                *(sides[each] for each in axes),
                math.prod(sides[each] for each in last),
            ]
            if root:
                block = packed(slab, region, order, shape)
            else:
                block = slab.map(
                    lambda source: flatten(with_gaps_as_nan(source[region]).transpose(order)).reshape(shape)
                )
            return reduction.update(
                Block(block, halo=statistic.halo, window_axes=len(axes)), first_group(axis, place, region)
            )

        if root:
            return reduction.merge(*map(of_region, device_regions(slab, halos, has_kernel=len(axes) == 2)))
        regions = window_regions(slab.reference.shape, stacked, axes, channel_axis, overlap)
        if len(regions) == 1:
            return of_region(regions[0])
        return reduction.merge(*map_in_threads(of_region, regions, threads))

    uncut = last if statistic.colour != "apart" else ()
    return over_slabs(of_slab, reduction.merge, sources, threads, halos=halos, uncut=uncut)


def over_parts(
    statistic: AnyMetric,
    sources: Sources,
    options: ResolvedOptions,
    by: By | None,
    kept: Sequence[int | None],
    work: str,
    **facts: Any,
) -> Any:
    """Reduce parts that are each read whole: the `kept` axes, for each index of the others."""
    reduction, axis, threads = reduction_of(statistic, by), by.axis if by else None, options.threads
    sources = _with_labels(sources, by)
    if root := device_of(sources) if statistic.stays_on_device else None:
        sources, threads = sources.map(lambda source: placed(source, root)), 1
        if statistic.takes_many_planes and sources.labels is None:
            return _many_planes(statistic, sources, axis, [each for each in kept if each is not None])
    else:
        backend.start_for(_WINDOW_WORK * sources.reference.size)
    parts = indexed_parts(sources, kept if axis is None else [axis, *kept], threads, axis)

    def of_part(indexed: tuple[int, Sources], threads: int | None) -> Any:
        part = materialize_sources(indexed[1], work, options, _PLANE_BYTES)
        if root:
            part = part.map(lambda source: placed(source, root))
        return reduction.update(Block(part, threads=threads, memo=options.memo, **facts), indexed[0])

    if is_streamed(*sources):
        return reduction.merge(*(of_part(part, threads) for part in parts))
    listed = list(parts)
    each = max(1, (threads or default_threads()) // len(listed))
    return reduction.merge(*map_in_threads(lambda part: of_part(part, each), listed, threads))


def _many_planes(statistic: AnyMetric, sources: Sources, group_axis: int | None, plane: Sequence[int]) -> Any:
    shape = sources.reference.shape
    others = sorted(
        (each for each in range(len(shape)) if each not in plane), key=lambda each: each != group_axis
    )
    sides = [shape[each] for each in plane]
    stack = packed(sources, bounded(whole(len(shape)), shape), [*others, *plane], [-1, *sides])
    count, step, states = stack.reference.shape[0], max(1, _DEVICE_PLANE_SAMPLES // math.prod(sides)), []
    for start in range(0, count, step):
        part = stack.within(along(0, slice(start, start + step), 3))
        states += statistic.update_planes(Block(part.map(lambda source: arranged(source, [1, 2, 0]))))
    if group_axis is None:
        return merge_all(statistic, states)
    each = count // shape[group_axis]
    return {
        start // each: merge_all(statistic, states[start : start + each]) for start in range(0, count, each)
    }


def indexed_parts(
    sources: Sources,
    kept: Sequence[int | None],
    threads: int | None,
    group_axis: int | None = None,
    group: int = 0,
) -> Iterator[tuple[int, Sources]]:
    """Yield the `kept` axes in that order, for each index of the others, with its group."""
    for axis, size in enumerate(sources.reference.shape):
        if size > 1 and (axis == group_axis or axis not in kept):
            for index, part in enumerate(split(sources, axis, threads)):
                yield from indexed_parts(
                    part, kept, threads, group_axis, index if axis == group_axis else group
                )
            return
    yield group, sources.map(lambda source: arranged(source, kept))
