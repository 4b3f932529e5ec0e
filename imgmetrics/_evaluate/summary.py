"""Sum up the rows of one model."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from imgmetrics._core.metric import AnyMetric, MetricInfo
from imgmetrics._evaluate.significance import effective_count
from imgmetrics._evaluate.study import NO_GROUP
from imgmetrics._inputs.labels import Label
from imgmetrics._scoring.aggregate import aggregate_all, badness, pool, rows_by_label
from imgmetrics._scoring.scores import Row, Values, scores_like

RESAMPLES, SEED, CONFIDENCE = 2000, 0, 95
_WORST = 5
_RESAMPLED_AT_ONCE = 1_000_000


class Repeated(NamedTuple):
    """An image in one repeat, and how much of it was scored there."""

    picture: str
    sample_share: float
    window_shares: Mapping[str, float]


@dataclass(frozen=True)
class Summary(Mapping[str, float]):
    """One model's scores over a set of images: a mapping of their means, empty if any image failed."""

    images: dict[str, Values]
    """The scores of each image, by name."""
    mean: Values = field(default_factory=dict)
    """The mean of each metric. For `max_error` it is the largest value."""
    std: Values = field(default_factory=dict)
    """The standard deviation, with divisor n - 1."""
    median: Values = field(default_factory=dict)
    pooled: Values = field(default_factory=dict)
    """The score of all samples taken as one image, for the metrics that pool."""
    worst: list[str] = field(default_factory=list)
    groups: dict[str, Summary] = field(default_factory=dict)
    per_label: dict[Label, Summary] = field(default_factory=dict)
    """A summary for each label, over the images that have that label."""
    judged: Values = field(default_factory=dict)
    """What ranks the model: the mean, unless a constant reference or an infinity would lift it."""
    coverage: float = 1.0
    """The share of the samples that were scored or, if that is less, of the ranking metric's windows."""
    is_ranked: bool = True
    """False if, in any image, its coverage is over 1% below that of another model."""
    repeats: dict[str, Values] = field(default_factory=dict)
    """The means of each repeat, if there are several."""
    repeat_std: Values = field(default_factory=dict)
    """The standard deviation of those means, with divisor n - 1."""
    _subjects: Mapping[str, str] | None = None
    _repeated: Mapping[str, Repeated] | None = None
    _largest: frozenset[str] = frozenset()
    _lead: str = ""
    _partly_covered: Mapping[str, float] | None = None
    _window_shares: Mapping[str, Mapping[str, float]] | None = None

    def __setstate__(self, state: dict[str, object]) -> None:
        """Earlier releases pickled no repeats."""
        vars(self).update({"repeats": {}, "repeat_std": {}} | state)

    @functools.cached_property
    def subjects(self) -> dict[str, Values]:
        """The mean of each metric for each subject, such as a patient. For `max_error` it is the largest."""
        return {
            subject: {
                key: float((np.max if key in self._largest else np.mean)([each[key] for each in own]))
                for key in own[0]
            }
            for subject, own in self._by_subject().items()
        }

    @property
    def subject_count(self) -> int:
        return len(set(self._subjects.values()) if self._subjects else self.images)

    @property
    def image_count(self) -> int:
        """The number of images, each counted once however often it is repeated."""
        return len({each.picture for each in self._repeated.values()} if self._repeated else self.images)

    def _by_subject(self) -> dict[str, list[Values]]:
        found: dict[str, list[Values]] = {}
        for name, values in self.images.items():
            found.setdefault((self._subjects or {}).get(name, name), []).append(values)
        return found

    def partly_scored(self) -> list[str]:
        """Return the images of which any samples or windows were left out."""
        return list({**(self._partly_covered or {}), **(self._window_shares or {})})

    def shares_of(self, image: str, key: str) -> tuple[float, float]:
        """Return the scored share of an image's samples, and that of one metric's windows."""
        if own := (self._repeated or {}).get(image):
            return own.sample_share, own.window_shares.get(key, 1.0)
        windows = (self._window_shares or {}).get(image, {})
        return (self._partly_covered or {}).get(image, 1.0), windows.get(key, 1.0)

    def coverage_of(self, image: str) -> float:
        return min(self.shares_of(image, self._lead))

    def __getitem__(self, key: str) -> float:
        return self.mean[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.mean)

    def __len__(self) -> int:
        return len(self.mean)

    @functools.cached_property
    def interval(self) -> dict[str, tuple[float, float]]:
        """The 95% percentile bootstrap interval of each mean, from resamples of whole subjects.

        It is widened about the mean as Student's interval is, or with 6 subjects it would hold only 85%.
        """
        intervals = dict.fromkeys(self.mean, (math.nan, math.nan))
        keys = [key for key, mean in self.mean.items() if math.isfinite(mean) and key not in self._largest]
        if self.subject_count < 2 or not keys:
            return intervals
        from scipy import stats  # slow to import

        subjects = self._by_subject().values()
        # Sorted, so that no figure depends on the order in which the images came.
        parts = [sorted((math.fsum(each[key] for each in own), len(own)) for own in subjects) for key in keys]
        table = np.moveaxis(np.array(parts), -1, 0)
        ends = stats.bootstrap(
            [table],
            lambda drawn, axis: drawn[0].sum(axis) / drawn[1].sum(axis),
            n_resamples=RESAMPLES,
            batch=max(1, _RESAMPLED_AT_ONCE // table.size),
            axis=-1,
            confidence_level=CONFIDENCE / 100,
            method="percentile",
            random_state=np.random.default_rng(SEED),
        ).confidence_interval
        count, tail = effective_count(table[1, 0]), (100 - CONFIDENCE) / 200
        widening = stats.t.isf(tail, count - 1) / stats.norm.isf(tail) * math.sqrt(count / (count - 1))
        means = np.array([self.mean[key] for key in keys])
        low, high = means + widening * (np.array(ends) - means)
        return intervals | dict(zip(keys, zip(low.tolist(), high.tolist(), strict=True), strict=True))


def rows_by_group(rows: Sequence[Row]) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = {}
    for row in rows if any(row.group for row in rows) else ():
        groups.setdefault(row.group or NO_GROUP, []).append(row)
    return groups


def worst_first(rows: Sequence[Row], lead: AnyMetric | MetricInfo | None) -> list[Row]:
    """Sort by the `lead` metric if it has a direction, and else by the RMSE."""
    if lead and lead.better:
        return sorted(rows, key=lambda row: -badness(lead, row.values[lead.key]))
    return sorted(rows, key=lambda row: -row.moments.rmse)


def summary_of(rows: Sequence[Row], metrics: Sequence[AnyMetric], lead: AnyMetric | None) -> Summary:
    """Summarise the rows. The `lead` metric, or else the RMSE, decides which images are the worst."""
    return replace(
        _figures(rows, metrics, lead),
        groups={name: _figures(members, metrics, lead) for name, members in rows_by_group(rows).items()},
        per_label={label: _figures(own, metrics, lead) for label, own in rows_by_label(rows).items()},
    )


def _figures(rows: Sequence[Row], metrics: Sequence[AnyMetric], lead: AnyMetric | None) -> Summary:
    runs: dict[str, list[Values]] = {}
    for row in rows:
        runs.setdefault(row.place.repeat, []).append(row.values)
    repeats: dict[str, Values] = {
        name: aggregate_all(metrics, own) for name, own in runs.items() if len(runs) > 1
    }
    std, median = _std_and_median([row.values for row in rows])
    return Summary(
        {row.name: row.values for row in rows},
        aggregate_all(metrics, [row.values for row in rows]),
        std,
        median,
        pool(metrics, rows),
        [row.name for row in worst_first(rows, lead)[:_WORST]],
        repeats=repeats,
        repeat_std=_std_and_median(list(repeats.values()))[0] if repeats else {},
        _subjects={row.name: row.subject for row in rows},
        _largest=frozenset(metric.key for metric in metrics if metric.reports_largest),
    )


def _std_and_median(scores: Sequence[Values]) -> tuple[Values, Values]:
    first = scores[0]
    # Sorted, so that no figure depends on the order in which the images came.
    table = np.sort([[values[key] for values in scores] for key in first])
    with np.errstate(invalid="ignore", over="ignore"):
        spread = table.std(axis=1, ddof=1) if len(scores) > 1 else np.full(len(first), np.nan)
        std, median = (
            scores_like(first, zip(first, each.tolist(), strict=True))
            for each in (spread, np.median(table, axis=1))
        )
    return std, median
