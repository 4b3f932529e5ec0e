"""Describe how an evaluation was made, in rows and in a sentence for a paper."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

from imgmetrics import __version__
from imgmetrics._compare.sections import method_rows
from imgmetrics._core.metric import MetricInfo
from imgmetrics._core.text import counted
from imgmetrics._evaluate.record import Record
from imgmetrics._evaluate.report.cells import complete_models, shown_metrics, spread_in_words
from imgmetrics._report.section import Row


def convention_rows(conventions: Mapping[str, Any], infos: Mapping[str, MetricInfo]) -> Iterator[Row]:
    if "scale" in conventions:
        yield from method_rows(conventions)
    methods = conventions.get("methods", {})
    for each in methods if isinstance(methods, list) else [methods]:
        yield from ((infos[key].label, words) for key, words in (each or {}).items())
    if conventions["masked"]:
        yield "Samples", "within the mask"
    if conventions["predictors"]:
        yield (
            "Predictors",
            ", ".join(f"{count} for {name}" for name, count in conventions["predictors"].items()),
        )


def _subjects_in_words(record: Record) -> str:
    summary, factor = next(iter(record.models.values())), record.conventions.get("subject")
    tests = [*itertools.chain(*record.group_differences.values())] or record.differences
    sizes = [each.subjects for each in tests]
    count = (
        f" (n = {min(sizes):,})" if min(sizes) == max(sizes) else f" (n = {min(sizes):,} to {max(sizes):,})"
    )
    if factor:
        return f"the means of each {factor}{count}"
    return (
        "the images" if summary.subject_count == summary.image_count else "the means of each reference"
    ) + count


def methods_sentence(record: Record) -> str:
    labels = [record.metric_info[key].label for key in record.headline]
    named = " and ".join(filter(None, [", ".join(labels[:-1]), labels[-1]]))
    how = "; ".join(
        f"{name if name[1:2].isupper() else name.lower()} {words}"
        for name, words in convention_rows(record.conventions, record.metric_info)
    )
    counts = {summary.image_count for summary in record.models.values()}
    groups = max(len(summary.groups) for summary in record.models.values())
    averaged = tested = ""
    if len(complete_models(record)) == len(record.models):
        averaged = f", and averaged over {counted(max(counts), 'image')}"
        averaged += f" of {groups} groups together" if groups > 1 else ""
    if averaged and record.group_differences:
        averaged = ", and averaged within each set"
    if averaged and spread_in_words(record):
        averaged += f" and over the repeats of {record.conventions['repeat']}"
    if record.differences:
        tested = f" Models were compared by Wilcoxon's signed-rank test over {_subjects_in_words(record)}"
        if any(summary.repeats for summary in record.models.values()):
            tested += (
                f", by Welch's t-test of the means of each {record.conventions['repeat']}, and by a t-test "
                "against both spreads together"
            )
        tested += ", with Holm's correction."
    for metric in (metric for metric in shown_metrics(record) if averaged and metric.reports_largest):
        tested = f" {metric.label} is the largest value, and not a mean.{tested}"
    verb = "were" if len(labels) > 1 else "was"
    return f"{named} {verb} computed for each image with imgmetrics {__version__} ({how}){averaged}.{tested}"
