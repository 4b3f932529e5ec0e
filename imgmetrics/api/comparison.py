"""Compare one pair by every metric."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Unpack

from imgmetrics.api.batches import joined
from imgmetrics.api.origin import Origin
from imgmetrics.api.result import Result
from imgmetrics.core.errors import InputError
from imgmetrics.core.metric import AnyMetric, Settings
from imgmetrics.diagnosis.residuals.causes import diagnosis_of
from imgmetrics.diagnosis.residuals.one_pass import denominator_findings, error_findings
from imgmetrics.engine.moments import MOMENTS
from imgmetrics.inputs.conventions import conventions_of, input_findings, input_record
from imgmetrics.inputs.data_range import decide_data_range
from imgmetrics.inputs.options import ImageLike, Options
from imgmetrics.inputs.pair import Pair
from imgmetrics.inputs.prepare import open_inputs, paired
from imgmetrics.metrics import cross_check as checking
from imgmetrics.metrics.catalog import chosen_metrics
from imgmetrics.metrics.fit import checked_predictors
from imgmetrics.metrics.scoring import Values, denominators_of, undefined_findings, values_of


class _Job(NamedTuple):
    metrics: Sequence[AnyMetric]
    data_range: float | None
    predictors: int | None
    cross_check: bool
    diagnose: bool
    per_channel: bool
    per_slice: bool


def compare(
    reference: ImageLike,
    prediction: ImageLike,
    *,
    metrics: str | Iterable[str] | None = None,
    cross_check: bool = False,
    diagnose: bool = False,
    data_range: float | None = None,
    predictors: int | None = None,
    per_channel: bool = False,
    per_slice: bool = False,
    **options: Unpack[Options],
) -> Result:
    """Measure every pixel metric in one pass, and record how.

    Parameters
    ----------
    reference, prediction : path, Image or array_like
        Images of one shape, with any number of axes.
    metrics : list of str, optional
        The keys to report; by default all.
    cross_check : bool, default False
        Recompute with scikit-image, on float64 copies, and raise `CrossCheckError` on a disagreement.
    diagnose : bool, default False
        Also find the largest errors and their percentiles, and look for outliers, gain, shifts and flips.
    data_range : float, optional
        As for `psnr`.
    predictors : int, optional
        Adds `adjusted_r2`.
    per_channel, per_slice : bool, default False
        Also score each channel, or each index of the first spatial axis. All share the whole image's
        scale and data range.
    **options
        `mask`, `scale`, `nan`, `channels`, `channel_axis`, `batch_axis`, `crop`, `threads` and `key`,
        as in `imgmetrics.Options`.

    Examples
    --------
    >>> result = compare([1, 2, 3, 6], [2, 2, 1, 4])
    >>> result["rmse"], result["nrmse_mean"], result.conventions["denominators"]["nrmse_mean"]
    (1.5, 0.5, 3.0)
    """
    predictors = None if predictors is None else checked_predictors(predictors)
    job = _Job(
        chosen_metrics(metrics, predictors is not None),
        data_range,
        predictors,
        cross_check,
        diagnose,
        per_channel,
        per_slice,
    )
    inputs = open_inputs(reference, prediction, options)
    origin, results = Origin.of(reference, prediction, inputs, options), []
    for pair in paired(inputs, options):
        origin.moments.append(pair.total(MOMENTS))
        results.append(_result(pair, job, origin))
    batch_axis = options.get("batch_axis")
    result = results[0] if batch_axis is None else joined(results, job.metrics, origin)
    result.conventions.update(
        reference=input_record(inputs.reference), prediction=input_record(inputs.prediction)
    )
    if batch_axis is not None:
        result.conventions["batch_axis"] = int(batch_axis)
    return result


def _result(pair: Pair, job: _Job, origin: Origin) -> Result:
    tally = pair.tally(MOMENTS)
    conventions, findings = conventions_of(pair, tally), input_findings(pair, tally)
    settings = Settings(predictors=job.predictors or 0)
    reports_range = any(metric.needs == "data_range" for metric in job.metrics)
    denominators = denominators_of(pair, job.metrics)
    data_range = (
        decide_data_range(pair, job.data_range) if reports_range or job.cross_check or denominators else None
    )
    if data_range and (reports_range or job.cross_check):
        settings = settings._replace(data_range=data_range.value)
        conventions.update(data_range=data_range.value, data_range_rule=data_range.rule)
        findings += data_range.findings if reports_range else ()
    if job.predictors is not None:
        conventions["predictors"] = job.predictors
    values = values_of(pair, job.metrics, settings)
    conventions["denominators"] = denominators
    checks = []
    if job.cross_check:
        # The reported values themselves are checked, along with any that the identities need.
        checks = checking.cross_check(
            values_of(pair, checking.CHECKED, settings) | values,
            denominators_of(pair, checking.CHECKED) | denominators,
            *pair.counted_floats(),
            settings.data_range,
        )
    findings += undefined_findings(job.metrics, values)
    findings += error_findings(tally.value)
    findings += denominator_findings(tally.value, denominators, data_range, pair.reference_type)
    residuals = None
    if job.diagnose:
        residuals, causes = diagnosis_of(pair)
        findings += causes
    return Result(
        values,
        conventions,
        findings,
        checks,
        _per_channel(pair, job.metrics, settings) if job.per_channel else {},
        _per_slice(pair, job.metrics, settings) if job.per_slice else [],
        residuals=residuals,
        _origin=origin,
    )


def _per_channel(pair: Pair, metrics: Sequence[AnyMetric], settings: Settings) -> dict[str, Values]:
    if pair.channel_axis is None:
        if len(pair.shape) > 2 and not pair.reference.says_axes:
            raise InputError(
                f"It is not known which axis of {pair.reference.name} holds channels. Pass channel_axis."
            )
        return {"grey": values_of(pair, metrics, settings)}
    parts = pair.split(pair.channel_axis)
    labels = pair.channel_labels or map(str, range(len(parts)))
    return {label: values_of(part, metrics, settings) for label, part in zip(labels, parts, strict=True)}


def _per_slice(pair: Pair, metrics: Sequence[AnyMetric], settings: Settings) -> list[Values]:
    spatial = [axis for axis in range(len(pair.shape)) if axis != pair.channel_axis]
    stacked = [axis for axis in spatial[:-2] if pair.shape[axis] > 1]
    return [values_of(part, metrics, settings) for part in (pair.split(stacked[0]) if stacked else [pair])]
