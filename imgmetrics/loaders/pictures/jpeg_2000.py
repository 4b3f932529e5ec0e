"""Read JPEG 2000, as a .jp2 file or a bare code stream, at full depth."""

import struct

import imagecodecs

from imgmetrics._core.declarations import SRGB
from imgmetrics._core.image import Image
from imgmetrics.loaders.pictures.common import colour_space_of, first_boxes, picture_of, unread
from imgmetrics.loaders.request import Request

_STREAM_START, _STREAM_END = b"\xff\x4f", b"\xff\xd9"
_SRGB, _GREY, _SYCC = 16, 17, 18
_MOST_TILES = 65535


def read(request: Request) -> Image:
    data = request.file.read()
    boxes = {b"jp2c": data} if data.startswith(_STREAM_START) else first_boxes(data)
    stream, header = boxes[b"jp2c"], first_boxes(boxes.get(b"jp2h", b""))
    right, bottom, left, top, tile_width, tile_height, _, _, channels = struct.unpack_from(">8IH", stream, 8)
    depths = {1 + (depth & 0x7F) for depth in stream[42 : 42 + 3 * channels : 3]}
    request.admit((bottom - top, right - left, channels), 4)  # as the decoder holds them
    if not stream.rstrip(b"\0").endswith(_STREAM_END):
        raise request.damaged("it ends before its code stream does")
    if right * bottom > _MOST_TILES * tile_width * tile_height:
        raise request.damaged("it declares more tiles than the format allows")
    if len(depths) > 1:
        raise unread(request, "channels of different depths")
    colour, space = header.get(b"colr", b""), None
    code = int.from_bytes(colour[3:7]) if colour.startswith(b"\x01") else 0
    if code not in (0, _SRGB, _GREY, _SYCC):
        raise unread(request, f"the colour space {code}")
    if colour:
        space = (SRGB if code in (_SRGB, _SYCC) else None) if colour[0] == 1 else colour_space_of(colour[3:])
    bits = None if b"pclr" in header or request.as_labels else depths.pop()
    return picture_of(imagecodecs.jpeg2k_decode(data, planar=False), bits, colour_space=space)
