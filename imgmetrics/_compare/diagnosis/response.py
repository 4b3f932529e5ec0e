"""Describe errors that depend on the signal's level: a gain, a curve, or noise that grows with it."""

import math
from typing import NamedTuple

import numpy as np

from imgmetrics._compare.diagnosis.one_pass import SIGNIFICANT, rmse_left
from imgmetrics._core.arrays import Array
from imgmetrics._core.elementwise import ratio
from imgmetrics._core.finding import Finding
from imgmetrics._core.text import number
from imgmetrics._engine.groups import unpack
from imgmetrics._engine.moments.sums import Moments
from imgmetrics._engine.reduce import moments_along
from imgmetrics._engine.samples import Samples, counted_values, map_samples
from imgmetrics._inputs.pair import Pair

_EXPLAINED = 0.3  # the share of the remaining squared error that a cause must account for
_MOST_LEVELS, _FEWEST_LEVELS, _SAMPLES_PER_LEVEL = 32, 4, 40
_NOISE_TAILEDNESS = 1.4  # RMSE / MAE: 1.25 for Gaussian noise, and above this for errors at edges


class _Levels(NamedTuple):
    """Statistics of the errors, with an entry for each level of the reference that has samples."""

    samples: Array
    residual: Array
    """The squared error about the level's own straight line."""
    tailedness: Array
    """RMSE / MAE."""


def is_gain(moments: Moments) -> bool:
    """Tell a gain from a sound prediction of noisy values, which shrinks towards their mean.

    A true gain also shows when the error is regressed on the prediction, or it accounts for the bias.
    """
    slope, offset = _line(moments)
    from_both_sides = moments.comoment * (moments.comoment + moments.error_m2) > 0
    is_proportional = abs(offset) < 0.3 * abs(moments.bias) and slope > 0
    return from_both_sides or is_proportional or moments.correlation < -0.9


def _line(moments: Moments) -> tuple[float, float]:
    slope = 1 + ratio(moments.comoment, moments.m2)
    offset = moments.bias - (slope - 1) * moments.mean
    return slope, offset if abs(offset) > 1e-6 * moments.root_mean_square else 0.0


def _line_words(moments: Moments) -> str:
    slope, offset = _line(moments)
    if not moments.m2:
        slope, offset = 1.0, moments.bias
    return f"{number(slope, 4)} × reference {'-' if offset < 0 else '+'} {number(abs(offset), 3)}"


def gain_finding(moments: Moments) -> Finding:
    advice = "Check the calibration and the normalisation"
    if moments.correlation < -0.9:
        advice = "It is inverted: check which end is white"
    message = (
        f"The prediction is close to {_line_words(moments)}; with the best gain and offset "
        f"{rmse_left(moments, moments.unfitted_sum)}. {advice}."
    )
    return Finding("gain", "warning", message)


def channel_gain_finding(pair: Pair) -> Finding:
    channels = unpack(moments_along(pair.sources, pair.channel_axis or 0, pair.threads))
    labels = pair.channel_labels or [f"channel {index}" for index in range(len(channels))]
    lines = ", ".join(
        f"{_line_words(each)} in {label}"
        for label, each in zip(labels, channels, strict=True)
        if each.samples
    )
    remaining = sum(each.unfitted_sum for each in channels if each.samples)
    message = (
        f"Each channel has its own gain or offset, as in a colour cast: the prediction is close to {lines}; "
        f"with the best for each {rmse_left(pair.moments, remaining)}. Check the white balance, or "
        "the normalisation of each channel."
    )
    return Finding("gain", "warning", message)


def noise_finding(pair: Pair) -> Finding | None:
    moments = pair.moments
    if moments.samples < _FEWEST_LEVELS * _SAMPLES_PER_LEVEL or not (
        moments.m2 and moments.prediction_varies
    ):
        return None
    return _heteroscedastic(moments, _levels(pair, moments))


def _levels(pair: Pair, moments: Moments) -> _Levels:
    count = max(_FEWEST_LEVELS, min(moments.samples // _SAMPLES_PER_LEVEL, _MOST_LEVELS))
    # A few extreme samples must not squeeze all the others into one level.
    low = max(moments.minimum, moments.mean - 5 * moments.std)
    high = min(moments.maximum, moments.mean + 5 * moments.std)

    def sums_of(block: Samples) -> Array:
        values, _, errors = counted_values(block)
        places = (values - low) * (count / (high - low))
        levels = places.clip(0, count - 1).astype(np.intp)
        places -= levels
        terms = None, places, places * places, errors, errors * errors, places * errors, np.abs(errors)
        return np.stack([np.bincount(levels, term, count) for term in terms], axis=1)

    return _fitted(np.sum(map_samples(sums_of, pair.sources, pair.threads), axis=0))


def _fitted(sums: Array) -> _Levels:
    samples, place, place_squares, error, squares, products, sizes = sums[sums[:, 0] > 0].T
    spread, comoment = place_squares - place**2 / samples, products - place * error / samples
    sloped = np.divide(comoment**2, spread, out=np.zeros_like(spread), where=spread > 1e-9 * samples)
    residual = (squares - error**2 / samples - sloped).clip(0, None)
    return _Levels(samples, residual, np.sqrt(squares * samples) / np.where(sizes > 0, sizes, np.inf))


def curve_finding(pair: Pair) -> Finding:
    moments = pair.moments
    remaining = float(_levels(pair, moments).residual.sum())
    straight = moments.error_m2 - moments.comoment**2 / moments.m2
    message = (
        "The prediction is a curved function of the reference: without the best curve "
        f"{rmse_left(moments, remaining)}, where a straight line leaves "
        f"{number(math.sqrt(max(straight, 0) / moments.samples), 4)}. "
        "Look for a gamma curve, clipping or saturation."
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
        or loud < moments.rmse / 2
        or loud < 1.4 * chance * quiet
        or remaining > (1 - _EXPLAINED) * moments.squared_sum
    ):
        return None
    message = (
        f"The errors' spread goes from {number(dark, 3)} in the lowest third of the reference's levels to "
        f"{number(bright, 3)} in the highest; at the smaller spread throughout "
        f"{rmse_left(moments, max(remaining, 0))}. "
        "One RMSE describes neither, so score the levels apart with masks."
    )
    return Finding("heteroscedastic", "note", message)
