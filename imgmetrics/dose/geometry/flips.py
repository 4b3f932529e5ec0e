"""Find out whether a plane would fit its dose much better if it were flipped or turned."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from imgmetrics._core.advice import option
from imgmetrics._core.arrays import Array
from imgmetrics._core.finding import Finding
from imgmetrics._core.geometry import TOLERANCE_MM, Geometry
from imgmetrics.dose.geometry.grid import Grid, as_volume
from imgmetrics.dose.geometry.interpolation import interpolate
from imgmetrics.dose.geometry.letters import OPPOSITE, directions_of, letter_of
from imgmetrics.dose.geometry.placement import Placing
from imgmetrics.dose.geometry.registration import CLOSE_FIT, shape_misfit
from imgmetrics.dose.geometry.space import DosesInSpace

_PROBED_SIDE = 50
_PULL_PER_MM = 1e-5
_NO_MISFIT = 1e-5  # that of doses which differ by 0.3%


def flip_findings(doses: DosesInSpace, placing: Placing) -> list[Finding]:
    """Warn if the reference fits much better when flipped or turned, as films are scanned in any direction.

    The reference was placed with `plane` and `at`, or else it is a plane that was centred on the prediction.
    """
    unaligned = doses.unaligned or doses
    (own, grid), measured = unaligned.grids, doses.counted_reference
    dose, shift = (
        np.ascontiguousarray(as_volume(doses.prediction.pixels)),
        np.array(doses.shift_mm or (0,) * 3),
    )
    middle = own.start + np.array([along[-1] / 2 for along in own.offsets]) @ own.directions
    letters = placing.letters or "".join(map(letter_of, own.directions[:0:-1]))
    zero = middle if placing.at is None else np.array(placing.at, float)
    directions = np.asarray(directions_of(letters))[::-1]
    if own.positions is None:
        probe = tuple(slice(None, None, 1 + size // _PROBED_SIDE) for size in own.shape)
        lattice = np.meshgrid(
            *(along[part] for along, part in zip(own.offsets, probe, strict=True)), indexing="ij"
        )
        positions = own.start + np.reshape(lattice, (3, -1)).T @ own.directions
        measured = as_volume(measured)[probe].ravel()
    else:
        positions, middle = own.positions, zero
    from_zero = (positions - zero) @ directions.T

    def misfit(way: _Way, moved: Array) -> float:
        places = grid.coordinates_of(way.zero + moved + from_zero @ way.directions).T
        return shape_misfit(measured, interpolate(dose, grid, places))

    def plain_misfit(way: _Way) -> float:
        return min(misfit(way, shift), misfit(way, 0 * shift))

    ways = list(_ways_to_turn(letters, directions, zero, middle))
    given = plain_misfit(ways[0])
    is_constant = np.unique(measured[np.isfinite(measured)]).size < 2
    aligns_each_way = not (doses.shift_mm is None or given < CLOSE_FIT or is_constant)

    def least_misfit(way: _Way) -> float:
        least = plain_misfit(way)
        if not aligns_each_way:
            return least
        # A flipped plane has got a false shift, so each way needs its own. Of equal fits, the nearest wins.
        points = Geometry(None, None, points=tuple(map(tuple, way.zero + from_zero @ way.directions)))
        moved = unaligned.target.align(measured, Grid.of(points, measured.shape, "")).shift
        return min(least, misfit(way, moved) + _PULL_PER_MM * float(np.linalg.norm(moved)))

    least, best = min(((least_misfit(way), way) for way in ways), key=lambda each: each[0])
    if best is ways[0] or not max(least, _NO_MISFIT) < given / 2:
        return []
    advice = option("plane", best.letters)
    if placing.at is None or not np.allclose(best.zero, zero, rtol=0, atol=TOLERANCE_MM):
        advice += " and " + option("at", tuple(best.zero.round(3).tolist()))
    message = "The reference fits much better if it is flipped or turned. If it is stored that way, pass "
    return [Finding("plane-flipped", "warning", message + advice + ".")]


class _Way(NamedTuple):
    """One way to lay a plane in the patient."""

    letters: str
    directions: Array
    zero: Array


def _ways_to_turn(letters: str, directions: Array, zero: Array, middle: Array) -> Iterator[_Way]:
    """Yield the given way first. A plane may be turned about the zero of its positions, or its middle."""
    axes = range(len(letters))
    for order, signs in itertools.product(
        itertools.permutations(axes), itertools.product((1, -1), repeat=len(axes))
    ):
        by_axis = [
            letter if sign > 0 else letter.translate(OPPOSITE)
            for letter, sign in zip(letters[::-1], signs, strict=True)
        ]
        turned, new_letters = (
            (directions * np.array(signs)[:, None])[list(order)],
            [by_axis[axis] for axis in order],
        )
        about_middle = middle + (directions @ (zero - middle)) @ turned
        for new_zero in [zero] if np.allclose(about_middle, zero) else [zero, about_middle]:
            yield _Way("".join(reversed(new_letters)), turned, new_zero)
