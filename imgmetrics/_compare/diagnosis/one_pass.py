"""The findings that need only the moments of a pair. They cost no further pass, and so are always made."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from imgmetrics._core.advice import option
from imgmetrics._core.arrays import Array
from imgmetrics._core.elementwise import ratio
from imgmetrics._core.finding import Finding
from imgmetrics._core.options import DEFAULTS
from imgmetrics._core.text import number, percentage
from imgmetrics._engine.extent import Extent
from imgmetrics._engine.moments.sums import Moments
from imgmetrics._inputs.data_range import DataRange, default_range
from imgmetrics._inputs.kinds import kind_of
from imgmetrics.metrics.normalized import Normalized, NRMSEMinMax

SIGNIFICANT = 4.0
"""Standard errors that an effect must reach, so that a few random samples raise no finding."""

_ROUNDING = 1e-6  # of the data's magnitude: smaller errors are the rounding of float32
_DARK = 0.05
_FAR_APART = 12
_KNOWN_FACTORS = {
    16: "12 bits against 16, or 8 against 12",
    100: "Gy against cGy, or a fraction against a percentage",
    255: "0 to 1 against 0 to 255, or 8 bits against 16",
    1000: "a unit against its thousandth",
    4095: "0 to 1 against 12 bits",
    65535: "0 to 1 against 16 bits",
}


def is_rounding(moments: Moments) -> bool:
    """Tell whether the errors are too small, or too large, to have a cause worth seeking."""
    rmse = moments.rmse
    return not _ROUNDING * (moments.std or abs(moments.mean)) < rmse < math.inf


def rmse_left(moments: Moments, squared_sum: float, samples: int | None = None) -> str:
    """Describe the RMSE that would remain if the sum of squared errors were `squared_sum`."""
    rmse = math.sqrt(squared_sum / (samples or moments.samples))
    before = moments.rmse
    rounding = 1e-7 * min(before, moments.root_mean_square or before)  # the reference may be far smaller
    return f"the RMSE would be {number(rmse if rmse > rounding else 0, 4)}, not {number(before, 4)}"


def may_have_error_findings(moments: Moments) -> Array:
    """Tell for each image of a batch whether it could have a finding, which needs a bias or large errors."""
    with np.errstate(all="ignore"):
        is_biased = 4 * moments.bias * moments.error_sum >= moments.squared_sum
        return np.asarray(is_biased | (2 * moments.squared_sum > moments.m2))


def error_findings(moments: Moments) -> list[Finding]:
    if is_rounding(moments):
        return []
    mismatch = scale_mismatch_finding(moments) or _signed_against_unsigned(moments)
    bias = None if mismatch else bias_finding(moments)
    return [finding for finding in (mismatch, _worse_than_mean(moments), bias) if finding]


def denominator_findings(
    moments: Moments,
    metrics: Sequence[Normalized],
    data_range: DataRange,
    dtype: np.dtype[np.generic],
) -> Iterator[Finding]:
    """Report a denominator of a normalised error that is 1, or that is small because the image is dark."""
    if not moments.squared_sum:
        return
    if ones := [metric.label for metric in metrics if abs(metric.denominator(moments) - 1) <= 0.005]:
        message = (
            f"The denominator of {' and '.join(ones)} is 1 to within 0.5%, so it equals the RMSE here and a "
            "mix-up of the two would not show. Test your own formulas on data of another range."
        )
        yield Finding("nrmse-equals-rmse", "note", message)
    white = _white(moments, data_range, dtype)
    if 0 < moments.root_mean_square < _DARK * white and any(
        not isinstance(metric, NRMSEMinMax) for metric in metrics
    ):
        message = (
            f"The reference is dark: its root mean square is {number(moments.root_mean_square, 3)} of a "
            f"possible {number(white)}, which inflates the normalised errors. "
            f"Report the RMSE, {number(moments.rmse, 4)}, beside them, or mask the background."
        )
        yield Finding("low-signal", "warning", message)


def _white(moments: Moments, data_range: DataRange, dtype: np.dtype[np.generic]) -> float:
    """Return the value of white, or NaN for labels and for floats of unknown scale."""
    if moments.ptp == moments.maximum == 1 or data_range.black:
        return math.nan
    if data_range.rule and not data_range.advice:
        return data_range.value
    by_type = default_range(kind_of(dtype), Extent(moments.minimum, moments.maximum), DEFAULTS)
    if by_type:
        return by_type.value
    return 255 if dtype.kind in "ui" else math.nan  # no integer type has a lower white


def scale_mismatch_finding(moments: Moments) -> Finding | None:
    factor = ratio(moments.prediction_root_mean_square, moments.root_mean_square)
    apart = max(factor, ratio(1, factor))
    # A prediction that has nothing to do with the reference is a failure, whatever its scale.
    if not _FAR_APART <= apart < math.inf or (moments.m2 and not moments.correlation >= 0.5):
        return None
    # With an offset, the ratio of the levels is not the gain, and names no cause.
    is_gain = not moments.m2 or 0.8 < (1 + moments.comoment / moments.m2) / factor < 1.25
    cause = "".join(
        f" ({words}?)" for known, words in _KNOWN_FACTORS.items() if is_gain and 0.8 < apart / known < 1.25
    )
    message = (
        f"The prediction is about {number(apart, 5 if apart > 1000 else 3)} times "
        f"{'larger' if factor > 1 else 'smaller'} than the reference{cause}, so the errors measure their "
        f"units. With the best gain and offset {rmse_left(moments, moments.unfitted_sum)}. "
        "Bring both to one scale: give the prediction's black and white as "
        + option("prediction_range")
        + ", and the reference's as "
        + option("data_range")
        + "."
    )
    return Finding("scale-mismatch", "warning", message)


def _signed_against_unsigned(moments: Moments) -> Finding | None:
    """Report a prediction that is close to 2x - 1 or to (x + 1) / 2, for the reference x."""
    if not moments.correlation > 0.9:
        return None
    gain = 1 + moments.comoment / moments.m2
    white = next((each for each in (1, 255) if moments.maximum <= 2 * each), 65535)  # floats may be rescaled
    offset = (moments.mean + moments.bias - gain * moments.mean) / white
    if abs(gain - 2) < 0.3 and abs(offset + 1) < 0.2:
        sides, remedy = "-1 to 1, and the reference from 0", option("prediction_range", (-1, 1))
    elif abs(gain - 0.5) < 0.075 and abs(offset - 0.5) < 0.1 and white == 1 and moments.minimum < 0:
        sides = "0 to 1, and the reference from -1 to 1"
        remedy = option("prediction_range", 1) + " and " + option("data_range", (-1, 1))
    else:
        return None
    message = f"The prediction seems to run from {sides}. If so, pass " + remedy + "."
    return Finding("scale-mismatch", "warning", message)


def _worse_than_mean(moments: Moments) -> Finding | None:
    if not 0 < moments.m2 * (1 + 1e-9) < moments.squared_sum:
        return None
    message = (
        f"R² is {number(1 - moments.squared_sum / moments.m2, 4)}: a constant at the reference's mean "
        f"would do better, and {rmse_left(moments, moments.m2)}. Check that the images belong together; "
        "compare with " + option("diagnose", True) + " names any flip, shift or gain."
    )
    return Finding("worse-than-mean", "warning", message)


def bias_finding(moments: Moments) -> Finding | None:
    explained = moments.bias * moments.error_sum
    if (
        explained < moments.squared_sum / 4
        or explained * (moments.samples - 1) <= SIGNIFICANT**2 * moments.error_m2
    ):
        return None
    message = (
        f"The prediction is {number(abs(moments.bias), 4)} too {'high' if moments.bias > 0 else 'low'} on "
        f"average, which makes {percentage(explained / moments.squared_sum)} of the MSE; "
        f"without that {rmse_left(moments, moments.error_m2)}. "
        "Look for an offset, a gain, or truncation in place of rounding."
    )
    return Finding("bias", "warning", message)
