"""The geometry rule: two inputs are compared index by index only where they share one grid."""

from dataclasses import replace

import numpy as np

from imgmetrics.core.errors import InputError
from imgmetrics.core.geometry import TOLERANCE_MM
from imgmetrics.core.text import number
from imgmetrics.inputs.side import Side

_PARALLEL = 0.999


def aligned(side: Side, target: Side) -> Side:
    """Reorder and reverse a side's axes to run as the target's do, where both are placed in a patient."""
    geometry, goal = side.geometry, target.geometry
    if not (geometry and goal and geometry.directions and goal.directions) or geometry.axes != goal.axes:
        return side
    cosines = np.dot(goal.directions, np.transpose(geometry.directions))
    order = np.abs(cosines).argmax(axis=1).tolist()
    signs = cosines[range(len(order)), order]
    if np.abs(signs).min() < _PARALLEL or (order == list(range(len(order))) and signs.min() > 0):
        return side
    spatial = [axis for axis in range(side.pixels.ndim) if axis != side.channel_axis]
    shape, geometry = [side.spatial_shape[axis] for axis in order], geometry.of_axes(order)
    pixels = np.moveaxis(side.pixels, [spatial[axis] for axis in order], spatial)
    for axis in np.flatnonzero(signs < 0).tolist():
        pixels, geometry = np.flip(pixels, spatial[axis]), geometry.flipped(axis, shape)
    return replace(side, pixels=pixels, geometry=geometry)


def check_same_grid(reference: Side, other: Side) -> None:
    first, second = reference.geometry, other.geometry
    if first is None or second is None:
        return
    distance = first.distance_mm(second, reference.spatial_shape)
    if distance > TOLERANCE_MM:
        raise InputError(
            f"{reference.name} has {first} but {other.name} has {second}, so samples of one index lie "
            f"up to {number(distance, 3)} mm apart. Resample one onto the other's grid first."
        )
