"""Where an image's samples lie in space."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from imgmetrics.core.errors import InputError

Millimetres = float | Sequence[float]
TOLERANCE_MM = 0.001


@dataclass(frozen=True, slots=True)
class Geometry:
    """Sample spacing and the first sample's centre, in mm and array-axis order; None if unknown."""

    spacing: tuple[float, ...] | None
    origin: tuple[float, ...] | None

    @classmethod
    def of(cls, spacing: Millimetres | None, origin: Millimetres | None, axes: int) -> Geometry | None:
        if spacing is None and origin is None:
            return None
        geometry = cls(_per_axis("spacing", spacing, axes), _per_axis("origin", origin, axes))
        if geometry.spacing and min(geometry.spacing) <= 0:
            raise InputError(f"spacing must be positive, not {spacing!r}.")
        return geometry

    def of_axes(self, axes: Sequence[int]) -> Geometry:
        spacing, origin = (
            values and tuple(values[axis] for axis in axes) for values in (self.spacing, self.origin)
        )
        return Geometry(spacing, origin)

    def distance_mm(self, other: Geometry, shape: Sequence[int]) -> float:
        """Give the furthest that samples of one index lie apart along an axis, as far as both say."""
        first = last = np.zeros(len(shape))
        if self.origin and other.origin:
            first = last = np.subtract(self.origin, other.origin)
        if self.spacing and other.spacing:
            last = first + np.subtract(self.spacing, other.spacing) * np.subtract(shape, 1)
        return float(np.abs([first, last]).max(initial=0))


def _per_axis(name: str, value: Millimetres | None, axes: int) -> tuple[float, ...] | None:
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
