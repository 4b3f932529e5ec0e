"""Read AVIF at full depth."""

import io
import struct
from collections.abc import Iterator

import imagecodecs

from imgmetrics._core.image import Image
from imgmetrics._core.text import dimensions
from imgmetrics.loaders.pictures.common import (
    boxes_in,
    coded_colour_space,
    colour_space_of,
    first_boxes,
    picture_of,
    unread,
)
from imgmetrics.loaders.request import Request

_ORIENTATIONS = (1, 4, 2), (8, 5, 7), (3, 2, 4), (6, 7, 5)
"""Orientation tags, indexed by quarter turns to the left, then by mirror: none, top-bottom, left-right."""

_HIGH_DEPTH, _TWELVE_BITS = 0x40, 0x20
_START_BYTES = 4096  # enough to include an item's sequence header


def read(request: Request) -> Image:
    data = request.file.read()
    top = first_boxes(data)
    if b"moov" in top:
        raise unread(request, "an animation")
    meta = first_boxes(top[b"meta"][4:])
    properties = list(boxes_in(first_boxes(meta[b"iprp"])[b"ipco"]))
    first = dict(reversed(properties))
    width, height = max(struct.unpack_from(">II", box, 4) for kind, box in properties if kind == b"ispe")
    flags = first[b"av1C"][2]
    bits = 8 if not flags & _HIGH_DEPTH else 12 if flags & _TWELVE_BITS else 10
    request.admit((height, width, 3 + (b"auxC" in first)), 1 + (bits > 8))
    starts = dict(_item_starts(meta, data))
    for item, own in _item_properties(first_boxes(meta[b"iprp"])[b"ipma"], properties):
        if b"av1C" in own and b"ispe" in own:  # the decoder would stretch the picture to the declared size
            declared, coded = struct.unpack_from(">II", own[b"ispe"], 4), coded_size(starts[item])
            if declared != coded:
                raise request.damaged(
                    f"it declares {dimensions(declared[::-1])} pixels but holds {dimensions(coded[::-1])}"
                )
    if b"clap" in first:
        raise unread(request, "a crop")
    turns, mirror = first.get(b"irot", b"\0")[0] & 3, 1 + (first[b"imir"][0] & 1) if b"imir" in first else 0
    colours = {box[:4]: box[4:] for kind, box in reversed(properties) if kind == b"colr"}
    space = colour_space_of(colours.get(b"prof") or colours.get(b"rICC"))
    if not space and b"nclx" in colours:
        space = coded_colour_space(*struct.unpack_from(">HH", colours[b"nclx"]))
    return picture_of(
        imagecodecs.avif_decode(data, index=0),
        bits,
        orientation=_ORIENTATIONS[turns][mirror],
        colour_space=space,
    )


def _number(stream: io.BytesIO, size: int) -> int:
    if len(content := stream.read(size)) < size:
        raise EOFError("a list of items is cut short")
    return int.from_bytes(content)


def _item_properties(
    box: bytes, properties: list[tuple[bytes, bytes]]
) -> Iterator[tuple[int, dict[bytes, bytes]]]:
    """Yield each item, such as the colour, the alpha or a tile, with the properties that are its own."""
    stream, size = io.BytesIO(box[4:]), 1 + (box[3] & 1)
    for _ in range(_number(stream, 4)):
        item = _number(stream, 4 if box[0] else 2)
        places = [_number(stream, size) % (1 << 8 * size - 1) for _ in range(_number(stream, 1))]
        yield item, dict(properties[place - 1] for place in places if place)


def _item_starts(meta: dict[bytes, bytes], data: bytes) -> Iterator[tuple[int, bytes]]:
    """Yield each item with its first bytes."""
    box = meta[b"iloc"]
    version, (offset_size, length_size), (base_size, index_size) = box[0], *(divmod(n, 16) for n in box[4:6])
    stream, id_size = io.BytesIO(box[6:]), 4 if version == 2 else 2
    for _ in range(_number(stream, id_size)):
        item = _number(stream, id_size)
        source = meta[b"idat"] if version and _number(stream, 2) & 1 else data
        _number(stream, 2)
        base, start = _number(stream, base_size), b""
        for _ in range(_number(stream, 2)):
            _number(stream, index_size if version else 0)
            offset, length = base + _number(stream, offset_size), _number(stream, length_size)
            start += source[offset : offset + min(length or _START_BYTES, _START_BYTES - len(start))]
        yield item, start


_SEQUENCE_HEADER, _HAS_EXTENSION = 1, 0b100
_LONGEST_HEADER = 512


def coded_size(data: bytes) -> tuple[int, int]:
    """Return the width and the height in AV1's first sequence header (section 5.5 of its specification)."""
    stream = io.BytesIO(data)
    while True:
        first = stream.read(1)[0]
        stream.read(bool(first & _HAS_EXTENSION))
        length = 0
        for shift in range(0, 56, 7):
            byte = stream.read(1)[0]
            length |= (byte & 0x7F) << shift
            if byte < 0x80:
                break
        content = stream.read(length)
        if first >> 3 == _SEQUENCE_HEADER:
            return _size_in(content[:_LONGEST_HEADER])


def _size_in(header: bytes) -> tuple[int, int]:
    digits = io.StringIO("".join(f"{byte:08b}" for byte in header))

    def bits(count: int = 1) -> int:
        return int(digits.read(count), 2)

    if bits(5) & 1:  # the short header of a still picture
        bits(5)
    else:
        model_bits = 0
        if bits():  # timing
            bits(64)
            if bits():
                zeros = 0
                while not bits():
                    zeros += 1
                digits.read(zeros)
            if bits():
                model_bits = 2 * (bits(5) + 1) + 1
                bits(42)
        has_delay = bits()
        for _ in range(bits(5) + 1):  # operating points
            bits(12)
            if bits(5) > 7:
                bits()
            if model_bits and bits():
                bits(model_bits)
            if has_delay and bits():
                bits(4)
    width_bits, height_bits = bits(4) + 1, bits(4) + 1
    return bits(width_bits) + 1, bits(height_bits) + 1
