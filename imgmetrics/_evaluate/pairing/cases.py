"""The plan of an evaluation: each reference, with its predictions and its place in the study."""

from __future__ import annotations

import hashlib
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from imgmetrics._core.finding import Finding
from imgmetrics._evaluate.pairing.folders import (
    is_one_image,
)
from imgmetrics._evaluate.pairing.patterns import (
    is_pattern,
)
from imgmetrics._evaluate.study import MODEL, Study, Trial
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
    for case, place in zip(cases, places, strict=True):
        case.name, case.group, case.place = place.name, study.group_of(case.factors), place
        case.has_own_subjects = len(first_names) == 1 and not study.subject
    plan.findings += study.findings(trials)
    for model, message in () if plan.incomplete else list(study.missing(trials, places)):
        plan.fail([model], "unpaired", message)


def _originals(cases: Sequence[Case], study: Study) -> list[Case]:
    """Return each case or, if each repeat has its own copy of the references, that of the first copy."""
    files = [case for case in cases if is_path(case.reference) and Path(case.reference).is_file()]
    seeds: dict[str, set[object]] = {}
    for case in files:
        own = frozenset(each for each in case.factors.items() if study.may_be_repeat(each[0]))
        seeds.setdefault(os.path.realpath(case.reference), set()).add(own)
    if any(len(own) > 1 for own in seeds.values()) or len(set().union(*seeds.values())) < 2:
        return list(cases)
    counts: Counter[object] = Counter()
    first: dict[object, Case] = {}
    originals = {}
    for case in files:
        with Path(case.reference).open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").digest()
        counts[key := (digest, frozenset(case.factors.items()))] += 1  # one run may have equal references
        others = frozenset(each for each in case.factors.items() if not study.may_be_repeat(each[0]))
        originals[id(case)] = first.setdefault((digest, others, counts[key]), case)
    return [originals.get(id(case), case) for case in cases]


def is_path(given: Any) -> bool:
    return isinstance(given, str | os.PathLike)


def is_folder(given: Any) -> bool:
    """Tell whether an input holds many images. A pattern does, and a folder of DICOM slices does not."""
    return is_path(given) and (is_pattern(given) or not (is_one_image(Path(given)) or is_series(Path(given))))
