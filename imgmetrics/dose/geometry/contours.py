"""A structure's contours as a solid on a dose's grid: its volume, points within it, and its voxels."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics.dose.geometry.grid import Grid
from imgmetrics.dose.geometry.interpolation import scattered
from imgmetrics.dose.geometry.scan_lines import ranges, spans_of, weights_of
from imgmetrics.dose.geometry.slabs import Slabs

_NUDGE_MM = 1e-6  # gives a centre that lies on an edge to the shape on that edge's larger side
_STRIPS = 128
_FEW_CORNERS = 128


class Solid:
    """Its frame is (u, v, depth), with u along an axis of the grid if one lies in the contours' planes."""

    def __init__(self, polygons: Sequence[Array], slabs: Slabs, grid: Grid, *, is_even_odd: bool) -> None:
        normal, planes = slabs.planes.normal, slabs.planes.of_polygon
        tilts = np.abs(grid.directions @ normal)
        self._grid, self._axis = grid, 2 - int(tilts[::-1].round(9).argmin())
        u = grid.directions[self._axis] - normal * (grid.directions[self._axis] @ normal)
        self._frame = np.array([u / np.linalg.norm(u), np.cross(normal, u) / np.linalg.norm(u), normal])
        self.voxel_depth = float(np.nan_to_num(np.diff(grid.edges(int(tilts.argmax()))).mean(), nan=1))
        self.low = np.where(np.isnan(slabs.low), slabs.planes.depths - self.voxel_depth / 2, slabs.low)
        self.high = np.where(np.isnan(slabs.high), slabs.planes.depths + self.voxel_depth / 2, slabs.high)

        sizes = np.array(list(map(len, polygons)))
        self._corners, self._planes = (
            (np.concatenate(polygons) - _NUDGE_MM) @ self._frame[:2].T,
            np.repeat(planes, sizes),
        )
        self._first_v, self._period = self._corners[:, 1].min() - 1, np.ptp(self._corners[:, 1]) + 2
        keys = self._keys(self._corners[:, 1], self._planes)
        self._polygons = np.split(np.column_stack([self._corners[:, 0], keys]), sizes.cumsum()[:-1])
        self._weights = None if is_even_odd else weights_of(self._polygons, planes)
        self._cut_into_strips(keys)

    def _keys(self, v: Array, planes: Array) -> Array:
        return np.asarray(v - self._first_v + planes * self._period)

    def _cut_into_strips(self, keys: Array) -> None:
        """Fill the solid with thin boxes, each as long as its stretch of a scan line."""
        lowest, highest = np.full(len(self.low), np.inf), np.zeros(len(self.low))
        np.minimum.at(lowest, self._planes, keys)
        np.maximum.at(highest, self._planes, keys)
        # Cuts at the corners make simple shapes exact. Those at each polygon's ends keep a small one.
        corners = keys[(np.bincount(self._planes) < _FEW_CORNERS)[self._planes]]
        starts = np.cumsum([0, *map(len, self._polygons[:-1])])
        ends = np.minimum.reduceat(keys, starts), np.maximum.reduceat(keys, starts)
        cuts = np.unique(np.concatenate([np.linspace(lowest, highest, _STRIPS + 1).ravel(), corners, *ends]))
        line, start, end = spans_of(self._polygons, (cuts[1:] + cuts[:-1]) / 2, self._weights)
        plane = (cuts[line] // self._period).astype(np.intp)
        self._origins = np.array([start, cuts[line] - plane * self._period + self._first_v, self.low[plane]])
        self._sides = np.array([end - start, np.diff(cuts)[line], (self.high - self.low)[plane]])
        self._before = np.append(0, self._sides.prod(axis=0).cumsum())
        self.volume_cc = float(self._before[-1]) / 1000

    def _on_grid(self, points: Array) -> Array:
        """Turn rows of u, v and depth into rows of distances along the grid's axes."""
        inverse = np.linalg.inv(self._grid.directions).T
        return np.asarray(
            np.einsum("ij,jk->ik", inverse @ self._frame.T, points) - (inverse @ self._grid.start)[:, None]
        )

    def points(self, numbers: range, count: int) -> Array:
        """Return some of `count` points that each stand for the same volume."""
        shares = scattered(numbers)
        filled = (np.arange(numbers.start, numbers.stop) + shares[0]) * (self._before[-1] / count)
        first, last = np.searchsorted(self._before, filled[[0, -1]], side="right").clip(
            1, len(self._before) - 1
        )
        boxes = slice(first - 1, last)
        counts = np.diff(np.searchsorted(filled, self._before[first:last]), prepend=0, append=len(filled))
        volumes = np.diff(self._before[first - 1 : last + 1])
        shares[0] = (filled - self._before[boxes].repeat(counts)) / volumes.repeat(counts)
        shares *= self._sides[:, boxes].repeat(counts, axis=1)
        shares += self._origins[:, boxes].repeat(counts, axis=1)
        return self._on_grid(shares)

    def corners(self) -> Array:
        """Return the contours' points on both faces of their slabs."""
        depths = np.append(self.low[self._planes] + _NUDGE_MM, self.high[self._planes] - _NUDGE_MM)
        return self._on_grid(np.vstack([np.tile(self._corners.T, 2), depths]))

    def voxels(self) -> Array:
        """Return the flat indices of the voxels whose centre is inside."""
        grid, axis = self._grid, self._axis
        steps = grid.directions @ self._frame.T
        is_along = abs(steps[axis, 2]) < 1e-9  # then a whole row of voxels is one scan line
        offsets = [np.zeros(1) if is_along and each == axis else own for each, own in enumerate(grid.offsets)]
        u, v, depth = (
            (
                self._frame[part] @ grid.start
                + sum(own * step for own, step in zip(np.ix_(*offsets), steps[:, part], strict=True))
            ).ravel()
            for part in range(3)
        )
        plane = np.searchsorted(self.low - _NUDGE_MM, depth, side="right") - 1
        rows = np.flatnonzero(
            (plane >= 0)
            & (depth < self.high[plane] - _NUDGE_MM)
            & (v > self._first_v)
            & (v < self._first_v + self._period)
        )
        keys = self._keys(v[rows], plane[rows])
        order = np.argsort(keys)
        line, start, end = spans_of(self._polygons, keys[order], self._weights)
        rows = rows[order][line]
        along = grid.offsets[axis] if is_along else np.zeros(1)
        first, stop = (np.searchsorted(along, bound - u[rows]) for bound in (start, end))
        corner = np.ravel_multi_index(np.unravel_index(rows, list(map(len, offsets))), grid.shape)
        return np.sort(
            corner.repeat(stop - first) + ranges(first, stop - first) * math.prod(grid.shape[axis + 1 :])
        )
