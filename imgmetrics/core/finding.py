"""A remark about a comparison that its reader should see."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Literal

Severity = Literal["note", "warning", "error"]


@dataclass(frozen=True, slots=True)
class Finding:
    """A stable `code` for programs and a `message` for people."""

    code: str
    severity: Severity
    message: str


def gathered(by_image: Mapping[str, Iterable[Finding]]) -> list[Finding]:
    """Give one finding for each code that any image has, with the first image's message."""
    by_code: dict[str, dict[str, Finding]] = {}
    for name, findings in by_image.items():
        for finding in findings:
            by_code.setdefault(finding.code, {}).setdefault(name, finding)
    return [
        replace(first, message=f"In {len(found)} of {len(by_image)} images, such as {name}: {first.message}")
        for found in by_code.values()
        for name, first in [next(iter(found.items()))]
    ]
