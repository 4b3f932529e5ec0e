"""Rank models, and test their differences image by image."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._datasets.summary import Summary
from imgmetrics._scoring.aggregate import AnyInfo, Judged, badness, judged_mean
from imgmetrics._scoring.scores import Row


@dataclass(frozen=True, slots=True)
class Difference:
    """The mean of `model` minus `against` over their images, with Wilcoxon's two-sided signed-rank test."""

    metric: str
    model: str
    against: str
    mean: float
    p_value: float
    p_holm: float
    """Corrected for all the pairs of models under this metric."""


class Judge:
    """Finds the figure that stands for a model's mean in limits and ranks."""

    def __init__(self, rows: Mapping[str, Sequence[Row]]) -> None:
        # The same images are left out for every model.
        varying = {row.name for own in rows.values() for row in own if not row.is_blank}
        self.rows = {
            model: [
                row._replace(is_blank=False) if row.is_blank and row.name in varying else row for row in own
            ]
            for model, own in rows.items()
        }

    def for_ranks(self, models: Sequence[str], metric: AnyInfo) -> dict[str, Judged]:
        """If one model must be pooled then all are, since a pooled PSNR is never above the mean."""
        own = {model: judged_mean(metric, self.rows[model]) for model in models}
        if not any(figure.is_pooled for figure in own.values()):
            return own
        return {model: judged_mean(metric, self.rows[model], must_pool=True) for model in models}


def ranked(models: Mapping[str, Summary], metric: AnyInfo) -> list[str]:
    return sorted(models, key=lambda name: badness(metric, models[name].judged.get(metric.key, math.nan)))


def winners(models: Mapping[str, Summary], metric: AnyInfo) -> list[str]:
    """Return the best model, and any that tie with it. A metric without a direction has none."""
    scores = {
        name: badness(metric, summary.judged.get(metric.key, math.nan)) for name, summary in models.items()
    }
    return [
        name for name, score in scores.items() if metric.better and score == min(scores.values()) < math.inf
    ]


def differences_of(models: Mapping[str, Summary], keys: Sequence[str]) -> list[Difference]:
    pairs = list(itertools.combinations((name for name, summary in models.items() if summary.mean), 2))
    return [
        difference
        for key in keys
        for difference in tested_differences(
            key, {pair: _gaps(models[pair[0]], models[pair[1]], key) for pair in pairs}
        )
    ]


def tested_differences(key: str, gaps: Mapping[tuple[str, str], Array]) -> list[Difference]:
    """`gaps` has the differences by image for each pair of models."""
    p_values = list(map(_p_value, gaps.values()))
    with np.errstate(invalid="ignore"):
        rows = zip(gaps.items(), p_values, _holm(p_values), strict=True)
        return [Difference(key, *pair, float(gap.mean()), p, corrected) for (pair, gap), p, corrected in rows]


def _gaps(model: Summary, against: Summary, key: str) -> Array:
    pairs = ((values[key], against.images[name][key]) for name, values in model.images.items())
    return np.array(
        [0.0 if first == second else first - second for first, second in pairs]
    )  # two infinities tie


def _p_value(gaps: Array) -> float:
    from scipy import stats  # slow to import

    if np.isnan(gaps).any():
        return math.nan
    differing = np.nan_to_num(gaps[gaps != 0])
    return float(stats.wilcoxon(differing).pvalue) if differing.size > 1 else 1.0


def _holm(p_values: Sequence[float]) -> list[float]:
    order = sorted((index for index, p in enumerate(p_values) if p == p), key=p_values.__getitem__)
    corrected, floor = list(p_values), 0.0
    for rank, index in enumerate(order):
        floor = corrected[index] = max(floor, min(1.0, (len(order) - rank) * p_values[index]))
    return corrected
