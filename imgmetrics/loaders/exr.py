"""Read one layer of an OpenEXR file."""

from typing import Any

import numpy as np
import OpenEXR

from imgmetrics._core.declarations import GREY_ALPHA, RGB, RGBA
from imgmetrics._core.image import Image
from imgmetrics.loaders.display import linear_light
from imgmetrics.loaders.pictures import picture_of, unread
from imgmetrics.loaders.request import Request

_COLOURS = {"RGBA": RGBA, "RGB": RGB, "YA": GREY_ALPHA}


def read(request: Request) -> Image:
    headers = [part.header for part in OpenEXR.File(request.name, header_only=True).parts]
    layers = {
        name: (index, channels)
        for index, header in enumerate(headers)
        for name, channels in _layers_of(header, len(headers)).items()
    }
    index, channels = layers[request.chosen(layers)]
    header = headers[index]
    if any(each["type"] in (OpenEXR.deepscanline, OpenEXR.deeptile) for each in headers):
        raise unread(request, "deep samples")
    if any((channel.xSampling, channel.ySampling) != (1, 1) for channel in header["channels"]):
        raise unread(request, "subsampled colour")
    # A writer may store only the part that is not empty, or a margin too.
    corners = np.array([header["dataWindow"], header["displayWindow"]], np.int64)[..., ::-1]
    start, stop = corners[:, 0].min(axis=0), corners[:, 1].max(axis=0) + 1
    request.admit((*(stop - start).tolist(), len(channels)), 4)
    for each in headers:  # the library decodes every part
        sides = np.diff(np.array(each["dataWindow"], np.int64), axis=0)[0, ::-1] + 1
        request.admit((*sides.tolist(), len(each["channels"])), 4 * len(headers))
    parts = OpenEXR.File(request.name, separate_channels=True).parts
    if len(parts) != len(headers):
        raise request.damaged("some of its samples cannot be read")
    planes = [parts[index].channels[name].pixels for name in channels]
    pixels = np.zeros((*(stop - start), len(planes)), np.result_type(*planes))
    top, left = corners[0, 0] - start
    for channel, plane in enumerate(planes):
        pixels[top : top + plane.shape[0], left : left + plane.shape[1], channel] = plane
    letters = [name.rpartition(".")[2] for name in channels]
    names = _COLOURS.get("".join(letters).upper())
    return picture_of(
        pixels,
        channel_names=names or (tuple(letters) if len(letters) > 1 else None),
        colour_space=linear_light(header.get("chromaticities")) if names else None,
        is_premultiplied="alpha" in (names or ()),
    )


def _layers_of(header: Any, part_count: int) -> dict[str, list[str]]:
    """Return the channels of each layer. Beside colours, any other channel is a layer of its own."""
    groups: dict[str, dict[str, str]] = {}
    for channel in header["channels"]:
        layer, _, letter = channel.name.rpartition(".")
        groups.setdefault(layer, {})[letter.upper() if letter in "rgba" else letter] = channel.name
    layers = {}
    for layer, channels in groups.items():
        letters = next((each for each in _COLOURS if set(each) <= channels.keys()), "")
        main = [channels.pop(letter) for letter in letters or sorted(channels)]
        layers[layer or letters or ",".join(main)] = main
        layers |= {name: [name] for name in channels.values()}
    if part_count == 1:
        return layers
    return {
        header["name"] + (f"/{name}" if len(layers) > 1 else ""): channels
        for name, channels in layers.items()
    }


def list_members(request: Request) -> list[str]:
    parts = OpenEXR.File(request.name, header_only=True).parts
    return [name for part in parts for name in _layers_of(part.header, len(parts))]
