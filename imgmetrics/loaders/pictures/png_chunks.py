"""Walk the chunks of a PNG file without decoding it."""

import struct
import zlib
from collections.abc import Iterator
from typing import NamedTuple

SIGNATURE = b"\x89PNG\r\n\x1a\n"


class Chunk(NamedTuple):
    kind: bytes
    content: bytes | memoryview
    checksum: int = 0


def chunks_of(content: bytes) -> Iterator[Chunk]:
    """Yield the chunks up to the last one, IEND, or until one is cut short."""
    position, kind = len(SIGNATURE), b""
    while kind != b"IEND" and position + 12 <= len(content):
        length, kind = struct.unpack_from(">I4s", content, position)
        end = position + 8 + length
        if end + 4 > len(content):
            return
        yield Chunk(kind, memoryview(content)[position + 8 : end], int.from_bytes(content[end : end + 4]))
        position = end + 4


def is_intact_png(content: bytes) -> bool:
    chunks = list(chunks_of(content)) if content.startswith(SIGNATURE) else []
    kinds = [chunk.kind for chunk in chunks]
    # An animation could have lost whole frames, and so is left to the decoder.
    return (
        kinds[:1] + kinds[-1:] == [b"IHDR", b"IEND"]
        and b"acTL" not in kinds
        and b"IDAT" in kinds
        and all(zlib.crc32(chunk.content, zlib.crc32(chunk.kind)) == chunk.checksum for chunk in chunks)
    )
