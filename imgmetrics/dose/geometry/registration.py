"""Find the shift that makes a measurement fit a dose best."""

import itertools

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._core.errors import InputError
from imgmetrics.dose.geometry.grid import Grid
from imgmetrics.dose.geometry.interpolation import interpolate

_COARSE_POINTS, _FINE_POINTS = 500, 20_000
_LEAST_REACH_MM = 15
_TRIALS = {1: 201, 2: 41, 3: 11}  # along each axis
_STRAY, _MOST_STRAYS = 0.5, 0.1  # a share of the maximum, and one of the points
_PULL = 1e-9  # for each mm², towards no shift, where the dose is flat along an axis


def shape_misfit(measured: Array, calculated: Array) -> float:
    """Return the share of a measurement that no gain on a dose explains. A missing dose counts as 0."""
    x, y = np.nan_to_num(np.array([measured, calculated])[:, np.isfinite(measured)])
    return float(1 - (x @ y) ** 2 / ((x @ x) * (y @ y) or 1))


def best_shift(reference: Array, own: Grid, dose: Array, grid: Grid) -> Array:
    """Return the vector to move the reference by, within its own plane. A gain does not change it."""
    from scipy import optimize  # slow to import

    known = np.flatnonzero(np.isfinite(reference))
    chosen = np.random.default_rng(0).choice(known, min(known.size, _FINE_POINTS), replace=False)
    measured = reference.take(chosen).astype(float)
    points = own.points_in(grid).at(np.unravel_index(chosen, own.shape)).T
    spans = np.array(own.shape) > 1 if own.positions is None else np.ptp(own.positions, axis=0) > 0
    directions = own.directions[spans]
    if not (len(directions) and np.ptp(measured) > 0):
        raise InputError("The reference is constant, so it cannot be aligned.")
    steps, ends = directions @ np.linalg.inv(grid.directions), np.array([along[-1] for along in grid.offsets])
    dose, ceiling = np.ascontiguousarray(dose), 2 * float(np.nanpercentile(dose, 99.9))

    def doses_at(shifts: Array, part: Array | slice) -> tuple[Array, Array]:
        """Return the dose under some points for each shift, and whether they then lie outside its grid."""
        moved = points[:, None, part] + (shifts @ steps).T[:, :, None]
        values = interpolate(dose, grid, moved.reshape(3, -1), slack_mm=np.inf).reshape(len(shifts), -1)
        is_outside = ((moved < -1) | (moved > ends[:, None, None] + 1)).any(axis=0)
        return np.nan_to_num(values).clip(None, ceiling or np.inf), is_outside  # a marker must not decide

    def misfits(shifts: Array, part: Array | slice) -> Array:
        x, (y, is_outside) = measured[part], doses_at(shifts, part)
        fit = (y @ x) ** 2 / np.maximum((y * y).sum(axis=1) * (x @ x), 1e-300)
        return np.asarray(
            1 - fit + _PULL * (shifts**2).sum(axis=1) + (is_outside @ np.abs(x) > np.abs(x).sum() / 2)
        )

    # A small film may lie anywhere in a large plane.
    reaches = np.maximum(np.abs(np.abs(steps) @ ends - np.ptp(steps @ points, axis=1)), _LEAST_REACH_MM)
    count = _TRIALS[len(directions)]
    trials = np.array(list(itertools.product(*np.linspace(-reaches, reaches, count).T)))

    def refined(start: Array, part: Array | slice) -> Array:
        simplex = np.vstack([start, start + np.diag(reaches / count)])
        found = optimize.minimize(
            lambda shift: misfits(shift[None], part)[0],
            start,
            method="Nelder-Mead",
            options={"initial_simplex": simplex, "xatol": 1e-3, "fatol": 1e-12},
        )
        return np.asarray(found.x)

    shift = refined(trials[misfits(trials, slice(_COARSE_POINTS)).argmin()], slice(None))
    is_stray = _strays(measured, doses_at(shift[None], slice(None))[0][0])
    if 0 < is_stray.mean() < _MOST_STRAYS:
        shift = refined(shift, ~is_stray)
    return np.asarray(shift.round(2) @ directions + 0.0)


def _strays(measured: Array, dose: Array) -> Array:
    """Mark the points that a near fit cannot explain, such as a pen mark or a hot or dead detector."""
    in_field = dose > dose.max() / 2
    if not in_field.any():
        return np.zeros(dose.shape, bool)
    expected = dose * np.median(measured[in_field] / dose[in_field])
    return np.asarray(np.abs(measured - expected) > _STRAY * expected.max())
