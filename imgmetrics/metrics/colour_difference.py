"""The CIEDE2000 colour difference."""

from __future__ import annotations

from typing import Any, Unpack

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._core.block import Block, Mean
from imgmetrics._core.metric import Layout, Metric
from imgmetrics._core.options import ImageLike
from imgmetrics._engine.samples import real
from imgmetrics._inputs.keywords import with_shared_parameters
from imgmetrics._inputs.options import Options
from imgmetrics._scoring.measure import measure
from imgmetrics.metrics._pictures import as_rgb, check_within_range

_AT_ONCE = 22_000  # pixels, for which the formula's many temporary arrays stay in cache


class DeltaE(Metric[Mean]):
    label, better = "CIEDE2000", "lower"
    formula, undefined_when = "{method}, with data range L = {data_range}", "no pixel counts"
    reads, light, needs_range, has_map = "pixels", "sRGB", True, True
    most_threads = 6

    def update(self, block: Block) -> Mean:
        check_within_range(real(block.reference) / self.data_range, self.data_range, self.label)
        differences = self.map_of(block)
        return Mean(differences.size, float(differences.sum()))

    def map_of(self, block: Block) -> Array:
        from skimage import color  # slow to import

        *shape, channels = block.reference.shape
        x, y = (as_rgb(real(side).reshape(-1, channels)) for side in (block.reference, block.prediction))
        differences = np.empty(len(x))
        for part in (slice(start, start + _AT_ONCE) for start in range(0, len(x), _AT_ONCE)):
            # With channels first in memory, each step of the formula reads one contiguous run.
            first, second = (color.rgb2lab(side[part] / self.data_range).T.copy() for side in (x, y))
            differences[part] = color.deltaE_ciede2000(first, second, channel_axis=0)
        return differences.reshape(shape)

    def compute(self, state: Mean) -> Any:
        return state.value

    def describe(self, state: Mean, layout: Layout) -> str:
        return "mean colour difference of the pixels, from sRGB under D65"


@with_shared_parameters
def delta_e(reference: ImageLike, prediction: ImageLike, **options: Unpack[Options]) -> float:
    """Measure the mean CIEDE2000 colour difference between the pixels of two sRGB pictures.

    About 1 is the least that a viewer notices side by side. Grey counts as three equal channels.

    References
    ----------
    Sharma, Wu and Dalal (2005), "The CIEDE2000 color-difference formula", doi:10.1002/col.20070, as
    scikit-image computes it.

    Examples
    --------
    >>> round(delta_e(np.ones((2, 2, 3)), np.zeros((2, 2, 3))), 3)  # white against black
    100.0
    """
    return measure(DeltaE, reference, prediction, options)
