"""Copy strided samples into a packed array."""

import functools
from typing import Any

import numba
import numpy as np

from imgmetrics.core.arrays import Array
from imgmetrics.core.intrinsics import item_at
from imgmetrics.core.jit import Kernel, array_type, compile_kernel

# Steps up to this size are compiled in, which lets the copy use vector shuffles. Larger steps vary with
# the image's size, and would need a compilation for each.
_MAX_FIXED_STEP = 8
_VARIES = _MAX_FIXED_STEP + 1

# In a transposition each pixel has its own cache lines. Those of a strip are still there for the next row.
_STRIP_PIXELS = 64


def gather(
    block: Array, row_starts: Array, pixels: int, pixel_step: int, channels: int, channel_step: int
) -> Array:
    """Read rows of pixels of channels. Starts and steps are in items, from the block's first sample."""
    fixed_steps = (step if abs(step) <= _MAX_FIXED_STEP else _VARIES for step in (pixel_step, channel_step))
    kernel = _kernel(block.dtype, channels, *fixed_steps)
    packed = np.empty((row_starts.size, pixels * channels), block.dtype)
    first = block[(0,) * (block.ndim - 1)][:1]
    kernel(first, row_starts, pixel_step, channel_step, packed)
    return packed


@functools.cache
def _kernel(dtype: np.dtype[Any], channels: int, fixed_pixel_step: int, fixed_channel_step: int) -> Kernel:
    def gather_rows(first: Any, row_starts: Any, pixel_step: int, channel_step: int, packed: Any) -> None:
        across = pixel_step if fixed_pixel_step == _VARIES else fixed_pixel_step
        within = channel_step if fixed_channel_step == _VARIES else fixed_channel_step
        pixels = packed.shape[1] // channels
        strip = _STRIP_PIXELS if fixed_pixel_step == _VARIES else pixels
        for left in range(0, pixels, strip):
            for row in range(row_starts.size):
                start = row_starts[row] + left * across
                target = packed[row, left * channels : (left + strip) * channels]
                for pixel in range(target.size // channels):
                    for channel in range(channels):
                        # An unsigned index needs no test for wrapping around, which would stop vectorising.
                        place = np.uintp(pixel * channels + channel)
                        target[place] = item_at(first, start + pixel * across + channel * within)

    packed_type = array_type(dtype, 2, readonly=False)
    return compile_kernel(
        gather_rows, array_type(dtype), array_type(np.intp), numba.intp, numba.intp, packed_type
    )
