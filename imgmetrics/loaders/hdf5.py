"""Read one dataset of an HDF5 file."""

from typing import Any

import numpy as np

from imgmetrics.core.arrays import NUMERIC_KINDS, Array
from imgmetrics.core.errors import InputError
from imgmetrics.core.extras import optional
from imgmetrics.core.image import Image
from imgmetrics.loaders.numpy_files import bare_image
from imgmetrics.loaders.request import Request

_MATLAB_COMPLEX = ("real", "imag")


def read(request: Request) -> Image:
    return bare_image(request, read_dataset(request)[0])


def read_dataset(request: Request) -> tuple[Array, dict[str, Any]]:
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
        request.admit(dataset.shape, dataset.dtype.itemsize)
        values = dataset[()]
        if values.dtype.names:
            values = values["real"] + np.complex64(1j) * values["imag"]
        return values, dict(dataset.attrs)
