"""Fourier ring and shell correlation in plain NumPy, which shares no code with ours."""

import functools
import math

import numpy as np


def radii(shape, spacing):
    grids = np.meshgrid(*map(np.fft.fftfreq, shape, spacing), indexing="ij")
    return np.sqrt(sum(grid**2 for grid in grids))


def plain_curve(x, y, spacing):
    """Select each ring from the full complex transform."""
    places = [(np.arange(size) + 0.5) / size for size in x.shape]
    fades = [(1 - np.cos(np.pi * np.minimum(8 * np.minimum(at, 1 - at), 1))) / 2 for at in places]
    window = functools.reduce(np.multiply.outer, fades)
    first, second = (np.fft.fftn((side - side.mean()) * window) for side in (x, y))
    width, radius = 1 / min(np.multiply(x.shape, spacing)), radii(x.shape, spacing) + 1e-12
    frequencies, correlations = np.arange(width, 0.5 / max(spacing) + 1e-9, width), []
    for centre in frequencies:
        ring = (radius >= centre - width / 2) & (radius < centre + width / 2)
        a, b = first[ring], second[ring]
        correlations.append(np.vdot(a, b).real / np.linalg.norm(a) / np.linalg.norm(b))
    return frequencies, np.array(correlations)


def plain_resolution(frequencies, correlations, threshold=1 / 7):
    for at, value in enumerate(correlations):
        if value < threshold:
            if at == 0:
                return math.inf
            share = (correlations[at - 1] - threshold) / (correlations[at - 1] - value)
            return 1 / (frequencies[at - 1] + share * (frequencies[at] - frequencies[at - 1]))
    return 1 / frequencies[-1]
