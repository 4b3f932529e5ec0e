"""Tell a file's format from its content, and hand it to that format's reader."""

import codecs
import contextlib
import dataclasses
import importlib
import io
import itertools
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, Literal, NamedTuple

from imgmetrics._core.advice import option
from imgmetrics._core.errors import InputError
from imgmetrics._core.image import Image, upright
from imgmetrics._core.limits import MAX_GB
from imgmetrics.loaders import arrays, pictures, tiff
from imgmetrics.loaders.arrays import hdf5, numpy_files, zarr_folders
from imgmetrics.loaders.given_files import FileInMemory, FilePath, GivenFile, is_file, resolve_file
from imgmetrics.loaders.medical import dicom, dicom_series, itk, nifti
from imgmetrics.loaders.request import Key, Request, decoding


def load(
    path: GivenFile,
    *,
    key: str | int | None = None,
    orientation: Literal["applied", "stored"] | None = None,
    max_gb: float = MAX_GB,
) -> Image:
    """Read a picture, an array file or a medical volume; docs/formats.md lists the formats.

    Parameters
    ----------
    path : str, path, bytes or binary file
        A file, whose format is told by its content; or a folder of DICOM slices.
    key : str or int, optional
        The array, layer or series to take from a file or a folder that holds several.
    orientation : {"applied", "stored"}, optional
        Turn the picture as its orientation tag says, or drop the tag. By default the `Image` keeps the tag.
    max_gb : float, default 8
        A file that declares more decoded data is refused before anything is allocated.

    Returns
    -------
    Image
        Pages first, channels last, in the stored type and precision unless the file declares a calibration.

    Raises
    ------
    FileNotFoundError
        If there is no such file.
    InputError
        If the file is empty, truncated, pickled, too large or not an image.
    """
    if orientation not in (None, "applied", "stored"):
        raise InputError(option("orientation") + f" must be 'applied' or 'stored', not {orientation!r}.")
    image = read_file(path, key, max_gb, key_must_apply=True)
    return image if orientation is None else upright(image, is_applied=orientation == "applied")


class Format(NamedTuple):
    name: str
    signature: bytes | None
    """A regular expression for the first bytes of a file."""
    read: Callable[[Request], Image]
    list_members: Callable[[Request], list[str]] | None = None
    """Lists what a file holds. Only a format that has this takes a key."""
    suffixes: tuple[str, ...] = ()
    """The extensions that tell the format, if no signature matches."""
    file_in_folder: str | None = None
    """A folder that holds a file of this name is one image, which is read from that file."""
    is_read: bool = True
    """False for a format that is recognised only to be refused by its name."""

    def matches(self, head: bytes) -> bool:
        head = head.removeprefix(codecs.BOM_UTF8)
        return self.signature is not None and bool(re.match(self.signature, head, re.DOTALL))


_PLUGINS = ("imgmetrics.dose.readers.formats",)
"""The modules of higher layers that add readers. Each lists them in its `FORMATS`."""

_HEAD_BYTES = 132
_HDF5 = Format("HDF5", hdf5.SIGNATURE, hdf5.read, hdf5.list_members)
# A lambda puts off the import of a reader, and of its libraries, until a file needs it.
_FORMATS = (
    Format("PNG", rb"\x89PNG", lambda request: pictures.png.read(request)),
    # DICOM comes early, because its preamble may look like another format.
    Format("DICOM", rb"(?!\x93NUMPY).{128}DICM", dicom.read),
    Format(
        "TIFF",
        rb"II[*+]\0|MM\0[*+]",
        lambda request: tiff.stacks.read(request),
        lambda request: tiff.stacks.list_members(request),
    ),
    Format(".npy", rb"\x93NUMPY", numpy_files.read_npy),
    Format(".npz", rb"PK\x03\x04|PK\x05\x06", numpy_files.read_npz, numpy_files.list_members),
    Format("JPEG", rb"\xff\xd8\xff", lambda request: pictures.pillow.read_jpeg(request)),
    Format("BMP", rb"BM.{13}\0{3}", lambda request: pictures.pillow.read_bmp(request)),
    Format("WebP", rb"RIFF.{4}WEBP", lambda request: pictures.pillow.read_webp(request)),
    Format("GIF", rb"GIF8[79]a", lambda request: pictures.pillow.read_gif(request)),
    Format("QOI", rb"qoif", lambda request: pictures.pillow.read_qoi(request)),
    Format(
        "FITS",
        rb"SIMPLE  =",
        lambda request: arrays.fits.read(request),
        lambda request: arrays.fits.list_members(request),
    ),
    Format(
        "EXR",
        rb"v/1\x01",
        lambda request: pictures.exr.read(request),
        lambda request: pictures.exr.list_members(request),
    ),
    Format("Radiance HDR", rb"#\?(RADIANCE|RGBE)", lambda request: pictures.radiance.read(request)),
    Format("PFM", rb"P[Ff]\s", lambda request: pictures.netpbm.read(request)),
    Format("PPM", rb"P[2356]\s", lambda request: pictures.netpbm.read(request)),
    Format("PBM", rb"P[14]\s", lambda request: pictures.pillow.read_pbm(request)),
    Format("AVIF", rb".{4}ftyp(.{4}){0,8}avi[fs]", lambda request: pictures.avif.read(request)),
    Format("JPEG XL", rb"\xff\x0a|\0\0\0\x0cJXL ", lambda request: pictures.jpeg_xl.read(request)),
    Format(
        "JPEG 2000", rb"\xff\x4f\xff\x51|\0\0\0\x0cjP  ", lambda request: pictures.jpeg_2000.read(request)
    ),
    _HDF5,
    Format(
        ".mat",
        rb"MATLAB 5",
        lambda request: arrays.matlab.read_version_5(request),
        lambda request: arrays.matlab.list_members(request),
    ),
    Format(
        ".mat",
        rb"MATLAB 7",
        lambda request: arrays.matlab.read_version_7(request),
        lambda request: arrays.matlab.list_members(request),
    ),
    Format("NIfTI", rb"(\x5c\x01|\x1c\x02)\0\0|\0\0(\x01\x5c|\x02\x1c)", nifti.read),
    Format("NIfTI", rb"\x1f\x8b", nifti.read_compressed),
    Format("DICOM", dicom.SIGNATURE, dicom.read),
    Format("NRRD", rb"NRRD000", itk.read_nrrd),
    Format("MHA", rb"\s*(ObjectType|NDims|Comment)\s*=", itk.read_mha),
)
# TGA has no true signature, so it is tried after all other formats.
_TGA_HEADER = rb".(\0[\x02\x03\x0a\x0b]|\x01[\x01-\x03\x09-\x0b]).{4}[\0\x0f\x10\x18 ].{8}[\x01\x08\x10\x18 ]"
_TGA = Format("TGA", _TGA_HEADER, lambda request: pictures.pillow.read_tga(request))
# Zarr lists no members: the list is only needed before a file is replaced, and a folder never is.
_ZARR = Format("Zarr", None, zarr_folders.read, lambda _: [])

LFS_POINTER = rb"version https://git-lfs"
_NOT_IMAGES = {
    rb"\Z": "is empty (0 bytes). Check the step that wrote it.",
    rb"\x80[\x02-\x05]": "is a pickle, which is never loaded as it can run code. Save it with numpy.save.",
    LFS_POINTER: "is a Git LFS pointer, not the image itself. Run `git lfs pull`.",
}


def read_file(
    given: GivenFile, key: Key | int, max_gb: float = MAX_GB, *, key_must_apply: bool = False, **settings: Any
) -> Image:
    """Load a file. Unless `key_must_apply`, a format that has no keys ignores `key`."""
    key = key if key is None or isinstance(key, tuple) else str(key)
    file = resolve_file(given, "the image")
    name = file.name if isinstance(file, FileInMemory) else os.fspath(file)
    if not isinstance(file, FileInMemory):
        folder = Path(file)
        if is_folder_of_images(folder) and (files := dicom_series.files_in(folder, may_descend=True)):
            return dicom_series.read(name, files, key, max_gb, settings.get("as_labels", False))
        file = _file_standing_for(folder) or file
    with opened_file(file, key, max_gb) as opened:
        file_format, request = opened[0], dataclasses.replace(opened[1], **settings)
        if key is not None and key_must_apply and not file_format.list_members:
            raise InputError(
                f"{request.name} is a {file_format.name} file, which has no keys. Leave out the key {key!r}."
            )
        image = file_format.read(request)
    return image.replace(name=name)


def is_folder_of_images(path: Path) -> bool:
    """Tell whether a path is a folder, other than a Zarr folder, which is one image."""
    return path.is_dir() and not zarr_folders.metadata_of(path)


def is_one_image(path: Path) -> bool:
    """Tell whether a path is a file, or a folder whose files make up one image, as in Zarr."""
    return not is_folder_of_images(path) or _file_standing_for(path) is not None


def is_image_table(path: Path) -> bool:
    """Tell whether the first bytes of a table of text show that it holds an image."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    return any(each.matches(head) for each in _added_formats())


def _file_standing_for(folder: Path) -> Path | None:
    """Return the file from which a folder is read as one image, or None if there is no such file."""
    if not folder.is_dir():
        return None
    paths = (folder / each.file_in_folder for each in _added_formats() if each.file_in_folder)
    return next((path for path in paths if path.is_file()), None)


def _added_formats() -> Iterator[Format]:
    for module in _PLUGINS:
        yield from importlib.import_module(module).FORMATS


def _all_formats() -> Iterator[Format]:
    """Yield the formats in the order in which they are tried. A plugin is imported when it is reached."""
    return itertools.chain(_FORMATS, _added_formats(), [_TGA])


def can_stream(path: FilePath) -> bool:
    with opened_file(path) as (file_format, _):
        return file_format.name in ("TIFF", ".npy", "HDF5", "Zarr")


def read_outlines(path: GivenFile) -> list[dicom.Outline] | None:
    """Read a structure set, or return None if the file is not DICOM."""
    with opened_file(path) as (file_format, request):
        return dicom.read_outlines(request) if file_format.name == "DICOM" else None


def read_plan(path: FilePath) -> dicom.TreatmentPlan:
    with opened_file(path) as (file_format, request):
        if file_format.name != "DICOM":
            raise InputError(
                f"{request.name} is a {file_format.name} file, not a DICOM RTPLAN. Name the plan."
            )
        return dicom.read_plan(request)


def dose_files_in(folder: Path) -> dict[Path, str]:
    """Return the DoseSummationType of each RTDOSE in a folder."""
    found = {}
    for path in dicom_series.files_in(folder):
        with opened_file(path) as (_, request):
            found[path] = dicom.summation_of(request)
    return {path: summation for path, summation in found.items() if summation is not None}


def segments_of(path: GivenFile) -> list[tuple[str, int, int]]:
    with opened_file(path) as (file_format, request):
        return itk.segments_of(request) if file_format.name == "NRRD" else []


def takes_key(given: object) -> bool:
    """Tell whether an input is a file whose format can hold several images, of which a key chooses one."""
    file = resolve_file(given, "the image")
    if not is_file(file) or (not isinstance(file, FileInMemory) and is_folder_of_images(Path(file))):
        return False
    with opened_file(file) as (file_format, _):
        return file_format.list_members is not None


def keys_of(path: GivenFile) -> list[str]:
    """List the images of an .npz archive. The list is empty for any other format."""
    with opened_file(path) as (file_format, request):
        return numpy_files.image_keys(request) if file_format.name == ".npz" else []


def members_of(path: FilePath) -> list[str]:
    """List all members of a file that has keys, except those that only describe an image."""
    with opened_file(path) as (file_format, request):
        return file_format.list_members(request) if file_format.list_members else []


@contextlib.contextmanager
def opened_file(
    given: GivenFile, key: Key = None, max_gb: float = MAX_GB
) -> Iterator[tuple[Format, Request]]:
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


def _format_of(name: str, file: BinaryIO, path: Path | None) -> Format:
    head = file.read(_HEAD_BYTES)
    for file_format in _all_formats():
        if file_format.matches(head):
            return file_format
    if hdf5.has_user_block(file):
        return _HDF5
    for signature, explanation in _NOT_IMAGES.items():
        if re.match(signature, head):
            raise InputError(f"{name} {explanation}")
    for file_format in _all_formats():
        if name.lower().endswith(file_format.suffixes):
            return file_format
    formats = sorted([*_all_formats(), _ZARR], key=lambda each: each.signature is None)
    known = ", ".join(dict.fromkeys(each.name for each in formats if each.is_read))
    is_text = not re.search(rb"[\0-\x08]", head)
    raise InputError(
        f"{name} is not an image in a known format ({known}), or is truncated. Convert it to one."
        + (" If an instrument wrote it, export a CSV file or DICOM in its place." if is_text else "")
        + ("" if path else " A table of text, such as CSV, is told by its extension, so pass its path.")
    )
