"""Read Radiance's .hdr pictures."""

import re

import imagecodecs
import numpy as np

from imgmetrics._core.declarations import Calibration
from imgmetrics._core.image import Image
from imgmetrics.loaders.calibration import decode_values
from imgmetrics.loaders.pictures.common import linear_light, picture_of, unread
from imgmetrics.loaders.request import Request

_ORIENTATIONS = {
    b"-Y+X": 1,
    b"-Y-X": 2,
    b"+Y-X": 3,
    b"+Y+X": 4,
    b"+X-Y": 5,
    b"-X-Y": 6,
    b"-X+Y": 7,
    b"+X+Y": 8,
}
_LONGEST_RUN = 127


def read(request: Request) -> Image:
    header, _, rest = request.file.read().partition(b"\n\n")
    size = re.match(rb"([-+][XY]) +(\d+) +([-+][XY]) +(\d+) *\n", rest)
    if size is None:
        raise request.damaged("its header is not whole")
    rows, columns = int(size[2]), int(size[4])
    request.admit((rows, columns, 3), 4)
    request.check_present((rows, columns), 8 / _LONGEST_RUN, len(rest))
    gain, primaries = np.ones(3), None
    for name, value in re.findall(rb"^([A-Z]+)=(.*)", header, re.MULTILINE):
        if name == b"FORMAT" and value.strip() != b"32-bit_rle_rgbe":
            raise unread(request, "other channels than RGB")
        if name in (b"EXPOSURE", b"COLORCORR"):  # what the values have been multiplied by
            gain *= np.array(value.split(), np.float64)
        if name == b"PRIMARIES":
            primaries = np.array(value.split(), np.float64).tolist()
    # The decoder knows only this one form of the header.
    plain = b"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y %d +X %d\n" % (rows, columns)
    image = picture_of(
        imagecodecs.rgbe_decode(plain + rest[size.end() :]),
        orientation=_ORIENTATIONS[size[1] + size[3]],
        colour_space=linear_light(primaries),
    )
    return decode_values(image, Calibration(tuple((1 / gain).tolist()) if gain.all() else 0.0))
