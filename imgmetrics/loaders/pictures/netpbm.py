"""Read PPM, PGM and PFM."""

import math
import re

import numpy as np

from imgmetrics._core.declarations import LINEAR, Calibration
from imgmetrics._core.image import Image
from imgmetrics.loaders.calibration import decode_values
from imgmetrics.loaders.pictures.common import picture_of, unread
from imgmetrics.loaders.request import Request

GAP = rb"(?:\s|#[^\r\n]*+)++"
_HEADER = re.compile(rb"P(.)%b(\d+)%b(\d+)%b([-+.\deE]+)\s" % (GAP, GAP, GAP))
_LINE_END = re.compile(rb"[ \t\r]*\n")
_LONGEST_HEADER = 1 << 16


def read(request: Request) -> Image:
    header = _HEADER.match(request.file.read(_LONGEST_HEADER))
    if header is None:
        raise request.damaged("its header is not whole")
    kind, last = header[1].decode(), float(header[4])
    shape = int(header[3]), int(header[2]), 3 if kind in "36F" else 1
    is_float, is_text = kind in "Ff", kind in "23"
    if not (all(shape) and last and (is_float or (last.is_integer() and 0 < last < 1 << 16))):
        raise request.damaged("its header has an impossible size or maximum")
    dtype = np.dtype(("<f4" if last < 0 else ">f4") if is_float else "u1" if last < 256 else ">u2")
    line_end = is_float and _LINE_END.match(header.string, header.end(4))  # PFM's header is whole lines
    start = (line_end or header).end()
    request.admit(shape, dtype.itemsize, request.size - start)
    request.file.seek(start)
    data, count = request.file.read(), math.prod(shape)
    if is_text:
        stored, rest = np.array(re.sub(rb"#[^\r\n]*", b"", data).split(), np.uint32), b""
    else:
        stored, rest = np.frombuffer(data, dtype, count), data[count * dtype.itemsize :]
    if re.match(rb"\s*P[1-7Ff]\s", rest):
        raise unread(request, "more than one picture")
    if rest.strip() or stored.size != count or (not is_float and stored.max() > last):
        raise request.damaged("its samples do not fit its header")
    pixels = stored.reshape(shape)[:: -1 if is_float else 1].astype(dtype.newbyteorder("="), order="C")
    if is_float:
        return picture_of(pixels, colour_space=LINEAR)
    if request.as_labels:
        return picture_of(pixels)
    bits = int(last).bit_length()
    if last == 2**bits - 1:
        return picture_of(pixels, bits)
    return decode_values(picture_of(pixels), Calibration(1 / last))
