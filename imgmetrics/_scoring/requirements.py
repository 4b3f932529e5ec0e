"""The one judge. Every limit, goal and protocol becomes a `Requirement`, and is decided here."""

import math
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from imgmetrics._core.text import amount, number, rate

Outcome = Literal["pass", "review", "fail"]
_BEST_FIRST: list[Outcome] = ["pass", "review", "fail"]
_RELATIONS: dict[str, Callable[[float, float], bool]] = {
    "<=": operator.le,
    ">=": operator.ge,
    "<": operator.lt,
    ">": operator.gt,
}


@dataclass(frozen=True, slots=True)
class Requirement:
    """A quantity, where it is measured, a comparison, and a threshold with its unit."""

    quantity: str
    relation: str
    threshold: float
    unit: str = ""
    where: str = ""
    """A structure's name. It is empty for the whole image."""
    is_on_magnitude: bool = False
    is_infinity_perfect: bool = False
    """True for a score such as PSNR. Any other infinite value fails."""
    is_pass_rate: bool = False
    """If so, its value is shown rounded down, so that a miss never reads as the threshold."""
    action_level: float | None = None
    """A value that misses the threshold but meets this level is to be reviewed."""
    wording: str = "{relation} {threshold}"
    """How the comparison is shown."""

    @property
    def subject(self) -> str:
        return f"{self.where}: {self.quantity}" if self.where else self.quantity

    @property
    def comparison(self) -> str:
        threshold = amount(self.threshold, self.unit, 12).replace(" %", "%")
        return self.wording.format(relation=self.relation, threshold=threshold)

    @property
    def is_upper_limit(self) -> bool:
        return self.relation.startswith("<")

    def compared(self, value: float) -> float:
        """Return the number that is compared with the threshold."""
        return abs(value) if self.is_on_magnitude else value

    def worst_of(self, values: Iterable[float]) -> float:
        """Return the value that is nearest to failing, or that fails by most."""
        sign = 1 if self.is_upper_limit else -1
        return max(values, key=lambda value: (not self._can_pass(value), sign * self.compared(value)))

    def outcome_for(self, value: float) -> Outcome:
        holds, compared = _RELATIONS[self.relation], self.compared(value)
        if not self._can_pass(value):
            return "fail"
        if holds(compared, self.threshold):
            return "pass"
        return "review" if self.action_level is not None and holds(compared, self.action_level) else "fail"

    def _can_pass(self, value: float) -> bool:
        return math.isfinite(value) or (value == math.inf and self.is_infinity_perfect)


class Evidence(NamedTuple):
    """What is known of a quantity, in the unit of the requirement."""

    value: float
    doubt: str = ""
    """What is missing from the evidence, and what would supply it."""
    bounds: tuple[float, float] | None = None
    """The least and the greatest that the value could be despite the doubt, if they are known."""


@dataclass(frozen=True, slots=True)
class Judgement:
    """One limit or goal. "review" is a pass rate between a protocol's tolerance and action levels."""

    subject: str
    limit: str
    value: float
    outcome: Outcome
    reference_value: float | None = None
    """A goal is judged for the reference too, which does not change the verdict."""
    reference_outcome: Outcome | None = None
    unit: str = ""
    """The unit of the limit and the values."""
    reason: str = ""
    """Why the evidence could not settle it, and what would."""
    is_pass_rate: bool = False

    @property
    def value_text(self) -> str:
        return rate(self.value) if self.is_pass_rate else amount(self.value, self.unit, 5)


def judge(requirement: Requirement, evidence: Evidence) -> Judgement:
    """Decide a requirement. Doubtful evidence fails, unless the requirement holds at both of its bounds."""
    value, reason, bounds = evidence
    outcome = "fail" if reason else requirement.outcome_for(value)
    if reason and bounds:
        worst = requirement.worst_of(bounds)
        if requirement.is_pass_rate and requirement.outcome_for(worst) == requirement.outcome_for(value):
            outcome, reason = requirement.outcome_for(value), ""  # a rate is shown as it was counted
        elif requirement.outcome_for(worst) == "pass":
            value, outcome, reason = worst, "pass", ""
        else:
            side = "high" if requirement.is_upper_limit else "low"
            extent = (
                "of any size" if math.isinf(worst) else f"as {side} as {amount(worst, requirement.unit, 4)}"
            )
            reason = f"The value could be {extent}. " + reason
    return Judgement(
        requirement.subject,
        requirement.comparison,
        value,
        outcome,
        unit=requirement.unit,
        reason=reason,
        is_pass_rate=requirement.is_pass_rate,
    )


def verdict_of(judgements: Iterable[Judgement]) -> Outcome | None:
    """Return the worst outcome, or None if nothing was judged."""
    return max((each.outcome for each in judgements), key=_BEST_FIRST.index, default=None)


def is_worse(outcome: Outcome, other: Outcome) -> bool:
    return _BEST_FIRST.index(outcome) > _BEST_FIRST.index(other)


def looks_like_fraction(percent: float) -> bool:
    """Tell whether a least percentage was probably meant as a share of 1, and so would pass anything."""
    return 0 < percent <= 1


def distinct_from(value: float, threshold: float) -> str:
    """Spell a value with enough digits to tell it from a threshold."""
    return repr(value) if value != threshold and number(value) == number(threshold) else number(value)
