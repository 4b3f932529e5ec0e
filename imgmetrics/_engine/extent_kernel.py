"""The loop that finds the least and the greatest float in one pass."""

from typing import Any

import numpy as np

from imgmetrics._engine.backend import Kernel
from imgmetrics._engine.intrinsics import larger, smaller
from imgmetrics._engine.jit import array_type, compile_kernel


def ends_and_sum(dtype: np.dtype[Any]) -> Kernel:
    """The sum shows any NaN or infinity, with which the ends mean nothing."""

    def find_ends(values: Any) -> tuple[float, float, float]:
        low = high = total = values[0]
        for index in range(values.size):
            low, high, total = smaller(low, values[index]), larger(high, values[index]), total + values[index]
        return float(low), float(high), float(total)

    return compile_kernel(find_ends, array_type(dtype), allocates=False)
