"""Draw a matplotlib figure for a check."""

from __future__ import annotations

import io
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeGuard

from imgmetrics._core.declarations import RGBA
from imgmetrics._core.errors import InputError
from imgmetrics._core.image import Image

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def is_figure(given: object) -> TypeGuard[Figure]:
    figures = sys.modules.get("matplotlib.figure")
    return figures is not None and isinstance(given, figures.Figure)


class Drawing(NamedTuple):
    """How to draw a figure."""

    savefig_kwargs: Mapping[str, Any] | None = None
    remove_text: bool = False

    def check_applies(self, *given: object) -> None:
        if any(self) and not any(map(is_figure, given)):
            raise InputError("savefig_kwargs and remove_text are for a matplotlib figure. Leave them out.")
        if (self.savefig_kwargs or {}).get("format", "png") != "png":
            raise InputError("A figure is compared as a PNG. Leave the format out of savefig_kwargs.")

    def draw(self, figure: Figure, earlier_shape: Callable[[], Sequence[int]] = tuple) -> tuple[Image, bytes]:
        """Return the picture, and the PNG to store for it.

        Earlier releases drew at the figure's own dpi, whatever savefig.dpi said. If their baseline has that
        size, as `earlier_shape` tells, the figure is drawn so again, and no PNG is returned.
        """
        import imagecodecs
        import matplotlib

        if self.remove_text:
            from matplotlib.testing.decorators import remove_ticks_and_titles

            remove_ticks_and_titles(figure)
        chosen, content = dict(self.savefig_kwargs or {}), b""
        may_be_earlier = not any(self) and matplotlib.rcParams["savefig.dpi"] not in ("figure", figure.dpi)
        shape = tuple(earlier_shape())[:2] if may_be_earlier else ()
        if (
            not shape
            or (pixels := imagecodecs.png_decode(_png_of(figure, {"dpi": figure.dpi}))).shape[:2] != shape
        ):
            content = _png_of(figure, chosen)
            pixels = imagecodecs.png_decode(content)
        return Image(pixels, axes="YXC", channel_names=RGBA), content


def _png_of(figure: Figure, chosen: Mapping[str, Any]) -> bytes:
    """Draw the whole canvas, with whatever lies outside it if savefig would include that."""
    import matplotlib

    box, buffer = None, io.BytesIO()
    if matplotlib.rcParams["savefig.bbox"] == "tight":
        figure.draw_without_rendering()
        box = figure.bbox_inches.union([figure.bbox_inches, figure.get_tightbbox()])
        box = None if box.bounds == figure.bbox_inches.bounds else box
    with matplotlib.rc_context({"savefig.bbox": None}):
        figure.savefig(buffer, **{"format": "png", "bbox_inches": box, **chosen})
    return buffer.getvalue()
