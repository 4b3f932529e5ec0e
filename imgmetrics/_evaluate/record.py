"""The plain record of an evaluation, which every view reads."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from imgmetrics._core.advice import option
from imgmetrics._core.dose_units import GRAYS, unit_named
from imgmetrics._core.elementwise import ratio
from imgmetrics._core.errors import InputError
from imgmetrics._core.finding import Finding, gathered
from imgmetrics._core.metric import AnyMetric, MetricInfo
from imgmetrics._core.text import number, percentage, some
from imgmetrics._evaluate.coverage import coverage_findings, with_coverage
from imgmetrics._evaluate.dvh_errors import DvhError, dvh_errors_of
from imgmetrics._evaluate.models import (
    contenders,
    differences_of,
    lead_of,
    ranked,
    ranking_figures,
    why_no_lead,
    winners,
    with_shared_blanks,
)
from imgmetrics._evaluate.pairing.cases import Plan
from imgmetrics._evaluate.rows import Configs
from imgmetrics._evaluate.significance import Difference
from imgmetrics._evaluate.study import group_in_words, group_order
from imgmetrics._evaluate.summary import CONFIDENCE, RESAMPLES, SEED, Summary, summary_of
from imgmetrics._scoring.lengths import with_length_units
from imgmetrics._scoring.limits import Limit
from imgmetrics._scoring.scores import Row

_HEADLINE = "psnr", "ssim", "rmse", "nrmse_euclidean", "mae"
_HEADLINE_WITHOUT_RANGE = "rmse", "mse", "nrmse_euclidean", "nrmse_min_max", "nrmse_mean", "mae"
_MUST_AGREE = {"scale": "scale", "data_range": "data range", "reference_type": "type", "methods": "window"}
_TRAINING, _HELD_OUT = ("train", "training"), ("test", "testing", "val", "valid", "validation")
_LARGEST_GAP, _MOST_SETS, _MOST_STEPS = 0.2, 12, 200


@dataclass(frozen=True, repr=False)
class Record:
    models: dict[str, Summary]
    """Best first, if a metric can rank them. Any that are not ranked come last."""
    headline: list[str]
    """The keys that tables show, first the one that ranks."""
    metric_info: dict[str, MetricInfo]
    differences: list[Difference]
    gaps: dict[str, dict[str, float]]
    """For each model and held-out group: its mean RMSE over that of the training group, minus 1."""
    conventions: dict[str, Any]
    findings: list[Finding]
    rows: dict[str, list[Row]]
    dvh_errors: list[DvhError]
    group_differences: dict[str, list[Difference]]
    """As `differences`, within each group. It has every group if they are few enough to be data sets."""

    def rows_by_model(self, name: str) -> dict[str, Row]:
        """Return the row of one picture under each model that has it, with the best model first.

        A model that lacks the repeat in `name` gives its first one.
        """
        rows = self._rows_of_pictures.get(name, {})
        return {
            model: next((row for row in own if row.name == name), own[0])
            for model in self.models
            if (own := rows.get(model))
        }

    def names_by_model(self, name: str) -> dict[str, str]:
        return {model: row.name for model, row in self.rows_by_model(name).items()}

    @functools.cached_property
    def _rows_of_pictures(self) -> dict[str, dict[str, list[Row]]]:
        """Each picture's rows by model, under its own name, that of each row, and that of its reference."""
        found: dict[str, dict[str, list[Row]]] = {}
        for model, rows in self.rows.items():
            for row in rows:
                found[row.name] = found.setdefault(row.picture, {})
                found[row.name].setdefault(model, []).append(row)
        for row in itertools.chain(*self.rows.values()):  # a bare name stands for its first picture
            found.setdefault(row.place.image or row.name, found[row.name])
        return found


def record_of(
    rows: dict[str, list[Row]], configs: Configs, plan: Plan, *, has_own_ranges: bool = False
) -> Record:
    config, everything = configs[plan.models[0]], [row for found in rows.values() for row in found]
    metrics = {metric.key: metric for metric in config.metrics}
    infos = with_length_units(config.infos, everything)
    _check_one_unit(everything)
    if config.is_chosen:
        headline = sorted(metrics, key=lambda key: metrics[key].better is None)
    else:
        usual = _HEADLINE if all("psnr" in row.values for row in everything) else _HEADLINE_WITHOUT_RANGE
        headline = [*usual, *({"adjusted_r2"} & metrics.keys())]
    models, ranked_by = _judged_summaries(rows, configs, plan, metrics[headline[0]])
    lead = lead_of(models, [infos[key] for key in headline])
    if lead and lead.key != headline[0]:
        # The summaries show that another metric ranks. Make them again, as it picks the worst images.
        headline.sort(key=lambda key: key != lead.key)
        models, ranked_by = _judged_summaries(rows, configs, plan, metrics[lead.key])
    shown, sets = [infos[key] for key in headline], sets_of(models)
    models = ranked(models, shown)
    distinct = list({id(row.conventions): row.conventions for row in everything}.values())
    conventions = {
        key: _shared(each.get(key) for each in distinct) for key in (distinct[0] if distinct else ())
    }
    conventions |= {
        "pairing": plan.pairing,
        "group_by": list(plan.study.group_by),
        "subject": " and ".join(plan.study.subject) or None,
        "repeat": " or ".join(sorted({row.place.repeat.partition("=")[0] for row in everything} - {""}))
        or None,
        "ranked_by": ranked_by,
        "predictors": {
            model: each.options.others["predictors"]
            for model, each in configs.items()
            if "predictors" in each.options.others
        },
        "masked": any(case.mask is not None for case in plan.cases) or config.options.mask is not None,
        "interval": f"{CONFIDENCE}% percentile bootstrap of the mean over subjects, widened by Student's "
        f"factor; {RESAMPLES} resamples, seed {SEED}",
    }
    gaps = {model: gap for model, found in rows.items() if models[model].mean and (gap := _gaps(found))}
    findings = [
        *plan.findings,
        *_differing(conventions, has_own_ranges or config.options.data_range is not None),
        *_gap_findings(gaps),
        *(
            finding.with_prefix(name and f"In {group_in_words(name, plan.study.group_by)}: ")
            for name, members in (sets or {"": models}).items()
            for finding in (
                *coverage_findings(members, shown),
                *_no_lead(members, shown),
                *_disagreement(members, shown),
            )
        ),
    ]
    for model, found in rows.items():
        own = [
            *_official_dvh_score(models[model]),
            *_infinite(found, infos),
            *gathered({row.name: row.findings for row in found}),
        ]
        findings += [
            each.with_prefix(f"{model}: ") if len(rows) > 1 and not each.is_about_all else each
            for each in own
        ]
    findings = list(dict.fromkeys(findings))
    return Record(
        models,
        headline,
        infos,
        differences_of(models, shown, rows),
        gaps,
        conventions,
        findings,
        rows,
        dvh_errors_of({model: rows[model] for model in models if models[model].mean}, models),
        {
            name: differences_of(ranked(members, shown), shown, _rows_of(members, rows))
            for name, members in sets.items()
        },
    )


def _judged_summaries(
    rows: Mapping[str, Sequence[Row]], configs: Configs, plan: Plan, first: AnyMetric
) -> tuple[dict[str, Summary], dict[str, str]]:
    """Return each model's summary, and the rules of the metrics that are not ranked by their plain mean."""
    models = {
        model: Summary({row.name: row.values for row in found})
        if model in plan.incomplete
        else summary_of(found, configs[model].metrics, first)
        for model, found in rows.items()
    }
    models, infos = with_coverage(models, rows, first.key), configs[plan.models[0]].infos
    rules = _judge(models, rows, infos)
    for name, members in sets_of(models).items():
        own_rows = _rows_of(members, rows)
        rules |= {f"{key} in {name}": rule for key, rule in _judge(members, own_rows, infos).items()}
    return models, rules


def _rows_of(parts: Mapping[str, Summary], rows: Mapping[str, Sequence[Row]]) -> dict[str, list[Row]]:
    return {model: [row for row in rows[model] if row.name in part.images] for model, part in parts.items()}


def _check_one_unit(rows: Sequence[Row]) -> None:
    """Refuse to average doses that state different units."""
    names = {unit_named(unit): row.name for row in rows if (unit := row.conventions.get("unit"))}
    if len(names) > 1:
        examples = " and ".join(f"{unit} in {name}" for unit, name in names.items())
        remedy = (
            "Pass " + option("dose_unit", "Gy") if names.keys() <= GRAYS.keys() else "Evaluate them apart"
        )
        raise InputError(
            f"The doses have different units, such as {examples}, and so no mean. " + remedy + "."
        )


def sets_of(models: Mapping[str, Summary]) -> dict[str, dict[str, Summary]]:
    """Return the models' summaries by group, if the groups are data sets or the steps of a sweep."""
    whole = {model: summary for model, summary in models.items() if summary.mean}
    first = next(iter(whole.values()), Summary({}))
    subjects = sum(group.subject_count for group in first.groups.values())
    is_sweep = subjects > first.subject_count  # the groups share their subjects
    are_subjects = len(first.groups) == subjects < first.image_count and not is_sweep
    if are_subjects or not 1 < len(first.groups) <= (_MOST_STEPS if is_sweep else _MOST_SETS):
        return {}
    return {
        name: {model: summary.groups[name] for model, summary in whole.items()}
        for name in sorted(first.groups, key=group_order)
    }


def _judge(
    summaries: Mapping[str, Summary], rows: Mapping[str, Sequence[Row]], infos: Mapping[str, MetricInfo]
) -> dict[str, str]:
    """Fill in each model's `judged`. Return the rule for each metric that is not ranked by its plain mean."""
    whole = {
        model: own
        for model, own in with_shared_blanks(rows).items()
        if model in summaries and summaries[model].mean
    }
    rules, deciding = {}, contenders(summaries) or whole
    for key in summaries[next(iter(whole))].mean if whole else ():
        for model, figure in ranking_figures(whole, infos[key], deciding).items():
            summaries[model].judged[key] = figure.value if figure.rule else summaries[model].mean[key]
            if model in deciding and figure.rule and (figure.is_pooled or key not in rules):
                rules[key] = figure.rule
    return rules


def _shared(values: Iterable[object]) -> object:
    """Return the one value on which the images agree, or else the list of those that occur."""
    distinct = list({repr(value): value for value in values}.values())
    return distinct[0] if len(distinct) == 1 else distinct


def _differing(conventions: Mapping[str, Any], is_range_given: bool) -> Iterator[Finding]:
    differing = [words for key, words in _MUST_AGREE.items() if isinstance(conventions.get(key), list)]
    if differing:
        was_asked = differing == ["data range"] and is_range_given
        message = f"The images differ in their {' and '.join(differing)}."
        if "data range" in differing:
            message += (
                " A pooled PSNR needs one range for all: pass a number as " + option("data_range") + "."
            )
        yield Finding("conventions-differ", "note" if was_asked else "warning", message)


def _official_dvh_score(summary: Summary) -> Iterator[Finding]:
    if "dvh_score" in summary.pooled and not math.isclose(
        summary.mean["dvh_score"], summary.pooled["dvh_score"]
    ):
        message = (
            f"OpenKBP's DVH score is the pooled one, {number(summary.pooled['dvh_score'])}, not the mean "
            "over patients."
        )
        yield Finding("dvh-score-pooled", "note", message)


def _infinite(rows: Sequence[Row], infos: Mapping[str, MetricInfo]) -> Iterator[Finding]:
    for key in rows[0].values if rows else ():
        if perfect := [row.name for row in rows if row.values[key] == math.inf]:
            others = [row.values[key] for row in rows if row.values[key] != math.inf]
            rest = (
                f" The mean of the other {len(others)} is {number(sum(others) / len(others))}."
                if others
                else ""
            )
            message = f"{infos[key].label} is infinite for {some(perfect)}, and so is its mean.{rest}"
            if infos[key].better == "higher":
                message += " Check that no reference was copied into the predictions."
            yield Finding("infinite", "warning", message)


def _gaps(rows: Sequence[Row]) -> dict[str, float]:
    errors: dict[str, list[float]] = {}
    for row in (row for row in rows if row.group):
        split = next(
            (part for part in (row.group or "").lower().split("/") if part in _TRAINING + _HELD_OUT), ""
        )
        errors.setdefault("train" if split in _TRAINING else split, []).append(row.moments.rmse)
    means = {split: sum(values) / len(values) for split, values in errors.items()}
    return {
        split: ratio(means[split], means["train"]) - 1
        for split in means
        if split in _HELD_OUT and "train" in means
    }


def _gap_findings(gaps: Mapping[str, Mapping[str, float]]) -> Iterator[Finding]:
    for model, splits in gaps.items():
        for split, gap in splits.items():
            if gap > _LARGEST_GAP:
                message = (
                    f"The mean RMSE of {model} is {percentage(gap)} higher on {split} than on train. "
                    "It may be overfitted, or the two sets may differ in kind."
                )
                yield Finding("train-test-gap", "warning", message)


def _no_lead(models: Mapping[str, Summary], metrics: Sequence[MetricInfo]) -> Iterator[Finding]:
    if words := why_no_lead(models, metrics):
        yield Finding("undefined", "warning", f"{words}. Add a metric that is always defined, such as RMSE.")


def _disagreement(models: Mapping[str, Summary], metrics: Sequence[MetricInfo]) -> Iterator[Finding]:
    best = {metric.label: found for metric in metrics if (found := winners(models, metric))}
    if best and not set(models).intersection(*best.values()):
        verdicts = "; ".join(f"{' and '.join(found)} by {label}" for label, found in best.items())
        yield Finding(
            "metrics-disagree", "note", f"The metrics disagree on the winner: {verdicts}. Report them all."
        )


def limit_findings(record: Record, limits: Sequence[Limit]) -> Iterator[Finding]:
    rows = with_shared_blanks(record.rows)
    for limit, (model, summary) in itertools.product(limits, record.models.items()):
        if rows[model] and (summary.mean or not limit.is_on_mean):
            yield from limit.findings(model, rows[model])
        # An easy data set must not make up for a hard one.
        for name in sets_of({model: summary}) if limit.is_on_mean else ():
            own = [row for row in rows[model] if row.name in summary.groups[name].images]
            yield from limit.findings(
                f"In {group_in_words(name, record.conventions['group_by'])}, {model}", own
            )
