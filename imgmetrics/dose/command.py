"""imgmetrics dose"""

from typing import Any

import click

from imgmetrics._cli.dose_options import dose_options, dvh_options
from imgmetrics._cli.output import json_option, print_result, progress_bar
from imgmetrics._cli.pair_options import (
    choice,
    given,
    limit_option,
    loading_options,
    meaning_options,
    metrics_option,
    pair_arguments,
)


@click.command()
@pair_arguments
@dose_options
@metrics_option("Report these over all voxels.")
@dvh_options
@limit_option
@click.option("--mask", metavar="FILE", help="Analyse only the reference's voxels where this is nonzero.")
@click.option("--nan", type=choice("raise", "omit"), help="For a NaN or infinity on one side only.")
@click.option(
    "--save-gamma", metavar="FILE", help="Write the first gamma map, as .npz, .nii.gz, .nrrd or .mha."
)
@click.option("--plot", metavar="FILE", help="Draw an overview, as .png, .pdf or .svg.")
@click.option("--report", metavar="FILE", help="Write a self-contained HTML page.")
@click.option("--ct", metavar="PATH", help="For the page: a CT to show under the doses.")
@json_option
@meaning_options
@loading_options
def dose(
    save_gamma: str | None,
    plot: str | None,
    report: str | None,
    ct: str | None,
    as_json: bool,
    **arguments: Any,
) -> None:
    """Compare the dose PREDICTION with REFERENCE, by physical position.

    Reads DICOM RTDOSE or a folder of beams, NIfTI, MHA, NRRD, OpenKBP's folders, CSV, PTW .mcc, and .npy or
    .npz with --spacing. Give a measurement first.
    """
    from imgmetrics._report.saving import GAMMA_MAP, PAGE, PLOT, check_output
    from imgmetrics.dose.compare import compare_dose

    if ct and not report:
        raise click.UsageError("--ct is shown in the page. Add --report FILE.")
    roles = "reference", "prediction", "mask", "structures", "plan"
    inputs = [arguments[role] for role in roles if arguments[role]]
    for path, kind in ((save_gamma, GAMMA_MAP), (plot, PLOT), (report, PAGE)):
        if path is not None:
            check_output(path, kind, inputs)
    with progress_bar("Gamma") as advance:
        result = compare_dose(progress=advance, **given(arguments))
    if save_gamma:
        next(iter(result.gamma.values())).save(save_gamma)
    if plot:
        result.plot(plot)
    if report:
        result.report(report, ct=ct)
    print_result(result, result.findings, as_json)
