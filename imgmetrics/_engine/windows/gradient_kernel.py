"""The loops that apply the formulas of GMSD and HaarPSI to each pixel."""

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._engine.backend import Kernel
from imgmetrics._engine.jit import array_type, compile_kernel, inlined
from imgmetrics._engine.windows.gradient_formulas import (
    GRADIENT_FORMULAS,
    box_at,
    chroma_similarity_at,
    gradient_similarity_at,
    haar_similarities_at,
    haar_weights_at,
)

_PLANE, _OUTPUT = array_type(np.float64, 2), array_type(np.float64, 2, readonly=False)

for _formula in GRADIENT_FORMULAS:
    inlined(_formula)


def gradients() -> Kernel:
    def compare_gradients(x: Array, y: Array, similarity: Array) -> None:
        for row in range(similarity.shape[0]):
            for column in range(similarity.shape[1]):
                similarity[row, column] = gradient_similarity_at(x, y, row, column)

    return compile_kernel(compare_gradients, _PLANE, _PLANE, _OUTPUT, allocates=False)


@inlined
def _sum_boxes(plane: Array, half: int, boxes: Array) -> None:
    for row in range(boxes.shape[0]):
        for column in range(boxes.shape[1]):
            boxes[row, column] = box_at(plane, row, column, half)


def wavelets() -> Kernel:
    def compare_wavelets(x: Array, y: Array, similarities: Array, weights: Array) -> None:
        rows, columns = x.shape
        x2, y2 = np.empty((rows - 1, columns - 1)), np.empty((rows - 1, columns - 1))
        x4, y4 = np.empty((rows - 3, columns - 3)), np.empty((rows - 3, columns - 3))
        for plane, twos, fours in ((x, x2, x4), (y, y2, y4)):
            _sum_boxes(plane, 1, twos)
            _sum_boxes(twos, 2, fours)
        for row in range(similarities.shape[1]):
            for column in range(similarities.shape[2]):
                similarities[0, row, column], similarities[1, row, column] = haar_similarities_at(
                    x, y, x2, y2, row, column
                )
            for column in range(similarities.shape[2]):
                weights[0, row, column], weights[1, row, column] = haar_weights_at(x4, y4, row, column)

    maps = array_type(np.float64, 3, readonly=False)
    return compile_kernel(compare_wavelets, _PLANE, _PLANE, maps, maps)


def chroma() -> Kernel:
    def compare_chroma(x_i: Array, y_i: Array, x_q: Array, y_q: Array, similarity: Array) -> None:
        for row in range(similarity.shape[0]):
            for column in range(similarity.shape[1]):
                similarity[row, column] = chroma_similarity_at(x_i, y_i, x_q, y_q, row, column)

    return compile_kernel(compare_chroma, *[_PLANE] * 4, _OUTPUT, allocates=False)
