"""What channels hold: alpha, grey that is stored as colour, and the several kinds of brightness."""

from typing import NamedTuple

import numpy as np

from imgmetrics._core.arrays import Array, float_type, full_scale
from imgmetrics._core.declarations import RGB
from imgmetrics._core.image import Image
from imgmetrics._core.source import Source, along
from imgmetrics._core.tensors import namespace_of
from imgmetrics._core.views import Computed, window
from imgmetrics._engine.blocks import regions_of
from imgmetrics._engine.convert import weighted
from imgmetrics._engine.extent import extent_of
from imgmetrics._engine.flatten import flatten

_SENSOR_WHITES = 1023, 4095, 16383  # 10, 12 and 14 bits, which are stored in wider types


def has_alpha(image: Image) -> bool:
    """Tell whether the last channel is transparency. In a bare array, the fourth of four is taken to be."""
    if not image.channel_names:
        return image.channels == 4
    names = [name.lower() for name in image.channel_names]
    return (len(names) > 1 and names[-1] == "alpha") or names == list("rgba")


def is_opaque(image: Image) -> bool:
    alpha = _channel(image, image.channels - 1)
    corner = np.asarray(alpha[(slice(0, 1),) * alpha.ndim]).ravel()
    return _is_white(corner.item(), image) and all(
        (flatten(np.asarray(alpha[part])) == corner).all() for part in regions_of(alpha)
    )


def _is_white(value: float, image: Image) -> bool:
    # Floats and wide integers also hold pictures that were converted without being rescaled.
    whites = (full_scale(image.dtype),) if image.dtype.char in "?BH" else (1, 255, 65535)
    if value in whites or value == image.white:
        return True
    # A colour that is premultiplied by a faint alpha also stays below it.
    has_fewer_bits = value in _SENSOR_WHITES and not image.is_premultiplied
    return has_fewer_bits and extent_of(image.values, None).maximum < 2 * value


def is_grey(image: Image) -> bool:
    """Tell whether the image is three equal colour channels."""
    if image.channels != 3 or image.channel_names not in (None, RGB):
        return False
    red, *others = (_channel(image, index) for index in range(3))
    return all(
        np.array_equal(
            flatten(np.asarray(red[part])), flatten(np.asarray(other[part])), equal_nan=red.dtype.kind in "fc"
        )
        for part in regions_of(red)
        for other in others
    )


def as_grey(image: Image) -> Image:
    return image.select(image.axes.index("C"), 0) if "C" in image.axes else image


def first_channels(image: Image, count: int) -> Image:
    if image.channels == count:
        return image
    if count == 1:
        return as_grey(image)
    source = window(image.source, along(image.axes.index("C"), slice(count), len(image.axes)))
    return image.replace(source=source, channel_names=image.channel_names and image.channel_names[:count])


def without_alpha(image: Image) -> Image:
    return first_channels(image, image.channels - 1) if has_alpha(image) else image


def drop_opaque_alpha(reference: Image, prediction: Image) -> tuple[Image, Image]:
    """Drop a file's opaque alpha, which would dilute the error, unless there is transparency to compare."""
    sides = [side for side in (reference, prediction) if has_alpha(side)]
    if any(side.channel_names for side in sides) and all(map(is_opaque, sides)):
        return without_alpha(reference), without_alpha(prediction)
    return reference, prediction


def _channel(image: Image, index: int) -> Source:
    return image.select(image.axes.index("C"), index).source


class Brightness(NamedTuple):
    weights: tuple[float, float, float]
    words: str
    black: float = 0.0
    """In 8-bit levels."""
    is_rounded: bool = False

    @property
    def needs_white(self) -> bool:
        return bool(self.black) or self.is_rounded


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


def brightness_of(
    source: Source, axis: int, name: str = "luma", black: float = 0, span: float = 255
) -> Source:
    """Mix red, green and blue, which run from `black` to `black + span`."""
    kind = BRIGHTNESS[name]
    pedestal = kind.black / 255 * span + black * (1 - sum(kind.weights)) if kind.black else 0.0
    levels = max(255 / span, 1)  # floats from 0 to 1 are rounded as their 8-bit picture would be

    def convert(block: Array) -> Array:
        values = weighted(block, kind.weights, axis)
        if pedestal:
            values += pedestal
        if not kind.is_rounded:
            return values
        rounded: Array = (
            namespace_of(values).floor(values.real * levels + (0.5 + _TIE - black * levels)) / levels
        )
        return rounded + black if black else rounded

    return Computed(source, convert, float_type(source.dtype), axis, is_portable=True)
