"""Read .npy files and .npz archives, never unpickling."""

import zipfile
from typing import IO

from numpy.lib import format as npy

from imgmetrics.core.arrays import NUMERIC_KINDS, Array, as_array
from imgmetrics.core.errors import InputError
from imgmetrics.core.image import Image
from imgmetrics.loaders.request import Request


def read_npy(request: Request) -> Image:
    return _read_array(request, request.file, request.size)


def read_npz(request: Request) -> Image:
    with zipfile.ZipFile(request.file) as archive:
        member = _chosen_member(request, archive)
        with archive.open(member) as stream:
            return _read_array(request, stream, member.file_size)


def _chosen_member(request: Request, archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    members = {entry.filename[:-4]: entry for entry in archive.infolist() if entry.filename.endswith(".npy")}
    if not members:
        pickled = any(name.endswith(".pkl") for name in archive.namelist())
        content = "a pickle, which is never loaded" if pickled else "no NumPy arrays"
        raise InputError(f"{request.name} is a zip archive that holds {content}. Save with numpy.savez.")
    return members[request.chosen(members)]


def _read_array(request: Request, stream: IO[bytes], size: int) -> Image:
    read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(stream)
    if dtype.hasobject:
        raise InputError(
            f"{request.name} holds pickled Python objects, which are never loaded as they can run code. "
            "Save it as a numeric array."
        )
    if dtype.kind not in NUMERIC_KINDS:
        raise InputError(f"{request.name} holds {dtype}, not numbers. Save it as a numeric array.")
    request.admit(shape, dtype.itemsize, size - stream.tell())
    stream.seek(0)
    return bare_image(request, npy.read_array(stream, allow_pickle=False))


def bare_image(request: Request, values: Array) -> Image:
    """Give the image of a file that holds an array and cannot say which axis is which."""
    pixels = as_array(values, request.name)
    if not pixels.dtype.isnative:
        pixels = pixels.byteswap(inplace=True).view(pixels.dtype.newbyteorder("="))
    image = Image(pixels)
    image.says_axes = False
    return image
