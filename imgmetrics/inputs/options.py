"""The options that the metrics share."""

import math
import numbers
import os
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal, Protocol, TypedDict, cast, get_args

from numpy.typing import ArrayLike

from imgmetrics.core.arrays import is_whole_number
from imgmetrics.core.errors import InputError
from imgmetrics.core.text import choices
from imgmetrics.inputs.presets import PRESETS


class _HasArrayInterface(Protocol):
    @property
    def __array_interface__(self) -> Any: ...


ImageLike = str | os.PathLike[str] | ArrayLike | _HasArrayInterface
ScaleName = Literal["auto", "stored", "unit", "reference-max", "own-max", "percentile-fit"]
NanPolicy = Literal["raise", "omit"]
Channels = (
    Literal["rgb", "luma", "luma-rounded", "luma-709", "rgb2gray", "y", "y-rounded"] | int | Sequence[int]
)
ChannelAxis = int | Literal["auto"] | None
RangeRule = Literal["type", "white", "max", "max-min"]
Range = float | RangeRule | None
WindowName = Literal["box", "gaussian"]
Combination = Literal["product", "sum"]


class Options(TypedDict, total=False):
    """Keyword options shared by every function. None leaves an option at its default."""

    preset: str | None
    """Another tool's conventions: skimage, matlab, super-resolution, basicsr, fastmri or care."""
    mask: ImageLike | None
    """True where a sample counts. Of the images' shape, with or without the channel axis."""
    scale: ScaleName
    """How stored values become comparable; "auto" by default."""
    nan: NanPolicy
    """"omit" leaves out a NaN or infinity that only one side has; "raise", the default, refuses it."""
    channels: Channels | None
    """"rgb" (colour without alpha), a kind of brightness such as "luma", or channel indices."""
    channel_axis: ChannelAxis
    """For arrays; None for no channels. By default a last axis of 3 or 4, among three or more."""
    batch_axis: int | None
    """Score each image along this axis alone, and average the scores."""
    crop: int | Literal["square"]
    """Pixels to take off each side of the image plane, or fastMRI's central square."""
    threads: int | None
    """By default one for each core, up to eight. Results do not depend on it."""
    key: str | None
    """The array to take from the two archives (.npz, HDF5, .mat). The next three are for one input each."""
    reference_key: str | None
    prediction_key: str | None
    mask_key: str | None
    ignore_frame_of_reference: bool | None
    """Compare DICOM files whose FrameOfReferenceUIDs differ, as after anonymising."""
    max_gb: float
    """The most that one image may hold in memory; 8 by default. Streaming is not held to it."""
    client: Any
    """A dask.distributed Client, whose workers then read the files and compute."""


class ScoringOptions(Options, total=False):
    """The shared options, and those of particular metrics, for functions that compute several."""

    data_range: Range
    window: WindowName | None
    window_size: int | None
    downsample: bool | None
    by_slice: bool | None
    combine: Combination | None


_SHARED, SCORING = frozenset(Options.__annotations__), frozenset(ScoringOptions.__annotations__)
_CHOICES: dict[str, Collection[str]] = {
    "preset": PRESETS,
    "scale": get_args(ScaleName),
    "nan": get_args(NanPolicy),
    "window": get_args(WindowName),
    "combine": get_args(Combination),
}
_LEAST = {"crop": 0, "threads": 1, "window_size": 3}


def resolved(given: Mapping[str, Any], allowed: frozenset[str] = _SHARED, **own: Any) -> ScoringOptions:
    """Check a call's options, add those of its `own` signature, and fill in its preset."""
    if unknown := given.keys() - allowed:
        raise TypeError(
            f"unexpected keyword argument {min(unknown)!r}; the shared options are {choices(sorted(allowed))}"
        )
    options = {
        name: value for name, value in {**given, **own}.items() if value is not None or name == "channel_axis"
    }
    for name, value in options.items():
        _check(name, value)
    if "key" in options:
        options = {"reference_key": options["key"], "prediction_key": options["key"], **options}
    return cast(ScoringOptions, PRESETS[options["preset"]] | options if "preset" in options else options)


def _check(name: str, value: Any) -> None:
    if name in _CHOICES:
        check_choice(name, value, _CHOICES[name])
    elif name in _LEAST and (name, str(value)) != ("crop", "square"):
        check_count(name, value, _LEAST[name])
    elif name == "client" and not hasattr(value, "scheduler_info"):
        raise InputError(f"client must be a dask.distributed.Client, not {value!r}. Pass Client(address).")
    elif name == "max_gb":
        check_positive(name, value)
    elif name == "data_range" and not (isinstance(value, str) and value in get_args(RangeRule)):
        check_positive(
            name, value, f", the maximum minus the minimum, or one of {choices(get_args(RangeRule))}"
        )


def check_choice(name: str, value: object, allowed: Collection[str]) -> None:
    if not isinstance(value, str) or value not in allowed:
        raise InputError(f"{name} must be one of {choices(allowed)}, not {value!r}.")


def check_count(name: str, value: Any, least: int) -> None:
    if not is_whole_number(value) or value < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def check_positive(name: str, value: Any, meaning: str = "") -> None:
    if not isinstance(value, numbers.Real) or isinstance(value, bool) or not 0 < float(value) < math.inf:
        raise InputError(f"{name} must be one positive number{meaning}, not {value!r}.")
