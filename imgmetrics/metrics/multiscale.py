"""Structural similarity at five scales."""

from __future__ import annotations

from typing import Any, Unpack, get_args

import numpy as np

from imgmetrics._core.block import Block
from imgmetrics._core.options import ImageLike
from imgmetrics._engine.windows.filters import shrunk_plane, without_offset
from imgmetrics._engine.windows.plain import Scoring, mean_of_each_plane
from imgmetrics._inputs.keywords import with_shared_parameters
from imgmetrics._inputs.options import Combination, Options, check_choice
from imgmetrics._scoring.measure import measure
from imgmetrics.metrics._kinds import PlaneMetric, PlaneScores
from imgmetrics.metrics.structural import WANG

_SCALE_WEIGHTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)


class MSSSIM(PlaneMetric):
    """MS-SSIM with options of its own, as in `MSSSIM(combine="sum", key="ms_ssim_sum")`. See `ms_ssim`."""

    key, label, better = "ms_ssim", "MS-SSIM", "higher"
    undefined_when = "no whole window counts at the coarsest scale"
    least_size = len(WANG.weights) * 2 ** (len(_SCALE_WEIGHTS) - 1)
    stays_on_device = True
    options = ("combine",)
    combine: Combination = "product"

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        check_choice("combine", self.combine, get_args(Combination))

    def update(self, block: Block) -> PlaneScores:
        return self.update_planes(block)[0]

    def update_planes(self, block: Block) -> list[PlaneScores]:
        planes, offset = without_offset(block.stored)
        scoring, means = Scoring(WANG, "structure", self.data_range, offset), []
        for _ in _SCALE_WEIGHTS[1:]:
            means.append(mean_of_each_plane(planes, scoring, block.threads))
            planes = shrunk_plane(planes, 2, block.threads)
        means.append(mean_of_each_plane(planes, scoring._replace(score="similarity"), block.threads))
        terms, windows = [mean.value for mean in means], np.transpose([mean.samples for mean in means])
        if self.combine == "sum":
            scores = np.average(terms, axis=0, weights=_SCALE_WEIGHTS)
        else:  # a negative term has no real power
            scores = np.prod(np.clip(terms, 0, None).T ** _SCALE_WEIGHTS, axis=1)
        return list(map(PlaneScores.of, scores.tolist(), windows))

    def method(self, is_colour: bool) -> str:
        combined = (
            "weighted sum" if self.combine == "sum" else "weighted product (a negative term counts as 0)"
        )
        return f"{combined} of five scales, 11 x 11 Gaussian window"


@with_shared_parameters
def ms_ssim(
    reference: ImageLike,
    prediction: ImageLike,
    *,
    combine: Combination | None = None,
    **options: Unpack[Options],
) -> float:
    """Measure structural similarity at five scales, on planes of at least 176 × 176.

    It joins the mean contrast-structure term of four scales, each half the size of the last, with the SSIM
    of the fifth. The weights are 0.0448, 0.2856, 0.3001, 0.2363 and 0.1333.

    Parameters
    ----------
    combine : {"product", "sum"}, default "product"
        How the weighted terms are joined. In the product a negative term counts as 0.

    References
    ----------
    Wang, Simoncelli and Bovik (2003), "Multiscale structural similarity for image quality assessment",
    doi:10.1109/ACSSC.2003.1292216.
    """
    return measure(MSSSIM, reference, prediction, options, combine=combine)
