"""Pair files as a table says."""

import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from imgmetrics._core.errors import InputError
from imgmetrics._core.text import choices, folded
from imgmetrics._evaluate.pairing.cases import Case, Plan, are_one_reference, is_folder, is_path
from imgmetrics._evaluate.pairing.folders import has_image_suffix, stem_of
from imgmetrics._evaluate.study import MODEL, Study, Trial
from imgmetrics.loaders.tables import Grid, read_grids

_Row = tuple[int, dict[str, str]]
_FILES = "reference", "prediction", "mask", "structures", "plan"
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
    manifest: str | os.PathLike[str], folder: Any, models: dict[str, Any], mask: Any, study: Study
) -> Plan:
    """Paths start from their own side's folder; a mask's from the mask folder, or else the manifest's."""
    if not all(is_path(each) and Path(each).is_dir() for each in [folder, *models.values()]):
        raise InputError("With a manifest, pass the folders from which its paths start.")
    if not is_path(manifest):
        raise InputError(f"The manifest must be a file, not a {type(manifest).__name__}. Save it as CSV.")
    rows = _rows(manifest)
    header = list(rows[0][1])
    columns = {model: _title(model) if _title(model) in header else "prediction" for model in models}
    for column in columns.values():
        if column not in header:
            raise InputError(
                f"{manifest} has no column {column!r}. Its columns are {choices(header)}. If "
                "each model has a column, give the model its name, as in unet=folder."
            )
    factors = _factors_in(rows, [*_FILES, "name", *columns.values()])
    study = study.with_factors([Trial("", "", "", own) for own in factors])
    is_long = MODEL in header and list(columns.values()) == ["prediction"]  # a row for each model
    plan = Plan(list(dict.fromkeys(own.get(MODEL, "") for own in factors) if is_long else models))
    plan.pairing = dict.fromkeys(plan.models, "the manifest")
    masks = Path(mask) if is_folder(mask) else Path(manifest).parent
    cases: dict[object, Case] = {}
    seen: dict[object, int] = {}
    for (number, row), own in zip(rows, factors, strict=True):
        name, named = row.get("name") or stem_of(row["reference"]), own.pop(MODEL, "")
        sources = {
            named if is_long else model: (models[model], row[column]) for model, column in columns.items()
        }
        files = [Path(row.get(column, "")) for column in (*_FILES, *columns.values())]
        first = seen.setdefault((*files, study.group_of(own), named), number)
        case = Case(
            name,
            Path(folder, row["reference"]),
            mask=masks / row["mask"] if row.get("mask") else mask,
            structures=Path(manifest).parent / row["structures"] if row.get("structures") else None,
            plan=Path(manifest).parent / row["plan"] if row.get("plan") else None,
            factors=own,
        )
        key = name, *own.items()
        if not row["reference"] or (is_long and not named):
            problem = "names no reference" if not row["reference"] else "names no model"
        elif first != number:
            problem = f"repeats row {first}, whose images would then count twice. Delete it"
        elif key in cases and (not is_long or named in cases[key].predictions):
            problem = f"repeats {name}; add a column 'name' to score a reference twice"
        elif key in cases and not are_one_reference(cases[key].reference, case.reference):
            problem = f"gives {name} another reference than an earlier row. All models need the same ones"
        else:
            problem = ""
        if problem:
            plan.fail(plan.models, "ambiguous", f"Row {number} of {manifest} {problem}.")
            continue
        for model, (start, path) in sources.items():
            predictions = cases.setdefault(key, case).predictions
            if path:
                predictions[model] = Path(start, path)
            else:
                plan.fail(
                    [model], "unpaired", f"Row {number} of {manifest} names no prediction from {model}."
                )
    plan.cases = list(cases.values())
    return plan


def _factors_in(rows: Sequence[_Row], reserved: Collection[str]) -> list[dict[str, str]]:
    """Return each row's cells in the columns that name no files. "Test" and "test" are one value."""
    names = [
        name
        for name in rows[0][1]
        if name not in reserved and not all(has_image_suffix(row[name]) for _, row in rows)
    ]
    spellings: dict[tuple[str, str], str] = {}
    return [
        {
            name: spellings.setdefault((name, folded(row[name]).rstrip(".")), row[name])
            for name in names
            if row[name]
        }
        for _, row in rows
    ]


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
