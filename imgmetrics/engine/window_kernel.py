"""The fused loop that takes local means and variances under a sliding window, and scores each window.

It works on the sum s and the difference d of the two sides, of which SSIM needs only four local sums.
A few rows of those stay in cache, and no filtered image is ever written.
"""

import functools
from typing import Any, Literal

import numba
import numpy as np

from imgmetrics.core.intrinsics import both, either, larger, minus, plus, prefetch, times
from imgmetrics.core.jit import Kernel, array_type, compile_kernel, helper

Score = Literal["similarity", "structure", "information"]
_VIF_EPSILON, _VIF_NOISE = 1e-10, 2.0


@helper()
def _typical(values: Any) -> float:
    """Give the median of three finite samples. Sums taken from it keep their digits under any offset."""
    found = np.zeros(3)
    for part in range(3):
        index = (2 * part + 1) * values.size // 6
        for _ in range(values.size):
            if np.isfinite(values[index]):
                found[part] = values[index]
                break
            index = index + 1 if index + 1 < values.size else 0
    return float(max(min(found[0], found[1]), min(max(found[0], found[1]), found[2])))


@helper()
def _whole_steps(length: int, step: int) -> int:
    """Round up, so that a vectorised loop has no slow remainder. What it computes in excess is not used."""
    return (length + step - 1) // step * step


@helper(inline="always")
def _information(x_variance: float, y_variance: float, covariance: float) -> tuple[float, float]:
    """Give VIF's signal-to-noise ratios for the prediction and the reference."""
    signal = either(x_variance < _VIF_EPSILON, 0.0, x_variance)
    gain = either((y_variance < _VIF_EPSILON) | (covariance < 0), 0.0, covariance / (signal + _VIF_EPSILON))
    noise = larger(y_variance - gain * covariance, _VIF_EPSILON)
    return gain * gain * signal / (noise + _VIF_NOISE) + 0 * covariance, signal / _VIF_NOISE  # NaN stays


@functools.cache
def window_kernel(
    reference_type: np.dtype[Any],
    prediction_type: np.dtype[Any],
    weights: tuple[float, ...],
    axes: int,
    channels: int,
    score: Score,
    *,
    exact: bool,
    masked: bool,
    mapped: bool,
) -> Kernel:
    """Compile the loop for flat blocks of (planes, rows, columns × channels), with a window over `axes` axes.

    It gives the sum of 1 - score and the number of windows counted or, if `mapped`, writes the scores.
    An `exact` loop is for bytes under a 2-D box of up to 9 × 9, and keeps running sums in int32.
    """
    size, taps = len(weights), np.array(weights)
    is_box, is_vif, has_luminance = len(set(weights)) == 1, score == "information", score == "similarity"
    deep, tall, halo = size if axes == 3 else 1, size if axes > 1 else 1, (size - 1) * channels
    first_taps = size if axes > 1 else 1
    count = size**axes if is_box else 1  # what a window's weights add up to, as a box's are left out
    work: Any = np.int32 if exact else np.float64
    real: Any = np.float32 if exact else np.float64
    strip = 2048 if exact else 256 if axes == 3 else 512
    step = 64 if exact else 32
    pitch = strip + _whole_steps(halo, step) + 16  # not a power of two, whose rows would evict each other
    line = 64 // max(reference_type.itemsize, prediction_type.itemsize)
    quantities = 5 if is_vif else 4
    ring = quantities * pitch

    def slide(x: Any, y: Any, mask: Any, shape: Any, constants: Any, scores: Any) -> Any:
        planes, rows, width = shape
        out_rows, out_width = rows - tall + 1, width - halo
        scale, luminance_floor, contrast_floor = constants
        x_origin, y_origin = (0.0, 0.0) if exact else (_typical(x), _typical(y))
        a_origin, b_origin = count * (x_origin + y_origin), count * (x_origin - y_origin)
        c1 = real(2 * luminance_floor * count**2)
        c2 = real(2 * contrast_floor * count**2 / scale)
        store = np.zeros(ring * (size + 1 if axes == 3 else 1) + 16, work)
        sums = store[-store.ctypes.data % 64 // store.itemsize :]  # aligned to a cache line
        leap = width * rows if axes == 3 else width
        deficit, counted = 0.0, 0
        for plane in range(planes - deep + 1):
            for left in range(0, out_width, strip):
                outputs = min(strip, out_width - left)
                if exact:
                    sums[:ring] = 0
                for row in range(rows if exact or axes == 3 else out_rows):
                    start = (plane * rows + row) * width + left
                    room = x.size - start - (0 if exact else (first_taps - 1) * leap)
                    inputs = min(_whole_steps(outputs + halo, step), room)
                    if axes == 2:  # a strip's rows are too far apart for the processor to foresee
                        ahead = start + (2 if exact else size + 1) * width
                        for i in range(0, inputs, line):
                            prefetch(x, ahead + i)
                            prefetch(y, ahead + i)
                    if exact:
                        old, leaving = max(start - size * width, 0), work(255 * (row >= size))
                        for i in range(inputs):
                            p, q = work(x[np.uintp(start + i)]), work(y[np.uintp(start + i)])
                            u, v = (
                                both(work(x[np.uintp(old + i)]), leaving),
                                both(work(y[np.uintp(old + i)]), leaving),
                            )
                            s, d, s_old, d_old = plus(p, q), minus(p, q), plus(u, v), minus(u, v)
                            s_step, d_step = minus(s, s_old), minus(d, d_old)
                            sums[np.uintp(i)] += plus(
                                s_step, times(d_step, work(1 << 16))
                            )  # both sums in one word
                            sums[np.uintp(2 * pitch + i)] += times(s_step, plus(s, s_old))
                            sums[np.uintp(3 * pitch + i)] += times(d_step, plus(d, d_old))
                    else:
                        target = sums[ring * (1 + row % size) :] if axes == 3 else sums
                        for i in range(inputs):
                            a = b = aa = bb = ab = 0.0
                            for tap in range(first_taps):
                                at = np.uintp(start + tap * leap + i)
                                p, q = _from(x[at], x_origin), _from(y[at], y_origin)
                                s, d = (p, q) if is_vif else (p + q, p - q)
                                weight = 1.0 if is_box or axes == 1 else taps[tap]
                                ws, wd = weight * s, weight * d
                                a, b, aa, bb, ab = a + ws, b + wd, aa + ws * s, bb + wd * d, ab + ws * d
                            target[np.uintp(i)], target[np.uintp(pitch + i)] = a, b
                            target[np.uintp(2 * pitch + i)], target[np.uintp(3 * pitch + i)] = aa, bb
                            if is_vif:
                                target[np.uintp(4 * pitch + i)] = ab
                    out_row = row - size + 1 if exact or axes == 3 else row
                    if out_row < 0:
                        continue
                    if axes == 3:
                        for i in range(ring):
                            total = 0.0
                            for slot in range(size):
                                weight = (
                                    1.0
                                    if is_box
                                    else taps[np.uintp(slot + size - out_row % size) % np.uintp(size)]
                                )
                                total += weight * sums[np.uintp(ring * (1 + slot) + i)]
                            sums[np.uintp(i)] = total
                    centre = ((plane + deep // 2) * rows + out_row + tall // 2) * width + left + halo // 2
                    place = (plane * out_rows + out_row) * out_width + left
                    row_deficit, row_counted = real(0), np.int32(0)
                    for i in range(outputs if masked or mapped else _whole_steps(outputs, step)):
                        a = b = aa = bb = ab = work(0)
                        for tap in range(size):
                            item, factor = i + tap * channels, work(1) if is_box else work(taps[tap])
                            a = work(a + factor * sums[np.uintp(item)])
                            b = work(b + factor * sums[np.uintp(pitch + item)])
                            aa = work(aa + factor * sums[np.uintp(2 * pitch + item)])
                            bb = work(bb + factor * sums[np.uintp(3 * pitch + item)])
                            if is_vif:
                                ab = work(ab + factor * sums[np.uintp(4 * pitch + item)])
                        if exact:
                            a, b = work(a & 0xFFFF), work(a >> 16)
                        a_spread, b_spread = real(work(count * aa - a * a)), real(work(count * bb - b * b))
                        if is_vif:
                            found = _information(scale * a_spread, scale * b_spread, scale * (ab - a * b))
                            scores[np.uintp(place + i)], scores[np.uintp(scores.size // 2 + place + i)] = (
                                found
                            )
                            continue
                        contrast = a_spread + c2
                        if has_luminance:
                            a_level = real(a) if exact else real(a + a_origin)
                            b_level = real(b) if exact else real(b + b_origin)
                            level, gap = a_level * a_level + c1, b_level * b_level
                            loss = (level * b_spread + contrast * gap) / (
                                (level + gap) * (contrast + b_spread)
                            )
                        else:
                            loss = b_spread / (contrast + b_spread)
                        if mapped:
                            scores[np.uintp(place + i)] = 1 - 2 * loss
                        else:
                            counts = (np.int32(i) < np.int32(outputs)) & (exact or loss == loss)
                            if masked:
                                counts &= mask[np.uintp(centre + i)]
                            row_deficit += either(counts, loss, real(0))
                            row_counted = np.int32(row_counted + counts)
                    deficit, counted = deficit + 2 * row_deficit, counted + int(row_counted)
        return deficit, counted

    return compile_kernel(
        slide,
        array_type(reference_type),
        array_type(prediction_type),
        array_type(np.bool_) if masked else numba.none,
        numba.types.UniTuple(numba.intp, 3),
        numba.types.UniTuple(numba.float64, 3),
        array_type(np.float64, readonly=False) if mapped else numba.none,
    )


@helper(fastmath=False)
def _from(value: Any, origin: float) -> float:
    """Subtract strictly: reordered, a large offset would swamp the difference."""
    return np.float64(value) - origin
