"""Titled tables of text, and their layout in a terminal and in a notebook."""

import itertools
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from html import escape
from typing import NamedTuple

from imgmetrics._core.finding import Finding
from imgmetrics._core.text import printable

Row = tuple[str, ...]


class Section(NamedTuple):
    title: str
    rows: Sequence[Row]
    header: Row = ()
    numeric: tuple[int, ...] = ()
    """The columns to align as numbers."""
    bold: frozenset[tuple[int, int]] = frozenset()
    """The rows and columns of the best scores."""
    above: Row = ()
    """An upper heading for each column. Neighbours with the same one are joined under it."""
    marked: frozenset[tuple[int, int]] = frozenset()
    """The rows and columns of the scores whose lead is significant."""

    @property
    def flat_header(self) -> Row:
        """The two rows of headings joined into one, for formats that have only one."""
        return tuple(
            f"{over} {own}".strip()
            for over, own in itertools.zip_longest(self.above, self.header, fillvalue="")
        )

    @property
    def has_undefined(self) -> bool:
        return any(row[column].startswith("undefined") for row in self.rows for column in self.numeric)

    @property
    def spans(self) -> list[tuple[str, int]]:
        return [(name, len(list(columns))) for name, columns in itertools.groupby(self.above)]


def numeric_table(title: str, labels: Row, headings: Sequence[str], rows: Sequence[Row]) -> Section:
    return Section(title, rows, (*labels, *headings), tuple(range(len(labels), len(labels) + len(headings))))


def narrow_parts(section: Section, most: int) -> Iterator[Section]:
    """Split a wide table into parts that each repeat the names. Columns under one heading stay together."""
    if len(section.numeric) <= most:
        yield section
        return
    names = [column for column in range(len(section.header)) if column not in section.numeric]
    groups = itertools.groupby(
        section.numeric, lambda column: section.above[column] if section.above else column
    )
    parts: list[list[int]] = [[]]
    for columns in (list(each) for _, each in groups):
        for start in range(0, len(columns), most):
            more = columns[start : start + most]
            if len(parts[-1]) + len(more) > most:
                parts.append([])
            parts[-1] += more
    for index, part in enumerate(parts, 1):
        yield _with_columns(section, [*names, *part])._replace(
            title=f"{section.title} (part {index} of {len(parts)})"
        )


def _with_columns(section: Section, columns: Sequence[int]) -> Section:
    def cut(row: Row) -> Row:
        return row and tuple(row[column] for column in columns)

    def moved(cells: frozenset[tuple[int, int]]) -> frozenset[tuple[int, int]]:
        return frozenset((row, columns.index(column)) for row, column in cells if column in columns)

    return Section(
        section.title,
        list(map(cut, section.rows)),
        cut(section.header),
        tuple(at for at, column in enumerate(columns) if column in section.numeric),
        moved(section.bold),
        cut(section.above),
        moved(section.marked),
    )


def findings_section(findings: Iterable[Finding]) -> Section:
    return Section(
        "Findings", [(finding.severity, f"{finding.code}: " + finding.message) for finding in findings]
    )


_INDENT = _GAP = "  "
_NARROWEST = 40  # characters, for a column of text


def as_text(sections: Iterable[Section], width: int = 100, emphasise: Callable[[str], str] = str) -> str:
    return "\n\n".join("\n".join([emphasise(section.title), *_lines(section, width)]) for section in sections)


def _lines(section: Section, width: int) -> Iterable[str]:
    rows = [
        tuple(map(printable, row))
        for row in ([section.flat_header] if section.header else []) + list(section.rows)
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield from _row_lines(row, widths, section.numeric, width)


def _row_lines(row: Row, widths: list[int], numeric: tuple[int, ...], width: int) -> list[str]:
    cells = [
        cell.rjust(size) if index in numeric else cell.ljust(size)
        for index, (cell, size) in enumerate(zip(row, widths, strict=True))
    ]
    if len(row) - 1 in numeric or not row[-1]:
        return [(_INDENT + _GAP.join(cells)).rstrip()]
    start = _INDENT + _GAP.join([*cells[:-1], ""])
    lines = []
    if len(start) > width - _NARROWEST and len(row[-1]) > _NARROWEST:  # a sentence then goes below its row
        lines, start = [start.rstrip()], _INDENT * 3
    first, *others = textwrap.wrap(
        row[-1], max(width - len(start), _NARROWEST), break_long_words=False, break_on_hyphens=False
    )
    return [*lines, start + first, *(" " * len(start) + line for line in others)]


def as_html(sections: Iterable[Section]) -> str:
    return "\n".join(map(_table, sections))


def _table(section: Section) -> str:
    header = _row(section.flat_header, "th", section.numeric) if section.header else ""
    body = "".join(_row(row, "td", section.numeric) for row in section.rows)
    caption = f'<caption style="caption-side: top; text-align: left"><b>{escape(section.title)}</b></caption>'
    return f"<table>{caption}<thead>{header}</thead><tbody>{body}</tbody></table>"


def _row(row: Row, tag: str, numeric: tuple[int, ...]) -> str:
    cells = (
        f'<{tag} style="text-align: {"right" if index in numeric else "left"}">{escape(cell)}</{tag}>'
        for index, cell in enumerate(row)
    )
    return f"<tr>{''.join(cells)}</tr>"


class ReprMixin:
    """Show a result's sections as its repr, in a terminal and in a notebook."""

    def sections(self) -> list[Section]:
        """Return the result as titled tables of text."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return as_text(self.sections())

    def _repr_html_(self) -> str:
        return as_html(self.sections())
