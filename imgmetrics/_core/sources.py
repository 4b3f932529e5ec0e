"""The two sides, their mask and their labels, read together, and the rule for their missing values."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._core.source import Region, Source
from imgmetrics._core.tensors import namespace_of
from imgmetrics._core.views import window


def sort_samples(reference: Array, prediction: Array, mask: Array | None) -> tuple[Array, Array]:
    """Mark the counted samples that are finite on both sides, and those whose gap is not shared."""
    xp = namespace_of(reference)
    unmatched = ~(xp.isnan(reference) & xp.isnan(prediction))
    unmatched &= reference != prediction
    finite = xp.isfinite(reference)
    finite &= xp.isfinite(prediction)
    unmatched &= ~finite
    if mask is not None:
        finite &= mask
        unmatched &= mask
    return finite, unmatched


class Sources(NamedTuple):
    """Two sources, a boolean mask and the index of each sample's label, all of one shape."""

    reference: Source
    prediction: Source
    mask: Source | None = None
    labels: Source | None = None

    def read(self, region: Region) -> tuple[Array, Array, Array | None]:
        """Return plain arrays, with the masks of masked arrays folded into the mask."""
        reference = self.reference[region]
        prediction = reference if self.prediction is self.reference else self.prediction[region]
        mask = None if self.mask is None else self.mask[region]
        if type(reference) is type(prediction) is np.ndarray:
            return reference, prediction, mask
        for block in (reference, prediction):
            if isinstance(hidden := np.ma.getmask(block), np.ndarray):
                mask = ~hidden if mask is None else mask & ~hidden
        return np.ma.getdata(reference), np.ma.getdata(prediction), mask

    def map(self, function: Callable[[Source], Source]) -> Sources:
        reference, prediction, mask, labels = self
        return Sources(
            function(reference),
            function(prediction),
            None if mask is None else function(mask),
            None if labels is None else function(labels),
        )

    def within(self, region: Region) -> Sources:
        return self.map(lambda source: window(source, region))

    def swapped(self) -> Sources:
        return self._replace(reference=self.prediction, prediction=self.reference)
