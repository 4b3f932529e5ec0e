"""The ways in which a pair may have been read before it was scored, each with its statistics."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from imgmetrics._core.arrays import type_name
from imgmetrics._core.declarations import RGB
from imgmetrics._core.sources import Sources
from imgmetrics._core.views import Combined, Computed
from imgmetrics._engine.groups import unpack
from imgmetrics._engine.moments.sums import Moments, merge_moments
from imgmetrics._engine.reduce import moments_along, moments_of
from imgmetrics._inputs.channels import brightness_of
from imgmetrics._inputs.pair import Pair


class Deviation(NamedTuple):
    """One departure from a metric's default."""

    words: str
    is_mistake: bool = False
    """False for a convention that somebody may have chosen."""
    is_adjustment: bool = False
    """True for a change to the pictures, such as brightening, that papers report under the usual name."""


class Grouping(NamedTuple):
    """Parts that are each scored alone, and whose scores are averaged. What a view cannot give is NaN."""

    parts: Sequence[Moments]
    deviations: tuple[Deviation, ...] = ()
    key_suffix: str = ""
    data_range: float | None = None


def views_of(pairs: Sequence[Pair]) -> Iterator[Grouping]:
    """Return the plain view first. There are several pairs where the inputs are a batch."""
    first = pairs[0]
    whole = [pair.moments for pair in pairs]
    yield Grouping(whole)
    swapped = [moments_of(pair.sources.swapped(), pair.threads) for pair in pairs]
    yield Grouping(swapped, (Deviation("with the arguments swapped", is_mistake=True),))
    if len(pairs) > 1:
        yield Grouping([functools.reduce(merge_moments, whole)], (Deviation("pooled over the batch"),))
    for axis, noun in _axes_to_average(first):
        yield _averaged(pairs, axis, noun)
    if first.channel_axis is not None and first.shape[first.channel_axis] == len(RGB):
        lumas = [moments_of(_luma(pair.sources, first.channel_axis), pair.threads) for pair in pairs]
        yield Grouping([luma for luma in lumas if luma.samples], (Deviation("on luma"),))
    if first.channel_axis is not None and (channels := first.shape[first.channel_axis]) > 1:
        summed = [
            _with_errors(part, channels * part.squared_sum, channels * part.absolute_sum) for part in whole
        ]
        yield Grouping(summed, (Deviation("with the channels summed, not averaged", is_mistake=True),))
    if all(side.maximum > 0 for side in (*whole, *swapped)):
        own = [_over_own_maximum(x, y.maximum) for x, y in zip(whole, swapped, strict=True)]
        yield Grouping(own, (Deviation("with each image over its own maximum"),), data_range=1.0)
    if first.sources.reference.dtype == first.sources.prediction.dtype and first.reference_type.kind == "u":
        yield from _wrapped_views(pairs, whole)


def costly_views_of(pairs: Sequence[Pair]) -> Iterator[Grouping]:
    if len(pairs[0].shape) == len(pairs[0].spatial_axes) == 2:
        yield _averaged(pairs, 1, "columns, as scikit-learn does with a 2-D array")


def _averaged(pairs: Sequence[Pair], axis: int, noun: str) -> Grouping:
    parts = [part for pair in pairs for part in unpack(moments_along(pair.sources, axis, pair.threads))]
    return Grouping([part for part in parts if part.samples], (Deviation(f"averaged over {noun}"),))


def _axes_to_average(pair: Pair) -> Iterator[tuple[int, str]]:
    if pair.channel_axis is not None and pair.shape[pair.channel_axis] > 1:
        yield pair.channel_axis, "channels"
    for axis in pair.stacked_axes[:1]:
        yield axis, "frames" if pair.reference.axes[axis] == "T" else "slices"


def _luma(sources: Sources, axis: int) -> Sources:
    reference, prediction, mask, _ = sources
    counts = (
        None
        if mask is None
        else Computed(mask, lambda block: np.asarray(block.all(axis, keepdims=True)), mask.dtype, axis)
    )
    return Sources(brightness_of(reference, axis), brightness_of(prediction, axis), counts)


def _over_own_maximum(moments: Moments, prediction_maximum: float) -> Moments:
    """Derive the squared error of x / max x and y / max y, which is that of d / max y + gap × x."""
    count, gap = moments.samples, 1 / prediction_maximum - 1 / moments.maximum
    products = moments.comoment + moments.mean * moments.error_sum
    squared_sum = (
        moments.squared_sum / prediction_maximum**2
        + 2 * gap * products / prediction_maximum
        + gap**2 * count * moments.root_mean_square**2
    )
    return _with_errors(moments.times(1 / moments.maximum), max(squared_sum, 0.0))


def _with_errors(moments: Moments, squared_sum: float, absolute_sum: float = math.nan) -> Moments:
    return moments._replace(
        squared_sum=squared_sum,
        absolute_sum=absolute_sum,
        error_sum=math.nan,
        max_error=math.nan,
        comoment=math.nan,
    )


def _wrapped_moments(sources: Sources, threads: int | None) -> Moments:
    """Return the moments of the difference and of its square, both wrapped around in the unsigned type.

    The difference takes the place of the reference, and the square that of the prediction.
    """
    difference = Combined(sources[:2], lambda _, first, second: first - second, sources.reference.dtype)
    square = Computed(difference, lambda block: block * block, difference.dtype)
    return moments_of(Sources(difference, square, sources.mask), threads)


def _wrapped_views(pairs: Sequence[Pair], whole: Sequence[Moments]) -> Iterator[Grouping]:
    dtype = type_name(pairs[0].reference_type)

    def view(step: str, sums: Iterable[tuple[float, float]]) -> Grouping:
        parts = [_with_errors(part, *errors) for part, errors in zip(whole, sums, strict=True)]
        return Grouping(
            parts, (Deviation(f"with {step} wrapping around in {dtype}", is_mistake=True),), "_wraparound"
        )

    forward = [_wrapped_moments(pair.sources, pair.threads) for pair in pairs]
    backward = [_wrapped_moments(pair.sources.swapped(), pair.threads) for pair in pairs]
    yield view(
        "the squared difference", ((part.samples * (part.mean + part.bias), math.nan) for part in forward)
    )
    for step, parts in (("reference - prediction", forward), ("prediction - reference", backward)):
        yield view(
            step, ((part.samples * part.root_mean_square**2, part.samples * part.mean) for part in parts)
        )
