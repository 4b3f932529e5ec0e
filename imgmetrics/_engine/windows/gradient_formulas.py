"""The formulas of GMSD and HaarPSI at one pixel. The plain definitions and the kernels both use these."""

from typing import Any

import numpy as np

HAAR_WIDTH = 8


def _squared_gradient(plane: Any, row: int, column: int) -> Any:
    """Apply Prewitt's operator, without its factor of 1/3."""
    falling = plane[row, column] - plane[row + 2, column + 2]
    rising = plane[row, column + 2] - plane[row + 2, column]
    down = falling + rising + (plane[row, column + 1] - plane[row + 2, column + 1])
    across = falling - rising + (plane[row + 1, column] - plane[row + 1, column + 2])
    return down * down + across * across


def gradient_similarity_at(x: Any, y: Any, row: int, column: int) -> Any:
    first, second = _squared_gradient(x, row, column), _squared_gradient(y, row, column)
    return (2 * np.sqrt(first * second) + 9 * 170) / (first + second + 9 * 170)


def _responses(boxes: Any, row: int, column: int, half: int) -> Any:
    """Return the sizes of both Haar responses, from the sums of boxes that are `half` wide."""
    top, left = row + (HAAR_WIDTH // 2 - half), column + (HAAR_WIDTH // 2 - half)
    bottom, right = row + HAAR_WIDTH // 2, column + HAAR_WIDTH // 2
    falling, rising = boxes[top, left] - boxes[bottom, right], boxes[top, right] - boxes[bottom, left]
    return abs(falling + rising) * (0.5 / half), abs(falling - rising) * (0.5 / half)


def _twice_similar(first: float, second: float, third: float, fourth: float) -> float:
    """Add the similarities of two pairs, with one division."""
    one, other = first * first + second * second + 30, third * third + fourth * fourth + 30
    return ((2 * first * second + 30) * other + (2 * third * fourth + 30) * one) / (one * other)


def box_at(plane: Any, row: int, column: int, half: int) -> Any:
    return (
        plane[row, column]
        + plane[row, column + half]
        + plane[row + half, column]
        + plane[row + half, column + half]
    )


def haar_similarities_at(x: Any, y: Any, x2: Any, y2: Any, row: int, column: int) -> Any:
    """Return twice the similarity in each orientation. `x2` and `y2` are the sums of 2 × 2 boxes."""
    a, b = _responses(x, row, column, 1), _responses(y, row, column, 1)
    c, d = _responses(x2, row, column, 2), _responses(y2, row, column, 2)
    return _twice_similar(a[0], b[0], c[0], d[0]), _twice_similar(a[1], b[1], c[1], d[1])


def haar_weights_at(x4: Any, y4: Any, row: int, column: int) -> Any:
    a, b = _responses(x4, row, column, 4), _responses(y4, row, column, 4)
    # The larger of two, written so that a NaN stays.
    return (a[0] + b[0] + abs(a[0] - b[0])) / 2, (a[1] + b[1] + abs(a[1] - b[1])) / 2


def chroma_similarity_at(x_i: Any, y_i: Any, x_q: Any, y_q: Any, row: int, column: int) -> Any:
    top, left = row + HAAR_WIDTH // 2 - 1, column + HAAR_WIDTH // 2 - 1
    return _twice_similar(
        abs(box_at(x_i, top, left, 1)) / 4,
        abs(box_at(y_i, top, left, 1)) / 4,
        abs(box_at(x_q, top, left, 1)) / 4,
        abs(box_at(y_q, top, left, 1)) / 4,
    )


GRADIENT_FORMULAS = (
    _squared_gradient,
    gradient_similarity_at,
    _responses,
    _twice_similar,
    box_at,
    haar_similarities_at,
    haar_weights_at,
    chroma_similarity_at,
)
