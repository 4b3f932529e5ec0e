"""The kernel that takes local means and variances under a sliding window, and scores each window.

It works tile by tile, so the sums of a few rows stay in cache and no filtered image is written. A row of
sums holds those of a, b, a², b² and, for VIF, ab, each `pitch` long. For SSIM, a and b are the sum and the
difference of the sides. For VIF, they are the sides themselves.

The sums have one of three types:

- int32 is exact, and is for bytes under a small box.
- float32 is summed about an origin near each tile's samples. Each window also estimates by how much its
  score magnifies the rounding errors.
- float64 takes the tiles where that estimate is too large, and all other input.
"""

import math
from typing import Any

import numba
import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._engine.backend import Kernel
from imgmetrics._engine.intrinsics import both, either, minus, plus, prefetch, times
from imgmetrics._engine.jit import array_type, compile_kernel, helper, inlined, step
from imgmetrics._engine.windows import scores as window_scores
from imgmetrics._engine.windows.scores import Score

Shape = tuple[int, int, int, int]
"""Items, planes, rows, and columns × channels."""
Constants = tuple[float, float, float, float]

information, similarity_loss, structure_loss = map(step, window_scores.FORMULAS)
_COARSE = np.float32(4096)  # next to this number, float32 has steps of 1 / 2048
_MOST_MAGNIFICATION = 1.25  # up to this mean over the windows, float32 stays within 1e-6
_MOST_SQUARE = np.float32(64)  # in squared data ranges; above it, the magnification is itself unreliable
_MOST_ORIGIN = 1e9  # in data ranges; far above it, the products of a loss overflow float32
_ORIGIN_SAMPLES = 8
_WINDOWS, _LOSS, _MAGNIFICATION = range(3)  # the sums that are kept for each tile
_PENDING = math.inf  # the magnification of a tile that is still to be scored


@inlined
def _first_finite(values: Array, start: int) -> float:
    for place in range(start, start + values.size):
        value = values[place if place < values.size else place - values.size]
        if np.isfinite(value):
            return float(value)
    return 0.0


@inlined
def _typical(values: Array) -> float:
    """Return the median of three finite samples. Sums about it keep their digits under any offset."""
    first, second = _first_finite(values, values.size // 6), _first_finite(values, values.size // 2)
    return max(min(first, second), min(max(first, second), _first_finite(values, 5 * values.size // 6)))


@inlined
def _mean_along_row(values: Array, start: int, pixels: int, channels: int, gain: float) -> float:
    """Average a few samples of one channel, leaving out those that are missing or huge."""
    total, count = 0.0, 0
    for sample in range(_ORIGIN_SAMPLES):
        pixel = (2 * sample + 1) * pixels // (2 * _ORIGIN_SAMPLES)
        value = np.float64(values[np.uintp(start + pixel * channels)])
        if abs(value) * gain < _MOST_ORIGIN:
            total, count = total + value, count + 1
    return total / max(count, 1)


@step
def _aligned(buffer: Array) -> Array:
    """Skip to the start of a cache line."""
    return buffer[-buffer.ctypes.data % 64 // buffer.itemsize :]


@helper()
def _round_up(length: int, width: int) -> int:
    """Round a loop's length up to whole vectors, which avoids a slow remainder. The excess is not used."""
    return (length + width - 1) // width * width


@helper(fastmath=False)
def _subtract(value: float, origin: float) -> float:
    """Subtract exactly as written. If it were reordered, a large offset would swamp the difference."""
    return value - origin


@helper(fastmath=False)
def _in_two_parts(loss: Any) -> tuple[Any, Any]:
    """Split a loss into whole steps, which float32 sums exactly over a row, and a small rest.

    In a plain sum, equal losses all round the same way. A sum in float64 would halve the vectors.
    """
    coarse = (loss + _COARSE) - _COARSE
    return coarse, loss - coarse


@step
def _prefetch_row(x: Array, y: Array, start: int, inputs: int, line: int) -> None:
    """Ask for a row early. The rows of a tile are too far apart for the processor to predict."""
    for i in range(0, inputs, line):
        prefetch(x, start + i)
        prefetch(y, start + i)


@step
def _move_byte_sums_down(
    x: Array, y: Array, sums: Array, start: int, old: int, is_full: bool, inputs: int, pitch: int
) -> None:
    """Add a row of bytes to running sums in int32, and subtract the `old` row once the window is full."""
    leaving = np.int32(255 * is_full)
    for i in range(inputs):
        p, q = np.int32(x[np.uintp(start + i)]), np.int32(y[np.uintp(start + i)])
        u, v = both(np.int32(x[np.uintp(old + i)]), leaving), both(np.int32(y[np.uintp(old + i)]), leaving)
        s, d, s_old, d_old = plus(p, q), minus(p, q), plus(u, v), minus(u, v)
        s_step, d_step = minus(s, s_old), minus(d, d_old)
        sums[np.uintp(i)] += plus(s_step, times(d_step, np.int32(1 << 16)))  # both sums in one word
        sums[np.uintp(2 * pitch + i)] += times(s_step, plus(s, s_old))
        sums[np.uintp(3 * pitch + i)] += times(d_step, plus(d, d_old))


@inlined
def _with_sample(sums: Any, sample: Any, weight: Any) -> Any:
    a, b = sample
    wa, wb = weight * a, weight * b
    return sums[0] + wa, sums[1] + wb, sums[2] + wa * a, sums[3] + wb * b, sums[4] + wa * b


@inlined
def _store(target: Array, at: int, pitch: int, sums: Any, is_vif: bool) -> None:
    target[np.uintp(at)], target[np.uintp(at + pitch)] = sums[0], sums[1]
    target[np.uintp(at + 2 * pitch)], target[np.uintp(at + 3 * pitch)] = sums[2], sums[3]
    if is_vif:
        target[np.uintp(at + 4 * pitch)] = sums[4]


@step
def _sum_along_row(
    sums: Array, start: int, channels: int, taps: Array, size: int, is_weighted: bool, work: Any
) -> Any:
    total = work(0)
    for tap in range(size):
        factor = work(taps[tap]) if is_weighted else work(1)
        total = work(total + factor * sums[np.uintp(start + tap * channels)])
    return total


def _taps_in(weights: tuple[float, ...], real: Any) -> Array:
    """Round the weights so that they still add up to 1. Any excess would bias every variance."""
    taps: Array = np.array(weights, real)
    taps[len(taps) // 2] += 1 - math.fsum(taps)
    return taps


def build(
    reference_type: np.dtype[Any],
    prediction_type: np.dtype[Any],
    weights: tuple[float, ...],
    axes: int,
    channels: int,
    score: Score,
    masked: bool,
    mapped: bool,
    work: Any,
) -> Kernel:
    """Compile the kernel for a flat stack of items, with a window over `axes` axes and sums of type `work`.

    It returns a table of (sum, item, tile) for `precise_totals`. If it is given such a table, it scores only
    the pending tiles. If `mapped`, it writes the score of each window instead.
    """
    is_exact, is_single = work is np.int32, work is np.float32
    real: Any = np.float32 if is_exact else work
    size, taps, is_weighted = len(weights), _taps_in(weights, real), len(set(weights)) > 1
    is_vif, has_luminance = score == "information", score == "similarity"
    deep, tall, halo = size if axes == 3 else 1, size if axes > 1 else 1, (size - 1) * channels
    weighs_first_axis = is_weighted and axes > 1
    count = 1 if is_weighted else size**axes  # the sum of a window's weights, as a box uses weights of 1
    growth = 1.0 if is_weighted else max(1.0, size / 7)  # longer sums round more
    # Both types of floats have the same tiles. The smaller a tile is, the nearer it stays to its origin.
    lanes = 64 if is_exact else 16
    tile_width = 2048 if is_exact else _round_up(max(192, 8 * halo), lanes)
    tile_height = 1 << 30 if is_exact else 4 * (size + 1) if axes == 3 else 16
    pitch = tile_width + _round_up(halo, lanes) + 16  # not a power of two, whose rows would evict each other
    length = (5 if is_vif else 4) * pitch
    line = 64 // max(reference_type.itemsize, prediction_type.itemsize)
    kept_rows = 2 + 2 * size if axes == 3 else 2  # a volume also has a ring of two for each row of the window

    def slide(
        x: Array,
        y: Array,
        mask: Array,
        scores: Array,
        shape: Shape,
        constants: Constants,
        tiles: Array,
        origin_buffer: Array,
        sum_buffer: Array,
    ) -> None:
        items, planes, rows, width = shape
        out_planes, out_rows, out_width = planes - deep + 1, rows - tall + 1, width - halo
        leap, offset = width * rows if axes == 3 else width, constants[3]
        # The gain turns a window's sum into a mean in data ranges. For bytes, the constants take its place.
        gain = real(constants[0] / count)
        unit = (count / constants[0]) ** 2 if is_exact else 1.0
        c1, c2 = real(constants[1] * unit), real(constants[2] * unit)
        byte_origin = real(2 * count * offset)
        origins, sums = _aligned(origin_buffer), _aligned(sum_buffer)

        def set_origins(first: int, every: int, inputs: int, x_origin: Any, y_origin: Any) -> None:
            """Store the origins of both sides, and what they take from the means of a and b."""
            p, q = np.float64(x_origin), np.float64(y_origin)
            values = (
                x_origin,
                y_origin,
                real(constants[0] * (p + q + 2 * offset)),
                real(constants[0] * (p - q)),
            )
            for i in range(first, inputs, every):
                for part in range(4):
                    origins[np.uintp(part * pitch + i)] = values[part]

        def choose_origins(start: int, outputs: int) -> None:
            pixels = (outputs + halo) // channels
            for channel in range(channels):
                x_origin = _mean_along_row(x, start + channel, pixels, channels, constants[0])
                y_origin = _mean_along_row(y, start + channel, pixels, channels, constants[0])
                set_origins(channel, channels, outputs + halo, real(x_origin), real(y_origin))

        def sample_at(start: int, i: int) -> Any:
            p = _subtract(real(x[np.uintp(start + i)]), origins[np.uintp(i)])
            q = _subtract(real(y[np.uintp(start + i)]), origins[np.uintp(pitch + i)])
            return (p, q) if is_vif else (p + q, p - q)

        def sum_first_axis(target: Array, start: int, outputs: int, twins: int) -> None:
            """Fill two rows of sums, for neighbouring windows that share most of their samples.

            The sums do not run on from row to row, so a rounding error or a NaN stays in its own windows.
            """
            last = start + (tall + twins - 2) * leap  # without a second window, a row is read again
            inputs = min(_round_up(outputs + halo, lanes), x.size - last)
            for twin in range(2):
                ahead = tile_width if axes < 3 else 2 * width
                _prefetch_row(x, y, last + ahead - twin * leap, inputs, line)
            for i in range(inputs):
                first = second = real(0), real(0), real(0), real(0), real(0)
                for tap in range(1, tall):
                    sample = sample_at(start + tap * leap, i)
                    first = _with_sample(first, sample, taps[tap] if weighs_first_axis else real(1))
                    second = _with_sample(second, sample, taps[tap - 1]) if weighs_first_axis else first
                edge = taps[0] if weighs_first_axis else real(1)
                first = _with_sample(first, sample_at(start, i), edge)
                second = _with_sample(second, sample_at(last, i), edge)
                _store(target, i, pitch, first, is_vif)
                _store(target, length + i, pitch, second, is_vif)

        def sum_ring(oldest: int, outputs: int) -> None:
            """In a volume, sum the window's rows into the first two rows of sums."""
            for part in range(0, 2 * length, pitch):
                for i in range(part, part + _round_up(outputs + halo, lanes)):
                    total = real(0)
                    for slot in range(size):
                        tap = np.uintp(slot + size - oldest) % np.uintp(size)
                        weight = taps[tap] if is_weighted else real(1)
                        total += weight * sums[np.uintp(2 * length * (1 + slot) + i)]
                    sums[np.uintp(i)] = total

        def window_sums(row: Array, i: int) -> Any:
            a = _sum_along_row(row, i, channels, taps, size, is_weighted, work)
            if is_exact:
                a, b = work(a & 0xFFFF), work(a >> 16)
            else:
                b = _sum_along_row(row, pitch + i, channels, taps, size, is_weighted, work)
            aa = _sum_along_row(row, 2 * pitch + i, channels, taps, size, is_weighted, work)
            bb = _sum_along_row(row, 3 * pitch + i, channels, taps, size, is_weighted, work)
            return a, b, aa, bb

        def spread(products: Any, first: Any, second: Any) -> Any:
            """Return a covariance times the square of `count`."""
            return real(work(work(count) * products - first * second))

        def loss_at(row: Array, i: int) -> Any:
            """Return a window's loss, and by how much that magnifies the rounding of its sums."""
            a, b, aa, bb = window_sums(row, i)
            s_variance, d_variance = spread(aa, a, a), spread(bb, b, b)
            if is_exact:
                s, d = real(a) + byte_origin, real(b)
            else:
                s = gain * a + origins[np.uintp(2 * pitch + i)]
                d = gain * b + origins[np.uintp(3 * pitch + i)]
                s_variance, d_variance = gain * gain * s_variance, gain * gain * d_variance
            if has_luminance:
                loss = similarity_loss(s, d, s_variance, d_variance, c1, c2)
            else:
                loss = structure_loss(s_variance, d_variance, c2)
            if not is_single:
                return loss, real(0)
            # A variance rounds in proportion to the mean square about the origin, and a mean to its root.
            s_square, d_square = real(count) * gain * gain * aa, real(count) * gain * gain * bb
            magnification = (abs(loss) * s_square + d_square) / (s_variance + c2 + d_variance)
            if has_luminance:
                magnification += abs(d) * np.sqrt(s_square + d_square) / (s * s + c1 + d * d)
            is_far = (s_square > _MOST_SQUARE) | (d_square > _MOST_SQUARE)
            return either(is_far, real(0), loss), either(is_far, real(np.inf), magnification)

        def write_scores(row: Array, place: int, outputs: int) -> None:
            scale = (255 * gain) ** 2
            for i in range(outputs):
                if is_vif:
                    a, b, aa, bb = window_sums(row, i)
                    ab = _sum_along_row(row, 4 * pitch + i, channels, taps, size, is_weighted, work)
                    found = information(
                        scale * spread(aa, a, a), scale * spread(bb, b, b), scale * spread(ab, a, b)
                    )
                    scores[np.uintp(place + i)], scores[np.uintp(scores.size // 2 + place + i)] = found
                else:
                    scores[np.uintp(place + i)] = 1 - 2 * loss_at(row, i)[0]

        def sum_losses(row: Array, centre: int, outputs: int) -> Any:
            total, rest, magnified, windows = real(0), real(0), real(0), np.int32(0)
            for i in range(outputs if masked else _round_up(outputs, lanes)):
                loss, magnification = loss_at(row, i)
                counts = (np.int32(i) < np.int32(outputs)) & (is_exact or loss == loss)
                if masked:
                    counts &= mask[np.uintp(centre + i)]
                coarse, fine = _in_two_parts(either(counts, loss, real(0)))
                total, rest, windows = total + coarse, rest + fine, np.int32(windows + counts)
                magnified += either(counts, magnification, real(0))
            return windows, np.float64(total) + rest, magnified

        def score_tile(item: int, plane: int, top: int, left: int) -> tuple[int, float, float]:
            """Return the number of windows, the sum of their losses, and that of their magnifications."""
            outputs, height = min(tile_width, out_width - left), min(tile_height, out_rows - top)
            corner = ((item * planes + plane) * rows + top) * width + left
            to_centre = (deep // 2 * rows + tall // 2) * width
            if is_exact:
                sums[:length] = 0
            elif is_single:
                choose_origins(corner + to_centre + height // 2 * width, outputs)
            windows, losses, magnified = 0, 0.0, 0.0
            lead = size - 1 if is_exact or axes == 3 else 0  # rows that are read before any window is whole
            for row in range(0, height + lead, 1 if lead else 2):
                start, out_row = corner + row * width, row - lead
                twins = 1 if is_exact else min(2, out_planes - plane if axes == 3 else height - row)
                if is_exact:
                    inputs = min(_round_up(outputs + halo, lanes), x.size - start)
                    _prefetch_row(x, y, start + 2 * width, inputs, line)
                    old = max(start - size * width, 0)
                    _move_byte_sums_down(x, y, sums, start, old, row >= size, inputs, pitch)
                else:
                    target = sums[2 * length * (1 + row % size) :] if axes == 3 else sums
                    sum_first_axis(target, start, outputs, twins)
                if axes == 3 and out_row >= 0:
                    sum_ring(out_row % size, outputs)
                for twin in range(twins if out_row >= 0 else 0):
                    if mapped:
                        place = (item * out_planes + plane) * out_rows + top + out_row
                        place += twin * out_rows if axes == 3 else twin
                        write_scores(sums[twin * length :], place * out_width + left, outputs)
                    else:
                        centre = corner + to_centre + out_row * width + twin * leap + halo // 2
                        found = sum_losses(sums[twin * length :], centre, outputs)
                        windows, losses, magnified = (
                            windows + found[0],
                            losses + found[1],
                            magnified + found[2],
                        )
            return windows, losses, growth * magnified

        for item in range(items):
            if not (is_exact or is_single):
                own = slice(item * planes * rows * width, (item + 1) * planes * rows * width)
                set_origins(0, 1, pitch, _typical(x[own]), _typical(y[own]))
            tile = 0
            for plane in range(0, out_planes, 2):
                for top in range(0, out_rows, tile_height):
                    for left in range(0, out_width, tile_width):
                        if tiles[_MAGNIFICATION, item, tile] == _PENDING:
                            found = score_tile(item, plane, top, left)
                            tiles[_WINDOWS, item, tile], tiles[_LOSS, item, tile] = found[0], found[1]
                            tiles[_MAGNIFICATION, item, tile] = found[2]
                        tile += 1

    kernel = compile_kernel(
        slide,
        array_type(reference_type),
        array_type(prediction_type),
        array_type(np.bool_) if masked else numba.none,
        array_type(np.float64, readonly=False) if mapped else numba.none,
        numba.types.UniTuple(numba.intp, 4),
        numba.types.UniTuple(numba.float64, 4),
        array_type(np.float64, 3, readonly=False),
        array_type(work, readonly=False),
        array_type(work, readonly=False),
        allocates=False,  # counting references would keep the loops from being vectorised
    )

    def run(arrays: list[Array | None], shape: Shape, constants: Constants, tiles: Array | None) -> Array:
        if tiles is None:
            items, planes, rows, width = shape
            counts = (planes - deep + 1) / 2, (rows - tall + 1) / tile_height, (width - halo) / tile_width
            tiles = np.full((3, items, math.prod(map(math.ceil, counts))), _PENDING)
        # If these two were one array, the compiler could not tell them apart, and would not vectorise.
        buffers = np.zeros(4 * pitch + 16, work), np.zeros(kept_rows * length + 16, work)
        kernel(*arrays, shape, constants, tiles, *buffers)
        return tiles

    return run


def precise_totals(tiles: Array) -> Array | None:
    """Return each item's count of windows and sum of scores, if those are precise.

    Otherwise return None, and mark as pending the fewest tiles that must be summed again in float64.
    """
    windows, losses, magnified = tiles.sum(axis=2)
    allowed = _MOST_MAGNIFICATION * windows
    if (magnified <= allowed).all():
        return np.array([windows, windows - 2 * losses])
    for own, most in zip(tiles[_MAGNIFICATION], allowed, strict=True):
        order = np.argsort(own, kind="stable")
        own[order[own[order].cumsum() > most]] = _PENDING
    return None
