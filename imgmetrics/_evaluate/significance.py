"""Test whether one model's lead over another could be chance, over subjects and between repeats."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Literal, NamedTuple

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._scoring.scores import Row

LEVEL = 0.05
_PRECISION = 1e-9
Significance = Literal[
    "significant",
    "not significant",
    "too few subjects",
    "within the spread of repeats",
    "test and mean disagree",
    "coverage differs",
    "undefined",
]


@dataclass(frozen=True)
class Difference:
    """The mean of `model` minus `against`, with Wilcoxon's two-sided signed-rank test over the subjects."""

    metric: str
    model: str
    against: str
    mean: float
    p_value: float
    """Where nearer zero is better, the test is of the magnitudes."""
    p_holm: float
    """Corrected for all the pairs of models under this metric."""
    wins: int = 0
    """The subjects on which `model` is better or, if the metric has no direction, higher."""
    losses: int = 0
    significant: bool = False
    """Whether `p_holm` and any `p_repeats` are below 0.05, and the test favours the same model as `lead`."""
    lead: float = math.nan
    """How much better `model` is by the figure that ranks the two. It is negative if `against` is better."""
    outcome: Significance = "undefined"
    subjects: int = 0
    interval: tuple[float, float] = (math.nan, math.nan)
    """The 95% interval of `mean`, over subjects and repeats."""
    p_repeats: float | None = None
    """From Welch's t-test of the repeats' means, with Holm's correction. It is None without repeats."""

    def __setstate__(self, state: dict[str, object] | list[object]) -> None:
        """Earlier releases pickled a list of the first fields."""
        names = (each.name for each in fields(self))
        vars(self).update(state if isinstance(state, dict) else zip(names, state, strict=False))


class Gaps(NamedTuple):
    """One model's scores minus another's."""

    by_subject: Array
    """The mean over each subject's images, each of which is the mean over its repeats."""
    sizes: Array
    """The number of images of each subject."""
    by_repeat: tuple[Array, Array]
    """Each model's own mean in each of its repeats."""

    @property
    def mean(self) -> float:
        with np.errstate(invalid="ignore"):
            return float(np.average(self.by_subject, weights=self.sizes))

    @property
    def has_repeats(self) -> bool:
        return any(len(means) > 1 for means in self.by_repeat)


Scored = Sequence[tuple[Row, float]]


def gaps_between(first: Scored, second: Scored) -> Gaps:
    """Pair two models' scores by picture. A picture that only one of them has gives NaN."""
    own, other = (_means((row.picture, score) for row, score in side) for side in (first, second))
    subjects = {row.picture: row.subject for side in (first, second) for row, _ in side}
    gaps: dict[str, list[float]] = {}
    for picture, subject in subjects.items():
        gaps.setdefault(subject, []).append(_gap(own.get(picture, math.nan), other.get(picture, math.nan)))
    runs = [
        np.array(list(_means((row.place.repeat, score) for row, score in side).values()))
        for side in (first, second)
    ]
    by_subject = np.array([sum(each) / len(each) for each in gaps.values()])
    return Gaps(by_subject, np.array([len(each) for each in gaps.values()]), (runs[0], runs[1]))


def _means(scores: Iterable[tuple[str, float]]) -> dict[str, float]:
    collected: dict[str, list[float]] = {}
    for key, score in scores:
        collected.setdefault(key, []).append(score)
    return {key: sum(each) / len(each) for key, each in collected.items()}


def _gap(first: float, second: float) -> float:
    """Subtract two scores. They tie if they agree to the precision of a score, or are the same infinity."""
    return 0.0 if math.isclose(first, second, rel_tol=_PRECISION) else first - second


class Contest(NamedTuple):
    """The evidence on one pair of models."""

    differences: Gaps
    advantages: Gaps | None
    """How much better the first model is. None if their coverage differs."""
    figures: tuple[float, float] = (math.nan, math.nan)
    """The figure that ranks each model, with a sign such that higher is better."""


def tested_differences(key: str, contests: Mapping[tuple[str, str], Contest]) -> list[Difference]:
    evidence = [contest.advantages for contest in contests.values()]
    tests = list(map(_signed_rank_test, evidence))
    corrected = _holm([p_value for p_value, _ in tests])
    between_repeats = _holm(
        [_welch_test(each) if each and each.has_repeats else math.nan for each in evidence]
    )
    found = []
    for index, (pair, contest) in enumerate(contests.items()):
        gaps, (p_value, side), lead = contest.advantages, tests[index], _gap(*contest.figures)
        advantages = gaps.by_subject if gaps else np.zeros(0)
        p_repeats = between_repeats[index] if gaps and gaps.has_repeats else None
        outcome: Significance
        if gaps is None:
            outcome = "coverage differs"
        elif math.isnan(corrected[index] + lead + (p_repeats or 0)):
            outcome = "undefined"
        elif side * lead < 0:
            outcome = "test and mean disagree"
        elif corrected[index] >= LEVEL or not lead:
            # Even a win on every subject has a p of 2 / 2**n, which Holm's correction multiplies.
            is_hopeless = len(contests) * 2.0 ** (1 - len(advantages)) >= LEVEL
            outcome = "too few subjects" if is_hopeless else "not significant"
        else:
            outcome = "significant" if (p_repeats or 0) < LEVEL else "within the spread of repeats"
        found.append(
            Difference(
                key,
                *pair,
                mean=contest.differences.mean,
                p_value=p_value,
                p_holm=corrected[index],
                wins=int((advantages > 0).sum()),
                losses=int((advantages < 0).sum()),
                significant=outcome == "significant",
                lead=lead,
                outcome=outcome,
                subjects=len((gaps or contest.differences).sizes),
                interval=_interval(contest.differences),
                p_repeats=p_repeats,
            )
        )
    return found


def _signed_rank_test(gaps: Gaps | None) -> tuple[float, float]:
    """Return the p-value, and the sum of the signed ranks, which is positive for the first model."""
    from scipy import stats  # slow to import

    if gaps is None or np.isnan(gaps.by_subject).any():
        return math.nan, 0.0
    differing = np.nan_to_num(gaps.by_subject[gaps.by_subject != 0])
    if differing.size < 2:
        return 1.0, 0.0
    return float(stats.wilcoxon(differing).pvalue), float(np.sign(differing) @ stats.rankdata(abs(differing)))


def _error_of_repeats(gaps: Gaps) -> tuple[float, float]:
    """Return the standard error that the repeats give the difference, and Welch's degrees of freedom.

    A model with one run is a fixed value.
    """
    repeated = [means for means in gaps.by_repeat if len(means) > 1]
    with np.errstate(invalid="ignore"):
        variances = np.array([means.var(ddof=1) / len(means) for means in repeated])
    if not (total := variances.sum()):
        return 0.0, 1.0
    return math.sqrt(total), 1 / ((variances / total) ** 2 / [len(means) - 1 for means in repeated]).sum()


def _welch_test(gaps: Gaps) -> float:
    from scipy import stats

    error, freedom = _error_of_repeats(gaps)
    if error == 0:
        return 0.0 if gaps.mean else 1.0
    return float(2 * stats.t.sf(abs(gaps.mean) / error, freedom))


def _interval(gaps: Gaps) -> tuple[float, float]:
    """Return Student's interval over subjects, widened by that over repeats."""
    from scipy import stats

    mean, count = gaps.mean, len(gaps.sizes)
    if count < 2 or not math.isfinite(mean):
        return math.nan, math.nan
    shares = (gaps.by_subject - mean) * gaps.sizes / gaps.sizes.sum()
    errors = (math.sqrt(shares @ shares * count / (count - 1)), count - 1), _error_of_repeats(gaps)
    half = math.hypot(*(error * stats.t.isf(LEVEL / 2, freedom) for error, freedom in errors))
    return mean - half, mean + half


def _holm(p_values: Sequence[float]) -> list[float]:
    order = sorted((index for index, p in enumerate(p_values) if p == p), key=p_values.__getitem__)
    corrected, floor = list(p_values), 0.0
    for rank, index in enumerate(order):
        floor = corrected[index] = max(floor, min(1.0, (len(order) - rank) * p_values[index]))
    return corrected
