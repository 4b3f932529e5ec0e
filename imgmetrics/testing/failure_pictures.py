"""Make the pictures of one failed check: its viewer, and the files that its folder holds."""

from __future__ import annotations

import contextlib
import json
import math
from collections.abc import Iterator
from typing import NamedTuple

import imagecodecs
import numpy as np

from imgmetrics import __version__
from imgmetrics._core.arrays import Array
from imgmetrics._core.errors import InputError
from imgmetrics._core.image import Image
from imgmetrics._core.source import as_whole
from imgmetrics._engine import backend
from imgmetrics._inputs.axes import with_colour_axis
from imgmetrics._report.display import Display
from imgmetrics._report.pages import fragment
from imgmetrics._report.planes import Planes, drawn_aspect
from imgmetrics._report.viewer import Viewer, pair_viewer, unlike_viewer
from imgmetrics.testing.differences import channels_last
from imgmetrics.testing.faults import faulty_pixels, judged
from imgmetrics.testing.verdict import Verdict

VIEWER_FILE = "viewer.js"
PREVIEW_FILES = {role: f"preview-{role.lower()}.png" for role in ("Baseline", "Output", "Differences")}
"""Small pictures that stand in for a viewer which is not loaded, as on paper."""

_ROLES = "Baseline", "Output"
_VIEWER_BYTES = 8_000_000  # for one failure; two 1920 x 1080 screens full of text take about half of it
_PREVIEW_SIDE = 640
_RED = 220, 0, 0


class Pictures(NamedTuple):
    viewer: Viewer
    previews: Iterator[tuple[str, Array]]
    """By role. They are made only if they are asked for."""


@backend.deferred()
def picture_files(
    key: str, baseline: Image | None, output: Image | None, verdict: Verdict | None
) -> dict[str, bytes]:
    """Return the files that show a failure, by name. What cannot be drawn is left out."""
    files = {}
    with contextlib.suppress(InputError):
        if difference := verdict and _difference_png(verdict):
            files["difference.png"] = difference
    with contextlib.suppress(InputError):
        if pictures := pictures_of(baseline, output, verdict, _VIEWER_BYTES):
            html = fragment("failure_viewer.html", viewer=pictures.viewer)
            # A page that is opened as a file may run the scripts beside it, but may not read other files.
            given = json.dumps({"key": key, "version": __version__, "html": html})
            files[VIEWER_FILE] = f"document.currentScript.failure = {given};\n".encode()
            files |= {PREVIEW_FILES[role]: _png(shades) for role, shades in pictures.previews}
    return files


def pictures_of(
    baseline: Image | None, output: Image | None, verdict: Verdict | None, budget: int
) -> Pictures | None:
    """Show what was judged or, if the images could not be subtracted, each on its own."""
    with contextlib.suppress(InputError):  # such as an image without a single finite value
        if verdict and verdict.differences:
            pair, remarks = judged(verdict)
            planes = Planes(pair)
            viewer = pair_viewer(planes, budget, roles=_ROLES)
            viewer.remarks.extend(remarks)
            return Pictures(viewer, _previews_of_pair(planes))
    alone = {}
    for role, side in zip(_ROLES, (baseline, output), strict=True):
        with contextlib.suppress(InputError):
            if side is not None:
                side = with_colour_axis(side)
                alone[role] = Planes(Verdict(side, side).worst_pair())
    return Pictures(unlike_viewer(alone, budget), _previews_of_sides(alone)) if alone else None


def _previews_of_pair(planes: Planes) -> Iterator[tuple[str, Array]]:
    plane = max(planes.all, key=lambda each: (each.pair.moments.unmatched, each.squared_sum))
    picture, display = planes.picture(plane, _preview_step(planes)), Display.of([planes])
    for role, values in zip(_ROLES, (picture.reference, picture.prediction), strict=True):
        yield role, _as_preview(display.shades(values, planes.opaque), planes)
    yield "Differences", _as_preview(_marked(picture.reference, np.abs(picture.error) > 0), planes)


def _previews_of_sides(sides: dict[str, Planes]) -> Iterator[tuple[str, Array]]:
    for (role, side), display in zip(sides.items(), Display.of_unlike(list(sides.values())), strict=True):
        values = side.picture(side.middle(), _preview_step(side)).reference
        yield role, _as_preview(display.shades(values, side.opaque), side)


def _preview_step(planes: Planes) -> int:
    return math.ceil(max(planes.size) / _PREVIEW_SIDE)


def _as_preview(shades: Array, planes: Planes) -> Array:
    """Repeat rows or columns until the picture has the shape that the viewer gives it. None is dropped."""
    tall = planes.size[0] * drawn_aspect(planes.size, planes.pixel_aspect)[0] / planes.size[1]
    width = max(shades.shape[1], shades.shape[0] / tall, _PREVIEW_SIDE / max(1, tall))
    for axis, size in enumerate((round(width * tall), round(width))):
        shades = shades.take(np.arange(size) * shades.shape[axis] // size, axis)
    return shades


def _difference_png(verdict: Verdict) -> bytes | None:
    """Return an opaque PNG of the faded baseline, with the pixels that failed in red.

    Of several pages, it shows the one with the most of them.
    """
    faulty = faulty_pixels(verdict)
    if faulty is None:
        return None
    pages = faulty.reshape(-1, *np.atleast_2d(faulty).shape[-2:])
    page = int(pages.sum(axis=(1, 2)).argmax())
    pixels = np.ma.getdata(as_whole(channels_last(verdict.reference)))
    return _png(_marked(pixels.reshape(*pages.shape, -1)[page], pages[page]))


@np.errstate(all="ignore")
def _marked(pixels: Array, is_marked: Array) -> Array:
    """Fade a picture of (rows, columns, channels), and paint some of its pixels red."""
    grey = np.zeros(is_marked.shape)
    for channel in np.moveaxis(pixels[..., :3], -1, 0):  # faster than a sum along a short axis
        grey += np.real(channel) / 8  # an eighth, so that neither the sum nor its range overflows
    grey[~np.isfinite(grey)] = 0
    faded = (200 + 55 * ((grey - grey.min()) / (np.ptp(grey) or 1))).astype(np.uint8)
    return np.stack([np.where(is_marked, np.uint8(part), faded) for part in _RED], axis=-1)


def _png(shades: Array) -> bytes:
    return bytes(imagecodecs.png_encode(np.ascontiguousarray(shades), level=1))
