"""Score cases into rows, holding only the images that are being scored."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, cast

from imgmetrics.core.arrays import type_name
from imgmetrics.core.errors import InputError
from imgmetrics.core.finding import Finding
from imgmetrics.diagnosis.assessment import assess
from imgmetrics.dose.analysis import dose_pairs
from imgmetrics.engine.moments import Moments
from imgmetrics.engine.threads import Progress, default_threads, map_with_progress
from imgmetrics.evaluation.cases import Case, Plan
from imgmetrics.inputs.options import ScoringOptions
from imgmetrics.inputs.pair import Pair
from imgmetrics.inputs.prepare import Inputs, paired
from imgmetrics.inputs.shapes import check_labels
from imgmetrics.inputs.side import Side, load_side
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
        conventions["reference_type"] = type_name(pair.reference.pixels.dtype)
        counts = {key: pair.summaries[key].samples for key in self.keys if METRICS[key].pools_by_samples}
        return Row(name, group, found.values, found.moments, conventions, found.findings, counts)


def named_pairs(
    case: Case, model: str, options: ScoringOptions, loaded: dict[str, Side], dose_keys: Sequence[str] = ()
) -> Iterator[tuple[str, Pair]]:
    """Give a case's pair, or each pair of its batch. `loaded` keeps what the models share."""
    check_labels(case.reference, case.predictions[model])
    for role, given in (("reference", case.reference), ("mask", case.mask)):
        if role not in loaded and given is not None:
            loaded[role] = load_side(given, role, options)
    reference, prediction = (
        load_side(loaded["reference"], "reference", options),
        load_side(case.predictions[model], "prediction", options),
    )
    inputs = Inputs(reference, prediction, loaded.get("mask"))
    pairs = (
        dose_pairs(inputs, case.reference, case.structures, dose_keys, options)
        if dose_keys
        else paired(inputs, options)
    )
    for index, pair in enumerate(pairs):
        yield f"{case.name}/{index}".removeprefix("/") if "batch_axis" in options else case.name, pair


def score_plan(plan: Plan, recipe: Recipe, progress: Progress | None) -> dict[str, list[Row]]:
    """Score every case that can be scored, and add those that cannot to the plan's findings."""
    threads = recipe.options.get("threads") or default_threads()
    # Whole images are the better unit for threads, as their decoding runs in parallel too.
    options = cast(ScoringOptions, {**recipe.options, "threads": max(1, threads // max(1, len(plan.cases)))})

    def score(case: Case) -> dict[str, list[Row] | str]:
        outcomes: dict[str, list[Row] | str] = {}
        loaded: dict[str, Side] = {}
        for model in case.predictions:
            try:
                outcomes[model] = [
                    recipe.row(pair, model, name, case.group)
                    for name, pair in named_pairs(case, model, options, loaded, recipe.dose_keys)
                ]
            except (InputError, OSError) as error:
                outcomes[model] = (
                    f"{error.filename}: {error.strerror}." if isinstance(error, OSError) else str(error)
                )
        return outcomes

    rows: dict[str, list[Row]] = {model: [] for model in plan.models}
    for case, outcomes in zip(
        plan.cases, map_with_progress(score, plan.cases, threads, progress), strict=True
    ):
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
