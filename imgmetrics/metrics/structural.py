"""Structural similarity, and its map."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, Unpack, get_args

import numpy as np

from imgmetrics._core.advice import option, quoted
from imgmetrics._core.arrays import Array
from imgmetrics._core.axes import in_reading_order, spatial_indices
from imgmetrics._core.block import Block, Mean
from imgmetrics._core.errors import InputError, TooSmallError
from imgmetrics._core.metric import Layout, Reads
from imgmetrics._core.options import DEFAULTS, ImageLike
from imgmetrics._core.source import Region
from imgmetrics._core.sources import Sources
from imgmetrics._core.text import dimensions
from imgmetrics._engine.blocks import tiles_of
from imgmetrics._engine.reduce import indexed_parts
from imgmetrics._engine.threads import map_in_threads
from imgmetrics._engine.windows.filters import Border, shrunk_plane, with_border
from imgmetrics._engine.windows.plain import (
    AddsOffset,
    Scoring,
    Window,
    block_in,
    mean_over_tiles,
    mean_score,
    mean_scores,
    scores_of,
)
from imgmetrics._inputs.clipping import clip_sides
from imgmetrics._inputs.counting import check_gaps, with_any_moments
from imgmetrics._inputs.keywords import with_shared_parameters
from imgmetrics._inputs.options import Options, WindowName, check_choice, check_count
from imgmetrics._inputs.pair import Pair
from imgmetrics._inputs.prepare import Pairs
from imgmetrics._scoring.layout import layout_of, mean_words
from imgmetrics._scoring.measure import measure, open_call
from imgmetrics._scoring.score import from_black
from imgmetrics.metrics._kinds import WindowMetric

_SIGMA = 1.5
_LARGEST_WINDOW = 101
_BOX, WANG = Window.box(7), Window.gaussian(11, _SIGMA)


class SSIM(WindowMetric[Mean], AddsOffset):
    """SSIM with options of its own, as in `SSIM(window="gaussian", key="ssim_wang")`. See `ssim`."""

    label, better = "SSIM", "higher"
    reads: Reads = "windows"
    halo, is_isotropic, is_elementwise = 3, True, True
    stays_on_device = True
    options = "window", "window_size", "downsample", "by_slice", "saturate"
    window: WindowName = "box"
    window_size: int | None = None
    downsample = False
    weights = _BOX

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        if self.window != "box" or self.window_size is not None:
            self.weights = _window(self.window, self.window_size)
            self.halo = self.weights.overlap // 2
        if self.downsample and self.window in ("matlab", "padded"):
            raise InputError(
                quoted("window", self.window)
                + " does not shrink. Leave out "
                + quoted("downsample", True)
                + ", or use "
                + option("window", "gaussian")
                + " for Wang's script."
            )
        if self.downsample:
            self.reads, self.least_size, self.is_elementwise = "planes", len(self.weights.weights), False
        elif self.window == "padded":
            self.reads, self.is_elementwise = "planes", False
        elif self.window == "matlab":
            self.reads, self.is_elementwise = "image", False

    def update(self, block: Block) -> Mean:
        if self.reads == "windows":
            return mean_score(block.stored, self._scoring(block))
        if self.downsample:
            parts = [
                shrunk_plane(block.stored, _shrink_factor(block.stored.reference.shape[:2]), block.threads)
            ]
        elif self.window == "padded":
            parts = [with_border(block.stored, self.halo, "zeros")]
        else:
            kept = [*self.matlab_axes(block.axes, block.stored.reference.shape), None]
            parts = [with_border(part, self.halo, "edge") for _, part in indexed_parts(block.stored, kept, 1)]
        means = (
            mean_over_tiles(part, self.weights, "similarity", self.data_range, block.threads)
            for part in parts
        )
        return functools.reduce(self.merge, means)

    def update_groups(self, block: Block) -> Mean:
        return mean_scores(block, self._scoring(block))

    def _scoring(self, block: Block) -> Scoring:
        return Scoring(self.weights, "similarity", self.data_range, block.conversions[0].offset)

    def compute(self, state: Mean) -> Any:
        return state.value

    def describe(self, state: Mean, layout: Layout) -> str:
        kind = (
            "box window, sample covariance" if self.window == "box" else f"Gaussian window of sigma {_SIGMA}"
        )
        axes, words = layout.axes, layout.words
        if self.window == "matlab":
            axes = self.matlab_axes(layout.letters, layout.size)
            words = ", edge pixels repeated" + _matlab_words(layout, axes)
        elif self.window == "padded":
            words = f", over a black border{words}"
        elif self.downsample and (factor := _shrink_factor(layout.size)) > 1:
            words = f", shrunk by {factor}{words}"
        clamped = ", clamped to the data range" if self.saturate else ""
        return f"{dimensions([2 * self.halo + 1] * len(axes))} {kind}{clamped}{words}"

    def matlab_axes(self, letters: str, shape: Sequence[int]) -> list[int]:
        """Return the axes along which MATLAB's ssim slides. It takes a picture's channels as a third."""
        axes = [axis for axis in in_reading_order(letters) if shape[axis] > 1][-2 if self.by_slice else -3 :]
        if len(axes) == 2 and "C" in letters and shape[letters.index("C")] > 1:
            axes.insert(0, letters.index("C"))
        if not axes:
            raise TooSmallError("SSIM needs more than one pixel. Use a pixel metric.")
        return axes


def _window(name: str, size: int | None) -> Window:
    check_choice("window", name, get_args(WindowName))
    if size is None:
        return WANG
    check_count("window_size", size, least=3)
    if size % 2 == 0 or size > _LARGEST_WINDOW:
        raise InputError(option("window_size") + f" must be odd and at most {_LARGEST_WINDOW}, not {size}.")
    return Window.box(size) if name == "box" else Window.gaussian(size, _SIGMA)


def _shrink_factor(size: Sequence[int]) -> int:
    return max(1, math.floor(min(size) / 256 + 0.5))


def _matlab_words(layout: Layout, axes: Sequence[int]) -> str:
    others = {axis: size for axis, size in enumerate(layout.size) if axis not in axes}
    channels = others.pop(layout.letters.find("C"), 1)
    slices = math.prod(others.pop(axis, 1) for axis in spatial_indices(layout.letters))
    words = mean_words(channels, slices, math.prod(others.values()))
    return f", channels as a volume{words}" if layout.letters.find("C") in axes else words


@with_shared_parameters
def ssim(
    reference: ImageLike,
    prediction: ImageLike,
    *,
    window: WindowName | None = None,
    window_size: int | None = None,
    downsample: bool | None = None,
    by_slice: bool | None = None,
    saturate: bool | None = None,
    **options: Unpack[Options],
) -> float:
    """Measure the mean structural similarity of the windows that lie inside the image.

    In each window it is (2 μx μy + C1)(2 cov + C2) / ((μx² + μy² + C1)(var x + var y + C2)), with
    C1 = (0.01 data_range)² and C2 = (0.03 data_range)². Channels are scored apart and averaged.

    Parameters
    ----------
    window : {"box", "gaussian", "matlab", "padded"}, default "box"
        scikit-image's default, 7 wide with sample covariance; Wang's, 11 wide with sigma 1.5; Wang's as
        MATLAB's own ssim slides it: past the edge, whose pixels it repeats, and through the channels; or
        Wang's over a black border, as in 3D Gaussian splatting.
    window_size : int, optional
        Another odd width.
    downsample : bool, default False
        First shrink the shorter side to about 256 pixels, as Wang's ssim.m does.
    by_slice : bool, default False
        Score a volume's planes in 2-D, as fastMRI does.

    Returns
    -------
    float
        1 for identical images; NaN if no window counts.

    References
    ----------
    Wang et al. (2004), "Image quality assessment: from error visibility to structural similarity",
    doi:10.1109/TIP.2003.819861.

    Examples
    --------
    >>> round(ssim(np.full((7, 7), 0.2), np.full((7, 7), 0.4)), 4)  # (0.16 + C1) / (0.04 + 0.16 + C1)
    0.8001
    """
    return measure(
        SSIM,
        reference,
        prediction,
        options,
        window=window,
        window_size=window_size,
        downsample=downsample,
        by_slice=by_slice,
        saturate=saturate,
    )


@with_shared_parameters
def ssim_map(
    reference: ImageLike,
    prediction: ImageLike,
    *,
    window: WindowName | None = None,
    window_size: int | None = None,
    by_slice: bool | None = None,
    **options: Unpack[Options],
) -> Array:
    """Return the SSIM of the window around each sample.

    The border, which `ssim` leaves out, is filled by mirroring the images, as scikit-image does. The map
    is NaN outside the mask, and where a window holds a missing value. A batch's maps are stacked first.

    Parameters
    ----------
    window : {"box", "gaussian", "matlab", "padded"}, default "box"
        scikit-image's default, 7 wide with sample covariance; Wang's, 11 wide with sigma 1.5; Wang's as
        MATLAB's own ssim slides it: past the edge, whose pixels it repeats, and through the channels; or
        Wang's over a black border, as in 3D Gaussian splatting.
    window_size : int, optional
        Another odd width.
    by_slice : bool, default False
        Map a volume's planes in 2-D.

    References
    ----------
    Wang et al. (2004), "Image quality assessment: from error visibility to structural similarity",
    doi:10.1109/TIP.2003.819861.
    """
    if "downsample" in options:
        raise TypeError("ssim_map has a score for each sample, and so takes no downsample.")
    metric, inputs, checked = open_call(
        SSIM, reference, prediction, options, window=window, window_size=window_size, by_slice=by_slice
    )
    pairs = Pairs(inputs.in_memory("ssim_map", checked, extra_bytes=8), checked, needs_range=True)
    maps = [_map_of(pair, metric) for pair in pairs]
    return maps[0] if pairs.batch_axis is None else np.stack(maps)


def _map_of(pair: Pair, metric: SSIM) -> Array:
    scoring = Scoring(metric.weights, "similarity", pair.data_range.required().value)
    layout, scores = layout_of(pair, metric), np.empty(pair.shape)
    if any(side.dtype.kind in "fc" for side in pair.sources[:2]):
        check_gaps(pair, with_any_moments(pair).moments)
    kept: list[int | None] = [*layout.axes, layout.channel_axis]
    border: Border = "zeros" if metric.window == "padded" else "mirrored"
    if metric.window == "matlab":
        kept, border = [*metric.matlab_axes(pair.reference.axes, pair.shape), None], "edge"

    def fill(part: Sources, target: Array, tile: Region) -> None:
        inner = (*(slice(cut.start, cut.stop - 2 * metric.halo) for cut in tile[:-1]), tile[-1])
        block = block_in(with_border(part._replace(mask=None), metric.halo, border), tile)
        found = scores_of(block, scoring)[0, 0]
        target[inner] = found if part.mask is None else np.where(part.mask[inner], found, np.nan)

    if metric.saturate:
        pair = pair.with_sources(clip_sides(pair.sources, pair.data_range, DEFAULTS))
    parts, targets = (
        indexed_parts(each, kept, 1) for each in (from_black(pair).sources, Sources(scores, scores))
    )
    for (_, part), (_, target) in zip(parts, targets, strict=True):
        *sides, channels = part.reference.shape
        tiles = tiles_of([*(side + 2 * metric.halo for side in sides), channels], 2 * metric.halo)
        map_in_threads(functools.partial(fill, part, np.asarray(target.reference)), tiles, pair.threads)
    return scores
