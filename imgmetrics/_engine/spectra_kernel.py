"""The loops that apply the formulas of `spectra` without temporary arrays."""

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._engine.backend import Kernel
from imgmetrics._engine.jit import array_type, compile_kernel, inlined
from imgmetrics._engine.spectra_formulas import cross, dot, phase_terms

_SPECTRUM, _OUTPUT = array_type(np.complex128), array_type(np.float64, 2, readonly=False)

for _formula in (dot, cross, phase_terms):
    inlined(_formula)


def phases() -> Kernel:
    def compare_phases(responses: Array, maps: Array) -> None:
        for at in range(maps.shape[1]):
            maps[0, at], maps[1, at], maps[2, at] = phase_terms(
                responses[0, at], responses[1, at], responses[2, at], responses[3, at]
            )

    return compile_kernel(compare_phases, array_type(np.complex128, 2), _OUTPUT, strict=True, allocates=False)


def powers() -> Kernel:
    def sum_rings(x: Array, y: Array, rings: Array, sums: Array) -> None:
        for at in range(rings.size):
            if rings[at] < sums.shape[1]:
                ring, first, second = np.uintp(rings[at]), x[at], y[at]
                sums[0, ring] += dot(first, second)
                sums[1, ring] += dot(first, first)
                sums[2, ring] += dot(second, second)

    rings = array_type(np.intp)
    return compile_kernel(sum_rings, _SPECTRUM, _SPECTRUM, rings, _OUTPUT, strict=True, allocates=False)
