"""Check a table of results without its images."""

from typing import Any, Literal, NamedTuple, get_args

from imgmetrics._core.errors import InputError
from imgmetrics._core.finding import Finding, Severity
from imgmetrics._core.text import choices, counted, some
from imgmetrics._identify.tables.relations import Fault, check_ranges, check_row, label_of
from imgmetrics._identify.tables.rows import Table, TableRow, read_table
from imgmetrics._inputs.options import check_choice
from imgmetrics._report import strict_json
from imgmetrics._report.section import ReprMixin, Section, findings_section

RowsAre = Literal["auto", "images", "means"]
_VERDICTS = {"error": "Impossible", "warning": "Suspicious", "note": "Possible"}


class TableCheck(NamedTuple):
    findings: list[Finding]
    columns: dict[str, str]
    ignored: list[str]
    checks: dict[str, int]


def check_table(given: object, rows_are: RowsAre) -> TableCheck:
    check_choice("rows", rows_are, get_args(RowsAre))
    table = read_table(given)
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
        "columns in one unit, such as RMSE with MSE, MAE, max error or PSNR, parted by commas, semicolons, "
        "tabs or bars."
    )


class Audit(ReprMixin, list[Finding]):
    """A list of findings, worst first, that also says what was checked.

    Attributes
    ----------
    columns : dict of str to str
        The metric's key for each header that was understood.
    ignored : list of str
        The other headers.
    checks : dict of str to int
        The number of rows on which each relation was checked.
    """

    def __init__(self, checked: TableCheck) -> None:
        super().__init__(checked.findings)
        self.columns, self.ignored, self.checks = checked.columns, checked.ignored, checked.checks

    def to_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        conventions = {"columns": self.columns, "ignored": self.ignored, "checks": self.checks}
        return strict_json.document(conventions=conventions, findings=self)

    def sections(self) -> list[Section]:
        columns = [(header, f"read as {label_of(key)}") for header, key in self.columns.items()]
        ignored = [("Not checked", ", ".join(self.ignored))] if self.ignored else []
        return [
            Section("Columns", columns + ignored),
            Section("Checks", [(relation, counted(rows, "row")) for relation, rows in self.checks.items()]),
            findings_section(self) if self else Section("Findings", [("None: these numbers are possible.",)]),
        ]


def audit(table: object, *, rows: RowsAre = "auto") -> Audit:
    """Check that the numbers in a table of results can all be true, allowing for their rounding.

    Parameters
    ----------
    table : path, dict, list of dict or DataFrame
        A file may be CSV, TSV, JSON, Markdown, LaTeX or xlsx.
    rows : {"auto", "images", "means"}, default "auto"
        Whether each row is one image or a mean over images, which obeys inequalities only. By default
        each row's own labels say; where they do not, either is allowed for.

    Returns
    -------
    list of Finding
        Severity "error" is impossible, and "warning" suspicious.

    Raises
    ------
    InputError
        If the table has nothing to check.

    Examples
    --------
    >>> [finding.code for finding in audit({"MSE": 0.00085, "RMSE": 0.0574})]
    ['rmse-not-root-of-mse']
    """
    return Audit(check_table(table, rows))
