"""Rank models, and set each pair of them against each other."""

import itertools
import math
from collections.abc import Collection, Mapping, Sequence

from imgmetrics._core.metric import MetricInfo
from imgmetrics._core.text import some
from imgmetrics._evaluate.coverage import are_comparable, covers_enough
from imgmetrics._evaluate.significance import Contest, Difference, differences_between, tested_differences
from imgmetrics._evaluate.summary import Summary
from imgmetrics._scoring.aggregate import AnyInfo, JudgedMean, badness, judged_mean
from imgmetrics._scoring.scores import Row


def _varying(rows: Mapping[str, Sequence[Row]]) -> set[str]:
    """Return the images whose reference is not constant."""
    return {row.picture for own in rows.values() for row in own if not row.is_blank}


def with_shared_blanks(rows: Mapping[str, Sequence[Row]]) -> dict[str, list[Row]]:
    """Mark an image as blank only if it is so under every model, so that all leave out the same ones."""
    varying = _varying(rows)
    return {
        model: [
            row._replace(is_blank=False) if row.is_blank and row.picture in varying else row for row in own
        ]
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
    """Test each pair of models on the `rows` that their summaries are made of."""
    pairs = list(itertools.combinations((name for name, summary in models.items() if summary.mean), 2))
    varying = _varying(rows) if pairs else set()

    def contest(metric: AnyInfo, pair: tuple[str, str]) -> Contest:
        key, summaries = metric.key, [models[model] for model in pair]
        differences = differences_between(
            *([(row, row.values[key]) for row in rows[model]] for model in pair)
        )
        if not are_comparable(summaries[0], summaries[1], key):
            return Contest(differences, None)
        # The test leaves out the same blank images as the rank does.
        tested = (
            [row for row in rows[model] if metric.unit != "dB" or row.picture in varying] or rows[model]
            for model in pair
        )
        advantages = differences_between(
            *([(row, _merit(metric, row.values[key])) for row in own] for own in tested)
        )
        first, second = (_merit(metric, summary.judged[key]) for summary in summaries)
        return Contest(differences, advantages, (first, second))

    return [
        difference
        for metric in metrics
        for difference in tested_differences(metric.key, {pair: contest(metric, pair) for pair in pairs})
    ]


def _merit(metric: AnyInfo, score: float) -> float:
    """Return a number that is higher for a better score. An undefined score stays undefined."""
    return -badness(metric, score) if metric.better and not math.isnan(score) else score
