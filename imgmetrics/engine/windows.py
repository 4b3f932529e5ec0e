"""Run the sliding-window kernel over tiles, each read with the halo that its windows need."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from imgmetrics.core.arrays import Array
from imgmetrics.core.source import Region
from imgmetrics.engine.flatten import flatten
from imgmetrics.engine.sources import Sources
from imgmetrics.engine.threads import map_in_threads

if TYPE_CHECKING:
    from imgmetrics.engine.window_kernel import Score

_TILE_SAMPLES = 1 << 20
_LONGEST_SIDES = {1: (1 << 19,), 2: (512, 4096), 3: (32, 64, 1024)}
_EXACT_RANGES = 1e-3, 1e5  # within which float32 holds the products
_LARGEST_EXACT_SIZE = 9


class Window(NamedTuple):
    """Separable weights, and the factor on variances that makes them sample variances."""

    weights: tuple[float, ...]
    is_sampled: bool = False

    @classmethod
    def box(cls, size: int) -> Window:
        return cls((1 / size,) * size, is_sampled=True)

    @classmethod
    def gaussian(cls, size: int, sigma: float) -> Window:
        weights = [math.exp(-((tap - size // 2) ** 2) / (2 * sigma**2)) for tap in range(size)]
        return cls(tuple(weight / sum(weights) for weight in weights))

    @property
    def halo(self) -> int:
        return len(self.weights) - 1


class Mean(NamedTuple):
    """A mergeable mean of the windows' scores."""

    samples: int
    total: float

    @property
    def value(self) -> float:
        return self.total / self.samples if self.samples else math.nan

    @classmethod
    def joined(cls, *parts: Mean) -> Mean:
        return cls(sum(part.samples for part in parts), math.fsum(part.total for part in parts))


def tiles_of(shape: Sequence[int], halo: int, samples: int = _TILE_SAMPLES) -> list[Region]:
    """Cut (spatial axes..., channels) into overlapping tiles, so that each whole window is in one of them."""
    *inner, channels = (*(size - halo for size in shape[:-1]), shape[-1])
    sides = [min(size, longest) for size, longest in zip(inner, _LONGEST_SIDES[len(inner)], strict=True)]
    sides[0] = min(sides[0], max(2 * halo, samples // (math.prod(sides[1:]) * channels), 1))
    cuts = []
    for size, side in zip(inner, sides, strict=True):
        even = math.ceil(size / math.ceil(size / side))
        cuts.append([slice(start, min(start + even, size) + halo) for start in range(0, size, even)])
    return list(itertools.product(*cuts, [slice(0, channels)]))


def with_gaps_as_nan(block: Array) -> Array:
    """Give real values, in which what a masked array hides is missing."""
    if block.dtype.kind == "c":
        block = np.abs(block.astype(np.complex128))
    if type(block) is np.ndarray:
        return block
    return np.ma.filled(block.astype(np.float64), np.nan) if np.ma.is_masked(block) else np.asarray(block)


def _slide(
    sources: Sources, tile: Region, window: Window, score: Score, data_range: float, scores: Array | None
) -> Any:
    from imgmetrics.engine.window_kernel import window_kernel

    block = with_gaps_as_nan(sources.reference[tile])
    x, y = flatten(block), flatten(with_gaps_as_nan(sources.prediction[tile]))
    mask = None if sources.mask is None or scores is not None else flatten(sources.mask[tile])
    *spatial, channels = block.shape
    size = len(window.weights)
    is_exact = x.dtype.char == y.dtype.char == "B" and len(spatial) == 2 and window.is_sampled
    is_exact = is_exact and size <= _LARGEST_EXACT_SIZE and _EXACT_RANGES[0] < data_range < _EXACT_RANGES[1]
    kernel = window_kernel(
        x.dtype,
        y.dtype,
        window.weights,
        len(spatial),
        channels,
        score,
        exact=is_exact,
        masked=mask is not None,
        mapped=scores is not None,
    )
    count = size ** len(spatial)
    scale = (
        (255 / data_range) ** 2
        if score == "information"
        else count / (count - 1)
        if window.is_sampled
        else 1.0
    )
    constants = scale, (0.01 * data_range) ** 2, (0.03 * data_range) ** 2
    return kernel(x, y, mask, (1, 1, *spatial[:-1], spatial[-1] * channels)[-3:], constants, scores)


def mean_score(
    parts: Sequence[Sources], window: Window, score: Score, data_range: float, threads: int | None
) -> Mean:
    """Average the windows that hold no missing value, and whose centre is in the mask."""

    def mean_of(job: tuple[Sources, Region]) -> Mean:
        deficit, counted = _slide(*job, window, score, data_range, None)
        return Mean(counted, counted - deficit)

    jobs = list(itertools.product(parts, tiles_of(parts[0].reference.shape, window.halo)))
    return mean_of(jobs[0]) if len(jobs) == 1 else Mean.joined(*map_in_threads(mean_of, jobs, threads))


def scores_in(sources: Sources, tile: Region, window: Window, score: Score, data_range: float) -> Array:
    """Give each score of each whole window in a tile, with the scores along a new first axis."""
    *spatial, channels = (part.stop - part.start for part in tile)
    scores = np.empty(
        (2 if score == "information" else 1, *(size - window.halo for size in spatial), channels)
    )
    _slide(sources, tile, window, score, data_range, scores.ravel())
    return scores


def centres_of(tile: Region, halo: int) -> Region:
    """Give the samples on which a tile's windows are centred; in an even window, the earlier of the two."""
    return (*(slice(part.start + halo // 2, part.stop - (halo + 1) // 2) for part in tile[:-1]), tile[-1])
