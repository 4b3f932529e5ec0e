"""Read NIfTI, in nibabel's axis order and with its place in the patient."""

import gzip
from typing import IO, Any

import numpy as np

from imgmetrics.core.arrays import as_array
from imgmetrics.core.errors import InputError
from imgmetrics.core.extras import optional
from imgmetrics.core.geometry import Geometry
from imgmetrics.core.image import Image
from imgmetrics.loaders.request import MAX_DEFLATE_RATIO, Request

_MILLIMETRES = {"meter": 1000.0, "micron": 0.001}
_RAS_TO_LPS = np.array([[-1], [-1], [1]])


def read(request: Request) -> Image:
    return _read(request, request.file, request.size)


def read_compressed(request: Request) -> Image:
    with gzip.GzipFile(fileobj=request.file) as stream:
        image = _read(request, stream, request.size * MAX_DEFLATE_RATIO)
        stream.read(1)  # the checksum is tested only at the end
    return image


def _read(request: Request, stream: IO[bytes] | gzip.GzipFile, can_hold: int) -> Image:
    nibabel = optional("nibabel", "medical", f"Reading {request.name}")
    head = stream.read(348)
    if head[344:347] != b"n+1" and head[4:7] != b"n+2":
        raise InputError(
            f"{request.name} is not a single-file NIfTI. Unpack it, or save it as .nii or .nii.gz."
        )
    kind = nibabel.Nifti2Image if head[4:7] == b"n+2" else nibabel.Nifti1Image
    stream.seek(0)
    volume = kind.from_file_map(kind.make_file_map({"image": stream}), mmap=False)
    stored = volume.dataobj
    is_scaled = (stored.slope, stored.inter) != (1, 0)
    request.admit(volume.shape, stored.dtype.itemsize, can_hold)
    request.admit(volume.shape, 8 * is_scaled)
    pixels = as_array(stored.get_unscaled(), request.name)
    pixels = pixels * np.float64(stored.slope) + np.float64(stored.inter) if is_scaled else pixels
    pixels = pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
    if pixels.ndim > 3:  # time points, echoes or components are scored as channels
        pixels = pixels.reshape(pixels.shape[:3] if pixels[0, 0, 0].size == 1 else (*pixels.shape[:3], -1))
    image = Image(pixels, channel_axis=-1 if pixels.ndim > 3 else None)
    image.geometry = _geometry(volume.header, min(pixels.ndim, 3))
    return image


def _geometry(header: Any, axes: int) -> Geometry | None:
    unit = _MILLIMETRES.get(header.get_xyzt_units()[0], 1.0)
    if header["sform_code"] <= 0 and header["qform_code"] <= 0:
        return Geometry.of([unit * float(step) for step in header.get_zooms()[:axes]], None, axes)
    affine = header.get_best_affine()[:3] * _RAS_TO_LPS * unit
    return Geometry.in_patient(affine[:, 3], affine[:, :axes].T)
