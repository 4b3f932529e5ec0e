"""Read PNG and animated PNG at full depth."""

import logging
import struct

import imagecodecs

from imgmetrics.core.image import GREY_ALPHA, RGB, RGBA, Image
from imgmetrics.loaders.animated_png import Chunk, decode_animation
from imgmetrics.loaders.request import MAX_DEFLATE_RATIO, Request

_STORED_CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}  # by colour type
_PALETTE = 3
_NAMES = {2: GREY_ALPHA, 3: RGB, 4: RGBA}

# libpng remarks on interlacing and on colour profiles, neither of which changes the samples.
logging.getLogger("imagecodecs").addFilter(lambda record: not record.getMessage().startswith("PNG warning"))


def read(request: Request) -> Image:
    width, height, bits, colour_type = struct.unpack_from(">IIBB", request.file.read(26), 16)
    stored_channels = _STORED_CHANNELS[colour_type]
    channels = 3 if colour_type == _PALETTE else stored_channels
    itemsize = 2 if bits == 16 else 1
    request.admit((height, width, channels), itemsize)
    request.admit((height, width), stored_channels * bits / 8, request.size * MAX_DEFLATE_RATIO)
    request.file.seek(0)
    data = request.file.read()
    chunks = _chunks(request, memoryview(data))
    kinds = [chunk.kind for chunk in chunks]
    channels += b"tRNS" in kinds and colour_type in (0, 2, _PALETTE)
    animated = b"acTL" in kinds and b"fdAT" in kinds
    request.admit((kinds.count(b"fcTL") if animated else 1, height, width, channels), itemsize)
    pixels = decode_animation(chunks) if animated else imagecodecs.png_decode(data)
    if pixels.ndim == 2 + animated:
        return Image(pixels)
    return Image(pixels, channel_axis=-1, channel_names=_NAMES[pixels.shape[-1]])


def _chunks(request: Request, data: memoryview) -> list[Chunk]:
    chunks: list[Chunk] = []
    position = 8
    while position + 12 <= len(data):
        length, kind = struct.unpack_from(">I4s", data, position)
        if kind == b"IEND":
            return chunks
        chunks.append(Chunk(kind, data[position + 8 : position + 8 + length]))
        position += length + 12
    raise request.damaged("it ends before its last PNG chunk")
