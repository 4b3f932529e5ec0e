"""imgmetrics check"""

import functools
from pathlib import Path
from typing import Any

import click

from imgmetrics._cli.output import json_option, print_result, progress_bar
from imgmetrics._cli.pair_options import (
    background_option,
    given,
    limit_option,
    meaning_options,
    metrics_option,
)
from imgmetrics._core.advice import join
from imgmetrics._core.errors import InputError


@click.command()
@click.argument("baselines", type=Path)
@click.argument("outputs", type=Path)
@click.option(
    "--atol", type=float, metavar="X", help="What a sample may differ by, in the image's own units."
)
@click.option("--rtol", type=float, metavar="X", help="And by this share of the baseline's value.")
@click.option("--max-pixels", type=int, metavar="N", help="How many pixels may differ by more.")
@click.option("--max-fraction", type=float, metavar="X", help="The same, as a share from 0 to 1.")
@click.option(
    "--max-error", type=float, metavar="X", help="What no sample may differ by, whatever else is allowed."
)
@limit_option
@metrics_option("Also measure these, which a limit can then name.")
@meaning_options
@background_option
@click.option("--mask", metavar="FILE", help="Count only the pixels where this image is nonzero.")
@click.option(
    "--ignore", multiple=True, metavar="ROWS,COLUMNS", help="A box, as in 10:20,30:40; can be repeated."
)
@click.option(
    "--ignore-transparent", is_flag=True, default=None, help="Pass over colour under an alpha of 0."
)
@click.option("--antialiasing", is_flag=True, default=None, help="Pass over anti-aliased pixels.")
@click.option(
    "--config",
    type=Path,
    metavar="FILE",
    help="Has [tool.imgmetrics]; by default the nearest pyproject.toml.",
)
@click.option("--update", is_flag=True, help="Make the outputs that are new or do not match the baselines.")
@click.option("--junit", metavar="FILE", help="Write JUnit XML.")
@click.option("--summary", "--markdown", metavar="FILE", help="Write Markdown for a CI page.")
@click.option(
    "--report", metavar="FILE", help="Write an HTML page of the failures, with their likely causes."
)
@json_option
@click.option("--key", metavar="NAME", help="The array to take from .npz, HDF5, Zarr or .mat files.")
@click.option("--reference-key", metavar="NAME", help="The same, for the baselines alone.")
@click.option("--prediction-key", metavar="NAME", help="The same, for the outputs alone.")
@click.option("--max-gb", type=float, metavar="GB", help="The most of one image to hold in memory.")
@click.option(
    "--threads", type=click.IntRange(1), metavar="N", help="By default one for each core, up to 16."
)
def check(
    baselines: Path,
    outputs: Path,
    config: Path | None,
    update: bool,
    junit: str | None,
    summary: str | None,
    report: str | None,
    as_json: bool,
    **arguments: Any,
) -> None:
    """Check OUTPUTS against BASELINES: two files or two folders. By default they must be equal.

    Exits with 1 if an image changed, is missing or is extra; with 2 if one cannot be read, or there is none.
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
    tolerance_of = functools.partial(defaults.tolerance, given=typed)
    with progress_bar("Checking") as advance:
        outcomes, remarks = check_files(
            baselines, outputs, tolerance_of, loading, advance, is_updating=update
        )
    applied = defaults.applied(
        (each.name for each in outcomes if each.status not in ("missing", "extra")), typed
    )
    remarks += defaults.remarks(applied)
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
