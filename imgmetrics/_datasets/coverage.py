"""Find how much of each image a model was scored on, as leaving out hard samples flatters a model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from imgmetrics._core.advice import option
from imgmetrics._core.finding import Finding
from imgmetrics._core.text import counted
from imgmetrics._datasets.summary import SAMPLES, Summary
from imgmetrics._scoring.aggregate import rows_by_label
from imgmetrics._scoring.scores import Row

_LARGEST_GAP = 0.01 + 1e-12  # exactly 1% is within it, however it is rounded


def with_coverage(models: Mapping[str, Summary], rows: Mapping[str, Sequence[Row]]) -> dict[str, Summary]:
    """Add each model's coverage and whether it is ranked: in all images, in each group and in each label."""
    covered = _covered(models, rows)
    by_label = {model: rows_by_label(own) for model, own in rows.items() if models[model].per_label}
    groups = {
        group: _covered(
            {model: each.groups[group] for model, each in models.items() if group in each.groups}, rows
        )
        for group in {group for each in models.values() for group in each.groups}
    }
    labels = {
        label: _covered(
            {model: each.per_label[label] for model, each in models.items() if label in each.per_label},
            {model: own.get(label, []) for model, own in by_label.items()},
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


def _covered(models: Mapping[str, Summary], rows: Mapping[str, Sequence[Row]]) -> dict[str, Summary]:
    kept = {
        model: {row.name: row for row in rows[model] if row.name in summary.images}
        for model, summary in models.items()
    }
    # One size serves all models, so that the same samples give the same coverage.
    sizes: dict[str, int] = {}
    for own in kept.values():
        for name, row in own.items():
            sizes[name] = max(sizes.get(name, 0), row.moments.samples + row.moments.unmatched)
    found = {
        model: _with_shares(
            models[model], own, sizes if models[model].mean else {name: sizes[name] for name in own}
        )
        for model, own in kept.items()
    }
    rivals = {model: summary for model, summary in found.items() if summary.mean}
    return {
        model: replace(summary, is_ranked=not any(_shortfalls(summary, rivals)))
        for model, summary in found.items()
    }


def _with_shares(summary: Summary, rows: Mapping[str, Row], sizes: Mapping[str, int]) -> Summary:
    samples = {name: rows[name].moments.samples if name in rows else 0 for name in sizes}
    windows = {name: row.window_shares for name, row in rows.items() if row.window_shares}
    scored = [
        sum(size * windows.get(name, {}).get(what, 1) for name, size in sizes.items())
        for what in {what for shares in windows.values() for what in shares}
    ]
    total = sum(sizes.values())
    return replace(
        summary,
        coverage=min([sum(samples.values()), *scored]) / total if total else 1.0,
        _partly_covered={name: count / sizes[name] for name, count in samples.items() if count < sizes[name]},
        _window_shares=windows,
    )


class _Shortfall(NamedTuple):
    """A model's share of the samples or windows of one image, where a rival's is over 1% larger."""

    image: str
    what: str
    share: float
    rival: str
    rival_share: float


def _shortfalls(summary: Summary, rivals: Mapping[str, Summary]) -> Iterator[_Shortfall]:
    """Compare each kind of share apart, as the least of them could hide a difference in another."""
    for image in summary.partly_scored():
        for rival, other in rivals.items():
            others = other.shares_of(image)
            for what, share in summary.shares_of(image).items():
                if others.get(what, 1.0) - share > _LARGEST_GAP:
                    yield _Shortfall(image, what, share, rival, others.get(what, 1.0))


def are_comparable(first: Summary, second: Summary) -> bool:
    """Tell whether two models cover each image alike. One image is enough to move a mean.

    A ranked model and an unranked one may be judged by different figures, and so are never compared.
    """
    return first.is_ranked == second.is_ranked and not any(
        any(_shortfalls(one, {"": other})) for one, other in ((first, second), (second, first))
    )


def coverage_text(coverage: float) -> str:
    """Spell a coverage, which is never rounded up to the whole."""
    return "100%" if coverage == 1 else f"{min(coverage, 0.999):.1%}"


def coverage_findings(models: Mapping[str, Summary]) -> Iterator[Finding]:
    whole = {model: summary for model, summary in models.items() if summary.mean}
    for model, summary in whole.items():
        if summary.is_ranked:
            continue
        shortfalls = list(_shortfalls(summary, whole))
        worst = max(shortfalls, key=lambda each: each.rival_share - each.share)
        reach = (
            ", less those within a window's reach of a gap"
            if any(each.what != SAMPLES for each in shortfalls)
            else ""
        )
        message = (
            f"{model} is not ranked, as it covers over 1% less than another model in "
            f"{counted(len({each.image for each in shortfalls}), 'image')}. In image {worst.image} it was "
            f"scored on {coverage_text(worst.share)} of {worst.what}, and {worst.rival} on "
            f"{coverage_text(worst.rival_share)}. The samples that it left out may be the hard ones. Fill "
            "them in, or pass a " + option("mask") + f" of the samples that all models cover{reach}."
        )
        yield Finding("coverage-differs", "warning", message)
