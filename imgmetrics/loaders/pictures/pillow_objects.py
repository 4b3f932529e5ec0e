"""Make an `Image` of a PIL image. This module does not import Pillow."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._core.declarations import CMYK, GREY_ALPHA, LAB, RGB, RGBA, SRGB, YCBCR
from imgmetrics._core.errors import InputError
from imgmetrics._core.image import Image
from imgmetrics.loaders.pictures.common import (
    GDAL_METADATA_TAG,
    GDAL_NODATA_TAG,
    ORIENTATION_TAG,
    colour_space_of,
    labels_of,
    orientation_of,
)

_CHANNEL_NAMES = {
    "LA": GREY_ALPHA,
    "RGB": RGB,
    "RGBA": RGBA,
    "CMYK": CMYK,
    "YCbCr": YCBCR,
    "LAB": LAB,
    "HSV": ("hue", "saturation", "value"),
}
_EXPANDED = {"1": "L", "P": "RGB", "PA": "RGBA", "RGBX": "RGB", "RGBa": "RGBA", "La": "LA"}
_WITH_ALPHA = {"L": "LA", "RGB": "RGBA"}
_PNG_BIT_DEPTH = 24  # a byte's position
_BITS_PER_SAMPLE, _PHOTOMETRIC, _DESCRIPTION = 258, 262, 270


def loaded_mode(mode: str, transparent: bool) -> str:
    """Return the mode with a palette expanded and a transparent colour turned into alpha."""
    mode = _EXPANDED.get(mode, mode)
    return _WITH_ALPHA.get(mode, mode) if transparent else mode


def from_pillow(picture: Any, name: str, as_labels: bool) -> Image:
    """Take the current frame of a PIL image."""
    if as_labels and picture.format in ("JPEG", "MPO"):
        raise InputError(f"{name} is a JPEG, which changes the values at edges. Save the labels as PNG.")
    is_as_stored = as_labels and picture.mode in ("1", "L", "P")
    mode = picture.mode if is_as_stored else loaded_mode(picture.mode, picture.has_transparency_data)
    pixels = np.asarray(picture if mode == picture.mode else picture.convert(mode))
    if mode == "P":
        pixels = labels_of(pixels, picture.getpalette() or (), name, is_gif=picture.format == "GIF")
    orientation = picture.getexif().get(ORIENTATION_TAG)  # Pillow has already turned a TIFF upright
    return described(pixels, mode, picture.info, orientation).replace(bits_inverted=_is_inverted(picture))


def _is_inverted(picture: Any) -> bool:
    """Tell whether the file stores white as zero, as PBM and a MINISWHITE TIFF do."""
    if picture.format == "TIFF":
        return bool(picture.tag_v2.get(_PHOTOMETRIC) == 0)
    return (picture.format, picture.mode) == ("PPM", "1")


def described(pixels: Array, mode: str, info: Mapping[str, Any], orientation: Any) -> Image:
    names = _CHANNEL_NAMES.get(mode)
    is_srgb = "srgb" in info and not info.get("icc_profile")
    return Image.declared(
        pixels.astype(np.uint8) if mode == "1" else pixels,
        "YXC" if names else "YX",
        channel_names=names,
        orientation=orientation_of(orientation),
        colour_space=SRGB
        if is_srgb
        else colour_space_of(info.get("icc_profile"), info.get("gamma"), info.get("chromaticity")),
    )


def has_file(picture: object) -> bool:
    return Path(os.fsdecode(getattr(picture, "filename", ""))).is_file()


def lost_by_pillow(picture: Any) -> str | None:
    """Describe what Pillow lost in opening the image's file, or return None if no value is affected."""
    if not has_file(picture):
        return None
    cut = "precision, from 16 bits to 8"
    if picture.format == "PNG" and picture.mode in _CHANNEL_NAMES:
        with Path(picture.filename).open("rb") as file:
            return cut if file.read(_PNG_BIT_DEPTH + 1)[_PNG_BIT_DEPTH:] == b"\x10" else None
    if picture.format != "TIFF":
        return None
    tags = picture.tag_v2
    if picture.mode in _CHANNEL_NAMES and np.max(tags.get(_BITS_PER_SAMPLE, 1)) > 8:
        return cut
    if GDAL_NODATA_TAG in tags or any(
        role in str(tags.get(GDAL_METADATA_TAG)) for role in ('"scale"', '"offset"')
    ):
        return "its no-data value or calibration"
    description = str(tags.get(_DESCRIPTION))
    if description.startswith("ImageJ=") and ("\ncf=" in description or tags.get(_PHOTOMETRIC) in (0, 3)):
        return "the meaning that ImageJ gave its values"
    return None
