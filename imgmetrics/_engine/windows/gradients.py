"""The maps of GMSD and HaarPSI, from padded planes of (rows, columns, 1)."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._engine import backend
from imgmetrics._engine.windows.scores import (
    HAAR_WIDTH,
    box_at,
    chroma_similarity_at,
    gradient_similarity_at,
    haar_similarities_at,
    haar_weights_at,
)


class _AllPixels(NamedTuple):
    """A plane whose item at (row, column) is the array of the samples that lie so far from each pixel."""

    plane: Array
    shape: Sequence[int]

    def __getitem__(self, offset: Any) -> Any:
        row, column = offset
        return self.plane[row : row + self.shape[0], column : column + self.shape[1]]


class _Kernels(NamedTuple):
    gradients: backend.Kernel | None = None
    wavelets: backend.Kernel | None = None
    chroma: backend.Kernel | None = None


def _kernels() -> _Kernels:
    if not backend.is_compiled():
        return _Kernels()
    from imgmetrics._engine.windows.gradient_kernel import chroma, gradients, wavelets

    return _Kernels(*map(backend.kernel, (gradients, wavelets, chroma)))


def gradient_similarity(x: Array, y: Array) -> Array:
    planes, similarity = (x[..., 0], y[..., 0]), np.empty((x.shape[0] - 2, x.shape[1] - 2))
    if kernel := _kernels().gradients:
        kernel(*planes, similarity)
        return similarity
    first, second = (_AllPixels(plane, similarity.shape) for plane in planes)
    return np.asarray(gradient_similarity_at(first, second, 0, 0))


def haar_maps(x: list[Array], y: list[Array]) -> tuple[Array, Array]:
    """Return twice the similarity, and its weight, for each orientation and then for any chroma planes."""
    inner = [size - HAAR_WIDTH + 1 for size in x[0].shape[:2]]
    similarities, weights = np.empty((2, 2 + (len(x) > 1), *inner))
    planes = [plane[..., 0] for pair in zip(x, y, strict=True) for plane in pair]
    if kernel := _kernels().wavelets:
        kernel(*planes[:2], similarities, weights)
    else:
        twos = [_box_sums(plane, 1) for plane in planes[:2]]
        x1, y1, x2, y2, x4, y4 = (
            _AllPixels(plane, inner) for plane in (*planes[:2], *twos, *(_box_sums(two, 2) for two in twos))
        )
        similarities[:2], weights[:2] = (
            haar_similarities_at(x1, y1, x2, y2, 0, 0),
            haar_weights_at(x4, y4, 0, 0),
        )
    if len(x) > 1:
        if kernel := _kernels().chroma:
            kernel(*planes[2:], similarities[2])
        else:
            x_i, y_i, x_q, y_q = (_AllPixels(plane, inner) for plane in planes[2:])
            similarities[2] = chroma_similarity_at(x_i, y_i, x_q, y_q, 0, 0)
        np.mean(weights[:2], axis=0, out=weights[2])
    return similarities, weights


def _box_sums(plane: Array, half: int) -> Array:
    return np.asarray(box_at(_AllPixels(plane, [size - half for size in plane.shape]), 0, 0, half))
