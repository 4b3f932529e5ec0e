"""What every reader is given, and the refusals that they share."""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import BinaryIO

from imgmetrics.core.errors import InputError
from imgmetrics.core.text import choices, dimensions, number

Key = str | tuple[str, ...] | None
"""The name of an array or, from a preset, those to prefer."""

MAX_DEFLATE_RATIO = 1032
"""No deflate stream expands by more than this."""


@dataclass(frozen=True, slots=True)
class Request:
    name: str
    file: BinaryIO
    size: int
    key: Key
    max_gb: float

    def damaged(self, cause: str) -> InputError:
        return InputError(f"{self.name} is truncated or damaged: {cause}. Copy or export it again.")

    def chosen(self, names: Collection[str]) -> str:
        """Choose among the arrays of an archive."""
        if not names:
            raise InputError(f"{self.name} holds no numeric array. Save the image as one.")
        wanted = (
            [self.key.removeprefix("/")]
            if isinstance(self.key, str)
            else [*(self.key or ()), *(names if len(names) == 1 else ())]
        )
        for name in wanted:
            if name in names:
                return name
        problem = f"has no array {self.key!r}" if isinstance(self.key, str) else "holds several arrays"
        raise InputError(f"{self.name} {problem}. Choose with key= or --key from: {choices(names)}.")

    def admit(self, shape: Iterable[int], itemsize: float, can_hold: float = math.inf) -> None:
        """Refuse a declared size that is past the limit, or more than the `can_hold` bytes present."""
        shape = tuple(shape)
        declared = math.prod(shape) * itemsize
        if declared > self.max_gb * 1e9:
            raise InputError(
                f"{self.name} declares {dimensions(shape)} samples, which is {number(declared / 1e9, 3)} GB "
                f"and over the size limit of {number(self.max_gb)} GB. If its header is right, raise the "
                "limit with load(path, max_gb=...) or --max-gb."
            )
        if declared > can_hold:
            raise self.damaged(f"it declares {dimensions(shape)} samples but is too short for that size")
