"""The relative mean squared error, by which renderers are compared."""

from __future__ import annotations

from typing import Unpack

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._core.options import ImageLike
from imgmetrics._engine import backend
from imgmetrics._inputs.keywords import with_shared_parameters
from imgmetrics._inputs.options import Options
from imgmetrics._scoring.measure import measure
from imgmetrics.metrics._means import MeanMetric

_FLOOR = 0.01


class RelativeMSE(MeanMetric):
    key, label, better = "relative_mse", "Relative MSE", "lower"
    formula = f"mean of the squared error / (reference² + {_FLOOR})"

    def scores(self, x: Array, y: Array) -> tuple[Array, bool]:
        return (np.abs(y - x) ** 2 / (np.abs(x) ** 2 + _FLOOR))[:, 0], True

    def kernel(self, x: np.dtype, y: np.dtype, masked: bool, channels: int) -> backend.Kernel | None:
        from imgmetrics._engine.mean_kernel import relative_squares

        return backend.kernel(relative_squares, x, y, masked, _FLOOR)


@with_shared_parameters
def relative_mse(reference: ImageLike, prediction: ImageLike, **options: Unpack[Options]) -> float:
    """Measure mean((prediction - reference)² / (reference² + 0.01)), in which highlights do not dominate.

    The constant assumes linear light in which a lit surface is near 1. Some papers use 0.001.

    References
    ----------
    Rousselle, Knaus and Zwicker (2011), "Adaptive sampling and reconstruction using greedy error
    minimization", doi:10.1145/2070781.2024193.

    Examples
    --------
    >>> round(relative_mse([0, 0.3], [0.1, 0.4]), 12)  # (0.01 / 0.01 + 0.01 / 0.1) / 2
    0.55
    """
    return measure(RelativeMSE, reference, prediction, options)
