"""One input of a comparison, whatever it was given as."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from imgmetrics.core.arrays import Array, as_array, axis_index
from imgmetrics.core.errors import InputError
from imgmetrics.core.geometry import Geometry
from imgmetrics.core.image import DoseTags, Image
from imgmetrics.core.limits import MAX_GB, STREAM_ABOVE_BYTES
from imgmetrics.core.source import Source, along, as_whole
from imgmetrics.core.stores import as_source, stores_of
from imgmetrics.core.views import arranged, window
from imgmetrics.engine.holding import all_held, slices_of
from imgmetrics.engine.run import warm_up
from imgmetrics.engine.threads import map_in_threads
from imgmetrics.inputs.options import ChannelAxis
from imgmetrics.loaders.formats import read_file
from imgmetrics.loaders.pillow_modes import from_pillow, is_cut_to_8_bits


@dataclass(slots=True)
class Side:
    """A view of the caller's pixels, which are never written to."""

    source: Source
    name: str
    channel_axis: int | None = None
    channel_names: tuple[str, ...] | None = None
    says_axes: bool = False
    """Whether a file or the caller said which axis holds channels, as against a guess from the shape."""
    geometry: Geometry | None = None
    bits_inverted: bool = False
    dose_tags: DoseTags | None = None

    @property
    def pixels(self) -> Array:
        """The whole image, for work that does not stream."""
        return as_whole(self.source)

    @property
    def channels(self) -> int:
        return 1 if self.channel_axis is None else self.source.shape[self.channel_axis]

    @property
    def spatial_shape(self) -> tuple[int, ...]:
        return tuple(size for axis, size in enumerate(self.source.shape) if axis != self.channel_axis)

    def taking(self, axis: int, index: int) -> Side:
        """Take one index of an axis, which goes."""
        source = window(self.source, along(axis, slice(index, index + 1), self.source.ndim))
        return replace(self, source=source).without_axes([axis])

    def each_along(self, axis: int) -> Iterator[Side]:
        return (replace(self, source=part).without_axes([axis]) for part in slices_of(self.source, axis, 1))

    def without_axes(self, gone: list[int]) -> Side:
        """Remove axes of length 1, keeping at least one axis."""
        kept = [axis for axis in range(self.source.ndim) if axis not in gone] or [0]
        spatial = [axis for axis in range(self.source.ndim) if axis != self.channel_axis]
        has_channels = self.channel_axis in kept
        return replace(
            self,
            source=arranged(self.source, kept),
            channel_axis=kept.index(self.channel_axis or 0) if has_channels else None,
            channel_names=self.channel_names if has_channels else None,
            geometry=self.geometry
            and self.geometry.of_axes([n for n, axis in enumerate(spatial) if axis in kept]),
        )

    def squeezed(self) -> Side:
        return self.without_axes([axis for axis, size in enumerate(self.source.shape) if size == 1])

    def find_channels(self, channel_axis: ChannelAxis, batch_axis: int | None) -> None:
        """Settle the channel axis of an input that does not name one."""
        if self.says_axes and (self.channel_axis is not None or self.source.ndim < 3):
            return
        ndim = self.source.ndim
        if channel_axis != "auto":
            if channel_axis is not None:
                self.channel_axis = axis_index(channel_axis, ndim, "channel_axis", self.name)
            self.says_axes = True
        elif not self.says_axes and self.source.shape[-1] in (3, 4):
            image_axes = ndim - (batch_axis is not None)
            if image_axes >= 3 and batch_axis not in (-1, ndim - 1):
                self.channel_axis = ndim - 1


def open_sides(inputs: dict[str, Any], options: Mapping[str, Any], *, for_kernels: bool = True) -> list[Side]:
    """Open inputs given by role. Files are decoded at once, and while numba starts."""

    def convert(role: str | None) -> Side | None:
        if role is None:
            warm_up()
            return None
        return open_side(inputs[role], role, options)

    if not any(isinstance(given, str | os.PathLike) for given in inputs.values()):
        return [open_side(given, role, options) for role, given in inputs.items()]
    roles: list[str | None] = [*inputs, None] if for_kernels and "client" not in options else [*inputs]
    return [side for side in map_in_threads(convert, roles, options.get("threads") or len(roles)) if side]


def open_side(given: Any, role: str, options: Mapping[str, Any]) -> Side:
    """Convert an input, leaving a large file or a chunked array to be streamed."""
    if isinstance(given, str | os.PathLike):
        image = read_file(
            given,
            options.get(f"{role}_key"),
            options.get("max_gb", MAX_GB),
            stream_above=0 if "client" in options else STREAM_ABOVE_BYTES,
            may_be_blank=role == "mask",
        )
        side = side_of(image, os.fspath(given))
    else:
        side = side_of(given, f"the {role}")
    for store in stores_of(side.source):
        if "client" in options and not store.can_be_sent:
            raise InputError(
                f"An open HDF5 dataset cannot be sent to workers. Pass {side.name} as a path, with its key."
            )
        store.client, store.progress = options.get("client"), options.get("progress")
    return side


def load_side(given: Any, role: str, options: Mapping[str, Any]) -> Side:
    """Convert an input, for work that needs it whole."""
    return in_memory([open_side(given, role, options)], f"Reading the {role}", options)[0]


def in_memory(
    sides: Sequence[Side], work: str, options: Mapping[str, Any], extra_bytes: int = 0
) -> list[Side]:
    """Read streamed sides whole, if there is room for them and for `extra_bytes` more for each sample."""
    sources = all_held([side.source for side in sides], f"{work}, for {sides[0].name},", options, extra_bytes)
    return [replace(side, source=source) for side, source in zip(sides, sources, strict=True)]


def side_of(given: Any, name: str) -> Side:
    if type(given) is np.ndarray:
        return Side(as_array(given, name), name)
    if isinstance(given, Side):
        return replace(given)
    pillow = sys.modules.get("PIL.Image")
    if pillow and isinstance(given, pillow.Image):
        given = _from_pillow(given, name)
    if not isinstance(given, Image):
        return Side(as_source(given, name), name)
    axis = None if given.channel_axis is None else given.channel_axis % given.source.ndim
    return Side(
        given.source,
        name,
        axis,
        given.channel_names,
        given.says_axes,
        given.geometry,
        given.bits_inverted,
        given.dose_tags,
    )


def _from_pillow(picture: Any, name: str) -> Image:
    """Go back to the file for 16-bit colour, which Pillow cuts to 8 bits."""
    if not is_cut_to_8_bits(picture):
        return from_pillow(picture)
    if picture.tile and getattr(picture, "n_frames", 1) == 1:  # not decoded yet, and so not edited either
        return read_file(picture.filename, None)
    raise InputError(
        f"Pillow has cut {name} from 16 bits to 8. Pass its path, {picture.filename}, or else picture.copy() "
        "to compare the 8 bits."
    )
