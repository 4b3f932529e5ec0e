"""The geometry rule: two inputs are compared index by index only where they share one grid."""

import numpy as np

from imgmetrics._core.advice import option
from imgmetrics._core.axes import has_plane, spatial_indices
from imgmetrics._core.errors import InputError
from imgmetrics._core.geometry import SAME_GRID_VOXELS, Geometry
from imgmetrics._core.image import Image
from imgmetrics._core.options import ResolvedOptions
from imgmetrics._core.text import number

_PARALLEL = 0.999


def aligned(image: Image, target: Image) -> Image:
    """Reorder and reverse an image's axes to run as the target's do, where both are placed in a patient."""
    geometry, goal = image.geometry, target.geometry
    if not (geometry and goal and geometry.directions and goal.directions) or geometry.axes != goal.axes:
        return image
    cosines = np.dot(goal.directions, np.transpose(geometry.directions))
    order = np.abs(cosines).argmax(axis=1).tolist()
    signs = cosines[range(len(order)), order]
    if np.abs(signs).min() < _PARALLEL or len(set(order)) < len(order):
        return image
    spatial, axes = spatial_indices(image.axes), range(len(image.axes))
    moves = {spatial[there]: spatial[here] for there, here in enumerate(order)}
    image = image.transpose([moves.get(axis, axis) for axis in axes])
    for axis in np.flatnonzero(signs < 0):
        image = image.flip(spatial[axis])
    names = iter(target.axes[axis] for axis in spatial_indices(target.axes))
    return image.with_axes("".join(next(names) if axis in spatial else image.axes[axis] for axis in axes))


def check_same_grid(reference: Image, other: Image) -> None:
    """Refuse images of one shape and axis order whose samples lie in different places."""
    first, second, shape = reference.geometry, other.geometry, reference.spatial_shape
    if first and second and not first.is_one_grid(second, shape):
        raise InputError(
            f"{reference.name} has {first} but {other.name} has {second}, so samples of one index lie up to "
            f"{number(first.distance_mm(second, shape), 3)} mm apart. {_advice_for_grids(reference, other)}"
        )
    if pixels_apart_on_map(reference, other) > SAME_GRID_VOXELS:
        raise InputError(
            f"{reference.name} has {reference.georeference} but {other.name} has {other.georeference}, so "
            "pixels of one index lie in different places. Resample one to the other's grid first."
        )


def _advice_for_grids(reference: Image, other: Image) -> str:
    if _are_different_slices(reference.geometry, other.geometry):
        return "The wrong slices may be paired. Pair those of one position, or pass each series as a folder."
    if {reference.modality, other.modality} <= {None, "RTDOSE"}:
        return "`imgmetrics dose` and compare_dose compare by position; or resample one first."
    return "Resample one to the other's grid first."


def _are_different_slices(first: Geometry | None, second: Geometry | None) -> bool:
    if (
        not (first and second and first.spacing)
        or first.slice_position is None
        or second.slice_position is None
    ):
        return False
    is_parallel = np.allclose(first.directions or (), second.directions or (), atol=1 - _PARALLEL)
    return is_parallel and abs(first.slice_position - second.slice_position) > SAME_GRID_VOXELS * min(
        first.spacing
    )


def pixels_apart_on_map(reference: Image, other: Image) -> float:
    if not (reference.georeference and other.georeference and has_plane(reference.axes)):
        return 0.0
    rows, columns = (reference.shape[reference.axes.index(letter)] for letter in "YX")
    return reference.georeference.pixels_apart(other.georeference, rows, columns)


def check_frame(first: str | None, second: str | None, name: str, other_name: str, ignore: bool) -> None:
    if first and second and first != second and not ignore:
        raise InputError(
            f"{name} and {other_name} have different frames of reference, so their coordinates may not be "
            "comparable. If an anonymiser changed the FrameOfReferenceUID, pass "
            + option("ignore_frame_of_reference", True)
            + "."
        )


def check_frames(reference: Image, prediction: Image, options: ResolvedOptions) -> None:
    first, second = (
        side.geometry.frame_of_reference if side.geometry else None for side in (reference, prediction)
    )
    check_frame(first, second, reference.name, prediction.name, bool(options.ignore_frame_of_reference))


def check_comparable(reference: Image, prediction: Image, options: ResolvedOptions) -> None:
    """Refuse two medical files whose own tags say that they cannot be compared as they are."""
    check_frames(reference, prediction, options)
    one, other = (side.dose_tags and side.dose_tags.unit for side in (reference, prediction))
    if one and other and one != other and options.scale == "auto":
        raise InputError(
            f"The DoseUnits of {reference.name} are {one}, but those of {prediction.name} are {other}. "
            "Compare them with `imgmetrics dose` or compare_dose, which bring doses to one unit."
        )
    one, other = reference.unit, prediction.unit
    if one and other and one != other and options.scale in ("auto", "unit"):
        raise InputError(
            f"The values of {reference.name} are in {one}, but those of {prediction.name} are in {other}. "
            "Convert one to the other's unit, or export both in one unit."
        )
