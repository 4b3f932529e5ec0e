"""The formulas that the plain definitions in `spectra` share with their kernels."""

from typing import Any

import numpy as np

EPSILON = float(np.finfo(np.float64).eps)


def dot(first: Any, second: Any) -> Any:
    """Return the real part of first × conj(second). It takes numbers or arrays, as do the next two."""
    return first.real * second.real + first.imag * second.imag


def cross(first: Any, second: Any) -> Any:
    return first.imag * second.real - first.real * second.imag


def phase_terms(a: Any, b: Any, c: Any, d: Any) -> tuple[Any, Any, Any]:
    """Return how well four responses agree in phase, the sum of their amplitudes, and the first amplitude."""
    total = a + b + c + d
    power, first = dot(total, total), np.sqrt(dot(a, a))
    spread = abs(cross(a, total)) + abs(cross(b, total)) + abs(cross(c, total)) + abs(cross(d, total))
    amplitude = first + np.sqrt(dot(b, b)) + np.sqrt(dot(c, c)) + np.sqrt(dot(d, d))
    return (power - spread) / (np.sqrt(power) + EPSILON), amplitude, first
