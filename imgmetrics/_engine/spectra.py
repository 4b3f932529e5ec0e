"""Sums over Fourier transforms, for FRC and FSIM: their plain definitions, and the way to their kernels."""

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._engine import backend
from imgmetrics._engine.spectra_formulas import dot, phase_terms


def phase_maps(responses: Array) -> Array:
    """Return the three `phase_terms` of each pixel, from contiguous responses of (4, rows, columns)."""
    if backend.is_compiled():
        from imgmetrics._engine.spectra_kernel import phases

        if kernel := backend.kernel(phases):
            maps = np.empty((3, *responses.shape[1:]))
            kernel(responses.reshape(4, -1), maps.reshape(3, -1))
            return maps
    return np.stack(phase_terms(*responses))


def ring_sums(x: Array, y: Array, rings: Array, count: int) -> Array:
    """Sum the cross power of two flat spectra, and the power of each, in the first `count` rings."""
    if backend.is_compiled():
        from imgmetrics._engine.spectra_kernel import powers

        if kernel := backend.kernel(powers):
            sums = np.zeros((3, count))
            kernel(x, y, rings, sums)
            return sums
    return np.stack([np.bincount(rings, dot(*sides), count)[:count] for sides in ((x, y), (x, x), (y, y))])
