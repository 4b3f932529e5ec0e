"""The loops that copy a block: converted, weighted, widened, or packed from strided samples."""

from typing import Any

import numba
import numpy as np

from imgmetrics._core.arrays import float_type
from imgmetrics._core.conversion import Steps, converted
from imgmetrics._engine.backend import Kernel
from imgmetrics._engine.intrinsics import can_widen_halves, from_half, item_at
from imgmetrics._engine.jit import array_type, compile_kernel, conversion_in


def converting(dtype: np.dtype[Any], steps: Steps) -> Kernel:
    def convert(samples: Any, numbers: Any, values: Any) -> None:
        conversion = conversion_in(numbers)
        for index in range(values.size):
            values[index] = converted(np.float64(samples[index]), conversion, steps)

    values_type = array_type(np.float64, readonly=False)
    return compile_kernel(convert, array_type(dtype), array_type(np.float64), values_type, strict=True)


def widening() -> Kernel | None:
    """Compile the loop from the bits of float16 to float32, if the processor has an instruction for it."""

    def widen(halves: Any, values: Any) -> None:
        for index in range(values.size):
            values[index] = from_half(halves[index])

    types = array_type(np.uint16), array_type(np.float32, readonly=False)
    return compile_kernel(widen, *types, strict=True, allocates=False) if can_widen_halves() else None


def weighing(dtype: np.dtype[Any], terms: int) -> Kernel:
    def weigh(samples: Any, weights: Any, values: Any) -> None:
        for index in range(values.size):
            total = samples[np.uintp(index * terms)] * weights[0]
            for term in range(1, terms):
                total += samples[np.uintp(index * terms + term)] * weights[term]
            values[index] = total

    weights_type, values_type = (
        numba.types.UniTuple(numba.float64, terms),
        array_type(float_type(dtype), readonly=False),
    )
    return compile_kernel(weigh, array_type(dtype), weights_type, values_type, strict=True)


# In a transposition each pixel has its own cache lines. Those of a strip are still there for the next row.
_STRIP_PIXELS = 64


def gathered(
    dtype: np.dtype[Any], channels: int, known_pixel_step: int | None, known_channel_step: int | None
) -> Kernel:
    """Read rows of pixels of channels. Starts and steps are in items, from the block's first sample."""
    pixels_vary, channels_vary = known_pixel_step is None, known_channel_step is None
    fixed_pixel_step, fixed_channel_step = known_pixel_step or 0, known_channel_step or 0

    def gather_rows(first: Any, row_starts: Any, pixel_step: int, channel_step: int, packed: Any) -> None:
        across = pixel_step if pixels_vary else fixed_pixel_step
        within = channel_step if channels_vary else fixed_channel_step
        pixels = packed.shape[1] // channels
        strip = _STRIP_PIXELS if pixels_vary else pixels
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
