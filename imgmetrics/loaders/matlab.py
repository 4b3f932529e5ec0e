"""Read one variable of a MATLAB file, with the axes and the type that MATLAB shows."""

import numpy as np

from imgmetrics.core.image import Image
from imgmetrics.core.views import Computed, arranged
from imgmetrics.loaders.hdf5 import read_dataset
from imgmetrics.loaders.numpy_files import bare_image
from imgmetrics.loaders.request import Request

_INTEGERS = {f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}
_TYPES = {"double": "float64", "single": "float32", "logical": "bool", **_INTEGERS}


def read_version_5(request: Request) -> Image:
    from scipy import io

    variables = {
        name: (shape, _TYPES[kind]) for name, shape, kind in io.whosmat(request.file) if kind in _TYPES
    }
    name = request.chosen(variables)
    shape, dtype = variables[name]
    request.admit(shape, np.dtype(dtype).itemsize)
    values = io.loadmat(request.file, variable_names=[name])[name]
    # MATLAB stores whole doubles in a smaller type, which must not pass for an 8-bit picture.
    return bare_image(request, values if values.dtype.kind == "c" else values.astype(dtype, copy=False))


def read_version_7(request: Request) -> Image:
    values, attributes = read_dataset(request)
    values = arranged(values, range(values.ndim)[::-1])
    is_logical = attributes.get("MATLAB_class") == b"logical"
    if is_logical and isinstance(values, np.ndarray):
        values = values.astype(bool)
    elif is_logical:
        values = Computed(values, lambda block: block.astype(bool), np.dtype(bool))
    return bare_image(request, values)
