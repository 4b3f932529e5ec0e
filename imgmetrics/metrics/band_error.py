"""ERGAS, the error of each band relative to that band's mean."""

from __future__ import annotations

from typing import Any, NamedTuple, Unpack

import numpy as np

from imgmetrics._core import elementwise
from imgmetrics._core.advice import option
from imgmetrics._core.block import Block
from imgmetrics._core.finding import Finding
from imgmetrics._core.metric import Layout, Metric
from imgmetrics._core.options import ImageLike
from imgmetrics._core.source import Source, along, as_whole
from imgmetrics._core.text import setting
from imgmetrics._engine.flatten import flatten
from imgmetrics._engine.groups import unpack
from imgmetrics._engine.moments.plain import MOMENTS
from imgmetrics._engine.reduce import PacksItself
from imgmetrics._inputs.keywords import with_shared_parameters
from imgmetrics._inputs.options import Options, check_positive
from imgmetrics._scoring.measure import measure

_LONG_BAND = 1 << 16  # samples, whose copy costs more than a call of their own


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
        return (
            f"100 / {setting(self.ratio)} × the root mean square over bands of RMSE / the reference's mean, "
            f"for coarse pixels {setting(self.ratio)} times as wide as fine ones"
        )

    def findings(self, state: BandSums) -> tuple[Finding, ...]:
        if self.ratio >= 1:
            return ()
        message = (
            f"ERGAS divides by its ratio, so {setting(self.ratio)} means that the prediction has larger "
            f"pixels than its input. If it was enlarged {setting(1 / self.ratio)} times, the score is "
            f"{setting(1 / self.ratio / self.ratio)} times too high: pass "
            + option("ratio", 1 / self.ratio)
            + "."
        )
        return (Finding("ratio-below-one", "warning", message),)


def _band_sums(block: Block, groups: int) -> BandSums:
    """Take the moments of a block, with each band of each group as a group of its own."""
    stored, bands = block.stored, block.stored.reference.shape[-1]
    if stored.labels is None:
        rows = stored.map(lambda source: as_whole(source).reshape(groups, -1, bands).transpose(0, 2, 1))
        first = as_whole(rows.reference)[:, 0]
        # Long bands that are each contiguous are read where they lie, which saves a copy.
        is_planar = first.flags.c_contiguous and first.size >= _LONG_BAND
        parts = [rows.within(along(1, slice(at, at + 1), 3)) for at in range(bands)] if is_planar else [rows]
        blocks = [Block(part.map(_with_a_row_for_each_band)) for part in parts]
    else:
        labels = as_whole(stored.labels).astype(np.intp) * bands + np.arange(bands)
        flat = stored._replace(labels=labels).map(lambda source: flatten(as_whole(source)))
        blocks = [Block(flat, label_count=groups * bands)]
    sums = [
        (each.samples, each.squared_sum, each.origin * each.samples + each.offset_sum)
        for each in map(MOMENTS.update_groups, blocks)
    ]
    samples, squared_error, reference = (
        np.stack(each, axis=-1).reshape(groups, bands) for each in zip(*sums, strict=True)
    )
    return BandSums(samples.sum(axis=1), samples, squared_error, reference)


def _with_a_row_for_each_band(source: Source) -> Source:
    return flatten(as_whole(source)).reshape(-1, source.shape[-1])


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
        The width of a coarse pixel over that of a fine one, as in torchmetrics: 4, and not 0.25, if the
        prediction was enlarged four times. Where a paper writes 100 h / l, this is l / h. Passing 0.25 for
        4 gives 16 times the score.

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
