"""The fused loops that read a block once and give the moments of each row or label."""

from typing import Any

import numba
import numpy as np

from imgmetrics._core.conversion import Steps, converted
from imgmetrics._engine.backend import Kernel
from imgmetrics._engine.intrinsics import VECTOR_BYTES, either, larger, smaller, squared_distance
from imgmetrics._engine.jit import array_type, compile_kernel, conversion_in, helper, inlined
from imgmetrics._engine.moments.sums import (
    ABSOLUTE_SUM,
    COMOMENT,
    ERROR_SUM,
    M2,
    MAX_ERROR,
    MAXIMUM,
    MINIMUM,
    NO_MOMENTS,
    OFFSET_SUM,
    ORIGIN,
    SAMPLES,
    SQUARED_SUM,
    Moments,
    merge_moments,
)

helper(fastmath=False)(merge_moments)


def _difference(first: Any, second: Any) -> Any:
    return first - second


def _modulus(value: Any) -> Any:
    value = np.complex128(value)
    return np.sqrt(value.real * value.real + value.imag * value.imag)


# Compiled strictly: if `sum + (y - x)` were reordered, a large offset would swamp the difference.
helper(fastmath=False)(_difference)
helper(fastmath=False)(_modulus)


@inlined
def _store(moments: Any, row: Any) -> None:
    row[SAMPLES], row[SQUARED_SUM], row[ABSOLUTE_SUM] = (
        moments.samples,
        moments.squared_sum,
        moments.absolute_sum,
    )
    row[ERROR_SUM], row[MAX_ERROR] = moments.error_sum, moments.max_error
    row[ORIGIN], row[OFFSET_SUM], row[M2], row[COMOMENT] = (
        moments.origin,
        moments.offset_sum,
        moments.m2,
        moments.comoment,
    )
    row[MINIMUM], row[MAXIMUM] = moments.minimum, moments.maximum


def _compiled(
    function: Kernel, x: np.dtype[Any], y: np.dtype[Any], masked: bool, labels: Any = None
) -> Kernel:
    mask_type = array_type(np.bool_) if masked else numba.none
    label_type = numba.none if labels is None else array_type(labels)
    arrays = (array_type(x), array_type(y), mask_type, label_type)
    return compile_kernel(
        function,
        *arrays,
        array_type(np.float64, 2),
        array_type(np.float64, 2, readonly=False),
        allocates=False,
    )


def by_row(
    reference_type: np.dtype[Any],
    prediction_type: np.dtype[Any],
    masked: bool,
    steps: tuple[Steps, Steps],
    full: bool,
) -> Kernel:
    """Compile the loop for equal runs of samples. Unless `full`, it only counts and sums the squares."""
    x_steps, y_steps = steps
    is_complex = "c" in (reference_type.kind, prediction_type.kind)
    # Products of bytes are exact in int32 for a chunk, and processors have instructions just for them.
    is_bytes = reference_type == prediction_type == np.uint8 and not any(x_steps + y_steps)
    work = np.int32 if is_bytes else np.float64
    value: Any = np.uint8 if is_bytes else np.float64
    chunk = 16384 if is_bytes else 4096

    def sum_rows(references: Any, predictions: Any, masks: Any, _: Any, numbers: Any, table: Any) -> None:
        x_conversion, y_conversion = conversion_in(numbers[0]), conversion_in(numbers[1])
        length = references.size // len(table)
        for row in range(len(table)):
            total = NO_MOMENTS
            for start in range(row * length, (row + 1) * length, chunk):
                stop = min(start + chunk, (row + 1) * length)
                reference, prediction = references[start:stop], predictions[start:stop]
                samples, first = reference.size, 0
                if masked:
                    mask, kept = masks[start:stop], np.int32(0)
                    for index in range(mask.size):
                        kept = np.int32(kept + mask[index])
                    if kept == 0:
                        continue
                    samples = np.intp(kept)
                    while not mask[first]:
                        first += 1
                origin = _modulus(reference[first]) if is_complex else value(reference[first])
                if not is_bytes:
                    origin = converted(origin, x_conversion, x_steps)
                low = high = origin
                squares = absolutes = errors = offsets = m2 = comoment = work(0)
                worst = value(0)
                if is_bytes and not (masked or full):  # the loop below then takes only the last few
                    vectors = reference.size // VECTOR_BYTES
                    squares, done = squared_distance(reference, prediction, vectors), vectors * VECTOR_BYTES
                    reference, prediction = reference[done:], prediction[done:]
                for index in range(reference.size):
                    x = _modulus(reference[index]) if is_complex else value(reference[index])
                    y = _modulus(prediction[index]) if is_complex else value(prediction[index])
                    if not is_bytes:
                        x, y = converted(x, x_conversion, x_steps), converted(y, y_conversion, y_steps)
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
                        m2 = work(m2 + work(offset) * work(offset))
                        comoment = work(comoment + work(offset) * work(error))
                        worst, low, high = larger(worst, size), smaller(low, x), larger(high, x)
                if is_bytes and full:
                    errors = work(errors - offsets)
                    comoment = work(comoment - m2 - work(origin) * errors)
                    m2 = work(m2 - work(origin) * (2 * offsets - reference.size * work(origin)))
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
                    max(m2 - mean_offset * offsets, 0.0),
                    comoment - mean_offset * errors,
                    float(low),
                    float(high),
                    0,
                    0,
                )
                total = merge_moments(total, moments)
            _store(total, table[row])

    return _compiled(sum_rows, reference_type, prediction_type, masked)


def by_label(
    reference_type: np.dtype[Any],
    prediction_type: np.dtype[Any],
    masked: bool,
    steps: tuple[Steps, Steps],
    label_type: np.dtype[Any],
) -> Kernel:
    """Compile the loop for real samples that each have the index of a label."""
    x_steps, y_steps = steps

    def sum_labels(
        references: Any, predictions: Any, masks: Any, labels: Any, numbers: Any, table: Any
    ) -> None:
        x_conversion, y_conversion = conversion_in(numbers[0]), conversion_in(numbers[1])

        # Until the end, m2 and the comoment are about the origin.
        def add_run(row: Any, start: int, length: int) -> None:
            if table[row, SAMPLES] == 0:
                first = start
                while masked and first < start + length - 1 and not masks[first]:
                    first += 1
                value = converted(np.float64(references[first]), x_conversion, x_steps)
                table[row, ORIGIN] = table[row, MINIMUM] = table[row, MAXIMUM] = value
            origin, worst, low, high = (
                table[row, ORIGIN],
                table[row, MAX_ERROR],
                table[row, MINIMUM],
                table[row, MAXIMUM],
            )
            samples = squares = absolutes = errors = offsets = m2 = comoment = 0.0
            for place in range(length):
                index = np.uintp(start + place)
                x = converted(np.float64(references[index]), x_conversion, x_steps)
                y = converted(np.float64(predictions[index]), y_conversion, y_steps)
                offset, error = _difference(x, origin), _difference(y, x)
                if masked:
                    counts = masks[index]
                    x, offset, error = (
                        either(counts, x, origin),
                        either(counts, offset, 0.0),
                        either(counts, error, 0.0),
                    )
                samples += either(masks[index], 1.0, 0.0) if masked else 1.0
                squares, absolutes, errors = squares + error * error, absolutes + abs(error), errors + error
                offsets, m2, comoment = offsets + offset, m2 + offset * offset, comoment + offset * error
                worst, low, high = larger(worst, abs(error)), smaller(low, x), larger(high, x)
            table[row, SAMPLES] += samples
            table[row, SQUARED_SUM] += squares
            table[row, ABSOLUTE_SUM] += absolutes
            table[row, ERROR_SUM] += errors
            table[row, OFFSET_SUM] += offsets
            table[row, M2] += m2
            table[row, COMOMENT] += comoment
            table[row, MAX_ERROR], table[row, MINIMUM], table[row, MAXIMUM] = worst, low, high

        table[:] = 0
        start = 0
        while start < references.size:
            # Labels mostly come in runs, whose sums stay in registers.
            label, stop = labels[np.uintp(start)], start + 1
            while stop < references.size and labels[np.uintp(stop)] == label:
                stop += 1
            if stop == start + 1:  # compiled apart, without the cost of entering a loop
                add_run(np.uintp(label), start, 1)
            else:
                add_run(np.uintp(label), start, stop - start)
            start = stop
        for row in range(len(table)):
            mean_offset = table[row, OFFSET_SUM] / max(table[row, SAMPLES], 1.0)
            table[row, M2] = max(table[row, M2] - mean_offset * table[row, OFFSET_SUM], 0.0)
            table[row, COMOMENT] -= mean_offset * table[row, ERROR_SUM]

    return _compiled(sum_labels, reference_type, prediction_type, masked, label_type)


def of_parts() -> Kernel:
    """Compile the loop that merges the moments of the parts of each row."""

    def merge_parts(parts: Any, table: Any) -> None:
        for row in range(len(table)):
            total = NO_MOMENTS
            for index in range(parts.shape[2]):
                sums = parts[:, row, index]
                part = Moments(
                    np.intp(sums[SAMPLES]),
                    sums[SQUARED_SUM],
                    sums[ABSOLUTE_SUM],
                    sums[ERROR_SUM],
                    sums[MAX_ERROR],
                    sums[ORIGIN],
                    sums[OFFSET_SUM],
                    sums[M2],
                    sums[COMOMENT],
                    sums[MINIMUM],
                    sums[MAXIMUM],
                    0,
                    0,
                )
                total = merge_moments(total, part)
            _store(total, table[row])

    arrays = array_type(np.float64, 3), array_type(np.float64, 2, readonly=False)
    return compile_kernel(merge_parts, *arrays, allocates=False)
