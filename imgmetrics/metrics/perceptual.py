"""Metrics of visual quality, whose constants assume values from 0 to 255: GMSD, HaarPSI and VIFp."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import TypeVar, Unpack

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._core.block import Block
from imgmetrics._core.elementwise import ratio
from imgmetrics._core.options import ImageLike
from imgmetrics._core.source import Region, Source
from imgmetrics._core.sources import Sources
from imgmetrics._engine.blocks import tiles_of
from imgmetrics._engine.moments.plain import MOMENTS
from imgmetrics._engine.moments.sums import Moments, merge_moments
from imgmetrics._engine.threads import map_in_threads
from imgmetrics._engine.windows.filters import (
    FILTERED_TILE_SAMPLES,
    Filtered,
    Padded,
    in_memory,
    plane_mask,
    shrunk,
)
from imgmetrics._engine.windows.gradient_formulas import HAAR_WIDTH
from imgmetrics._engine.windows.gradients import gradient_similarity, haar_maps
from imgmetrics._engine.windows.plain import Scoring, Window, block_in, scores_of
from imgmetrics._inputs.channels import LUMA_WEIGHTS
from imgmetrics._inputs.keywords import with_shared_parameters
from imgmetrics._inputs.options import Options
from imgmetrics._scoring.measure import measure
from imgmetrics.metrics._kinds import PlaneMetric, PlaneScores

Outcome = TypeVar("Outcome")
_CHROMA_WEIGHTS = (0.596, -0.274, -0.322), (0.211, -0.523, 0.312)
_HAAR_STEEPNESS = 4.2
_VIF_SIZES = 17, 9, 5, 3


class GMSD(PlaneMetric):
    label, better, least_size, colour = "GMSD", "lower", 4, "rgb"
    most_threads = 4

    def update(self, block: Block) -> PlaneScores:
        mixes = [LUMA_WEIGHTS if _is_colour(block) else (1.0,)]
        moments = functools.reduce(
            merge_moments, _over_halved(_gradient_moments, block, mixes, 3, self.data_range)
        )
        score = math.sqrt(ratio(moments.m2, moments.samples - 1)) if moments.samples else math.nan
        return PlaneScores.of(score, moments.samples)

    def method(self, is_colour: bool) -> str:
        return "deviation of gradient similarity at half size" + (", on luma" if is_colour else "")


class HaarPSI(PlaneMetric):
    key, label, better, least_size, colour = "haarpsi", "HaarPSI", "higher", 2 * HAAR_WIDTH, "rgb"
    undefined_when = "no whole window counts, or both images are zero"

    def update(self, block: Block) -> PlaneScores:
        mixes = [LUMA_WEIGHTS, *_CHROMA_WEIGHTS] if _is_colour(block) else [(1.0,)]
        tiles = _over_halved(_haar_sums, block, mixes, HAAR_WIDTH, self.data_range)
        weighted, weights, windows = np.sum(tiles, axis=0).tolist()
        share = ratio(weighted, weights)
        score = (
            min((math.log(share / (1 - share)) / _HAAR_STEEPNESS) ** 2, 1.0) if share == share else math.nan
        )
        return PlaneScores.of(score, windows)

    def method(self, is_colour: bool) -> str:
        return "Haar wavelet similarity at half size" + (", on YIQ" if is_colour else "")


class VIFp(PlaneMetric):
    key, label, better, least_size, colour = "vifp", "VIFp", "higher", 41, "rgb"
    undefined_when = "no whole window counts, or the reference is flat"

    def update(self, block: Block) -> PlaneScores:
        planes: list[Source] = [block.stored.reference, block.stored.prediction]
        if _is_colour(block):
            planes = [in_memory(Filtered(plane, [1.0], 1, LUMA_WEIGHTS), block.threads) for plane in planes]
        mask, scales = plane_mask(block.stored), []
        for size in _VIF_SIZES:
            window = Window.gaussian(size, size / 5)
            if size != _VIF_SIZES[0]:
                planes = [in_memory(Filtered(plane, window.weights, 2), block.threads) for plane in planes]
                inner = slice(size // 2, -(size // 2), 2)
                mask = None if mask is None else mask[inner, inner]
            plane = Sources(planes[0], planes[1])
            scales.append(_information_sums(plane, mask, window, self.data_range, block.threads))
        kept, offered, _ = np.sum(scales, axis=0).tolist()
        return PlaneScores.of(ratio(kept, offered), np.array([windows for *_, windows in scales]))

    def method(self, is_colour: bool) -> str:
        return "information fidelity at four scales" + (", on luma" if is_colour else "")


def _is_colour(block: Block) -> bool:
    return block.stored.reference.shape[-1] > 1


def _over_halved(
    function: Callable[[list[Array], list[Array], Array | None], Outcome],
    block: Block,
    mixes: Sequence[Sequence[float]],
    width: int,
    data_range: float,
) -> list[Outcome]:
    """Call a function on tiles of both sides, with a plane for each mix of their channels.

    The planes are halved in size, scaled to run from 0 to 255, and padded with zeros.
    """
    widths, mask = [((width - 1) // 2, width // 2)] * 2, plane_mask(block.stored)
    sides = [
        [
            Padded(shrunk(side, 2, "zeros", [255 / data_range * weight for weight in mix]), widths)
            for mix in mixes
        ]
        for side in block.stored[:2]
    ]

    def of_tile(tile: Region) -> Outcome:
        x, y = ([plane[tile] for plane in side] for side in sides)
        inner = tuple(slice(cut.start, cut.stop - width + 1) for cut in tile[:2])
        with np.errstate(invalid="ignore"):
            return function(x, y, None if mask is None else mask[::2, ::2][inner])

    return map_in_threads(
        of_tile, tiles_of(sides[0][0].shape, width - 1, FILTERED_TILE_SAMPLES), block.threads
    )


def _gradient_moments(x: list[Array], y: list[Array], mask: Array | None) -> Moments:
    similarity = gradient_similarity(x[0], y[0]).ravel()
    return MOMENTS.update(
        Block(Sources(similarity, similarity, None if mask is None else mask.ravel()), is_flat=True)
    )


def _haar_sums(x: list[Array], y: list[Array], mask: Array | None) -> list[float]:
    """Return the weighted sum of the logistic similarities, the sum of the weights, and their number."""
    weighted, weights = haar_maps(x, y)
    weighted *= -_HAAR_STEEPNESS / 2
    np.exp(weighted, out=weighted)
    weighted += 1
    np.divide(weights, weighted, out=weighted)
    return _counted_sums([weighted, weights], None if mask is None else mask[..., 0])


def _counted_sums(maps: Sequence[Array], mask: Array | None) -> list[float]:
    """Sum each map where the first is finite, within the mask. The last number counts those places."""
    sums = [float(values.sum()) for values in maps] if mask is None else [math.nan]
    if math.isfinite(sums[0]):
        return [*sums, maps[0].size]
    counts = np.isfinite(maps[0]) if mask is None else np.isfinite(maps[0]) & mask
    return [*(float(values[counts].sum()) for values in maps), int(np.count_nonzero(counts))]


def _information_sums(
    plane: Sources, mask: Array | None, window: Window, data_range: float, threads: int | None
) -> Array:
    halo = window.overlap // 2

    def of_tile(tile: Region) -> list[float]:
        ratios = scores_of(block_in(plane, tile), Scoring(window, "information", data_range))[:, 0]
        centres = tuple(slice(cut.start + halo, cut.stop - halo) for cut in tile[:2])
        return _counted_sums(list(np.log1p(ratios, out=ratios)), None if mask is None else mask[centres])

    tiles = tiles_of(plane.reference.shape, window.overlap, 1 << 18)
    return np.asarray(np.sum(map_in_threads(of_tile, tiles, threads), axis=0))


@with_shared_parameters
def gmsd(reference: ImageLike, prediction: ImageLike, **options: Unpack[Options]) -> float:
    """Measure the standard deviation of gradient magnitude similarity, (2 gx gy + 170) / (gx² + gy² + 170).

    It is 0 for identical images. RGB is scored on its luma, and a volume plane by plane.

    References
    ----------
    Xue et al. (2014), "Gradient magnitude similarity deviation", doi:10.1109/TIP.2013.2293423.
    """
    return measure(GMSD, reference, prediction, options)


@with_shared_parameters
def haarpsi(reference: ImageLike, prediction: ImageLike, **options: Unpack[Options]) -> float:
    """Measure the similarity of Haar wavelet responses, weighted by those of a coarser scale.

    It is 1 for identical images. Planes must be at least 16 × 16.

    References
    ----------
    Reisenhofer et al. (2018), "A Haar wavelet-based perceptual similarity index",
    doi:10.1016/j.image.2017.11.001.
    """
    return measure(HaarPSI, reference, prediction, options)


@with_shared_parameters
def vifp(reference: ImageLike, prediction: ImageLike, **options: Unpack[Options]) -> float:
    """Measure the share of the reference's visual information that the prediction keeps, in the pixel domain.

    It is 1 for identical images, and can exceed 1 where contrast is raised. RGB is scored on its luma, and
    planes must be at least 41 × 41.

    References
    ----------
    Sheikh and Bovik (2006), "Image information and visual quality", doi:10.1109/TIP.2005.859378.
    """
    return measure(VIFp, reference, prediction, options)
