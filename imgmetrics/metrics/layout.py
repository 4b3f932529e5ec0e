"""The rules that say over which axes a window slides, and the parts that are scored apart."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from imgmetrics.core.arrays import Array
from imgmetrics.core.errors import InputError, TooSmallError
from imgmetrics.core.finding import Finding
from imgmetrics.core.image import RGB
from imgmetrics.core.metric import Direction, Metric, Settings
from imgmetrics.core.source import as_whole
from imgmetrics.core.text import counted, dimensions
from imgmetrics.core.views import arranged
from imgmetrics.engine.blocks import memory_order
from imgmetrics.engine.holding import held_together, split
from imgmetrics.engine.moments import SQUARES
from imgmetrics.engine.sources import Sources
from imgmetrics.inputs.pair import Pair

_PLANE_BYTES = 24  # for each sample, in the scales that a metric keeps as float64


class Scored(NamedTuple):
    """A window metric's value, and how it was made."""

    samples: int
    value: float
    method: str
    findings: tuple[Finding, ...] = ()


class Layout(NamedTuple):
    pair: Pair
    axes: list[int]
    """Those along which the window slides."""
    channel_axis: int | None
    """Set where each part keeps all its channels."""
    findings: tuple[Finding, ...] = ()

    @property
    def size(self) -> list[int]:
        return [self.pair.shape[axis] for axis in self.axes]

    @property
    def kept(self) -> list[int | None]:
        """The axes of a part: the spatial ones, and then the channels."""
        return [*self.axes, self.channel_axis]

    def planes(self, label: str) -> Iterator[Sources]:
        """Give each part whole, for a metric that streams from plane to plane but not within one."""
        work = f"{label} of a plane of {self.pair.reference.name}"
        for part in parts_of(self.pair.sources, self.kept, self.pair.threads):
            yield held_together(part, work, self.pair.options, _PLANE_BYTES)

    def words(self, *, mixes_channels: bool = False) -> str:
        pair = self.pair
        channels = 1 if pair.channel_axis is None or mixes_channels else pair.shape[pair.channel_axis]
        slices = math.prod(pair.shape[axis] for axis in pair.spatial_axes if axis not in self.axes)
        counts = [
            counted(count, noun) for count, noun in ((channels, "channel"), (slices, "slice")) if count > 1
        ]
        return f", mean over {' and '.join(counts)}" if counts else ""

    def scored(self, values: Sequence[float], method: str) -> Scored:
        """Average the parts that have a score."""
        refuse_unmatched_gaps(self.pair)
        found = [value for value in values if not math.isnan(value)]
        words = method + self.words(mixes_channels=self.channel_axis is not None)
        if 0 < len(found) < len(values):
            words += f"; {len(values) - len(found)} have no score"
        return Scored(len(found), sum(found) / len(found) if found else math.nan, words, self.findings)


def parts_of(sources: Sources, kept: Sequence[int | None], threads: int | None) -> Iterator[Sources]:
    """Give the `kept` axes, in that order, for each index of the others."""
    for axis, size in enumerate(sources.reference.shape):
        if size > 1 and axis not in kept:
            for part in split(sources, axis, threads):
                yield from parts_of(part, kept, threads)
            return
    yield Sources(*(arranged(source, kept) for source in sources if source is not None))


def refuse_unmatched_gaps(pair: Pair) -> None:
    """A window passes over any NaN, so the pixels must be asked whether the other side shares it."""
    if pair.reference.source.dtype.kind in "fc" or pair.prediction.source.dtype.kind in "fc":
        pair.tally(SQUARES)


def sliding_layout(pair: Pair, label: str, size: int, *, by_slice: bool) -> Layout:
    """Slide over up to three axes, in their order in memory, to which the window is indifferent."""
    axes, findings = _spatial_axes(pair, label)[-2 if by_slice else -3 :], []
    thinnest = min(axes, key=pair.shape.__getitem__, default=0)
    if len(axes) == 3 and pair.shape[thinnest] < size:
        axes.remove(thinnest)
        message = (
            f"The volume is {pair.shape[thinnest]} thick along axis {thinnest}, less than the window of "
            f"{size}, so "
            f"{label} is the mean of its 2-D slices. If that axis holds channels or images, say so with "
            "channel_axis or batch_axis."
        )
        findings.append(Finding("scored-by-slice", "note", message))
    _check_size(pair, axes, label, size, len(axes) or 2)
    if (
        len(pair.shape) == 2 == len(axes)
        and pair.sources.reference.strides[0] > pair.sources.reference.strides[1]
    ):
        return Layout(pair, axes, None)
    order = memory_order(pair.sources.reference)
    is_interleaved = order[-1] == pair.channel_axis and pair.shape[order[-1]] <= 4
    return Layout(
        pair, sorted(axes, key=order.index), pair.channel_axis if is_interleaved else None, tuple(findings)
    )


def planar_layout(pair: Pair, label: str, least: int, *, keeps_colour: bool = False) -> Layout:
    """Score each plane apart, and each channel unless the metric has its own way with RGB."""
    axes = _spatial_axes(pair, label)[-2:]
    _check_size(pair, axes, label, least, 2)
    is_colour = (
        pair.channel_axis is not None
        and pair.shape[pair.channel_axis] == 3
        and pair.channel_labels in (None, RGB)
    )
    return Layout(pair, axes, pair.channel_axis if keeps_colour and is_colour else None)


def plane_mask(part: Sources) -> Array | None:
    return None if part.mask is None else np.asarray(as_whole(part.mask).all(axis=-1, keepdims=True))


def _spatial_axes(pair: Pair, label: str) -> list[int]:
    if pair.may_be_batch:
        raise InputError(
            f"{pair.reference.name} has four or more axes, and {label} of a batch taken for a volume is far "
            "too "
            "good. Pass batch_axis=0 if it is a batch, and channel_axis for its channels (None if it has "
            "none)."
        )
    return pair.spatial_axes


def _check_size(pair: Pair, axes: list[int], label: str, least: int, count: int) -> None:
    if len(axes) < count or any(pair.shape[axis] < least for axis in axes):
        hint = " If one axis holds channels, name it with channel_axis." * (
            len(pair.shape) > 2 and pair.channel_axis is None
        )
        raise TooSmallError(
            f"{label} needs at least {dimensions([least] * count)} pixels, but what is compared of "
            f"{pair.reference.name} is {dimensions(pair.shape)}. Use a larger image or a pixel metric.{hint}"
        )


def window_metric(
    key: str,
    label: str,
    better: Direction,
    score: Callable[[Pair, Settings], Scored],
    undefined_when: str = "",
) -> Metric[Scored]:
    return Metric(
        key=key,
        label=label,
        unit="none",
        better=better,
        formula="{method}, with data range L = {data_range}",
        statistic=score,
        finish=lambda scored, _: scored.value,
        needs="data_range",
        undefined_when=f"no whole window counts{undefined_when}",
        is_default=False,
    )
