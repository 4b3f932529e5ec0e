"""Two inputs after every default rule, ready to be scored, and the ways to take a part of them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from imgmetrics._core.axes import in_reading_order
from imgmetrics._core.by_position import PairByPosition
from imgmetrics._core.image import Image
from imgmetrics._core.options import ResolvedOptions
from imgmetrics._core.source import Region, Source, along
from imgmetrics._core.sources import Sources
from imgmetrics._core.views import Combined, arranged, window
from imgmetrics._engine.groups import unpack
from imgmetrics._engine.materialize import materialize_sources, split
from imgmetrics._engine.moments.sums import Moments
from imgmetrics._inputs.background import filled_outside_mask
from imgmetrics._inputs.data_range import DataRange
from imgmetrics._inputs.labels import Labels
from imgmetrics._inputs.scale import Scale

NO_RANGE = DataRange()


class Pair(NamedTuple):
    """Sources of one shape and scale, with the record of how they came to be. It may be a whole batch."""

    sources: Sources
    reference: Image
    prediction: Image
    scale: Scale
    options: ResolvedOptions
    notes: list[str]
    channel_labels: tuple[str, ...] | None = None
    may_be_batch: bool = False
    labels: Labels | None = None
    data_range: DataRange = NO_RANGE
    as_measured: Pair | None = None
    """Each channel measures its own range on this: the pair before it was clipped or filled."""
    corner: tuple[int, ...] | None = None
    """Where the sources start in the uncropped images."""
    doses: PairByPosition | None = None
    """Both sides on their own grids, if the pair was made by position."""
    known_moments: Moments | None = None
    """Set by `with_moments`. Those of a batch are arrays, with a value for each image."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.sources.reference.shape

    @property
    def channel_axis(self) -> int | None:
        return self.reference.axis("C")

    @property
    def batch_axis(self) -> int | None:
        return self.reference.axis("N")

    @property
    def spatial_axes(self) -> list[int]:
        """The spatial axes that are longer than 1, as slices, rows and columns."""
        shape = self.shape
        return [axis for axis in in_reading_order(self.reference.axes) if shape[axis] > 1]

    @property
    def stacked_axes(self) -> list[int]:
        """The axes of frames and then of slices, which are longer than 1 and not in the Y-X plane."""
        axes, spatial = self.reference.axes, in_reading_order(self.reference.axes)
        others = [axis for axis, letter in enumerate(axes) if axis not in spatial and letter not in "NC"]
        others.sort(key=lambda axis: axes[axis] != "T")
        return [axis for axis in (*others, *spatial[:-2]) if self.shape[axis] > 1]

    @property
    def threads(self) -> int | None:
        return self.options.threads

    @property
    def reference_type(self) -> np.dtype[Any]:
        """The type that tells what the reference's values mean: its stored type, unless it was scaled."""
        return self.reference.dtype if self.scale.reference.factor == 1 else np.dtype(np.float64)

    @property
    def moments(self) -> Moments:
        assert self.known_moments, "pass the pair through with_moments"
        return self.known_moments

    def with_sources(self, sources: Sources) -> Pair:
        return self._replace(sources=sources, known_moments=None)

    def within(self, region: Region) -> Pair:
        return self._replace(
            sources=self.sources.within(region),
            labels=self.labels and self.labels.map(lambda source: window(source, region)),
            corner=self.position(tuple(part.start or 0 for part in region)),
            known_moments=None,
        )

    def position(self, index: tuple[int, ...]) -> tuple[int, ...]:
        """Count an index of the sources from the corner of the uncropped images."""
        return index if self.corner is None else tuple(map(sum, zip(self.corner, index, strict=True)))


def pair_in_memory(pair: Pair, work: str) -> Pair:
    return pair._replace(sources=materialize_sources(pair.sources, work, pair.options))


def split_pair(pair: Pair, axis: int) -> Iterator[Pair]:
    """Yield the slices of a pair along an axis, keeping that axis with length 1."""
    for at, sources in enumerate(split(pair.sources, axis, pair.threads)):
        corner = pair.position(tuple(at * (other == axis) for other in range(len(pair.shape))))
        yield pair._replace(sources=sources, corner=corner, labels=None, known_moments=None)


def each_image(pair: Pair) -> Iterator[Pair]:
    """Yield a pair that is one image, or each image of a batch."""
    axis = pair.batch_axis
    if axis is None:
        yield pair
        return
    moments = pair.known_moments and unpack(pair.known_moments)
    for index, sources in enumerate(split(pair.sources, axis, pair.threads)):
        yield _image(pair, axis, index, sources)._replace(known_moments=moments[index] if moments else None)


def image_at(pair: Pair, index: int) -> Pair:
    axis = pair.batch_axis
    if axis is None:
        return pair
    return _image(
        pair, axis, index, pair.sources.within(along(axis, slice(index, index + 1), len(pair.shape)))
    )


def _image(batch: Pair, axis: int, index: int, sources: Sources) -> Pair:
    others = [other for other in range(len(batch.shape)) if other != axis] or [0]
    reference, prediction = (side.image_at(index) for side in (batch.reference, batch.prediction))
    return batch._replace(
        sources=sources.map(lambda source: arranged(source, others)),
        reference=reference,
        prediction=prediction,
        corner=batch.corner and tuple(batch.corner[other] for other in others),
        known_moments=None,
    )


def within_mask(pair: Pair, mask: Source) -> Pair:
    """Count only those of the pair's samples that are in another mask too."""
    doses = pair.doses and pair.doses.within(mask)
    if pair.sources.mask is not None:
        mask = Combined(
            [mask, pair.sources.mask], lambda _, first, second: first & second, mask.dtype, is_portable=True
        )
    return filled(pair.with_sources(pair.sources._replace(mask=mask))._replace(doses=doses))


def filled(pair: Pair) -> Pair:
    """Fill all outside the mask with the background, if there is one."""
    colour, ends = pair.options.background, pair.data_range
    if colour is None or pair.sources.mask is None:
        return pair
    return pair.with_sources(
        filled_outside_mask(pair.sources, ends.lowest + ends.value if colour == "white" else ends.lowest)
    )
