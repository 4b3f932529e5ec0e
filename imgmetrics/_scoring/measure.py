"""Give one metric's value for the arguments of its public function."""

import math
from collections.abc import Mapping
from typing import Any, TypeVar

from imgmetrics._core.metric import Metric
from imgmetrics._core.options import ResolvedOptions
from imgmetrics._inputs.counting import with_moments
from imgmetrics._inputs.opening import Inputs, open_inputs
from imgmetrics._inputs.options import SHARED, options_in_call, resolve_options
from imgmetrics._inputs.prepare import Pairs
from imgmetrics._scoring.aggregate import aggregate
from imgmetrics._scoring.score import score

Chosen = TypeVar("Chosen", bound=Metric[Any])


def measure(metric_type: type[Metric[Any]], arguments: Mapping[str, Any]) -> float:
    """The `arguments` are the function's `locals()`."""
    metric, inputs, options = open_call(metric_type, arguments)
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
    metric_type: type[Chosen], arguments: Mapping[str, Any]
) -> tuple[Chosen, Inputs, ResolvedOptions]:
    names = metric_type.options
    options = resolve_options(options_in_call(arguments), SHARED.union(names) if names else SHARED)
    metric = (
        metric_type(**{name: options.others.get(name, arguments.get(name)) for name in names})
        if names
        else metric_type()
    )
    return metric, open_inputs(arguments["reference"], arguments["prediction"], options), options
