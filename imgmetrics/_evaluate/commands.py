"""imgmetrics evaluate"""

from typing import Any

import click

from imgmetrics._cli.dose_options import dose_options, dvh_options
from imgmetrics._cli.output import json_option, print_result, progress_bar
from imgmetrics._cli.pair_options import (
    connected,
    given,
    labels_option,
    limit_option,
    metrics_option,
    pair_options,
    scheduler_option,
)


def _predictors(context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]) -> Any:
    parts = [part.rpartition("=") for text in texts for part in text.split(",")]
    counts = {name: click.INT(count, parameter, context) for name, _, count in parts}
    return counts[""] if list(counts) == [""] else counts or None


def _patch(context: click.Context, parameter: click.Parameter, text: str | None) -> list[int] | None:
    return None if text is None else [click.INT(part, parameter, context) for part in text.split(",")]


@click.command()
@click.argument("references")
@click.argument("predictions", nargs=-1, required=True)
@metrics_option("The first ranks the models.")
@labels_option
@click.option("--manifest", metavar="FILE", help="A table that pairs the files, in place of their names.")
@click.option("--group-by", metavar="COLUMN", help="The manifest's column that groups the images.")
@click.option(
    "--predictors", multiple=True, callback=_predictors, metavar="[MODEL=]N", help="Add adjusted R-squared."
)
@click.option(
    "--output",
    "outputs",
    multiple=True,
    metavar="FILE",
    help="Write .csv, .json, .md or .tex; can be repeated.",
)
@click.option("--plot", metavar="FILE", help="Draw the models side by side, as .png, .pdf or .svg.")
@click.option("--plot-image", metavar="NAME", help="The image to draw; by default a typical one.")
@click.option("--patch", callback=_patch, metavar="ROW,COLUMN,SIZE", help="The part of it to enlarge.")
@click.option("--report", metavar="FILE", help="Write a self-contained HTML page.")
@click.option("--log", metavar="FILE", help="Append this run to a log, for `imgmetrics history`.")
@click.option("--label", default="", metavar="NAME", help="The run's name in the log.")
@limit_option
@scheduler_option
@json_option
@pair_options
@dose_options
@dvh_options
def evaluate(
    references: str,
    predictions: tuple[str, ...],
    outputs: tuple[str, ...],
    plot: str | None,
    plot_image: str | None,
    patch: list[int] | None,
    report: str | None,
    log: str | None,
    label: str,
    as_json: bool,
    scheduler: str | None,
    **arguments: Any,
) -> None:
    """Score each folder of PREDICTIONS against the folder of REFERENCES.

    Files pair by relative name, with any extension and a common prefix, suffix or word. In place of a folder,
    a pattern in quotes, such as 'data/*/ct.nii.gz', pairs by what its stars stand for. If any file cannot be
    paired or scored, all such are listed, the finished rows are written, and the exit status is 2.
    """
    from imgmetrics._engine import backend
    from imgmetrics._evaluate.evaluate import evaluate as evaluate_folders
    from imgmetrics._evaluate.evaluation import IncompleteError
    from imgmetrics._evaluate.run_log import check_log
    from imgmetrics._report.saving import PAGE, PLOT, TABLE, check_output

    kept = [path for path in (arguments["manifest"], log) if path]
    for path in outputs:
        check_output(path, TABLE, kept)
    if report is not None:
        check_output(report, PAGE, kept)
    if plot is not None:
        check_output(plot, PLOT, [*kept, references, *predictions])
    elif plot_image or patch:
        raise click.UsageError("--plot-image and --patch are for a figure. Add --plot FILE.")
    if log is not None:
        check_log(log)
    elif label:
        raise click.UsageError("--label names a run in a log. Add --log FILE.")
    failure = None
    try:
        with backend.deferred(), connected(scheduler) as client, progress_bar("Scoring") as advance:
            evaluation = evaluate_folders(
                references, predictions, client=client, progress=advance, **given(arguments)
            )
    except IncompleteError as error:
        failure, evaluation = error, error.evaluation
    has_rows = any(evaluation.rows.values())  # or a mistyped folder would wipe out earlier results
    for path in outputs if has_rows else ():
        evaluation.save(path)
    if report and has_rows:
        evaluation.report(report)
    if log and not failure:
        evaluation.log(log, label)
    elif log:
        click.echo(f"The run is incomplete, and was not added to {log}.", err=True)
    if plot and has_rows:
        evaluation.plot(plot, image=plot_image, patch=patch)
    if has_rows or as_json:
        print_result(evaluation, [] if failure else evaluation.findings, as_json)
    if failure:
        raise failure


@click.command()
@click.argument("log", default="runs.jsonl")
@json_option
def history(log: str, as_json: bool) -> None:
    """Show the trend of the runs that `evaluate --log` wrote to LOG (by default runs.jsonl)."""
    from imgmetrics._evaluate.history import history as read_history

    runs = read_history(log)
    print_result(runs, runs.findings, as_json)
