"""The per-pixel formulas of GMSD and HaarPSI, on padded planes of (rows, columns, 1)."""

import functools
from typing import Any

import numpy as np

from imgmetrics.core.arrays import Array
from imgmetrics.core.jit import Kernel, array_type, compile_kernel, inlined

HAAR_WIDTH = 8
_PLANE, _OUTPUT = array_type(np.float64, 2), array_type(np.float64, 2, readonly=False)


@inlined
def _squared_gradient(plane: Any, row: int, column: int) -> Any:
    """Apply Prewitt's operator, without its factor of 1/3."""
    falling = plane[row, column] - plane[row + 2, column + 2]
    rising = plane[row, column + 2] - plane[row + 2, column]
    down = falling + rising + (plane[row, column + 1] - plane[row + 2, column + 1])
    across = falling - rising + (plane[row + 1, column] - plane[row + 1, column + 2])
    return down * down + across * across


@functools.cache
def _gradient_kernel() -> Kernel:
    def compare_gradients(x: Any, y: Any, similarity: Any) -> None:
        for row in range(similarity.shape[0]):
            for column in range(similarity.shape[1]):
                first, second = _squared_gradient(x, row, column), _squared_gradient(y, row, column)
                similarity[row, column] = (2 * np.sqrt(first * second) + 9 * 170) / (first + second + 9 * 170)

    return compile_kernel(compare_gradients, _PLANE, _PLANE, _OUTPUT, allocates=False)


def gradient_similarity(x: Array, y: Array) -> Array:
    similarity = np.empty((x.shape[0] - 2, x.shape[1] - 2))
    _gradient_kernel()(x[..., 0], y[..., 0], similarity)
    return similarity


@inlined
def _responses(boxes: Any, row: int, column: int, half: int) -> Any:
    """Give the sizes of both Haar responses, from the sums of boxes that are `half` wide."""
    top, left = row + (HAAR_WIDTH // 2 - half), column + (HAAR_WIDTH // 2 - half)
    bottom, right = row + HAAR_WIDTH // 2, column + HAAR_WIDTH // 2
    falling, rising = boxes[top, left] - boxes[bottom, right], boxes[top, right] - boxes[bottom, left]
    return abs(falling + rising) * (0.5 / half), abs(falling - rising) * (0.5 / half)


@inlined
def _twice_similar(first: float, second: float, third: float, fourth: float) -> float:
    """Add the similarities of two pairs, with one division."""
    one, other = first * first + second * second + 30, third * third + fourth * fourth + 30
    return ((2 * first * second + 30) * other + (2 * third * fourth + 30) * one) / (one * other)


@inlined
def _box(plane: Any, row: int, column: int, half: int) -> Any:
    return (
        plane[row, column]
        + plane[row, column + half]
        + plane[row + half, column]
        + plane[row + half, column + half]
    )


@inlined
def _sum_boxes(plane: Any, half: int, boxes: Any) -> None:
    for row in range(boxes.shape[0]):
        for column in range(boxes.shape[1]):
            boxes[row, column] = _box(plane, row, column, half)


@functools.cache
def _haar_kernel() -> Kernel:
    def compare_wavelets(x: Any, y: Any, similarities: Any, weights: Any) -> None:
        rows, columns = x.shape
        x2, y2 = np.empty((rows - 1, columns - 1)), np.empty((rows - 1, columns - 1))
        x4, y4 = np.empty((rows - 3, columns - 3)), np.empty((rows - 3, columns - 3))
        for plane, twos, fours in ((x, x2, x4), (y, y2, y4)):
            _sum_boxes(plane, 1, twos)
            _sum_boxes(twos, 2, fours)
        for row in range(similarities.shape[1]):
            for column in range(similarities.shape[2]):
                a, b = _responses(x, row, column, 1), _responses(y, row, column, 1)
                c, d = _responses(x2, row, column, 2), _responses(y2, row, column, 2)
                similarities[0, row, column] = _twice_similar(a[0], b[0], c[0], d[0])
                similarities[1, row, column] = _twice_similar(a[1], b[1], c[1], d[1])
            for column in range(similarities.shape[2]):
                a, b = _responses(x4, row, column, 4), _responses(y4, row, column, 4)
                # The larger of two, written so that a NaN stays.
                weights[0, row, column] = (a[0] + b[0] + abs(a[0] - b[0])) / 2
                weights[1, row, column] = (a[1] + b[1] + abs(a[1] - b[1])) / 2

    maps = array_type(np.float64, 3, readonly=False)
    return compile_kernel(compare_wavelets, _PLANE, _PLANE, maps, maps)


@functools.cache
def _chroma_kernel() -> Kernel:
    def compare_chroma(x_i: Any, y_i: Any, x_q: Any, y_q: Any, similarity: Any) -> None:
        for row in range(similarity.shape[0]):
            for column in range(similarity.shape[1]):
                top, left = row + HAAR_WIDTH // 2 - 1, column + HAAR_WIDTH // 2 - 1
                similarity[row, column] = _twice_similar(
                    abs(_box(x_i, top, left, 1)) / 4,
                    abs(_box(y_i, top, left, 1)) / 4,
                    abs(_box(x_q, top, left, 1)) / 4,
                    abs(_box(y_q, top, left, 1)) / 4,
                )

    return compile_kernel(compare_chroma, *[_PLANE] * 4, _OUTPUT, allocates=False)


def haar_maps(x: list[Array], y: list[Array]) -> tuple[Array, Array]:
    """Give twice the similarity, and its weight, for each orientation and then for any chroma planes."""
    inner = (size - HAAR_WIDTH + 1 for size in x[0].shape[:2])
    similarities, weights = np.empty((2, 2 + (len(x) > 1), *inner))
    planes = [plane[..., 0] for pair in zip(x, y, strict=True) for plane in pair]
    _haar_kernel()(*planes[:2], similarities, weights)
    if len(x) > 1:
        _chroma_kernel()(*planes[2:], similarities[2])
        np.mean(weights[:2], axis=0, out=weights[2])
    return similarities, weights
