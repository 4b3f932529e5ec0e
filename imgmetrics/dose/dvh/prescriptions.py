"""Which structures are targets, what is prescribed to each, and whether that fits the dose."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

from imgmetrics._core.advice import option
from imgmetrics._core.dose_units import GRAYS, converted, unit_named
from imgmetrics._core.errors import InputError
from imgmetrics._core.finding import Finding
from imgmetrics._core.text import amount, number, some
from imgmetrics._inputs.options import check_positive
from imgmetrics.dose.doses import Doses
from imgmetrics.dose.dvh.histogram import Dvh
from imgmetrics.dose.plans import prescription_in
from imgmetrics.dose.geometry.structures import name_among, no_structure
from imgmetrics.dose.units import FRACTIONS_ADVICE, needs_grays

GivenPrescription: TypeAlias = float | str | Mapping[str, float | str] | None
Prescription: TypeAlias = float | dict[str, float] | None

_TARGET = re.compile(r"(?<![a-z])[pcgi]tv|target|tumou?r", re.IGNORECASE)
_WITHOUT = re.compile(
    r"(?:(?<!boost)(?<=[a-z]{3})|(?<=_[lr])|(?<=\s[lr]))\s*[-\N{MINUS SIGN}\N{EN DASH}]\s*"
    r"|(?<![a-z])(?:minus|sub|excl|excluding|without|not|non|outside)(?![a-z])|(?<=[a-z]{3})(?:minus|sub)",
    re.IGNORECASE,
)
_HELPER = re.compile(r"(?<![a-z])(?:ring|shell|avoid)", re.IGNORECASE)
_WITH_UNIT = re.compile(r"\s*(\d+(?:\.\d+|,\d\d?)?)\s*(c?gy)\s*", re.IGNORECASE)
_LEAST_CENTIGRAY = 100
_LEAST_MAXIMUM, _LEAST_MEDIAN, _MOST_MEDIAN = 1 / 2, 2 / 3, 3  # in shares of the prescription


def is_target(name: str) -> bool:
    """Tell a target by its name. An organ without its target, or a ring around one, is none.

    >>> [is_target(name) for name in ("PTV_70", "PTV-Rectum", "Lung-PTV", "Brain minus GTV", "PTV ring")]
    [True, True, False, False, False]
    """
    return bool(_TARGET.search(_WITHOUT.split(name)[0])) and not _HELPER.search(name)


def check_prescription(given: GivenPrescription) -> None:
    for dose in (given.values() or [given]) if isinstance(given, Mapping) else [given]:
        if dose is not None:
            _with_unit(dose)


def _with_unit(given: object) -> tuple[float, str]:
    match = _WITH_UNIT.fullmatch(given) if isinstance(given, str) else None
    dose = float(match[1].replace(",", ".")) if match else given
    check_positive("prescription", dose)
    return float(dose), unit_named(match and match[2])  # type: ignore[arg-type]


def in_unit(given: float | str, unit: str, maximum: float) -> float:
    """Convert a prescription to the unit of a dose.

    A plain number is in that unit, but one under 100 is in Gy if the dose is in cGy.
    """
    dose, own = _with_unit(given)
    if not own and unit == "cGy" and dose < _LEAST_CENTIGRAY:
        # Hardly anything is prescribed under 1 Gy, so this number is in Gy, or of two readings.
        if maximum < _LEAST_MAXIMUM * converted(dose, "Gy", "cGy"):
            raise InputError(
                f"The doses are in cGy and reach {number(maximum, 4)}, and the prescription has no unit. "
                "Pass "
                + option("prescription", f"{dose:g} cGy")
                + " or "
                + option("prescription", f"{dose:g} Gy")
                + "."
            )
        own = "Gy"
    if own and unit == "relative":
        raise needs_grays("the prescription")
    return converted(dose, own, unit or "Gy") if own else dose


class Prescriptions(NamedTuple):
    given: Prescription
    """In the unit of the doses, from the option or else from the plan."""
    targets: Sequence[str]
    findings: list[Finding]

    @classmethod
    def of(cls, doses: Doses, names: Sequence[str], *, may_lack: bool) -> Prescriptions:
        given, findings = doses.options.others.get("prescription"), list[Finding]()
        if given is None and doses.plan and doses.unit != "relative":
            given, findings = prescription_in(doses.plan, doses.structures, doses.unit or "Gy")
        elif isinstance(given, Mapping):
            spelt = {name: name_among(doses.structures, str(name)) for name in given}
            if not may_lack and (missing := [name for name in spelt if not spelt[name]]):
                raise no_structure(missing[0], names)
            given = {
                spelt[name] or name: in_unit(dose, doses.unit, doses.maximum) for name, dose in given.items()
            }
        elif given is not None:
            given = in_unit(given, doses.unit, doses.maximum)
        named = given if isinstance(given, Mapping) else ()
        targets = [
            name for name in names if name in named or (is_target(name) and doses.sampled(name).doses.size)
        ]
        return cls(given, targets, findings)

    @property
    def highest(self) -> float | None:
        return max(self.given.values()) if isinstance(self.given, Mapping) else self.given

    def of_structure(self, name: str) -> float | None:
        """One number cannot be that of several targets. An organ's percentages are of the highest."""
        if name not in self.targets:
            return self.highest
        if isinstance(self.given, Mapping):
            return self.given.get(name)
        return self.given if len(self.targets) == 1 else None

    def lack_for(self, names: Sequence[str]) -> str:
        """Say which targets have no prescription of their own, and how to give them one."""
        lacking = [name for name in names if self.given and self.of_structure(name) is None]
        if not lacking:
            return ""
        known = self.given if isinstance(self.given, Mapping) else {}
        example = {name: known.get(name, self.highest) for name in dict.fromkeys([*known, *lacking])}
        return (
            f"There are several targets, and no prescription of their own for {some(lacking)}. For V95%, CI, "
            "GI and doses in percent, give each target its dose, in the form "
            + option("prescription", example)
            + "."
        )

    def check_fit(self, doses: Doses, covered: Sequence[str]) -> None:
        """Refuse a prescription in another unit than the reference, or for another number of fractions.

        `covered` are the structures with a lower limit in terms of the prescription, whatever their names.
        """
        if self.highest is None:
            return
        if doses.maximum < _LEAST_MAXIMUM * self.highest:
            raise _misfit(self.highest, "the reference's maximum", doses.maximum, doses)
        medians = {
            name: median
            for name in dict.fromkeys([*self.targets, *covered])
            if not math.isnan(median := Dvh(name, doses.sampled(name)).metric("median"))
        }
        hottest = max(medians.keys() & self.targets, key=medians.__getitem__, default=None)
        for name, median in medians.items():
            is_own = name in self.given if isinstance(self.given, Mapping) else name == hottest
            dose = self.of_structure(name) or self.highest
            if median > _MOST_MEDIAN * dose or (is_own and median < _LEAST_MEDIAN * dose):
                raise _misfit(dose, f"the reference's median in {name}", median, doses)


def _misfit(prescription: float, what: str, dose: float, doses: Doses) -> InputError:
    unit = doses.unit if doses.unit in GRAYS else ""
    return InputError(
        f"The prescription of {amount(prescription, unit)} does not fit {what}, {amount(dose, unit, 4)}. If "
        "one is in cGy and the other in Gy, write the unit in "
        + option("prescription")
        + ("" if unit else " and pass " + option("dose_unit"))
        + ". If the doses are of one fraction, "
        + FRACTIONS_ADVICE
        + "."
    )
