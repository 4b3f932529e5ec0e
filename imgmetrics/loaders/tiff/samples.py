"""Turn a TIFF's stored samples into brightness and colour, as its tags describe them."""

from typing import Any, NamedTuple

import numpy as np
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from imgmetrics._core.arrays import Array
from imgmetrics._core.declarations import CMYK, LAB, RGB, YCBCR
from imgmetrics._core.errors import InputError
from imgmetrics.loaders.request import Request

_COLOURS = {
    PHOTOMETRIC.MINISWHITE: ("grey",),
    PHOTOMETRIC.MINISBLACK: ("grey",),
    PHOTOMETRIC.RGB: RGB,
    PHOTOMETRIC.PALETTE: RGB,
    PHOTOMETRIC.SEPARATED: CMYK,
    PHOTOMETRIC.YCBCR: YCBCR,
    PHOTOMETRIC.CIELAB: LAB,
}
_JPEG_COMPRESSIONS = (6, 7, 33007, 34892)


class Pages(NamedTuple):
    pixels: Array
    """Indexed by plane, row, column and channel."""
    names: tuple[str, ...] | None


def loaded_channels(page: Any) -> int:
    return int(page.samplesperpixel) + (2 if _photometric(page) == PHOTOMETRIC.PALETTE else 0)


def _photometric(page: Any) -> Any:
    """ImageJ writes its lookup tables as palettes, or as white for zero, though they are for display only."""
    if page.photometric in (PHOTOMETRIC.PALETTE, PHOTOMETRIC.MINISWHITE) and (
        page.parent.is_imagej or "PhotometricInterpretation" not in page.tags  # tifffile's default is white
    ):
        return PHOTOMETRIC.MINISBLACK
    return page.photometric


def is_inverted(request: Request, page: Any) -> bool:
    """A label map keeps its stored numbers. Single bits are not labels, as either could be the region."""
    keeps_numbers = request.as_labels and page.bitspersample != 1
    return bool(_photometric(page) == PHOTOMETRIC.MINISWHITE and not keeps_numbers)


def interpret(request: Request, stored: Array, page: Any) -> Pages:
    """Interpret (page, separate sample, depth, row, column, interleaved sample), under one page's tags."""
    samples = np.moveaxis(stored, 1, -1).reshape(-1, *stored.shape[3:5], page.samplesperpixel)
    if samples.dtype == np.bool_:
        samples = samples.astype(np.uint8)
    bits = page.bitspersample
    if _photometric(page) == PHOTOMETRIC.PALETTE and not request.as_labels:
        samples = _through_palette(samples, page.colormap)
    else:
        if is_inverted(request, page):
            _invert(request, samples[..., 0], bits)
        if samples.dtype == np.uint8 and isinstance(bits, int) and bits < 8 and not request.as_labels:
            samples = np.rint(np.linspace(0, 255, 2**bits)).astype(np.uint8)[samples]
    return Pages(samples, _names(page, samples.shape[-1]))


def _through_palette(samples: Array, colormap: Array) -> Array:
    # Entries have 16 bits, but some writers put 8-bit values in them, which would all read as black.
    palette = (colormap >> 8 if colormap.max() > 255 else colormap).T.astype(np.uint8)
    colours: Array = palette[samples[..., 0]]
    return np.concatenate([colours, samples[..., 1:]], axis=-1) if samples.shape[-1] > 1 else colours


def _invert(request: Request, grey: Array, bits: int) -> None:
    if grey.dtype.kind not in "ui":
        raise InputError(
            f"{request.name} stores floats with white as zero (MINISWHITE), and so has no value for black. "
            "Pass its stored values, from tifffile.imread(path)."
        )
    grey ^= 2**bits - 1 if grey.dtype.kind == "u" else -1


def _names(page: Any, channels: int) -> tuple[str, ...] | None:
    names: tuple[str, ...] = _COLOURS.get(_photometric(page), ())
    if names == YCBCR and page.compression in _JPEG_COMPRESSIONS and page.planarconfig == 1:
        names = RGB  # the decoder has converted it
    if channels == len(names) + 1:
        # An RGB file with a fourth sample means it as alpha, whether or not it says so.
        said = tuple(page.extrasamples) in ((EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,))
        names = (*names, "alpha") if said or (names == RGB and not page.extrasamples) else names
    return names if len(names) == channels else None
