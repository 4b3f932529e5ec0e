"""Recompute results with scikit-image, and verify the identities that tie them together."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._core.block import Block
from imgmetrics._core.elementwise import ratio
from imgmetrics._core.errors import CrossCheckError
from imgmetrics._core.metric import AnyMetric
from imgmetrics._core.source import as_whole
from imgmetrics._core.text import number
from imgmetrics._engine.flatten import with_gaps_as_nan
from imgmetrics._engine.reduce import indexed_parts
from imgmetrics._engine.samples import real
from imgmetrics._inputs.pair import Pair
from imgmetrics._scoring.layout import layout_of
from imgmetrics._scoring.score import score
from imgmetrics.metrics.errors import MSE, RMSE
from imgmetrics.metrics.normalized import NRMSE, Normalized
from imgmetrics.metrics.peak_signal import PSNR
from imgmetrics.metrics.structural import SSIM

CHECKED: tuple[AnyMetric, ...] = (MSE(), RMSE(), *(kind() for kind in NRMSE.values()), PSNR())
TOLERANCE, WINDOW_TOLERANCE = 1e-9, 1e-6
_ROUNDING = 1e-14  # of the data's magnitude: what float64 sums can lose where terms cancel


@dataclass(frozen=True, slots=True)
class Check:
    """One of our values beside what it should equal. `difference` and `tolerance` are relative."""

    name: str
    against: str
    value: float
    expected: float
    difference: float
    tolerance: float


def cross_check_of(
    pair: Pair, metrics: Sequence[AnyMetric], values: Mapping[str, float], denominators: Mapping[str, float]
) -> tuple[list[Check], list[str]]:
    """Check the values that a comparison reports. Also return the keys that cannot be checked."""
    kinds = set(map(type, CHECKED))
    ours = {
        metric.key: values[metric.key]
        for metric in metrics
        if type(metric) in kinds and metric.key == type(metric).key and not metric.saturate
    }
    needed = {key: found[0] for key, found in score(pair, CHECKED).values.items()}
    divisors = {each.key: each.denominator(pair.moments) for each in CHECKED if isinstance(each, Normalized)}
    samples = Block(pair.sources.map(lambda source: as_whole(source).ravel()), is_flat=True)
    checks = cross_check(
        needed | ours,
        divisors | dict(denominators),
        samples.reference,
        samples.prediction,
        pair.data_range.value,
    )
    checked = set(ours)
    for metric in metrics:
        if type(metric) is SSIM and (check := _check_ssim(pair, metric, values[metric.key])):
            checks.append(check)
            checked.add(metric.key)
    return checks, [key for key in values if key not in checked]


def cross_check(
    values: Mapping[str, float],
    denominators: Mapping[str, float],
    reference: Array,
    prediction: Array,
    data_range: float,
) -> list[Check]:
    """Check the `CHECKED` metrics against the counted samples, raising `CrossCheckError` unless all agree."""
    with np.errstate(all="ignore"):
        checks = [
            *_against_scikit_image(values, reference, prediction, data_range),
            *_identities(values, denominators),
        ]
    return _agreeing(checks)


def _agreeing(checks: list[Check]) -> list[Check]:
    """Return the checks, or raise `CrossCheckError` if any of them fails."""
    failures = [
        f"{check.name} is {number(check.value, 12)} but {check.against} is {number(check.expected, 12)}"
        for check in checks
        if not check.difference <= check.tolerance
    ]
    if failures:
        raise CrossCheckError(f"The cross-check failed, so do not use these numbers: {'; '.join(failures)}.")
    return checks


def _against_scikit_image(
    values: Mapping[str, float], reference: Array, prediction: Array, data_range: float
) -> Iterator[Check]:
    from skimage import metrics as peer  # slow to import

    magnitude = math.sqrt(np.mean(np.abs(reference) ** 2))
    tolerance = TOLERANCE
    if np.iscomplexobj(reference):
        # scikit-image refuses complex input: give it real arrays with the same magnitudes and error sizes.
        errors = np.abs(prediction - reference)
        reference = np.abs(reference)
        prediction = reference + errors
        tolerance += _ROUNDING * magnitude / (errors.max() or math.inf)
    expected = peer.mean_squared_error(reference, prediction)
    yield _check(MSE.label, "skimage mean_squared_error", values[MSE.key], expected, tolerance)
    for normalization, metric in NRMSE.items():
        expected = peer.normalized_root_mse(reference, prediction, normalization=normalization)
        allowed = tolerance
        if normalization == "mean":
            cancellation = _ROUNDING * magnitude / abs(reference.mean())
            allowed += cancellation
            if cancellation >= 1 and math.isnan(values[metric.key]):  # both means are rounding error
                expected = math.nan
        # Where the denominator is zero, scikit-image gives infinity or NaN and we give NaN.
        expected = expected if math.isfinite(expected) else math.nan
        yield _check(metric.label, "skimage normalized_root_mse", values[metric.key], expected, allowed)
    if math.isnan(data_range):
        return
    expected = peer.peak_signal_noise_ratio(reference, prediction, data_range=data_range)
    yield _check(
        PSNR.label, "skimage peak_signal_noise_ratio", values[PSNR.key], expected, tolerance, floor=1.0
    )


def _identities(values: Mapping[str, float], denominators: Mapping[str, float]) -> Iterator[Check]:
    rmse = values[RMSE.key]
    yield _check("RMSE²", MSE.label, rmse * rmse, values[MSE.key])
    for metric in NRMSE.values():
        denominator = denominators[metric.key]
        product = values[metric.key] * denominator
        yield _check(f"{metric.label} × denominator", RMSE.label, product, rmse if denominator else math.nan)


def _check(
    name: str, against: str, value: float, expected: float, tolerance: float = TOLERANCE, floor: float = 0.0
) -> Check:
    """Compare two values; `floor` keeps a logarithm near zero from making rounding look large."""
    expected = float(expected)
    if value == expected or (math.isnan(value) and math.isnan(expected)):
        return Check(name, against, value, expected, 0.0, TOLERANCE)
    difference = (
        abs(value - expected) / max(abs(value), abs(expected), floor) if math.isfinite(value) else math.nan
    )
    return Check(name, against, value, expected, difference, float(tolerance))


def _check_ssim(pair: Pair, metric: SSIM, value: float) -> Check | None:
    """Check an SSIM, or return None for a variant that scikit-image does not have."""
    from scipy import ndimage
    from skimage import metrics as peer

    window, size = metric.window, 2 * metric.halo + 1
    if (
        window in ("matlab", "padded")
        or metric.downsample
        or metric.saturate
        or (window == "gaussian" and size != 11)
    ):
        return None
    axes = layout_of(pair, metric).axes
    data_range, inner = pair.data_range, (slice(size // 2, -(size // 2)),) * len(axes)
    total, count, magnitude = 0.0, 0, 0.0
    for _, part in indexed_parts(pair.sources, axes, 1):
        x, y = (
            real(with_gaps_as_nan(as_whole(side))) - data_range.black
            for side in (part.reference, part.prediction)
        )
        is_missing = ~(np.isfinite(x) & np.isfinite(y))
        x[is_missing] = y[is_missing] = 0
        scores = peer.structural_similarity(
            x,
            y,
            win_size=size,
            data_range=data_range.value,
            gaussian_weights=window == "gaussian",
            use_sample_covariance=window == "box",
            full=True,
        )[1]
        counts = ~ndimage.maximum_filter(is_missing, size) if is_missing.any() else np.ones(x.shape, bool)
        if part.mask is not None:
            counts &= as_whole(part.mask).view(np.uint8) != 0
        kept = scores[inner][counts[inner]]
        total, count, magnitude = total + kept.sum(), count + kept.size, max(magnitude, np.abs(x).max())
    # scikit-image subtracts squares, which loses digits under an offset.
    tolerance = WINDOW_TOLERANCE + _ROUNDING * (magnitude / (0.03 * data_range.value)) ** 2
    check = _check(
        metric.label, "skimage structural_similarity", value, ratio(total, count), float(tolerance), floor=1.0
    )
    return _agreeing([check])[0]
