"""Convert a block to float64 and weigh it, in one pass: for a change of scale, or for luma."""

import functools
from collections.abc import Sequence
from typing import Any

import numba
import numpy as np

from imgmetrics.core.arrays import Array, float_type
from imgmetrics.core.jit import Kernel, array_type, compile_kernel
from imgmetrics.engine.blocks import memory_order
from imgmetrics.engine.flatten import flatten


def weighted(block: Array, weights: Sequence[float], over: float = 1.0, axis: int | None = None) -> Array:
    """Give block × weight / over or, with an `axis`, the weighted sum along it, which keeps length 1."""
    order = [*(other for other in memory_order(block) if other != axis), *([] if axis is None else [axis])]
    samples = flatten(np.ma.getdata(block).transpose(order))
    values = np.empty(samples.size // len(weights), float_type(samples.dtype))
    _kernel(samples.dtype, len(weights), over != 1)(samples, tuple(weights), over, values)
    values = values.reshape([1 if other == axis else block.shape[other] for other in order]).transpose(
        np.argsort(order)
    )
    if not np.ma.is_masked(block):
        return values
    hidden = np.ma.getmaskarray(block)
    return np.ma.array(values, mask=hidden if axis is None else hidden.any(axis, keepdims=True))


@functools.cache
def _kernel(dtype: np.dtype[Any], terms: int, divides: bool) -> Kernel:
    def weigh(samples: Any, weights: Any, over: float, values: Any) -> None:
        for index in range(values.size):
            total = samples[np.uintp(index * terms)] * weights[0]
            for term in range(1, terms):
                total += samples[np.uintp(index * terms + term)] * weights[term]
            values[index] = total / over if divides else total

    weights_type, values_type = (
        numba.types.UniTuple(numba.float64, terms),
        array_type(float_type(dtype), readonly=False),
    )
    return compile_kernel(weigh, array_type(dtype), weights_type, numba.float64, values_type, strict=True)
