"""imgmetrics compare"""

from typing import Any

import click

from imgmetrics.cli.output import json_option, print_json, print_sections
from imgmetrics.cli.pair_options import pair_options, with_files_loaded


@click.command()
@click.option("--metrics", metavar="KEYS", help="Report only these, as in rmse,nrmse_min_max,psnr.")
@click.option("--cross-check", is_flag=True, help="Recompute with scikit-image and verify the identities.")
@click.option("--per-channel", is_flag=True, help="Also score each channel.")
@click.option("--per-slice", is_flag=True, help="Also score each slice or page.")
@click.option("--batch-axis", type=int, metavar="AXIS", help="Score each image along this axis, and average.")
@click.option("--predictors", type=int, metavar="N", help="Add adjusted R² for a model with N predictors.")
@json_option
@pair_options
def compare(as_json: bool, **arguments: Any) -> None:
    """Measure how far PREDICTION is from REFERENCE.

    Reads PNG, TIFF, .npy, .npz, JPEG, BMP, WebP and GIF.
    """
    from imgmetrics.api.comparison import compare as compare_pair
    from imgmetrics.report.sections import sections_of

    result = compare_pair(**with_files_loaded(arguments))
    if as_json:
        print_json(result.to_dict())
    else:
        print_sections(sections_of(result))
