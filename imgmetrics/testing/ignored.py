"""Find the samples that a tolerance's mask and boxes leave to be compared."""

from __future__ import annotations

import functools

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._core.errors import InputError
from imgmetrics._core.image import Image
from imgmetrics._core.options import DEFAULTS
from imgmetrics._core.source import Region, Source, along, bounded, is_streamed, sides_of
from imgmetrics._core.views import Combined, repeated, window
from imgmetrics._inputs.channels import has_alpha
from imgmetrics._inputs.masks import mask_source, orient_mask
from imgmetrics._inputs.meaning import check_orientation, interpret
from imgmetrics._inputs.opening import load_image, open_image
from imgmetrics.testing.differences import pixel_axes
from imgmetrics.testing.tolerance import Tolerance


def counted_mask(reference: Image, prediction: Image, tolerance: Tolerance) -> Source | None:
    """Return a mask of the samples to compare, in the reference's shape, or None if none is ignored."""
    counts = _outside_boxes(reference, tolerance)
    if not (tolerance.ignore_transparent and has_alpha(reference)):
        return counts
    axis, shape = reference.axes.index("C"), reference.shape
    alphas = [
        repeated(window(side.source, along(axis, slice(shape[axis] - 1, None), len(shape))), shape)
        for side in (reference, prediction)
    ]

    def is_seen(region: Region, alpha: Array, other_alpha: Array, *left: Array) -> Array:
        channels = np.arange(shape[axis])[region[axis]].reshape(
            [-1 if each == axis else 1 for each in range(len(shape))]
        )
        seen = (alpha != 0) | (other_alpha != 0) | (channels == shape[axis] - 1)
        return np.asarray(functools.reduce(np.logical_and, left, seen))

    return Combined([*alphas, *([] if counts is None else [counts])], is_seen, np.dtype(bool))


def _outside_boxes(reference: Image, tolerance: Tolerance) -> Source | None:
    shape = reference.source.shape
    if tolerance.mask is None and not tolerance.ignore:
        return None
    counts = repeated(np.ones([1] * len(shape), bool), shape)
    if tolerance.mask is not None:
        opener = open_image if is_streamed(reference.source) else load_image
        mask = interpret(opener(tolerance.mask, "mask", DEFAULTS), tolerance.meaning.replace(magnitude=False))
        check_orientation(reference, mask)
        counts = mask_source(orient_mask(mask, reference, tolerance.meaning.axes), reference)
    boxes = [_box_in(reference, box) for box in tolerance.ignore]

    def without_boxes(region: Region, block: Array) -> Array:
        left: Array = block.view(np.uint8) != 0
        for box in boxes:
            ends = (
                (side.start - part.start, side.stop - part.start)
                for side, part in zip(box, region, strict=True)
            )
            left[tuple(slice(max(start, 0), max(stop, 0)) for start, stop in ends)] = False
        return left

    return Combined([counts], without_boxes, np.dtype(bool))


def _box_in(reference: Image, box: tuple[slice, slice]) -> Region:
    """Return the rows and columns of a box in every page and channel."""
    shape, spatial = reference.source.shape, pixel_axes(reference)[0]
    plane = (1, *(shape[axis] for axis in spatial))[-2:]
    if min(sides_of(bounded(box, plane))) <= 0:
        raise InputError(
            f"A box to ignore holds no pixel of {reference.name}, which has {plane[0]} rows and "
            f"{plane[1]} columns. Give rows first, and each end after its start."
        )
    parts = dict(zip(reversed(spatial), reversed(box), strict=False))
    return bounded(tuple(parts.get(axis, slice(None)) for axis in range(len(shape))), shape)
