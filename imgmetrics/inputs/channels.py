"""Recognise alpha, and grey that is stored as colour."""

from dataclasses import replace

import numpy as np

from imgmetrics.core.arrays import full_scale
from imgmetrics.core.image import RGB
from imgmetrics.core.source import Source, along
from imgmetrics.core.views import window
from imgmetrics.engine.blocks import regions_of
from imgmetrics.engine.flatten import flatten
from imgmetrics.inputs.side import Side


def has_alpha(side: Side) -> bool:
    """Tell whether the last channel is transparency. In a bare array, the fourth of four is taken to be."""
    names = side.channel_names
    return len(names) > 1 and names[-1] == "alpha" if names else side.channels == 4


def is_opaque(side: Side) -> bool:
    alpha = _channel(side, side.channels - 1)
    corner = np.asarray(alpha[(slice(0, 1),) * alpha.ndim]).ravel()
    # Floats and wide integers also hold pictures that were converted without being rescaled.
    whites = (full_scale(alpha.dtype),) if alpha.dtype.char in "?BH" else (1, 255, 65535)
    return corner.item() in whites and all(
        (flatten(np.asarray(alpha[part])) == corner).all() for part in regions_of(alpha)
    )


def is_grey(side: Side) -> bool:
    """Tell whether the side is three equal colour channels."""
    if side.channels != 3 or side.channel_names not in (None, RGB):
        return False
    red, *others = (_channel(side, index) for index in range(3))
    return all(
        np.array_equal(
            flatten(np.asarray(red[part])), flatten(np.asarray(other[part])), equal_nan=red.dtype.kind in "fc"
        )
        for part in regions_of(red)
        for other in others
    )


def as_grey(side: Side) -> Side:
    return side if side.channel_axis is None else side.taking(side.channel_axis, 0)


def first_channels(side: Side, count: int) -> Side:
    if side.channel_axis is None or side.channels == count:
        return side
    if count == 1:
        return as_grey(side)
    pixels = window(side.source, along(side.channel_axis, slice(count), side.source.ndim))
    return replace(side, source=pixels, channel_names=side.channel_names and side.channel_names[:count])


def without_alpha(side: Side) -> Side:
    return first_channels(side, side.channels - 1) if has_alpha(side) else side


def drop_opaque_alpha(reference: Side, prediction: Side) -> tuple[Side, Side]:
    """Drop a file's opaque alpha, which would dilute the error, unless there is transparency to compare."""
    sides = [side for side in (reference, prediction) if has_alpha(side)]
    if any(side.channel_names for side in sides) and all(map(is_opaque, sides)):
        return without_alpha(reference), without_alpha(prediction)
    return reference, prediction


def _channel(side: Side, index: int) -> Source:
    return side.taking(side.channel_axis or 0, index).source
