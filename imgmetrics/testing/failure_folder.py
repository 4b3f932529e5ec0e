"""The folder of failures: a subfolder for each, and one page for all."""

import contextlib
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from imgmetrics._core.advice import as_shown
from imgmetrics._core.errors import InputError
from imgmetrics._core.marks import MARK
from imgmetrics._report.saving import PAGE, check_output, is_replaceable, write_atomically
from imgmetrics.testing.failure import RECORD, Failure, file_digest
from imgmetrics.testing.replacing import Content, Replacement, write
from imgmetrics.testing.storage import safe_name

INDEX = "index.html"
_PATTERN = re.compile(r"(?!-)[\w.,=+\[\]~-]+(:[0-9a-f]+)?", re.ASCII)
_IGNORE, _IGNORE_HEADING = ".gitignore", f"# {MARK}\n"


def key_for(name: str) -> str:
    """Name a failure's folder, in a way that no command takes for an option."""
    key = safe_name(name)
    return f"_{key}" if key.startswith("-") else key


def relative(path: Path, root: Path) -> str:
    try:
        return Path(os.path.relpath(path, root)).as_posix()
    except ValueError:  # it is on another drive
        return path.as_posix()


def save(
    folder: Path, failure: Failure, files: Mapping[str, Content], change: Replacement | None, root: Path
) -> Failure:
    """Store a failure in place of any earlier one with its key. `files` includes all that `change` writes."""
    own = folder / failure.key
    if (own / RECORD).exists():
        with contextlib.suppress(InputError):
            remove(folder, Failure.read(own))
    for name, content in files.items():
        write(own / name, content, inside=folder)
    failure = replace(
        failure,
        files=list(files),
        lines=list(map(as_shown, failure.lines)),
        refusal=as_shown(failure.refusal),
    )
    if change:
        outputs = {
            relative(path, root): next(name for name in files if files[name] == content)
            for path, content in change.writes.items()
        }
        failure = replace(
            failure,
            compared={relative(path, root): file_digest(path) for path in change.paths},
            outputs=outputs,
            digests={name: file_digest(own / name) for name in outputs.values()},
        )
    write_atomically(own / RECORD, failure.as_json(), inside=folder)
    return failure


def failures_in(folder: Path) -> tuple[list[Failure], list[str]]:
    """Return the failures, and a message for each record that cannot be read."""
    failures, problems = [], []
    for record in sorted(folder.glob(f"*/{RECORD}")):
        try:
            if record.parent.is_symlink() or not record.is_file():
                raise InputError(f"{record} is behind a link, or is no file. Delete it.")
            failure = Failure.read(record.parent)
            if not _PATTERN.fullmatch(failure.pattern):  # it stands in commands that people paste
                raise InputError(f"{record.parent} is not named like a failure. Delete it.")
            failures.append(failure)
        except InputError as error:
            problems.append(error.message)
    return sorted(failures, key=lambda failure: failure.name), problems


def remove(folder: Path, failure: Failure) -> None:
    """Delete the files that a failure lists in its own folder, and no others."""
    own = folder / failure.key
    for path in list(own.iterdir()):
        if path.name in (*failure.files, RECORD) and not path.is_dir():
            path.unlink()
    if not any(own.iterdir()):
        own.rmdir()


def write_index(folder: Path, shown_as: str, without: Iterable[Failure] = ()) -> list[Failure]:
    """Remove some failures, and write the page of the rest. Return those."""
    for failure in without:
        remove(folder, failure)
    failures, page = failures_in(folder)[0], folder / INDEX
    _keep_out_of_git(folder, failures)
    if failures:
        from imgmetrics.testing.failure_page import review_page

        check_output(page, PAGE)
        write_atomically(page, review_page(failures, shown_as), inside=folder)
    elif page.is_file() and is_replaceable(page, PAGE):
        page.unlink()
    return failures


def _keep_out_of_git(folder: Path, failures: list[Failure]) -> None:
    """Let Git ignore the whole folder or, if it also holds other files, only ours."""
    path, ours = folder / _IGNORE, [_IGNORE, INDEX, *(failure.key for failure in failures)]
    if path.exists() and not path.read_bytes().startswith(_IGNORE_HEADING.encode()):
        return
    if not failures:
        path.unlink(missing_ok=True)
        return
    rules = ["/" + re.sub(r"[^\w.]", r"\\\g<0>", name) for name in ours]
    is_shared = not {each.name for each in folder.iterdir()} <= set(ours)
    text = _IGNORE_HEADING + "\n".join(rules if is_shared else ["*"]) + "\n"
    write_atomically(path, text.encode(errors="replace"), inside=folder)
