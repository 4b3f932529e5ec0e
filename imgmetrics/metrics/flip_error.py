"""FLIP, the difference that a viewer sees when two renderings alternate."""

from __future__ import annotations

import math
from typing import Any, Unpack

import numpy as np

from imgmetrics._core.advice import option
from imgmetrics._core.arrays import Array
from imgmetrics._core.block import Block
from imgmetrics._core.errors import InputError, optional
from imgmetrics._core.metric import Light
from imgmetrics._core.options import ImageLike
from imgmetrics._core.text import number
from imgmetrics._engine.windows.filters import plane_mask
from imgmetrics._inputs.keywords import with_shared_parameters
from imgmetrics._inputs.options import Options, check_positive
from imgmetrics._scoring.measure import measure
from imgmetrics.metrics._pictures import LUMINANCE_WEIGHTS, PictureMetric

_DARKEST = 1e-6  # the library finds no exposure for a darker reference, and would end the process
_PIXELS_PER_DEGREE = 1, 1000


class FLIP(PictureMetric):
    label, undefined_when = "FLIP", "no pixel counts"
    light: Light = "sRGB"
    has_map, options = True, ("pixels_per_degree",)
    pixels_per_degree: float = 0.7 * 3840 / 0.7 * math.pi / 180
    """A 4K screen that is 0.7 m wide, seen from 0.7 m."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        check_positive("pixels_per_degree", self.pixels_per_degree)
        if not _PIXELS_PER_DEGREE[0] <= self.pixels_per_degree <= _PIXELS_PER_DEGREE[1]:
            raise InputError(
                option("pixels_per_degree") + " must be from {} to {}.".format(*_PIXELS_PER_DEGREE)
            )
        optional("flip_evaluator", "flip", self.label)

    def map_of(self, block: Block) -> Array:
        x, y = (side.clip(0, 1 if self.needs_range else None) for side in self.sides(block))
        if not self.needs_range and (x @ LUMINANCE_WEIGHTS).max() < _DARKEST:
            return np.full(x.shape[:2], np.nan)
        errors, *_ = optional("flip_evaluator", "flip", self.label).evaluate(
            x,
            y,
            "LDR" if self.needs_range else "HDR",
            applyMagma=False,
            computeMeanError=False,
            parameters={"ppd": float(self.pixels_per_degree)},
        )
        return np.asarray(errors[..., 0])

    def score_plane(self, block: Block) -> float:
        errors, mask = self.map_of(block), plane_mask(block.stored)
        counted = errors if mask is None else errors[mask[..., 0]]
        return float(counted.mean(dtype=np.float64)) if counted.size else math.nan

    def method(self, is_colour: bool) -> str:
        return f"mean error at {number(self.pixels_per_degree, 3)} pixels per degree"


class HDRFLIP(FLIP):
    key, label, light, needs_range = "hdr_flip", "HDR-FLIP", "linear", False
    formula = "{method}, through ACES at the exposures that the reference needs"
    undefined_when = "no pixel counts, or the reference is black"


@with_shared_parameters
def flip(
    reference: ImageLike,
    prediction: ImageLike,
    *,
    hdr: bool = False,
    pixels_per_degree: float | None = None,
    **options: Unpack[Options],
) -> float:
    """Measure the mean difference in colour, edges and points that shows when two pictures alternate.

    It runs from 0, for identical pictures, to 1. It needs the extra `flip`.

    Parameters
    ----------
    hdr : bool, default False
        Take linear light, and keep each pixel's largest error over a range of exposures. Its key is
        `hdr_flip`. Otherwise the pictures are sRGB, and are clamped to the data range.
    pixels_per_degree : float, default 67
        How many pixels span one degree of the viewer's field of view.

    References
    ----------
    Andersson et al. (2020), "FLIP: a difference evaluator for alternating images", doi:10.1145/3406183; and
    (2021), "Visualizing errors in rendered high dynamic range images", doi:10.2312/egs.20211015.
    """
    return measure(
        HDRFLIP if hdr else FLIP, reference, prediction, options, pixels_per_degree=pixels_per_degree
    )
