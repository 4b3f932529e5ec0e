"""Scale each dose to its own maximum or centre, for doses whose units cannot be compared."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from imgmetrics._core.advice import option, quoted
from imgmetrics._core.arrays import Array
from imgmetrics._core.errors import InputError
from imgmetrics._core.finding import Finding
from imgmetrics._core.geometry import TOLERANCE_MM
from imgmetrics._core.image import Image
from imgmetrics._core.text import percentage
from imgmetrics._inputs.options import check_choice
from imgmetrics.dose.gamma.criteria import PROTOCOLS
from imgmetrics.dose.geometry.interpolation import interpolate
from imgmetrics.dose.geometry.placement import Centre
from imgmetrics.dose.geometry.space import DosesInSpace

Relative = Literal["max", "centre"]
PERCENT = 100.0
_NEED_OWN_UNITS = (
    "reference_factor",
    "prediction_factor",
    "dose_unit",
    "prescription",
    "plan",
    "prediction_range",
    "clip",
    "quantize",
)
_AT_MAXIMUM = "its maximum among the points compared"
_MARKER_HEIGHT, _MOST_MARKERS = 10, 12  # times the field's dose, and samples
_MOST_OFFSET, _PEAK = 0.02, 0.9
_LEAST_AT_CENTRE = 0.1  # of the maximum; a steep wedge has three times as much


class Levels(NamedTuple):
    """The value of each dose that counts as 100, and where it is taken."""

    reference: float
    prediction: float
    place: str
    is_from_peak: bool = True
    """Whether the reference's level was taken at or next to its highest samples."""

    @property
    def finding(self) -> Finding:
        message = f"Each dose was scaled to 100 at {self.place}. An error in the absolute dose does not show."
        return Finding("relative-doses", "note", message)

    def offset_findings(self, doses: DosesInSpace) -> list[Finding]:
        """Warn if the scaled doses differ throughout the high dose, as when noise has set one level."""
        reference, prediction = doses.reference.pixels, doses.resampled[0]
        is_high = (np.maximum(reference, prediction) > PERCENT / 2) & (reference > 0)
        is_high &= True if doses.mask is None else doses.mask
        offset = float(np.median(prediction[is_high] / reference[is_high])) - 1 if is_high.any() else 0
        cause = (
            "noise or a mark has set the scale. If so, leave"
            if self.place == _AT_MAXIMUM
            else "noise, a mark or a field's edge has set the scale. If so, scale to the maximum, and leave"
        )
        message = (
            f"After scaling, the prediction is typically {percentage(abs(offset))} "
            f"{'higher' if offset > 0 else 'lower'} than the reference in the high dose. Unless their shapes "
            f"or places really differ, {cause} any mark out with a " + option("mask") + "."
        )
        return [Finding("relative-offset", "warning", message)] if abs(offset) > _MOST_OFFSET else []


def relative_in(options: Mapping[str, Any]) -> Relative | None:
    """Check the option `relative`, which no protocol for absolute doses accepts."""
    if "relative" not in options:
        return None
    relative: Any = "centre" if options["relative"] == "center" else options["relative"]
    check_choice("relative", relative, get_args(Relative))
    if "protocol" in options:
        protocol = PROTOCOLS[options["protocol"]]
        raise InputError(
            f"{protocol.name} is for absolute doses, and "
            + quoted("relative", relative)
            + " would hide an error in the absolute dose. Leave that out, or judge the shape alone with "
            + option("min_pass_rate")
            + " in place of the protocol."
        )
    return relative  # type: ignore[no-any-return]


def check_needs_no_units(options: Mapping[str, Any]) -> None:
    for name in _NEED_OWN_UNITS:
        if name in options:
            raise InputError(
                quoted(name)
                + " needs the doses in their own units, but "
                + quoted("relative")
                + " turns them into percent. Leave out one of the two."
            )


def levels_of(doses: DosesInSpace, relative: Relative, centre: Centre) -> Levels:
    """Take both levels from the same points, so that doses which differ only by a factor then agree."""
    sides = doses.reference.pixels, doses.resampled[0]
    counts = np.isfinite(sides[0]) & np.isfinite(sides[1])
    if doses.mask is not None:
        counts &= doses.mask
    first, second = (float(side.max(initial=0, where=counts)) for side in sides)
    if not (first and second):
        raise InputError(
            f"{(doses.prediction if first else doses.reference).name} has no dose above zero where the two "
            "are compared, so it cannot be scaled. Check where they lie."
        )
    second = _without_markers(doses, second, counts & (sides[0] > first / 10))
    line = doses.reference.scan_line
    if relative == "max" or (line and line.is_depth_dose):  # all of a depth dose lies on the central axis
        return Levels(first, second, _AT_MAXIMUM)
    if sum(size > 1 for size in doses.reference.shape) == 3:
        raise _no_centre(doses.reference, "It is a volume, so its central axis is not one point.")
    central = [_at_centre(np.where(counts, side, np.nan), doses, centre) for side in sides]
    if np.isnan(central).any() and line and 2 * doses.uncovered > counts.size:
        raise InputError(
            f"Most of {doses.reference.name}, the {line.words}, lies outside {doses.prediction.name}, so it "
            "has no centre there. Choose the other scans with " + option("reference_key") + "."
        )
    if np.isnan(central).any():
        raise _no_centre(
            doses.reference,
            f"Both doses must be known on every side of {centre.words}, and any mask must include the points "
            "next to it.",
        )
    for side, level, highest in zip(doses.sides.values(), central, (first, second), strict=True):
        if not level > _LEAST_AT_CENTRE * highest:
            raise _no_centre(
                side,
                f"Its dose at {centre.words} is under a tenth of its maximum. If that maximum is a mark, "
                "leave it out with a " + option("mask") + ".",
            )
    is_high = np.where(counts, sides[0] >= _PEAK * first, np.nan)
    return Levels(central[0], central[1], centre.words, _at_centre(is_high, doses, centre) > 0)


def _without_markers(doses: DosesInSpace, maximum: float, in_field: Array) -> float:
    """Return the prediction's maximum, or that in the measured field if only markers lie far above it."""
    highest = float(doses.resampled[0].max(initial=0, where=in_field))
    if not 0 < _MARKER_HEIGHT * highest < maximum:
        return maximum
    if np.count_nonzero(doses.prediction.pixels > 2 * highest) > _MOST_MARKERS:
        return maximum
    if (note := "markers in the prediction passed over for its level") not in doses.notes:
        doses.notes.append(note)
    return highest


def _at_centre(values: Array, doses: DosesInSpace, centre: Centre) -> float:
    """Return a dose at the reference's centre, or NaN if that is not between its samples."""
    grid = (doses.unaligned or doses).grids[0]
    if grid.positions is not None:
        distances = np.where(
            np.isfinite(values), np.linalg.norm(grid.positions - centre.offsets, axis=1), np.inf
        )
        return float(values[distances <= distances.min() + TOLERANCE_MM].mean())
    along_axes = zip(centre.offsets, grid.offsets, strict=True)
    # A tank's half profile starts on the axis. Any other dose that starts at 0 has its corner there.
    margin = -TOLERANCE_MM if doses.reference.scan_line else 0
    if not all(margin < at < along[-1] - margin for at, along in along_axes if len(along) > 1):
        return np.nan
    return float(interpolate(values, grid, centre.offsets[:, None], slack_mm=np.inf)[0])


def _no_centre(reference: Image, reason: str) -> InputError:
    return InputError(
        f"{reference.name} cannot be scaled to its centre. "
        + reason
        + " To scale to the maximum, pass "
        + option("relative", "max")
        + "."
    )
