"""The one pass of `plain_moments` as a Triton kernel. Each program sums a part of a row, in float64."""

from typing import Any

import torch
import triton
import triton.language as tl

from imgmetrics._core.arrays import Array
from imgmetrics._engine.triton_launch import loadable, on_device_of

LANES = 256
_PROGRAMS, _FEWEST_STEPS = 1024, 8  # enough to fill a large GPU, and few enough for the host to merge
_SUMS = 11


@triton.jit(do_not_specialize=["parts"])
def sum_parts(
    x_at: tl.tensor,
    y_at: tl.tensor,
    mask_at: tl.tensor,
    table_at: tl.tensor,
    length: tl.tensor,
    parts: tl.tensor,
    part_length: tl.tensor,
    is_masked: tl.constexpr,
    lanes: tl.constexpr,
) -> None:
    program, lane = tl.program_id(0), tl.arange(0, lanes)
    row_start, first = (program // parts).to(tl.int64) * length, program % parts * part_length
    samples = tl.zeros([lanes], tl.float64)
    squares, absolutes, errors, worst, offsets, m2, comoment = (
        samples,
        samples,
        samples,
        samples,
        samples,
        samples,
        samples,
    )
    low, high = samples + float("inf"), samples - float("inf")
    origin = tl.load(x_at + row_start + first).to(tl.float64)
    has_origin = first < 0
    for start in range(first, tl.minimum(first + part_length, length), lanes):
        counts, at = start + lane < length, row_start + start + lane
        x = tl.load(x_at + at, counts, 0).to(tl.float64)
        y = tl.load(y_at + at, counts, 0).to(tl.float64)
        if is_masked:
            counts = counts & (tl.load(mask_at + at, counts, 0) != 0)
            if not has_origin:  # it must be a sample that counts
                lowest = tl.min(tl.where(counts, x, float("inf")))
                has_origin = lowest < float("inf")
                origin = tl.where(has_origin, lowest, 0.0)
        offset, error = tl.where(counts, x - origin, 0.0), tl.where(counts, y - x, 0.0)
        samples += counts.to(tl.float64)
        squares += error * error
        absolutes += tl.abs(error)
        errors += error
        offsets += offset
        m2 += offset * offset
        comoment += offset * error
        worst = tl.maximum(worst, tl.abs(error))
        low, high = tl.where(counts, tl.minimum(low, x), low), tl.where(counts, tl.maximum(high, x), high)
    count, offset_sum, error_sum = tl.sum(samples), tl.sum(offsets), tl.sum(errors)
    mean_offset = offset_sum / tl.maximum(count, 1.0)
    # In the order of the fields of `Moments`.
    field, stride = table_at + program, tl.num_programs(0)
    tl.store(field, count)
    tl.store(field + stride, tl.sum(squares))
    tl.store(field + 2 * stride, tl.sum(absolutes))
    tl.store(field + 3 * stride, error_sum)
    tl.store(field + 4 * stride, tl.max(worst))
    tl.store(field + 5 * stride, origin)
    tl.store(field + 6 * stride, offset_sum)
    tl.store(field + 7 * stride, tl.maximum(tl.sum(m2) - mean_offset * offset_sum, 0.0))
    tl.store(field + 8 * stride, tl.sum(comoment) - mean_offset * error_sum)
    tl.store(field + 9 * stride, tl.min(low))
    tl.store(field + 10 * stride, tl.max(high))


def moments_of_parts(x: Any, y: Any, mask: Any) -> Array:
    """Return (sums, rows, parts) for tensors of (rows, samples)."""
    rows, length = x.shape
    part_length = LANES * max(_FEWEST_STEPS, -(-length // (LANES * max(1, _PROGRAMS // rows))))
    parts = -(-length // part_length)
    table = torch.empty((_SUMS, rows, parts), dtype=torch.float64, device=x.device)
    x, y = loadable(x), loadable(y)
    with on_device_of(x):
        sum_parts[rows * parts,](
            x,
            y,
            x if mask is None else loadable(mask),
            table,
            length,
            parts,
            part_length,
            mask is not None,
            LANES,
        )
    found: Array = table.cpu().numpy()
    return found
