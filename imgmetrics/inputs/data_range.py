"""The data-range rule: the peak signal of PSNR and SSIM, from the reference alone."""

from typing import NamedTuple

from imgmetrics.core.arrays import full_scale, type_name
from imgmetrics.core.finding import Finding
from imgmetrics.core.text import number
from imgmetrics.inputs.brightness import white_of
from imgmetrics.inputs.pair import Pair
from imgmetrics.inputs.scale import FULL_16_BIT_PEAK


class DataRange(NamedTuple):
    value: float
    rule: str
    findings: tuple[Finding, ...] = ()


def decide_data_range(pair: Pair) -> DataRange:
    given = pair.options.get("data_range")
    if isinstance(given, str):
        return _by_rule(pair, given) or _by_default(pair)
    return _by_default(pair) if given is None else DataRange(float(given), "given")


def _by_rule(pair: Pair, rule: str) -> DataRange | None:
    """Apply a rule that the caller named. None where the reference gives it nothing to go by."""
    dtype = pair.reference_type
    if rule in ("type", "white") and dtype.char in "?BH":
        return DataRange(float(full_scale(dtype)), f"full scale of {type_name(dtype)}")
    extent = pair.reference_extent()
    if rule == "white":
        return DataRange(white_of(dtype, extent.maximum), "the white that the reference's values suggest")
    if rule == "type":
        is_signed, is_bounded = (
            extent.minimum < 0,
            dtype.kind in "ui" or -1 <= extent.minimum <= extent.maximum <= 1,
        )
        span = full_scale(dtype) * (1 + is_signed) + (is_signed and dtype.kind == "i")
        return DataRange(float(span), f"scikit-image's range for {type_name(dtype)}") if is_bounded else None
    value, words = (
        (extent.maximum, "reference max") if rule == "max" else (extent.span, "reference max - min")
    )
    return DataRange(value, words) if value > 0 else None


def _by_default(pair: Pair) -> DataRange:
    dtype = pair.reference_type
    by_type = DataRange(float(full_scale(dtype)), f"full scale of {type_name(dtype)}")
    if dtype.char in "?B":
        return by_type
    extent = pair.reference_extent()
    if dtype.char == "H" and extent.maximum > FULL_16_BIT_PEAK:
        return by_type
    if dtype.kind in "fc" and extent.minimum >= -0.1 and 1 / 255 <= extent.maximum <= 1.1:
        return DataRange(1.0, "floats from 0 to 1")
    if not extent.span > 0:
        return by_type._replace(rule=f"{by_type.rule}, as the reference is constant")
    message = (
        f"The data range is the reference's maximum minus its minimum, {number(extent.span)}, as its type "
        "implies none. Pass data_range to compare scores between images."
    )
    return DataRange(extent.span, "reference max - min", (Finding("range-from-data", "note", message),))
