"""PSNR and SSIM of linear light, after the perceptually uniform encoding PU21."""

from __future__ import annotations

from typing import Any, Unpack

import numpy as np

from imgmetrics._core.advice import option
from imgmetrics._core.arrays import Array, float_type
from imgmetrics._core.block import Block, Mean
from imgmetrics._core.errors import InputError
from imgmetrics._core.metric import Layout, Metric
from imgmetrics._core.options import ImageLike
from imgmetrics._core.sources import Sources
from imgmetrics._core.text import number
from imgmetrics._core.views import Computed
from imgmetrics._engine.flatten import with_gaps_as_nan
from imgmetrics._engine.samples import real
from imgmetrics._engine.windows.filters import in_memory, plane_mask, with_border
from imgmetrics._engine.windows.plain import mean_over_tiles
from imgmetrics._inputs.keywords import with_shared_parameters
from imgmetrics._inputs.options import Options, check_positive
from imgmetrics._scoring.measure import measure
from imgmetrics.metrics._pictures import LUMINANCE_WEIGHTS
from imgmetrics.metrics.peak_signal import decibels
from imgmetrics.metrics.structural import WANG

_VISIBLE = 0.005, 10_000  # cd/m²
_BANDING_GLARE = (
    0.353487901,
    0.3734658629,
    8.277049286e-05,
    0.9062562627,
    0.09150303166,
    0.9099517204,
    596.3148142,
)
_PEAK = 256  # which 100 cd/m² is encoded as


def pu21(luminance: Array) -> Array:
    """Encode cd/m², by the authors' recommended fit.

    >>> pu21(np.array([0.005, 100])).round()
    array([  0., 256.])
    """
    offset, gain, saturation, inner, outer, black, scale = _BANDING_GLARE
    power = luminance.clip(*_VISIBLE) ** inner
    encoded = scale * (((offset + gain * power) / (1 + saturation * power)) ** outer - black)
    return np.where(np.isinf(luminance), np.nan, encoded.clip(0))


class _Encoded(Metric[Mean]):
    better, formula, light = "higher", "{method}", "linear"
    options = ("luminance",)

    def __init__(self, *, luminance: float | None = None, **naming: Any) -> None:
        if luminance is None:
            raise InputError(
                f"{self.label} depends on how bright the picture is shown. Pass the cd/m² that a value of 1 "
                "stands for: "
                + option("luminance", 1)
                + " if the values are in cd/m², or one such as "
                + option("luminance", 100)
                + " if 1 is diffuse white."
            )
        check_positive("luminance", luminance)
        super().__init__(**naming)
        self.luminance = float(luminance)

    def _encoding(self) -> str:
        return f"after PU21 with 1 as {number(self.luminance)} cd/m², and a peak of {_PEAK}"


class PU21PSNR(_Encoded):
    key, label, unit, reads = "pu21_psnr", "PU21-PSNR", "dB", "pixels"

    def update(self, block: Block) -> Mean:
        x, y = (pu21(self.luminance * real(side)) for side in (block.reference, block.prediction))
        return Mean(x.size, float(np.sum((y - x) ** 2)))

    def compute(self, state: Mean) -> Any:
        return decibels(_PEAK, state.value)

    def describe(self, state: Mean, layout: Layout) -> str:
        return f"of all channels {self._encoding()}"


class PU21SSIM(_Encoded):
    key, label, reads, pools, least_size = "pu21_ssim", "PU21-SSIM", "planes", False, 2
    undefined_when = "no whole window counts"

    def update(self, block: Block) -> Mean:
        def encode(values: Array) -> Array:
            light = with_gaps_as_nan(values).astype(np.float64)
            return pu21(
                self.luminance * ((light @ LUMINANCE_WEIGHTS)[..., None] if light.shape[-1] > 1 else light)
            )

        x, y = (
            in_memory(Computed(side, encode, float_type(), axis=2), block.threads)
            for side in block.stored[:2]
            if side is not None
        )
        padded = with_border(Sources(x, y, plane_mask(block.stored)), WANG.overlap // 2, "edge")
        return mean_over_tiles(padded, WANG, "similarity", _PEAK, block.threads)

    def compute(self, state: Mean) -> Any:
        return state.value

    def describe(self, state: Mean, layout: Layout) -> str:
        window = "11 x 11 Gaussian window, edge pixels repeated"
        return f"of the luminance {self._encoding()}, {window}{layout.words}"


@with_shared_parameters
def pu21_psnr(
    reference: ImageLike,
    prediction: ImageLike,
    *,
    luminance: float,
    **options: Unpack[Options],
) -> float:
    """Measure the PSNR of linear light after PU21, in which equal steps are about equally visible, in dB.

    References
    ----------
    Mantiuk and Azimi (2021), "PU21: a novel perceptually uniform encoding for adapting existing quality
    metrics for HDR", doi:10.1109/PCS50896.2021.9477471.
    """
    return measure(PU21PSNR, reference, prediction, options, luminance=luminance)


@with_shared_parameters
def pu21_ssim(
    reference: ImageLike,
    prediction: ImageLike,
    *,
    luminance: float,
    **options: Unpack[Options],
) -> float:
    """Measure the SSIM of the luminance after PU21, with MATLAB's window, as its authors do.

    References
    ----------
    Mantiuk and Azimi (2021), "PU21: a novel perceptually uniform encoding for adapting existing quality
    metrics for HDR", doi:10.1109/PCS50896.2021.9477471.
    """
    return measure(PU21SSIM, reference, prediction, options, luminance=luminance)
