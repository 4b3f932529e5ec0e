"""Review two doses structure by structure: their DVHs, the metrics asked for, and the goals."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from imgmetrics._core.advice import option
from imgmetrics._core.errors import InputError
from imgmetrics._core.finding import Finding
from imgmetrics._scoring.requirements import Judgement
from imgmetrics.dose.doses import ROLES, Doses
from imgmetrics.dose.dvh.goals import PASS_RATE, Goal
from imgmetrics.dose.dvh.histogram import Dvh, Interpolation, dvh_of, needs_prescription
from imgmetrics.dose.geometry.structures import name_among, no_structure
from imgmetrics.dose.plans import missing_beams
from imgmetrics.dose.readers.openkbp import POSSIBLE_DOSE
from imgmetrics.dose.verdicts.coverage import common_part
from imgmetrics.dose.verdicts.goal_evidence import judged_goal
from imgmetrics.dose.verdicts.targets import Prescriptions

DvhValues = dict[str, dict[str, tuple[float, float]]]
"""By structure and by metric: the reference's value and the prediction's."""

_NO_VOLUME = "A plane or a profile has no DVH"


class Review(NamedTuple):
    names: Sequence[str]
    """The structures to report."""
    dvhs: dict[str, tuple[Dvh, Dvh]]
    """Over the part of each structure that both doses cover. A plane or a profile has none."""
    values: DvhValues
    prescriptions: Prescriptions
    judgements: list[Judgement]
    findings: list[Finding]


def review_of(doses: Doses, *, may_lack: bool = False) -> Review:
    """Compute the DVHs of the structures, and judge the goals.

    With `may_lack`, as in a cohort, a structure that is named may be absent. Its goals then fail.
    """
    settings = doses.settings
    known = [name for name in doses.structures if name != POSSIBLE_DOSE]
    _check_is_used(doses, known)
    goals = [(goal, name_among(doses.structures, goal.structure)) for goal in settings.goals]
    chosen = [
        (name, name if name in known else name_among(doses.structures, name))
        for name in settings.structure_names
    ]
    if not may_lack:
        for asked, name in [*chosen, *((goal.structure, name) for goal, name in goals)]:
            if name is None:
                raise no_structure(asked, known)
    wanted = {name for _, name in [*chosen, *goals]}
    names = [name for name in known if not settings.structure_names or name in wanted]
    prescriptions = Prescriptions.of(doses, known, may_lack=may_lack)
    _check_prescriptions(doses, prescriptions, [(goal, name) for goal, name in goals if name])
    findings, dvhs, covered, values = [*prescriptions.findings], {}, {}, DvhValues()
    if names and not doses.are_volumes:
        message = f"{_NO_VOLUME}, so the structures have only their errors and pass rates."
        findings.append(Finding("no-dvh", "note", message))
    elif lack := prescriptions.lack_for(names):
        findings.append(Finding("prescription-unclear", "note", lack))
    for name in names if doses.are_volumes else ():
        prescription = prescriptions.of_structure(name)
        covered[name], dvhs[name] = _histograms(doses, name, prescription, settings.interpolation)
        findings += _findings_of(*covered[name])
        metrics = settings.dvh_metrics or _default_metrics(doses, name in prescriptions.targets, prescription)
        values[name] = {
            # One target among several may have no prescription, as a finding has said.
            metric: (math.nan, math.nan)
            if prescriptions.given and prescription is None and needs_prescription(metric)
            else (dvhs[name][0].metric(metric), dvhs[name][1].metric(metric))
            for metric in metrics
        }
    judged = [judged_goal(goal, doses, name, covered.get(name or "")) for goal, name in goals]
    findings += [finding for _, found in judged for finding in found]
    return Review(names, dvhs, values, prescriptions, [judgement for judgement, _ in judged], findings)


def _check_is_used(doses: Doses, known: Sequence[str]) -> None:
    settings = doses.settings
    for_dvhs = {
        "goals": any(goal.metric != PASS_RATE for goal in settings.goals),
        "dvh_metrics": settings.dvh_metrics,
        "interpolation": settings.interpolation != "steps",
    }
    for_structures = for_dvhs | {
        "goals": settings.goals,
        "structure_names": settings.structure_names,
        "prescription": isinstance(settings.prescription, Mapping),
    }
    if not known and (idle := [name for name, value in for_structures.items() if value]):
        raise InputError(
            option(idle[0]) + " is for DVHs, and would be ignored. Pass " + option("structures") + " too."
        )
    if not doses.are_volumes and (idle := [name for name, value in for_dvhs.items() if value]):
        raise InputError(f"{_NO_VOLUME}, which " + option(idle[0]) + " needs. Compare two dose volumes.")


def _check_prescriptions(
    doses: Doses, prescriptions: Prescriptions, goals: Sequence[tuple[Goal, str]]
) -> None:
    """Refuse goals that would be judged by no prescription, or by one that is not that of these doses."""
    using = [
        (goal, name) for goal, name in goals if goal.metric != PASS_RATE and needs_prescription(goal.metric)
    ]
    if lack := prescriptions.lack_for(list(dict.fromkeys(name for _, name in using))):
        raise InputError(lack)
    # A prediction that lacks a beam fails every goal, and its rows give the better reason.
    if (
        goals
        and doses.are_volumes
        and not missing_beams(doses.plan, doses.sides, "prediction", doses.level_ratio)
    ):
        covered = [name for goal, name in goals if goal.is_difference or not goal.requirement.is_upper_limit]
        prescriptions.check_fit(doses, covered)


def _histograms(
    doses: Doses, name: str, prescription: float | None, interpolation: Interpolation
) -> tuple[tuple[Dvh, Dvh], tuple[Dvh, Dvh]]:
    """Return the DVHs over all that each dose covers of a structure, and those over what both cover."""
    first, second = (
        dvh_of(
            doses.structures[name],
            doses.sides[role],
            doses.sampled(name, role),
            prescription,
            interpolation,
            unit=doses.unit,
            threads=doses.threads,
        )
        for role in ROLES
    )
    if not (first.unknown_share or second.unknown_share):
        return (first, second), (first, second)
    in_reference, in_prediction = common_part(doses, name)
    return (first, second), (first.of_samples(in_reference), second.of_samples(in_prediction))


def _findings_of(reference: Dvh, prediction: Dvh) -> list[Finding]:
    others = (each for each in prediction.findings if each not in reference.findings)
    return [*reference.findings, *(each.with_prefix("In the prediction, ") for each in others)]


def _default_metrics(doses: Doses, is_target: bool, prescription: float | None) -> list[str]:
    metrics = ["min", "mean", "max", "D98%", "D95%", "D50%", "D2%", "D2cc"]
    if doses.unit != "relative":
        metrics.append("V20Gy")
    if is_target:
        metrics += ["HI"] if prescription is None else ["HI", "V95%[%]", "CI", "GI"]
    return metrics
