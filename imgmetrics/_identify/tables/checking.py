"""Run every check on a table, and word what was found."""

from typing import Any, Literal, NamedTuple, get_args

from imgmetrics._core.errors import InputError
from imgmetrics._core.finding import Finding, Severity
from imgmetrics._core.text import choices, counted, some
from imgmetrics._identify.tables.grids import sheets_of
from imgmetrics._identify.tables.peak_signal import check_ranges
from imgmetrics._identify.tables.relations import Fault, check_row
from imgmetrics._identify.tables.rows import Table, TableRow, read_table
from imgmetrics._inputs.options import check_choice

RowsAre = Literal["auto", "images", "means"]
_VERDICTS = {"error": "Impossible", "warning": "Suspicious", "note": "Possible"}


class TableCheck(NamedTuple):
    findings: list[Finding]
    columns: dict[str, str]
    ignored: list[str]
    checks: dict[str, int]


def check_table(given: Any, rows_are: RowsAre) -> TableCheck:
    check_choice("rows", rows_are, get_args(RowsAre))
    table = read_table(sheets_of(given))
    rows = table.rows
    if rows_are != "auto":  # a row that calls itself a mean stays one
        rows = [
            row._replace(kind="image" if rows_are == "images" and row.kind != "mean" else "mean")
            for row in rows
        ]
    checks: dict[str, int] = {}
    faults: dict[tuple[Severity, str], list[tuple[TableRow, Fault]]] = {}
    outcomes = [(row, outcome) for row in rows for outcome in check_row(row)]
    for row, (relation, fault) in [*outcomes, *check_ranges(rows)]:
        checks[relation] = checks.get(relation, 0) + 1
        if fault:
            faults.setdefault((fault.severity, fault.code), []).append((row, fault))
    if not checks:
        raise _nothing_to_check(table)
    findings = [_finding(same) for same in faults.values()]
    if table.unreadable:
        message = f"Not a number, so not checked: {some(table.unreadable, '; ')}. Retype such cells."
        findings.append(Finding("cell-unreadable", "warning", message))
    findings.sort(key=lambda finding: list(_VERDICTS).index(finding.severity))
    return TableCheck(findings, table.columns, table.ignored, checks)


def _finding(same: list[tuple[TableRow, Fault]]) -> Finding:
    row, fault = same[0]
    others = [place for place in dict.fromkeys(other.place for other, _ in same) if place != row.place]
    also = f" Likewise in {counted(len(others), 'more row')}: {some(others, '; ')}." if others else ""
    message = f"{_VERDICTS[fault.severity]} in {row.place}: {fault.text} {fault.advice}{also}"
    return Finding(fault.code, fault.severity, message)


def _nothing_to_check(table: Table) -> InputError:
    seen = [
        f"Understood: {choices(table.columns)}." if table.columns else "No metric with numbers was found.",
        f"Other headers: {some([repr(name[:40]) for name in table.ignored], ', ')}." if table.ignored else "",
        f"Not a number: {some(table.unreadable, '; ')}." if table.unreadable else "",
    ]
    return InputError(
        f"The table has nothing to check. {' '.join(filter(None, seen))} It needs R², or two related "
        "columns in one "
        "unit, such as RMSE with MSE, MAE, max error or PSNR, parted by commas, semicolons, tabs or bars."
    )
