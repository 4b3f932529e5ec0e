"""Read JPEG, BMP, WebP, GIF, TGA, QOI and PBM through imageio's Pillow plugin.

Each reader first checks that the file is whole. Pillow does not notice a GIF that is truncated between
frames, and fills in any truncated file if other code has set `LOAD_TRUNCATED_IMAGES`.
"""

import io
import itertools
import re
import struct
from typing import Any

import imageio.v3 as imageio
import numpy as np
import PIL.Image

from imgmetrics._core.declarations import LINEAR, SRGB
from imgmetrics._core.errors import InputError
from imgmetrics._core.image import Image
from imgmetrics.loaders.pictures.common import colour_space_of, unread
from imgmetrics.loaders.pictures.netpbm import GAP
from imgmetrics.loaders.pictures.pillow_objects import described, from_pillow, loaded_mode
from imgmetrics.loaders.request import Request

_JPEG_SCAN = 0xDA
_BMP_RUN_LENGTH = (1, 2)
_GIF_PICTURE, _GIF_TRAILER = 0x2C, 0x3B
_TGA_ALPHA_BITS, _TGA_NO_ALPHA = 0x0F, (0, 1, 2)  # in the header, and among the kinds of attribute
_TGA_RUN_LENGTH, _TGA_GAMMA_AT, _TGA_PREMULTIPLIED, _TGA_FOOTER = 0b1000, 478, 4, b"TRUEVISION-XFILE.\0"
_QOI_END = bytes(7) + b"\x01"


def read_jpeg(request: Request) -> Image:
    data = request.file.read()
    position = 2
    # Step over the headers, since a thumbnail inside them has an end marker of its own.
    while 0 <= (position := data.find(b"\xff", position)) < len(data) - 3:
        marker, length = struct.unpack_from(">BH", data, position + 1)
        if marker == _JPEG_SCAN:
            break
        position += 1 if marker in (0x00, 0xFF) else 2 + length
    whole = position >= 0 and data.find(b"\xff\xd9", position) >= 0
    return _decode(request, data, whole)  # further pictures in a JPEG are previews and depth maps


def read_bmp(request: Request) -> Image:
    data = request.file.read()
    size, start, header_size = struct.unpack_from("<I4xII", data, 2)
    layout = "<HH2xH" if header_size == 12 else "<ii2xHI"
    width, height, bits, *compression = struct.unpack_from(layout, data, 18)
    if not compression or compression[0] not in _BMP_RUN_LENGTH:  # writers often get the size field wrong
        row = (width * bits + 31) // 32 * 4
        size = start + row * (abs(height) - 1) + (width * bits + 7) // 8
    return _decode(request, data, size <= len(data))


def read_webp(request: Request) -> Image:
    data = request.file.read()
    return _decode(request, data, struct.unpack_from("<I", data, 4)[0] + 8 <= len(data), animated=True)


def read_gif(request: Request) -> Image:
    data = request.file.read()
    position = 13 + _gif_palette_size(data[10])
    while position < len(data) and data[position] != _GIF_TRAILER:
        position += 11 + _gif_palette_size(data[position + 9]) if data[position] == _GIF_PICTURE else 2
        while position < len(data) and data[position]:
            position += data[position] + 1
        position += 1
    return _decode(request, data, position < len(data), animated=True)


def _gif_palette_size(flags: int) -> int:
    return 3 << ((flags & 7) + 1) if flags & 0x80 else 0


def read_tga(request: Request) -> Image:
    data = request.file.read()
    id_size, has_palette, kind, entries, entry_bits, width, height, bits = struct.unpack_from(
        "<BBB2xHB4xHHB", data
    )
    position = 18 + id_size + has_palette * entries * -(-entry_bits // 8)
    if kind & _TGA_RUN_LENGTH:
        left, size = width * height, bits // 8
        while left > 0 and position < len(data):
            is_run, count = data[position] >> 7, 1 + (data[position] & 0x7F)
            position, left = position + 1 + size * (1 if is_run else count), left - count
    else:
        position, left = position + height * -(-width * bits // 8), 0
    image = _decode(request, data, left <= 0 and position <= len(data))
    has_alpha = "alpha" in (image.channel_names or ())
    if not (data.endswith(_TGA_FOOTER) and (extension := int.from_bytes(data[-26:-22], "little"))):
        # Many writers of real alpha declare no bits for it. So only a channel of zeros is taken to be spare.
        is_spare = has_alpha and not data[17] & _TGA_ALPHA_BITS and not image.pixels[..., -1].any()
        return _without_last_channel(image) if is_spare else image
    numerator, denominator, alpha = struct.unpack_from("<HH12xB", data, extension + _TGA_GAMMA_AT)
    if has_alpha and alpha in _TGA_NO_ALPHA:
        image = _without_last_channel(image)
    return image.replace(
        colour_space=colour_space_of(None, numerator and denominator / numerator),
        is_premultiplied=has_alpha and alpha == _TGA_PREMULTIPLIED,
    )


def _without_last_channel(image: Image) -> Image:
    colour = image.replace(source=image.pixels[..., :-1], channel_names=(image.channel_names or ())[:-1])
    return colour.select(len(image.axes) - 1, 0) if colour.channels == 1 else colour


def read_qoi(request: Request) -> Image:
    data = request.file.read()
    image = _decode(request, data, data.endswith(_QOI_END))
    return image.replace(colour_space=LINEAR if data[13] else SRGB)


def read_pbm(request: Request) -> Image:
    data = request.file.read()
    header = re.match(rb"P(.)%b(\d+)%b(\d+)\s" % (GAP, GAP), data)
    if header is None:
        raise request.damaged("its header is not whole")
    width, height, samples = int(header[2]), int(header[3]), data[header.end() :]
    if header[1] == b"1":
        samples, size = re.sub(GAP, b"", samples), width * height
    else:
        size = -(-width // 8) * height
    if samples[size:].strip():
        raise unread(request, "more than one picture")
    return _decode(request, data, len(samples) >= size).replace(bits_inverted=True)


def _decode(request: Request, data: bytes, whole: bool, animated: bool = False) -> Image:
    if not whole:
        raise request.damaged("it ends before the image that it declares does")
    with _opened(request, data) as file:
        count = file.properties(index=...).shape[0] if animated else 1
        (height, width, *bands), info = file.properties(index=0).shape, file.metadata(index=0)
        if info["mode"] != "P":  # for the orientation; this would also list a palette, which can fail
            info = file.metadata(index=0, exclude_applied=False)
        # Pillow calls a GIF grey if its palette is the grey ramp, but a later frame may bring its own.
        stored_mode = "P" if count > 1 and info["mode"] == "L" else info["mode"]
        is_transparent = "transparency" in info or (stored_mode == "P" and bands == [4])
        mode = loaded_mode(stored_mode, is_transparent)
        shape = height, width, PIL.Image.getmodebands(mode)
        request.admit(shape if count == 1 else (count, *shape), 1)
        if request.as_labels and count == 1:  # imageio would not give the palette beside the indices
            return from_pillow(PIL.Image.open(io.BytesIO(data)), request.name, as_labels=True)
        # `read` would change how Pillow loads every GIF of the process. A conversion costs a copy.
        is_as_stored = count == 1 and mode == stored_mode != "P"
        decoded = file.iter(mode=None if is_as_stored else mode, writeable_output=False)
        first = described(next(decoded), mode, info, info.get("Orientation"))
        if count == 1:
            return first
        frames, durations = np.empty((count, *first.shape), first.dtype), []
        for index, frame in enumerate(itertools.chain([first.pixels], decoded)):
            frames[index] = frame
            durations.append(float(file.metadata(index=index).get("duration", 0)))
        return first.replace(source=frames, axes="T" + first.axes, frame_durations=tuple(durations))


def _opened(request: Request, data: bytes) -> Any:
    """Open the bytes with Pillow alone, so that imageio tries no other plugin and fetches no URL."""
    try:
        return imageio.imopen(io.BytesIO(data), "r", plugin="pillow")
    except OSError as error:
        cause = error.__cause__ or error
        if isinstance(cause, PIL.Image.DecompressionBombError):
            raise InputError(
                f"{request.name} declares too large a size. {cause} If its header is right, convert it to "
                "TIFF or raise PIL.Image.MAX_IMAGE_PIXELS."
            ) from error
        raise request.damaged("its header cannot be read") from error
