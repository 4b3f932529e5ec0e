"""Decide where each dose, and the mask, lie in space."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from imgmetrics.core.arrays import Array
from imgmetrics.core.errors import InputError
from imgmetrics.core.finding import Finding
from imgmetrics.core.geometry import TOLERANCE_MM, Geometry, Millimetres
from imgmetrics.core.source import as_whole
from imgmetrics.core.text import dimensions, number
from imgmetrics.inputs.grids import aligned, check_same_grid
from imgmetrics.inputs.masks import mask_source, plain_mask
from imgmetrics.inputs.options import check_positive
from imgmetrics.inputs.prepare import Inputs
from imgmetrics.inputs.side import Side


def placed(
    side: Side, spacing: Millimetres | None, origin: Millimetres | None = None, factor: float | None = None
) -> Side:
    """Give a side as floats of up to three axes, without channels, and with the geometry given for it."""
    if side.channel_names or (side.says_axes and side.channels > 1) or side.pixels.dtype.kind == "c":
        raise InputError(
            f"{side.name} has channels or complex values, so it is not a dose. Pass one real value for each "
            "voxel."
        )
    if side.pixels.ndim > 3:
        side = side.without_axes(
            [axis for axis, size in enumerate(side.pixels.shape) if size == 1][: side.pixels.ndim - 3]
        )
    if side.pixels.ndim > 3:
        raise InputError(
            f"{side.name} is {dimensions(side.pixels.shape)}, but a dose has at most three axes. Pass one "
            "dose."
        )
    pixels = side.pixels if side.pixels.dtype in (np.float32, np.float64) else side.pixels.astype(np.float64)
    pixels = np.asarray(np.ma.filled(pixels, np.nan))
    if factor is not None:
        check_positive("A dose's factor", factor)
        pixels = pixels * np.float64(factor)
    own, given = (
        side.geometry,
        Geometry.of(spacing, origin, pixels.ndim)
        if side.geometry is None or not side.geometry.spacing or origin is not None
        else None,
    )
    if own and own.origin and origin is not None:
        raise InputError(f"{side.name} has an origin of its own. Leave out the one that was given for it.")
    return replace(
        side,
        source=pixels,
        channel_axis=None,
        says_axes=True,
        geometry=own.completed_by(given) if own else given,
    )


def geometry_of(side: Side) -> Geometry:
    if side.geometry is None or side.geometry.spacing is None:
        raise InputError(
            f"{side.name} has no voxel spacing, which is never guessed. Give it in mm, as in spacing=2.5, "
            "or one for each axis."
        )
    return side.geometry


def check_spacing_is_used(inputs: Inputs, spacing: Millimetres | None) -> None:
    own = [side.geometry and side.geometry.spacing for side in (inputs.reference, inputs.prediction)]
    if spacing is not None and own[0] and own[1]:
        given = Geometry.of(spacing, None, len(own[0]))
        if given and not np.allclose(given.spacing or (), own[0], rtol=0, atol=TOLERANCE_MM):
            raise InputError(
                f"Both doses have their own spacing, and the reference's is {own[0]}. Leave out the spacing."
            )


def completed(side: Side, other: Side, notes: list[str], role: str) -> Side:
    """Let a dose that does not say where it is lie on the other's grid, if it has that grid's shape."""
    own, others = side.geometry or Geometry(None, None), other.geometry
    is_alike = side.pixels.shape == other.pixels.shape
    if others is None or others.spacing is None or own.directions:
        geometry_of(side)
        return side
    if side.pixels.ndim != other.pixels.ndim:
        raise InputError(
            f"{side.name} is {dimensions(side.pixels.shape)} but {other.name} is "
            f"{dimensions(other.pixels.shape)}. To place a "
            "plane in a volume, give it three axes, one of length 1, and an origin."
        )
    if own.spacing is None and is_alike:
        notes.append(f"the {role} taken to lie on the other dose's grid")
        return replace(
            side,
            geometry=replace(others, frame_of_reference=None)
            if own.origin is None
            else own.completed_by(others),
        )
    geometry_of(side)
    if (
        own.origin is None
        and others.directions
        and not (is_alike and geometry_of(side).distance_mm(others, side.pixels.shape) <= TOLERANCE_MM)
    ):
        raise InputError(
            f"{side.name} is on another grid than {other.name}, and has no origin. Pass {role}_origin, in mm."
        )
    if own.origin is None and others.origin is None and not is_alike and role == "prediction":
        notes.append("no origins given: the first voxels taken to coincide")
    return replace(side, geometry=geometry_of(side).completed_by(others) if others.directions else own)


def with_origin(side: Side, other: Side, doubts: list[Finding], role: str) -> Side:
    """Put a dose at 0 if only the other has an origin, so that gamma and the errors see one placement."""
    own, others = geometry_of(side), geometry_of(other)
    if own.origin or own.directions or not any(others.origin or ()):
        return side
    message = (
        f"The {role} has no origin, and was put at 0, though the other dose starts at "
        f"({', '.join(map(number, others.origin or ()))}) mm. If that is wrong, pass {role}_origin."
    )
    doubts.append(Finding("origin-assumed", "warning", message))
    return replace(side, geometry=replace(own, origin=(0.0,) * own.axes))


def mask_on(mask: Side | None, reference: Side) -> Array | None:
    if mask is None:
        return None
    mask = aligned(plain_mask(mask), reference)
    values = as_whole(mask_source(mask, reference.pixels.shape, None))
    check_same_grid(reference, mask)
    return values if values.view(np.uint8).max() <= 1 else values.view(np.uint8) != 0
