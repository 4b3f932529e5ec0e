"""Decide where two doses lie in one space, if their files leave something out."""

from __future__ import annotations

import itertools
from collections.abc import Container, Iterator
from dataclasses import replace

import numpy as np

from imgmetrics._core.advice import option, quoted
from imgmetrics._core.arrays import Array
from imgmetrics._core.axes import UNNAMED, order_by_name
from imgmetrics._core.errors import InputError
from imgmetrics._core.finding import Finding
from imgmetrics._core.geometry import TOLERANCE_MM, Geometry
from imgmetrics._core.image import Image
from imgmetrics._core.text import dimensions, number
from imgmetrics._inputs.axes import (
    check_axis_order,
    differing_dimension,
    is_order_assumed,
    match_dimensions,
)
from imgmetrics._inputs.grids import aligned
from imgmetrics.dose.geometry.portal import is_portal


def without_assumed_origin(image: Image) -> Image:
    if not (image.geometry and image.geometry.is_origin_assumed):
        return image
    return image.replace(geometry=replace(image.geometry, origin=None, is_origin_assumed=False))


def in_one_space(
    reference: Image,
    prediction: Image,
    threads: int | None,
    notes: list[str],
    doubts: list[Finding],
    *,
    has_origin: bool,
    from_centres: bool = False,
) -> tuple[Image, Image]:
    """Complete what each dose says of its place. Doses on one grid then share their geometry.

    With `from_centres`, a dose that has no origin is centred on the other.
    """
    if points := reference.geometry and reference.geometry.points:
        if len(points[0]) == 2:
            prediction = _under_detectors(reference, prediction, notes, doubts, has_origin, from_centres)
        return reference, prediction
    reference, prediction = (
        _beside(reference, prediction, doubts, has_origin),
        _beside(prediction, reference, doubts, has_origin),
    )
    turned = in_order_of(prediction, reference)
    if turned.source is not prediction.source:
        notes.append("the prediction's axes reordered to the reference's orientation")
    if not has_origin:
        check_coordinates(reference, turned)
    for array, medical in itertools.permutations((reference, turned)):
        if is_order_assumed(array, medical) and array.shape == medical.shape:
            check_axis_order(medical, array, threads)
    # To centre the prediction would undo an origin that was given for the reference.
    if from_centres and not (has_origin and turned.geometry and not turned.geometry.origin):
        reference, turned = _centred(reference, turned, notes, doubts)
    doubts += _tables_in_patient(reference, turned)
    reference, prediction = (
        completed(reference, turned, notes, "reference"),
        completed(turned, reference, notes, "prediction"),
    )
    reference = with_origin(reference, prediction, doubts, "reference")
    prediction = with_origin(prediction, reference, doubts, "prediction")
    if reference.shape == prediction.shape and geometry_of(reference).is_one_grid(
        geometry_of(prediction), reference.shape
    ):
        widths = geometry_of(reference).widths or geometry_of(prediction).widths
        shared = replace(geometry_of(reference), widths=widths)
        return reference.replace(geometry=shared), prediction.replace(geometry=shared)
    return reference, prediction


def _tables_in_patient(reference: Image, prediction: Image) -> Iterator[Finding]:
    """Say along which of a patient's axes the positions of a plane are taken to lie."""
    for role, side, other in (("reference", reference, prediction), ("prediction", prediction, reference)):
        own, directions = side.geometry, other.geometry and other.geometry.directions
        if own and own.is_listed and not own.directions and directions and own.axes == len(directions) == 2:
            rows, columns = _axis_letters(other)
            message = (
                f"The {role}'s positions were taken to be the patient's: {columns} from column to column, "
                f"and {rows} from row to row. If they have another zero or direction, give that dose first, "
                "and place it with " + option("plane") + " and " + option("at") + "."
            )
            yield Finding("origin-assumed", "warning", message)


def assumed_origins(reference: Image, prediction: Image) -> Iterator[Finding]:
    """Say where a reader has chosen a dose's origin, unless both doses are on one grid."""
    for role, side in (("reference", reference), ("prediction", prediction)):
        if geometry_of(side).is_origin_assumed and reference.geometry is not prediction.geometry:
            message = (
                f"The {role}'s file does not say where it lies. Its x and y were taken from its centre, and "
                "its z from its first face. If that is wrong, pass " + option(f"{role}_origin") + "."
            )
            yield Finding("origin-assumed", "warning", message)


def _under_detectors(
    detectors: Image,
    plane: Image,
    notes: list[str],
    doubts: list[Finding],
    has_origin: bool,
    from_centres: bool,
) -> Image:
    """Complete what a plane says of its place, against detectors that have an x and a y."""
    own = geometry_of(detectors)
    x, y = np.transpose(own.points or ())
    ends = [np.unique([along.min(), along.max()]) for along in (y, x)]
    if own.surface or has_origin:  # an instrument's rows run from the top, and an origin may be at the top
        ends[0] = ends[0][::-1]
    outline = Image(np.zeros(list(map(len, ends))), coordinates=ends)
    outline = outline.replace(geometry=replace(geometry_of(outline), surface=own.surface))
    if has_origin:
        return _running_over(plane, outline, doubts)
    if from_centres:
        return _centred(outline, plane, notes, doubts)[1]
    return with_origin(plane, outline, doubts, "prediction")


def _beside(side: Image, other: Image, doubts: list[Finding], is_origin_given: bool) -> Image:
    """Bring a dose into the kind of coordinates that the other has."""
    own, others = side.geometry, other.geometry
    if not (own and others) or own.directions or own.surface or not others.spacing:
        return side
    if others.directions:  # an assumed origin has no meaning in a patient's coordinates
        return without_assumed_origin(side)
    if len(side.shape) != len(other.shape):
        return side
    if own.origin and is_origin_given:
        return _running_over(side, in_order_of(other, side), doubts)
    if not is_portal(other):
        return side
    if own.origin:
        return side if side.axes.strip(UNNAMED) else side.with_axes("YX")
    return _running_as(side, in_order_of(other, side))


def _running_as(side: Image, other: Image, axes: Container[int] = range(3)) -> Image:
    """Let the positions of an array fall along each of these axes along which those of another dose fall."""
    own = side.geometry
    if own is None or own.spacing is None or own.uneven:
        return side
    pairs = zip(own.offsets(side.shape), geometry_of(other).offsets(other.shape), strict=True)
    uneven = tuple(
        tuple((-offsets).tolist()) if others[-1] < 0 and axis in axes else None
        for axis, (offsets, others) in enumerate(pairs)
    )
    return side.replace(geometry=replace(own, uneven=uneven)) if any(uneven) else side


def _running_over(side: Image, other: Image, doubts: list[Finding]) -> Image:
    """Let an array run from its origin over another dose, whose positions may fall along some axes.

    If it would lie within that dose either way, it runs as an instrument's rows do, and otherwise it rises.
    """
    own, others = side.geometry, geometry_of(other)
    if not (own and own.spacing and own.origin and others.origin) or own.uneven:
        return side
    falling = []
    for axis, span in enumerate(others.offsets(other.shape)):
        start, length = own.origin[axis] - others.origin[axis], own.offsets(side.shape)[axis][-1]
        if span[-1] >= 0 or not length:
            continue
        below, at, above = np.clip([start - length, start, start + length], span[-1], 0)
        is_open = abs((at - below) - (above - at)) <= TOLERANCE_MM
        if others.surface if is_open else at - below > above - at:
            falling.append(axis)
        if is_open:
            message = (
                f"The positions of the array were taken to {'decrease' if others.surface else 'increase'} "
                f"from its origin along its axis {axis}, but either direction would fit. If that is wrong, "
                "reverse it along that axis, and give the origin of what is then its first sample."
            )
            doubts.append(Finding("direction-assumed", "warning", message))
    return _running_as(side, other, falling)


def _centred(
    reference: Image, prediction: Image, notes: list[str], doubts: list[Finding]
) -> tuple[Image, Image]:
    """Put the centre of a dose that has no origin on that of the other, unless they share a grid."""
    first, second = reference.geometry, prediction.geometry
    if not (first and first.spacing and second and second.spacing) or first.axes != second.axes:
        return reference, prediction
    if first.origin and second.origin:
        return reference, prediction
    may_share_grid = first.directions or second.directions or not (first.origin or second.origin)
    if may_share_grid and reference.shape == prediction.shape and first.is_one_grid(second, reference.shape):
        return reference, prediction
    role = "prediction" if first.origin else "reference"
    notes.append(
        f"the {role} has no origin: its centre put on the other dose's, and the shift taken from there"
    )
    message = (
        f"The {role} has no origin, so the alignment starts from the centres of the two doses. The shift "
        "does not show whether the dose was delivered in the right place. To check that, pass "
        + option(f"{role}_origin")
        + ("." if first.origin or second.origin else " and " + option("prediction_origin") + ".")
    )
    doubts.append(Finding("centred", "note", message))
    if first.origin:
        return reference, _centred_on(prediction, reference)
    if not second.origin:
        prediction = prediction.replace(geometry=replace(second, origin=(0.0,) * second.axes))
    return _centred_on(reference, prediction), prediction


def _centred_on(side: Image, other: Image) -> Image:
    placed = geometry_of(_running_as(side, other)).completed_by(other.geometry)
    shift = _centre(geometry_of(other), other.shape) - _centre(placed, side.shape)
    return side.replace(geometry=placed.moved(shift))


def _centre(geometry: Geometry, shape: tuple[int, ...]) -> Array:
    corners = [0] * len(shape), [size - 1 for size in shape]
    return np.asarray(np.mean([geometry.position_of(corner) for corner in corners], axis=0))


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
    is_placed = others.directions or is_portal(other)
    if (
        own.origin is None
        and is_placed
        and not (is_alike and geometry_of(side).is_one_grid(others, side.shape))
    ):
        raise InputError(
            f"{side.name} is on another grid than {other.name}, and has no origin. Pass "
            + option(f"{role}_origin")
            + f": the centre of its first voxel in mm, in the order {', '.join(_axis_letters(other))}. "
            + "Or pass "
            + option("align")
            + ", which starts from their centres and finds the best fit. Neither option turns it, so its "
            "axes must run as those of the other dose do."
        )
    if own.origin is None and others.origin is None and not is_alike and role == "prediction":
        notes.append("no origins given: the first voxels taken to coincide")
    if own.origin and others.directions:
        notes.append(f"the {role}'s positions taken to be the patient's")
    return side.replace(geometry=geometry_of(side).completed_by(others) if is_placed else own)


def _axis_letters(image: Image) -> list[str]:
    """List the letters of the axes along which a placed dose runs, as z and x for a coronal plane."""
    directions = geometry_of(image).directions
    if not directions:
        return list(image.axes.lower())
    return ["xyz"[axis] for axis in np.abs(directions).argmax(axis=1)]


def with_origin(side: Image, other: Image, doubts: list[Finding], role: str) -> Image:
    """Put a dose at 0 if only the other has an origin, so that gamma and the errors see one placement."""
    own, others = geometry_of(side), geometry_of(other)
    if own.origin or own.directions or not any(others.origin or ()):
        return side
    message = (
        f"The {role} has no origin, and was put at 0, though the other dose starts at "
        f"({', '.join(map(number, others.origin or ()))}) mm. If that is wrong, pass "
        + option(f"{role}_origin")
        + ", or find its place with "
        + option("align")
        + "."
    )
    doubts.append(Finding("origin-assumed", "warning", message))
    return side.replace(geometry=replace(own, origin=(0.0,) * own.axes))
