"""Describe an evaluation as tables of text."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from imgmetrics import __version__
from imgmetrics._compare.sections import device_rows, method_rows
from imgmetrics._core.metric import MetricInfo
from imgmetrics._core.text import counted, number, percentage, some
from imgmetrics._evaluate.coverage import coverage_text
from imgmetrics._evaluate.models import contenders, lead_of, why_no_lead, winners
from imgmetrics._evaluate.record import Record, sets_of
from imgmetrics._evaluate.significance import LEVEL, Difference
from imgmetrics._evaluate.study import group_in_words
from imgmetrics._evaluate.summary import CONFIDENCE, Summary
from imgmetrics._report.section import Row, Section, findings_section, numeric_table

_DECIMALS = {"gamma_pass_rate": 2, "psnr": 2, "si_psnr": 2, "ssim": 4, "ms_ssim": 4, "haarpsi": 4, "vifp": 4}
_DECIMALS |= {"pu21_psnr": 2, "delta_e": 2} | dict.fromkeys(
    ("pu21_ssim", "lpips_vgg", "lpips_alex", "dists", "flip", "hdr_flip"), 4
)
# HFEN and the FRC resolution scale with the data and its unit, so they keep four significant digits.
_DECIMALS |= {"fsim": 4, "nmi": 4, "hfen_relative": 4, "ergas": 3}


def heading(metric: MetricInfo) -> str:
    return metric.label + {"dB": " (dB)", "percent": " (%)", "radians": " (rad)"}.get(metric.unit, "")


def _shown(record: Record) -> list[MetricInfo]:
    return [record.metric_info[key] for key in record.headline]


def _headings(record: Record) -> list[str]:
    return list(map(heading, _shown(record)))


def rounded(key: str, value: float) -> str:
    """Format a score with the decimals that papers use for its metric."""
    key = "gamma_pass_rate" if key.startswith("gamma_pass_rate") else key  # under any criterion
    return f"{value:.{_DECIMALS[key]}f}" if key in _DECIMALS and math.isfinite(value) else number(value, 4)


def _with_spread(summary: Summary, metric: MetricInfo, column: Collection[Summary]) -> str:
    """Format a mean and its deviation, with enough decimals for four digits of the column's least mean."""
    key = metric.key
    mean, spread = summary.mean[key], _spread(summary, key, column)
    least = min((abs(each.mean[key]) for each in column if 0 < abs(each.mean[key]) < math.inf), default=0)
    figures = [mean, spread] if math.isfinite(spread) and not metric.reports_largest else [mean]
    if (
        key.startswith("gamma_pass_rate")
        or key in _DECIMALS
        or not (math.isfinite(mean) and least >= 1e-4 and abs(mean) < 1e7)
    ):
        return " ± ".join(rounded(key, figure) for figure in figures)
    return " ± ".join(f"{figure:.{max(0, 3 - math.floor(math.log10(least)))}f}" for figure in figures)


def _spread(summary: Summary, key: str, column: Collection[Summary]) -> float:
    """A column has one kind of spread: between repeats if any model has them, and else between images."""
    if any(each.repeats for each in column):
        return summary.repeat_std.get(key, math.nan)
    return summary.std[key]


def score_in_set(summary: Summary, metric: MetricInfo) -> str:
    """Format a mean, with the spread between repeats if there are any."""
    return (
        _with_spread(summary, metric, [summary])
        if summary.repeats
        else rounded(metric.key, summary.mean[metric.key])
    )


def spread_in_words(record: Record) -> str:
    """Name the spread between repeats, or return an empty string if there are none."""
    counts = {name: len(summary.repeats) for name, summary in record.models.items() if summary.repeats}
    if not counts:
        return ""
    listed = ", ".join(f"{count} for {name}" for name, count in counts.items())
    if len(counts) == len(record.models) and len(set(counts.values())) == 1:
        listed = f"n = {max(counts.values())}"
    return f" ± standard deviation between the repeats of {record.conventions['repeat']} ({listed})"


def _is_clear_winner(model: str, key: str, differences: Sequence[Difference]) -> bool:
    """Tell whether a model leads significantly over each model that it was tested against."""
    own = [
        each
        for each in differences
        if each.metric == key and model in (each.model, each.against) and each.outcome != "coverage differs"
    ]
    return bool(own) and all(each.significant and (each.lead > 0) == (each.model == model) for each in own)


def lead_among(
    record: Record, models: Mapping[str, Summary], differences: Sequence[Difference]
) -> Difference | None:
    """Return the difference between the best model and the next, if they can be ranked."""
    metric = lead_of(models, _shown(record)) if len(contenders(models)) > 1 else None
    return metric and next(each for each in differences if each.metric == metric.key)


def _complete_models(record: Record) -> dict[str, Summary]:
    """Return the models whose images were all scored. Only those have a mean."""
    return {name: summary for name, summary in record.models.items() if summary.mean}


def _coverage_heading(record: Record) -> list[str]:
    """Return the heading of the coverage column, or nothing if no samples were left out."""
    return ["coverage"] if any(summary.coverage < 1 for summary in record.models.values()) else []


def _unranked(models: Mapping[str, Summary]) -> str:
    names = [name for name, summary in models.items() if not summary.is_ranked]
    if not names:
        return ""
    if len(models) - len(names) < 2:
        return "The models are not ranked, as their coverage of an image differs by over 1%"
    verb = "is not ranked, as it covers" if len(names) == 1 else "are not ranked, as they cover"
    return f"{some(names)} {verb} over 1% less of an image than another model"


def _why_unranked(record: Record, models: Mapping[str, Summary]) -> Iterator[str]:
    return filter(None, [why_no_lead(models, _shown(record)), _unranked(models)])


def main_section(record: Record) -> Section:
    """Return the table of the models' means, by data set if there are several sets."""
    return _sets_section(record) if record.group_differences else _ranking_section(record)


def _ranking_section(record: Record) -> Section:
    models, keys, infos = _complete_models(record), record.headline, record.metric_info
    coverage = _coverage_heading(record)
    rules = {key: rule for key, rule in record.conventions["ranked_by"].items() if key in keys}
    rows = [
        (
            name,
            str(summary.image_count),
            *(coverage_text(summary.coverage) for _ in coverage),
            *(_with_spread(summary, infos[key], models.values()) for key in keys),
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
        if (row, column) in best and _is_clear_winner(name, key, record.differences)
    )
    title = "Mean" + (spread_in_words(record) or " ± standard deviation over images")
    if len(contenders(models)) > 1 and (lead := lead_of(models, _shown(record))):
        title += f", ranked by {lead.label}"
    title += "".join(f". {infos[key].label} is judged by {rule}" for key, rule in rules.items())
    title += "".join(f". {words}" for words in _why_unranked(record, models))
    headings = ["images", *coverage, *_headings(record), *(f"judged {heading(infos[key])}" for key in rules)]
    return numeric_table(title, ("model",), headings, rows)._replace(bold=best, marked=marked)


def _sets_section(record: Record) -> Section:
    """Return the table for a paper: a row for each model, and a column for each metric in each set."""
    sets, models, infos = sets_of(record.models), list(_complete_models(record)), record.metric_info
    coverage = _coverage_heading(record)
    keys = [*(None for _ in coverage), *record.headline]
    columns = [(name, members, key) for name, members in sets.items() for key in keys]

    def cell(summary: Summary, key: str | None) -> str:
        return score_in_set(summary, infos[key]) if key else coverage_text(summary.coverage)

    rows = [(model, *(cell(members[model], key) for _, members, key in columns)) for model in models]
    best = frozenset(
        (models.index(model), column)
        for column, (_, members, key) in enumerate(columns, 1)
        for model in (winners(members, infos[key]) if key else ())
    )
    marked = frozenset(
        (row, column)
        for row, model in enumerate(models)
        for column, (name, _, key) in enumerate(columns, 1)
        if key and (row, column) in best and _is_clear_winner(model, key, record.group_differences[name])
    )
    sizes = {_set_heading(record, name): members[models[0]].image_count for name, members in sets.items()}
    counts = "; ".join(f"{size:,} in {name}" for name, size in sizes.items())
    if len(set(sizes.values())) == 1:
        counts = f"{max(sizes.values()):,} in each"
    title = f"Mean over the images of each set ({counts}){spread_in_words(record)}"
    for name, _, key in columns if len(models) > 1 else ():
        if key and (rule := record.conventions["ranked_by"].get(f"{key} in {name}")):
            title += f". In {_set_heading(record, name)}, {infos[key].label} is judged by {rule}"
    title += "".join(
        f". In {_set_heading(record, name)}: {words}"
        for name, members in sets.items()
        for words in _why_unranked(record, members)
    )
    table = numeric_table(title, ("model",), [*coverage, *_headings(record)] * len(sets), rows)
    return table._replace(
        bold=best, marked=marked, above=("", *(_set_heading(record, name) for name, _, _ in columns))
    )


def _set_heading(record: Record, group: str) -> str:
    return group_in_words(group, record.conventions.get("group_by", ()))


def leads_section(record: Record) -> Section:
    """Say whether the best model's lead over the next could be chance, or why there is no lead."""
    shown, sets, rows = _shown(record), sets_of(record.models), []
    for name, differences in (record.group_differences or {"": record.differences}).items():
        models, where = (
            sets[name] if name else _complete_models(record),
            name and f"In {_set_heading(record, name)}: ",
        )
        if lead := lead_among(record, models, differences):
            is_plain = f"{lead.metric}{name and f' in {name}'}" not in record.conventions["ranked_by"]
            noun = (
                "image" if models[lead.model].subject_count == models[lead.model].image_count else "subject"
            )
            rows.append(
                (where + _lead_in_words(lead, record.metric_info[lead.metric], noun, is_plain=is_plain),)
            )
        if undefined := why_no_lead(models, shown):
            rows.append((f"{where}{undefined}.",))
        if unranked := _unranked(models):
            rows.append((f"{where}{unranked}. The finding coverage-differs says what would settle it.",))
    return Section(f"The lead, at the level of {LEVEL}", rows)


def _lead_in_words(lead: Difference, metric: MetricInfo, noun: str, *, is_plain: bool) -> str:
    p_holm, count = f"Holm's p = {number(lead.p_holm, 2)}", lead.subjects
    if lead.p_repeats is not None:
        p_holm += f", and {number(lead.p_repeats, 2)} between repeats"
    if lead.outcome == "undefined":
        verdict = "It is not tested, as some scores are undefined"
    elif not lead.lead:
        verdict = "They tie"
    elif lead.significant:
        verdict = f"The lead is significant ({p_holm})"
    elif lead.outcome == "test and mean disagree":
        verdict = (
            "The lead is not significant, as the test and the mean disagree: the test favours "
            f"{lead.against} ({p_holm}), which is better on {lead.losses:,} of {counted(count, noun)}"
        )
    elif lead.outcome == "too few subjects":
        verdict = (
            f"The lead is not significant ({p_holm}), and none could be: {counted(count, noun)} "
            f"{'is' if count == 1 else 'are'} too few"
        )
    elif lead.outcome == "within the spread of repeats":
        verdict = f"The lead is not significant, as it lies within the spread between repeats ({p_holm})"
    else:
        verdict = f"The lead is not significant ({p_holm}, n = {count:,})"
    figure = ("" if is_plain else "judged ") + heading(metric)
    if metric.better == "nearer zero":
        figure = f"the magnitude of {figure}"
    gap = lead.lead if metric.better == "higher" else 0.0 - lead.lead
    return f"{lead.model} against {lead.against}, the next best: {gap:+.4g} in {figure}. {verdict}."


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
            *(_with_spread(summary, record.metric_info[key], column) for key in record.headline),
        )
        for model, own in parts.items()
        for name, summary in own.items()
    ]
    return numeric_table(
        f"By {noun}: mean{spread_in_words(record) or ' ± standard deviation'}",
        ("model", noun),
        ["images", *coverage, *_headings(record)],
        rows,
    )


def _subjects_section(record: Record) -> Section:
    models = _complete_models(record) if record.conventions.get("subject") else {}
    rows = [
        (model, subject, *(rounded(key, values[key]) for key in record.headline))
        for model, summary in models.items()
        for subject, values in summary.subjects.items()
    ]
    noun = str(record.conventions.get("subject"))
    return numeric_table(f"Mean for each {noun}", ("model", noun), _headings(record), rows)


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


def outcome_in_words(difference: Difference) -> str:
    if difference.significant:
        return f"yes, for {difference.model if difference.lead > 0 else difference.against}"
    return {
        "test and mean disagree": "no: the test and the mean disagree",
        "too few subjects": "no: too few subjects",
        "within the spread of repeats": "no: within the spread of repeats",
        "coverage differs": "not tested: the coverage differs",
        "undefined": "not tested: a score is undefined",
    }.get(difference.outcome, "no")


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
    rival = "first" if _unranked(_complete_models(record)) else "best"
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
    is_worst = only_worst and len(_complete_models(record)) == len(record.models)
    lead = record.metric_info[record.headline[0]]
    title = f"Worst images by {lead.label if lead.better else 'RMSE'}" if is_worst else "Images"
    return numeric_table(title, ("model", "image"), [*coverage, *_headings(record)], rows)


def convention_rows(conventions: Mapping[str, Any], infos: Mapping[str, MetricInfo]) -> Iterator[Row]:
    if "scale" in conventions:
        yield from method_rows(conventions)
    methods = conventions.get("methods", {})
    for each in methods if isinstance(methods, list) else [methods]:
        yield from ((infos[key].label, words) for key, words in (each or {}).items())
    if conventions["masked"]:
        yield "Samples", "within the mask"
    if conventions["predictors"]:
        yield (
            "Predictors",
            ", ".join(f"{count} for {name}" for name, count in conventions["predictors"].items()),
        )


def _subjects_in_words(record: Record) -> str:
    summary, factor = next(iter(record.models.values())), record.conventions.get("subject")
    count = "" if record.group_differences else f" (n = {summary.subject_count:,})"
    if factor:
        return f"the means of each {factor}{count}"
    return (
        "the images" if summary.subject_count == summary.image_count else "the means of each reference"
    ) + count


def asked_sections(record: Record) -> list[Section]:
    """Return the tables that the user's options ask for: by label, and of DVH errors."""
    labels = {name: summary.per_label for name, summary in _complete_models(record).items()}
    return [_parts_section(record, "label", labels), _dvh_section(record)]


def methods_sentence(record: Record) -> str:
    labels = [record.metric_info[key].label for key in record.headline]
    named = " and ".join(filter(None, [", ".join(labels[:-1]), labels[-1]]))
    how = "; ".join(
        f"{name if name[1:2].isupper() else name.lower()} {words}"
        for name, words in convention_rows(record.conventions, record.metric_info)
    )
    counts = {summary.image_count for summary in record.models.values()}
    groups = max(len(summary.groups) for summary in record.models.values())
    averaged = tested = ""
    if len(_complete_models(record)) == len(record.models):
        averaged = f", and averaged over {counted(max(counts), 'image')}"
        averaged += f" of {groups} groups together" if groups > 1 else ""
    if averaged and record.group_differences:
        averaged = ", and averaged within each set"
    if averaged and spread_in_words(record):
        averaged += f" and over the repeats of {record.conventions['repeat']}"
    if record.differences:
        tested = f" Models were compared by Wilcoxon's signed-rank test over {_subjects_in_words(record)}"
        if any(summary.repeats for summary in record.models.values()):
            tested += f", and by Welch's t-test of the means of each {record.conventions['repeat']}"
        tested += ", with Holm's correction."
    verb = "were" if len(labels) > 1 else "was"
    return f"{named} {verb} computed for each image with imgmetrics {__version__} ({how}){averaged}.{tested}"


def evaluation_sections(record: Record, *, all_images: bool = False) -> list[Section]:
    models = _complete_models(record)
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
