"""A dose with its place in space, always as a volume."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._core.errors import InputError
from imgmetrics._core.geometry import Geometry, Vector
from imgmetrics._core.source import Region

_RIGHT_ANGLE = 1e-3


def as_volume(values: Array) -> Array:
    return values.reshape((1, 1, *values.shape)[-3:])


def axis_name(axes: str, axis: int) -> str:
    """Return "x", "y" or "z" for an axis that has that name, and otherwise its number."""
    return axes[axis].lower() if axes[axis] in "XYZ" else f"axis {axis}"


class Points(NamedTuple):
    """A lattice: the point (i, j, k) is the sum of row i, j and k of three arrays of 3-D vectors."""

    first: Array
    second: Array
    third: Array

    def at(self, indices: Sequence[Array]) -> Array:
        """Return a row for each point, given the indices of the points along each axis."""
        return np.asarray(sum(vectors[along] for vectors, along in zip(self, indices, strict=True)))

    def within(self, region: Region) -> Points:
        return Points(
            *(np.ascontiguousarray(vectors[part]) for vectors, part in zip(self, region, strict=True))
        )


class Grid(NamedTuple):
    """Voxel centres along three perpendicular axes. A plane or a line has leading axes of length 1."""

    start: Array
    directions: Array
    offsets: list[Array]
    spacing: tuple[float | None, ...]
    positions: Array | None = None
    """Of scattered points, which then count as one row."""
    widths: tuple[Vector | None, ...] = (None, None, None)
    """Of each voxel, along the axes for which the file gives them."""

    @classmethod
    def of(cls, geometry: Geometry, shape: tuple[int, ...], name: str) -> Grid:
        missing = 3 - len(shape)
        if geometry.points:
            offsets = [np.zeros(1), np.zeros(1), np.arange(float(len(geometry.points)))]
            positions = np.array(geometry.points)
            if positions.shape[1] == 2:  # x and y in a plane, whose axes here are its depth, rows and columns
                positions = np.column_stack([np.zeros(len(positions)), positions[:, ::-1]])
            return cls(np.zeros(3), np.eye(3), offsets, (None, None, 1.0), positions)
        if geometry.directions and geometry.position:
            start, given = np.array(geometry.position), np.array(geometry.directions)
            if np.abs(given @ given.T - np.eye(len(shape))).max() > _RIGHT_ANGLE:
                raise InputError(
                    f"The axes of {name} are not at right angles. Resample it onto a rectangular grid."
                )
            directions = np.concatenate([np.linalg.svd(given)[2][len(shape) :], given])
        else:
            start, directions = (
                np.array((0.0,) * missing + (geometry.origin or (0.0,) * len(shape))),
                np.eye(3),
            )
        offsets = [np.zeros(1)] * missing + geometry.offsets(shape)
        signs = np.array([[-1 if along[-1] < 0 else 1] for along in offsets])  # coordinates may descend
        return cls(
            start,
            directions * signs,
            list(map(np.abs, offsets)),
            (None,) * missing + (geometry.spacing or ()),
            widths=(None, None, None, *(geometry.widths or ()))[-3:],
        )

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.offsets))

    def in_patient(self, geometry: Geometry, axes: str) -> Grid:
        """Take an array that is in no patient to run as its axes say, or else along z, y and x."""
        if geometry.directions:
            return self
        order = list(map((axes if sorted(axes) == list("XYZ") else "ZYX").index, "XYZ"))
        return self._replace(start=self.start[order], directions=self.directions[:, order])

    def coordinates_of(self, positions: Array) -> Array:
        """Express positions as distances from the first voxel along each axis."""
        coordinates: Array = (positions - self.start) @ np.linalg.inv(self.directions)
        return coordinates

    def points_in(self, other: Grid) -> Points:
        """Return this grid's voxel centres in another's coordinates."""
        if self.positions is not None:
            return Points(np.zeros((1, 3)), np.zeros((1, 3)), other.coordinates_of(self.positions))
        steps = self.directions @ np.linalg.inv(other.directions)
        first, second, third = (
            np.outer(offsets, step) for offsets, step in zip(self.offsets, steps, strict=True)
        )
        return Points(first + other.coordinates_of(self.start), second, third)

    def edges(self, axis: int) -> Array:
        """Return the voxels' boundaries. Unless the file gives them, they lie halfway between centres."""
        if widths := self.widths[axis]:
            return np.cumsum([-widths[0] / 2, *widths])
        centres = self.offsets[axis]
        gaps = np.diff(centres) if len(centres) > 1 else np.array([self.spacing[axis] or np.nan])
        return np.concatenate(
            [[centres[0] - gaps[0] / 2], centres[:-1] + np.diff(centres) / 2, [centres[-1] + gaps[-1] / 2]]
        )

    def volumes_cc(self, indices: Array) -> Array:
        """Return the volumes of voxels by flat index; NaN in a plane of unknown thickness."""
        sides = (
            np.diff(self.edges(axis))[at] for axis, at in enumerate(np.unravel_index(indices, self.shape))
        )
        volumes: Array = functools.reduce(np.multiply, sides) / 1000
        return volumes

    def volume_of(self, mask: Array) -> float:
        """Return a mask's volume in cc; an axis without thickness counts as 1 mm."""
        first, second, third = (np.nan_to_num(np.diff(self.edges(axis)), nan=1) for axis in range(3))
        return (
            float(
                sum(
                    depth * (second @ plane @ third)
                    for depth, plane in zip(first, as_volume(mask), strict=True)
                )
            )
            / 1000
        )
