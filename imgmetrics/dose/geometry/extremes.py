"""A pyramid of a dose's least and greatest values, by which the gamma search passes over whole regions."""

import itertools
from typing import NamedTuple

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._engine.threads import map_in_threads

_SLAB_VOXELS = 1 << 19


class Pyramid(NamedTuple):
    extremes: Array
    """The least and greatest dose of each node. A node of level n spans 2ⁿ cells along each axis."""
    levels: Array
    """For each level: where its nodes start, and its shape. Level 0, the cells, has none."""


def _halved(values: Array, reduce: np.ufunc, *, of_voxels: bool) -> Array:
    """Join neighbours along each axis: two nodes, or the three voxels that bound two cells."""
    for axis in range(3):
        along = np.moveaxis(values, axis, 0)
        joined = along[: max(1, len(along) - of_voxels) : 2].copy(order="K")
        for step in range(1, 2 + of_voxels):
            others = along[step::2][: len(joined)]
            reduce(joined[: len(others)], others, out=joined[: len(others)])
        values = np.moveaxis(joined, 0, axis)
    return values


def pyramid_of(dose: Array, threads: int | None) -> Pyramid:
    shapes = [tuple(max(1, size - 1) for size in dose.shape)]
    while len(shapes) < 2 or max(shapes[-1]) > 1:
        shapes.append(tuple((size + 1) // 2 for size in shapes[-1]))
    starts = np.cumsum([0, 0, *(np.prod(shape) for shape in shapes[1:])])
    extremes = np.empty((starts[-1], 2), np.float32)
    nodes = [
        extremes[start:stop].reshape(*shape, 2)
        for start, stop, shape in zip(starts[1:], starts[2:], shapes[1:], strict=False)
    ]
    step = max(1, _SLAB_VOXELS // dose[0].size // 2)

    def fill(first: int) -> None:
        slab = dose[2 * first : 2 * (first + step) + 1]
        for side, (reduce, outwards) in enumerate(((np.fmin, -np.inf), (np.fmax, np.inf))):
            with np.errstate(over="ignore"):
                found = _halved(slab, reduce, of_voxels=True).astype(np.float32)
            # Rounded outwards; a node without data gets bounds that nothing is near.
            nodes[0][first : first + step, ..., side] = np.where(
                np.isnan(found), np.inf, np.nextafter(found, np.float32(outwards))
            )

    map_in_threads(fill, range(0, shapes[1][0], step), threads)
    for finer, coarser in itertools.pairwise(nodes):
        coarser[..., 0], coarser[..., 1] = (
            _halved(finer[..., side], reduce, of_voxels=False)
            for side, reduce in enumerate((np.fmin, np.fmax))
        )
    return Pyramid(
        extremes, np.array([(start, *shape) for start, shape in zip(starts, shapes, strict=False)], np.intp)
    )
