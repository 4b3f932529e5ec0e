"""A remark about a comparison that its reader should see."""

from dataclasses import dataclass
from typing import Literal

Severity = Literal["note", "warning", "error"]


@dataclass(frozen=True, slots=True)
class Finding:
    """A stable `code` for programs and a `message` for people."""

    code: str
    severity: Severity
    message: str
