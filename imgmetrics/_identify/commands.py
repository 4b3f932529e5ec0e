"""The commands `imgmetrics identify` and `imgmetrics audit`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click
from click import Option

from imgmetrics._cli.help import GroupedCommand, choice
from imgmetrics._cli.output import json_option, print_result
from imgmetrics._cli.pair_options import (
    data_range_option,
    given,
    metrics_option,
    pair_headings,
    predictors_option,
    preset_option,
    resource_options,
)

if TYPE_CHECKING:
    from imgmetrics._identify.audit import RowsAre

_IDENTIFY_HEADINGS = {
    "Common options": [
        Option(["--claimed"], metavar="KEY", help="What the number was called, such as rmse or nrmse."),
        metrics_option("Also try these metrics."),
        data_range_option,
        preset_option,
        predictors_option,
        json_option,
    ],
    **pair_headings,
    "Speed and memory": resource_options,
}
_AUDIT_HEADINGS = {
    "Common options": [
        Option(
            ["--rows"],
            type=choice("auto", "images", "means"),
            default="auto",
            help="Whether each row is one image or a mean over images. By default the table's labels decide.",
        ),
        json_option,
    ]
}


@click.command(
    cls=GroupedCommand,
    headings=_IDENTIFY_HEADINGS,
    context_settings={"ignore_unknown_options": True},  # so that VALUE can be negative
)
@click.argument("reference")
@click.argument("prediction")
@click.argument("value")
def identify(as_json: bool, **arguments: Any) -> None:
    """Find the formula that gives VALUE for this pair.

    Type VALUE as it was reported: 0.0574, 9e-06, 5.74% or 0,0574. Exits with 1 if VALUE is not the
    metric that --claimed names.
    """
    from imgmetrics._engine import backend
    from imgmetrics._identify.identify import identify as identify_value

    with backend.deferred():
        matches = identify_value(**given(arguments))
    print_result(matches, matches.findings, as_json)


@click.command(cls=GroupedCommand, headings=_AUDIT_HEADINGS)
@click.argument("table")
def audit(table: str, rows: RowsAre, as_json: bool) -> None:
    """Check that the numbers in TABLE are possible.

    Reads CSV, TSV, JSON, Markdown, LaTeX and xlsx, and needs no images. Exits with 1 if one is impossible.
    """
    from imgmetrics._identify.audit import audit as audit_table

    findings = audit_table(table, rows=rows)
    print_result(findings, findings, as_json)
