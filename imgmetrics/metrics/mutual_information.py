"""Normalised mutual information, from the joint histogram of two images."""

from __future__ import annotations

from typing import Any, Unpack

import numpy as np

from imgmetrics._core.advice import option
from imgmetrics._core.arrays import Array
from imgmetrics._core.block import Block
from imgmetrics._core.elementwise import ratio
from imgmetrics._core.errors import InputError
from imgmetrics._core.metric import Layout, Metric
from imgmetrics._core.options import ImageLike
from imgmetrics._core.source import whole
from imgmetrics._core.sources import Sources, sort_samples
from imgmetrics._engine.flatten import flatten, with_gaps_as_nan
from imgmetrics._engine.histogram import joint_histogram
from imgmetrics._engine.reduce import squares_of
from imgmetrics._inputs.keywords import with_shared_parameters
from imgmetrics._inputs.options import Options, check_count
from imgmetrics._scoring.measure import measure

_MOST_BINS = 4096  # whose joint histogram takes 134 MB


class NMI(Metric[tuple[float, float]]):
    """Its state is the sum of the two images' entropies, and their joint entropy."""

    label, better = "NMI", "higher"
    formula = "{method}"
    undefined_when = "both images are constant"
    reads, pools = "image", False  # the bins depend on the least and the greatest value of the whole image
    colour = "apart"  # all samples are treated alike, so it need not know which axis holds colour
    ignores_scale = True
    options = ("bins",)
    bins = 100

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        check_count("bins", self.bins, least=2)
        if self.bins > _MOST_BINS:
            raise InputError(
                option("bins") + f" must be at most {_MOST_BINS}, not {self.bins}, as the joint histogram "
                "has that number squared."
            )

    def update(self, block: Block) -> tuple[float, float]:
        counts = joint_histogram(*_counted_samples(block), int(self.bins), block.threads)
        return _entropy(counts.sum(axis=0)) + _entropy(counts.sum(axis=1)), _entropy(counts)

    def compute(self, state: tuple[float, float]) -> float:
        return ratio(*state)

    def describe(self, state: tuple[float, float], layout: Layout) -> str:
        return (
            f"sum of the two entropies / joint entropy, with {self.bins} bins from each image's minimum to "
            "its maximum"
        )


def _counted_samples(block: Block) -> tuple[Array, Array]:
    """List the real values that count on each side. They keep their types, which saves a copy."""
    first, second, mask = block.stored.read(whole(block.stored.reference.ndim))
    x, y = (flatten(with_gaps_as_nan(side)) for side in (first, second))
    if mask is None and squares_of(Sources(x, y), block.threads).samples == x.size:
        return x, y
    counts = sort_samples(x, y, None if mask is None else flatten(mask).view(np.uint8) != 0)[0]
    return x[counts], y[counts]


def _entropy(counts: Array) -> float:
    shares = counts[counts > 0] / counts.sum()
    return float(-np.sum(shares * np.log(shares)))


@with_shared_parameters
def nmi(reference: ImageLike, prediction: ImageLike, *, bins: int = 100, **options: Unpack[Options]) -> float:
    """Measure normalised mutual information: (H(x) + H(y)) / H(x, y), for the entropy H of a histogram.

    All samples that count go into one histogram, channels included, as in scikit-image. Complex values are
    compared by their magnitudes.

    Parameters
    ----------
    bins : int, default 100
        The number of equal bins from each image's own minimum to its maximum. It may be 2 to 4096.

    Returns
    -------
    float
        From 1 for independent images to 2 where each determines the other. NaN if both are constant.

    References
    ----------
    Studholme et al. (1999), Pattern Recognition 32, 71-86, doi:10.1016/S0031-3203(98)00091-0.

    Examples
    --------
    >>> nmi([0, 0, 1, 1], [9, 9, 5, 5]), nmi([0, 0, 1, 1], [9, 5, 9, 5])
    (2.0, 1.0)
    """
    return measure(NMI, reference, prediction, options, bins=bins)
