"""Errors that depend on the signal's level: a gain, a curved response, or noise that grows with it.

Blur looks like a gain as seen from the reference, and noise like one as seen from the prediction. So a
cause counts only if it explains the error as seen from both.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from imgmetrics.core.arrays import Array
from imgmetrics.core.finding import Finding
from imgmetrics.core.metric import ratio
from imgmetrics.core.text import number
from imgmetrics.diagnosis.residuals.one_pass import SIGNIFICANT, without_it
from imgmetrics.engine.moments import MOMENTS, Moments
from imgmetrics.engine.samples import Samples, map_samples, real
from imgmetrics.inputs.pair import Pair
from imgmetrics.metrics.errors import root_mean_square

_EXPLAINED = 0.3  # the share of the remaining squared error that a cause must account for
_MOST_LEVELS, _FEWEST_LEVELS, _SAMPLES_PER_LEVEL = 32, 4, 40
_NOISE_TAILEDNESS = 1.4  # RMSE / MAE: 1.25 for Gaussian noise, and above this for errors at edges


class _Levels(NamedTuple):
    """For each level of one side that has samples."""

    samples: Array
    residual: Array
    """The squared error about the level's own straight line."""
    tailedness: Array


def response_findings(pair: Pair) -> Iterator[Finding | None]:
    moments = pair.total(MOMENTS)
    if not moments.spread or not moments.prediction_varies or _is_quantisation(moments):
        return
    yield _gain(moments)
    count = min(moments.samples // _SAMPLES_PER_LEVEL, _MOST_LEVELS)
    if count >= _FEWEST_LEVELS:
        by_reference, by_prediction = _levels(pair, moments, count)
        curved = _nonlinear(moments, by_reference, by_prediction)
        yield curved or _heteroscedastic(moments, by_reference)


def _is_quantisation(moments: Moments) -> bool:
    """Rounding to whole numbers is a sawtooth of the level, with an RMSE of 0.29, and no fault."""
    return (
        moments.max_error <= 0.5
        and moments.span > 16
        and root_mean_square(moments) > 0.2
        and abs(moments.bias) < 0.15
    )


def _gain(moments: Moments) -> Finding | None:
    by_reference = ratio(moments.comoment, math.sqrt(moments.spread * moments.error_spread))
    by_prediction = ratio(
        moments.comoment + moments.error_spread, math.sqrt(moments.prediction_spread * moments.error_spread)
    )
    is_inverted = moments.correlation < -0.9
    weaker = min(by_reference**2, by_prediction**2) if by_reference * by_prediction > 0 or is_inverted else 0
    is_chance = weaker * (moments.samples - 2) <= SIGNIFICANT**2 * (1 - weaker) or moments.samples < 4
    if not weaker >= _EXPLAINED or is_chance or moments.error_spread < 1e-6 * moments.squared_sum:
        return None
    slope = 1 + moments.comoment / moments.spread
    offset = moments.bias - (slope - 1) * moments.mean
    offset *= abs(offset) > 1e-6 * moments.root_mean_square
    advice = (
        "It is inverted: check which end is white"
        if is_inverted
        else "Check the calibration and the normalisation"
    )
    message = (
        f"The prediction is close to {number(slope, 4)} × reference {'-' if offset < 0 else '+'} "
        f"{number(abs(offset), 3)}; "
        f"with the best gain and offset {without_it(moments, moments.unfitted_sum)}. {advice}."
    )
    return Finding("gain", "warning", message)


def _levels(pair: Pair, moments: Moments, count: int) -> tuple[_Levels, _Levels]:
    from imgmetrics.diagnosis.residuals.levels_kernel import level_kernel

    # A few extreme samples must not squeeze all the others into one level.
    low = max(moments.minimum, moments.mean - 5 * moments.deviation)
    high = min(moments.maximum, moments.mean + 5 * moments.deviation)
    stretch = math.sqrt(moments.prediction_spread / moments.spread)
    ends = [
        moments.mean + moments.bias + math.copysign(stretch, moments.correlation) * (end - moments.mean)
        for end in (low, high)
    ]
    kernel, width = level_kernel(), (high - low) / count

    def sums_of(block: Samples) -> Array:
        sums, errors = np.zeros((2, count, 7)), block.errors().ravel()
        kernel(real(block.reference).ravel(), errors, low, width, sums[0])
        kernel(real(block.prediction).ravel(), errors, min(ends), width * stretch, sums[1])
        return sums

    first, second = map(_fitted, np.sum(map_samples(sums_of, pair.sources, pair.threads), axis=0))
    return first, second


def _fitted(sums: Array) -> _Levels:
    samples, place, place_squares, error, squares, products, sizes = sums[sums[:, 0] > 0].T
    spread, comoment = place_squares - place**2 / samples, products - place * error / samples
    sloped = np.divide(comoment**2, spread, out=np.zeros_like(spread), where=spread > 1e-9 * samples)
    residual = (squares - error**2 / samples - sloped).clip(0, None)
    return _Levels(samples, residual, np.sqrt(squares * samples) / np.where(sizes > 0, sizes, np.inf))


def _nonlinear(moments: Moments, by_reference: _Levels, by_prediction: _Levels) -> Finding | None:
    straight = moments.error_spread - moments.comoment**2 / moments.spread, moments.unfitted_sum
    curved = float(by_reference.residual.sum()), float(by_prediction.residual.sum())
    freedom = 1 - 2 * by_reference.samples.size / moments.samples
    if any(
        after / freedom >= (1 - _EXPLAINED) * before for before, after in zip(straight, curved, strict=True)
    ):
        return None
    if straight[0] - curved[0] < 0.01 * moments.squared_sum:
        return None
    message = (
        "The prediction is a curved function of the reference: with the best curve "
        f"{without_it(moments, curved[1])}, "
        f"where a straight line leaves {number(math.sqrt(straight[1] / moments.samples), 4)}. Look for a "
        "gamma "
        "curve, clipping or saturation."
    )
    return Finding("nonlinear", "warning", message)


def _heteroscedastic(moments: Moments, levels: _Levels) -> Finding | None:
    is_full = levels.samples >= _SAMPLES_PER_LEVEL / 2
    samples = levels.samples[is_full]
    if samples.size < _FEWEST_LEVELS or np.median(levels.tailedness[is_full]) > _NOISE_TAILEDNESS:
        return None
    noise = np.sqrt(levels.residual[is_full] / (samples - 2))
    trend = np.corrcoef(noise.argsort().argsort(), np.arange(noise.size))[0, 1]
    third = max(1, noise.size // 3)
    dark, bright = float(np.median(noise[:third])), float(np.median(noise[-third:]))
    quiet, loud = sorted((dark, bright))
    chance = math.exp(SIGNIFICANT / math.sqrt(2 * min(samples[:third].sum(), samples[-third:].sum())))
    remaining = moments.squared_sum - float(np.sum((noise**2 - quiet**2).clip(0, None) * (samples - 2)))
    if (
        abs(trend) < 0.8
        or loud < root_mean_square(moments) / 2
        or loud < 1.4 * chance * quiet
        or remaining > (1 - _EXPLAINED) * moments.squared_sum
    ):
        return None
    message = (
        f"The errors' spread goes from {number(dark, 3)} in the lowest third of the reference's levels to "
        f"{number(bright, 3)} in the highest; at the smaller spread throughout "
        f"{without_it(moments, max(remaining, 0))}. "
        "One RMSE describes neither, so score the levels apart with masks."
    )
    return Finding("heteroscedastic", "note", message)
