"""Find how much of each image a model was scored on, as leaving out hard samples flatters a model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from imgmetrics._core.advice import option
from imgmetrics._core.finding import Finding
from imgmetrics._core.text import counted
from imgmetrics._datasets.summary import Summary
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
    moments = {
        model: {row.name: row.moments for row in rows[model] if row.name in summary.images}
        for model, summary in models.items()
    }
    # One size serves all models, so that the same samples give the same coverage.
    sizes: dict[str, int] = {}
    fullest: dict[str, int] = {}
    for model, own in moments.items():
        for name, each in own.items():
            sizes[name] = max(sizes.get(name, 0), each.samples + each.unmatched)
            fullest[name] = max(fullest.get(name, 0), each.samples if models[model].mean else 0)
    found = {}
    for model, own in moments.items():
        names = sizes if models[model].mean else own
        samples = {name: own[name].samples if name in own else 0 for name in names}
        total = sum(sizes[name] for name in names)
        found[model] = replace(
            models[model],
            coverage=sum(samples.values()) / total if total else 1.0,
            is_ranked=all(fullest[name] - samples[name] <= _LARGEST_GAP * sizes[name] for name in names),
            _partly_covered={
                name: count / sizes[name] for name, count in samples.items() if count < sizes[name]
            },
        )
    return found


def are_comparable(first: Summary, second: Summary) -> bool:
    """Tell whether two models cover each image alike. One image is enough to move a mean.

    A ranked model and an unranked one may be judged by different figures, and so are never compared.
    """
    return first.is_ranked == second.is_ranked and all(
        abs(first.coverage_of(name) - second.coverage_of(name)) <= _LARGEST_GAP for name in first.images
    )


def coverage_text(coverage: float) -> str:
    """Spell a coverage, which is never rounded up to the whole."""
    return "100%" if coverage == 1 else f"{min(coverage, 0.999):.1%}"


def coverage_findings(models: Mapping[str, Summary]) -> Iterator[Finding]:
    whole = {model: summary for model, summary in models.items() if summary.mean}
    for model, summary in whole.items():
        if summary.is_ranked:
            continue
        fullest = {
            name: max(whole, key=lambda other: whole[other].coverage_of(name)) for name in summary.images
        }
        gaps = {
            name: whole[other].coverage_of(name) - summary.coverage_of(name)
            for name, other in fullest.items()
        }
        worst, count = max(gaps, key=gaps.__getitem__), sum(gap > _LARGEST_GAP for gap in gaps.values())
        message = (
            f"{model} is not ranked, as it covers over 1% less than another model in "
            f"{counted(count, 'image')}. In image {worst} it was scored on "
            f"{coverage_text(summary.coverage_of(worst))} of the samples, and {fullest[worst]} on "
            f"{coverage_text(whole[fullest[worst]].coverage_of(worst))}. The samples that it left out may be "
            "the "
            "hard ones. Fill them in, or pass a " + option("mask") + " of the samples that all models cover."
        )
        yield Finding("coverage-differs", "warning", message)
