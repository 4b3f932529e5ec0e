"""The loop that counts pairs of samples in a joint histogram."""

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._engine.backend import Kernel
from imgmetrics._engine.jit import array_type, compile_kernel, inlined


@inlined
def _bin_of(value: float, edges: Array, bins_per_unit: float) -> int:
    """Estimate the bin, and let the edges decide, as rounding can put the estimate on their wrong side."""
    last, estimate = edges.size - 2, (value - edges[0]) * bins_per_unit
    index = int(estimate) if 0 <= estimate < last else last
    while index > 0 and value < edges[np.uintp(index)]:
        index -= 1
    while index < last and value >= edges[np.uintp(index + 1)]:
        index += 1
    return index


def pair_counts(x_type: np.dtype, y_type: np.dtype) -> Kernel:
    def count_pairs(x: Array, y: Array, x_edges: Array, y_edges: Array, counts: Array) -> None:
        bins = x_edges.size - 1
        x_scale, y_scale = bins / (x_edges[bins] - x_edges[0]), bins / (y_edges[bins] - y_edges[0])
        for index in range(x.size):
            row = _bin_of(np.float64(x[index]), x_edges, x_scale)
            column = _bin_of(np.float64(y[index]), y_edges, y_scale)
            counts[np.uintp(row * bins + column)] += 1

    edges = array_type(np.float64)
    return compile_kernel(
        count_pairs,
        array_type(x_type),
        array_type(y_type),
        edges,
        edges,
        array_type(np.intp, readonly=False),
        strict=True,
        allocates=False,
    )
