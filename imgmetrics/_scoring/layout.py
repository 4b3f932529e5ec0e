"""The rules that say along which axes a metric's blocks are cut, and what is averaged."""

import math
import re

from imgmetrics._core.advice import option
from imgmetrics._core.axes import UNNAMED, in_reading_order, spatial_indices
from imgmetrics._core.declarations import LINEAR, RGB, SRGB
from imgmetrics._core.errors import InputError, TooSmallError
from imgmetrics._core.finding import Finding
from imgmetrics._core.geometry import Geometry
from imgmetrics._core.metric import AnyMetric, Layout
from imgmetrics._core.source import along
from imgmetrics._core.text import counted, dimensions
from imgmetrics._engine.blocks import memory_order
from imgmetrics._inputs.alpha import background_advice, has_transparency
from imgmetrics._inputs.axes import COLOUR_LENGTHS
from imgmetrics._inputs.channels import has_alpha
from imgmetrics._inputs.pair import Pair

FLAT = Layout([], [], None)
_LINEAR = r"(?i)linear|g10|^gamma 1\b(?!\.)|cICP \d+/8/"
_BT_709 = rf"(?i)^({LINEAR}|gamma 1)$|sc?RGB|(rec|bt)\W*709|cICP 1/"


def layout_of(pair: Pair, metric: AnyMetric, group_axis: int | None = None) -> Layout:
    """Lay out the pair or, with a `group_axis`, each index of that axis."""
    if metric.reads == "samples":
        return FLAT
    if group_axis is not None:
        pair = pair.within(along(group_axis, slice(0, 1), len(pair.shape)))
    channel_axis = None if pair.channel_axis == group_axis else pair.channel_axis
    if metric.light:
        _check_light(pair, metric, channel_axis)
    if metric.reads == "pixels":
        return _pixels(pair, metric, channel_axis)
    _refuse_possible_batch(pair, metric)
    if metric.colour != "apart":
        _refuse_possible_colour(pair, metric.label)
    if metric.reads == "image":
        return _image(pair, channel_axis, group_axis)
    return (_windows if metric.reads == "windows" else _planes)(pair, metric, channel_axis)


def _check_light(pair: Pair, metric: AnyMetric, channel_axis: int | None) -> None:
    channels = 1 if channel_axis is None else pair.shape[channel_axis]
    if channels > 1 and (channels != 3 or pair.channel_labels not in (None, RGB)):
        advice: str = "Choose them by their indices, as " + option("channels") + "."
        if channels == 4 and has_alpha(pair.reference):
            is_transparent = any(map(has_transparency, (pair.reference, pair.prediction)))
            advice = background_advice() if is_transparent else "Pass " + option("channels", "rgb") + "."
        raise InputError(
            f"{metric.label} needs grey or RGB, but the channels of {pair.reference.name} are "
            f"{', '.join(pair.channel_labels or ()) or channels}. " + advice
        )
    for side in () if pair.options.scale == "stored" else (pair.reference, pair.prediction):
        space = side.colour_space or ""
        is_linear = bool(re.search(_LINEAR, space))
        if metric.light == "linear" and is_linear and channels > 1 and not re.search(_BT_709, space):
            raise InputError(
                f"{metric.label} needs the primaries of BT.709, but {side.name} declares {space}. Convert it "
                "to linear BT.709, or choose a metric that needs no colour space, such as relative_mse."
            )
        fits = {"sRGB": space == SRGB, "encoded": not is_linear, "linear": is_linear}[metric.light or "sRGB"]
        if space and not fits:
            needs = {"linear": "linear light", "encoded": "a picture for display"}.get(
                str(metric.light), SRGB
            )
            raise InputError(
                f"{metric.label} needs {needs}, but {side.name} declares {space}. Convert it, choose a "
                f"metric for {'HDR, such as hdr_flip or pu21_psnr' if is_linear else 'such pictures'}, "
                "or pass " + option("scale", "stored") + " to take its numbers as they are."
            )


def _pixels(pair: Pair, metric: AnyMetric, channel_axis: int | None) -> Layout:
    if pair.channel_axis is None and metric.light:
        _refuse_possible_batch(pair, metric)
        _refuse_possible_colour(pair, metric.label)
    elif pair.channel_axis is None and len(pair.spatial_axes) > 2 and _may_have_channels(pair):
        raise InputError(
            f"{pair.reference.name} is {dimensions(pair.reference.shape)}, and {metric.label} must know "
            "which axis holds channels. Pass "
            + option("channel_axis", 0)
            + ", "
            + option("channel_axis", -1)
            + " or "
            + option("axes")
            + "."
        )
    channels = 1 if channel_axis is None else pair.shape[channel_axis]
    if channels < metric.least_size:
        raise TooSmallError(
            f"{metric.label} needs at least {metric.least_size} channels, but {pair.reference.name} has "
            f"{channels}. If one axis holds channels, name it with " + option("channel_axis") + "."
        )
    return Layout([], [], channel_axis)


def _windows(pair: Pair, metric: AnyMetric, channel_axis: int | None) -> Layout:
    """Choose the axes, up to three, along which a window slides."""
    size, shape, findings = 2 * metric.halo + 1, pair.shape, []
    axes = pair.spatial_axes[-2 if metric.by_slice else -3 :]
    thinnest = min(axes, key=shape.__getitem__, default=0)
    if len(axes) == 3 and shape[thinnest] < size:
        axes.remove(thinnest)
        message = (
            f"The volume is {shape[thinnest]} thick along axis {_as_in_one_image(pair, thinnest)}, less than "
            f"the window of {size}, so {metric.label} is the mean of its 2-D slices. If that axis holds "
            "channels or images, say so with " + option("axes") + "."
        )
        findings.append(Finding("scored-by-slice", "note", message))
    _check_size(pair, axes, metric.label, size, len(axes) or 2)
    if metric.is_isotropic or metric.colour == "apart":
        order = memory_order(pair.sources.reference)
        if metric.is_isotropic:
            axes.sort(key=order.index)
        if metric.colour == "apart" and (order[-1] != channel_axis or shape[order[-1]] > 4):
            channel_axis = None  # only a few interleaved channels are cheaper to read together
    words = _averaged(pair, axes, has_channels=metric.colour == "apart")
    return Layout(axes, [shape[axis] for axis in axes], channel_axis, words, findings=tuple(findings))


def _planes(pair: Pair, metric: AnyMetric, channel_axis: int | None) -> Layout:
    axes = pair.spatial_axes[-2:]
    _check_size(pair, axes, metric.label, metric.least_size, 2)
    is_rgb = channel_axis is not None and pair.shape[channel_axis] == 3 and pair.channel_labels in (None, RGB)
    if metric.colour == "apart" or (metric.colour == "rgb" and not is_rgb):
        channel_axis = None
    words = _averaged(pair, axes, has_channels=channel_axis is None)
    others = (size for axis, size in enumerate(pair.shape) if axis not in (*axes, channel_axis))
    return Layout(axes, [pair.shape[axis] for axis in axes], channel_axis, words, math.prod(others))


def _image(pair: Pair, channel_axis: int | None, group_axis: int | None) -> Layout:
    """Put frames first, then slices, rows and columns, and channels last."""
    letters, spatial = pair.reference.axes, in_reading_order(pair.reference.axes)
    others = [axis for axis, letter in enumerate(letters) if axis not in spatial and letter != "C"]
    axes = [axis for axis in (*others, *spatial, channel_axis) if axis is not None and axis != group_axis]
    return Layout(
        axes,
        [pair.shape[axis] for axis in axes],
        channel_axis,
        letters="".join(letters[axis] for axis in axes),
    )


def geometry_of(pair: Pair, layout: Layout) -> Geometry | None:
    """Return the reference's geometry along the spatial axes of a layout, in their order there."""
    geometry, spatial = pair.reference.geometry, spatial_indices(pair.reference.axes)
    if geometry is None or geometry.axes != len(spatial):
        return None
    return geometry.of_axes([spatial.index(axis) for axis in layout.axes if axis in spatial])


def mean_words(channels: int, slices: int, frames: int) -> str:
    parts = (channels, "channel"), (slices, "slice"), (frames, "frame")
    counts = [counted(count, noun) for count, noun in parts if count > 1]
    return f", mean over {' and '.join(counts)}" if counts else ""


def _averaged(pair: Pair, axes: list[int], *, has_channels: bool) -> str:
    shape = pair.shape
    if len(axes) == len(shape):
        return ""
    spatial = pair.spatial_axes
    return mean_words(
        shape[pair.channel_axis] if has_channels and pair.channel_axis is not None else 1,
        math.prod(shape[axis] for axis in spatial if axis not in axes),
        math.prod(shape[axis] for axis in pair.stacked_axes if axis not in spatial),
    )


def _as_in_one_image(pair: Pair, axis: int) -> int:
    return axis - ("N" in pair.reference.axes[:axis])


def _image_shape(pair: Pair) -> list[int]:
    return [size for size, letter in zip(pair.shape, pair.reference.axes, strict=True) if letter != "N"]


def _may_have_channels(pair: Pair) -> bool:
    return pair.reference.is_bare and pair.options.channel_axis == "auto"


def _refuse_possible_batch(pair: Pair, metric: AnyMetric) -> None:
    if pair.may_be_batch or len(pair.spatial_axes) > 3:
        is_colour_last = pair.reference.axes.endswith("C")
        batch, volume = ("NHWC", "DHWC") if is_colour_last else ("NCHW", "CDHW")
        if len(_image_shape(pair)) > 4:
            batch, volume = "N" + volume, "T" + volume
        elif pair.options.names_batch:
            batch = "T" + batch[1:]
        raise InputError(
            f"{pair.reference.name} is {dimensions(pair.reference.shape)}, and nothing says what its axes "
            f"are. {metric.label} of a batch that is taken for a volume would be wrong. Name them, as in "
            + option("axes", batch)
            + " or "
            + option("axes", volume)
            + "; or pass "
            + option("batch_axis", 0)
            + " for a batch."
        )


def _refuse_possible_colour(pair: Pair, label: str) -> None:
    axes, shape = pair.reference.axes.replace("N", ""), _image_shape(pair)
    if (
        len(shape) == 3
        and shape[0] in COLOUR_LENGTHS
        and axes[0] == UNNAMED
        and "C" not in axes
        and _may_have_channels(pair)
    ):
        raise InputError(
            f"{pair.reference.name} is {dimensions(pair.reference.shape)}, and {label} treats colour in its "
            "own way. Pass "
            + option("axes", "CHW")
            + " for a colour picture, or "
            + option("axes", "DHW")
            + " for grey slices."
        )


def _check_size(pair: Pair, axes: list[int], label: str, least: int, count: int) -> None:
    if len(axes) < count or any(pair.shape[axis] < least for axis in axes):
        shape = _image_shape(pair)
        size, remedy = dimensions(shape), "Use a larger image or a pixel metric."
        if len(shape) > 2 and pair.channel_axis is None:
            remedy += " If one axis holds channels, name it with " + option("channel_axis") + "."
        elif pair.channel_axis is not None and (channels := pair.shape[pair.channel_axis]) >= least:
            size = f"{dimensions(pair.shape[axis] for axis in axes)} in each of {channels} channels"
            remedy = "Check " + option("axes") + " and " + option("channel_axis") + ". " + remedy
        raise TooSmallError(
            f"{label} needs at least {dimensions([least] * count)} pixels, but what is compared of "
            f"{pair.reference.name} is {size}. " + remedy
        )
