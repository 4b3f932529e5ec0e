"""Rank models, and test their differences image by image."""

import itertools
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal, NamedTuple

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._core.metric import MetricInfo
from imgmetrics._core.text import some
from imgmetrics._evaluate.coverage import are_comparable, covers_enough
from imgmetrics._evaluate.summary import Summary
from imgmetrics._scoring.aggregate import AnyInfo, JudgedMean, badness, judged_mean
from imgmetrics._scoring.scores import Row

LEVEL = 0.05
_PRECISION = 1e-9
Significance = Literal[
    "significant", "not significant", "test and mean disagree", "coverage differs", "undefined"
]


@dataclass(frozen=True)
class Difference:
    """The mean of `model` minus `against` over their images, with Wilcoxon's two-sided signed-rank test."""

    metric: str
    model: str
    against: str
    mean: float
    p_value: float
    """Where nearer zero is better, the test is of the magnitudes."""
    p_holm: float
    """Corrected for all the pairs of models under this metric."""
    wins: int = 0
    """The images on which `model` is better or, if the metric has no direction, higher."""
    losses: int = 0
    significant: bool = False
    """Whether `p_holm` is below 0.05, and the test favours the same model as `lead` does."""
    lead: float = math.nan
    """How much better `model` is by the figure that ranks the two. It is negative if `against` is better."""
    outcome: Significance = "undefined"

    def __setstate__(self, state: dict[str, Any] | list[Any]) -> None:
        """Earlier releases pickled a list of the first fields."""
        names = (each.name for each in fields(self))
        vars(self).update(state if isinstance(state, dict) else zip(names, state, strict=False))


class PairedScores(NamedTuple):
    """The evidence on one pair of models."""

    mean: float
    lead: float
    advantages: Array | None
    """How much better the first model is in each image. None if their coverage differs."""


def _varying(rows: Mapping[str, Sequence[Row]]) -> set[str]:
    """Return the images whose reference is not constant."""
    return {row.name for own in rows.values() for row in own if not row.is_blank}


def with_shared_blanks(rows: Mapping[str, Sequence[Row]]) -> dict[str, list[Row]]:
    """Mark an image as blank only if it is so under every model, so that all leave out the same ones."""
    varying = _varying(rows)
    return {
        model: [row._replace(is_blank=False) if row.is_blank and row.name in varying else row for row in own]
        for model, own in rows.items()
    }


def contenders(models: Mapping[str, Summary]) -> dict[str, Summary]:
    """Return the models that are complete and cover enough to be ranked."""
    return {name: summary for name, summary in models.items() if summary.is_ranked and summary.mean}


def ranking_figures(
    rows: Mapping[str, Sequence[Row]], metric: AnyInfo, deciding: Collection[str]
) -> dict[str, JudgedMean]:
    """Return the figure that ranks each model.

    If one model must be pooled then its rivals are too, since a pooled PSNR is never above the mean. The
    `deciding` models have no rivals but each other.
    """
    figures = {model: judged_mean(metric, own) for model, own in rows.items()}
    pooled = {model for model, figure in figures.items() if figure.is_pooled}
    return {
        model: judged_mean(metric, own, must_pool=True)
        if (pooled.intersection(deciding) if model in deciding else pooled)
        else figures[model]
        for model, own in rows.items()
    }


def _can_rank(models: Mapping[str, Summary], metric: AnyInfo) -> bool:
    """Tell whether a metric has a direction and, if there are rivals, a figure for each."""
    figures = [summary.judged.get(metric.key, math.nan) for summary in contenders(models).values()]
    return bool(metric.better) and (len(figures) < 2 or not any(map(math.isnan, figures)))


def lead_of(models: Mapping[str, Summary], metrics: Sequence[MetricInfo]) -> MetricInfo | None:
    """Return the first metric that can rank the models."""
    return next((metric for metric in metrics if _can_rank(models, metric)), None)


def ranked(models: Mapping[str, Summary], metrics: Sequence[MetricInfo]) -> dict[str, Summary]:
    """Put the best first. Models that are not ranked follow, by their coverage and not by their score."""
    lead = lead_of(models, metrics)

    def place(name: str) -> tuple[int, float]:
        summary = models[name]
        if summary.is_ranked and summary.mean:
            return 0, badness(lead, summary.judged.get(lead.key, math.nan)) if lead else 0
        return (1, -summary.coverage) if summary.mean else (2, 0)

    return {name: models[name] for name in sorted(models, key=place)}


def winners(models: Mapping[str, Summary], metric: AnyInfo) -> list[str]:
    """Return the best model and any that tie with it, if it has a rival and the metric can rank them."""
    ranked = contenders(models)
    rivals = {name: summary for name, summary in ranked.items() if covers_enough(summary, ranked, metric.key)}
    if len(rivals) < 2 or not _can_rank(rivals, metric):
        return []
    scores = {name: badness(metric, summary.judged[metric.key]) for name, summary in rivals.items()}
    return [name for name, score in scores.items() if score == min(scores.values()) < math.inf]


def why_no_lead(models: Mapping[str, Summary], metrics: Sequence[MetricInfo]) -> str:
    """Say that undefined figures leave the models unranked, or return an empty string if they do not."""
    labels = [metric.label for metric in metrics if metric.better]
    if not labels or lead_of(models, metrics):
        return ""
    verb = "is" if len(labels) == 1 else "are each"
    return f"The models are not ranked, as {some(labels)} {verb} undefined for at least one of them"


def differences_of(
    models: Mapping[str, Summary], metrics: Sequence[AnyInfo], rows: Mapping[str, Sequence[Row]]
) -> list[Difference]:
    pairs = list(itertools.combinations((name for name, summary in models.items() if summary.mean), 2))
    varying = _varying(rows) if pairs else set()
    return [
        difference
        for metric in metrics
        for difference in tested_differences(
            metric.key, {pair: _paired(models[pair[0]], models[pair[1]], metric, varying) for pair in pairs}
        )
    ]


def _paired(model: Summary, against: Summary, metric: AnyInfo, varying: set[str]) -> PairedScores:
    key = metric.key
    scores = {name: (values[key], against.images[name][key]) for name, values in model.images.items()}
    with np.errstate(invalid="ignore"):
        mean = float(np.mean([gap_between(*pair) for pair in scores.values()]))
    if not are_comparable(model, against, key):
        return PairedScores(mean, math.nan, None)
    # The test leaves out the same blank images as the rank does.
    tested = [name for name in scores if metric.unit != "dB" or name in varying] or list(scores)
    advantages = np.array([_advantage(metric, *scores[name]) for name in tested])
    return PairedScores(mean, _advantage(metric, model.judged[key], against.judged[key]), advantages)


def _advantage(metric: AnyInfo, own: float, other: float) -> float:
    if math.isnan(own) or math.isnan(other):
        return math.nan
    return (
        gap_between(badness(metric, other), badness(metric, own))
        if metric.better
        else gap_between(own, other)
    )


def gap_between(first: float, second: float) -> float:
    """Subtract two scores. They tie if they agree to the precision of a score, or are the same infinity."""
    return 0.0 if math.isclose(first, second, rel_tol=_PRECISION) else first - second


def tested_differences(key: str, contests: Mapping[tuple[str, str], PairedScores]) -> list[Difference]:
    tests = [_signed_rank_test(contest.advantages) for contest in contests.values()]
    corrected = _holm([p_value for p_value, _ in tests])
    found = []
    for (pair, contest), (p_value, side), p_holm in zip(contests.items(), tests, corrected, strict=True):
        advantages = np.zeros(0) if contest.advantages is None else contest.advantages
        outcome = _outcome(contest, p_holm, side)
        wins, losses = int((advantages > 0).sum()), int((advantages < 0).sum())
        is_significant = outcome == "significant"
        found.append(
            Difference(
                key, *pair, contest.mean, p_value, p_holm, wins, losses, is_significant, contest.lead, outcome
            )
        )
    return found


def _outcome(contest: PairedScores, p_holm: float, side: float) -> Significance:
    if contest.advantages is None:
        return "coverage differs"
    if math.isnan(p_holm) or math.isnan(contest.lead):
        return "undefined"
    if side and side * contest.lead < 0:
        return "test and mean disagree"
    return "significant" if p_holm < LEVEL and contest.lead else "not significant"


def _signed_rank_test(advantages: Array | None) -> tuple[float, float]:
    """Return the p-value, and the sum of the signed ranks, which is positive for the first model."""
    from scipy import stats  # slow to import

    if advantages is None or np.isnan(advantages).any():
        return math.nan, 0.0
    differing = np.nan_to_num(advantages[advantages != 0])
    if differing.size < 2:
        return 1.0, 0.0
    return float(stats.wilcoxon(differing).pvalue), float(np.sign(differing) @ stats.rankdata(abs(differing)))


def _holm(p_values: Sequence[float]) -> list[float]:
    order = sorted((index for index, p in enumerate(p_values) if p == p), key=p_values.__getitem__)
    corrected, floor = list(p_values), 0.0
    for rank, index in enumerate(order):
        floor = corrected[index] = max(floor, min(1.0, (len(order) - rank) * p_values[index]))
    return corrected
