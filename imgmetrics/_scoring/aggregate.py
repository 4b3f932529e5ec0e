"""The one route from the scores of images to a figure for all: their mean, their pool, and what is judged."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from imgmetrics._core.metric import AnyMetric, MetricInfo
from imgmetrics._core.text import counted
from imgmetrics._engine.groups import merge_all
from imgmetrics._engine.moments.plain import MOMENTS, is_from_moments
from imgmetrics._inputs.labels import Label
from imgmetrics._scoring.score import value_of
from imgmetrics._scoring.scores import Row, Scores, Values, scores_like

AnyInfo = AnyMetric | MetricInfo
_EXACT_DB = 100


def aggregate(metric: AnyInfo, scores: Sequence[float]) -> float:
    """Return the mean, whatever the order of the scores, or else the largest. One NaN makes it NaN."""
    if len(scores) == 1:
        return scores[0]
    if metric.reports_largest:
        return math.nan if any(map(math.isnan, scores)) else max(scores)
    try:
        return math.fsum(scores) / len(scores)
    except (OverflowError, ValueError):  # too large a sum, or both infinities
        return sum(sorted(score / len(scores) for score in scores))


def aggregate_all(metrics: Iterable[AnyInfo], images: Sequence[Values]) -> Scores:
    present = (metric for metric in metrics if metric.key in images[0])
    means = ((metric.key, aggregate(metric, [image[metric.key] for image in images])) for metric in present)
    return scores_like(images[0], means)


def pool(metrics: Iterable[AnyMetric], rows: Sequence[Row]) -> Scores:
    """Score all samples as one image, from the merged states."""
    moments, pooled = merge_all(MOMENTS, [row.moments for row in rows]), []
    ranges = {row.conventions.get("data_range", math.nan) for row in rows}
    data_range = ranges.pop() if len(ranges) == 1 else math.nan
    for metric in metrics:
        if not metric.pools or metric.key not in rows[0].values:
            continue
        states = (
            [moments]
            if is_from_moments(metric)
            else [row.states[metric.key] for row in rows if metric.key in row.states]
        )
        value = math.nan
        if states and not (metric.needs_range and math.isnan(data_range)):
            own = metric.with_range(data_range)
            value = value_of(own, merge_all(own.statistic or own, states))
        pooled.append((metric.key, value))
    return scores_like(rows[0].values, pooled)


class JudgedMean(NamedTuple):
    """The figure by which a mean over images is limited and ranked."""

    value: float
    rule: str = ""
    """How it differs from the plain mean, if it does."""
    is_pooled: bool = False


def judged_mean(
    metric: AnyInfo, rows: Sequence[Row], *, must_pool: bool = False, keeps_sign: bool = False
) -> JudgedMean:
    """Return the figure that stands for a mean, so that no one image can hide the errors of the others.

    A blank image, or one that is exact but for rounding, would lift a mean of decibels without bound.
    """
    kept = [row for row in rows if not row.is_blank] or rows if metric.unit == "dB" else rows
    scores, left_out = [row.values[metric.key] for row in kept], rows if len(kept) < len(rows) else ()
    blanks = len({row.place.image or index for index, row in enumerate(left_out) if row.is_blank})
    without = f" without {counted(blanks, 'constant reference')}" if blanks else ""
    mean = aggregate(metric, scores)
    if metric.key == "nrmse_mean" and not keeps_sign and min(scores) < 0 < max(scores):
        # Its sign is that of the reference's mean, so large errors of both signs would cancel.
        return JudgedMean(aggregate(metric, list(map(abs, scores))), "the mean of its magnitudes")
    if metric.unit != "dB" or not (max(scores) > _EXACT_DB or must_pool) or math.isnan(mean):
        return JudgedMean(mean, without and f"the mean{without}")
    lowest = min(scores)
    if math.isinf(lowest):
        return JudgedMean(lowest, without and f"the mean{without}")
    energy = sum(
        row.moments.samples * 10 ** ((lowest - own) / 10) for row, own in zip(kept, scores, strict=True)
    )
    pooled = lowest - 10 * math.log10(energy / sum(row.moments.samples for row in kept))
    return JudgedMean(pooled, f"the pooled value{without}", is_pooled=True)


def badness(metric: AnyInfo, value: float) -> float:
    """Return a number that is larger for a worse score, and largest for an undefined one."""
    if math.isnan(value):
        return math.inf
    if metric.better == "higher":
        return -value
    return value if metric.better == "lower" else abs(value)


def rows_by_label(rows: Sequence[Row]) -> dict[Label, list[Row]]:
    """Collect each label's rows from the images that have it: numbers in order, and names as they come."""
    found: dict[Label, list[Row]] = {}
    for row in rows:
        for label, part in row.per_label.items():
            found.setdefault(label, []).append(part._replace(name=row.name, place=row.place))
    return {
        label: [row for row in found[label] if row.moments.samples or row.moments.unmatched] or found[label]
        for label in sorted(found, key=lambda label: math.inf if isinstance(label, str) else label)
    }
