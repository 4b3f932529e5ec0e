"""Settle the eight cells around a point that lies on one of the dose's voxels, as most points do.

Units are those of `cell_kernel`. In each cell, at distances a, b and c from the voxel, the dose's excess
over the target falls by sx a + sy b + sz c + kxy ab + kxz ac + kyz bc + kxyz abc.
"""

from typing import Any

import numpy as np

from imgmetrics._engine.jit import inlined
from imgmetrics.dose.gamma.cell_kernel import TOLERANCE, coefficients, worth_finding

_ON_VOXEL = 1e-9


@inlined
def _inner_voxel(centres: Any, cell: int, place: float) -> int:
    """Return the index of the centre at a place, or 0 if there is none with a neighbour on each side."""
    index = min(cell + (place - centres[cell] > _ON_VOXEL), centres.size - 1)
    return index if abs(centres[index] - place) <= _ON_VOXEL and index < centres.size - 1 else 0


@inlined
def _falls(dose: Any, voxel: Any, sides: Any, widths: Any, scale: float) -> Any:
    """Return the coefficients of the cell that lies towards `sides`, each 0 or 1."""
    i, j, k = np.uintp(voxel[0]), np.uintp(voxel[1]), np.uintp(voxel[2])
    a, b = np.uintp(voxel[0] + 2 * sides[0] - 1), np.uintp(voxel[1] + 2 * sides[1] - 1)
    c = np.uintp(voxel[2] + 2 * sides[2] - 1)
    v = (
        dose[i, j, k] * scale, dose[i, j, c] * scale, dose[i, b, k] * scale, dose[i, b, c] * scale,
        dose[a, j, k] * scale, dose[a, j, c] * scale, dose[a, b, k] * scale, dose[a, b, c] * scale,
    )  # fmt: skip
    return coefficients(v, widths[0][sides[0]], widths[1][sides[1]], widths[2][sides[2]])


@inlined
def _inverse_widths(centres: Any, index: int) -> tuple[float, float]:
    return 1 / (centres[index] - centres[index - 1]), 1 / (centres[index + 1] - centres[index])


@inlined
def _rising(value: float) -> float:
    return 0.0 if value < 0 else value  # NaN stays


@inlined
def _steepest(falls: Any, radius: float) -> float:
    """Bound the squared slope within a radius r, where ab <= (a + b) r / √8 and abc <= (a + b + c) r² / 9."""
    sx, sy, sz, kxy, kxz, kyz, kxyz = falls
    xy, xz, yz = _rising(kxy), _rising(kxz), _rising(kyz)
    share, xyz = radius / np.sqrt(8), _rising(kxyz) * radius * radius * (1 / 9)
    x, y, z = sx + (xy + xz) * share + xyz, sy + (xy + yz) * share + xyz, sz + (xz + yz) * share + xyz
    return _rising(x) * _rising(x) + _rising(y) * _rising(y) + _rising(z) * _rising(z)


@inlined
def least_around_voxel(dose: Any, axes: Any, cell: Any, query: Any, best: float) -> tuple[float, bool]:
    """Step down the steepest slope, and say whether the eight cells hold nothing more worth finding."""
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
