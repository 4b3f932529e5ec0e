"""The joint histogram of two lists of samples: its plain definition, and the way to its kernel."""

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._engine import backend
from imgmetrics._engine.extent import extent_of
from imgmetrics._engine.threads import map_in_threads

_LEAST_RUN = 1 << 18
_SAMPLES_PER_CELL = 16  # so that the histograms of all runs take less memory than the samples


def joint_histogram(x: Array, y: Array, bins: int, threads: int | None) -> Array:
    """Count pairs of finite samples, in equal bins from the minimum to the maximum of each side.

    As in NumPy, a bin holds its lower edge, and the last bin also holds its upper edge.
    """
    if not x.size:
        return np.zeros((bins, bins), np.intp)
    extents = (extent_of(side, threads) for side in (x, y))
    x_edges, y_edges = (np.linspace(extent.minimum, extent.maximum, bins + 1) for extent in extents)
    kernel = None
    if backend.is_compiled():
        from imgmetrics._engine.histogram_kernel import pair_counts

        kernel = backend.kernel(pair_counts, x.dtype, y.dtype)
    length = max(_LEAST_RUN, _SAMPLES_PER_CELL * bins * bins)

    def of_run(start: int) -> Array:
        first, second = x[start : start + length], y[start : start + length]
        if kernel is None:
            return np.bincount(_bins_of(first, x_edges) * bins + _bins_of(second, y_edges), minlength=bins**2)
        counts = np.zeros(bins**2, np.intp)
        kernel(first, second, x_edges, y_edges, counts)
        return counts

    return np.reshape(sum(map_in_threads(of_run, range(0, x.size, length), threads)), (bins, bins))


def _bins_of(values: Array, edges: Array) -> Array:
    return np.searchsorted(edges[1:-1], values, side="right")
