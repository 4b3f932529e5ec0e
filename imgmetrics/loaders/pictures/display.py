"""Read what says how a picture is shown: its colour space and its orientation."""

import hashlib
import io
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from imgmetrics._core.declarations import LINEAR, SRGB, UPRIGHT
from imgmetrics._core.text import number, printable

ORIENTATION_TAG = 274
_ICC_HEADER_BYTES = 128  # which hold the date and the maker
_SRGB_PRIMARIES = 0.3127, 0.329, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06


def colour_space_of(
    profile: bytes | None, gamma: float | None = None, primaries: Sequence[float] | None = None
) -> str | None:
    """Name a colour space, so that the many ways to declare sRGB have one name. None if there is none."""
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
    """They are the x and y of red, green, blue and white."""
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
    """Viewers show a picture as it is stored if its tag has none of the eight values."""
    return int(tag) if tag in range(1, 9) else UPRIGHT


def orientation_in(exif: bytes) -> int:
    import PIL.Image

    tags = PIL.Image.Exif()
    tags.load(exif)
    return orientation_of(tags.get(ORIENTATION_TAG))
