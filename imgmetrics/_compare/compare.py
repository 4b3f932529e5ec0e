"""Compare one pair by every metric."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

from imgmetrics._compare.assessment import assess, full_conventions
from imgmetrics._compare.config import CallOptions, Metrics, ScoringConfig, config_of, position_keywords
from imgmetrics._compare.result import Origin, Result
from imgmetrics._core.advice import option
from imgmetrics._core.errors import InputError
from imgmetrics._core.finding import Finding, gathered
from imgmetrics._core.metric import AnyMetric
from imgmetrics._core.options import ImageLike
from imgmetrics._core.stores import Progress
from imgmetrics._engine.groups import By
from imgmetrics._inputs.conventions import input_record
from imgmetrics._inputs.counting import with_moments
from imgmetrics._inputs.keywords import with_shared_parameters
from imgmetrics._inputs.mixed_types import is_scale_free
from imgmetrics._inputs.opening import Inputs, open_inputs, open_labels
from imgmetrics._inputs.pair import Pair, each_image, split_pair
from imgmetrics._inputs.prepare import with_own_range
from imgmetrics._scoring.aggregate import aggregate_all, rows_by_label
from imgmetrics._scoring.lengths import with_length_units
from imgmetrics._scoring.limits import Limit
from imgmetrics._scoring.score import score
from imgmetrics._scoring.scores import Row, Values, scores_by_group

_CROSS_CHECK_BYTES = 40  # for each sample: the copies in float64, and scikit-image's temporary arrays
_NOT_DIAGNOSED = Finding(
    "not-diagnosed",
    "note",
    "The images have no known common scale, so their differences were not diagnosed. The scores need none.",
)


@with_shared_parameters
def compare(
    reference: ImageLike,
    prediction: ImageLike,
    *,
    metrics: Metrics = None,
    limits: str | Iterable[str] | None = None,
    labels: ImageLike | Mapping[str, ImageLike] | None = None,
    per_channel: bool = False,
    per_slice: bool = False,
    cross_check: bool = False,
    diagnose: bool = False,
    predictors: int | None = None,
    progress: Progress | None = None,
    **options: Unpack[CallOptions],
) -> Result:
    """Measure every pixel metric in one pass, or the metrics named, and record how.

    Parameters
    ----------
    metrics : list of keys, functions or Metric instances, optional
        By default all the pixel metrics and, under a preset, SSIM.
    limits : list of str, optional
        Such as "rmse<=0.5". Each that is broken gives a finding of severity "error". In a batch it holds for
        every image, unless it is written as "mean rmse<=0.5".
    per_channel, per_slice : bool, default False
        Also score each channel; or each frame, or else each Y-X slice. All share the whole image's scale
        and data range, but each channel has its own "max" or "max-min".
    cross_check : bool, default False
        Recompute with scikit-image, on float64 copies, and raise `CrossCheckError` on a disagreement.
    diagnose : bool, default False
        Also find the largest errors and their percentiles, and look for outliers, gain, shifts and flips.
    predictors : int, optional
        Adds `adjusted_r2`.
    progress : callable, optional
        In each pass over streamed images, called with the number of tasks done, and their total.
    **options
        Those of `imgmetrics.Options`, and those of the metrics that are named by key, such as `window`.

    Examples
    --------
    >>> result = compare([1, 2, 3, 6], [2, 2, 1, 4], labels=[1, 1, 2, 2])
    >>> result["rmse"], result.per_label[2]["mae"], result.conventions["denominators"]["nrmse_mean"]
    (1.5, 2.0, 3.0)
    """
    given = dict(options)
    if given and (
        idle := [name for name in position_keywords(given).of_data_sets if given.get(name) is not None]
    ):
        raise InputError(
            option(min(idle)) + " is for DVHs, which compare does not give. Use compare_dose or evaluate."
        )
    config = config_of(metrics, limits, given if predictors is None else given | {"predictors": predictors})
    reference, prediction = (
        config.one_image(reference, "reference"),
        config.one_image(prediction, "prediction"),
    )
    inputs = open_inputs(reference, prediction, config.options, progress=progress)
    if labels is not None:
        inputs = inputs._replace(labels=open_labels(labels, config.options))
    if cross_check or diagnose:
        work, extra_bytes = ("The cross-check", _CROSS_CHECK_BYTES) if cross_check else ("Diagnosis", 0)
        inputs = inputs.in_memory(work, config.options, extra_bytes)
    if diagnose and is_scale_free(config.options):
        config = _on_one_scale_if_known(config, inputs, reference)
    pairs, origin = (
        config.pairs(inputs, reference, needs_range=cross_check),
        Origin.of(reference, prediction, inputs, config),
    )
    infos, rows, results = dict(config.infos), [], []
    for pair in map(with_moments, pairs.batches(pairs.survey)):
        found = assess(pair, config)
        own = [
            Result(
                row.values,
                full_conventions(row, config),
                list(row.findings),
                infos,
                per_label={label: each.values for label, each in row.per_label.items()},
                _origin=origin,
            )
            for row in found
        ]
        if per_channel or per_slice or cross_check or diagnose:
            asked = per_channel, per_slice, cross_check, diagnose
            own = [
                _in_detail(result, image, config, *asked)
                for result, image in zip(own, each_image(pair), strict=True)
            ]
        rows += found
        results += own
    infos.update(with_length_units(infos, rows))  # the results share it
    origin.moments.extend(row.moments for row in rows)
    result = results[0] if pairs.batch_axis is None else merge_results(results, rows, origin)
    result.conventions.update(
        reference=input_record(inputs.reference), prediction=input_record(inputs.prediction)
    )
    for limit in config.limits:
        result.findings.extend(_limit_findings(limit, rows, is_batch=pairs.batch_axis is not None))
    if pairs.batch_axis is not None:
        result.conventions.update(
            batch_axis=int(config.options.batch_axis or pairs.batch_axis), axes=pairs.reference.axes
        )
    return result


def _on_one_scale_if_known(config: ScoringConfig, inputs: Inputs, reference: ImageLike) -> ScoringConfig:
    """Apply the rules on scale unless they refuse the pair. Diagnosis reads the errors, which need them."""
    scaled = config.with_options(metrics_ignore_scale=False)
    try:
        pairs = scaled.pairs(inputs, reference)
        list(pairs.batches(pairs.survey))
    except InputError:
        return config
    return scaled


def _in_detail(
    result: Result,
    pair: Pair,
    config: ScoringConfig,
    per_channel: bool,
    per_slice: bool,
    cross_check: bool,
    diagnose: bool,
) -> Result:
    """Add what was asked for to the result of one image."""
    methods = result.conventions.get("methods", {})
    metrics = [
        each for each in config.metrics if each.key in result and methods.get(each.key) != "not computed"
    ]
    parts: dict[str, Any] = {}
    if diagnose and is_scale_free(config.options):
        parts["findings"] = [*result.findings, _NOT_DIAGNOSED]
    elif diagnose:
        from imgmetrics._compare.diagnosis.causes import diagnosis_of

        parts["residuals"], causes = diagnosis_of(pair)
        # Diagnosis has weighed the bias against the other causes, and lists it only if it is one.
        parts["findings"] = causes + [
            each for each in result.findings if each.code not in ("bias", "scale-mismatch")
        ]
    if cross_check:
        from imgmetrics._compare.cross_check import cross_check_of

        parts["cross_check"], unchecked = cross_check_of(
            pair, metrics, result.metrics, result.conventions["denominators"]
        )
        result.conventions["not_cross_checked"] = unchecked
    if per_channel:
        parts["per_channel"] = _per_channel(pair, metrics, result.metrics)
    if per_slice:
        parts["per_slice"] = _along(pair, next(iter(pair.stacked_axes), None), metrics, result.metrics)
    return replace(result, **parts)


def _limit_findings(limit: Limit, rows: Sequence[Row], *, is_batch: bool) -> list[Finding]:
    if is_batch:
        named = [row._replace(name=f"image {index}") for index, row in enumerate(rows)]
        return limit.findings("The batch", named)
    return limit.findings_of_one(limit.judgement(rows))


def _along(pair: Pair, axis: int | None, metrics: Sequence[AnyMetric], whole: Values) -> list[Values]:
    by = None if axis is None else By(pair.shape[axis], axis)
    return list(scores_by_group(score(pair, metrics, by, may_be_small=True).values, whole))


def _per_channel(pair: Pair, metrics: Sequence[AnyMetric], whole: Values) -> dict[str, Values]:
    axis = pair.channel_axis
    if axis is None:
        if len(pair.shape) > 2 and pair.reference.is_bare and pair.options.channel_axis == "auto":
            raise InputError(
                f"It is not known which axis of {pair.reference.name} holds channels. Pass "
                + option("axes")
                + " or "
                + option("channel_axis")
                + "."
            )
        return {"grey": _along(pair, None, metrics, whole)[0]}
    if pair.options.data_range in ("max", "max-min") and pair.data_range.rule:
        channels = map(with_own_range, split_pair(pair.as_measured or pair, axis))
        scores = [_along(channel, axis, metrics, whole)[0] for channel in channels]
    else:
        scores = _along(pair, axis, metrics, whole)
    return dict(zip(pair.channel_labels or map(str, range(pair.shape[axis])), scores, strict=True))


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
