"""The data-range rule: the peak signal of PSNR and SSIM, from the references alone, and never a guess."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from imgmetrics._core.advice import option, quoted
from imgmetrics._core.arrays import full_scale
from imgmetrics._core.errors import RangeNeededError
from imgmetrics._core.image import Image
from imgmetrics._core.options import ResolvedOptions
from imgmetrics._core.text import number
from imgmetrics._engine.extent import Extent, extent_of
from imgmetrics._inputs.kinds import FLOATS, fills_its_type, is_picture, kind_of, unit_of
from imgmetrics._inputs.options import black_and_white
from imgmetrics._inputs.range_advice import ends_needed, likely_ranges, range_needed
from imgmetrics._inputs.scale import MEASURED_SCALES

Extents = Mapping[str, Extent]
"""Of all the references of a batch or a data set, by `kind_of` their type."""

MEASURED_RULES = "type", "max", "max-min"
"""Those that look at each image alone."""

_FULL_SCALES = {"bool": 1.0, "uint8": 255.0, "uint16": 65535.0}
_WIDEST_UNIT_RANGE = 2  # signed integers span -1 to 1


class DataRange(NamedTuple):
    value: float = math.nan
    rule: str = ""
    black: float = 0.0
    """The value from which window metrics and brightness measure."""
    lowest: float = 0.0
    """Where the range starts, for clipping."""
    advice: str = ""
    """If there is no range: why, and what to pass."""

    def required(self) -> DataRange:
        if self.advice:
            raise RangeNeededError(self.advice)
        return self


_UNIT_FLOATS = DataRange(1.0, "floats from 0 to 1")


def needs_extent(kind: str, options: ResolvedOptions) -> bool:
    """Tell whether `shared_range` must see the values of references of this kind."""
    given = options.data_range
    if given not in (None, "white") or _is_on_unit_scale(kind, options):
        return False
    return kind not in ("bool", "uint8") and (given, kind) != ("white", "uint16")


def shared_range(extents: Extents, kind: str, options: ResolvedOptions) -> DataRange:
    """Return the range of the references of one `kind`, under any option but a measured rule."""
    given = options.data_range
    if given is None:
        own = default_range(kind, extents[kind], options)
        others = [default_range(other, extents[other], options) for other in extents if other != kind]
        if own and (not others or all(other and other.value == own.value for other in others)):
            return own
        is_target = options.prediction_range is not None
        doubt = "it is not known what the prediction's black and white stand for"
        return DataRange(
            advice=ends_needed(kind, extents[kind], doubt, may_be_maximum=True)
            if is_target
            else range_needed(extents)
        )
    if (
        not isinstance(given, str)
        and _is_on_unit_scale(kind, options)
        and np.ptp(black_and_white(given)) > _WIDEST_UNIT_RANGE
    ):
        return DataRange(
            advice=quoted("scale", options.scale)
            + " puts the reference on 0 to 1, where "
            + quoted("data_range", given)
            + " would give scores that are far too good. Leave out one of them. For a prediction on another "
            "scale, leave out the scale, and pass " + option("prediction_range") + "."
        )
    if isinstance(given, tuple):
        black, white = given
        return DataRange(white - black, f"given, from {number(black)} to {number(white)}", black, black)
    if not isinstance(given, str):
        return DataRange(float(given), "given")
    if _is_on_unit_scale(kind, options):
        return _unit_scale(options)
    return white_range(kind, extents[kind]) if given == "white" else _class_range(kind)


def default_range(kind: str, extent: Extent, options: ResolvedOptions) -> DataRange | None:
    if _is_on_unit_scale(kind, options):
        return _unit_scale(options)
    if not fills_its_type(kind, extent):
        return None
    return _UNIT_FLOATS if kind == FLOATS else _full_scale(kind)


def white_range(kind: str, extent: Extent) -> DataRange:
    """Apply the rule "white", which rounded brightness needs too."""
    if kind in _FULL_SCALES:
        return _full_scale(kind)
    # No picture fits both: its peak is from 0.1 to 1.1 for white 1, and from 25.5 to 280.5 for white 255.
    for white in (1.0, 255.0) if kind == FLOATS else ():
        if is_picture(extent, white):
            return DataRange(white, f"floats from 0 to {number(white)}")
    return DataRange(advice=ends_needed(kind, extent, "white is not known"))


def measured_range(rule: str, dtype: np.dtype[Any], extent: Extent) -> DataRange:
    """Apply one of `MEASURED_RULES` to the values that are compared."""
    kind, has_negatives = kind_of(dtype), extent.minimum < 0
    if rule == "max" and extent.maximum > 0:
        return DataRange(extent.maximum, "reference max")
    if rule == "max-min" and extent.ptp > 0:
        return DataRange(extent.ptp, "reference max - min", lowest=extent.minimum)
    if rule == "type" and kind in _FULL_SCALES:
        return _full_scale(kind)
    if rule == "type" and (kind != FLOATS or extent.is_within(-1, 1)):
        lowest = -float(full_scale(dtype) + (dtype.kind == "i")) if has_negatives else 0.0
        return DataRange(full_scale(dtype) - lowest, f"scikit-image's range for {dtype.name}", lowest=lowest)
    return DataRange(
        advice=quoted("data_range", rule) + " gives no range here. " + likely_ranges({kind: extent})
    )


def range_of(image: Image, options: ResolvedOptions) -> DataRange:
    """Decide the range of a reference that is not scaled, and is in no batch."""
    kind, given = kind_of(image.dtype), options.data_range
    is_needed = given in MEASURED_RULES or needs_extent(kind, options)
    extent = extent_of(image.values, options.threads) if is_needed else Extent()
    extent = extent._replace(unit=unit_of(image))
    if given in MEASURED_RULES:
        return measured_range(given, image.dtype, extent)
    return shared_range({kind: extent}, kind, options)


def _is_on_unit_scale(kind: str, options: ResolvedOptions) -> bool:
    scale = options.scale
    return scale in MEASURED_SCALES or (scale == "unit" and kind != FLOATS)


def _unit_scale(options: ResolvedOptions) -> DataRange:
    return DataRange(1.0, f"the scale {options.scale}")


@functools.cache
def _full_scale(kind: str) -> DataRange:
    return DataRange(_FULL_SCALES[kind], f"full scale of {kind}")


def _class_range(kind: str) -> DataRange:
    """MATLAB takes floats to run from 0 to 1 whatever they hold, and shifts signed integers to start at 0."""
    if kind in (FLOATS, "bool"):
        return DataRange(1.0, f"MATLAB's range for {kind}")
    ends = np.iinfo(kind)
    return DataRange(
        float(ends.max - ends.min), f"MATLAB's range for {kind}", float(ends.min), float(ends.min)
    )
