"""Read a prescription with its unit, and tell a target by its name."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TypeAlias

from imgmetrics._core.advice import option
from imgmetrics._core.dose_units import converted, unit_named
from imgmetrics._core.errors import InputError
from imgmetrics._core.text import number
from imgmetrics._inputs.options import check_positive
from imgmetrics.dose.units import needs_grays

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
LEAST_MAXIMUM = 1 / 2  # as a share of the prescription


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
        if maximum < LEAST_MAXIMUM * converted(dose, "Gy", "cGy"):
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
