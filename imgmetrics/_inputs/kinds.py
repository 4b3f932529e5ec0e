"""The kinds of type that the rules tell apart, and the peaks that say how full a type is."""

from typing import Any

import numpy as np

from imgmetrics._core.arrays import type_name
from imgmetrics._core.image import Image

FLOATS, HOUNSFIELD = "floats", "HU"
DARK_PEAK = 16
FULL_16_BIT_PEAK = 32767
"""16-bit data that never exceeds this may be 12-bit, 14-bit or just dark."""


def kind_of(dtype: np.dtype[Any]) -> str:
    """Name a type. The rules treat all floats alike, and complex values as their magnitudes."""
    return FLOATS if dtype.kind in "fc" else type_name(dtype)


def unit_of(image: Image) -> str:
    """Name the unit of a file whose values were rescaled, so that its bit depth no longer gives its white."""
    if image.unit == HOUNSFIELD or (image.calibration and image.calibration.slope != 1):
        return image.unit or "calibrated"
    return ""
