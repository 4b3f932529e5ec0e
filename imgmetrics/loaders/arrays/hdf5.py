"""Read one dataset of an HDF5 or NetCDF-4 file."""

import importlib
import math
from pathlib import Path, PurePosixPath
from types import ModuleType
from typing import Any, BinaryIO

import numpy as np

from imgmetrics._core.arrays import NUMERIC_KINDS, Array
from imgmetrics._core.axes import Dimension
from imgmetrics._core.errors import InputError, optional
from imgmetrics._core.image import Image
from imgmetrics._core.source import Region, Source
from imgmetrics.loaders.arrays.numpy_files import bare_image
from imgmetrics.loaders.calibration import with_attributes
from imgmetrics.loaders.request import Request
from imgmetrics.loaders.stored import StoredImage, raw_region

SIGNATURE = b"\x89HDF\r\n\x1a\n"
_MATLAB_COMPLEX = ("real", "imag")
_NO_COORDINATES = b"This is a netCDF dimension but not"


def has_user_block(file: BinaryIO) -> bool:
    """Tell whether the signature follows an HDF5 user block, at byte 512, 1024, 2048 and so on."""
    position = 512
    while file.seek(position) and (found := file.read(len(SIGNATURE))):
        if found == SIGNATURE:
            return True
        position *= 2
    return False


def _h5py(request: Request) -> ModuleType:
    module: ModuleType = optional("h5py", "medical", f"Reading {request.name}")
    return module


def read(request: Request) -> Image:
    with _h5py(request).File(request.file, "r") as file:
        dataset = _chosen(request, file)
        return describe(bare_image(request, _samples(request, dataset)), dataset)


def read_dataset(request: Request) -> tuple[Source, dict[str, Any]]:
    """Return the chosen dataset's stored numbers, and its attributes."""
    with _h5py(request).File(request.file, "r") as file:
        dataset = _chosen(request, file)
        return _samples(request, dataset), dict(dataset.attrs)


def list_members(request: Request) -> list[str]:
    """List the datasets of every type, except MATLAB's internal ones and coordinates."""
    h5py, names = _h5py(request), []

    def note(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset) and not name.startswith("#") and "REFERENCE_LIST" not in item.attrs:
            names.append(name)

    with h5py.File(request.file, "r") as file:
        file.visititems(note)
    return names


def describe(image: Image, dataset: Any) -> Image:
    """Add what a dataset declares to the image of its samples."""
    return with_attributes(image, dataset.attrs, [_dimension(each) for each in dataset.dims])


def _dimension(dimension: Any) -> Dimension:
    if not len(dimension):
        return Dimension(dimension.label)
    scale = dimension[0]
    has_labels = scale.ndim == 1 and _NO_COORDINATES not in bytes(np.bytes_(scale.attrs.get("NAME", "")))
    return Dimension(dimension.label or PurePosixPath(scale.name).name, scale[()] if has_labels else None)


def _is_image(item: Any) -> bool:
    has_samples = getattr(item, "shape", None)
    return bool(has_samples and (item.dtype.kind in NUMERIC_KINDS or item.dtype.names == _MATLAB_COMPLEX))


def _chosen(request: Request, file: Any) -> Any:
    import h5py

    datasets: dict[str, Any] = {}

    def note(name: str, item: Any) -> None:
        # A name that starts with # is internal to MATLAB, and a scale holds coordinates.
        if _is_image(item) and not name.startswith("#") and not item.is_scale:
            datasets[name] = item

    file.visititems(note)  # which follows no link, and visits an object under one of its names
    if isinstance(request.key, str) and (key := request.key.removeprefix("/")) not in datasets:
        steps = (*reversed(PurePosixPath(key).parents[:-1]), key)
        if any(isinstance(file.get(str(step), getlink=True), h5py.ExternalLink) for step in steps):
            raise InputError(f"In {request.name}, {key} is a link to another file. Name that file.")
        if _is_image(linked := file.get(key)):
            datasets[key] = linked
    dataset = datasets[request.chosen(datasets)]
    if dataset.external or dataset.is_virtual:
        raise InputError(f"{request.name} keeps {dataset.name} in other files. Save it with its data.")
    _load_filters(request, dataset)
    return dataset


def _load_filters(request: Request, dataset: Any) -> None:
    import h5py

    settings = dataset.id.get_create_plist()
    filters = [settings.get_filter(index)[0] for index in range(settings.get_nfilters())]
    if all(map(h5py.h5z.filter_avail, filters)):
        return
    try:
        importlib.import_module("hdf5plugin")  # which registers its filters
    except ImportError as error:
        raise InputError(
            f"{request.name} is compressed by a filter that HDF5 lacks. Add it with pip install hdf5plugin."
        ) from error


def _samples(request: Request, dataset: Any) -> Source:
    import h5py

    if not request.streams(dataset.shape, dataset.dtype.itemsize):
        request.admit(dataset.shape, dataset.dtype.itemsize)
        return _as_numbers(dataset[()])

    name, shape, stored, start = dataset.name, dataset.shape, dataset.dtype, dataset.id.get_offset()
    is_raw = start is not None and dataset.id.get_type() == h5py.h5t.py_create(stored)
    # The cache must hold a whole chunk, or else HDF5 reads the chunk row by row.
    chunk_bytes = math.prod(dataset.chunks or ()) * stored.itemsize

    def read_region(path: Path, region: Region) -> Array:
        if is_raw:  # bypass h5py, which runs only one thread at a time
            return _as_numbers(raw_region(path, start, shape, stored, region))
        # By its path, HDF5 would refuse a file that the caller has open in another mode.
        with path.open("rb", buffering=0) as stream, h5py.File(stream, "r", rdcc_nbytes=chunk_bytes) as file:
            return _as_numbers(file[name][region])

    return StoredImage(request, shape, _as_numbers(np.empty(0, stored)).dtype, dataset.chunks, read_region)


def _as_numbers(values: Array) -> Array:
    return values["real"] + np.complex64(1j) * values["imag"] if values.dtype.names else values
