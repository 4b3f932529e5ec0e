"""The record of one failed check. It is stored, and may come from another machine."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Failure:
    key: str
    """The name of its folder. As a pattern, it makes `imgmetrics accept` take this failure alone."""
    name: str
    status: str
    lines: list[str]
    metrics: dict[str, float]
    """Of `differing_pixels`, `max_error`, `rmse` and others, those that could be measured."""
    files: list[str] = field(default_factory=list)
    """The names of the files in its folder."""
    refusal: str = ""
    """Why it cannot be accepted. It is empty if it can."""
