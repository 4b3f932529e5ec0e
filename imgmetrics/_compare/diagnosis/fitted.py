"""Causes that act on the whole image: a bias, a gain, a curve, blur or sharpening.

Each is a set of terms in a regression of the error on the reference. They imitate each other: blur dims
bright detail as a gain would. So the best is taken first, and any other must explain what is left.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from imgmetrics._compare.diagnosis import response
from imgmetrics._compare.diagnosis.one_pass import SIGNIFICANT, bias_finding, rmse_left
from imgmetrics._core.arrays import Array, full_scale
from imgmetrics._core.elementwise import ratio
from imgmetrics._core.finding import Finding
from imgmetrics._core.source import whole
from imgmetrics._core.text import percentage
from imgmetrics._engine.moments.sums import Moments
from imgmetrics._engine.samples import Samples, real
from imgmetrics._inputs.pair import Pair


class Regression:
    """A least-squares fit of named groups of columns, with two-fold cross-validation.

    Each half of the points is fitted, and tested on the other half. So a fit gains nothing from a few large
    errors, or from having many columns.
    """

    def __init__(self, groups: Mapping[str, list[Array]], target: Array) -> None:
        ends = np.cumsum([len(columns) for columns in groups.values()])
        self._places = {
            name: range(end - len(groups[name]), end) for name, end in zip(groups, ends, strict=True)
        }
        table = np.array([*(column for columns in groups.values() for column in columns), target])
        lengths = np.linalg.norm(table, axis=1, keepdims=True)
        self._table = table / np.where(lengths > 0, lengths, 1)
        self._halves = [half @ half.T for half in np.array_split(self._table, 2, axis=1)]

    def remaining(self, *names: str) -> float:
        """Return the share of the target's sum of squares that these groups of columns leave."""
        places, left = self._places_of(names), 0.0
        for fitted, judged in (self._halves, self._halves[::-1]):
            weights = np.append(-_solve(fitted, places), 1)
            left += weights @ judged[np.ix_([*places, -1], [*places, -1])] @ weights
        return max(float(left), 0.0)

    def part_of(self, name: str, *others: str) -> Array:
        """Return what one group adds at each point, in a fit with `others`, up to a positive factor."""
        places, own = self._places_of((name, *others)), self._places[name]
        return np.asarray(_solve(self._halves[0] + self._halves[1], places)[: len(own)] @ self._table[own])

    def _places_of(self, names: tuple[str, ...]) -> list[int]:
        return [place for name in dict.fromkeys(names) for place in self._places[name]]


def _solve(products: Array, places: list[int]) -> Array:
    return np.asarray(np.linalg.lstsq(products[np.ix_(places, places)], products[places, -1], rcond=1e-11)[0])


_POINTS = 20_000


class Probe:
    """A random sample of a pair. `reference`, `prediction` and `errors` have one value for each point."""

    def __init__(self, pair: Pair) -> None:
        self._sides = x, y, mask = pair.sources.read(whole(len(pair.shape)))
        rng = np.random.default_rng(0)
        chosen = rng.permutation(x.size) if x.size <= _POINTS else rng.integers(x.size, size=_POINTS)
        index = np.unravel_index(chosen, x.shape)
        errors = Samples((), x[index], y[index], None if mask is None else mask[index]).errors()
        counts = ~np.isnan(errors)
        self.index, self.errors = tuple(along[counts] for along in index), errors[counts]
        self.reference, self.prediction = real(x[self.index]), real(y[self.index])

    def curvature(self, steps: Mapping[int, int], *, of_prediction: bool = False) -> Array:
        """Return the second difference across each point, between its neighbours `steps` away by axis."""
        values, centre = (
            (self._sides[1], self.prediction) if of_prediction else (self._sides[0], self.reference)
        )
        total = np.zeros_like(centre)
        for sign in (1, -1):
            index = tuple(
                (along + sign * steps[axis]).clip(0, values.shape[axis] - 1) if axis in steps else along
                for axis, along in enumerate(self.index)
            )
            total += np.nan_to_num(real(values[index]) - centre, nan=0, posinf=0, neginf=0)
        return total


_LEAST_SHARE = 0.2
"""The share of the squared error that a cause must explain to be reported."""

_REFINES = 0.003  # the least gain over a simpler form of a cause, as a share of all that is explained
_DISTANCES, _DIAGONALS = (1, 2, 3, 5, 8), (1, 2)
_KNOTS, _MOST_CHANNELS = 8, 16
_POINTS_PER_TERM = 10
_BEYOND_NOISE = 0.995  # a share that no filter of a few dozen noisy neighbours could explain
_FILTER = "filter"


class Cause(NamedTuple):
    share: float
    """The share of the squared error that it explains."""
    finding: Finding


class _Fit(NamedTuple):
    """A way to explain the errors by the reference's value. `code` is None if it shows no fault."""

    groups: tuple[str, ...]
    code: str | None


class FittedCauses:
    """The causes that the regression finds in a pair. Iterate over it to get them."""

    def __init__(self, pair: Pair) -> None:
        self._pair, self._moments, self._probe = pair, pair.moments, Probe(pair)
        self._terms = _terms_of(pair, self._probe, self._moments)
        self._regression = Regression(self._terms, self._probe.errors)
        # Errors that the sample has missed are not explained by what it shows.
        seen = ratio(float(self._probe.errors @ self._probe.errors), self._probe.errors.size)
        seen = ratio(seen * self._moments.samples, self._moments.squared_sum)
        self._coverage = 1.0 if seen > 0.5 else seen

    def __iter__(self) -> Iterator[Cause]:
        if not self._coverage > 0 or self._probe.errors.size < 4:
            return
        left = self._regression.remaining
        level = self._level_fit(())
        filters = (_FILTER,) if _FILTER in self._terms else ()
        if filters and left(_FILTER) < left(*level.groups):
            level = self._level_fit(filters)
            shares = left(_FILTER) - left(_FILTER, *level.groups), 1 - left(_FILTER)
        else:
            shares = 1 - left(*level.groups), left(*level.groups) - left(*filters, *level.groups)
        for share, find in zip(shares, (self._level_finding, self._filter_finding), strict=True):
            if self._coverage * share >= _LEAST_SHARE and self._is_significant(share, 1 - sum(shares)):
                finding = find(level, self._coverage * share)
                if finding:
                    yield Cause(self._coverage * share, finding)

    def _is_significant(self, share: float, remaining: float) -> bool:
        return share * self._probe.errors.size > SIGNIFICANT**2 * remaining

    def _level_fit(self, others: tuple[str, ...]) -> _Fit:
        """Choose the simplest form that no finer one clearly improves on."""
        regression = self._unsaturated() or self._regression
        nothing, constant, line = (
            regression.remaining(*others, *names) for names in ((), ("bias",), ("bias", "gain"))
        )
        finer = {
            name: regression.remaining(*others, "bias", "gain", name)
            for name in ("curve", "channels")
            if name in self._terms
        }
        best = min(finer, key=finer.__getitem__, default=None)
        explained = nothing - min(constant, line, *finer.values())
        if explained < _LEAST_SHARE * nothing:
            return _Fit(("bias",), None)
        # In a picture of few levels, a curve could explain the rounding.
        rounding = (
            0.1 * self._moments.samples / self._moments.squared_sum
            if self._pair.reference_type.kind in "ui"
            else 0
        )

        def improves(before: float, after: float) -> bool:
            gain = before - after
            return gain > _REFINES * explained + min(rounding, 0.1) and self._is_significant(gain, after)

        is_gain = improves(constant, line) and response.is_gain(self._moments)
        if best and improves(line, finer[best]):
            groups = "bias", "gain", best
            is_fault = is_gain or (line - finer[best]) + (nothing - constant) >= _LEAST_SHARE * nothing
            return _Fit(groups, best if is_fault and (best != "curve" or self._is_monotonic()) else None)
        if improves(constant, line):
            return _Fit(("bias", "gain"), "gain" if is_gain else "bias")
        return _Fit(("bias",), "bias")

    def _unsaturated(self) -> Regression | None:
        """Leave out the points that a picture's type has clipped, which would bend any gain into a curve."""
        dtype, y = self._pair.reference_type, self._probe.prediction
        if dtype.kind not in "uf" or self._moments.maximum > full_scale(dtype):
            return None
        is_free = ~np.isin([self._probe.reference, y], (0, full_scale(dtype))).any(axis=0)
        errors = self._probe.errors[is_free]
        if is_free.all() or errors.size < 100 or not errors.any():
            return None
        return Regression(
            {name: [term[is_free] for term in terms] for name, terms in self._terms.items()}, errors
        )

    def _is_monotonic(self) -> bool:
        """Tell whether the prediction keeps the order of the reference's values, as a tone curve does."""
        x, y = self._probe.reference, self._probe.prediction
        edges = np.linspace(x.min(), x.max(), 2 * _KNOTS)[1:-1]
        levels = np.searchsorted(edges, x)
        counts = np.bincount(levels)
        means = np.bincount(levels, y)[counts >= 5] / counts[counts >= 5]
        steps = np.diff(means)
        return bool(min(steps.clip(0, None).sum(), -steps.clip(None, 0).sum()) <= 0.15 * np.abs(steps).sum())

    def _level_finding(self, fit: _Fit, share: float) -> Finding | None:
        if fit.code == "bias":
            return bias_finding(self._moments)
        if fit.code is None or not self._moments.prediction_varies or not self._moments.m2:
            return None
        if fit.code == "gain":
            return response.gain_finding(self._moments)
        return (response.curve_finding if fit.code == "curve" else response.channel_gain_finding)(self._pair)

    def _filter_finding(self, level: _Fit, share: float) -> Finding | None:
        if not self._moments.correlation > 0.5:
            return None
        nearest = [{axis: 1} for axis in _axes_of(self._pair)]
        own, predicted = (
            sum(self._probe.curvature(steps, of_prediction=side) for steps in nearest)
            for side in (False, True)
        )
        is_blur = self._regression.part_of(_FILTER, *level.groups) @ own > 0
        # Noise that only the reference has is missing from the prediction too, which is no blur.
        left = self._regression.remaining
        from_neighbours = left(*level.groups) - left("neighbours", *level.groups)
        may_be_noise = from_neighbours < 0.2 * share and share < _BEYOND_NOISE
        if is_blur and may_be_noise and np.sum(predicted**2) > 0.7 * np.sum(own**2):
            return None
        remaining = rmse_left(self._moments, (1 - share) * self._moments.squared_sum)
        start = f"A filter explains about {percentage(round(share, 2))} of the MSE; without it {remaining}."
        if is_blur:
            advice = "Look for resampling, smoothing or strong regularisation."
            return Finding("blur", "note", f"The prediction is blurred. {start} {advice}")
        advice = "Look for an unsharp mask, deconvolution or a harder reconstruction kernel."
        return Finding("sharpened", "note", f"The prediction is sharpened. {start} {advice}")


def _axes_of(pair: Pair) -> list[int]:
    return [axis for axis in pair.spatial_axes[-3:] if pair.shape[axis] >= 8]


def _terms_of(pair: Pair, probe: Probe, moments: Moments) -> dict[str, list[Array]]:
    x = (probe.reference - moments.mean) / (moments.std or 1)
    terms = {"bias": [np.ones_like(x)], "gain": [x]}
    if x.size:
        shares = np.arange(1, _KNOTS) / _KNOTS
        knots = np.unique([*np.quantile(x, shares), *(x.min() + np.ptp(x) * shares)])
        terms["curve"] = [np.maximum(x - knot, 0) for knot in knots if x.min() < knot < x.max()]
    axis, axes = pair.channel_axis, _axes_of(pair)
    if axis is not None and pair.shape[axis] <= _MOST_CHANNELS:
        channels = [1.0 * (probe.index[axis] == channel) for channel in range(1, pair.shape[axis])]
        terms["channels"] = [*channels, *(x * channel for channel in channels)]
    steps = [{axis: distance} for distance in _DISTANCES for axis in axes]
    if len(axes) >= 2:
        steps += [
            {axes[-2]: distance, axes[-1]: sign * distance} for distance in _DIAGONALS for sign in (1, -1)
        ]
    if len(steps) * _POINTS_PER_TERM <= x.size:
        terms[_FILTER] = curvatures = [probe.curvature(each) for each in steps]
        # In these differences, the value of the point itself cancels.
        terms["neighbours"] = [curvature - curvatures[0] for curvature in curvatures[1:]]
    return {
        name: columns
        for name, columns in terms.items()
        if columns and (name in ("bias", "gain") or len(columns) * _POINTS_PER_TERM <= x.size)
    }
