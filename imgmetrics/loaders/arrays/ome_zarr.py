"""Read the metadata of OME-Zarr, from version 0.1 to 0.5."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from imgmetrics._core.axes import OTHER, UNNAMED, axes_of_words, spatial_indices
from imgmetrics._core.geometry import Geometry
from imgmetrics._core.image import Image
from imgmetrics.loaders.calibration import millimetres_in

_LETTERS_BY_TYPE = {"time": "T", "channel": "C"}


class Level(NamedTuple):
    """One resolution of an image."""

    axes: list[Any]
    transforms: list[Mapping[str, Any]]


def levels_in(attributes: Mapping[str, Any]) -> dict[str, Level]:
    """Return the levels that a group declares, by their paths and from the largest down."""
    return {
        dataset["path"]: Level(
            pyramid.get("axes", list("tczyx")),  # the axes were fixed before version 0.3
            [*dataset.get("coordinateTransformations", ()), *pyramid.get("coordinateTransformations", ())],
        )
        for pyramid in attributes.get("ome", attributes).get("multiscales", [])
        for dataset in pyramid["datasets"]
    }


def in_loaded_form(image: Image, level: Level) -> Image:
    """Name the axes, drop those of length 1 before the rows, and put the channels last, as for a TIFF."""
    described = [axis if isinstance(axis, Mapping) else {"name": axis} for axis in level.axes]
    if len(described) != len(image.axes):
        return image
    by_name = axes_of_words([axis.get("name") for axis in described])
    axes = "".join(map(_letter, described, by_name))
    image = image.replace(axes=axes, is_bare=False, geometry=_geometry(described, axes, level.transforms))
    kept = [axis for axis, size in enumerate(image.shape) if size > 1 or axes[axis] in "YX"]
    return image.transpose(sorted(kept, key=lambda axis: axes[axis] == "C") or [0])


def _letter(axis: Mapping[str, Any], by_name: str) -> str:
    kind = axis.get("type")
    if kind in _LETTERS_BY_TYPE:
        return _LETTERS_BY_TYPE[kind]
    return OTHER if by_name == UNNAMED and kind != "space" else by_name


def _geometry(described: list[Any], axes: str, transforms: list[Mapping[str, Any]]) -> Geometry | None:
    spatial = list(spatial_indices(axes))
    units = [millimetres_in(described[axis].get("unit")) for axis in spatial]
    if None in units or not transforms:
        return None
    spacing, origin = np.ones(len(axes)), np.zeros(len(axes))
    for transform in transforms:
        scale = transform.get("scale", 1)
        spacing, origin = spacing * scale, origin * scale + transform.get("translation", 0)
    spacing, origin = (values[spatial] * np.array(units) for values in (spacing, origin))
    has_origin = any("translation" in transform for transform in transforms)
    return Geometry.of(spacing.tolist(), origin.tolist() if has_origin else None, len(spatial))
