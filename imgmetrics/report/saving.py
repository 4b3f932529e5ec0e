"""Write a file whole or not at all."""

import io
import os
import secrets
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

from imgmetrics.core.errors import InputError

FilePath = str | os.PathLike[str]
PLOT_SUFFIXES = ".png", ".pdf", ".svg"
PAGE_SUFFIXES = ".html", ".htm"


def check_output(path: FilePath, suffixes: Iterable[str], inputs: Iterable[FilePath] = ()) -> str:
    """Refuse, before any work, a path that cannot or must not be written. Give its extension."""
    target, suffixes = Path(path), list(suffixes)
    suffix = next((suffix for suffix in suffixes if target.name.lower().endswith(suffix)), None)
    if suffix is None:
        raise InputError(f"{path} must end in {' or '.join(suffixes)}, which says what to write.")
    if target.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    if target.exists() and any(Path(given).exists() and target.samefile(given) for given in inputs):
        raise InputError(f"{path} is one of the inputs, and would be lost. Name another file to write.")
    return suffix


def write_atomically(path: FilePath, content: bytes | BinaryIO) -> None:
    target = Path(path).resolve()  # through a link, which stays one
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".imgmetrics-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            shutil.copyfileobj(io.BytesIO(content) if isinstance(content, bytes) else content, file)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        draft.unlink(missing_ok=True)
