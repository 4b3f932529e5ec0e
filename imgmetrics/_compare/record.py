"""The plain record of a comparison, which every view reads."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from imgmetrics._core.finding import Finding
from imgmetrics._core.metric import MetricInfo
from imgmetrics._inputs.labels import Label
from imgmetrics._scoring.scores import Values

if TYPE_CHECKING:
    from imgmetrics._compare.cross_check import Check
    from imgmetrics._compare.diagnosis.extremes import Residuals


@dataclass(frozen=True, repr=False)
class Comparison:
    metrics: Values
    conventions: dict[str, Any]
    findings: list[Finding]
    metric_info: dict[str, MetricInfo]
    cross_check: list[Check] = field(default_factory=list)
    per_channel: dict[str, Values] = field(default_factory=dict)
    per_slice: list[Values] = field(default_factory=list)
    per_image: list[Values] = field(default_factory=list)
    per_label: dict[Label, Values] = field(default_factory=dict)
    residuals: Residuals | None = None
