"""A command whose help lists its options under headings."""

from collections.abc import Mapping, Sequence
from typing import Any

import click

Headings = Mapping[str, Sequence[click.Option]]


class GroupedCommand(click.Command):
    """A command that takes its options by heading.

    An option that is under several headings is shown under the first. So a command can list its common
    options at the top, and then add shared groups that hold them too.
    """

    def __init__(self, *, headings: Headings, params: list[click.Parameter], **settings: Any) -> None:
        self._heading_of: dict[click.Parameter, str] = {}
        for heading, options in headings.items():
            for option in options:
                self._heading_of.setdefault(option, heading)
        super().__init__(params=[*self._heading_of, *params], **settings)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        rows: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (row := parameter.get_help_record(ctx)):
                rows.setdefault(self._heading_of.get(parameter, "Help"), []).append(row)
        for heading, own in rows.items():
            with formatter.section(heading):
                formatter.write_dl(own)


def flag(*names: str, help: str) -> click.Option:
    """Declare a flag whose value is None unless it is typed, so that a preset or a file can still set it."""
    return click.Option(names, is_flag=True, default=None, help=help)


def choice(*names: str) -> click.Choice[str]:
    return click.Choice(names, case_sensitive=False)
