"""Decide when a file passes without being decoded, and when a baseline may be replaced."""

import filecmp
import re
from pathlib import Path

from imgmetrics._core.advice import quoted
from imgmetrics._core.errors import InputError
from imgmetrics._core.image import Image
from imgmetrics._core.source import is_streamed
from imgmetrics._engine.extent import extent_of
from imgmetrics.loaders.formats import LFS_POINTER
from imgmetrics.loaders.pictures.png_chunks import is_intact_png
from imgmetrics.testing.tolerance import Tolerance

NO_DIFFERENCES = {"differing_pixels": 0, "max_error": 0.0, "rmse": 0.0, "mae": 0.0}
SAME_FILE = (
    "The baseline and the output are one file, so the test could never fail. Make the baseline a copy."
)


def is_passing_copy(baseline: Path, output: Path, tolerance: Tolerance) -> bool:
    """Tell whether the output is a copy of an intact baseline. Only a PNG has checksums to show that."""
    if not (
        tolerance.passes_any_copy
        and baseline.suffix.lower() == ".png"
        and baseline.is_file()
        and output.is_file()
    ):
        return False
    filecmp.clear_cache()  # its cache trusts size and time alone
    return filecmp.cmp(baseline, output, shallow=False) and is_intact_png(baseline.read_bytes())


_PLACEHOLDER = re.compile(rb"\Z|" + LFS_POINTER)


def is_placeholder(path: Path) -> bool:
    """Tell whether a file is empty or a Git LFS pointer, so that replacing it loses nothing."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return _PLACEHOLDER.match(file.read(100)) is not None


def check_is_whole(image: Image) -> None:
    """Read the rest of an image that is streamed, so that any damage is found."""
    if is_streamed(image.source):
        extent_of(image.source, None)


def not_replaced(path: Path, reason: str) -> InputError:
    return InputError(
        reason + f" What was not read is not replaced. If {path} is not needed, delete it and update again."
    )


def check_is_on_one_scale(name: str, tolerance: Tolerance) -> None:
    """Refuse to make a baseline of an output that is on another scale."""
    if tolerance.meaning.prediction_range is not None:
        mapping = quoted("prediction_range")
        raise InputError(
            "An update cannot be combined with "
            + mapping
            + f", as the baseline {name} is on another scale than its output. Convert the output to the "
            "baseline's scale and type, and update without "
            + mapping
            + ". Or leave that option out from now on, to keep baselines on the output's scale."
        )
