"""Read .npy files and .npz archives, never unpickling."""

import threading
import zipfile
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from imgmetrics._core.arrays import NUMERIC_KINDS, Array
from imgmetrics._core.errors import InputError
from imgmetrics._core.geometry import Geometry
from imgmetrics._core.image import Image
from imgmetrics._core.source import Region, Source
from imgmetrics._core.stores import as_source
from imgmetrics._core.views import arranged
from imgmetrics.loaders.request import Request
from imgmetrics.loaders.stored import StoredImage, raw_region

_OFFSET_KEYS = "frame_offsets", "offsets_1", "offsets_2"
_GEOMETRY_KEYS = "spacing", "origin", "directions", "position", "points", *_OFFSET_KEYS
_READ_BYTES = 1 << 22
_PARSER_LOCK = threading.Lock()  # Python 3.11's parser, which reads the headers, is not thread-safe


def read_npy(request: Request) -> Image:
    shape, is_fortran, dtype = _header(request, request.file)
    start = request.file.tell()
    if not request.streams(shape, dtype.itemsize):
        request.file.seek(0)
        return _read_array(request, request.file, request.size)
    request.check_present(shape, dtype.itemsize, request.size - start)
    step = -1 if is_fortran else 1

    def read(path: Path, region: Region) -> Array:
        return raw_region(path, start, shape[::step], dtype, region)

    stored = StoredImage(request, shape[::step], dtype, None, read)
    return bare_image(request, arranged(stored, range(len(shape))[::step]) if is_fortran else stored)


def read_npz(request: Request) -> Image:
    with zipfile.ZipFile(request.file) as archive:
        members = _members(request, archive)

        def read(name: str) -> Image:
            with archive.open(members[name]) as stream:
                return _read_array(request, stream, members[name].file_size)

        image = read(request.chosen(members if isinstance(request.key, str) else _images_among(members)))
        if "spacing" in members and request.key not in _GEOMETRY_KEYS:
            parts = {name: read(name).pixels for name in _GEOMETRY_KEYS if name in members}
            geometry = _geometry(parts, image.shape)
            image = image.replace(geometry=geometry, is_bare=geometry is None)
        return image


def image_keys(request: Request) -> list[str]:
    with zipfile.ZipFile(request.file) as archive:
        return _images_among(_members(request, archive))


def list_members(request: Request) -> list[str]:
    """List an archive's arrays and other files, except the geometry, which is read with its image."""
    with zipfile.ZipFile(request.file) as archive:
        names = [entry.filename.removesuffix(".npy") for entry in archive.infolist() if not entry.is_dir()]
    return _images_among(names)


def _images_among(names: Collection[str]) -> list[str]:
    return [name for name in names if name not in _GEOMETRY_KEYS] if "spacing" in names else list(names)


def geometry_arrays(geometry: Geometry) -> dict[str, Array]:
    """Return the arrays under which an archive keeps a geometry."""
    parts = dict(zip(_OFFSET_KEYS, geometry.uneven or (), strict=False))
    parts |= {name: getattr(geometry, name) for name in _GEOMETRY_KEYS if name not in _OFFSET_KEYS}
    if geometry.points:
        parts["spacing"] = (1.0,)  # the reader looks for a geometry only if this is present
    return {name: np.array(values) for name, values in parts.items() if values}


def _geometry(parts: dict[str, Array], shape: tuple[int, ...]) -> Geometry | None:
    if parts["spacing"].size not in (1, len(shape)):
        return None  # it describes something else, such as a plane of a colour image
    if "points" in parts and parts["points"].shape in ((*shape, 2), (*shape, 3)):
        return Geometry(None, None, points=tuple(map(tuple, parts["points"].tolist())))
    offsets = tuple(
        tuple(parts[key].tolist()) if key in parts else None for key in _OFFSET_KEYS[: len(shape)]
    )
    uneven = offsets if any(offsets) else None
    if "directions" not in parts or "position" not in parts:
        origin = parts["origin"].tolist() if "origin" in parts else None
        geometry = Geometry.of(parts["spacing"].tolist(), origin, len(shape))
        return geometry and replace(geometry, uneven=uneven, is_listed=bool(uneven and origin))
    return Geometry.in_patient(
        parts["position"], parts["directions"] * parts["spacing"][:, None], uneven=uneven
    )


def _members(request: Request, archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    members = {entry.filename[:-4]: entry for entry in archive.infolist() if entry.filename.endswith(".npy")}
    if not members:
        pickled = any(name.endswith(".pkl") for name in archive.namelist())
        content = "a pickle, which is never loaded" if pickled else "no NumPy arrays"
        raise InputError(f"{request.name} is a zip archive that holds {content}. Save with numpy.savez.")
    return members


def _header(request: Request, stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    with _PARSER_LOCK:
        shape, is_fortran, dtype = read_header(stream)
    if dtype.hasobject:
        raise InputError(
            f"{request.name} holds pickled Python objects, which are never loaded as they can run code. "
            "Save it as a numeric array."
        )
    if dtype.kind not in NUMERIC_KINDS:
        raise InputError(f"{request.name} holds {dtype}, not numbers. Save it as a numeric array.")
    return shape, is_fortran, dtype


def _read_array(request: Request, stream: IO[bytes], size: int) -> Image:
    shape, is_fortran, dtype = _header(request, stream)
    request.admit(shape, dtype.itemsize, size - stream.tell())
    # NumPy's own reader would parse the header again, outside the lock.
    values = np.empty(shape, dtype, "F" if is_fortran else "C")
    content = values.ravel("K").view(np.uint8)
    for start in range(0, content.size, _READ_BYTES):
        part = content[start : start + _READ_BYTES]
        if stream.readinto(part.data) != part.size:  # type: ignore[attr-defined]
            raise request.damaged("it ends before its last sample")
    return bare_image(request, values)


def bare_image(request: Request, values: Source) -> Image:
    """Return the image of a file that holds an array and cannot say which axis is which."""
    pixels = as_source(values, request.name)
    if isinstance(pixels, np.ndarray) and not pixels.dtype.isnative:
        pixels = pixels.byteswap(inplace=True).view(pixels.dtype.newbyteorder("="))
    return Image.bare(pixels, request.name)
