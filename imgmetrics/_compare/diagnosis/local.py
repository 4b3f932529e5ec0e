"""Find errors that lie in a few small regions of the image, or in a few outlying samples."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from imgmetrics._compare.diagnosis.one_pass import rmse_left
from imgmetrics._core.arrays import Array
from imgmetrics._core.finding import Finding
from imgmetrics._core.source import Region, bounded, sides_of
from imgmetrics._core.text import counted, number, percentage
from imgmetrics._engine.moments.sums import Moments
from imgmetrics._engine.samples import Samples, map_samples
from imgmetrics._inputs.pair import Pair
from imgmetrics._report.residuals import Residuals

_CELLS, _SMALLEST_CELL = 1 << 14, 4
_MOST_PLACES, _FEWEST_PIXELS, _FEWEST_SAMPLES = 3, 3, 100
_LEAST_SHARE, _LARGEST_PART = 0.5, 0.1
_NOISE_MEDIANS = 6  # four standard deviations of Gaussian noise


class LocalChange(NamedTuple):
    share: float
    finding: Finding
    is_one_level: bool
    """Whether most of the error is where the reference has one value, as on a button."""


def local_change(pair: Pair, residuals: Residuals) -> LocalChange | None:
    """Find up to three small regions that hold most of the error, or return None."""
    from scipy import ndimage  # slow to import

    moments = pair.moments
    floor = max(_NOISE_MEDIANS * residuals.percentiles["50%"], moments.max_error / 20)
    if moments.samples < _FEWEST_SAMPLES or residuals.percentiles["90%"] > floor:
        return None
    sides = _cell_sides(pair)
    energy = _large_errors_by_cell(pair, sides, floor)
    labels, count = ndimage.label(energy > 0, np.ones((3,) * energy.ndim))
    sums, boxes = np.bincount(labels.ravel(), energy.ravel())[1:], ndimage.find_objects(labels)
    regions = [
        bounded(
            tuple(
                slice(part.start * side, part.stop * side)
                for part, side in zip(boxes[index], sides, strict=True)
            ),
            pair.shape,
        )
        for index in np.argsort(-sums)[:_MOST_PLACES]
        if sums[index] >= 0.05 * moments.squared_sum
    ]
    if not count or _part_of_image(pair, regions) > 2 * _LARGEST_PART:
        return None
    places = [place for region in regions if (place := _place_in(pair, region, floor))]
    share = sum(place.squared_sum for place in places) / moments.squared_sum
    part = _part_of_image(pair, [place.box for place in places])
    if share < _LEAST_SHARE or part > _LARGEST_PART:
        return None
    where = " and ".join(_box_words(pair, place.box) for place in places)
    remaining = rmse_left(moments, max(1 - share, 0) * moments.squared_sum)
    message = (
        f"The change is local: {percentage(min(share, 1))} of the MSE lies in {percentage(part)} of the "
        f"samples, at {where}; without it {remaining}. Look there."
    )
    return LocalChange(share, Finding("local-change", "warning", message), places[0].is_one_level)


def outlier_finding(moments: Moments, residuals: Residuals) -> Finding | None:
    """Report a few samples that hold much of the MSE.

    A high ratio of RMSE to MAE is not enough, since ordinary errors at edges give one too.
    """
    tailedness = moments.rmse / (moments.absolute_sum / moments.samples)
    if tailedness < 1.5 or residuals.tail_share < 0.25:
        return None
    worst, rest = residuals.largest[0], moments.samples - residuals.tail_samples
    remaining = rmse_left(moments, (1 - residuals.tail_share) * moments.squared_sum, rest)
    message = (
        f"RMSE / MAE is {number(tailedness, 3)}, and {percentage(residuals.tail_share)} of the MSE is in "
        f"the worst {counted(residuals.tail_samples, 'sample')} of {moments.samples:,}; without "
        f"{'them' if residuals.tail_samples > 1 else 'it'} {remaining}. "
        f"Look first at {list(worst.position)}, which is off by {number(worst.error, 4)}."
    )
    return Finding("heavy-outliers" if tailedness >= 2 else "outliers", "warning", message)


def _part_of_image(pair: Pair, regions: list[Region]) -> float:
    return sum(math.prod(sides_of(region)) for region in regions) / math.prod(pair.shape)


def _cell_sides(pair: Pair) -> list[int]:
    """Choose cells that span all channels, and are large enough to join the strokes of a letter."""
    spatial = pair.spatial_axes
    side = (math.prod(pair.shape[axis] for axis in spatial) / _CELLS) ** (1 / max(len(spatial), 1))
    return [
        size if axis == pair.channel_axis else max(round(side), _SMALLEST_CELL) if axis in spatial else 1
        for axis, size in enumerate(pair.shape)
    ]


def _large_errors_by_cell(pair: Pair, sides: list[int], floor: float) -> Array:
    cells = [-(-size // side) for size, side in zip(pair.shape, sides, strict=True)]

    def sums_of(block: Samples) -> tuple[Array, Array]:
        errors = block.errors()
        index = np.nonzero(np.abs(errors) > floor)
        places = (
            (along + part.start) // side for along, part, side in zip(index, block.region, sides, strict=True)
        )
        sums = np.bincount(np.ravel_multi_index(tuple(places), cells), errors[index] ** 2)
        return np.flatnonzero(sums), sums[sums > 0]

    places, sums = map(np.concatenate, zip(*map_samples(sums_of, pair.sources, pair.threads), strict=True))
    return np.bincount(places, sums, math.prod(cells)).reshape(cells)


class _Place(NamedTuple):
    box: Region
    squared_sum: float
    is_one_level: bool


def _place_in(pair: Pair, region: Region, floor: float) -> _Place | None:
    """Return the box around the large errors in a region. One or two pixels are outliers, and give None."""
    block = Samples.of(pair.sources, region)
    squares = np.nan_to_num(block.errors() ** 2)
    is_large = squares > floor**2
    by_pixel = squares if pair.channel_axis is None else squares.sum(pair.channel_axis)
    if np.count_nonzero(by_pixel > by_pixel.max() / 25) < _FEWEST_PIXELS:
        return None
    index = np.nonzero(is_large)
    box = tuple(
        slice(part.start + int(along.min()), part.start + int(along.max()) + 1)
        for part, along in zip(region, index, strict=True)
    )
    by_level = np.sort(np.bincount(np.unique(block.reference[index], return_inverse=True)[1], squares[index]))
    channels = 1 if pair.channel_axis is None else pair.shape[pair.channel_axis]
    return _Place(box, float(squares[index].sum()), bool(by_level[-channels:].sum() > by_level.sum() / 2))


def _box_words(pair: Pair, box: Region) -> str:
    starts = pair.position(tuple(part.start for part in box))
    parts = (
        ":" if axis == pair.channel_axis else f"{start}:{start + size}"
        for axis, (start, size) in enumerate(zip(starts, sides_of(box), strict=True))
    )
    return f"[{', '.join(parts)}]"
