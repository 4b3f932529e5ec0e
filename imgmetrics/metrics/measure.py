"""Evaluate one declared metric on the caller's inputs."""

from typing import Any

from imgmetrics.core.metric import AnyMetric, Settings
from imgmetrics.inputs.data_range import decide_data_range
from imgmetrics.inputs.options import ImageLike, Options
from imgmetrics.inputs.prepare import open_inputs, paired

_NO_SETTINGS = Settings()


def measure(
    metric: AnyMetric,
    reference: ImageLike,
    prediction: ImageLike,
    options: Options,
    settings: Settings = _NO_SETTINGS,
    data_range: Any = None,
) -> float:
    values = []
    for pair in paired(open_inputs(reference, prediction, options), options):
        if metric.needs == "data_range":
            settings = settings._replace(data_range=decide_data_range(pair, data_range).value)
        values.append(metric.finish(pair.total(metric.statistic), settings))
    return values[0] if len(values) == 1 else metric.over_images(values)
