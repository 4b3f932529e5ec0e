"""Formulas that pass for our metrics: other tools' definitions, and plain mistakes."""

import math
from collections.abc import Callable

from imgmetrics._core.elementwise import ratio
from imgmetrics._core.metric import Metric, Unit
from imgmetrics._engine.moments.plain import MOMENTS
from imgmetrics._engine.moments.sums import Moments


class Lookalike(Metric[Moments]):
    statistic = MOMENTS

    def __init__(
        self, key: str, label: str, formula: str, of: Callable[[Moments], float], unit: Unit = "none"
    ) -> None:
        self.key, self.label, self.formula, self.unit, self._of = key, label, formula, unit, of

    def compute(self, state: Moments) -> float:
        return self._of(state)


def _unexplained(moments: Moments) -> float:
    return ratio(moments.squared_sum, moments.m2)


def _rmse_over(denominator: Callable[[Moments], float]) -> Callable[[Moments], float]:
    return lambda moments: ratio(moments.rmse, denominator(moments))


def _norm(moments: Moments) -> float:
    return float(moments.root_mean_square * math.sqrt(moments.samples))


def _after_scaling_the_reference(moments: Moments) -> float:
    energy = moments.samples * moments.root_mean_square**2
    along = moments.comoment + moments.mean * moments.error_sum  # the sum of x d
    across = moments.squared_sum - ratio(along * along, energy)
    return ratio(math.sqrt(max(across, 0.0) * energy), abs(energy + along))


LOOKALIKES = (
    Lookalike(
        "rmse_over_norm",
        "RMSE / ‖reference‖",
        "too small by √N, as it divides a mean by a sum; torchmetrics calls it l2",
        _rmse_over(_norm),
    ),
    Lookalike(
        "nrmse_std",
        "NRMSE (std)",
        "RMSE / the reference's standard deviation, as in torchmetrics and MATLAB's goodnessOfFit",
        _rmse_over(lambda moments: moments.std),
    ),
    Lookalike(
        "nrmse_sample_std",
        "NRMSE (sample std)",
        "RMSE / the reference's standard deviation with divisor N - 1, as in hydroGOF",
        _rmse_over(lambda moments: math.sqrt(ratio(moments.m2, moments.samples - 1))),
    ),
    Lookalike(
        "nrmse_max",
        "NRMSE (max)",
        "RMSE / the reference's maximum",
        _rmse_over(lambda moments: moments.maximum),
    ),
    Lookalike(
        "nrmse_scaled_reference",
        "NRMSE (scaled reference)",
        "Euclidean, after scaling the reference to fit, as in BART's nrmse -s",
        _after_scaling_the_reference,
    ),
    Lookalike(
        "nmse_variance",
        "NMSE (variance)",
        "MSE / the reference's variance, as in MATLAB's goodnessOfFit",
        _unexplained,
    ),
    Lookalike(
        "nmse_db",
        "NMSE in dB",
        "10 log10(NMSE), or minus the signal-to-noise ratio",
        lambda moments: 20 * math.log10(ratio(moments.rmse, moments.root_mean_square) or math.nan),
        "dB",
    ),
    Lookalike(
        "one_minus_nrmse_std",
        "1 - NRMSE (std)",
        "the fit that older releases of MATLAB's goodnessOfFit give",
        lambda moments: 1 - math.sqrt(_unexplained(moments)),
    ),
    Lookalike(
        "squared_correlation",
        "Squared correlation",
        "Pearson's r², which unlike R² ignores gain and offset",
        lambda moments: moments.correlation**2,
    ),
    Lookalike(
        "sum_squared_error",
        "Sum of squared errors",
        "N × MSE: the sum in place of the mean",
        lambda moments: moments.squared_sum,
        "data squared",
    ),
    Lookalike(
        "root_sum_squared_error",
        "‖prediction - reference‖",
        "√N × RMSE: the sum in place of the mean",
        lambda moments: math.sqrt(moments.squared_sum),
        "data",
    ),
    Lookalike(
        "norm_over_count",
        "‖prediction - reference‖ / N",
        "RMSE / √N: the root taken before the mean",
        lambda moments: math.sqrt(moments.squared_sum) / moments.samples,
        "data",
    ),
    Lookalike(
        "sum_absolute_error",
        "Sum of absolute errors",
        "N × MAE: the sum in place of the mean",
        lambda moments: moments.absolute_sum,
        "data",
    ),
)
