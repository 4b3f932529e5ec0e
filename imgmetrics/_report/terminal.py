"""Lay sections out as aligned text. Numbers are never cut or wrapped to fit."""

import textwrap
from collections.abc import Callable, Iterable

from imgmetrics._core.text import printable
from imgmetrics._report.section import Row, Section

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
