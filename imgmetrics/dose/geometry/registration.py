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
_COARSE_POINTS, _FINE_POINTS = 300, 15_000  # that are drawn evenly, and as many again by their dose
_LEAST_REACH_MM = 15
_TRIALS = {1: 201, 2: 41, 3: 11}  # along each axis
_STRAY, _MOST_STRAYS = 0.5, 0.1  # a share of the maximum, and one of the points
_PULL = 1e-9  # for each mm², towards no shift, where the dose is flat along an axis
_LEAST_GAIN = 2e-6  # in misfit for each mm² of shift; the edges of a large field give 500 times as much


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

    def where(self, is_kept: Array) -> _Sample:
        return _Sample(*(values[..., is_kept] for values in self))


class _Fit(NamedTuple):
    """How well a dose fits a measurement that is moved. A shift has a distance for each of `steps`."""

    dose: Array
    grid: Grid
    steps: Array
    ceiling: float
    bounds: Array
    """The least and the greatest distance along each axis of the grid. Beyond them the dose is held."""

    def doses_at(self, shifts: Array, sample: _Sample) -> tuple[Array, Array]:
        """Return the dose under the points for each shift, and whether they then lie outside its grid."""
        moved = sample.places[:, None] + (shifts @ self.steps).T[:, :, None]
        held = moved.reshape(3, -1).clip(*self.bounds[:, :, None])
        values = interpolate(self.dose, self.grid, held, slack_mm=np.inf)
        is_outside = ((moved < -1) | (moved > _ends_of(self.grid)[:, None, None] + 1)).any(axis=0)
        return np.nan_to_num(values).reshape(len(shifts), -1).clip(None, self.ceiling), is_outside

    def misfits(self, shifts: Array, sample: _Sample) -> Array:
        (y, is_outside), weighted = self.doses_at(shifts, sample), sample.weights * sample.measured
        fit = (y @ weighted) ** 2 / np.maximum(
            (y * y) @ sample.weights * (weighted @ sample.measured), 1e-300
        )
        is_lost = is_outside @ np.abs(weighted) > np.abs(weighted).sum() / 2
        return np.asarray(1 - fit + _PULL * (shifts**2).sum(axis=1) + is_lost)

    def misfit(self, shift: Array, sample: _Sample) -> float:
        return float(self.misfits(shift[None], sample)[0])

    def refined(self, start: Array, first_steps: Array, sample: _Sample) -> Array:
        from scipy import optimize  # slow to import

        simplex = np.vstack([start, start + np.diag(first_steps)])
        options = {"initial_simplex": simplex, "xatol": 1e-3, "fatol": 1e-12}
        return np.asarray(optimize.minimize(self.misfit, start, (sample,), "Nelder-Mead", options=options).x)


def best_shift(reference: Array, own: Grid, dose: Array, grid: Grid, surface: Array | None = None) -> Array:
    """Return the vector to move the reference by, within its own plane. A gain does not change it.

    For a depth dose, `surface` is the point at which it enters the water.
    """
    coarse, fine = (_Sample.of(reference, own, grid, count) for count in (_COARSE_POINTS, _FINE_POINTS))
    spans = np.array(own.shape) > 1 if own.positions is None else np.ptp(own.positions, axis=0) > 0
    directions = own.directions[spans]
    if not (len(directions) and fine.measured.size and np.ptp(fine.measured) > 0):
        raise InputError("The reference is constant, so it cannot be aligned.")
    dose, steps = np.ascontiguousarray(dose), directions @ np.linalg.inv(grid.directions)
    # A small film may lie anywhere in a large plane.
    room = np.abs(np.abs(steps) @ _ends_of(grid) - np.ptp(steps @ fine.places, axis=1))
    reaches, count = np.maximum(room, _LEAST_REACH_MM), _TRIALS[len(directions)]
    lattice = itertools.product(*np.linspace(-reaches, reaches, count).T)
    # A small field could fall between the points of that lattice.
    trials = np.array([*lattice, (steps @ _from_peak_to_peak(fine, dose, grid)).clip(-reaches, reaches)])

    def fitted(ceiling: float) -> tuple[_Fit, Array]:
        fit = _Fit(dose, grid, steps, ceiling, _in_water(grid, surface, steps[0]))
        return fit, fit.refined(trials[fit.misfits(trials, coarse).argmin()], reaches / count, fine)

    # A rare high dose is a marker, which must not decide, or a small field. The better fit tells which.
    usual = 2 * float(np.nanpercentile(dose, 99.9))
    ceilings = [usual, np.inf] if 0 < usual < np.nanmax(dose) else [np.inf]
    fit, shift = min(map(fitted, ceilings), key=lambda each: each[0].misfit(each[1], fine))
    if fit.misfit(shift, fine) >= 1:  # no shift within reach brings the measurement onto the dose
        return np.zeros(3)
    is_stray = _strays(fine.measured, fit.doses_at(shift[None], fine)[0][0])
    if 0 < np.average(is_stray, weights=fine.weights) < _MOST_STRAYS:
        fine = fine.where(~is_stray)
        shift = fit.refined(shift, reaches / count, fine)
    # Along an axis without an edge, as within a long or a wedged field, only noise would choose the shift.
    gains = fit.misfits(shift - np.diag(shift), fine) - fit.misfit(shift, fine)
    shift = np.where(gains > _LEAST_GAIN * shift**2, shift, 0)
    return np.asarray(shift.round(2) @ directions + 0.0)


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


def _from_peak_to_peak(sample: _Sample, dose: Array, grid: Grid) -> Array:
    peak = np.unravel_index(np.nan_to_num(dose).argmax(), grid.shape)
    place = [along[at] for along, at in zip(grid.offsets, peak, strict=True)]
    return np.asarray(place - sample.places[:, sample.measured.argmax()])


def _strays(measured: Array, dose: Array) -> Array:
    """Mark the points that a near fit cannot explain, such as a pen mark or a hot or dead detector."""
    in_field = dose > dose.max() / 2
    if not in_field.any():
        return np.zeros(dose.shape, bool)
    expected = dose * np.median(measured[in_field] / dose[in_field])
    return np.asarray(np.abs(measured - expected) > _STRAY * expected.max())
