"""Read NIfTI, in nibabel's axis order and with its place in the patient."""

import gzip
from typing import IO, Any

import numpy as np

from imgmetrics._core.arrays import as_array
from imgmetrics._core.axes import OTHER
from imgmetrics._core.declarations import RGBA, Calibration
from imgmetrics._core.errors import InputError, optional
from imgmetrics._core.geometry import Geometry
from imgmetrics._core.image import Image
from imgmetrics.loaders.calibration import decode_values, millimetres_in
from imgmetrics.loaders.request import MAX_DEFLATE_RATIO, Request

_AXES = "XYZTC" + 2 * OTHER  # the format keeps its fourth axis for time, and its fifth for components
_RAS_TO_LPS = np.array([[-1], [-1], [1]])
_RGB_INTENTS = 2003, 2004


def read(request: Request) -> Image:
    return _read(request, request.file, request.size)


def read_compressed(request: Request) -> Image:
    with gzip.GzipFile(fileobj=request.file) as stream:
        image = _read(request, stream, request.size * MAX_DEFLATE_RATIO)
        stream.read(1 << 20)  # the checksum is tested only at the end
    return image


def _read(request: Request, stream: IO[bytes] | gzip.GzipFile, can_hold: int) -> Image:
    head = stream.read(348)
    if head[344:347] != b"n+1" and head[4:7] != b"n+2":
        raise InputError(
            f"{request.name} is compressed with gzip, and only NIfTI is read that way. Unpack it first."
            if isinstance(stream, gzip.GzipFile)
            else f"{request.name} is not a single-file NIfTI. Save it as .nii or .nii.gz."
        )
    nibabel = optional("nibabel", "medical", f"Reading {request.name}")
    kind = nibabel.Nifti2Image if head[4:7] == b"n+2" else nibabel.Nifti1Image
    stream.seek(0)
    volume = kind.from_file_map(kind.make_file_map({"image": stream}), mmap=False)
    stored = volume.dataobj
    request.admit(volume.shape, stored.dtype.itemsize, can_hold)
    request.admit(volume.shape, 8 * ((stored.slope, stored.inter) != (1, 0)))
    return from_nibabel(volume, request.name)


def from_nibabel(volume: Any, name: str) -> Image:
    stored, calibration = volume.dataobj, None
    if hasattr(stored, "get_unscaled") and hasattr(stored, "slope"):
        stored, calibration = stored.get_unscaled(), Calibration(float(stored.slope), float(stored.inter))
    stored = stored if np.ma.isMaskedArray(stored) else np.asarray(stored)
    axes = _AXES[: stored.ndim]
    is_nifti = hasattr(volume.header, "get_sform")
    is_colour = bool(stored.dtype.names) or (is_nifti and volume.header["intent_code"] in _RGB_INTENTS)
    if stored.dtype.names:  # RGB24 or RGBA32, which are never scaled
        stored, calibration = np.stack([stored[name] for name in stored.dtype.names], axis=-1), None
        axes = axes.replace("C", OTHER) + "C"
    pixels = as_array(stored, name)
    image = Image.declared(
        pixels.astype(pixels.dtype.newbyteorder("="), copy=False),
        axes,
        is_medical=True,
        geometry=_geometry(volume, is_nifti, min(len(volume.shape), 3)),
    )
    if is_colour and image.channels in (3, 4):
        image = image.replace(channel_names=RGBA[: image.channels])
    unused = [axis for axis, size in enumerate(image.shape) if axis >= 3 and size == 1]
    return decode_values(image.drop_axes(unused), calibration)


def _geometry(volume: Any, is_nifti: bool, axes: int) -> Geometry | None:
    header = volume.header
    unit = millimetres_in(header.get_xyzt_units()[0]) or 1.0 if is_nifti else 1.0
    if volume.affine is None or (is_nifti and header["sform_code"] <= 0 and header["qform_code"] <= 0):
        geometry = Geometry.of([unit * float(step) for step in header.get_zooms()[:axes]], None, axes)
        return geometry and geometry.declared_in(unit)
    affine = volume.affine[:3] * _RAS_TO_LPS * unit
    return Geometry.in_patient(affine[:, 3], affine[:, :axes].T).declared_in(unit)
