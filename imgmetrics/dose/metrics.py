"""The metrics that compare doses by position: gamma's pass rate and mean, and OpenKBP's scores."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

from imgmetrics._core.advice import option
from imgmetrics._core.block import Block, Mean
from imgmetrics._core.elementwise import ratio
from imgmetrics._core.errors import InputError
from imgmetrics._core.finding import Finding
from imgmetrics._core.metric import AnyMetric, Layout, Metric, State
from imgmetrics._scoring.requirements import Evidence
from imgmetrics._scoring.score import score
from imgmetrics._scoring.scores import key_of
from imgmetrics.dose.doses import Doses, doses_in
from imgmetrics.dose.gamma.criteria import Criteria, criteria_in
from imgmetrics.dose.gamma.index import Gamma, gamma_words
from imgmetrics.dose.options import GAMMA
from imgmetrics.dose.readers.openkbp import POSSIBLE_DOSE
from imgmetrics.dose.verdicts.gates import judged_rates, rate_evidence
from imgmetrics.dose.verdicts.normalization import checked_gamma
from imgmetrics.metrics.errors import MAE

_OPENKBP_TARGETS = "PTV56", "PTV63", "PTV70"
_OPENKBP_ORGANS = "Brainstem", "SpinalCord", "RightParotid", "LeftParotid", "Esophagus", "Larynx", "Mandible"


class _ByPosition(Metric[State]):
    formula, undefined_when = "{method}", "no voxel is analysed"
    reads, colour, needs_geometry = "image", "apart", True


class GammaSums(NamedTuple):
    evaluated: int
    passed: int
    total: float
    words: str
    findings: tuple[Finding, ...]

    @classmethod
    def of(cls, gamma: Gamma) -> GammaSums:
        total = gamma.mean * gamma.evaluated if gamma.evaluated else 0.0
        return cls(gamma.evaluated, gamma.passed, total, gamma_words(gamma), tuple(gamma.findings))


@dataclass(frozen=True)
class _GammaSearch(_ByPosition[GammaSums]):
    """Equal criteria make equal statistics, which share one search."""

    criteria: Criteria

    def update(self, block: Block) -> GammaSums:
        doses = doses_in(block)
        gamma = checked_gamma(doses, self.criteria)
        judged = (finding for _, found in judged_rates(doses, self.criteria, gamma) for finding in found)
        return GammaSums.of(gamma)._replace(findings=(*gamma.findings, *judged))

    def merge(self, first: GammaSums, second: GammaSums) -> GammaSums:
        return first._replace(
            evaluated=first.evaluated + second.evaluated,
            passed=first.passed + second.passed,
            total=first.total + second.total,
        )


class GammaMetric(_ByPosition[GammaSums]):
    options, is_gamma = tuple(sorted(GAMMA)), True

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.criteria, *self._others = criteria_in(options)
        self.statistic = _GammaSearch(self.criteria)

    def for_each_criterion(self) -> list[GammaMetric]:
        """Return a metric for each criterion. The key of each but the first ends in its criterion."""
        metrics = [self]
        for criteria in self._others:
            key = key_of(f"{self.key} {criteria.label}")
            metrics.append(type(self)(key=key, **asdict(criteria)))
        for metric in metrics if self._others else ():
            metric.label = f"{type(self).label}, {metric.criteria.label}"
        return metrics

    def describe(self, state: GammaSums, layout: Layout) -> str:
        return state.words

    def findings(self, state: GammaSums) -> tuple[Finding, ...]:
        return state.findings


class GammaPassRate(GammaMetric):
    label, unit, better = "Gamma pass rate", "percent", "higher"

    def compute(self, state: GammaSums) -> float:
        return ratio(100 * state.passed, state.evaluated)


def doubted_rates(doses: Doses, metrics: Iterable[AnyMetric]) -> dict[str, Evidence]:
    """Return the evidence for each pass rate among the metrics that is in doubt."""
    rates = {
        metric.key: rate_evidence(doses, checked_gamma(doses, metric.criteria))
        for metric in metrics
        if isinstance(metric, GammaPassRate)
    }
    return {key: evidence for key, evidence in rates.items() if evidence.doubt}


class GammaMean(GammaMetric):
    label, better = "Mean gamma", "lower"

    def compute(self, state: GammaSums) -> float:
        return ratio(state.total, state.evaluated)


class _OfOpenKBP(_ByPosition[Mean]):
    unit, better, options = "data", "lower", ("structures",)

    def applies_to(self, doses: Doses) -> bool:
        return POSSIBLE_DOSE in doses.structures

    def check(self, doses: Doses) -> None:
        if not self.applies_to(doses):
            raise InputError(
                f"{self.key} needs OpenKBP's structures, with possible_dose_mask. Pass its patient folders, "
                "or " + option("structures") + "."
            )

    def compute(self, state: Mean) -> float:
        return float(state.value)


class DoseScore(_OfOpenKBP):
    label, pools = "Dose score", False

    def update(self, block: Block) -> Mean:
        doses = doses_in(block)
        self.check(doses)
        moments = score(doses.pair, [MAE()]).passes[MAE.key].found
        return Mean(doses.sampled(POSSIBLE_DOSE).inside.size, moments.absolute_sum)

    def describe(self, state: Mean, layout: Layout) -> str:
        return "OpenKBP's sum of absolute errors over the voxel count of possible_dose_mask"


class DVHScore(_OfOpenKBP):
    key, label = "dvh_score", "DVH score"

    def applies_to(self, doses: Doses) -> bool:
        return super().applies_to(doses) and bool(_scored_structures(doses))

    def update(self, block: Block) -> Mean:
        doses, errors = doses_in(block), []
        self.check(doses)
        for name in _scored_structures(doses):
            indices, voxel_mm3 = doses.sampled(name).inside, math.prod(doses.geometry.spacing or ())
            hottest = max(0.0, 100 - 100 * max(1, round(100 / voxel_mm3)) / indices.size)
            sides = (
                np.asarray(side.flat[indices], np.float64)
                for side in (doses.reference.pixels, doses.resampled[0])
            )
            first, second = (
                np.percentile(values, (1, 5, 99))
                if name in _OPENKBP_TARGETS
                else np.array([values.mean(), np.percentile(values, hottest)])
                for values in sides
            )
            errors += np.abs(second - first).tolist()
        return Mean(len(errors), sum(errors))

    def describe(self, state: Mean, layout: Layout) -> str:
        return "OpenKBP's mean absolute error of the DVH metrics"


def _scored_structures(doses: Doses) -> list[str]:
    return [
        name
        for name in _OPENKBP_TARGETS + _OPENKBP_ORGANS
        if name in doses.structures and doses.sampled(name).inside.size
    ]
