"""Bring a block to the form that kernels take: flat, contiguous, and of a type that numba knows."""

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._engine import backend

KERNEL_TYPES = frozenset(np.dtype(code) for code in "?bBhHiIlLqQfdFD")
_STAND_INS = {"e": "f", "g": "d", "G": "D"}

_GATHER_MIN_SAMPLES = 1 << 16  # below this NumPy's copy costs too little to compile a kernel for
_WIDEN_MIN_SAMPLES = 1 << 10
_LONG_RUN_BYTES = 64  # NumPy copies runs this long at memory speed
_MAX_CHANNELS, _MAX_FIXED_STEP = 4, 8


def is_kernel_ready(array: Array) -> bool:
    return array.dtype in KERNEL_TYPES and array.flags.aligned


def flatten(block: Array) -> Array:
    """List a block's samples in C order. Contiguous blocks of a native type are not copied."""
    if not block.flags.c_contiguous and block.size >= _GATHER_MIN_SAMPLES and backend.is_compiled():
        block = _gathered(block)
    if not is_kernel_ready(block):
        return _in_kernel_type(block)
    return block.ravel()


def _in_kernel_type(block: Array) -> Array:
    is_large_half = block.dtype == np.float16 and block.flags.aligned and block.size >= _WIDEN_MIN_SAMPLES
    if is_large_half and backend.is_compiled():
        from imgmetrics._engine import copy_kernels

        if widen := backend.kernel(copy_kernels.widening):
            values = np.empty(block.size, np.float32)
            widen(block.ravel().view(np.uint16), values)
            return values
    return block.astype(_STAND_INS.get(block.dtype.char, block.dtype.char), order="C").ravel()


def _gathered(block: Array) -> Array:
    """Pack a block with short runs (a channel, every other pixel, a repeated mask), where NumPy is slow."""
    itemsize = block.itemsize
    if itemsize > 8 or not block.flags.aligned or any(stride % itemsize for stride in block.strides):
        return block
    axes = _merged_axes(block)
    length, step = axes[-1]
    if step == 1 and length * itemsize >= _LONG_RUN_BYTES:
        return block
    channels, channel_step = axes.pop() if length <= _MAX_CHANNELS else (1, 0)
    pixels, pixel_step = axes.pop()
    row_starts = np.zeros(1, np.intp)
    for length, step in axes:
        row_starts = np.add.outer(row_starts, np.arange(length) * step).ravel()
    # Small steps are compiled in, for vector shuffles. Larger ones vary with the image's size.
    by_pixel, by_channel = (
        step if abs(step) <= _MAX_FIXED_STEP else None for step in (pixel_step, channel_step)
    )
    bits = block.view(f"u{itemsize}")
    from imgmetrics._engine import copy_kernels

    kernel = backend.kernel(copy_kernels.gathered, bits.dtype, channels, by_pixel, by_channel)
    if kernel is None:
        return block
    packed = np.empty((row_starts.size, pixels * channels), bits.dtype)
    kernel(bits[(0,) * (bits.ndim - 1)][:1], row_starts, pixel_step, channel_step, packed)
    return packed.view(block.dtype)


def _merged_axes(block: Array) -> list[tuple[int, int]]:
    """Return (length, step in items) for each axis, joining neighbours that step as one."""
    axes: list[tuple[int, int]] = []
    for length, stride in zip(block.shape, block.strides, strict=True):
        step = stride // block.itemsize
        if axes and axes[-1][1] == length * step:
            axes[-1] = (axes[-1][0] * length, step)
        elif length > 1:
            axes.append((length, step))
    return axes


def with_gaps_as_nan(block: Array) -> Array:
    """Return real values, in which what a masked array hides is missing."""
    if block.dtype.kind == "c":
        block = np.abs(block.astype(np.complex128))
    if type(block) is np.ndarray:
        return block
    return np.ma.filled(block.astype(np.float64), np.nan) if np.ma.is_masked(block) else np.asarray(block)
