"""The command `imgmetrics check`."""

import functools
from pathlib import Path
from typing import Any

import click
from click import Option

from imgmetrics._cli.help import GroupedCommand, flag
from imgmetrics._cli.output import json_option, print_result, progress_bar
from imgmetrics._cli.pair_options import (
    axes_option,
    background_option,
    given,
    key_options,
    limit_option,
    mask_option,
    metrics_option,
    orientation_option,
    range_options,
    resource_options,
)
from imgmetrics._core.advice import join
from imgmetrics._core.errors import InputError

_HEADINGS = {
    "Common options": [
        Option(["--update"], is_flag=True, help="Copy each new or changed output over its baseline."),
        Option(
            ["--config"],
            type=Path,
            metavar="FILE",
            help="Read tolerances from [tool.imgmetrics] in this file; by "
            "default the nearest pyproject.toml.",
        ),
    ],
    "Tolerances": [
        Option(
            ["--atol"], type=float, metavar="X", help="Let a sample differ by X, in the image's own units."
        ),
        Option(
            ["--rtol"],
            type=float,
            metavar="X",
            help="Let a sample differ by X times the baseline's value, in addition to --atol.",
        ),
        Option(
            ["--max-pixels"],
            type=int,
            metavar="N",
            help="Let N pixels differ by more than --atol and --rtol allow.",
        ),
        Option(
            ["--max-fraction"],
            type=float,
            metavar="X",
            help="Like --max-pixels, as a fraction of the pixels from 0 to 1.",
        ),
        Option(
            ["--max-error"],
            type=float,
            metavar="X",
            help="Fail if any sample differs by more than X, whatever else is allowed.",
        ),
        limit_option,
        metrics_option("Also measure these metrics, so that --limit can name them."),
    ],
    "Output": [
        json_option,
        Option(
            ["--report"], metavar="FILE", help="Write an HTML page of the failures, with their likely causes."
        ),
        Option(
            ["--failures"],
            type=Path,
            metavar="FOLDER",
            help="Save the failures with a page, to review them and to choose some for `imgmetrics accept`.",
        ),
        Option(["--junit"], metavar="FILE", help="Write JUnit XML."),
        Option(
            ["--summary", "--markdown"], metavar="FILE", help="Write a summary in Markdown, for a CI page."
        ),
    ],
    "Region to compare": [
        mask_option,
        Option(
            ["--ignore"],
            multiple=True,
            metavar="ROWS,COLUMNS",
            help="Ignore a box, as in 10:20,30:40. Can be repeated.",
        ),
        flag(
            "--ignore-transparent",
            help="Ignore the colour of pixels that are fully transparent in both images.",
        ),
        flag("--antialiasing", help="Ignore pixels that look anti-aliased."),
        background_option,
    ],
    "Scale and range": range_options,
    "Reading files": [
        *key_options(reference="the baselines", prediction="the outputs"),
        axes_option,
        orientation_option,
    ],
    "Speed and memory": resource_options,
}


@click.command(cls=GroupedCommand, headings=_HEADINGS)
@click.argument("baselines", type=Path)
@click.argument("outputs", type=Path)
def check(
    baselines: Path,
    outputs: Path,
    config: Path | None,
    update: bool,
    junit: str | None,
    summary: str | None,
    report: str | None,
    failures: Path | None,
    as_json: bool,
    **arguments: Any,
) -> None:
    """Check OUTPUTS against BASELINES: two files or two folders. By default they must be equal.

    Exits with 1 if an image has changed, is missing or is extra. Exits with 2 if an image cannot be read, or
    if there are no images.
    """
    from imgmetrics._inputs.options import resolve_options
    from imgmetrics._report.saving import JUNIT, PAGE, SUMMARY, check_output, write_atomically
    from imgmetrics.testing.check_views import CheckReport
    from imgmetrics.testing.defaults import Defaults
    from imgmetrics.testing.folder_check import check_files
    from imgmetrics.testing.tolerance import Tolerance

    loading = resolve_options(
        {
            name: arguments.pop(name)
            for name in ("key", "reference_key", "prediction_key", "max_gb", "threads")
        }
    )
    defaults, typed = Defaults(config) if config else Defaults.above(Path.cwd()), given(arguments)
    Tolerance.of(typed)
    inputs = [baselines, outputs, *filter(None, [arguments["mask"], config])]
    for path, kind in ((junit, JUNIT), (report, PAGE), (summary, SUMMARY)):
        if path is not None:
            check_output(path, kind, inputs)
    if failures and any(failures.resolve().is_relative_to(each.resolve()) for each in (baselines, outputs)):
        raise InputError(
            f"The images in {failures} would be checked too. Save the failures in another place."
        )
    tolerance_of = functools.partial(defaults.tolerance, given=typed)
    with progress_bar("Checking") as advance:
        outcomes, remarks = check_files(
            baselines, outputs, tolerance_of, loading, advance, is_updating=update
        )
    applied = defaults.applied(
        (each.name for each in outcomes if each.status not in ("missing", "extra")), typed
    )
    remarks += defaults.remarks(applied)
    if failures:
        from imgmetrics.testing.check_failures import save_failures

        remarks += save_failures(failures, outcomes, baselines, outputs, tolerance_of, loading)
    checked = CheckReport(outcomes, {"tolerances": typed, "config": applied}, remarks)
    if junit:
        write_atomically(junit, checked.junit())
    if summary:
        write_atomically(summary, checked.markdown().encode())
    if report:
        from imgmetrics.testing.failure_page import failure_page

        write_atomically(report, failure_page(outcomes, tolerance_of, loading))
    unreadable = [line for outcome in outcomes if outcome.status == "unreadable" for line in outcome.lines]
    print_result(checked, [] if unreadable else checked.findings, as_json)
    if unreadable:
        raise InputError(join("\n", unreadable))


_ACCEPT_HEADINGS = {
    "Options": [Option(["--all", "takes_all"], is_flag=True, help="Accept every failure."), json_option]
}


@click.command(cls=GroupedCommand, headings=_ACCEPT_HEADINGS, short_help="Make chosen outputs the baselines.")
@click.argument("folder", type=Path)
@click.argument("patterns", nargs=-1)
def accept(folder: Path, patterns: tuple[str, ...], takes_all: bool, as_json: bool) -> None:
    """Copy the outputs that PATTERNS name, from a FOLDER of failures, over their baselines.

    The folder comes from pytest or from `check --failures`, perhaps on another machine. A pattern is the name
    of a test or of a baseline, and may have * and ?. Without any, the failures are listed.

    Run it in the project's folder. It writes only below the working folder, and only if a baseline is still
    the one that was compared. Exits with 2 if any chosen output is not accepted.
    """
    from imgmetrics.testing.accept import accept as accept_failures

    if patterns and takes_all:
        raise click.UsageError("--all takes every failure. Leave out either that or the patterns.")
    review = accept_failures(folder, patterns, takes_all=takes_all)
    print_result(review, [], as_json)
    if review.problems:
        raise InputError(join("\n", review.problems))
