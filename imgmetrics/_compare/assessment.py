"""Score a pair into rows, with their conventions and the findings that are always on."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from imgmetrics._compare.config import ScoringConfig
from imgmetrics._compare.diagnosis.one_pass import (
    denominator_findings,
    error_findings,
    may_have_error_findings,
)
from imgmetrics._compare.doubts import doubt_of_range, with_doubts
from imgmetrics._compare.position_job import required_job
from imgmetrics._core.advice import option
from imgmetrics._core.finding import Finding
from imgmetrics._core.metric import AnyMetric
from imgmetrics._core.tensors import root_of
from imgmetrics._core.text import number, some
from imgmetrics._engine.devices import device_of
from imgmetrics._engine.moments.plain import is_from_moments
from imgmetrics._inputs.conventions import conventions_of, counts_of, omission_finding
from imgmetrics._inputs.labels import Label
from imgmetrics._inputs.mixed_types import is_scale_free
from imgmetrics._inputs.pair import Pair
from imgmetrics._scoring.rows import rows_of
from imgmetrics._scoring.score import Scored, score
from imgmetrics._scoring.scores import Row, Scores, Values
from imgmetrics.metrics.normalized import Normalized

_HALF_RANGE = Finding(
    "range-half-used",
    "warning",
    "The data range starts below 0, but the reference does not. If the pictures run from 0, the scores are "
    "too good: pass " + option("data_range") + " with their own black and white.",
)


def assess(pair: Pair, config: ScoringConfig) -> list[Row]:
    """Return a row for each image of a pair that has its moments.

    Unless the caller chose the metrics, one that lacks a range is left out, and one for which the image is
    too small is undefined.
    """
    metrics, conventions, model = config.metrics, conventions_of(pair), Scores()
    findings = required_job().findings(pair) if pair.doses else [*pair.scale.findings]
    if pair.doses:
        conventions["unit"] = pair.doses.unit_tag
    data_range = pair.data_range
    if data_range.advice:
        if config.insists_on_range:
            data_range.required()
        model.left_out = dict.fromkeys(
            ["psnr", "ssim", *(metric.key for metric in metrics if metric.needs_range)], data_range.advice
        )
        if left_out := [metric.label for metric in metrics if metric.needs_range]:
            findings.append(
                Finding("range-needed", "note", f"Left out: {' and '.join(left_out)}. " + data_range.advice)
            )
        metrics = [metric for metric in metrics if not metric.needs_range]
    elif data_range.rule:
        conventions.update(
            data_range=data_range.value, data_range_rule=data_range.rule, black=data_range.black
        )
    findings += _range_findings(pair, metrics)
    if root := root_of(*pair.sources[:2]):
        stays = device_of(pair.sources._replace(labels=pair.labels and pair.labels.indices)) is not None
        device = str(root.array.device) if stays else "host"
        conventions["computed_on"] = {
            each.key: device if each.stays_on_device else "host" for each in metrics
        }
    scored = score(pair, metrics, may_be_small=not config.is_chosen)
    rows = rows_of(pair, metrics, scored, conventions, model)
    described = [metric.with_range(data_range.value) for metric in metrics if not is_from_moments(metric)]
    computed = (
        [metric for metric in metrics if not scored.passes[metric.key].refusal] if described else metrics
    )
    normalized = [metric for metric in metrics if isinstance(metric, Normalized)]
    methods, reference_type = _methods(described, scored, conventions, len(rows)), pair.reference_type
    is_suspect = [True] if pair.batch_axis is None else may_have_error_findings(pair.moments).tolist()
    for index, row in enumerate(rows):
        own, remarks = methods[index]
        found = [*findings, *remarks, *_undefined(computed, row.values)]
        if row.per_label:
            found += _undefined_labels(computed, row.per_label)
        if row.moments.unmatched:
            found.append(omission_finding(row.moments))
        if is_suspect[index] and not is_scale_free(pair.options):
            found += error_findings(row.moments)
        if normalized:
            found += denominator_findings(row.moments, normalized, data_range, reference_type)
        rows[index] = Row(row.values, row.moments, row.states, own, found, row.is_blank, row.per_label)
    if limited := {limit.metric.key for limit in config.limits}:
        rows = with_doubts(rows, pair, [metric for metric in metrics if metric.key in limited])
    if pair.doses and config.needs_geometry:
        return [required_job().with_verdicts(rows[0], pair, config.options)]
    return rows


def _range_findings(pair: Pair, metrics: Sequence[AnyMetric]) -> Iterator[Finding]:
    """Report a data range that does not suit the reference's values."""
    ends, moments = pair.data_range, pair.moments
    if ends.black < 0 <= np.min(moments.minimum) and any(each.light for each in metrics):
        yield _HALF_RANGE
    if (too_wide := doubt_of_range(pair)) and any(each.needs_range for each in metrics):
        yield Finding("range-too-wide", "warning", too_wide)
    if pair.batch_axis is not None and ends.black > max(0, np.min(moments.minimum) + ends.value / 10):
        message = (
            f"The reference goes far below the black of {number(ends.black)}. A tuple as "
            + option("data_range")
            + " is black and white. For one range for each image of an update, pass a list."
        )
        yield Finding("range-exceeded", "warning", message)
    elif pair.options.prediction_range is not None:
        beyond = max(
            ends.lowest - np.min(moments.minimum), np.max(moments.maximum) - ends.lowest - ends.value
        )
        if beyond > ends.value / 10:
            message = (
                "The reference goes beyond the data range that the prediction was mapped onto. If the "
                "prediction shows only that window, or the rest is padding, pass "
                + option("clip", True)
                + ". If not, widen "
                + option("data_range")
                + "."
            )
            yield Finding("range-exceeded", "warning", message)


def full_conventions(row: Row, config: ScoringConfig) -> dict[str, Any]:
    """Add what a `Result` records of each image: the samples counted, and the denominators."""
    moments, predictors = row.moments, config.options.others.get("predictors")
    conventions = {**row.conventions, **counts_of(math.prod(row.conventions["shape"]), moments)}
    if predictors is not None:
        conventions["predictors"] = predictors
    conventions["denominators"] = {
        each.key: each.denominator(moments) for each in config.metrics if isinstance(each, Normalized)
    }
    return conventions


def _methods(
    metrics: Sequence[AnyMetric], scored: Scored, conventions: dict[str, Any], count: int
) -> list[tuple[Mapping[str, Any], list[Finding]]]:
    """Return for each image its conventions, with the metrics' methods added, and the metrics' findings."""
    states = {metric.key: scored.passes[metric.key].states() for metric in metrics}

    def of_image(index: int) -> tuple[Mapping[str, Any], list[Finding]]:
        methods, units, findings = {}, {}, []
        for metric in metrics:
            found, state = scored.passes[metric.key], states[metric.key].get(index)
            if found.refusal:
                methods[metric.key] = "not computed"
                findings.append(Finding("undefined", "warning", found.refusal.message))
            elif state is not None:
                methods[metric.key] = metric.describe(state, found.layout)
                if unit := metric.length_unit(state):
                    units[metric.key] = unit
                findings += [*found.layout.findings, *metric.findings(state)]
        methods = {key: words for key, words in methods.items() if words}
        own = {name: each for name, each in (("methods", methods), ("length_units", units)) if each}
        return conventions | own if own else conventions, list(dict.fromkeys(findings))

    if all(metric.is_elementwise for metric in metrics):
        return [of_image(0)] * count
    return list(map(of_image, range(count)))


def _undefined(metrics: Sequence[AnyMetric], values: Values) -> list[Finding]:
    """Explain each NaN, other than that of a descriptive ratio, which a perfect match leaves undefined."""
    if not any(map(math.isnan, values.values())):
        return []
    causes = [
        f"{metric.label}, as {metric.undefined_when}"
        for metric in metrics
        if math.isnan(values[metric.key]) and (metric.better or not is_from_moments(metric))
    ]
    message = f"Undefined: {'; '.join(causes)}. RMSE and MAE need no denominator."
    return [Finding("undefined", "warning", message)] if causes else []


def _undefined_labels(metrics: Sequence[AnyMetric], rows: Mapping[Label, Row]) -> list[Finding]:
    keys = [metric.key for metric in metrics if metric.better]
    names = [str(label) for label, row in rows.items() if any(math.isnan(row.values[key]) for key in keys)]
    message = (
        f"Some scores are undefined for the labels {some(names)}: no sample or window counts there, or "
        "the reference is constant."
    )
    return [Finding("label-undefined", "note", message)] if names else []
