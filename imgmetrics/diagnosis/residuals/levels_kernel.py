"""Sum the errors by the level of the signal."""

import functools
from typing import Any

import numba
import numpy as np

from imgmetrics.core.jit import Kernel, array_type, compile_kernel


@functools.cache
def level_kernel() -> Kernel:
    def sum_by_level(values: Any, errors: Any, start: float, width: float, sums: Any) -> None:
        last = sums.shape[0] - 1.0
        for index in range(values.size):
            error = errors[index]
            if error == error:
                place = (values[index] - start) / width
                level = np.floor(min(max(place, 0.0), last))
                within, row = place - level, np.uintp(level)
                sums[row, 0] += 1.0
                sums[row, 1] += within
                sums[row, 2] += within * within
                sums[row, 3] += error
                sums[row, 4] += error * error
                sums[row, 5] += within * error
                sums[row, 6] += abs(error)

    floats, sums_type = array_type(np.float64), array_type(np.float64, 2, readonly=False)
    return compile_kernel(sum_by_level, floats, floats, numba.float64, numba.float64, sums_type)
