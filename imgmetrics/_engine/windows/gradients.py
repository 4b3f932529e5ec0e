"""The maps of GMSD and HaarPSI, from padded planes of (rows, columns, 1)."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._engine import backend
from imgmetrics._engine.windows.gradient_formulas import (
    HAAR_WIDTH,
    box_at,
    chroma_similarity_at,
    gradient_similarity_at,
    haar_similarities_at,
    haar_weights_at,
)


class _AllPixels(NamedTuple):
    """Lets a formula for one pixel run on all at once: indexing it by an offset gives a shifted plane."""

    plane: Array
    shape: Sequence[int]

    def __getitem__(self, offset: Any) -> Any:
        row, column = offset
        return self.plane[row : row + self.shape[0], column : column + self.shape[1]]


def gradient_similarity(x: Array, y: Array) -> Array:
    planes, similarity = (x[..., 0], y[..., 0]), np.empty((x.shape[0] - 2, x.shape[1] - 2))
    if backend.is_compiled():
        from imgmetrics._engine.windows.gradient_kernel import gradients

        if kernel := backend.kernel(gradients):
            kernel(*planes, similarity)
            return similarity
    first, second = (_AllPixels(plane, similarity.shape) for plane in planes)
    return np.asarray(gradient_similarity_at(first, second, 0, 0))


def haar_maps(x: list[Array], y: list[Array]) -> tuple[Array, Array]:
    """Return twice the similarity, and its weight, for each orientation and then for any chroma planes."""
    inner = [size - HAAR_WIDTH + 1 for size in x[0].shape[:2]]
    similarities, weights = np.empty((2, 2 + (len(x) > 1), *inner))
    planes = [plane[..., 0] for pair in zip(x, y, strict=True) for plane in pair]
    _compare_wavelets(planes[:2], similarities, weights)
    if len(x) > 1:
        _compare_chroma(planes[2:], similarities[2])
        np.mean(weights[:2], axis=0, out=weights[2])
    return similarities, weights


def _compare_wavelets(planes: list[Array], similarities: Array, weights: Array) -> None:
    if backend.is_compiled():
        from imgmetrics._engine.windows.gradient_kernel import wavelets

        if kernel := backend.kernel(wavelets):
            kernel(*planes, similarities, weights)
            return
    twos = [_box_sums(plane, 1) for plane in planes]
    fours = [_box_sums(plane, 2) for plane in twos]
    x1, y1, x2, y2, x4, y4 = (_AllPixels(plane, weights.shape[1:]) for plane in (*planes, *twos, *fours))
    similarities[:2] = haar_similarities_at(x1, y1, x2, y2, 0, 0)
    weights[:2] = haar_weights_at(x4, y4, 0, 0)


def _compare_chroma(planes: list[Array], similarity: Array) -> None:
    if backend.is_compiled():
        from imgmetrics._engine.windows.gradient_kernel import chroma

        if kernel := backend.kernel(chroma):
            kernel(*planes, similarity)
            return
    x_i, y_i, x_q, y_q = (_AllPixels(plane, similarity.shape) for plane in planes)
    similarity[:] = chroma_similarity_at(x_i, y_i, x_q, y_q, 0, 0)


def _box_sums(plane: Array, half: int) -> Array:
    return np.asarray(box_at(_AllPixels(plane, [size - half for size in plane.shape]), 0, 0, half))
