"""Read limits on metrics, such as "rmse<=0.5", and gather the evidence by which they are judged."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from imgmetrics._core.advice import option
from imgmetrics._core.dose_units import GRAYS, converted, is_far_above, unit_named
from imgmetrics._core.errors import InputError
from imgmetrics._core.finding import Finding
from imgmetrics._core.metric import AnyMetric
from imgmetrics._core.text import amount, number, rounded_away, some
from imgmetrics._scoring.aggregate import JudgedMean, aggregate, judged_mean
from imgmetrics._scoring.lengths import length_unit_of
from imgmetrics._scoring.requirements import (
    Evidence,
    Judgement,
    Requirement,
    distinct_from,
    judge,
    looks_like_fraction,
)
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
        self._check_unit(rows)
        return self._judged(rows)

    def _judged(self, rows: Sequence[Row]) -> Judgement:
        own, unit = self.requirement, unit_named(rows[0].conventions.get("unit"))
        if not own.unit and self.metric.unit == "data" and unit in GRAYS:
            own = replace(own, unit=unit)
        elif length := length_unit_of(rows[0], self.metric.key):
            own = replace(own, unit=length)
        evidence = self._evidence(rows)
        if own.unit in GRAYS:
            evidence = evidence._replace(value=converted(evidence.value, unit, own.unit))
        return judge(own, evidence)

    def _evidence(self, rows: Sequence[Row]) -> Evidence:
        """Join the images' evidence. It has bounds only if each image that is in doubt has them."""
        key, value = self.metric.key, self._figure(rows)
        doubts = [row.doubts[key] for row in rows if key in row.doubts]
        if not (doubts and all(each.bounds for each in doubts)):
            return Evidence(value, next((each.doubt for each in doubts if not each.bounds), ""))

        def at_bound(row: Row, end: int) -> Row:
            bounds = row.doubts[key].bounds if key in row.doubts else None
            return row._replace(values={key: bounds[end]}) if bounds else row

        least, most = (self._figure([at_bound(row, end) for row in rows]) for end in (0, 1))
        return Evidence(value, doubts[0].doubt, (least, most))

    def _figure(self, rows: Sequence[Row]) -> float:
        if self.is_on_mean:
            return self._mean(rows).value
        return self.requirement.worst_of(row.values[self.metric.key] for row in rows)

    def _mean(self, rows: Sequence[Row]) -> JudgedMean:
        """Return the judged mean, or the plain one if that is worse: what is left out must not help."""
        judged = judged_mean(self.metric, rows, keeps_sign=not self.requirement.is_on_magnitude)
        plain = aggregate(self.metric, [row.values[self.metric.key] for row in rows])
        is_worse = self.metric.unit == "dB" and not self.requirement.is_upper_limit and plain < judged.value
        return JudgedMean(plain) if is_worse else judged

    def _check_unit(self, rows: Sequence[Row]) -> None:
        """Refuse a unit of dose that cannot be honoured, and a limit that seems to have lost its cGy."""
        own, unit = self.requirement, unit_named(rows[0].conventions.get("unit"))
        if own.unit in GRAYS and unit not in GRAYS:
            raise InputError(
                f"The limit {self} has a unit, but the images are not known to be doses in Gy or cGy. Leave "
                "the unit out or, where doses are compared, pass " + option("dose_unit") + "."
            )
        if unit == "Gy" and self.metric.unit == "data" and own.is_upper_limit and not own.unit:
            highest = max(row.moments.maximum for row in rows)
            if is_far_above(own.threshold, highest):
                raise InputError(
                    f"The limit {self} has no unit, and is over twice the highest dose that is compared, "
                    f"{amount(highest, unit)}. Write it as '{self} cGy' or as '{self} Gy'."
                )

    def findings(self, subject: str, rows: Sequence[Row]) -> list[Finding]:
        """Judge a batch or a data set. Each row must have its name."""
        whole, rule = self.judgement(rows), self._mean(rows).rule if self.is_on_mean else ""
        unit = length_unit_of(rows[0], self.metric.key)
        if whole.outcome == "pass":
            message = f"{subject} keeps the limit {self} in {rule} ({number(whole.value)})."
            return [Finding("limit-kept", "note", message)] if rule else []
        if self.is_on_mean:
            figure = "the largest of its images' scores" if self.metric.reports_largest else "the mean"
            broken = [f"{rule or figure} ({amount(whole.value, unit)})"]
        else:
            each = ((row.name, self._judged([row])) for row in rows)
            broken = [f"{name} ({amount(own.value, unit)})" for name, own in each if own.outcome != "pass"]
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
        text = distinct_from(value, math.copysign(self.requirement.threshold, value))
        if self.metric.unit == "length" and judgement.unit and not math.isnan(value):
            text += f" {judgement.unit}"
        return f"The limit {self} is broken: {self.metric.label} is {text}{why}."

    def eased_to(self, value: float) -> str | None:
        """Return the tightest limit of this form that a value keeps, if there is one."""
        own = self.requirement
        # A signed limit that is raised above zero would become one on the magnitude.
        changes_form = (
            self.metric.better == "nearer zero"
            and own.is_upper_limit
            and not own.is_on_magnitude
            and value > 0
        )
        if changes_form or not math.isfinite(value):
            return None
        threshold = rounded_away(own.compared(value), up=own.is_upper_limit)
        return f"{'mean ' if self.is_on_mean else ''}{self.metric.key}{own.relation[0]}={threshold}"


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
        own = {"data": "the unit of the data", "none": "shares of 1"}.get(metric.unit, metric.unit)
        raise InputError(
            f"In {text!r}, {metric.key} is not in {unit}, but in {own}. Convert the number, and leave out "
            f"{unit}."
        )
    is_pass_rate = metric.is_gamma and metric.unit == "percent"
    if is_pass_rate and not is_upper and looks_like_fraction(threshold):
        raise InputError(f"In {text!r}, {metric.key} is in percent. Did you mean {100 * threshold:g}?")
    is_on_magnitude = metric.better == "nearer zero" and is_upper and threshold > 0
    requirement = Requirement(
        f"Magnitude of {metric.label}" if is_on_magnitude else metric.label,
        relation,
        threshold,
        unit,
        is_on_magnitude=is_on_magnitude,
        is_pass_rate=is_pass_rate,
        is_infinity_perfect=metric.better == "higher",
    )
    return Limit(metric, requirement, bool(match["mean"]))
