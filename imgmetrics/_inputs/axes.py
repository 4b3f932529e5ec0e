"""The rules for axes: name those of each side, match labelled dimensions, and catch a reversed order."""

from collections.abc import Iterator, Sequence

import numpy as np

from imgmetrics._core.advice import option, quoted
from imgmetrics._core.arrays import Array, axis_index
from imgmetrics._core.axes import PANDAS_DIMENSIONS, UNNAMED, has_plane, merge_axes, spatial_indices
from imgmetrics._core.elementwise import ratio
from imgmetrics._core.errors import InputError
from imgmetrics._core.image import Image
from imgmetrics._core.options import ResolvedOptions
from imgmetrics._core.sources import Sources
from imgmetrics._core.text import dimensions, percentage, some
from imgmetrics._core.views import arranged, flipped
from imgmetrics._engine.reduce import moments_of

COLOUR_LENGTHS = 3, 4


def name_axes(reference: Image, prediction: Image, options: ResolvedOptions) -> tuple[Image, Image]:
    """Name the axes that the options have left unnamed, from the other side or by their length."""
    if reference.shape == prediction.shape or options.crop == "square":
        reference, prediction = adopt_axes(reference, prediction), adopt_axes(prediction, reference)
    if options.channel_axis == "auto":
        return with_colour_axis(reference), with_colour_axis(prediction)
    return reference, prediction


def apply_axis_options(images: Sequence[Image], options: ResolvedOptions) -> Sequence[Image]:
    """Apply `axes`, `channel_axis` and `batch_axis`."""
    if options.axes is not None:
        named = [_named_by_option(image, options) for image in images]
        if not any(named):
            found = " and ".join(f"{image.name} is {shape_and_axes(image)}" for image in images)
            raise InputError(
                quoted("axes", options.axes)
                + f" fits no input: {found}. Give one letter for each axis of an array. A file that names "
                "its axes needs none."
            )
        images = [new or image for new, image in zip(named, images, strict=True)]
    if options.channel_axis not in (None, "auto"):
        images = list(_with_letter(images, "C", options.channel_axis))
    if options.batch_axis is not None:
        images = list(_with_letter(images, "N", options.batch_axis))
    return images


def adopt_axes(image: Image, other: Image) -> Image:
    """Give a bare array the other side's names for its axes."""
    axes = merge_axes(image.axes, other.axes) if image.is_bare and not other.is_bare else None
    return image if axes is None else image.replace(axes=axes, is_bare=False)


def with_colour_axis(image: Image) -> Image:
    """Take the last axis of a bare array as colour, if it has that length."""
    axes = image.axes
    is_open = image.is_bare and axes[-1] == UNNAMED and "C" not in axes
    if is_open and image.source.shape[-1] in COLOUR_LENGTHS and len(axes) - ("N" in axes) >= 3:
        return image.replace(axes=axes[:-1] + "C")
    return image


def shape_and_axes(image: Image) -> str:
    if UNNAMED not in image.axes:
        return f"{dimensions(image.shape)} ({image.axes})"
    named = [f"{letter} on axis {axis}" for axis, letter in enumerate(image.axes) if letter != UNNAMED]
    return dimensions(image.shape) + (f" ({', '.join(named)})" if named else "")


def _named_by_option(image: Image, options: ResolvedOptions) -> Image | None:
    """Return the image with its axes named by the option `axes`, or None if that cannot describe it."""
    axes = _letters_for(image, options)
    if axes is None:
        return None
    if image.is_bare or merge_axes(image.axes, axes):
        return image.with_axes(axes).replace(is_bare=False)
    if sorted(image.axes) == sorted(axes):  # the file knows its own order
        return image
    fixed = "YXC" if image.channel_names else "YX"
    # Files often call their pages by the wrong name.
    if has_plane(image.axes) and all(image.axes.find(letter) == axes.find(letter) for letter in fixed):
        return image.with_axes(axes)
    return None


def _letters_for(image: Image, options: ResolvedOptions) -> str | None:
    axes = options.axes or ""
    ndim = len(image.axes)
    if options.batch_axis is not None and "N" not in axes and len(axes) == ndim - 1:
        at = axis_index(options.batch_axis, ndim, "batch_axis", image.name)
        axes = f"{axes[:at]}N{axes[at:]}"
    if len(axes) != ndim:
        return None
    batch_axis = "auto" if options.batch_axis is None else options.batch_axis
    for letter, name, index in (("C", "channel_axis", options.channel_axis), ("N", "batch_axis", batch_axis)):
        if index != "auto" and axes.find(letter) != (
            -1 if index is None else axis_index(index, ndim, name, image.name)
        ):
            raise InputError(
                quoted("axes", options.axes)
                + " and "
                + quoted(name, index)
                + f" disagree on where {letter} is. Name every axis in "
                + option("axes")
                + " alone."
            )
    return axes


def _with_letter(images: Sequence[Image], letter: str, index: int) -> Iterator[Image]:
    """Name one axis. If the first image had a name for it, the others' axis of that name is meant."""
    keyword, replaced = "channel_axis" if letter == "C" else "batch_axis", UNNAMED
    for image in images:
        axes = image.axes
        if letter == "C" and ("C" in axes or not (image.is_bare or len(axes) >= 3)):
            yield image
            continue
        if replaced != UNNAMED and replaced in axes:
            axis = axes.index(replaced)
        else:
            axis = axis_index(index, len(axes), keyword, image.name)
        if axes[axis] == "C":
            raise InputError(
                quoted(keyword, index)
                + " is the channel axis. Use "
                + option("per_channel", True)
                + " to score channels apart."
            )
        if letter in axes and axes[axis] != letter:
            raise InputError(
                quoted(keyword, index) + f" is not the batch axis of {image.name}, whose axes are {axes}."
            )
        replaced = axes[axis]
        yield image.with_axes(f"{axes[:axis]}{letter}{axes[axis + 1 :]}")


def match_dimensions(image: Image, reference: Image) -> Image:
    """Order an image's dimensions as the reference's, and reverse those whose labels run the other way."""
    if not image.dimensions or not reference.dimensions:
        return image
    own, wanted = ([dimension.name for dimension in each.dimensions or ()] for each in (image, reference))
    shared = [name for name in wanted if name and name in own]
    if len(own) == len(wanted):
        others = iter(axis for axis, name in enumerate(own) if name not in shared)
        image = image.transpose([own.index(name) if name in shared else next(others) for name in wanted])
    else:
        moved = iter(map(own.index, shared))
        image = image.transpose([next(moved) if name in shared else axis for axis, name in enumerate(own)])
    labels_by_name = dict(reference.dimensions)
    for axis, (name, labels) in enumerate(image.dimensions or ()):
        goal = labels_by_name.get(name)
        if labels is None or goal is None or len(labels) != len(goal) or _are_equal(labels, goal):
            continue
        if name not in PANDAS_DIMENSIONS and _are_equal(labels[::-1], goal):
            turned = tuple(
                each._replace(labels=labels[::-1]) if each.name == name else each
                for each in image.dimensions or ()
            )
            image = image.replace(source=flipped(image.source, [axis]), dimensions=turned)
        elif set(labels.tolist()) == set(goal.tolist()):
            first, second = (some(list(map(str, each))) for each in (goal, labels))
            remedy = "[reference.columns]" if name == "columns" else ".reindex_like(reference)"
            raise InputError(
                f"{reference.name} has the {name} {first}, but {image.name} has them in the order {second}. "
                f"Reorder it with {remedy}."
            )
    return image


def differing_dimension(first: Image, second: Image) -> str | None:
    """Return the name of a dimension whose numeric labels differ."""
    others = dict(second.dimensions or ())
    for name, labels in first.dimensions or ():
        goal = others.get(name)
        is_numeric = (
            labels is not None and goal is not None and {labels.dtype.kind, goal.dtype.kind} <= set("uif")
        )
        if is_numeric and name not in PANDAS_DIMENSIONS and not _are_equal(labels, goal):  # type: ignore[arg-type]
            return name
    return None


def _are_equal(first: Array, second: Array) -> bool:
    if (
        len(first) == len(second) and first.dtype.kind == "f" and second.dtype.kind == "f"
    ):  # one may have been stored as float32
        return bool(np.allclose(first, second, rtol=0, atol=np.ptp(second) / len(second) / 20))
    return bool(np.array_equal(first, second))


_REMAINING = 0.5


def is_order_assumed(image: Image, other: Image) -> bool:
    """Tell whether an image is taken to run as a medical file does, for want of names."""
    is_placed = image.geometry and image.geometry.directions
    return (
        other.is_medical
        and not is_placed
        and all(image.axes[axis] == UNNAMED for axis in spatial_indices(image.axes))
    )


def reversed_axes(axes: str) -> list[int]:
    """Return the order that reverses the spatial axes, and leaves the others in place."""
    spatial = spatial_indices(axes)
    moves = dict(zip(spatial, reversed(spatial), strict=True))
    return [moves.get(axis, axis) for axis in range(len(axes))]


def check_axis_order(medical: Image, array: Image, threads: int | None) -> None:
    """Refuse a pair of one shape if reversing the array's axes would remove most of the error."""
    order = reversed_axes(medical.axes)
    turned = arranged(array.values, order)
    if turned.shape != medical.shape or len(medical.spatial_axes) < 2:
        return
    before, after = (moments_of(Sources(medical.values, each), threads) for each in (array.values, turned))
    if not before.samples or not after.samples:
        return
    remaining = ratio(after.squared_sum / after.samples, before.squared_sum / before.samples)
    if not remaining < _REMAINING and medical.dtype.kind != array.dtype.kind:  # their scales may differ too
        is_exact = before.unfitted_sum <= 1e-9 * before.m2
        remaining = (
            1.0 if is_exact else (after.unfitted_sum / after.samples) / (before.unfitted_sum / before.samples)
        )
    if remaining < _REMAINING:
        raise InputError(
            f"{array.name} does not name its axes, and reversing them would remove "
            f"{percentage(1 - remaining)} of its squared error against {medical.name}. Pass "
            + option("axes", "".join(medical.axes[axis] for axis in order))
            + " if it is stored that way, or "
            + option("axes", medical.axes)
            + " if it runs as the file does."
        )
