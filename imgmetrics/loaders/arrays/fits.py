"""Read one image of a FITS file.

imageio's FITS plugin gives the samples. It gives no header and would scale them in float32, so the
declarations come from astropy, which is that plugin's own library. Pillow's plugin misreads the byte order.
"""

from typing import Any, NamedTuple

import imageio.v3 as imageio
import numpy as np

from imgmetrics._core.advice import option
from imgmetrics._core.declarations import UPRIGHT, Calibration
from imgmetrics._core.errors import InputError, optional
from imgmetrics._core.image import Image
from imgmetrics.loaders.arrays.numpy_files import bare_image
from imgmetrics.loaders.calibration import decode_values
from imgmetrics.loaders.request import Request

_BLOCK_BYTES = 2880
_BOTTOM_UP = 4  # as an orientation tag
_AS_STORED: dict[str, Any] = {"do_not_scale_image_data": True, "uint": False, "memmap": False}


class _Unit(NamedTuple):
    number: str
    name: str
    key: str
    """The unit's name if that is unique, and otherwise its number."""
    header: Any
    """The header, or None if the unit is not an image."""


def read(request: Request) -> Image:
    images = [unit for unit in _units(request) if unit.header]
    index = _chosen(request, images)
    header = images[index].header
    sides = (header[f"NAXIS{axis}"] for axis in range(header["NAXIS"], 0, -1))
    request.admit(sides, abs(header["BITPIX"]) // 8)
    request.file.seek(0)
    stored = imageio.imread(request.file, index=index, plugin="FITS", extension=".fits", **_AS_STORED)
    image = bare_image(request, np.asarray(stored))
    if len(image.shape) == 2:
        orientation = _BOTTOM_UP if header.get("ROWORDER") == "BOTTOM-UP" else UPRIGHT
        image = Image.declared(image.source, "YX", orientation=orientation)
    return _calibrated(image, header)


def _chosen(request: Request, images: list[_Unit]) -> int:
    """Find the image that the key names or numbers, and return its index among the images."""
    named = [unit for unit in images if unit.name == request.key]
    if len(named) > 1:
        raise InputError(
            f"The name {request.key!r} is ambiguous in {request.name}, whose extensions "
            f"{', '.join(unit.number for unit in named)} all have it. Choose one by its number, as in "
            + option("key", named[0].number)
            + "."
        )
    if found := named or [unit for unit in images if unit.number == request.key]:
        return images.index(found[0])
    keys = [unit.key for unit in images]
    return keys.index(request.chosen(keys))


def _calibrated(image: Image, header: Any) -> Image:
    slope, zero, kind = header.get("BSCALE", 1), header.get("BZERO", 0), image.dtype.kind
    blank = [header["BLANK"]] if "BLANK" in header and kind != "f" else []
    size = image.dtype.itemsize
    half = 1 << 8 * size - 1
    if kind != "f" and (slope, zero) == (1, half if kind == "i" else -half):
        # This is how FITS keeps unsigned integers, and signed bytes.
        pixels = (image.pixels.view(f"u{size}") ^ half).view(f"u{size}" if kind == "i" else "i1")
        return decode_values(image.replace(source=pixels), None, [each + int(zero) for each in blank])
    return decode_values(image, Calibration(slope, zero), blank)


def _units(request: Request) -> list[_Unit]:
    """Return the file's header-data units (HDUs), without the empty ones."""
    fits = optional("astropy.io.fits", "fits", f"Reading {request.name}")
    if request.size % _BLOCK_BYTES:
        raise request.damaged("it ends within a block")
    request.file.seek(0)
    units = list(fits.open(request.file, **_AS_STORED))  # closing it would close the request's file
    last = units[-1].fileinfo()
    if last["datLoc"] + last["datSpan"] > request.size:
        raise request.damaged("it ends before its last sample")
    names = [unit.name for unit in units]
    is_image = fits.PrimaryHDU, fits.ImageHDU, fits.CompImageHDU
    return [
        _Unit(
            str(number),
            name,
            name if name and names.count(name) == 1 else str(number),
            unit.header if isinstance(unit, is_image) else None,
        )
        for number, (name, unit) in enumerate(zip(names, units, strict=True))
        if unit.size
    ]


def list_members(request: Request) -> list[str]:
    return [unit.key for unit in _units(request)]
