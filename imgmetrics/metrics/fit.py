"""The share of the reference's variance that the prediction explains."""

from __future__ import annotations

from typing import Any, Unpack

from imgmetrics._core.advice import option
from imgmetrics._core.elementwise import maximum, ratio
from imgmetrics._core.errors import InputError
from imgmetrics._core.options import ImageLike
from imgmetrics._engine.moments.sums import Moments
from imgmetrics._inputs.keywords import with_shared_parameters
from imgmetrics._inputs.options import Options, check_count
from imgmetrics._scoring.measure import measure
from imgmetrics.metrics._kinds import PixelMetric


class R2(PixelMetric):
    label, better = "R²", "higher"
    formula = "1 - MSE / the reference's variance"
    undefined_when = "the reference is constant"

    def compute(self, state: Moments) -> Any:
        return 1 - ratio(state.squared_sum, state.m2)


class AdjustedR2(PixelMetric):
    label, better = "Adjusted R²", "higher"
    formula = "1 - (1 - R²)(N - 1) / (N - p - 1), with p = {predictors}"
    undefined_when = "the reference is constant, or has no more samples than predictors + 1"
    options = ("predictors",)

    def __init__(self, *, predictors: int | None = None, **naming: Any) -> None:
        if predictors is None:
            raise InputError(
                "adjusted_r2 needs the model's number of predictors. Pass " + option("predictors") + "."
            )
        check_count("predictors", predictors, least=0)
        super().__init__(**naming)
        self.predictors = int(predictors)

    def compute(self, state: Moments) -> Any:
        freedom = maximum(state.samples - self.predictors - 1, 0)
        return 1 - ratio(ratio(state.squared_sum, state.m2) * (state.samples - 1), freedom)


@with_shared_parameters
def r2(reference: ImageLike, prediction: ImageLike, **options: Unpack[Options]) -> float:
    """Measure the coefficient of determination over all samples: 1 - MSE / the reference's variance.

    Returns
    -------
    float
        1 at best, below 0 if the reference's mean would predict better, NaN for a constant reference.

    References
    ----------
    Kvålseth (1985), "Cautionary note about R²", doi:10.1080/00031305.1985.10479448, its first formula.

    Examples
    --------
    >>> r2([0, 2, 4], [1, 2, 3])  # 1 - 2 / 8
    0.75
    """
    return measure(R2, reference, prediction, options)


@with_shared_parameters
def adjusted_r2(
    reference: ImageLike,
    prediction: ImageLike,
    *,
    predictors: int,
    **options: Unpack[Options],
) -> float:
    """Measure R² with a penalty for the model's p predictors: 1 - (1 - R²)(N - 1) / (N - p - 1).

    Parameters
    ----------
    predictors : int
        Not counting the intercept. The result is NaN unless there are more than predictors + 1 samples.

    References
    ----------
    Ezekiel (1930), Methods of Correlation Analysis.

    Examples
    --------
    >>> adjusted_r2([0, 2, 4], [1, 2, 3], predictors=1)  # 1 - (2 / 8) * 2 / 1
    0.5
    """
    return measure(AdjustedR2, reference, prediction, options, predictors=predictors)
