"""Find how much of each image a model was scored on, as leaving out hard samples flatters a model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

from imgmetrics._core.advice import option
from imgmetrics._core.finding import Finding
from imgmetrics._core.metric import MetricInfo
from imgmetrics._core.text import counted
from imgmetrics._evaluate.summary import Repeated, Summary, rows_by_group
from imgmetrics._scoring.aggregate import rows_by_label
from imgmetrics._scoring.scores import Row

_LARGEST_GAP = 0.01 + 1e-12  # exactly 1% is within it, however it is rounded


def with_coverage(
    models: Mapping[str, Summary], rows: Mapping[str, Sequence[Row]], lead: str
) -> dict[str, Summary]:
    """Add each model's coverage and whether it is ranked: in all images, in each group and in each label.

    `lead` is the key of the metric that ranks.
    """
    covered = _covered(models, rows, lead)
    by_label = {model: rows_by_label(own) for model, own in rows.items() if models[model].per_label}
    by_group = {model: rows_by_group(own) for model, own in rows.items()}
    groups = {
        group: _covered(
            {model: each.groups[group] for model, each in models.items() if group in each.groups},
            {model: own.get(group, []) for model, own in by_group.items()},
            lead,
        )
        for group in {group for each in models.values() for group in each.groups}
    }
    labels = {
        label: _covered(
            {model: each.per_label[label] for model, each in models.items() if label in each.per_label},
            {model: own.get(label, []) for model, own in by_label.items()},
            lead,
        )
        for label in {label for each in models.values() for label in each.per_label}
    }
    return {
        model: replace(
            summary,
            groups={group: groups[group][model] for group in summary.groups},
            per_label={label: labels[label][model] for label in summary.per_label},
        )
        for model, summary in covered.items()
    }


def _covered(
    models: Mapping[str, Summary], rows: Mapping[str, Sequence[Row]], lead: str
) -> dict[str, Summary]:
    # One size serves all models, so that the same samples give the same coverage.
    sizes: dict[str, int] = {}
    for row in (row for model in models for row in rows[model]):
        sizes[row.picture] = max(sizes.get(row.picture, 0), row.moments.samples + row.moments.unmatched)
    found = {model: _with_shares(summary, rows[model], sizes, lead) for model, summary in models.items()}
    rivals = {model: summary for model, summary in found.items() if summary.mean}
    return {
        model: replace(summary, is_ranked=not any(_shortfalls(summary, rivals, lead)))
        for model, summary in found.items()
    }


def _with_shares(summary: Summary, rows: Sequence[Row], sizes: Mapping[str, int], lead: str) -> Summary:
    """Add the scored share of each picture, which is the mean over its repeats, and that of each repeat."""
    repeats: dict[str, list[Row]] = {}
    for row in rows:
        repeats.setdefault(row.picture, []).append(row)
    sizes = sizes if summary.mean else {name: sizes[name] for name in repeats}
    samples = dict.fromkeys(sizes, 0.0)
    samples |= {name: fmean(row.moments.samples for row in own) for name, own in repeats.items()}
    windows = {
        name: {key: fmean(row.window_shares.get(key, 1) for row in own) for key in keys}
        for name, own in repeats.items()
        if (keys := {key for row in own for key in row.window_shares})
    }
    scored = sum(size * windows.get(name, {}).get(lead, 1) for name, size in sizes.items())
    total = sum(sizes.values())
    return replace(
        summary,
        coverage=min(sum(samples.values()), scored) / total if total else 1.0,
        _partly_covered={name: count / sizes[name] for name, count in samples.items() if count < sizes[name]},
        _window_shares=windows,
        _repeated={
            row.name: Repeated(
                row.picture, row.moments.samples / (sizes[row.picture] or 1), row.window_shares
            )
            for row in rows
            if row.place.repeat
        },
        _lead=lead,
    )


class _Shortfall(NamedTuple):
    """One image in which a model was scored on over 1% fewer samples or windows than a rival."""

    image: str
    is_of_windows: bool
    share: float
    rival: str
    rival_share: float


def _shortfalls(summary: Summary, rivals: Mapping[str, Summary], key: str) -> Iterator[_Shortfall]:
    """Compare the samples and a metric's windows apart, as one could hide a difference in the other."""
    for image in summary.partly_scored():
        for rival, other in rivals.items():
            pairs = zip(
                (False, True), summary.shares_of(image, key), other.shares_of(image, key), strict=True
            )
            for is_of_windows, share, rival_share in pairs:
                if rival_share - share > _LARGEST_GAP:
                    yield _Shortfall(image, is_of_windows, share, rival, rival_share)


def covers_enough(summary: Summary, rivals: Mapping[str, Summary], key: str) -> bool:
    """Tell whether a metric scored as much of each image as for any rival. One image can move a mean."""
    return not any(_shortfalls(summary, rivals, key))


def are_comparable(first: Summary, second: Summary, key: str = "") -> bool:
    """Tell whether two models cover each image alike under a metric.

    A ranked model and an unranked one may be judged by different figures, and so are never compared.
    """
    both = {"first": first, "second": second}
    return first.is_ranked == second.is_ranked and all(
        covers_enough(each, both, key) for each in both.values()
    )


def coverage_text(coverage: float) -> str:
    """Format a coverage as a percentage. A partial coverage is never rounded up to 100%."""
    return "100%" if coverage == 1 else f"{min(coverage, 0.999):.1%}"


def coverage_findings(models: Mapping[str, Summary], metrics: Sequence[MetricInfo]) -> Iterator[Finding]:
    """Warn of each model that covers too little, and name the first metric under which it does."""
    whole = {model: summary for model, summary in models.items() if summary.mean}
    for model, summary in whole.items():
        metric = next((each for each in metrics if not covers_enough(summary, whole, each.key)), None)
        if metric is None:
            continue
        shortfalls = list(_shortfalls(summary, whole, metric.key))
        worst = max(shortfalls, key=lambda each: each.rival_share - each.share)
        what = f"the windows of {metric.label}" if worst.is_of_windows else "the samples"
        has_windows = any(each.is_of_windows for each in shortfalls)
        message = (
            f"{model} is not ranked{f' by {metric.label}' if summary.is_ranked else ''}, as it covers over "
            f"1% less than another model in {counted(len({each.image for each in shortfalls}), 'image')}. In "
            f"image {worst.image} it was scored on {coverage_text(worst.share)} of {what}, and {worst.rival} "
            f"on {coverage_text(worst.rival_share)}. The samples that it left out may be the hard ones. Fill "
            "them in, or pass a "
            + option("mask")
            + " of the samples that all models cover"
            + (", less those within a window's reach of a gap." if has_windows else ".")
        )
        yield Finding("coverage-differs", "warning", message)
