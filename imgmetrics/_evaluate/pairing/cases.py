"""Decide which prediction of each model belongs to which reference."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from imgmetrics._compare.position_job import required_job
from imgmetrics._core.advice import option
from imgmetrics._core.errors import InputError
from imgmetrics._core.finding import Finding
from imgmetrics._core.text import counted, some
from imgmetrics._evaluate.pairing.folders import (
    Listing,
    is_one_image,
    listing_of,
    stem_of,
    tables_as_images,
)
from imgmetrics._evaluate.pairing.names import match_names
from imgmetrics._evaluate.pairing.patterns import (
    Match,
    fields_of,
    folders_without,
    is_pattern,
    listing_from,
    matches_of,
    wildcards_of,
    without_fields,
)
from imgmetrics._evaluate.study import GROUP, MODEL, Factors, Study, Trial
from imgmetrics._scoring.scores import Place
from imgmetrics.loaders.given_files import is_file
from imgmetrics.loaders.medical.dicom_series import is_series

SOLE_MODEL = "prediction"
MODEL_FIELD = f"{{{MODEL}}}"
FAILURES = "unpaired", "ambiguous", "not-scored"


@dataclass
class Case:
    """One reference, with each model's prediction of it."""

    name: str
    reference: Any
    predictions: dict[str, Any] = field(default_factory=dict)
    group: str | None = None
    mask: Any = None
    structures: Any = None
    plan: Any = None
    labels: Any = None
    is_alone: bool = False
    """Whether it is one array or file that stands for the whole data set, and so may be a stack."""
    factors: dict[str, str] = field(default_factory=dict)
    place: Place = field(default_factory=Place)
    has_own_subjects: bool = False
    """Whether each entry of a stack is a subject, as it is if there is no other reference."""

    def with_absolute_paths(self) -> Case:
        """Return the case for a process that works in another folder."""

        def absolute(given: Any) -> Any:
            if isinstance(given, Mapping):
                return {name: absolute(each) for name, each in given.items()}
            return Path(given).absolute() if is_path(given) else given

        roles = "reference", "predictions", "mask", "structures", "plan", "labels"
        return replace(self, **{role: absolute(getattr(self, role)) for role in roles})


@dataclass
class Plan:
    models: list[str]
    cases: list[Case] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    incomplete: set[str] = field(default_factory=set)
    """The models for which an error was found."""
    pairing: dict[str, str] = field(default_factory=dict)
    is_for_doses: bool = False
    study: Study = field(default_factory=Study)
    wildcards: dict[str, set[str]] = field(default_factory=dict)
    """The texts that each wildcard of the references stands for, in the order of their pattern."""

    def fail(self, models: Sequence[str], code: str, message: str) -> None:
        self.findings.append(Finding(code, "error", message))
        self.incomplete.update(models)


def apply_study(plan: Plan, study: Study) -> None:
    """Give each case its group, its subject, its repeat, and a name that tells it from the others."""
    first_names: dict[object, str] = {}
    trials, cases = [], []
    for case in plan.cases:
        given = case.reference
        reference = first_names.setdefault(
            os.path.realpath(given) if is_path(given) else id(given), case.name
        )
        for model in case.predictions or [""]:
            trials.append(Trial(model, case.name, reference, case.factors))
            cases.append(case)
    plan.study = study = study.with_factors(trials)
    places = study.places(trials)
    for case, place in zip(cases, places, strict=True):
        case.name, case.group, case.place = place.name, study.group_of(case.factors), place
        case.has_own_subjects = len(first_names) == 1 and not study.subject
    plan.findings += study.findings(trials)
    for model, message in () if plan.incomplete else list(study.missing(trials, places)):
        plan.fail([model], "unpaired", message)


def is_path(given: Any) -> bool:
    return isinstance(given, str | os.PathLike)


def is_folder(given: Any) -> bool:
    """Tell whether an input holds many images. A pattern does, and a folder of DICOM slices does not."""
    return is_path(given) and (is_pattern(given) or not (is_one_image(Path(given)) or is_series(Path(given))))


def models_of(references: Any, predictions: Any) -> dict[str, Any]:
    """Return the predictions by model. A folder is named by the shortest end of its path that is unique."""
    if isinstance(predictions, Mapping) and not (
        isinstance(references, Mapping) and references.keys() & predictions.keys()
    ):
        if not predictions:
            raise InputError("There are no predictions. Pass a folder, a list or an array for each model.")
        return {_template(str(name), each): each for name, each in predictions.items()}
    several = is_path(references) and isinstance(predictions, list | tuple)
    listed = list(predictions) if several else [predictions]
    if not listed or not all(map(is_path, listed)):
        return {SOLE_MODEL: predictions}
    named = list(map(_name_and_path, listed))
    nameless = [at for at, (name, path) in enumerate(named) if not name and MODEL in fields_of(path)]
    paths = [Path(os.path.normpath(without_fields(Path(path)).absolute())).parts for _, path in named]
    for depth in range(1, max(map(len, paths)) + 1):
        names = [
            MODEL_FIELD if nameless == [at] else _template(name or "/".join(paths[at][-depth:]), path)
            for at, (name, path) in enumerate(named)
        ]
        if len(set(names)) == len(names):
            return {name: path for name, (_, path) in zip(names, named, strict=True)}
    raise InputError("Two models have the same name or folder. Name each once, as in Ours=out/unet.")


def _template(name: str, given: Any) -> str:
    """Add a place for the model to the name of a pattern that holds several."""
    has_models = is_path(given) and MODEL in fields_of(given)
    return f"{name}/{MODEL_FIELD}" if has_models and MODEL_FIELD not in name else name


def _name_and_path(given: str | os.PathLike[str]) -> tuple[str, str | os.PathLike[str]]:
    """Split NAME=folder, unless the sign is a part of the path, as in sigma=25/out or seed={seed}."""
    found = re.fullmatch(r"([^=/\\{*]+)=([^{*].*)", given) if isinstance(given, str) else None
    if not found or Path(given).exists() or (is_pattern(given) and Path(Path(given).parts[0]).exists()):
        return "", given
    return found[1], Path(found[2]).expanduser()


def plan_of(references: Any, models: dict[str, Any], mask: Any, *, is_for_doses: bool) -> Plan:
    plan, sides = Plan(list(models), is_for_doses=is_for_doses), [references, *models.values()]
    for given in filter(is_path, sides):
        if not is_pattern(given):
            Path(given).stat()
    if all(map(is_folder, sides)):
        _pair_folders(plan, Path(references), models, mask)
    elif any(map(is_folder, [*sides, mask])):
        raise InputError("Some inputs are folders and some are not. Pass folders for all, or for none.")
    elif all(map(is_path, sides)):
        plan.cases.append(Case(stem_of(Path(references).name), references, models, mask=mask, is_alone=True))
    elif all(hasattr(given, "shape") or is_file(given) for given in sides):
        plan.cases.append(Case("", references, models, mask=mask, is_alone=True))
    else:
        _pair_collections(plan, references, models, mask)
    return plan


def add_regions(plan: Plan, mask: Any, structures: Any, treatment: Any, labels: Any) -> None:
    """Give each case its mask, structures, plan and labels, from those given by case or for all cases."""
    masks, own_structures = (
        _by_case(plan, mask, "mask") if _is_by_case(plan, mask) else {},
        _by_case(plan, structures, "structures"),
    )
    own_labels, plans = _by_case(plan, labels, "label map"), _by_case(plan, treatment, "plan")
    is_named = isinstance(labels, Mapping) and not _is_by_case(plan, labels)
    named = {name: _by_case(plan, each, f"mask {name}") for name, each in labels.items()} if is_named else {}
    for case in plan.cases:
        case.mask, case.labels = masks.get(case.name, case.mask), own_labels.get(case.name)
        if case.structures is None:  # a manifest may have named them
            case.structures = own_structures.get(case.name)
        case.plan = case.plan or plans.get(case.name)
        if named:
            case.labels = {name: own[case.name] for name, own in named.items() if case.name in own} or None


def _is_by_case(plan: Plan, given: Any) -> bool:
    if any(case.is_alone for case in plan.cases):
        return False
    if isinstance(given, Mapping):
        return bool(given) and set(map(str, given)) == {case.name for case in plan.cases}
    is_listed = isinstance(given, list | tuple) and len(given) == len(plan.cases)
    return is_listed and all(
        is_file(each) or isinstance(each, Mapping) or getattr(each, "shape", ()) for each in given
    )


def _by_case(plan: Plan, given: Any, role: str) -> Mapping[str, Any]:
    names = [case.name for case in plan.cases]
    is_own = role == "structures" and len(plan.cases) == 1 and plan.cases[0].is_alone
    if is_folder(given) and not is_own:
        references = Listing({name: [Path(name)] for name in names}, [])
        return _partners(plan, references, Path(given), plan.models, role)[0]
    if not _is_by_case(plan, given):
        return dict.fromkeys(names, given)
    return (
        {str(key): each for key, each in given.items()}
        if isinstance(given, Mapping)
        else dict(zip(names, given, strict=True))
    )


def _pair_folders(plan: Plan, folder: Path, models: dict[str, Any], mask: Any) -> None:
    references, factors = _references_in(plan, folder)
    runs = [run for name, given in models.items() for run in _runs_in(plan, name, Path(given))]
    _check_runs(runs, folder, factors)
    plan.models = list(dict.fromkeys(run.model for run in runs))
    _check_unambiguous(plan, references, plan.models)
    masks = _partners(plan, references, Path(mask), plan.models, "mask")[0] if is_folder(mask) else None
    names = [
        name
        for name, paths in references.files.items()
        if len(paths) == 1 and (masks is None or name in masks)
    ]
    cases: dict[object, Case] = {}
    for run in runs:
        _check_unambiguous(plan, run.listing, [run.model])
        found, plan.pairing[run.model] = _matched(
            plan, references, run.listing, run.where, [run.model], "prediction"
        )
        for name in names:
            own = Case(name, references.files[name][0], mask=masks[name] if masks else mask)
            case = cases.setdefault((name, frozenset(run.factors.items())), own)
            case.factors = factors[name] | run.factors
            if name in found:
                case.predictions[run.model] = found[name]
    plan.cases = list(cases.values())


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
        factors = {match.name(order): match.factors for match in matches}
        plan.wildcards = {name: {match.texts[name] for match in matches} for name in order}
    else:
        listing = _listed(plan, folder)
        factors = {
            name: {GROUP: group} if (group := name.rpartition("/")[0]) else {} for name in listing.files
        }
        plan.wildcards = {"*0": set(listing.files)} if len(wildcards_of(folder)) < 2 else {}
    if not listing.files:
        raise InputError(f"There are no images in {folder}. Name the folder that holds the references.")
    return listing, factors


class _Run(NamedTuple):
    """A model's predictions of all references, under one value of each of its own factors."""

    model: str
    factors: dict[str, str]
    listing: Listing
    where: str


def _runs_in(plan: Plan, name: str, folder: Path) -> list[_Run]:
    """Split the predictions into runs, one for each value of the fields that the references lack."""
    if not fields_of(folder):
        return [_Run(name, {}, _listed(plan, folder), str(folder))]
    own = [each for each in fields_of(folder) if each not in plan.wildcards]
    found: dict[tuple[str, ...], list[Match]] = {}
    for match in _matches_in(plan, folder):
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


def _matches_in(plan: Plan, pattern: Path) -> list[Match]:
    matches, documents = matches_of(pattern, functools.partial(_is_one, plan), plan.wildcards)
    _note_documents(plan, pattern, documents)
    if matches and (empty := folders_without(matches, pattern)):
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


def _partners(
    plan: Plan, references: Listing, folder: Path, models: list[str], role: str
) -> tuple[dict[str, Path], str]:
    """Return each reference's file in another folder, and the rule that found them."""
    listing = _listed(plan, folder, references.files if role == "structures" else ())
    _check_unambiguous(plan, listing, models)
    return _matched(plan, references, listing, str(folder), models, role)


def _matched(
    plan: Plan, references: Listing, listing: Listing, folder: str, models: list[str], role: str
) -> tuple[dict[str, Path], str]:
    files = listing.files
    matching = match_names(references.files, files)
    if matching.rival:
        message = (
            f"The names in {folder} match the references in two ways: {matching.rule}, and {matching.rival}."
        )
        plan.fail(
            models,
            "ambiguous",
            f"{message} Keep one set of files in the folder, or pass " + option("manifest") + ".",
        )
        return {}, "ambiguous"
    for name in (name for name in references.files if name not in matching.pairs):
        plan.fail(models, "unpaired", f"{references.files[name][0]} has no {role} in {folder}.")
    for name in sorted(files.keys() - matching.pairs.values()) if role == "prediction" else ():
        plan.fail(models, "unpaired", f"{files[name][0]} has no reference.")
    return {
        name: files[other][0] for name, other in matching.pairs.items() if len(files[other]) == 1
    }, matching.rule


def _pair_collections(plan: Plan, references: Any, models: dict[str, Any], mask: Any) -> None:
    """Pair mappings by their keys, and sequences by position."""
    by_key = _by_key(references, "references")
    stems = {key: stem_of(Path(given).name) for key, given in by_key.items() if is_path(given)}
    is_named = not isinstance(references, Mapping) and len(set(stems.values())) == len(by_key)
    cases = {key: Case(stems[key] if is_named else key, given, mask=mask) for key, given in by_key.items()}
    for model, predictions in models.items():
        others = _by_key(predictions, f"predictions of {model}")
        if not isinstance(references, Mapping) and len(others) != len(cases):
            raise InputError(
                f"There are {counted(len(cases), 'reference')} but {model} has {len(others)}. Lists pair by "
                "position, so pass one prediction for each reference, or pass folders."
            )
        if is_named:
            _check_order(stems, others)
        for key in sorted(cases.keys() ^ others.keys()):
            plan.fail(
                [model],
                "unpaired",
                f"{key} has no {'prediction from ' + model if key in cases else 'reference'}.",
            )
        for key in cases.keys() & others.keys():
            cases[key].predictions[model] = others[key]
        plan.pairing[model] = "the same key" if isinstance(references, Mapping) else "position"
    plan.cases = list(cases.values())


def _by_key(given: Any, role: str) -> dict[str, Any]:
    try:
        items = {
            str(key): item
            for key, item in (given.items() if isinstance(given, Mapping) else enumerate(given))
        }
    except TypeError:
        items = {}
    if not items or is_file(given):
        raise InputError(
            f"The {role} must be a folder, a stacked array, or a list or dict that holds images."
        )
    return items


def _check_order(stems: dict[str, str], predictions: dict[str, Any]) -> None:
    """Refuse two lists of files that were sorted differently, or of which each lacks another."""
    others = {key: stem_of(Path(given).name) for key, given in predictions.items() if is_path(given)}
    matching = match_names(list(stems.values()), set(others.values()))
    for key, stem in stems.items():
        if matching.pairs.get(stem, others.get(key)) != others.get(key) and not matching.rival:
            raise InputError(
                f"At position {key} the lists pair {stem} with {others.get(key)}, but its name belongs with "
                f"{matching.pairs[stem]}. Put the lists in one order, or pass folders or dicts."
            )
