"""Search a dose for each point's least gamma, visiting only the cells that could hold it."""

import functools

import numba
import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._engine.backend import Kernel
from imgmetrics._engine.jit import array_type, compile_kernel, inlined
from imgmetrics.dose.gamma.cell_kernel import (
    DEEPEST,
    TOLERANCE,
    Corners,
    least_at_corners,
    least_in_cell,
    worth_finding,
)
from imgmetrics.dose.gamma.voxel_kernel import Axes, Index, Query, least_around_voxel
from imgmetrics.dose.geometry.lattice_kernel import (
    away,
    cell_at,
    corners,
    lattice_types,
    locate,
    nearest_dose,
    span,
)

Box = tuple[int, int, int, int, int, int]
"""The first and the last index along x, then along y, then along z."""

_NEAR_CELLS = 4


@inlined
def _cells_within(axes: Axes, cell: Index, point: tuple[float, float, float], reach: float) -> Box:
    """Return the first and the last cell along each axis that are within reach of a point."""
    i0, i1 = cell_at(axes[0], cell[0], point[0] - reach), cell_at(axes[0], cell[0], point[0] + reach)
    j0, j1 = cell_at(axes[1], cell[1], point[1] - reach), cell_at(axes[1], cell[1], point[1] + reach)
    k0, k1 = cell_at(axes[2], cell[2], point[2] - reach), cell_at(axes[2], cell[2], point[2] + reach)
    return i0, i1, j0, j1, k0, k1


@inlined
def _push(stack: Array, floor: int, count: int, bound: float, level: int, a: int, b: int, c: int) -> None:
    """Insert a node into the stack above `floor`. That part stays sorted, with the least bound on top."""
    while count > floor and stack[count - 1, 0] < bound:
        for field in range(5):
            stack[count, field] = stack[count - 1, field]
        count -= 1
    stack[count, 0], stack[count, 1], stack[count, 2], stack[count, 3], stack[count, 4] = (
        bound,
        level,
        a,
        b,
        c,
    )


@inlined
def _push_block(
    stack: Array,
    count: int,
    block: Box,
    level: int,
    done: Box,
    worth: float,
    query: Query,
    dose: Array,
    axes: Axes,
    extremes: Array,
    levels: Array,
) -> int:
    """Push the nodes of a block that could hold a point worth finding. Return the stack's new size."""
    px, py, pz, target, weight = query
    floor = count
    for a in range(block[0], block[1] + 1):
        x_away = away(span(axes[0], a << level, (a + 1) << level, px))
        for b in range(block[2], block[3] + 1):
            y_away = x_away + away(span(axes[1], b << level, (b + 1) << level, py))
            for c in range(block[4], block[5] + 1 if y_away < worth * worth else 0):
                bound = y_away + away(span(axes[2], c << level, (c + 1) << level, pz))
                is_done = done[0] <= a <= done[1] and done[2] <= b <= done[3] and done[4] <= c <= done[5]
                if bound >= worth * worth or (is_done and not level):
                    continue
                if level:
                    at = levels[level, 0] + (a * levels[level, 2] + b) * levels[level, 3] + c
                    low, high = extremes[at, 0] * 1.0, extremes[at, 1] * 1.0
                else:
                    low, high = _range_of(corners(dose, a, b, c))
                bound += away(((low - target) * weight, (high - target) * weight))
                if bound < worth * worth:
                    _push(stack, floor, count, bound, level, a, b, c)
                    count += 1
    return count


@inlined
def _range_of(v: Corners) -> tuple[float, float]:
    low, high = np.inf, -np.inf
    for corner in range(8):  # NaN is skipped, as every comparison with it is false
        low, high = v[corner] if v[corner] < low else low, v[corner] if v[corner] > high else high
    return low, high


@inlined
def _least_in(
    a: int, b: int, c: int, best: float, at_voxels: bool, query: Query, dose: Array, axes: Axes, boxes: Array
) -> float:
    px, py, pz, target, weight = query
    v0, v1, v2, v3, v4, v5, v6, v7 = corners(dose, a, b, c)
    low = (v0 - target) * weight, (v1 - target) * weight, (v2 - target) * weight, (v3 - target) * weight
    high = (v4 - target) * weight, (v5 - target) * weight, (v6 - target) * weight, (v7 - target) * weight
    x, y, z = span(axes[0], a, a + 1, px), span(axes[1], b, b + 1, py), span(axes[2], c, c + 1, pz)
    if at_voxels or not np.isfinite(v0 + v1 + v2 + v3 + v4 + v5 + v6 + v7):
        return least_at_corners(low + high, x, y, z, best)
    return least_in_cell(low + high, x, y, z, best, boxes)


@inlined
def _least_among(
    cells: Box,
    done: Box,
    best: float,
    at_voxels: bool,
    query: Query,
    dose: Array,
    axes: Axes,
    extremes: Array,
    levels: Array,
    stack: Array,
    boxes: Array,
) -> float:
    """Return the least gamma in a box of cells, or `best` if that is lower.

    The search descends the pyramid, taking the node with the least bound first. It skips the box `done`.
    """
    i0, i1, j0, j1, k0, k1 = cells
    tolerance, level, count = 0.0 if at_voxels else TOLERANCE, 0, 0
    while (
        max((i1 >> level) - (i0 >> level), (j1 >> level) - (j0 >> level), (k1 >> level) - (k0 >> level))
        >= _NEAR_CELLS
    ):
        level += 1
    block, has_block = (i0 >> level, i1 >> level, j0 >> level, j1 >> level, k0 >> level, k1 >> level), True
    while has_block or count:
        worth = worth_finding(best, tolerance)
        if has_block:
            count, has_block = (
                _push_block(stack, count, block, level, done, worth, query, dose, axes, extremes, levels),
                False,
            )
            continue
        count -= 1
        if stack[count, 0] >= worth * worth:
            continue
        level, a, b, c = (
            int(stack[count, 1]) - 1,
            int(stack[count, 2]),
            int(stack[count, 3]),
            int(stack[count, 4]),
        )
        if level < 0:
            best = _least_in(a, b, c, best, at_voxels, query, dose, axes, boxes)
        else:
            i1, j1, k1 = (
                min(2 * a + 1, levels[level, 1] - 1),
                min(2 * b + 1, levels[level, 2] - 1),
                min(2 * c + 1, levels[level, 3] - 1),
            )
            block, has_block = (2 * a, i1, 2 * b, j1, 2 * c, k1), True
    return best


@functools.cache
def gamma_kernel(dtype: np.dtype[np.generic]) -> Kernel:
    """Compile the search. It replaces each reference dose by its gamma, and leaves NaN as it is.

    The kernel returns two counts: the points outside the dose's grid, and the points so far from that grid
    that their distance alone reaches the cap on gamma.
    """

    def search(
        doses: Array,
        points: tuple[Array, Array, Array],
        dose: Array,
        axes: Axes,
        extremes: Array,
        levels: Array,
        criteria: tuple[float, float, float, float],
        at_voxels: bool,
        stack: Array,
        boxes: Array,
    ) -> tuple[int, int]:
        allowed, local_share, cap, slack = criteria
        cell, outside, unreached = (0, 0, 0), 0, 0
        for i in range(doses.shape[0]):
            for j in range(doses.shape[1]):
                for k in range(doses.shape[2]):
                    target = doses[i, j, k]
                    if target != target:
                        continue
                    point, cell = locate(points, axes, cell, i, j, k)
                    found, distance = nearest_dose(dose, axes, cell, point)
                    outside, unreached = (
                        outside + (distance > slack * slack),
                        unreached + (distance >= cap * cap),
                    )
                    weight = 1 / (allowed + local_share * abs(target))
                    best = np.sqrt(distance + ((found - target) * weight) ** 2)
                    best, cells = best if best < cap and not at_voxels else cap, (0, -1, 0, -1, 0, -1)
                    query = point[0], point[1], point[2], target, weight
                    is_settled = False
                    if not at_voxels:
                        best, is_settled = least_around_voxel(dose, axes, cell, query, best)
                    if is_settled:
                        cells = _cells_within(axes, cell, point, slack)
                    # The cells at the point come first, as they shrink the sphere that is left to search.
                    for step in range(is_settled, 2):
                        reach = worth_finding(best, 0.0 if at_voxels else TOLERANCE)
                        done, cells = cells, _cells_within(axes, cell, point, reach if step else slack)
                        if reach * reach <= distance or cells == done:
                            break
                        best = _least_among(
                            cells, done, best, at_voxels, query, dose, axes, extremes, levels, stack, boxes
                        )
                    doses[i, j, k] = 1.0 if 1 < best < 1 + 1e-9 else best  # rounding must not fail a tie
        return outside, unreached

    return compile_kernel(
        search,
        array_type(np.float64, 3, readonly=False),
        *lattice_types(dtype),
        array_type(np.float32, 2),
        array_type(np.intp, 2),
        numba.types.UniTuple(numba.float64, 4),
        numba.boolean,
        *[array_type(np.float64, 2, readonly=False)] * 2,
        allocates=False,
    )


def scratch_space(levels: int) -> tuple[Array, Array]:
    """Allocate the kernel's stack of pyramid nodes and its stack of boxes within a cell."""
    return np.empty((_NEAR_CELLS**3 + 8 * (levels + 2), 5)), np.empty((DEEPEST, 6))
