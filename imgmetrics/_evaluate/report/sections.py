"""Describe an evaluation as tables of text."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from imgmetrics._compare.sections import device_rows
from imgmetrics._core.metric import MetricInfo
from imgmetrics._core.text import counted, number, percentage
from imgmetrics._evaluate.coverage import coverage_text
from imgmetrics._evaluate.models import contenders, lead_of, winners
from imgmetrics._evaluate.record import Record, sets_of
from imgmetrics._evaluate.report.cells import (
    complete_models,
    heading,
    metric_headings,
    ranking_rule,
    rounded,
    score_in_set,
    set_heading,
    shown_metrics,
    spread_in_words,
    with_spread,
)
from imgmetrics._evaluate.report.leads import (
    is_clear_winner,
    leads_section,
    outcome_in_words,
    unranked_in_words,
    why_unranked,
)
from imgmetrics._evaluate.report.methods import convention_rows, methods_sentence
from imgmetrics._evaluate.summary import CONFIDENCE, Summary
from imgmetrics._report.section import Section, findings_section, numeric_table


def _coverage_heading(record: Record) -> list[str]:
    """Return the heading of the coverage column, or nothing if no samples were left out."""
    return ["coverage"] if any(summary.coverage < 1 for summary in record.models.values()) else []


def main_section(record: Record) -> Section:
    """Return the table of the models' means, by data set if there are several sets."""
    return _sets_section(record) if record.group_differences else _ranking_section(record)


def _ranking_section(record: Record) -> Section:
    models, keys, infos = complete_models(record), record.headline, record.metric_info
    coverage = _coverage_heading(record)
    rules = {key: rule for key, rule in record.conventions["ranked_by"].items() if key in keys}
    rows = [
        (
            name,
            str(summary.image_count),
            *(coverage_text(summary.coverage) for _ in coverage),
            *(with_spread(summary, infos[key], models.values()) for key in keys),
            *(rounded(key, summary.judged[key]) for key in rules),
        )
        for name, summary in models.items()
    ]
    columns = {key: column for column, key in enumerate([*keys, *rules], 2 + len(coverage))}
    best = frozenset(
        (list(models).index(name), column)
        for key, column in columns.items()
        for name in winners(models, infos[key])
    )
    marked = frozenset(
        (row, column)
        for row, name in enumerate(models)
        for key, column in columns.items()
        if (row, column) in best and is_clear_winner(name, key, record.differences)
    )
    title = "Mean" + (spread_in_words(record) or " ± standard deviation over images")
    if len(contenders(models)) > 1 and (lead := lead_of(models, shown_metrics(record))):
        title += f", ranked by {lead.label}"
    title += "".join(
        f". {infos[key].label} is the largest of all" for key in keys if infos[key].reports_largest
    )
    title += "".join(f". {infos[key].label} is judged by {rule}" for key, rule in rules.items())
    title += "".join(f". {words}" for words in why_unranked(record, models))
    headings = [
        "images",
        *coverage,
        *metric_headings(record),
        *(f"judged {heading(infos[key])}" for key in rules),
    ]
    return numeric_table(title, ("model",), headings, rows)._replace(bold=best, marked=marked)


class _Column(NamedTuple):
    group: str
    heading: str
    cells: list[str]
    key: str = ""
    """The metric, if these are the figures that rank by it."""


def _columns_of_set(record: Record, name: str, members: Mapping[str, Summary]) -> Iterator[_Column]:
    for words in _coverage_heading(record):
        yield _Column(name, words, [coverage_text(each.coverage) for each in members.values()])
    for metric in shown_metrics(record):
        key, is_plain = metric.key, len(members) < 2 or not ranking_rule(record, metric.key, name)
        means = [score_in_set(each, metric) for each in members.values()]
        yield _Column(name, heading(metric), means, key if is_plain else "")
        if not is_plain:
            judged = [rounded(key, each.judged[key]) for each in members.values()]
            yield _Column(name, f"judged {heading(metric)}", judged, key)


def _sets_section(record: Record) -> Section:
    """Return the table for a paper: a row for each model, and a column for each metric in each set."""
    sets, models, infos = sets_of(record.models), list(complete_models(record)), record.metric_info
    columns = [column for name, members in sets.items() for column in _columns_of_set(record, name, members)]
    rows = list(zip(models, *(column.cells for column in columns), strict=True))
    best = {
        (models.index(model), at): is_clear_winner(model, column.key, record.group_differences[column.group])
        for at, column in enumerate(columns, 1)
        for model in (winners(sets[column.group], infos[column.key]) if column.key else ())
    }
    sizes = {set_heading(record, name): members[models[0]].image_count for name, members in sets.items()}
    counts = "; ".join(f"{size:,} in {name}" for name, size in sizes.items())
    if len(set(sizes.values())) == 1:
        counts = f"{max(sizes.values()):,} in each"
    title = f"Mean over the images of each set ({counts}){spread_in_words(record)}"
    ruled: dict[str, list[str]] = {}
    for name, key in itertools.product(sets if len(models) > 1 else (), record.headline):
        if rule := ranking_rule(record, key, name):
            ruled.setdefault(f"{infos[key].label} is judged by {rule}", []).append(set_heading(record, name))
    title += "".join(f". In {' and '.join(names)}, {rule}" for rule, names in ruled.items())
    title += "".join(
        f". In {set_heading(record, name)}: {words}"
        for name, members in sets.items()
        for words in why_unranked(record, members)
    )
    return numeric_table(title, ("model",), [column.heading for column in columns], rows)._replace(
        bold=frozenset(best),
        marked=frozenset(cell for cell, is_clear in best.items() if is_clear),
        above=("", *(set_heading(record, column.group) for column in columns)),
    )


def _summary_section(name: str, summary: Summary, metrics: Sequence[MetricInfo]) -> Section:
    rows = []
    for metric in metrics:
        key = metric.key
        low, high = summary.interval[key]
        figures = (number(each[key], 5) for each in (summary.mean, summary.std, summary.median))
        interval = f"{number(low, 5)} to {number(high, 5)}" if low == low else "undefined"
        rows.append(
            (
                heading(metric) + (", the largest" if metric.reports_largest else ""),
                *figures,
                interval,
                number(summary.pooled[key], 5) if key in summary.pooled else "",
            )
        )
    runs = f" in {len(summary.repeats)} repeats" if summary.repeats else ""
    title = (
        f"{name}: over {counted(summary.image_count, 'image')}{runs}, and pooled (all samples as one image)"
    )
    if summary.coverage < 1:
        title += f", with a coverage of {coverage_text(summary.coverage)}"
    return numeric_table(title, ("",), ["mean", "std", "median", f"{CONFIDENCE}% interval", "pooled"], rows)


def _parts_section(record: Record, noun: str, parts: Mapping[str, Mapping[Any, Summary]]) -> Section:
    """Tabulate `parts`, which has each model's summaries by group or by label."""
    column = [summary for own in parts.values() for summary in own.values()]
    coverage = _coverage_heading(record)
    rows = [
        (
            model,
            str(name),
            str(summary.image_count),
            *(coverage_text(summary.coverage) for _ in coverage),
            *(with_spread(summary, record.metric_info[key], column) for key in record.headline),
        )
        for model, own in parts.items()
        for name, summary in own.items()
    ]
    return numeric_table(
        f"By {noun}: mean{spread_in_words(record) or ' ± standard deviation'}",
        ("model", noun),
        ["images", *coverage, *metric_headings(record)],
        rows,
    )


def _subjects_section(record: Record) -> Section:
    models = complete_models(record) if record.conventions.get("subject") else {}
    rows = [
        (model, subject, *(rounded(key, values[key]) for key in record.headline))
        for model, summary in models.items()
        for subject, values in summary.subjects.items()
    ]
    noun = str(record.conventions.get("subject"))
    return numeric_table(f"Mean for each {noun}", ("model", noun), metric_headings(record), rows)


def _differences_section(record: Record) -> Section:
    by_set = record.group_differences or {"": record.differences}
    listed = [(name, each) for name, differences in by_set.items() for each in differences]
    rows = [
        (
            *([name] if name else []),
            heading(record.metric_info[each.metric]),
            f"{each.model} - {each.against}",
            number(each.mean, 4),
            *(("", "") if each.outcome == "coverage differs" else (str(each.wins), str(each.losses))),
            _p_in_words(each.p_value),
            _p_in_words(each.p_holm),
        )
        for name, each in listed
    ]
    table = numeric_table(
        "Paired differences, with Wilcoxon's signed-rank test",
        ("set", "metric", "models")[not record.group_differences :],
        ["mean difference", "wins", "losses", "p", "Holm's p"],
        rows,
    )
    return _with_outcomes(table, [outcome_in_words(each) for _, each in listed])


def _p_in_words(p_value: float) -> str:
    return "" if math.isnan(p_value) else number(p_value, 3)


def _with_outcomes(table: Section, outcomes: Sequence[str]) -> Section:
    rows = [(*row, outcome) for row, outcome in zip(table.rows, outcomes, strict=True)]
    return table._replace(rows=rows, header=(*table.header, "significant"))


def _dvh_section(record: Record) -> Section:
    against_first = {
        (each.metric, each.against): each
        for error in reversed(record.dvh_errors)
        for each in error.differences
    }
    tests = [
        against_first.get((f"{each.structure}: {each.metric}", each.model)) for each in record.dvh_errors
    ]
    rows = []
    for each, test in zip(record.dvh_errors, tests, strict=True):
        spread = f" ± {number(each.std_absolute, 3)}" if len(each.errors) > 1 else ""
        figures = (
            str(len(each.errors)),
            number(each.mean_absolute, 3) + spread,
            number(each.bias, 3),
            number(each.largest, 3),
        )
        p_holm = [_p_in_words(test.p_holm) if test else ""] if against_first else []
        rows.append((each.structure, each.metric, each.model, *figures, *p_holm))
    rival = "first" if unranked_in_words(complete_models(record)) else "best"
    headings = ["patients", "absolute error", "bias", "largest"]
    table = numeric_table(
        "DVH errors: prediction - reference, in each metric's unit",
        ("structure", "metric", "model"),
        [*headings, *([f"Holm's p against the {rival}"] if against_first else [])],
        rows,
    )
    if not against_first:
        return table
    return _with_outcomes(table, [outcome_in_words(test) if test else "" for test in tests])


def images_section(record: Record, *, only_worst: bool = False) -> Section:
    coverage = _coverage_heading(record)
    rows = [
        (
            model,
            name,
            *(coverage_text(summary.coverage_of(name)) for _ in coverage),
            *(rounded(key, summary.images[name][key]) for key in record.headline),
        )
        for model, summary in record.models.items()
        for name in (summary.worst if only_worst and summary.mean else summary.images)
    ]
    is_worst = only_worst and len(complete_models(record)) == len(record.models)
    lead = record.metric_info[record.headline[0]]
    title = f"Worst images by {lead.label if lead.better else 'RMSE'}" if is_worst else "Images"
    return numeric_table(title, ("model", "image"), [*coverage, *metric_headings(record)], rows)


def asked_sections(record: Record) -> list[Section]:
    """Return the tables that the user's options ask for: by label, and of DVH errors."""
    labels = {name: summary.per_label for name, summary in complete_models(record).items()}
    return [_parts_section(record, "label", labels), _dvh_section(record)]


def evaluation_sections(record: Record, *, all_images: bool = False) -> list[Section]:
    models = complete_models(record)
    pairing = [("Pairing", f"{name}: by {rule}") for name, rule in record.conventions["pairing"].items()]
    gaps = [
        (name, split, percentage(gap))
        for name, splits in record.gaps.items()
        for split, gap in splits.items()
    ]
    has_main_table = record.group_differences or all_images or len(record.models) > 1
    sections = [
        *([main_section(record)] if has_main_table else []),
        leads_section(record),
        *(
            _summary_section(
                name,
                summary,
                [record.metric_info[key] for key in (record.headline if len(record.models) > 1 else summary)],
            )
            for name, summary in models.items()
        ),
        _parts_section(record, "group", {name: summary.groups for name, summary in models.items()}),
        _parts_section(record, "label", {name: summary.per_label for name, summary in models.items()}),
        numeric_table(
            "Mean error on held-out images, above that on training images", ("model", "group"), ["gap"], gaps
        ),
        _subjects_section(record),
        _differences_section(record),
        _dvh_section(record),
        images_section(record, only_worst=not all_images),
        Section(
            "Conventions",
            [
                *convention_rows(record.conventions, record.metric_info),
                *pairing,
                *device_rows(record.conventions),
                ("Interval", record.conventions["interval"]),
            ],
        ),
        Section("Methods", [(methods_sentence(record),)]),
        findings_section(record.findings),
    ]
    return [section for section in sections if section.rows]
