"""What `scale="auto"` makes of two sides of different types. docs/rules.md has the table.

Each side's own values say what it is. How well the sides agree plays no part.
"""

from __future__ import annotations

from enum import IntEnum
from typing import Literal, NamedTuple

from imgmetrics._core.advice import join, one_of, option
from imgmetrics._core.errors import ScaleNeededError
from imgmetrics._core.image import Image
from imgmetrics._core.options import Range, ResolvedOptions
from imgmetrics._engine.extent import Extent
from imgmetrics._inputs.channels import BRIGHTNESS
from imgmetrics._inputs.kinds import DARK_PEAK, FLOATS, FULL_16_BIT_PEAK, fills_its_type, kind_of
from imgmetrics._inputs.range_advice import ends_needed, likely_prediction_ranges

_PICTURE_TYPES = frozenset(("bool", "uint8", "uint16", FLOATS))
_ALIKE = 4  # the most by which the peaks of two sides on one scale differ


def is_scale_free(options: ResolvedOptions) -> bool:
    """Tell whether no score depends on the sides' scales, and no option sets a scale or needs one."""
    if not options.metrics_ignore_scale:
        return False
    brightness = BRIGHTNESS.get(options.channels) if isinstance(options.channels, str) else None
    return (
        options.scale in ("auto", "stored")
        and (options.data_range is None or "data_range" in options.from_preset)
        and not (options.prediction_range or options.is_clipping or options.background)
        and not (brightness and brightness.needs_white)
    )


def have_two_readings(reference: Image, prediction: Image) -> bool:
    """Tell whether two sides could be on different scales. A unit that both declare settles that."""
    first, second = reference.source.dtype, prediction.source.dtype
    if first == second or (reference.unit and reference.unit == prediction.unit):
        return False
    kinds = {kind_of(first), kind_of(second)}
    return len(kinds) == 2 and kinds <= _PICTURE_TYPES


class Evidence(IntEnum):
    """In a batch or a data set, a pair follows those with better evidence."""

    BLANK = 0
    DARK = 1
    CLEAR = 2


class Reading(NamedTuple):
    scale: Literal["stored", "full-scale"] | None
    evidence: Evidence
    reason: str
    """The values seen and, without a scale, the doubt."""
    advice: str = " Convert them to one scale first."

    def merge(self, other: Reading) -> Reading:
        if self.evidence != other.evidence:
            return max(self, other, key=lambda reading: reading.evidence)
        if self.scale is None or self.scale == other.scale:
            return self
        return self.contradiction(other)

    def contradiction(self, other: Reading) -> Reading:
        if other.scale is None:
            return other
        stored, full = (self, other) if self.scale == "stored" else (other, self)
        reason = (
            f"{stored.reason}, which are on one scale. But {full.reason}, which each use their full scale. "
            "One batch or data set cannot have both readings."
        )
        return Reading(None, self.evidence, reason)

    def refusal(self) -> ScaleNeededError:
        return ScaleNeededError(self.reason + self.advice)


def reading_of(
    reference: Image, prediction: Image, extents: tuple[Extent, Extent], data_range: Range
) -> Reading:
    """Decide how a pair's scales relate. Refuse an unclear pair, but leave a dark one to the other pairs."""
    kinds = kind_of(reference.dtype), kind_of(prediction.dtype)
    scale, doubt = _scale_and_doubt(
        dict(zip(kinds, extents, strict=True)), is_prediction_blank=_is_blank(extents[1])
    )
    first, second = (
        f"{side.name} is {side.dtype.name} {extent}"
        for side, extent in zip((reference, prediction), extents, strict=True)
    )
    reason = (
        f"{first} but {second}. {doubt}, so their common scale is not known."
        if doubt
        else f"{first} and {second}"
    )
    is_dark = doubt == _PARTIAL_16_BIT or any(
        kind == "uint8" and extent.maximum <= DARK_PEAK for kind, extent in zip(kinds, extents, strict=True)
    )
    evidence = Evidence.DARK if is_dark else Evidence.CLEAR
    if scale:
        return Reading(scale, Evidence.BLANK if any(map(_is_blank, extents)) else evidence, reason)
    reading = Reading(None, evidence, reason, _advice(kinds, *extents, data_range))
    if not is_dark:
        raise reading.refusal()
    return reading


def _advice(kinds: tuple[str, str], reference: Extent, prediction: Extent, data_range: Range) -> str:
    """Offer each scale that the prediction could be on, and stored values only if the sides are alike."""
    sentences = [""]
    if ranges := likely_prediction_ranges(kinds[1], prediction):
        sentences.append("Say where the prediction's black and white are: pass " + one_of(ranges) + ".")
        if data_range is not None:
            each = ", which is each reference's own" if isinstance(data_range, str) else ""
            sentences.append(
                f"They then stand for the ends of the data range{each}. If they stand for other values, "
                "convert the prediction to the reference's units yourself."
            )
        elif not fills_its_type(kinds[0], reference):
            sentences.append(ends_needed(kinds[0], reference, "its own white is not known either"))
    low, high = sorted((reference.maximum, prediction.maximum))
    if high <= _ALIKE * low or high <= 1:
        sentences.append("If both are in one unit, such as counts, pass " + option("scale", "stored") + ".")
    if len(sentences) == 1:
        sentences.append("Bring the prediction to the reference's scale, as by undoing its standardisation.")
    return join(" ", sentences)


def _is_blank(extent: Extent) -> bool:
    return extent.is_within(0, 0)


_PARTIAL_16_BIT = "The 16-bit side could be 12-bit, 14-bit or just dark"


def _scale_and_doubt(
    extents: dict[str, Extent], *, is_prediction_blank: bool
) -> tuple[Literal["stored", "full-scale"] | None, str]:
    floats, bytes_, words = (extents.get(kind) for kind in (FLOATS, "uint8", "uint16"))
    if bytes_ and bytes_.maximum == 1 and not words:
        if floats and floats.maximum < 0.01 and not is_prediction_blank:
            return None, "The bytes could be labels, or a picture that is nearly black"
        return "stored", ""
    if bytes_ and floats and 2 <= bytes_.maximum <= DARK_PEAK and 1 <= floats.maximum <= 2:
        return None, "They could both be small counts, or a dark picture and a bright one"
    if floats is None or floats.is_within(-0.5, 2):
        if words and words.maximum <= FULL_16_BIT_PEAK:
            return None, _PARTIAL_16_BIT
        return "full-scale", ""
    if "bool" not in extents and floats.is_within(-DARK_PEAK, DARK_PEAK):
        return None, "The floats could span -1 to 1, or be standardised"
    return "stored", ""
