"""Read one image of a FITS file.

imageio's FITS plugin gives the samples. It gives no header and would scale them in float32, so the
declarations come from astropy, which is that plugin's own library. Pillow's plugin misreads the byte order.
"""

from typing import Any

import imageio.v3 as imageio
import numpy as np

from imgmetrics._core.declarations import UPRIGHT, Calibration
from imgmetrics._core.extras import optional
from imgmetrics._core.image import Image
from imgmetrics.loaders.calibration import decode_values
from imgmetrics.loaders.numpy_files import bare_image
from imgmetrics.loaders.request import Request

_BLOCK_BYTES = 2880
_BOTTOM_UP = 4  # as an orientation tag
_AS_STORED: dict[str, Any] = {"do_not_scale_image_data": True, "uint": False, "memmap": False}


def read(request: Request) -> Image:
    headers = {name: header for name, header in _units(request).items() if header}
    name = request.chosen(headers)
    header = headers[name]
    sides = (header[f"NAXIS{axis}"] for axis in range(header["NAXIS"], 0, -1))
    request.admit(sides, abs(header["BITPIX"]) // 8)
    request.file.seek(0)
    index = list(headers).index(name)
    stored = imageio.imread(request.file, index=index, plugin="FITS", extension=".fits", **_AS_STORED)
    image = bare_image(request, np.asarray(stored))
    if len(image.shape) == 2:
        orientation = _BOTTOM_UP if header.get("ROWORDER") == "BOTTOM-UP" else UPRIGHT
        image = Image.declared(image.source, "YX", orientation=orientation)
    return _calibrated(image, header)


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


def _units(request: Request) -> dict[str, Any]:
    """Return each unit that holds data, by its name or else its number: an image's header, or None."""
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
    return {
        name if name and names.count(name) == 1 else str(number): (
            unit.header if isinstance(unit, is_image) else None
        )
        for number, (name, unit) in enumerate(zip(names, units, strict=True))
        if unit.size
    }


def list_members(request: Request) -> list[str]:
    return list(_units(request))
