"""The geometry rule: two inputs are compared index by index only where they share one grid."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from imgmetrics.core.errors import InputError
from imgmetrics.core.geometry import TOLERANCE_MM
from imgmetrics.core.text import number
from imgmetrics.core.views import arranged, flipped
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
    is_turn = np.abs(signs).min() >= _PARALLEL and len(set(order)) == len(order)
    if not is_turn or (order == sorted(order) and signs.min() > 0):
        return side
    spatial = [axis for axis in range(side.source.ndim) if axis != side.channel_axis]
    shape, geometry = [side.spatial_shape[axis] for axis in order], geometry.of_axes(order)
    moves = {spatial[there]: spatial[here] for there, here in enumerate(order)}
    source = arranged(side.source, [moves.get(axis, axis) for axis in range(side.source.ndim)])
    for axis in np.flatnonzero(signs < 0).tolist():
        source, geometry = flipped(source, [spatial[axis]]), geometry.flipped(axis, shape)
    return replace(side, source=source, geometry=geometry)


def check_same_grid(reference: Side, other: Side) -> None:
    first, second = reference.geometry, other.geometry
    if first is None or second is None:
        return
    distance = first.distance_mm(second, reference.spatial_shape)
    if distance > TOLERANCE_MM:
        raise InputError(
            f"{reference.name} has {first} but {other.name} has {second}, so samples of one index lie "
            f"up to {number(distance, 3)} mm apart. `imgmetrics dose` and compare_dose compare by position; "
            "or resample one first."
        )


def check_frame(first: str | None, second: str | None, name: str, other_name: str, ignore: bool) -> None:
    if first and second and first != second and not ignore:
        raise InputError(
            f"{name} and {other_name} have different frames of reference, so their coordinates may not be "
            "comparable. "
            "If an anonymiser changed the FrameOfReferenceUID, pass ignore_frame_of_reference=True."
        )


def check_comparable(
    reference: Side, prediction: Side, options: Mapping[str, Any], *, is_scaled: bool
) -> None:
    """Refuse two medical files whose own tags say that they cannot be compared as they are."""
    first, second = (
        side.geometry.frame_of_reference if side.geometry else None for side in (reference, prediction)
    )
    check_frame(
        first, second, reference.name, prediction.name, bool(options.get("ignore_frame_of_reference"))
    )
    one, other = (side.dose_tags and side.dose_tags.unit for side in (reference, prediction))
    if one and other and one != other and not is_scaled:
        raise InputError(
            f"The DoseUnits of {reference.name} are {one}, but those of {prediction.name} are {other}. Give "
            "`imgmetrics dose` or compare_dose the Gy for each relative unit, as reference_factor or "
            "prediction_factor."
        )
