"""Pair files as a table says."""

import os
from pathlib import Path
from typing import Any

from imgmetrics.core.errors import InputError
from imgmetrics.core.text import choices, folded
from imgmetrics.evaluation.cases import Case, Plan, is_folder
from imgmetrics.evaluation.folders import stem_of
from imgmetrics.loaders.tables import read_grids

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
    if not all(map(is_folder, [folder, *models.values()])):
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
    for number, row in rows:
        name = row.get("name") or stem_of(row["reference"])
        if name in cases or not row["reference"]:
            problem = (
                f"repeats {name}; add a column 'name' to score a reference twice"
                if name in cases
                else "names no reference"
            )
            plan.fail(plan.models, "ambiguous", f"Row {number} of {manifest} {problem}.")
            continue
        typed = row.get(_title(group_by or "group"))
        group = spellings.setdefault(folded(typed).rstrip("."), typed) if typed else None
        case = cases[name] = Case(
            name,
            Path(folder, row["reference"]),
            group=group,
            mask=masks / row["mask"] if row.get("mask") else mask,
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


def _rows(manifest: str | os.PathLike[str]) -> list[tuple[int, dict[str, str]]]:
    for grid in read_grids(manifest, lambda cell: _title(cell) in _SYNONYMS.values()).values():
        titles = [list(map(_title, cells)) for cells in grid[:50]]
        start = next(
            (
                index
                for index, header in enumerate(titles)
                if "reference" in header and sum(map(bool, header)) > 1
            ),
            None,
        )
        if start is None:
            continue
        rows = []
        for number, cells in enumerate(grid[start + 1 :], start + 2):
            texts = ["" if cell is None else str(cell).strip().replace("\\", "/") for cell in cells]
            if (
                any(texts)
                and not texts[0].startswith(("#", "```"))
                and list(map(_title, cells)) != titles[start]
            ):
                padded = zip(titles[start], texts + [""] * len(titles[start]), strict=False)
                rows.append((number, {title: text for title, text in padded if title}))
        if rows:
            return rows
    raise InputError(f"{manifest} needs a header with 'reference' and 'prediction', and a row for each pair.")
