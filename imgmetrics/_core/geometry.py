"""Where an image's samples lie in space."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from imgmetrics._core.advice import option
from imgmetrics._core.arrays import Array
from imgmetrics._core.errors import InputError
from imgmetrics._core.text import number

Millimetres = float | Sequence[float]
Vector = tuple[float, ...]
TOLERANCE_MM = 0.001
SAME_GRID_VOXELS = 1 / 20
MILLIMETRES = {
    "km": 1e6,
    "m": 1e3,
    "dm": 100,
    "in": 25.4,
    "cm": 10,
    "mm": 1,
    "µm": 1e-3,
    "nm": 1e-6,
    "Å": 1e-7,
    "pm": 1e-9,
}
_DETECTOR_PITCH_MM = 5
_SYMBOLS = {length: symbol for symbol, length in MILLIMETRES.items()}


@dataclass(frozen=True, slots=True)
class Geometry:
    """Sample spacing and the first sample's centre, in mm and array-axis order; None if unknown.

    A medical file also places its samples in the patient, whose x, y and z run to the left, the back and the
    head (LPS). Its `origin` is then along the patient axis that is nearest to each array axis.
    """

    spacing: Vector | None
    origin: Vector | None
    directions: tuple[Vector, ...] | None = None
    """The unit step (x, y, z) along each array axis."""
    position: Vector | None = None
    """The first sample's (x, y, z)."""
    uneven: tuple[Vector | None, ...] | None = None
    """For an uneven or descending axis, each sample's offset from the first. Its `spacing` is the mean."""
    points: tuple[Vector, ...] | None = field(default=None, repr=False)
    """For a row of scattered detectors: each one's (x, y, z), or (x, y)."""
    frame_of_reference: str | None = field(default=None, repr=False)  # a UID, which can identify a patient
    file_unit: str = field(default="mm", repr=False, compare=False)
    """The unit in which the file gave its lengths, such as "µm". The fields above are in mm all the same."""
    is_origin_assumed: bool = field(default=False, repr=False, compare=False)
    """True if the file gives no origin, and the reader chose one."""
    surface: Literal["panel", "cylinder"] | None = field(default=None, repr=False, compare=False)
    """Set if the positions are an instrument's own x and y. A cylinder's x runs around it."""
    is_listed: bool = field(default=False, repr=False, compare=False)
    """True if each sample's position was given, which also fixes the direction of each axis."""
    widths: tuple[Vector, ...] | None = field(default=None, repr=False, compare=False)
    """The width of each voxel along each axis, if the file gives the voxels' boundaries."""

    @classmethod
    def of(cls, spacing: Millimetres | None, origin: Millimetres | None, axes: int) -> Geometry | None:
        if spacing is None and origin is None:
            return None
        geometry = cls(_per_axis("spacing", spacing, axes), _per_axis("origin", origin, axes))
        if geometry.spacing and min(geometry.spacing) <= 0:
            raise InputError(option("spacing") + f" must be positive, not {spacing!r}.")
        return geometry

    @classmethod
    def at(cls, coordinates: Sequence[ArrayLike], shape: Sequence[int]) -> Geometry:
        """Make a geometry from the position of each sample along each axis."""
        problem = (
            f"coordinates needs a list with an array for each spatial axis, of the lengths {list(shape)}, "
            "in mm."
        )
        try:
            axes = [np.asarray(along, np.float64) for along in coordinates]
        except (TypeError, ValueError) as error:
            raise InputError(problem) from error
        if [along.shape for along in axes] != [(size,) for size in shape]:
            raise InputError(problem)
        spacing, uneven = [], []
        for along in axes:
            gaps, offsets = np.diff(along), along - along[0]
            if not (np.isfinite(along).all() and ((gaps > 0).all() or (gaps < 0).all())):
                raise InputError(
                    "coordinates must rise or fall all along each axis. Sort the samples, and drop repeats."
                )
            spacing.append(float(abs(gaps.mean())) if gaps.size else 1.0)
            is_even = np.abs(offsets - spacing[-1] * np.arange(len(along))).max() <= TOLERANCE_MM / 10
            uneven.append(None if is_even else tuple(offsets.tolist()))
        return cls(
            tuple(spacing),
            tuple(float(along[0]) for along in axes),
            uneven=tuple(uneven) if any(uneven) else None,
            is_listed=True,
        )

    @classmethod
    def in_patient(cls, position: ArrayLike, steps: ArrayLike, **details: Any) -> Geometry:
        """Place a grid by its first sample and the step (x, y, z) along each array axis."""
        start, vectors = np.asarray(position, np.float64), np.asarray(steps, np.float64)
        spacing = np.linalg.norm(vectors, axis=1)
        if not (np.isfinite([start, *vectors]).all() and spacing.all()):
            raise ValueError("its position or spacing is zero or not a number")
        directions = tuple(tuple(vector) for vector in (vectors / spacing[:, None] + 0.0).tolist())
        origin = start[np.abs(vectors).argmax(axis=1)]
        return cls(
            tuple(spacing.tolist()), tuple(origin.tolist()), directions, tuple(start.tolist()), **details
        )

    def declared_in(self, millimetres: float) -> Geometry:
        """Record the file's unit, which is given by its length in mm."""
        return replace(self, file_unit=_SYMBOLS[millimetres])

    def offsets(self, shape: Sequence[int]) -> list[Array]:
        """Return each sample's distance from the first, along each axis."""
        steps, uneven = self.spacing or (1.0,) * len(shape), self.uneven or (None,) * len(shape)
        return [
            np.array(listed[:size]) if listed else step * np.arange(size)
            for size, step, listed in zip(shape, steps, uneven, strict=True)
        ]

    @property
    def step_ranges(self) -> list[tuple[float, float]]:
        """The shortest and the longest step along each axis. They are equal if its steps are even."""
        ranges = []
        for step, listed in zip(self.spacing or (), self.uneven or itertools.repeat(None), strict=False):
            gaps = np.abs(np.diff(listed or ()))
            is_even = np.abs(gaps - step).max(initial=0) <= TOLERANCE_MM / 5
            ranges.append((step, step) if is_even else (float(gaps.min()), float(gaps.max())))
        return ranges

    def position_of(self, index: Sequence[int]) -> Vector:
        """Return a sample's centre: (x, y, z) in the patient if known, otherwise in array-axis order."""
        along = [offsets[-1] for offsets in self.offsets([at + 1 for at in index])]
        start, directions = self._frame(len(index))
        return tuple((start + np.dot(along, directions)).tolist())

    def _frame(self, axes: int) -> tuple[Array, Array]:
        if self.directions and self.position:
            return np.array(self.position), np.array(self.directions)
        return np.array(self.origin or (0.0,) * axes), np.eye(axes)

    def of_axes(self, axes: Sequence[int]) -> Geometry:
        names = "spacing", "origin", "directions", "uneven", "widths"
        kept: dict[str, Any] = {
            name: tuple(values[axis] for axis in axes) for name in names if (values := getattr(self, name))
        }
        return replace(self, **kept)

    def flipped(self, axis: int, shape: Sequence[int]) -> Geometry:
        """Describe the same samples, stored in reverse along one axis. The geometry must be in a patient."""
        offsets, (start, directions) = self.offsets(shape)[axis], self._frame(len(shape))
        start = start + offsets[-1] * directions[axis]
        directions[axis] *= -1
        uneven = self.uneven and tuple(
            tuple((offsets[-1] - offsets[::-1]).tolist()) if listed and index == axis else listed
            for index, listed in enumerate(self.uneven)
        )
        widths = self.widths and tuple(
            each[::-1] if index == axis else each for index, each in enumerate(self.widths)
        )
        return replace(self, uneven=uneven, widths=widths).placed_at(start, directions)

    def placed_at(self, position: ArrayLike, directions: Array) -> Geometry:
        """Put the same voxels in a patient, by the first one's (x, y, z) and the direction of each axis."""
        placed = self.in_patient(position, directions * np.array(self.spacing)[:, None])
        return replace(self, origin=placed.origin, directions=placed.directions, position=placed.position)

    def completed_by(self, other: Geometry | None) -> Geometry:
        """Take what this geometry leaves unsaid from another with as many axes."""
        if other is None or self.directions or self.points or self.axes != other.axes:
            return self
        sized, origin = self if self.spacing else other, self.origin or other.origin
        completed = Geometry(
            sized.spacing,
            origin,
            uneven=sized.uneven,
            file_unit=sized.file_unit,
            is_origin_assumed=self.is_origin_assumed,
            widths=sized.widths,
        )
        if not (other.directions and sized.spacing):
            return completed
        start, directions = other._frame(self.axes)
        nearest = np.abs(directions).argmax(axis=1)
        start[nearest] = origin
        if self.is_listed:  # its positions rise with the patient's, however the other image is stored
            directions *= np.sign(directions[range(self.axes), nearest])[:, None]
        return completed.placed_at(start, directions)

    def moved(self, shift: Array) -> Geometry:
        """Move every sample by (x, y, z) in the patient, or else by a distance along each array axis."""
        if self.points:
            return replace(self, points=tuple(map(tuple, np.add(self.points, shift).tolist())))
        start, directions = self._frame(self.axes)
        if self.directions is None:
            return replace(self, origin=tuple((start + shift).tolist()))
        return self.placed_at(start + shift, directions)

    @property
    def is_detector_array(self) -> bool:
        """Whether the samples are scattered, or lie in a plane and as far apart as diodes or chambers do."""
        return bool(self.points) or (self.axes == 2 and min(self.spacing or [0]) >= _DETECTOR_PITCH_MM)

    @property
    def axes(self) -> int:
        return len(self.spacing or self.origin or ())

    def distance_mm(self, other: Geometry, shape: Sequence[int]) -> float:
        """Return the furthest that samples of one index lie apart along an axis, as far as both say."""
        return float(self._gaps(other, shape).max(initial=0))

    def is_one_grid(self, other: Geometry, shape: Sequence[int]) -> bool:
        """Tell whether each sample is within a twentieth of a voxel of its partner."""
        gaps, spacing = self._gaps(other, shape), self.spacing or other.spacing
        if not spacing:
            return bool(gaps.max(initial=0) <= TOLERANCE_MM)
        steps = np.array((*spacing, *[min(spacing)] * 3)[: len(gaps)])  # a plane has no thickness of its own
        return bool((gaps <= SAME_GRID_VOXELS * (1 + 1e-9) * steps).all())

    def _gaps(self, other: Geometry, shape: Sequence[int]) -> Array:
        """Return the largest gap between partners along each own axis, and then off the grid's plane."""
        if self.points or other.points:
            is_alike = np.shape(self.points or ()) == np.shape(other.points or ())
            return np.array(
                [np.abs(np.subtract(self.points or (), other.points or ())).max() if is_alike else np.inf]
            )
        if not self.axes == other.axes == len(shape):
            return np.array([np.inf])
        if not shape:
            return np.zeros(0)
        first, second = self.completed_by(other), other.completed_by(self)
        start, directions = first._frame(len(shape))
        other_start, other_directions = second._frame(len(shape))
        to_own = np.linalg.pinv(np.concatenate([directions, np.linalg.svd(directions)[2][len(shape) :]]))
        low = high = (start - other_start) @ to_own
        for axis, (own, others) in enumerate(zip(first.offsets(shape), second.offsets(shape), strict=True)):
            gaps = (np.outer(own, directions[axis]) - np.outer(others, other_directions[axis])) @ to_own
            low, high = low + gaps.min(axis=0), high + gaps.max(axis=0)
        return np.asarray(np.maximum(-low, high))

    def __str__(self) -> str:
        if self.points:
            return f"{len(self.points):,} scattered points"
        facts = {
            "spacing": ", ".join(itertools.starmap(step_words, self.step_ranges)),
            "origin": ", ".join(map(number, self.origin or ())),
        }
        text = " and ".join(f"{name} ({words})" for name, words in facts.items() if words)
        height = self.slice_position
        return text if height is None else f"{text} at slice position {number(height)} mm"

    @property
    def slice_position(self) -> float | None:
        """Where a plane in a patient lies along its normal, such as the z of an axial slice."""
        if not (self.directions and self.position and self.axes == 2):
            return None
        normal = np.cross(*np.array(self.directions))
        return float(np.dot(self.position, normal) * np.sign(normal[np.abs(normal).argmax()])) + 0.0


def step_words(shortest: float, longest: float) -> str:
    return number(shortest) if shortest == longest else f"{number(shortest)} to {number(longest)}"


def _per_axis(name: str, value: Millimetres | None, axes: int) -> Vector | None:
    if value is None:
        return None
    message = f"{name} takes one number of mm, or one for each of the {axes} spatial axes, not {value!r}."
    try:
        values = np.broadcast_to(np.asarray(value, np.float64), axes)
    except (TypeError, ValueError) as error:
        raise InputError(message) from error
    if not np.isfinite(values).all():
        raise InputError(message)
    return tuple(values.tolist())
