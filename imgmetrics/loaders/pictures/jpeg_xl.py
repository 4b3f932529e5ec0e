"""Read JPEG XL at full depth. The decoder does not tell what the header declares, so that is read here."""

from typing import Any

import imagecodecs

from imgmetrics._core.image import Image
from imgmetrics.loaders.pictures.common import (
    boxes_in,
    coded_colour_space,
    colour_space_of,
    picture_of,
    unread,
)
from imgmetrics.loaders.request import Request

_STREAM_START = b"\xff\x0a"
_HEADER_BYTES = 4096
_ASPECTS = (1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1)
_GREY, _D65, _CUSTOM = 1, 1, 2

# ISO/IEC 18181-1 codes a number as one of four (offset, bits).
Coding = tuple[tuple[int, int], ...]
_SIDE = (1, 9), (1, 13), (1, 18), (1, 30)
_PREVIEW_SIDE, _PREVIEW_EIGHTHS = (
    ((1, 6), (65, 8), (321, 10), (1345, 12)),
    ((16, 0), (32, 0), (1, 5), (33, 9)),
)
_INTEGER_BITS, _FLOAT_BITS = ((8, 0), (10, 0), (12, 0), (1, 6)), ((32, 0), (16, 0), (24, 0), (1, 6))
_EXTRA_CHANNELS, _CODE = ((0, 0), (1, 0), (2, 4), (1, 12)), ((0, 0), (1, 0), (2, 4), (18, 6))
_SHIFT, _NAME_LENGTH = ((0, 0), (3, 0), (4, 0), (1, 3)), ((0, 0), (0, 4), (16, 5), (48, 10))


class _Header:
    def __init__(self, stream: bytes) -> None:
        self._rest = int.from_bytes(stream[len(_STREAM_START) : _HEADER_BYTES], "little")

    def bits(self, count: int = 1) -> int:
        value, self._rest = self._rest & ((1 << count) - 1), self._rest >> count
        return value

    def number(self, coding: Coding) -> int:
        offset, count = coding[self.bits(2)]
        return offset + self.bits(count)

    def size(self, *, is_preview: bool = False) -> tuple[int, int]:
        in_eighths = self.bits()

        def side() -> int:
            if is_preview:
                return 8 * self.number(_PREVIEW_EIGHTHS) if in_eighths else self.number(_PREVIEW_SIDE)
            return 8 * (1 + self.bits(5)) if in_eighths else self.number(_SIDE)

        height, aspect = side(), self.bits(3)
        return height, height * _ASPECTS[aspect - 1][0] // _ASPECTS[aspect - 1][1] if aspect else side()

    def depth(self) -> int:
        if not self.bits():
            return self.number(_INTEGER_BITS)
        bits = self.number(_FLOAT_BITS)
        self.bits(4)  # of the exponent
        return bits

    def colour_space(self) -> str | None:
        if self.bits():
            return coded_colour_space(1, 13)
        has_profile, model = self.bits(), self.number(_CODE)
        if has_profile:
            return "an ICC profile"
        if self.number(_CODE) != _D65:
            return "a white point of its own"
        primaries = 1 if model == _GREY else self.number(_CODE)
        if primaries == _CUSTOM:
            return "primaries of its own"
        if not self.bits():
            return coded_colour_space(primaries, self.number(_CODE))
        curve = colour_space_of(None, self.bits(24) / 1e7)
        return curve if primaries == 1 else f"{curve} with the primaries {primaries}"


def read(request: Request) -> Image:
    stream = data = request.file.read()
    if not data.startswith(_STREAM_START):
        stream = b"".join(
            box[4 * (kind == b"jxlp") :] for kind, box in boxes_in(data) if kind in (b"jxlc", b"jxlp")
        )
    header = _Header(stream)
    size, facts = header.size(), dict[str, Any](bits=8, colour_space=coded_colour_space(1, 13))
    if not header.bits():
        facts = _declarations(request, header)
    request.admit((*size, 4), -(-facts["bits"] // 8))
    pixels = imagecodecs.jpegxl_decode(data, keeporientation=True)
    if pixels.shape[:2] != size:
        raise request.damaged("its picture is not of the size that it declares")
    return picture_of(pixels, **facts | ({"bits": None} if request.as_labels else {}))


def _declarations(request: Request, header: _Header) -> dict[str, Any]:
    facts: dict[str, Any] = {}
    if header.bits():
        facts["orientation"] = 1 + header.bits(3)
        for is_preview in (False, True):
            if header.bits():
                header.size(is_preview=is_preview)
        if header.bits():
            raise unread(request, "an animation")
    facts["bits"] = header.depth()
    header.bits()  # whether 16 bits suffice to decode it
    extra_channels = header.number(_EXTRA_CHANNELS)
    if extra_channels > 1:
        raise unread(request, "channels beside colour and alpha")
    if extra_channels and not header.bits():
        if header.number(_CODE):
            raise unread(request, "channels beside colour and alpha")
        header.depth()
        header.number(_SHIFT)
        header.bits(8 * header.number(_NAME_LENGTH))
        facts["is_premultiplied"] = bool(header.bits())
    header.bits()  # whether it is coded in XYB
    return facts | {"colour_space": header.colour_space()}
