"""Figures that put the errors in context, and rank nothing."""

from collections.abc import Callable

from imgmetrics.core.metric import Metric, Unit, ratio
from imgmetrics.engine.moments import MOMENTS, Moments
from imgmetrics.metrics.errors import root_mean_square


def unranked(
    key: str, label: str, formula: str, of: Callable[[Moments], float], unit: Unit = "none"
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


RMSE_MAE_RATIO = unranked(
    "rmse_mae_ratio",
    "RMSE / MAE",
    "1 for errors of one size, 1.25 for Gaussian noise",
    lambda moments: ratio(root_mean_square(moments), moments.absolute_sum / moments.samples),
)
REFERENCE = (
    unranked(
        "reference_mean",
        "Reference mean",
        "mean of the samples compared",
        lambda moments: moments.mean,
        "data",
    ),
    unranked(
        "reference_std",
        "Reference std",
        "standard deviation, with divisor N",
        lambda moments: moments.deviation,
        "data",
    ),
    unranked("reference_range", "Reference range", "max - min", lambda moments: moments.span, "data"),
)
