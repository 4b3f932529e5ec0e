"""Read one dataset of an HDF5 file."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from imgmetrics.core.arrays import NUMERIC_KINDS, Array
from imgmetrics.core.errors import InputError
from imgmetrics.core.extras import optional
from imgmetrics.core.image import Image
from imgmetrics.core.source import Region, Source
from imgmetrics.loaders.numpy_files import bare_image
from imgmetrics.loaders.request import Request
from imgmetrics.loaders.stored import StoredImage, raw_region

_MATLAB_COMPLEX = ("real", "imag")


def read(request: Request) -> Image:
    return bare_image(request, read_dataset(request)[0])


def read_dataset(request: Request) -> tuple[Source, dict[str, Any]]:
    """Give the chosen dataset's values and attributes."""
    h5py = optional("h5py", "medical", f"Reading {request.name}")
    datasets: dict[str, Any] = {}

    def note(name: str, item: Any) -> None:
        is_array = isinstance(item, h5py.Dataset) and item.shape and not name.startswith("#")  # MATLAB's own
        if is_array and (item.dtype.kind in NUMERIC_KINDS or item.dtype.names == _MATLAB_COMPLEX):
            datasets[name] = item

    with h5py.File(request.file, "r") as file:
        file.visititems(note)  # which follows no link to another file
        dataset = datasets[request.chosen(datasets)]
        if dataset.external or dataset.is_virtual:
            raise InputError(f"{request.name} keeps {dataset.name} in other files. Save it with its data.")
        name, attributes = dataset.name, dict(dataset.attrs)
        if not request.streams(dataset.shape, dataset.dtype.itemsize):
            request.admit(dataset.shape, dataset.dtype.itemsize)
            return _as_numbers(dataset[()]), attributes

        shape, stored, start = dataset.shape, dataset.dtype, dataset.id.get_offset()
        is_raw = start is not None and dataset.id.get_type() == h5py.h5t.py_create(stored)
        chunk_bytes = math.prod(dataset.chunks or ()) * stored.itemsize  # which uncached is read row by row

        def read_region(path: Path, region: Region) -> Array:
            if is_raw:  # h5py lets one thread in at a time
                return _as_numbers(raw_region(path, start, shape, stored, region))
            # By its path, HDF5 would refuse a file that the caller has open in another mode.
            with (
                path.open("rb", buffering=0) as stream,
                h5py.File(stream, "r", rdcc_nbytes=chunk_bytes) as file,
            ):
                return _as_numbers(file[name][region])

        dtype = _as_numbers(np.empty(0, stored)).dtype
        return StoredImage(request, shape, dtype, dataset.chunks, read_region), attributes


def _as_numbers(values: Array) -> Array:
    return values["real"] + np.complex64(1j) * values["imag"] if values.dtype.names else values
