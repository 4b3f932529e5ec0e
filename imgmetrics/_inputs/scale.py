"""The scale rule: the factors that bring two sides to the reference's units."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from imgmetrics._core.advice import option, quoted
from imgmetrics._core.arrays import float_type, full_scale
from imgmetrics._core.conversion import UNCHANGED, Conversion
from imgmetrics._core.errors import InputError
from imgmetrics._core.finding import Finding
from imgmetrics._core.image import Image
from imgmetrics._core.source import Source
from imgmetrics._core.sources import Sources
from imgmetrics._core.text import number, some
from imgmetrics._core.views import Computed
from imgmetrics._engine.convert import convert
from imgmetrics._engine.extent import extent_of
from imgmetrics._engine.materialize import split
from imgmetrics._engine.ranks import percentiles_of
from imgmetrics._engine.reduce import moments_of
from imgmetrics._inputs.options import black_and_white

MEASURED_SCALES = "reference-max", "own-max", "percentile-fit"
"""Those that come from each image's own values. They put the reference's peak at or near 1."""


class ChannelFactors(NamedTuple):
    axis: int
    factors: Sequence[Conversion]

    @property
    def factor(self) -> list[float]:
        return [each.factor for each in self.factors]

    def apply(self, source: Source) -> Source:
        shape = [-1 if axis == self.axis else 1 for axis in range(source.ndim)]
        gains, offsets = (
            np.reshape(self.factor, shape),
            np.reshape([each.offset for each in self.factors], shape),
        )
        dtype = float_type(source.dtype)
        return Computed(source, lambda block: block * gains + offsets, dtype, self.axis, len(self.factors))


def scaled(source: Source, by: Conversion | ChannelFactors) -> Source:
    return convert(source, by) if isinstance(by, Conversion) else by.apply(source)


class Scale(NamedTuple):
    name: Literal[
        "stored", "full-scale", "unit", "reference-max", "own-max", "percentile-fit", "prediction-range"
    ]
    reference: Conversion | ChannelFactors = UNCHANGED
    prediction: Conversion | ChannelFactors = UNCHANGED
    findings: tuple[Finding, ...] = ()

    def apply(self, sources: Sources) -> Sources:
        if self is STORED:
            return sources
        return Sources(
            scaled(sources.reference, self.reference),
            scaled(sources.prediction, self.prediction),
            sources.mask,
        )


STORED = Scale("stored")


def full_to_full(reference: Image, prediction: Image) -> Scale:
    types = reference.dtype, prediction.dtype
    factor = Conversion(*map(float, map(full_scale, types)))
    message = (
        f"The prediction ({types[1].name}, read as 0 to {number(factor.over)}) was brought to the "
        f"reference's scale ({types[0].name}, 0 to {number(factor.times)}). Pass "
        + option("scale", "stored")
        + " to compare stored values."
    )
    return Scale("full-scale", prediction=factor, findings=(Finding("rescaled", "note", message),))


def onto_range(given: float | tuple[float, float], lowest: float, width: float) -> Conversion:
    """Return the factor that takes a `prediction_range` to a data range."""
    black, white = black_and_white(given)
    return Conversion(width, white - black, offset=lowest - black * width / (white - black))


def unit_scale(reference: Image, prediction: Image) -> Scale:
    # As in scikit-image's img_as_float, a signed type's lowest value is -1, like the one above it.
    first, second = (
        Conversion(
            over=float(side.white or full_scale(side.dtype)),
            lowest=-1.0 if side.dtype.kind == "i" else -math.inf,
        )
        for side in (reference, prediction)
    )
    return Scale("unit", first, second)


def measured_scale(
    reference: Image, prediction: Image, selected: Sources, name: str, threads: int | None
) -> Scale:
    """Maxima are those of the whole images, and a fit is of the selected channels."""
    if name == "percentile-fit":
        return _percentile_fit(reference, Sources(selected.reference, selected.prediction), threads)
    factor = _over_maximum(reference, name, threads)
    if name == "reference-max":
        return Scale("reference-max", factor, factor)
    own = _over_maximum(prediction, name, threads)
    message = (
        f"Each side was divided by its own maximum ({number(factor.over)} and {number(own.over)}), which "
        "hides any gain error. Use " + option("scale", "reference-max") + " to see it."
    )
    return Scale("own-max", factor, own, (Finding("gain-hidden", "warning", message),))


def _over_maximum(image: Image, name: str, threads: int | None) -> Conversion:
    extent = extent_of(image.values, threads)
    if not extent.maximum > 0:
        raise InputError(
            quoted("scale", name)
            + f" needs a positive maximum, but {image.name} is {extent}. Use "
            + option("scale", "stored")
            + "."
        )
    return Conversion(over=extent.maximum)


def _percentile_fit(reference: Image, sources: Sources, threads: int | None) -> Scale:
    """Bring the percentiles 0.1 and 99.9 of each channel to 0 and 1, and fit the prediction, as CARE does."""
    axis = reference.axis("C")
    if axis is None or sources.reference.shape[axis] == 1:
        fits = [_fit(reference.name, sources, threads)]
    else:
        channels = enumerate(split(sources, axis, threads))
        fits = [_fit(f"Channel {index} of {reference.name}", part, threads) for index, part in channels]
    references, predictions, offsets = zip(*fits, strict=True)
    gains = [factor.times for factor in predictions]
    message = (
        f"The prediction was fitted to the reference with a gain of {_listed(gains)} and an offset of "
        f"{_listed(offsets)}, so the scores do not see errors of either kind."
    )
    findings = (Finding("gain-hidden", "note", message),)
    if axis is None or len(fits) == 1:
        return Scale("percentile-fit", references[0], predictions[0], findings)
    return Scale(
        "percentile-fit", ChannelFactors(axis, references), ChannelFactors(axis, predictions), findings
    )


def _listed(values: Sequence[float]) -> str:
    return some([number(value, 4) for value in values], " / ")


def _fit(name: str, sources: Sources, threads: int | None) -> tuple[Conversion, Conversion, float]:
    """Return each side's factor, and the fit's offset in the reference's units."""
    low, high = percentiles_of(sources.reference, (0.1, 99.9), threads)
    if not high > low:
        raise InputError(
            f"{name} is almost constant, so its percentiles give no scale. Use "
            + option("scale", "stored")
            + "."
        )
    moments = moments_of(sources, threads)
    gain = (moments.m2 + moments.comoment) / moments.prediction_m2 if moments.prediction_varies else 0.0
    offset, span = moments.mean - gain * (moments.mean + moments.bias), high - low
    return (
        Conversion(1.0, span, offset=-low / span),
        Conversion(gain, span, offset=(offset - low) / span),
        offset,
    )
