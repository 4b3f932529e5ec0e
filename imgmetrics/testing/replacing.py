"""The rules for every update of a baseline: what was not read is not replaced, and its scale stays."""

import re
from pathlib import Path

from imgmetrics._core.advice import quoted
from imgmetrics._core.errors import InputError
from imgmetrics.loaders.formats import LFS_POINTER
from imgmetrics.testing.tolerance import Tolerance

_PLACEHOLDER = re.compile(rb"\Z|" + LFS_POINTER)


def is_placeholder(path: Path) -> bool:
    """Tell an empty file or a Git LFS pointer, in which there is nothing to lose."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return _PLACEHOLDER.match(file.read(100)) is not None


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
