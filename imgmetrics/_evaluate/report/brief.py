"""Fit an evaluation on one screen: the table, the lead and the findings."""

from collections import Counter
from collections.abc import Sequence

from imgmetrics._core.finding import Finding
from imgmetrics._evaluate.record import Record, sets_of
from imgmetrics._evaluate.report.cells import heading, ranking_rule, rounded, score_in_set, spread_in_words
from imgmetrics._evaluate.report.leads import lead_among, leads_section
from imgmetrics._evaluate.report.methods import methods_sentence
from imgmetrics._evaluate.report.sections import asked_sections, evaluation_sections, main_section
from imgmetrics._evaluate.significance import Difference
from imgmetrics._report.section import Section, as_text, findings_section, numeric_table

_MOST_SETS, _MOST_ALIKE, _WIDTH = 4, 2, 110


def brief_sections(record: Record) -> list[Section]:
    if not all(summary.mean for summary in record.models.values()):
        return evaluation_sections(record)  # the rows that were finished are all that there is to show
    table = main_section(record)
    is_wide = max(map(len, as_text([table]).splitlines()[1:])) > _WIDTH
    is_long = bool(record.group_differences) and (is_wide or len(record.group_differences) > _MOST_SETS)
    sections = [
        *([_by_set(record)] if is_long else [table, leads_section(record)]),
        *asked_sections(record),
        Section("Methods", [(methods_sentence(record),)]),
        _first_findings(record.findings),
    ]
    return [section for section in sections if section.rows]


def _first_findings(findings: Sequence[Finding]) -> Section:
    """Show every error, and the first few warnings and notes of each code."""
    seen: Counter[str] = Counter()
    shown = []
    for finding in findings:
        seen[finding.code] += 1
        if finding.severity == "error" or seen[finding.code] <= _MOST_ALIKE:
            shown.append(finding)
    section, more = findings_section(shown), len(findings) - len(shown)
    rest = "", f"--details prints {more:,} more with these codes."
    return section._replace(rows=[*section.rows, rest]) if more else section


def _lead_in_short(lead: Difference | None) -> str:
    if lead is None or not lead.lead:
        return "a tie" if lead else "not ranked"
    return f"{lead.model}: {lead.outcome}"


def _by_set(record: Record) -> Section:
    """Return a row for each set, with the metric that ranks under each model, and the outcome of the lead."""
    metric, rows = record.metric_info[record.headline[0]], []
    rules: dict[str, None] = {}
    for name, members in sets_of(record.models).items():
        row = name, *(score_in_set(summary, metric) for summary in members.values())
        if len(members) > 1 and (rule := ranking_rule(record, metric.key, name)):
            row = f"{name}*", *(rounded(metric.key, each.judged[metric.key]) for each in members.values())
            rules[rule] = None
        lead = lead_among(record, members, record.group_differences[name])
        rows.append((*row, _lead_in_short(lead)) if len(members) > 1 else row)
    title = f"{heading(metric)}: mean{spread_in_words(record) or ' over the images of each set'}"
    title += f". A set with * has {' or '.join(rules)}" if rules else ""
    table = numeric_table(title, ("/".join(record.conventions["group_by"]),), list(record.models), rows)
    return table._replace(header=(*table.header, "lead")) if len(record.models) > 1 else table
