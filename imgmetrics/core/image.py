"""An array together with what a file would say about it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from imgmetrics.core.arrays import Array, axis_index, float_type
from imgmetrics.core.errors import InputError
from imgmetrics.core.geometry import Geometry, Millimetres
from imgmetrics.core.source import Source, as_whole
from imgmetrics.core.stores import as_source
from imgmetrics.core.text import dimensions

GREY_ALPHA = ("grey", "alpha")
RGB = ("red", "green", "blue")
RGBA = (*RGB, "alpha")
CMYK = ("cyan", "magenta", "yellow", "black")
YCBCR = ("Y", "Cb", "Cr")
LAB = ("L*", "a*", "b*")


class DoseTags(NamedTuple):
    """What an RTDOSE says of its values: DoseUnits, DoseType and DoseSummationType."""

    unit: str
    kind: str
    summation: str


class Image:
    """Pixels in their stored type, with their channel axis and their place in space.

    Parameters
    ----------
    pixels : array_like
        Kept as they are, without a copy. A Dask array stays chunked.
    spacing, origin : float or sequence of float, optional
        In mm, one for each axis other than the channel axis, in array order.
    channel_axis : int, optional
        The axis that holds channels. None says that there is none.
    channel_names : sequence of str, optional
        One name for each channel. A last channel named "alpha" is transparency.

    Examples
    --------
    >>> Image(np.zeros((4, 5, 3), np.float32), spacing=(2.5, 2, 2))
    Image(4 x 5 x 3, float32, spacing=(2.5, 2.0, 2.0))
    """

    says_axes: bool = True
    """False for NumPy files, which cannot tell channels from a third dimension."""

    dose_tags: DoseTags | None = None

    bits_inverted: bool = False
    """True for a 1-bit file that stores black as 1, so that `pixels` is the opposite of its bits."""

    def __init__(
        self,
        pixels: ArrayLike | Source,
        *,
        spacing: Millimetres | None = None,
        origin: Millimetres | None = None,
        channel_axis: int | None = None,
        channel_names: Sequence[str] | None = None,
    ) -> None:
        self.source = as_source(pixels, "the image")
        self.channel_axis = channel_axis
        self.channel_names = None if channel_names is None else tuple(channel_names)
        channels = 0
        if channel_axis is not None:
            channels = self.shape[axis_index(channel_axis, self.source.ndim, "channel_axis", "the image")]
        if self.channel_names is not None and len(self.channel_names) != channels:
            raise InputError(f"channel_names needs one name for each of the image's {channels} channels.")
        self.geometry = Geometry.of(spacing, origin, self.source.ndim - bool(channels))

    @property
    def pixels(self) -> Array:
        """The samples. Those of a chunked array are computed here."""
        return as_whole(self.source)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.source.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.source.dtype

    def to_float(self) -> Array:
        """Copy the stored values, unscaled, to float64 (complex128 if they are complex)."""
        return self.pixels.astype(float_type(self.dtype))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self.pixels, dtype) if copy else np.asarray(self.pixels, dtype)

    def __repr__(self) -> str:
        facts = {
            "channel_axis": self.channel_axis,
            "spacing": self.geometry and self.geometry.spacing,
            "origin": self.geometry and self.geometry.origin,
        }
        known = "".join(f", {name}={value}" for name, value in facts.items() if value is not None)
        return f"Image({dimensions(self.shape)}, {self.dtype.name}{known})"
