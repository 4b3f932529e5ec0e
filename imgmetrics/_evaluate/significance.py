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
_SMALLEST_P = 1e-16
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
    """Whether each corrected p is below 0.05, and the test favours the same model as `lead`."""
    lead: float = math.nan
    """How much better `model` is by the figure that ranks the two. It is negative if `against` is better."""
    outcome: Significance = "undefined"
    subjects: int = 0
    interval: tuple[float, float] = (math.nan, math.nan)
    """The 95% interval of `mean`, over subjects and repeats."""
    p_repeats: float | None = None
    """From Welch's t-test of the repeats' means, with Holm's correction. It is None without repeats."""
    p_combined: float | None = None
    """The same, against the spreads of subjects and of repeats together, as `interval` has them."""

    def __setstate__(self, state: dict[str, object] | list[object]) -> None:
        """Earlier releases pickled a list of the first fields."""
        names = (each.name for each in fields(self))
        vars(self).update(state if isinstance(state, dict) else zip(names, state, strict=False))


class PairedDifferences(NamedTuple):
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


def differences_between(first: Scored, second: Scored) -> PairedDifferences:
    """Pair two models' scores by picture. A picture that only one of them has gives NaN."""
    first, second = _without_copied_repeats(first), _without_copied_repeats(second)
    own, other = (means_by((row.picture, score) for row, score in side) for side in (first, second))
    subjects = {row.picture: row.subject for side in (first, second) for row, _ in side}
    paired: dict[str, list[float]] = {}
    for picture, subject in subjects.items():
        paired.setdefault(subject, []).append(
            _difference(own.get(picture, math.nan), other.get(picture, math.nan))
        )
    runs = [
        np.array(list(means_by((row.place.repeat, score) for row, score in side).values()))
        for side in (first, second)
    ]
    by_subject = np.array(list(map(_mean, paired.values())))
    return PairedDifferences(
        by_subject, np.array([len(each) for each in paired.values()]), (runs[0], runs[1])
    )


def _without_copied_repeats(scored: Scored) -> Scored:
    """Count once the repeats that agree exactly on every image, as a copy would shrink their spread."""
    if len({row.place.repeat for row, _ in scored}) < 2:
        return scored
    runs: dict[str, set[str]] = {}
    for row, score in scored:  # as text, so that NaN equals NaN
        runs.setdefault(row.place.repeat, set()).add(f"{row.picture} {score} {row.moments.squared_sum}")
    distinct = {frozenset(run): name for name, run in runs.items()}.values()
    return [(row, score) for row, score in scored if row.place.repeat in distinct]


def _mean(scores: Sequence[float]) -> float:
    return sum(sorted(scores)) / len(scores)  # sorted, so that no tie depends on the order of the rows


def means_by(scores: Iterable[tuple[str, float]]) -> dict[str, float]:
    collected: dict[str, list[float]] = {}
    for key, score in scores:
        collected.setdefault(key, []).append(score)
    return {key: _mean(each) for key, each in collected.items()}


def _difference(first: float, second: float) -> float:
    """Subtract two scores. They tie if they agree to the precision of a score, or are the same infinity."""
    return 0.0 if math.isclose(first, second, rel_tol=_PRECISION) else first - second


class Contest(NamedTuple):
    """The evidence on one pair of models."""

    differences: PairedDifferences
    advantages: PairedDifferences | None
    """How much better the first model is. None if their coverage differs."""
    figures: tuple[float, float] = (math.nan, math.nan)
    """The figure that ranks each model, with a sign such that higher is better."""


def tested_differences(key: str, contests: Mapping[tuple[str, str], Contest]) -> list[Difference]:
    evidence = [contest.advantages for contest in contests.values()]
    tests = list(map(_signed_rank_test, evidence))
    corrected = _holm([p_value for p_value, _ in tests])
    between_repeats, combined = (
        _holm([test(each) if each and each.has_repeats else math.nan for each in evidence])
        for test in (_welch_test, _combined_test)
    )
    tested = sum(not math.isnan(each) for each in corrected)
    found = []
    for index, (pair, contest) in enumerate(contests.items()):
        paired, (p_value, side), lead = contest.advantages, tests[index], _difference(*contest.figures)
        advantages = paired.by_subject if paired else np.zeros(0)
        p_repeats, p_combined = (
            each[index] if paired and paired.has_repeats else None for each in (between_repeats, combined)
        )
        outcome: Significance
        if paired is None:
            outcome = "coverage differs"
        elif math.isnan(corrected[index] + lead + (p_repeats or 0)):
            outcome = "undefined"
        elif tested * 2.0 ** (1 - len(advantages)) >= LEVEL:
            # Even a win on every subject has a p of 2 / 2**n, which Holm's correction multiplies.
            outcome = "too few subjects"
        elif side * lead < 0 or (paired.has_repeats and side * paired.mean < 0):
            outcome = "test and mean disagree"
        elif corrected[index] >= LEVEL or not lead:
            outcome = "not significant"
        elif (p_repeats or 0) < LEVEL and (p_combined or 0) < LEVEL:
            outcome = "significant"
        else:
            outcome = "undefined" if math.isnan(p_combined or 0) else "within the spread of repeats"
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
                subjects=len((paired or contest.differences).sizes),
                interval=_interval(contest.differences),
                p_repeats=p_repeats,
                p_combined=p_combined,
            )
        )
    return found


def _signed_rank_test(paired: PairedDifferences | None) -> tuple[float, float]:
    """Return the p-value, and the sum of the signed ranks, which is positive for the first model."""
    from scipy import stats  # slow to import

    if paired is None or np.isnan(paired.by_subject).any():
        return math.nan, 0.0
    differing = np.nan_to_num(paired.by_subject[paired.by_subject != 0])
    if differing.size < 2:
        return 1.0, 0.0
    return float(stats.wilcoxon(differing).pvalue), float(np.sign(differing) @ stats.rankdata(abs(differing)))


def _welch_test(paired: PairedDifferences) -> float:
    """Test the repeats' means. A model with one run is a fixed value, which makes it the one-sample test."""
    from scipy import stats

    with np.errstate(invalid="ignore"):
        first, second = (
            (each.std(ddof=1), len(each)) if len(each) > 1 else (0, 2) for each in paired.by_repeat
        )
    if first[0] == second[0] == 0:
        return 0.0 if paired.mean else 1.0
    return float(stats.ttest_ind_from_stats(paired.mean, *first, 0, *second, equal_var=False).pvalue)


class _Error(NamedTuple):
    """A standard error of the mean difference, and its degrees of freedom."""

    size: float
    freedom: float


def effective_count(sizes: Array) -> float:
    """Return the number of equal subjects that would give a mean as steady as these do. It is at least 2."""
    return max(2.0, float(sizes.sum() ** 2 / (sizes @ sizes)))


def _error_of_subjects(paired: PairedDifferences) -> _Error:
    """Return the jackknife's error, which for subjects of one size is the usual error of a mean."""
    count = len(paired.sizes)
    shifts = (paired.by_subject - paired.mean) * paired.sizes / (paired.sizes.sum() - paired.sizes)
    return _Error(math.sqrt(shifts @ shifts * (count - 1) / count), effective_count(paired.sizes) - 1)


def _error_of_repeats(paired: PairedDifferences) -> _Error:
    repeated = [means for means in paired.by_repeat if len(means) > 1]
    counts = np.array([len(means) for means in repeated])
    with np.errstate(invalid="ignore"):
        variances = np.array([means.var(ddof=1) for means in repeated]) / counts
    if not (total := variances.sum()):
        return _Error(0.0, 1.0)
    welch = 1 / ((variances / total) ** 2 / (counts - 1)).sum()
    # Two or three runs that agree by chance would borrow the other model's degrees of freedom. Without this
    # cap, which comes from simulation, 2 seeds against 8 give up to 12% of false claims.
    return _Error(math.sqrt(total), min(welch, 2 * counts.min() - 3))


def _margin(errors: Iterable[_Error], level: float) -> float:
    """Return half the width of Student's interval, for errors that add up."""
    from scipy import special  # its quantile is much quicker to call than that of stats.t

    return math.hypot(*(error.size * special.stdtrit(error.freedom, level / 2) for error in errors))


def _interval(paired: PairedDifferences) -> tuple[float, float]:
    """Return Student's interval over subjects, widened by that over repeats."""
    if len(paired.sizes) < 2 or not math.isfinite(mean := paired.mean):
        return math.nan, math.nan
    half = _margin((_error_of_subjects(paired), _error_of_repeats(paired)), LEVEL)
    return mean - half, mean + half


def _combined_test(paired: PairedDifferences) -> float:
    """Return the level at which the interval reaches zero.

    Lucky subjects and lucky seeds add up, so chance passes the two separate tests too often.
    """
    from scipy import optimize

    if len(paired.sizes) < 2 or not math.isfinite(mean := paired.mean):
        return math.nan
    errors = _error_of_subjects(paired), _error_of_repeats(paired)

    def excess(log_level: float) -> float:
        return _margin(errors, math.exp(log_level)) - abs(mean)

    if not excess(0) < 0:
        return 1.0
    lowest = math.log(_SMALLEST_P)
    return math.exp(optimize.brentq(excess, lowest, 0)) if excess(lowest) > 0 else _SMALLEST_P


def _holm(p_values: Sequence[float]) -> list[float]:
    order = sorted((index for index, p in enumerate(p_values) if p == p), key=p_values.__getitem__)
    corrected, floor = list(p_values), 0.0
    for rank, index in enumerate(order):
        floor = corrected[index] = max(floor, min(1.0, (len(order) - rank) * p_values[index]))
    return corrected
