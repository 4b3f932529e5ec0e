"""Join the comparisons of a batch's images into one."""

from collections.abc import Sequence
from typing import Any

from imgmetrics._compare.origin import Origin
from imgmetrics._compare.result import Result
from imgmetrics._core.finding import Finding, gathered
from imgmetrics._scoring.aggregate import aggregate_all, rows_by_label
from imgmetrics._scoring.scores import Row

_COUNTS = ("samples", "masked_out", "no_data", "omitted")


def merge_results(images: Sequence[Result], rows: Sequence[Row], origin: Origin) -> Result:
    first, metrics = images[0], images[0].metric_info.values()
    conventions = {
        key: _convention(key, [image.conventions[key] for image in images]) for key in first.conventions
    }
    conventions["aggregation"] = "mean of the images' scores; max_error is the largest"
    if first.residuals:
        conventions["residuals_of_image"] = origin.worst_index()
    checks = zip(*(image.cross_check for image in images), strict=True)
    slices = zip(*(image.per_slice for image in images), strict=True)
    channels = [name for name in first.per_channel if all(name in image.per_channel for image in images)]
    computed = [
        metric
        for metric in metrics
        if all(metric.key in part for part in (*first.per_slice, *first.per_channel.values()))
    ]
    return Result(
        metrics=aggregate_all(metrics, [image.metrics for image in images]),
        conventions=conventions,
        findings=_findings(images, conventions),
        metric_info=first.metric_info,
        cross_check=[max(same, key=lambda check: check.difference) for same in checks],
        per_channel={
            name: aggregate_all(computed, [image.per_channel[name] for image in images]) for name in channels
        },
        per_slice=[aggregate_all(computed, same) for same in slices],
        per_image=[image.metrics for image in images],
        per_label={
            label: aggregate_all(metrics, [row.values for row in own])
            for label, own in rows_by_label(rows).items()
        },
        residuals=images[origin.worst_index()].residuals,
        _origin=origin,
    )


def _convention(key: str, values: list[Any]) -> Any:
    """Return one value where the images agree, otherwise a list with one for each."""
    if key in _COUNTS:
        return sum(values)
    if key == "reconciled":
        return list(dict.fromkeys(note for notes in values for note in notes))
    return values[0] if values.count(values[0]) == len(values) else values


def _findings(images: Sequence[Result], conventions: dict[str, Any]) -> list[Finding]:
    findings = gathered({str(index): image.findings for index, image in enumerate(images)})
    if isinstance(conventions.get("data_range"), list):
        message = "Each image has its own data range, so the means mix unlike scores."
        findings.append(Finding("conventions-differ", "note", message))
    return findings
