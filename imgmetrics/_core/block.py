"""A part of a pair, as a metric's `update` gets it."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from imgmetrics._core.arrays import Array, float_type
from imgmetrics._core.by_position import PairByPosition
from imgmetrics._core.conversion import AS_STORED, Conversions
from imgmetrics._core.elementwise import ratio
from imgmetrics._core.errors import InputError
from imgmetrics._core.geometry import Geometry
from imgmetrics._core.source import as_whole, whole
from imgmetrics._core.sources import Sources, sort_samples


class Mean(NamedTuple):
    """The state of a metric that is a mean of local scores."""

    samples: Any
    total: Any

    @property
    def value(self) -> Any:
        return ratio(self.total, self.samples)


@dataclass
class Block:
    """A part of a pair. Its shape follows the metric's `reads`.

    | `reads` | `reference` and `prediction` |
    |---|---|
    | `"samples"` | (samples,), only those that count |
    | `"pixels"` | (pixels, channels), only those that count in every channel |
    | `"windows"` | (stack, one to three spatial axes, channels), with the halo |
    | `"planes"` | (rows, columns, channels) |
    | `"image"` | The whole image, with any channels last |
    """

    stored: Sources
    """The same samples in their own types, with nothing left out. A compiled kernel reads these."""
    is_flat: bool = False
    conversions: Conversions = AS_STORED
    """What the stored sides still need. Only the statistics of the moments are ever left any."""
    label_count: int = 0
    """For `update_groups`, the number of labels in `stored.labels`. If 0, the first axis counts groups."""
    halo: int | None = None
    """For windows, that of the metric."""
    window_axes: int = 0
    """Along how many axes the window slides."""
    threads: int | None = 1
    """How many a metric may use."""
    axes: str = ""
    """For a whole image, the letters of its axes."""
    geometry: Geometry | None = None
    """For a whole image, the reference's spacing and directions, in the order of the block's spatial axes."""
    memo: dict[Any, Any] | None = None
    """For planes, in `evaluate`: one dict for all the models of an image, to keep work on its reference."""
    doses: PairByPosition | None = None
    """For a metric that needs geometry: `.reference` and `.prediction` as images, each on its own grid."""

    @functools.cached_property
    def _arrays(self) -> tuple[Array, Array, Array | None]:
        x, y, mask = self.stored.read(whole(self.stored.reference.ndim))
        dtype = float_type(x.dtype, y.dtype)
        counts = None if mask is None else mask.view(np.uint8) != 0
        if {x.dtype.kind, y.dtype.kind} & set("fc") and not (np.isfinite(x).all() and np.isfinite(y).all()):
            counts = sort_samples(x, y, counts)[0]
        if self.is_flat and counts is not None:
            kept = counts if counts.ndim == 1 else counts.all(axis=-1)
            x, y, counts = x[kept], y[kept], None
        x, y = x.astype(dtype, order="C"), y.astype(dtype, order="C")
        for source, values in zip(self.stored, (x, y), strict=False):
            if counts is not None and np.ma.isMaskedArray(source):
                values[np.ma.getmaskarray(source)] = np.nan
        return x, y, counts

    @property
    def reference(self) -> Array:
        """In float64, or complex128. It is a copy, in which a missing sample is NaN."""
        return self._arrays[0]

    @property
    def prediction(self) -> Array:
        return self._arrays[1]

    @property
    def mask(self) -> Array | None:
        """True where a sample counts. None if all do, as they always do among samples and pixels."""
        return self._arrays[2]

    def mean_of(self, scores: Array) -> Mean:
        """Sum a score for each whole window, if it is not NaN and the window's centre counts."""
        shape = self.stored.reference.shape
        if self.halo is not None:
            self._check_whole_windows(scores.shape, self.halo)
        centres = tuple(
            slice((size - own) // 2, (size - own) // 2 + own)
            for size, own in zip(shape, scores.shape, strict=True)
        )
        mask, labels = (None if each is None else as_whole(each)[centres] for each in self.stored[2:])
        return mean_by_group(scores, mask, labels, self.label_count)

    def _check_whole_windows(self, given: tuple[int, ...], halo: int) -> None:
        shape = self.stored.reference.shape
        first = len(shape) - 1 - self.window_axes
        wanted = (*shape[:first], *(size - 2 * halo for size in shape[first:-1]), shape[-1])
        if given not in (wanted, (*wanted[:-1], 1)):
            raise InputError(
                f"mean_of needs a score for each whole window, of the shape {wanted}, but got {given}. Cut "
                f"the halo of {halo} off both ends of each spatial axis."
            )

    def means_of(self, scores: Array) -> Mean:
        """Sum the scores as `mean_of` does, but for each label or each index of the first axis."""
        if self.label_count:
            return self.mean_of(scores)
        rows = scores.reshape(len(scores), -1)
        totals = rows.sum(axis=1)
        if self.stored.mask is None and not np.isnan(totals).any():
            return Mean(np.full(len(rows), rows.shape[1]), totals)
        groups = np.broadcast_to(
            np.arange(len(rows)).reshape(-1, *[1] * (scores.ndim - 1)), self.stored.reference.shape
        )
        return Block(self.stored._replace(labels=groups), label_count=len(rows)).mean_of(scores)


def mean_by_group(scores: Array, mask: Array | None, labels: Array | None, label_count: int) -> Mean:
    counts = ~np.isnan(scores) if mask is None else ~np.isnan(scores) & (mask.view(np.uint8) != 0)
    if labels is None or not label_count:
        return Mean(int(np.count_nonzero(counts)), float(scores.sum(where=counts)))
    own = labels[counts]
    return Mean(np.bincount(own, minlength=label_count), np.bincount(own, scores[counts], label_count))
