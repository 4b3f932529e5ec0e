"""Find the parts of a table of doses: its titles, its header, its numbers and the rows along its edges."""

import itertools
import re
from collections.abc import Container, Iterable
from typing import NamedTuple

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._core.errors import InputError
from imgmetrics._core.limits import MAX_TABLE_CELLS
from imgmetrics.dose.readers.table_words import Heading, heading_of, is_quantity, is_statement, is_unit
from imgmetrics.dose.readers.unknown_instruments import EXPORT_ADVICE, unknown_export
from imgmetrics.loaders.numbers import check_thousands, numbers_in
from imgmetrics.loaders.tables import separator_of_numbers, split_line

Lines = list[tuple[int, str]]
"""The lines of a file that are not empty, each with its number."""

_MOST_LABELS = 2
_MOST_STRAY_ROWS = 2  # more rows of numbers than this, outside the table, are another block
_SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]|#N/A")


class Edge(NamedTuple):
    """A row of numbers that is no part of the table's body, such as "Xcm, -1, 0, 1"."""

    labels: list[str]
    values: Array
    is_below: bool = False


class NumberTable(NamedTuple):
    header: list[Heading]
    """The row of text above the numbers. It may be wider or narrower than they are."""
    values: Array
    """An empty cell is NaN."""
    may_be_decimals: bool
    """Whether each row, such as "1,5", could also be one number with a decimal comma."""
    header_lines: list[str]
    titles: list[str]
    """All other text: lines above the numbers, comments, and units that stand in a column of their own."""
    edges: list[Edge]
    line_numbers: tuple[int, ...] = ()
    """The line of each row of `values`. A gap is an empty line or a comment."""
    lines_above: int = 0
    """How many lines of text, other than comments, stand above the numbers."""
    has_comment_inside: bool = False


class _Title(NamedTuple):
    number: int
    line: str
    cells: list[str]


def read_numbers(lines: Lines, name: str) -> NumberTable:
    lines, comments = list(lines), []
    while lines and _is_comment(lines[-1][1]):
        comments.append(lines.pop()[1])
    separator = separator_of_numbers([line for _, line in lines if not _is_comment(line)][-3:])
    below: list[Edge] = []
    while lines and len(below) < 4 and (edge := _named_edge(split_line(lines[-1][1], separator), below)):
        below.insert(0, edge._replace(is_below=True))
        lines.pop()
    last = [split_line(line, separator) for _, line in lines if not _is_comment(line)][-3:]
    if below and not any(numbers_in(cells[1:]) for cells in last):
        _check_no_block_in([_Title(at, line, split_line(line, separator)) for at, line in lines], name)
        return _transposed(below, [*comments, *(line for _, line in lines)], name)
    remarks = _text_columns(last)
    rows, titles, words, cells_of = [], [], set(), {}
    for number, line in lines:
        whole = split_line(line.lstrip("# "), separator)
        cells = [cell for at, cell in enumerate(whole) if at not in remarks] if remarks else whole
        row = None if _is_comment(line) else numbers_in(cells)
        beside = [whole[at] for at in remarks if at < len(whole)]
        if row and _has_number(beside):  # so they were no remarks
            raise _not_numbers(name, lines[-1][0], last[-1])
        if row:
            rows.append((number, row))
            cells_of[number] = cells
            words.update(beside)
        elif not rows or (
            len(rows) <= _MOST_STRAY_ROWS and max(len(each) for _, each in rows) == 1 < len(cells)
        ):
            rows = []  # a lone number above the header was a title
            titles.append(_Title(number, line, cells))
        elif _is_comment(line):
            comments.append(line)
        elif len(cells) == len(rows[-1][1]) and (_has_number(cells) or len(cells) == 1):
            raise _not_numbers(name, number, whole, remarks)
        else:
            raise unknown_export(name, f"Line {number} is text below rows of numbers")
    if not rows and (quantity := next((cell for cells in last for cell in cells if is_quantity(cell)), None)):
        raise InputError(
            f'The cells of {name} hold units, as in {quantity!r}. Move them to the header, as in "dose (%)".'
        )
    values = _as_array(rows, len(titles[-1].cells) if titles else 0, name)
    check_thousands([cells_of[number] for number, _ in rows[-len(values) :]], name)
    width = values.shape[1]
    _check_first_rows(titles, width, name)
    above = _edges_in(titles, width)
    titles = [title for title in titles if title.number not in above]
    _check_no_block_in(titles, name)
    header, used = _header_in(titles, width, separator)
    edges = list(above.values())
    if len(header) != width and (corner := _empty_corner(values, len(header))):
        edges.append(Edge([""] * corner, values[0, corner:]))
        values = values[1:]
    is_two_integers = separator == "," and all(
        re.fullmatch(r"-?\d+,\d+", line) for _, line in lines[-len(values) :]
    )
    return NumberTable(
        list(map(heading_of, header)),
        values,
        is_two_integers and len(header) != width,
        [title.line for title in used],
        [
            *(title.line for title in titles if title.number not in {each.number for each in used}),
            *comments,
            *(word for word in sorted(words) if _is_unit_of_table(word)),
        ],
        [*edges, *below],
        tuple(number for number, _ in rows[-len(values) :]),
        sum(not _is_comment(title.line) for title in titles),
        any(_is_comment(line) for number, line in lines if number > rows[-len(values)][0]),
    )


def _as_array(rows: list[tuple[int, list[float]]], headings: int, name: str) -> Array:
    """Stack the rows. A lone number above them is a title, unless it stands under their `headings`."""
    if not rows:
        raise InputError(
            f"{name} is a table without rows of numbers, so it is not an image or a dose. If it has them, "
            f"save it as UTF-8. If an instrument wrote it, its format is not read. {EXPORT_ADVICE}"
        )
    width = max(len(values) for _, values in rows)
    if len(rows) * width > MAX_TABLE_CELLS:
        raise InputError(f"{name} has over {MAX_TABLE_CELLS:,} cells, the limit. Save it as .npy.")
    titles = list(itertools.takewhile(lambda row: len(row[1]) == 1 < width, rows))
    rows = rows[len(titles) :] if len(titles) <= _MOST_STRAY_ROWS and headings != width else rows
    if short := [(number, len(values)) for number, values in rows if len(values) != width]:
        number, count = short[0]
        if len(short) > _MOST_STRAY_ROWS:
            raise unknown_export(name, f"Line {number} has {count} numbers, but others have {width}")
        raise InputError(
            f"Line {number} of {name} has {count} numbers, but others have {width}. Complete it, or export "
            "the file again."
        )
    return np.array([values for _, values in rows])


def _is_unit_of_table(cell: str) -> bool:
    """Tell whether a cell is a common unit. A rarer one could be the name of a detector, or a remark."""
    return bool(re.fullmatch(r"(?i)\W*([cm]m|[cm]?gy(/\w+)?|%)\W*", cell))


def _edge(cells: list[str]) -> Edge | None:
    for count in range(1, _MOST_LABELS + 1):
        is_label = not _has_number(cells[:count]) and len(cells) > count + 1
        if is_label and cells[count].strip() and (numbers := numbers_in(cells[count:])):
            return Edge(cells[:count], np.array(numbers))
    return None


def _edges_in(titles: list[_Title], width: int) -> dict[int, Edge]:
    """Find the rows of positions or indices above a plane, by the numbers of their lines."""
    found: dict[int, Edge] = {}
    for title in reversed(titles):
        edge = _edge(title.cells)
        if edge and 0 < width - len(edge.values) <= _MOST_LABELS:
            is_corner = not found and len(title.cells) == width and title is titles[-1]
            if is_corner or any(heading_of(label).role in ("position", "index") for label in edge.labels):
                found = {title.number: edge} | found
        elif len(title.cells) == width and not _is_comment(title.line):
            break
    return found


def _empty_corner(values: Array, named: int) -> int:
    """Count the empty cells before a first row of positions. There are two if two columns are named."""
    count = _MOST_LABELS if named == _MOST_LABELS and np.isnan(values[0, :named]).all() else 1
    has_room = len(values) > 1 and values.shape[1] > count + 1
    return count if has_room and np.isnan(values[0, 0]) and not np.isnan(values[1, 0]) else 0


def _named_edge(cells: list[str], others: list[Edge]) -> Edge | None:
    """Return a last row whose label says what it holds, unlike the name of a detector, such as "X1"."""
    edge = _edge(cells)
    label = " ".join(edge.labels) if edge else ""
    is_repeated = edge and any(edge.labels == other.labels for other in others)
    is_name = re.search(r"(?i)\d|point|detector|diode|channel|^\W*(?!col|index|row)[a-w]\W*$", label)
    return None if is_repeated or is_name or heading_of(label).role == "other" else edge


def _transposed(rows: list[Edge], titles: list[str], name: str) -> NumberTable:
    """Turn a table that has a labelled row in place of each column."""
    if len({len(row.values) for row in rows}) > 1:
        raise InputError(f"The rows of {name} differ in their length. Complete them.")
    header = [heading_of(" ".join(row.labels)) for row in rows]
    return NumberTable(header, np.transpose([row.values for row in rows]), False, [], titles, [])


def _is_comment(line: str) -> bool:
    return line.startswith("#") and not _SPREADSHEET_ERROR.match(line)


def _not_numbers(name: str, number: int, cells: list[str], remarks: Container[int] = ()) -> InputError:
    """Name the cell by its place. Its text is not quoted, as the line could be a header about a patient."""
    place = next((at for at, cell in enumerate(cells) if at not in remarks and not numbers_in([cell])), 0)
    return InputError(
        f"Line {number} of {name} has text in cell {place + 1}, in place of a number. If it is a row of the "
        "table, correct the cell. If not, the file may be an instrument's export that is not read. "
        + EXPORT_ADVICE
    )


def _check_no_block_in(titles: list[_Title], name: str) -> None:
    """Refuse a block of labelled rows above the table, which would otherwise be passed over as titles."""
    rows = [title for title in titles if not _is_comment(title.line) and _is_mostly_numbers(title.cells)]
    if len(rows) > _MOST_STRAY_ROWS:
        raise unknown_export(name, f"Line {rows[0].number} starts rows of numbers outside the table")


def _is_mostly_numbers(cells: list[str]) -> bool:
    count = sum(_has_number([cell]) for cell in cells)
    return count > 2 and count >= len(cells) - _MOST_LABELS


def _text_columns(rows: list[list[str]]) -> set[int]:
    """Find columns of names or remarks, from the last rows."""
    widest = max(rows, key=len, default=[])
    found = {at for at in range(len(widest)) if all(at >= len(row) or _is_remark(row[at]) for row in rows)}
    return (
        found if len(widest) - len(found) >= 2 and min(map(len, rows)) >= len(widest) - len(found) else set()
    )


def _is_remark(cell: str) -> bool:
    return numbers_in([cell]) is None and not is_quantity(cell)


def _has_number(cells: Iterable[str]) -> bool:
    return any(cell.strip() and numbers_in([cell]) for cell in cells)


def _header_in(titles: list[_Title], width: int, separator: str) -> tuple[list[str], list[_Title]]:
    """Return the headings, and the rows that they come from: one of names, and maybe one of units."""
    rows = [title for title in titles if title.cells and not is_statement(title.cells[0])]
    if separator == " ":
        rows = [
            title._replace(cells=_with_units(title.cells, width))
            for title in rows
            if not any(map(is_statement, title.cells)) and (width == 2 or not _has_number(title.cells))
        ]
    # A comment or a line about units may stand between the header and the numbers.
    for at in reversed(range(len(rows))):
        if len(rows[at].cells) == width or not _is_comment(rows[at].line):
            rows = rows[: at + 1]
            break
    if not rows:
        return [], []
    cells = rows[-1].cells
    if len(rows) > 1 and len(cells) <= len(rows[-2].cells) and _are_units(cells, rows[-2].cells, width):
        named = itertools.zip_longest(rows[-2].cells, (cell.strip(" ()[]-") for cell in cells))
        return [f"{title} ({unit})" if unit else title for title, unit in named], rows[-2:]
    if len(cells) == width - 1 and _is_comment(rows[-1].line) and separator == " ":
        return ["#", *cells], rows[-1:]  # there "#" heads the numbers of the rows
    return cells, rows[-1:]


def _with_units(words: list[str], width: int) -> list[str]:
    """Join "dose in Gy" into one heading, and also "dose Gy" if there are too many words."""
    cells: list[str] = []
    for word in words:
        is_joined = cells and (cells[-1].endswith(" in") or word == "in")
        if is_joined or (cells and len(words) > width and is_unit(word)):
            cells[-1] += f" {word}"
        else:
            cells.append(word)
    return cells


def _are_units(cells: list[str], names: list[str], width: int) -> bool:
    """Tell whether the row under the column names gives their units, even if those are unknown."""
    if len(names) != width or _has_number([*cells, *names]):
        return False
    if all(is_unit(cell) or re.fullmatch(r"\s*([(\[].*[)\]]|-|)\s*", cell) for cell in cells):
        return any(heading_of(cell).is_named for cell in names)
    roles = {heading.role for heading in map(heading_of, names) if heading.is_named}
    return (
        roles >= {"position", "dose"}
        and len(cells) > 1
        and not any(heading_of(cell).is_named for cell in cells)
    )


def _check_first_rows(rows: list[_Title], width: int, name: str) -> None:
    """Refuse a row under the header that has both text and numbers, as it is a damaged row of data."""
    damaged = None
    for title in reversed(rows):
        if not 1 < len(title.cells) == len(rows[-1].cells) or _is_comment(title.line):
            return
        if is_statement(title.cells[0]) or len(title.cells) < width:  # too short for a row of the table
            return
        if _has_number(title.cells):
            damaged = title
        elif damaged:
            raise _not_numbers(name, damaged.number, damaged.cells)
        else:
            return
