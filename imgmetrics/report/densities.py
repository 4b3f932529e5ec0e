"""Count every sample into the cells of the scatter plots and the histogram."""

import threading
from typing import NamedTuple

import numpy as np

from imgmetrics.core.arrays import Array
from imgmetrics.engine.moments import MOMENTS
from imgmetrics.engine.run import run
from imgmetrics.engine.samples import Samples, map_samples, real
from imgmetrics.inputs.pair import Pair

_CELLS = 96  # few enough that one alone is a visible speck


class Scale(NamedTuple):
    start: float
    width: float
    cells: int

    @classmethod
    def over(cls, low: float, high: float, is_whole: bool) -> "Scale":
        if is_whole:  # each cell takes as many whole numbers as the next, or the counts would ripple
            width = max(1.0, np.ceil((high - low + 1) / _CELLS))
            return cls(low - 0.5, width, int((high - low) // width) + 1)
        if high - low <= 1e-13 * abs(high):
            low, high = low - (abs(low) or 1) / 2, high + (abs(low) or 1) / 2
        return cls(low, (high - low) / _CELLS, _CELLS)

    @property
    def edges(self) -> Array:
        return self.start + self.width * np.arange(self.cells + 1)

    def cells_of(self, values: Array) -> Array:
        return ((values - self.start) / self.width).astype(np.intp).clip(0, self.cells - 1)


class Densities(NamedTuple):
    reference: Scale
    prediction: Scale
    error: Scale
    prediction_by_reference: Array
    error_by_prediction: Array


def densities_of(pair: Pair) -> Densities:
    moments, swapped = pair.total(MOMENTS), run(MOMENTS, pair.sources.swapped(), pair.threads).value
    whole = [source.dtype.kind in "bui" for source in pair.sources[:2] if source is not None]
    x, y = (
        Scale.over(side.minimum, side.maximum, is_whole)
        for side, is_whole in zip((moments, swapped), whole, strict=True)
    )
    error = Scale.over(-moments.max_error, moments.max_error, all(whole))
    counts = np.zeros((y.cells, x.cells), np.int64), np.zeros((error.cells, y.cells), np.int64)
    lock = threading.Lock()

    def count(block: Samples) -> None:
        values = counted_values(block)
        column, row, height = (
            scale.cells_of(each) for scale, each in zip((x, y, error), values, strict=True)
        )
        for total, cells in zip(counts, (row * x.cells + column, height * y.cells + row), strict=True):
            found = np.bincount(cells, minlength=total.size).reshape(total.shape)
            with lock:
                total += found

    map_samples(count, pair.sources, pair.threads)
    return Densities(x, y, error, *counts)


def counted_values(block: Samples) -> list[Array]:
    """Give the reference, the prediction and the error of the samples that count."""
    values = [each.ravel() for each in (real(block.reference), real(block.prediction), block.errors())]
    is_missing = np.isnan(values[-1])
    return [each[~is_missing] for each in values] if is_missing.any() else values
