"""Reduce a batch to its moments, and make its rows only when they are asked for."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from imgmetrics._compare.config import ScoringConfig
from imgmetrics._core.arrays import Array, type_name
from imgmetrics._core.finding import Finding
from imgmetrics._core.image import Image
from imgmetrics._core.metric import AnyMetric, is_built_in
from imgmetrics._core.plan_cache import PlanCache
from imgmetrics._core.source import Placeholder, Spec
from imgmetrics._core.sources import Sources
from imgmetrics._engine.devices import device_name
from imgmetrics._engine.groups import unpack
from imgmetrics._engine.moments.plain import MOMENTS, is_from_moments
from imgmetrics._engine.moments.sums import Moments
from imgmetrics._evaluate.rows import recorded_conventions, rows_in
from imgmetrics._evaluate.study import Factors
from imgmetrics._inputs.conventions import conventions_of
from imgmetrics._inputs.counting import with_moments
from imgmetrics._inputs.data_range import DataRange, shared_range
from imgmetrics._inputs.pair import Pair
from imgmetrics._inputs.scale import STORED
from imgmetrics._inputs.survey import Survey
from imgmetrics._scoring.one_pass import PassPlan, Specs, plan_pass, specs_of
from imgmetrics._scoring.rows import may_have_blanks
from imgmetrics._scoring.scores import Place, Row

_COUNTS = "samples", "no_data", "unmatched"


class Header(NamedTuple):
    """Says how a pair was read. Most batches of a run have equal headers."""

    shape: tuple[int, ...]
    axes: str
    reference_type: str
    data_range: DataRange
    conventions: Mapping[str, Any]
    scale_findings: tuple[Finding, ...]
    device: str | None


class PendingRows(NamedTuple):
    """All that is needed to make the rows of a pair. It is plain data, and holds no pixels."""

    header: Header
    moments: Array
    """A line for each field of `Moments`, and a column for each image."""
    names: Sequence[str] | None = None
    factors: Sequence[Factors] | None = None

    def rows(self, config: ScoringConfig) -> list[Row]:
        """Score a pair that has these moments, and placeholders for its samples."""
        shape, axes, reference_type, data_range, conventions, scale_findings, device = self.header
        if device:
            conventions = {**conventions, "computed_on": dict.fromkeys(config.infos, device)}
        samples = Placeholder(Spec(shape, (0,) * len(shape), np.dtype(reference_type)))
        image, moments = Image.declared(samples, axes), Moments(*self.moments)
        moments = moments._replace(**{name: getattr(moments, name).astype(np.intp) for name in _COUNTS})
        pair = Pair(
            Sources(samples, samples),
            image,
            image,
            STORED._replace(findings=scale_findings),
            config.options,
            notes=[],
            data_range=data_range,
            known_moments=moments if "N" in axes else unpack(moments)[0],
        )
        rows = rows_in(pair, config, iter(names_of(self)).__next__, conventions=conventions)
        factors = iter(self.factors or ())
        return [row._replace(place=Place(factors=next(factors))) for row in rows] if self.factors else rows


Entry = Row | PendingRows
"""What an `Accumulator` keeps: the row of one image, or the pending rows of several."""


def entries_of(pair: Pair, config: ScoringConfig) -> Sequence[Entry]:
    """Read all that is needed of a pair's samples. Any refusal comes from here, and never later."""
    pair = with_moments(pair)
    if _needs_only_moments(config) and _can_wait(pair, config):
        return [PendingRows(_header_of(pair, device_name(pair.sources)), _table_of(pair.moments))]
    return rows_in(pair, config, str)


class _Plan(NamedTuple):
    one_pass: PassPlan
    header: Header


_plans: PlanCache[_Plan | None] = PlanCache()


def planned_entry(
    reference: object, prediction: object, config: ScoringConfig, settle: Callable[[Survey], Survey]
) -> tuple[list[Entry], Survey] | None:
    """Give what `entries_of` gives, by a cached plan. Return None if the inputs need any further rule.

    `settle` joins the survey of this batch to that of the earlier ones.
    """
    options, specs = config.options, specs_of(reference, prediction)
    if not (specs and options.plan_key and options.mask is None and _needs_only_moments(config)):
        return None
    plan = _plans.get((specs, options.plan_key, config.needs_range), lambda: _planned(specs, config))
    if plan is None or (moments := plan.one_pass.sums(reference, prediction)) is None:
        return None
    one_pass, header = plan
    own = one_pass.survey_with(moments)
    survey = settle(own)
    if options.data_range is None and own.extents:  # the default range follows all references so far
        (kind,) = own.extents
        header = header._replace(data_range=shared_range(survey.extents, kind, options))
    if not _can_wait(one_pass.pair._replace(data_range=header.data_range, known_moments=moments), config):
        return None
    return [PendingRows(header, _table_of(moments))], survey


def _planned(specs: Specs, config: ScoringConfig) -> _Plan | None:
    options = config.options.replace(client=None, others={})  # the cache must not keep these alive
    plan = plan_pass(MOMENTS, specs, None, options, needs_range=config.needs_range)
    if plan is None or not plan.is_batch:
        return None
    return _Plan(plan, _header_of(plan.pair, None if specs.device is None else str(specs.device)))


def _header_of(pair: Pair, device: str | None) -> Header:
    return Header(
        pair.shape,
        pair.reference.axes,
        type_name(pair.reference_type),
        pair.data_range,
        recorded_conventions(conventions_of(pair), pair),
        pair.scale.findings,
        device,
    )


def _table_of(moments: Moments) -> Array:
    return np.array(moments, float).reshape(len(moments), -1)


def _can_wait(pair: Pair, config: ScoringConfig) -> bool:
    """Tell whether the rows of a pair need no second look at its samples, and cannot be refused."""
    return not (pair.labels or pair.doses or pair.data_range.advice or may_have_blanks(pair, config.metrics))


def _needs_only_moments(config: ScoringConfig) -> bool:
    return not config.limits and all(map(_is_our_pixel_metric, config.metrics))


def _is_our_pixel_metric(metric: AnyMetric) -> bool:
    """The formula of a caller's own subclass may fail, and must then do so in the update."""
    return is_from_moments(metric) and is_built_in(type(metric))


def rows_from(entries: Iterable[Entry], config: ScoringConfig) -> Iterator[Row]:
    for entry in entries:
        yield from entry.rows(config) if isinstance(entry, PendingRows) else [entry]


def names_of(entry: Entry) -> Sequence[str]:
    """Return the name of each image. It is empty if none was given."""
    return [entry.name] if isinstance(entry, Row) else entry.names or [""] * entry.moments.shape[1]


def named(entry: Entry, names: Iterator[str]) -> Entry:
    """Give each image the next of the names."""
    if isinstance(entry, Row):
        return entry._replace(name=next(names))
    return entry._replace(names=[next(names) for _ in names_of(entry)])


def factors_of(entry: Entry) -> Sequence[Factors]:
    return [entry.place.factors] if isinstance(entry, Row) else entry.factors or [{}] * entry.moments.shape[1]


def with_factors(entry: Entry, factors: Iterator[Factors]) -> Entry:
    """Give each image the next of the factors."""
    if isinstance(entry, Row):
        return entry._replace(place=Place(factors=next(factors)))
    return entry._replace(factors=[next(factors) for _ in names_of(entry)])
