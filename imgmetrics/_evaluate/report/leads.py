"""Say which model leads, and whether that could be chance."""

from collections.abc import Iterator, Mapping, Sequence

from imgmetrics._core.metric import MetricInfo
from imgmetrics._core.text import counted, number, some
from imgmetrics._evaluate.models import contenders, lead_of, why_no_lead
from imgmetrics._evaluate.record import Record, sets_of
from imgmetrics._evaluate.report.cells import (
    complete_models,
    heading,
    ranking_rule,
    set_heading,
    shown_metrics,
)
from imgmetrics._evaluate.significance import LEVEL, Difference
from imgmetrics._evaluate.summary import Summary
from imgmetrics._report.section import Section


def is_clear_winner(model: str, key: str, differences: Sequence[Difference]) -> bool:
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
    metric = lead_of(models, shown_metrics(record)) if len(contenders(models)) > 1 else None
    return metric and next(each for each in differences if each.metric == metric.key)


def unranked_in_words(models: Mapping[str, Summary]) -> str:
    names = [name for name, summary in models.items() if not summary.is_ranked]
    if not names:
        return ""
    if len(models) - len(names) < 2:
        return "The models are not ranked, as their coverage of an image differs by over 1%"
    verb = "is not ranked, as it covers" if len(names) == 1 else "are not ranked, as they cover"
    return f"{some(names)} {verb} over 1% less of an image than another model"


def why_unranked(record: Record, models: Mapping[str, Summary]) -> Iterator[str]:
    return filter(None, [why_no_lead(models, shown_metrics(record)), unranked_in_words(models)])


def leads_section(record: Record) -> Section:
    """Say whether the best model's lead over the next could be chance, or why there is no lead."""
    shown, sets, rows = shown_metrics(record), sets_of(record.models), []
    for name, differences in (record.group_differences or {"": record.differences}).items():
        models, where = (
            sets[name] if name else complete_models(record),
            name and f"In {set_heading(record, name)}: ",
        )
        if lead := lead_among(record, models, differences):
            is_plain = not ranking_rule(record, lead.metric, name)
            noun = (
                "image" if models[lead.model].subject_count == models[lead.model].image_count else "subject"
            )
            rows.append(
                (where + _lead_in_words(lead, record.metric_info[lead.metric], noun, is_plain=is_plain),)
            )
        if undefined := why_no_lead(models, shown):
            rows.append((f"{where}{undefined}.",))
        if unranked := unranked_in_words(models):
            rows.append((f"{where}{unranked}. The finding coverage-differs says what would settle it.",))
    return Section(f"The lead, at the level of {LEVEL}", rows)


def _lead_in_words(lead: Difference, metric: MetricInfo, noun: str, *, is_plain: bool) -> str:
    p_holm, count = f"Holm's p = {number(lead.p_holm, 2)}", lead.subjects
    if lead.p_repeats is not None:
        between, both = (number(each or 0, 2) for each in (lead.p_repeats, lead.p_combined))
        p_holm += f" over {noun}s, {between} between repeats, and {both} against both spreads"
    if lead.outcome == "undefined":
        verdict = "It is not tested, as some scores are undefined or infinite"
    elif not lead.lead:
        verdict = "They tie"
    elif lead.significant:
        verdict = f"The lead is significant ({p_holm})"
    elif lead.outcome == "test and mean disagree":
        ranking = "largest value" if metric.reports_largest else "mean"
        verdict = (
            f"The lead is not significant, as the test and the {ranking} disagree: the test favours "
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
