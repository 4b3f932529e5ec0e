"""Fit a mask to the pair that it selects from."""

import functools

import numpy as np

from imgmetrics.core.arrays import Array
from imgmetrics.core.errors import InputError
from imgmetrics.core.source import Source
from imgmetrics.core.text import dimensions
from imgmetrics.core.views import Computed, arranged, repeated
from imgmetrics.inputs.channels import as_grey, has_alpha, is_grey, is_opaque, without_alpha
from imgmetrics.inputs.side import Side


def plain_mask(mask: Side) -> Side:
    """Reduce a mask that was saved as a picture to one value for each pixel."""
    if mask.bits_inverted:
        raise InputError(
            f"{mask.name} is a 1-bit TIFF that shows its set bits as black, so either part could be the one "
            "to count. Save the mask as 8-bit grey or as .npy, with nonzero values where samples count."
        )
    if not mask.channel_names:
        return mask
    colour = without_alpha(mask)
    if (has_alpha(mask) and not is_opaque(mask)) or not (colour.channels == 1 or is_grey(colour)):
        raise InputError(
            f"{mask.name} has colour or transparency, so it is unclear which pixels count. "
            "Save the mask as opaque grey: black to leave out, white to count."
        )
    return as_grey(colour)


def fits(mask: Side, shape: tuple[int, ...]) -> bool:
    return [size for size in mask.source.shape if size > 1] == [size for size in shape if size > 1]


def mask_source(mask: Side, shape: tuple[int, ...], channel_axis: int | None) -> Source:
    """Give a boolean source of the pair's shape, repeating a mask of pixels for each channel."""
    pixel_shape = tuple(1 if axis == channel_axis else size for axis, size in enumerate(shape))
    fitting = [candidate for candidate in (shape, pixel_shape) if fits(mask, candidate)]
    if not fitting:
        wanted = dimensions(size for axis, size in enumerate(shape) if axis != channel_axis)
        raise InputError(
            f"{mask.name} is {dimensions(mask.source.shape)} but the images are {dimensions(shape)}. "
            f"Pass a mask of {wanted}; numpy.broadcast_to repeats one plane through a volume."
        )
    axes = iter(axis for axis, size in enumerate(mask.source.shape) if size > 1)
    values = arranged(mask.source, [next(axes) if size > 1 else None for size in fitting[0]])
    as_booleans = functools.partial(_nonzero, mask.name)
    if isinstance(values, np.ndarray) and values.dtype.char in "?B":
        return repeated(as_booleans(values), shape)
    return Computed(repeated(values, shape), as_booleans, np.dtype(np.bool_))


def _nonzero(name: str, block: Array) -> Array:
    block = np.ma.filled(block, 0)
    if block.dtype.char in "?B":  # kernels and NumPy's logic both read any nonzero byte as true
        return block.view(np.bool_)
    if block.dtype.kind not in "ui" and not np.array_equal(block, block.round()):
        raise InputError(
            f"{name} holds fractions or NaN, but a mask only says whether a sample counts. "
            "Threshold it first, as in mask > 0.5."
        )
    return block.astype(np.bool_)
