"""The option `labels`: a label map, or masks by name."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._core.errors import InputError
from imgmetrics._core.image import Image
from imgmetrics._core.source import Region, Source
from imgmetrics._core.sources import Sources
from imgmetrics._core.tensors import like, namespace_of, to_host
from imgmetrics._core.views import Computed, repeated
from imgmetrics._engine.blocks import regions_of
from imgmetrics._engine.devices import array_on_device
from imgmetrics._engine.extent import extent_of
from imgmetrics._engine.groups import By
from imgmetrics._engine.moments.plain import MOMENTS
from imgmetrics._engine.reduce import over_blocks
from imgmetrics._engine.streaming import over_slabs
from imgmetrics._inputs.masks import mask_source, place_mask

Label = int | str
LabelImages = Mapping[str | None, Image]
"""Masks by name, or a label map under None."""

_LARGEST_INDEX = 4095  # larger labels are numbered anew, as each block has sums for every index


class Labels(NamedTuple):
    """Sources of the pair's shape: the `indices` of a label map, or else a mask for each name."""

    names: Sequence[Label]
    indices: Source | None = None
    """The place of each sample's label in `names`. The first place is the background."""
    masks: Sequence[Source] = ()

    def map(self, function: Callable[[Source], Source]) -> Labels:
        indices = None if self.indices is None else function(self.indices)
        return Labels(self.names, indices, list(map(function, self.masks)))

    def as_masks(self, sources: Sources, threads: int | None) -> Labels:
        """Turn a label map into a mask for each label that has samples which count in the `sources`."""
        if self.indices is None:
            return self
        found = over_blocks(MOMENTS, sources, threads, By(len(self.names), labels=self.indices))
        groups = found.by_group() if found else {}
        places = [place for place, moments in groups.items() if place and moments.samples]
        masks = [
            Computed(self.indices, functools.partial(operator.eq, place), np.dtype(bool), is_portable=True)
            for place in places
        ]
        return Labels([self.names[place] for place in places], None, masks)


def labels_on(images: LabelImages, reference: Image, shape: tuple[int, ...], threads: int | None) -> Labels:
    if None not in images:
        return Labels(
            list(map(str, images)), None, [mask_source(mask, reference, shape) for mask in images.values()]
        )
    image = images[None]
    values = place_mask(image, reference, shape)
    is_plain = type(values) is np.ndarray and image.no_data is None and np.can_cast(values.dtype, np.intp)
    if not is_plain or values.dtype.kind == "b":
        values = Computed(
            values,
            functools.partial(_whole_numbers, image.name, image.no_data),
            np.dtype(np.int64),
            is_portable=True,
        )
    extent = extent_of(values, threads)
    if extent.is_within(0, 0):
        raise InputError(f"{image.name} has no label: it is 0 everywhere, which is the background.")
    if extent.is_within(0, _LARGEST_INDEX):
        return Labels(range(int(extent.maximum) + 1), repeated(values, shape))
    if (array := array_on_device(values)) is not None:
        found = np.sort(to_host(namespace_of(array).unique_values(array)))
    else:
        found = over_slabs(_distinct_in, np.union1d, Sources(values, values), threads)
    names = found[found != 0]
    indices = Computed(values, functools.partial(_places_in, names), np.dtype(np.intp), is_portable=True)
    return Labels([0, *names.tolist()], repeated(indices, shape))


def _whole_numbers(name: str, no_data: float | None, block: Array) -> Array:
    xp = namespace_of(block)
    block = np.ma.filled(block, 0) if xp is np else block
    block = xp.where(
        (block != block) | (no_data is not None and block == no_data), xp.zeros_like(block), block
    )
    if (
        not xp.isdtype(block.dtype, ("bool", "integral"))
        and not (xp.isfinite(block) & (block == block.real.round())).all()
    ):
        raise InputError(
            f"{name} holds fractions, but a label map has a whole number for each region. If it was "
            "resampled, do that with nearest neighbours."
        )
    numbers: Array = xp.astype(block.real, xp.int64)
    return numbers


def _distinct_in(slab: Sources, _: Region, __: int | None) -> Array:
    return np.unique(np.concatenate([np.unique(slab.reference[part]) for part in regions_of(slab.reference)]))


def _places_in(names: Array, block: Array) -> Array:
    xp = namespace_of(block)
    places: Array = xp.where(block == 0, 0, xp.searchsorted(like(block, names), block) + 1)
    return places
