"""The percentiles of the errors, the largest of them, and whether those few decide the MSE."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from imgmetrics._compare.diagnosis.one_pass import without_it
from imgmetrics._core.arrays import Array
from imgmetrics._core.elementwise import ratio
from imgmetrics._core.finding import Finding
from imgmetrics._core.text import counted, number, percentage
from imgmetrics._engine.moments.sums import Moments
from imgmetrics._engine.ranks import percentile, ranks_around, values_at_ranks
from imgmetrics._engine.samples import Samples, map_samples, real
from imgmetrics._inputs.pair import Pair

PERCENTS = (50, 90, 99, 99.9)
_LISTED = 5
_TAIL = 0.001


@dataclass(frozen=True, slots=True)
class Residual:
    """One sample. `position` is its index in the uncropped image, and `share` its part of the MSE."""

    position: tuple[int, ...]
    reference: float
    prediction: float
    error: float
    share: float


@dataclass(frozen=True, slots=True)
class Residuals:
    """How the absolute errors are distributed. The tail is the worst 0.1% of samples, and at least one."""

    percentiles: dict[str, float]
    largest: list[Residual]
    tail_samples: int
    tail_share: float


def residuals_of(pair: Pair) -> Residuals:
    moments = pair.moments
    count = moments.samples
    tail, listed = max(1, math.floor(_TAIL * count)), min(_LISTED, count)
    ranks = [
        count - tail,
        count - listed,
        *(rank for percent in PERCENTS for rank in ranks_around(percent, count)),
    ]
    values = values_at_ranks(
        lambda block: np.abs(block.errors()), ranks, (0, moments.max_error), pair.sources, pair.threads
    )
    ranked = dict(zip(ranks, values, strict=True))
    tail_floor, listed_floor = values[:2]

    def survey(block: Samples) -> tuple[float, list[Residual]]:
        errors = block.errors().ravel()
        sizes = np.abs(errors)
        beyond = sizes[sizes > tail_floor]
        found = np.flatnonzero(sizes >= listed_floor if listed_floor else sizes > 0)
        largest = found[np.argsort(-sizes[found], kind="stable")[:listed]]
        excess = float(np.sum(beyond**2 - tail_floor**2))  # counted from the floor, which ties may share
        return excess, [_residual(pair, block, errors, int(index), moments) for index in largest]

    excesses, found = zip(*map_samples(survey, pair.sources, pair.threads), strict=True)
    largest = sorted(
        (each for part in found for each in part), key=lambda each: (-abs(each.error), each.position)
    )
    return Residuals(
        {f"{percent}%": percentile(percent, count, ranked) for percent in PERCENTS},
        largest[:listed],
        tail,
        min(ratio(sum(excesses) + tail * tail_floor**2, moments.squared_sum), 1.0),
    )


def _residual(pair: Pair, block: Samples, errors: Array, index: int, moments: Moments) -> Residual:
    x, y = (float(real(side.flat[index : index + 1])[0]) for side in (block.reference, block.prediction))
    error = float(errors[index])
    return Residual(
        pair.position(block.position(index)), x, y, error, ratio(error * error, moments.squared_sum)
    )


def outlier_finding(moments: Moments, residuals: Residuals) -> Finding | None:
    """Healthy edges reach these ratios too, so the tail must also hold much of the error."""
    tailedness = moments.rmse / (moments.absolute_sum / moments.samples)
    if tailedness < 1.5 or residuals.tail_share < 0.25:
        return None
    worst, rest = residuals.largest[0], moments.samples - residuals.tail_samples
    message = (
        f"RMSE / MAE is {number(tailedness, 3)}, and {percentage(residuals.tail_share)} of the MSE is in "
        "the worst "
        f"{counted(residuals.tail_samples, 'sample')} of {moments.samples:,}; without "
        f"{'them' if residuals.tail_samples > 1 else 'it'} "
        f"{without_it(moments, (1 - residuals.tail_share) * moments.squared_sum, rest)}. Look first at "
        f"{list(worst.position)}, which is off by {number(worst.error, 4)}."
    )
    return Finding("heavy-outliers" if tailedness >= 2 else "outliers", "warning", message)
