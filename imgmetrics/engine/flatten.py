"""Bring a block to the form that kernels take: flat, contiguous, and of a type that numba knows."""

import numpy as np

from imgmetrics.core.arrays import Array

_KERNEL_TYPES = frozenset(np.dtype(code) for code in "?bBhHiIlLqQfdFD")
_STAND_INS = {"e": "f", "g": "d", "G": "D"}

_GATHER_MIN_SAMPLES = 1 << 16  # below this NumPy's copy costs too little to compile a kernel for
_LONG_RUN_BYTES = 64  # NumPy copies runs this long at memory speed
_MAX_CHANNELS = 4


def is_kernel_ready(array: Array) -> bool:
    return array.dtype in _KERNEL_TYPES and array.flags.aligned


def flatten(block: Array) -> Array:
    """List a block's samples in C order. Contiguous blocks of a native type are not copied."""
    if not block.flags.c_contiguous and block.size >= _GATHER_MIN_SAMPLES:
        block = _gathered(block)
    if not is_kernel_ready(block):
        block = block.astype(_STAND_INS.get(block.dtype.char, block.dtype.char), order="C")
    return block.ravel()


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

    from imgmetrics.engine.gather_kernel import gather

    bits = block.view(f"u{itemsize}")
    return gather(bits, row_starts, pixels, pixel_step, channels, channel_step).view(block.dtype)


def _merged_axes(block: Array) -> list[tuple[int, int]]:
    """Give (length, step in items) for each axis, joining neighbours that step as one."""
    axes: list[tuple[int, int]] = []
    for length, stride in zip(block.shape, block.strides, strict=True):
        step = stride // block.itemsize
        if axes and axes[-1][1] == length * step:
            axes[-1] = (axes[-1][0] * length, step)
        elif length > 1:
            axes.append((length, step))
    return axes
