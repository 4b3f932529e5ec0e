"""The doses within a structure: interpolated through its contours, or those of its mask's voxels."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._core.errors import InputError
from imgmetrics._core.image import Image
from imgmetrics._core.text import dimensions
from imgmetrics.dose.geometry.contours import Solid
from imgmetrics.dose.geometry.grid import Grid, as_volume
from imgmetrics.dose.geometry.interpolation import doses_at, interpolate, point_count

_ROUNDING_MM = 0.021  # contours and grids are rounded differently
_ROUNDING_SHARE = 1e-3  # so a grid that just holds a structure may seem to miss this much of it


class Sampled(NamedTuple):
    """A structure in one dose."""

    doses: Array
    """NaN where the dose is not known."""
    volumes_cc: Array | float
    """What each stands for, or what all do. NaN where the spacing is unknown."""
    outside_cc: float
    inside: Array
    """The flat indices of the voxels whose centre is inside or, if none is, of those that it touches."""
    sampling: str
    extremes: Array = np.zeros(0)
    """Doses that stand for no volume, but may be the least or the greatest."""
    voxels: Array = np.zeros(0, np.intp)
    """For a mask, the flat index of the voxel that each dose is from."""
    points: Callable[[], Array] | None = None
    """For contours, gives the points that the doses are from."""

    @property
    def sizes(self) -> Array | float:
        """The volumes, or 1 for each dose where they are not known."""
        return 1.0 if np.isnan(self.volumes_cc).any() else self.volumes_cc

    @property
    def unknown_share(self) -> float:
        """The share of the structure's volume that has no known dose."""
        sizes = np.broadcast_to(self.sizes, self.doses.shape)
        unknown = float(sizes[~np.isfinite(self.doses)].sum()) + self.outside_cc
        share = unknown and unknown / (float(sizes.sum()) + self.outside_cc)
        return 0.0 if self.sampling == "interpolated" and share <= _ROUNDING_SHARE else share

    def places(self, grid: Grid) -> Array:
        """Return where the doses are from, as rows of distances along the axes of their grid."""
        if self.points:
            return self.points()
        indices = np.unravel_index(self.voxels, grid.shape)
        return np.array([centres[at] for centres, at in zip(grid.offsets, indices, strict=True)])

    def completed_by(self, dose: float) -> Sampled:
        """Give one dose to all the volume that has none."""
        doses = np.where(np.isfinite(self.doses), self.doses, dose)
        if not self.outside_cc:
            return self._replace(doses=doses)
        volumes = np.append(np.broadcast_to(self.volumes_cc, doses.shape), self.outside_cc)
        return self._replace(doses=np.append(doses, dose), volumes_cc=volumes, outside_cc=0.0)

    def only_where(self, is_known: Array) -> Sampled:
        """Make the other doses unknown. The extremes may lie among those, and so are dropped too."""
        if is_known[np.isfinite(self.doses)].all():
            return self
        return self._replace(doses=np.where(is_known, self.doses, np.nan), extremes=np.zeros(0))


NOTHING = Sampled(np.zeros(0), 0.0, 0.0, np.zeros(0, np.intp), "interpolated")


def sample_solid(solid: Solid, pixels: Array, grid: Grid, threads: int | None) -> Sampled:
    if not solid.volume_cc:
        return NOTHING
    dose, count = np.ascontiguousarray(as_volume(pixels)), point_count(solid.volume_cc, grid)
    half_thickness = float(np.median(solid.high - solid.low)) / 2
    at_corners = interpolate(
        dose, grid, solid.corners(), half_thickness=half_thickness, slack_mm=_ROUNDING_MM
    )
    slack_mm = 0 if np.isnan(at_corners).any() else math.inf
    points_of, inside = functools.partial(solid.points, count=count), solid.voxels()
    doses = doses_at(points_of, count, dose, grid, threads, half_thickness=half_thickness, slack_mm=slack_mm)
    extremes = np.append(dose.take(inside), at_corners)
    if not inside.size:
        inside = np.unique(_voxels_at(solid.points(range(1000), 1000), grid)[0])
    points = functools.partial(points_of, range(count))
    return Sampled(doses, solid.volume_cc / count, 0.0, inside, "interpolated", extremes, points=points)


def _voxels_at(places: Array, grid: Grid) -> tuple[Array, Array]:
    """Return the flat indices of the voxels that hold points, and which points lie in any."""
    at = np.array([np.searchsorted(grid.edges(axis), places[axis]) - 1 for axis in range(3)])
    kept = np.asarray(((at >= 0) & (at < np.array(grid.shape)[:, None])).all(axis=0))
    return np.asarray(np.ravel_multi_index(tuple(at[:, kept]), grid.shape)), kept


def sample_mask(mask: Image, dose: Image) -> Sampled:
    shape = dose.shape
    geometry = dose.geometry or (mask.geometry if mask.shape == shape else None)
    grid = Grid.of(geometry, shape, dose.name) if geometry and geometry.spacing else None
    is_elsewhere = (
        geometry and mask.geometry and (mask.shape != shape or not geometry.is_one_grid(mask.geometry, shape))
    )
    if is_elsewhere and grid and geometry and mask.geometry and mask.geometry.origin and geometry.origin:
        own = Grid.of(mask.geometry.completed_by(geometry), mask.shape, mask.name)
        return _shared_out(as_volume(mask.pixels), own, dose.pixels, grid)
    if is_elsewhere or mask.pixels.squeeze().shape != dose.pixels.squeeze().shape:
        raise InputError(
            f"{mask.name} ({dimensions(mask.shape)}) is not on the grid of {dose.name} "
            f"({dimensions(shape)}). Give both a spacing and an origin, or pass a mask of the dose's shape."
        )
    indices = np.flatnonzero(mask.pixels)
    return Sampled(
        dose.pixels.take(indices),
        grid.volumes_cc(indices) if grid else math.nan,
        0.0,
        indices,
        "mask",
        voxels=indices,
    )


def _shared_out(mask: Array, own: Grid, dose: Array, grid: Grid) -> Sampled:
    """Share a mask's voxels among those of another grid, in pieces of at most half their size."""
    finest = min(step for step in grid.spacing if step)
    pieces = [math.ceil(2 * (step or 0) / finest) or 1 for step in own.spacing]
    shifts = [
        ((np.arange(count) + 0.5) / count - 0.5) * (step or 0)
        for count, step in zip(pieces, own.spacing, strict=True)
    ]
    volumes, total = np.zeros(math.prod(grid.shape)), 0.0
    for plane in np.flatnonzero(mask.any(axis=(1, 2))):
        indices = np.flatnonzero(mask[plane]) + plane * mask[0].size
        centres = np.stack(
            [
                offsets[at]
                for offsets, at in zip(own.offsets, np.unravel_index(indices, own.shape), strict=True)
            ],
            axis=1,
        )
        sizes = own.volumes_cc(indices)
        total += float(sizes.sum())
        for shift in itertools.product(*shifts):
            voxels, kept = _voxels_at(
                grid.coordinates_of(own.start + (centres + shift) @ own.directions).T, grid
            )
            np.add.at(volumes, voxels, sizes[kept] / math.prod(pieces))
    indices = np.flatnonzero(volumes)
    mostly, outside = indices[volumes[indices] >= grid.volumes_cc(indices) / 2], total - float(volumes.sum())
    outside = outside if outside > _ROUNDING_SHARE * total else 0.0
    return Sampled(
        dose.take(indices),
        volumes[indices],
        outside,
        mostly if mostly.size else indices,
        "sub-voxel",
        voxels=indices,
    )
