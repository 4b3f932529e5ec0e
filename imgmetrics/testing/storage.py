"""Encode images as plain, lossless files, under names that are safe and distinct."""

import hashlib
import io
import re
from typing import Any

import numpy as np

from imgmetrics._core.declarations import GREY_ALPHA, RGB, RGBA
from imgmetrics._core.errors import InputError
from imgmetrics._core.image import Image
from imgmetrics._core.source import as_whole
from imgmetrics._inputs.axes import with_colour_axis
from imgmetrics.testing.records import record_of

_LONGEST_NAME = 100
_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?")  # names that Windows reserves


def safe_name(name: str, *, case_tells_apart: bool = True) -> str:
    """Return a file name that is valid on every system.

    A hash is added if the name had to change. With `case_tells_apart`, it is also added if the name has
    capital letters, since some file systems ignore case.
    """
    plain = re.sub(r"[^A-Za-z0-9_.,=+\[\]-]", "_", name).strip(".")[:_LONGEST_NAME]
    if (
        plain == name
        and name
        and not (case_tells_apart and name != name.lower())
        and not _DEVICES.fullmatch(name.lower())
    ):
        return name
    digest = hashlib.sha256(name.encode("utf-8", "backslashreplace")).hexdigest()[:8]
    return f"{plain.replace('.', '_') if _DEVICES.fullmatch(plain.lower()) else plain}~{digest}"


def files_of(image: Image) -> dict[str, bytes]:
    """Return the contents of the files that store an image, by ending. The samples come first."""
    image = with_colour_axis(image)
    (suffix, content), record = _encoded(image), record_of(image)
    return {suffix: content} | ({} if record is None else {f"{suffix}.json": record})


def digest_of(image: Image) -> str:
    """Return a hash that is the same for two images if they have the same samples and record."""
    image = with_colour_axis(image)
    pixels = as_whole(image.source)
    digest = hashlib.sha256(repr((pixels.shape, pixels.dtype.name, record_of(image))).encode())
    digest.update(pixels.astype(pixels.dtype.newbyteorder("="), copy=False).tobytes())
    return digest.hexdigest()


def _encoded(side: Image) -> tuple[str, bytes]:
    """Return the extension and content of the plainest file that loads as exactly these samples."""
    pixels, axis = as_whole(side.source), side.axis("C")
    if np.ma.is_masked(pixels):
        raise InputError(
            "No plain file holds a masked array. Check its filled values, as in image.filled(0)."
        )
    pixels = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder("="))
    names = side.channel_names or {3: RGB, 4: RGBA}.get(side.channels)
    is_picture = axis is None or (axis == pixels.ndim - 1 and names in (GREY_ALPHA, RGB, RGBA))
    if is_picture and pixels.dtype.char in "BH" and len(side.pixel_shape) == 2:
        import imagecodecs

        return ".png", bytes(imagecodecs.png_encode(pixels))
    buffer = io.BytesIO()
    if pixels.dtype == bool and axis is None and pixels.ndim == 2:
        from PIL import Image as Picture
        from PIL.PngImagePlugin import PngInfo

        from imgmetrics.loaders.pictures.png import BOOL_TEXT

        info = PngInfo()
        info.add_text(*BOOL_TEXT)
        Picture.fromarray(pixels).save(buffer, "png", pnginfo=info)
        return ".png", buffer.getvalue()
    if (
        is_picture
        and side.channels != 2
        and pixels.dtype.char in "bBhHiIfd"
        and len(side.pixel_shape) in (2, 3)
        and min(pixels.shape) > 1
    ):
        import tifffile

        colour: Any = (
            {"photometric": "minisblack"}
            if axis is None
            else {"photometric": "rgb", "planarconfig": "contig"}
        )
        tifffile.imwrite(buffer, pixels, compression="zlib", **colour)
        return ".tif", buffer.getvalue()
    np.save(buffer, pixels, allow_pickle=False)
    return ".npy", buffer.getvalue()
