"""What the readers of plain pictures share."""

import struct
from collections.abc import Iterator
from typing import Any

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._core.declarations import GREY_ALPHA, RGB, RGBA
from imgmetrics._core.errors import InputError
from imgmetrics._core.image import Image
from imgmetrics.loaders.request import Request

_NAMES = {2: GREY_ALPHA, 3: RGB, 4: RGBA}


def picture_of(pixels: Array, bits: int | None = None, **facts: Any) -> Image:
    """Describe rows, columns and any channels, of which each sample uses `bits`."""
    pixels = pixels[..., 0] if pixels.shape[2:] == (1,) else pixels
    if bits and pixels.dtype.kind == "u" and bits < 8 * pixels.itemsize:
        if bits < 8:
            pixels = np.rint(pixels * (255 / (2**bits - 1))).astype(np.uint8)
        else:
            facts["white"] = 2**bits - 1
    if pixels.ndim == 2:
        return Image.declared(pixels, "YX", **facts)
    return Image.declared(pixels, "YXC", **{"channel_names": _NAMES.get(pixels.shape[2]), **facts})


def unread(request: Request, what: str) -> InputError:
    return InputError(f"{request.name} has {what}, which is not read. Convert it to PNG or TIFF.")


def boxes_in(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Yield the kind and the content of each box, of which AVIF, JPEG XL and JPEG 2000 are made."""
    start = 0
    while start + 8 <= len(data):
        size, kind = struct.unpack_from(">I4s", data, start)
        header = 16 if size == 1 else 8
        size = struct.unpack_from(">Q", data, start + 8)[0] if size == 1 else size or len(data) - start
        if not header <= size <= len(data) - start:
            raise EOFError(f"the box {kind!r} is cut short")
        yield kind, data[start + header : start + size]
        start += size


def first_boxes(data: bytes) -> dict[bytes, bytes]:
    return dict(reversed(list(boxes_in(data))))
