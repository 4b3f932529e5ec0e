"""A remark about a comparison that its reader should see."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from imgmetrics._core.advice import Option, options_in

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


def offers_own_level(message: str) -> bool:
    """Tell whether a message suggests a dose that was read from one pair, and so is wrong for others."""
    return any(
        name == "normalization_dose" and isinstance(value, float) for name, value in options_in(message)
    )


def for_one_of(count: int, message: str) -> str:
    """Return a message about one of several images, with a warning if its advice is not for all of them."""
    if count > 1 and offers_own_level(message):
        return message + " That dose holds for this image alone, so score it in a run of its own."
    return message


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
