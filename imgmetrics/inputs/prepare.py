"""Apply the default rules in their order: load, split a batch, channels, shape, scale, mask, crop."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from imgmetrics.core.arrays import Array, axis_index, float_type
from imgmetrics.core.errors import InputError
from imgmetrics.core.source import whole
from imgmetrics.core.stores import Progress
from imgmetrics.core.text import counted
from imgmetrics.engine.sources import Sources
from imgmetrics.inputs.grids import aligned, check_comparable, check_same_grid
from imgmetrics.inputs.masks import fits, mask_source, plain_mask
from imgmetrics.inputs.options import ImageLike, ScaleName, ScoringOptions, resolved
from imgmetrics.inputs.pair import Pair
from imgmetrics.inputs.scale import STORED, decide_scale
from imgmetrics.inputs.selection import select_channels
from imgmetrics.inputs.shapes import central_squares, check_labels, crop_region
from imgmetrics.inputs.side import Side, in_memory, open_sides, side_of


class Inputs(NamedTuple):
    reference: Side
    prediction: Side
    mask: Side | None = None

    def in_memory(self, work: str, options: Mapping[str, Any], extra_bytes: int = 0) -> Inputs:
        """Read what is streamed, for work that needs it whole; or say that it is too large."""
        return Inputs(*in_memory([side for side in self if side], work, options, extra_bytes))


def load_pair(
    reference: ImageLike, prediction: ImageLike, *, scale: ScaleName = "auto", key: str | None = None
) -> tuple[Array, Array]:
    """Give the two arrays on which every metric is defined: float64, of one shape and one scale.

    Parameters
    ----------
    reference, prediction : path, Image or array_like
    scale : {"auto", "stored", "unit", "reference-max", "own-max", "percentile-fit"}, default "auto"
    key : str, optional
        The array to take from .npz, HDF5 or .mat files.

    Returns
    -------
    reference, prediction : ndarray
        New arrays; complex128 if either input is complex. What a masked array hides is NaN in both.

    Examples
    --------
    >>> load_pair(np.array([0, 255], np.uint8), [0.2, 1.0])
    (array([  0., 255.]), array([ 51., 255.]))
    """
    options = resolved({"scale": scale, "key": key})
    inputs = open_inputs(reference, prediction, options, for_kernels=False)
    (pair,) = paired(inputs.in_memory("load_pair", options, extra_bytes=16), options)
    first, second, mask = pair.sources.read(whole(len(pair.shape)))
    dtype = float_type(first.dtype, second.dtype)
    first, second = first.astype(dtype), second.astype(dtype)
    if mask is not None:
        first[~mask] = second[~mask] = np.nan
    return first, second


def open_inputs(
    reference: ImageLike,
    prediction: ImageLike,
    options: ScoringOptions,
    *,
    for_kernels: bool = True,
    progress: Progress | None = None,
) -> Inputs:
    """Load or convert the inputs, or open them to be streamed."""
    mask = options.get("mask")
    if mask is None and type(reference) is type(prediction) is np.ndarray:
        return Inputs(side_of(reference, "the reference"), side_of(prediction, "the prediction"))
    check_labels(reference, prediction)
    given = {"reference": reference, "prediction": prediction} | ({} if mask is None else {"mask": mask})
    return Inputs(*open_sides(given, {**options, "progress": progress}, for_kernels=for_kernels))


def paired(inputs: Inputs, options: ScoringOptions) -> Iterable[Pair]:
    """Give the one pair that the inputs make, or one for each image of a batch."""
    reference, prediction, mask = inputs
    mask = mask and plain_mask(mask)
    channel_axis, batch_axis = options.get("channel_axis", "auto"), options.get("batch_axis")
    reference.find_channels(channel_axis, batch_axis)
    prediction.find_channels(channel_axis, batch_axis)
    if batch_axis is None:
        return (_pair(reference, prediction, mask, options),)
    return (_pair(*images, options) for images in images_of(reference, prediction, mask, batch_axis))


def images_of(reference: Side, prediction: Side, mask: Side | None, batch_axis: int) -> Iterator[Inputs]:
    sides = reference, prediction
    axes = [axis_index(batch_axis, side.source.ndim, "batch_axis", side.name) for side in sides]
    if any(axis == side.channel_axis for side, axis in zip(sides, axes, strict=True)):
        raise InputError(
            f"batch_axis={batch_axis} is the channel axis. Use per_channel=True to score channels apart."
        )
    count, other_count = (side.source.shape[axis] for side, axis in zip(sides, axes, strict=True))
    if count != other_count:
        raise InputError(
            f"{reference.name} is a batch of {counted(count, 'image')} but {prediction.name} has "
            f"{other_count}. Pass one prediction for each reference."
        )
    mask_axis = None if mask is None else _mask_batch_axis(mask, reference, axes[0])
    masks = [mask] * count if mask is None or mask_axis is None else mask.each_along(mask_axis)
    images = (side.each_along(axis) for side, axis in zip(sides, axes, strict=True))
    for index, (first, second, own_mask) in enumerate(zip(*images, masks, strict=True)):
        first.name, second.name = (f"image {index} of {side.name}" for side in sides)
        yield Inputs(first, second, own_mask)


def _mask_batch_axis(mask: Side, reference: Side, batch_axis: int) -> int | None:
    """Find the axis along which a mask differs between images; None if one mask serves them all."""
    if not (fits(mask, reference.source.shape) or fits(mask, reference.spatial_shape)):
        return None
    lacks_channels = mask.source.ndim < reference.source.ndim and reference.channel_axis is not None
    axis = batch_axis - (lacks_channels and (reference.channel_axis or 0) < batch_axis)
    count = reference.source.shape[batch_axis]
    return axis if count > 1 and mask.source.shape[axis : axis + 1] == (count,) else None


def _pair(reference: Side, prediction: Side, mask: Side | None, options: ScoringOptions) -> Pair:
    notes: list[str] = []
    may_be_batch = (
        "batch_axis" not in options
        and not (reference.says_axes or prediction.says_axes)
        and max(reference.source.ndim, prediction.source.ndim) >= 4
    )
    crop = options.get("crop")
    if reference.geometry and prediction.geometry:
        check_comparable(reference, prediction, options, is_scaled="scale" in options)
    if mask and mask.geometry and reference.geometry:
        mask = aligned(mask, reference)
        if mask.spatial_shape == reference.spatial_shape:
            check_same_grid(reference, mask)
    if crop == "square":
        mask = mask and central_squares(reference, mask)[1]
        reference, prediction = central_squares(reference, prediction)
    channels = options.get("channels")
    reference, prediction, values, labels = select_channels(reference, prediction, channels, notes)
    scale = decide_scale(reference, prediction, values, options.get("scale", "auto"), options.get("threads"))
    if scale is not STORED:
        values = scale.reference.apply(values[0]), scale.prediction.apply(values[1])
    counts = None if mask is None else mask_source(mask, values[0].shape, reference.channel_axis)
    pair = Pair(Sources(*values, counts), reference, prediction, scale, options, notes, labels, may_be_batch)
    return pair.within(crop_region(reference, crop)) if crop and crop != "square" else pair
