"""The high-frequency error norm (HFEN) of MRI reconstruction, plain and relative to the reference."""

from __future__ import annotations

import math
from typing import NamedTuple, Unpack

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._core.block import Block
from imgmetrics._core.errors import InputError
from imgmetrics._core.metric import Layout, Metric, Unit
from imgmetrics._core.options import ImageLike
from imgmetrics._core.source import Region, whole
from imgmetrics._engine.blocks import tiles_of
from imgmetrics._engine.threads import map_in_threads
from imgmetrics._engine.windows.filters import FILTERED_TILE_SAMPLES, Filtered, Padded, plane_mask
from imgmetrics._inputs.keywords import with_shared_parameters
from imgmetrics._inputs.options import Options
from imgmetrics._scoring.measure import measure

_HALO, _SIGMA = 7, 1.5
_FILTER_WORDS = "15 × 15 Laplacian of Gaussian of sigma 1.5 on each plane, with a border of zeros"
_ROUNDING = 1e-14  # a response this far below the samples is the rounding error of filtering a flat area


def _separable_parts() -> list[list[float]]:
    """Return taps p, q and r, for which MATLAB's fspecial("log", 15, 1.5) is p pᵀ - q qᵀ + r rᵀ.

    That filter is g cᵀ + c gᵀ less its mean, for a Gaussian g and its second derivative c.
    """
    squares = np.arange(-_HALO, _HALO + 1) ** 2 / _SIGMA**2
    gaussian = np.exp(-squares / 2)
    gaussian /= gaussian.sum()
    curvature = gaussian * (squares - 1) / _SIGMA**2
    mean = 2 * curvature.sum() / squares.size**2  # it is negative, so taking it off adds a square
    return [
        ((gaussian + curvature) / math.sqrt(2)).tolist(),
        ((gaussian - curvature) / math.sqrt(2)).tolist(),
        [math.sqrt(-mean)] * squares.size,
    ]


_PARTS = _separable_parts()


class EdgeSums(NamedTuple):
    """Sums of squares over the pixels that count. Only the relative norm fills the last two."""

    windows: float
    filtered_error: float
    filtered_reference: float = 0.0
    reference: float = 0.0


class HFEN(Metric[EdgeSums]):
    label, better = "HFEN", "lower"
    unit: Unit = "data"
    formula = "{method}"
    undefined_when = "no pixel counts"
    reads, colour, pools = "planes", "apart", False
    is_relative = False

    def update(self, block: Block) -> EdgeSums:
        sides = [Padded(side, [(_HALO, _HALO)] * 2) for side in block.stored[:2]]
        mask = plane_mask(block.stored)

        def of_tile(tile: Region) -> EdgeSums:
            centres = tuple(slice(cut.start, cut.stop - 2 * _HALO) for cut in tile[:2])
            x, y = (side[tile] for side in sides)
            with np.errstate(invalid="ignore", over="ignore"):
                maps = [_laplacian_of_gaussian(np.subtract(y, x, dtype=np.float64))]
                if self.is_relative:
                    maps += [_laplacian_of_gaussian(x), x[_HALO:-_HALO, _HALO:-_HALO]]
                counts = np.isfinite(maps[0]) if mask is None else np.isfinite(maps[0]) & mask[centres]
                kept = maps if counts.all() else [each[counts] for each in maps]
                return EdgeSums(kept[0].size, *(np.square(each, dtype=np.float64).sum() for each in kept))

        tiles = tiles_of(sides[0].shape, 2 * _HALO, FILTERED_TILE_SAMPLES)
        return EdgeSums._make(np.sum(map_in_threads(of_tile, tiles, block.threads), axis=0).tolist())

    def compute(self, state: EdgeSums) -> float:
        return math.sqrt(state.filtered_error) if state.windows else math.nan

    def describe(self, state: EdgeSums, layout: Layout) -> str:
        return f"L2 norm of the filtered error, not divided by that of the reference; {_FILTER_WORDS}"


class RelativeHFEN(HFEN):
    key, label, unit = "hfen_relative", "Relative HFEN", "none"
    undefined_when = "no pixel counts, or the reference is flat"
    is_relative = True

    def compute(self, state: EdgeSums) -> float:
        has_edges = state.filtered_reference > _ROUNDING**2 * state.reference
        return math.sqrt(state.filtered_error / state.filtered_reference) if has_edges else math.nan

    def describe(self, state: EdgeSums, layout: Layout) -> str:
        return f"L2 norm of the filtered error, divided by that of the filtered reference; {_FILTER_WORDS}"


def _laplacian_of_gaussian(tile: Array) -> Array:
    filtered, second, third = (Filtered(tile, taps, 1)[whole(3)] for taps in _PARTS)
    filtered -= second
    filtered += third
    return filtered


@with_shared_parameters
def hfen(
    reference: ImageLike, prediction: ImageLike, *, relative: bool = False, **options: Unpack[Options]
) -> float:
    """Measure the high-frequency error norm: ‖LoG(prediction - reference)‖, by default not normalised.

    LoG is MATLAB's `fspecial("log", 15, 1.5)`, applied to each plane with a border of zeros, as `imfilter`
    does. One L2 norm is taken over all slices and channels. Complex values are compared by their magnitudes.
    A pixel counts if it is in the mask, and its 15 × 15 window has no missing value.

    Parameters
    ----------
    relative : bool, default False
        Divide by ‖LoG(reference)‖, as many later papers do. The key of that metric is `hfen_relative`.

    Returns
    -------
    float
        0 for a perfect match. The plain norm is in the unit of the data, and grows with the image's size.
        The relative one has no unit, and is NaN where the filtered reference is zero.

    References
    ----------
    Ravishankar and Bresler (2011), "MR image reconstruction from highly undersampled k-space data by
    dictionary learning", IEEE Transactions on Medical Imaging.

    Examples
    --------
    >>> round(hfen(np.eye(20), 1.25 * np.eye(20), relative=True), 12)
    0.25
    """
    if not isinstance(relative, bool | np.bool_):
        raise InputError(f"relative must be True or False, not {relative!r}.")
    return measure(RelativeHFEN if relative else HFEN, reference, prediction, options)
