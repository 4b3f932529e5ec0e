"""Find the baselines that a whole run of pytest has not used, and delete them on request."""

import fnmatch
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from imgmetrics.testing.project import FOLDER, SUFFIXES, family_of


class Usage(NamedTuple):
    """What the tests of one folder have done. Each baseline is a path without its extension and variant."""

    tests: Path
    folder: Path
    """Their baselines."""
    used: Collection[Path]
    has_passed: Mapping[Path, bool]
    """By the own baseline of each test that was collected, whether or not it checks an image."""
    module_patterns: Sequence[str]

    def unused(self) -> Iterator[Path]:
        is_ours = self.folder == self.tests / FOLDER
        if not (is_ours or any(stem.is_relative_to(self.folder) for stem in self.used)):
            return
        # A module may be left out on this platform, or may have failed to import.
        modules = {each.stem for pattern in self.module_patterns for each in self.tests.glob(pattern)}
        idle = modules - {stem.parent.name for stem in self.has_passed}
        # Under baseline_dir, tests/test_io.py keeps its baselines in the same folder as tests/test_io/.
        is_shared = not is_ours and (self.tests.parent / f"{self.tests.name}.py").exists()
        have_all_passed = not (idle or is_shared) and all(self.has_passed.values())
        for path in sorted(self.folder.rglob("[!.]*")):
            stem, top = path.with_suffix(""), path.relative_to(self.folder).parts[0]
            family, test = family_of(stem), stem.with_name(stem.name.partition("@")[0])
            is_variant = family != stem  # which may be checked only on another platform
            if path.suffix not in SUFFIXES or not path.is_file() or family in self.used:
                continue
            if path.parent == self.folder:  # any test could name it
                is_unused = have_all_passed and not is_variant
            elif test in self.has_passed:
                is_unused = self.has_passed[test] and not is_variant
            else:
                is_unused = top not in idle and (is_ours or self._is_module(top))
            if is_unused:
                yield path

    def _is_module(self, name: str) -> bool:
        """Under baseline_dir, a subfolder may also hold data, or the baselines of another folder of tests."""
        fits = any(fnmatch.fnmatch(f"{name}.py", pattern) for pattern in self.module_patterns)
        return fits and not (self.tests / name).is_dir()

    def could_be_dropped(self, baseline: Path) -> bool:
        """Tell whether an unused baseline is a shared one, or belongs to a parametrised test that ran."""
        function = str(baseline.with_name(baseline.name.partition("[")[0])) + "["
        return baseline.parent == self.folder or any(str(stem).startswith(function) for stem in self.used)


def prune(baseline: Path) -> None:
    from imgmetrics.testing.records import is_record, record_path

    baseline.unlink()
    if record_path(baseline).is_file() and is_record(record_path(baseline)):
        record_path(baseline).unlink()
