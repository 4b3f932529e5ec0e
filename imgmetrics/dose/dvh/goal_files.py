"""Find the goals that are given as text or in files: one on each line, or a table under a header."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias

from imgmetrics._core.errors import InputError
from imgmetrics._core.text import folded
from imgmetrics.dose.dvh.goals import EXAMPLES, METRIC, RELATION, UNITS, Goal, goal_of
from imgmetrics.dose.readers.table_words import RELATIVE, Unit, dose_units_in
from imgmetrics.loaders.tables import read_grids, text_of

Source: TypeAlias = str | os.PathLike[str]
GivenGoals: TypeAlias = Source | Iterable[Source] | None

_LIMIT_WORDS = (
    "limit",
    "threshold",
    "goal",
    "constraint",
    "objective",
    "criterion",
    "tolerance",
    "allowed",
    "aim",
)
_HEADINGS = {
    "structure": ("structure", "roi", "organ", "contour", "region", "name"),
    "metric": ("metric", "parameter", "quantity", "statistic", "dvh", "type"),
    "relation": ("relation", "comparison", "comparator", "operator", "op", "condition", "sign", "direction"),
    "limit": (*_LIMIT_WORDS, "value", "dose"),
    "unit": ("unit", "units"),
}
"""The words that name each column. Of two columns with one role, that with the earlier word is taken."""
_UNIT = re.compile(rf"(?<![a-z])({'|'.join(UNITS)})(?![a-z])")
_TITLED_UNITS = {Unit("GY"): "Gy", Unit("CGY"): "cGy", RELATIVE: "%"}
_OTHER_DOSE = re.compile(r"(?i:(?:/|per) ?(?:fx|fr\b|frac|session)|eqd ?2)|\bBED\b")
_REMARK = re.compile(r"#(?!\d|[A-Z/0]+[!?]|N/A)")  # "#1" numbers a row, and "#REF!" is a spreadsheet's error
_HAS_RELATION = re.compile(RELATION, re.IGNORECASE)
_SECOND_GOAL = re.compile(
    rf"(?:and )?{METRIC}\S*\s*{RELATION}\s*[\d.]|{RELATION}\s*[\d.,]+\s*(?:{'|'.join(UNITS)})?$",
    re.IGNORECASE,
)
_MEANT_AS_GOAL = re.compile(rf"{RELATION}|[:;,\t ]\s*{METRIC}.*\d", re.IGNORECASE)


def goals_of(given: GivenGoals) -> list[Goal]:
    return [
        goal for each in _listed(given) for goal in (_goals_in(each) if _is_file(each) else [goal_of(each)])
    ]


def goal_files_in(given: GivenGoals) -> list[Source]:
    return list(filter(_is_file, _listed(given)))


def _listed(given: GivenGoals) -> list[Source]:
    return [given] if isinstance(given, str | os.PathLike) else list(given or ())


def _is_file(given: object) -> bool:
    if not isinstance(given, str):
        return isinstance(given, os.PathLike)
    return os.path.exists(given) or not (_HAS_RELATION.search(given) or ": " in given)  # noqa: PTH110


def _goals_in(path: Source) -> list[Goal]:
    goals: list[Goal] = []
    for sheet, grid in read_grids(path, lambda cell: _role_of(cell) is not None, with_units=True).items():
        rows = [["" if cell is None else str(cell).strip() for cell in row] for row in grid]
        has_header = any(map(_Header.of, rows))
        # Without a header, each line of a text file may have its own separator.
        lines = rows if sheet or has_header else [[line] for line in text_of(path).splitlines()]
        goals += _goals_in_rows(lines, f"{sheet} of {path}" if sheet else str(Path(path)))
    if not goals:
        raise InputError(f"{path} holds no goals. Write one on each line, such as {EXAMPLES}.")
    return goals


def _goals_in_rows(rows: Iterable[Sequence[str]], place: str) -> Iterator[Goal]:
    """Titles and a header may come first. Any other row that is not a goal or a remark is refused."""
    header, units, has_begun = None, list[str](), False
    for number, cells in enumerate(rows, 1):
        line = "\t".join(cells).replace('"', "").strip(" \t,;")
        try:
            if own := _Header.of(cells):
                header, has_begun = own, True
            elif not line or _REMARK.match(line) or not (has_begun or _MEANT_AS_GOAL.search(line)):
                units = _titled_units(line) or units
            else:
                has_begun = True
                yield header.goal_in(cells, units) if header else goal_of(line.partition(" #")[0], units)
        except InputError as error:
            raise InputError(f"Line {number} of {place}: {error}") from None


def _titled_units(title: str) -> list[str]:
    units = dose_units_in(title)
    if units or not re.search(r"(?i)(?<!eqd)\d", title):  # "60 Gy in 2 Gy per fraction" is about the plan
        _refuse_other_dose(title)
    if not _TITLED_UNITS.keys() >= set(units):
        raise InputError(f"{title!r} declares a unit that goals cannot have. Give the doses in Gy, cGy or %.")
    return list(dict.fromkeys(_TITLED_UNITS[unit] for unit in units))


def _refuse_other_dose(text: str) -> None:
    if _OTHER_DOSE.search(text):
        raise InputError(
            f"{text!r} gives limits for one fraction, or on a biological dose. But goals are on the doses as "
            "they are compared. Write the limits for those, in Gy or cGy."
        )


def _role_of(heading: object) -> tuple[str, int] | None:
    """Return what a column holds, and the rank of the word that says so."""
    words = re.findall(r"[^\W\d_]+", folded(str(heading)))
    if len(words) > 4 or re.search(r"[<>≤≥:]", str(heading)):
        return None
    # The last word is the noun, as in "Dose metric" or "Limit unit". But "name" says nothing in "ROI name".
    # Nor do "value" and "dose" in "Tolerance dose".
    idle = {"name", "value", "dose"} if set(words) & set(_LIMIT_WORDS) else {"name"}
    for word in reversed([word for word in words if word not in idle] or words):
        for role, names in _HEADINGS.items():
            if word in names:
                return role, names.index(word)
    return None


def _may_hold_limit(heading: str, cell: str, chosen: str) -> bool:
    """Tell whether a column of numbers rivals the `chosen` one. A "Value" may be what was achieved."""
    names_limit, is_chosen_sure = (
        (role := _role_of(each)) is not None and role[0] == "limit" and role[1] < len(_LIMIT_WORDS)
        for each in (heading, chosen)
    )
    return names_limit or (not is_chosen_sure and bool(_UNIT.search(folded(f"{heading} {cell}"))))


class _Header(NamedTuple):
    headings: Sequence[str]
    columns: dict[str, list[int]]
    """For each role, the columns that can hold it."""

    @classmethod
    def of(cls, cells: Sequence[str]) -> _Header | None:
        roles = {column: role for column, cell in enumerate(cells) if (role := _role_of(cell))}
        best = dict(sorted(roles.values(), reverse=True))
        columns = {role: [at for at in roles if roles[at] == (role, rank)] for role, rank in best.items()}
        is_header = {"structure", "limit"} <= columns.keys() and not _HAS_RELATION.search(" ".join(cells))
        return cls(cells, columns) if is_header else None

    def goal_in(self, cells: Sequence[str], titled_units: Collection[str]) -> Goal:
        filled = {role: self._filled_column(role, cells) for role in _HEADINGS}
        name, metric, relation, limit, unit = ("" if at is None else cells[at] for at in filled.values())
        column = filled["limit"]
        if (
            column is not None
            and len(cells) > len(self.headings)
            and "".join(cells[column + 1 :][:1]).isdigit()
        ):
            raise InputError(f"A decimal comma seems to have split {limit},{cells[column + 1]}. Use a point.")
        if not unit and limit[-1:].isdigit():  # it may stand in a column that has no heading, or another
            unit = next((cell for cell in cells[(column or 0) + 1 :][:1] if cell.lower() in UNITS), "")
        others = [cell for at, cell in enumerate(cells) if at not in filled.values()]
        if second := next(filter(_SECOND_GOAL.match, others), None):
            raise InputError(f"The row holds a second goal, {second!r}. Give each goal a row of its own.")
        for heading, cell in zip(self.headings, cells, strict=False):
            if folded(heading).startswith("vol") and cell in others and cell[:1].isdigit():
                raise InputError(
                    f"The column {heading!r} would be passed over. Put the volume in the metric, as in D1cc "
                    "or D95%."
                )
        heading = "" if column is None else self.headings[column]
        for at, (other, cell) in enumerate(zip(self.headings, cells, strict=False)):
            if at not in filled.values() and cell[:1].isdigit() and _may_hold_limit(other, cell, heading):
                raise InputError(
                    f"The columns {heading!r} and {other!r} could both hold the goal's limit. Keep one of "
                    "them."
                )
        for text in (
            heading,
            *(cell for cell in others if len(cell.split()) <= 2 and not cell[:1].isdigit()),
        ):
            _refuse_other_dose(text)
        headed = _UNIT.findall(re.sub(r"\bc gy", "cgy", folded(heading).replace("_", " ")))
        unit = "" if limit.endswith(unit) else unit  # a workbook's format may show it too
        if not name:
            raise InputError("The row names no structure. Repeat the name in each of its rows.")
        text = f"{name}: " + " ".join(filter(None, (metric, relation, limit, unit)))
        return goal_of(text, list(dict.fromkeys(UNITS[each] for each in headed)) or titled_units)

    def _filled_column(self, role: str, cells: Sequence[str]) -> int | None:
        filled = [at for at in self.columns.get(role, ()) if at < len(cells) and cells[at]]
        if len(filled) > 1:
            names = " and ".join(repr(self.headings[at]) for at in filled)
            raise InputError(
                f"The columns {names} could both hold the goal's {role}. Keep one of them, and give each "
                "goal a row of its own."
            )
        return filled[0] if filled else None
