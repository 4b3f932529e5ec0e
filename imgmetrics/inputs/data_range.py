"""The data-range rule: the peak signal of PSNR, from the reference alone."""

import math
import numbers
from typing import Any, NamedTuple

from imgmetrics.core.arrays import full_scale, type_name
from imgmetrics.core.errors import InputError
from imgmetrics.core.finding import Finding
from imgmetrics.core.text import number
from imgmetrics.inputs.pair import Pair
from imgmetrics.inputs.scale import FULL_16_BIT_PEAK


class DataRange(NamedTuple):
    value: float
    rule: str
    findings: tuple[Finding, ...] = ()


def decide_data_range(pair: Pair, given: Any) -> DataRange:
    if given is not None:
        if not isinstance(given, numbers.Real) or isinstance(given, bool) or not 0 < float(given) < math.inf:
            raise InputError(
                f"data_range must be one positive number, the maximum minus the minimum, not {given!r}."
            )
        return DataRange(float(given), "given")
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
        "implies none. Pass data_range to compare PSNR between images."
    )
    return DataRange(extent.span, "reference max - min", (Finding("range-from-data", "note", message),))
