"""Cut a pair into planes to look at, and shrink them without hiding any sample's error."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from imgmetrics._core.arrays import Array, full_scale
from imgmetrics._core.axes import spatial_indices
from imgmetrics._core.declarations import RGB, RGBA
from imgmetrics._core.source import Region, as_whole, whole
from imgmetrics._core.sources import Sources, sort_samples
from imgmetrics._core.text import number
from imgmetrics._core.views import arranged
from imgmetrics._engine.samples import Samples
from imgmetrics._engine.threads import map_in_threads
from imgmetrics._inputs.counting import with_any_moments
from imgmetrics._inputs.pair import Pair, split_pair

_BAND_SAMPLES = 1 << 18
_SHORT_SIDE, _THINNEST = 32, 12
_OVERVIEW_CELLS = 256  # along the longer side: few enough that even a phone shows every cell


class Picture(NamedTuple):
    """A plane in which each cell is the pixel with the largest error in a block of `cell` pixels."""

    reference: Array
    prediction: Array
    error: Array
    """The error of the worst channel. It is NaN where nothing counts, and infinite if one side is NaN."""
    cell: tuple[int, int]
    worst: tuple[int, int]
    """The row and column of the largest error, before shrinking."""
    places: Array | None = None
    """Where each pixel lies in its cell, counted row by row."""


class Plane(NamedTuple):
    label: str
    pair: Pair

    @property
    def squared_sum(self) -> float:
        return float(self.pair.moments.squared_sum)

    @property
    def max_error(self) -> float:
        return float(self.pair.moments.max_error)


class Planes:
    """The planes of a pair: one for a picture, or one for each slice and each non-colour channel."""

    def __init__(self, pair: Pair) -> None:
        self.pair, self._axes = pair, pair.spatial_axes[-2:]
        axis = pair.channel_axis
        is_colour = (
            axis is not None and pair.shape[axis] in (3, 4) and pair.channel_labels in (None, RGB, RGBA)
        )
        self._colour_axis = axis if is_colour and len(self._axes) == 2 else None
        self.size = (1, 1, *(pair.shape[axis] for axis in self._axes))[-2:]
        self.overview_step = math.ceil(max(self.size) / _OVERVIEW_CELLS)
        self.is_colour, self.is_line = self._colour_axis is not None, len(self._axes) < 2
        self.corner = (0, 0, *(pair.position((0,) * len(pair.shape))[axis] for axis in self._axes))[-2:]
        self.all, self._split_axes = [Plane("", pair)], []
        for axis in dict.fromkeys([*pair.stacked_axes, *range(len(pair.shape))]):
            if pair.shape[axis] > 1 and axis not in (*self._axes, self._colour_axis):
                self._split_axes.append(axis)
                self.all = [
                    Plane(f"{plane.label}, {_name(pair, axis, index)}".removeprefix(", "), part)
                    for plane in self.all
                    for index, part in enumerate(map(with_any_moments, split_pair(plane.pair, axis)))
                ]
        self.limit = pair.moments.max_error or 1.0

    @property
    def opaque(self) -> float:
        """The alpha of a pixel that hides what is behind it."""
        full = full_scale(self.pair.reference_type)
        return (
            255
            if full == 1 and not self.pair.reference.colour_space and 2 < self.pair.moments.maximum <= 255
            else full
        )

    @property
    def pixel_aspect(self) -> float:
        """A pixel's height over its width."""
        geometry, spatial = self.pair.reference.geometry, spatial_indices(self.pair.reference.axes)
        if not (geometry and geometry.spacing and len(geometry.spacing) == len(spatial)) or self.is_line:
            return 1.0
        tall, wide = (geometry.spacing[spatial.index(axis)] for axis in self._axes)
        return tall / wide

    @property
    def is_uneven(self) -> bool:
        """Whether the steps between the rows, or between the columns, vary."""
        geometry, spatial = self.pair.reference.geometry, spatial_indices(self.pair.reference.axes)
        steps = dict(zip(spatial, geometry.step_ranges if geometry else (), strict=False))
        return any(low < high for axis, (low, high) in steps.items() if axis in self._axes)

    def locate(self, position: Sequence[int]) -> tuple[Plane, int, int]:
        """Return the plane, the row and the column of a position in the uncropped images."""
        index = np.subtract(position, self.pair.position((0,) * len(position))).tolist()
        at = functools.reduce(lambda at, axis: at * self.pair.shape[axis] + index[axis], self._split_axes, 0)
        row, column = (0, 0, *(index[axis] for axis in self._axes))[-2:]
        return self.all[at], row, column

    def upright_sources(self, pair: Pair) -> Sources:
        """Read a plane's pair into memory, with its axes in the order rows, columns, colours."""
        return pair.sources.map(lambda source: as_whole(arranged(source, [*self._axes, self._colour_axis])))

    def middle(self) -> Plane:
        return self.all[len(self.all) // 2]

    def slices(self) -> list[Plane]:
        """Return a plane for each slice, or for each frame if there are no slices.

        On every other axis, such as the channels, they lie where the middle plane does.
        """
        axes = [axis for axis in self._split_axes if axis != self.pair.channel_axis]
        if not axes:
            return []
        chosen = min(axes, key=lambda axis: self.pair.reference.axes[axis] == "T")
        shape = [self.pair.shape[axis] for axis in self._split_axes]
        middle = np.unravel_index(len(self.all) // 2, shape)
        line = [
            slice(None) if axis == chosen else at for axis, at in zip(self._split_axes, middle, strict=True)
        ]
        return [self.all[at] for at in np.arange(len(self.all)).reshape(shape)[tuple(line)]]

    def worst(self) -> Plane:
        return max(self.all, key=lambda plane: plane.squared_sum)

    def region(self, plane: Plane, rows: slice, columns: slice) -> Region:
        parts = dict(zip(reversed(self._axes), (columns, rows), strict=False))
        return tuple(parts.get(axis, part) for axis, part in enumerate(whole(len(plane.pair.shape))))

    def picture(
        self,
        plane: Plane,
        step: int,
        rows: slice = slice(None),
        columns: slice = slice(None),
        places: Array | None = None,
    ) -> Picture:
        """Shrink a part of a plane. `places` chooses each cell's pixel, in place of its largest error."""
        sources = plane.pair.sources.within(self.region(plane, rows, columns))
        height, width = (
            len(range(size)[part]) for size, part in zip(self.size, (rows, columns), strict=True)
        )
        tall, wide = self.cell(step)
        band = tall * max(1, _BAND_SAMPLES // (width * tall))

        def shrunk(top: int) -> tuple[Array, ...]:
            block = Samples.of(sources, self.region(plane, slice(top, top + band), slice(None)))
            errors = block.errors()
            if plane.pair.moments.unmatched:
                errors[sort_samples(block.reference, block.prediction, block.mask)[1]] = np.inf
            x, y, errors = (
                self._upright(values, width) for values in (block.reference, block.prediction, errors)
            )
            error = functools.reduce(_worse, np.moveaxis(errors, -1, 0))
            if step == 1:
                return x, y, error, np.zeros(error.shape, np.uint8)
            if places is None:
                own = _worst_of_cells(np.abs(error), tall, wide)
            else:
                own = places[top // tall : (top + band) // tall]
            down, across = np.arange(len(own))[:, None], np.arange(own.shape[1])
            chosen = tall * down + own // wide, wide * across + own % wide
            return x[chosen], y[chosen], error[chosen], own

        bands = map_in_threads(shrunk, range(0, height, band), plane.pair.threads)
        x, y, error, kept = map(np.concatenate, zip(*bands, strict=True))
        at = np.unravel_index(np.where(np.isfinite(error), np.abs(error), -1).argmax(), error.shape)
        row, column = tall * at[0] + kept[at] // wide, wide * at[1] + kept[at] % wide
        return Picture(x, y, error, (tall, wide), (int(row), int(column)), kept if step > 1 else None)

    def step_for(self, cells: float) -> int:
        """Return the smallest step that shrinks a plane to at most `cells` cells."""
        step = max(1, math.isqrt(int(math.prod(self.size) / cells)))
        while math.prod(self.cells(step)) > cells:
            step += 1 + step // 20
        return step

    def cell(self, step: int) -> tuple[int, int]:
        """Return a cell's height and width. A short side, such as a few columns of targets, is not shrunk."""
        tall, wide = (step if size > _SHORT_SIDE else 1 for size in self.size)
        return tall, wide

    def cells(self, step: int) -> list[int]:
        return [-(-size // side) for size, side in zip(self.size, self.cell(step), strict=True)]

    def _upright(self, values: Array, width: int) -> Array:
        """Rearrange values to the axes rows, columns and channels."""
        if self._colour_axis is None:
            return np.moveaxis(values, self._axes, range(len(self._axes))).reshape(-1, width, 1)
        upright = np.moveaxis(values, [*self._axes, self._colour_axis], range(3))
        return upright.reshape(-1, width, values.shape[self._colour_axis])


def _name(pair: Pair, axis: int, index: int) -> str:
    if axis != pair.channel_axis:
        return f"{'frame' if pair.reference.axes[axis] == 'T' else 'slice'} {index}"
    return f"channel {pair.channel_labels[index] if pair.channel_labels else index}"


def _worse(first: Array, second: Array) -> Array:
    return np.where((np.abs(second) > np.abs(first)) | np.isnan(first), second, first)


def _worst_of_cells(sizes: Array, tall: int, wide: int) -> Array:
    """Return the place of the largest value in each cell."""
    rows, columns = -(-sizes.shape[0] // tall), -(-sizes.shape[1] // wide)
    padded = np.full((rows * tall, columns * wide), -2.0)
    padded[: sizes.shape[0], : sizes.shape[1]] = np.fmax(sizes, -1)
    cells = padded.reshape(rows, tall, columns, wide).swapaxes(1, 2).reshape(rows, columns, -1)
    return np.asarray(cells.argmax(axis=-1))


def largest_of_cells(values: Array, cell: Sequence[int]) -> Array:
    """Shrink an array to the maximum of each cell, ignoring NaN."""
    for axis, side in enumerate(cell):
        values = np.fmax.reduceat(values, range(0, values.shape[axis], side), axis) if side > 1 else values
    return values


def drawn_aspect(size: Sequence[int], pixel_aspect: float) -> tuple[float, str]:
    """Return the aspect at which to draw a pixel, and a remark if a thin strip had to be stretched."""
    shape = size[0] * pixel_aspect / size[1]
    stretch = min(max(shape, 1 / _THINNEST), _THINNEST) / shape
    if math.isclose(stretch, 1):
        return pixel_aspect, ""
    way = "height" if stretch > 1 else "width"
    return pixel_aspect * stretch, f"stretched {number(max(stretch, 1 / stretch), 3)} times in {way}"
