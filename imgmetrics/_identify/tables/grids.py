"""Bring a file, a mapping, a list of rows or a DataFrame to grids of cells."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from imgmetrics._core.errors import InputError
from imgmetrics._core.limits import MAX_TABLE_DEPTH
from imgmetrics._identify.tables.headers import NOT_SCORES, is_heading
from imgmetrics.loaders.tables import Grid, read_grids, read_json


class Sheet(NamedTuple):
    grid: Grid
    place: str = ""
    """How a row is cited, with {} for its number, where it has one that the reader can look up."""


def sheets_of(table: Any) -> list[Sheet]:
    if isinstance(table, str | os.PathLike):
        if Path(table).suffix.lower() not in (".json", ".jsonl"):
            grids = read_grids(table, is_heading)
            names = {name: name.replace("{", "{{").replace("}", "}}") for name in grids}
            return [
                Sheet(grid, f"{names[name]}, row {{}}" if len(grids) > 1 else "row {}")
                for name, grid in grids.items()
            ]
        table = read_json(table)
    elif hasattr(table, "iterrows"):
        return [Sheet(_frame_grid(table))]
    elif hasattr(table, "to_dict"):  # a Series, or one of our results
        table = table.to_dict()
    if not (isinstance(table, Mapping) or _is_list(table)):
        raise InputError(
            f"A table is a path, a dict, a list of dicts or a DataFrame, not a {type(table).__name__}."
        )
    return [Sheet(grid) for grid in _grids_within(table, ())]


def _frame_grid(frame: Any) -> Grid:
    def name(label: Any) -> str:
        return " ".join(map(str, label)) if isinstance(label, tuple) else str(label)

    columns = [frame.iloc[:, index].to_numpy() for index in range(frame.shape[1])]  # each keeps its type
    labels = [name(label) if isinstance(label, str | tuple) else f"index {label}" for label in frame.index]
    header = [frame.index.name or "", *map(name, frame.columns)]
    return [header, *map(list, zip(labels, *columns, strict=True))]


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple) or np.ndim(value) > 0 if not isinstance(value, Mapping) else False


def _is_cell(value: Any) -> bool:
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
