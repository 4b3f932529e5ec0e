"""Pair each run of each model with the references, in folders or by patterns."""

from __future__ import annotations

import functools
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from imgmetrics._compare.position_job import required_job
from imgmetrics._core.advice import option
from imgmetrics._core.errors import InputError
from imgmetrics._core.finding import Finding
from imgmetrics._core.text import some
from imgmetrics._evaluate.pairing.cases import MODEL_FIELD, Case, Plan, is_folder
from imgmetrics._evaluate.pairing.folders import (
    Listing,
    is_one_image,
    listing_of,
    tables_as_images,
)
from imgmetrics._evaluate.pairing.names import Matching, match_names
from imgmetrics._evaluate.pairing.patterns import (
    Match,
    fields_of,
    folders_without,
    is_pattern,
    listing_from,
    matches_of,
    wildcards_of,
)
from imgmetrics._evaluate.study import GROUP, MODEL, SUBFOLDER, Factors
from imgmetrics.loaders.medical.dicom_series import is_series


def pair_folders(plan: Plan, folder: Path, models: dict[str, Any], mask: Any) -> None:
    references, factors = _references_in(plan, folder)
    runs = [run for name, given in models.items() for run in _runs_in(plan, name, Path(given), references)]
    _check_runs(runs, folder, factors)
    plan.models = list(dict.fromkeys(run.model for run in runs))
    _check_unambiguous(plan, references, plan.models)
    masks = partners_in(plan, references, Path(mask), plan.models, "mask") if is_folder(mask) else None
    names = [
        name
        for name, paths in references.files.items()
        if len(paths) == 1 and (masks is None or name in masks)
    ]
    paired = []
    for run in runs:
        _check_unambiguous(plan, run.listing, [run.model])
        paired.append(_matched(plan, references, run.listing, run.where, [run.model]))
    cases: dict[object, Case] = {}
    elsewhere = _in_other_folds(runs, [set(matching.pairs) for matching in paired])
    for run, matching, others in zip(runs, paired, elsewhere, strict=True):
        files, plan.pairing[run.model] = run.listing.files, "ambiguous" if matching.rival else matching.rule
        wanted = Listing({name: paths for name, paths in references.files.items() if name not in others}, [])
        found = _found(plan, wanted, run.listing, matching, [run.model], f"prediction in {run.where}")
        for name in () if matching.rival else sorted(files.keys() - matching.pairs.values()):
            plan.fail([run.model], "unpaired", f"{files[name][0]} has no reference.")
        for name in (name for name in names if name not in others):
            own = Case(name, references.files[name][0], mask=masks[name] if masks else mask)
            case = cases.setdefault((name, frozenset(run.factors.items())), own)
            case.factors = factors[name] | run.factors
            if name in found:
                case.predictions[run.model] = found[name]
    plan.cases = list(cases.values())


def _in_other_folds(runs: Sequence[_Run], predicted: Sequence[set[str]]) -> list[set[str]]:
    """Return the references that each run need not predict, as it is one fold of a cross-validation.

    Folds are runs that differ in one factor, and of which no two have a reference in common.
    """
    others: list[set[str]] = [set() for _ in runs]
    for name in {name for run in runs for name in run.factors}:
        siblings: dict[object, list[int]] = {}
        for index, run in enumerate(runs):
            siblings.setdefault((run.model, frozenset((run.factors | {name: ""}).items())), []).append(index)
        for indices in siblings.values():
            whole = set().union(*(predicted[index] for index in indices))
            sizes = [len(predicted[index]) for index in indices]
            for index in indices if all(sizes) and sum(sizes) == len(whole) else ():
                others[index] |= whole - predicted[index]
    return others


def _check_runs(runs: Sequence[_Run], folder: Path, factors: Mapping[str, Factors]) -> None:
    """Refuse two runs of one name, and a field that should have paired the references' subfolders."""
    subfolders, seen = {own.get(GROUP) for own in factors.values()}, dict[object, _Run]()
    for run in runs:
        if (first := seen.setdefault((run.model, frozenset(run.factors.items())), run)) is not run:
            raise InputError(
                f"{first.where} and {run.where} are both called {run.model}. Name each, as in Ours=out/unet."
            )
        for name, value in run.factors.items():
            if value in subfolders and not any("/" in each for each in run.listing.files):
                raise InputError(
                    f"The {name} {value} is a subfolder of the references. To pair by it, give them as "
                    f"'{folder / f'{{{name}}}'}'."
                )


def _references_in(plan: Plan, folder: Path) -> tuple[Listing, dict[str, dict[str, str]]]:
    """List the references with their factors: the fields of a pattern, or else the subfolder as a group."""
    if MODEL in fields_of(folder):
        raise InputError(f"{folder} has the field {{model}}, but all models share their references.")
    if fields_of(folder):
        matches, order = _matches_in(plan, folder), wildcards_of(folder)
        listing = listing_from(matches, order)
        factors = {
            match.name(order): match.factors | _folder_as(SUBFOLDER, match.texts.get("*", ""))
            for match in matches
        }
        plan.wildcards = {name: {match.texts[name] for match in matches} for name in order}
    else:
        listing = _listed(plan, folder)
        factors = {name: _folder_as(GROUP, name) for name in listing.files}
        plan.wildcards = {"*0": set(listing.files)} if len(wildcards_of(folder)) < 2 else {}
    if not listing.files:
        raise InputError(f"There are no images in {folder}. Name the folder that holds the references.")
    return listing, factors


def _folder_as(factor: str, name: str) -> dict[str, str]:
    return {factor: folder} if (folder := name.rpartition("/")[0]) else {}


class _Run(NamedTuple):
    """A model's predictions of all references, under one value of each of its own factors."""

    model: str
    factors: dict[str, str]
    listing: Listing
    where: str


def _runs_in(plan: Plan, name: str, folder: Path, references: Listing) -> list[_Run]:
    """Split the predictions into runs, one for each value of the fields that the references lack."""
    if not fields_of(folder):
        return [_Run(name, {}, _listed(plan, folder), str(folder))]
    own = [each for each in fields_of(folder) if each not in plan.wildcards]
    found: dict[tuple[str, ...], list[Match]] = {}
    # A pattern such as work/{model} also fits the references, if they lie beside the models.
    known = {path.absolute() for paths in references.files.values() for path in paths}
    fitting = _matches_in(plan, folder, known)
    truths = {match.texts.get(MODEL) for match in fitting if match.path.absolute() in known} - {None}
    for match in (match for match in fitting if match.texts.get(MODEL) not in truths):
        found.setdefault(tuple(match.texts[each] for each in own), []).append(match)
    if not found:
        raise InputError(f"No image fits {folder}. A field stands for a part of one name, never for a slash.")
    runs = []
    for values, matches in found.items():
        factors = dict(zip(own, values, strict=True))
        where = str(folder)
        for each, value in factors.items():
            where = where.replace(f"{{{each}}}", value)
        model = name.replace(MODEL_FIELD, factors.pop(MODEL, MODEL_FIELD))
        runs.append(_Run(model, factors, listing_from(matches, list(plan.wildcards)), where))
    return runs


def _is_one(plan: Plan, path: Path) -> bool:
    if is_one_image(path):
        return True
    return required_job().is_folder_of_parts(path) if plan.is_for_doses else is_series(path)


def _matches_in(plan: Plan, pattern: Path, references: Collection[Path] = ()) -> list[Match]:
    matches, documents = matches_of(pattern, functools.partial(_is_one, plan), plan.wildcards)
    _note_documents(plan, pattern, documents)
    unused = folders_without(matches, pattern) if matches else []
    if empty := [
        each for each in unused if not any(path.is_relative_to(each.absolute()) for path in references)
    ]:
        message = (
            f"No image in {some(list(map(str, empty)))} fits {pattern}, so that is left out. If a run has "
            "failed, the means are of the others only."
        )
        plan.findings.append(Finding("folder-left-out", "warning", message))
    return matches


def _listed(plan: Plan, folder: Path, whole: Collection[str] = ()) -> Listing:
    """List a folder. Each subfolder named in `whole` is one item."""
    if is_pattern(folder):
        matches, documents = matches_of(folder, functools.partial(_is_one, plan), plan.wildcards)
        order = [*plan.wildcards, *wildcards_of(folder)]
        listing = listing_from(matches, order)._replace(documents=documents)
    else:
        listing = listing_of(
            folder, lambda path: path.relative_to(folder).as_posix() in whole or _is_one(plan, path)
        )
    if plan.is_for_doses and not listing.files:
        listing = tables_as_images(listing, folder)
    _note_documents(plan, folder, listing.documents)
    return listing


def _note_documents(plan: Plan, folder: Path, documents: Sequence[Path]) -> None:
    if documents:
        names = some([path.name for path in documents])
        plan.findings.append(
            Finding("not-images", "note", f"Passed over in {folder.name}, as not images: {names}.")
        )


def _check_unambiguous(plan: Plan, listing: Listing, models: Sequence[str]) -> None:
    for paths in listing.files.values():
        if len(paths) > 1:
            plan.fail(
                models, "ambiguous", f"{' and '.join(map(str, paths))} have one name. Keep one of them."
            )


def partners_in(
    plan: Plan, references: Listing, folder: Path, models: list[str], role: str
) -> dict[str, Path]:
    """Return each reference's file in another folder."""
    listing = _listed(plan, folder, references.files if role == "structures" else ())
    _check_unambiguous(plan, listing, models)
    matching = _matched(plan, references, listing, str(folder), models)
    return _found(plan, references, listing, matching, models, f"{role} in {folder}")


def _matched(plan: Plan, references: Listing, listing: Listing, folder: str, models: list[str]) -> Matching:
    matching = match_names(references.files, listing.files)
    if matching.rival:
        plan.fail(
            models,
            "ambiguous",
            f"The names in {folder} match the references in two ways: {matching.rule}, and {matching.rival}. "
            "Keep one set of files in the folder, or pass " + option("manifest") + ".",
        )
    return matching


def _found(
    plan: Plan, references: Listing, listing: Listing, matching: Matching, models: list[str], role: str
) -> dict[str, Path]:
    """Return each reference's file, and report the references that have none."""
    if matching.rival:
        return {}
    for name in (name for name in references.files if name not in matching.pairs):
        plan.fail(models, "unpaired", f"{references.files[name][0]} has no {role}.")
    files = listing.files
    return {name: files[other][0] for name, other in matching.pairs.items() if len(files[other]) == 1}
