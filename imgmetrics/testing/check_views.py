"""Show the outcomes of `imgmetrics check` as text, JSON, Markdown and JUnit XML."""

import itertools
from collections import Counter
from collections.abc import Sequence
from typing import Any
from xml.etree import ElementTree

from imgmetrics._core.advice import as_shown, join
from imgmetrics._core.finding import Finding
from imgmetrics._core.marks import signed
from imgmetrics._core.text import counted, printable
from imgmetrics._report import strict_json
from imgmetrics._report.markup import MARK_COMMENT, as_markdown
from imgmetrics._report.saving import JUNIT, SUMMARY
from imgmetrics._report.section import Section
from imgmetrics.testing.outcome import CheckOutcome

_SUMMARY_BYTES = 900_000  # GitHub shows nothing of a page over 1 MiB


class CheckReport:
    def __init__(
        self, outcomes: Sequence[CheckOutcome], conventions: dict[str, object], remarks: Sequence[Finding]
    ) -> None:
        self.outcomes, self._conventions, self._remarks = outcomes, conventions, remarks
        self.counts = Counter(outcome.status for outcome in outcomes)
        self.failures = [outcome for outcome in outcomes if outcome.has_failed]
        self.findings = [
            Finding(each.status, "error", f"{each.name}: " + join(" ", each.lines)) for each in self.failures
        ] + list(remarks)

    def to_dict(self) -> dict[str, Any]:
        images = {
            each.name: {"status": each.status, "metrics": each.metrics, "messages": each.lines}
            for each in self.outcomes
        }
        return strict_json.document(
            passed=not self.failures,
            counts=dict(self.counts),
            images=images,
            conventions=self._conventions,
            findings=self.findings,
        )

    def _totals(self) -> Section:
        totals = ", ".join(f"{count:,} {status}" for status, count in self.counts.items())
        lines = [
            f"{counted(len(self.outcomes), 'image')}: {totals}.",
            *(each.message for each in self._remarks),
        ]
        return Section("Failed" if self.failures else "Passed", [(line,) for line in lines])

    def _written(self) -> list[Section]:
        written = [
            (", ".join([each.baseline or "", *each.lines]),)
            for each in self.outcomes
            if each.status == "written"
        ]
        return [Section("Baselines written", written)] if written else []

    def sections(self) -> list[Section]:
        failures = [
            Section(printable(f"{each.name}: {each.status}"), [(line,) for line in each.lines])
            for each in self.failures
        ]
        return [*failures, *self._written(), self._totals()]

    def markdown(self) -> str:
        rows = [(each.name, each.status, join(" ", each.lines)) for each in self.failures]
        tables = [Section("Images", rows, ("image", "status", "why")), *self._written()]
        lines = as_markdown([self._totals(), *(table for table in tables if table.rows)]).splitlines(
            keepends=True
        )
        sizes = itertools.accumulate(len(line.encode()) for line in lines)
        kept = sum(size <= _SUMMARY_BYTES for size in sizes)
        rest = f"\n{counted(len(lines) - kept, 'more line')} did not fit. The JSON has them all.\n"
        text = "".join(lines[:kept]) + (rest if kept < len(lines) else "")
        return signed(text + MARK_COMMENT, SUMMARY.words)

    def junit(self) -> bytes:
        errors = self.counts["unreadable"]
        counts = {"tests": len(self.outcomes), "failures": len(self.failures) - errors, "errors": errors}
        root = ElementTree.Element("testsuites")
        suite = ElementTree.SubElement(
            root, "testsuite", {name: str(count) for name, count in counts.items()}, name="imgmetrics"
        )
        properties = ElementTree.SubElement(suite, "properties")  # Jenkins allows none in a test case
        for outcome in self.outcomes:
            case = ElementTree.SubElement(
                suite, "testcase", classname="imgmetrics", name=printable(outcome.name)
            )
            for key, value in outcome.metrics.items():
                ElementTree.SubElement(
                    properties, "property", name=printable(f"{outcome.name}.{key}"), value=str(value)
                )
            if outcome.has_failed:
                lines = [printable(as_shown(line)) for line in outcome.lines]
                kind = "error" if outcome.status == "unreadable" else "failure"
                element = ElementTree.SubElement(case, kind, message=lines[0], type=outcome.status)
                element.text = "\n".join(lines)
        text = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True).decode()
        return signed(text + MARK_COMMENT, JUNIT.words).encode()
