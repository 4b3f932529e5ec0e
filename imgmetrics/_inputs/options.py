"""The options that the metrics share."""

import math
import numbers
import os
from collections.abc import Collection, Mapping
from typing import Any, Literal, TypedDict, get_args

import numpy as np

from imgmetrics._core.advice import option, quoted
from imgmetrics._core.arrays import is_whole_number
from imgmetrics._core.axes import parse_axes
from imgmetrics._core.errors import InputError
from imgmetrics._core.options import (
    DEFAULTS,
    Background,
    ChannelAxis,
    Channels,
    Crop,
    ImageLike,
    NanPolicy,
    Orientation,
    Range,
    RangeRule,
    ResolvedOptions,
    ScaleName,
    cache_key,
)
from imgmetrics._core.plan_cache import PlanCache
from imgmetrics._core.text import choices
from imgmetrics._inputs.keywords import unexpected_keyword
from imgmetrics._inputs.presets import AMBIGUOUS_PRESET, PRESETS

WindowName = Literal["box", "gaussian", "matlab", "padded"]
Combination = Literal["product", "sum"]


class _SampleOptions(TypedDict, total=False):
    orientation: Orientation | None
    """Turn pictures as their orientation tags say, or take them as they are stored."""
    magnitude: bool | None
    """True compares the magnitudes of complex values. False takes a real side as complex."""
    clip: bool | None
    """Clamp both sides to the data range."""
    quantize: bool | None
    """Clip, and round to the 255 steps of the data range, as saving an 8-bit file would."""


class MeaningOptions(_SampleOptions, total=False):
    """Keyword options that say what samples mean. Doses and regression tests take them too."""

    axes: str | None
    data_range: Range


class PredictionRangeOption(TypedDict, total=False):
    prediction_range: float | tuple[float, float] | None
    """The prediction's black and white, or its white alone. It is mapped onto the reference's data range."""


class BackgroundOption(TypedDict, total=False):
    background: Background | None
    """Lay each side that has alpha over this colour, and fill all outside the mask with it."""


class LoadingOptions(TypedDict, total=False):
    """Keyword options for reading the inputs."""

    nan: NanPolicy
    """"omit" leaves out a NaN or infinity that only one side has; "raise", the default, refuses it."""
    threads: int | None
    """By default one for each core, up to 16. Results do not depend on it."""
    key: str | int | None
    """The array to take from the two archives (.npz, HDF5, .mat). The next three are for one input each."""
    reference_key: str | int | None
    prediction_key: str | int | None
    mask_key: str | int | None
    ignore_frame_of_reference: bool | None
    """Compare DICOM files whose FrameOfReferenceUIDs differ, as after anonymising."""
    max_gb: float
    """The most that one image may hold in memory; 8 by default. Streaming is not held to it."""


class OtherOptions(_SampleOptions, PredictionRangeOption, BackgroundOption, LoadingOptions, total=False):
    """The shared keyword options that functions do not spell out. None leaves one at its default."""

    channel_axis: ChannelAxis
    """For arrays; None for no channels. By default a last axis of 3 or 4, among three or more."""
    batch_axis: int | None
    """Score each image along this axis alone, and average the scores."""
    modcrop: int | None
    """First cut rows and columns at their end to a multiple of this, as super-resolution scripts do."""
    client: Any
    """A dask.distributed Client, whose workers then read the files and compute."""


class Options(OtherOptions, MeaningOptions, total=False):
    """All keyword options that every function takes. `imgmetrics.mse` describes the common ones."""

    preset: str | None
    mask: ImageLike | None
    scale: ScaleName | None
    channels: Channels | None
    crop: Crop


class MetricOptions(TypedDict, total=False):
    """The options of particular metrics, for functions that compute several metrics."""

    window: WindowName | None
    window_size: int | None
    downsample: bool | None
    by_slice: bool | None
    combine: Combination | None
    saturate: bool | None
    device: Any
    weights: str | os.PathLike[str] | None
    luminance: float | None
    pixels_per_degree: float | None
    bins: int | None
    ratio: float | None
    frc_threshold: float | None


class ScoringOptions(Options, MetricOptions, total=False):
    """The shared options, and those of particular metrics."""


SHARED, SCORING = frozenset(Options.__annotations__), frozenset(ScoringOptions.__annotations__)
MEANING = frozenset(MeaningOptions.__annotations__)
_CHOICES: dict[str, Collection[str]] = {
    "preset": PRESETS,
    "scale": get_args(ScaleName),
    "nan": get_args(NanPolicy),
    "orientation": get_args(Orientation),
    "background": get_args(Background),
    "window": get_args(WindowName),
    "combine": get_args(Combination),
}
_known: PlanCache[ResolvedOptions] = PlanCache()
_RANGE_RULES = get_args(RangeRule)
_LEAST = {"crop": 0, "modcrop": 1, "threads": 1, "window_size": 3}


def resolve_options(given: Mapping[str, Any], allowed: frozenset[str] = SHARED) -> ResolvedOptions:
    """Check a call's options, and fill in its preset."""
    if not given:
        return DEFAULTS
    if (mask := given.get("mask")) is not None and "mask" in allowed:
        return resolve_options({**given, "mask": None}, allowed).replace(mask=mask)
    if (key := cache_key(given)) is None:
        return _resolved(given, allowed)
    return _known.get((key, allowed), lambda: _resolved(given, allowed))


def _resolved(given: Mapping[str, Any], allowed: frozenset[str]) -> ResolvedOptions:
    if unknown := given.keys() - allowed:
        raise unexpected_keyword(min(unknown), allowed)
    own = {
        name: _checked(name, value)
        for name, value in given.items()
        if value is not None or name == "channel_axis"
    }
    if (key := own.get("key")) is not None:
        own = {"reference_key": key, "prediction_key": key, **own}
    chosen = own.keys() | ({"channel_axis"} if "axes" in own else set())
    preset = PRESETS[own["preset"]] if "preset" in own else {}
    taken = {name: value for name, value in preset.items() if name not in chosen}
    options = DEFAULTS.replace(**taken, **own, from_preset=frozenset(taken))
    if options.names_batch:
        _refuse_range_for_each_image(given.get("data_range"))
    return options


def _refuse_range_for_each_image(given: Any) -> None:
    """Refuse what may be the two maxima of a batch of two, which would be read as black and white."""
    if getattr(given, "shape", None) == (2,) and given[0] > 0:
        raise InputError(
            "For a batch, an array as "
            + option("data_range")
            + " could be black and white, or one range for each image. Pass black and white as a tuple, or "
            "pass a range for each image to Accumulator.update."
        )


def _checked(name: str, value: Any) -> Any:
    if name in ("data_range", "prediction_range"):
        return _checked_range(name, value)
    if name == "axes":
        return parse_axes(value)
    if name == "preset" and value == AMBIGUOUS_PRESET:
        raise InputError(
            "Two methods are known as MATLAB's, and their scores differ. Pass "
            + option("preset", "matlab-builtin")
            + " for MATLAB's own ssim and psnr, or "
            + option("preset", "wang")
            + " for Wang's script on rgb2gray."
        )
    if name == "predictors":
        check_count(name, value, least=0)
        return int(value)
    if name in _CHOICES:
        check_choice(name, value, _CHOICES[name])
    elif name in _LEAST and (name, str(value)) != ("crop", "square"):
        check_count(name, value, _LEAST[name])
    elif name in ("clip", "quantize", "magnitude", "saturate", "by_slice"):
        if not isinstance(value, bool | np.bool_):
            raise InputError(option(name) + f" must be True or False, not {value!r}.")
        return bool(value)
    elif name == "client" and not hasattr(value, "scheduler_info"):
        raise InputError(f"client must be a dask.distributed.Client, not {value!r}. Pass Client(address).")
    elif name == "max_gb":
        check_positive(name, value)
    return value


def _checked_range(name: str, value: Any) -> Any:
    rules = _RANGE_RULES if name == "data_range" else ()
    if isinstance(value, str) and value in rules:
        return value
    if type(value) in (int, float) and 0 < value < math.inf:
        return float(value)
    plain = plain_numbers(value)
    ends = plain if isinstance(plain, list | tuple) else [0, plain]
    if len(ends) == 2 and all(map(_is_number, ends)) and 0 < float(ends[1]) - float(ends[0]) < math.inf:
        return (float(ends[0]), float(ends[1])) if ends is plain else float(plain)
    raise InputError(
        option(name)
        + " must be one positive number (white minus black), or both ends as in "
        + quoted(name, (-1, 1))
        + (f", or one of {choices(rules)}" if rules else "")
        + f". It is {value!r}."
    )


def black_and_white(given: Range) -> tuple[float, float]:
    """Return the ends of a range. One number is its white, and a rule or None leaves white as NaN."""
    if isinstance(given, tuple):
        return given
    return 0.0, math.nan if given is None or isinstance(given, str) else given


def plain_numbers(value: Any) -> Any:
    """Turn arrays and tensors into Python's numbers, and those of one element into one number."""
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(plain_numbers, value))
    if not hasattr(value, "tolist"):
        return value
    return value.item() if hasattr(value, "item") and math.prod(value.shape) == 1 else value.tolist()


def _is_number(value: object) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def check_choice(name: str, value: object, allowed: Collection[str]) -> None:
    if not isinstance(value, str) or value not in allowed:
        raise InputError(option(name) + f" must be one of {choices(allowed)}, not {value!r}.")


def check_count(name: str, value: Any, least: int) -> None:
    if not is_whole_number(value) or value < least:
        raise InputError(option(name) + f" must be a whole number of at least {least}, not {value!r}.")


def check_positive(name: str, value: Any) -> None:
    if not _is_number(value) or not 0 < float(value) < math.inf:
        raise InputError(option(name) + f" must be one positive number, not {value!r}.")
