"""Find the least gamma within one cell of a trilinear dose, by branch and bound.

Distances are in units of the distance criterion, and doses in units of the dose criterion, both counted
from the reference point. Gamma is then the distance from the origin to the dose's surface.
"""

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._engine.jit import inlined
from imgmetrics.dose.geometry.lattice_kernel import away, clip

Span = tuple[float, float]
"""The two ends of a cell along one axis."""
Corners = tuple[float, ...]
"""The doses at the eight corners of a cell. z changes fastest, and x slowest."""
Coefficients = tuple[float, float, float, float, float, float, float]

TOLERANCE = 0.005  # the gamma that is found exceeds the true minimum by at most this
DEEPEST = 120  # the most boxes that can wait to be searched
_TIE = 1e-7  # nearer to 1 than this, the search no longer tries to tell a pass from a failure


@inlined
def worth_finding(best: float, tolerance: float) -> float:
    """Return the gamma below which a better point is still worth finding."""
    return max(best - tolerance, min(1.0, best - _TIE) if best > 1 else 0.0)


@inlined
def least_at_corners(v: Corners, x: Span, y: Span, z: Span, best: float) -> float:
    """Return the least gamma at the corners of a cell, or `best` if that is lower."""
    for corner in range(8):
        a, b, c = x[corner >> 2], y[corner >> 1 & 1], z[corner & 1]
        squared = a * a + b * b + c * c + v[corner] * v[corner]
        if squared < best * best:
            best = np.sqrt(squared)
    return best


@inlined
def coefficients(v: Corners, wx: float, wy: float, wz: float) -> Coefficients:
    """Return the coefficients of x, y, z, xy, xz, yz and xyz in a cell's trilinear dose.

    `v` holds the doses at the corners, and `wx`, `wy` and `wz` are the inverse widths of the cell.
    """
    kx, ky, kz = (v[4] - v[0]) * wx, (v[2] - v[0]) * wy, (v[1] - v[0]) * wz
    kxy, kxz = (v[6] - v[4] - (v[2] - v[0])) * wx * wy, (v[5] - v[4] - (v[1] - v[0])) * wx * wz
    kyz = (v[3] - v[2] - (v[1] - v[0])) * wy * wz
    kxyz = ((v[7] - v[6] - (v[5] - v[4])) - (v[3] - v[2] - (v[1] - v[0]))) * wx * wy * wz
    return kx, ky, kz, kxy, kxz, kyz, kxyz


@inlined
def least_in_cell(v: Corners, x: Span, y: Span, z: Span, best: float, boxes: Array) -> float:
    """Return the least gamma in a cell, or `best` if that is lower.

    The cell is halved into boxes until a lower bound shows that no box holds a point worth finding. Around
    the centre of a box, the dose is linear except for cross terms of at most `bend`. For any multiplier, the
    Lagrangian dual of the linear problem, minus the largest effect of those terms, is a lower bound.
    """
    wx, wy, wz = 1 / max(x[1] - x[0], 1e-30), 1 / max(y[1] - y[0], 1e-30), 1 / max(z[1] - z[0], 1e-30)
    kx, ky, kz, kxy, kxz, kyz, kxyz = coefficients(v, wx, wy, wz)
    (x0, x1), (y0, y1), (z0, z1), depth = x, y, z, 0
    while True:
        worth = worth_finding(best, TOLERANCE)
        x0, x1, y0, y1, z0, z1 = (
            max(x0, -worth),
            min(x1, worth),
            max(y0, -worth),
            min(y1, worth),
            max(z0, -worth),
            min(z1, worth),
        )
        near = away((x0, x1)) + away((y0, y1)) + away((z0, z1))
        if x0 <= x1 and y0 <= y1 and z0 <= z1 and near < worth * worth:
            cx, cy, cz, hx, hy, hz = (
                (x0 + x1) / 2,
                (y0 + y1) / 2,
                (z0 + z1) / 2,
                (x1 - x0) / 2,
                (y1 - y0) / 2,
                (z1 - z0) / 2,
            )
            a, b, c = cx - x[0], cy - y[0], cz - z[0]
            xy, xz, yz = kxy + kxyz * c, kxz + kxyz * b, kyz + kxyz * a
            gx, gy, gz = kx + xy * b + kxz * c, ky + kxy * a + yz * c, kz + xz * a + kyz * b
            middle = v[0] + ky * b + (kz + kyz * b) * c + gx * a
            mxy, mxz, myz = abs(xy) * hx * hy, abs(xz) * hx * hz, abs(yz) * hy * hz
            bend = mxy + mxz + myz + abs(kxyz) * hx * hy * hz
            gap = max(abs(middle) - abs(gx) * hx - abs(gy) * hy - abs(gz) * hz - bend, 0.0)
            if near + gap * gap < worth * worth:
                level = middle - gx * cx - gy * cy - gz * cz
                multiplier = level / (1 + gx * gx + gy * gy + gz * gz)
                lower = near + gap * gap
                for _ in range(4):
                    fx, fy, fz = -multiplier * gx, -multiplier * gy, -multiplier * gz
                    px, py, pz = clip(fx, x0, x1), clip(fy, y0, y1), clip(fz, z0, z1)
                    linear, distance = level + gx * px + gy * py + gz * pz, px * px + py * py + pz * pz
                    lower = max(
                        lower, distance + multiplier * (2 * linear - multiplier) - 2 * abs(multiplier) * bend
                    )
                    if abs(linear - multiplier) < 1e-6 or lower >= worth * worth:
                        break
                    multiplier += (linear - multiplier) / (
                        1 + gx * gx * (px == fx) + gy * gy * (py == fy) + gz * gz * (pz == fz)
                    )
                a, b, c = px - cx, py - cy, pz - cz
                actual = linear + (xy + kxyz * c) * a * b + (xz * a + yz * b) * c
                if distance + actual * actual < best * best:
                    best = np.sqrt(distance + actual * actual)
                    worth = worth_finding(best, TOLERANCE)
                if lower < worth * worth and depth < DEEPEST and hx + hy + hz > _TIE / 100:
                    # Halve the axis with the largest cross terms. The half with the best point is first.
                    floor = 1e-3 * bend + 1e-9
                    sx, sy, sz = mxy + mxz + floor * hx, mxy + myz + floor * hy, mxz + myz + floor * hz
                    box = boxes[depth]
                    box[0], box[1], box[2], box[3], box[4], box[5] = x0, x1, y0, y1, z0, z1
                    depth += 1
                    if sx >= sy and sx >= sz:
                        box[int(a >= 0)], x0, x1 = cx, cx if a >= 0 else x0, x1 if a >= 0 else cx
                    elif sy >= sz:
                        box[2 + (b >= 0)], y0, y1 = cy, cy if b >= 0 else y0, y1 if b >= 0 else cy
                    else:
                        box[4 + (c >= 0)], z0, z1 = cz, cz if c >= 0 else z0, z1 if c >= 0 else cz
                    continue
        if depth == 0:
            return best
        depth -= 1
        x0, x1, y0, y1, z0, z1 = (
            boxes[depth, 0],
            boxes[depth, 1],
            boxes[depth, 2],
            boxes[depth, 3],
            boxes[depth, 4],
            boxes[depth, 5],
        )
