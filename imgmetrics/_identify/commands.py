"""imgmetrics identify"""

from typing import Any

import click

from imgmetrics._cli.output import json_option, print_result
from imgmetrics._cli.pair_options import (
    given,
    metrics_option,
    pair_arguments,
    pair_options,
    predictors_option,
)


@click.command(context_settings={"ignore_unknown_options": True})  # so that VALUE can be negative
@click.option("--claimed", metavar="KEY", help="What the number was called, such as rmse or nrmse.")
@metrics_option("Also search these.")
@predictors_option
@json_option
@pair_arguments
@pair_options
@click.argument("value")
def identify(as_json: bool, **arguments: Any) -> None:
    """Find the formula that gives VALUE for this pair.

    Type VALUE as it was reported: 0.0574, 9e-06, 5.74% or 0,0574. Exits with 1 if it is not what is claimed.
    """
    from imgmetrics._engine import backend
    from imgmetrics._identify.identify import identify as identify_value

    with backend.deferred():
        matches = identify_value(**given(arguments))
    print_result(matches, matches.findings, as_json)


@click.command()
@click.argument("table")
@click.option(
    "--rows",
    type=click.Choice(["auto", "images", "means"], case_sensitive=False),
    default="auto",
    help="Whether each row is one image or a mean over images; by default its labels say.",
)
@json_option
def audit(table: str, rows: Any, as_json: bool) -> None:
    """Check that the numbers in TABLE are possible.

    Reads CSV, TSV, JSON, Markdown, LaTeX and xlsx, and needs no images. Exits with 1 if one is impossible.
    """
    from imgmetrics._identify.audit import audit as audit_table

    findings = audit_table(table, rows=rows)
    print_result(findings, findings, as_json)
