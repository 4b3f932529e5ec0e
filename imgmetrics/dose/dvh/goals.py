"""Read a clinical goal, such as "Heart: mean <= 4 Gy", into a requirement with its unit."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import NamedTuple

from imgmetrics._core.dose_units import GRAYS
from imgmetrics._core.errors import InputError
from imgmetrics._scoring.requirements import Requirement, looks_like_fraction
from imgmetrics.dose.dvh.histogram import check_metric, plain_number, unit_of

PASS_RATE = "gamma_pass_rate"
EXAMPLES = '"Heart: mean <= 4 Gy", "Lung: V20Gy <= 30%" or "PTV: D95% within 2%"'
UNITS = {"gy": "Gy", "cgy": "cGy", "%": "%", "cc": "cc", "cm3": "cc", "cm³": "cc", "ml": "cc"}
RELATION = r"(?:[<>]=?|[≤≥]|(?<![a-z])within(?![a-z]))"
_RATE = r"(?:gamma[ _])?pass[ _]rate"
METRIC = rf"(?:[dv][ _]?[\d.,]|d?(?:mean|min|max|median)|volume|g?eud|[hcg]i\b|{_RATE})"
_INDICES_UNDER_1 = {
    "ci": "CI is Paddick's here, which is 1 at best. Write a lower limit, such as 'CI >= 0.8'.",
    "hi": "HI is (D2% - D98%) / D50% here. For the maximum over the prescription, write 'max <= 120%'.",
}
_GOAL = re.compile(
    rf"(?P<name>.+?)\s*[:;,\t]\s*(?P<metric>{METRIC}[^:;\t<>]*?)[\s;,]*(?P<relation>{RELATION})[\s;,±]*"
    rf"(?P<threshold>(?:\d+(?:[.,]\d+)?|\.\d+)(?:e[+-]?\d+)?)[\s;,]*(?P<unit>{'|'.join(UNITS)})?[\s;,]*",
    re.IGNORECASE,
)


class Goal(NamedTuple):
    """A requirement on a structure. Its quantity is a DVH metric, or gamma's pass rate."""

    requirement: Requirement
    states_unit: bool
    """False if the threshold is only taken to be in Gy."""
    is_difference: bool = False
    """Whether it is on the prediction's value minus the reference's."""

    @property
    def structure(self) -> str:
        return self.requirement.where

    @property
    def metric(self) -> str:
        return self.requirement.quantity

    def __str__(self) -> str:
        return f"{self.requirement.subject} {self.requirement.comparison}"


def goal_of(text: object, headed_units: Collection[str] = ()) -> Goal:
    """Read one goal. `headed_units` are those that its column's heading or its file's title names."""
    match = _GOAL.fullmatch(str(text).strip())
    if not match:
        raise InputError(f"{text!r} is not a goal. Write one such as {EXAMPLES}.")
    if re.search(rf"{RELATION}\s*\d", match["name"], re.IGNORECASE):
        raise InputError(f"{text!r} holds several goals. Write each on a line of its own.")
    relation = match["relation"].lower().replace("≤", "<=").replace("≥", ">=")
    is_difference, metric = relation == "within", _metric_named(match["metric"])
    allowed = _units_for(metric, is_difference)
    unit = UNITS[match["unit"].lower()] if match["unit"] else _headed(headed_units, allowed)
    if unit and unit not in allowed:
        raise InputError(f"In {text!r}, {metric} is not in {unit}. Correct the unit.")
    states_unit = bool(unit) or len(allowed) == 1
    if not unit and len(allowed) > 1 and "" not in allowed and (is_difference or "Gy" not in allowed):
        raise InputError(
            f"In {text!r}, the number could be in {' or '.join(allowed)}. Write its unit after it."
        )
    unit, threshold = unit or allowed[0], plain_number(match["threshold"], unit, text)
    if (
        unit == "%"
        and relation.startswith(">")
        and looks_like_fraction(threshold)
        and (threshold < 1 or metric == PASS_RATE)
    ):
        raise InputError(f"In {text!r}, the number is in percent. Did you mean {100 * threshold:g}%?")
    if unit == "%" and metric != PASS_RATE and not unit_of(metric, "").startswith(("%", "Gy")):
        is_volume_at_dose = re.fullmatch(r"v[_\d].*(?<!cc)(?<!\])", metric, re.IGNORECASE)
        metric += "[%]" if is_volume_at_dose or not is_difference else ""
    if is_difference and metric == PASS_RATE:
        raise InputError(
            f"In {text!r}, a pass rate has no reference value. Write it as '{PASS_RATE} >= 95%'."
        )
    if relation.startswith("<") and threshold >= 1 and (ours := _INDICES_UNDER_1.get(metric.lower())):
        raise InputError(
            f"In {text!r}, the limit seems to be for another definition, and would always hold. {ours}"
        )
    requirement = Requirement(
        metric,
        "<=" if is_difference else relation,
        threshold,
        unit,
        where=match["name"].strip(),
        is_on_magnitude=is_difference,
        is_pass_rate=metric == PASS_RATE,
        wording="within {threshold}" if is_difference else "{relation} {threshold}",
    )
    return Goal(requirement, states_unit, is_difference)


def _metric_named(text: str) -> str:
    if re.fullmatch(_RATE, text.strip(), re.IGNORECASE):
        return PASS_RATE
    metric = "".join(text.split())
    check_metric(metric)
    return metric


def _units_for(metric: str, is_difference: bool) -> list[str]:
    """Return the units that a threshold on a metric can have. One without a unit has the first, if any."""
    if metric == PASS_RATE:
        return ["%"]
    own = unit_of(metric, "dose")
    if own == "dose":
        return [*GRAYS, "%"]
    is_open = own == "cc" and not re.search(r"volume|cc\]?$", metric, re.IGNORECASE)
    return list(dict.fromkeys([own, "%"])) if is_open or is_difference else [own]


def _headed(headed_units: Collection[str], allowed: Collection[str]) -> str:
    """Return the one unit of a heading that fits a metric, if any does."""
    fitting = [unit for unit in headed_units if unit in allowed]
    if len(fitting) > 1:
        raise InputError(f"The heading allows {' or '.join(fitting)}. Write the unit after the number.")
    return fitting[0] if fitting else ""
