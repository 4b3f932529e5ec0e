"""The change that makes an output the baseline. It is carried out at once, or stored for `accept`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from imgmetrics._report.saving import check_is_inside, write_atomically

Content = bytes | Path
"""The bytes of a file, or a file to copy."""


class Replacement(NamedTuple):
    writes: Mapping[Path, Content]
    """The baseline, and then its record if it has one."""
    others: Sequence[Path]
    """The other paths that this baseline had or could have. No file is left there."""

    @property
    def paths(self) -> list[Path]:
        return list(dict.fromkeys([*self.writes, *self.others]))

    def check_stays_in(self, folder: Path) -> None:
        for path in self.paths:
            check_is_inside(path, folder)

    def apply(self) -> None:
        for path, content in self.writes.items():
            write(path, content, replaces_link=True)
        for path in self.others:
            # Where letter case does not count, another spelling is the file that was just written.
            if path.exists() and not any(map(path.samefile, self.writes)):
                path.unlink()


def write(path: Path, content: Content, *, inside: Path | None = None, replaces_link: bool = False) -> None:
    if isinstance(content, bytes):
        write_atomically(path, content, inside=inside, replaces_link=replaces_link)
        return
    with content.open("rb") as file:
        write_atomically(path, file, inside=inside, replaces_link=replaces_link)
