"""Reconcile harmless differences of shape, and explain the others."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from imgmetrics.core.errors import InputError
from imgmetrics.core.image import CMYK, GREY_ALPHA, RGB, RGBA
from imgmetrics.core.source import Region
from imgmetrics.core.text import dimensions
from imgmetrics.core.views import moved_axis, window
from imgmetrics.inputs.channels import as_grey, drop_opaque_alpha, has_alpha, is_grey, is_opaque
from imgmetrics.inputs.grids import aligned, check_same_grid
from imgmetrics.inputs.side import Side

_KINDS = {RGB: "RGB", RGBA: "RGBA", CMYK: "CMYK", GREY_ALPHA: "grey and alpha"}


def check_labels(reference: Any, prediction: Any) -> None:
    """Refuse xarray dimensions or DataFrame columns that are the same but in another order."""
    for labels, remedy in (("dims", ".transpose(*reference.dims)"), ("columns", "[reference.columns]")):
        first, second = (list(getattr(given, labels, ())) for given in (reference, prediction))
        if first != second and set(first) == set(second):
            raise InputError(
                f"The reference has the {labels} {first} but the prediction has {second}. Pass "
                f"prediction{remedy}."
            )


def reconcile(
    reference: Side, prediction: Side, notes: list[str], *, keep_alpha: bool = False
) -> tuple[Side, Side]:
    """Give views of one shape and channel axis, adding to `notes` what it took."""
    given = reference, prediction
    if prediction.geometry and (turned := aligned(prediction, reference)) is not prediction:
        notes.append("the prediction's axes reordered to the reference's orientation")
        prediction = turned
    if (reference.channel_names or prediction.channel_names) and not keep_alpha:
        if reference.source.shape == prediction.source.shape:
            _share_channel_axis(reference, prediction)
        reference, prediction = drop_opaque_alpha(reference, prediction)
        if (reference.channels, prediction.channels) != (given[0].channels, given[1].channels):
            notes.append("opaque alpha dropped")
    if not _fit(reference, prediction):
        squeezed = reference.squeezed(), prediction.squeezed()
        if (squeezed[0].source.ndim, squeezed[1].source.ndim) != (
            reference.source.ndim,
            prediction.source.ndim,
        ):
            notes.append("axes of length 1 dropped")
        reference, prediction = _match_channels(*squeezed, notes)
        if not _fit(reference, prediction):
            raise InputError(
                f"{_described(given[1])} but {_described(given[0])}. {_likely_cause(reference, prediction)}"
            )
    if (
        reference.channel_axis != prediction.channel_axis
        or reference.channel_names != prediction.channel_names
    ):
        _share_channel_axis(reference, prediction)
    check_same_grid(reference, prediction)
    return reference, prediction


def _fit(reference: Side, prediction: Side) -> bool:
    if reference.source.shape != prediction.source.shape:
        return False
    if not (reference.says_axes and prediction.says_axes):
        return True
    axes, names = (
        (reference.channel_axis, prediction.channel_axis),
        (reference.channel_names, prediction.channel_names),
    )
    return (None in axes or axes[0] == axes[1]) and (None in names or names[0] == names[1])


def _share_channel_axis(reference: Side, prediction: Side) -> None:
    """Let a side that names its channels speak for one that guesses or has none."""
    knowing, other = sorted(
        (reference, prediction),
        key=lambda side: (not side.says_axes, side.channel_axis is None, not side.channel_names),
    )
    if not other.says_axes or other.channel_axis in (None, knowing.channel_axis):
        other.channel_axis = knowing.channel_axis
        other.channel_names = other.channel_names or knowing.channel_names


def _match_channels(reference: Side, prediction: Side, notes: list[str]) -> tuple[Side, Side]:
    if reference.spatial_shape != prediction.spatial_shape:
        return reference, prediction
    here, there = prediction.channel_axis, reference.channel_axis
    if here is not None and there is not None and here != there:
        notes.append("the prediction's channel axis moved to the reference's")
        return reference, replace(
            prediction, source=moved_axis(prediction.source, here, there), channel_axis=there
        )
    if (here is None) != (there is None) and is_grey(prediction if there is None else reference):
        notes.append("three equal channels read as grey")
        return as_grey(reference), as_grey(prediction)
    return reference, prediction


def _described(side: Side) -> str:
    kind = _KINDS.get(side.channel_names or (), ", ".join(side.channel_names or ()))
    if side.channel_names and has_alpha(side) and not is_opaque(side):
        kind += ", partly transparent"
    return f"{side.name} is {dimensions(side.source.shape)}{f' ({kind})' if kind else ''}"


def _likely_cause(reference: Side, prediction: Side) -> str:
    first, second = reference.source.shape, prediction.source.shape
    if reference.geometry and prediction.geometry:
        return "Their grids differ. `imgmetrics dose` and compare_dose compare by position."
    if reference.spatial_shape == prediction.spatial_shape:
        counts = {reference.channels, prediction.channels}
        if len(counts) == 1:
            return "Their channels mean different things: convert one to the other's colour space."
        if has_alpha(reference) != has_alpha(prediction) and counts <= {1, 2, 3, 4}:
            return 'One has alpha. Pass channels="rgb" to compare the colour alone.'
        if counts == {1, 3}:
            return 'One is colour and the other grey. Pass channels="luma" to compare brightness.'
        return "The number of channels differs. Pass their indices as channels= to compare those in common."
    for last, front in ((first, second), (second, first)):
        if len(last) >= 3 and last[-1] <= 4 and (*last[:-3], last[-1], *last[-3:-1]) == front:
            return "One has channels first and the other channels last. Move the axis with numpy.moveaxis."
    if sorted(first) == sorted(second):
        return "One seems transposed or rotated. Bring it to the other's axis order."
    smaller, larger = sorted((reference, prediction), key=lambda side: side.source.size)
    if len(larger.spatial_shape) > 2 and larger.source.shape[1:] in (
        smaller.source.shape,
        smaller.source.shape[1:],
    ):
        return "One has an extra page or frame. Select the pages that correspond."
    return "Nothing is resized, cropped or broadcast for you: bring them to one size first."


def central_squares(reference: Side, prediction: Side) -> tuple[Side, Side]:
    """Cut both to a central square whose side is the reference's width, as fastMRI does."""
    size = reference.spatial_shape[-1]

    def cut(side: Side) -> Side:
        plane = [axis for axis in range(side.source.ndim) if axis != side.channel_axis][-2:]
        if len(plane) < 2 or min(side.spatial_shape[-2:]) < size:
            raise InputError(
                f"{side.name} is {dimensions(side.source.shape)}, too small for a central square of {size}, "
                "the "
                "reference's width. Pass crop=0 to compare the whole."
            )
        starts = {axis: (side.source.shape[axis] - size) // 2 for axis in plane}
        region = (
            slice(starts[axis], starts[axis] + size) if axis in plane else slice(None)
            for axis in range(side.source.ndim)
        )
        return replace(side, source=window(side.source, tuple(region)), geometry=None)

    return cut(reference), cut(prediction)


def crop_region(side: Side, crop: int) -> Region:
    """Give what is left once `crop` pixels are off each side of the last two spatial axes."""
    shape = side.source.shape
    plane = [axis for axis, size in enumerate(shape) if axis != side.channel_axis and size > 1][-2:]
    if not plane or any(shape[axis] <= 2 * crop for axis in plane):
        raise InputError(
            f"crop={crop} leaves nothing of {side.name}, which is {dimensions(shape)}. Use a smaller crop."
        )
    return tuple(
        slice(crop, size - crop) if axis in plane else slice(0, size) for axis, size in enumerate(shape)
    )
