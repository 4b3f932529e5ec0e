"""`assert_images_close`, and how it turns the arguments of a test into images."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Unpack

from imgmetrics._core.advice import join
from imgmetrics._core.errors import InputError
from imgmetrics._core.image import Image
from imgmetrics._core.options import DEFAULTS
from imgmetrics._inputs.opening import load_image, open_image, open_images
from imgmetrics.loaders.given_files import is_file, resolve_file
from imgmetrics.testing.baseline_files import SAME_FILE
from imgmetrics.testing.figures import Drawing, is_figure
from imgmetrics.testing.tolerance import Tolerance, Tolerances
from imgmetrics.testing.verdict import verdict_on


def assert_images_close(
    reference: object,
    prediction: object,
    *,
    reference_key: str | None = None,
    prediction_key: str | None = None,
    savefig_kwargs: Mapping[str, Any] | None = None,
    remove_text: bool = False,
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
    savefig_kwargs : dict, optional
        For a figure: the keywords of its `savefig`, such as `dpi` and `bbox_inches`.
    remove_text : bool, default False
        For a figure: remove its titles and tick labels first, as pytest-mpl does. That changes the figure.
    **tolerances
        `atol`, `rtol`, `max_pixels`, `max_fraction`, `max_error`, `limits`, `data_range`, `mask`,
        `ignore`, `antialiasing` and the others, as in `imgmetrics.testing.Tolerances`.

    Examples
    --------
    >>> assert_images_close([[0, 10], [20, 30]], [[1, 10], [20, 39]], atol=1, max_pixels=1, max_error=9)
    """
    __tracebackhide__ = True
    tolerance = Tolerance.of(tolerances)
    drawing = Drawing(savefig_kwargs, remove_text)
    drawing.check_applies(reference, prediction)
    keys = {"reference_key": reference_key, "prediction_key": prediction_key}
    reference = drawing.draw(reference)[0] if is_figure(reference) else _as_input(reference, "reference")
    if is_figure(prediction):
        prediction = drawing.draw(
            prediction, lambda: open_image(reference, "reference", DEFAULTS.replace(**keys)).shape
        )[0]
    given = {"reference": reference, "prediction": _as_input(prediction, "prediction")}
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
    """Load a baseline or an output into memory."""
    return load_image(_as_input(given, role), role, DEFAULTS)


def _as_input(given: Any, role: str) -> object:
    """Find the path of an open file, and refuse a PIL image of several pages."""
    # The further pictures of a JPEG, which PIL calls MPO, are only previews.
    if getattr(given, "is_animated", False) and given.format != "MPO":
        raise InputError(
            f"The {role} is a PIL image of {given.n_frames} pages, which shows one at a time. Pass its path "
            "to check them all, or picture.copy() for this one."
        )
    return resolve_file(given, f"the {role}")
