"""The fused loop that reads a block once and gives its moments."""

from typing import Any

import numba
import numpy as np
from numba.extending import register_jitable

from imgmetrics.core.jit import Kernel, array_type, compile_kernel, larger, smaller
from imgmetrics.engine.moments import NO_MOMENTS, Moments, merge_moments

register_jitable(fastmath=False)(merge_moments)


def _difference(first: Any, second: Any) -> Any:
    return first - second


def _modulus(value: Any) -> Any:
    value = np.complex128(value)
    return np.sqrt(value.real * value.real + value.imag * value.imag)


# Compiled strictly: if `sum + (y - x)` were reordered, a large offset would swamp the difference.
register_jitable(fastmath=False)(_difference)
register_jitable(fastmath=False)(_modulus)


def build_kernel(
    reference_type: np.dtype[Any], prediction_type: np.dtype[Any], masked: bool, full: bool
) -> Kernel:
    """Compile the loop for one pair of types. Unless `full`, it gives only the count and the squared sum."""
    is_complex = "c" in (reference_type.kind, prediction_type.kind)
    # Sums of 8-bit products are exact in int32 for a chunk, which packs twice the samples in a vector.
    eight_bit = reference_type.itemsize == prediction_type.itemsize == 1
    work = np.int32 if eight_bit else np.float64
    chunk = 8192 if eight_bit else 4096

    def sum_moments(references: Any, predictions: Any, masks: Any) -> Any:
        total = NO_MOMENTS
        for start in range(0, references.size, chunk):
            reference, prediction = references[start : start + chunk], predictions[start : start + chunk]
            samples, first = reference.size, 0
            if masked:
                mask, kept = masks[start : start + chunk], np.int32(0)
                for index in range(mask.size):
                    kept = np.int32(kept + mask[index])
                if kept == 0:
                    continue
                samples = np.intp(kept)
                while not mask[first]:
                    first += 1
            origin = low = high = _modulus(reference[first]) if is_complex else work(reference[first])
            squares = absolutes = errors = worst = offsets = spread = comoment = zero = work(0)
            for index in range(reference.size):
                if is_complex:
                    x = _modulus(reference[index])
                    error = _difference(_modulus(prediction[index]), x)
                    size = _modulus(
                        _difference(np.complex128(prediction[index]), np.complex128(reference[index]))
                    )
                else:
                    x = work(reference[index])
                    error = size = work(_difference(work(prediction[index]), x))
                if masked:
                    x, error, size = (x, error, size) if mask[index] else (origin, zero, zero)
                squares = work(squares + size * size)
                if full:
                    size, offset = work(abs(size)), work(_difference(x, origin))
                    absolutes, errors = work(absolutes + size), work(errors + error)
                    offsets, spread = work(offsets + offset), work(spread + offset * offset)
                    comoment = work(comoment + offset * error)
                    worst, low, high = larger(worst, size), smaller(low, x), larger(high, x)
            mean_offset = offsets / samples
            moments = Moments(
                samples,
                float(squares),
                float(absolutes),
                float(errors),
                float(worst),
                float(origin),
                float(offsets),
                max(spread - mean_offset * offsets, 0.0),
                comoment - mean_offset * errors,
                float(low),
                float(high),
            )
            total = merge_moments(total, moments)
        if full:
            return total[:]
        return total[:2]

    mask_type = array_type(np.bool_) if masked else numba.none
    return compile_kernel(sum_moments, array_type(reference_type), array_type(prediction_type), mask_type)
