"""A remark about a comparison that its reader should see."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from imgmetrics._core.advice import Option, for_one_of, options_in

Severity = Literal["note", "warning", "error"]


@dataclass(frozen=True, slots=True)
class Finding:
    """A stable `code` for programs and a `message` for people."""

    code: str
    severity: Severity
    message: str

    @property
    def options(self) -> list[Option]:
        """The options that the message suggests, each with its `name` and `value`."""
        return options_in(self.message)

    @property
    def is_about_all(self) -> bool:
        """Whether it is about all the references of a batch or data set together."""
        return self.code == "range-needed"

    def with_prefix(self, prefix: str) -> Finding:
        return replace(self, message=prefix + self.message)


def gathered(by_image: Mapping[str, Iterable[Finding]]) -> list[Finding]:
    """Return one finding for each code that any image has, with the first image's message."""
    by_code: dict[str, dict[str, Finding]] = {}
    for name, findings in by_image.items():
        for finding in findings:
            by_code.setdefault(finding.code, {}).setdefault(name, finding)
    findings = []
    for found in by_code.values():
        name, first = next(iter(found.items()))
        first = replace(first, message=for_one_of(len(by_image), first.message))
        prefix = f"In {len(found)} of {len(by_image)} images, such as {name}: "
        if len(found) < len(by_image) and any(each.name.endswith("_factor") for each in first.options):
            first = replace(
                first,
                message=first.message
                + " But a factor applies to all images and models, so convert these files in its place.",
            )
        findings.append(first if first.is_about_all else first.with_prefix(prefix))
    return findings
