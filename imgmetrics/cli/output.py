"""Print results for people or for programs."""

from __future__ import annotations

import re
import shutil
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Protocol

import click

if TYPE_CHECKING:
    from imgmetrics.core.finding import Finding
    from imgmetrics.report.section import Section

json_option = click.option("--json", "as_json", is_flag=True, help="Print strict JSON at full precision.")

_WITH_VALUES = (
    "scale|nan|channels|crop|predictors|batch_axis|channel_axis|per_channel|diagnose|rows|spacing|prescription|"
    r"structures|atol|rtol|max_pixels|max_fraction|max_error|ignore_frame_of_reference|\w+_factor"
)
_ALONE = (
    r"data_range|channel_axis|batch_axis|window_size|group_by|"
    r"normalization_dose|max_gamma|max_gb|(?:reference|prediction)_(?:origin|factor)"
)
_KEYWORD = re.compile(
    rf"(?<![^\s(])(?:({_WITH_VALUES})=(?:True|[\"']([\w-]+)[\"']|(-?\w+(?:\.\d+)?(?:e?[+-]\d+)?))?|({_ALONE}))"
    r"(?=[\s,;)]|\.(?:\s|$)|$)"
)


class _Printable(Protocol):
    def to_dict(self) -> dict[str, Any]: ...

    def sections(self) -> list[Section]: ...


def in_command_terms(message: str) -> str:
    """Spell the Python keywords that a message suggests as this command's options.

    >>> in_command_terms('Pass scale="unit" or data_range.')
    'Pass --scale unit or --data-range.'
    """

    def option(match: re.Match[str]) -> str:
        name, value = match[1] or match[4], match[2] or match[3]
        return f"--{name.replace('_', '-')}{f' {value}' if value else ''}"

    return _KEYWORD.sub(option, message)


def print_sections(sections: Iterable[Section]) -> None:
    from imgmetrics.report.terminal import as_text

    worded = (
        section._replace(rows=[tuple(map(in_command_terms, row)) for row in section.rows])
        for section in sections
    )
    width = shutil.get_terminal_size((100, 24)).columns
    text = as_text(worded, width, lambda title: click.style(title, bold=True))
    encoding = sys.stdout.encoding or "utf-8"
    click.echo(text.encode(encoding, "backslashreplace").decode(encoding))


def print_result(result: _Printable, findings: Iterable[Finding], as_json: bool) -> None:
    """Print a result, and exit with 1 if a finding is an error."""
    from imgmetrics.report.strict_json import as_text

    if as_json:
        click.echo(as_text(result.to_dict()))
    else:
        print_sections(result.sections())
    if any(finding.severity == "error" for finding in findings):
        click.get_current_context().exit(1)
