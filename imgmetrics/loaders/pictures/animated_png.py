"""Compose the frames of an animated PNG.

Pillow cuts 16-bit frames to 8 bits, and imagecodecs blends partial alpha wrongly, so each frame is decoded as
a PNG of its own and laid on the canvas here.
"""

import struct
import zlib

import imagecodecs
import numpy as np

from imgmetrics._core.arrays import Array, full_scale
from imgmetrics.loaders.pictures.png_chunks import Chunk

_DISPOSE_TO_BACKGROUND, _DISPOSE_TO_PREVIOUS = 1, 2


def decode_animation(chunks: list[Chunk]) -> Array:
    """Return the frames as shown, after the still picture if the animation leaves that out."""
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


def durations_of(chunks: list[Chunk]) -> tuple[float, ...]:
    """Return each frame's time in ms. A still picture that the animation leaves out has none."""
    kinds = [chunk.kind for chunk in chunks]
    delays = [struct.unpack_from(">HH", content, 20) for kind, content, _ in chunks if kind == b"fcTL"]
    if kinds.index(b"IDAT") < kinds.index(b"fcTL"):
        delays.insert(0, (0, 1))
    return tuple(1000 * count / (per_second or 100) for count, per_second in delays)


def _decoded(chunks: list[Chunk]) -> Array:
    encoded = b"".join(
        struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))
        for kind, content, _ in chunks
    )
    pixels: Array = imagecodecs.png_decode(b"\x89PNG\r\n\x1a\n" + encoded)
    return pixels


def _over(top: Array, bottom: Array) -> Array:
    opaque = full_scale(top.dtype)
    top_alpha = top[..., -1:].astype(np.float64)
    showing = bottom[..., -1:] * (1 - top_alpha / opaque)
    alpha = top_alpha + showing
    colour = (top[..., :-1] * top_alpha + bottom[..., :-1] * showing) / np.where(alpha, alpha, 1)
    blended: Array = np.rint(np.concatenate([colour, alpha], axis=-1)).astype(top.dtype)
    return blended
