"""Figures that put the errors in context, and rank nothing."""

from typing import Any

from imgmetrics._core.elementwise import ratio
from imgmetrics._engine.moments.sums import Moments
from imgmetrics.metrics._kinds import PixelMetric


class RmseMaeRatio(PixelMetric):
    label, formula = "RMSE / MAE", "1 for errors of one size, 1.25 for Gaussian noise"

    def compute(self, state: Moments) -> Any:
        return ratio(state.rmse, state.absolute_sum / state.samples)


class ReferenceMean(PixelMetric):
    label, unit, formula = "Reference mean", "data", "mean of the samples compared"

    def compute(self, state: Moments) -> Any:
        return state.mean


class ReferenceStd(PixelMetric):
    label, unit, formula = "Reference std", "data", "standard deviation, with divisor N"

    def compute(self, state: Moments) -> Any:
        return state.std


class ReferenceRange(PixelMetric):
    label, unit, formula = "Reference range", "data", "max - min"

    def compute(self, state: Moments) -> Any:
        return state.ptp
