"""Read limits on metrics, such as "rmse<=0.5", and gather the evidence by which they are judged."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from imgmetrics._core.advice import option
from imgmetrics._core.dose_units import GRAYS, converted, unit_named
from imgmetrics._core.errors import InputError
from imgmetrics._core.finding import Finding
from imgmetrics._core.metric import AnyMetric
from imgmetrics._core.text import amount, number, rounded_away, some
from imgmetrics._scoring.aggregate import judged_mean
from imgmetrics._scoring.requirements import Evidence, Judgement, Requirement, beside, is_share, judge
from imgmetrics._scoring.scores import Row

_TEXT = re.compile(
    r"\s*(?P<mean>mean\s+)?(?P<name>[^<>=]+?)\s*(?P<relation>[<>]=?)\s*"
    r"(?P<threshold>[+-]?(?:\d+\.?\d*|\.\d+|0,\d+|\d+,(?:\d\d?|\d{4,}))(?:e[+-]?\d+)?|inf)"
    r"\s*(?P<unit>db|%|c?gy)?\s*",
    re.IGNORECASE,
)
_UNITS = {"db": ("dB", "dB"), "%": ("%", "percent"), "gy": ("Gy", "data"), "cgy": ("cGy", "data")}
"""For each unit that a limit may state: its spelling, and the `unit` of the metrics that it fits."""


class Limit(NamedTuple):
    """A requirement on a metric."""

    metric: AnyMetric
    requirement: Requirement
    is_on_mean: bool = False
    """For a data set, where a limit otherwise holds for every image."""

    def __str__(self) -> str:
        own = self.requirement
        threshold = amount(own.threshold, own.unit if own.unit in GRAYS else "", 12)
        return f"{'mean ' if self.is_on_mean else ''}{self.metric.key}{own.relation}{threshold}"

    def judgement(self, rows: Sequence[Row]) -> Judgement:
        """Judge images by their mean or, by default, by the one that is nearest to failing."""
        if self.is_on_mean:
            value = judged_mean(self.metric, rows).value
        else:
            value = self.requirement.worst_of(row.values[self.metric.key] for row in rows)
        doubts = (finding.message for row in rows for finding in row.findings if finding.is_missing_evidence)
        # Gamma needs no such care: it counts a point that the prediction lacks as failed.
        doubt = "" if self.metric.needs_geometry else next(doubts, "")
        requirement, value = self._in_one_unit(value, rows)
        return judge(requirement, Evidence(value, doubt))

    def _in_one_unit(self, value: float, rows: Sequence[Row]) -> tuple[Requirement, float]:
        """Give a threshold without a unit that of the doses, or bring the value to the threshold's."""
        own, unit = self.requirement, unit_named(rows[0].conventions.get("unit"))
        if own.unit in GRAYS and unit not in GRAYS:
            raise InputError(
                f"The limit {self} has a unit, but the images are not known to be doses in Gy or cGy. Leave "
                "the unit out or, where doses are compared, pass " + option("dose_unit") + "."
            )
        if own.unit in GRAYS:
            return own, converted(value, unit, own.unit)
        if self.metric.unit != "data" or unit not in GRAYS:
            return own, value
        highest = max(row.moments.maximum for row in rows)
        if unit == "Gy" and own.is_upper_limit and own.threshold > 2 * highest > 0:
            raise InputError(
                f"The limit {self} has no unit, and is over twice the highest dose, {amount(highest, unit)}. "
                f"Write it as '{self} cGy' or as '{self} Gy'."
            )
        return replace(own, unit=unit), value

    def findings(self, subject: str, rows: Sequence[Row]) -> list[Finding]:
        """Judge a batch or a data set. Each row must have its name."""
        rule = judged_mean(self.metric, rows).rule if self.is_on_mean else ""
        whole = self.judgement(rows)
        if whole.outcome == "pass":
            message = f"{subject} keeps the limit {self} in {rule} ({number(whole.value)})."
            return [Finding("limit-kept", "note", message)] if rule else []
        if self.is_on_mean:
            broken = [f"{rule or 'the mean'} ({number(whole.value)})"]
        else:
            each = ((row.name, self.judgement([row])) for row in rows)
            broken = [f"{name} ({number(own.value)})" for name, own in each if own.outcome != "pass"]
        message = f"{subject} breaks the limit {self} in {some(broken)}."
        return [Finding("limit-broken", "error", message + (whole.reason and " " + whole.reason))]

    def findings_of_one(self, judgement: Judgement) -> list[Finding]:
        is_kept = judgement.outcome == "pass"
        return [] if is_kept else [Finding("limit-broken", "error", self.broken_by(judgement))]

    def broken_by(self, judgement: Judgement) -> str:
        if judgement.reason:
            return f"The limit {self} cannot be settled. " + judgement.reason
        value, why = judgement.value, ""
        if math.isnan(value):
            why = f", as {self.metric.undefined_when}"
        elif self.requirement.is_on_magnitude and value < 0:
            why = ", and the limit is on its magnitude"
        text = beside(value, math.copysign(self.requirement.threshold, value))
        return f"The limit {self} is broken: {self.metric.label} is {text}{why}."

    def eased_to(self, value: float) -> str:
        own = self.requirement
        threshold = rounded_away(own.compared(value), up=own.is_upper_limit)
        return f"{self.metric.key}{own.relation[0]}={threshold}"


def limits_of(texts: str | Iterable[str] | None, metric_named: Callable[[str], AnyMetric]) -> list[Limit]:
    """Read limits such as "RMSE ≤ 0,5" or "mean psnr>30 dB"."""
    return [_limit(text, metric_named) for text in ([texts] if isinstance(texts, str) else texts or ())]


def _limit(text: str, metric_named: Callable[[str], AnyMetric]) -> Limit:
    match = _TEXT.fullmatch(str(text).replace("≤", "<=").replace("≥", ">="))
    if not match:
        raise InputError(
            f"{text!r} is not a limit. Write one such as 'rmse<=0.5' or 'ssim>=0.99', in quotes on a "
            "command line."
        )
    metric, relation = metric_named(match["name"]), match["relation"]
    threshold, is_upper = float(match["threshold"].replace(",", ".")), relation.startswith("<")
    unit, fitting = _UNITS.get((match["unit"] or "").lower(), ("", metric.unit))
    if fitting != metric.unit:
        raise InputError(f"In {text!r}, {metric.key} is not in {unit}. Write the limit as a plain number.")
    if metric.unit == "percent" and not (is_upper or unit) and is_share(threshold):
        raise InputError(
            f"In {text!r}, {metric.key} is in percent. Did you mean {100 * threshold:g}? If not, add a % "
            "sign."
        )
    is_on_magnitude = metric.better == "nearer zero" and is_upper and threshold > 0
    requirement = Requirement(
        f"Magnitude of {metric.label}" if is_on_magnitude else metric.label,
        relation,
        threshold,
        unit,
        is_on_magnitude=is_on_magnitude,
        is_infinity_perfect=metric.better == "higher",
    )
    return Limit(metric, requirement, bool(match["mean"]))
