"""Accept a file that is given as a path, as bytes, or as an open file object."""

import contextlib
import io
import os
import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, TypeAlias

from imgmetrics._core.errors import InputError

_POSITION_LOCK = threading.Lock()  # one open file may be both sides, or the mask of many pairs


@dataclass(frozen=True)
class FileInMemory:
    name: str
    content: bytes = field(repr=False)

    def __str__(self) -> str:
        return self.name


FilePath: TypeAlias = str | os.PathLike[str]
GivenFile: TypeAlias = FilePath | bytes | bytearray | memoryview | IO[bytes] | io.IOBase | FileInMemory


def is_file(given: object) -> bool:
    if isinstance(given, memoryview):  # as from BytesIO.getbuffer(); any other is a view of an array
        return given.ndim == 1 and given.format == "B" and not hasattr(given.obj, "shape")
    return isinstance(given, str | os.PathLike | bytes | bytearray | io.IOBase | FileInMemory) or (
        hasattr(given, "readinto") and hasattr(given, "seek")  # such as a NamedTemporaryFile
    )


def resolve_file(given: Any, name: str) -> Any:
    """Turn bytes or an open file into a path or a `FileInMemory`. Return anything else as it is."""
    if isinstance(given, str | os.PathLike | FileInMemory) or not is_file(given):
        return given
    if isinstance(given, bytes | bytearray | memoryview):
        return FileInMemory(name, bytes(given))
    if given.closed or isinstance(given, io.TextIOBase) or not given.readable():
        raise InputError(
            f'The file given as {name} is not open for reading bytes. Open it with "rb", or pass its path.'
        )
    if type(given) in (io.BufferedReader, io.FileIO):
        # By its path a large file can be streamed, and the files beside it can be found.
        with contextlib.suppress(AttributeError, OSError, TypeError):
            if given.seekable() and os.path.samestat(os.fstat(given.fileno()), Path(given.name).stat()):
                return given.name
    own_name = getattr(given, "name", None)
    return FileInMemory(own_name if own_name and isinstance(own_name, str) else name, _content_of(given))


def _content_of(file: Any) -> bytes:
    """Read from the start, because the position is at the end of a file that was just written."""
    if not file.seekable():
        return bytes(file.read())
    with _POSITION_LOCK:
        position = file.tell()
        file.seek(0)
        content = bytes(file.read())
        file.seek(position)
    return content
