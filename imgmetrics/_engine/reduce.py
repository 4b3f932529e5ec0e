"""Cut a pair into the blocks that a statistic reads, and reduce them on threads, slab by slab.

The cut never depends on the thread count, so neither does a result.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any, cast

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._core.block import Block
from imgmetrics._core.conversion import AS_STORED, Conversion, Conversions
from imgmetrics._core.metric import AnyMetric, is_built_in
from imgmetrics._core.options import ResolvedOptions
from imgmetrics._core.source import Region, along, as_whole, bounded, is_streamed, sides_of, spec_of, whole
from imgmetrics._core.sources import Sources
from imgmetrics._core.views import arranged
from imgmetrics._engine import backend
from imgmetrics._engine.blocks import memory_order, regions_of, runs, window_regions
from imgmetrics._engine.convert import before_conversion
from imgmetrics._engine.devices import device_of, device_regions, packed, to_device
from imgmetrics._engine.flatten import flatten, with_gaps_as_nan
from imgmetrics._engine.groups import By, first_group, merge_all, reduction_of
from imgmetrics._engine.materialize import materialize_sources, split
from imgmetrics._engine.moments.in_place import plan_in_place
from imgmetrics._engine.moments.plain import MOMENTS, SQUARES, OnePass
from imgmetrics._engine.moments.sums import Moments, Squares
from imgmetrics._engine.streaming import over_slabs
from imgmetrics._engine.threads import default_threads, map_in_threads
from imgmetrics._engine.windows.plain import AddsOffset

_PLAIN_BLOCK_SAMPLES = 1 << 16  # whose temporary arrays in float64 stay in cache
_VIEW_BLOCK_SAMPLES = 1 << 18  # whose packed copies stay in cache
_PLANAR_BLOCK_SAMPLES = 1 << 20  # whose channels are mostly read in place
_PLANE_BYTES = 24  # for each sample, in the scales that a metric keeps as float64
_DEVICE_PLANE_SAMPLES = 1 << 25  # whose copies in float64 take about 1 GB
_WINDOW_WORK = 10  # what a sample costs under a window, against the pixel metrics


class PacksItself:
    """Marks a metric that packs a block in an order of its own. It gets views, which saves it a copy.

    Its state has `samples`, the number of samples that count.
    """


def moments_of(sources: Sources, threads: int | None) -> Moments:
    moments: Moments = over_blocks(MOMENTS, sources, threads)
    return moments


def squares_of(sources: Sources, threads: int | None) -> Squares:
    squares: Squares = over_blocks(SQUARES, sources, threads)
    return squares


def moments_along(sources: Sources, axis: int, threads: int | None) -> Moments:
    """Return arrays, with the moments of each index of an axis."""
    moments: Moments = over_blocks(MOMENTS, sources, threads, By(sources.reference.shape[axis], axis)).state
    return moments


def over_blocks(
    statistic: AnyMetric,
    sources: Sources,
    threads: int | None,
    by: By | None = None,
    window_axes: Sequence[int] = (),
    channel_axis: int | None = None,
) -> Any:
    """Reduce the samples, the pixels or the windows that a statistic reads, as `Block` lays them out.

    Blocks overlap along `window_axes`, so that each whole window is in one. They span the `channel_axis`.
    """
    reduction, group_axis, sources = (
        reduction_of(statistic, by),
        by.axis if by else None,
        _with_labels(sources, by),
    )
    has_windows, has_channels = statistic.reads == "windows", statistic.reads != "samples"
    first, last = ([] if axis is None else [axis] for axis in (group_axis, channel_axis))
    overlaps = [2 * statistic.halo * (axis in window_axes) for axis in range(len(sources.reference.shape))]
    if root := device_of(sources) if statistic.stays_on_device and statistic.reads != "pixels" else None:
        sources = sources.map(lambda source: to_device(source, root))
    else:
        backend.start_for(math.prod(sources.reference.shape) * (_WINDOW_WORK if has_windows else 1))

    def of_slab(slab: Sources, place: Region, threads: int | None) -> Any:
        conversions = AS_STORED
        if isinstance(statistic, OnePass) and not root:
            slab, conversions = before_conversion(slab)
            if (found := _in_place(statistic, slab, conversions, group_axis, threads)) is not None:
                start = first_group(group_axis, place)
                return found._replace(groups=found.groups + start) if start else found
        elif isinstance(statistic, AddsOffset) and is_built_in(type(statistic)) and not root:
            slab, conversions = _before_offset(slab)
        stacked = [axis for axis in memory_order(slab.reference) if axis not in (*window_axes, *last)]
        inner = [axis for axis in stacked if axis != group_axis]
        # The axes that are joined into each axis of a block.
        joined = [*([first] if first else []), inner, *([axis] for axis in window_axes)]
        joined += [last] if has_channels else []
        order = [axis for axes in joined for axis in axes]

        def of_region(region: Region) -> Any:
            sides = sides_of(region)
            shape = [math.prod(sides[axis] for axis in axes) for axes in joined]
            if root:
                stored = packed(slab, region, order, shape)
            else:
                stored = _read(slab, region, order, shape, statistic)
            if has_windows:
                block = Block(stored, False, conversions, halo=statistic.halo, window_axes=len(window_axes))
            else:
                block = Block(stored, True, conversions)
            return reduction.update(block, first_group(group_axis, place, region))

        if root:
            regions = device_regions(slab, overlaps, has_kernel=len(window_axes) in (0, 2))
        elif has_windows:
            regions = window_regions(
                slab.reference.shape, stacked, window_axes, channel_axis, 2 * statistic.halo
            )
        else:
            regions = _sample_regions(statistic, slab, channel_axis)
        return reduction.merge(*map_in_threads(of_region, regions, 1 if root else threads))

    uncut = () if has_windows and statistic.colour == "apart" else last
    return over_slabs(of_slab, reduction.merge, sources, threads, halos=overlaps, uncut=uncut)


def _before_offset(sources: Sources) -> tuple[Sources, Conversions]:
    """If both sides are only shifted, and by the same offset, return them unshifted with that conversion."""
    stored, (first, second) = before_conversion(sources)
    is_shift = first == second == Conversion(offset=first.offset)
    return (stored, (first, second)) if is_shift else (sources, AS_STORED)


def _in_place(
    statistic: OnePass[Any],
    sources: Sources,
    conversions: Conversions,
    group_axis: int | None,
    threads: int | None,
) -> Any:
    """Return what the kernel finds without any copy, or None if it cannot read these sources so."""
    x, y, mask, labels = sources
    are_arrays = (
        type(x) is np.ndarray and type(y) is np.ndarray and (mask is None or type(mask) is np.ndarray)
    )
    if not (are_arrays and labels is None and backend.is_compiled()):
        return None
    x, y, mask = cast(tuple[Array, Array, Array | None], (x, y, mask))
    plan = plan_in_place(
        statistic, spec_of(x), spec_of(y), None if mask is None else spec_of(mask), conversions, group_axis
    )
    return plan and (plan.whole if group_axis is None else plan.by_group)(x, y, mask, threads)


def _read(
    sources: Sources, region: Region, order: Sequence[int], shape: Sequence[int], statistic: AnyMetric
) -> Sources:
    """Pack a region. What a masked array hides is NaN for windows, and is masked for samples."""
    if statistic.reads == "windows":
        return sources.map(
            lambda source: flatten(with_gaps_as_nan(source[region]).transpose(order)).reshape(shape)
        )
    block = Sources(*sources.read(region), None if sources.labels is None else sources.labels[region])
    if isinstance(statistic, PacksItself):
        return block.map(lambda array: as_whole(array).transpose(order).reshape(shape))
    return block.map(lambda array: flatten(as_whole(array).transpose(order)).reshape(shape))


def _with_labels(sources: Sources, by: By | None) -> Sources:
    return sources if by is None else sources._replace(labels=by.labels)


def _sample_regions(statistic: AnyMetric, slab: Sources, channel_axis: int | None) -> list[Region]:
    if isinstance(statistic, OnePass) and backend.is_compiled():
        return regions_of(*slab[:3])
    shape = slab.reference.shape
    cut_axes = [axis for axis in memory_order(slab.reference) if axis != channel_axis]
    if not isinstance(statistic, PacksItself):
        return runs(shape, cut_axes, _PLAIN_BLOCK_SAMPLES)
    is_planar = memory_order(slab.reference)[-1] != channel_axis and backend.is_compiled()
    return runs(shape, cut_axes, _PLANAR_BLOCK_SAMPLES if is_planar else _VIEW_BLOCK_SAMPLES)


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
        sources, threads = sources.map(lambda source: to_device(source, root)), 1
        if type(statistic).update_planes is not AnyMetric.update_planes and sources.labels is None:
            return _many_planes(statistic, sources, axis, [each for each in kept if each is not None])
    else:
        backend.start_for(_WINDOW_WORK * sources.reference.size)
    parts = indexed_parts(sources, kept if axis is None else [axis, *kept], threads, axis)

    def of_part(indexed: tuple[int, Sources], threads: int | None) -> Any:
        part = materialize_sources(indexed[1], work, options, _PLANE_BYTES)
        if root:
            part = part.map(lambda source: to_device(source, root))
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
