"""Rank models, and test their differences image by image."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from imgmetrics.core.arrays import Array
from imgmetrics.evaluation.summary import Summary, badness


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


def ranked(models: Mapping[str, Summary], key: str) -> list[str]:
    return sorted(models, key=lambda name: badness(key, models[name].mean.get(key, math.nan)))


def winners(models: Mapping[str, Summary], key: str) -> list[str]:
    """Give the best model by its mean, and any that tie with it."""
    scores = {name: badness(key, summary.mean.get(key, math.nan)) for name, summary in models.items()}
    return [name for name, score in scores.items() if score == min(scores.values()) < math.inf]


def differences_of(models: Mapping[str, Summary], keys: Sequence[str]) -> list[Difference]:
    pairs = list(itertools.combinations((name for name, summary in models.items() if summary.mean), 2))
    found = []
    for key in keys:
        gaps = [_gaps(models[model], models[against], key) for model, against in pairs]
        p_values = list(map(_p_value, gaps))
        with np.errstate(invalid="ignore"):
            rows = zip(pairs, gaps, p_values, _holm(p_values), strict=True)
            found += [
                Difference(key, *pair, float(gap.mean()), p, corrected) for pair, gap, p, corrected in rows
            ]
    return found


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
