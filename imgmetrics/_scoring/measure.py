"""Give one metric's value for the arguments of its public function: plan once, then bind and run."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np

from imgmetrics._core.arrays import NUMERIC_KINDS, Array
from imgmetrics._core.errors import InputError
from imgmetrics._core.image import Image
from imgmetrics._core.metric import AnyMetric
from imgmetrics._core.options import ImageLike, ResolvedOptions, cache_key
from imgmetrics._core.plan_cache import PlanCache
from imgmetrics._core.source import NeedsValuesError, Placeholder, spec_of
from imgmetrics._engine import backend
from imgmetrics._engine.convert import before_conversion
from imgmetrics._engine.extent import Extent
from imgmetrics._engine.moments.in_place import InPlace, plan_in_place
from imgmetrics._engine.moments.plain import MOMENTS, OnePass
from imgmetrics._inputs.counting import with_moments
from imgmetrics._inputs.data_range import default_range
from imgmetrics._inputs.kinds import kind_of
from imgmetrics._inputs.opening import Inputs, open_inputs
from imgmetrics._inputs.options import SHARED, resolve_options
from imgmetrics._inputs.pair import Pair
from imgmetrics._inputs.prepare import Pairs
from imgmetrics._scoring.aggregate import aggregate
from imgmetrics._scoring.score import score

Chosen = TypeVar("Chosen", bound=AnyMetric)


class _Plan(NamedTuple):
    """A call whose rules leave the arrays as they are, so that one pass over them gives the score."""

    metric: AnyMetric
    options: ResolvedOptions
    one_pass: InPlace
    kind: str | None
    """The reference's kind of type, if its values must still decide the data range."""

    def run(self, reference: Array, prediction: Array, mask: Array | None) -> float | None:
        """Return None if the values call for a rule, as missing ones do."""
        metric, options, one_pass, kind = self
        sums = one_pass.whole(reference, prediction, mask, options.threads)
        if sums.unmatched or not sums.samples:
            return None
        if kind:
            data_range = default_range(kind, Extent(sums.minimum, sums.maximum), options)
            if data_range is None:
                return None
            metric = metric.with_range(data_range.value)
        return float(metric.compute(sums))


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
    if type(reference) is np.ndarray and type(prediction) is np.ndarray and backend.is_compiled():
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
    return kind(**{name: options.others.get(name) for name in kind.options}), options


def _plan_for(
    kind: type[AnyMetric], reference: Array, prediction: Array, given: Mapping[str, Any]
) -> _Plan | None:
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
    key = kind, spec_of(reference), spec_of(prediction), mask_spec, options_key
    return _plans.get(key, lambda: _planned(kind, [Placeholder(spec) for spec in key[1:4] if spec], given))


def _planned(kind: type[AnyMetric], arrays: list[Placeholder], given: Mapping[str, Any]) -> _Plan | None:
    """Apply every rule to placeholders. There is a plan only if none of them reads or rearranges these."""
    metric, options = _chosen(kind, given)
    statistic, undecided = metric.statistic, None
    are_images = all(each.dtype.kind in NUMERIC_KINDS and each.ndim and each.size for each in arrays)
    if not (isinstance(statistic, OnePass) and are_images):
        return None
    pair = _pair_of(arrays, options, needs_range=metric.needs_range)
    if pair and metric.needs_range:
        metric = metric.with_range(pair.data_range.value)
    elif metric.needs_range and options.data_range is None and len(arrays) == 2:
        # The default range needs the reference's extent, which the moments give in the same pass.
        pair, statistic, undecided = _pair_of(arrays, options), MOMENTS, kind_of(arrays[0].dtype)
    if pair is None or pair.batch_axis is not None:
        return None
    stored, conversions = before_conversion(pair.sources)
    if [each for each in stored if each is not None] != arrays or (undecided and any(conversions[0].steps)):
        return None
    x, y, *mask = (each.spec for each in arrays)
    one_pass = plan_in_place(statistic, x, y, mask[0] if mask else None, conversions, None)
    return one_pass and _Plan(metric, options, one_pass, undecided)


def _pair_of(
    arrays: list[Placeholder], options: ResolvedOptions, *, needs_range: bool = False
) -> Pair | None:
    """Return None if a rule reads values or refuses, which it will do again with the true arrays."""
    x, y, *mask = (Image.bare(each, "an array") for each in arrays)
    try:
        pairs = Pairs(Inputs(x, y, mask[0] if mask else None), options, needs_range=needs_range)
        pair, *others = pairs.batches(pairs.survey)
        if needs_range:
            pair.data_range.required()
    except (NeedsValuesError, InputError):
        return None
    return None if others else pair
