"""The loop that sums a score of each sample or pixel, for the spectral angle and the relative MSE."""

import math

import numba
import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._engine.backend import Kernel
from imgmetrics._engine.intrinsics import either
from imgmetrics._engine.jit import array_type, compile_kernel, helper, inlined

_TAN_EIGHTH_OF_PI = math.tan(math.pi / 8)
_ARCTAN_SERIES = np.array([(-1) ** power / (2 * power + 1) for power in reversed(range(11))])
"""Taylor's series of arctan(t) / t in t². Up to t = tan(π / 16), the next term is below 2e-17."""

# These helpers round as written. A fused or reordered difference would not be 0 for equal samples.
strict = helper(forceinline=True, fastmath=False, error_model="numpy", _nrt=False)


@inlined
def _sample(values: Array, index: int) -> float:
    return np.float64(values[np.uintp(index)])  # an unsigned index needs no test for a negative one


@strict
def _are_finite(first: float, second: float) -> bool:
    return first - first == second - second  # which is NaN for a NaN or an infinity


@inlined
def _small_arctan(tangent: float) -> float:
    square, series = tangent * tangent, 0.0
    for term in range(len(_ARCTAN_SERIES)):
        series = series * square + _ARCTAN_SERIES[term]
    return tangent * series


@strict
def _arctan2(rise: float, run: float) -> float:
    """Return the angle of a point in the first quadrant. Unlike the C library's, this vectorises."""
    is_steep = rise > run
    low, high = either(is_steep, run, rise), either(is_steep, rise, run)
    # Turn the point back by the nearest multiple of π / 8, which leaves an angle of at most π / 16.
    is_far, is_near = low > math.tan(3 * math.pi / 16) * high, low <= math.tan(math.pi / 16) * high
    turn = either(is_near, 0.0, either(is_far, math.pi / 4, math.pi / 8))
    slope = either(is_near, 0.0, either(is_far, 1.0, _TAN_EIGHTH_OF_PI))
    angle = turn + _small_arctan((low - slope * high) / either(high > 0, high + slope * low, 1.0))
    turned: float = either(is_steep, math.pi / 2 - angle, angle)
    return turned


def spectral_angles(x_type: np.dtype, y_type: np.dtype, masked: bool, channels: int) -> Kernel:
    @strict
    def spectral_angle(x: Array, y: Array, start: int) -> tuple[float, bool]:
        x_squares = y_squares = 0.0
        for channel in range(channels):
            first, second = _sample(x, start + channel), _sample(y, start + channel)
            x_squares += first * first
            y_squares += second * second
        x_scale = 1 / math.sqrt(either(x_squares > 0, x_squares, 1.0))
        y_scale = 1 / math.sqrt(either(y_squares > 0, y_squares, 1.0))
        apart = together = 0.0
        for channel in range(channels):
            first, second = _sample(x, start + channel) * x_scale, _sample(y, start + channel) * y_scale
            apart += (first - second) * (first - second)
            together += (first + second) * (first + second)
        return 2 * _arctan2(math.sqrt(apart), math.sqrt(together)), x_squares > 0

    return _summing(spectral_angle, x_type, y_type, masked, channels)


def relative_squares(x_type: np.dtype, y_type: np.dtype, masked: bool, floor: float) -> Kernel:
    @strict
    def relative_square(x: Array, y: Array, start: int) -> tuple[float, bool]:
        reference = _sample(x, start)
        error = _sample(y, start) - reference
        return error * error / (reference * reference + floor), True

    return _summing(relative_square, x_type, y_type, masked, 1)


def _summing(score_of: Kernel, x_type: np.dtype, y_type: np.dtype, masked: bool, channels: int) -> Kernel:
    """Compile a loop over (rows, samples) that gives each row's count of scores, and their total.

    The number of channels is compiled in, so that several pixels are scored at once.
    """

    def sum_scores(references: Array, predictions: Array, masks: Array, counts: Array, totals: Array) -> None:
        for row in range(len(references)):
            x, y, count, total = references[row], predictions[row], 0.0, 0.0
            for pixel in range(x.size // channels):
                start = pixel * channels
                score, is_kept = score_of(x, y, start)
                for channel in range(channels):
                    is_kept &= _are_finite(_sample(x, start + channel), _sample(y, start + channel))
                    if masked:
                        is_kept &= masks[row, np.uintp(start + channel)] != 0
                count += either(is_kept, 1.0, 0.0)
                total += either(is_kept, score, 0.0)
            counts[row], totals[row] = count, total

    return compile_kernel(
        sum_scores,
        array_type(x_type, 2),
        array_type(y_type, 2),
        array_type(np.uint8, 2) if masked else numba.none,
        array_type(np.intp, readonly=False),
        array_type(np.float64, readonly=False),
        allocates=False,
    )
