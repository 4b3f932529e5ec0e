"""Compare the metadata of two images: everything that changes how their samples are shown or placed."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._core.declarations import GREY_ALPHA, LINEAR, RGB, RGBA, SRGB
from imgmetrics._core.geometry import TOLERANCE_MM
from imgmetrics._core.image import ORIENTATIONS, Image
from imgmetrics._core.text import number, some
from imgmetrics._inputs.grids import pixels_apart_on_map

Value = TypeVar("Value")
_VOXEL_SHARE = 0.01  # for a microscope's voxels, which are smaller than the tolerance in mm
_MAP_PIXELS = 0.001


class _Fact(NamedTuple):
    name: str
    of: Callable[[Image], str | None]
    """Describes the fact in one image. Returns None if it is not declared, or has the usual value."""
    is_same: Callable[[Image, Image], bool] | None = None
    """Compares the fact in two images. By default their descriptions must be equal."""
    needs_both_sides: bool = True
    """Whether the check fails if one image declares the fact and the other does not."""


def _geometry(image: Image) -> str | None:
    geometry = image.geometry
    if geometry is None or not geometry.directions:
        return str(geometry) if geometry else None
    steps = (f"({', '.join(number(part, 4) for part in vector)})" for vector in geometry.directions)
    return f"{geometry}, along {', '.join(steps)}"


def _is_same_geometry(reference: Image, prediction: Image) -> bool:
    first, second = reference.geometry, prediction.geometry
    assert first
    assert second
    if first.axes != second.axes or any(
        (getattr(first, name) is None) != (getattr(second, name) is None)
        for name in ("spacing", "directions")
    ):
        return False
    tolerance = min(TOLERANCE_MM, _VOXEL_SHARE * min(first.spacing or [math.inf]))
    origin, other_origin = (each.origin or (0.0,) * each.axes for each in (first, second))
    shape = [max(size, 2) for size in reference.spatial_shape]  # a single slice has a thickness too
    return (
        bool(np.allclose(origin, other_origin, rtol=0, atol=tolerance))
        and first.distance_mm(second, shape) <= tolerance
    )


def coordinates_of(image: Image) -> dict[str, Array]:
    """Return the labels along each dimension, unless they are just 0, 1, 2 and so on."""
    return {
        name: labels
        for name, labels in image.dimensions or ()
        if labels is not None and labels.tolist() != list(range(len(labels)))
    }


def _coordinates(image: Image) -> str | None:
    found = coordinates_of(image)
    return (
        "; ".join(f"{name} {some(list(map(str, labels)), most=3)}" for name, labels in found.items()) or None
    )


def _are_same_coordinates(reference: Image, prediction: Image) -> bool:
    def are_same(own: Array, other: Array) -> bool:
        if own.dtype.kind in "fiu" and other.dtype.kind in "fiu":
            step = np.ptp(own.astype(np.float64)) / len(own)
            return bool(np.allclose(own, other, rtol=0, atol=_MAP_PIXELS * step, equal_nan=True))
        return list(map(str, own)) == list(map(str, other))

    first, second = coordinates_of(reference), coordinates_of(prediction)
    return first.keys() == second.keys() and all(are_same(first[name], second[name]) for name in first)


def _unless(value: Value, *assumed: object) -> Value | None:
    return None if value in assumed else value


FACTS = (
    _Fact("orientation", lambda image: _unless(ORIENTATIONS[image.orientation], "upright")),
    _Fact(
        "meaning of the channels",
        lambda image: ", ".join(_unless(image.channel_names or (), GREY_ALPHA, RGB, RGBA) or ()) or None,
    ),
    _Fact("colour space", lambda image: _unless(image.colour_space, SRGB)),
    _Fact("full scale", lambda image: str(image.white) if image.white else None),
    _Fact("kind of alpha", lambda image: "premultiplied" if image.is_premultiplied else None),
    _Fact(
        "duration of the frames",
        lambda image: (
            f"{some(list(map(number, image.frame_durations)))} ms" if image.frame_durations else None
        ),
        lambda first, second: first.frame_durations == second.frame_durations,
    ),
    _Fact("geometry", _geometry, _is_same_geometry),
    _Fact(
        "place on the map",
        lambda image: image.georeference and str(image.georeference),
        lambda first, second: pixels_apart_on_map(first, second) <= _MAP_PIXELS,
    ),
    _Fact("coordinates", _coordinates, _are_same_coordinates),
    _Fact("unit", lambda image: image.unit, needs_both_sides=False),  # only DICOM has a place for it
    _Fact("dose unit, type or summation", lambda image: image.dose_tags and " ".join(image.dose_tags)),
)


def _is_plain_light(image: Image) -> bool:
    """Tell whether an image may be linear light without saying so, as floats often are."""
    return image.dtype.kind == "f" and not image.colour_space


def fact_on_one_side(reference: Image, prediction: Image) -> str | None:
    """Describe a fact that only one of the images declares, or return None if there is none."""
    for fact in FACTS:
        if not fact.needs_both_sides:
            continue
        before, after = fact.of(reference), fact.of(prediction)
        if LINEAR in (before, after) and _is_plain_light(prediction if before else reference):
            continue
        if before and not after:
            return f"The {fact.name} changed: the output lacks the baseline's ({before})."
        if after and not before:
            return (
                f"The output declares its {fact.name} ({after}), and the baseline does not. If that is "
                "right, update the baseline once."
            )
    return None


def changed_fact(reference: Image, prediction: Image) -> str | None:
    """Describe a fact that the images declare differently, or return None if there is none.

    The images must have the same shape and the same order of axes.
    """
    for fact in FACTS:
        before, after = fact.of(reference), fact.of(prediction)
        if (
            before
            and after
            and not (fact.is_same(reference, prediction) if fact.is_same else before == after)
        ):
            return f"The {fact.name} changed: {before} became {after}. No tolerance allows that."
    return None
