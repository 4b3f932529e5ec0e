"""Read a dose between its voxels, at points that are spread evenly through a volume."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._engine.threads import map_in_threads
from imgmetrics.dose.geometry.grid import Grid

_STEPS = np.array([0.8191725133961645, 0.6710436067037893, 0.5497004779019703])  # Roberts' sequence
_RUN = 1 << 14  # points whose temporary arrays stay in cache
_FEWEST_POINTS, _POINTS_PER_VOXEL = 1 << 17, 2


def scattered(numbers: range) -> Array:
    """Return rows of three shares from 0 to 1 that repeat no pattern, and so favour no direction."""
    shares: Array = np.multiply.outer(_STEPS, np.arange(numbers.start + 0.5, numbers.stop))
    shares -= np.floor(shares)
    return shares


def interpolate(
    dose: Array, grid: Grid, points: Array, *, half_thickness: float = math.inf, slack_mm: float = 0
) -> Array:
    """Return the linear dose at rows of distances along the grid's axes.

    It holds its edge value for half a voxel and `slack_mm`, and is NaN beyond. A plane has no voxel
    depth, and so needs a `half_thickness`.
    """
    values, index, axes = dose.reshape(-1), np.zeros(points.shape[1], np.intp), []
    is_outside = np.zeros(points.shape[1], bool)
    for axis, (centres, places) in enumerate(zip(grid.offsets, points, strict=True)):
        if slack_mm < math.inf:
            low, high = np.nan_to_num(grid.edges(axis)[[0, -1]], nan=half_thickness)
            is_outside |= (places < -abs(low) - slack_mm) | (places > high + slack_mm)
        if len(centres) > 1:
            is_even = np.ptp(np.diff(centres)) < 1e-9
            shares = (
                (places / centres[1]).clip(0, len(centres) - 1)
                if is_even
                else np.interp(places, centres, np.arange(len(centres)))
            )
            cells, stride = (
                np.minimum(shares.astype(np.intp), len(centres) - 2),
                math.prod(grid.shape[axis + 1 :]),
            )
            index += cells * stride
            axes.append((stride, shares - cells))

    def blended(offset: int, level: int) -> Array:
        if level == len(axes):
            return values[offset:].take(index).astype(np.float64, copy=False)
        stride, shares = axes[level]
        first, second = blended(offset, level + 1), blended(offset + stride, level + 1)
        second -= first
        second *= shares
        second += first
        return second

    with np.errstate(invalid="ignore"):
        found = blended(0, 0)
    found[is_outside] = np.nan
    return found


def point_count(volume_cc: float, grid: Grid) -> int:
    """Choose enough points for a small structure, and some in each voxel of a large one."""
    voxel_mm3 = math.prod(step or 1 for step in grid.spacing)
    return max(
        _FEWEST_POINTS,
        round(_POINTS_PER_VOXEL * min(1000 * volume_cc / voxel_mm3, 4 * math.prod(grid.shape))),
    )


def doses_at(
    points_of: Callable[[range], Array],
    count: int,
    dose: Array,
    grid: Grid,
    threads: int | None,
    **bounds: float,
) -> Array:
    doses = np.empty(count)

    def fill(start: int) -> None:
        numbers = range(start, min(start + _RUN, count))
        doses[start : numbers.stop] = interpolate(dose, grid, points_of(numbers), **bounds)

    map_in_threads(fill, range(0, count, _RUN), threads)
    return doses


def isodose_volume(dose: Array, grid: Grid, level: float, threads: int | None) -> float:
    """Return the cc in which the interpolated dose reaches a level."""
    reached = dose >= level
    if not reached.any():
        return 0.0
    ends = []
    for axis, centres in enumerate(grid.offsets):
        found = np.flatnonzero(reached.any(axis=tuple(other for other in range(3) if other != axis)))
        ends.append(
            np.concatenate([grid.edges(axis)[:1], centres, grid.edges(axis)[-1:]])[[found[0], found[-1] + 2]]
        )
    low, sides = np.array(ends)[:, :1], np.diff(ends)
    count = point_count(float(sides.prod()) / 1000, grid) * 2
    doses = doses_at(lambda numbers: low + sides * scattered(numbers), count, dose, grid, threads)
    return float(sides.prod()) / 1000 * np.count_nonzero(doses >= level * (1 - 1e-9)) / count
