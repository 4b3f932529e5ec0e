"""Check a folder of outputs against a folder of baselines."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from imgmetrics._core.advice import join
from imgmetrics._core.errors import InputError, reason_of
from imgmetrics._core.finding import Finding
from imgmetrics._core.image import Image
from imgmetrics._core.options import ResolvedOptions
from imgmetrics._core.text import some
from imgmetrics._engine.threads import default_threads, map_with_progress
from imgmetrics._evaluate.pairing.folders import Listing, has_image_suffix, listing_of
from imgmetrics._inputs.opening import open_image, open_images
from imgmetrics._report.saving import check_is_no_input
from imgmetrics.loaders.formats import is_folder_of_images, members_of
from imgmetrics.testing.baseline_files import (
    NO_DIFFERENCES,
    SAME_FILE,
    check_is_on_one_scale,
    check_is_whole,
    is_passing_copy,
    is_placeholder,
    not_replaced,
)
from imgmetrics.testing.outcome import CheckOutcome
from imgmetrics.testing.replacing import Replacement
from imgmetrics.testing.tolerance import Tolerance
from imgmetrics.testing.verdict import verdict_on

Job = tuple[str, Path | None, Path | None]


def _images_in(listing: Listing, folder: Path, other: Path) -> dict[str, list[Path]]:
    """Return a folder's images, without those of the other folder if that lies inside it."""
    files, inner = listing.files, other.resolve()
    if folder.resolve() not in inner.parents:
        return files
    return {
        name: paths for name, paths in files.items() if not paths[0].parent.resolve().is_relative_to(inner)
    }


def _remarks(passed_over: list[Path]) -> list[Finding]:
    """Name the files that were not checked because they are not images."""
    documents = sorted({path.name for path in passed_over})
    return (
        [Finding("not-images", "note", f"Passed over, as not images: {some(documents)}.")]
        if documents
        else []
    )


def _jobs_of(baselines: Path, outputs: Path, *, is_updating: bool) -> tuple[list[Job], list[Path]]:
    """Pair files by their relative paths, and also return the files that are not images.

    The extensions may differ if each folder has only one image of that name.
    """
    outputs.stat()
    if not (is_updating or baselines.exists()):
        raise InputError(f"There is nothing to compare: {baselines} does not exist. Make it with --update.")
    if baselines.exists() and is_folder_of_images(baselines) != is_folder_of_images(outputs):
        raise InputError(
            f"One of {baselines} and {outputs} is a folder and the other a file. Name two of a kind."
        )
    if baselines.absolute() == outputs.absolute():
        raise InputError("The baselines are the outputs, so nothing can fail. Name two places.")
    if not is_folder_of_images(outputs):
        return [(baselines.name, baselines if baselines.exists() else None, outputs)], []
    stored, made = listing_of(baselines) if baselines.exists() else Listing({}, []), listing_of(outputs)
    before, after = _images_in(stored, baselines, outputs), _images_in(made, outputs, baselines)
    if not (after if is_updating else before):
        advice = (
            "Check the step that should write them."
            if is_updating or not after
            else "Make them with --update."
        )
        raise InputError(
            f"There is nothing to compare: {outputs if is_updating else baselines} holds no images. {advice}"
        )
    jobs: list[Job] = []
    for stem in sorted(before.keys() | after.keys()):
        old, new = (
            {path.relative_to(root).as_posix(): path for path in files.get(stem, [])}
            for root, files in ((baselines, before), (outputs, after))
        )
        # A draft such as p.tmp is not p.png in another format.
        if len(old) == len(new) == 1 and (
            old.keys() == new.keys() or all(map(has_image_suffix, [*old, *new]))
        ):
            ((name, baseline),), (output,) = old.items(), new.values()
            jobs.append((name, baseline, output))
        else:
            jobs += [(name, old.get(name), new.get(name)) for name in sorted(old.keys() | new.keys())]
    return jobs, stored.documents + made.documents


def check_files(
    baselines: Path,
    outputs: Path,
    tolerance_of: Callable[[str], Tolerance],
    loading: ResolvedOptions,
    progress: Callable[[int, int], object] | None,
    *,
    is_updating: bool,
) -> tuple[list[CheckOutcome], list[Finding]]:
    jobs, documents = _jobs_of(baselines, outputs, is_updating=is_updating)
    for name, _, output in jobs:
        if is_updating and output:
            check_is_on_one_scale(name, tolerance_of(name))
    threads = loading.threads or default_threads()
    loading = loading.replace(threads=max(1, threads // len(jobs)))
    if len(jobs) == 1:  # show the progress through the blocks of the one image
        loading, progress = loading.replace(progress=progress), None

    def check(job: Job) -> CheckOutcome:
        outcome = _checked(job, tolerance_of(job[0]), loading)
        name, _, output = job
        if is_updating and outcome.has_failed and output:
            return _updated(outcome, baselines, outputs, tolerance_of(name), loading)
        return outcome

    # Symbolic links are checked last, as the update may change the files that they point to.
    links = {job for job in jobs if is_updating and job[1] and job[1].is_symlink()}
    outcomes: dict[Job, CheckOutcome] = {}
    for batch in filter(None, ([job for job in jobs if job not in links], list(links))):
        outcomes |= zip(batch, map_with_progress(check, batch, threads, progress), strict=True)
    return [outcomes[job] for job in jobs], _remarks(documents)


def _checked(job: Job, tolerance: Tolerance, loading: ResolvedOptions) -> CheckOutcome:
    name, baseline, output = job
    outcome = CheckOutcome(
        name, "passed", str(baseline) if baseline else None, str(output) if output else None
    )
    if baseline is None:
        outcome.status = "extra"
        outcome.lines = ["There is no baseline. If the image is wanted, run with --update."]
    elif output is None:
        outcome.status = "missing"
        outcome.lines = ["There is no output. If the image is no longer made, delete its baseline."]
    elif baseline.exists() and output.exists() and baseline.samefile(output):
        outcome.status, outcome.lines = "changed", [SAME_FILE]
    else:
        try:
            if is_passing_copy(baseline, output, tolerance):
                outcome.metrics = dict(NO_DIFFERENCES)
                return outcome
            reference, prediction = open_images(
                {"reference": baseline, "prediction": output}, loading, for_kernels=False
            )
            verdict = verdict_on(reference, prediction, tolerance, loading)
        except (InputError, OSError) as error:
            outcome.status, outcome.lines = "unreadable", [reason_of(error)]
        else:
            outcome.status = "changed" if verdict.reasons else "passed"
            outcome.lines, outcome.metrics = verdict.lines(with_cause=False), verdict.metrics
    return outcome


def _updated(
    outcome: CheckOutcome, baselines: Path, outputs: Path, tolerance: Tolerance, loading: ResolvedOptions
) -> CheckOutcome:
    try:
        change = replacement_for(outcome, baselines, outputs, tolerance, loading)
        change.apply()
    except _FailsAgainstItselfError as error:
        return replace(outcome, lines=[error.message], metrics={})
    except (InputError, OSError) as error:
        return CheckOutcome(outcome.name, "unreadable", outcome.baseline, outcome.output, [reason_of(error)])
    target, *former = change.paths
    lines = [f"in place of {path}" for path in former]
    return CheckOutcome(outcome.name, "written", str(target), outcome.output, lines)


class _FailsAgainstItselfError(InputError):
    """An output that no baseline could make pass."""


def replacement_for(
    outcome: CheckOutcome, baselines: Path, outputs: Path, tolerance: Tolerance, loading: ResolvedOptions
) -> Replacement:
    """Return the change that makes an output the baseline, once all of it has been decoded and judged."""
    if not outcome.output:
        raise InputError("It has no output. If the image is no longer made, delete its baseline.")
    check_is_on_one_scale(outcome.name, tolerance)
    baseline, output = Path(outcome.baseline) if outcome.baseline else None, Path(outcome.output)
    folder = baselines if is_folder_of_images(outputs) else None
    target = folder / output.relative_to(outputs) if folder else baselines
    image: Image = open_image(output, "prediction", loading)
    verdict = verdict_on(image, image, tolerance, loading)
    if output.is_dir() or output.suffix.lower() in (".mhd", ".nhdr"):
        raise InputError(f"{output} is made of several files. Copy them to the baselines yourself.")
    if baseline and baseline.is_dir():
        raise InputError(f"{baseline} is made of several files. Replace it yourself.")
    if target.exists() and not has_image_suffix(target.name) and target.suffix != output.suffix:
        raise InputError(
            f"{target} is not an image, and would be lost. Name the baseline first, then the output."
        )
    masks = [tolerance.mask] if isinstance(tolerance.mask, str | os.PathLike) else []
    check_is_no_input(target, [output, *masks])
    if baseline and not is_placeholder(baseline):
        _check_is_replaceable(baseline, output, loading)
    if target.exists() and target != baseline and not is_placeholder(target):
        raise not_replaced(target, f"{target} is not among the images that were compared.")
    if has_image_suffix(target.name) and _format_named_by(target) != _format_named_by(output):
        raise InputError(
            f"{target} would hold the bytes of a {output.suffix} file. Name a baseline that ends in "
            f"{output.suffix}, or check two folders."
        )
    change = Replacement({target: output}, [baseline] if baseline else [])
    if verdict.reasons:
        raise _FailsAgainstItselfError(join(" ", verdict.reasons))
    if folder:
        change.check_stays_in(folder)
    return change


def _format_named_by(path: Path) -> str:
    suffix = path.suffix.lower()
    return {".tiff": ".tif", ".jpeg": ".jpg", ".hdf5": ".h5"}.get(suffix, suffix)


def _check_is_replaceable(baseline: Path, output: Path, loading: ResolvedOptions) -> None:
    """Refuse to replace a baseline that cannot be fully read, or has members that the output lacks."""
    try:
        check_is_whole(open_image(baseline, "reference", loading))
        members = members_of(baseline)
    except (InputError, OSError) as error:
        raise not_replaced(baseline, reason_of(error)) from error
    # If the file has only one member, that is the image which was just read.
    if len(members) > 1 and (lost := sorted(set(members) - set(members_of(output)))):
        raise not_replaced(
            baseline, f"{baseline} holds more than one image, or other data, and {output} lacks {some(lost)}."
        )
