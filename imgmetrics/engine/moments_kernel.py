"""The fused loop that reads a block once and gives its moments."""

from typing import Any

import numba
import numpy as np

from imgmetrics.core.intrinsics import either, larger, smaller
from imgmetrics.core.jit import Kernel, array_type, compile_kernel, helper
from imgmetrics.engine.moments import NO_MOMENTS, Moments, merge_moments

helper(fastmath=False)(merge_moments)


def _difference(first: Any, second: Any) -> Any:
    return first - second


def _product(first: Any, second: Any) -> Any:
    return first * second


def _modulus(value: Any) -> Any:
    value = np.complex128(value)
    return np.sqrt(value.real * value.real + value.imag * value.imag)


# Compiled strictly: if `sum + (y - x)` were reordered, a large offset would swamp the difference.
helper(fastmath=False)(_difference)
helper(fastmath=False)(_modulus)
helper(fastmath=False)(_product)  # rounded before it is subtracted, as in `load_pair`'s arrays


def build_kernel(
    reference_type: np.dtype[Any],
    prediction_type: np.dtype[Any],
    masked: bool,
    full: bool,
    multiplies: bool,
    divides: bool,
) -> Kernel:
    """Compile the loop for one pair of types. Unless `full`, it gives only the count and the squared sum."""
    is_complex = "c" in (reference_type.kind, prediction_type.kind)
    # Products of bytes are exact in int32 for a chunk, and processors have instructions just for them.
    is_bytes = reference_type == prediction_type == np.uint8 and not (multiplies or divides)
    work = np.int32 if is_bytes else np.float64
    value: Any = np.uint8 if is_bytes else np.float64
    chunk = 16384 if is_bytes else 4096

    def sum_moments(references: Any, predictions: Any, masks: Any, times: float, over: float) -> Any:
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
            origin = low = high = _modulus(reference[first]) if is_complex else value(reference[first])
            squares = absolutes = errors = offsets = spread = comoment = work(0)
            worst = value(0)
            for index in range(reference.size):
                x = _modulus(reference[index]) if is_complex else value(reference[index])
                y = _modulus(prediction[index]) if is_complex else value(prediction[index])
                if multiplies:
                    y = _product(y, times)
                if divides:
                    y = y / over
                if masked:  # a sample that equals the origin on both sides adds nothing
                    x, y = either(mask[index], x, origin), either(mask[index], y, origin)
                if is_bytes:  # summed as they are, and moved to the origin below
                    size, offset, error = value(larger(x, y) - smaller(x, y)), x, y
                else:
                    offset, error = _difference(x, origin), _difference(y, x)
                    size = abs(error)
                if is_complex:
                    size = _modulus(_difference(np.complex128(prediction[index]), reference[index]))
                    if masked:
                        size = either(mask[index], size, 0.0)
                squares = work(squares + work(size) * work(size))
                if full:
                    absolutes, errors = work(absolutes + work(size)), work(errors + work(error))
                    offsets = work(offsets + work(offset))
                    spread = work(spread + work(offset) * work(offset))
                    comoment = work(comoment + work(offset) * work(error))
                    worst, low, high = larger(worst, size), smaller(low, x), larger(high, x)
            if is_bytes and full:
                errors = work(errors - offsets)
                comoment = work(comoment - spread - work(origin) * errors)
                spread = work(spread - work(origin) * (2 * offsets - reference.size * work(origin)))
                offsets = work(offsets - reference.size * work(origin))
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
    return compile_kernel(
        sum_moments,
        array_type(reference_type),
        array_type(prediction_type),
        mask_type,
        numba.float64,
        numba.float64,
    )
