"""ERGAS, the error of each band relative to that band's mean."""

from __future__ import annotations

from typing import Any, NamedTuple, Unpack

import numpy as np

from imgmetrics._core import elementwise
from imgmetrics._core.block import Block
from imgmetrics._core.metric import Layout, Metric
from imgmetrics._core.options import ImageLike
from imgmetrics._core.source import as_whole
from imgmetrics._core.text import setting
from imgmetrics._engine.flatten import flatten
from imgmetrics._engine.groups import unpack
from imgmetrics._engine.moments.plain import MOMENTS
from imgmetrics._engine.reduce import PacksItself
from imgmetrics._inputs.keywords import with_shared_parameters
from imgmetrics._inputs.options import Options, check_positive
from imgmetrics._scoring.measure import measure


class BandSums(NamedTuple):
    """The number of all samples that count, and then three sums with one value for each band."""

    samples: Any
    band_samples: Any
    squared_error: Any
    reference: Any


class ERGAS(Metric[BandSums], PacksItself):
    label, better = "ERGAS", "lower"
    formula = "{method}"
    undefined_when = "a band of the reference has a mean of zero, or no sample that counts"
    reads, is_elementwise = "pixels", True
    pools = False  # the images of a data set need not have the same bands
    options = ("ratio",)
    ratio: float = 4

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        check_positive("ratio", self.ratio)

    def update(self, block: Block) -> BandSums:
        state: BandSums = unpack(_band_sums(block, 1))[0]
        return state

    def update_groups(self, block: Block) -> BandSums:
        return _band_sums(block, block.label_count or block.stored.reference.shape[0])

    def merge(self, first: BandSums, second: BandSums) -> BandSums:
        return BandSums._make(map(np.add, first, second))

    def compute(self, state: BandSums) -> Any:
        samples, squared_error, reference = map(np.asarray, state[1:])
        rmse = np.sqrt(elementwise.ratio(squared_error, samples))
        relative = elementwise.ratio(rmse, elementwise.ratio(reference, samples))
        return 100 / float(self.ratio) * np.sqrt(np.mean(np.square(relative), axis=-1))

    def describe(self, state: BandSums, layout: Layout) -> str:
        return f"100 / {setting(self.ratio)} × the root mean square over bands of RMSE / the reference's mean"


def _band_sums(block: Block, groups: int) -> BandSums:
    """Take the moments of a block, with each band of each group as a group of its own."""
    stored, bands = block.stored, block.stored.reference.shape[-1]
    if stored.labels is None:
        rows = stored.map(lambda source: as_whole(source).reshape(groups, -1, bands).transpose(0, 2, 1))
        by_band = Block(rows.map(lambda source: flatten(as_whole(source)).reshape(groups * bands, -1)))
    else:
        labels = as_whole(stored.labels).astype(np.intp) * bands + np.arange(bands)
        flat = stored._replace(labels=labels).map(lambda source: flatten(as_whole(source)))
        by_band = Block(flat, label_count=groups * bands)
    moments = MOMENTS.update_groups(by_band)
    sums = moments.samples, moments.squared_sum, moments.origin * moments.samples + moments.offset_sum
    samples, squared_error, reference = (each.reshape(groups, bands) for each in sums)
    return BandSums(samples.sum(axis=1), samples, squared_error, reference)


@with_shared_parameters
def ergas(
    reference: ImageLike, prediction: ImageLike, *, ratio: float = 4, **options: Unpack[Options]
) -> float:
    """Measure ERGAS: 100 / ratio × √(mean over bands of (RMSE / the reference's mean)²).

    The bands are the channels, and an image without channels is one band. Each band is measured over its
    own samples that count.

    Parameters
    ----------
    ratio : float, default 4
        The size of a coarse pixel over that of a fine one, as in torchmetrics: 4 if the prediction was
        enlarged four times. Where a paper writes 100 h / l, this is l / h.

    Returns
    -------
    float
        0 for a perfect match. NaN if a band of the reference has a mean of zero.

    References
    ----------
    Wald (2000), "Quality of high resolution synthesised images: is there a simple criterion?"

    Examples
    --------
    >>> ergas([[4, 8], [4, 8]], [[5, 6], [3, 10]], channel_axis=1)  # 100 / 4 × 1 / 4
    6.25
    """
    return measure(ERGAS, reference, prediction, options, ratio=ratio)
