"""Tell a file's format from its content, and hand it to that format's reader."""

import contextlib
import dataclasses
import importlib
import io
import os
import re
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, BinaryIO, NamedTuple

from imgmetrics._core.advice import quoted
from imgmetrics._core.errors import InputError
from imgmetrics._core.image import Image
from imgmetrics._core.limits import MAX_GB
from imgmetrics.loaders.arrays import hdf5, numpy_files, zarr_folders
from imgmetrics.loaders.given_files import FileInMemory, FilePath, GivenFile, resolve_file
from imgmetrics.loaders.medical import dicom, dicom_series, itk
from imgmetrics.loaders.request import Key, Request, decoding


class _Format(NamedTuple):
    name: str
    signature: bytes
    module: str
    reader: str = "read"
    has_keys: bool = False


_TGA_HEADER = rb".(\0[\x02\x03\x0a\x0b]|\x01[\x01-\x03\x09-\x0b]).{4}[\0\x0f\x10\x18 ].{8}[\x01\x08\x10\x18 ]"
_OPENKBP_HEADER = r'(?:.*[\r\n])?[ "]*([,;\t])[ "]*data[ ",;\t]*[\r\n]'  # an unnamed index, under any title
_HDF5 = _Format("HDF5", hdf5.SIGNATURE, ".arrays.hdf5", has_keys=True)
_FORMATS = (
    _Format("PNG", rb"\x89PNG", ".pictures.png"),
    _Format(
        "DICOM", rb"(?!\x93NUMPY).{128}DICM", ".medical.dicom"
    ),  # its preamble may look like another format
    _Format("TIFF", rb"II[*+]\0|MM\0[*+]", ".tiff.stacks", has_keys=True),
    _Format(".npy", rb"\x93NUMPY", ".arrays.numpy_files", "read_npy"),
    _Format(".npz", rb"PK\x03\x04|PK\x05\x06", ".arrays.numpy_files", "read_npz", has_keys=True),
    _Format("JPEG", rb"\xff\xd8\xff", ".pictures.pillow", "read_jpeg"),
    _Format("BMP", rb"BM.{13}\0{3}", ".pictures.pillow", "read_bmp"),
    _Format("WebP", rb"RIFF.{4}WEBP", ".pictures.pillow", "read_webp"),
    _Format("GIF", rb"GIF8[79]a", ".pictures.pillow", "read_gif"),
    _Format("QOI", rb"qoif", ".pictures.pillow", "read_qoi"),
    _Format("FITS", rb"SIMPLE  =", ".arrays.fits", has_keys=True),
    _Format("EXR", rb"v/1\x01", ".pictures.exr", has_keys=True),
    _Format("Radiance HDR", rb"#\?(RADIANCE|RGBE)", ".pictures.radiance"),
    _Format("PFM", rb"P[Ff]\s", ".pictures.netpbm"),
    _Format("PPM", rb"P[2356]\s", ".pictures.netpbm"),
    _Format("PBM", rb"P[14]\s", ".pictures.pillow", "read_pbm"),
    _Format("AVIF", rb".{4}ftyp(.{4}){0,8}avi[fs]", ".pictures.avif"),
    _Format("JPEG XL", rb"\xff\x0a|\0\0\0\x0cJXL ", ".pictures.jpeg_xl"),
    _Format("JPEG 2000", rb"\xff\x4f\xff\x51|\0\0\0\x0cjP  ", ".pictures.jpeg_2000"),
    _HDF5,
    _Format(".mat", rb"MATLAB 5", ".arrays.matlab", "read_version_5", has_keys=True),
    _Format(".mat", rb"MATLAB 7", ".arrays.matlab", "read_version_7", has_keys=True),
    _Format("NIfTI", rb"(\x5c\x01|\x1c\x02)\0\0|\0\0(\x01\x5c|\x02\x1c)", ".medical.nifti"),
    _Format("NIfTI", rb"\x1f\x8b", ".medical.nifti", "read_compressed"),
    _Format("DICOM", dicom.SIGNATURE, ".medical.dicom"),
    _Format("NRRD", rb"NRRD000", ".medical.itk", "read_nrrd"),
    _Format("MHA", rb"\s*(ObjectType|NDims|Comment)\s*=", ".medical.itk", "read_mha"),
    _Format(
        "PTW .mcc", rb"(?:\xef\xbb\xbf)?\s*BEGIN_SCAN_DATA", "imgmetrics.dose.readers.ptw", has_keys=True
    ),
    _Format(
        "OpenKBP CSV",
        rb"(?is)(?:\xef\xbb\xbf)?" + _OPENKBP_HEADER.encode(),
        "imgmetrics.dose.readers.openkbp",
    ),
    _Format("TGA", _TGA_HEADER, ".pictures.pillow", "read_tga"),  # last, as it has no signature
)

_ZARR = _Format("Zarr", b"", ".arrays.zarr_folders", has_keys=True)
_TABLE = _Format("CSV", b"", "imgmetrics.dose.readers.tables")
TABLE_SUFFIXES = ".csv", ".tsv", ".txt", ".dat"

LFS_POINTER = rb"version https://git-lfs"
_NOT_IMAGES = {
    rb"\Z": "is empty (0 bytes). Check the step that wrote it.",
    rb"\x80[\x02-\x05]": "is a pickle, which is never loaded as it can run code. Save it with numpy.save.",
    LFS_POINTER: "is a Git LFS pointer, not the image itself. Run `git lfs pull`.",
}


def read_file(
    given: GivenFile, key: Key | int, max_gb: float = MAX_GB, *, key_must_apply: bool = False, **settings: Any
) -> Image:
    """Load a file. The `key` that a pair shares is passed over by a side that is not an archive."""
    key = key if key is None or isinstance(key, tuple) else str(key)
    file = resolve_file(given, "the image")
    name = file.name if isinstance(file, FileInMemory) else os.fspath(file)
    if not isinstance(file, FileInMemory):
        folder = Path(file)
        if is_folder_of_images(folder) and (files := dicom_series.files_in(folder, may_descend=True)):
            return dicom_series.read(name, files, key, max_gb, settings.get("as_labels", False))
        from imgmetrics.dose.readers import openkbp

        file = folder / openkbp.DOSE if openkbp.is_patient(folder) else file
    with _opened(file, key, max_gb) as opened:
        file_format, request = opened[0], dataclasses.replace(opened[1], **settings)
        if key is not None and key_must_apply and not file_format.has_keys:
            raise InputError(
                f"{request.name} is a {file_format.name} file, which has no keys. Leave out "
                + quoted("key", key)
                + "."
            )
        image: Image = getattr(_module_of(file_format), file_format.reader)(request)
    return image.replace(name=name)


def is_folder_of_images(path: Path) -> bool:
    """Tell a folder from a file, and from a Zarr folder, which is one image."""
    return path.is_dir() and not zarr_folders.metadata_of(path)


def can_stream(path: FilePath) -> bool:
    with _opened(path) as (file_format, _):
        return file_format.name in ("TIFF", ".npy", "HDF5", "Zarr")


def read_outlines(path: GivenFile) -> list[dicom.Outline] | None:
    """Read a structure set; None if the file is not DICOM."""
    with _opened(path) as (file_format, request):
        return dicom.read_outlines(request) if file_format.name == "DICOM" else None


def read_plan(path: FilePath) -> dicom.TreatmentPlan:
    with _opened(path) as (file_format, request):
        if file_format.name != "DICOM":
            raise InputError(
                f"{request.name} is a {file_format.name} file, not a DICOM RTPLAN. Name the plan."
            )
        return dicom.read_plan(request)


def dose_files_in(folder: Path) -> dict[Path, str]:
    """Return the DoseSummationType of each RTDOSE in a folder."""
    found = {}
    for path in dicom_series.files_in(folder):
        with _opened(path) as (_, request):
            found[path] = dicom.summation_of(request)
    return {path: summation for path, summation in found.items() if summation is not None}


def segments_of(path: GivenFile) -> list[tuple[str, int, int]]:
    with _opened(path) as (file_format, request):
        return itk.segments_of(request) if file_format.name == "NRRD" else []


def _module_of(file_format: _Format) -> ModuleType:
    return importlib.import_module(file_format.module, __package__)


def keys_of(path: GivenFile) -> list[str]:
    """List the images of an .npz archive; none for another format."""
    with _opened(path) as (file_format, request):
        return numpy_files.image_keys(request) if file_format.name == ".npz" else []


def members_of(path: FilePath) -> list[str]:
    """List all that a file with keys holds, images or not. What is read with an image is part of it."""
    with _opened(path) as (file_format, request):
        is_listed = file_format.has_keys and file_format is not _ZARR  # a folder is never replaced
        return _module_of(file_format).list_members(request) if is_listed else []


@contextlib.contextmanager
def _opened(given: GivenFile, key: Key = None, max_gb: float = MAX_GB) -> Iterator[tuple[_Format, Request]]:
    source = resolve_file(given, "the image")
    file: BinaryIO
    if isinstance(source, FileInMemory):
        name, path, file = source.name, None, io.BytesIO(source.content)
    else:
        name, path = os.fspath(source), Path(source)
        metadata = zarr_folders.metadata_of(path) if path.is_dir() else path
        if metadata is None:
            raise InputError(f"{name} is a folder that holds no DICOM series. Name one image file.")
        file = metadata.open("rb")
    with file:
        if not file.seekable():
            raise InputError(f"{name} is a pipe. Save the image to a file first.")
        file_format = _ZARR if path and path.is_dir() else _format_of(name, file, path)
        request = Request(name, file, file.seek(0, os.SEEK_END), key, max_gb, read_file, path)
        file.seek(0)
        with decoding(name, f"the {file_format.name} reader"):
            yield file_format, request


def _format_of(name: str, file: BinaryIO, path: Path | None) -> _Format:
    head = file.read(132)
    for file_format in _FORMATS:
        if re.match(file_format.signature, head, re.DOTALL):
            return file_format
    if hdf5.has_user_block(file):
        return _HDF5
    for signature, explanation in _NOT_IMAGES.items():
        if re.match(signature, head):
            raise InputError(f"{name} {explanation}")
    if name.lower().endswith(TABLE_SUFFIXES):
        return _TABLE
    known = ", ".join(dict.fromkeys(file_format.name for file_format in (*_FORMATS, _TABLE, _ZARR)))
    raise InputError(
        f"{name} is not an image in a known format ({known}), or is truncated. Convert it to one."
        + ("" if path else " A table of text, such as CSV, is told by its extension, so pass its path.")
    )
