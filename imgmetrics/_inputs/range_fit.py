"""Refuse a given range that does not fit the values."""

from imgmetrics._core.advice import quoted
from imgmetrics._core.errors import InputError
from imgmetrics._core.image import Image
from imgmetrics._core.source import Source
from imgmetrics._core.text import number
from imgmetrics._engine.extent import Extent, extent_of
from imgmetrics._inputs.data_range import DataRange
from imgmetrics._inputs.kinds import kind_of
from imgmetrics._inputs.matching import Matched
from imgmetrics._inputs.options import ScoringOptions, black_and_white, is_from_preset
from imgmetrics._inputs.range_advice import ends_needed, is_signed, likely_ends


class KnownExtent:
    """Remembers the last source's extent, so that the checks of one reference share a pass."""

    _source: Source | None = None
    _extent = Extent()

    def of(self, source: Source, threads: int | None) -> Extent:
        if source is not self._source:
            self._source, self._extent = source, extent_of(source, threads)
        return self._extent


def check_ends(
    reference: Source, data_range: DataRange, threads: int | None, known: KnownExtent | None = None
) -> None:
    """Refuse a range whose ends are needed, if only its width is given and it may not start at 0.

    Data in -1 to 1 has a range of 2. Clipping it to 0 to 2 would remove its negative values.
    """
    if data_range.required().rule != "given":
        return
    extent, width = (known or KnownExtent()).of(reference, threads), data_range.value
    is_own_span = extent.minimum > 0.1 * width and extent.maximum > width and extent.ptp <= width
    if extent.ptp >= 0 and (is_own_span or extent.minimum >= width or extent.minimum < -0.1 * width):
        raise InputError(
            f"The reference values are {extent}, so a data range of {number(width)} may not start at 0. "
            + likely_ends(extent, width)
        )


def check_black_is_known(image: Matched, options: ScoringOptions, known: KnownExtent) -> None:
    """Refuse to take 0 for black in a signed reference, for a background or for a prediction's black."""
    given = options.get("data_range")
    has_regions = image.mask is not None or image.labels is not None
    is_filled = "background" in options and has_regions and isinstance(given, float)
    is_mapped = "prediction_range" in options and given == "max" and not is_from_preset("data_range", options)
    if isinstance(given, tuple) or not (any(image.alphas) or is_filled or is_mapped):
        return
    reference = image.reference
    if reference.dtype.kind in "if" and is_signed(
        extent := known.of(reference.values, options.get("threads"))
    ):
        raise InputError(ends_needed(kind_of(reference.dtype), extent, "black may not be 0"))


def check_integers_fit(prediction: Image, options: ScoringOptions) -> None:
    """Refuse integers far above their range, as when one of several models wrote bytes."""
    given = options["prediction_range"]
    _, white = black_and_white(given)
    if prediction.dtype.kind not in "ui":
        return
    extent = extent_of(prediction.values, options.get("threads"))
    if extent.maximum > 2 * abs(white):
        raise InputError(
            f"{prediction.name} is {prediction.dtype.name} {extent}, far outside "
            + quoted("prediction_range", given)
            + ". That option holds for every prediction of a call. Bring them all to one scale, or score "
            "each model alone."
        )
