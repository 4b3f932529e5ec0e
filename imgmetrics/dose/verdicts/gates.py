"""The requirements on a gamma map: a protocol, a least pass rate, a structure's own rate, and the shift."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from imgmetrics._core.advice import option
from imgmetrics._core.arrays import Array
from imgmetrics._core.elementwise import ratio
from imgmetrics._core.finding import Finding
from imgmetrics._core.text import amount, counted, percentage, rate
from imgmetrics._scoring.requirements import Evidence, Judgement, Outcome, Requirement, judge
from imgmetrics._scoring.scores import key_of
from imgmetrics.dose.doses import ROLES, Doses
from imgmetrics.dose.dvh.goals import PASS_RATE
from imgmetrics.dose.gamma.criteria import Criteria, Protocol
from imgmetrics.dose.gamma.index import Gamma
from imgmetrics.dose.geometry.structures import name_among
from imgmetrics.dose.plans import missing_beams
from imgmetrics.dose.verdicts.coverage import missing_part

_USUAL_SHIFT_MM = 3.0
_MOST_MASKED = 0.1  # of the field; dead detectors and pinpricks take less
Ruling = tuple[Judgement, list[Finding]]
"""A judgement, and the findings that report it."""


def _is_first(doses: Doses, criteria: Criteria) -> bool:
    return criteria == doses.settings.criteria[0]


def protocol_for(doses: Doses, criteria: Criteria) -> Protocol | None:
    """Return the protocol, if there is one and these are its criteria."""
    return doses.settings.protocol if _is_first(doses, criteria) else None


def judged_rates(doses: Doses, criteria: Criteria, gamma: Gamma) -> Iterator[Ruling]:
    """Judge a pass rate by the protocol, and by `min_pass_rate`."""
    quantity = f"Pass rate at {criteria.label}"
    start = f"The pass rate at {criteria.label} is {rate(gamma.pass_rate)}"
    if protocol := protocol_for(doses, criteria):
        name, _, tolerance, action = protocol
        wording = f"{name}: tolerance {tolerance:g}%, action {action:g}%"
        requirement = Requirement(
            quantity, ">=", tolerance, "%", is_pass_rate=True, action_level=action, wording=wording
        )
        judgement = judge(requirement, rate_evidence(doses, gamma))
        if judgement.outcome == "review":
            message = (
                f"{start}: below {name}'s tolerance limit of {tolerance:g}%, but within its action limit of "
                f"{action:g}%. Look for the cause."
            )
            yield judgement, [Finding("out-of-tolerance", "warning", message)]
        else:
            yield _with_error(judgement, f"{start}, and does not reach {name}'s action limit of {action:g}%.")
    if (least := doses.settings.min_pass_rate) is not None:
        judgement = judge(
            Requirement(quantity, ">=", float(least), "%", is_pass_rate=True), rate_evidence(doses, gamma)
        )
        yield _with_error(judgement, f"{start}, and must be at least {least:g}%.")


def rate_evidence(doses: Doses, gamma: Gamma) -> Evidence:
    """Return the pass rate of all points, and what leaves it in doubt."""
    if doubt := _unequal_beams(doses):
        return Evidence(gamma.pass_rate, doubt)
    return _despite_cutoff(gamma, gamma.pass_rate, gamma.evaluated, doses.undelivered())


def structure_rate_evidence(doses: Doses, name: str, gamma: Gamma) -> Evidence:
    """Return the pass rate within a structure, which must be compared as a whole."""
    inside = doses.sampled(name).inside
    percent, doubt = gamma.pass_rate_in(inside), missing_part(doses, name)
    if not doubt and doses.mask is not None and not np.all(doses.mask.flat[inside]):
        doubt = f"The mask leaves out a part of {name}. Use a mask that holds all of it."
    if not doubt and math.isnan(percent):
        doubt = f"No voxel of {name} reaches the cut-off. Lower " + option("cutoff_percent") + "."
    if doubt:
        return Evidence(percent, doubt)
    evaluated = int(np.count_nonzero(~np.isnan(gamma.map.flat[inside])))
    return _despite_cutoff(gamma, percent, evaluated, np.intersect1d(doses.undelivered(), inside))


def _despite_cutoff(gamma: Gamma, percent: float, evaluated: int, undelivered: Array) -> Evidence:
    """Bound a pass rate from below by counting as failed the undelivered points that the cut-off hides."""
    hidden = int(np.count_nonzero(np.isnan(gamma.map.flat[undelivered])))
    if not hidden:
        return Evidence(percent)
    doubt = (
        f"The cut-off leaves out {counted(hidden, 'point')} at which only the prediction has a field. "
        "Look for a field that was not delivered, or leave dead detectors out with a " + option("mask") + "."
    )
    return Evidence(percent, doubt, (percent * evaluated / (evaluated + hidden), percent))


def _unequal_beams(doses: Doses) -> str:
    """Describe the beams that only the prediction lacks. Two doses of the same single beam are fine."""
    reference, prediction = (missing_beams(doses.plan, doses.sides, role, 1) for role in ROLES)
    return prediction if doses.reference.dose_parts and not reference else ""


def judged_shift(doses: Doses) -> Iterator[Ruling]:
    """Judge the shift of `align` if anything is judged, since it can hide a dose that is out of place."""
    settings = doses.settings
    has_threshold = settings.min_pass_rate is not None or settings.max_shift_mm is not None
    if doses.shift_mm is None or not (has_threshold or settings.protocol or settings.goals or doses.limits):
        return
    most, length = float(settings.max_shift_mm or _USUAL_SHIFT_MM), math.hypot(*doses.shift_mm)
    is_centred = doses.is_centred
    subject = "Shift of the reference" + (", from the centres" if is_centred else "")
    yield _with_error(
        judge(Requirement(subject, "<=", most, "mm"), Evidence(length)),
        f"The reference had to be moved by {amount(length, 'mm', 4)}, but may be moved by {most:g} mm. "
        + ("If its place is known, give its origin" if is_centred else "Check how it was set up and placed")
        + ". If a larger shift is no error, raise "
        + option("max_shift_mm")
        + ".",
    )


def mask_findings(doses: Doses, criteria: Criteria, gamma: Gamma) -> list[Finding]:
    """Warn if a pass rate is judged on only a part of the field."""
    if doses.mask is None or not outcomes_of(doses, criteria, gamma):
        return []
    cutoff = criteria.cutoff_percent * gamma.conventions["normalization_dose"] / 100
    in_field = doses.reference.pixels >= np.float64(cutoff)
    share = ratio(int(np.count_nonzero(in_field & ~doses.mask)), int(np.count_nonzero(in_field)))
    message = (
        f"The mask leaves out {percentage(share)} of the points that reach the cut-off. What is judged of "
        "gamma holds only for the others."
    )
    return [Finding("field-masked", "warning", message)] if share > _MOST_MASKED else []


def _with_error(judgement: Judgement, message: str) -> Ruling:
    if judgement.reason:
        message = f"{judgement.subject} cannot be settled. " + judgement.reason
    return judgement, [Finding("limit-broken", "error", message)] if judgement.outcome == "fail" else []


def outcomes_of(doses: Doses, criteria: Criteria, gamma: Gamma) -> list[Outcome]:
    """Return the outcome of every requirement that depends on a gamma map, always in the same order."""
    judgements = [judgement for judgement, _ in judged_rates(doses, criteria, gamma)]
    is_first = _is_first(doses, criteria)
    for key in (PASS_RATE, "gamma_mean"):
        own_key = key if is_first else key_of(f"{key} {criteria.label}")
        for limit in (limit for limit in doses.limits if limit.metric.key == own_key):
            evidence = rate_evidence(doses, gamma) if key == PASS_RATE else Evidence(gamma.mean)
            judgements.append(judge(limit.requirement, evidence))
    for goal in doses.settings.goals if is_first else ():
        if goal.metric == PASS_RATE and (name := name_among(doses.structures, goal.structure)):
            judgements.append(judge(goal.requirement, structure_rate_evidence(doses, name, gamma)))
    return [judgement.outcome for judgement in judgements]
