"""Lay a water tank's axes in a dose volume, from the point where the beam enters."""

from __future__ import annotations

import itertools
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from imgmetrics._core.advice import option, quoted
from imgmetrics._core.arrays import Array
from imgmetrics._core.errors import InputError
from imgmetrics._core.finding import Finding
from imgmetrics._core.image import Image
from imgmetrics.dose.geometry.grid import Grid, as_volume
from imgmetrics.dose.geometry.interpolation import interpolate
from imgmetrics.dose.geometry.letters import LETTERS, directions_of, letter_of
from imgmetrics.dose.geometry.origins import geometry_of
from imgmetrics.dose.geometry.registration import CLOSE_FIT, shape_misfit

_BY_DEPTH = {axes[2]: axes for axes in ("LSP", "RSA", "PSR", "ASL", "LPS", "LPI")}
"""The first four are the gantry at 0°, 180°, 90° and 270°, for a patient who lies head first and supine."""
PARALLEL = 0.999  # the least cosine


class Tank(NamedTuple):
    entry: Array
    axes: str
    """The letters of the directions in which crossplane, inplane and depth advance."""

    @classmethod
    def of(cls, entry: Array, axes: str | None, dose: Image, *, is_in_patient: bool) -> Tank:
        """Without `axes`, the beam runs inwards from the face that it enters.

        If it enters at no face, it runs along +y in a patient, and along +z in an array.
        """
        if axes is not None:
            directions = directions_of(axes)
            if directions is None or len(directions) != 3:
                raise InputError(
                    option("beam_axes")
                    + " takes the directions of crossplane, inplane and depth, from L, R, A, P, S and I, as "
                    f"in LSP. It is {axes!r}."
                )
            return cls(entry, axes.upper())
        usual, inwards = "P" if is_in_patient else "S", _inwards_from(entry, _grid_of(dose))
        return cls(entry, _BY_DEPTH[inwards[0] if inwards and usual not in inwards else usual])

    def line_of(self, scan: Image) -> tuple[Array, Array]:
        """Return the zero of a scan's positions in the patient, and the direction in which they rise."""
        line, directions = scan.scan_line, directions_of(self.axes)
        if line is None or line.direction is None:
            raise InputError(
                f"{scan.name} does not declare a straight line at a known depth under an upright beam, so "
                + quoted("entry")
                + " cannot place it. Leave it out of the scans that you choose with "
                + option("reference_key")
                + ". A TPR or a TMR is not measured along a line, so it cannot be compared with a dose "
                "volume. Any other scan can be placed alone, with "
                + option("plane")
                + " and "
                + option("at")
                + "."
            )
        assert directions is not None
        return self.entry + np.dot(line.zero, directions), np.dot(line.direction, directions)

    def __str__(self) -> str:
        names = ("+x", "+y", "+z", "-x", "-y", "-z")
        crossplane, inplane, depth = (names[LETTERS.index(letter)] for letter in self.axes)
        return (
            f"enters at ({', '.join(f'{each:g}' for each in self.entry)}) mm; crossplane runs along "
            f"{crossplane}, inplane along {inplane} and depth along {depth} ({self.axes})"
        )


def _grid_of(dose: Image) -> Grid:
    return Grid.of(geometry_of(dose), dose.shape, dose.name)


def _inwards_from(point: Array, grid: Grid) -> list[str]:
    """Return the inward direction of each face of a grid that is within a voxel of a point, or beyond it."""
    found = []
    for at, along, direction in zip(grid.coordinates_of(point), grid.offsets, grid.directions, strict=True):
        if len(along) > 2 and not along[1] <= at <= along[-2]:
            found.append(letter_of(direction if at < along[1] else -direction))
    return found


def axes_findings(scans: Collection[Image], dose: Image, tank: Tank) -> list[Finding]:
    """Warn if the scans fit well only with the tank turned or mirrored, as tanks and programs differ."""
    grid, values = _grid_of(dose), np.ascontiguousarray(as_volume(dose.pixels))

    def misfit(axes: str) -> float:
        total = 0.0
        for scan in scans:
            zero, direction = tank._replace(axes=axes).line_of(scan)
            points = grid.coordinates_of(zero + np.outer(positions_of(scan), direction))
            total += shape_misfit(scan.pixels, interpolate(values, grid, points.T))
        return total

    given = misfit(tank.axes)
    if given < CLOSE_FIT or 1 in grid.shape:  # in a slab, a scan would fit better just by lying within it
        return []
    ways = [
        axes for axes in map("".join, itertools.permutations(LETTERS, 3)) if directions_of(axes) is not None
    ]
    misfits = {axes: misfit(axes) for axes in ways}
    least = min(misfits.values())
    if not least < min(given / 4, CLOSE_FIT * len(scans)):
        return []
    # Of the ways that the scans cannot tell apart, offer the one that is nearest to the usual.
    best = max(
        (axes for axes in ways if misfits[axes] <= least + CLOSE_FIT / 4),
        key=lambda axes: sum(map(str.__eq__, axes, _BY_DEPTH[axes[2]])),
    )
    message = (
        "The scans fit much better if the tank's axes are turned or mirrored. If the beam, and any wedge, "
        "was really set up that way, pass " + option("beam_axes", best) + "."
    )
    return [Finding("tank-turned", "warning", message)]


def cosine_between(first: Image, second: Image) -> float:
    """Return the cosine between the directions of two scans, or 1 if either is not known."""
    one, other = (each.scan_line and each.scan_line.direction for each in (first, second))
    return float(np.dot(one, other)) if one and other else 1.0


def positions_of(scan: Image) -> Array:
    """Return the positions along a scan that has not been placed yet."""
    geometry = geometry_of(scan)
    return np.asarray(np.add(geometry.origin or 0, geometry.offsets(scan.shape)[0]))
