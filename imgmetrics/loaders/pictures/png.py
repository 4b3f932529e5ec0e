"""Read PNG and animated PNG at full depth."""

import contextlib
import logging
import struct
import zlib

import imagecodecs
import numpy as np

from imgmetrics._core.arrays import Array, full_scale
from imgmetrics._core.declarations import SRGB
from imgmetrics._core.errors import InputError
from imgmetrics._core.geometry import Geometry
from imgmetrics._core.image import Image
from imgmetrics.loaders.pictures.common import CHANNEL_NAMES, colour_space_of, labels_of, orientation_in
from imgmetrics.loaders.pictures.png_chunks import SIGNATURE, Chunk, chunks_of
from imgmetrics.loaders.request import MAX_DEFLATE_RATIO, Request

_STORED_CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}  # by colour type
_PALETTE = 3
_DECLARING = b"cICP", b"iCCP", b"sRGB", b"gAMA", b"cHRM", b"eXIf", b"sCAL", b"pCAL"
_SRGB_CODES, _IN_METRES = bytes([1, 13, 0, 1]), b"\x01"
_LARGEST_PROFILE = 1 << 24
BOOL_TEXT = "imgmetrics type", "bool"
"""The text chunk that tells the baseline of a mask from a picture in black and white."""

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
    chunks = list(chunks_of(data))
    if not chunks or chunks.pop().kind != b"IEND":
        raise request.damaged("it ends before its last PNG chunk")
    kinds = [chunk.kind for chunk in chunks]
    channels += b"tRNS" in kinds and colour_type in (0, 2, _PALETTE)
    animated = b"acTL" in kinds and b"fdAT" in kinds
    request.admit((kinds.count(b"fcTL") if animated else 1, height, width, channels), itemsize)
    if request.as_labels and stored_channels == 1 and not animated:
        pixels = _stored_numbers(chunks, bits)
        if colour_type == _PALETTE:
            pixels = labels_of(pixels, list(chunks[kinds.index(b"PLTE")].content), request.name)
    else:
        pixels = _decode_animation(chunks) if animated else imagecodecs.png_decode(data)
    if bits == 1 and (b"tEXt", "\0".join(BOOL_TEXT).encode()) in (chunk[:2] for chunk in chunks):
        pixels = pixels != 0
    names = None if pixels.ndim == 2 + animated else CHANNEL_NAMES[pixels.shape[-1]]
    axes = "YXC" if names else "YX"
    image = Image.declared(pixels, "T" + axes if animated else axes, channel_names=names)
    if animated:
        image = image.replace(frame_durations=_durations_of(chunks))
    return _describe(request, image, {kind: bytes(data) for kind, data, _ in chunks if kind in _DECLARING})


def _stored_numbers(chunks: list[Chunk], bits: int) -> Array:
    """Decode indices or greys as plain grey, and undo the decoder's scaling of fewer than 8 bits."""
    header = bytearray(chunks[0].content)
    header[9] = 0  # the colour type
    plain = SIGNATURE + _packed(b"IHDR", bytes(header))
    plain += b"".join(
        _packed(kind, content, checksum) for kind, content, checksum in chunks if kind == b"IDAT"
    )
    pixels: Array = imagecodecs.png_decode(plain + _packed(b"IEND", b""))
    return pixels // (255 // (2**bits - 1)) if bits < 8 else pixels


def _packed(kind: bytes, content: bytes | memoryview, checksum: int | None = None) -> bytes:
    checksum = zlib.crc32(content, zlib.crc32(kind)) if checksum is None else checksum
    return struct.pack(">I4s", len(content), kind) + content + checksum.to_bytes(4)


def _describe(request: Request, image: Image, chunks: dict[bytes, bytes]) -> Image:
    if b"pCAL" in chunks:
        raise InputError(
            f"{request.name} has a calibration (pCAL), which is not applied. Save its values as TIFF or .npy."
        )
    if chunks.get(b"sCAL", b"").startswith(_IN_METRES):
        across, down = (1000 * float(size) for size in chunks[b"sCAL"][1:].split(b"\0"))
        geometry = Geometry.of((down, across), None, 2)
        image = image.replace(geometry=geometry and geometry.declared_in(1000))
    if b"eXIf" in chunks:
        image = image.replace(orientation=orientation_in(chunks[b"eXIf"]))
    return image.replace(colour_space=_colour_space(chunks))


def _colour_space(chunks: dict[bytes, bytes]) -> str | None:
    """Follow the order of precedence of the PNG specification."""
    if b"cICP" in chunks:
        return SRGB if chunks[b"cICP"] == _SRGB_CODES else f"cICP {'/'.join(map(str, chunks[b'cICP']))}"
    if b"iCCP" in chunks:
        packed = chunks[b"iCCP"].partition(b"\0")[2][1:]
        with contextlib.suppress(zlib.error):  # decoders pass over a damaged profile
            return colour_space_of(zlib.decompressobj().decompress(packed, _LARGEST_PROFILE))
    if b"sRGB" in chunks:
        return SRGB
    gamma, primaries = (
        (np.frombuffer(chunks.get(kind, b""), ">u4") / 1e5).tolist() for kind in (b"gAMA", b"cHRM")
    )
    return colour_space_of(None, gamma[0] if gamma else None, primaries)


_DISPOSE_TO_BACKGROUND, _DISPOSE_TO_PREVIOUS = 1, 2


def _decode_animation(chunks: list[Chunk]) -> Array:
    """Return the frames as shown. A still picture that is not part of the animation comes first.

    Pillow cuts 16-bit frames to 8 bits, and imagecodecs blends partial alpha wrongly, so each frame is
    decoded as a PNG of its own and laid on the canvas here.
    """
    header = bytes(chunks[0].content)
    colours = [chunk for chunk in chunks if chunk.kind in (b"PLTE", b"tRNS")]
    # The still picture's control, if it has none of its own: full size, and cleared afterwards.
    still = bytes(4) + header[:8] + bytes(12) + bytes([_DISPOSE_TO_BACKGROUND, 0])
    parts: list[tuple[bytes, list[Chunk]]] = []
    for kind, content, _ in chunks:
        if kind == b"fcTL" or (kind == b"IDAT" and not parts):
            parts.append((bytes(content) if kind == b"fcTL" else still, []))
        if kind in (b"IDAT", b"fdAT"):
            parts[-1][1].append(Chunk(b"IDAT", content[4 * (kind == b"fdAT") :]))

    frames: list[Array] = []
    for control, data in parts:
        width, height, left, top, disposal, blend = struct.unpack(">4x4I4xBB", control)
        patch = _decoded([Chunk(b"IHDR", control[4:12] + header[8:]), *colours, *data, Chunk(b"IEND", b"")])
        if not frames:
            canvas = np.zeros_like(patch)
        region = np.s_[top : top + height, left : left + width]
        has_alpha = patch.shape[2:] in ((2,), (4,))
        frames.append(canvas.copy())
        frames[-1][region] = _over(patch, canvas[region]) if blend and has_alpha else patch
        if disposal != _DISPOSE_TO_PREVIOUS:
            canvas[region] = 0 if disposal == _DISPOSE_TO_BACKGROUND else frames[-1][region]
    return np.stack(frames)


def _durations_of(chunks: list[Chunk]) -> tuple[float, ...]:
    """Return each frame's time in ms. A still picture that is not part of the animation gets 0."""
    kinds = [chunk.kind for chunk in chunks]
    delays = [struct.unpack_from(">HH", content, 20) for kind, content, _ in chunks if kind == b"fcTL"]
    if kinds.index(b"IDAT") < kinds.index(b"fcTL"):
        delays.insert(0, (0, 1))
    return tuple(1000 * count / (per_second or 100) for count, per_second in delays)


def _decoded(chunks: list[Chunk]) -> Array:
    pixels: Array = imagecodecs.png_decode(
        SIGNATURE + b"".join(_packed(kind, content) for kind, content, _ in chunks)
    )
    return pixels


def _over(top: Array, bottom: Array) -> Array:
    opaque = full_scale(top.dtype)
    top_alpha = top[..., -1:].astype(np.float64)
    showing = bottom[..., -1:] * (1 - top_alpha / opaque)
    alpha = top_alpha + showing
    colour = (top[..., :-1] * top_alpha + bottom[..., :-1] * showing) / np.where(alpha, alpha, 1)
    blended: Array = np.rint(np.concatenate([colour, alpha], axis=-1)).astype(top.dtype)
    return blended
