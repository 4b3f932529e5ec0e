"""SSIM's loop in float32, by the steps of `plain_scores`, for types that float32 holds exactly.

It goes down narrow strips. A row of `moments` holds the means and the variances so far of the sum s and the
difference d of the sides, each `pitch` long. Every step is taken about a sample of its window. The means are
the bits of int32, in ticks of under 1e-8 of the data range: float32 is too coarse for faint, bright texture.
Rows are filled in twos, for neighbouring windows along the first axis, which share most of their work.
"""

from typing import Any

import numba
import numpy as np

from imgmetrics._engine.backend import Kernel
from imgmetrics._engine.jit import array_type, compile_kernel, helper, step
from imgmetrics._engine.numba_internals import either, larger, minus, plus
from imgmetrics._engine.windows.float64_kernel import (
    in_two_parts,
    prefetch_row,
    similarity_loss,
    structure_loss,
    whole_steps,
)

_RANGE_TICKS, _MOST_TICKS = 2.0**28, 2.0**30  # the most in the data range, and in a mean
_MOST_MAGNIFIED = 1.0  # the mean of `_magnification` up to which the error stays well under 1e-6
_ZERO, _ONE = np.float32(0), np.float32(1)


@helper(fastmath={"contract"})
def _gap(value: Any, ticks: Any, origin: Any) -> Any:
    """Convert to ticks and subtract, in one step. Reordered, a large offset would swamp the difference."""
    return np.float32(value) * ticks - np.float32(origin)


@step
def _ticks_in(stored: Any) -> Any:
    return np.float32(stored).view(np.int32)


@step
def _stored(ticks: Any, shift: Any) -> Any:
    """Return a mean as it is kept. If it is NaN, it is arbitrary, and its variance is NaN."""
    return np.int32(plus(ticks, np.int32(np.rint(shift)))).view(np.float32)


@step
def _magnification(s: Any, d: Any, variance: Any, c1: Any) -> Any:
    """Estimate by how much the term for luminance magnifies the rounding of a window's means.

    It is large only where samples of both signs cancel in the means, and the sides' means differ.
    """
    return abs(d) * np.sqrt(abs(variance)) / (s * s + d * d + c1)


@step
def _with_sample(sums: Any, p: Any, q: Any, weight: Any) -> Any:
    s, d = p + q, p - q
    return sums[0] + weight * s, sums[1] + weight * d, sums[2] + weight * s * s, sums[3] + weight * d * d


@step
def _largest_with(largest: Any, value: Any, has_floats: bool) -> Any:
    return larger(largest, either(value == value, abs(value), _ZERO) if has_floats else abs(value))


@step
def _keep(target: Any, at: int, pitch: int, sums: Any, weight: Any, wholes: Any, parts: Any) -> Any:
    """Store the moments of sums about a centre, whose s and d are given in whole ticks and parts of one."""
    s, d = weight * sums[0], weight * sums[1]
    target[np.uintp(at)] = _stored(wholes[0], s + parts[0])
    target[np.uintp(at + pitch)] = _stored(wholes[1], d + parts[1])
    target[np.uintp(at + 2 * pitch)] = weight * sums[2] - s * s
    target[np.uintp(at + 3 * pitch)] = weight * sums[3] - d * d
    return s, d


@step
def _first_axis(
    x: Any,
    y: Any,
    ticks: Any,
    target: Any,
    start: int,
    leap: int,
    last: int,
    inputs: int,
    pitch: int,
    taps: Any,
    size: int,
    is_weighted: bool,
    has_floats: bool,
) -> Any:
    """Fill two rows from samples `leap` apart, up to `last`. Return the most ticks in a centre or a mean."""
    largest = _ZERO
    for i in range(inputs):
        centre = np.uintp(start + size // 2 * leap + i)
        x_centre, y_centre = ticks * np.float32(x[centre]), ticks * np.float32(y[centre])
        first = second = _ZERO, _ZERO, _ZERO, _ZERO
        for other in range(1, size - 1):
            tap = other + (other >= size // 2)
            at = np.uintp(start + tap * leap + i)
            p, q = _gap(x[at], ticks, x_centre), _gap(y[at], ticks, y_centre)
            first = _with_sample(first, p, q, taps[tap] if is_weighted else _ONE)
            second = _with_sample(second, p, q, taps[tap - 1]) if is_weighted else first
        edge, common = (taps[0], _ONE) if is_weighted else (_ONE, taps[0])
        top, end = np.uintp(start + i), np.uintp(last + i)
        first = _with_sample(first, _gap(x[top], ticks, x_centre), _gap(y[top], ticks, y_centre), edge)
        second = _with_sample(second, _gap(x[end], ticks, x_centre), _gap(y[end], ticks, y_centre), edge)
        x_whole, y_whole = np.int32(x_centre), np.int32(y_centre)
        wholes, parts = (plus(x_whole, y_whole), minus(x_whole, y_whole)), (_ZERO, _ZERO)
        if has_floats:  # whose darkest values have parts of a tick
            p, q = _gap(x[centre], ticks, x_whole), _gap(y[centre], ticks, y_whole)
            parts = p + q, p - q
        s, d = _keep(target, i, pitch, first, common, wholes, parts)
        next_s, next_d = _keep(target, 4 * pitch + i, pitch, second, common, wholes, parts)
        s_centre, d_centre = x_centre + y_centre, x_centre - y_centre
        largest = _largest_with(largest, abs(x_centre) + abs(y_centre), has_floats)
        largest = _largest_with(_largest_with(largest, s_centre + s, has_floats), d_centre + d, has_floats)
        largest = _largest_with(
            _largest_with(largest, s_centre + next_s, has_floats), d_centre + next_d, has_floats
        )
    return largest


@step
def _next_axis(moments: Any, at: int, leap: int, pitch: int, taps: Any, size: int, is_weighted: bool) -> Any:
    """Join entries that are `leap` apart, by the law of total variance.

    Return the middle one's mean, the whole mean less that, and the variance.
    """
    middle = at + size // 2 * leap
    centre, shift = _ticks_in(moments[np.uintp(middle)]), _ZERO
    total = moments[np.uintp(middle + 2 * pitch)] * (taps[size // 2] if is_weighted else _ONE)
    for tap in range(size // 2):  # the window is symmetric
        before, after = at + tap * leap, at + (size - 1 - tap) * leap
        first = np.float32(minus(_ticks_in(moments[np.uintp(before)]), centre))
        second = np.float32(minus(_ticks_in(moments[np.uintp(after)]), centre))
        variances = moments[np.uintp(before + 2 * pitch)] + moments[np.uintp(after + 2 * pitch)]
        weight = taps[tap] if is_weighted else _ONE
        shift += weight * (first + second)
        total += weight * (variances + first * first + second * second)
    if not is_weighted:
        shift, total = taps[0] * shift, taps[0] * total
    return centre, shift, total - shift * shift


def build(
    reference_type: np.dtype[Any],
    prediction_type: np.dtype[Any],
    weights: tuple[float, ...],
    axes: int,
    channels: int,
    has_luminance: bool,
    masked: bool,
) -> Kernel:
    """Compile the loop for a flat stack of (planes, rows, columns × channels), windowed over 2 or 3 axes.

    It adds each item's count of windows and sum of scores to `totals`, and tells whether they are precise.
    """
    size, taps, is_weighted = len(weights), np.array(weights, np.float32), len(set(weights)) > 1
    deep, halo, lanes = size if axes == 3 else 1, (size - 1) * channels, 16
    strip = 256 if axes == 3 else 1024
    pitch = strip + whole_steps(halo, lanes) + 16  # not a power of two, whose rows would evict each other
    length, line = 4 * pitch, 64 // max(reference_type.itemsize, prediction_type.itemsize)
    kept_rows = 3 * size if axes == 3 else 0
    kinds = reference_type.kind + prediction_type.kind
    has_floats, may_cancel = "f" in kinds, has_luminance and kinds != "uu"

    def slide(x: Any, y: Any, mask: Any, shape: Any, constants: Any, store: Any, totals: Any) -> bool:
        items, planes, rows, width = shape
        out_planes, out_rows, out_width = planes - deep + 1, rows - size + 1, width - halo
        leap = width * rows if axes == 3 else width
        # The ticks in a unit of the samples are a power of two, so that converting rounds nothing.
        ticks = np.float32(2.0 ** np.floor(np.log2(_RANGE_TICKS * constants[0])))
        gain, c1, c2 = np.float32(constants[0] / ticks), np.float32(constants[1]), np.float32(constants[2])
        moments = store[-store.ctypes.data % 64 // store.itemsize :]  # aligned to a cache line

        def fill_rows(start: int, slot: int, outputs: int, twins: int) -> Any:
            """`twins` is the number of windows that are left for the two rows: 2, or 1 at the end."""
            last = start + (size + twins - 2) * leap  # without a second window, a row is read again
            inputs = min(whole_steps(outputs + halo, lanes), x.size - last)
            for twin in range(2):
                ahead = (twin + 1) * width if axes == 2 else 2 * width - twin * leap
                prefetch_row(x, y, last + ahead, inputs, line)
            target = moments[2 * length * slot :]
            return _first_axis(
                x, y, ticks, target, start, leap, last, inputs, pitch, taps, size, is_weighted, has_floats
            )

        def join_rows(slot: int, twin: int, outputs: int) -> None:
            kept, joined = moments[length * (2 * slot + twin) :], moments[length * twin :]
            for signal in range(2):
                for i in range(signal * pitch, signal * pitch + whole_steps(outputs + halo, lanes)):
                    centre, shift, variance = _next_axis(kept, i, 2 * length, pitch, taps, size, is_weighted)
                    joined[np.uintp(i)], joined[np.uintp(2 * pitch + i)] = _stored(centre, shift), variance

        def mean_and_variance(row: Any, at: int) -> Any:
            centre, shift, variance = _next_axis(row, at, channels, pitch, taps, size, is_weighted)
            return gain * (np.float32(centre) + shift), gain * gain * variance

        def sum_losses(row: Any, centre: int, outputs: int) -> Any:
            total, rest, magnified, windows = _ZERO, _ZERO, _ZERO, np.int32(0)
            for i in range(outputs if masked else whole_steps(outputs, lanes)):
                s, s_variance = mean_and_variance(row, i)
                d, d_variance = mean_and_variance(row, pitch + i)
                if has_luminance:
                    loss = similarity_loss(s, d, s_variance, d_variance, c1, c2)
                else:
                    loss = structure_loss(s_variance, d_variance, c2)
                counts = (np.int32(i) < np.int32(outputs)) & (loss == loss)
                if masked:
                    counts &= mask[np.uintp(centre + i)]
                if may_cancel:
                    magnified += either(counts, _magnification(s, d, s_variance + d_variance, c1), _ZERO)
                coarse, fine = in_two_parts(either(counts, loss, _ZERO))
                total, rest, windows = total + coarse, rest + fine, np.int32(windows + counts)
            return np.float64(total) + rest, windows, magnified

        def go_down_strip(item: int, plane: int, left: int) -> Any:
            """Return the sum of the windows' magnifications, which is infinite if a sample is too large."""
            outputs, top = min(strip, out_width - left), (item * planes + plane) * rows
            largest, magnified, slot = _ZERO, 0.0, 0
            for row in range(0, rows if axes == 3 else out_rows, 1 if axes == 3 else 2):
                twins = min(2, out_planes - plane if axes == 3 else out_rows - row)
                if axes == 3:
                    # The window's rows lie one after another, and move back when they reach the end.
                    if slot == kept_rows:
                        for i in range(2 * length, 2 * length * size):
                            moments[np.uintp(i)] = moments[np.uintp(2 * length * (kept_rows - size + 1) + i)]
                        slot = size - 1
                    slot += 1
                largest = max(largest, fill_rows((top + row) * width + left, slot, outputs, twins))
                out_row = row - size + 1 if axes == 3 else row
                centre = (top + deep // 2 * rows + out_row + size // 2) * width + left + halo // 2
                for twin in range(twins if out_row >= 0 else 0):
                    if axes == 3:
                        join_rows(slot - size + 1, twin, outputs)
                    loss, windows, own = sum_losses(moments[length * twin :], centre + twin * leap, outputs)
                    magnified += own
                    totals[0, item] += windows
                    totals[1, item] += windows - 2.0 * loss
            return magnified if largest < _MOST_TICKS else np.inf

        for item in range(items):
            magnified = 0.0
            for plane in range(0, out_planes, 2):
                for left in range(0, out_width, strip):
                    magnified += go_down_strip(item, plane, left)
            if magnified > _MOST_MAGNIFIED * totals[0, item]:
                return False
        return True

    kernel = compile_kernel(
        slide,
        array_type(reference_type),
        array_type(prediction_type),
        array_type(np.bool_) if masked else numba.none,
        numba.types.UniTuple(numba.intp, 4),
        numba.types.UniTuple(numba.float64, 3),
        array_type(np.float32, readonly=False),
        array_type(np.float64, 2, readonly=False),
        allocates=False,  # counting references would keep the loops from being vectorised
    )
    return lambda *inputs, totals: kernel(
        *inputs, np.zeros(2 * length * (1 + kept_rows) + 16, np.float32), totals
    )
