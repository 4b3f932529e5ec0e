"""Decode a TIFF's samples, whole or a region at a time, into the brightness and colour that they mean."""

import itertools
import math
import operator
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from tifffile import EXTRASAMPLE, PHOTOMETRIC, TiffPage

from imgmetrics._core.arrays import Array
from imgmetrics._core.declarations import CMYK, LAB, RGB, YCBCR
from imgmetrics._core.errors import InputError
from imgmetrics._core.source import Region, Source, crossed, sides_of
from imgmetrics.loaders.pictures.common import palette_in_8_bits
from imgmetrics.loaders.request import Request
from imgmetrics.loaders.stored import StoredImage, read_raw

_COLOURS: dict[int, tuple[str, ...]] = {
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


def loaded_channels(page: TiffPage) -> int:
    return int(page.samplesperpixel) + (2 if _photometric(page) == PHOTOMETRIC.PALETTE else 0)


def _photometric(page: TiffPage) -> PHOTOMETRIC | int:
    """Return what the samples mean. ImageJ's palettes and inversions are for display, and are ignored."""
    if page.photometric in (PHOTOMETRIC.PALETTE, PHOTOMETRIC.MINISWHITE) and (
        page.parent.is_imagej or "PhotometricInterpretation" not in page.tags  # tifffile's default is white
    ):
        return PHOTOMETRIC.MINISBLACK
    return page.photometric


def is_inverted(request: Request, page: TiffPage) -> bool:
    """Tell whether to invert samples that store white as zero. Labels of more than one bit are kept."""
    keeps_numbers = request.as_labels and page.bitspersample != 1
    return bool(_photometric(page) == PHOTOMETRIC.MINISWHITE and not keeps_numbers)


def interpret(request: Request, stored: Array, page: TiffPage) -> Pages:
    """Convert stored samples to pixels, as the tags of `page` describe them.

    The axes of `stored` are (page, separate sample, depth, row, column, interleaved sample).
    """
    samples = np.moveaxis(stored, 1, -1).reshape(-1, *stored.shape[3:5], page.samplesperpixel)
    if samples.dtype == np.bool_:
        samples = samples.astype(np.uint8)
    bits = page.bitspersample
    if _photometric(page) == PHOTOMETRIC.PALETTE and not request.as_labels:
        samples = _through_palette(samples, np.asarray(page.colormap))
    else:
        if is_inverted(request, page):
            _invert(request, samples[..., 0], bits)
        if samples.dtype == np.uint8 and isinstance(bits, int) and bits < 8 and not request.as_labels:
            samples = np.rint(np.linspace(0, 255, 2**bits)).astype(np.uint8)[samples]
    return Pages(samples, _names(page, samples.shape[-1]))


def _through_palette(samples: Array, colormap: Array) -> Array:
    palette = palette_in_8_bits(colormap.T)
    colours: Array = palette[samples[..., 0]]
    return np.concatenate([colours, samples[..., 1:]], axis=-1) if samples.shape[-1] > 1 else colours


def _invert(request: Request, grey: Array, bits: int) -> None:
    if grey.dtype.kind not in "ui":
        raise InputError(
            f"{request.name} stores floats with white as zero (MINISWHITE), and so has no value for black. "
            "Pass its stored values, from tifffile.imread(path)."
        )
    grey ^= 2**bits - 1 if grey.dtype.kind == "u" else -1


def _names(page: TiffPage, channels: int) -> tuple[str, ...] | None:
    names: tuple[str, ...] = _COLOURS.get(_photometric(page), ())
    if names == YCBCR and page.compression in _JPEG_COMPRESSIONS and page.planarconfig == 1:
        names = RGB  # the decoder has converted it
    if channels == len(names) + 1:
        # The fourth sample of an RGB file is alpha, unless the file declares another meaning.
        said = tuple(page.extrasamples) in ((EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,))
        names = (*names, "alpha") if said or (names == RGB and not page.extrasamples) else names
    return names if len(names) == channels else None


def share_their_tags(pages: Sequence[TiffPage]) -> bool:
    first = pages[0]
    palette = np.asarray(first.colormap)
    return all(
        page.hash == first.hash and np.array_equal(np.asarray(page.colormap), palette) for page in pages
    )


def stored_stack(
    request: Request, pages: Sequence[TiffPage], leading: Sequence[int]
) -> tuple[Source, tuple[str, ...] | None]:
    """Return a source of (leading axes..., depth, row, column, channel), and the channels' names.

    Only the strips or tiles that a region touches are decoded. If one page describes a whole stack, the
    samples of the other pages follow its own in the file.
    """
    first = pages[0]
    separate, *volume, interleaved = first.shaped
    is_raw = all(page.is_final for page in pages)
    dtype = np.dtype(first.dtype).newbyteorder(first.parent.byteorder if is_raw else "=")
    blank = interpret(request, np.zeros((1, separate, 1, 1, 1, interleaved), first.dtype), first)
    segment = (
        (first.tiledepth, first.tilelength, first.tilewidth)
        if first.is_tiled
        else (1, first.rowsperstrip, volume[2])
    )

    numbers = np.arange(math.prod(leading)).reshape(leading)
    decode = first.decode  # made now, while the file is open

    def read(path: Path, region: Region) -> Array:
        outer, inner = region[:-4], (slice(0, separate), *region[-4:-1], slice(0, interleaved))
        stored = np.empty((math.prod(sides_of(outer)), *sides_of(inner)), dtype)
        with path.open("rb") as file:
            if is_raw and len(pages) == 1:
                start, shape = first.dataoffsets[0], (*leading, *first.shaped)
                read_raw(file, start, shape, (*outer, *inner), stored.reshape(sides_of((*outer, *inner))))
            else:
                for number, target in zip(numbers[outer].ravel().tolist(), stored, strict=True):
                    if is_raw:
                        read_raw(file, pages[number].dataoffsets[0], first.shaped, inner, target)
                    else:
                        _decode(file, pages[number], decode, (1, *segment, interleaved), inner, target)
        pixels = interpret(request, stored.astype(first.dtype, copy=False), first).pixels
        return pixels.reshape(*sides_of(region[:-1]), -1)[..., region[-1]]

    channels = blank.pixels.shape[-1]
    chunk = None if is_raw else (*[1] * len(leading), *segment, channels)
    return StoredImage(request, (*leading, *volume, channels), blank.pixels.dtype, chunk, read), blank.names


def _decode(
    file: BinaryIO, page: TiffPage, decode: Any, segment: Sequence[int], region: Region, target: Array
) -> None:
    """Fill in a region of (separate sample, depth, row, column, interleaved sample)."""
    edges = [range(0, size + side, side) for size, side in zip(page.shaped, segment, strict=True)]
    steps = [math.prod(len(inner) - 1 for inner in edges[axis + 1 :]) for axis in range(len(edges))]
    for crossing in itertools.product(*map(crossed, edges, region)):
        place, inside, within_target = zip(*crossing, strict=True)
        index = sum(map(operator.mul, place, steps))
        start, size = page.dataoffsets[index], page.databytecounts[index]
        file.seek(start)
        samples = decode(
            file.read(size) if start and size else None,
            index,
            jpegtables=page.jpegtables,
            jpegheader=page.jpegheader,
        )[0]
        target[within_target] = page.nodata if samples is None else samples[inside[1:]]
