"""The plan of an evaluation: each reference, with its predictions and its place in the study."""

from __future__ import annotations

import filecmp
import hashlib
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from imgmetrics._core.errors import InputError
from imgmetrics._core.finding import Finding
from imgmetrics._core.text import folded
from imgmetrics._evaluate.pairing.folders import (
    is_one_image,
)
from imgmetrics._evaluate.pairing.patterns import (
    is_pattern,
)
from imgmetrics._evaluate.study import MODEL, REPEATS, Study, Trial
from imgmetrics._scoring.scores import Place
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
    for case, original in zip(plan.cases, _originals(plan.cases, study), strict=True):
        case.name, given = original.name, original.reference
        reference = first_names.setdefault(
            os.path.realpath(given) if is_path(given) else id(given), case.name
        )
        for model in case.predictions or [""]:
            trials.append(Trial(model, case.name, reference, case.factors))
            cases.append(case)
    plan.study = study = study.with_factors(trials)
    places = study.places(trials)
    references: dict[str, Any] = {}
    for case, place in zip(cases, places, strict=True):
        first = references.setdefault(place.name, case.reference)
        if first is not case.reference and not are_one_reference(first, case.reference):
            raise InputError(
                f"{first} and {case.reference} are both the reference of {place.name}, but differ. "
                "All models need the same references."
            )
        case.name, case.group, case.place = place.name, study.group_of(case.factors), place
        case.has_own_subjects = len(first_names) == 1 and not study.subject
    plan.findings += study.findings(trials)
    for model, message in () if plan.incomplete else list(study.missing(trials, places)):
        plan.fail([model], "unpaired", message)


def _originals(cases: Sequence[Case], study: Study) -> list[Case]:
    """Return each case or, if each run has its own copy of the references, that of the first copy."""
    files = [case for case in cases if is_path(case.reference) and Path(case.reference).is_file()]
    names = dict.fromkeys(name for case in files for name in case.factors)
    copying = {name for name in names if study.may_copy_references(name) and _has_copies(name, files)}
    counts: Counter[object] = Counter()
    first: dict[object, Case] = {}
    originals = {}
    for case in files if copying else ():
        with Path(case.reference).open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").digest()
        counts[key := (digest, frozenset(case.factors.items()))] += 1  # one run may have equal references
        others = frozenset(each for each in case.factors.items() if each[0] not in copying)
        originals[id(case)] = first.setdefault((digest, others, counts[key]), case)
    return [originals.get(id(case), case) for case in cases]


def _has_copies(factor: str, cases: Sequence[Case]) -> bool:
    """Tell whether the first two values of a factor have separate references with the same bytes."""
    by_value: dict[str | None, dict[str, None]] = {}
    for case in cases:
        by_value.setdefault(case.factors.get(factor), {})[os.path.realpath(case.reference)] = None
    first, second, *_ = *map(sorted, by_value.values()), []
    pairs = zip(first, second, strict=False)
    if len(first) != len(second) or not all(a != b and are_one_reference(a, b) for a, b in pairs):
        return False
    # One test pattern may serve for every image, and is then no copy of a set.
    return folded(factor) in REPEATS or not are_one_reference(first[0], first[-1])


def are_one_reference(first: Any, second: Any) -> bool:
    """Tell whether two inputs are one object, one file, or files with the same bytes."""
    if not (is_path(first) and is_path(second)):
        return first is second
    are_files = Path(first).is_file() and Path(second).is_file()
    return os.path.realpath(first) == os.path.realpath(second) or (
        are_files and filecmp.cmp(first, second, shallow=False)
    )


def is_path(given: Any) -> bool:
    return isinstance(given, str | os.PathLike)


def is_folder(given: Any) -> bool:
    """Tell whether an input holds many images. A pattern does, and a folder of DICOM slices does not."""
    return is_path(given) and (is_pattern(given) or not (is_one_image(Path(given)) or is_series(Path(given))))
