"""The scale rule: bring two sides to the reference's units."""

from __future__ import annotations

import functools
from typing import Literal, NamedTuple

from imgmetrics.core.arrays import Array, float_type, full_scale
from imgmetrics.core.errors import InputError
from imgmetrics.core.finding import Finding
from imgmetrics.core.source import Source
from imgmetrics.core.text import number
from imgmetrics.core.views import Computed
from imgmetrics.engine.moments import MOMENTS, Moments
from imgmetrics.engine.ranks import percentiles_of
from imgmetrics.engine.run import moments_of, run
from imgmetrics.engine.sources import Sources
from imgmetrics.inputs.options import ScaleName
from imgmetrics.inputs.side import Side

FULL_16_BIT_PEAK = 32767
"""16-bit data that never exceeds this may be 12-bit, 14-bit or just dark."""


class Factor(NamedTuple):
    """Kept as a fraction, so that 8-bit values match their own `/ 255` exactly."""

    times: float = 1.0
    over: float = 1.0
    floor: float | None = None
    offset: float = 0.0

    @property
    def value(self) -> float:
        return self.times / self.over

    def apply(self, source: Source) -> Source:
        if self.times == self.over and not self.offset:
            return source
        scaled = Computed(source, self._of_block, float_type(source.dtype))
        if self.times > 0 and not self.offset and self.floor is None and source.dtype.kind != "c":
            scaled.fraction = self.times, self.over
        return scaled

    def _of_block(self, block: Array) -> Array:
        from imgmetrics.engine.convert_kernel import weighted

        values = weighted(block, [self.times], self.over)
        if self.offset:
            values += self.offset
        return values if self.floor is None else values.clip(self.floor, None)


class Scale(NamedTuple):
    name: Literal["stored", "full-scale", "unit", "reference-max", "own-max", "percentile-fit"]
    reference: Factor = Factor()
    prediction: Factor = Factor()
    findings: tuple[Finding, ...] = ()


STORED = Scale("stored")


class _Reading:
    """What one side's own values say that it is."""

    def __init__(self, side: Side, threads: int | None) -> None:
        self.side, self._threads = side, threads
        dtype = side.source.dtype
        self.code = "f" if dtype.kind in "fc" else dtype.char

    @functools.cached_property
    def extent(self) -> Moments:
        return moments_of(self.side.source, self._threads)

    def is_floats_within(self, low: float, high: float) -> bool:
        return self.code == "f" and low <= self.extent.minimum and self.extent.maximum <= high

    @property
    def is_labels(self) -> bool:
        return self.code == "B" and self.extent.maximum == 1

    @property
    def is_partial_16_bit(self) -> bool:
        return self.code == "H" and self.extent.maximum <= FULL_16_BIT_PEAK

    def __str__(self) -> str:
        extent = f"from {number(self.extent.minimum)} to {number(self.extent.maximum)}"
        return f"{self.side.name} is {self.side.source.dtype.name} {extent}"


def decide_scale(
    reference: Side, prediction: Side, values: tuple[Source, Source], name: ScaleName, threads: int | None
) -> Scale:
    if name == "stored" or (name == "auto" and reference.source.dtype == prediction.source.dtype):
        return STORED
    if name == "auto":
        return _automatic(_Reading(reference, threads), _Reading(prediction, threads))
    if name == "percentile-fit":
        return _percentile_fit(reference.name, values, threads)
    if name == "unit":
        return Scale(name, _over_full_scale(reference), _over_full_scale(prediction))
    factor = _over_maximum(reference, name, threads)
    if name == "reference-max":
        return Scale(name, factor, factor)
    own = _over_maximum(prediction, name, threads)
    message = (
        f"Each side was divided by its own maximum ({number(factor.over)} and {number(own.over)}), which "
        'hides any gain error. Use scale="reference-max" to see it.'
    )
    return Scale(name, factor, own, (Finding("gain-hidden", "warning", message),))


def _automatic(reference: _Reading, prediction: _Reading) -> Scale:
    """Apply the table in docs/rules.md. How well the sides agree never enters into it."""
    codes = {reference.code, prediction.code}
    if len(codes) == 1 or not codes <= set("?BHf"):
        return STORED
    readings = reference, prediction
    if "H" not in codes and any(reading.is_labels for reading in readings):
        return STORED
    if "f" not in codes or any(reading.is_floats_within(-0.5, 2) for reading in readings):
        if any(reading.is_partial_16_bit for reading in readings):
            raise _ambiguous(reference, prediction, "The 16-bit side could be 12-bit, 14-bit or just dark")
        return _full_scale(reference.side, prediction.side)
    if "?" not in codes and any(reading.is_floats_within(-16, 16) for reading in readings):
        raise _ambiguous(reference, prediction, "The floats could span -1 to 1, or be standardised")
    return STORED


def _full_scale(reference: Side, prediction: Side) -> Scale:
    types = reference.source.dtype, prediction.source.dtype
    factor = Factor(*map(float, map(full_scale, types)))
    message = (
        f"The prediction ({types[1].name}, read as 0 to {number(factor.over)}) was brought to the "
        "reference's "
        f'scale ({types[0].name}, 0 to {number(factor.times)}). Pass scale="stored" to compare stored values.'
    )
    return Scale("full-scale", prediction=factor, findings=(Finding("rescaled", "note", message),))


def _ambiguous(reference: _Reading, prediction: _Reading, doubt: str) -> InputError:
    return InputError(
        f"{reference} but {prediction}. {doubt}, so their common scale is not known. Convert one side, or "
        'pass scale="stored" (values as they are) or scale="unit" (integers over their full scale).'
    )


def _over_full_scale(side: Side) -> Factor:
    dtype = side.source.dtype
    # As in scikit-image's img_as_float, a signed type's lowest value is -1, like the one above it.
    return Factor(over=float(full_scale(dtype)), floor=-1.0 if dtype.kind == "i" else None)


def _over_maximum(side: Side, name: str, threads: int | None) -> Factor:
    maximum = moments_of(side.source, threads).maximum
    if not maximum > 0:
        raise InputError(
            f"scale={name!r} needs a positive maximum, but that of {side.name} is {number(maximum)}. "
            'Use scale="stored".'
        )
    return Factor(over=maximum)


def _percentile_fit(name: str, values: tuple[Source, Source], threads: int | None) -> Scale:
    """Bring the reference's percentiles 0.1 and 99.9 to 0 and 1, and fit the prediction, as CARE does."""
    low, high = percentiles_of(values[0], (0.1, 99.9), threads)
    if not high > low:
        raise InputError(f'{name} is all but constant, so its percentiles give no scale. Use scale="stored".')
    moments = run(MOMENTS, Sources(*values), threads).value
    gain = (
        (moments.spread + moments.comoment) / moments.prediction_spread if moments.prediction_varies else 0.0
    )
    offset = moments.mean - gain * (moments.mean + moments.bias)
    message = (
        f"The prediction was fitted to the reference with a gain of {number(gain, 4)} and an offset of "
        f"{number(offset, 4)}, so the scores do not see errors of either kind."
    )
    return Scale(
        "percentile-fit",
        Factor(1.0, high - low, offset=-low / (high - low)),
        Factor(gain, high - low, offset=(offset - low) / (high - low)),
        (Finding("gain-hidden", "note", message),),
    )
