"""Bring two doses to one unit, from what their files state and the factors that are given."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from imgmetrics._core.advice import option, quoted
from imgmetrics._core.declarations import DoseTags
from imgmetrics._core.dose_units import GRAYS, converted, unit_named
from imgmetrics._core.errors import InputError
from imgmetrics._core.image import Image
from imgmetrics.loaders.medical.dicom import TreatmentPlan

_CONVERSIONS = {("Gy", 100): "cGy", ("cGy", 0.01): "Gy"}
FRACTIONS_ADVICE = (
    "pass the number of fractions as " + option("reference_factor") + " and " + option("prediction_factor")
)


class Scaling(NamedTuple):
    """How the stored values of one dose are brought to the unit of the comparison."""

    stored_unit: str
    factor: float = 1.0
    """The factor that was given, times any number of fractions from the plan."""
    conversion: float = 1.0
    """Between Gy and cGy, where no factor has made that conversion."""
    is_one_session: bool = False
    """Whether the dose is still that of one session, as its file says."""

    @property
    def multiplier(self) -> float | None:
        total = self.factor * self.conversion
        return None if total == 1 else total


def _is_in_panel_unit(dose: Image) -> bool:
    """Tell whether a dose has the unit of a portal image, which is mostly the panel's own, such as CU."""
    return dose.modality == "RTIMAGE" and dose.dose_tags is None


def stated_unit(dose: Image) -> str:
    if _is_in_panel_unit(dose):
        return unit if (unit := unit_named(dose.unit)) in GRAYS else "relative"
    return unit_named(dose.dose_tags and dose.dose_tags.unit)


def without_own_unit(prediction: Image, factors: Mapping[str, float]) -> Image:
    """Drop the unit of a prediction that `prediction_range` will bring to that of the reference."""
    if "prediction" in factors:
        raise InputError(
            option("prediction_factor")
            + " and "
            + option("prediction_range")
            + " would each scale the prediction. Leave out one of them."
        )
    return prediction.replace(dose_tags=DoseTags("", "", ""))


def is_conversion(unit: str, factor: float) -> bool:
    return (unit, factor) in _CONVERSIONS


def counts_fractions(factor: float) -> bool:
    """Tell a number of fractions from a correction, such as 1.02 for the output or 1.1 for the RBE."""
    return factor == 1 or factor >= 2


def chosen_unit(given: object) -> str:
    """Check the option `dose_unit`."""
    unit = "" if given is None else unit_named(str(given))
    if given is not None and unit not in GRAYS:
        raise InputError(option("dose_unit") + f" must be 'Gy' or 'cGy', not {given!r}.")
    return unit


def in_one_unit(
    sides: Mapping[str, Image], chosen: str, factors: Mapping[str, float], plan: TreatmentPlan | None
) -> tuple[str, dict[str, Scaling]]:
    """Return the unit of the comparison, and the scaling of the reference and of the prediction."""
    stored = {role: stated_unit(side) or chosen for role, side in sides.items()}
    units = _after_factors(stored, factors)
    if "relative" in units.values():
        _check_relative(sides, units, factors, chosen)
        unit = "relative"
    else:
        unit = chosen or units["reference"] or units["prediction"]
    scalings = {}
    for role, side in sides.items():
        is_converted = units[role] != stored[role]
        is_session = bool(side.dose_tags and side.dose_tags.summation.endswith("SESSION"))
        is_session = is_session and not (
            role in factors and counts_fractions(factors[role]) and not is_converted
        )
        fractions = _fractions_of(plan, role, side) if plan and is_session else 1
        scalings[role] = Scaling(
            stated_unit(side),
            float(factors.get(role, 1) * fractions),
            converted(1.0, units[role], unit) if units[role] in GRAYS and unit in GRAYS else 1.0,
            is_session and not plan,
        )
    return unit, scalings


def _after_factors(stored: Mapping[str, str], factors: Mapping[str, float]) -> dict[str, str]:
    """Return each dose's unit once its factor is applied.

    A factor changes the unit only if the other dose then agrees. So 100 can also be a plain factor, and a
    relative dose that is scaled against another stays relative.
    """
    proposed = dict(stored)
    for role, factor in factors.items():
        unit = stored[role]
        proposed[role] = "Gy" if unit == "relative" else _CONVERSIONS.get((unit, factor), unit)
    units = {}
    for role, other in (("reference", "prediction"), ("prediction", "reference")):
        agreeing = ("", *GRAYS) if stored[role] == "relative" else ("", proposed[role])
        units[role] = proposed[role] if proposed[other] in agreeing else stored[role]
    return units


def _check_relative(
    sides: Mapping[str, Image], units: Mapping[str, str], factors: Mapping[str, float], chosen: str
) -> None:
    """Refuse a relative dose against an absolute one, unless a factor has made that one relative too."""
    relative = next(role for role in sides if units[role] == "relative")
    absolute = next((role for role in sides if units[role] in GRAYS and role not in factors), None)
    if chosen or absolute:
        other = quoted("dose_unit", chosen) + " asks for" if chosen else f"the {absolute} is in"
        tag = " by its DoseUnits" if sides[relative].modality == "RTDOSE" else ""
        raise InputError(
            f"{sides[relative].name} is a relative dose{tag}, but "
            + other
            + f" {chosen or units[absolute or '']}. Give the Gy for each relative unit as "
            + option(f"{relative}_factor")
            + ". "
            + shapes_advice()
        )
    panel_units = {(side.unit or "").upper() for side in sides.values() if _is_in_panel_unit(side)}
    if len(panel_units) > 1 and not factors:
        raise InputError(
            "The portal images differ in their RescaleType. Bring the "
            "prediction to the reference's unit with " + option("prediction_factor") + ". " + shapes_advice()
        )


def shapes_advice() -> str:
    return (
        "To compare only the shapes of the doses, which hides an error in the absolute dose, pass "
        + option("relative", "max")
        + ". That cannot be combined with a protocol."
    )


def _fractions_of(plan: TreatmentPlan, role: str, dose: Image) -> int:
    if len({part.plan for part in dose.dose_parts}) > 1:
        raise InputError(
            f"The {role} adds up sessions of several plans, so one plan's fractions cannot apply to it. Add "
            "them with sum_doses, and give each its number of fractions in its weights."
        )
    if not plan.fractions:
        raise InputError(
            f"The {role} is the dose of one session, but the plan does not give a single number of "
            "fractions. Pass that number as " + option(f"{role}_factor") + "."
        )
    return plan.fractions


def needs_grays(what: str) -> InputError:
    return InputError(
        f"The doses are relative, so they have no VxGy and no dose in Gy, as {what} needs. Give the Gy for "
        "each relative unit as "
        + option("reference_factor")
        + " and "
        + option("prediction_factor")
        + ", and do not scale them with "
        + quoted("relative")
        + "."
    )


def in_chosen_unit(dose: Image, given: object) -> tuple[Image, str]:
    """Return a dose that is compared with no other, and its unit, under the option `dose_unit`."""
    own, chosen = stated_unit(dose), chosen_unit(given)
    if not (own and chosen) or own == chosen:
        return dose, own or chosen
    if own not in GRAYS:
        raise InputError(
            f"{dose.name} is relative, and so not in {chosen}. Leave out " + option("dose_unit") + "."
        )
    return dose.replace(source=dose.pixels * converted(1.0, own, chosen)), chosen
