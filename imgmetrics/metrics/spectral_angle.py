"""The spectral angle between the channels of two pixels."""

from __future__ import annotations

from typing import Unpack

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._core.block import Mean
from imgmetrics._core.metric import Layout
from imgmetrics._core.options import ImageLike
from imgmetrics._engine import backend
from imgmetrics._inputs.keywords import with_shared_parameters
from imgmetrics._inputs.options import Options
from imgmetrics._scoring.measure import measure
from imgmetrics.metrics._means import MeanMetric


class SAM(MeanMetric):
    label, unit, better = "SAM", "radians", "lower"
    formula = "{method}"
    undefined_when = "no pixel counts, or the reference is zero in all"
    reads, least_size = "pixels", 2

    def scores(self, x: Array, y: Array) -> tuple[Array, Array]:
        if np.iscomplexobj(x):
            x, y = np.abs(x), np.abs(y)
        x_length, y_length = _lengths(x), _lengths(y)
        has_direction = x_length > 0
        x = x / np.where(has_direction, x_length, 1)[:, None]
        y = y / np.where(y_length > 0, y_length, 1)[:, None]
        # Kahan's form keeps the small angles that an arccosine would lose. A zero prediction gives π / 2.
        return 2 * np.arctan2(_lengths(x - y), _lengths(x + y)), has_direction

    def kernel(self, x: np.dtype, y: np.dtype, masked: bool, channels: int) -> backend.Kernel | None:
        from imgmetrics._engine.mean_kernel import spectral_angles

        return backend.kernel(spectral_angles, x, y, masked, channels)

    def describe(self, state: Mean, layout: Layout) -> str:
        return "mean angle between the pixels' spectra, in radians, where the reference is not zero"


def _lengths(spectra: Array) -> Array:
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", spectra, spectra)))


@with_shared_parameters
def sam(reference: ImageLike, prediction: ImageLike, **options: Unpack[Options]) -> float:
    """Measure the mean spectral angle over pixels: arccos(x · y / (‖x‖ ‖y‖)), for their channels x and y.

    A pixel whose reference is zero has no direction, and is left out. A prediction of zero counts as π / 2.

    Returns
    -------
    float
        In radians, from 0 to π.

    References
    ----------
    Kruse et al. (1993), Remote Sensing of Environment 44, 145-163, doi:10.1016/0034-4257(93)90013-N.

    Examples
    --------
    >>> round(sam([[1, 0], [2, 2]], [[0, 3], [1, 1]], channel_axis=1), 6)  # (π / 2 + 0) / 2
    0.785398
    """
    return measure(SAM, reference, prediction, options)
