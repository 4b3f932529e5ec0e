"""Choose the channels to compare, and bring two sides to one shape where that changes no value."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from imgmetrics._core.advice import one_of, option, quoted
from imgmetrics._core.arrays import is_whole_number
from imgmetrics._core.axes import UNNAMED, Dimension, merge_axes, order_by_name
from imgmetrics._core.declarations import CMYK, GREY_ALPHA, RGB, RGBA
from imgmetrics._core.errors import InputError
from imgmetrics._core.image import Image
from imgmetrics._core.source import Source, along, whole
from imgmetrics._core.text import choices, counted, dimensions
from imgmetrics._core.views import Computed, arranged, repeated, window
from imgmetrics._inputs.alpha import alpha_advice
from imgmetrics._inputs.axes import is_order_assumed, reversed_axes
from imgmetrics._inputs.channels import (
    BRIGHTNESS,
    as_grey,
    drop_opaque_alpha,
    first_channels,
    has_alpha,
    is_grey,
    is_opaque,
    without_alpha,
)


class Selection(NamedTuple):
    """The channels to compare. They are taken after the scale, which the whole values tell."""

    labels: tuple[str, ...] | None = None
    indices: list[int] | None = None
    brightness: str | None = None
    is_grey: tuple[bool, bool] = (False, False)
    """Which sides were grey before they were repeated to match the other's colour."""

    @property
    def needs_white(self) -> bool:
        return self.brightness is not None and BRIGHTNESS[self.brightness].needs_white

    def shape_of(self, image: Image) -> tuple[int, ...]:
        count = 1 if self.brightness else len(self.indices or range(image.channels))
        return tuple(
            count if letter == "C" else size for size, letter in zip(image.shape, image.axes, strict=True)
        )


def select_channels(
    reference: Image, prediction: Image, channels: Any, notes: list[str]
) -> tuple[Image, Image, Selection]:
    """Reconcile the sides as far as the chosen channels need."""
    if channels is not None:
        if not isinstance(channels, str) or channels not in ("rgb", *BRIGHTNESS):
            return _by_index(reference, prediction, _indices(channels), notes)
        reference, prediction = _colour(reference, channels), _colour(prediction, channels)
        if channels != "rgb" and reference.channels + prediction.channels > 2:
            is_grey = reference.channels == 1, prediction.channels == 1
            reference, prediction = reconcile(_as_colour(reference), _as_colour(prediction), notes)
            return reference, prediction, Selection((channels,), None, channels, is_grey)
    reference, prediction = reconcile(reference, prediction, notes)
    return reference, prediction, Selection(reference.channel_names)


def _colour(image: Image, channels: str) -> Image:
    """Keep red, green and blue; a grey image stays as it is."""
    image = without_alpha(image)
    if image.channels == 1 and (not image.is_bare or "C" in image.axes or len(image.spatial_axes) <= 2):
        return image
    if image.channels != 3 or image.channel_names not in (None, RGB):
        found = ", ".join(image.channel_names or ()) or (
            image.channels if image.channels > 1 else "not known"
        )
        raise InputError(
            quoted("channels", channels)
            + f" needs RGB, RGBA or grey, but the channels of {image.name} are {found}. Name their axis with "
            + option("axes")
            + " or "
            + option("channel_axis")
            + ", or choose channels by index."
        )
    return image


def _as_colour(image: Image) -> Image:
    if image.channels > 1:
        return image
    image = as_grey(image)
    return image.replace(
        source=repeated(arranged(image.source, [*range(len(image.axes)), None]), (*image.shape, 3)),
        axes=image.axes + "C",
        dimensions=image.dimensions and (*image.dimensions, Dimension("")),
    )


def _indices(channels: Any) -> list[int]:
    indices = list(channels) if np.iterable(channels) else [channels]
    if not indices or not all(map(is_whole_number, indices)):
        raise InputError(
            option("channels")
            + f" must be {choices(['rgb', *BRIGHTNESS])} or channel indices, not {channels!r}."
        )
    return list(map(int, indices))


def _by_index(
    reference: Image, prediction: Image, indices: list[int], notes: list[str]
) -> tuple[Image, Image, Selection]:
    fewer = min(reference, prediction, key=lambda side: side.channels)
    common = fewer.channels
    # Counting from the end is ambiguous where the ends differ.
    lowest = -common if reference.channels == prediction.channels else 0
    if not all(lowest <= index < common for index in indices):
        raise InputError(
            f"The channels {indices} are out of range: {fewer.name} has {counted(common, 'channel')}. "
            "Indices start at 0, and " + option("channel_axis") + " says which axis they are on."
        )
    indices = [index % common for index in indices]
    reference, prediction = reconcile(
        first_channels(reference, common), first_channels(prediction, common), notes, keep_alpha=True
    )
    if "C" not in reference.axes:
        return reference, prediction, Selection()
    names = reference.channel_names
    return reference, prediction, Selection(tuple(names[at] if names else str(at) for at in indices), indices)


def take_channels(source: Source, axis: int, indices: list[int]) -> Source:
    first, last = min(indices), max(indices)
    spanned = window(source, along(axis, slice(first, last + 1), source.ndim))
    if indices == list(range(first, last + 1)):
        return spanned
    within: Any = (*whole(axis), [index - first for index in indices])
    return Computed(
        spanned,
        lambda block: block[within],
        source.dtype,
        axis,
        len(indices),
        is_portable=True,
    )


_KINDS = {RGB: "RGB", RGBA: "RGBA", CMYK: "CMYK", GREY_ALPHA: "grey and alpha"}
Sides = tuple[Image, Image]


def reconcile(reference: Image, prediction: Image, notes: list[str], *, keep_alpha: bool = False) -> Sides:
    """Return views of one shape and with the same axes, adding to `notes` what it took."""
    given = reference, prediction
    if (reference.channel_names or prediction.channel_names) and not keep_alpha:
        reference, prediction = _by_name(reference, prediction, notes) or given
        channels = reference.channels + prediction.channels
        reference, prediction = drop_opaque_alpha(reference, prediction)
        if reference.channels + prediction.channels < channels:
            notes.append("opaque alpha dropped")
    if matched := _by_name(reference, prediction, notes):
        return matched
    axes = len(reference.axes) + len(prediction.axes)
    reference, prediction = _squeezed(reference, prediction), _squeezed(prediction, reference)
    if len(reference.axes) + len(prediction.axes) < axes:
        notes.append("axes of length 1 dropped")
    if matched := _by_name(reference, prediction, notes):
        return matched
    coloured = [side for side in (reference, prediction) if "C" in side.axes]
    matched = _by_name(as_grey(reference), as_grey(prediction), notes) if len(coloured) == 1 else None
    if matched and is_grey(coloured[0]):
        notes.append("three equal channels read as grey")
        return matched
    raise InputError(
        f"{_described(given[1])} but {_described(given[0])}. " + _likely_cause(reference, prediction)
    )


def _by_name(reference: Image, prediction: Image, notes: list[str]) -> Sides | None:
    """Put the prediction's axes in the reference's order, and let each side name those of the other."""
    order = order_by_name(prediction.axes, reference.axes)
    names = {side.channel_names for side in (reference, prediction)} - {None}
    if order is None or len(names) > 1 or tuple(prediction.shape[axis] for axis in order) != reference.shape:
        return None
    if order != sorted(order):
        notes.append("the prediction's axes put in the reference's order")
        prediction = prediction.transpose(order)
    axes = merge_axes(reference.axes, prediction.axes) or reference.axes
    shared = {"channel_names": next(iter(names), None), "is_bare": reference.is_bare and prediction.is_bare}
    return reference.with_axes(axes).replace(**shared), prediction.with_axes(axes).replace(**shared)


def _squeezed(image: Image, other: Image) -> Image:
    """Drop the axes of length 1. A batch of one image stays a batch, if the other side is one."""
    kept = "N" if "N" in other.axes else None
    return image.drop_axes(
        [axis for axis, size in enumerate(image.shape) if size == 1 and image.axes[axis] != kept]
    )


def _described(image: Image) -> str:
    kind = _KINDS.get(image.channel_names or (), ", ".join(image.channel_names or ()))
    if image.channel_names and has_alpha(image) and not is_opaque(image):
        kind += ", partly transparent"
    if not kind and UNNAMED not in image.axes and image.axes != "YX":
        kind = image.axes
    return f"{image.name} is {dimensions(image.shape)}{f' ({kind})' if kind else ''}"


def _likely_cause(reference: Image, prediction: Image) -> str:
    first, second = reference.shape, prediction.shape
    counts = [side.shape[side.axes.index("N")] for side in (reference, prediction) if "N" in side.axes]
    if len(set(counts)) == 2:
        return (
            f"The batch has {counted(counts[0], 'reference')} and {counted(counts[1], 'prediction')}. Pass "
            "one prediction for each reference."
        )
    if reference.pixel_shape == prediction.pixel_shape and reference.channels + prediction.channels > 2:
        return _channels_cause(reference, prediction)
    if sorted(first) == sorted(second) and order_by_name(prediction.axes, reference.axes) is None:
        return (
            f"Their axes are {reference.axes} and {prediction.axes}. If they mean the same, name them with "
            + option("axes")
            + "."
        )
    for array, other in ((prediction, reference), (reference, prediction)):
        order = reversed_axes(other.axes)
        if is_order_assumed(array, other) and array.shape == tuple(other.shape[axis] for axis in order):
            axes = "".join(other.axes[axis] for axis in order)
            return f"The axes of {array.name} seem reversed. If so, pass " + option("axes", axes) + "."
    if reference.geometry and prediction.geometry:
        return "Their grids differ. `imgmetrics dose` and compare_dose compare by position."
    for last, front in ((reference, prediction), (prediction, reference)):
        *stack, rows, columns, channels = (0, 0, *last.shape)[-max(3, len(last.shape)) :]
        if channels <= 4 and (*stack, channels, rows, columns) == front.shape:
            remedy = "Move the axis with numpy.moveaxis."
            if front.is_bare and not (last.is_bare or stack):
                remedy = "Pass " + option("axes", "CHW") + "."
            return "One has channels first and the other channels last. " + remedy
    if sorted(first) == sorted(second):
        return "One seems transposed or rotated. Bring it to the other's axis order."
    smaller, larger = sorted((reference, prediction), key=lambda side: side.source.size)
    if len(larger.pixel_shape) > 2 and larger.shape[1:] in (smaller.shape, smaller.shape[1:]):
        return "One has an extra page or frame. Select the pages that correspond."
    planes = reference.pixel_shape, prediction.pixel_shape
    factors = [
        factor for factor in (2, 3, 4, 8) if tuple(size - size % factor for size in planes[0]) == planes[1]
    ]
    if factors and min(planes[1]) > 8:
        return (
            "Nothing is resized for you. If the prediction was cut to a multiple of its scale, pass "
            + one_of(option("modcrop", factor) for factor in factors)
            + "."
        )
    return "Nothing is resized, cropped or broadcast for you: bring them to one size first."


def _channels_cause(reference: Image, prediction: Image) -> str:
    counts = {reference.channels, prediction.channels}
    if len(counts) == 1:
        return (
            "Their channels or axes mean different things: convert one to the other's colour space and axes."
        )
    if has_alpha(reference) != has_alpha(prediction) and counts <= {1, 2, 3, 4}:
        return alpha_advice(*sorted((reference, prediction), key=has_alpha, reverse=True))
    if counts == {1, 3}:
        return (
            "One is colour and the other grey. Pass " + option("channels", "luma") + " to compare brightness."
        )
    return (
        "The number of channels differs. Pass their indices as "
        + option("channels")
        + " to compare those in common."
    )
