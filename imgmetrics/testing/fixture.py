"""The object that the `image_baseline` fixture returns."""

from __future__ import annotations

import functools
import itertools
import os
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Unpack

from imgmetrics._core.errors import InputError
from imgmetrics._core.image import Image
from imgmetrics._core.source import as_whole
from imgmetrics._core.text import counted, some
from imgmetrics._report.saving import check_is_inside, write_atomically
from imgmetrics.loaders.given_files import resolve_file
from imgmetrics.testing.assertion import side_from
from imgmetrics.testing.baseline_files import (
    NO_DIFFERENCES,
    SAME_FILE,
    check_is_on_one_scale,
    is_passing_copy,
    is_placeholder,
    not_replaced,
)
from imgmetrics.testing.outcome import CheckOutcome
from imgmetrics.testing.records import is_record, record_path, with_record
from imgmetrics.testing.storage import SUFFIXES, digest_of, files_of, safe_name
from imgmetrics.testing.tolerance import Tolerance, Tolerances
from imgmetrics.testing.verdict import Verdict, verdict_on

if TYPE_CHECKING:
    import pytest

    from imgmetrics.testing.plugin_state import PluginState


class _Check(NamedTuple):
    stem: Path
    outcome: CheckOutcome
    tolerance: Tolerance


class ImageBaseline:
    """Compares a test's images with their baselines, which are in `image_baselines/` beside the test."""

    def __init__(self, test: pytest.Item, run: PluginState) -> None:
        self._test, self._run, self._unnamed = test, run, 0
        self._folder = run.folder_of(test.path)

    def check(self, image: object, name: str | None = None, **tolerances: Unpack[Tolerances]) -> None:
        """Fail unless an image matches its baseline. Under `--update-baselines`, write that instead.

        Baselines are written when the test has ended, and not if it is expected to fail.

        Parameters
        ----------
        image : path, Image, array_like or matplotlib figure
        name : str, optional
            A baseline that the tests of this folder share. By default each check of each test has its own.
        **tolerances
            As for `assert_images_close`. They override those in pyproject.toml.
        """
        __tracebackhide__ = True
        stem = self._stem(name)
        relative = stem.relative_to(self._folder).as_posix()
        tolerance = self._run.defaults(self._test.path.parent).tolerance(relative, tolerances)
        title = f"{self._test.nodeid}, {relative}" if name or self._unnamed > 1 else self._test.nodeid
        outcome, files = CheckOutcome(title, "passed", stem=str(stem)), _baselines_at(stem)
        self._run.pending.append(outcome)
        check = _Check(stem, outcome, tolerance)
        image = resolve_file(image, "the output")
        source = Path(image) if isinstance(image, str | os.PathLike) else None
        if source and any(source.exists() and path.samefile(source) for path in files):
            outcome.status, outcome.lines = "changed", [SAME_FILE]
            raise AssertionError(SAME_FILE)
        if self._run.is_updating and not self._run.expects_failure(self._test):
            # Update only after the test, which may still call pytest.xfail. Copy the image, as the
            # test may still change it.
            output = side_from(image, "output")
            output = output.replace(source=as_whole(output.source).copy())
            original = source.read_bytes() if source and source.suffix.lower() == ".png" else b""
            self._run.updates.append(functools.partial(self._update_after_test, check, output, original))
        elif (
            source
            and len(files) == 1
            and not record_path(files[0]).exists()
            and is_passing_copy(files[0], source, tolerance)
        ):
            outcome.metrics = dict(NO_DIFFERENCES)
        else:
            self._compare(check, side_from(image, "output"))

    def _compare(self, check: _Check, output: Image) -> None:
        __tracebackhide__ = True
        verdict = self._judged(check, output)
        if self._run.is_updating:
            check.outcome.is_held_back = check.outcome.has_failed
            advice = "It is not updated, as the test is expected to fail. --runxfail would update it."
        else:
            advice = "If the output is right, run pytest with --update-baselines."
        self._conclude(check, output, verdict, [advice])

    def _update_after_test(self, check: _Check, output: Image, original: bytes) -> None:
        """Update a baseline, now that its test has ended."""
        __tracebackhide__ = True
        if self._run.expects_failure(self._test):
            self._compare(check, output)
            return
        with self._run.claiming(check.stem, digest_of(output)) as is_only_image:
            outcome, verdict = check.outcome, self._judged(check, output)
            if outcome.has_failed and is_only_image:
                try:
                    verdict = _update(check, self._folder, output, original)
                except InputError as error:
                    outcome.lines = [error.message]
            elif outcome.has_failed and outcome.status != "unreadable":
                outcome.lines = [
                    "Another check in this run has the same baseline, and another image. "
                    "Give each its own name."
                ]
        self._conclude(check, output, verdict, [])

    def _conclude(self, check: _Check, output: Image, verdict: Verdict | None, advice: list[str]) -> None:
        """Record the metrics. If the check has failed, save its images and raise `AssertionError`."""
        __tracebackhide__ = True
        outcome = check.outcome
        outcome.metrics = verdict.metrics if verdict else {}
        if outcome.has_failed:
            files = _baselines_at(check.stem)
            outcome.lines += verdict.lines(with_cause=True) if verdict and verdict.reasons else []
            saved = self._save(outcome, files, output, verdict)
            heading = [f"The image does not match {self._run.display_path(path)}." for path in files[:1]]
            raise AssertionError("\n  ".join([*heading, *outcome.lines, saved, *advice]))

    def check_none_is_left(self) -> None:
        """Fail a test that has ended without checking all the images that it once recorded."""
        __tracebackhide__ = True
        stems = map(self._own_stem, itertools.count(self._unnamed + 1))
        left = [path for files in itertools.takewhile(bool, map(_baselines_at, stems)) for path in files]
        if left:
            raise AssertionError(
                f"This test checked {counted(self._unnamed, 'image')} of its own, and not "
                f"{some(list(map(self._run.display_path, left)))}. If those are no longer made, delete their "
                "baselines."
            )

    def _stem(self, name: str | None) -> Path:
        if name is not None:
            return self._folder / safe_name(str(name).removesuffix(".png"))
        self._unnamed += 1
        return self._own_stem(self._unnamed)

    def _own_stem(self, count: int) -> Path:
        """Return the baseline's path, without an extension, for the test's nth check that has no name."""
        own = self._run.stem_of(self._test.path, self._test.nodeid)
        return own if count == 1 else _with_ending(own, f"@{count}")

    def _judged(self, check: _Check, output: Image) -> Verdict | None:
        """Compare the output with its baseline and set the outcome. Return None if there is none to read."""
        stem, outcome, files = check.stem, check.outcome, _baselines_at(check.stem)
        if not files:
            outcome.status = "missing"
            outcome.lines = [f"There is no baseline {self._run.display_path(stem)} yet."]
            return None
        try:
            if len(files) > 1:
                raise InputError(
                    f"There are several baselines: {', '.join(path.name for path in files)}. Keep one."
                )
            baseline = with_record(side_from(files[0], "baseline"), files[0])
        except InputError as error:
            outcome.status, outcome.lines = "unreadable", [str(error)]
            return None
        if output.is_bare and output.shape != baseline.shape:
            # The baseline was written from a plain array, so ignore the axes that its format implies.
            baseline = baseline.replace(is_bare=True)
        verdict = verdict_on(baseline, output, check.tolerance)
        outcome.status, outcome.baseline = "changed" if verdict.reasons else "passed", str(files[0])
        return verdict

    def _save(self, outcome: CheckOutcome, files: list[Path], output: Image, verdict: Verdict | None) -> str:
        """Save the baseline, the output and their difference, and return a line that says where they are.

        An error in saving is only reported, so that it does not hide the test's own failure.
        """
        from imgmetrics.testing.failure_page import difference_png

        folder = self._run.failures / safe_name(outcome.name.replace("::", "."))
        try:
            contents: dict[str, object] = {
                f"output{ending}": data for ending, data in files_of(output).items()
            }
            contents["difference.png"] = verdict and difference_png(verdict)
            for path in files[:1]:
                contents[f"baseline{path.suffix}"] = path.read_bytes()
                if record_path(path).exists():
                    contents[f"baseline{path.suffix}.json"] = record_path(path).read_bytes()
            for file, data in contents.items():
                if isinstance(data, bytes):
                    write_atomically(folder / file, data, inside=self._run.failures)
                    outcome.saved.append(str(folder / file))
        except (InputError, OSError) as error:
            return f"The images could not be saved: {error}"
        outcome.output = str(folder / next(iter(contents)))
        return f"The images are in {self._run.display_path(folder)}."


def _update(check: _Check, folder: Path, output: Image, original: bytes) -> Verdict:
    """Write the output as the baseline. `original` holds the bytes of its file, if that is a PNG."""
    stem, outcome = check.stem, check.outcome
    check_is_on_one_scale(stem.name, check.tolerance)
    if outcome.status == "unreadable":
        _check_nothing_is_lost(_baselines_at(stem), outcome.lines[0])
    verdict, outcome.lines = verdict_on(output, output, check.tolerance), []
    if verdict.reasons:  # the output fails even against itself, so it is not written
        return verdict
    # A PNG file is kept as it is, so that later runs can pass a copy without decoding it.
    contents = {".png": original} if original.startswith(b"\x89PNG") else files_of(output)
    targets = [_with_ending(stem, ending) for ending in contents]
    earlier = [each for path in _baselines_at(stem) for each in (path, record_path(path)) if each.exists()]
    for path in (*targets, *earlier):
        check_is_inside(path, folder)
        if path.suffix == ".json" and path.exists() and not (is_placeholder(path) or is_record(path)):
            raise not_replaced(path, f"{path} is not a baseline's record that this release can read in full.")
    for path, content in zip(targets, contents.values(), strict=True):
        write_atomically(path, content, replaces_link=True)
    for path in set(earlier) - set(targets):
        path.unlink(missing_ok=True)
    outcome.status, outcome.baseline = "written", str(targets[0])
    return verdict


def _check_nothing_is_lost(files: list[Path], reason: str) -> None:
    """Refuse to replace a baseline that cannot be read, or several at once. Placeholders do not count."""
    kept = [path for path in files if not is_placeholder(path)]
    for path in kept:
        try:
            baseline = side_from(path, "baseline")
            if not is_placeholder(record_path(path)):
                with_record(baseline, path)
        except InputError as error:
            raise not_replaced(path, error.message) from error
    if len(kept) > 1:
        raise not_replaced(kept[-1], reason)


def _baselines_at(stem: Path) -> list[Path]:
    return [path for suffix in SUFFIXES if (path := _with_ending(stem, suffix)).exists()]


def _with_ending(stem: Path, ending: str) -> Path:
    return stem.with_name(stem.name + ending)
