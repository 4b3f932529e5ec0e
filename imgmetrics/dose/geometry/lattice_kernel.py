"""Find points among a dose's cells, and interpolate it there."""

import functools
from typing import Any

import numba
import numpy as np

from imgmetrics._engine.backend import Kernel
from imgmetrics._engine.jit import array_type, compile_kernel, inlined


@inlined
def clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@inlined
def cell_at(centres: Any, cell: int, place: float) -> int:
    """Walk from a cell to the one that holds a place, or to the nearest."""
    while cell > 0 and centres[cell] > place:
        cell -= 1
    while cell < centres.size - 2 and centres[cell + 1] < place:
        cell += 1
    return cell


@inlined
def locate(points: Any, axes: Any, cell: Any, i: int, j: int, k: int) -> Any:
    """Return a lattice's point and its cell, walking there from the last point's."""
    px = points[0][i, 0] + points[1][j, 0] + points[2][k, 0]
    py = points[0][i, 1] + points[1][j, 1] + points[2][k, 1]
    pz = points[0][i, 2] + points[1][j, 2] + points[2][k, 2]
    return (px, py, pz), (
        cell_at(axes[0], cell[0], px),
        cell_at(axes[1], cell[1], py),
        cell_at(axes[2], cell[2], pz),
    )


@inlined
def span(centres: Any, first: int, last: int, place: float) -> tuple[float, float]:
    return centres[np.uintp(first)] - place, centres[np.uintp(min(last, centres.size - 1))] - place


@inlined
def away(span: tuple[float, float]) -> float:
    """Return the squared distance from zero to an interval."""
    nearest = clip(0.0, span[0], span[1])
    return nearest * nearest


@inlined
def corners(dose: Any, i: int, j: int, k: int) -> Any:
    a, b, c = np.uintp(i), np.uintp(j), np.uintp(k)
    d, e, f = (
        np.uintp(min(i + 1, dose.shape[0] - 1)),
        np.uintp(min(j + 1, dose.shape[1] - 1)),
        np.uintp(min(k + 1, dose.shape[2] - 1)),
    )
    real = np.float64
    return (
        real(dose[a, b, c]), real(dose[a, b, f]), real(dose[a, e, c]), real(dose[a, e, f]),
        real(dose[d, b, c]), real(dose[d, b, f]), real(dose[d, e, c]), real(dose[d, e, f]),
    )  # fmt: skip


@inlined
def _share(span: tuple[float, float]) -> float:
    share = -span[0] / (span[1] - span[0]) if span[1] > span[0] else 0.0
    return 0.0 if share < 1e-7 else 1.0 if share > 1 - 1e-7 else share


@inlined
def _between(low: float, high: float, share: float) -> float:
    return (
        low if share <= 0 else high if share >= 1 else low + (high - low) * share
    )  # a gap beside a voxel stays there


@inlined
def nearest_dose(dose: Any, axes: Any, cell: Any, point: Any) -> tuple[float, float]:
    """Return the dose at the grid's nearest place to a point, and the squared distance to there."""
    x, y, z = (
        span(axes[0], cell[0], cell[0] + 1, point[0]),
        span(axes[1], cell[1], cell[1] + 1, point[1]),
        span(axes[2], cell[2], cell[2] + 1, point[2]),
    )
    v, a, b, c = corners(dose, cell[0], cell[1], cell[2]), _share(x), _share(y), _share(z)
    low = _between(_between(v[0], v[1], c), _between(v[2], v[3], c), b)
    high = _between(_between(v[4], v[5], c), _between(v[6], v[7], c), b)
    return _between(low, high, a), away(x) + away(y) + away(z)


def lattice_types(dtype: np.dtype[Any]) -> tuple[Any, ...]:
    triple = functools.partial(numba.types.UniTuple, count=3)
    return triple(array_type(np.float64, 2)), array_type(dtype, 3, "A"), triple(array_type(np.float64))


@functools.cache
def resampling_kernel(dtype: np.dtype[Any]) -> Kernel:
    def resample(values: Any, covered: Any, points: Any, dose: Any, axes: Any, slack: float) -> None:
        cell = 0, 0, 0
        for i, j, k in np.ndindex(values.shape):
            point, cell = locate(points, axes, cell, i, j, k)
            found, distance = nearest_dose(dose, axes, cell, point)
            covered[i, j, k] = distance <= slack * slack
            values[i, j, k] = found if covered[i, j, k] else np.nan

    outputs = (array_type(kind, 3, "A", readonly=False) for kind in (np.float64, np.bool_))
    return compile_kernel(resample, *outputs, *lattice_types(dtype), numba.float64, allocates=False)
