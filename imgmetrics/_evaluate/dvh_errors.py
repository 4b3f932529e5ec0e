"""Sum up a cohort's DVH errors by structure, and test them between models."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from imgmetrics._core.text import folded
from imgmetrics._evaluate.coverage import are_comparable
from imgmetrics._evaluate.significance import (
    Contest,
    Difference,
    Scored,
    differences_between,
    means_by,
    tested_differences,
)
from imgmetrics._evaluate.summary import Summary
from imgmetrics._scoring.scores import Row


@dataclass(frozen=True, slots=True)
class DvhError:
    """One DVH metric of one structure under one model, over the patients that have it."""

    structure: str
    metric: str
    model: str
    errors: dict[str, float]
    """The prediction's value minus the reference's, by patient. With repeats it is their mean."""
    bias: float
    mean_absolute: float
    std_absolute: float
    largest: float
    differences: list[Difference]
    """Of the absolute errors, against each model that is ranked after this one."""


def dvh_errors_of(rows: Mapping[str, Sequence[Row]], summaries: Mapping[str, Summary]) -> list[DvhError]:
    """Collect the errors by structure, metric and model. Names that differ only in case are joined."""
    spellings: dict[str, str] = {}
    found: dict[str, dict[str, dict[str, list[tuple[Row, float]]]]] = {}
    for model, own in rows.items():
        for row in own:
            for name, metrics in row.dvh.items():
                has_twin = sum(folded(other) == folded(name) for other in row.dvh) > 1
                by_metric = found.setdefault(
                    name if has_twin else spellings.setdefault(folded(name), name), {}
                )
                for metric, (reference, prediction) in metrics.items():
                    if not math.isnan(reference):
                        by_metric.setdefault(metric, {}).setdefault(model, []).append(
                            (row, prediction - reference)
                        )
    return [
        error
        for name, metrics in found.items()
        for metric, models in metrics.items()
        for error in _summed_up(name, metric, models, summaries)
    ]


def _contest(errors: Scored, others: Scored, *, is_fair: bool) -> Contest:
    """Compare two models' absolute errors. A patient that only one of them has makes the result NaN."""
    first, second = ([(row, abs(error)) for row, error in side] for side in (errors, others))
    differences = differences_between(first, second)
    if not is_fair:
        return Contest(differences, None)
    return Contest(differences, differences_between(second, first), (-differences.mean, 0.0))


def _summed_up(
    structure: str, metric: str, scored: Mapping[str, Scored], summaries: Mapping[str, Summary]
) -> list[DvhError]:
    models = {model: means_by((row.picture, error) for row, error in own) for model, own in scored.items()}
    sizes = {
        model: np.array(list(means_by((row.picture, abs(error)) for row, error in own).values()))
        for model, own in scored.items()
    }
    order = sorted(
        (model for model in models if summaries[model].is_ranked),
        key=lambda model: np.nan_to_num(sizes[model].mean(), nan=np.inf),
    )
    order += [model for model in models if model not in order]
    contests = {
        (model, other): _contest(
            scored[model], scored[other], is_fair=are_comparable(summaries[model], summaries[other])
        )
        for model, other in itertools.combinations(order, 2)
    }
    differences = tested_differences(f"{structure}: {metric}", contests)
    return [
        DvhError(
            structure,
            metric,
            model,
            models[model],
            float(np.mean(list(models[model].values()))),
            float(sizes[model].mean()),
            float(sizes[model].std(ddof=1)) if sizes[model].size > 1 else math.nan,
            float(np.max([abs(error) for _, error in scored[model]])),
            [each for each in differences if each.model == model],
        )
        for model in order
    ]
