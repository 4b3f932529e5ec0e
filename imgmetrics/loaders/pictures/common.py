"""What the readers of pictures share: channels, boxes, colour spaces, orientations and palettes."""

import hashlib
import io
import re
import struct
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from imgmetrics._core.arrays import Array
from imgmetrics._core.declarations import GREY_ALPHA, LINEAR, RGB, RGBA, SRGB, UPRIGHT
from imgmetrics._core.errors import InputError
from imgmetrics._core.image import Image
from imgmetrics._core.text import number, printable
from imgmetrics.loaders.request import Request

CHANNEL_NAMES = {2: GREY_ALPHA, 3: RGB, 4: RGBA}


def picture_of(pixels: Array, bits: int | None = None, **facts: Any) -> Image:
    """Make an image of an array of rows, columns and any channels. Each sample uses `bits` bits."""
    pixels = pixels[..., 0] if pixels.shape[2:] == (1,) else pixels
    if bits and pixels.dtype.kind == "u" and bits < 8 * pixels.itemsize:
        if bits < 8:
            pixels = np.rint(pixels * (255 / (2**bits - 1))).astype(np.uint8)
        else:
            facts["white"] = 2**bits - 1
    if pixels.ndim == 2:
        return Image.declared(pixels, "YX", **facts)
    return Image.declared(pixels, "YXC", **{"channel_names": CHANNEL_NAMES.get(pixels.shape[2]), **facts})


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


ORIENTATION_TAG = 274
GDAL_METADATA_TAG, GDAL_NODATA_TAG = 42112, 42113
_ICC_HEADER_BYTES = 128  # which hold the date and the maker
_SRGB_PRIMARIES = 0.3127, 0.329, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06


def colour_space_of(
    profile: bytes | None, gamma: float | None = None, primaries: Sequence[float] | None = None
) -> str | None:
    """Name the declared colour space, or return None. All the ways to declare sRGB give one name."""
    if profile:
        description = _description_of(profile)
        if SRGB in description and not re.search("linear|g10", description, re.IGNORECASE):
            return SRGB
        return f"{description} ({hashlib.sha256(profile[_ICC_HEADER_BYTES:]).hexdigest()[:8]})"
    departures = []
    primaries = primaries if any(primaries or ()) else None  # writers put zeros for "unknown"
    if gamma and abs(gamma - 1 / 2.2) > 0.005:
        departures.append(f"gamma {number(1 / gamma, 3)}")
    if primaries and not np.allclose(primaries, _SRGB_PRIMARIES, rtol=0, atol=0.002):
        departures.append(f"primaries {' '.join(number(value, 3) for value in primaries)}")
    return " with ".join(departures) or (SRGB if gamma or primaries else None)


def linear_light(chromaticities: Sequence[float] | None) -> str:
    """Name a linear colour space from the x and y of its red, green, blue and white."""
    primaries = colour_space_of(None, None, chromaticities and [*chromaticities[6:], *chromaticities[:6]])
    return LINEAR if primaries in (None, SRGB) else f"{LINEAR} with {primaries}"


def coded_colour_space(primaries: int, transfer: int) -> str | None:
    """Name the code points of ITU-T H.273, in which 2 is "unspecified"."""
    if primaries in (1, 2) and transfer in (2, 8, 13):
        return None if primaries == transfer else LINEAR if transfer == 8 else SRGB
    return f"{'linear ' * (transfer == 8)}cICP {primaries}/{transfer}/0/1"


def _description_of(profile: bytes) -> str:
    from PIL import ImageCms

    try:
        return printable(ImageCms.getProfileDescription(io.BytesIO(profile)).strip()[:60])
    except ImageCms.PyCMSError:
        return "an ICC profile"


def orientation_of(tag: Any) -> int:
    """Return the orientation in a tag. An invalid tag means upright, as it does in viewers."""
    return int(tag) if tag in range(1, 9) else UPRIGHT


def orientation_in(exif: bytes) -> int:
    import PIL.Image

    tags = PIL.Image.Exif()
    tags.load(exif)
    return orientation_of(tags.get(ORIENTATION_TAG))


def palette_in_8_bits(entries: Array) -> Array:
    """Return the high byte of 16-bit entries. Some writers put 8-bit values in them; those are kept."""
    return (entries >> 8 if entries.max() > 255 else entries).astype(np.uint8)


_DARKEST_FOR_DISPLAY = 32  # if all greys are darker than this, they are labels and not a picture


def labels_of(indices: Array, palette: ArrayLike, name: str, *, is_gif: bool = False) -> Array:
    """Return the labels of a palette picture: its indices, or its greys if it is really a grey picture.

    A GIF can store grey only with a palette, in which writers list the greys in rising order. PNG optimisers
    do something similar. The palette holds red, green and blue for each index.
    """
    colours = np.asarray(palette, np.uint8).reshape(-1, 3)
    used = np.flatnonzero(np.bincount(indices.ravel()))
    if used[-1] >= len(colours) or np.ptp(colours, axis=1).any():
        return indices
    greys = colours[used, 0].astype(int)
    if len(set(greys)) < len(greys) or (greys == used).all():
        return indices
    if greys.max() < _DARKEST_FOR_DISPLAY or (is_gif and (np.diff(greys) > 0).all()):
        labels: Array = colours[:, 0][indices]
        return labels
    if is_gif or ((greys == 0) & (used != 0)).any():
        raise InputError(
            f"{name} has a palette of greys, so its labels could be the indices or the greys, which give "
            "different regions. Pass np.asarray(PIL.Image.open(path)) for the indices, or "
            'np.asarray(PIL.Image.open(path).convert("L")) for the greys; or save the labels as a grey PNG.'
        )
    return indices
