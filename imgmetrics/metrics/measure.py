"""Evaluate one declared metric on the caller's inputs."""

import math

from imgmetrics.core.metric import AnyMetric, Settings
from imgmetrics.engine.moments import SQUARES
from imgmetrics.inputs.data_range import decide_data_range
from imgmetrics.inputs.options import ImageLike, ScoringOptions
from imgmetrics.inputs.prepare import open_inputs, paired

_NO_SETTINGS = Settings()


def measure(
    metric: AnyMetric,
    reference: ImageLike,
    prediction: ImageLike,
    options: ScoringOptions,
    settings: Settings = _NO_SETTINGS,
) -> float:
    values = []
    for pair in paired(open_inputs(reference, prediction, options), options):
        if metric.needs == "data_range":
            settings = settings._replace(data_range=decide_data_range(pair).value)
        summary = pair.summary(metric, settings)
        if not summary.samples:
            pair.total(SQUARES)  # refuses a pair of which nothing counts
        values.append(metric.finish(summary, settings) if summary.samples else math.nan)
    return values[0] if len(values) == 1 else metric.over_images(values)
