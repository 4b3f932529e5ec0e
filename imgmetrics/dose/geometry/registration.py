"""Find the shift that makes a measurement fit a dose best."""

from __future__ import annotations

import itertools
from typing import NamedTuple

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._core.errors import InputError
from imgmetrics._core.geometry import TOLERANCE_MM
from imgmetrics.dose.geometry.grid import Grid
from imgmetrics.dose.geometry.interpolation import interpolate

CLOSE_FIT = 0.002  # the misfit of doses that differ by about 4%
# About this many points are drawn evenly, and as many again in proportion to their dose.
_COARSE_POINTS, _FINE_POINTS = 300, 15_000
_LEAST_REACH_MM, _MARGIN_MM = 15, 4
_TRIALS = {1: 201, 2: 41, 3: 11}  # along each axis
_STRAY, _MOST_STRAYS = 0.5, 0.1  # a share of the maximum, and one of the points
_PULL = 1e-9  # for each mm², towards no shift, where the dose is flat along an axis
_EDGE_IMPROVEMENT = 2e-6  # of the misfit for each mm² of shift; a large field's edges give 500 times as much
_PLATEAU = 0.6  # of a peak
_MOST_MARKED, _MOST_OUTSIDE = 0.01, 0.9  # shares of a measurement


def shape_misfit(measured: Array, calculated: Array) -> float:
    """Return the share of a measurement that no gain on a dose explains. A missing dose counts as 0."""
    x, y = np.nan_to_num(np.array([measured, calculated])[:, np.isfinite(measured)])
    return float(1 - (x @ y) ** 2 / ((x @ x) * (y @ y) or 1))


class _Sample(NamedTuple):
    """Some points of a measurement, each weighted by the number of points that it stands for."""

    places: Array
    """A row of distances for each axis of the dose's grid."""
    measured: Array
    weights: Array

    @classmethod
    def of(cls, reference: Array, own: Grid, grid: Grid, count: int) -> _Sample:
        """Draw points evenly and by their dose, so that a small field on a large film has its share."""
        known = np.flatnonzero(np.isfinite(reference))
        sizes = np.abs(reference.take(known), dtype=float)
        chances = np.minimum(count * (sizes / (sizes.sum() or 1) + 1 / max(known.size, 1)), 1)
        is_drawn = np.random.default_rng(0).random(known.size) < chances
        drawn = known[is_drawn]
        places = own.points_in(grid).at(np.unravel_index(drawn, own.shape)).T
        return cls(places, reference.take(drawn).astype(float), 1 / chances[is_drawn])

    def share_of(self, is_chosen: Array) -> Array:
        """Return the share of the measured dose that some points hold, for each row of choices."""
        amounts = self.weights * np.abs(self.measured)
        return np.asarray(is_chosen @ amounts / (amounts.sum() or 1))

    def where(self, is_kept: Array) -> _Sample:
        return _Sample(*(values[..., is_kept] for values in self))


class Alignment(NamedTuple):
    shift: Array
    """The vector to move the measurement by, within its own plane."""
    declined_mm: float
    """The length of a further shift that was not made, as it fits hardly better."""
    overlaps: bool
    """Whether more than a fringe of the measurement then lies on the dose."""


class Target(NamedTuple):
    """A dose on which measurements are aligned."""

    candidates: list[Array]
    """The dose with NaN in place of any markers. If a peak could be a marker or the field, there are two."""
    grid: Grid
    peak: Array
    """The place of the maximum."""

    @classmethod
    def of(cls, dose: Array, grid: Grid) -> Target:
        dose = np.ascontiguousarray(dose)
        peak = np.unravel_index(np.nan_to_num(dose).argmax(), grid.shape)
        low, high, top = np.nanpercentile(dose, [5, 99.5, 99.9])
        candidates = [dose]
        if 0 < 2 * top < dose[peak]:
            has_other_field = high > max(_PLATEAU * top, 3 * low)
            candidates = [np.where(dose > 2 * top, np.nan, dose), *([] if has_other_field else candidates)]
        return cls(
            candidates, grid, np.array([along[at] for along, at in zip(grid.offsets, peak, strict=True)])
        )

    def align(self, reference: Array, own: Grid, surface: Array | None = None) -> Alignment:
        """Find where a measurement fits best, whatever its gain.

        For a depth dose, `surface` is the point at which it enters the water.
        """
        grid = self.grid
        samples = [
            [_Sample.of(each, own, grid, count) for count in (_COARSE_POINTS, _FINE_POINTS)]
            for each in _with_and_without_peak(reference)
        ]
        spans = np.array(own.shape) > 1 if own.positions is None else np.ptp(own.positions, axis=0) > 0
        directions, whole = own.directions[spans], samples[0][1]
        if not (len(directions) and whole.measured.size and np.ptp(whole.measured) > 0):
            raise InputError("The reference is constant, so it cannot be aligned.")
        steps = directions @ np.linalg.inv(grid.directions)
        # A small film may lie anywhere in a large plane.
        room = np.abs(np.abs(steps) @ _ends_of(grid) - np.ptp(steps @ whole.places, axis=1))
        reaches, count = np.maximum(room, _LEAST_REACH_MM), _TRIALS[len(directions)]
        lattice = list(itertools.product(*np.linspace(-reaches, reaches, count).T))

        def fitted(dose: Array, coarse: _Sample, fine: _Sample) -> tuple[_Fit, Array, _Sample]:
            fit = _Fit(dose, grid, steps, _in_water(grid, surface, steps[0]))
            # A small field could fall between the points of the lattice.
            peak_to_peak = steps @ (self.peak - fine.places[:, fine.measured.argmax()])
            trials = np.array([*lattice, peak_to_peak.clip(-reaches, reaches)])
            best = trials[fit.misfits(trials, coarse).argmin()]
            near, far = (fit.refined(start, reaches / count, fine) for start in (0 * best, best))
            # A far shift must not win just by moving the field's edge off the grid, where it does not count.
            judges = fit, fit._replace(counts_outside=True)
            return fit, far if all(each.is_clearly_better(far, near, fine) for each in judges) else near, fine

        fits = [fitted(dose, *each) for dose in self.candidates for each in samples]
        fit, shift, fine = min(fits, key=lambda each: each[0].misfit(*each[1:]))
        is_trusted = fit.trusted(shift, fine)
        trusted = fine.where(is_trusted)
        if not is_trusted.all():
            shift = fit.refined(shift, np.ones(len(shift)), trusted)
        made = fit.only_along_edges(shift, trusted)
        # A wide background may hold most of the dose, and a mark may seem to be the field.
        parts = fine, fine.where(fine.measured >= fine.measured.max() / 10)
        overlaps = any(each.share_of(fit.doses_at(made[None], each)[1]) < _MOST_OUTSIDE for each in parts)
        return Alignment(made.round(2) @ directions + 0.0, float(np.linalg.norm(shift - made)), overlaps)


class _Fit(NamedTuple):
    """How well a dose fits a measurement that is moved. A shift has a distance for each of `steps`."""

    dose: Array
    grid: Grid
    steps: Array
    bounds: Array
    """The least and the greatest distance along each axis. Beyond them, the dose at the bound is used."""
    counts_outside: bool = False
    """Whether points outside the grid are fitted too, to the dose at its edge."""

    def doses_at(self, shifts: Array, sample: _Sample) -> tuple[Array, Array]:
        """Return the dose under the points for each shift, and whether they then lie outside its grid."""
        moved = sample.places[:, None] + (shifts @ self.steps).T[:, :, None]
        bounded = moved.reshape(3, -1).clip(*self.bounds[:, :, None])
        values = interpolate(self.dose, self.grid, bounded, slack_mm=np.inf).reshape(len(shifts), -1)
        is_outside = ((moved < -1) | (moved > _ends_of(self.grid)[:, None, None] + 1)).any(axis=0)
        return values, is_outside

    def misfits(self, shifts: Array, sample: _Sample) -> Array:
        doses, is_outside = self.doses_at(shifts, sample)
        is_known = np.isfinite(doses) & (self.counts_outside | ~is_outside)
        weighted = sample.weights * sample.measured
        y = np.where(is_known, doses, 0)
        squares = (y * y) @ sample.weights * (is_known @ (weighted * sample.measured))
        fit = (y @ weighted) ** 2 / np.maximum(squares, 1e-300)
        is_lost = sample.share_of(~is_known) > 1 / 2
        return np.asarray(1 - fit + _PULL * (shifts**2).sum(axis=1) + is_lost)

    def misfit(self, shift: Array, sample: _Sample) -> float:
        return float(self.misfits(shift[None], sample)[0])

    def refined(self, start: Array, first_steps: Array, sample: _Sample) -> Array:
        from scipy import optimize  # slow to import

        simplex = np.vstack([start, start + np.diag(first_steps)])
        options = {"initial_simplex": simplex, "xatol": 1e-3, "fatol": 1e-12}
        return np.asarray(optimize.minimize(self.misfit, start, (sample,), "Nelder-Mead", options=options).x)

    def trusted(self, shift: Array, sample: _Sample) -> Array:
        """Mark the points for a second fit: not the strays, nor those near the end of the known dose.

        Else a shift could improve the fit by pushing bad points, such as a film's cut edge, off the grid.
        """
        moves = _MARGIN_MM * np.eye(len(shift))
        doses, is_outside = self.doses_at(np.vstack([shift, shift + moves, shift - moves]), sample)
        is_near_end = np.asarray((is_outside | ~np.isfinite(doses)).any(axis=0))
        is_stray = _strays(sample.measured, np.nan_to_num(doses[0]))
        is_stray &= np.average(is_stray, weights=sample.weights) < _MOST_STRAYS
        is_near_end &= sample.share_of(is_near_end) < 1 / 2
        return np.asarray(~(is_stray | is_near_end))

    def is_clearly_better(self, shift: Array, other: Array, sample: _Sample) -> bool:
        """Tell whether a shift improves on another as an edge would, or else by a third of the misfit."""
        left, before = self.misfits(np.array([shift, other]), sample)
        return bool(before - left > min(_EDGE_IMPROVEMENT * np.sum((shift - other) ** 2), left / 2))

    def only_along_edges(self, shift: Array, sample: _Sample) -> Array:
        """Drop the shift along an axis without an edge, as within a long field, where noise has chosen it."""
        is_needed = [self.is_clearly_better(shift, other, sample) for other in shift - np.diag(shift)]
        return np.where(is_needed, shift, 0)


def _with_and_without_peak(reference: Array) -> list[Array]:
    """Return a measurement and, if its peak is small enough to be a mark, also the rest of it."""
    is_peak = reference > _PLATEAU * reference.max(initial=0, where=np.isfinite(reference))
    is_small = 0 < np.count_nonzero(is_peak) < _MOST_MARKED * np.count_nonzero(np.isfinite(reference))
    return [reference, np.where(is_peak, np.nan, reference)] if is_small else [reference]


def _in_water(grid: Grid, surface: Array | None, downwards: Array) -> Array:
    """Return the bounds of the voxels that lie wholly in water. The step to air would dominate a fit."""
    bounds = np.array([[-np.inf] * 3, [np.inf] * 3])
    if surface is not None:
        axis = int(np.abs(downwards).argmax())
        sign, centres = np.sign(downwards[axis]), grid.offsets[axis]
        depths = sign * (centres - grid.coordinates_of(surface)[axis])
        is_wet = depths >= np.diff(grid.edges(axis)) / 2 - TOLERANCE_MM
        if is_wet.any():
            bounds[:, axis] = centres[is_wet][[0, -1]]
    return bounds


def _ends_of(grid: Grid) -> Array:
    return np.array([along[-1] for along in grid.offsets])


def _strays(measured: Array, dose: Array) -> Array:
    """Mark the points that a near fit cannot explain, such as a pen mark or a hot or dead detector."""
    in_field = dose > dose.max() / 2
    if not in_field.any():
        return np.zeros(dose.shape, bool)
    expected = dose * np.median(measured[in_field] / dose[in_field])
    return np.asarray(np.abs(measured - expected) > _STRAY * expected.max())
