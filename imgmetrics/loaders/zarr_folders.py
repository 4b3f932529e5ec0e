"""Read one array of a Zarr folder, or the full resolution of an OME-Zarr image."""

import math
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from imgmetrics.core.arrays import NUMERIC_KINDS, Array
from imgmetrics.core.errors import InputError
from imgmetrics.core.extras import optional
from imgmetrics.core.image import Image
from imgmetrics.core.source import Region, Source, along, sides_of
from imgmetrics.core.views import arranged
from imgmetrics.loaders.numpy_files import bare_image
from imgmetrics.loaders.request import Request
from imgmetrics.loaders.stored import StoredImage

_METADATA = "zarr.json", ".zarray", ".zgroup"
_DECODED_BYTES = 16 << 20


def metadata_of(folder: Path) -> Path | None:
    """Give the file that makes a folder Zarr."""
    return next((folder / name for name in _METADATA if (folder / name).is_file()), None)


def read(request: Request) -> Image:
    zarr = optional("zarr", "scale", f"Reading {request.name}")
    if re.search(rb'"id":\s*"pickle"', request.file.read()):  # which zarr would call an unknown type
        raise InputError(
            f"{request.name} holds pickles, which are never loaded as they can run code. Save it as numbers."
        )
    root = zarr.open(Path(request.name).absolute(), mode="r")
    array, axes = (root, []) if isinstance(root, zarr.Array) else _chosen(request, root, zarr.Array)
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
    image = bare_image(request, values)
    return _in_loaded_form(image.source, axes) if axes and len(axes) == array.ndim else image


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


def _chosen(request: Request, group: Any, array_type: type) -> tuple[Any, list[Any]]:
    """Give a group's array, and the axes that OME metadata give it."""
    for pyramid in group.attrs.get("ome", group.attrs).get("multiscales", [])[:1]:
        levels = [level["path"] for level in pyramid["datasets"]]  # from the largest down
        if not isinstance(request.key, str) or request.key in levels:
            return group[request.key if request.key in levels else levels[0]], pyramid.get("axes", [])
    arrays = {
        name: member for name, member in group.members(max_depth=None) if isinstance(member, array_type)
    }
    return arrays[request.chosen(sorted(arrays))], []


def _in_loaded_form(values: Source, axes: list[Any]) -> Image:
    """Drop axes of length 1 before the rows, and put the channels last, as for a TIFF."""
    is_channel = [axis == "c" or (isinstance(axis, dict) and axis.get("type") == "channel") for axis in axes]
    kept = [axis for axis, size in enumerate(values.shape) if size > 1 or axis >= values.ndim - 2]
    kept.sort(key=is_channel.__getitem__)
    return Image(arranged(values, kept), channel_axis=-1 if is_channel[kept[-1]] else None)


def _file_sizes(folder: Path) -> Iterator[int]:
    return (Path(parent, name).stat().st_size for parent, _, names in os.walk(folder) for name in names)
