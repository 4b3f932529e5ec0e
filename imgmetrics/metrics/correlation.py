"""Pearson's correlation."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, Unpack

from imgmetrics._core.block import Block
from imgmetrics._core.elementwise import maximum, minimum, ratio, sqrt, where
from imgmetrics._core.metric import Metric
from imgmetrics._core.options import ImageLike
from imgmetrics._engine.moments.plain import MOMENTS
from imgmetrics._engine.moments.sums import Moments
from imgmetrics._inputs.keywords import with_shared_parameters
from imgmetrics._inputs.options import Options
from imgmetrics._scoring.measure import measure


class Covariance(NamedTuple):
    """Sums of products about the means of the reference x and the prediction y."""

    samples: Any
    x_mean: Any
    y_mean: Any
    xx: Any
    yy: Any
    xy: Any


class Pearson(Metric[Covariance]):
    label, better = "Pearson's r", "higher"
    formula = "covariance of the images / the product of their standard deviations"
    undefined_when = "one of the images is constant"
    is_elementwise = stays_on_device = ignores_scale = True

    def update(self, block: Block) -> Covariance:
        return _covariance(MOMENTS.update, block)

    def update_groups(self, block: Block) -> Covariance:
        return _covariance(MOMENTS.update_groups, block)

    def merge(self, first: Covariance, second: Covariance) -> Covariance:
        samples = first.samples + second.samples
        share = second.samples / maximum(samples, 1)
        x_gap, y_gap, weight = (
            second.x_mean - first.x_mean,
            second.y_mean - first.y_mean,
            first.samples * share,
        )
        return Covariance(
            samples,
            first.x_mean + share * x_gap,
            first.y_mean + share * y_gap,
            first.xx + second.xx + weight * x_gap * x_gap,
            first.yy + second.yy + weight * y_gap * y_gap,
            first.xy + second.xy + weight * x_gap * y_gap,
        )

    def compute(self, state: Covariance) -> Any:
        correlation = ratio(state.xy, sqrt(state.xx) * sqrt(state.yy))
        return minimum(maximum(correlation, -1.0), 1.0)  # against rounding


def _covariance(moments_of: Callable[[Block], Moments], block: Block) -> Covariance:
    """Take the moments of each side, as those of the errors lose digits under a large gain or offset."""
    stored = block.stored
    x, y = (
        moments_of(Block(sides, is_flat=True, label_count=block.label_count))
        for sides in (stored, stored.swapped())
    )
    x_mean, y_mean = (side.origin + side.offset_sum / maximum(side.samples, 1) for side in (x, y))
    return Covariance(
        x.samples, x_mean, y_mean, x.m2, y.m2, where(x.m2 < y.m2, x.m2 + x.comoment, y.m2 + y.comoment)
    )


@with_shared_parameters
def pearson(reference: ImageLike, prediction: ImageLike, **options: Unpack[Options]) -> float:
    """Measure Pearson's r over all samples: cov(reference, prediction) / (std(reference) std(prediction)).

    Returns
    -------
    float
        From -1 to 1, whatever the prediction's gain and offset. NaN if either image is constant.

    References
    ----------
    Pearson (1895), Proceedings of the Royal Society of London 58, 240-242, doi:10.1098/rspl.1895.0041.

    Examples
    --------
    >>> round(pearson([1, 2, 3], [1, 3, 2]), 12)
    0.5
    """
    return measure(Pearson, reference, prediction, options)
