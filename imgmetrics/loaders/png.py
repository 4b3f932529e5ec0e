"""Read PNG and animated PNG at full depth."""

import logging
import struct
import zlib

import imagecodecs

from imgmetrics.core.arrays import Array
from imgmetrics.core.image import GREY_ALPHA, RGB, RGBA, Image
from imgmetrics.loaders.request import MAX_DEFLATE_RATIO, Request

_STORED_CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}  # by colour type
_PALETTE = 3
_DISPOSE_TO_BACKGROUND, _DISPOSE_TO_PREVIOUS = 1, 2
_NAMES = {2: GREY_ALPHA, 3: RGB, 4: RGBA}

# libpng remarks on interlacing and on colour profiles, neither of which changes the samples.
logging.getLogger("imagecodecs").addFilter(lambda record: not record.getMessage().startswith("PNG warning"))


def read(request: Request) -> Image:
    width, height, bits, colour_type = struct.unpack_from(">IIBB", request.file.read(26), 16)
    stored_channels = _STORED_CHANNELS[colour_type]
    channels = 3 if colour_type == _PALETTE else stored_channels
    itemsize = 2 if bits == 16 else 1
    request.admit((height, width, channels), itemsize)
    request.file.seek(0)
    data = request.file.read()
    chunks = _first_chunks(request, data)
    request.admit((height, width), stored_channels * bits / 8, request.size * MAX_DEFLATE_RATIO)

    frames = 1
    if b"acTL" in chunks:  # the still picture counts as a frame, even where the animation leaves it out
        frames = struct.unpack_from(">I", data, chunks[b"acTL"])[0] + (chunks[b"IDAT"] < chunks[b"fcTL"])
    request.admit((frames, height, width, channels + (b"tRNS" in chunks)), itemsize)
    pixels = _animation(data, chunks[b"fcTL"]) if frames > 1 else imagecodecs.png_decode(data)
    if channels == 1 and pixels.size == frames * height * width:
        return Image(pixels)
    return Image(pixels, channel_axis=-1, channel_names=_NAMES[pixels.shape[-1]])


def _animation(data: bytes, first_control: int) -> Array:
    # A first frame that asks for the previous one back must be cleared, but the decoder would keep it.
    patched, disposal = bytearray(data), first_control + 24
    if patched[disposal] == _DISPOSE_TO_PREVIOUS:
        patched[disposal] = _DISPOSE_TO_BACKGROUND
        struct.pack_into(">I", patched, disposal + 2, zlib.crc32(patched[first_control - 4 : disposal + 2]))
    frames: Array = imagecodecs.apng_decode(patched)
    return frames


def _first_chunks(request: Request, data: bytes) -> dict[bytes, int]:
    """Find where each kind of chunk first has its content, and check that the file reaches its end."""
    starts: dict[bytes, int] = {}
    position = 8
    while position + 12 <= len(data):
        length, kind = struct.unpack_from(">I4s", data, position)
        if kind == b"IEND":
            return starts
        starts.setdefault(kind, position + 8)
        position += length + 12
    raise request.damaged("it ends before its last PNG chunk")
