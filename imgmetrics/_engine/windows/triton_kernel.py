"""SSIM under a 2-D window as a Triton kernel, by the steps of `plain_scores`.

Each lane walks down a column. For every row of its open windows it keeps, in registers, the moments of the
sum s and the difference d of the sides. Each is taken about a sample of the window, to keep float32 precise.
"""

from typing import Any

import torch
import triton
import triton.language as tl

from imgmetrics._core.arrays import Array
from imgmetrics._engine.triton_launch import formula, loadable, on_device_of
from imgmetrics._engine.windows import scores as window_scores

LANES, _ROWS, _MOST_AT_ONCE = 128, 96, 4
_SINGLE_GAINS = 1e-12, 1e12  # within which float32 holds the squares
similarity_loss = formula(window_scores.similarity_loss)
structure_loss = formula(window_scores.structure_loss)


@triton.jit
def _exact_sum(first: tl.tensor, second: tl.tensor) -> tl.tuple:
    """Return the rounded sum, and what rounding took from it."""
    total = first + second
    kept = total - first
    return total, (first - (total - kept)) + (second - kept)


@triton.jit
def _along_row(
    x_at: tl.tensor, y_at: tl.tensor, taps: tl.constexpr, channels: tl.constexpr, real: tl.constexpr
) -> tl.tuple:
    """For s and then d: the centre sample, the mean less that, and the variance."""
    half: tl.constexpr = len(taps) // 2
    x, y = tl.load(x_at + half * channels).to(real), tl.load(y_at + half * channels).to(real)
    s_mean = tl.zeros_like(x)
    d_mean, ss, dd = s_mean, s_mean, s_mean
    for tap in tl.static_range(half):  # the window is symmetric
        p = tl.load(x_at + tap * channels).to(real) - x
        q = tl.load(y_at + tap * channels).to(real) - y
        u = tl.load(x_at + (2 * half - tap) * channels).to(real) - x
        v = tl.load(y_at + (2 * half - tap) * channels).to(real) - y
        s_mean, d_mean = s_mean + taps[tap] * ((p + q) + (u + v)), d_mean + taps[tap] * ((p - q) + (u - v))
        ss += taps[tap] * ((p + q) * (p + q) + (u + v) * (u + v))
        dd += taps[tap] * ((p - q) * (p - q) + (u - v) * (u - v))
    s, s_rest = _exact_sum(x, y)
    d, d_rest = _exact_sum(x, -y)
    return s, s_rest + s_mean, ss - s_mean * s_mean, d, d_rest + d_mean, dd - d_mean * d_mean


@triton.jit
def _down_column(rows: tl.tuple, first: tl.constexpr, part: tl.constexpr, taps: tl.constexpr) -> tl.tuple:
    """Return the mean and variance of s or d in the window from row `first`, by the law of total variance.

    The middle row lies in all the windows of these rows. With it as their one origin, they share most steps.
    """
    origin = rows[len(rows) // 2][part]
    mean = tl.zeros_like(origin)
    square = mean
    for tap in tl.static_range(len(taps)):
        gap = (rows[first + tap][part] - origin) + rows[first + tap][part + 1]
        mean, square = mean + taps[tap] * gap, square + taps[tap] * (gap * gap + rows[first + tap][part + 2])
    return origin + mean, square - mean * mean


@triton.jit(do_not_specialize=["rows", "width"], do_not_specialize_on_alignment=["x_at", "y_at", "mask_at"])
def slide(
    x_at: tl.tensor,
    y_at: tl.tensor,
    mask_at: tl.tensor,
    totals_at: tl.tensor,
    rows: tl.tensor,
    width: tl.tensor,
    gain: tl.tensor,
    c1: tl.tensor,
    c2: tl.tensor,
    taps: tl.constexpr,
    channels: tl.constexpr,
    has_luminance: tl.constexpr,
    is_masked: tl.constexpr,
    real: tl.constexpr,
    lanes: tl.constexpr,
    run: tl.constexpr,
    at_once: tl.constexpr,
) -> None:
    size: tl.constexpr = len(taps)
    out_rows, out_width = rows - size + 1, width - (size - 1) * channels
    program, strips, runs = tl.program_id(0), tl.cdiv(out_width, lanes), tl.cdiv(out_rows, run)
    column, top = program % strips * lanes + tl.arange(0, lanes), program // strips % runs * run
    # Past the edge it reads the last row or column again, so that no load needs a mask.
    at = (program // (strips * runs)).to(tl.int64) * rows * width + tl.minimum(column, out_width - 1)
    x_at, y_at, mask_at = x_at + at, y_at + at, mask_at + at + size // 2 * channels
    # Summed in float32 down a whole column, equal losses would all round the same way.
    windows, losses, zero = (
        tl.zeros([lanes], tl.int32),
        tl.zeros([lanes], tl.float64),
        tl.zeros([lanes], real),
    )
    kept = ()  # type: tl.tuple
    for _ in tl.static_range(size - 1):
        kept = kept + ((zero, zero, zero, zero, zero, zero),)  # noqa: RUF005
    # The first steps only fill the windows. Written out before the loop, they take minutes to compile.
    for first in range(top - tl.cdiv(size - 1, at_once) * at_once, tl.minimum(top + run, out_rows), at_once):
        open_rows, latest = kept, zero
        for row in tl.static_range(at_once):
            start = tl.minimum(tl.maximum(first + size - 1 + row, 0), rows - 1) * width
            open_rows = open_rows + (_along_row(x_at + start, y_at + start, taps, channels, real),)  # noqa: RUF005
        for row in tl.static_range(at_once):
            s, s_variance = _down_column(open_rows, row, 0, taps)
            d, d_variance = _down_column(open_rows, row, 3, taps)
            s_variance, d_variance = s_variance * gain * gain, d_variance * gain * gain
            if has_luminance:
                loss = similarity_loss(s * gain, d * gain, s_variance, d_variance, c1, c2)
            else:
                loss = structure_loss(s_variance, d_variance, c2)
            counts = (column < out_width) & (first >= top) & (first + row < out_rows) & (loss == loss)
            if is_masked:
                counts = counts & (tl.load(mask_at + (first + row + size // 2) * width, counts, 0) != 0)
            windows, latest = windows + counts.to(tl.int32), latest + tl.where(counts, loss, 0.0)
        kept = open_rows[at_once:]
        losses += latest.to(tl.float64)
    count = tl.sum(windows).to(tl.float64)
    tl.store(totals_at + program, count)
    tl.store(totals_at + tl.num_programs(0) + program, count - 2 * tl.sum(losses))


def totals_of(
    x: Any,
    y: Any,
    mask: Any,
    taps: tuple[float, ...],
    has_luminance: bool,
    constants: tuple[float, float, float],
) -> Array:
    """Count and sum the scores of each item of (stack, rows, columns, channels)."""
    (stack, rows, columns, channels), overlap = x.shape, len(taps) - 1
    programs = -((overlap - rows) // _ROWS) * -((overlap - columns) * channels // LANES)
    totals = torch.empty((2, stack, programs), dtype=torch.float64, device=x.device)
    x, y = loadable(x), loadable(y)
    is_single = _SINGLE_GAINS[0] < constants[0] < _SINGLE_GAINS[1] and all(
        side.element_size() <= (4 if side.is_floating_point() else 2) for side in (x, y)
    )
    with on_device_of(x):
        slide[stack * programs,](
            *(x, y, x if mask is None else loadable(mask), totals, rows, columns * channels, *constants),
            *(taps, channels, has_luminance, mask is not None, tl.float32 if is_single else tl.float64),
            *(LANES, _ROWS, min(_MOST_AT_ONCE, overlap // 2)),
        )
    found: Array = totals.cpu().numpy().sum(axis=2)
    return found
