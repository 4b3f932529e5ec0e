"""The `channels` option: colour alone, brightness, or channels by index."""

from typing import Any, NamedTuple

import numpy as np

from imgmetrics._core.advice import option, quoted
from imgmetrics._core.arrays import is_whole_number
from imgmetrics._core.axes import Dimension
from imgmetrics._core.declarations import RGB
from imgmetrics._core.errors import InputError
from imgmetrics._core.image import Image
from imgmetrics._core.source import Source, along, whole
from imgmetrics._core.text import choices, counted
from imgmetrics._core.views import Computed, arranged, repeated, window
from imgmetrics._inputs.brightness import BRIGHTNESS
from imgmetrics._inputs.channels import as_grey, first_channels, without_alpha
from imgmetrics._inputs.shapes import reconcile


class Selection(NamedTuple):
    """The channels to compare. They are taken after the scale, which the whole values tell."""

    labels: tuple[str, ...] | None = None
    indices: list[int] | None = None
    brightness: str | None = None
    is_grey: tuple[bool, bool] = (False, False)
    """Which sides were grey before they were repeated to match the other's colour."""

    @property
    def needs_white(self) -> bool:
        return self.brightness is not None and BRIGHTNESS[self.brightness].needs_white

    def shape_of(self, image: Image) -> tuple[int, ...]:
        count = 1 if self.brightness else len(self.indices or range(image.channels))
        return tuple(
            count if letter == "C" else size for size, letter in zip(image.shape, image.axes, strict=True)
        )


def select_channels(
    reference: Image, prediction: Image, channels: Any, notes: list[str]
) -> tuple[Image, Image, Selection]:
    """Reconcile the sides as far as the chosen channels need."""
    if channels is not None:
        if not isinstance(channels, str) or channels not in ("rgb", *BRIGHTNESS):
            return _by_index(reference, prediction, _indices(channels), notes)
        reference, prediction = _colour(reference, channels), _colour(prediction, channels)
        if channels != "rgb" and reference.channels + prediction.channels > 2:
            is_grey = reference.channels == 1, prediction.channels == 1
            reference, prediction = reconcile(_as_colour(reference), _as_colour(prediction), notes)
            return reference, prediction, Selection((channels,), None, channels, is_grey)
    reference, prediction = reconcile(reference, prediction, notes)
    return reference, prediction, Selection(reference.channel_names)


def _colour(image: Image, channels: str) -> Image:
    """Keep red, green and blue; a grey image stays as it is."""
    image = without_alpha(image)
    if image.channels == 1 and (not image.is_bare or "C" in image.axes or len(image.spatial_axes) <= 2):
        return image
    if image.channels != 3 or image.channel_names not in (None, RGB):
        found = ", ".join(image.channel_names or ()) or (
            image.channels if image.channels > 1 else "not known"
        )
        raise InputError(
            quoted("channels", channels)
            + f" needs RGB, RGBA or grey, but the channels of {image.name} are {found}. Name their axis with "
            + option("axes")
            + " or "
            + option("channel_axis")
            + ", or choose channels by index."
        )
    return image


def _as_colour(image: Image) -> Image:
    if image.channels > 1:
        return image
    image = as_grey(image)
    return image.replace(
        source=repeated(arranged(image.source, [*range(len(image.axes)), None]), (*image.shape, 3)),
        axes=image.axes + "C",
        dimensions=image.dimensions and (*image.dimensions, Dimension("")),
    )


def _indices(channels: Any) -> list[int]:
    indices = list(channels) if np.iterable(channels) else [channels]
    if not indices or not all(map(is_whole_number, indices)):
        raise InputError(
            option("channels")
            + f" must be {choices(['rgb', *BRIGHTNESS])} or channel indices, not {channels!r}."
        )
    return list(map(int, indices))


def _by_index(
    reference: Image, prediction: Image, indices: list[int], notes: list[str]
) -> tuple[Image, Image, Selection]:
    fewer = min(reference, prediction, key=lambda side: side.channels)
    common = fewer.channels
    # Counting from the end is ambiguous where the ends differ.
    lowest = -common if reference.channels == prediction.channels else 0
    if not all(lowest <= index < common for index in indices):
        raise InputError(
            f"The channels {indices} are out of range: {fewer.name} has {counted(common, 'channel')}. "
            "Indices start at 0, and " + option("channel_axis") + " says which axis they are on."
        )
    indices = [index % common for index in indices]
    reference, prediction = reconcile(
        first_channels(reference, common), first_channels(prediction, common), notes, keep_alpha=True
    )
    if "C" not in reference.axes:
        return reference, prediction, Selection()
    names = reference.channel_names
    return reference, prediction, Selection(tuple(names[at] if names else str(at) for at in indices), indices)


def take_channels(source: Source, axis: int, indices: list[int]) -> Source:
    first, last = min(indices), max(indices)
    spanned = window(source, along(axis, slice(first, last + 1), source.ndim))
    if indices == list(range(first, last + 1)):
        return spanned
    within: Any = (*whole(axis), [index - first for index in indices])
    return Computed(
        spanned,
        lambda block: block[within],
        source.dtype,
        axis,
        len(indices),
        is_portable=True,
    )
