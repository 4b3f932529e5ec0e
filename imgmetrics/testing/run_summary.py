"""Sum up a pytest run's image checks, and write the page of its failures."""

import contextlib
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from imgmetrics.core.text import counted
from imgmetrics.report.saving import write_atomically
from imgmetrics.testing.outcome import Outcome

_LIST = ".saved.json"


def summary_of(records: Sequence[dict[str, Any]], folder: Path, shown: Callable[[Path], str]) -> list[str]:
    outcomes = sorted((Outcome(**record["outcome"]) for record in records), key=lambda outcome: outcome.name)
    written = sorted(
        {shown(Path(outcome.baseline or "")) for outcome in outcomes if outcome.status == "written"}
    )
    lines = (
        [f"Wrote {counted(len(written), 'baseline')}:", *(f"  {path}" for path in written)] if written else []
    )
    saved, failures = (
        [Path(path) for record in records for path in record["saved"]],
        sum(outcome.has_failed for outcome in outcomes),
    )
    try:
        if failures:
            from imgmetrics.testing.failure_page import failure_page

            saved.append(folder / "index.html")
            write_atomically(saved[-1], failure_page(outcomes))
            lines.append(f"{counted(failures, 'image')} failed. Compare them in {shown(saved[-1])}")
        _forget_earlier_failures(folder, [path.relative_to(folder).as_posix() for path in saved])
    except OSError as error:
        lines.append(f"The page of failures could not be written: {error}")
    return lines


def _forget_earlier_failures(folder: Path, saved: list[str]) -> None:
    """Remove what an earlier run saved, by its own list, so that nothing else in the folder is touched."""
    with contextlib.suppress(FileNotFoundError, ValueError):
        for path in (folder / name for name in set(json.loads((folder / _LIST).read_bytes())) - set(saved)):
            if path.resolve().is_relative_to(folder.resolve()):
                path.unlink(missing_ok=True)
                if path.parent != folder and path.parent.is_dir() and not any(path.parent.iterdir()):
                    path.parent.rmdir()
        (folder / _LIST).unlink()
    if saved:
        write_atomically(folder / _LIST, json.dumps(saved).encode())
