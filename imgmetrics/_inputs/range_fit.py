"""Refuse a given range that does not fit the values."""

import functools
import operator

import numpy as np

from imgmetrics._core.advice import option, quoted
from imgmetrics._core.arrays import Array, full_scale
from imgmetrics._core.conversion import Conversion
from imgmetrics._core.errors import InputError, ScaleNeededError
from imgmetrics._core.image import Image
from imgmetrics._core.options import Range, ResolvedOptions
from imgmetrics._core.source import Region, Source
from imgmetrics._core.sources import Sources
from imgmetrics._core.text import number, percentage
from imgmetrics._core.views import Combined
from imgmetrics._engine.convert import convert
from imgmetrics._engine.extent import Extent, extent_of
from imgmetrics._engine.reduce import moments_of
from imgmetrics._inputs.data_range import DataRange
from imgmetrics._inputs.kinds import FULL_16_BIT_PEAK, HOUNSFIELD, kind_of
from imgmetrics._inputs.matching import Matched
from imgmetrics._inputs.options import black_and_white
from imgmetrics._inputs.range_advice import ends_needed, is_signed, likely_ends
from imgmetrics._inputs.scale import onto_range
from imgmetrics._inputs.selection import take_channels

_USUAL_SCALES: tuple[tuple[float, float], ...] = (0, 1), (-1, 1), (0, 255), (0, 4095), (0, 65535)
_LEAST_LEVEL = 0.01  # of a scale's white
_LEAST_USED = 0.07  # of a range: 8 bits fill a sixteenth of 12
_CLOSE, _LEAST_GAIN = 0.8, 0.4
_FAR_APART = 16
_FAR_OUTSIDE = 2.5  # widths of a range, from its middle
_MOSTLY_WHITE = 0.98
_ROUNDING = 1e-6  # of the reference's variance: a smaller error may be that of the sums


class KnownExtent:
    """Remembers the last source's extent, so that the checks of one reference share a pass."""

    _source: Source | None = None
    _extent = Extent()

    def __init__(self, unit: str = "") -> None:
        self._unit = unit

    def of(self, source: Source, threads: int | None) -> Extent:
        if source is not self._source:
            self._source, self._extent = source, extent_of(source, threads)._replace(unit=self._unit)
        return self._extent


def check_ends(
    reference: Source, data_range: DataRange, threads: int | None, known: KnownExtent | None = None
) -> None:
    """Refuse a given range whose ends are needed, if they do not fit the reference.

    Data in -1 to 1 has a range of 2. Clipping it to 0 to 2 would remove its negative values.
    """
    known, rule, width = known or KnownExtent(), data_range.required().rule, data_range.value
    if rule.startswith("given") and (white := data_range.lowest + width) in (1, 2):  # 2 spans -1 to 1
        _check_keeps_shades(reference, known.of(reference, threads), white, threads)
    if rule != "given":  # both ends are known
        return
    extent = known.of(reference, threads)
    is_own_span = extent.minimum > 0.1 * width and extent.maximum > width and extent.ptp <= width
    is_outside = extent.minimum >= width or extent.minimum < -0.1 * width
    if extent.ptp >= 0 and (is_own_span or is_outside or extent.unit == HOUNSFIELD):
        raise InputError(
            f"The reference values are {extent}, so a data range of {number(width)} may not start at 0. "
            + likely_ends(extent, width)
        )


def _check_keeps_shades(reference: Source, extent: Extent, white: float, threads: int | None) -> None:
    """Refuse a reference that would keep little but black and white. To cut its highlights is fine."""
    if extent.maximum <= (_FAR_APART if reference.dtype.kind == "f" else 2 * white):
        return
    shown = convert(reference, Conversion(lowest=0.0, highest=white))
    moments = moments_of(Sources(shown, shown), threads)
    # The mean of x² equals white times the mean of x only if each x is 0 or white.
    if moments.root_mean_square**2 > _MOSTLY_WHITE * white * moments.mean:
        raise InputError(
            f"The reference values are {extent}, and almost all that are not black lie above "
            f"{number(white)}. "
            + option("data_range")
            + " is in the reference's units, not the prediction's: give the reference's range, or leave it "
            "out."
        )


def check_black_is_known(image: Matched, options: ResolvedOptions, known: KnownExtent) -> None:
    """Refuse a reference with negative values if an option needs its black, and none is given."""
    given = options.data_range
    has_regions = image.mask is not None or image.labels is not None
    is_filled = options.background is not None and has_regions and isinstance(given, float)
    is_mapped = (
        options.prediction_range is not None and given == "max" and "data_range" not in options.from_preset
    )
    if isinstance(given, tuple) or not (any(image.alphas) or is_filled or is_mapped):
        return
    reference = image.reference
    if reference.dtype.kind in "if" and is_signed(extent := known.of(reference.values, options.threads)):
        raise InputError(ends_needed(kind_of(reference.dtype), extent, "black may not be 0"))


def check_range_suits_type(image: Matched, given: Range) -> None:
    """Refuse to bring a prediction to the full scale of the reference's type, if the range says another."""
    full, (black, white) = full_scale(image.reference.dtype), black_and_white(given)
    least = FULL_16_BIT_PEAK if image.reference.dtype == np.uint16 else full / _FAR_APART
    if black < -0.1 * full or white <= least or white > _FAR_APART * full:
        raise ScaleNeededError(
            f"{image.prediction.name} would be brought to the scale of {image.reference.name}, from 0 to "
            f"{full}, which "
            + quoted("data_range", given)
            + " does not fit. That option is in the reference's units. If you gave the prediction's range, "
            "leave it out. If it is the reference's, give the prediction's own white as "
            + option("prediction_range")
            + "."
        )


def check_integers_fit(prediction: Image, options: ResolvedOptions) -> None:
    """Refuse integers far above their range, as when one of several models wrote bytes."""
    given = options.prediction_range
    _, white = black_and_white(given)
    if prediction.dtype.kind not in "ui":
        return
    extent = extent_of(prediction.values, options.threads)
    if extent.maximum > 2 * abs(white):
        raise _on_another_scale(prediction, f"{extent}, far outside ", given)


def check_scale_fits(
    image: Matched, sources: Sources, target: DataRange, options: ResolvedOptions, *, is_cut: bool
) -> None:
    """Refuse a `prediction_range` if another usual scale fits the reference much better.

    A bad model can give any values, so we compare errors and not extents. The other scale must do better than
    a constant image, and halve the squared error that the given scale leaves once its bias is removed.
    `is_cut` says that clipping has changed the reference, so that no scale fits where it did.
    """
    if image.prediction.dtype.kind not in "uif" or image.reference.dtype.kind == "c":
        return
    sources = _compared_channels(image, sources)
    moments = moments_of(_within(target, sources) if is_cut else sources, options.threads)
    if abs(moments.mean - (target.lowest + target.value / 2)) > _FAR_OUTSIDE * target.value:
        raise InputError(
            f"The mean of {image.reference.name}, {number(moments.mean)}, lies far outside the data range "
            "that the prediction would be mapped onto. Give "
            + option("data_range")
            + " in the reference's units. If it is a window, pass "
            + option("clip", True)
            + "."
        )
    if not (moments.samples and moments.prediction_varies):
        return

    def squared_errors(ends: float | tuple[float, float]) -> tuple[float, float]:
        """Return the sums that are due to the scatter and to the bias, under a prediction range."""
        mapping = onto_range(ends, target.lowest, target.value)
        gain, covariation = mapping.factor, moments.m2 + moments.comoment
        bias = gain * (moments.mean + moments.bias) + mapping.offset - moments.mean
        scatter = moments.m2 - 2 * gain * covariation + gain * gain * moments.prediction_m2
        return scatter, moments.samples * bias * bias

    given = options.prediction_range
    assert given is not None
    gain = onto_range(given, target.lowest, target.value).factor * (1 + moments.comoment / (moments.m2 or 1))
    if is_cut and moments.correlation > _CLOSE and gain < _LEAST_GAIN:
        raise InputError(
            f"{image.prediction.name} follows the reference, but with {percentage(gain)} of its contrast. So "
            "it seems to cover a wider scale than the window. Give its own values at the window's ends as "
            + option("prediction_range")
            + "."
        )
    level = moments.prediction_root_mean_square
    # A scale that the prediction hardly uses would only make up for a wrong data range.
    scales = [ends for ends in _USUAL_SCALES if ends[1] == 1 or level > _LEAST_LEVEL * ends[1]]
    own = target.lowest, target.lowest + target.value
    best = min(
        (ends for ends in (*scales, own) if _can_hold(image.prediction.dtype, ends)),
        key=lambda ends: sum(squared_errors(ends)),
    )
    scatter = squared_errors(given)[0]
    if scatter > _ROUNDING * moments.m2 and sum(squared_errors(best)) < min(moments.m2, scatter / 2):
        if moments.maximum - target.lowest < _LEAST_USED * target.value:
            raise InputError(
                f"{image.reference.name} peaks at {number(moments.maximum)}, and "
                + quoted("prediction_range", given)
                + f" would stretch the prediction over a data range of {number(target.value)}. Give "
                + option("data_range")
                + " in the reference's units, or leave it out. If the reference is only dark, correct "
                + option("prediction_range")
                + "."
            )
        scale = " to ".join(map(number, best))
        fact = f"and fits the reference on a scale of {scale} far better than under "
        remedy = "pass " + option("prediction_range", best) if best in scales else "leave the option out"
        advice = " If this is the only prediction, " + remedy + ". If the model is really that far off, "
        advice += "convert its output yourself."
        raise InputError(_on_another_scale(image.prediction, fact, given).message + advice)


def _within(window: DataRange, sources: Sources) -> Sources:
    """Count only the samples at which the reference lies inside a window."""

    def is_inside(_: Region, reference: Array, *masks: Array) -> Array:
        inside = (reference > window.lowest) & (reference < window.lowest + window.value)
        return functools.reduce(operator.and_, masks, inside)

    parents = [each for each in (sources.reference, sources.mask) if each is not None]
    return sources._replace(mask=Combined(parents, is_inside, np.dtype(bool), is_portable=True))


def _can_hold(dtype: np.dtype[np.generic], ends: tuple[float, float]) -> bool:
    return dtype.kind == "f" or ((dtype.kind == "i" or ends[0] >= 0) and ends[1] <= full_scale(dtype))


def _compared_channels(image: Matched, sources: Sources) -> Sources:
    """Brightness depends on the scale that is in doubt, so the first channel stands in for it."""
    selection, axis = image.selection, image.reference.axis("C")
    if axis is None or not (selection.indices or selection.brightness):
        return sources
    reference, prediction = (
        take_channels(side, axis, selection.indices or [0])
        for side in (sources.reference, sources.prediction)
    )
    return Sources(reference, prediction, sources.mask)


def _on_another_scale(prediction: Image, fact: str, given: Range) -> InputError:
    return InputError(
        f"{prediction.name} is {prediction.dtype.name} {fact}"
        + quoted("prediction_range", given)
        + ". That option holds for every prediction of a call. Bring them all to one scale, or score "
        "each model alone."
    )
