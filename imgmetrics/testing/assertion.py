"""`assert_images_close`, and how it turns the arguments of a test into images."""

from __future__ import annotations

import io
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from imgmetrics._core.advice import join
from imgmetrics._core.declarations import RGBA
from imgmetrics._core.errors import InputError
from imgmetrics._core.image import Image
from imgmetrics._core.options import DEFAULTS
from imgmetrics._inputs.opening import load_image, open_images
from imgmetrics.loaders.given_files import is_file, resolve_file
from imgmetrics.testing.baseline_files import SAME_FILE
from imgmetrics.testing.tolerance import Tolerance, Tolerances
from imgmetrics.testing.verdict import verdict_on

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def assert_images_close(
    reference: object,
    prediction: object,
    *,
    reference_key: str | None = None,
    prediction_key: str | None = None,
    **tolerances: Unpack[Tolerances],
) -> None:
    """Raise `AssertionError` unless two images match: exactly, or within the tolerances given.

    A change of type, shape, NaN positions or anything that the images declare, such as their geometry, always
    fails. Nothing is rescaled, unless `prediction_range` is given.

    Parameters
    ----------
    reference, prediction : path, Image, array_like or matplotlib figure
    reference_key, prediction_key : str, optional
        The array to take from a file that holds several.
    **tolerances
        `atol`, `rtol`, `max_pixels`, `max_fraction`, `max_error`, `limits`, `data_range`, `mask`,
        `ignore`, `antialiasing` and the others, as in `imgmetrics.testing.Tolerances`.

    Examples
    --------
    >>> assert_images_close([[0, 10], [20, 30]], [[1, 10], [20, 39]], atol=1, max_pixels=1, max_error=9)
    """
    __tracebackhide__ = True
    tolerance = Tolerance.of(tolerances)
    given = {
        "reference": _as_input(reference, "reference"),
        "prediction": _as_input(prediction, "prediction"),
    }
    keys = {"reference_key": reference_key, "prediction_key": prediction_key}
    first, second = open_images(given, DEFAULTS.replace(**keys), for_kernels=False)
    paths = [Path(each) for each in given.values() if isinstance(each, str | os.PathLike)]
    if len(paths) == 2 and paths[0].absolute() != paths[1].absolute() and paths[0].samefile(paths[1]):
        raise AssertionError(SAME_FILE)
    has_plain_array = any(
        image.is_bare and not image.dimensions and not is_file(each)
        for image, each in zip((first, second), given.values(), strict=True)
    )
    verdict = verdict_on(first, second, tolerance, has_plain_array=has_plain_array)
    if verdict.reasons:
        raise AssertionError(
            join("\n  ", [f"{second.name} does not match {first.name}.", *verdict.lines(with_cause=True)])
        )


def side_from(given: object, role: str) -> Image:
    """Load a baseline or an output into memory. It may be a matplotlib figure."""
    return load_image(_as_input(given, role), role, DEFAULTS)


def _as_input(given: Any, role: str) -> object:
    """Draw a figure, find the path of an open file, and refuse a PIL image of several pages."""
    # The further pictures of a JPEG, which PIL calls MPO, are only previews.
    if getattr(given, "is_animated", False) and given.format != "MPO":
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


def _rendered(figure: Figure) -> Image:
    """Draw a figure's canvas, with whatever lies outside it if savefig would include that."""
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
