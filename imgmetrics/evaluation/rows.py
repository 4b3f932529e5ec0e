"""Score cases into rows, holding only the images that are being scored."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, cast

from imgmetrics.core.arrays import type_name
from imgmetrics.core.errors import InputError
from imgmetrics.core.finding import Finding
from imgmetrics.core.stores import Progress
from imgmetrics.diagnosis.assessment import assess
from imgmetrics.dose.analysis import dose_pairs
from imgmetrics.engine.moments import Moments
from imgmetrics.engine.threads import default_threads, map_with_progress
from imgmetrics.evaluation.cases import Case, Plan, is_path
from imgmetrics.inputs.options import ScoringOptions
from imgmetrics.inputs.pair import Pair
from imgmetrics.inputs.prepare import Inputs, paired
from imgmetrics.inputs.shapes import check_labels
from imgmetrics.inputs.side import Side, open_side
from imgmetrics.loaders.formats import can_stream
from imgmetrics.metrics.catalog import METRICS
from imgmetrics.metrics.scoring import Values

_RECORDED = "preset", "scale", "channels", "crop", "nan", "data_range", "data_range_rule", "methods"


class Row(NamedTuple):
    """One image under one model. It is plain data, and holds no pixels."""

    name: str
    group: str | None
    values: Values
    moments: Moments
    conventions: dict[str, Any]
    findings: list[Finding]
    counts: dict[str, int]
    """What each score counted, where that weighs it in a pool."""


class Recipe(NamedTuple):
    """What to compute for each image."""

    keys: Sequence[str]
    is_chosen: bool
    predictors: Mapping[str, int]
    options: ScoringOptions

    @property
    def dose_keys(self) -> list[str]:
        return [key for key in self.keys if METRICS[key].needs == "doses"]

    def row(self, pair: Pair, model: str, name: str, group: str | None) -> Row:
        found = assess(
            pair, [METRICS[key] for key in self.keys], self.predictors.get(model), is_chosen=self.is_chosen
        )
        conventions = {key: found.conventions[key] for key in _RECORDED if key in found.conventions}
        conventions["reference_type"] = type_name(pair.reference.source.dtype)
        counts = {key: pair.summaries[key].samples for key in self.keys if METRICS[key].pools_by_samples}
        return Row(name, group, found.values, found.moments, conventions, found.findings, counts)


def named_pairs(
    case: Case, model: str, options: ScoringOptions, loaded: dict[str, Side], dose_keys: Sequence[str] = ()
) -> Iterator[tuple[str, Pair]]:
    """Give a case's pair, or each pair of its batch. `loaded` keeps what the models share."""
    check_labels(case.reference, case.predictions[model])
    for role, given in (("reference", case.reference), ("mask", case.mask)):
        if role not in loaded and given is not None:
            loaded[role] = open_side(given, role, options)
    reference, prediction = (
        open_side(loaded["reference"], "reference", options),
        open_side(case.predictions[model], "prediction", options),
    )
    inputs = Inputs(reference, prediction, loaded.get("mask"))
    pairs = (
        dose_pairs(inputs, case.reference, case.structures, dose_keys, options)
        if dose_keys
        else paired(inputs, options)
    )
    for index, pair in enumerate(pairs):
        yield f"{case.name}/{index}".removeprefix("/") if "batch_axis" in options else case.name, pair


def _score(recipe: Recipe, case: Case) -> dict[str, list[Row] | str]:
    """Give each model's rows, or why it has none."""
    outcomes: dict[str, list[Row] | str] = {}
    loaded: dict[str, Side] = {}
    for model in case.predictions:
        try:
            outcomes[model] = [
                recipe.row(pair, model, name, case.group)
                for name, pair in named_pairs(case, model, recipe.options, loaded, recipe.dose_keys)
            ]
        except (InputError, OSError) as error:
            outcomes[model] = (
                f"{error.filename}: {error.strerror}."
                if isinstance(error, OSError) and error.filename
                else str(error)
            )
    return outcomes


def _scored(
    cases: Sequence[Case], recipe: Recipe, progress: Progress | None
) -> list[dict[str, list[Row] | str]]:
    def scorer(*left_out: str, **options: Any) -> Callable[[Case], dict[str, list[Row] | str]]:
        given = {name: value for name, value in {**recipe.options, **options}.items() if name not in left_out}
        return functools.partial(_score, recipe._replace(options=cast(ScoringOptions, given)))

    client, threads = recipe.options.get("client"), recipe.options.get("threads") or default_threads()
    if client is not None and _are_tasks(cases, recipe, client):
        from imgmetrics.engine.cluster import map_on_cluster

        score = scorer("client", "mask", threads=1)  # a case has its own mask
        return map_on_cluster(score, [case.with_absolute_paths() for case in cases], client, progress)
    if len(cases) == 1:
        outcomes = scorer(progress=progress)(cases[0])
        if progress:
            progress(1, 1)
        return [outcomes]
    # Whole images are the better unit for threads, as their decoding runs in parallel too.
    return map_with_progress(scorer(threads=max(1, threads // max(1, len(cases)))), cases, threads, progress)


def _are_tasks(cases: Sequence[Case], recipe: Recipe, client: Any) -> bool:
    """Tell whether to send a cluster whole cases of files, or else the slabs of too few to keep it busy."""
    if not all(is_path(given) for case in cases for given in (case.reference, *case.predictions.values())):
        return False
    if recipe.dose_keys or len(cases) >= max(2, sum(client.nthreads().values())):
        return True
    with contextlib.suppress(InputError, OSError):  # which scoring the case will report
        return not all(can_stream(case.reference) for case in cases)
    return True


def score_plan(plan: Plan, recipe: Recipe, progress: Progress | None) -> dict[str, list[Row]]:
    """Score every case that can be scored, and add those that cannot to the plan's findings."""
    rows: dict[str, list[Row]] = {model: [] for model in plan.models}
    for case, outcomes in zip(plan.cases, _scored(plan.cases, recipe, progress), strict=True):
        for model, outcome in outcomes.items():
            if isinstance(outcome, str):
                plan.fail(
                    [model],
                    "not-scored",
                    outcome if not case.name or case.name in outcome else f"{case.name}: {outcome}",
                )
            else:
                rows[model] += outcome
    return rows
