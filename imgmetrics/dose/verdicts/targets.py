"""Which structures are targets, what is prescribed to each, and whether that fits the dose."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from imgmetrics._core.advice import option
from imgmetrics._core.dose_units import GRAYS
from imgmetrics._core.errors import InputError
from imgmetrics._core.finding import Finding
from imgmetrics._core.text import amount, some
from imgmetrics.dose.doses import Doses
from imgmetrics.dose.dvh.histogram import Dvh
from imgmetrics.dose.dvh.prescriptions import LEAST_MAXIMUM, Prescription, in_unit, is_target
from imgmetrics.dose.geometry.structures import name_among, no_structure
from imgmetrics.dose.plans import prescription_in
from imgmetrics.dose.units import FRACTIONS_ADVICE

_LEAST_MEDIAN, _MOST_MEDIAN = 2 / 3, 3  # in shares of the prescription


class Prescriptions(NamedTuple):
    given: Prescription
    """In the unit of the doses, from the option or else from the plan."""
    targets: Sequence[str]
    findings: list[Finding]

    @classmethod
    def of(cls, doses: Doses, names: Sequence[str], *, may_lack: bool) -> Prescriptions:
        given, findings = doses.settings.prescription, list[Finding]()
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
        """Return a target's own prescription, or the highest for an organ.

        Several targets do not share a single number, so each of them then has None.
        """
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
        start = (
            f"There are several targets, and no prescription of their own for {some(lacking)}. For V95%, CI, "
            "GI and doses in percent, "
        )
        if isinstance(self.given, Mapping):
            return start + "add the dose of each to " + option("prescription") + "."
        example = dict.fromkeys(lacking, self.given)
        return (
            start
            + "give each target its own dose. If that is the one given, pass "
            + option("prescription", example)
            + "."
        )

    def check_fit(self, doses: Doses, covered: Sequence[str]) -> None:
        """Refuse a prescription in another unit than the reference, or for another number of fractions.

        `covered` are the structures with a lower limit or a limit on a difference, whatever their names.
        """
        if self.highest is None:
            return
        if doses.maximum < LEAST_MAXIMUM * self.highest:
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
        + ". If the prescription is of one fraction, give that of the course. If the doses are of one "
        "fraction and no plan has multiplied them, " + FRACTIONS_ADVICE + "."
    )
