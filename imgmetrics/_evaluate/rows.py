"""Score cases into rows, holding only the images that are being scored."""

from __future__ import annotations

import contextlib
import functools
import itertools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from imgmetrics._compare.assessment import assess
from imgmetrics._compare.config import ScoringConfig
from imgmetrics._compare.doubts import with_window_shares
from imgmetrics._core.advice import for_one_of, option
from imgmetrics._core.arrays import type_name
from imgmetrics._core.axes import UNNAMED
from imgmetrics._core.errors import InputError, reason_of
from imgmetrics._core.image import Image
from imgmetrics._core.sources import Sources
from imgmetrics._core.stores import Progress
from imgmetrics._engine.moments.sums import Moments
from imgmetrics._engine.reduce import moments_of
from imgmetrics._engine.threads import default_threads, map_with_progress
from imgmetrics._evaluate.pairing.cases import Case, Plan, is_path
from imgmetrics._inputs.axes import COLOUR_LENGTHS, shape_and_axes
from imgmetrics._inputs.counting import with_moments
from imgmetrics._inputs.opening import Inputs, open_image, open_labels
from imgmetrics._inputs.pair import Pair
from imgmetrics._inputs.survey import Survey
from imgmetrics._scoring.scores import Place, Row
from imgmetrics.loaders.formats import can_stream
from imgmetrics.loaders.given_files import is_file

Configs = Mapping[str, ScoringConfig]
"""The configuration of each model. They differ only in the number of predictors."""

DECIDING_CONVENTIONS = (
    *("preset", "scale", "prediction_range", "channels", "crop", "modcrop", "background", "nan", "clip"),
    *("quantize", "magnitude", "orientation", "data_range", "black", "methods", "unit", "reference_type"),
)
"""Scores can be compared only if these agree."""
_RECORDED = *DECIDING_CONVENTIONS, "data_range_rule", "computed_on", "length_units"


def rows_in(
    pair: Pair,
    config: ScoringConfig,
    name_of: Callable[[], str],
    group: str | None = None,
    conventions: Mapping[str, Any] | None = None,
) -> list[Row]:
    """Return a row for each image. Any `conventions` that are given replace those of the pair."""
    rows, shared, kept = [], None, {}
    pair, pooling = with_moments(pair), {metric.key for metric in config.metrics if metric.pools}
    for row in with_window_shares(assess(pair, config), pair, config.metrics):
        if row.conventions is not shared:
            shared = row.conventions
            kept = recorded_conventions({**shared, **(conventions or {})}, pair)
        moments = _moments_with_uncovered(row.moments, pair)
        row = _with_states_of(pooling, row)
        rows.append(row._replace(moments=moments, conventions=kept, name=name_of(), group=group))
    return rows


def recorded_conventions(conventions: Mapping[str, Any], pair: Pair) -> dict[str, Any]:
    """Keep the conventions that a data set records, and add the reference's type if they lack it."""
    known = {"reference_type": type_name(pair.reference.dtype), **conventions}
    return {key: known[key] for key in _RECORDED if key in known}


def _with_states_of(keys: set[str], row: Row) -> Row:
    """Keep only the states of these metrics. The others may be large, and are not needed again."""
    if keys.issuperset(row.states) and not row.per_label:
        return row
    return row._replace(
        states={key: state for key, state in row.states.items() if key in keys},
        per_label={label: _with_states_of(keys, part) for label, part in row.per_label.items()},
    )


def _moments_with_uncovered(moments: Moments, pair: Pair) -> Moments:
    """Count the voxels outside the prediction's grid as left out, just as its NaNs are."""
    if not (pair.doses and pair.doses.uncovered):
        return moments
    reference = pair.sources.reference
    offered = moments_of(Sources(reference, reference, pair.doses.mask), pair.threads).samples
    return moments._replace(unmatched=max(moments.unmatched, offered - moments.samples))


class CasePairs:
    """A case's pair under one model, or the pairs of its batch."""

    def __init__(self, case: Case, model: str, config: ScoringConfig, loaded: dict[str, Any]) -> None:
        """Open the case. `loaded` keeps the images that all models share, so that each is read once."""
        for role, given in (("reference", case.reference), ("mask", case.mask)):
            if role not in loaded and given is not None:
                loaded[role] = open_image(
                    given if role == "mask" else config.one_image(given, role), role, config.options
                )
        if "labels" not in loaded:
            loaded["labels"] = open_labels(case.labels, config.options)
        prediction = open_image(
            config.one_image(case.predictions[model], "prediction"), "prediction", config.options
        )
        if own := {
            name: value for name in ("structures", "plan") if (value := getattr(case, name)) is not None
        }:
            config = config.with_options(**own)
        if len(case.predictions) > 1 and any(metric.reads == "planes" for metric in config.metrics):
            config = config.with_options(memo=loaded.setdefault("memo", {}))
        if case.is_alone:
            config = with_stack_axis(
                config,
                loaded["reference"],
                is_file=all(map(is_file, [case.reference, *case.predictions.values()])),
            )
        inputs = Inputs(loaded["reference"], prediction, loaded.get("mask"), loaded["labels"])
        self._case, self._config = case, config
        self.pairs = config.pairs(inputs, case.reference)

    def names(self) -> Iterator[str]:
        if self.pairs.batch_axis is None:
            return iter([self._case.name])
        return (f"{self._case.name}/{index}".removeprefix("/") for index in itertools.count())

    def rows(self, survey: Survey) -> list[Row]:
        case, name_of = self._case, self.names().__next__
        rows = (
            row
            for pair in self.pairs.batches(survey)
            for row in rows_in(pair, self._config, name_of, case.group)
        )
        if self.pairs.batch_axis is None:
            return [row._replace(place=case.place) for row in rows]
        return [row._replace(place=_place_of_entry(case, index)) for index, row in enumerate(rows)]


def _place_of_entry(case: Case, index: int) -> Place:
    image, picture = (f"{name}/{index}".removeprefix("/") for name in (case.place.image, case.place.picture))
    return case.place._replace(
        image=image, picture=picture, subject=image if case.has_own_subjects else case.place.subject
    )


class _Outcome(NamedTuple):
    """The result of scoring one case under one model."""

    survey: Survey
    rows: Sequence[Row] = ()
    refusal: str = ""


def _score(configs: Configs, surveys: Mapping[str, Survey], case: Case) -> dict[str, _Outcome]:
    """Score a case by each model's survey of the data set or, if there is none yet, by its own."""
    outcomes: dict[str, _Outcome] = {}
    loaded: dict[str, Any] = {}
    for model in case.predictions:
        own = Survey()
        try:
            pairs = CasePairs(case, model, configs[model], loaded)
            own = pairs.pairs.survey
            outcomes[model] = _Outcome(own, pairs.rows(surveys.get(model, own)))
        except (InputError, OSError) as error:
            outcomes[model] = _Outcome(own, refusal=reason_of(error))
    return outcomes


def _score_cases(
    cases: Sequence[Case], configs: Configs, surveys: Mapping[str, Survey], progress: Progress | None
) -> list[dict[str, _Outcome]]:
    def scorer(**options: Any) -> Callable[[Case], dict[str, _Outcome]]:
        changed = {model: config.with_options(**options) for model, config in configs.items()}
        return functools.partial(_score, changed, surveys)

    config = next(iter(configs.values()))
    client, threads = config.options.client, config.options.threads or default_threads()
    if client is not None and _are_tasks(cases, config, client):
        from imgmetrics._engine.cluster import map_on_cluster

        score = scorer(client=None, mask=None, threads=1)  # a case has its own mask
        return map_on_cluster(score, [case.with_absolute_paths() for case in cases], client, progress)
    if len(cases) == 1:
        outcomes = scorer(progress=progress)(cases[0])
        if progress:
            progress(1, 1)
        return [outcomes]
    # Whole images are the better unit for threads, as their decoding runs in parallel too.
    return map_with_progress(
        scorer(threads=max(1, threads // max(1, len(cases)))), cases, threads, progress, may_hold_lock=True
    )


def _are_tasks(cases: Sequence[Case], config: ScoringConfig, client: Any) -> bool:
    """Tell whether each case should be one task on the cluster.

    If there are too few cases to keep the workers busy, and their files stream, slabs are sent instead.
    """
    if not all(is_path(given) for case in cases for given in (case.reference, *case.predictions.values())):
        return False
    if config.needs_geometry or len(cases) >= max(2, sum(client.nthreads().values())):
        return True
    with contextlib.suppress(InputError, OSError):  # scoring the case reports this later
        return not all(can_stream(case.reference) for case in cases)
    return True


def _surveys_of(models: Sequence[str], outcomes: Sequence[Mapping[str, _Outcome]]) -> dict[str, Survey]:
    """Return each model's survey. All share the references' range, but each has its own scale."""
    surveys = {
        model: functools.reduce(
            Survey.merge, (each[model].survey for each in outcomes if model in each), Survey()
        )
        for model in models
    }
    extents = functools.reduce(Survey.merge, surveys.values()).extents
    return {model: survey._replace(extents=extents) for model, survey in surveys.items()}


def _check_range(survey: Survey, config: ScoringConfig) -> None:
    """Refuse a data set that lacks a data range, with one error for all its images."""
    if config.insists_on_range or (config.needs_range and config.options.data_range is not None):
        for data_range in survey.ranges(config.options).values():
            data_range.required()


def score_plan(
    plan: Plan, configs: Configs, progress: Progress | None
) -> tuple[dict[str, list[Row]], dict[str, Survey]]:
    """Score every case that can be scored, and add those that cannot to the plan's findings.

    Each case is first scored as if alone, so that most are read only once. Those that the whole data set
    reads in another way, such as a dark image, are scored again.
    """
    config = configs[plan.models[0]]
    outcomes = _score_cases(plan.cases, configs, {}, progress)
    surveys = _surveys_of(plan.models, outcomes)
    _check_range(surveys[plan.models[0]], config)
    overruled = {}
    for index, (case, found) in enumerate(zip(plan.cases, outcomes, strict=True)):
        models = [
            model for model in found if found[model].survey.is_overruled_by(surveys[model], config.options)
        ]
        if models:
            overruled[index] = replace(case, predictions={model: case.predictions[model] for model in models})
    if overruled:
        for index, again in zip(
            overruled, _score_cases(list(overruled.values()), configs, surveys, None), strict=True
        ):
            outcomes[index] |= again
    rows: dict[str, list[Row]] = {model: [] for model in plan.models}
    for case, found in zip(plan.cases, outcomes, strict=True):
        for model, (_, own_rows, refusal) in found.items():
            rows[model] += own_rows
            if refusal:
                is_shared = any(reading.reason in refusal for reading in surveys[model].readings.values())
                is_named = is_shared or _names_file(refusal, case.name)
                message = for_one_of(len(plan.cases), refusal if is_named else f"{case.name}: " + refusal)
                # A fault that all models have, such as one in the reference, is listed once.
                is_common = sum(other.refusal == refusal for other in found.values()) == len(plan.models)
                plan.fail([model], "not-scored", message if is_common else f"{model}: " + message)
    return rows, surveys


def _names_file(message: str, name: str) -> bool:
    """Tell whether a name stands in a path. A short name also occurs inside words and numbers."""
    return bool(re.search(rf"[/\\]{re.escape(name)}\b|\b{re.escape(name)}\.[A-Za-z]", message))


def with_stack_axis(config: ScoringConfig, reference: Image, *, is_file: bool) -> ScoringConfig:
    """Take an array's first axis as the images. Refuse an array or a file that could also be one image."""
    options, axes, shape = config.options, reference.axes, reference.shape
    if options.names_batch or "N" in axes:
        return config
    is_picture = reference.is_bare and len(shape) == 3 and shape[-1] in COLOUR_LENGTHS and axes[-1] == UNNAMED
    is_described = options.axes is not None or options.channel_axis != "auto"
    one_image: str
    if is_file:
        if (
            not reference.is_bare
            or axes[0] != UNNAMED
            or len(shape) < 3
            or is_picture
            or is_described
            or config.needs_geometry
        ):
            return config
        one_image = option(
            "axes", "TZYX"[-len(shape) :] if shape[-1] not in COLOUR_LENGTHS else "TZYXC"[-len(shape) :]
        )
    elif axes[0] in "YXC" or (is_picture and not is_described and shape[1] > 2 * shape[2]):
        one_image = "each side in a list"
    else:
        return config.with_options(batch_axis=0)
    raise InputError(
        f"{reference.name} is {shape_and_axes(reference)}, and could be a stack of images or one image. For "
        "a stack, pass "
        + option("batch_axis", axes.index("T") if "T" in axes else 0)
        + ". For one image, pass "
        + one_image
        + "."
    )
