"""Read one array of a Zarr folder, or the full resolution of an OME-Zarr image."""

import base64
import itertools
import math
import os
import re
import struct
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from imgmetrics._core.arrays import NUMERIC_KINDS, Array
from imgmetrics._core.axes import OTHER, UNNAMED, Dimension, axes_of_words, spatial_indices
from imgmetrics._core.errors import InputError, optional
from imgmetrics._core.geometry import Geometry
from imgmetrics._core.image import Image
from imgmetrics._core.source import Region, Source, along, sides_of
from imgmetrics.loaders.arrays.numpy_files import bare_image
from imgmetrics.loaders.calibration import millimetres_in, with_attributes
from imgmetrics.loaders.request import Request
from imgmetrics.loaders.stored import StoredImage

_LETTERS_BY_TYPE = {"time": "T", "channel": "C"}


class _Level(NamedTuple):
    """One resolution of an OME-Zarr image, of version 0.1 to 0.5."""

    axes: list[str | Mapping[str, Any]]
    transforms: list[Mapping[str, Any]]


def _levels_in(attributes: Mapping[str, Any]) -> dict[str, _Level]:
    """Return the levels that a group declares, by their paths and from the largest down."""
    return {
        dataset["path"]: _Level(
            pyramid.get("axes", list("tczyx")),  # the axes were fixed before version 0.3
            [*dataset.get("coordinateTransformations", ()), *pyramid.get("coordinateTransformations", ())],
        )
        for pyramid in attributes.get("ome", attributes).get("multiscales", [])
        for dataset in pyramid["datasets"]
    }


def _in_loaded_form(image: Image, level: _Level) -> Image:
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


def _geometry(
    described: list[Mapping[str, Any]], axes: str, transforms: list[Mapping[str, Any]]
) -> Geometry | None:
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
    geometry = Geometry.of(spacing.tolist(), origin.tolist() if has_origin else None, len(spatial))
    return geometry.declared_in(units[-1] or 1) if geometry and units else geometry


_METADATA = "zarr.json", ".zarray", ".zgroup"
_DECODED_BYTES = 16 << 20
_XARRAY_DIMENSIONS = "_ARRAY_DIMENSIONS"


def metadata_of(folder: Path) -> Path | None:
    """Return a Zarr folder's metadata file, or None if the folder is not Zarr."""
    return next((folder / name for name in _METADATA if (folder / name).is_file()), None)


def read(request: Request) -> Image:
    zarr = optional("zarr", "scale", f"Reading {request.name}")
    if re.search(rb'"id":\s*"pickle"', request.file.read()):  # which zarr would call an unknown type
        raise InputError(
            f"{request.name} holds pickles, which are never loaded as they can run code. Save it as numbers."
        )
    root = zarr.open(Path(request.name).absolute(), mode="r")
    array = root if isinstance(root, zarr.Array) else _chosen(request, root, zarr.Array)
    if array.dtype.kind not in NUMERIC_KINDS:
        raise InputError(f"{request.name} holds {array.dtype}, not numbers. Save it as a numeric array.")
    values: Source
    if request.streams(array.shape, array.dtype.itemsize, _file_sizes(Path(request.name, array.path))):
        values = StoredImage(
            request, array.shape, array.dtype, array.chunks, lambda _, region: _read(array, region)
        )
    else:
        for shape in (array.shape, array.chunks):
            request.admit(shape, array.dtype.itemsize)
        values = np.asarray(array[...])
    return describe(bare_image(request, values), array)


def describe(image: Image, array: Any) -> Image:
    """Add what OME metadata or xarray declare of an array to the image of its samples."""
    import zarr

    parent = None
    if root := getattr(array.store, "root", None):  # a folder, and not a store in memory
        folder = Path(root, array.path)
        for above in itertools.takewhile(metadata_of, folder.parents):
            group = zarr.open(above, mode="r")
            parent = group if parent is None else parent
            if level := _levels_in(group.attrs).get(folder.relative_to(above).as_posix()):
                return _in_loaded_form(image, level)
    attributes = dict(array.attrs)
    if _XARRAY_DIMENSIONS in attributes and array.metadata.fill_value is not None:
        attributes.setdefault("_FillValue", array.metadata.fill_value)  # where xarray keeps it in Zarr 2
    if isinstance(packed := attributes.get("_FillValue"), str | list):  # xarray encodes it in Zarr 3
        attributes["_FillValue"] = _unpacked(packed)
    dimensions = [Dimension(name or "", _labels(parent, name)) for name in _dimension_names(array)]
    return with_attributes(image, attributes, dimensions)


def _dimension_names(array: Any) -> list[str | None]:
    return list(array.attrs.get(_XARRAY_DIMENSIONS) or getattr(array.metadata, "dimension_names", None) or ())


def _labels(group: Any, name: str | None) -> Array | None:
    coordinates = group.get(name) if group is not None and name else None
    return np.asarray(coordinates[...]) if getattr(coordinates, "ndim", 0) == 1 else None  # type: ignore[index]


def _unpacked(text: str | list[Any]) -> Any:
    if isinstance(text, list):
        return complex(*map(_unpacked, text)) if text and isinstance(text[0], str) else text
    return struct.unpack("<d", base64.b64decode(text))[0] if text.endswith("=") else float(text)


def _read(array: Any, region: Region, target: Array | None = None) -> Array:
    """Read a few chunks at a time: zarr decodes all that a region touches at once, on threads of its own."""
    spans = [
        range(part.start // side, -(-part.stop // side))
        for part, side in zip(region, array.chunks, strict=True)
    ]
    count = math.prod(map(len, spans))
    if count == 1 or count * math.prod(array.chunks) * array.dtype.itemsize <= _DECODED_BYTES:
        if target is None:
            return np.asarray(array[region])
        target[...] = array[region]
        return target
    target = np.empty(sides_of(region), array.dtype) if target is None else target
    axis = next(axis for axis, span in enumerate(spans) if len(span) > 1)
    start, middle = region[axis].start, spans[axis][len(spans[axis]) // 2] * array.chunks[axis]
    for half in (slice(start, middle), slice(middle, region[axis].stop)):
        within = along(axis, slice(half.start - start, half.stop - start), len(region))
        _read(array, (*region[:axis], half, *region[axis + 1 :]), target[within])
    return target


def _chosen(request: Request, group: Any, array_type: type) -> Any:
    """Return a group's array. The name of an OME image stands for its full resolution."""
    if not isinstance(request.key, str) and (levels := _levels_in(group.attrs)):
        return group[next(iter(levels))]
    members = dict(group.members(max_depth=None))
    arrays: dict[str, Any] = {
        name: member for name, member in members.items() if isinstance(member, array_type)
    }
    images = {
        name: member[next(iter(levels))]
        for name, member in members.items()
        if name not in arrays and (levels := _levels_in(member.attrs))
    }
    if isinstance(request.key, str):
        return (arrays | images)[request.chosen(sorted(arrays | images))]
    # Label maps lie inside their image, and coordinates are named after their own dimension.
    listed = [name for name in images if not any(name.startswith(f"{other}/") for other in images)] or [
        name for name, array in arrays.items() if _dimension_names(array) != [array.basename] and array.ndim
    ]
    return (arrays | images)[request.chosen(sorted(listed))]


def _file_sizes(folder: Path) -> Iterator[int]:
    return (Path(parent, name).stat().st_size for parent, _, names in os.walk(folder) for name in names)
