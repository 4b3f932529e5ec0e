"""Errors in the reference's own units."""

from __future__ import annotations

from typing import Any, Unpack

from imgmetrics._core.elementwise import sqrt
from imgmetrics._core.options import ImageLike
from imgmetrics._engine.moments.plain import SQUARES
from imgmetrics._engine.moments.sums import Moments, Squares
from imgmetrics._inputs.keywords import with_shared_parameters
from imgmetrics._inputs.options import Options
from imgmetrics._scoring.measure import measure
from imgmetrics.metrics._kinds import PixelMetric


class MSE(PixelMetric):
    label, unit, better = "MSE", "data squared", "lower"
    formula = "mean of the squared errors"
    statistic = SQUARES

    def compute(self, state: Squares) -> Any:
        return state.squared_sum / state.samples


class RMSE(PixelMetric):
    label, unit, better = "RMSE", "data", "lower"
    formula = "square root of the MSE"
    statistic = SQUARES

    def compute(self, state: Squares) -> Any:
        return sqrt(state.squared_sum / state.samples)


class MAE(PixelMetric):
    label, unit, better = "MAE", "data", "lower"
    formula = "mean of the absolute errors"

    def compute(self, state: Moments) -> Any:
        return state.absolute_sum / state.samples


class MaxError(PixelMetric):
    label, unit, better = "Max error", "data", "lower"
    formula = "largest absolute error"
    reports_largest = True  # a mean of maxima would be smaller than an error that is there

    def compute(self, state: Moments) -> Any:
        return state.max_error


class Bias(PixelMetric):
    label, unit, better = "Bias", "data", "nearer zero"
    formula = "mean of prediction - reference"

    def compute(self, state: Moments) -> Any:
        return state.bias


@with_shared_parameters
def mse(reference: ImageLike, prediction: ImageLike, **options: Unpack[Options]) -> float:
    """Measure the mean squared error, mean((prediction - reference)²), in the reference's units squared.

    References
    ----------
    Wang and Bovik (2009), "Mean squared error: love it or leave it?", doi:10.1109/MSP.2008.930649.

    Examples
    --------
    >>> mse([1, 2, 3, 6], [2, 2, 1, 4])  # (1 + 0 + 4 + 4) / 4
    2.25
    """
    return measure(MSE, reference, prediction, options)


@with_shared_parameters
def rmse(reference: ImageLike, prediction: ImageLike, **options: Unpack[Options]) -> float:
    """Measure the root mean squared error, √mean((prediction - reference)²), in the reference's units.

    References
    ----------
    Willmott and Matsuura (2005), Climate Research 30, 79-82, doi:10.3354/cr030079.

    Examples
    --------
    >>> rmse([1, 2, 3, 6], [2, 2, 1, 4])
    1.5
    """
    return measure(RMSE, reference, prediction, options)


@with_shared_parameters
def mae(reference: ImageLike, prediction: ImageLike, **options: Unpack[Options]) -> float:
    """Measure the mean absolute error, mean(|prediction - reference|), in the reference's units.

    References
    ----------
    Willmott and Matsuura (2005), Climate Research 30, 79-82, doi:10.3354/cr030079.

    Examples
    --------
    >>> mae([1, 2, 3, 6], [2, 2, 1, 4])  # (1 + 0 + 2 + 2) / 4
    1.25
    """
    return measure(MAE, reference, prediction, options)


@with_shared_parameters
def max_error(reference: ImageLike, prediction: ImageLike, **options: Unpack[Options]) -> float:
    """Measure the largest absolute error, max(|prediction - reference|), in the reference's units.

    References
    ----------
    The Chebyshev distance; `max_error` in scikit-learn, and PAE in ImageMagick.

    Examples
    --------
    >>> max_error([1, 2, 3, 6], [2, 2, 1, 4])
    2.0
    """
    return measure(MaxError, reference, prediction, options)
