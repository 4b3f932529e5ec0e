"""FSIM, which compares phase congruency and gradients. For RGB it is FSIMc, which also compares chroma."""

from __future__ import annotations

import functools
import math
from typing import NamedTuple, Unpack

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._core.block import Block
from imgmetrics._core.elementwise import ratio
from imgmetrics._core.errors import InputError
from imgmetrics._core.options import ImageLike
from imgmetrics._core.source import Source
from imgmetrics._engine.spectra import phase_maps
from imgmetrics._engine.spectra_formulas import EPSILON
from imgmetrics._engine.threads import map_in_threads
from imgmetrics._engine.windows.filters import Filtered, in_memory, plane_mask
from imgmetrics._inputs.channels import LUMA_WEIGHTS
from imgmetrics._inputs.keywords import with_shared_parameters
from imgmetrics._inputs.options import Options
from imgmetrics._scoring.measure import measure
from imgmetrics.metrics._kinds import PlaneMetric, PlaneScores

_CHROMA_WEIGHTS = (0.5959, -0.2746, -0.3213), (0.2115, -0.5227, 0.3112)  # piq's, with four digits
_WAVELENGTHS, _ORIENTATIONS = (6, 12, 24, 48), 4
_RADIAL_SIGMA, _ANGULAR_SIGMA = math.log(0.55), math.pi / _ORIENTATIONS / 1.2
_CONGRUENCY_CONSTANT, _GRADIENT_CONSTANT, _CHROMA_CONSTANT, _CHROMA_POWER = 0.85, 160, 200, 0.03
_NOISE_MARGIN = (math.sqrt(math.pi / 2) + 2 * math.sqrt(2 - math.pi / 2)) / 1.7
"""The mean of a Rayleigh distribution plus two standard deviations, over the authors' empirical 1.7."""


class FSIM(PlaneMetric):
    label, better, least_size, colour = "FSIM", "higher", 4, "rgb"
    undefined_when = "no pixel counts"
    is_identifiable = False

    def update(self, block: Block) -> PlaneScores:
        rows, columns, channels = block.stored.reference.shape
        factor = max(1, round(min(rows, columns) / 256))
        mask = plane_mask(block.stored)
        if mask is not None and not mask.any():
            return PlaneScores.of(math.nan)
        mixes = [LUMA_WEIGHTS, *_CHROMA_WEIGHTS] if channels > 1 else [(1.0,)]

        def features(side: Source) -> list[Array]:
            scaled = ([255 / self.data_range * weight for weight in mix] for mix in mixes)
            luma, *chroma = (
                in_memory(Filtered(side, [1 / factor] * factor, factor, mix), 1)[..., 0] for mix in scaled
            )
            if not np.isfinite(luma).all():
                raise InputError(
                    f"{self.label} looks far around each pixel, and so cannot leave out missing values. Fill "
                    "them on both sides, or crop them off."
                )
            return [_phase_congruency(luma), _gradient_magnitude(luma), *chroma]

        x, y = map_in_threads(features, [block.stored.reference, block.stored.prediction], block.threads)
        scores = _similarity(x[0], y[0], _CONGRUENCY_CONSTANT) * _similarity(x[1], y[1], _GRADIENT_CONSTANT)
        if channels > 1:
            chroma = _similarity(x[2], y[2], _CHROMA_CONSTANT) * _similarity(x[3], y[3], _CHROMA_CONSTANT)
            scores *= np.abs(chroma) ** _CHROMA_POWER
        weights = np.maximum(x[0], y[0])
        if mask is not None:
            height, width = weights.shape
            covered = mask[: height * factor, : width * factor].reshape(height, factor, width, factor)
            weights *= covered.mean(axis=(1, 3))
        return PlaneScores.of(ratio(float((scores * weights).sum()), float(weights.sum())))

    def method(self, is_colour: bool) -> str:
        return "similarity of phase congruency and gradients" + (", on YIQ (FSIMc)" if is_colour else "")


class _Filters(NamedTuple):
    """Log-Gabor filters in the frequency plane. Each is the product of a radial and an angular part."""

    radial: Array
    angular: Array
    noise_gains: list[float]
    """For each orientation, the noise threshold over the median amplitude at the finest scale."""


@functools.lru_cache(maxsize=4)
def _filters(rows: int, columns: int) -> _Filters:
    from scipy import fft

    # The authors stretch an odd axis, so that its frequencies also end at one half.
    down, across = (fft.fftfreq(size) * size / (size - size % 2) for size in (rows, columns))
    radius, angle = np.hypot(down[:, None], across), np.arctan2(-across, down[:, None])
    radius[0, 0] = 1
    low_pass = 1 / (1 + (radius / 0.45) ** 30)
    low_pass[0, 0] = 0
    radial = low_pass * np.exp(-0.5 * (np.log(np.multiply.outer(_WAVELENGTHS, radius)) / _RADIAL_SIGMA) ** 2)
    turns = angle - np.arange(_ORIENTATIONS)[:, None, None] * math.pi / _ORIENTATIONS
    angular = np.exp(-0.5 * (((turns + math.pi) % math.tau - math.pi) / _ANGULAR_SIGMA) ** 2)
    even_energy = np.square(fft.ifft2(angular * radial.sum(axis=0), norm="ortho").real).sum(axis=(1, 2))
    finest_energy = np.square(angular * radial[0]).sum(axis=(1, 2))
    gains = _NOISE_MARGIN * np.sqrt(even_energy / finest_energy / math.log(2))
    return _Filters(radial, angular, gains.tolist())


def _phase_congruency(plane: Array) -> Array:
    """Return how well the scales agree in phase at each pixel, from 0 to 1, with noise taken off."""
    from scipy import fft

    filters, middle = _filters(*plane.shape), (plane.size - 1) // 2
    spectrum = fft.fft2(plane - plane[0, 0])  # so that a flat plane gives zeros, and no rounding noise
    energy, amplitude = np.full((2, *plane.shape), EPSILON)
    # Rows of an odd length do not compete for the same cache lines, which halves the time of the transforms.
    rows, columns = plane.shape
    padded = np.zeros((len(_WAVELENGTHS), rows, columns | 1), np.complex128)
    responses = padded[..., :columns]
    for angular, noise_gain in zip(filters.angular, filters.noise_gains, strict=True):
        np.multiply(spectrum * angular, filters.radial, out=responses)
        transformed = fft.ifft2(responses, overwrite_x=True)
        if not np.may_share_memory(transformed, responses):  # SciPy does not promise to work in place
            responses[...] = transformed
        agreement, amplitudes, finest = phase_maps(padded)[..., :columns]
        amplitude += amplitudes
        agreement -= noise_gain * np.partition(finest, middle, axis=None)[middle]
        energy += np.maximum(agreement, 0, out=agreement)
    return np.asarray(energy / amplitude)


def _gradient_magnitude(plane: Array) -> Array:
    """Apply Scharr's operator, with zeros around the plane."""
    padded = np.pad(plane, 1)
    down, across = padded[2:] - padded[:-2], padded[:, 2:] - padded[:, :-2]
    down = 3 * (down[:, 2:] + down[:, :-2]) + 10 * down[:, 1:-1]
    across = 3 * (across[2:] + across[:-2]) + 10 * across[1:-1]
    return np.asarray(np.sqrt(down * down + across * across) / 16)


def _similarity(x: Array, y: Array, constant: float) -> Array:
    return np.asarray((2 * x * y + constant) / (x * x + y * y + constant))


@with_shared_parameters
def fsim(reference: ImageLike, prediction: ImageLike, **options: Unpack[Options]) -> float:
    """Measure the similarity of phase congruency and gradients, weighted by the larger phase congruency.

    It is 1 for identical images. RGB gives FSIMc, which also compares chroma. Each plane is first shrunk by
    round(shorter side / 256), and a volume is scored plane by plane.

    References
    ----------
    Zhang et al. (2011), "FSIM: a feature similarity index for image quality assessment",
    doi:10.1109/TIP.2011.2109730.
    """
    return measure(FSIM, reference, prediction, options)
