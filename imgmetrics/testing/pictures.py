"""Take what a test passes as an image."""

from __future__ import annotations

import io
import sys
from typing import Any

import numpy as np

from imgmetrics._core.declarations import RGBA
from imgmetrics._core.errors import InputError
from imgmetrics._core.image import Image
from imgmetrics._core.options import DEFAULTS
from imgmetrics._inputs.opening import load_image
from imgmetrics.loaders.given_files import resolve_file


def side_from(given: Any, role: str) -> Image:
    return load_image(as_image(given, role), role, DEFAULTS)


def as_image(given: Any, role: str) -> Any:
    """Draw a figure, find the path of an open file, and refuse what would hide a part of itself."""
    if (
        getattr(given, "is_animated", False) and given.format != "MPO"
    ):  # a JPEG's further pictures are previews
        raise InputError(
            f"The {role} is a PIL image of {given.n_frames} pages, which shows one at a time. Pass its path "
            "to check them all, or picture.copy() for this one."
        )
    figures = sys.modules.get("matplotlib.figure")
    return (
        _rendered(given)
        if figures and isinstance(given, figures.Figure)
        else resolve_file(given, f"the {role}")
    )


def _rendered(figure: Any) -> Image:
    """Draw the canvas. Where savefig would take in what lies outside it, so do we."""
    import imagecodecs

    matplotlib, box = sys.modules["matplotlib"], None
    if matplotlib.rcParams["savefig.bbox"] == "tight":
        figure.draw_without_rendering()
        box = figure.bbox_inches.union([figure.bbox_inches, figure.get_tightbbox()])
        box = None if np.array_equal(box.bounds, figure.bbox_inches.bounds) else box
    buffer = io.BytesIO()
    with matplotlib.rc_context({"savefig.bbox": None}):
        figure.savefig(
            buffer, format="png", dpi=figure.dpi, bbox_inches=box, pil_kwargs={"compress_level": 0}
        )
    return Image(imagecodecs.png_decode(buffer.getvalue()), axes="YXC", channel_names=RGBA)
