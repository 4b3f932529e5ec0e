"""Formulas that pass for our metrics: other tools' definitions, and plain mistakes."""

import math
from collections.abc import Callable

from imgmetrics.core.metric import ratio
from imgmetrics.engine.moments import Moments
from imgmetrics.metrics.descriptive import unranked
from imgmetrics.metrics.errors import root_mean_square
from imgmetrics.metrics.fit import unexplained


def _rmse_over(denominator: Callable[[Moments], float]) -> Callable[[Moments], float]:
    return lambda moments: ratio(root_mean_square(moments), denominator(moments))


def _norm(moments: Moments) -> float:
    return moments.root_mean_square * math.sqrt(moments.samples)


def _after_scaling_the_reference(moments: Moments) -> float:
    energy = moments.samples * moments.root_mean_square**2
    along = moments.comoment + moments.mean * moments.error_sum  # the sum of x d
    across = moments.squared_sum - ratio(along * along, energy)
    return ratio(math.sqrt(max(across, 0.0) * energy), abs(energy + along))


LOOKALIKES = (
    unranked(
        "rmse_over_norm",
        "RMSE / ‖reference‖",
        "too small by √N, as it divides a mean by a sum; torchmetrics calls it l2",
        _rmse_over(_norm),
    ),
    unranked(
        "nrmse_std",
        "NRMSE (std)",
        "RMSE / the reference's standard deviation, as in torchmetrics and MATLAB's goodnessOfFit",
        _rmse_over(lambda moments: moments.deviation),
    ),
    unranked(
        "nrmse_sample_std",
        "NRMSE (sample std)",
        "RMSE / the reference's standard deviation with divisor N - 1, as in hydroGOF",
        _rmse_over(lambda moments: math.sqrt(ratio(moments.spread, moments.samples - 1))),
    ),
    unranked(
        "nrmse_max",
        "NRMSE (max)",
        "RMSE / the reference's maximum",
        _rmse_over(lambda moments: moments.maximum),
    ),
    unranked(
        "nrmse_scaled_reference",
        "NRMSE (scaled reference)",
        "Euclidean, after scaling the reference to fit, as in BART's nrmse -s",
        _after_scaling_the_reference,
    ),
    unranked(
        "nmse_variance",
        "NMSE (variance)",
        "MSE / the reference's variance, as in MATLAB's goodnessOfFit",
        unexplained,
    ),
    unranked(
        "nmse_db",
        "NMSE in dB",
        "10 log10(NMSE), or minus the signal-to-noise ratio",
        lambda moments: (
            20 * math.log10(ratio(root_mean_square(moments), moments.root_mean_square) or math.nan)
        ),
        "dB",
    ),
    unranked(
        "one_minus_nrmse_std",
        "1 - NRMSE (std)",
        "the fit that older releases of MATLAB's goodnessOfFit give",
        lambda moments: 1 - math.sqrt(unexplained(moments)),
    ),
    unranked(
        "squared_correlation",
        "Squared correlation",
        "Pearson's r², which unlike R² ignores gain and offset",
        lambda moments: moments.correlation**2,
    ),
    unranked(
        "sum_squared_error",
        "Sum of squared errors",
        "N × MSE: the sum in place of the mean",
        lambda moments: moments.squared_sum,
        "data squared",
    ),
    unranked(
        "root_sum_squared_error",
        "‖prediction - reference‖",
        "√N × RMSE: the sum in place of the mean",
        lambda moments: math.sqrt(moments.squared_sum),
        "data",
    ),
    unranked(
        "norm_over_count",
        "‖prediction - reference‖ / N",
        "RMSE / √N: the root taken before the mean",
        lambda moments: math.sqrt(moments.squared_sum) / moments.samples,
        "data",
    ),
    unranked(
        "sum_absolute_error",
        "Sum of absolute errors",
        "N × MAE: the sum in place of the mean",
        lambda moments: moments.absolute_sum,
        "data",
    ),
)
