"""Sort a structure's contours into parallel planes, and give each plane the slab that it fills."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from imgmetrics._core.arrays import Array

_PLANE_TOLERANCE_MM, _TILTED_TOLERANCE_MM = 0.02, 0.1
_ROUNDING_MM = 0.11  # some systems round z to 0.1 mm
_WIDEST_GAP_MM = 10.0
_PARALLEL = 1e-3


class Planes(NamedTuple):
    """The planes in which one structure is drawn."""

    normal: Array
    depths: Array
    """Along the normal, ascending."""
    of_polygon: Array
    are_parallel: bool


class Slabs(NamedTuple):
    planes: Planes
    low: Array
    high: Array
    """NaN if nothing says how thick a lone plane is."""
    empty_gaps: int


def planes_of(polygons: Sequence[Array]) -> Planes:
    points, counts = np.concatenate(polygons), np.array(list(map(len, polygons)))
    starts = counts.cumsum() - counts
    normal, tolerance = _normal_of(points, starts, counts)
    along = points @ normal
    depths = np.add.reduceat(along, starts) / counts
    order = np.argsort(depths)
    of_polygon = np.empty(len(polygons), np.intp)
    of_polygon[order] = np.append(0, (np.diff(depths[order]) > tolerance).cumsum())
    warp = (np.maximum.reduceat(along, starts) - np.minimum.reduceat(along, starts)).max()
    return Planes(normal, np.bincount(of_polygon, depths) / np.bincount(of_polygon), of_polygon, warp <= 0.5)


def _normal_of(points: Array, starts: Array, counts: Array) -> tuple[Array, float]:
    for axis in (2, 1, 0):
        along = points[:, axis]
        if (
            np.maximum.reduceat(along, starts) - np.minimum.reduceat(along, starts)
        ).max() <= _PLANE_TOLERANCE_MM:
            return np.eye(3)[axis], _PLANE_TOLERANCE_MM
    centred = points - np.repeat(np.add.reduceat(points, starts) / counts[:, None], counts, axis=0)
    normal = np.linalg.eigh(centred.T @ centred)[1][:, 0]
    return normal * np.sign(normal[np.abs(normal).argmax()]), _TILTED_TOLERANCE_MM


def slabs_of(own: Planes, whole_set: Sequence[Planes]) -> Slabs:
    """Neighbouring planes meet halfway, and an end reaches as far out as its neighbour's gap does inwards."""
    parallel = [each.depths for each in whole_set if np.abs(each.normal - own.normal).max() < _PARALLEL]
    drawn, gaps = np.unique(np.concatenate(parallel)), np.diff(own.depths)
    steps = np.diff(drawn)[np.diff(drawn) > _ROUNDING_MM]
    usual = float(np.median(steps)) if steps.size else np.nan
    is_skipped = np.searchsorted(drawn, own.depths[:-1] + _ROUNDING_MM) < np.searchsorted(
        drawn, own.depths[1:] - _ROUNDING_MM
    )
    for index in np.flatnonzero(gaps > _WIDEST_GAP_MM + _ROUNDING_MM) if len(gaps) > 1 else ():
        is_skipped[index] |= gaps[index] > np.median(np.delete(gaps, index)) + 2 * _ROUNDING_MM
    filled = np.where(is_skipped, np.nan, gaps)
    mean = np.nan if is_skipped.all() else np.nanmean(filled)
    below, above = np.append(np.nan, filled), np.append(filled, np.nan)

    def reach(gap: Array, other: Array) -> Array:
        end = np.where(np.abs(other - mean) <= _ROUNDING_MM, mean, np.nan_to_num(other, nan=usual))
        return np.where(np.isnan(gap), end, gap) / 2

    low, high, middles = (
        own.depths - reach(below, above),
        own.depths + reach(above, below),
        own.depths[:-1] + gaps / 2,
    )
    low[1:], high[:-1] = np.maximum(low[1:], middles), np.minimum(high[:-1], middles)
    return Slabs(own, low, high, int((low[1:] - high[:-1] > _ROUNDING_MM).sum()))
