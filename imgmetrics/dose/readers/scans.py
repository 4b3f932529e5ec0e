"""The scans of a water tank's file, whatever its format, and the choice among them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from imgmetrics._core.advice import option, quoted
from imgmetrics._core.arrays import Array
from imgmetrics._core.declarations import ScanLine
from imgmetrics._core.errors import InputError
from imgmetrics._core.image import Image
from imgmetrics._core.text import counted, folded
from imgmetrics.dose.readers.table_words import Units
from imgmetrics.dose.readers.tables import profile_of
from imgmetrics.loaders.numbers import numbers_in
from imgmetrics.loaders.request import Request
from imgmetrics.loaders.tables import split_line

CROSSPLANE, INPLANE, DEPTH = np.eye(3)
DEPTH_DOSE = "pdd"
_REPEATABLE = 0.02  # of the maximum


class Scan(NamedTuple):
    line: ScanLine
    positions: Array
    doses: Array
    titles: Sequence[str]
    """The lines of its header that declare the unit of the doses."""

    def image(self, name: str) -> Image:
        # A continuous scan may read again before the detector has moved by a printed digit. If the dose
        # changes meanwhile, the position is stuck, and the scan is refused for listing it twice.
        is_alike = np.abs(np.diff(self.doses, prepend=np.nan)) <= _REPEATABLE * np.abs(self.doses).max()
        starts = np.flatnonzero(~((np.diff(self.positions, prepend=np.nan) == 0) & is_alike))
        doses = np.add.reduceat(self.doses, starts) / np.diff(starts, append=len(self.doses))
        image = Units(self.titles, name).applied_to(profile_of(self.positions[starts], doses, name))
        return image.replace(name=name, scan_line=self.line)


def rows_of(lines: Iterable[str], most: int | None = None) -> Array | None:
    """Read the first `most` numbers of each line. Return None unless all lines have as many, and no text."""
    rows = [numbers_in(split_line(line, " ")[:most]) or [] for line in lines if line.strip()]
    return np.array(rows) if len(set(map(len, rows))) == 1 and rows[0] else None


def line_of(kind: str, zero: Array, direction: Array | None, beam: Iterable[str]) -> ScanLine:
    """Describe a scan, as in "crossplane profile at 100 mm"."""
    is_depth_dose = kind == DEPTH_DOSE
    words = kind if is_depth_dose and not zero[2] else f"{kind} at {zero[2]:g} mm"
    if off_axis := np.hypot(*zero[:2]):
        words += f", {off_axis:.4g} mm off axis"
    unit_vector = None if direction is None else tuple((direction / np.linalg.norm(direction)).tolist())
    return ScanLine(words, " ".join(beam), tuple(zero.tolist()), unit_vector, is_depth_dose)


def diagonal_of(field: Sequence[float], *, has_wedge: bool) -> Array | None:
    """Return a diagonal of an open square field. In any other field it matters which one is meant."""
    return CROSSPLANE + INPLANE if len(set(field)) == 1 and not has_wedge else None


def field_words(sides: Sequence[float]) -> list[str]:
    """Spell a field's size as one word, so that a key can hold it. One side stands for a square."""
    return [f"{sides[0]:g}x{sides[-1]:g}"] if sides else []


def matching(scans: Mapping[str, Scan], key: object) -> list[str]:
    """Return the numbers of the scans that a key names: by their numbers, or by words that describe them."""
    parts = key if isinstance(key, list | tuple) else [] if key is None else [key]
    wanted = _words_in(" ".join(map(str, parts))) - {"scan"}
    if wanted and wanted <= scans.keys():
        return [number for number in scans if number in wanted]
    lines = {number: scan.line for number, scan in scans.items()}
    found = [number for number, line in lines.items() if wanted <= _words_in(f"{line.words} {line.beam}")]
    # All the words of an open beam name that beam, although the same beam with a wedge has them too.
    return [number for number in found if set() < _words_in(lines[number].beam) <= wanted] or found


def _words_in(text: str) -> set[str]:
    return set(re.findall(r"[^\s,]+", folded(text)))


def listed(scans: Mapping[str, Scan], name: str) -> str:
    has_one_beam = len({scan.line.beam for scan in scans.values()}) == 1
    each = (
        f"{number}: {scan.line.words}" + ("" if has_one_beam else f", {scan.line.beam}")
        for number, scan in scans.items()
    )
    return f"{name} holds {counted(len(scans), 'scan')} ({'; '.join(each)})."


def chosen_scan(scans: Mapping[str, Scan], request: Request) -> Image:
    chosen = matching(scans, request.key)
    if len(chosen) != 1:
        raise InputError(
            f"{listed(scans, request.name)} Choose one, as in "
            + option("key", next(iter(chosen or scans)))
            + ". To compare them all with a dose volume, use the command `dose` or the function "
            "`compare_scans`, and say where the beam enters with " + quoted("entry") + "."
        )
    return scans[chosen[0]].image(request.name)
