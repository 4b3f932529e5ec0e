"""The command `imgmetrics compare`."""

from typing import Any

import click
from click import Option

from imgmetrics._cli.dose_options import dose_headings, structure_options
from imgmetrics._cli.help import GroupedCommand
from imgmetrics._cli.output import json_option, print_result, progress_bar
from imgmetrics._cli.pair_options import (
    connected,
    data_range_option,
    given,
    labels_option,
    limit_option,
    mask_option,
    metrics_option,
    pair_headings,
    predictors_option,
    preset_option,
    resource_options,
    scheduler_option,
)
from imgmetrics._core.errors import InputError

_HEADINGS = {
    "Common options": [
        metrics_option("Report only these metrics."),
        data_range_option,
        mask_option,
        preset_option,
        limit_option,
        Option(["--diagnose"], is_flag=True, help="List the largest errors, and look for their causes."),
    ],
    "Output": [
        json_option,
        Option(["--plot"], metavar="FILE", help="Draw the images and their errors, as .png, .pdf or .svg."),
        Option(["--report"], metavar="FILE", help="Write a self-contained HTML page. Implies --diagnose."),
    ],
    "More results": [
        Option(["--per-channel"], is_flag=True, help="Also score each channel."),
        Option(["--per-slice"], is_flag=True, help="Also score each slice or page."),
        labels_option,
        predictors_option,
        Option(
            ["--cross-check"],
            is_flag=True,
            help="Check the results against scikit-image and against each other.",
        ),
    ],
    **pair_headings,
    "Speed and memory": [*resource_options, scheduler_option],
    **dose_headings,
    "Doses: structures": structure_options,
}


@click.command(cls=GroupedCommand, headings=_HEADINGS)
@click.argument("reference")
@click.argument("prediction")
def compare(
    as_json: bool,
    plot: str | None,
    report: str | None,
    diagnose: bool,
    scheduler: str | None,
    **arguments: Any,
) -> None:
    """Measure how far PREDICTION is from REFERENCE.

    Reads PNG, TIFF, JPEG, EXR and other pictures, array files, NIfTI, and DICOM files or folders. Large .npy,
    TIFF, HDF5 and Zarr images are streamed.
    """
    from imgmetrics._compare.compare import compare as compare_pair
    from imgmetrics._engine import backend
    from imgmetrics._report.saving import PAGE, PLOT, check_output

    inputs = [arguments[role] for role in ("reference", "prediction", "mask") if arguments[role]]
    labels = arguments["labels"] or {}
    inputs += [labels] if isinstance(labels, str) else labels.values()
    for path, kind in ((plot, PLOT), (report, PAGE)):
        if path is not None:
            check_output(path, kind, inputs)
    click.get_current_context().with_resource(backend.deferred())
    with connected(scheduler) as client, progress_bar("Comparing") as advance:
        result = compare_pair(
            diagnose=diagnose or report is not None, client=client, progress=advance, **given(arguments)
        )
    try:
        if plot:
            result.plot(plot)
        if report:
            result.report(report)
    except InputError:  # too large to draw, which is no reason to lose the numbers
        print_result(result, [], as_json)
        raise
    print_result(result, result.findings, as_json)
