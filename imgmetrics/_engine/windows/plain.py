"""Score every whole window of a block, by the plain definition or by a kernel that accelerates it.

A block here has the axes (stack, one to three spatial axes, channels), and is contiguous.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._core.block import Block, Mean
from imgmetrics._core.source import Region, along, sides_of
from imgmetrics._core.sources import Sources
from imgmetrics._core.tensors import OnDevice, array_of, as_floats, namespace_of, source_of, to_host
from imgmetrics._core.views import arranged
from imgmetrics._engine import backend
from imgmetrics._engine.blocks import tiles_of
from imgmetrics._engine.devices import ByLabelOnDevice, device_of, device_regions, packed, to_device
from imgmetrics._engine.flatten import flatten, with_gaps_as_nan
from imgmetrics._engine.threads import map_in_threads
from imgmetrics._engine.windows.scores import Score, information, similarity_loss, structure_loss

_EXACT_RANGES, _SINGLE_RANGES = (1e-3, 1e5), (1e-6, 1e12)  # within which float32 holds the products
_LARGEST_EXACT_SIZE, _LARGEST_EXACT_OFFSET = 9, 1 << 12
_LARGEST_FUSED_SIZE = 15
_LARGEST_SINGLE_OFFSET = 1e9  # in data ranges
_SINGLE_TYPES = frozenset("bBhHf")  # which float32 holds exactly


class Window(NamedTuple):
    """The weights along each axis, and whether the variances are sample variances."""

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
    def overlap(self) -> int:
        return len(self.weights) - 1


class Scoring(NamedTuple):
    """How each window of a block is scored."""

    window: Window
    score: Score
    data_range: float
    offset: float = 0.0
    """What must still be added to both sides so that black is 0. Only the means depend on it."""


class AddsOffset:
    """Marks a window metric that takes its blocks unshifted, and adds the offset in `Block.conversions`."""


def correlate(values: Any, taps: Sequence[float], axes: Iterable[int], step: int = 1) -> Any:
    """Filter along each axis, at every `step`th place where the taps fit."""
    for axis in axes:
        places = values.shape[axis] - len(taps) + 1
        values = sum(
            tap * values[along(axis, slice(offset, offset + places, step), values.ndim)]
            for offset, tap in enumerate(taps)
        )
    return values


def _constants(window: Window, axes: int) -> tuple[float, float]:
    """Return the constants of the losses for a data range of 1. The second allows for sample variances."""
    count = len(window.weights) ** axes
    return 2 * 0.01**2, 2 * 0.03**2 * ((count - 1) / count if window.is_sampled else 1)


def _local_moments(
    sides: Sequence[Any], taps: Sequence[float], products: Sequence[tuple[int, int]]
) -> tuple[list[Any], list[Any]]:
    """Return the mean of each side under the window, and the covariance of each pair in `products`.

    It goes axis by axis, by the law of total covariance. Each step is taken about the window's own centre,
    so that no digits cancel, even in float32.
    """
    means, covariances = list(sides), [None] * len(products)
    for axis in range(1, sides[0].ndim - 1):
        places = means[0].shape[axis] - len(taps) + 1
        cuts = [along(axis, slice(tap, tap + places), sides[0].ndim) for tap in range(len(taps))]
        centres = [mean[cuts[len(taps) // 2]] for mean in means]
        shifts: list[Any] = [0.0] * len(means)
        sums: list[Any] = [0.0 if each is None else correlate(each, taps, [axis]) for each in covariances]
        for tap, cut in zip(taps, cuts, strict=True):
            gaps = [mean[cut] - centre for mean, centre in zip(means, centres, strict=True)]
            weighted = [tap * gap for gap in gaps]
            for side, own in enumerate(weighted):
                shifts[side] += own
            for index, (one, other) in enumerate(products):
                sums[index] += weighted[one] * gaps[other]
        means = [centre + shift for centre, shift in zip(centres, shifts, strict=True)]
        covariances = [
            total - shifts[one] * shifts[other] for total, (one, other) in zip(sums, products, strict=True)
        ]
    return means, covariances


def plain_scores(
    xp: Any, x: Any, y: Any, window: Window, score: Score, data_range: float, offset: float = 0.0
) -> Any:
    """Define the scores of blocks of floats, along a new first axis. A window that holds a NaN scores NaN.

    The scores are those of both sides plus `offset`.
    """
    c1, c2 = _constants(window, x.ndim - 2)

    def centred(values: Any) -> tuple[Any, Any]:
        """Subtract the mean first, as the sum of two sides with a large offset would lose digits."""
        is_finite, axes = xp.isfinite(values), tuple(range(1, values.ndim))
        count = xp.sum(xp.astype(is_finite, values.dtype), axis=axes, keepdims=True)
        total = xp.sum(xp.where(is_finite, values, 0.0), axis=axes, keepdims=True)
        origin = total / xp.where(count > 0, count, 1.0)
        return (values - origin) / data_range, origin

    (x, x_origin), (y, y_origin) = centred(x), centred(y)
    if score == "information":
        covariances = _local_moments([x, y], window.weights, [(0, 0), (1, 1), (0, 1)])[1]
        return xp.stack(information(*(255**2 * each for each in covariances)))
    (s, d), (s_variance, d_variance) = _local_moments([x + y, x - y], window.weights, [(0, 0), (1, 1)])
    if score == "structure":
        return xp.stack([1 - 2 * structure_loss(s_variance, d_variance, c2)])
    s, d = s + (x_origin + y_origin + 2 * offset) / data_range, d + (x_origin - y_origin) / data_range
    return xp.stack([1 - 2 * similarity_loss(s, d, s_variance, d_variance, c1, c2)])


def _totals_on_device(block: Sources, scoring: Scoring, label_count: int = 0) -> Array:
    """Count and sum the scores of each item of the stack, or of each label."""
    window, score, data_range, offset = scoring
    x, y, mask, labels = (None if each is None else array_of(each) for each in block)
    assert x is not None
    is_fused = x.ndim == 4 and not (label_count or offset) and len(window.weights) <= _LARGEST_FUSED_SIZE
    if is_fused and backend.has_triton(x):
        from imgmetrics._engine.windows import triton_kernel

        constants = 1 / data_range, *_constants(window, 2)
        totals: Array | None = backend.run_triton(
            lambda: triton_kernel.totals_of(x, y, mask, window.weights, score == "similarity", constants)
        )
        if totals is not None:
            return totals
    xp, halo = namespace_of(x), window.overlap // 2
    scores = plain_scores(xp, as_floats(x), as_floats(y), *scoring)[0]
    centres = (slice(None), *(slice(halo, size - halo) for size in x.shape[1:-1]))
    counts = ~xp.isnan(scores) if mask is None else ~xp.isnan(scores) & mask[centres]
    if label_count and labels is not None:
        total_of = ByLabelOnDevice(labels[centres], label_count, counts).sum
    else:

        def total_of(values: Any) -> Any:
            return xp.sum(xp.where(counts, values, 0.0), axis=tuple(range(1, x.ndim)))

    return to_host(xp.stack([total_of(xp.ones_like(scores)), total_of(scores)])).astype(np.float64)


def _sum_types(block: Sources, scoring: Scoring, is_mapped: bool) -> list[type[np.generic]]:
    """List the types in which the kernel sums. The second takes the tiles that the first leaves pending."""
    window, _, data_range, offset = scoring
    types, axes = {block.reference.dtype.char, block.prediction.dtype.char}, block.reference.ndim - 2
    size = len(window.weights)
    if (
        types == {"B"}
        and axes == 2
        and window.is_sampled
        and size <= _LARGEST_EXACT_SIZE
        and _EXACT_RANGES[0] < data_range < _EXACT_RANGES[1]
        and abs(offset) < _LARGEST_EXACT_OFFSET
        and offset % 1 == 0
    ):
        return [np.int32]
    if (
        types <= _SINGLE_TYPES
        and axes > 1
        and not is_mapped  # float32 is precise enough for a mean, but not for each window
        and size <= _LARGEST_FUSED_SIZE
        and _SINGLE_RANGES[0] < data_range < _SINGLE_RANGES[1]
        and abs(offset) < _LARGEST_SINGLE_OFFSET * data_range
    ):
        return [np.float32, np.float64]
    return [np.float64]


def _run_kernel(block: Sources, scoring: Scoring, scores: Array | None = None) -> Array | None:
    """Count and sum the scores of each item of the stack, or else write them. None if there is no kernel."""
    x, y, mask, _ = block
    if isinstance(x, OnDevice):
        return _totals_on_device(block, scoring)
    if not backend.is_compiled():
        return None
    from imgmetrics._engine.windows.numba_kernel import build, precise_totals

    window, score, data_range, offset = scoring
    stack, *spatial, channels = x.shape
    axes, is_mapped = len(spatial), scores is not None
    mask = None if is_mapped else mask
    variant = x.dtype, y.dtype, window.weights, axes, channels, score, mask is not None, is_mapped
    arrays = [None if each is None else np.asarray(each).reshape(-1) for each in (x, y, mask, scores)]
    shape = (stack, *(1, 1, *spatial[:-1], spatial[-1] * channels)[-3:])
    constants = 1 / data_range, *_constants(window, axes), offset
    tiles = None
    for work in _sum_types(block, scoring, is_mapped):
        kernel = backend.kernel(build, *variant, work)
        if kernel is None:
            return None
        tiles = kernel(arrays, shape, constants, tiles)
        if (totals := precise_totals(tiles)) is not None:
            break
    return totals


def scores_of(block: Sources, scoring: Scoring) -> Array:
    """Return each kind of score of each whole window, with the kinds along a new first axis."""
    stack, *spatial, channels = block.reference.shape
    kinds = 2 if scoring.score == "information" else 1
    scores = np.empty((kinds, stack, *(size - scoring.window.overlap for size in spatial), channels))
    if _run_kernel(block, scoring, scores) is not None:
        return scores
    with np.errstate(all="ignore"):
        x, y = (np.asarray(side, np.float64) for side in block[:2])
        return np.asarray(plain_scores(np, x, y, *scoring))


def mean_score(block: Sources, scoring: Scoring) -> Mean:
    """Average the windows that hold no missing value, and whose centre is in the mask."""
    totals = _run_kernel(block, scoring)
    if totals is None:
        return Block(block).mean_of(scores_of(block, scoring)[0])
    samples, total = totals.sum(axis=1).tolist()
    return Mean(int(samples), total)


def mean_scores(block: Block, scoring: Scoring) -> Mean:
    """Average the windows of each group of a block, as `mean_score` does."""
    if block.label_count and isinstance(block.stored.reference, OnDevice):
        samples, total = _totals_on_device(block.stored, scoring, block.label_count)
        return Mean(samples.astype(np.intp), total)
    if block.label_count:
        return block.mean_of(scores_of(block.stored, scoring)[0])
    groups, _, *sides = block.stored.reference.shape
    stack = block.stored.map(lambda source: source_of(array_of(source).reshape(-1, *sides)))
    totals = _run_kernel(stack, scoring)
    if totals is None:
        scores = scores_of(stack, scoring)[0]
        return block.means_of(scores.reshape(groups, -1, *scores.shape[1:]))
    samples, total = totals.reshape(2, groups, -1).sum(axis=2)
    return Mean(samples.astype(np.intp), total)


def block_in(image: Sources, tile: Region) -> Sources:
    """Read a tile of (spatial axes..., channels) as a stack of one."""

    def as_stack(block: Array) -> Array:
        return flatten(block).reshape(1, *block.shape)

    return image.map(lambda source: as_stack(with_gaps_as_nan(source[tile])))


def mean_of_each_plane(planes: Sources, scoring: Scoring, threads: int | None) -> Mean:
    """Average the windows of each plane of (rows, columns, planes). Only a device is given more than one."""
    window, score, data_range, offset = scoring
    root = device_of(planes)
    if root is None:
        return Mean(*np.array([mean_over_tiles(planes, window, score, data_range, threads, offset)]).T)
    stack = planes.map(lambda source: to_device(arranged(source, [2, 0, 1, None]), root))
    totals = np.zeros((2, stack.reference.shape[0]))
    for tile in device_regions(stack, [0, window.overlap, window.overlap, 0]):
        block = packed(stack, tile, range(4), sides_of(tile))
        totals[:, tile[0]] += _totals_on_device(block, scoring)
    return Mean(*totals)


def mean_over_tiles(
    image: Sources, window: Window, score: Score, data_range: float, threads: int | None, offset: float = 0.0
) -> Mean:
    """Average the windows of one whole image of (spatial axes..., channels), as `mean_score` does."""
    axes, scoring = image.reference.ndim - 1, Scoring(window, score, data_range, offset)
    if root := device_of(image):
        image = image.map(lambda source: to_device(source, root))
        tiles = device_regions(image, [window.overlap] * axes + [0], has_kernel=axes == 2)
        blocks = (packed(image, tile, range(axes + 1), (1, *sides_of(tile))) for tile in tiles)
        means = [mean_score(block, scoring) for block in blocks]
    else:
        tiles = tiles_of(image.reference.shape, window.overlap)
        means = map_in_threads(lambda tile: mean_score(block_in(image, tile), scoring), tiles, threads)
    return Mean._make(map(sum, zip(*means, strict=True)))
