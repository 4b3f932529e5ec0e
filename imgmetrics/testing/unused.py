"""Find the baselines that a whole run of pytest has not used."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from imgmetrics.testing.project import FOLDER, family_of

_SUFFIXES = ".png", ".tif", ".npy"


class Usage(NamedTuple):
    """What the tests of one folder have done. Each baseline is a path without its extension and variant."""

    tests: Path
    used: Collection[Path]
    finished: Collection[Path]
    """The own baseline of each test that passed, whether or not it checked an image."""
    unfinished: Collection[Path]
    """The same for each test that failed or was skipped, and the folder of each module that did not run."""

    def unused_in(self, folder: Path) -> Iterator[Path]:
        for path in sorted(folder.rglob("[!.]*")):
            if path.suffix in _SUFFIXES and path.is_file() and not self._may_be_used(path, folder):
                yield path

    def _may_be_used(self, path: Path, folder: Path) -> bool:
        stem = path.with_suffix("")
        family, test = family_of(stem), stem.with_name(stem.name.partition("@")[0])
        top = folder / path.relative_to(folder).parts[0]
        if family in self.used:
            return True
        if path.parent == folder:  # any test could name it
            return bool(self.unfinished)
        # Under baseline_dir, a folder of tests within this one has its baselines within these.
        is_of_other_tests = folder != self.tests / FOLDER
        return (
            (is_of_other_tests and (self.tests / top.name).is_dir())
            or test in self.unfinished
            or top in self.unfinished
            or (family != stem and test in self.finished)  # it may be checked only on another platform
        )
