"""Pair files as a table says."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from imgmetrics._core.errors import InputError
from imgmetrics._core.text import choices, folded
from imgmetrics._evaluate.pairing.cases import Case, Plan, is_folder, is_path
from imgmetrics._evaluate.pairing.folders import stem_of
from imgmetrics.loaders.tables import Grid, read_grids

_Row = tuple[int, dict[str, str]]
_FURTHER_FILES = "mask", "structures", "plan"
_SYNONYMS = {
    **dict.fromkeys(("reference", "ref", "target", "truth", "gt", "ground truth"), "reference"),
    **dict.fromkeys(("prediction", "pred", "output"), "prediction"),
    **dict.fromkeys(("group", "split"), "group"),
}


def _title(cell: Any) -> str:
    words = (
        " ".join(str(cell or "").lower().replace("_", " ").split())
        .removesuffix(" path")
        .removesuffix(" file")
    )
    return _SYNONYMS.get(words, words)


def plan_from(
    manifest: str | os.PathLike[str], folder: Any, models: dict[str, Any], group_by: str | None, mask: Any
) -> Plan:
    """Paths start from their own side's folder; a mask's from the mask folder, or else the manifest's."""
    if not all(is_path(each) and Path(each).is_dir() for each in [folder, *models.values()]):
        raise InputError("With a manifest, pass the folders from which its paths start.")
    rows = _rows(manifest)
    header = list(rows[0][1])
    columns = {model: _title(model) if _title(model) in header else "prediction" for model in models}
    for column in [*columns.values(), *([_title(group_by)] if group_by else [])]:
        if column not in header:
            raise InputError(f"{manifest} has no column {column!r}. Its columns are {choices(header)}.")
    plan, cases = Plan(list(models), pairing=dict.fromkeys(models, "the manifest")), dict[str, Case]()
    masks = Path(mask) if is_folder(mask) else Path(manifest).parent
    spellings: dict[str, str] = {}  # "Test" and "test" are one group
    seen: dict[tuple[object, ...], int] = {}
    for number, row in rows:
        name = row.get("name") or stem_of(row["reference"])
        typed = row.get(_title(group_by or "group"))
        group = spellings.setdefault(folded(typed).rstrip("."), typed) if typed else None
        files = [row.get(column, "") for column in ("reference", *columns.values(), *_FURTHER_FILES)]
        first = seen.setdefault((group, *map(Path, files)), number)
        if not row["reference"]:
            problem = "names no reference"
        elif first != number:
            problem = f"repeats row {first}, whose images would then count twice. Delete it"
        elif name in cases:
            problem = f"repeats {name}; add a column 'name' to score a reference twice"
        else:
            problem = ""
        if problem:
            plan.fail(plan.models, "ambiguous", f"Row {number} of {manifest} {problem}.")
            continue
        case = cases[name] = Case(
            name,
            Path(folder, row["reference"]),
            group=group,
            mask=masks / row["mask"] if row.get("mask") else mask,
            **{role: Path(manifest).parent / row[role] for role in ("structures", "plan") if row.get(role)},  # type: ignore[arg-type]
        )
        for model, column in columns.items():
            if row[column]:
                case.predictions[model] = Path(models[model], row[column])
            else:
                plan.fail(
                    [model], "unpaired", f"Row {number} of {manifest} names no prediction from {model}."
                )
    plan.cases = list(cases.values())
    return plan


def _rows(manifest: str | os.PathLike[str]) -> list[_Row]:
    grids = read_grids(manifest, lambda cell: _title(cell) in _SYNONYMS.values())
    tables = {name: rows for name, grid in grids.items() if (rows := _rows_in(grid))}
    if len(tables) > 1:
        raise InputError(
            f"{manifest} lists pairs in {' and '.join(tables)}, and only one would be scored. Put them in "
            "one table, with a column 'group', or save each as a file."
        )
    if not tables:
        raise InputError(
            f"{manifest} needs a header with 'reference' and 'prediction', and a row for each pair."
        )
    return next(iter(tables.values()))


def _rows_in(grid: Grid) -> list[_Row]:
    headers = (list(map(_title, cells)) for cells in grid[:50])
    start, header = next(
        (
            (index, each)
            for index, each in enumerate(headers)
            if "reference" in each and sum(map(bool, each)) > 1
        ),
        (len(grid), []),
    )
    rows = []
    for number, cells in enumerate(grid[start + 1 :], start + 2):
        texts = ["" if cell is None else str(cell).strip().replace("\\", "/") for cell in cells]
        row = {title: text for title, text in zip(header, texts + [""] * len(header), strict=False) if title}
        is_remark = any(texts) and texts[0].startswith(("#", "```")) and not _names_files(row)
        if any(texts) and not is_remark and list(map(_title, cells)) != header:
            rows.append((number, row))
    return rows


def _names_files(row: Mapping[str, str]) -> bool:
    """Tell a row such as "#1.png,#1.png" or "#7,a.png,b.png" from a remark."""
    reference = row["reference"]
    is_filled = sum(map(bool, row.values())) > 1
    return (
        is_filled
        and bool(reference)
        and (stem_of(reference) != reference or not any(" " in cell for cell in row.values()))
    )
