"""Bring a baseline and its output to one form and scale, or name the change that prevents it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from imgmetrics._core.advice import option
from imgmetrics._core.arrays import Array, float_type
from imgmetrics._core.axes import UNNAMED, merge_axes, order_by_name, spatial_indices
from imgmetrics._core.image import Image
from imgmetrics._core.options import DEFAULTS, ResolvedOptions
from imgmetrics._core.source import Source, as_whole
from imgmetrics._core.tensors import as_floats
from imgmetrics._core.text import dimensions
from imgmetrics._core.views import Computed
from imgmetrics._engine import backend
from imgmetrics._inputs.axes import apply_axis_options, match_dimensions, name_axes, shape_and_axes
from imgmetrics._inputs.channels import as_grey, has_alpha, is_grey, is_opaque, without_alpha
from imgmetrics._inputs.data_range import MEASURED_RULES, DataRange
from imgmetrics._inputs.meaning import interpret
from imgmetrics._inputs.opening import Inputs
from imgmetrics._inputs.prepare import Pairs
from imgmetrics._inputs.selection import take_channels
from imgmetrics.testing.ignored import counted_mask
from imgmetrics.testing.tolerance import Tolerance


def in_one_form(reference: Image, prediction: Image, meaning: ResolvedOptions) -> tuple[Image, Image]:
    """Apply the options that say how to read the images, and give both the same axes if possible."""
    are_arrays = reference.is_bare and prediction.is_bare  # before any option names their axes
    reference, prediction = interpret(reference, meaning), interpret(prediction, meaning)
    reference, prediction = _as_a_slice(reference, prediction), _as_a_slice(prediction, reference)
    prediction = match_dimensions(prediction, reference)
    reference, prediction = apply_axis_options([reference, prediction], meaning)
    reference, prediction = name_axes(reference, prediction, DEFAULTS)
    if not are_arrays:  # a file format may add or drop channels, but two arrays must have the same ones
        reference, prediction = _without_redundant_channels(reference, prediction)
    return _in_one_order(reference, prediction)


def _as_a_slice(image: Image, other: Image) -> Image:
    """Drop the axis of length 1 that NIfTI needs to place a single slice, and DICOM does not."""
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
    """Remove what may differ: the full scale with `prediction_range`, and alpha with `background`."""
    if meaning.prediction_range is not None:
        reference, prediction = (side.replace(white=None) for side in (reference, prediction))
    if meaning.background is not None:
        reference, prediction = (
            without_alpha(side).replace(is_premultiplied=False) for side in (reference, prediction)
        )
    return _in_one_order(reference, prediction)


def _without_redundant_channels(reference: Image, prediction: Image) -> tuple[Image, Image]:
    """Drop opaque alpha and reduce three equal channels to grey, as a file optimiser does."""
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
    """Describe a change of shape, type or axes, or return None if there is none."""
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


def changes_values(meaning: ResolvedOptions) -> bool:
    return meaning.prediction_range is not None or meaning.background is not None or meaning.is_clipping


def samples_of(image: Image) -> Image:
    """Return the image with only the metadata that is needed to read its samples."""
    kept = "name", "no_data", "is_bare", "channel_names", "white", "is_premultiplied"
    return Image.declared(image.source, image.axes, **{name: getattr(image, name) for name in kept})


@backend.deferred()
def prepared(
    sides: tuple[Image, Image], forms: tuple[Image, Image], tolerance: Tolerance, options: ResolvedOptions
) -> tuple[Image, Image, list[DataRange]]:
    """Apply `prediction_range`, `background` and clipping in the same way as the metrics do.

    `sides` come from `in_one_form`, and `forms` from `as_compared`. Return the `forms` with the converted
    values of the `sides`, and the data ranges: one for the pair, or one for each image of a batch.
    """
    meaning = tolerance.meaning.replace(axes=None, orientation=None)  # these are already applied
    mask = None
    if (
        meaning.background is not None
        and (counts := counted_mask(*forms, replace(tolerance, ignore=()))) is not None
    ):
        mask = Image.declared(counts, forms[0].axes, name="the mask")
    inputs = Inputs(samples_of(sides[0]), samples_of(sides[1]), mask)
    if "N" in forms[0].axes and meaning.data_range in MEASURED_RULES:
        inputs = inputs.in_memory("Giving each image of a batch its own range", options)
    route = Pairs(
        inputs,
        meaning.replace(scale="stored", threads=options.threads),
        needs_range=any(metric.needs_range for metric in tolerance.metrics),
    )
    pairs = list(route.batches(route.survey))
    sources = [pairs[0].sources.reference, pairs[0].sources.prediction]
    if route.batch_axis is not None and pairs[0].batch_axis is None:
        sources = [
            _stacked(parts, route.batch_axis).reshape(forms[0].shape)
            for parts in zip(
                *((pair.sources.reference, pair.sources.prediction) for pair in pairs), strict=True
            )
        ]
    if sources[0].dtype != sources[1].dtype:
        sources = [Computed(source, as_floats, float_type(source.dtype)) for source in sources]
    reference, prediction = (
        form.replace(source=source, no_data=None) for form, source in zip(forms, sources, strict=True)
    )
    return reference, prediction, [pair.data_range for pair in pairs]


def _stacked(images: Sequence[Source], axis: int) -> Array:
    arrays = list(map(as_whole, images))
    stacked: Array = (np.ma if any(map(np.ma.is_masked, arrays)) else np).stack(arrays, axis)
    return stacked
