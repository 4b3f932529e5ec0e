"""The plain record of a comparison, which every view reads."""

from dataclasses import dataclass, field
from typing import Any

from imgmetrics.core.finding import Finding
from imgmetrics.diagnosis.residuals.extremes import Residuals
from imgmetrics.metrics.cross_check import Check
from imgmetrics.metrics.scoring import Values


@dataclass(frozen=True, repr=False)
class Comparison:
    metrics: Values
    conventions: dict[str, Any]
    findings: list[Finding]
    cross_check: list[Check] = field(default_factory=list)
    per_channel: dict[str, Values] = field(default_factory=dict)
    per_slice: list[Values] = field(default_factory=list)
    per_image: list[Values] = field(default_factory=list)
    residuals: Residuals | None = None
