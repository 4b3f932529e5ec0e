"""Sum up a pytest run's image checks, and write the page of its failures."""

import contextlib
import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from imgmetrics._core.errors import InputError, reason_of
from imgmetrics._core.text import counted
from imgmetrics._report.saving import PAGE, check_output, is_replaceable, write_atomically
from imgmetrics.testing.outcome import CheckOutcome

_LIST, _PAGE = ".saved.json", "index.html"


def summary_of(
    outcomes: Sequence[CheckOutcome], folder: Path, display_path: Callable[[Path], str]
) -> list[str]:
    outcomes = sorted(outcomes, key=lambda outcome: outcome.name)
    written = sorted(
        {display_path(Path(outcome.baseline or "")) for outcome in outcomes if outcome.status == "written"}
    )
    lines = (
        [f"Wrote {counted(len(written), 'baseline')}:", *(f"  {path}" for path in written)] if written else []
    )
    if held_back := sorted({outcome.stem for outcome in outcomes if outcome.is_held_back}):
        lines.append("Not written, as their tests are expected to fail. Add --runxfail to write them:")
        lines += [f"  {display_path(Path(stem))}" for stem in held_back]
    saved = [Path(path) for outcome in outcomes for path in outcome.saved]
    failures = sum(outcome.has_failed for outcome in outcomes)
    try:
        if failures:
            from imgmetrics.testing.failure_page import failure_page

            check_output(folder / _PAGE, PAGE)
            saved.append(folder / _PAGE)
            write_atomically(saved[-1], failure_page(outcomes), inside=folder)
            lines.append(f"{counted(failures, 'image')} failed. Compare them in {display_path(saved[-1])}")
    except (InputError, OSError) as error:
        lines.append(f"The page of failures was not written. {reason_of(error)}")
    try:
        _forget_earlier_failures(folder, [path.relative_to(folder).as_posix() for path in saved])
    except (InputError, OSError) as error:
        lines.append(f"The images of earlier failures were not removed. {reason_of(error)}")
    return lines


def properties_of(outcomes: Sequence[CheckOutcome]) -> Iterator[tuple[str, float]]:
    """Yield each check's metrics as JUnit properties, named after its baseline.

    The name includes the folder if two baselines have the same name.
    """
    names = Counter(Path(stem).name for stem in {outcome.stem for outcome in outcomes})
    for outcome in outcomes:
        stem = Path(outcome.stem)
        name = stem.name if names[stem.name] == 1 else f"{stem.parent.name}/{stem.name}"
        yield from ((f"{name}.{key}", value) for key, value in outcome.metrics.items())


def _forget_earlier_failures(folder: Path, saved: list[str]) -> None:
    """Remove the files that the previous run listed as saved, and no others. Then list this run's."""
    with contextlib.suppress(FileNotFoundError, ValueError):
        for path in (folder / name for name in set(json.loads((folder / _LIST).read_bytes())) - set(saved)):
            is_users_page = path.name == _PAGE and path.is_file() and not is_replaceable(path, PAGE)
            if path.resolve().is_relative_to(folder.resolve()) and not is_users_page:
                path.unlink(missing_ok=True)
                if path.parent != folder and path.parent.is_dir() and not any(path.parent.iterdir()):
                    path.parent.rmdir()
        (folder / _LIST).unlink()
    if saved:
        write_atomically(folder / _LIST, json.dumps(saved).encode(), inside=folder)
