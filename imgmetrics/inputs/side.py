"""One input of a comparison, whatever it was given as."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from imgmetrics.core.arrays import Array, as_array, axis_index
from imgmetrics.core.geometry import Geometry
from imgmetrics.core.image import DoseTags, Image
from imgmetrics.core.limits import MAX_GB
from imgmetrics.engine.run import warm_up
from imgmetrics.engine.threads import map_in_threads
from imgmetrics.inputs.options import ChannelAxis
from imgmetrics.loaders.formats import read_file
from imgmetrics.loaders.pillow_modes import from_pillow


@dataclass(slots=True)
class Side:
    """A view of the caller's pixels, which are never written to."""

    pixels: Array
    name: str
    channel_axis: int | None = None
    channel_names: tuple[str, ...] | None = None
    says_axes: bool = False
    """Whether a file or the caller said which axis holds channels, as against a guess from the shape."""
    geometry: Geometry | None = None
    bits_inverted: bool = False
    dose_tags: DoseTags | None = None

    @property
    def channels(self) -> int:
        return 1 if self.channel_axis is None else self.pixels.shape[self.channel_axis]

    @property
    def spatial_shape(self) -> tuple[int, ...]:
        return tuple(size for axis, size in enumerate(self.pixels.shape) if axis != self.channel_axis)

    def taking(self, axis: int, index: int) -> Side:
        """Take one index of an axis, which goes."""
        pixels = self.pixels[(*[slice(None)] * axis, slice(index, index + 1))]
        return replace(self, pixels=pixels).without_axes([axis])

    def without_axes(self, gone: list[int]) -> Side:
        """Remove axes of length 1, keeping at least one axis."""
        kept = [axis for axis in range(self.pixels.ndim) if axis not in gone] or [0]
        spatial = [axis for axis in range(self.pixels.ndim) if axis != self.channel_axis]
        has_channels = self.channel_axis in kept
        return replace(
            self,
            pixels=self.pixels.reshape([self.pixels.shape[axis] for axis in kept]),
            channel_axis=kept.index(self.channel_axis or 0) if has_channels else None,
            channel_names=self.channel_names if has_channels else None,
            geometry=self.geometry
            and self.geometry.of_axes([n for n, axis in enumerate(spatial) if axis in kept]),
        )

    def squeezed(self) -> Side:
        return self.without_axes([axis for axis, size in enumerate(self.pixels.shape) if size == 1])

    def find_channels(self, channel_axis: ChannelAxis, batch_axis: int | None) -> None:
        """Settle the channel axis of an input that does not name one."""
        if self.says_axes and (self.channel_axis is not None or self.pixels.ndim < 3):
            return
        ndim = self.pixels.ndim
        if channel_axis != "auto":
            if channel_axis is not None:
                self.channel_axis = axis_index(channel_axis, ndim, "channel_axis", self.name)
            self.says_axes = True
        elif not self.says_axes and self.pixels.shape[-1] in (3, 4):
            image_axes = ndim - (batch_axis is not None)
            if image_axes >= 3 and batch_axis not in (-1, ndim - 1):
                self.channel_axis = ndim - 1


def load_sides(inputs: dict[str, Any], options: Mapping[str, Any], *, for_kernels: bool = True) -> list[Side]:
    """Convert inputs given by role. Files are decoded at once, and while numba starts."""

    def convert(role: str | None) -> Side | None:
        if role is None:
            warm_up()
            return None
        return load_side(inputs[role], role, options)

    roles: list[str | None] = [*inputs, None] if for_kernels else [*inputs]
    return [side for side in map_in_threads(convert, roles, options.get("threads") or len(roles)) if side]


def load_side(given: Any, role: str, options: Mapping[str, Any]) -> Side:
    if isinstance(given, str | os.PathLike):
        image = read_file(given, options.get(f"{role}_key"), options.get("max_gb", MAX_GB))
        return side_of(image, os.fspath(given))
    return side_of(given, f"the {role}")


def side_of(given: Any, name: str) -> Side:
    if type(given) is np.ndarray:
        return Side(as_array(given, name), name)
    if isinstance(given, Side):
        return replace(given)
    pillow = sys.modules.get("PIL.Image")
    if pillow and isinstance(given, pillow.Image):
        given = from_pillow(given)
    if not isinstance(given, Image):
        return Side(as_array(given, name), name)
    axis = None if given.channel_axis is None else given.channel_axis % given.pixels.ndim
    return Side(
        given.pixels,
        name,
        axis,
        given.channel_names,
        given.says_axes,
        given.geometry,
        given.bits_inverted,
        given.dose_tags,
    )
