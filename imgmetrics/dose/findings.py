"""Find the usual reasons for which two doses disagree: their coverage, units, fractions and beams."""

from __future__ import annotations

import math

import numpy as np

from imgmetrics._core.advice import option
from imgmetrics._core.dose_units import GRAYS
from imgmetrics._core.finding import Finding
from imgmetrics._core.geometry import TOLERANCE_MM
from imgmetrics._core.image import Image
from imgmetrics._core.text import counted, number, percentage
from imgmetrics.dose.doses import IN_FIELD, ROLES, Doses
from imgmetrics.dose.geometry.flips import flip_findings
from imgmetrics.dose.geometry.grid import as_volume
from imgmetrics.dose.geometry.origins import geometry_of
from imgmetrics.dose.geometry.tank import PARALLEL, cosine_between
from imgmetrics.dose.plans import plan_findings
from imgmetrics.dose.units import is_conversion, shapes_advice

_MOST_GRAY = 100  # which hardly any course exceeds
_MOST_UNMEASURED = 0.1  # of the field
_MOST_APART = 10_000  # more than cGy and fractions explain together


def uncovered_field(doses: Doses) -> str:
    """Return a warning if the prediction's grid leaves out voxels of the field, or else an empty string."""
    covered = doses.resampled[1]
    if covered is None:
        return ""
    lacking = ~covered if doses.mask is None else ~covered & doses.mask
    if not (doses.reference.pixels[lacking] > IN_FIELD * doses.field_maximum).any():
        return ""
    return (
        "The prediction's grid leaves out voxels that have over a tenth of the reference's maximum. Use "
        "a larger grid, or leave them out on purpose with a " + option("mask") + "."
    )


def _unmeasured_share(doses: Doses) -> float:
    """Return the share of a planned plane's field that lies beyond the edges of a measured plane."""
    own, other = doses.grids
    places = np.array([[0, along[-1]] for along in own.offsets]).T if own.positions is None else own.positions
    spans = np.ptp(places, axis=0) > 0
    if not np.count_nonzero(spans) == sum(size > 1 for size in other.shape) == 2:
        return 0
    in_field = np.nonzero(as_volume(doses.prediction.pixels) > IN_FIELD * doses.field_maximum)
    points = other.points_in(own).at(in_field)
    is_beyond = (points < places.min(axis=0) - TOLERANCE_MM) | (points > places.max(axis=0) + TOLERANCE_MM)
    return np.count_nonzero(is_beyond[:, spans].any(axis=1)) / max(len(is_beyond), 1)


def overlap_findings(doses: Doses) -> list[Finding]:
    """Report the voxels that only one dose covers, or in which only one has a field."""
    message = (
        f"{counted(doses.uncovered, 'voxel')} of the reference "
        f"({percentage(doses.uncovered / doses.reference.source.size)}) lie outside the prediction's grid, "
        "and are left out of the errors."
    )
    findings = [Finding("not-overlapping", "note", message)] if doses.uncovered else []
    if message := uncovered_field(doses):
        findings.append(Finding("field-not-covered", "warning", message))
    # Between doses of different levels, it is not known what counts as the field.
    if (share := _unmeasured_share(doses)) > _MOST_UNMEASURED and not level_mismatch(doses):
        message = (
            f"{percentage(share)} of the prediction's field lies beyond the edges of the reference. The "
            "results hold only for the rest."
        )
        findings.append(Finding("field-not-measured", "warning", message))
    if (unseen := doses.undelivered().size) and not mismatch_of_alike(doses):  # which would explain them
        message = (
            f"In {counted(unseen, 'point')} the prediction has a field, but the reference next to no dose. "
            "The usual cut-off leaves those out of gamma. Look for a field that was not delivered, or for "
            "dead detectors."
        )
        findings.append(Finding("dose-below-cutoff", "warning", message))
    if not doses.is_one_grid:
        message = "The prediction was resampled linearly onto the reference's grid for the errors."
        findings.append(Finding("resampled", "note", message))
    return findings


def mismatch_findings(doses: Doses) -> list[Finding]:
    """Report signs that the doses do not belong together: in their plan, place, type or level."""
    first, second, found = doses.reference.dose_tags, doses.prediction.dose_tags, [*doses.opening_findings]
    if doses.plan:
        found += plan_findings(doses.plan, doses.sides)
    is_centred_film = doses.is_centred and doses.geometry.directions and doses.geometry.axes == 2
    if doses.settings.placing.plane is not None or (is_centred_film and not doses.reference.is_medical):
        found += flip_findings(doses, doses.settings.placing)
    found += _scan_findings(doses.reference, doses.prediction)
    found += _order_findings(doses)
    found += doses.levels.offset_findings(doses) if doses.levels else []
    for tag, name in (("DoseType", "kind"), ("DoseSummationType", "summation")):
        one, other = (getattr(tags, name, "") for tags in (first, second))
        if one and other and one != other:
            message = (
                f"The reference's {tag} is {one}, and the prediction's {other}. Check that they are "
                "meant to agree."
            )
            found.append(Finding("dose-type-differs", "warning", message))
    return [*found, mismatch] if (mismatch := mismatch_of_alike(doses)) else found


def _order_findings(doses: Doses) -> list[Finding]:
    """Warn if the prediction looks like an array of detectors, and the reference like its plan."""
    other = geometry_of(doses.prediction)
    fine, coarse = doses.geometry.spacing, other.spacing
    if not (other.is_detector_array and fine and coarse and min(coarse) >= 2 * max(fine)):
        return []
    message = (
        f"The prediction has samples {number(min(coarse))} mm apart, and gamma takes the dose between them "
        "to be linear. If it is the measurement, give it first, as the reference."
    )
    return [Finding("prediction-coarse", "warning", message)]


def _scan_findings(reference: Image, prediction: Image) -> list[Finding]:
    first, second = reference.scan_line, prediction.scan_line
    if not (first and second):
        return []
    is_one_line = first.zero == second.zero and abs(cosine_between(reference, prediction)) > PARALLEL
    # One format may say less about its beam than another.
    fewer, more = sorted((set(line.beam.split()) for line in (first, second)), key=len)
    if is_one_line and first.words == second.words and fewer <= more:
        return []
    one, other = (", ".join(filter(None, [line.words, line.beam])) for line in (first, second))
    message = (
        f"The two scans differ in their line or their beam. The reference is the {one}, and the "
        f"prediction the {other}. Check that they are meant to agree."
    )
    return [Finding("scans-differ", "warning", message)]


def mismatch_of_alike(doses: Doses) -> Finding | None:
    """Return `level_mismatch` only for doses of one shape, as one hot detector can move a mean too."""
    mismatch = level_mismatch(doses) if doses.correlation > 0.9 else None
    return mismatch if mismatch and doses.overlap_has_field else None


def _may_be_readings(doses: Doses, *, is_hundredfold: bool) -> bool:
    """Tell whether a profile may hold raw detector readings, for which advice on fractions is wrong."""
    units = [each.stored_unit for each in doses.scalings.values()]
    if all(unit in GRAYS for unit in units):
        return False
    is_profile = len(doses.reference.spatial_axes) == 1 and not doses.geometry.points
    return bool(doses.reference.scan_line) or (is_profile and any(units) and not is_hundredfold)


def level_mismatch(doses: Doses) -> Finding | None:
    """Name the likely slip if one dose is about twice the other or more, and the factor for it."""
    ratio = doses.level_ratio
    if ratio <= 0:
        return Finding("scale-mismatch", "warning", "The prediction has no dose. Check the file.")
    apart = max(ratio, 1 / ratio)
    if apart <= 1.9:
        return None
    larger, smaller = ROLES if ratio < 1 else ROLES[::-1]
    start = f"The {smaller} is {number(apart, 3)} times smaller than the other dose"

    if doses.levels:
        message = (
            f"{start}, although each is 100 at {doses.levels.place}. Look for a mark or a hot detector "
            "there, and check where the doses lie."
        )
        return Finding("scale-mismatch", "warning", message)
    is_hundredfold = 80 < apart < 125
    if apart > _MOST_APART or _may_be_readings(doses, is_hundredfold=is_hundredfold):
        message = f"{start}, as where one is in percent, in a detector's units or per particle. "
        return Finding("scale-mismatch", "warning", message + shapes_advice())

    def times(role: str, factor: float) -> str:
        given = doses.settings.factors.get(role, 1)
        if all(each.stored_unit for each in doses.scalings.values()) and is_conversion(
            doses.scalings[role].stored_unit, given
        ):
            given = 1  # two stated units are converted without it
        return option(f"{role}_factor", float(number(given * factor)))

    if is_hundredfold:
        # Scale the dose whose unit was only assumed, so that the results keep the unit that they state.
        assumed = [role for role in ROLES if not doses.scalings[role].stored_unit]
        role = assumed[0] if len(assumed) == 1 else smaller if doses.unit == "cGy" else larger
        remedy = times(role, 0.01 if role == larger else 100)
        message = f"{start}, as Gy is to cGy. If so, pass " + remedy + "."
        return Finding("scale-mismatch", "warning", message)
    if apart >= 50:
        message = f"{start}. Check their units and their fractions. " + shapes_advice()
        return Finding("scale-mismatch", "warning", message)
    if all(side.modality == "RTIMAGE" for side in doses.sides.values()):  # each is of one delivery
        message = f"{start}. Check the monitor units, and that no beam was interrupted or is missing."
        return Finding("scale-mismatch", "warning", message)
    # A number that is fitted to the doses would hide a real error, so only a sure one is offered.
    planned = doses.plan and doses.plan.fractions
    highest = doses.maximum * max(ratio, 1)
    if doses.unit == "Gy" and not doses.scalings[larger].stored_unit and highest > _MOST_GRAY:
        advice = (
            times(larger, planned / 100)
            if planned and 0.8 < apart * planned / 100 < 1.25
            else "the planned number of fractions, divided by 100, as " + option(f"{larger}_factor")
        )
        message = (
            f"{start}. The {larger} states no unit and reaches about {number(highest, 3)}, as one fraction "
            "does in cGy. If so, pass " + advice + ". If not, check the units and the fractions of both."
        )
        return Finding("scale-mismatch", "warning", message)
    is_multiplied = doses.scalings[smaller].factor != doses.settings.factors.get(smaller, 1)  # by the plan
    if planned == 1 or is_multiplied:
        return Finding(
            "scale-mismatch", "warning", f"{start}. Check their units, and that no beam is missing."
        )
    fractions = planned if planned and 0.8 < apart / planned < 1.25 else None
    if not planned and doses.correlation > 1 - 1e-6 and math.isclose(apart, round(apart), rel_tol=1e-4):
        fractions = round(apart)
    advice = (
        times(smaller, fractions)
        if fractions
        else "the planned number of fractions as " + option(f"{smaller}_factor") + ", and not this ratio"
    )
    units = "" if all(each.stored_unit for each in doses.scalings.values()) else " their units, and"
    message = (
        f"{start}, as one fraction is to a whole plan. If so, pass "
        + advice
        + f". If not, check{units} that no beam is missing or was interrupted."
    )
    return Finding("fraction-against-plan", "warning", message)
