"""Read a region of a TIFF stack, decoding only the strips or tiles that it touches."""

import itertools
import math
import operator
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._core.source import Region, Source, crossed, sides_of
from imgmetrics.loaders.request import Request
from imgmetrics.loaders.stored import StoredImage, read_raw
from imgmetrics.loaders.tiff.samples import interpret


def share_their_tags(pages: Sequence[Any]) -> bool:
    first = pages[0]
    return all(page.hash == first.hash and np.array_equal(page.colormap, first.colormap) for page in pages)


def stored_stack(
    request: Request, pages: Sequence[Any], leading: Sequence[int]
) -> tuple[Source, tuple[str, ...] | None]:
    """Return a source of (leading axes..., depth, row, column, channel), and the channels' names.

    A single page that stands for several is followed in the file by the samples of the others.
    """
    first = pages[0]
    separate, *volume, interleaved = first.shaped
    is_raw = all(page.is_final for page in pages)
    dtype = first.dtype.newbyteorder(first.parent.byteorder if is_raw else "=")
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
    file: BinaryIO, page: Any, decode: Any, segment: Sequence[int], region: Region, target: Array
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
