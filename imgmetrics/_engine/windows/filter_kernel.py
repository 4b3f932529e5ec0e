"""The loop of the separable filter, which also decimates and mixes channels."""

from typing import Any

import numba
import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._engine.backend import Kernel
from imgmetrics._engine.jit import array_type, compile_kernel


def build(dtype: np.dtype[Any], tall: int, wide: int, row_step: int, item_step: int) -> Kernel:
    def correlate(
        values: Array, width: int, vertical: tuple[float, ...], horizontal: tuple[float, ...], filtered: Array
    ) -> None:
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
