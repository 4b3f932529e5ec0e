"""The options that every metric shares."""

import os
from collections.abc import Collection, Sequence
from typing import Any, Literal, Protocol, TypedDict, get_args

from numpy.typing import ArrayLike

from imgmetrics.core.arrays import is_whole_number
from imgmetrics.core.errors import InputError
from imgmetrics.core.text import choices


class _HasArrayInterface(Protocol):
    @property
    def __array_interface__(self) -> Any: ...


ImageLike = str | os.PathLike[str] | ArrayLike | _HasArrayInterface
ScaleName = Literal["auto", "stored", "unit", "reference-max", "own-max"]
NanPolicy = Literal["raise", "omit"]
Channels = Literal["rgb", "luma"] | int | Sequence[int]
ChannelAxis = int | Literal["auto"] | None


class Options(TypedDict, total=False):
    """Keyword options shared by `compare` and every metric function."""

    mask: ImageLike | None
    """True where a sample counts. Of the images' shape, with or without the channel axis."""
    scale: ScaleName
    """How stored values become comparable; "auto" by default."""
    nan: NanPolicy
    """"omit" leaves out a NaN or infinity that only one side has; "raise", the default, refuses it."""
    channels: Channels | None
    """"rgb" (colour without alpha), "luma", or channel indices."""
    channel_axis: ChannelAxis
    """For arrays; None for no channels. By default a last axis of 3 or 4, among three or more."""
    batch_axis: int | None
    """Score each image along this axis alone, and average the scores."""
    crop: int
    """Pixels to take off each side of the image plane."""
    threads: int | None
    """By default one for each core, up to eight. Results do not depend on it."""
    key: str | None
    """The array to take from .npz archives."""


_NAMES = frozenset(Options.__annotations__)
_CHOICES = {"scale": get_args(ScaleName), "nan": get_args(NanPolicy)}


def check_options(options: Options) -> None:
    for name, value in options.items():
        if name not in _NAMES:
            raise TypeError(
                f"unexpected keyword argument {name!r}; the shared options are {choices(sorted(_NAMES))}"
            )
        if name in _CHOICES:
            check_choice(name, value, _CHOICES[name])
        elif name == "crop":
            check_count(name, value, least=0)
        elif name == "threads" and value is not None:
            check_count(name, value, least=1)


def check_choice(name: str, value: object, allowed: Collection[str]) -> None:
    if not isinstance(value, str) or value not in allowed:
        raise InputError(f"{name} must be one of {choices(allowed)}, not {value!r}.")


def check_count(name: str, value: Any, least: int) -> None:
    if not is_whole_number(value) or value < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
