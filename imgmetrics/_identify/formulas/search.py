"""Rank the candidates that reproduce a number, without forcing a match."""

import math
import numbers
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from imgmetrics._core.errors import InputError
from imgmetrics._core.metric import AnyMetric
from imgmetrics._engine.moments.plain import is_from_moments
from imgmetrics._identify.formulas.adjusted import adjusted_candidates
from imgmetrics._identify.formulas.candidates import Candidate, candidates_of
from imgmetrics._identify.formulas.lookalikes import Lookalike
from imgmetrics._identify.formulas.views import Deviation, costly_views_of, views_of
from imgmetrics._identify.printed import Printed, parse
from imgmetrics._inputs.pair import Pair

_PERCENT = Deviation("as a percentage")
_NEAR = 0.2  # of the reported value


@dataclass(frozen=True, slots=True)
class Match:
    """A formula that reproduces a reported number."""

    metric: str
    """The metric's key, or a key of its own for a formula that is not one of our metrics."""
    value: float
    """At full precision, in the form reported: a percentage stays one."""
    explanation: str


class Search(NamedTuple):
    fitting: list[Candidate]
    """Simplest first."""
    plain: dict[str, Candidate]
    """What each metric gives with no deviation."""
    tried: int
    metrics: Mapping[str, AnyMetric]
    chance: float
    """How often a formula as simple as the first would fit an arbitrary number near the reported one."""


def reported_number(value: Any) -> Printed:
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    printed = parse(str(value).partition("±")[0], "." if is_number else None)
    if printed is None:
        raise InputError(
            f"{value!r} is not a number. Give it as it was reported, such as 0.0574, 9e-06 or 5.74%."
        )
    return printed


def search(
    pairs: Sequence[Pair],
    metrics: Mapping[str, AnyMetric],
    reported: Printed,
    named: Iterable[str],
    variants: Callable[[dict[str, Candidate]], Iterable[Candidate]],
    other_scales: Mapping[str, Sequence[Pair]],
) -> Search:
    """Try the formulas that share statistics, and the costly ones if `named` or if nothing simple fits."""
    candidates = list(candidates_of(views_of(pairs), pairs, metrics.values()))
    for words, others in other_scales.items():
        found = candidates_of(views_of(others), others, metrics.values())
        candidates += (candidate.with_deviation(Deviation(words), candidate.value) for candidate in found)
    fits = [
        candidate.cost for candidate in _as_reported(candidates, reported) if reported.fits(candidate.value)
    ]
    is_unexplained = min(fits, default=2) > 1
    if is_unexplained:
        candidates += candidates_of(costly_views_of(pairs), pairs, metrics.values())
    if (
        is_unexplained
        or any(not is_from_moments(metrics[key]) for key in named)
        or (min(fits) and reported.digits < 5 and _is_like_ssim(reported))
    ):
        candidates += variants(_plain(candidates))
    if _may_be_adjusted(reported, _plain(candidates).get("psnr")):
        candidates += adjusted_candidates(pairs, metrics["psnr"])
    tried = list(_as_reported(candidates, reported))
    fitting = [candidate for candidate in tried if reported.fits(candidate.value)]
    fitting.sort(key=lambda candidate: (candidate.cost, len(candidate.deviations)))
    chance = _chance(tried, reported, fitting[0].cost) if fitting else 0.0
    return Search(_without_idle_deviations(fitting), _plain(candidates), len(tried), metrics, chance)


def _may_be_adjusted(reported: Printed, psnr: Candidate | None) -> bool:
    """Another formula's fit does not rule it out, as that may be the one that fits by chance."""
    if psnr is None or not is_from_moments(psnr.metric):
        return False
    return reported.unit != "%" and 1 < reported.value < 150 and not reported.fits(psnr.value)


def _chance(tried: Iterable[Candidate], reported: Printed, cost: int) -> float:
    """Return the share of the nearby numbers, of as many digits, that a formula of this cost gives."""
    reach = _NEAR * abs(reported.value)
    if not 0 < reach < math.inf:
        return 0.0
    gaps = (candidate.value - reported.value for candidate in tried if candidate.cost <= cost)
    taken = {round(gap / (2 * reported.slack)) for gap in gaps if abs(gap) < reach} - {0}
    return len(taken) * reported.slack / reach


def _plain(candidates: Iterable[Candidate]) -> dict[str, Candidate]:
    return {candidate.key: candidate for candidate in candidates if not candidate.deviations}


def _is_like_ssim(reported: Printed) -> bool:
    return 0.3 < reported.value <= 1


def _as_reported(candidates: Iterable[Candidate], reported: Printed) -> Iterator[Candidate]:
    """Bring candidates to the form reported. Few digits allow few deviations, as some fit by chance."""
    most = 1 if reported.digits < 3 else 2 if reported.digits < 5 else 3
    for candidate in candidates:
        if math.isnan(candidate.value) or (reported.unit == "db") > (candidate.metric.unit == "dB"):
            continue
        variants = [] if reported.unit == "%" else [candidate]
        if candidate.metric.unit != "dB":
            percent = 100 * candidate.value
            variants.append(
                candidate.with_deviation(_PERCENT, percent) if variants else candidate._replace(value=percent)
            )
        yield from (form for form in variants if form.cost <= most)


def _without_idle_deviations(fitting: list[Candidate]) -> list[Candidate]:
    """Drop a candidate whose metric fits with fewer deviations, or gives the very same value with others."""
    kept: list[Candidate] = []
    for candidate in fitting:
        if not any(
            other.metric is candidate.metric
            and (
                len(other.deviations) < len(candidate.deviations)
                or math.isclose(other.value, candidate.value, rel_tol=1e-12)
            )
            for other in kept
        ):
            kept.append(candidate)
    return kept


def name_of(candidate: Candidate) -> str:
    return " ".join(
        [candidate.metric.label, ", ".join(deviation.words for deviation in candidate.deviations)]
    ).strip()


def explanation_of(candidate: Candidate, predictors: int) -> str:
    if candidate.deviations and not isinstance(candidate.metric, Lookalike) and not candidate.method:
        return name_of(candidate)
    formula = candidate.metric.info.formula_with(
        denominator=candidate.denominator,
        data_range=candidate.data_range,
        predictors=predictors,
        method=candidate.method,
    )
    return f"{name_of(candidate)}: {formula}" if formula else name_of(candidate)
