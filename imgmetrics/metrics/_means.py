"""The base of the metrics that are a mean of one score for each sample or pixel."""

from __future__ import annotations

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._core.block import Block, Mean
from imgmetrics._core.metric import Metric
from imgmetrics._core.source import as_whole
from imgmetrics._engine import backend


class MeanMetric(Metric[Mean]):
    """`scores` is the plain definition, and the kernel only accelerates it."""

    is_elementwise = True

    def scores(self, x: Array, y: Array) -> tuple[Array, Array | bool]:
        """Score the pixels of two arrays of (pixels, channels), and mark those whose score is defined.

        A metric that reads samples gets each as a pixel of one channel.
        """
        raise NotImplementedError

    def kernel(self, x: np.dtype, y: np.dtype, masked: bool, channels: int) -> backend.Kernel | None:
        raise NotImplementedError

    def update(self, block: Block) -> Mean:
        counts, totals = self._by_row(block, 1)
        return Mean(counts.item(), totals.item())

    def update_groups(self, block: Block) -> Mean:
        if block.stored.labels is None:
            return self._by_row(block, block.stored.reference.shape[0])
        scores, counts = self._plain_scores(block)
        labels = as_whole(block.stored.labels).reshape(len(scores), -1)
        counts &= (labels == labels[:, :1]).all(axis=1)
        own, size = labels[counts, 0], block.label_count
        return Mean(np.bincount(own, minlength=size), np.bincount(own, scores[counts], size))

    def compute(self, state: Mean) -> float | Array:
        mean: float | Array = state.value
        return mean

    def _channels(self, block: Block) -> int:
        return block.stored.reference.shape[-1] if self.reads == "pixels" else 1

    def _by_row(self, block: Block, rows: int) -> Mean:
        x, y, mask, _ = block.stored
        channels = self._channels(block)
        may_compile = "c" not in (x.dtype.kind, y.dtype.kind) and backend.is_compiled()
        if may_compile and (kernel := self.kernel(x.dtype, y.dtype, mask is not None, channels)):
            flags = None if mask is None else as_whole(mask).view(np.uint8).reshape(rows, -1)
            found = Mean(np.empty(rows, np.intp), np.empty(rows))
            kernel(as_whole(x).reshape(rows, -1), as_whole(y).reshape(rows, -1), flags, *found)
            return found
        scores, counts = (each.reshape(rows, -1) for each in self._plain_scores(block))
        return Mean(np.count_nonzero(counts, axis=1), scores.sum(axis=1, where=counts))

    def _plain_scores(self, block: Block) -> tuple[Array, Array]:
        """Return the score of each pixel, and whether it counts."""
        whole, shape = Block(block.stored), (-1, self._channels(block))  # from which nothing is left out
        with np.errstate(all="ignore"):
            scores, is_defined = self.scores(whole.reference.reshape(shape), whole.prediction.reshape(shape))
        counts = np.ones(len(scores), bool) if whole.mask is None else whole.mask.reshape(shape).all(axis=1)
        return scores, np.asarray(counts & is_defined)
