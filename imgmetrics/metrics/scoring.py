"""Finish several metrics from the statistics of one pair."""

import math
from collections.abc import Sequence
from typing import Any

from imgmetrics.core.finding import Finding
from imgmetrics.core.metric import AnyMetric, Settings
from imgmetrics.engine.moments import MOMENTS
from imgmetrics.inputs.pair import Pair

Values = dict[str, float]


def values_of(pair: Pair, metrics: Sequence[AnyMetric], settings: Settings) -> Values:
    """Score a pair. Where no sample counts, as in a slice outside the mask, every value is NaN."""
    if any(metric.statistic is MOMENTS for metric in metrics):
        pair.tally(MOMENTS)  # first, so that it stands in for its parts and one pass is enough
    values, summaries = {}, dict[object, Any]()
    for metric in metrics:
        if (summary := summaries.get(metric.statistic)) is None:
            summary = summaries[metric.statistic] = pair.summary(metric, settings)
        values[metric.key] = metric.finish(summary, settings) if summary.samples else math.nan
    return values


def denominators_of(pair: Pair, metrics: Sequence[AnyMetric]) -> Values:
    return {
        metric.key: metric.denominator.of(pair.total(MOMENTS)) for metric in metrics if metric.denominator
    }


def over_images(metrics: Sequence[AnyMetric], images: Sequence[Values]) -> Values:
    return {metric.key: metric.over_images([values[metric.key] for values in images]) for metric in metrics}


def undefined_findings(metrics: Sequence[AnyMetric], values: Values) -> list[Finding]:
    """Explain each NaN, other than that of a descriptive ratio, which a perfect match leaves undefined."""
    causes = [
        f"{metric.label}, as {metric.undefined_when}"
        for metric in metrics
        if metric.better and math.isnan(values[metric.key])
    ]
    if not causes:
        return []
    return [
        Finding("undefined", "warning", f"Undefined: {'; '.join(causes)}. RMSE and MAE need no denominator.")
    ]
