"""Find the scale and the kind of an alpha, and refuse one that has two readings."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from imgmetrics._core.advice import one_of, option, quoted
from imgmetrics._core.arrays import Array, full_scale
from imgmetrics._core.conversion import Conversion
from imgmetrics._core.errors import InputError
from imgmetrics._core.image import Image
from imgmetrics._core.options import Range, ResolvedOptions
from imgmetrics._core.source import Source, is_streamed
from imgmetrics._core.text import number
from imgmetrics._engine.extent import extent_of
from imgmetrics._inputs.channels import has_alpha, is_opaque
from imgmetrics._inputs.kinds import DARK_PEAK, FULL_16_BIT_PEAK
from imgmetrics._inputs.masks import place_mask
from imgmetrics._inputs.options import black_and_white

_SLACK, _OVERSHOOT = 0.1, 0.5
_PROBED_SIDE = 100


class Alpha(NamedTuple):
    """The transparency of one side."""

    channel: Image
    """With the axes of the colour, among which it has one channel."""
    is_premultiplied: bool
    ends: tuple[float, float] = (math.nan, math.nan)
    """The values that stand for fully transparent and for opaque. `with_ends` finds them."""


Alphas = tuple[Alpha | None, Alpha | None]


def background_advice() -> str:
    colours = one_of(option("background", colour) for colour in ("white", "black"))
    return "To lay what is transparent over the colour that it is shown on, pass " + colours + "."


def has_transparency(image: Image) -> bool:
    return has_alpha(image) and not is_opaque(image)


def with_shared_names(first: Image, second: Image) -> tuple[Image, Image]:
    """Let channels without names take the other side's, which say whether the last one is alpha."""
    if first.channels != second.channels or bool(first.channel_names) == bool(second.channel_names):
        return first, second
    names = first.channel_names or second.channel_names
    return first.replace(channel_names=names), second.replace(channel_names=names)


def alpha_channel(image: Image) -> Image:
    return image.select(image.axes.index("C"), image.channels - 1)


def alpha_of(image: Image, colour: Image) -> Alpha | None:
    """Return an image's alpha, arranged as the colour that is compared. An opaque image has none."""
    if not has_transparency(image):
        return None
    alpha = alpha_channel(image)
    placed = alpha.replace(source=place_mask(alpha, colour, colour.shape), axes=colour.axes)
    return Alpha(placed, image.is_premultiplied)


def with_ends(alphas: Alphas, options: ResolvedOptions) -> Alphas:
    """Find which values each side's alpha runs between. The prediction's own range comes first."""
    names, threads = ("data_range", "prediction_range"), options.threads
    ranges = options.data_range, options.prediction_range or options.data_range
    first, second = (
        alpha and alpha._replace(ends=_ends_of(alpha.channel, name, given, threads))
        for alpha, name, given in zip(alphas, names, ranges, strict=True)
    )
    for alpha, reference, given in zip((first, second), (None, first), ranges, strict=True):
        black, white = black_and_white(given)
        is_from_0 = alpha is not None and alpha.ends == (0, 1) and alpha.channel.dtype.kind == "f"
        if alpha and is_from_0 and black < 0 and abs(white - 1) <= _SLACK:
            _check_runs_from_0(alpha, reference, threads)
    return first, second


def _check_runs_from_0(alpha: Alpha, reference: Alpha | None, threads: int | None) -> None:
    """Refuse an alpha that could run from 0, or from the negative black of its colour."""
    extent = extent_of(alpha.channel.values, threads)
    spans_0_to_1 = extent.minimum <= _SLACK and extent.maximum >= 1 - _SLACK
    if reference:  # it must be nearly transparent somewhere too
        clear, opaque = reference.ends
        is_confirmed = extent_of(reference.channel.values, threads).minimum <= clear + (opaque - clear) / 4
    else:
        is_confirmed = extent.minimum >= -_SLACK
    if not (spans_0_to_1 and is_confirmed):
        raise InputError(
            f"The alpha of {alpha.channel.name} is {extent}. It could run from 0 to 1, or start below 0 as "
            "the colour does. Convert the colour to 0 to 1, for example with (x + 1) / 2. If the alpha "
            "starts below 0, convert it too. Then leave out the range that starts below 0."
        )


def _ends_of(alpha: Image, name: str, given: Range, threads: int | None) -> tuple[float, float]:
    """Return `_known_ends`, or refuse. `name` is the option for this side's range."""
    if ends := _known_ends(alpha, given, threads):
        return ends
    raise InputError(
        f"The alpha of {alpha.name} is {extent_of(alpha.values, threads)}, so it is not known which value is "
        "opaque. If it is on the scale of the colour, give that image's black and white with "
        + option(name)
        + ". If not, make that channel floats from 0 to 1."
    )


def _known_ends(alpha: Image, given: Range, threads: int | None) -> tuple[float, float] | None:
    """Return the values of a transparent and of an opaque pixel, if the type, the values or a range tell."""
    if alpha.white or alpha.dtype.char in "?B":
        return 0.0, float(alpha.white or full_scale(alpha.dtype))
    extent = extent_of(alpha.values, threads)
    black, white = black_and_white(given)
    is_16_bit, slack = alpha.dtype.char == "H", _SLACK * (white - black)
    if not is_16_bit and extent.is_within(-_OVERSHOOT, 1 + _OVERSHOOT):
        return 0.0, 1.0
    if extent.is_within(0, white):  # as in 12 bits
        return 0.0, white
    if alpha.dtype.kind == "f" and extent.is_within(black - slack, white + slack):  # as from a network
        return black, white
    if is_16_bit and not 0 < extent.maximum <= FULL_16_BIT_PEAK:
        return 0.0, float(full_scale(alpha.dtype))
    if not is_16_bit and extent.minimum >= 0 and extent.maximum in (255, 65535):
        return 0.0, extent.maximum
    return None


def check_alpha_maps_as_colour(
    reference: Image, prediction: Image, mapping: Conversion, options: ResolvedOptions
) -> None:
    """Refuse to map an alpha with its colour, if it fits the reference's better on a scale of its own."""
    if options.channels is not None or not (has_alpha(reference) and has_alpha(prediction)):
        return
    wanted, found = (
        np.array([extent.minimum, extent.maximum], np.float64)
        for extent in (
            extent_of(alpha_channel(side).values, options.threads) for side in (reference, prediction)
        )
    )
    ends = _known_ends(alpha_channel(reference), options.data_range, options.threads)
    opaque = ends[1] if ends else full_scale(reference.dtype)
    mapped = (found * mapping.factor + mapping.offset) / (1 if options.scale == "unit" else opaque)
    black, white = black_and_white(options.prediction_range)
    readings = mapped, found, (found - black) / (white - black)
    as_colour, *as_alpha = (np.abs(each - wanted / opaque).sum() for each in readings)
    if reference.channel_names or prediction.channel_names:
        is_misread = min(as_alpha) + 1e-6 < as_colour
    else:  # the fourth channel may be data, so this needs plain evidence
        is_misread = abs(wanted[1] / opaque - 1) <= _SLACK and max(4 * min(as_alpha), _SLACK) < as_colour
    if is_misread and wanted[0] >= 0 and wanted[1] <= opaque:
        raise InputError(
            f"The alpha of {reference.name} has a scale of its own, but "
            + option("prediction_range")
            + f" would map the alpha of {prediction.name} as colour. "
            + background_advice()
        )


def check_suits_white(colour: Source, alpha: Alpha, white: float, threads: int | None) -> None:
    """Refuse to lay a picture over the white of another scale, which would hide that the scales differ."""
    opaque = alpha.ends[1]
    if (opaque > DARK_PEAK) == (white > DARK_PEAK) or alpha.channel.dtype.char in "?BH":
        return
    extent = extent_of(colour, threads)
    if opaque / 10 < extent.maximum <= 2 * opaque:
        raise InputError(
            f"The colour of {alpha.channel.name} is {extent}, and its alpha is opaque at {number(opaque)}. "
            f"But the white of the comparison is {number(white)}. Give the reference's white as "
            + option("data_range")
            + ", and the prediction's as "
            + option("prediction_range")
            + "."
        )


def alpha_advice(transparent: Image, other: Image) -> str:
    """Say how to compare an image that has alpha with one of its size that has none."""
    alone = "pass " + option("channels", "rgb") + " to compare the colour alone."
    if is_opaque(transparent):
        return "One has an alpha that hides nothing, so " + alone
    advice = "One has alpha. " + background_advice()
    if is_streamed(transparent.source, other.source) or _shows_background(transparent, other):
        return advice
    return advice + f" If {other.name} is the same picture with its alpha cut off, " + alone


def _shows_background(transparent: Image, other: Image) -> bool:
    """Tell whether `other` looks more like `transparent` over black or white than like its colour alone."""
    layers, shown = map(_probed, (transparent, other))
    colour, shares = layers[:, :-1].mean(axis=1), layers[:, -1] / (layers[:, -1].max() or 1)
    levels = 0, full_scale(transparent.dtype)
    readings = [colour, *(colour * shares + level * (1 - shares) for level in levels)]
    with np.errstate(all="ignore"):
        alone, *others = np.nan_to_num([np.corrcoef(each, shown.mean(axis=1))[0, 1] for each in readings])
    return bool(max(others) > alone + 1e-9)


def check_can_be_laid_over(reference: Image, prediction: Image, *, has_mask: bool) -> None:
    """Refuse an alpha that has two readings under `background`."""
    _check_premultiplication(reference, prediction)
    # With a mask or labels, a background may be meant for them alone.
    may_be_data = has_mask and reference.channels == prediction.channels
    for side in filter(has_alpha, with_shared_names(reference, prediction)):
        if may_be_data and not side.channel_names and not is_opaque(side):
            raise InputError(
                f"The fourth channel of {side.name} could be alpha, to lay over the background, or data. "
                "Save it in a format that says which, such as PNG or TIFF. Or name the channels, as in "
                f"Image(array, channel_axis={side.axis('C')}, channel_names=['red', 'green', 'blue', "
                "'alpha']), with any other last name for data."
            )
        _check_is_no_converted_picture(side)


def check_needs_no_background(reference: Image, prediction: Image, options: ResolvedOptions) -> None:
    """Refuse to drop real alpha unasked, or to map it as if it were colour."""
    sides, given = (reference, prediction), options.prediction_range
    if "channels" in options.from_preset and (side := next(filter(has_transparency, sides), None)):
        raise InputError(
            f"{side.name} is partly transparent, and "
            + quoted("preset", options.preset)
            + " would score the colour that its alpha hides. "
            + background_advice()
        )
    if options.channels is not None:
        return
    for side in filter(has_alpha, sides):
        if side.channel_names:  # only then is an opaque alpha dropped
            _check_is_no_converted_picture(side)
    starts_below_0 = isinstance(given, tuple) and given[0] < -given[1] / 4
    is_picture = bool(prediction.channel_names) or reference.dtype.kind == "u"
    if (
        starts_below_0
        and is_picture
        and has_alpha(prediction)
        and extent_of(alpha_channel(prediction).values, options.threads).minimum >= 0
    ):
        raise InputError(
            f"The alpha of {prediction.name} is nowhere negative, so "
            + quoted("prediction_range", given)
            + " may not describe it. "
            + background_advice()
        )


def _check_is_no_converted_picture(image: Image) -> None:
    """Refuse whole numbers whose alpha peaks at 1. That is opaque in floats, but almost clear in bytes."""
    if image.dtype.char in "?BH" or image.is_premultiplied or is_streamed(image.source):
        return
    layers = _probed(image)
    if layers[:, -1].max() == 1 < layers.max() and (layers == np.rint(layers)).all():
        raise InputError(
            f"{image.name} holds whole numbers up to {number(layers.max())} as {image.dtype}, and its alpha "
            "peaks at 1. That could be opaque, or almost clear. If it is opaque, divide the colour by its "
            "white, such as 255. If not, convert the image back to uint8 or uint16."
        )


def _check_premultiplication(first: Image, second: Image) -> None:
    """Refuse an array beside a premultiplied file, unless it follows the file better as straight alpha."""
    file, array = (first, second) if first.is_premultiplied else (second, first)
    is_open = file.is_premultiplied and not (array.channel_names or array.is_premultiplied)
    is_open = is_open and (array.shape, array.axes) == (file.shape, file.axes)
    if not (is_open and has_transparency(file)) or is_streamed(file.source, array.source):
        return
    wanted, layers = (np.nan_to_num(_probed(side), posinf=0, neginf=0) for side in (file, array))
    target, colour, alpha = wanted[:, :-1].sum(axis=1), layers[:, :-1].sum(axis=1), layers[:, -1]

    def misfit(*terms: Array) -> float:
        """Fit a gain and an offset, as the array may be on any scale."""
        columns = np.column_stack(terms)
        return float(np.sum((columns @ np.linalg.lstsq(columns, target)[0] - target) ** 2))

    if misfit(colour, np.ones_like(alpha)) <= misfit(colour * alpha, alpha) + 1e-12 * target @ target:
        raise InputError(
            f"{file.name} has premultiplied alpha, and {array.name} could have either kind. Save it in a "
            "file that says which, or pass it as Image(array, channel_axis=-1, channel_names=['red', "
            "'green', 'blue', 'alpha'], is_premultiplied=True), or with False for straight alpha."
        )


def _probed(image: Image) -> Array:
    """Return a coarse lattice of an image, with a row for each pixel and a column for each channel."""
    steps = (
        1 if letter == "C" else 1 + size // _PROBED_SIDE
        for size, letter in zip(image.shape, image.axes, strict=True)
    )
    values = np.asarray(image.pixels[tuple(slice(None, None, step) for step in steps)], np.float64)
    return (np.moveaxis(values, image.axes.index("C"), -1) if "C" in image.axes else values).reshape(
        -1, image.channels
    )
