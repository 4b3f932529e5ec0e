"""Read one layer of an OpenEXR file."""

import math
import os
import struct
from typing import Any

import numpy as np
import OpenEXR

from imgmetrics._core.declarations import GREY_ALPHA, LINEAR, RGB, RGBA
from imgmetrics._core.image import Image
from imgmetrics._core.text import printable
from imgmetrics.loaders.pictures.common import linear_light, picture_of, unread
from imgmetrics.loaders.request import Request

_COLOURS = {"RGBA": RGBA, "RGB": RGB, "YA": GREY_ALPHA}
_LETTERS = {name: word[0].upper() for word in ("red", "green", "blue", "alpha") for name in (word, word[0])}
_MULTIPART = 1 << 12  # a bit of the version field
_ACES = 0.7347, 0.2653, 0.0, 1.0, 0.0001, -0.077, 0.32168, 0.33767


def read(request: Request) -> Image:
    with request.on_disk() as path:
        return _read(request, path)


def _read(request: Request, path: str) -> Image:
    headers = [part.header for part in OpenEXR.File(path, header_only=True).parts]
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
    stored, shown = np.array([header["dataWindow"], header["displayWindow"]], np.int64)[..., ::-1]
    shape = *(shown[1] - shown[0] + 1).tolist(), len(channels)
    request.admit(shape, 4)
    for each in headers:  # the library decodes every part
        sides = np.diff(np.array(each["dataWindow"], np.int64), axis=0)[0, ::-1] + 1
        request.admit((*sides.tolist(), len(each["channels"])), 4 * len(headers))
    _check_whole(request, headers)
    parts = OpenEXR.File(path, separate_channels=True).parts
    if len(parts) != len(headers):
        raise request.damaged("some of its samples cannot be read")
    planes = [parts[index].channels[name].pixels for name in channels]
    pixels = np.zeros(shape, np.result_type(*planes))
    # The display window is the picture. A writer may store only a part of it, or a margin too.
    start = np.maximum(stored[0], shown[0])
    stop = np.maximum(start, np.minimum(stored[1], shown[1]) + 1)
    source, target = (tuple(map(slice, start - corner, stop - corner)) for corner in (stored[0], shown[0]))
    for channel, plane in enumerate(planes):
        pixels[..., channel][target] = plane[source]
    letters = list(map(_letter_of, channels))
    names = _COLOURS.get("".join(letters))
    own_names = tuple(name.rpartition(".")[2] for name in channels)
    return picture_of(
        pixels,
        channel_names=names or (own_names if len(channels) > 1 else None),
        colour_space=_colour_space(header) if names else LINEAR if pixels.dtype.kind == "f" else None,
        is_premultiplied="alpha" in (names or ()),
    )


def _check_whole(request: Request, headers: list[dict[str, Any]]) -> None:
    """Refuse a file with missing chunks before OpenEXR reads it, because OpenEXR would print errors."""
    file = request.file

    def number(layout: str) -> int:
        if len(data := file.read(struct.calcsize(layout))) < struct.calcsize(layout):
            raise request.damaged("some of its samples are missing")
        return int(struct.unpack(layout, data)[0])

    def skip_text() -> bool:
        return bool(list(iter(lambda: number("B"), 0)))

    file.seek(0)
    is_multipart = bool(number("<4xI") & _MULTIPART)
    for _ in range(len(headers) + is_multipart):  # a multipart file ends its headers with an empty one
        while skip_text() and skip_text():  # an attribute's name and type
            file.seek(number("<I"), os.SEEK_CUR)
    first, last = math.inf, 0
    while file.tell() < first:  # the table of offsets ends where the first chunk starts
        offset = number("<Q")
        first, last = min(first, offset), max(last, offset)
    if first < file.tell() or last >= request.size:
        raise request.damaged("some of its samples are missing")
    file.seek(last)
    is_tiled = "tiles" in headers[number("<I") if is_multipart else 0]
    if number("<16xI" if is_tiled else "<4xI") > request.size - file.tell():
        raise request.damaged("some of its samples are missing")


def _colour_space(header: dict[str, Any]) -> str:
    """Name the colour space, whose primaries are given as numbers, by the ACES flag, or by name."""
    if primaries := header.get("chromaticities", _ACES if header.get("acesImageContainerFlag") else None):
        return linear_light(primaries)
    named = header.get("colorInteropID", "")
    is_other = named.startswith("lin_") and not named.startswith(("lin_rec709", "lin_srgb"))
    return f"{LINEAR} with the primaries of {printable(named)}" if is_other else LINEAR


def _letter_of(channel: str) -> str:
    name = channel.rpartition(".")[2]
    return _LETTERS.get(name.lower(), name)


def _colours_first(letter: str) -> tuple[int, str]:
    """Sort red, green and blue in that order, and any other channels after them by name."""
    return {"R": 0, "G": 1, "B": 2}.get(letter, 3), letter


def _layers_of(header: dict[str, Any], part_count: int) -> dict[str, list[str]]:
    """Return the channels of each layer. In a group with colours, each other channel is its own layer."""
    groups: dict[str, dict[str, str]] = {}
    for channel in header["channels"]:
        group, letter = groups.setdefault(channel.name.rpartition(".")[0], {}), _letter_of(channel.name)
        group[channel.name if letter in group else letter] = channel.name
    layers = {}
    for layer, channels in groups.items():
        letters = next((each for each in _COLOURS if set(each) <= channels.keys()), "")
        main = [channels.pop(letter) for letter in letters or sorted(channels, key=_colours_first)]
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
