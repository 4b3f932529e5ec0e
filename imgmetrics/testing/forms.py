"""Tell what changed about an image other than its values."""

from __future__ import annotations

from imgmetrics.core.geometry import TOLERANCE_MM
from imgmetrics.core.text import dimensions
from imgmetrics.inputs.side import Side


def changed_form(reference: Side, prediction: Side) -> str | None:
    """Name what changed other than the values, and settle the channel axis of both."""
    for side in (reference, prediction):
        side.find_channels("auto", None)
    if reference.source.shape != prediction.source.shape:
        if reference.spatial_shape == prediction.spatial_shape:
            return "number of channels"
        if sorted(reference.source.shape) == sorted(prediction.source.shape):
            return "size or order of the axes" if reference.source.ndim > 2 else "size"
        return "number of pages" if reference.spatial_shape[-2:] == prediction.spatial_shape[-2:] else "size"
    if reference.source.dtype.name != prediction.source.dtype.name:
        return "type"
    names = reference.channel_names, prediction.channel_names
    if (
        reference.says_axes
        and prediction.says_axes
        and (reference.channel_axis != prediction.channel_axis or (all(names) and names[0] != names[1]))
    ):
        return "meaning of the channels"
    reference.channel_axis = prediction.channel_axis = (
        prediction if prediction.says_axes else reference
    ).channel_axis
    first, second = reference.geometry, prediction.geometry
    if reference.dose_tags and prediction.dose_tags and reference.dose_tags.unit != prediction.dose_tags.unit:
        return "dose unit"
    return (
        "geometry"
        if first and second and first.distance_mm(second, reference.spatial_shape) > TOLERANCE_MM
        else None
    )


def form_of(side: Side) -> str:
    facts = [
        ", ".join(side.channel_names or ()),
        str(side.geometry or ""),
        side.dose_tags.unit if side.dose_tags else "",
    ]
    return " ".join(
        [dimensions(side.source.shape), side.source.dtype.name, *(f"({fact})" for fact in facts if fact)]
    )
