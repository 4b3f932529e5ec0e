"""Bring what Pillow decodes to the loaded form."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from imgmetrics.core.image import CMYK, GREY_ALPHA, LAB, RGB, RGBA, YCBCR, Image

CHANNEL_NAMES = {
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
_PNG_BIT_DEPTH, _TIFF_BITS_PER_SAMPLE = 24, 258  # a byte's position, and a tag


def loaded_mode(mode: str, transparent: bool) -> str:
    """Give the mode with a palette expanded and a transparent colour turned into alpha."""
    mode = _EXPANDED.get(mode, mode)
    return _WITH_ALPHA.get(mode, mode) if transparent else mode


def image_in_mode(pixels: Any, mode: str) -> Image:
    names = CHANNEL_NAMES.get(mode)
    return Image(pixels, channel_axis=-1 if names else None, channel_names=names)


def from_pillow(picture: Any) -> Image:
    """Take the current frame of a PIL image."""
    mode = loaded_mode(picture.mode, picture.has_transparency_data)
    return image_in_mode(np.asarray(picture if mode == picture.mode else picture.convert(mode)), mode)


def is_cut_to_8_bits(picture: Any) -> bool:
    """Tell whether a PIL image was opened from a file that has more bits than Pillow keeps of colour."""
    if picture.mode not in CHANNEL_NAMES or not Path(os.fsdecode(getattr(picture, "filename", ""))).is_file():
        return False
    if picture.format == "PNG":
        with Path(picture.filename).open("rb") as file:
            return file.read(_PNG_BIT_DEPTH + 1)[_PNG_BIT_DEPTH:] == b"\x10"
    return bool(picture.format == "TIFF" and np.max(picture.tag_v2.get(_TIFF_BITS_PER_SAMPLE, 1)) > 8)
