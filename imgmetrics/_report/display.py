"""Choose the values that are shown as black and white. All the images of a figure share them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from imgmetrics._core.arrays import Array, full_scale
from imgmetrics._core.declarations import RGBA
from imgmetrics._core.text import number
from imgmetrics._engine.reduce import moments_of
from imgmetrics._engine.samples import real
from imgmetrics._report.planes import Planes

HDR_GAMMA = 2.2
_MIDDLE_GREY, _HDR_CONTRAST = 0.18, 30
_FEW_LABELS = 32  # a uint8 image with a lower maximum holds labels, and would look black at full scale
_LIKE_WHITES = 8  # a dim picture is within this factor of full scale, and 12 bits stored in 16 are not


class Display(NamedTuple):
    black: float
    white: float
    is_hdr: bool = False
    """Whether the values are linear light, in which some may be above white."""
    brightest: float = 1.0
    """The highest value, in multiples of white."""

    @classmethod
    def of(cls, shown: Sequence[Planes]) -> Display:
        pairs = [planes.pair for planes in shown]
        sides = [
            side
            for pair in pairs
            for side in (pair.moments, moments_of(pair.sources.swapped(), pair.threads))
        ]
        low, high = min(side.minimum for side in sides), max(side.maximum for side in sides)
        if not math.isfinite(high - low):
            return cls(0.0, 1.0)
        if white := _white_of_hdr(shown[0], high):
            return cls(0.0, white, is_hdr=True, brightest=high / white)
        dtype = max((pair.reference_type for pair in pairs), key=full_scale)
        full = full_scale(dtype)
        is_picture = (
            (dtype.char == "B" and high >= _FEW_LABELS)
            or ((shown[0].is_colour or dtype.char == "H") and full / 2 < high <= 1.1 * full)
            or (low == high and dtype.char in "?BH")
        )
        if is_picture and low >= -0.1:
            return cls(min(low, 0.0), max(high, float(full)))
        if low == high:
            return cls(min(low, 0.0), max(high, 0.0) + (low >= 0) * (high or 1.0))
        return cls(min(low, 0.0) if shown[0].is_colour else low, high)

    @classmethod
    def of_unlike(cls, sides: Sequence[Planes]) -> list[Display]:
        """Return a display for each image. Their types may differ, as 8 bits do from 16."""
        full_scales = [full_scale(side.pair.reference_type) for side in sides]
        if len(set(full_scales)) == 1:
            return [cls.of(sides)] * len(sides)
        own = [cls.of([side]) for side in sides]
        # Where both fill a like share of their types, or hold like numbers, one picture must look the same.
        for units in (full_scales, [1] * len(sides)):
            blacks, whites = np.divide([each[:2] for each in own], np.c_[units]).T.tolist()
            if 0 < max(whites) <= _LIKE_WHITES * min(whites) and not any(each.is_hdr for each in own):
                return [cls(min(blacks) * unit, max(whites) * unit) for unit in units]
        return own

    @property
    def words(self) -> str:
        digits = 4 + max(
            0, int(math.log10(max(abs(self.black), abs(self.white)) / (self.white - self.black)))
        )
        light = ", as linear light" if self.is_hdr else ""
        return f"{number(self.black, digits)} to {number(self.white, digits)}{light}"

    def shades(self, values: Array, opaque: float) -> Array:
        """Convert values to 8-bit pixels for display. `opaque` is the alpha of an opaque pixel."""
        values = real(values)
        shares = np.nan_to_num((values - self.black) / (self.white - self.black)).clip(0, 1)
        if self.is_hdr:
            shares **= 1 / HDR_GAMMA
        if shares.shape[-1] == len(RGBA):  # over a chequerboard, on which black and white drawings both show
            squares = np.add(*np.indices(shares.shape[:2]) // max(1, max(shares.shape) // 32)) % 2
            alpha = np.nan_to_num(values[..., 3:] / opaque).clip(0, 1)
            shares = shares[..., :3] * alpha + (0.6 + 0.2 * squares[..., None]) * (1 - alpha)
        shades: Array = np.rint(255 * shares).astype(np.uint8)
        return shades if shades.shape[-1] > 1 else shades[..., 0]


def _white_of_hdr(planes: Planes, high: float) -> float | None:
    """Return the white that makes the median middle grey, or None if the image is not linear light.

    A colour image of floats that declares nothing counts as linear light if a few pixels are very bright.
    """
    pair = planes.pair
    is_declared = "linear" in (pair.reference.colour_space or "").lower()
    if pair.reference_type.kind != "f" or not (is_declared or (planes.is_colour and high > 1.5)):
        return None
    values = planes.picture(planes.worst(), planes.overview_step).reference[..., :3]
    lit = values[(values > 0) & np.isfinite(values)]
    if not lit.size or not (is_declared or np.median(lit) < pair.moments.maximum / _HDR_CONTRAST):
        return None
    return min(float(np.median(lit)) / _MIDDLE_GREY, high)
