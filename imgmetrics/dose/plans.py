"""What an RTPLAN says of the doses: their beams and their prescriptions."""

from collections.abc import Iterator, Mapping, Sequence

from imgmetrics._core.advice import option
from imgmetrics._core.declarations import DosePart
from imgmetrics._core.dose_units import converted
from imgmetrics._core.finding import Finding
from imgmetrics._core.image import Image
from imgmetrics._core.text import folded, number, percentage, some
from imgmetrics.dose.geometry.structures import Structure
from imgmetrics.loaders.medical.dicom import TreatmentPlan

_WHOLE = 0.95


def plan_findings(plan: TreatmentPlan, sides: Mapping[str, Image]) -> Iterator[Finding]:
    if not plan.fractions:
        yield Finding(
            "plan-without-fractions", "note", "The plan does not give a single number of fractions."
        )
    parts = {
        role: [part for part in side.dose_parts if part.plan == plan.digest] for role, side in sides.items()
    }
    if all(side.dose_parts for side in sides.values()) and not any(parts.values()):
        yield Finding(
            "other-plan",
            "warning",
            "Neither dose was computed for this plan. Check that it is the right one.",
        )
    for role in sides:
        if lacking := _lacking(plan.beams, parts[role]):
            yield Finding("beams-missing", "warning", f"The {role} lacks these beams of the plan: {lacking}.")


def _lacking(beams: frozenset[int], parts: Sequence[DosePart]) -> str:
    """List the beams that the parts of a dose lack. A part without beams is the whole plan."""
    is_of_beams = parts and all(part.beams for part in parts)
    return (
        some(list(map(str, sorted(beams.difference(*(part.beams for part in parts)))))) if is_of_beams else ""
    )


def missing_beams(
    plan: TreatmentPlan | None, sides: Mapping[str, Image], role: str, level_ratio: float
) -> str:
    """Say why a dose is not that of the whole plan, or return "" if nothing shows that.

    The plan tells its beams, and so does the other dose. `level_ratio` is the prediction over the reference.
    """
    own = sides[role].dose_parts
    others = [part for side in sides.values() for part in side.dose_parts]
    plans = {name: {part.plan for part in side.dose_parts} for name, side in sides.items()}
    if own and any(plans[role] < each for each in plans.values()):
        return (
            f"The {role} lacks one of the plans that the other dose adds up. Pass the doses of all of them."
        )
    for digest in dict.fromkeys(part.plan for part in own):
        parts = [part for part in own if part.plan == digest]
        beams = frozenset().union(*(part.beams for part in others if part.plan == digest))
        # An anonymiser may have changed the plan's UID in the doses.
        if plan and (plan.digest == digest or all(part.plan != plan.digest for part in others)):
            beams |= plan.beams
        if lacking := _lacking(beams, parts):
            return f"The {role} lacks these beams of the plan: {lacking}. Pass the folder of all its beams."
    is_against_whole = any(part.beams for part in own) and any(not part.beams for part in others)
    if role == "prediction" and not plan and is_against_whole and level_ratio < _WHOLE:
        return (
            f"The prediction is the dose of some beams, and only {percentage(level_ratio)} of the reference, "
            "a whole plan. Pass the folder of all its beams, or "
            + option("plan")
            + " to show that it has them."
        )
    return ""


def prescription_in(
    plan: TreatmentPlan, structures: Mapping[str, Structure], unit: str
) -> tuple[float | dict[str, float] | None, list[Finding]]:
    """Match the plan's targets to structures, by ROI number or else by name, with their doses in a unit."""
    if not plan.prescriptions:
        message = (
            "The plan prescribes no dose to a target. Pass " + option("prescription") + " for Vx%, CI and GI."
        )
        return None, [Finding("plan-without-prescription", "note", message)]
    names = {key: name for name, structure in structures.items() for key in (structure.number, folded(name))}
    matched = {
        names[own]: converted(dose, "Gy", unit)
        for key, dose in plan.prescriptions.items()
        if (own := folded(key) if isinstance(key, str) else key) in names
    }
    doses = sorted(set(plan.prescriptions.values()))
    if len(matched) == len(plan.prescriptions):
        return matched, []
    if len(doses) == 1:
        return converted(doses[0], "Gy", unit), []
    message = (
        f"The plan prescribes {', '.join(map(number, doses))} Gy, but does not say for each to which "
        "structure. Pass " + option("prescription") + " with a dose for each target."
    )
    return matched or None, [Finding("prescription-unclear", "warning" if structures else "note", message)]
