"""The request that every reader receives, and the checks and errors that readers share."""

import contextlib
import itertools
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from imgmetrics._core.advice import option
from imgmetrics._core.errors import InputError
from imgmetrics._core.image import Image
from imgmetrics._core.limits import MAX_STREAMED_RATIO
from imgmetrics._core.memory import check_memory
from imgmetrics._core.text import choices, dimensions, gigabytes, number

Key = str | tuple[str, ...] | None
"""The name of an array, or the names that a preset prefers."""

MAX_DEFLATE_RATIO = 1032
"""No deflate stream expands by more than this."""


def damaged(name: str, cause: str) -> InputError:
    return InputError(f"{name} is truncated or damaged: {cause}. Copy or export it again.")


@contextlib.contextmanager
def decoding(name: str, reader: str) -> Iterator[None]:
    """Turn whatever stops a reader into an error that names the file."""
    try:
        yield
    except InputError:
        raise
    except MemoryError as error:
        raise InputError(f"{name} declares a size that is too large for the memory available.") from error
    except Exception as error:  # decoders raise nearly any type on a damaged file
        raise damaged(name, f"{reader} stopped with {error!r:.300}") from error


def admit_size(name: str, shape: Sequence[int], itemsize: float, max_gb: float) -> None:
    declared = math.prod(shape) * itemsize
    if declared > max_gb * 1e9:
        raise InputError(
            f"{name} declares {dimensions(shape)} samples, which is {gigabytes(declared)} and over the size "
            f"limit of {number(max_gb)} GB. If its header is right, raise the limit with "
            + option("max_gb", math.ceil(declared / 1e9))
            + "."
        )
    check_memory(declared, f"Reading {name} whole")


@dataclass(frozen=True, slots=True)
class Request:
    name: str
    file: BinaryIO
    size: int
    key: Key
    max_gb: float
    reopen: Callable[..., Image]
    """The function with which another process reads the file again, by its path."""
    path: Path | None = None
    """None for a file in memory."""
    stream_above: float = math.inf
    """An image of more bytes than this is read a region at a time, if its reader supports that."""
    may_be_blank: bool = False
    """True for a mask. Its shape is checked against the images, so its file may be very small."""
    as_labels: bool = False
    """True for a label map: return the stored numbers, not the colours or greys that they stand for."""

    @contextlib.contextmanager
    def on_disk(self) -> Iterator[str]:
        """Yield a path for a library that reads only paths. A file in memory gets a temporary copy."""
        if self.path:
            yield str(self.path)
            return
        import shutil
        import tempfile  # slow to import, and seldom needed

        with tempfile.TemporaryDirectory() as folder:
            path, position = Path(folder, "image"), self.file.tell()
            with path.open("wb") as copy:
                self.file.seek(0)
                shutil.copyfileobj(self.file, copy)
            self.file.seek(position)
            yield str(path)

    def damaged(self, cause: str) -> InputError:
        return damaged(self.name, cause)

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
        raise InputError(f"{self.name} {problem}. Choose with " + option("key") + f" from: {choices(names)}.")

    def admit(self, shape: Iterable[int], itemsize: float, can_hold: float = math.inf) -> None:
        """Refuse an image that needs more than the file's `can_hold` bytes, or too much memory."""
        shape = tuple(shape)
        if math.prod(shape) * itemsize <= self.max_gb * 1e9:
            self.check_present(shape, itemsize, can_hold)
        admit_size(self.name, shape, itemsize, self.max_gb)

    def check_present(self, shape: Sequence[int], itemsize: float, can_hold: float) -> None:
        if math.prod(shape) * itemsize > can_hold:
            raise self.damaged(f"it declares {dimensions(shape)} samples but is too short for that size")

    def streams(self, shape: Sequence[int], itemsize: int, file_sizes: Iterable[int] | None = None) -> bool:
        """Tell whether to stream an image. One that is far larger than its files must obey the size limit."""
        declared = math.prod(shape) * itemsize
        if not (self.path and shape) or declared <= self.stream_above:
            return False
        stored = itertools.accumulate([self.size] if file_sizes is None else file_sizes)
        return (
            declared <= self.max_gb * 1e9
            or self.may_be_blank
            or any(total * MAX_STREAMED_RATIO >= declared for total in stored)
        )
