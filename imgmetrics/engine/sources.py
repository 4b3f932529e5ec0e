"""The two sides and their mask, read together."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from imgmetrics.core.arrays import Array
from imgmetrics.core.source import Region, Source
from imgmetrics.core.views import window


class Sources(NamedTuple):
    """Two sources and a boolean mask, all of one shape."""

    reference: Source
    prediction: Source
    mask: Source | None = None

    def read(self, region: Region) -> tuple[Array, Array, Array | None]:
        """Give plain arrays, with the masks of masked arrays folded into the mask."""
        reference = self.reference[region]
        prediction = reference if self.prediction is self.reference else self.prediction[region]
        mask = None if self.mask is None else self.mask[region]
        if type(reference) is type(prediction) is np.ndarray:
            return reference, prediction, mask
        for block in (reference, prediction):
            if isinstance(hidden := np.ma.getmask(block), np.ndarray):
                mask = ~hidden if mask is None else mask & ~hidden
        return np.ma.getdata(reference), np.ma.getdata(prediction), mask

    def within(self, region: Region) -> Sources:
        reference, prediction, mask = self
        return Sources(
            window(reference, region),
            window(prediction, region),
            None if mask is None else window(mask, region),
        )

    def swapped(self) -> Sources:
        return Sources(self.prediction, self.reference, self.mask)
