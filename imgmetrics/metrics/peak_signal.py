"""Peak signal-to-noise ratio."""

from __future__ import annotations

import math
from typing import Any, Unpack

from imgmetrics._core.block import Block
from imgmetrics._core.elementwise import log10, where
from imgmetrics._core.metric import AnyMetric, Layout
from imgmetrics._core.options import ImageLike
from imgmetrics._engine.moments.plain import SQUARES
from imgmetrics._engine.moments.sums import Moments, Squares
from imgmetrics._inputs.keywords import with_shared_parameters
from imgmetrics._inputs.options import Options
from imgmetrics._scoring.measure import measure
from imgmetrics.metrics._kinds import PixelMetric


def decibels(peak: Any, mean_square: Any) -> Any:
    return where(mean_square == 0, math.inf, 20 * log10(peak) - 10 * log10(mean_square))


class PSNR(PixelMetric):
    label, unit, better = "PSNR", "dB", "higher"
    formula = "10 log10(L² / MSE), with data range L = {data_range}"
    statistic: AnyMetric | None = SQUARES
    needs_range, options = True, ("saturate",)

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        if self.saturate:  # its squares are then not those of the other metrics
            self.statistic, self.formula = None, self.formula + ", {method}"

    def update(self, block: Block) -> Squares:
        return SQUARES.update(block)

    def update_groups(self, block: Block) -> Squares:
        return SQUARES.update_groups(block)

    def describe(self, state: Squares, layout: Layout) -> str:
        return "clamped to the data range" if self.saturate else ""

    def compute(self, state: Squares) -> Any:
        return decibels(self.data_range, state.squared_sum / state.samples)


class SIPSNR(PixelMetric):
    key, label, unit, better = "si_psnr", "SI-PSNR", "dB", "higher"
    formula = "PSNR after the best gain and offset, with L = max - min"
    undefined_when = "one of the images is constant"

    def compute(self, state: Moments) -> Any:
        fitted = decibels(state.ptp, state.unfitted_sum / state.samples)
        return where((state.ptp > 0) & state.prediction_varies, fitted, math.nan)


@with_shared_parameters
def psnr(
    reference: ImageLike,
    prediction: ImageLike,
    *,
    saturate: bool | None = None,
    **options: Unpack[Options],
) -> float:
    """Measure the peak signal-to-noise ratio, 10 log10(data_range² / MSE), in dB.

    Returns
    -------
    float
        Infinity for identical images.

    References
    ----------
    Wang and Bovik (2009), "Mean squared error: love it or leave it?", doi:10.1109/MSP.2008.930649.

    Examples
    --------
    >>> psnr([0, 100], [1, 99], data_range=100)
    40.0
    """
    return measure(PSNR, reference, prediction, options, saturate=saturate)


@with_shared_parameters
def si_psnr(reference: ImageLike, prediction: ImageLike, **options: Unpack[Options]) -> float:
    """Measure scale-invariant PSNR: after fitting the prediction's gain and offset, with a peak of max - min.

    Returns
    -------
    float
        In dB. NaN if either image is constant.

    References
    ----------
    Weigert et al. (2018), "Content-aware image restoration", doi:10.1038/s41592-018-0216-7, as CAREamics
    computes it.

    Examples
    --------
    >>> round(si_psnr([1, 2, 3, 6], [2, 2, 1, 4]), 6)
    11.923938
    """
    return measure(SIPSNR, reference, prediction, options)
