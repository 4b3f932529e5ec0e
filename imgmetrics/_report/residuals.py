"""Find the percentiles of the errors, and the samples with the largest errors."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._core.elementwise import ratio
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
    """Find the percentiles of the absolute errors of a pair, and the samples with the largest."""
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
        # Only the excess over the tail's smallest error is summed, since many samples may tie with it.
        excess = float(np.sum(beyond**2 - tail_floor**2))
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
