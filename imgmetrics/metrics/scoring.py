"""Finish several metrics from the statistics of one pair."""

import math
from collections.abc import Sequence

from imgmetrics.core.finding import Finding
from imgmetrics.core.metric import AnyMetric, Settings
from imgmetrics.inputs.pair import Pair

Values = dict[str, float]


def values_of(pair: Pair, metrics: Sequence[AnyMetric], settings: Settings) -> Values:
    """Score a pair. Where no sample counts, as in a slice outside the mask, every value is NaN."""
    # Larger statistics go first, so that they stand in for their parts and one pass is enough.
    statistics = sorted(
        {metric.statistic for metric in metrics}, key=lambda statistic: statistic.part_of is not None
    )
    totals = {statistic: pair.tally(statistic).value for statistic in statistics}
    return {
        metric.key: metric.finish(total, settings)
        if (total := totals[metric.statistic]).samples
        else math.nan
        for metric in metrics
    }


def denominators_of(pair: Pair, metrics: Sequence[AnyMetric]) -> Values:
    return {
        metric.key: metric.denominator.of(pair.total(metric.statistic))
        for metric in metrics
        if metric.denominator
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
