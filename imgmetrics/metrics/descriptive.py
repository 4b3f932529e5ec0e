"""Figures that put the errors in context, and rank nothing."""

from collections.abc import Callable

from imgmetrics.core.metric import Metric, Unit, ratio
from imgmetrics.engine.moments import MOMENTS, Moments
from imgmetrics.metrics.errors import root_mean_square


def _declare(
    key: str, label: str, unit: Unit, formula: str, of: Callable[[Moments], float]
) -> Metric[Moments]:
    return Metric(
        key=key,
        label=label,
        unit=unit,
        better=None,
        formula=formula,
        statistic=MOMENTS,
        finish=lambda moments, _: of(moments),
    )


RMSE_MAE_RATIO = _declare(
    "rmse_mae_ratio",
    "RMSE / MAE",
    "none",
    "1 for errors of one size, 1.25 for Gaussian noise",
    lambda moments: ratio(root_mean_square(moments), moments.absolute_sum / moments.samples),
)
REFERENCE = (
    _declare(
        "reference_mean",
        "Reference mean",
        "data",
        "mean of the samples compared",
        lambda moments: moments.mean,
    ),
    _declare(
        "reference_std",
        "Reference std",
        "data",
        "standard deviation, with divisor N",
        lambda moments: moments.deviation,
    ),
    _declare("reference_range", "Reference range", "data", "max - min", lambda moments: moments.span),
)
