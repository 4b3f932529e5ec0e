"""Convert an array, a tensor or another library's image to an `Image`, keeping its metadata."""

import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from imgmetrics._core.arrays import as_array
from imgmetrics._core.axes import PANDAS_DIMENSIONS, UNNAMED, Dimension
from imgmetrics._core.errors import InputError
from imgmetrics._core.image import Image
from imgmetrics._core.source import Source, as_whole
from imgmetrics._core.stores import as_source
from imgmetrics._core.tensors import OnDevice, array_of, like, namespace_of
from imgmetrics._core.text import dimensions
from imgmetrics.loaders.arrays import hdf5, zarr_folders
from imgmetrics.loaders.calibration import with_attributes
from imgmetrics.loaders.formats import read_file
from imgmetrics.loaders.given_files import is_file, resolve_file
from imgmetrics.loaders.medical import dicom, itk, nifti
from imgmetrics.loaders.pictures import pillow_objects
from imgmetrics.loaders.request import decoding

_MOST_AXES = 64  # as in NumPy


def as_image(given: Any, name: str, *, as_labels: bool = False) -> Image:
    if type(given) is np.ndarray:
        return Image.bare(as_array(given, name), name)
    if hasattr(given, "is_cuda"):  # a tensor: skip the checks below, to save time
        return _bare(given, name)
    if isinstance(given, Image):
        return given.replace(name=name)
    if isinstance(given, list | tuple) and _holds_arrays(given):
        return _stack(given, name, as_labels)
    if is_file(given) and not isinstance(given, str | os.PathLike):  # a list of paths is for evaluate
        return read_file(resolve_file(given, name), None, as_labels=as_labels)
    if _is_instance(given, "PIL.Image", "Image"):
        with decoding(name, "PIL.Image"):
            return _from_pillow(given, name, as_labels).replace(name=name)
    if _is_instance(given, "pydicom.dataset", "Dataset"):
        with decoding(name, "pydicom.dataset"):
            return dicom.from_dataset(given, name, as_labels).replace(name=name)
    for (module, kind), convert in _CONVERTERS.items():
        if _is_instance(given, module, kind):
            with decoding(name, module):
                return convert(given, name).replace(name=name)
    return _bare(given, name)


def _is_instance(given: object, module: str, kind: str) -> bool:
    """Test for a class of a library without importing that library."""
    return isinstance(given, getattr(sys.modules.get(module), kind, ()))


def _bare(given: object, name: str) -> Image:
    return Image.bare(as_source(given, name), name)


def _from_pillow(picture: Any, name: str, as_labels: bool) -> Image:
    """Convert a PIL image. If Pillow lost information when it opened the file, read the file again."""
    loss = pillow_objects.lost_by_pillow(picture)
    is_unedited = getattr(picture, "tile", None) and getattr(picture, "n_frames", 1) == 1  # not yet decoded
    read_again = ("TIFF", "PNG", "PPM") if as_labels else ("TIFF",)  # Pillow stretches greys of a few bits
    if is_unedited and (loss or (picture.format in read_again and pillow_objects.has_file(picture))):
        return read_file(picture.filename, None, as_labels=as_labels)
    if loss:
        raise InputError(
            f"In reading {name}, Pillow has lost {loss}. Pass its path, {picture.filename}, or else "
            "picture.copy() to compare what Pillow kept."
        )
    return pillow_objects.from_pillow(picture, name, as_labels)


def _from_xarray(array: Any, name: str) -> Image:
    labelled = [
        Dimension(str(dim), np.asarray(array.indexes[dim]) if dim in array.indexes else None)
        for dim in array.dims
    ]
    return with_attributes(_bare(array, name), array.attrs, labelled)


def _from_pandas(table: Any, name: str) -> Image:
    labelled = zip(PANDAS_DIMENSIONS, map(np.asarray, table.axes), strict=False)
    return _bare(table, name).replace(dimensions=tuple(map(Dimension._make, labelled)))


_CONVERTERS: dict[tuple[str, str], Callable[[Any, str], Image]] = {
    ("xarray", "DataArray"): _from_xarray,
    ("pandas", "DataFrame"): _from_pandas,
    ("pandas", "Series"): _from_pandas,
    ("h5py", "Dataset"): lambda dataset, name: hdf5.describe(_bare(dataset, name), dataset),
    ("zarr", "Array"): lambda array, name: zarr_folders.describe(_bare(array, name), array),
    ("nibabel.spatialimages", "SpatialImage"): nifti.from_nibabel,
    ("SimpleITK", "Image"): lambda image, _: itk.from_simpleitk(image),
}


def _holds_arrays(items: Sequence[object], depth: int = 1) -> bool:
    """Tell whether a list holds images. NumPy is faster at converting nested lists of plain numbers."""
    kinds = set(map(type, items))
    if not all(issubclass(kind, list | tuple | int | float | complex | np.generic | str) for kind in kinds):
        return type(None) not in kinds
    is_nested = depth < _MOST_AXES and any(issubclass(kind, list | tuple) for kind in kinds)
    return is_nested and any(
        isinstance(item, list | tuple) and _holds_arrays(item, depth + 1) for item in items
    )


def _stack(items: Sequence[object], name: str, as_labels: bool) -> Image:
    """Convert each item as if it were alone, and stack them along a new axis that has no name."""
    images = [
        as_image(item, f"item {index} of {name}", as_labels=as_labels) for index, item in enumerate(items)
    ]
    first = images[0]
    has_full_scale = any(image.dtype.char in "?BH" for image in images)

    def kind_of(image: Image) -> str:
        facts = [
            dimensions(image.shape),
            image.dtype.name if has_full_scale else "",
            image.axes.strip(UNNAMED) and image.axes,
            ", ".join(image.channel_names or ()),
            " ".join(dimension.name for dimension in image.dimensions or ()),
            # The position is left out, because it differs between slices.
            str(replace(image.geometry, position=None) if image.geometry else ""),
            f"in {image.unit}" if image.unit else "",
            "" if image.padding == first.padding else f"with padding {image.padding}",
            "" if image.orientation == first.orientation else f"with orientation {image.orientation}",
            "" if repr(image.no_data) == repr(first.no_data) else f"with no-data value {image.no_data}",
        ]
        return " ".join(filter(None, facts))

    for image in images[1:]:
        if kind_of(image) != kind_of(first):
            raise InputError(
                f"{name} cannot be stacked: item 0 is {kind_of(first)}, but {image.name} is "
                f"{kind_of(image)}. Pass the lists to evaluate, which reads each item alone."
            )
    pixels = _stacked([image.source for image in images])
    if all(getattr(item, "ndim", None) == 0 or isinstance(item, int | float | complex) for item in items):
        return Image.bare(as_whole(pixels)[:, 0], name)
    return first.replace(
        source=pixels,
        name=name,
        axes=("N" if first.geometry else UNNAMED) + first.axes,
        is_bare=True,
        dimensions=first.dimensions and (Dimension(""), *first.dimensions),
        frame_durations=None,
    )


def _stacked(sources: Sequence[Source]) -> Source:
    if all(isinstance(source, OnDevice) for source in sources):
        first = array_of(sources[0])
        return OnDevice(namespace_of(first).stack([like(first, array_of(source)) for source in sources]))
    arrays = list(map(as_whole, sources))
    stack: Source = (np.ma if any(map(np.ma.isMaskedArray, arrays)) else np).stack(arrays)
    return stack
