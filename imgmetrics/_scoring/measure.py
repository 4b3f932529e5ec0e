"""Give one metric's value for the arguments of its public function: plan once, then bind and run."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._core.metric import AnyMetric
from imgmetrics._core.options import ImageLike, ResolvedOptions, cache_key
from imgmetrics._core.plan_cache import PlanCache
from imgmetrics._core.source import Spec, spec_of
from imgmetrics._core.tensors import open_tensors
from imgmetrics._engine.moments.plain import OnePass
from imgmetrics._inputs.counting import with_moments
from imgmetrics._inputs.data_range import default_range
from imgmetrics._inputs.opening import Inputs, open_inputs
from imgmetrics._inputs.options import SHARED, resolve_options
from imgmetrics._inputs.prepare import Pairs
from imgmetrics._scoring.aggregate import aggregate
from imgmetrics._scoring.one_pass import PassPlan, Specs, plan_pass, specs_of
from imgmetrics._scoring.score import score

Chosen = TypeVar("Chosen", bound=AnyMetric)


class _Plan(NamedTuple):
    """A call in which one pass over the arrays gives the score."""

    metric: AnyMetric
    one_pass: PassPlan

    def run(self, reference: object, prediction: object, mask: Array | None) -> float | None:
        """Return None if the values call for a rule, as missing ones do."""
        metric, one_pass = self
        if (sums := one_pass.sums(reference, prediction, mask)) is None:
            return None
        if kind := one_pass.undecided_kind:
            data_range = default_range(kind, one_pass.extent(sums), one_pass.pair.options)
            if data_range is None:
                return None
            metric = metric.with_range(data_range.value)
        if not one_pass.is_batch:
            return float(metric.compute(sums))
        with np.errstate(all="ignore"):
            return aggregate(metric, metric.compute(sums).tolist())


_plans: PlanCache[_Plan | None] = PlanCache()


def measure(
    kind: type[AnyMetric],
    reference: ImageLike,
    prediction: ImageLike,
    given: Mapping[str, Any],
    **own: object,
) -> float:
    """Score a pair, or average the scores of a batch. `own` are the options that only this metric has."""
    given = _with_own(given, own) if own else given
    if type(reference) is not np.ndarray:
        reference, prediction = open_tensors(reference, prediction)
    plan = _plan_for(kind, reference, prediction, given)
    if plan and (value := plan.run(reference, prediction, given.get("mask"))) is not None:
        return value
    metric, inputs, options = open_call(kind, reference, prediction, given)
    pairs, values = Pairs(inputs, options, needs_range=metric.needs_range), []
    for pair in pairs.batches(pairs.survey):
        if metric.needs_range:
            pair.data_range.required()
        found = score(pair, [metric]).values[metric.key]
        if any(map(math.isnan, found)):
            with_moments(pair)  # refuses an image of which nothing counts
        values += found
    return aggregate(metric, values)


def open_call(
    kind: type[Chosen], reference: ImageLike, prediction: ImageLike, given: Mapping[str, Any], **own: object
) -> tuple[Chosen, Inputs, ResolvedOptions]:
    metric, options = _chosen(kind, _with_own(given, own))
    return metric, open_inputs(reference, prediction, options), options


def _with_own(given: Mapping[str, Any], own: Mapping[str, object]) -> Mapping[str, Any]:
    for name, value in own.items():
        if value is not None:
            given = {**given, name: value}
    return given


def _chosen(kind: type[Chosen], given: Mapping[str, Any]) -> tuple[Chosen, ResolvedOptions]:
    options = resolve_options(given, SHARED.union(kind.options) if kind.options else SHARED)
    if kind.ignores_scale:
        options = options.replace(metrics_ignore_scale=True)
    return kind(**{name: options.others.get(name) for name in kind.options}), options


def _plan_for(
    kind: type[AnyMetric], reference: object, prediction: object, given: Mapping[str, Any]
) -> _Plan | None:
    if (specs := specs_of(reference, prediction)) is None:
        return None
    mask = given.get("mask")
    if mask is None:
        mask_spec, options_key = None, cache_key(given) if given else ()
    elif type(mask) is np.ndarray:
        given = {**given, "mask": None}
        mask_spec, options_key = spec_of(mask), cache_key(given)
    else:
        return None
    if options_key is None:
        return None
    return _plans.get((kind, specs, mask_spec, options_key), lambda: _planned(kind, specs, mask_spec, given))


def _planned(
    kind: type[AnyMetric], specs: Specs, mask: Spec | None, given: Mapping[str, Any]
) -> _Plan | None:
    metric, options = _chosen(kind, given)
    if not isinstance(metric.statistic, OnePass):
        return None
    one_pass = plan_pass(metric.statistic, specs, mask, options, needs_range=metric.needs_range)
    return one_pass and _Plan(metric.with_range(one_pass.pair.data_range.value), one_pass)
