"""The rule for every update of a baseline: what was not read is not replaced."""

import re
from pathlib import Path

from imgmetrics._core.errors import InputError
from imgmetrics.loaders.formats import LFS_POINTER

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
