"""The option `background`: lay what is transparent over black or white, and fill all outside a mask."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from imgmetrics._core.arrays import Array, float_type
from imgmetrics._core.source import Region, Source
from imgmetrics._core.sources import Sources
from imgmetrics._core.tensors import as_floats, namespace_of
from imgmetrics._core.views import Combined, repeated
from imgmetrics._inputs.alpha import Alpha


def laid_over(colour: Source, alpha: Alpha | None, level: float, black: float) -> Source:
    """Lay a side over a background of one level."""
    if alpha is None:
        return colour
    lay = functools.partial(_lay, alpha.ends, alpha.is_premultiplied, level, black)
    shares = repeated(alpha.channel.source, colour.shape)
    return Combined([colour, shares], lay, float_type(colour.dtype), is_portable=True)


def _lay(
    ends: tuple[float, float],
    is_premultiplied: bool,
    level: float,
    black: float,
    _: Region,
    colour: Array,
    alpha: Array,
) -> Array:
    clear, opaque = ends
    values, share = as_floats(colour), ((as_floats(alpha) - clear) / (opaque - clear)).clip(0, 1)
    laid: Array = (
        values + (1 - share) * (level - black) if is_premultiplied else values * share + (1 - share) * level
    )
    return laid


def filled_outside_mask(sources: Sources, level: float) -> Sources:
    """Give both sides one level outside the mask, so that no window at its edge sees a difference there."""
    if sources.mask is None:
        return sources
    # The level is NaN if there is no range. Then no metric looks outside the mask.
    fill = functools.partial(_fill, 0.0 if math.isnan(level) else level)
    x, y = (
        Combined([side, sources.mask], fill, float_type(side.dtype), is_portable=True)
        for side in (sources.reference, sources.prediction)
    )
    return sources._replace(reference=x, prediction=y)


def _fill(level: float, _: Region, values: Array, mask: Array) -> Any:
    xp = np.ma if np.ma.isMaskedArray(values) else namespace_of(values)
    return xp.where(mask, as_floats(values), level)
