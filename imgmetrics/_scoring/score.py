"""The one route from a pair to its scores: whole, or by image, channel, slice or label."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from imgmetrics._core.arrays import float_type
from imgmetrics._core.block import Mean
from imgmetrics._core.conversion import Conversion
from imgmetrics._core.errors import InputError, TooSmallError
from imgmetrics._core.metric import AnyMetric, Layout
from imgmetrics._core.options import ResolvedOptions
from imgmetrics._core.source import Place, Source, as_whole
from imgmetrics._core.tensors import as_floats, namespace_of
from imgmetrics._core.views import Computed
from imgmetrics._engine.convert import Converted, before_conversion
from imgmetrics._engine.groups import By, Columns
from imgmetrics._engine.moments.plain import MOMENTS, SQUARES
from imgmetrics._engine.reduce import PacksItself, over_blocks, over_parts
from imgmetrics._engine.samples import real
from imgmetrics._engine.threads import default_threads
from imgmetrics._inputs.clipping import clip_sides
from imgmetrics._inputs.counting import check_gaps
from imgmetrics._inputs.pair import Pair, within_mask
from imgmetrics._scoring.layout import FLAT, geometry_of, layout_of


class Pass(NamedTuple):
    """What one pass over a pair gave for a statistic."""

    found: Any
    """One state; or `Columns`, or a dict of states by group. A group in which nothing counts may lack one."""
    layout: Layout = FLAT
    is_grouped: bool = False
    refusal: TooSmallError | None = None

    def states(self) -> dict[int, Any]:
        if not self.is_grouped:
            return {} if self.found is None else {0: self.found}
        return self.found.by_group() if isinstance(self.found, Columns) else self.found


class Scored(NamedTuple):
    values: dict[str, list[float]]
    """By key, with one for each group. It is NaN where nothing counts."""
    passes: dict[str, Pass]


def score(
    pair: Pair, metrics: Sequence[AnyMetric], by: By | None = None, *, may_be_small: bool = False
) -> Scored:
    """Score each group, which by default is the pair or each image of a batch.

    With `may_be_small`, a metric for which the image is too small is undefined, and not refused.
    """
    is_whole, axis = by is None, pair.batch_axis
    if by is None and axis is not None:
        by = By(pair.shape[axis], axis)
    passes: dict[AnyMetric, Pass] = {}
    if is_whole and (known := pair.known_moments):
        passes[MOMENTS] = Pass(
            known if by is None else Columns(np.arange(by.size), known), FLAT, by is not None
        )
    elif len(metrics) > 1 and any(metric.statistic is MOMENTS for metric in metrics):
        passes[MOMENTS] = _run(pair, MOMENTS, by)  # first, so that it stands in for its parts
    values, used, data_range = {}, {}, pair.data_range.value
    for metric in metrics:
        statistic = metric.statistic or metric
        if metric.needs_range:
            if math.isnan(data_range):  # as for a constant channel under "max-min"
                values[metric.key] = [math.nan] * (by.size if by else 1)
                continue
            metric = metric.with_range(data_range)
        found = passes.get(statistic) or (passes.get(MOMENTS) if statistic is SQUARES else None)
        if found is None:
            found = passes[statistic] = _run(pair, statistic, by, may_be_small)
        used[metric.key] = found
        values[metric.key] = (
            [value_of(metric, found.found)] if by is None else _values(metric, found, by.size)
        )
    if is_whole:
        _check_gaps(pair, by, passes)
    return Scored(values, used)


def value_of(metric: AnyMetric, state: Any) -> float:
    """Compute the score of one state."""
    if state is None or ((metric.statistic or metric).is_elementwise and not state[0]):
        return math.nan
    value = metric.compute(state)
    if type(value) is float:
        return value
    with contextlib.suppress(TypeError, ValueError):
        if np.ndim(value) == 0 and not isinstance(value, str | complex):
            return float(value)
    raise InputError(f"The metric {metric.key} must give one real number, but gave {value!r:.100}.")


def _values(metric: AnyMetric, found: Pass, size: int) -> list[float]:
    values = np.full(size, np.nan)
    if metric.is_elementwise and isinstance(found.found, Columns):
        groups, state = found.found
        with np.errstate(all="ignore"):
            values[groups] = np.where(state[0], metric.compute(state), np.nan)
    else:
        for group, state in found.states().items():
            values[group] = value_of(metric, state)
    return values.tolist()  # type: ignore[no-any-return]


def _run(pair: Pair, statistic: AnyMetric, by: By | None, may_be_small: bool = False) -> Pass:
    if statistic.needs_range:
        statistic = statistic.with_range(pair.data_range.value)
    reads, is_grouped = statistic.reads, by is not None
    if statistic.most_threads:
        threads = min(pair.threads or default_threads(), statistic.most_threads)
        pair = pair._replace(options=pair.options.replace(threads=threads))
    if statistic.saturate:
        pair = pair.with_sources(
            clip_sides(pair.sources, pair.data_range, ResolvedOptions(threads=pair.threads))
        )
    if reads == "samples":
        return Pass(over_blocks(statistic, pair.sources, pair.threads, by), FLAT, is_grouped)
    if statistic.needs_geometry and pair.doses is None:
        raise InputError(
            f"{statistic.key} compares doses by position. Use compare, compare_dose or evaluate."
        )
    if statistic.needs_geometry and by:
        return _by_position(pair, statistic, by)
    try:
        layout = layout_of(pair, statistic, by.axis if by else None)
    except TooSmallError as error:
        if not may_be_small:
            raise
        return Pass({} if by else None, FLAT, is_grouped, error)
    sources = from_black(pair).sources if statistic.needs_range else pair.sources
    if statistic.ignores_scale and pair.scale.name == "full-scale":
        # Rescaling for another metric rounds, which can move a sample into the next bin of a histogram.
        stored, (_, conversion) = before_conversion(sources)
        if conversion == pair.scale.prediction:
            sources = sources._replace(prediction=stored.prediction)
    if reads in ("pixels", "windows"):
        found = over_blocks(statistic, sources, pair.threads, by, layout.axes, layout.channel_axis)
    else:
        kept: list[int | None] = (
            [*layout.axes, layout.channel_axis] if reads == "planes" else [*layout.axes] or [None]
        )
        work = f"{statistic.label} of {'a plane of ' if reads == 'planes' else ''}{pair.reference.name}"
        geometry = geometry_of(pair, layout) if reads == "image" else None
        found = over_parts(
            statistic,
            sources,
            pair.options,
            by,
            kept,
            work,
            axes=layout.letters,
            geometry=geometry,
            doses=pair.doses,
        )
    return Pass(found, layout, is_grouped)


def _by_position(pair: Pair, statistic: AnyMetric, by: By) -> Pass:
    """Score each group as the whole pair under a mask, since a search by position looks beyond its group."""
    groups = np.indices(pair.shape, sparse=True)[by.axis or 0] if by.labels is None else as_whole(by.labels)
    present = (group for group in np.unique(groups).tolist() if group or by.labels is None)
    masks = ((group, np.broadcast_to(groups == group, pair.shape)) for group in present)
    states = {group: _run(within_mask(pair, mask), statistic, None).found for group, mask in masks}
    return Pass({group: state for group, state in states.items() if state is not None}, FLAT, is_grouped=True)


def from_black(pair: Pair) -> Pair:
    """Shift both sides so that black is 0, as the formulas of the window metrics assume."""
    black = pair.data_range.black
    if not black:
        return pair
    first, second = (
        _Shifted(_real(side), Conversion(offset=-black))
        for side in (pair.sources.reference, pair.sources.prediction)
    )
    return pair.with_sources(pair.sources._replace(reference=first, prediction=second))


class _Shifted(Converted):
    """A source plus an offset. On a device, float32 stays float32, in which a GPU is much faster."""

    def made_of(self, place: Place) -> Any:
        values, offset = place(self.parents[0]), self.conversion.offset
        if values.dtype != namespace_of(values).float32:
            return as_floats(values) + offset
        rounded = float(np.float32(offset))
        return values + offset if rounded == offset else (values + rounded) + (offset - rounded)


def _real(source: Source) -> Source:
    return Computed(source, real, float_type()) if source.dtype.kind == "c" else source


def _check_gaps(pair: Pair, by: By | None, passes: Mapping[AnyMetric, Pass]) -> None:
    """Refuse a NaN that only one side has. Metrics skip every NaN, so this may take a pass of its own."""
    found = passes.get(MOMENTS) or passes.get(SQUARES)
    if found is None:
        may_have_gaps = any(side.dtype.kind in "fc" for side in pair.sources[:2])
        if not may_have_gaps or any(_has_counted_all(pair, *each) for each in passes.items()):
            return
        found = _run(pair, SQUARES, by)
    check_gaps(pair, found.found if by is None else found.found.state)


def _has_counted_all(pair: Pair, statistic: AnyMetric, found: Pass) -> bool:
    """Tell whether a pass has counted every sample or window, so that none can be missing."""
    state = found.found.state if isinstance(found.found, Columns) else found.found
    if isinstance(statistic, PacksItself):
        return state is not None and bool(np.sum(state.samples) == math.prod(pair.shape))
    if not (statistic.reads == "windows" and statistic.is_elementwise and isinstance(state, Mean)):
        return False
    sides = (size - 2 * statistic.halo * (axis in found.layout.axes) for axis, size in enumerate(pair.shape))
    return bool(np.sum(state.samples) == math.prod(sides))
