"""Bring two encodings of one picture to one form, and name any other change of shape or type."""

from __future__ import annotations

from imgmetrics._core.advice import option
from imgmetrics._core.axes import UNNAMED, merge_axes, order_by_name, spatial_indices
from imgmetrics._core.image import Image
from imgmetrics._core.options import DEFAULTS, ResolvedOptions
from imgmetrics._core.text import dimensions
from imgmetrics._inputs.axes import apply_axis_options, match_dimensions, name_axes, shape_and_axes
from imgmetrics._inputs.channels import as_grey, has_alpha, is_grey, is_opaque, without_alpha
from imgmetrics._inputs.meaning import interpret
from imgmetrics._inputs.selection import take_channels


def in_one_form(reference: Image, prediction: Image, meaning: ResolvedOptions) -> tuple[Image, Image]:
    are_arrays = reference.is_bare and prediction.is_bare  # before any option names their axes
    reference, prediction = interpret(reference, meaning), interpret(prediction, meaning)
    reference, prediction = _as_a_slice(reference, prediction), _as_a_slice(prediction, reference)
    prediction = match_dimensions(prediction, reference)
    reference, prediction = apply_axis_options([reference, prediction], meaning)
    reference, prediction = name_axes(reference, prediction, DEFAULTS)
    if not are_arrays:  # a change in the shape of arrays is the program's own
        reference, prediction = _without_idle_channels(reference, prediction)
    return _in_one_order(reference, prediction)


def _as_a_slice(image: Image, other: Image) -> Image:
    """NIfTI needs a third axis to place a slice in the patient, where DICOM needs none."""
    if not (image.geometry and other.geometry and image.geometry.axes > other.geometry.axes):
        return image
    thin = [axis for axis in spatial_indices(image.axes) if image.shape[axis] == 1]
    return image.drop_axes(thin) if len(thin) == image.geometry.axes - other.geometry.axes else image


def _in_one_order(reference: Image, prediction: Image) -> tuple[Image, Image]:
    order = order_by_name(prediction.axes, reference.axes)
    if order is None or tuple(prediction.shape[axis] for axis in order) != reference.shape:
        return reference, prediction
    prediction = prediction.transpose(order)
    axes = merge_axes(reference.axes, prediction.axes) or reference.axes
    return reference.with_axes(axes), prediction.with_axes(axes)


def as_compared(reference: Image, prediction: Image, meaning: ResolvedOptions) -> tuple[Image, Image]:
    """Leave out what `prediction_range` and `background` let differ: the full scale, and alpha."""
    if meaning.prediction_range is not None:
        reference, prediction = (side.replace(white=None) for side in (reference, prediction))
    if meaning.background is not None:
        reference, prediction = (
            without_alpha(side).replace(is_premultiplied=False) for side in (reference, prediction)
        )
    return _in_one_order(reference, prediction)


def _without_idle_channels(reference: Image, prediction: Image) -> tuple[Image, Image]:
    """An optimiser drops opaque alpha, and stores three equal channels as grey."""
    if all(is_opaque(side) for side in (reference, prediction) if has_alpha(side)):
        reference, prediction = without_alpha(reference), without_alpha(prediction)
    fewer, more = sorted((reference, prediction), key=lambda side: side.channels)
    is_grey_form = fewer.channels == 1 or (fewer.channels == 2 and has_alpha(fewer))
    if not (is_grey_form and more.channels == fewer.channels + 2 and is_grey(without_alpha(more))):
        return reference, prediction
    if fewer.channels == 1:
        return as_grey(reference), as_grey(prediction)
    reduced = more.replace(
        source=take_channels(more.source, more.axes.index("C"), [0, 3]), channel_names=fewer.channel_names
    )
    return (fewer, reduced) if fewer is reference else (reduced, fewer)


def changed_form(reference: Image, prediction: Image, meaning: ResolvedOptions) -> str | None:
    change = _change(reference, prediction, is_mapped=meaning.prediction_range is not None)
    if change is None:
        return None
    message = (
        f"The {change} changed: {_form(reference)} became {_form(prediction)}. No tolerance allows that."
    )
    kinds, counts = {reference.dtype.kind, prediction.dtype.kind}, {reference.channels, prediction.channels}
    if change == "type" and kinds in ({"u", "f"}, {"i", "f"}):
        return (
            message
            + " If the output is meant to be on another scale, give its black and white as "
            + option("prediction_range")
            + "."
        )
    lacks_alpha = has_alpha(reference) != has_alpha(prediction) and counts in ({1, 2}, {3, 4})
    if change == "number of channels" and lacks_alpha:
        return (
            message
            + " To compare both as they are shown on white or black, pass "
            + option("background")
            + "."
        )
    return message


def _change(reference: Image, prediction: Image, *, is_mapped: bool) -> str | None:
    if reference.shape != prediction.shape:
        if reference.pixel_shape == prediction.pixel_shape:
            return "number of channels"
        if sorted(reference.shape) == sorted(prediction.shape):
            return "size or order of the axes" if len(reference.shape) > 2 else "size"
        return "number of pages" if reference.pixel_shape[-2:] == prediction.pixel_shape[-2:] else "size"
    if reference.dtype.name != prediction.dtype.name and not is_mapped:
        return "type"
    if reference.axes != prediction.axes:
        return (
            "meaning of the axes"
            if reference.axis("C") == prediction.axis("C")
            else "meaning of the channels"
        )
    return None


def _form(image: Image) -> str:
    size = dimensions(image.shape)
    if image.channel_names:
        return f"{size} {image.dtype.name} ({', '.join(image.channel_names)})"
    axes = shape_and_axes(image).removeprefix(size) if image.axes.strip(UNNAMED + "YX") else ""
    return f"{size} {image.dtype.name}{axes}"
