"""The kinds of type that the rules tell apart, and the peaks that say how full a type is."""

from typing import Any

import numpy as np

from imgmetrics._core.arrays import type_name
from imgmetrics._core.image import Image
from imgmetrics._engine.extent import Extent

FLOATS, HOUNSFIELD = "floats", "HU"
DARK_PEAK = 16
FULL_16_BIT_PEAK = 32767
"""16-bit data that never exceeds this may be 12-bit, 14-bit or just dark."""

_SLACK = 1e-6  # float32 has no exact 0.1 or 1.1


def kind_of(dtype: np.dtype[Any]) -> str:
    """Name a type. The rules treat all floats alike, and complex values as their magnitudes."""
    return FLOATS if dtype.kind in "fc" else type_name(dtype)


def is_picture(extent: Extent, white: float) -> bool:
    """Tell whether values stay within a tenth of the span from 0 to `white`, and reach a tenth of it."""
    tenth = 0.1 * white
    is_within = extent.minimum >= -tenth * (1 + _SLACK) and extent.maximum <= (white + tenth) * (1 + _SLACK)
    return is_within and extent.maximum >= tenth * (1 - _SLACK)


def fills_its_type(kind: str, extent: Extent) -> bool:
    """Tell whether the full scale of a type, which is 1 for floats, can be taken as the data range."""
    if kind == FLOATS:
        return is_picture(extent, 1)
    return kind in ("bool", "uint8") or (kind == "uint16" and extent.maximum > FULL_16_BIT_PEAK)


def unit_of(image: Image) -> str:
    """Name the unit of a file whose values were rescaled, so that its bit depth no longer gives its white."""
    if image.unit == HOUNSFIELD or (image.calibration and image.calibration.slope != 1):
        return image.unit or "calibrated"
    return ""
