"""The one separable filter, which also decimates and mixes channels."""

import functools
from collections.abc import Sequence
from typing import Any

import numba
import numpy as np

from imgmetrics.core.arrays import Array
from imgmetrics.core.jit import Kernel, array_type, compile_kernel
from imgmetrics.engine.flatten import flatten


def correlated(
    block: Array,
    vertical: Sequence[float],
    horizontal: Sequence[float],
    step: int = 1,
    mix: Sequence[float] = (1.0,),
) -> Array:
    """Filter rows, columns and channels into one channel, at every `step`th place where the filter fits."""
    rows, columns, channels = block.shape
    values, across = flatten(block), tuple(float(tap * weight) for tap in horizontal for weight in mix)
    filtered = np.empty(((rows - len(vertical)) // step + 1, (columns - len(horizontal)) // step + 1))
    kernel = _kernel(values.dtype, len(vertical), len(across), step, step * channels)
    kernel(values, columns * channels, tuple(map(float, vertical)), across, filtered)
    return filtered[..., None]


@functools.cache
def _kernel(dtype: np.dtype[Any], tall: int, wide: int, row_step: int, item_step: int) -> Kernel:
    def correlate(values: Any, width: int, vertical: Any, horizontal: Any, filtered: Any) -> None:
        down, across, line = np.array(vertical), np.array(horizontal), np.empty(width)
        for row in range(filtered.shape[0]):
            start, target = row * row_step * width, filtered[row]
            for index in range(width):
                total = 0.0
                for tap in range(tall):
                    total += down[tap] * values[np.uintp(start + tap * width + index)]
                line[index] = total
            for index in range(target.size):
                total = 0.0
                for tap in range(wide):
                    total += across[tap] * line[np.uintp(index * item_step + tap)]
                target[index] = total

    taps = (numba.types.UniTuple(numba.float64, count) for count in (tall, wide))
    return compile_kernel(
        correlate, array_type(dtype), numba.intp, *taps, array_type(np.float64, 2, readonly=False)
    )
