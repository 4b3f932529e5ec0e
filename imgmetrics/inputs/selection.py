"""The `channels` option: colour alone, brightness, or channels by index."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from imgmetrics.core.arrays import is_whole_number
from imgmetrics.core.errors import InputError
from imgmetrics.core.image import RGB
from imgmetrics.core.source import Source, along
from imgmetrics.core.text import choices, counted
from imgmetrics.core.views import Computed, arranged, repeated, window
from imgmetrics.inputs.brightness import BRIGHTNESS, brightness_of
from imgmetrics.inputs.channels import first_channels, without_alpha
from imgmetrics.inputs.shapes import reconcile
from imgmetrics.inputs.side import Side


class Selection(NamedTuple):
    """Reconciled sides, whose whole values tell their scale, and the channels to compare from them."""

    reference: Side
    prediction: Side
    values: tuple[Source, Source]
    labels: tuple[str, ...] | None


def select_channels(reference: Side, prediction: Side, channels: Any, notes: list[str]) -> Selection:
    if channels is not None:
        if not isinstance(channels, str) or channels not in ("rgb", *BRIGHTNESS):
            return _by_index(reference, prediction, _indices(channels), notes)
        reference, prediction = _colour(reference, channels), _colour(prediction, channels)
        if channels != "rgb" and reference.channels + prediction.channels > 2:
            return _by_brightness(reference, prediction, channels, notes)
    reference, prediction = reconcile(reference, prediction, notes)
    return Selection(reference, prediction, (reference.source, prediction.source), reference.channel_names)


def _colour(side: Side, option: str) -> Side:
    """Keep red, green and blue; a grey image stays as it is."""
    side = without_alpha(side)
    if side.channels == 1 and (side.says_axes or side.squeezed().source.ndim <= 2):
        return side
    if side.channels != 3 or side.channel_names not in (None, RGB):
        found = ", ".join(side.channel_names or ()) or (side.channels if side.channels > 1 else "not known")
        raise InputError(
            f'channels="{option}" needs RGB, RGBA or grey, but the channels of {side.name} are {found}. '
            "Name their axis with channel_axis, or choose channels by index."
        )
    return side


def _by_brightness(reference: Side, prediction: Side, name: str, notes: list[str]) -> Selection:
    grey = reference.channels == 1, prediction.channels == 1
    reference, prediction = reconcile(_as_colour(reference), _as_colour(prediction), notes)
    axis = reference.channel_axis or 0
    first, second = (
        _taken(side.source, axis, [0])
        if is_grey and not BRIGHTNESS[name].black
        else brightness_of(side.source, axis, name)
        for side, is_grey in zip((reference, prediction), grey, strict=True)
    )
    return Selection(reference, prediction, (first, second), (name,))


def _as_colour(side: Side) -> Side:
    if side.channels > 1:
        return side
    side = side.squeezed()
    pixels = repeated(arranged(side.source, [*range(side.source.ndim), None]), (*side.source.shape, 3))
    return replace(side, source=pixels, channel_axis=pixels.ndim - 1, says_axes=True)


def _indices(channels: Any) -> list[int]:
    indices = list(channels) if np.iterable(channels) else [channels]
    if not indices or not all(map(is_whole_number, indices)):
        raise InputError(
            f"channels must be {choices(['rgb', *BRIGHTNESS])} or channel indices, not {channels!r}."
        )
    return list(map(int, indices))


def _by_index(reference: Side, prediction: Side, indices: list[int], notes: list[str]) -> Selection:
    fewer = min(reference, prediction, key=lambda side: side.channels)
    common = fewer.channels
    # Counting from the end is ambiguous where the ends differ.
    lowest = -common if reference.channels == prediction.channels else 0
    if not all(lowest <= index < common for index in indices):
        raise InputError(
            f"The channels {indices} are out of range: {fewer.name} has {counted(common, 'channel')}. "
            "Indices start at 0, and channel_axis says which axis they are on."
        )
    indices = [index % common for index in indices]
    reference, prediction = reconcile(
        first_channels(reference, common), first_channels(prediction, common), notes, keep_alpha=True
    )
    axis, names = reference.channel_axis, reference.channel_names
    if axis is None:
        return Selection(reference, prediction, (reference.source, prediction.source), None)
    values = _taken(reference.source, axis, indices), _taken(prediction.source, axis, indices)
    return Selection(
        reference, prediction, values, tuple(names[index] if names else str(index) for index in indices)
    )


def _taken(pixels: Source, axis: int, indices: list[int]) -> Source:
    first, last = min(indices), max(indices)
    spanned = window(pixels, along(axis, slice(first, last + 1), pixels.ndim))
    if indices == list(range(first, last + 1)):
        return spanned
    within = [index - first for index in indices]
    return Computed(spanned, lambda block: block.take(within, axis), pixels.dtype, axis, len(indices))
