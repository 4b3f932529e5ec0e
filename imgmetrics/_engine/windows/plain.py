"""Score every whole window of a block: the plain definition, and the way to its kernel.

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
from imgmetrics._engine.devices import ByLabelOnDevice, device_of, device_regions, packed, placed
from imgmetrics._engine.flatten import flatten, with_gaps_as_nan
from imgmetrics._engine.threads import map_in_threads
from imgmetrics._engine.windows.scores import Score, information, similarity_loss, structure_loss

_EXACT_RANGES = 1e-3, 1e5  # within which float32 holds the products
_LARGEST_EXACT_SIZE, _LARGEST_FUSED_SIZE = 9, 15
_SINGLE_TYPES, _SINGLE_RANGES = frozenset("bBhHf"), (1e-6, 1e12)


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
    def overlap(self) -> int:
        return len(self.weights) - 1


def correlate(values: Any, taps: Sequence[float], axes: Iterable[int], step: int = 1) -> Any:
    """Filter along each axis, at every `step`th place where the taps fit."""
    for axis in axes:
        places = values.shape[axis] - len(taps) + 1
        values = sum(
            tap * values[along(axis, slice(offset, offset + places, step), values.ndim)]
            for offset, tap in enumerate(taps)
        )
    return values


def _constants(window: Window, ndim: int, score: Score, data_range: float) -> tuple[float, float, float]:
    """Return the factor on variances, and SSIM's C1 and C2."""
    count, scale = len(window.weights) ** ndim, 1.0
    if score == "information":
        scale = (255 / data_range) ** 2
    elif window.is_sampled:
        scale = count / (count - 1)
    return scale, (0.01 * data_range) ** 2, (0.03 * data_range) ** 2


def _local_moments(
    sides: Sequence[Any], taps: Sequence[float], products: Sequence[tuple[int, int]]
) -> tuple[list[Any], list[Any]]:
    """Return the mean of each side under the window, and the covariance of each pair in `products`.

    Axis by axis, a covariance is the mean of those so far, plus that of the means so far. Each is taken about
    the window's own centre, so that no digits cancel, even in float32.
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
    xp: Any, x: Any, y: Any, window: Window, score: Score, data_range: float, level: float = 0.0
) -> Any:
    """Define the scores of blocks of floats, along a new first axis. A window that holds a NaN scores NaN.

    `level` has been taken off both sides.
    """
    scale, c1, c2 = _constants(window, x.ndim - 2, score, 1.0)

    def centred(values: Any) -> tuple[Any, Any]:
        """Take off a typical value, before the sum of the sides can round under an offset."""
        is_finite, axes = xp.isfinite(values), tuple(range(1, values.ndim))
        count = xp.sum(xp.astype(is_finite, values.dtype), axis=axes, keepdims=True)
        origin = xp.sum(xp.where(is_finite, values, 0.0), axis=axes, keepdims=True) / xp.where(
            count > 0, count, 1.0
        )
        return (values - origin) / data_range, origin

    (x, x_origin), (y, y_origin) = centred(x), centred(y)
    if score == "information":
        covariances = _local_moments([x, y], window.weights, [(0, 0), (1, 1), (0, 1)])[1]
        return xp.stack(information(*(scale * each for each in covariances)))
    (s, d), (s_variance, d_variance) = _local_moments([x + y, x - y], window.weights, [(0, 0), (1, 1)])
    if score == "structure":
        return xp.stack([1 - 2 * structure_loss(s_variance, d_variance, 2 * c2 / scale)])
    s, d = s + (x_origin + y_origin + 2 * level) / data_range, d + (x_origin - y_origin) / data_range
    return xp.stack([1 - 2 * similarity_loss(s, d, s_variance, d_variance, 2 * c1, 2 * c2 / scale)])


def _unit_constants(window: Window, ndim: int, data_range: float) -> tuple[float, float, float]:
    """For a kernel in float32: the gain that brings the data range to 1, and the constants of the losses."""
    scale, c1, c2 = _constants(window, ndim, "similarity", 1.0)
    return 1 / data_range, 2 * c1, 2 * c2 / scale


def _totals_on_device(
    block: Sources, window: Window, score: Score, data_range: float, label_count: int = 0, level: float = 0.0
) -> Array:
    """Count and sum the scores of each item of the stack, or of each label."""
    x, y, mask, labels = (None if each is None else array_of(each) for each in block)
    assert x is not None
    if (
        x.ndim == 4
        and not (label_count or level)
        and len(window.weights) <= _LARGEST_FUSED_SIZE
        and backend.has_triton(x)
    ):
        from imgmetrics._engine.windows import triton_kernel

        constants = _unit_constants(window, 2, data_range)
        totals: Array | None = backend.run_triton(
            lambda: triton_kernel.totals_of(x, y, mask, window.weights, score == "similarity", constants)
        )
        if totals is not None:
            return totals
    xp, halo = namespace_of(x), window.overlap // 2
    scores = plain_scores(xp, as_floats(x), as_floats(y), window, score, data_range, level)[0]
    centres = (slice(None), *(slice(halo, size - halo) for size in x.shape[1:-1]))
    counts = ~xp.isnan(scores) if mask is None else ~xp.isnan(scores) & mask[centres]
    if label_count and labels is not None:
        total_of = ByLabelOnDevice(labels[centres], label_count, counts).sum
    else:

        def total_of(values: Any) -> Any:
            return xp.sum(xp.where(counts, values, 0.0), axis=tuple(range(1, x.ndim)))

    return to_host(xp.stack([total_of(xp.ones_like(scores)), total_of(scores)])).astype(np.float64)


def _run_single_kernel(block: Sources, window: Window, score: Score, data_range: float) -> Array | None:
    """As `_run_kernel`, twice as fast in float32. None where that would not be precise."""
    x, y, mask, _ = block
    stack, *spatial, channels = x.shape
    if (
        len(spatial) < 2
        or not {x.dtype.char, y.dtype.char} <= _SINGLE_TYPES
        or not _SINGLE_RANGES[0] < data_range < _SINGLE_RANGES[1]
        or len(window.weights) > _LARGEST_FUSED_SIZE
    ):
        return None
    variant = (
        x.dtype,
        y.dtype,
        window.weights,
        len(spatial),
        channels,
        score == "similarity",
        mask is not None,
    )
    if not backend.is_compiled():
        return None
    from imgmetrics._engine.windows import float32_kernel

    kernel, totals = backend.kernel(float32_kernel.build, *variant), np.zeros((2, stack))
    if kernel is None:
        return None
    arrays = (None if each is None else np.asarray(each).reshape(-1) for each in (x, y, mask))
    shape = (stack, *(1, *spatial[:-1], spatial[-1] * channels)[-3:])
    return (
        totals
        if kernel(*arrays, shape, _unit_constants(window, len(spatial), data_range), totals=totals)
        else None
    )


def _run_kernel(
    block: Sources, window: Window, score: Score, data_range: float, scores: Array | None
) -> Array | None:
    """Count and sum the scores of each item of the stack, or else write them. None if there is no kernel."""
    x, y, mask, _ = block
    if isinstance(x, OnDevice):
        return _totals_on_device(block, window, score, data_range)
    stack, *spatial, channels = x.shape
    is_exact = x.dtype.char == y.dtype.char == "B" and len(spatial) == 2 and window.is_sampled
    is_exact = (
        is_exact
        and len(window.weights) <= _LARGEST_EXACT_SIZE
        and _EXACT_RANGES[0] < data_range < _EXACT_RANGES[1]
    )
    if (
        not is_exact
        and scores is None
        and (single := _run_single_kernel(block, window, score, data_range)) is not None
    ):
        return single
    is_masked = mask is not None and scores is None
    variant = (
        x.dtype,
        y.dtype,
        window.weights,
        len(spatial),
        channels,
        score,
        is_exact,
        is_masked,
        scores is not None,
    )
    if not backend.is_compiled():
        return None
    from imgmetrics._engine.windows import float64_kernel

    kernel = backend.kernel(float64_kernel.build, *variant)
    if kernel is None:
        return None
    shape, totals = (stack, *(1, 1, *spatial[:-1], spatial[-1] * channels)[-3:]), np.zeros((2, stack))
    arrays = (
        None if each is None else np.asarray(each).reshape(-1)
        for each in (x, y, mask if is_masked else None, scores)
    )
    kernel(*arrays, shape, _constants(window, len(spatial), score, data_range), totals)
    return totals


def scores_of(block: Sources, window: Window, score: Score, data_range: float) -> Array:
    """Return each kind of score of each whole window, with the kinds along a new first axis."""
    stack, *spatial, channels = block.reference.shape
    scores = np.empty(
        (2 if score == "information" else 1, stack, *(size - window.overlap for size in spatial), channels)
    )
    if _run_kernel(block, window, score, data_range, scores) is not None:
        return scores
    with np.errstate(all="ignore"):
        x, y = (np.asarray(side, np.float64) for side in block[:2])
        return np.asarray(plain_scores(np, x, y, window, score, data_range))


def mean_score(block: Sources, window: Window, score: Score, data_range: float) -> Mean:
    """Average the windows that hold no missing value, and whose centre is in the mask."""
    totals = _run_kernel(block, window, score, data_range, None)
    if totals is None:
        return Block(block).mean_of(scores_of(block, window, score, data_range)[0])
    samples, total = totals.sum(axis=1).tolist()
    return Mean(int(samples), total)


def mean_scores(block: Block, window: Window, score: Score, data_range: float) -> Mean:
    """As `mean_score`, for each group of a block."""
    if block.label_count and isinstance(block.stored.reference, OnDevice):
        samples, total = _totals_on_device(block.stored, window, score, data_range, block.label_count)
        return Mean(samples.astype(np.intp), total)
    if block.label_count:
        return block.mean_of(scores_of(block.stored, window, score, data_range)[0])
    groups, _, *sides = block.stored.reference.shape
    stack = block.stored.map(lambda source: source_of(array_of(source).reshape(-1, *sides)))
    totals = _run_kernel(stack, window, score, data_range, None)
    if totals is None:
        scores = scores_of(stack, window, score, data_range)[0]
        return block.means_of(scores.reshape(groups, -1, *scores.shape[1:]))
    samples, total = totals.reshape(2, groups, -1).sum(axis=2)
    return Mean(samples.astype(np.intp), total)


def block_in(image: Sources, tile: Region) -> Sources:
    """Read a tile of (spatial axes..., channels) as a stack of one."""

    def as_stack(block: Array) -> Array:
        return flatten(block).reshape(1, *block.shape)

    return image.map(lambda source: as_stack(with_gaps_as_nan(source[tile])))


def mean_of_each_plane(
    planes: Sources, window: Window, score: Score, data_range: float, threads: int | None, level: float
) -> Mean:
    """Average the windows of each plane of (rows, columns, planes). Only a device is given more than one."""
    root = device_of(planes)
    if root is None:
        return Mean(*np.array([mean_over_tiles(planes, window, score, data_range, threads)]).T)
    stack = planes.map(lambda source: placed(arranged(source, [2, 0, 1, None]), root))
    totals = np.zeros((2, stack.reference.shape[0]))
    for tile in device_regions(stack, [0, window.overlap, window.overlap, 0]):
        block = packed(stack, tile, range(4), sides_of(tile))
        totals[:, tile[0]] += _totals_on_device(block, window, score, data_range, level=level)
    return Mean(*totals)


def mean_over_tiles(
    image: Sources, window: Window, score: Score, data_range: float, threads: int | None
) -> Mean:
    """As `mean_score`, for one whole image of (spatial axes..., channels)."""
    axes = image.reference.ndim - 1
    if root := device_of(image):
        image = image.map(lambda source: placed(source, root))
        tiles = device_regions(image, [window.overlap] * axes + [0], has_kernel=axes == 2)
        blocks = (packed(image, tile, range(axes + 1), (1, *sides_of(tile))) for tile in tiles)
        means = [mean_score(block, window, score, data_range) for block in blocks]
    else:
        tiles = tiles_of(image.reference.shape, window.overlap)
        means = map_in_threads(
            lambda tile: mean_score(block_in(image, tile), window, score, data_range), tiles, threads
        )
    return Mean._make(map(sum, zip(*means, strict=True)))
