"""What is known of a structure that a dose grid does not cover."""

from __future__ import annotations

import math

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._core.text import percentage
from imgmetrics.dose.doses import IN_FIELD, Doses
from imgmetrics.dose.geometry.grid import Grid, as_volume
from imgmetrics.dose.geometry.interpolation import interpolate
from imgmetrics.dose.geometry.sampling import Sampled

_INWARDS_MM = 10
_NOISE, _LOW_DOSE = 0.002, 0.1  # shares of the dose's maximum
_CLEAR_FALL, _FAR_BELOW = 0.97, 0.5


def uncovered_part(doses: Doses, name: str, role: str) -> str:
    """Say how much of a structure one dose leaves out, or return "" if it covers all of it."""
    share = doses.sampled(name, role).unknown_share
    return (
        f"The {role} has no dose in {percentage(share)} of {name}. Use a dose grid that covers it, without "
        "missing values."
        if share
        else ""
    )


def missing_part(doses: Doses, name: str) -> str:
    """Say the same of the first dose that leaves out a part."""
    return uncovered_part(doses, name, "reference") or uncovered_part(doses, name, "prediction")


def common_part(doses: Doses, name: str) -> tuple[Sampled, Sampled]:
    """Return a structure in each dose, with the dose unknown wherever the other dose is."""
    first, second = doses.sampled(name), doses.sampled(name, "prediction")
    if not (first.unknown_share or second.unknown_share):
        return first, second
    if doses.is_one_grid:
        return first.only_where(np.isfinite(second.doses)), second.only_where(np.isfinite(first.doses))
    reference_grid, prediction_grid = doses.grids
    return (
        first.only_where(_is_covered(first, reference_grid, doses.prediction.pixels, prediction_grid)),
        second.only_where(_is_covered(second, prediction_grid, doses.reference.pixels, reference_grid)),
    )


def _is_covered(sampled: Sampled, own: Grid, other_dose: Array, other: Grid) -> Array:
    """Tell for each sample whether the other dose is known there."""
    places = other.coordinates_of(own.start + sampled.places(own).T @ own.directions).T
    return np.isfinite(interpolate(np.ascontiguousarray(other_dose), other, places))


def highest_outside(sampled: Sampled, dose: Array, grid: Grid) -> float:
    """Return the most that a structure can receive outside a grid.

    That is the highest dose that it has at the edges that it crosses, if the dose falls towards them.
    Otherwise there is no bound, and this is infinite.
    """
    dose, voxels = as_volume(dose), np.array(np.unravel_index(sampled.inside, grid.shape))
    inside = dose[tuple(voxels)]
    if not (inside.size and np.isfinite(inside).all()):  # a hole in the dose has no edge to go by
        return math.inf
    maximum, at_edges = float(dose[np.isfinite(dose)].max()), []
    for axis, centres in enumerate(grid.offsets):
        last = len(centres) - 1
        depth = min(last, math.ceil(_INWARDS_MM * last / (centres[-1] or 1)))
        for edge, inwards in ((0, 1), (last, -1)):
            crossing = voxels[:, voxels[axis] == edge]
            if crossing.size:
                step = inwards * np.eye(3, dtype=int)[:, [axis]]
                highest = [float(dose[tuple(crossing + n * step)].max()) for n in range(depth + 1)]
                if not _falls(highest, float(inside.max()), maximum):
                    return math.inf
                at_edges.append(highest[0])
    return max(at_edges, default=math.inf)


def _falls(highest: list[float], structure_maximum: float, maximum: float) -> bool:
    """Tell whether a dose falls towards an edge, from its highest value in each layer from the edge inwards.

    A level dose counts as falling only if it is low, as scatter is. The plateau of a target does not.
    """
    edge, *inner = highest
    if not (inner and all(edge <= dose + _NOISE * maximum for dose in inner)):
        return False
    return edge <= max(_CLEAR_FALL * inner[-1], _FAR_BELOW * structure_maximum, _LOW_DOSE * maximum)


def reaches_edge(dose: Array, level: float) -> bool:
    """Tell whether a volume's faces cut an isodose surface, so that the volume within it is not known."""
    return any((dose.take([0, -1], axis) >= level).any() for axis in range(dose.ndim))


def is_cut_within(doses: Doses, name: str) -> bool:
    """Tell whether the prediction was cut and filled with zeros, where a structure has dose."""
    (values, covered), level = doses.resampled, IN_FIELD * doses.field_maximum
    inside = doses.sampled(name).inside
    is_empty = (values.flat[inside] == 0) & (doses.reference.pixels.flat[inside] > level)
    if not np.any(is_empty if covered is None else is_empty & covered.flat[inside]):
        return False
    # No beam falls from a tenth of the maximum to nothing within one voxel.
    stored = doses.prediction.pixels
    sides = (np.moveaxis(stored, axis, 0) for axis in range(stored.ndim))
    return any(
        np.any((np.minimum(side[1:], side[:-1]) == 0) & (np.maximum(side[1:], side[:-1]) > level))
        for side in sides
    )
