"""Rank the formulas that reproduce a reported number, and say whether it is what it was called."""

import math
import numbers
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from imgmetrics._core.errors import InputError
from imgmetrics._core.finding import Finding
from imgmetrics._core.metric import AnyMetric
from imgmetrics._core.text import counted, number
from imgmetrics._engine.moments.plain import is_from_moments
from imgmetrics._identify.formulas.candidates import Candidate, Lookalike, candidates_of
from imgmetrics._identify.formulas.variants import adjusted_candidates
from imgmetrics._identify.formulas.views import Deviation, costly_views_of, views_of
from imgmetrics._identify.printed import Printed, parse
from imgmetrics._inputs.pair import Pair
from imgmetrics.metrics.learned_patches import BY_NETWORK, LPIPS
from imgmetrics.metrics.normalized import NRMSE

_PERCENT = Deviation("as a percentage")
_NEAR = 0.2  # of the reported value


@dataclass(frozen=True, slots=True)
class Match:
    """A formula that reproduces a reported number."""

    metric: str
    """The metric's key, or a key of its own for a formula that is not one of our metrics."""
    value: float
    """The value at full precision, and as a percentage if it was reported as one."""
    explanation: str


class Search(NamedTuple):
    fitting: list[Candidate]
    """The candidates that fit, with the simplest first."""
    plain: dict[str, Candidate]
    """What each metric gives with no deviation."""
    tried: int
    metrics: Mapping[str, AnyMetric]
    chance: float
    """How often a formula as simple as the first would fit an arbitrary number near the reported one."""


def reported_number(value: object) -> Printed:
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
    """Try the formulas that need only the moments. Try slow ones if `named`, or if nothing simple fits."""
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
    return Search(_without_needless_deviations(fitting), _plain(candidates), len(tried), metrics, chance)


def _may_be_adjusted(reported: Printed, psnr: Candidate | None) -> bool:
    """Tell whether the number could be an adjusted PSNR. Another formula may fit it only by chance."""
    if psnr is None or not is_from_moments(psnr.metric):
        return False
    return reported.unit != "%" and 1 < reported.value < 150 and not reported.fits(psnr.value)


def _chance(tried: Iterable[Candidate], reported: Printed, cost: int) -> float:
    """Estimate how likely it is that a formula of at most this cost fits by chance.

    That is the share of nearby numbers, printed with the same precision, that such formulas give.
    """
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
    """Yield the candidates in the unit of the reported number, and as percentages where that is possible.

    The fewer digits were reported, the fewer deviations are allowed, to avoid matches by chance.
    """
    most = 1 if reported.digits < 3 else 2 if reported.digits < 5 else 3
    for candidate in candidates:
        if math.isnan(candidate.value) or (reported.unit == "db" and candidate.metric.unit != "dB"):
            continue
        variants = [] if reported.unit == "%" else [candidate]
        if candidate.metric.unit != "dB":
            percent = 100 * candidate.value
            variants.append(
                candidate.with_deviation(_PERCENT, percent) if variants else candidate._replace(value=percent)
            )
        yield from (form for form in variants if form.cost <= most)


def _without_needless_deviations(fitting: list[Candidate]) -> list[Candidate]:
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


def _name_of(candidate: Candidate) -> str:
    return " ".join(
        [candidate.metric.label, ", ".join(deviation.words for deviation in candidate.deviations)]
    ).strip()


def explanation_of(candidate: Candidate, predictors: int) -> str:
    if candidate.deviations and not isinstance(candidate.metric, Lookalike) and not candidate.method:
        return _name_of(candidate)
    formula = candidate.metric.info.formula_with(
        denominator=candidate.denominator,
        data_range=candidate.data_range,
        predictors=predictors,
        method=candidate.method,
    )
    return f"{_name_of(candidate)}: {formula}" if formula else _name_of(candidate)


FAMILIES = {
    "nrmse": [metric.key for metric in NRMSE.values()],
    "lpips": [metric.key for metric in BY_NETWORK.values()],
}
"""The names that stand for any of several keys."""
_MOST_CHANCE = 0.005


def _is_claimed(candidate: Candidate, claimed: str | None) -> bool:
    if any(deviation.is_mistake for deviation in candidate.deviations):
        return False
    return _is_of_metric(candidate, claimed)


def _is_of_metric(candidate: Candidate, claimed: str | None) -> bool:
    return candidate.key == claimed or any(map(candidate.key.startswith, FAMILIES.get(claimed or "", ())))


def put_in_order(fitting: list[Candidate], claimed: str | None) -> None:
    """Put the simplest first, and the claimed metric first among equals.

    If the claimed metric fits after an adjustment, it goes before all others, because another metric, such
    as SI-PSNR, often gives the same digits.
    """
    fitting.sort(key=lambda candidate: (candidate.cost, not _is_claimed(candidate, claimed)))
    if any(each.is_adjustment for one in fitting if _is_claimed(one, claimed) for each in one.deviations):
        fitting.sort(key=lambda candidate: not _is_claimed(candidate, claimed))


def findings_of(found: Search, reported: Printed, claimed: str | None) -> list[Finding]:
    """Return the verdict first. `found.fitting` has been through `put_in_order`."""
    findings = [_verdict(found, reported, claimed)]
    if len(found.fitting) > 1:
        same = {number(candidate.value, 10) for candidate in found.fitting}
        cause = (
            "They coincide on this pair; try another pair to tell them apart."
            if len(same) == 1
            else f"It has {counted(reported.digits, 'significant digit')}; give more to tell them apart."
        )
        findings.append(
            Finding("ambiguous", "note", f"{len(found.fitting)} formulas fit {reported.text}. {cause}")
        )
    elif found.fitting and reported.digits < 3 and found.fitting[0].cost:
        message = f"With {counted(reported.digits, 'significant digit')}, other formulas could fit by chance."
        findings.append(Finding("few-digits", "note", f"{message} Give more digits to be sure."))
    return findings


def _verdict(found: Search, reported: Printed, claimed: str | None) -> Finding:
    right = "" if claimed is None else _right_values(found, claimed)
    if not found.fitting:
        message = (
            f"None of the {found.tried} formulas tried gives {reported.text}{right and '; '}{right}. "
            "Check that the images, the mask and the crop are those that were scored."
        )
        return Finding("no-match", "warning" if claimed is None else "error", message)
    best = found.fitting[0]
    fact = f"{reported.text} {'is' if len(found.fitting) == 1 else 'is most simply'} the {_name_of(best)}"
    if claimed is None and isinstance(best.metric, LPIPS) and not _is_claimed(best, best.key):
        return Finding("mix-up", "error", f"Mix-up: {fact}; {_right_values(found, best.key)}.")
    if claimed is None:
        return Finding("identified", "note", f"{fact}.")
    if not _is_claimed(best, claimed):
        # The claimed metric has few known mistakes, so those do not fit by chance.
        if best.cost and found.chance > _MOST_CHANCE and not _is_of_metric(best, claimed):
            message = (
                f"No formula clearly gives {reported.text}; {right}. The {_name_of(best)} fits, but so many "
                "formulas come near that this may be chance. Give more digits."
            )
            return Finding("no-match", "error", message)
        also = [_name_of(other) for other in found.fitting if _is_claimed(other, claimed)]
        if also:
            message = (
                f"Mix-up or an unstated convention: {fact}, but is also the {also[0]}; by default {right}."
            )
            return Finding("mix-up", "error", message)
        return Finding("mix-up", "error", f"Mix-up: {fact}; {right}.")
    if best.cost and best.metric.needs_range and _lacks_range(found):
        return Finding(
            "other-convention", "warning", f"{fact}, which should be stated: this data has no default range."
        )
    if best.cost:
        return Finding("other-convention", "warning", f"{fact}, which should be stated; by default {right}.")
    return Finding(
        "confirmed", "note", f"Confirmed: {reported.text} is the {_name_of(best)}, {number(best.value)}."
    )


def _lacks_range(found: Search) -> bool:
    return "psnr" in found.plain and math.isnan(found.plain["psnr"].value)


def _right_values(found: Search, claimed: str) -> str:
    if claimed in found.metrics and found.metrics[claimed].needs_range and _lacks_range(found):
        return f"the {found.metrics[claimed].label} depends on the data range, and this data has no default"
    keys = [key for key in FAMILIES.get(claimed, [claimed]) if key in found.metrics]
    known = {key: found.plain[key].value if key in found.plain else math.nan for key in keys}
    return ", ".join(f"the {found.metrics[key].label} is {number(value)}" for key, value in known.items())
