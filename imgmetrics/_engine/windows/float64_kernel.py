"""The fused loop that takes local means and variances under a sliding window, and scores each window.

It goes down narrow strips. The sums of a few rows stay in cache, and no filtered image is ever written. Each
row of `sums` holds the sums of a, b, a², b² and, for VIF, ab, each `pitch` long. For SSIM, a and b are
the sum and the difference of the sides; for VIF, the sides themselves.
"""

from typing import Any

import numba
import numpy as np

from imgmetrics._engine.backend import Kernel
from imgmetrics._engine.jit import array_type, compile_kernel, helper, inlined, step
from imgmetrics._engine.numba_internals import both, either, minus, plus, prefetch, times
from imgmetrics._engine.windows import scores as window_scores
from imgmetrics._engine.windows.scores import Score

information, similarity_loss, structure_loss = map(step, window_scores.FORMULAS)
_COARSE = np.float32(4096)  # beside it, float32 has steps of 1 / 2048


@inlined
def _finite_from(values: Any, start: int) -> float:
    for place in range(start, start + values.size):
        value = values[place if place < values.size else place - values.size]
        if np.isfinite(value):
            return float(value)
    return 0.0


@inlined
def _typical(values: Any) -> float:
    """Return the median of three finite samples. Sums taken from it keep their digits under any offset."""
    first, second = _finite_from(values, values.size // 6), _finite_from(values, values.size // 2)
    return max(min(first, second), min(max(first, second), _finite_from(values, 5 * values.size // 6)))


@helper()
def whole_steps(length: int, width: int) -> int:
    """Round up, so that a vectorised loop has no slow remainder. What it computes in excess is not used."""
    return (length + width - 1) // width * width


@helper(fastmath=False)
def _from(value: Any, origin: float) -> float:
    """Subtract strictly: reordered, a large offset would swamp the difference."""
    return np.float64(value) - origin


@helper(fastmath=False)
def in_two_parts(loss: Any) -> Any:
    """Split a loss into whole steps, which float32 sums exactly over a strip, and a small rest.

    In a plain sum, equal losses all round the same way. A sum in float64 would halve the vectors.
    """
    coarse = (loss + _COARSE) - _COARSE
    return coarse, loss - coarse


@step
def prefetch_row(x: Any, y: Any, start: int, inputs: int, line: int) -> None:
    """A strip's rows are too far apart for the processor to foresee."""
    for i in range(0, inputs, line):
        prefetch(x, start + i)
        prefetch(y, start + i)


@step
def _move_byte_sums_down(
    x: Any, y: Any, sums: Any, start: int, old: int, is_full: bool, inputs: int, pitch: int
) -> None:
    """Add a row of bytes to running sums in int32, and take off the `old` row once the window is full."""
    leaving = np.int32(255 * is_full)
    for i in range(inputs):
        p, q = np.int32(x[np.uintp(start + i)]), np.int32(y[np.uintp(start + i)])
        u, v = both(np.int32(x[np.uintp(old + i)]), leaving), both(np.int32(y[np.uintp(old + i)]), leaving)
        s, d, s_old, d_old = plus(p, q), minus(p, q), plus(u, v), minus(u, v)
        s_step, d_step = minus(s, s_old), minus(d, d_old)
        sums[np.uintp(i)] += plus(s_step, times(d_step, np.int32(1 << 16)))  # both sums in one word
        sums[np.uintp(2 * pitch + i)] += times(s_step, plus(s, s_old))
        sums[np.uintp(3 * pitch + i)] += times(d_step, plus(d, d_old))


@step
def _sum_first_axis(
    x: Any,
    y: Any,
    origins: Any,
    target: Any,
    start: int,
    leap: int,
    inputs: int,
    pitch: int,
    taps: Any,
    count: int,
    is_weighted: bool,
    is_vif: bool,
) -> None:
    """Sum `count` rows or planes that are `leap` apart, in float64, which confines a NaN to its windows."""
    x_origin, y_origin = origins
    for i in range(inputs):
        a = b = aa = bb = ab = 0.0
        for tap in range(count):
            at = np.uintp(start + tap * leap + i)
            p, q = _from(x[at], x_origin), _from(y[at], y_origin)
            s, d = (p, q) if is_vif else (p + q, p - q)
            weight = taps[tap] if is_weighted else 1.0
            ws, wd = weight * s, weight * d
            a, b, aa, bb, ab = a + ws, b + wd, aa + ws * s, bb + wd * d, ab + ws * d
        target[np.uintp(i)], target[np.uintp(pitch + i)] = a, b
        target[np.uintp(2 * pitch + i)], target[np.uintp(3 * pitch + i)] = aa, bb
        if is_vif:
            target[np.uintp(4 * pitch + i)] = ab


@step
def _sum_kept_rows(sums: Any, length: int, row: int, taps: Any, size: int, is_weighted: bool) -> None:
    """In a volume, sum the window's rows, which are kept in a ring behind the first row of `sums`."""
    for i in range(length):
        total = 0.0
        for slot in range(size):
            weight = taps[np.uintp(slot + size - row % size) % np.uintp(size)] if is_weighted else 1.0
            total += weight * sums[np.uintp(length * (1 + slot) + i)]
        sums[np.uintp(i)] = total


@step
def _sum_along_row(
    sums: Any, start: int, channels: int, taps: Any, size: int, is_weighted: bool, work: Any
) -> Any:
    total = work(0)
    for tap in range(size):
        factor = work(taps[tap]) if is_weighted else work(1)
        total = work(total + factor * sums[np.uintp(start + tap * channels)])
    return total


def build(
    reference_type: np.dtype[Any],
    prediction_type: np.dtype[Any],
    weights: tuple[float, ...],
    axes: int,
    channels: int,
    score: Score,
    exact: bool,
    masked: bool,
    mapped: bool,
) -> Kernel:
    """Compile the loop for a flat stack of (planes, rows, columns × channels), windowed over `axes` axes.

    It adds each item's count of windows and sum of scores to `totals` or, if `mapped`, writes the scores.
    An `exact` loop is for bytes under a 2-D box of up to 9 × 9.
    """
    size, taps = len(weights), np.array(weights)
    is_weighted, is_vif, has_luminance = len(set(weights)) > 1, score == "information", score == "similarity"
    deep, tall, halo = size if axes == 3 else 1, size if axes > 1 else 1, (size - 1) * channels
    weighs_first_axis = is_weighted and axes > 1
    count = 1 if is_weighted else size**axes  # what a window's weights add up to, as a box's are left out
    work: Any = np.int32 if exact else np.float64
    real: Any = np.float32 if exact else np.float64
    strip, lanes = (2048, 64) if exact else (256 if axes == 3 else 512, 32)
    pitch = strip + whole_steps(halo, lanes) + 16  # not a power of two, whose rows would evict each other
    line = 64 // max(reference_type.itemsize, prediction_type.itemsize)
    length = (5 if is_vif else 4) * pitch

    def slide(x: Any, y: Any, mask: Any, scores: Any, shape: Any, constants: Any, totals: Any) -> None:
        items, planes, rows, width = shape
        out_planes, out_rows, out_width = planes - deep + 1, rows - tall + 1, width - halo
        leap, scale = width * rows if axes == 3 else width, constants[0]
        c1, c2 = real(2 * constants[1] * count**2), real(2 * constants[2] * count**2 / scale)
        store = np.zeros(length * (size + 1 if axes == 3 else 1) + 16, work)
        sums = store[-store.ctypes.data % 64 // store.itemsize :]  # aligned to a cache line

        def sum_columns(start: int, row: int, outputs: int, origins: Any) -> None:
            room = x.size - start - (0 if exact else (tall - 1) * leap)
            inputs = min(whole_steps(outputs + halo, lanes), room)
            if axes == 2:
                prefetch_row(x, y, start + (2 if exact else size + 1) * width, inputs, line)
            if exact:
                _move_byte_sums_down(
                    x, y, sums, start, max(start - size * width, 0), row >= size, inputs, pitch
                )
            else:
                target = sums[length * (1 + row % size) :] if axes == 3 else sums
                _sum_first_axis(
                    x, y, origins, target, start, leap, inputs, pitch, taps, tall, weighs_first_axis, is_vif
                )

        def local_statistics(i: int) -> Any:
            """Return the sums of a and b, and their variances times the square of `count`."""
            a = _sum_along_row(sums, i, channels, taps, size, is_weighted, work)
            if exact:
                a, b = work(a & 0xFFFF), work(a >> 16)
            else:
                b = _sum_along_row(sums, pitch + i, channels, taps, size, is_weighted, work)
            aa = _sum_along_row(sums, 2 * pitch + i, channels, taps, size, is_weighted, work)
            bb = _sum_along_row(sums, 3 * pitch + i, channels, taps, size, is_weighted, work)
            return a, b, real(work(count * aa - a * a)), real(work(count * bb - b * b))

        def loss_at(i: int, origins: Any) -> Any:
            a, b, a_variance, b_variance = local_statistics(i)
            if not has_luminance:
                return structure_loss(a_variance, b_variance, c2)
            if exact:
                return similarity_loss(real(a), real(b), a_variance, b_variance, c1, c2)
            a_origin, b_origin = count * (origins[0] + origins[1]), count * (origins[0] - origins[1])
            return similarity_loss(a + a_origin, b + b_origin, a_variance, b_variance, c1, c2)

        def write_information(place: int, outputs: int) -> None:
            for i in range(outputs):
                a, b, a_variance, b_variance = local_statistics(i)
                ab = _sum_along_row(sums, 4 * pitch + i, channels, taps, size, is_weighted, work)
                found = information(scale * a_variance, scale * b_variance, scale * (ab - a * b))
                scores[np.uintp(place + i)], scores[np.uintp(scores.size // 2 + place + i)] = found

        def write_similarity(place: int, outputs: int, origins: Any) -> None:
            for i in range(outputs):
                scores[np.uintp(place + i)] = 1 - 2 * loss_at(i, origins)

        def sum_losses(centre: int, outputs: int, origins: Any) -> Any:
            total, rest, windows = real(0), real(0), np.int32(0)
            for i in range(outputs if masked else whole_steps(outputs, lanes)):
                loss = loss_at(i, origins)
                counts = (np.int32(i) < np.int32(outputs)) & (exact or loss == loss)
                if masked:
                    counts &= mask[np.uintp(centre + i)]
                coarse, fine = in_two_parts(either(counts, loss, real(0)))
                total, rest, windows = total + coarse, rest + fine, np.int32(windows + counts)
            return np.float64(total) + rest, windows

        def go_down_strip(item: int, plane: int, left: int, origins: Any) -> None:
            outputs, top = min(strip, out_width - left), (item * planes + plane) * rows
            if exact:
                sums[:length] = 0
            for row in range(rows if exact or axes == 3 else out_rows):
                sum_columns((top + row) * width + left, row, outputs, origins)
                out_row = row - size + 1 if exact or axes == 3 else row
                if out_row >= 0:
                    if axes == 3:
                        _sum_kept_rows(sums, length, out_row, taps, size, is_weighted)
                    place = ((item * out_planes + plane) * out_rows + out_row) * out_width + left
                    if is_vif:
                        write_information(place, outputs)
                    elif mapped:
                        write_similarity(place, outputs, origins)
                    else:
                        centre = (top + deep // 2 * rows + out_row + tall // 2) * width + left + halo // 2
                        loss, windows = sum_losses(centre, outputs, origins)
                        totals[0, item] += windows
                        totals[1, item] += windows - 2.0 * loss

        for item in range(items):
            own = slice(item * planes * rows * width, (item + 1) * planes * rows * width)
            origins = (0.0, 0.0) if exact else (_typical(x[own]), _typical(y[own]))
            for plane in range(out_planes):
                for left in range(0, out_width, strip):
                    go_down_strip(item, plane, left, origins)

    return compile_kernel(
        slide,
        array_type(reference_type),
        array_type(prediction_type),
        array_type(np.bool_) if masked else numba.none,
        array_type(np.float64, readonly=False) if mapped else numba.none,
        numba.types.UniTuple(numba.intp, 4),
        numba.types.UniTuple(numba.float64, 3),
        array_type(np.float64, 2, readonly=False),
    )
