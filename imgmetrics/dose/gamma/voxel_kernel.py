"""Search the eight cells around a point that lies on one of the dose's voxels, as most points do.

Units are those of `cell_kernel`. In each cell, at distances a, b and c from the voxel, the dose's excess
over the target falls by sx a + sy b + sz c + kxy ab + kxz ac + kyz bc + kxyz abc.
"""

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._engine.jit import inlined
from imgmetrics.dose.gamma.cell_kernel import TOLERANCE, Coefficients, coefficients, worth_finding

Axes = tuple[Array, Array, Array]
"""The positions of the voxel centres along each axis."""
Index = tuple[int, int, int]
Query = tuple[float, float, float, float, float]
"""A reference point's x, y and z, its dose, and the inverse of its dose criterion."""

_ON_VOXEL = 1e-9


@inlined
def _inner_voxel(centres: Array, cell: int, place: float) -> int:
    """Return the index of the voxel centred at `place`, or 0 if there is none or it is on the edge."""
    index = min(cell + (place - centres[cell] > _ON_VOXEL), centres.size - 1)
    return index if abs(centres[index] - place) <= _ON_VOXEL and index < centres.size - 1 else 0


@inlined
def _falls(
    dose: Array, voxel: Index, sides: Index, widths: tuple[tuple[float, float], ...], scale: float
) -> Coefficients:
    """Return the coefficients of one of the eight cells around a voxel.

    For each axis, `sides` is 0 for the cell below the voxel and 1 for the cell above it.
    """
    i, j, k = np.uintp(voxel[0]), np.uintp(voxel[1]), np.uintp(voxel[2])
    a, b = np.uintp(voxel[0] + 2 * sides[0] - 1), np.uintp(voxel[1] + 2 * sides[1] - 1)
    c = np.uintp(voxel[2] + 2 * sides[2] - 1)
    v = (
        dose[i, j, k] * scale, dose[i, j, c] * scale, dose[i, b, k] * scale, dose[i, b, c] * scale,
        dose[a, j, k] * scale, dose[a, j, c] * scale, dose[a, b, k] * scale, dose[a, b, c] * scale,
    )  # fmt: skip
    return coefficients(v, widths[0][sides[0]], widths[1][sides[1]], widths[2][sides[2]])


@inlined
def _inverse_widths(centres: Array, index: int) -> tuple[float, float]:
    return 1 / (centres[index] - centres[index - 1]), 1 / (centres[index + 1] - centres[index])


@inlined
def _rising(value: float) -> float:
    return 0.0 if value < 0 else value  # NaN is returned unchanged


@inlined
def _steepest(falls: Coefficients, radius: float) -> float:
    """Bound the squared slope within a radius r, where ab <= (a + b) r / √8 and abc <= (a + b + c) r² / 9."""
    sx, sy, sz, kxy, kxz, kyz, kxyz = falls
    xy, xz, yz = _rising(kxy), _rising(kxz), _rising(kyz)
    share, xyz = radius / np.sqrt(8), _rising(kxyz) * radius * radius * (1 / 9)
    x, y, z = sx + (xy + xz) * share + xyz, sy + (xy + yz) * share + xyz, sz + (xz + yz) * share + xyz
    return _rising(x) * _rising(x) + _rising(y) * _rising(y) + _rising(z) * _rising(z)


@inlined
def least_around_voxel(dose: Array, axes: Axes, cell: Index, query: Query, best: float) -> tuple[float, bool]:
    """Try to improve `best` with one step down the steepest slope.

    Return the new best gamma, and whether the eight cells are proven to hold no point worth finding.
    """
    px, py, pz, target, weight = query
    i, j, k = voxel = (
        _inner_voxel(axes[0], cell[0], px),
        _inner_voxel(axes[1], cell[1], py),
        _inner_voxel(axes[2], cell[2], pz),
    )
    if not (i and j and k):
        return best, False
    widths = _inverse_widths(axes[0], i), _inverse_widths(axes[1], j), _inverse_widths(axes[2], k)
    excess, scale = abs(dose[i, j, k] - target) * weight, weight if dose[i, j, k] < target else -weight
    below, above = (
        _falls(dose, voxel, (0, 0, 0), widths, scale),
        _falls(dose, voxel, (1, 1, 1), widths, scale),
    )
    sides = int(above[0] > below[0]), int(above[1] > below[1]), int(above[2] > below[2])
    sx, sy, sz, kxy, kxz, kyz, kxyz = _falls(dose, voxel, sides, widths, scale)
    a, b, c = _rising(sx), _rising(sy), _rising(sz)
    step = excess / (1 + a * a + b * b + c * c)
    a, b, c = a * step, b * step, c * step
    left = excess - (sx + kxy * b + (kxz + kxyz * b) * c) * a - (sy + kyz * c) * b - sz * c
    found = np.sqrt(a * a + b * b + c * c + left * left)
    if found < best and max(a * widths[0][sides[0]], b * widths[1][sides[1]], c * widths[2][sides[2]]) <= 1:
        best = found
    worth, is_settled = worth_finding(best, TOLERANCE), True
    for octant in range(8):
        slope = _steepest(
            _falls(dose, voxel, (octant >> 2, octant >> 1 & 1, octant & 1), widths, scale), worth
        )
        is_settled &= excess * excess >= worth * worth * (1 + slope)
    return best, is_settled
