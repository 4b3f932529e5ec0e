"""Check a table of results without its images."""

from typing import Any

from imgmetrics._core.finding import Finding
from imgmetrics._core.text import counted
from imgmetrics._identify.tables.checking import RowsAre, TableCheck, check_table
from imgmetrics._identify.tables.relations import label_of
from imgmetrics._report import strict_json
from imgmetrics._report.section import Section, findings_section
from imgmetrics._report.views import ReprMixin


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


def audit(table: Any, *, rows: RowsAre = "auto") -> Audit:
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
