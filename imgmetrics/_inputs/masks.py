"""Fit a mask to the pair that it selects from."""

import functools
from collections.abc import Iterator

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._core.axes import UNNAMED, order_by_name
from imgmetrics._core.errors import InputError
from imgmetrics._core.image import Image
from imgmetrics._core.source import Placeholder, Source
from imgmetrics._core.tensors import namespace_of
from imgmetrics._core.text import dimensions
from imgmetrics._core.views import Computed, arranged, repeated
from imgmetrics._inputs.axes import match_dimensions, shape_and_axes
from imgmetrics._inputs.channels import as_grey, has_alpha, is_grey, is_opaque, without_alpha
from imgmetrics._inputs.grids import aligned, check_same_grid

_REPEATED_ALONG = "", "C", "N", "NC", "T", "TC", "NT", "NTC"  # the axes that a mask may lack, likeliest first


def plain_mask(mask: Image) -> Image:
    """Reduce a mask that was saved as a picture to one value for each pixel."""
    if mask.bits_inverted:
        raise InputError(
            f"{mask.name} stores white as zero, so either part could be the one to count: the white or the "
            "nonzero. Save the mask as a grey PNG or as .npy, with nonzero values where samples count."
        )
    if not mask.channel_names:
        return mask
    colour = without_alpha(mask)
    if (has_alpha(mask) and not is_opaque(mask)) or not (colour.channels == 1 or is_grey(colour)):
        raise InputError(
            f"{mask.name} has colour or transparency, so it is unclear which pixels count. "
            "Save it as opaque grey, with black for what is left out."
        )
    return as_grey(colour)


def orient_mask(mask: Image, reference: Image, axes: str | None) -> Image:
    """Turn a mask as the reference lies, and name its axes by the option `axes` or as the reference's."""
    mask = aligned(match_dimensions(plain_mask(mask), reference), reference)
    if mask.axes.strip(UNNAMED):
        return mask
    letters = axes if axes and not mask.dimensions else reference.axes
    namings = [naming for naming in _without_some(letters) if len(naming) == len(mask.axes)]
    fitting = (
        naming for naming in namings if _order(mask.with_axes(naming), reference.axes, reference.shape)
    )
    return mask.with_axes(next(fitting, namings[0] if namings and letters == axes else mask.axes))


def mask_source(mask: Image, reference: Image, shape: tuple[int, ...] | None = None) -> Source:
    """Return a boolean source of the reference's shape, or of the `shape` that its chosen channels have."""
    shape = shape or reference.shape
    values, as_booleans = (
        place_mask(mask, reference, shape),
        functools.partial(_nonzero, mask.name, mask.no_data),
    )
    if isinstance(mask.source, Placeholder) and values.dtype == np.bool_:
        return repeated(values, shape)
    if isinstance(values, np.ndarray) and values.dtype.char in "?B":
        return repeated(as_booleans(values), shape)
    return Computed(
        repeated(values, shape), as_booleans, np.dtype(np.bool_), is_portable=mask.no_data is None
    )


def place_mask(mask: Image, reference: Image, shape: tuple[int, ...]) -> Source:
    """Return the values with the reference's axes. Those that the mask lacks have length 1."""
    order = _order(mask, reference.axes, shape)
    if order is None:
        raise InputError(
            f"{mask.name} is {shape_and_axes(mask)} but the images are {shape_and_axes(reference)}. Pass a "
            f"mask of {dimensions(reference.pixel_shape)}; numpy.broadcast_to repeats one plane through a "
            "volume."
        )
    if mask.geometry or mask.georeference:
        kept = [axis for axis, own in enumerate(order) if own is not None]
        spanned = reference.replace(source=np.broadcast_to(0, _sizes(mask, order))).transpose(kept)
        check_same_grid(spanned, mask.transpose([axis for axis in order if axis is not None]))
    return arranged(mask.source, order)


def _sizes(mask: Image, order: list[int | None]) -> list[int]:
    return [1 if axis is None else mask.shape[axis] for axis in order]


def _without_some(axes: str) -> Iterator[str]:
    return ("".join(letter for letter in axes if letter not in lacking) for lacking in _REPEATED_ALONG)


def _order(mask: Image, axes: str, shape: tuple[int, ...]) -> list[int | None] | None:
    """Return the mask's axis for each of the image's, or None where it lacks one. None if it cannot fit."""
    own = [axis for axis, size in enumerate(mask.shape) if size > 1]
    letters = "".join(mask.axes[axis] for axis in own)
    if "N" in axes and "N" not in letters:  # the pages of a file that is a batch by `batch_axis`
        letters = "".join(letter if letter in axes + "YX" else UNNAMED for letter in letters)
    for lacking in _REPEATED_ALONG:
        kept = [axis for axis, size in enumerate(shape) if size > 1 and axes[axis] not in lacking]
        order = order_by_name(letters, "".join(axes[axis] for axis in kept))
        if order is not None and [mask.shape[own[at]] for at in order] == [shape[axis] for axis in kept]:
            partners = {axis: own[at] for axis, at in zip(kept, order, strict=True)}
            return [partners.get(axis) for axis in range(len(shape))]
    return None


def _nonzero(name: str, no_data: float | None, block: Array) -> Array:
    xp = namespace_of(block)
    if xp is np:
        block = np.ma.filled(block, 0)
        if no_data is not None:
            block = np.where((block == no_data) | (block != block), block.dtype.type(0), block)
        if block.dtype.char in "?B":  # kernels and NumPy's logic both read any nonzero byte as true
            return block.view(np.bool_)
    if not xp.isdtype(block.dtype, ("bool", "integral")) and not (block == block.round()).all():
        raise InputError(
            f"{name} holds fractions or NaN, but a mask only says whether a sample counts. "
            "Threshold it first, as in mask > 0.5."
        )
    counts: Array = xp.astype(block, xp.bool, copy=False)
    return counts
