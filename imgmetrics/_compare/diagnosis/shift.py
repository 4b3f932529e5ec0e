"""Detect a prediction that is shifted, by whole samples or by a fraction of one."""

import functools
import itertools
import math
import operator
from collections.abc import Sequence

import numpy as np

from imgmetrics._compare.diagnosis.arrangement import around, only_moves_errors_out
from imgmetrics._compare.diagnosis.fitted import Cause
from imgmetrics._compare.diagnosis.one_pass import rmse_left
from imgmetrics._core.arrays import Array, float_type
from imgmetrics._core.finding import Finding
from imgmetrics._core.source import Region, Source
from imgmetrics._core.views import Combined, window
from imgmetrics._engine.reduce import squares_of
from imgmetrics._engine.samples import Samples, real
from imgmetrics._inputs.pair import Pair

_PROBE_SAMPLES = 384**2
_SHORTEST_AXIS = 8
_SMALLEST_FRACTION = 0.2
_FEWEST_FOR_FRACTION = 64
_REMAINING = 0.7  # the largest share of the MSE that undoing a true shift may leave

Offset = tuple[float, ...]


def _blend(terms: Sequence[tuple[float, Source]]) -> Source:
    """Return a weighted sum of sources, which interpolates between them."""
    weights, sources = zip(*terms, strict=True)

    def combine(_: Region, *blocks: Array) -> Array:
        with np.errstate(invalid="ignore"):
            return functools.reduce(operator.add, map(operator.mul, blocks, np.array(weights)))

    return Combined(sources, combine, float_type(sources[0].dtype))


def shift_cause(pair: Pair, worst: Sequence[int]) -> Cause | None:
    """Estimate an offset from two regions, and then measure it on the whole image."""
    axes = [axis for axis in sorted(pair.spatial_axes[-3:]) if pair.shape[axis] >= _SHORTEST_AXIS]
    if not axes:
        return None
    probes = [around(pair, centre, _PROBE_SAMPLES) for centre in (worst, [size // 2 for size in pair.shape])]
    if probes[0] == probes[1]:
        probes.pop()
    offsets = {_estimate(pair, probe, axes) for probe in probes}
    moments = pair.moments
    for offset in sorted(offsets - {(0.0,) * len(axes)}):
        overlap, moved = _moved_back(pair, dict(zip(axes, offset, strict=True)))
        sources = pair.sources.within(overlap)
        # Both are measured on the overlap. Otherwise, cutting off a faulty border would look like a fix.
        before, after = (
            squares_of(each, pair.threads) for each in (sources, sources._replace(prediction=moved))
        )
        if (
            after.samples
            and after.squared_sum * before.samples < _REMAINING * before.squared_sum * after.samples
            and not only_moves_errors_out(sources, moved, pair.threads)
        ):
            share = 1 - after.squared_sum * before.samples / (before.squared_sum * after.samples)
            remaining = rmse_left(moments, after.squared_sum, after.samples)
            return Cause(share, _shift_finding(offset, axes, remaining))
    return None


def _shift_finding(offset: Offset, axes: list[int], remaining: str) -> Finding:
    steps = ", ".join(f"{step:+g}" if step else "0" for step in offset)
    along = f"{'axes' if len(axes) > 1 else 'axis'} {', '.join(map(str, axes))}"
    how = "moved back" if all(step.is_integer() for step in offset) else "interpolated back"
    message = (
        f"The prediction is shifted by ({steps}) samples along {along}; {how}, where they overlap "
        f"{remaining}. Check padding, cropping and where each side puts pixel centres."
    )
    return Finding("shift", "warning", message)


def _estimate(pair: Pair, probe: Region, axes: list[int]) -> Offset:
    block = Samples.of(pair.sources, probe)
    others = tuple(axis for axis in range(len(pair.shape)) if axis not in axes)
    counts = ~np.isnan(block.errors())
    x, y = (np.where(counts, real(side), 0).sum(others) for side in (block.reference, block.prediction))
    counts = np.asarray(counts.all(others))
    if counts.sum() < 2 * _SHORTEST_AXIS or not (x[counts].std() and y[counts].std()):
        return (0.0,) * len(axes)
    x, y = ((side - side[counts].mean()) / side[counts].std() * counts for side in (x, y))
    lag = _best_lag(x, y, counts)
    if any(abs(step) == size // 4 > 2 for step, size in zip(lag, x.shape, strict=True)):
        return (0.0,) * len(axes)  # the best of the search is at its edge, so the true offset is not in it
    here = tuple(slice(max(0, -step), size - max(0, step)) for step, size in zip(lag, x.shape, strict=True))
    there = tuple(slice(max(0, step), size - max(0, -step)) for step, size in zip(lag, x.shape, strict=True))
    fraction = _fraction(np.where(counts, x, np.nan)[here], np.where(counts, y, np.nan)[there])
    return tuple(round(step + part, 1) + 0.0 for step, part in zip(lag, fraction, strict=True))


def _best_lag(x: Array, y: Array, counts: Array) -> list[int]:
    """Find the whole offset, up to a quarter of each side, with the least mean squared difference."""
    reach = [size // 4 for size in x.shape]
    padded, axes = [size + far for size, far in zip(x.shape, reach, strict=True)], range(x.ndim)
    first, second, ones, first_squares, second_squares = (
        np.fft.rfftn(values, padded, axes) for values in (x, y, counts.astype(float), x * x, y * y)
    )
    lags = np.ix_(*(np.arange(-far, far + 1) for far in reach))
    differences = first_squares.conj() * ones + ones.conj() * second_squares - 2 * first.conj() * second
    squares, overlap = (
        np.fft.irfftn(spectrum, padded, axes)[lags] for spectrum in (differences, ones.conj() * ones)
    )
    errors = np.where(overlap > counts.sum() / 4, squares / overlap.clip(1, None), np.inf)
    errors += 1e-9 * sum(np.abs(lag) for lag in lags)  # a pattern that repeats fits at its shortest offset
    return [
        int(index) - far
        for index, far in zip(np.unravel_index(errors.argmin(), errors.shape), reach, strict=True)
    ]


def _fraction(x: Array, y: Array) -> list[float]:
    """Fit y = x - offset · gradient, beside a gain and a bias. Noise and blur leave the offset at zero."""
    inner = (slice(1, -1),) * x.ndim
    gradients = [(np.roll(x, -1, axis) - np.roll(x, 1, axis))[inner].ravel() / 2 for axis in range(x.ndim)]
    terms = np.stack(
        [*gradients, x[inner].ravel(), np.ones(gradients[0].size), (x - y)[inner].ravel()], axis=1
    )
    terms = terms[np.isfinite(terms).all(axis=1)]

    def fit(columns: Array) -> tuple[Array, float]:
        weights = np.linalg.lstsq(columns, terms[:, -1], rcond=1e-6)[0]
        return weights, float(np.sum((columns @ weights - terms[:, -1]) ** 2))

    (steps, left), (_, left_unshifted) = fit(terms[:, :-1]), fit(terms[:, x.ndim : -1])
    # Interpolation smooths noise, and would seem to cure any offset that chance had suggested.
    is_real = len(terms) >= _FEWEST_FOR_FRACTION and left < _REMAINING * left_unshifted
    return [
        float(step) if is_real and _SMALLEST_FRACTION <= abs(step) < 1 else 0.0 for step in steps[: x.ndim]
    ]


def _moved_back(pair: Pair, offsets: dict[int, float]) -> tuple[Region, Source]:
    """Return the part of the reference that the prediction covers, and the prediction there."""
    overlap, choices = [], []
    for axis, size in enumerate(pair.shape):
        offset = offsets.get(axis, 0.0)
        below, above = math.floor(offset), math.ceil(offset)
        start, stop = max(0, -below), size - max(0, above)
        overlap.append(slice(start, stop))
        weights = {above: offset - below, below: 1 - (offset - below)}
        choices.append([(weight, slice(start + step, stop + step)) for step, weight in weights.items()])
    terms = [
        (
            math.prod(weight for weight, _ in corner),
            window(pair.sources.prediction, tuple(part for _, part in corner)),
        )
        for corner in itertools.product(*choices)
    ]
    return tuple(overlap), terms[0][1] if len(terms) == 1 else _blend(terms)
