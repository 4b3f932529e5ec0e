"""Find the rows of scores in a file, a mapping or a DataFrame, wherever the header is."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from imgmetrics._core.errors import InputError
from imgmetrics._core.limits import MAX_TABLE_DEPTH
from imgmetrics._identify.printed import Printed, parse
from imgmetrics._identify.tables.headers import MEANS, NOT_SCORES, Column, column_of, is_heading, words_of
from imgmetrics.loaders.numbers import common_decimal_mark, plain
from imgmetrics.loaders.tables import Digits, Grid, read_grids, read_json


class _Sheet(NamedTuple):
    grid: Grid
    place: str = ""
    """How messages name a row, with {} for its number. It is empty if the rows have no numbers."""


def _sheets_of(table: Any) -> list[_Sheet]:
    if isinstance(table, str | os.PathLike):
        if Path(table).suffix.lower() not in (".json", ".jsonl"):
            grids = read_grids(table, is_heading)
            names = {name: name.replace("{", "{{").replace("}", "}}") for name in grids}
            return [
                _Sheet(grid, f"{names[name]}, row {{}}" if len(grids) > 1 else "row {}")
                for name, grid in grids.items()
            ]
        table = read_json(table)
    elif hasattr(table, "iterrows"):
        return [_Sheet(_frame_grid(table))]
    elif hasattr(table, "to_dict"):  # a Series, or one of our results
        table = table.to_dict()
    if not (isinstance(table, Mapping) or _is_list(table)):
        raise InputError(
            f"A table is a path, a dict, a list of dicts or a DataFrame, not a {type(table).__name__}."
        )
    return [_Sheet(grid) for grid in _grids_within(table, ())]


def _frame_grid(frame: Any) -> Grid:
    def name(label: object) -> str:
        return " ".join(map(str, label)) if isinstance(label, tuple) else str(label)

    columns = [frame.iloc[:, index].to_numpy() for index in range(frame.shape[1])]  # each keeps its type
    labels = [name(label) if isinstance(label, str | tuple) else f"index {label}" for label in frame.index]
    header = [frame.index.name or "", *map(name, frame.columns)]
    return [header, *map(list, zip(labels, *columns, strict=True))]


def _is_list(value: Any) -> bool:
    if isinstance(value, Mapping):
        return False
    return isinstance(value, list | tuple) or np.ndim(value) > 0


def _is_cell(value: object) -> bool:
    return not isinstance(value, Mapping) and not _is_list(value)


def _grids_within(data: Any, path: tuple[str, ...]) -> Iterator[Grid]:
    """Find records and columns at any depth. The keys that lead to a record label it."""
    if len(path) > MAX_TABLE_DEPTH:
        raise InputError(f"The table is nested over {MAX_TABLE_DEPTH} levels deep. Give a list of rows.")
    if not isinstance(data, Mapping):
        if all(_is_list(row) and all(map(_is_cell, row)) for row in data):
            yield [list(row) for row in data]
        elif all(isinstance(row, Mapping) and "metric" in row for row in data):
            yield [list(row.values()) for row in data]
        else:
            for index, item in enumerate(data):
                if not _is_cell(item):
                    yield from _grids_within(item, (*path, f"item {index + 1}"))
    elif _is_list(data.get("columns")) and _is_list(data.get("data")):
        yield from _grids_within([data["columns"], *data["data"]], path)
    elif any(is_heading(str(key)) for key in data):
        yield _mapping_grid(data, " ".join(path))
    else:
        for key, item in data.items():
            if not _is_cell(item) and key not in NOT_SCORES | {"conventions", "differences"}:
                yield from _grids_within(item, (*path, str(key)))


def _mapping_grid(data: Mapping[Any, Any], label: str) -> Grid:
    """Lay out one record, or columns that are lists or mappings by row."""
    scores = [value for key, value in data.items() if is_heading(str(key))]
    if any(map(_is_cell, scores)):
        cells = {key: value for key, value in data.items() if _is_cell(value)}
        return [["", *cells], [label, *cells.values()]]
    columns = {
        key: value if isinstance(value, Mapping) else {f"item {n + 1}": cell for n, cell in enumerate(value)}
        for key, value in data.items()
        if not _is_cell(value)
    }
    names = dict.fromkeys(name for column in columns.values() for name in column)
    rows = [[f"{label} {name}".strip(), *(column.get(name) for column in columns.values())] for name in names]
    return [["", *columns], *rows]


Kind = Literal["image", "mean", "unknown"]

_MARKUP = re.compile(r"\\(?:text|math)\w+|\\underline|</?\w+>|[*_`${}†‡↑↓~≈\u200b\ufeff]|^['=]|\"")
_SPREAD = re.compile(r"(?<=[\d\s%])(?:±|\+/-|\+-|\\pm|\(|\[).*")
_MISSING = re.compile(r"[-—:.?/ ]*|n/?a|n\.a\.|nan|none|null|<na>|undefined|#[\w/]+[!?]?", re.IGNORECASE)
_FILE = re.compile(r".\.(?:png|tiff?|jpe?g|bmp|webp|gif|nii|nii\.gz|dcm)$", re.IGNORECASE)
# In such a row, each score may come from a different image.
_ORDER_STATISTIC = re.compile(r"min|max|minimum|maximum|best|worst|25%|75%", re.IGNORECASE)
_IMAGE_HEADERS = frozenset({"image", "img", "image name", "image id"})
_COUNT_HEADERS = frozenset({"n", "images", "n images", "num images", "number of images"})
_RELATIVE = ("nrmse", "nmse", "r2", "adjusted_r2", "ssim")


class Cell(NamedTuple):
    text: str
    core: str
    """The text without its markup, and without a spread such as "± 0.2"."""
    mark: str | None = None
    """The decimal mark, if the cell was a number and not text."""

    @property
    def is_number(self) -> bool:
        return parse(self.core, ".") is not None


class TableRow(NamedTuple):
    """The scores of one group of columns in one row, by key."""

    place: str
    group: str
    kind: Kind
    scores: dict[str, Printed]
    images: int | None = None


@dataclass
class Table:
    rows: list[TableRow] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)
    """The key that each understood header stands for."""
    ignored: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)


_Line = tuple[str, list[Cell]]  # a place, and the cells there
_EMPTY = Cell("", "")


def read_table(given: object) -> Table:
    table, headers = Table(), dict[str, None]()
    for sheet in _sheets_of(given):
        lines = [(sheet.place.format(n + 1), list(map(_cell, row))) for n, row in enumerate(sheet.grid)]
        lines = [line for line in lines if any(cell.core for cell in line[1])]
        blocks = list(_blocks(lines)) or list(_blocks(_transposed(lines)))
        if not blocks and lines:
            headers.update(
                dict.fromkeys(cell.text for cell in max(lines[:9], key=lambda line: len(line[1]))[1])
            )
        for header, body in blocks:
            headers.update(dict.fromkeys(header))
            _read_block(header, body, table)
    table.ignored = [header for header in headers if header and header not in table.columns]
    return table


def _cell(value: object) -> Cell:
    text = "" if value is None else " ".join(str(value).split())
    core = _SPREAD.sub("", _MARKUP.sub("", plain(text))).strip() if text[:1] not in "([" else text
    is_text = isinstance(value, str) and not isinstance(value, Digits)
    return Cell(text, "" if _MISSING.fullmatch(core) else core, None if is_text else ".")


def _blocks(lines: list[_Line]) -> Iterator[tuple[list[str], list[_Line]]]:
    """Return each header with the lines of numbers under it. A header names a metric and holds no number."""
    header: list[str] = []
    body: list[_Line] = []
    for line in lines:
        texts = [cell.text for cell in line[1]]
        if any(cell.is_number for cell in line[1]):
            if any(is_heading(name) and cell.core for name, cell in zip(header, line[1], strict=False)):
                body.append(line)
        elif _names_metrics(texts, header):
            if body:
                yield header, body
            header, body = texts, []
        elif header and not body and sum(map(bool, texts)) > 1:
            header = _with_second_row(header, texts)
    if any(
        is_heading(name) and cell.is_number
        for _, cells in body
        for name, cell in zip(header, cells, strict=False)
    ):
        yield header, body


def _names_metrics(texts: list[str], header: list[str]) -> bool:
    """Tell whether a row is a header, and not a remark within a table such as "Trained with MSE"."""
    return any(map(is_heading, texts)) and (sum(map(bool, texts)) > 1 or sum(map(bool, header)) < 2)


def _with_second_row(header: list[str], second: list[str]) -> list[str]:
    """Add units, or the parts of a heading that spans several columns."""
    joined, spanning = [], ""
    for upper, lower in zip_longest(header, second, fillvalue=""):
        spanning = upper or spanning
        is_telling = lower and not _MISSING.fullmatch(lower.strip("()[]"))
        joined.append(f"{spanning} ({lower.strip('()[]')})" if is_telling else upper)
    return joined


def _transposed(lines: list[_Line]) -> list[_Line]:
    """Turn a table that has a row for each metric. All the text of a row makes its heading."""
    scored = [
        index
        for index, (_, cells) in enumerate(lines)
        if any(is_heading(cell.text) for cell in cells) and any(cell.is_number for cell in cells)
    ]
    if not scored:
        return []
    rows = [lines[index][1] for index in scored]
    names = lines[scored[0] - 1][1] if scored[0] else []
    headings = [" ".join(cell.text for cell in cells if cell.core and not cell.is_number) for cells in rows]
    turned: list[_Line] = [("", [_EMPTY, *(Cell(heading, heading) for heading in headings)])]
    for index, (name, *cells) in enumerate(zip_longest(names, *rows, fillvalue=_EMPTY)):
        if any(cell.is_number for cell in cells) and not _is_numbering(cells):
            turned.append((f"column {index + 1}", [name, *cells]))
    return turned


def _is_numbering(cells: Sequence[Cell]) -> bool:
    texts = [cell.text for cell in cells]
    return len(texts) > 1 and any(texts == [str(n + start) for n in range(len(texts))] for start in (0, 1))


def _read_block(header: list[str], body: list[_Line], table: Table) -> None:
    columns = _grouped({index: column for index, name in enumerate(header) if (column := column_of(name))})
    table.columns.update({column.header: column.key for column in columns.values()})
    titles = [" ".join(words_of(name)) for name in header]
    mark = common_decimal_mark(cells[at].core for _, cells in body for at in columns if at < len(cells))
    for line in body:
        place, cells = line
        if any(cell.core for cell in cells[len(header) :]) and len(header) > 1:
            raise InputError(
                f"In {place or 'a row'} there are more cells than the header has, so they may be under the "
                "wrong columns. Quote cells that hold the separator, such as a decimal comma."
            )
        cells = (cells + [_EMPTY] * len(header))[: len(header)]
        labels = [cell.text for index, cell in enumerate(cells) if index not in columns and _is_label(cell)]
        if any(_is_summary(label) for label in labels) or (
            0 not in columns and _ORDER_STATISTIC.fullmatch(cells[0].text)
        ):
            continue
        label = ", ".join(labels[:2])
        place = f"{place} ({label})" if place and label else place or label or "the table"
        facts = dict(zip(titles, cells, strict=True))
        counts = [
            int(cell.core)
            for title, cell in facts.items()
            if title in _COUNT_HEADERS and cell.core.isdecimal() and not any(map(_FILE.search, labels))
        ]
        groups: dict[str, dict[str, Printed]] = {}
        for index, column in columns.items():
            if score := _score(cells[index], column, mark, place, table):
                groups.setdefault(column.group, {})[column.key] = score
        has_spread = any(_SPREAD.search(plain(cells[index].text)) for index in columns)
        is_mean = (
            has_spread or any(column.is_mean for column in columns.values()) or max(counts, default=1) > 1
        )
        kind = _kind(labels, facts, is_mean, is_last=len(body) > 2 and line is body[-1])
        table.rows += [
            TableRow(f"{place}, {group}" if group else place, group, kind, scores, max(counts, default=None))
            for group, scores in groups.items()
        ]


def _is_label(cell: Cell) -> bool:
    return bool(cell.core) and not cell.is_number


def _is_summary(label: str) -> bool:
    """Tell whether a label marks a row of spreads or totals. A method such as "Total variation" does not."""
    words = [word for word in words_of(label) if not word.isdecimal() and word not in ("standard", "grand")]
    return bool(words) and words[-1] in NOT_SCORES | {"dev"} and not _SPREAD.search(label)


def _kind(labels: list[str], facts: dict[str, Cell], is_mean: bool, is_last: bool) -> Kind:
    if is_mean:
        return "mean"
    if any(map(_FILE.search, labels)):
        return "image"
    if any(MEANS.intersection(words_of(label)) for label in labels):
        return "mean"
    is_named = any(cell.core for title, cell in facts.items() if title in _IMAGE_HEADERS)
    return "image" if is_named and not is_last else "unknown"  # the last row may be a mean in any language


def _grouped(columns: dict[int, Column]) -> dict[int, Column]:
    """Separate the columns that name one metric twice: by their brackets, or else by their order."""

    def repeats(found: dict[int, Column]) -> set[str]:
        counts = Counter((column.group, column.key) for column in found.values())
        return {group for (group, _), count in counts.items() if count > 1}

    crowded = repeats(columns)
    columns = {
        index: column._replace(group=f"{column.group} {column.unit}".strip())
        if column.group in crowded
        else column
        for index, column in columns.items()
    }
    crowded, seen = repeats(columns), Counter[tuple[str, str]]()
    totals = Counter((column.group, column.key) for column in columns.values())
    for index, column in columns.items():
        if column.group in crowded:
            name = column.group, column.key
            seen[name] += 1
            columns[index] = column._replace(
                group=f"{column.group} set {seen[name]} of {totals[name]}".strip()
            )
    return columns


def _score(cell: Cell, column: Column, mark: str | None, place: str, table: Table) -> Printed | None:
    try:
        score = parse(cell.core, cell.mark or mark)
    except InputError as error:
        raise InputError(f"In {place}, under {column.header}: {error}") from error
    if score is None:
        if cell.core:
            table.unreadable.append(f"{cell.text!r} in {place}, under {column.header}")
        return None
    unit = score.unit.removesuffix("2").removesuffix("^") or column.unit
    if column.key.startswith(_RELATIVE):
        return score.times(column.factor / (100 if unit == "%" else 1))._replace(unit="")
    return score.times(column.factor)._replace(unit="" if column.key == "psnr" else unit)
