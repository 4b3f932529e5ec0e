"""The several things that "the grey image" or "the Y channel" can mean."""

from typing import Any, NamedTuple

import numpy as np

from imgmetrics.core.arrays import Array, float_type, full_scale
from imgmetrics.core.source import Source
from imgmetrics.core.views import Computed
from imgmetrics.engine.run import moments_of


class Brightness(NamedTuple):
    weights: tuple[float, float, float]
    words: str
    black: float = 0.0
    """In 8-bit levels."""
    is_rounded: bool = False


LUMA_WEIGHTS = (0.299, 0.587, 0.114)
_STUDIO = (65.481 / 255, 128.553 / 255, 24.966 / 255)
BRIGHTNESS = {
    "luma": Brightness(LUMA_WEIGHTS, "BT.601 luma"),
    "luma-rounded": Brightness(LUMA_WEIGHTS, "BT.601 luma, rounded", is_rounded=True),
    "luma-709": Brightness((0.2125, 0.7154, 0.0721), "scikit-image's rgb2gray (BT.709)"),
    "rgb2gray": Brightness(
        (0.298936021293775, 0.587043074451121, 0.114020904255103),
        "MATLAB's rgb2gray, rounded",
        is_rounded=True,
    ),
    "y": Brightness(_STUDIO, "the Y of YCbCr (16 to 235), not rounded", 16),
    "y-rounded": Brightness(_STUDIO, "the Y of YCbCr (16 to 235), rounded", 16, is_rounded=True),
}
_TIE = 1e-6  # a half that float arithmetic leaves just short still rounds up


def white_of(dtype: np.dtype[Any], maximum: float) -> float:
    """Give the value for white: that of bytes and words, or the first of 1, 255 and 65535 that suits."""
    if dtype.char in "?BH":
        return float(full_scale(dtype))
    return 1.0 if maximum <= 2 else 255.0 if maximum <= 510 else 65535.0


def brightness_of(source: Source, axis: int, name: str = "luma", threads: int | None = None) -> Source:
    from imgmetrics.engine.convert_kernel import weighted

    kind, white = BRIGHTNESS[name], 255.0
    if kind.black or kind.is_rounded:
        white = white_of(
            source.dtype, 0 if source.dtype.char in "?BH" else moments_of(source, threads).maximum
        )
    levels = max(255 / white, 1)  # floats from 0 to 1 are rounded as their 8-bit picture would be

    def convert(block: Array) -> Array:
        values = weighted(block, kind.weights, axis=axis)
        if kind.black:
            values += kind.black / 255 * white
        return np.floor(values.real * levels + (0.5 + _TIE)) / levels if kind.is_rounded else values

    return Computed(source, convert, float_type(source.dtype), axis)
