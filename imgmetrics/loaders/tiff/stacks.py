"""Find a TIFF's pictures, check that they are whole, and stack them."""

import math
import struct
from typing import cast

import numpy as np
import tifffile
from tifffile import TiffFile, TiffFrame, TiffPage, TiffPageSeries

from imgmetrics._core.axes import OTHER, UNNAMED
from imgmetrics._core.errors import InputError
from imgmetrics._core.image import Image
from imgmetrics._core.source import Source
from imgmetrics._core.text import dimensions
from imgmetrics._core.views import arranged
from imgmetrics.loaders.request import MAX_DEFLATE_RATIO, Request
from imgmetrics.loaders.tiff.metadata import chosen_series, describe, ome_images
from imgmetrics.loaders.tiff.samples import (
    Pages,
    interpret,
    is_inverted,
    loaded_channels,
    share_their_tags,
    stored_stack,
)

_PREVIEW, _MASK = 0b001, 0b100  # bits of NewSubfileType
_FIRST_PRIVATE_TAG = 32768
_LONG_RUN = 100
_LETTERS = {letter: letter for letter in "TCZYX"} | {"I": UNNAMED, "Q": UNNAMED}  # keyed by tifffile's
_MAX_RATIOS = {1: 1, 5: 4096, 8: MAX_DEFLATE_RATIO, 32773: 64, 32946: MAX_DEFLATE_RATIO}  # by compression


def read(request: Request) -> Image:
    with TiffFile(request.file, _multifile=False) as tiff:
        run = _long_run(tiff, _page_count(request, tiff))
        pages = _pictures(request, tiff) if run is None else [run.keyframe]
        images = ome_images(request, tiff)
        index = chosen_series(request, images)
        stack: TiffPageSeries | None
        if len(images) > 1:
            stack, pages = _series_of_several(request, tiff, index, len(images))
        else:
            stack = _described_stack(request, tiff, pages) if run is None else run
        image = _read_stack(request, tiff, pages, stack)
        return describe(request, image, tiff, pages, images[index] if images else None)


def _read_stack(
    request: Request, tiff: TiffFile, pages: list[TiffPage], stack: TiffPageSeries | None
) -> Image:
    first = pages[0]
    count = len(pages) if stack is None else stack.size // first.size
    if count < _promised_pages(tiff, first):
        raise request.damaged("it holds fewer pages than its description declares")
    by_offset = {page.offset: page for page in pages}
    has_one_header = count > len(pages)  # a large ImageJ stack describes its first page only
    ordered = pages
    if stack is not None and not has_one_header:
        ordered = [by_offset[page.offset] for page in _pages_of(request, stack)]
    axes = _leading_axes(stack, count * first.imagedepth)
    shape = _loaded_shape(max(pages, key=lambda page: page.nbytes), count)
    streams = (
        request.streams(shape, _itemsize(first))
        and 1 in (count, first.imagedepth)
        and share_their_tags(pages)
    )
    if not streams:
        request.admit(shape, max(map(_itemsize, pages)))
    for page in pages:
        _check_page(request, tiff, page)
    if stack is not None and has_one_header:
        request.check_present(stack.shape, _itemsize(first), request.size - first.dataoffsets[0])
    source: Source
    if streams:
        source, names = stored_stack(request, ordered, [size for _, size in axes] if count > 1 else [1])
        outer = [axis for axis, size in enumerate(source.shape[:-3]) if size > 1]
        source = arranged(source, [*outer, *range(source.ndim)[-3:]])
    else:
        if stack is not None and has_one_header:
            planes, names = _decoded(request, stack, first)
        else:
            planes, names = _stacked(request, ordered)
        source = planes.reshape(*(size for _, size in axes), *planes.shape[1:])
    image = _in_loaded_form(source, names, "".join(letter for letter, _ in axes), stack)
    return image.replace(bits_inverted=is_inverted(request, first))


def _page_count(request: Request, tiff: TiffFile) -> int:
    """Count the pages, and refuse a chain that forms a loop, which tifffile would follow for ever."""
    layout, seen = tiff.tiff, set[int]()
    offset = tiff.pages.first.offset if tiff.pages else 0
    while offset:
        if offset in seen:
            raise request.damaged("its chain of pages runs in a circle")
        try:
            link = offset + layout.tagnosize + _read(tiff, offset, layout.tagnoformat) * layout.tagsize
            following = _read(tiff, link, layout.offsetformat)
        except (struct.error, OSError, ValueError, OverflowError):
            raise request.damaged(f"page {len(seen)} is missing") from None
        seen.add(offset)
        offset = following
    return len(seen)


def _long_run(tiff: TiffFile, count: int) -> TiffPageSeries | None:
    """Return the series if it is many uncompressed pages in a row, so that their tags need not be read."""
    if count < _LONG_RUN or not (tiff.is_imagej or tiff.is_shaped) or not tiff.pages.first.is_final:
        return None
    first, last = tiff.pages.first, tiff.pages[count - 1].aspage()
    if (
        last.is_shaped
        or last.hash != first.hash
        or last.dataoffsets[0] != first.dataoffsets[0] + (count - 1) * first.nbytes
    ):
        return None
    series = tiff.series[0]
    return series if series.dataoffset == first.dataoffsets[0] and series.size == count * first.size else None


def _pictures(request: Request, tiff: TiffFile) -> list[TiffPage]:
    pages = [page.aspage() for page in tiff.pages]
    # tifffile only logs a broken chain of pages, and goes on with those that it has.
    if not pages or _read(tiff, tiff.pages.next_page_offset or 0, tiff.tiff.offsetformat):
        raise request.damaged(f"page {len(pages)} is missing")
    pictures = [page for page in pages if not page.subfiletype & (_PREVIEW | _MASK)]
    if (not pictures and pages[0].subifds) or tiff.is_mdgel:
        raise InputError(
            f"{request.name} is a camera's or a scanner's raw file, whose first page is not the image "
            "itself. Export it as a plain TIFF."
        )
    pictures = pictures or pages[:1]
    for page in pages:
        if page.subfiletype & (_PREVIEW | _MASK) == _MASK and page not in pictures:
            _check_hides_nothing(request, page)
    for page in pictures:
        if page.dtype is None or not page.size:
            raise request.damaged(f"page {page.index} declares no samples of a known type")
    return pictures


def _check_hides_nothing(request: Request, mask: TiffPage) -> None:
    request.admit(mask.shape, 1)
    if not mask.asarray().all():
        raise InputError(
            f"{request.name} has a transparency mask, in page {mask.index}, which is not applied. Save it "
            "with alpha or a no-data value, or pass its pages as image and mask, from tifffile.imread."
        )


def _promised_pages(tiff: TiffFile, first: TiffPage) -> int:
    """Count the pages of a stack that only its first page describes, as ImageJ does beyond 4 GB."""
    if tiff.imagej_metadata and first.is_contiguous:
        return int(tiff.imagej_metadata.get("images", 1))
    return 1


def _itemsize(page: TiffPage) -> int:
    return np.dtype(page.dtype).itemsize


def _loaded_shape(page: TiffPage, count: int) -> list[int]:
    sides = (count, page.imagedepth, page.imagelength, page.imagewidth, loaded_channels(page))
    return [side for side in sides if side > 1]


def _decoded(request: Request, pages: TiffPage | TiffPageSeries, tagged: TiffPage) -> Pages:
    return interpret(request, pages.asarray().reshape(-1, *tagged.shaped), tagged)


def _stacked(request: Request, pages: list[TiffPage]) -> Pages:
    first, *others = pages
    planes = _decoded(request, first, first)
    if not others:
        return planes
    stack = np.empty((len(pages), *planes.pixels.shape), planes.pixels.dtype)
    stack[0] = planes.pixels
    for index, page in enumerate(others, 1):
        pixels, names = _decoded(request, page, page)
        if (pixels.shape, pixels.dtype, names) != (planes.pixels.shape, planes.pixels.dtype, planes.names):
            raise InputError(
                f"{request.name} has pages that cannot be stacked: page {first.index} is {_kind(first)} but "
                f"page {page.index} is {_kind(page)}. Pass one page, from tifffile.imread(path, key=PAGE)."
            )
        stack[index] = pixels
    return Pages(stack.reshape(-1, *stack.shape[2:]), planes.names)


def _kind(page: TiffPage) -> str:
    return f"{dimensions(page.shape)} {page.dtype} {getattr(page.photometric, 'name', '')}".rstrip()


def _check_page(request: Request, tiff: TiffFile, page: TiffPage) -> None:
    """Refuse what tifffile would skip or fill with zeros."""
    layout = tiff.tiff
    tags = _read(tiff, page.offset, layout.tagnoformat)
    if tags != len(page.tags):
        for index in range(tags):
            code = _read(tiff, page.offset + layout.tagnosize + index * layout.tagsize, f"{tiff.byteorder}H")
            if 0 < code < _FIRST_PRIVATE_TAG and code not in page.tags:
                raise request.damaged(f"tag {code} of page {page.index} cannot be read")
    if page.compression not in tifffile.TIFF.DECOMPRESSORS:
        name = getattr(page.compression, "name", page.compression)
        raise InputError(f"{request.name} uses the TIFF compression {name}. Save it with LZW or deflate.")
    segments = list(zip(page.dataoffsets, page.databytecounts, strict=True))
    sparse = page.is_tiled and any(size == 0 for _, size in segments)
    ratio = math.inf if sparse else _MAX_RATIOS.get(page.compression, math.inf)
    bits = page.bitspersample if isinstance(page.bitspersample, int) else min(page.bitspersample)
    request.check_present(page.shape, bits / 8, sum(page.databytecounts) * ratio)
    if len(segments) < math.prod(page.chunked) or any(
        start + size > request.size for start, size in segments
    ):
        raise request.damaged(f"part of page {page.index} is missing")
    # GDAL leaves blank segments out on purpose; elsewhere they are the mark of an interrupted write.
    if not (page.is_geotiff or page.is_gdal) and not all(start and size for start, size in segments):
        raise request.damaged(f"part of page {page.index} was never written")


def _read(tiff: TiffFile, position: int, layout: str) -> int:
    tiff.filehandle.seek(position)
    return int(struct.unpack(layout, tiff.filehandle.read(struct.calcsize(layout)))[0])


def _described_stack(request: Request, tiff: TiffFile, pictures: list[TiffPage]) -> TiffPageSeries | None:
    """Return the series that the metadata describe, if it is exactly these pictures."""
    appended = len(pictures) > 1 and pictures[-1].is_shaped  # each page describes itself alone
    if appended or not (tiff.is_imagej or tiff.is_ome or tiff.is_shaped or tiff.is_lsm or tiff.is_stk):
        return None
    series = tiff.series[0]
    offsets = sorted(page.offset for page in _pages_of(request, series))
    return series if offsets == sorted(page.offset for page in pictures) else None


def _series_of_several(
    request: Request, tiff: TiffFile, index: int, count: int
) -> tuple[TiffPageSeries, list[TiffPage]]:
    if len(tiff.series) < count:
        raise request.damaged("it holds fewer series than its description declares")
    series = tiff.series[index]
    return series, [page.aspage() for page in _pages_of(request, series)]


def _pages_of(request: Request, series: TiffPageSeries) -> list[TiffPage | TiffFrame]:
    pages = list(series.pages)
    if any(page is None for page in pages):
        raise request.damaged("it lacks planes that its description declares, which may be in other files")
    return cast("list[TiffPage | TiffFrame]", pages)


def _in_loaded_form(
    source: Source, names: tuple[str, ...] | None, leading: str, stack: TiffPageSeries | None
) -> Image:
    """Go from (leading axes..., row, column, sample) to the loaded form, with the channels last."""
    letters = leading + "YXS"
    if source.shape[-1] == 1:
        source, letters = arranged(source, range(source.ndim - 1)), letters[:-1]
    if stack is not None and stack.kind == "shaped" and stack.shape == source.shape:
        letters = stack.axes  # which need not end with the rows and the columns
    if "S" in letters:  # a pixel's samples become the channels, so any other C axis is renamed
        letters = letters.replace("C", OTHER).replace("S", "C")
    axes = "".join(_LETTERS.get(letter, OTHER) for letter in letters)
    image = Image.declared(source, axes, channel_names=names if axes.endswith("C") else None)
    return image.transpose(sorted(range(len(axes)), key=lambda axis: axes[axis] == "C"))


def _leading_axes(stack: TiffPageSeries | None, planes: int) -> list[tuple[str, int]]:
    """Name and size the axes before the rows, leaving out those of length 1."""
    axes: list[tuple[str, int]] = []
    for letter, size in zip(stack.axes, stack.shape, strict=True) if stack is not None else ():
        if size > 1 and math.prod(size for _, size in axes) < planes:
            axes.append((letter, size))
    return axes if math.prod(size for _, size in axes) == planes else [("I", planes)]


def list_members(request: Request) -> list[str]:
    """List the series of an OME-TIFF."""
    with TiffFile(request.file, _multifile=False) as tiff:
        names = [image.get("Name") for image in ome_images(request, tiff)]
    return [
        name if name and names.count(name) == 1 else f"series {index}" for index, name in enumerate(names)
    ]
