"""Read one variable of a MATLAB file, with the axes and the type that MATLAB shows."""

import math
import os
import struct
import zlib
from io import BytesIO

import numpy as np

from imgmetrics._core.image import Image
from imgmetrics._core.views import arranged, mapped
from imgmetrics.loaders.arrays import hdf5
from imgmetrics.loaders.arrays.numpy_files import bare_image
from imgmetrics.loaders.request import Request

_INTEGERS = {f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}
_TYPES = {"double": "float64", "single": "float32", "logical": "bool", **_INTEGERS}
_HEADER_BYTES, _COMPRESSED = 128, 15
_PART_TYPES = 1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16  # the numbers, and UTF-8 for a name


def read_version_5(request: Request) -> Image:
    from scipy import io

    listed = io.whosmat(request.file)
    variables = {name: (shape, _TYPES[kind]) for name, shape, kind in listed if kind in _TYPES}
    name = request.chosen(variables)
    shape, dtype = variables[name]
    request.admit(shape, np.dtype(dtype).itemsize)
    index = [entry[0] for entry in listed].index(name)
    values = io.loadmat(_alone(request, index, math.prod(shape)))[name]
    # MATLAB stores whole doubles in a smaller type, which must not be mistaken for an 8-bit picture.
    return bare_image(request, values if values.dtype.kind == "c" else values.astype(dtype, copy=False))


def _alone(request: Request, index: int, samples: int) -> BytesIO:
    """Return one variable as a file of its own. Refuse parts of unknown type, which crash SciPy."""
    request.file.seek(0)
    header = request.file.read(_HEADER_BYTES)
    tag = struct.Struct("<II" if header.endswith(b"IM") else ">II")
    for _ in range(index + 1):
        kind, size = tag.unpack(request.file.read(tag.size))
        end = request.file.seek(size, os.SEEK_CUR)
    if end > request.size:
        raise request.damaged("a variable ends early")
    request.file.seek(end - size - tag.size)
    element = memoryview(request.file.read(tag.size + size))
    if kind == _COMPRESSED:
        stream = zlib.decompressobj()
        element = memoryview(stream.decompress(element[tag.size :], 16 * samples + (1 << 16)))
        if not stream.eof:
            raise request.damaged("a variable does not end where it should")
    start = tag.size
    while start < len(element):
        kind, size = tag.unpack_from(element, start)
        if kind & 0xFFFF not in _PART_TYPES:
            raise request.damaged("a variable has a part of no known type")
        start += tag.size + (0 if kind >> 16 else size + -size % 8)  # a small part shares its tag's 8 bytes
    return BytesIO(header + element)


def read_version_7(request: Request) -> Image:
    values, attributes = hdf5.read_dataset(request)
    values = arranged(values, range(values.ndim)[::-1])
    if attributes.get("MATLAB_class") == b"logical":
        values = mapped(values, lambda block: block.astype(bool), np.dtype(bool))
    return bare_image(request, values)


def list_members(request: Request) -> list[str]:
    """List the variables of every type."""
    if request.file.read(_HEADER_BYTES).startswith(b"MATLAB 7"):
        return hdf5.list_members(request)
    from scipy import io

    return [name for name, _, _ in io.whosmat(request.file)]
