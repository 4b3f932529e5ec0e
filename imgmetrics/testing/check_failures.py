"""Save the failures of `imgmetrics check` in a folder of failures."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from imgmetrics._core.errors import InputError, reason_of
from imgmetrics._core.finding import Finding
from imgmetrics._core.image import Image
from imgmetrics._core.options import ResolvedOptions
from imgmetrics._evaluate.pairing.folders import stem_of
from imgmetrics._inputs.opening import load_image
from imgmetrics.testing.failure import Failure, accept_command
from imgmetrics.testing.failure_folder import INDEX, failures_in, key_for, relative, save, write_index
from imgmetrics.testing.failure_pictures import picture_files
from imgmetrics.testing.folder_check import replacement_for
from imgmetrics.testing.outcome import CheckOutcome
from imgmetrics.testing.replacing import Content
from imgmetrics.testing.tolerance import Tolerance
from imgmetrics.testing.verdict import Verdict, verdict_on


def save_failures(
    folder: Path,
    outcomes: Sequence[CheckOutcome],
    baselines: Path,
    outputs: Path,
    tolerance_of: Callable[[str], Tolerance],
    loading: ResolvedOptions,
) -> list[Finding]:
    """Replace the failures of these baselines, and keep those of others. Return a note on how to go on."""
    here, keys = Path.cwd(), set()
    source = relative(baselines, here)
    for outcome in (outcome for outcome in outcomes if outcome.has_failed):
        name = relative(baselines / outcome.name, here) if baselines.is_dir() else source
        key, tolerance, change, refusal = key_for(name), tolerance_of(outcome.name), None, ""
        try:
            change = replacement_for(outcome, baselines, outputs, tolerance, loading)
        except (InputError, OSError) as error:
            refusal = reason_of(error)
        files, verdict = _files_of(outcome, key, tolerance, loading)
        lines = verdict.lines(with_cause=True) if verdict and verdict.reasons else outcome.lines
        failure = Failure(key, outcome.name, outcome.status, lines, outcome.metrics, refusal=refusal)
        failure = replace(failure, source=source, array_key=str(loading.prediction_key or ""))
        save(folder, failure, files, change, here)
        keys.add(key)
    earlier = (each for each in failures_in(folder)[0] if each.source == source and not each.test)
    write_index(folder, str(folder), [each for each in earlier if each.key not in keys])
    note = f"Review them in {folder / INDEX}, and accept some with: {accept_command(str(folder))} NAME"
    return [Finding("failures-saved", "note", note)] if keys else []


def _files_of(
    outcome: CheckOutcome, key: str, tolerance: Tolerance, loading: ResolvedOptions
) -> tuple[dict[str, Content], Verdict | None]:
    files: dict[str, Content] = {}
    images: dict[str, Image] = {}
    sides = ("baseline", "reference", outcome.baseline), ("output", "prediction", outcome.output)
    for name, role, path in ((name, role, Path(given)) for name, role, given in sides if given):
        if path.is_file():
            files[name + path.name.removeprefix(stem_of(path.name))] = path
        with contextlib.suppress(InputError, OSError):
            images[name] = load_image(path, role, loading)
    baseline, output, verdict = images.get("baseline"), images.get("output"), None
    with contextlib.suppress(InputError):
        verdict = verdict_on(baseline, output, tolerance, loading) if baseline and output else None
    return {**files, **picture_files(key, baseline, output, verdict)}, verdict
