"""Errors relative to the reference's own size."""

from __future__ import annotations

from typing import Any, Literal, Unpack

from imgmetrics._core.elementwise import ratio
from imgmetrics._core.metric import Direction
from imgmetrics._core.options import ImageLike
from imgmetrics._engine.moments.sums import Moments
from imgmetrics._inputs.keywords import with_shared_parameters
from imgmetrics._inputs.options import Options, check_choice
from imgmetrics._scoring.measure import measure
from imgmetrics.metrics._kinds import PixelMetric

Normalization = Literal["euclidean", "min-max", "mean"]


class Normalized(PixelMetric):
    better: Direction = "lower"

    def denominator(self, moments: Moments) -> Any:
        raise NotImplementedError

    def compute(self, state: Moments) -> Any:
        return ratio(state.rmse, self.denominator(state))


class NRMSEEuclidean(Normalized):
    key, label = "nrmse_euclidean", "NRMSE (euclidean)"
    formula = "RMSE / {denominator}, the reference's root mean square"
    undefined_when = "the reference's root mean square is zero"

    def denominator(self, moments: Moments) -> Any:
        return moments.root_mean_square


class NRMSEMinMax(Normalized):
    key, label = "nrmse_min_max", "NRMSE (min-max)"
    formula = "RMSE / {denominator}, the reference's max - min"
    undefined_when = "the reference's max - min is zero"

    def denominator(self, moments: Moments) -> Any:
        return moments.ptp


class NRMSEMean(Normalized):
    key, label = "nrmse_mean", "NRMSE (mean)"
    better = "nearer zero"  # the mean keeps its sign
    formula = "RMSE / {denominator}, the reference's mean"
    undefined_when = "the reference's mean is zero"

    def denominator(self, moments: Moments) -> Any:
        return moments.mean


NRMSE: dict[Normalization, type[Normalized]] = {
    "euclidean": NRMSEEuclidean,
    "min-max": NRMSEMinMax,
    "mean": NRMSEMean,
}


class NMSE(PixelMetric):
    label, better, formula = "NMSE", "lower", "NRMSE (euclidean) squared"
    undefined_when = NRMSEEuclidean.undefined_when

    def compute(self, state: Moments) -> Any:
        relative = ratio(state.rmse, state.root_mean_square)
        return relative * relative


@with_shared_parameters
def nrmse(
    reference: ImageLike,
    prediction: ImageLike,
    *,
    normalization: Normalization = "euclidean",
    **options: Unpack[Options],
) -> float:
    """Measure the RMSE as a fraction of the reference's size, which comes from its counted samples alone.

    Parameters
    ----------
    normalization : {"euclidean", "min-max", "mean"}, default "euclidean"
        What divides the RMSE: the root mean square, max - min, or the mean with its sign.

    Returns
    -------
    float
        Without a unit, and NaN if the denominator is zero.

    References
    ----------
    The three normalisations of scikit-image's `normalized_root_mse`, doi:10.7717/peerj.453.

    Examples
    --------
    >>> nrmse([1, 2, 3, 6], [2, 2, 1, 4], normalization="min-max")  # 1.5 / (6 - 1)
    0.3
    """
    check_choice("normalization", normalization, NRMSE)
    return measure(NRMSE[normalization], reference, prediction, options)


@with_shared_parameters
def nmse(reference: ImageLike, prediction: ImageLike, **options: Unpack[Options]) -> float:
    """Measure the error's energy over the reference's: ‖prediction - reference‖² / ‖reference‖².

    References
    ----------
    Zbontar et al. (2018), "fastMRI: an open dataset and benchmarks", arXiv:1811.08839.

    Examples
    --------
    >>> round(nmse([1, 2, 3, 6], [2, 2, 1, 4]), 12)  # 9 / 50
    0.18
    """
    return measure(NMSE, reference, prediction, options)
