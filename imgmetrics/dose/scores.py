"""Errors by region, dose-volume metrics for both doses, and isodose overlap."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._core.elementwise import ratio
from imgmetrics._core.source import as_whole
from imgmetrics._core.sources import Sources
from imgmetrics._engine.moments.sums import NO_MOMENTS
from imgmetrics._inputs.counting import with_any_moments
from imgmetrics._inputs.pair import Pair
from imgmetrics._scoring.score import score
from imgmetrics._scoring.scores import Values
from imgmetrics.dose.doses import Doses
from imgmetrics.dose.gamma.index import Gamma
from imgmetrics.dose.geometry.grid import Grid
from imgmetrics.dose.verdicts.review import Review
from imgmetrics.metrics.errors import MAE, RMSE, Bias, MaxError
from imgmetrics.metrics.normalized import NRMSE

IN_GY = RMSE(), MAE(), MaxError(), Bias()
NORMALISED = tuple(kind() for kind in NRMSE.values())
ISODOSE_PERCENTS = 20, 50, 80, 95


@dataclass(frozen=True, slots=True)
class StructureScores:
    """One structure under both doses. `difference` is the prediction's metric minus the reference's."""

    volume_cc: float
    covered_cc: float
    sampling: str
    errors: Values
    pass_rates: Values
    reference: Values
    prediction: Values
    difference: Values


def errors_of(pair: Pair, full_dose: float) -> Values:
    """Score a pair by the ordinary metrics, and add the errors in percent of the full dose."""
    pair = with_any_moments(pair)
    errors = {key: value for key, (value,) in score(pair, IN_GY + NORMALISED).values.items()}
    return {
        "voxels": pair.moments.samples,
        **errors,
        **{f"{metric.key}_percent": ratio(100 * errors[metric.key], full_dose) for metric in IN_GY},
    }


def errors_in(pair: Pair, indices: Array, full_dose: float) -> Values:
    """Score a part of a pair, which is given by the flat indices of its voxels."""
    if not indices.size:
        return errors_of(pair._replace(known_moments=NO_MOMENTS), full_dose)
    x, y = (
        np.asarray(as_whole(side).flat[indices], np.float64)
        for side in (pair.sources.reference, pair.sources.prediction)
    )
    mask = None if pair.sources.mask is None else as_whole(pair.sources.mask).flat[indices]
    return errors_of(pair.with_sources(Sources(x, y, mask)), full_dose)


def in_overlap(doses: Doses) -> tuple[Array, Array]:
    """Return both doses on the reference's grid, each NaN wherever the other is unknown."""
    x, y = doses.reference.pixels, doses.resampled[0]
    known = np.isfinite(x) & np.isfinite(y)
    return (x, y) if known.all() else (np.where(known, x, np.nan), np.where(known, y, np.nan))


def isodose_dice(both: tuple[Array, Array], grid: Grid, full_dose: float) -> Values:
    scores = {}
    for percent in ISODOSE_PERCENTS:
        first, second = (dose >= percent * full_dose / 100 for dose in both)
        scores[f"{percent}%"] = ratio(
            2 * grid.volume_of(first & second), grid.volume_of(first) + grid.volume_of(second)
        )
    return scores


def structure_scores(
    doses: Doses, pair: Pair, name: str, review: Review, gammas: Sequence[Gamma], full_dose: float
) -> StructureScores:
    sampled, values = doses.sampled(name), review.values.get(name, {})
    histogram, inside = review.dvhs[name][0] if name in review.dvhs else None, sampled.inside
    return StructureScores(
        histogram.volume_cc if histogram else math.nan,
        histogram.covered_cc if histogram else math.nan,
        sampled.sampling,
        errors_in(pair, inside, full_dose),
        {gamma.label: gamma.pass_rate_in(inside) for gamma in gammas},
        {metric: first for metric, (first, _) in values.items()},
        {metric: second for metric, (_, second) in values.items()},
        {metric: second - first for metric, (first, second) in values.items()},
    )
