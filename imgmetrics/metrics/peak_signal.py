"""Peak signal-to-noise ratio."""

import math
from typing import Unpack

from imgmetrics.core.metric import Metric, Settings
from imgmetrics.core.statistic import Summary
from imgmetrics.engine.moments import SQUARES
from imgmetrics.inputs.options import ImageLike, Options
from imgmetrics.metrics.errors import mean_square
from imgmetrics.metrics.measure import measure


def _decibels(sums: Summary, settings: Settings) -> float:
    error = mean_square(sums)
    return 20 * math.log10(settings.data_range) - 10 * math.log10(error) if error else math.inf


PSNR = Metric(
    key="psnr",
    label="PSNR",
    unit="dB",
    better="higher",
    formula="10 log10(L² / MSE), with data range L = {data_range}",
    statistic=SQUARES,
    finish=_decibels,
    needs="data_range",
)


def psnr(
    reference: ImageLike,
    prediction: ImageLike,
    *,
    data_range: float | None = None,
    **options: Unpack[Options],
) -> float:
    """Measure the peak signal-to-noise ratio, 10 log10(data_range² / MSE), in dB.

    Parameters
    ----------
    reference, prediction, **options
        As for `mse`.
    data_range : float, optional
        In the units that are compared. By default it comes from the reference: 255 for uint8, 65535 for
        full-range uint16, 1 for floats from 0 to 1, otherwise max - min. `compare` reports the choice.

    Returns
    -------
    float
        Infinity for identical images.

    Examples
    --------
    >>> psnr([0, 100], [1, 99], data_range=100)
    40.0
    """
    return measure(PSNR, reference, prediction, options, data_range=data_range)
