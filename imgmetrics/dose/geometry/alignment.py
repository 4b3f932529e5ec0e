"""Decide where each dose, and the mask, lie in space."""

from __future__ import annotations

import itertools
from dataclasses import replace

import numpy as np

from imgmetrics._core.advice import option, quoted
from imgmetrics._core.arrays import Array
from imgmetrics._core.axes import order_by_name, spatial_indices
from imgmetrics._core.errors import InputError
from imgmetrics._core.finding import Finding
from imgmetrics._core.geometry import TOLERANCE_MM, Geometry, Millimetres
from imgmetrics._core.image import Image
from imgmetrics._core.options import DEFAULTS, ImageLike, ResolvedOptions
from imgmetrics._core.source import as_whole
from imgmetrics._core.sources import Sources
from imgmetrics._core.text import dimensions, number
from imgmetrics._inputs.axes import (
    apply_axis_options,
    check_axis_order,
    differing_dimension,
    is_order_assumed,
    match_dimensions,
)
from imgmetrics._inputs.clipping import clip_sides
from imgmetrics._inputs.data_range import DataRange, range_of
from imgmetrics._inputs.grids import aligned
from imgmetrics._inputs.masks import mask_source, orient_mask
from imgmetrics._inputs.meaning import interpret
from imgmetrics._inputs.opening import Inputs, load_image

_SHORTEST_PROFILE, _MOST_COLUMNS = 8, 4


def as_dose(
    image: Image, spacing: Millimetres | None, origin: Millimetres | None = None, factor: float | None = None
) -> Image:
    """Return an image as floats of up to three spatial axes, with the geometry given for it."""
    if image.dtype.kind == "b":
        raise InputError(f"{image.name} is a mask, or lists voxels but no doses. Pass a dose for each voxel.")
    if image.modality not in (None, "RTDOSE"):
        raise InputError(f"{image.name} is a DICOM {image.modality} image, not a dose. Pass an RTDOSE file.")
    if image.channel_names or image.channels > 1 or image.dtype.kind == "c":
        raise InputError(
            f"{image.name} has channels or complex values, so it is not a dose. Pass one real value for each "
            "voxel."
        )
    spatial = spatial_indices(image.axes)
    if any(size > 1 and axis not in spatial for axis, size in enumerate(image.shape)):
        raise InputError(
            f"{image.name} has the axes {image.axes}, but a dose has only Z, Y and X. Pass one dose, or "
            "rename the axes with " + option("axes") + "."
        )
    single = [axis for axis in spatial if image.shape[axis] == 1][: max(0, len(spatial) - 3)]
    image = image.transpose([axis for axis in spatial if axis not in single])
    if len(image.axes) > 3:
        raise InputError(
            f"{image.name} is {dimensions(image.shape)}, but a dose has at most three axes. Pass one dose."
        )
    pixels = as_whole(image.values)
    pixels = pixels if pixels.dtype in (np.float32, np.float64) else pixels.astype(np.float64)
    pixels = np.asarray(np.ma.filled(pixels, np.nan))
    if image.is_bare:
        _refuse_table(pixels, image.name)
    if factor is not None:
        pixels = pixels * np.float64(factor)
    own = image.geometry
    if own and (own.origin or own.points) and origin is not None:
        raise InputError(f"{image.name} has an origin of its own. Leave out the one that was given for it.")
    is_complete = own and (own.spacing or own.points) and origin is None
    given = None if is_complete else Geometry.of(spacing, origin, pixels.ndim)
    return image.replace(source=pixels, no_data=None, geometry=own.completed_by(given) if own else given)


def _refuse_table(values: Array, name: str) -> None:
    """Columns of position and dose would be searched as a plane, in which the positions always agree."""
    if (
        values.ndim != 2
        or not 2 <= min(values.shape) <= _MOST_COLUMNS
        or max(values.shape) < _SHORTEST_PROFILE
    ):
        return
    is_in_columns, count = values.shape[1] < values.shape[0], min(values.shape)
    for index, steps in enumerate(np.diff(values.T if is_in_columns else values)):
        if ((steps >= 0).all() or (steps <= 0).all()) and np.count_nonzero(steps) > 0.8 * steps.size:
            last = count - 1 if index < count - 1 else 0
            doses = f"[:, {last}]" if is_in_columns else f"[{last}]"
            raise InputError(
                f"{name} is {dimensions(values.shape)}, and seems to be a profile of positions and doses. "
                f"Pass the doses alone, as array{doses}, with the step between positions in mm as "
                + option("spacing")
                + "; or as Image(doses, coordinates=[positions]). If it is a plane, pass "
                + option("axes", "YX")
                + "."
            )


def lone_dose(
    given: ImageLike, spacing: Millimetres | None, origin: Millimetres | None, options: ResolvedOptions
) -> Image:
    """Read a dose that is not compared with another."""
    (stored,) = apply_axis_options([interpret(load_image(given, "dose", DEFAULTS), options)], options)
    dose = as_dose(stored, spacing, origin)
    return clip_doses(dose, dose, range_of(stored, options), options)[0] if options.is_clipping else dose


def clip_doses(
    reference: Image, prediction: Image, data_range: DataRange, options: ResolvedOptions
) -> tuple[Image, Image]:
    clipped = clip_sides(Sources(reference.source, prediction.source), data_range, options)
    return reference.replace(source=as_whole(clipped.reference)), prediction.replace(
        source=as_whole(clipped.prediction)
    )


def in_one_space(
    reference: Image,
    prediction: Image,
    threads: int | None,
    notes: list[str],
    doubts: list[Finding],
    *,
    has_origin: bool,
) -> tuple[Image, Image]:
    """Complete what each dose says of its place. Doses on one grid then share their geometry."""
    turned = in_order_of(prediction, reference)
    if turned.source is not prediction.source:
        notes.append("the prediction's axes reordered to the reference's orientation")
    if not has_origin:
        check_coordinates(reference, turned)
    for array, medical in itertools.permutations((reference, turned)):
        if is_order_assumed(array, medical) and array.shape == medical.shape:
            check_axis_order(medical, array, threads)
    reference, prediction = (
        completed(reference, turned, notes, "reference"),
        completed(turned, reference, notes, "prediction"),
    )
    reference = with_origin(reference, prediction, doubts, "reference")
    prediction = with_origin(prediction, reference, doubts, "prediction")
    if reference.shape == prediction.shape and geometry_of(reference).is_one_grid(
        geometry_of(prediction), reference.shape
    ):
        prediction = prediction.replace(geometry=reference.geometry)
    return reference, prediction


def in_order_of(image: Image, other: Image) -> Image:
    """Turn an image to run as another does: by their places in the patient, or else by their names."""
    image = aligned(match_dimensions(image, other), other)
    if image.geometry and image.geometry.directions and other.geometry and other.geometry.directions:
        return image
    return image.transpose(order_by_name(image.axes, other.axes) or range(len(image.axes)))


def check_coordinates(reference: Image, prediction: Image) -> None:
    """Labels of xarray or NetCDF have no sure unit, so they can neither place doses nor be ignored."""
    if name := differing_dimension(reference, prediction):
        raise InputError(
            f"The coordinates {name!r} of {reference.name} and {prediction.name} differ, and their unit is "
            "not known. Place both in mm, with "
            + option("reference_origin")
            + " and "
            + option("prediction_origin")
            + "."
        )


def geometry_of(side: Image) -> Geometry:
    if side.geometry is None or not (side.geometry.spacing or side.geometry.points):
        raise InputError(
            f"{side.name} has no voxel spacing, which is never guessed. Give it in mm, as in "
            + quoted("spacing", 2.5)
            + ", or one for each axis."
        )
    return side.geometry


def check_spacing_is_used(
    inputs: Inputs, spacing: Millimetres | None, prediction_spacing: Millimetres | None
) -> None:
    """Refuse a spacing that differs from those of the files, and that no dose would get."""
    reference, prediction = (
        side.geometry and side.geometry.spacing for side in (inputs.reference, inputs.prediction)
    )
    is_taken = prediction or prediction_spacing is not None
    for name, value, own in (
        ("spacing", spacing, reference if is_taken else None),
        ("prediction_spacing", prediction_spacing, prediction),
    ):
        given = Geometry.of(value, None, len(own)) if own else None
        if own and given and not np.allclose(given.spacing or (), own, rtol=0, atol=TOLERANCE_MM):
            raise InputError(
                option(name) + f" would be ignored, as the dose has its own spacing, {own}. Leave it out."
            )


def completed(side: Image, other: Image, notes: list[str], role: str) -> Image:
    """Let a dose that does not say where it is lie on the other's grid, if it has that grid's shape."""
    own, others = side.geometry or Geometry(None, None), other.geometry
    is_alike = side.shape == other.shape
    if others is None or others.spacing is None or own.directions:
        geometry_of(side)
        return side
    if side.pixels.ndim != other.pixels.ndim:
        raise InputError(
            f"{side.name} is {dimensions(side.shape)} but {other.name} is "
            f"{dimensions(other.shape)}. To place a plane in a volume, pass "
            + quoted("plane", "coronal")
            + " and its centre, as in "
            + quoted("at", (0, 0, 0))
            + "."
        )
    if own.spacing is None and is_alike:
        notes.append(f"the {role} taken to lie on the other dose's grid")
        return side.replace(
            geometry=replace(others, frame_of_reference=None)
            if own.origin is None
            else own.completed_by(others),
        )
    geometry_of(side)
    if (
        own.origin is None
        and others.directions
        and not (is_alike and geometry_of(side).is_one_grid(others, side.shape))
    ):
        raise InputError(
            f"{side.name} is on another grid than {other.name}, and has no origin. Pass "
            + option(f"{role}_origin")
            + ", in mm."
        )
    if own.origin is None and others.origin is None and not is_alike and role == "prediction":
        notes.append("no origins given: the first voxels taken to coincide")
    return side.replace(geometry=geometry_of(side).completed_by(others) if others.directions else own)


def with_origin(side: Image, other: Image, doubts: list[Finding], role: str) -> Image:
    """Put a dose at 0 if only the other has an origin, so that gamma and the errors see one placement."""
    own, others = geometry_of(side), geometry_of(other)
    if own.origin or own.directions or not any(others.origin or ()):
        return side
    message = (
        f"The {role} has no origin, and was put at 0, though the other dose starts at "
        f"({', '.join(map(number, others.origin or ()))}) mm. If that is wrong, pass "
        + option(f"{role}_origin")
        + "."
    )
    doubts.append(Finding("origin-assumed", "warning", message))
    return side.replace(geometry=replace(own, origin=(0.0,) * own.axes))


def mask_on(mask: Image | None, reference: Image, axes: str | None) -> Array | None:
    if mask is None:
        return None
    values = as_whole(mask_source(orient_mask(mask, reference, axes), reference))
    return values if values.view(np.uint8).max() <= 1 else values.view(np.uint8) != 0
