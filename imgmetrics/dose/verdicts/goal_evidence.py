"""Gather what the doses show for each goal, and what they leave in doubt, and have it judged."""

from __future__ import annotations

import math
import re
from dataclasses import replace

from imgmetrics._core.advice import option
from imgmetrics._core.dose_units import GRAYS, converted, is_far_above
from imgmetrics._core.elementwise import ratio
from imgmetrics._core.errors import InputError
from imgmetrics._core.finding import Finding
from imgmetrics._core.text import amount
from imgmetrics._scoring.requirements import Evidence, Judgement, judge
from imgmetrics.dose.doses import ROLES, Doses
from imgmetrics.dose.dvh.goals import PASS_RATE, Goal
from imgmetrics.dose.dvh.histogram import Dvh, level_in_gray, unit_of
from imgmetrics.dose.findings import level_mismatch
from imgmetrics.dose.plans import missing_beams
from imgmetrics.dose.units import FRACTIONS_ADVICE, needs_grays
from imgmetrics.dose.verdicts.coverage import (
    highest_outside,
    is_cut_within,
    missing_part,
    reaches_edge,
    uncovered_part,
)
from imgmetrics.dose.verdicts.gates import Ruling, structure_rate_evidence
from imgmetrics.dose.verdicts.normalization import checked_gamma

_COVERED_ALIKE = 0.99
_LEAST_ADDED_BEAM = 1.05  # the prediction over the reference, which two calculations of one beam stay below
_MOST_PRESCRIPTIONS = 10
_LEAST_LOWER_LIMIT = 1 / 20  # of the reference's maximum
# Hardly any course gives more. A dose that does, even with a hot spot, may be one fraction in cGy.
_MOST_GRAY, _HOT_SPOT = 100, 1.5
# A DVH takes an infinite dose to be unknown, so a huge one stands in. A metric that it enters is huge too.
_BOUNDLESS_DOSE, _BOUNDLESS_METRIC = 1e100, 1e50
_INDICES = "hi", "ci", "gi"
_ISODOSE_OF = {"ci": 1, "gi": 1 / 2}  # the lowest that each index measures, in shares of the prescription


def judged_goal(goal: Goal, doses: Doses, name: str | None, dvhs: tuple[Dvh, Dvh] | None) -> Ruling:
    """Judge one goal.

    `name` is the structure's own spelling, and `dvhs` are over all that each dose covers of it.
    """
    goal = goal._replace(requirement=replace(goal.requirement, where=name or goal.structure))
    of_reference = None
    if name is None:
        evidence = Evidence(math.nan, "There is no such structure.")
    elif goal.metric == PASS_RATE:
        evidence = structure_rate_evidence(doses, name, checked_gamma(doses, doses.settings.criteria[0]))
    else:
        assert dvhs, "a goal on a DVH has been refused for a plane or a profile"
        if doses.unit == "relative" and goal.requirement.unit in GRAYS:
            raise needs_grays(f"the goal {goal}")
        if goal.is_difference:
            evidence = _difference(goal, doses, dvhs)
        else:
            of_reference, evidence = (
                _in_one_dose(goal, doses, *each) for each in zip(ROLES, dvhs, strict=True)
            )
            if (
                doubt := _wrong_level(doses)
                or _less_covered(*dvhs)
                or _some_beams(goal, doses)
                or _zero_filled(goal, doses)
            ):
                evidence = Evidence(evidence.value, doubt)
    if doubt := missing_beams(doses.plan, doses.sides, "prediction", doses.level_ratio):
        evidence = Evidence(evidence.value, doubt)
    judgement = judge(goal.requirement, evidence)
    if dvhs and goal.metric != PASS_RATE and judgement.outcome == "pass":
        _refuse_slips(goal, doses, dvhs[1])
    findings = _findings(goal, judgement, "prediction", "goal-missed")
    if of_reference:
        other = judge(goal.requirement, of_reference)
        judgement = replace(judgement, reference_value=other.value, reference_outcome=other.outcome)
        is_said = other.reason and judgement.reason
        findings += [] if is_said else _findings(goal, other, "reference", "goal-missed-by-reference")
    return judgement, findings


def _findings(goal: Goal, judgement: Judgement, role: str, code: str) -> list[Finding]:
    if judgement.outcome == "pass":
        return []
    verb = "they differ by" if goal.is_difference else "it is"
    message = f"The {role} misses the goal {goal}: {verb} {judgement.value_text}."
    if judgement.reason:
        message = f"The goal {goal} cannot be settled for the {role}. " + judgement.reason
    return [Finding(code, "error" if role == "prediction" else "warning", message)]


def _value(goal: Goal, histogram: Dvh) -> float:
    """Return a goal's metric in the unit of its threshold, if that is a dose."""
    value, unit = histogram.metric(goal.metric), goal.requirement.unit
    return converted(value, unit_of(goal.metric, histogram.unit or "Gy"), unit) if unit in GRAYS else value


def _rounded(value: float) -> float:
    """Drop the last digits, so that rounding does not decide a tie."""
    return float(f"{value:.12g}")


def _in_one_dose(goal: Goal, doses: Doses, role: str, histogram: Dvh) -> Evidence:
    name, key = goal.structure, goal.metric.lower()
    value, sampled = _rounded(_value(goal, histogram)), doses.sampled(name, role)
    if not sampled.unknown_share or key == "volume":
        return Evidence(value, _cut_isodose(goal, doses, role, histogram) or _why_undefined(value, histogram))
    doubt = uncovered_part(doses, name, role)
    if key in _INDICES:
        return Evidence(value, doubt)
    highest = highest_outside(sampled, doses.sides[role].pixels, doses.grids[ROLES.index(role)])
    least, most = (
        _rounded(_value(goal, histogram.of_samples(sampled.completed_by(dose))))
        for dose in (0, min(highest, _BOUNDLESS_DOSE))
    )
    bounds = least, math.inf if most > _BOUNDLESS_METRIC else most
    return Evidence(value, doubt, bounds)


def _why_undefined(value: float, histogram: Dvh) -> str:
    if not math.isnan(value):
        return ""
    if not histogram.volume_cc:
        return f"{histogram.name} encloses no volume. Check its contours."
    volume = amount(histogram.volume_cc, "cc", 4)
    return f"The metric has no value for {histogram.name}, whose volume is {volume}."


def _cut_isodose(goal: Goal, doses: Doses, role: str, histogram: Dvh) -> str:
    share = _ISODOSE_OF.get(goal.metric.lower())
    if (
        share
        and histogram.prescription
        and reaches_edge(doses.sides[role].pixels, share * histogram.prescription)
    ):
        return (
            f"The grid of the {role} cuts the isodose volume that {goal.metric} measures. Use a larger one."
        )
    return ""


def _difference(goal: Goal, doses: Doses, dvhs: tuple[Dvh, Dvh]) -> Evidence:
    first, second = (_value(goal, each) for each in dvhs)
    difference = 0.0 if _rounded(first) == _rounded(second) else second - first
    is_in_points = goal.metric.lower().startswith("v") and unit_of(goal.metric, "") == "%"
    if goal.requirement.unit == "%" and not is_in_points and difference:
        difference = ratio(100 * difference, first) if first else math.copysign(math.inf, difference)
    doubts = (
        missing_part(doses, goal.structure),
        missing_beams(doses.plan, doses.sides, "reference", doses.level_ratio),
        *(_cut_isodose(goal, doses, *each) for each in zip(ROLES, dvhs, strict=True)),
        _why_undefined(first + second, dvhs[0]),
        _level_unreached(goal, doses),
    )
    # A difference has fewer good digits than the values that it is taken of.
    return Evidence(float(f"{difference:.9g}"), next(filter(None, doubts), ""))


def _level_unreached(goal: Goal, doses: Doses) -> str:
    """Two volumes at a dose that neither comes near are both 0, and their agreement shows nothing."""
    level = level_in_gray(goal.metric)
    if level is None or not is_far_above(level, _maximum_in_gray(doses)):
        return ""
    return (
        f"The doses come nowhere near {amount(level, 'Gy')}. If they are of one fraction, "
        + FRACTIONS_ADVICE
        + "."
    )


def _maximum_in_gray(doses: Doses) -> float:
    return converted(doses.maximum, doses.unit or "Gy", "Gy")


def _wrong_level(doses: Doses) -> str:
    """Return a doubt if one dose is about twice the other or more, as it would keep some limits with ease."""
    mismatch = level_mismatch(doses)
    return mismatch.message if mismatch else ""


def _some_beams(goal: Goal, doses: Doses) -> str:
    """Some beams keep a plan's upper limits with ease. A dose without tags is taken to be like the other."""
    if not goal.requirement.is_upper_limit:
        return ""
    lacking = missing_beams(doses.plan, doses.sides, "reference", doses.level_ratio)
    if lacking and (not doses.prediction.dose_parts or doses.level_ratio < _LEAST_ADDED_BEAM):
        return "Nothing shows that the prediction has more beams than the reference. " + lacking
    summations = [side.dose_tags.summation for side in doses.sides.values() if side.dose_tags]
    stated = [summation for summation in summations if summation]
    if stated and all(summation.startswith("BEAM") for summation in stated) and not doses.plan:
        return (
            "The doses are of one beam, as far as their files say. Pass all the beams, or "
            + option("plan")
            + " to show that there is no other."
        )
    return ""


def _zero_filled(goal: Goal, doses: Doses) -> str:
    if goal.requirement.is_upper_limit and is_cut_within(doses, goal.structure):
        return (
            f"The prediction ends abruptly, and is 0 in a part of {goal.structure} that has dose in the "
            "reference. Calculate it on a grid that holds the whole structure."
        )
    return ""


def _less_covered(reference: Dvh, prediction: Dvh) -> str:
    if prediction.unknown_share and 1 - prediction.unknown_share < _COVERED_ALIKE * (
        1 - reference.unknown_share
    ):
        return (
            f"The prediction leaves out a part of {reference.name} that the reference covers. Use a "
            "grid that covers as much, without missing values."
        )
    return ""


def _refuse_bare_volume(goal: Goal) -> None:
    """Clinics write D2 for 2 cc as well as for 2%. With a threshold in percent, it is the ICRU's D2%."""
    bare = re.fullmatch(r"d_?([\d.]+)(\[%\])?", goal.metric, re.IGNORECASE)
    if bare and (float(bare[1]) < 2 or (float(bare[1]) == 2 and goal.requirement.unit in GRAYS)):
        raise InputError(
            f"In the goal {goal}, the volume could be in percent or in cc. Write D{bare[1]}% or D{bare[1]}cc."
        )


def _refuse_slips(goal: Goal, doses: Doses, histogram: Dvh) -> None:
    """Refuse a goal that may have passed only because of a slip in its unit, or in that of the doses."""
    own, level = goal.requirement, level_in_gray(goal.metric)
    _refuse_bare_volume(goal)
    gray = converted(own.threshold, own.unit, "Gy") if own.unit in GRAYS else level
    if gray is None:
        return
    if own.is_upper_limit and any(each.is_one_session for each in doses.scalings.values()):
        raise InputError(
            f"A dose is that of one session, and the goal {goal} could be for the whole course. If it is, "
            "pass "
            + option("plan")
            + ", or "
            + FRACTIONS_ADVICE
            + ". If it is for one session, pass 1 as both factors."
        )
    prescribed = converted(histogram.prescription or math.inf, doses.unit or "Gy", "Gy")
    if own.is_upper_limit and not goal.is_difference and gray > _MOST_PRESCRIPTIONS * prescribed:
        raise InputError(
            f"The dose in the goal {goal} is over {_MOST_PRESCRIPTIONS} times the prescription, "
            f"{amount(prescribed, 'Gy')}. Check its unit. If the doses are of one fraction, give the "
            "prescription of the whole course, and " + FRACTIONS_ADVICE + "."
        )
    maximum, beside = (
        _maximum_in_gray(doses),
        f"the reference's maximum, {amount(doses.maximum, doses.unit, 4)}",
    )
    is_lower_limit = level is not None if goal.is_difference else not own.is_upper_limit
    may_be_centigray = gray < _LEAST_LOWER_LIMIT * maximum or gray < _MOST_GRAY < maximum / _HOT_SPOT
    if is_lower_limit and not doses.unit and gray > 0 and may_be_centigray:
        raise InputError(
            f"The doses state no unit, and the dose in the goal {goal} is far below {beside}. Pass "
            + option("dose_unit", "cGy")
            + " or "
            + option("dose_unit", "Gy")
            + " to say which they are in."
        )
    if goal.states_unit or not own.is_upper_limit:
        return
    start = f"The goal {own.subject} {own.relation} {own.threshold:g} has no unit"
    if is_far_above(gray, maximum):
        raise InputError(
            f"{start}, and as Gy it is over twice {beside}. Write Gy, cGy or % after the number. If the "
            "doses are of one fraction, also " + FRACTIONS_ADVICE + "."
        )
    if histogram.prescription and own.threshold >= 100 and gray > maximum:
        raise InputError(f"{start}, and could be in Gy or in percent. Write Gy or % after the number.")
