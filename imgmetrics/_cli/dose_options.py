"""The options of the commands that compare doses in space."""

import re
from typing import Any

import click

from imgmetrics._cli.pair_options import choice, options_of


def _millimetres(
    context: click.Context, parameter: click.Parameter, text: str | None
) -> float | list[float] | None:
    if text is None:
        return None
    # Where something else parts the numbers, a comma is a decimal one.
    parts = re.split(r"[;x× ]+", text.strip()) if re.search(r"[;x×]|\d +[\d-]", text) else text.split(",")
    values = [click.FLOAT(part.replace(",", "."), parameter, context) for part in parts]
    return values[0] if len(values) == 1 else values


def _prescription(context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]) -> Any:
    # A comma before a name parts two targets. Any other is a decimal one.
    parts = [part.rpartition("=") for text in texts for part in re.split(r"[,;]\s*(?=[^,;=]*=)", text)]
    doses = {
        name.strip(): dose
        if dose.lower().endswith("gy")
        else click.FLOAT(dose.replace(",", "."), parameter, context)
        for name, _, dose in parts
    }
    if len(doses) < len(parts) or ("" in doses and len(doses) > 1):
        raise click.BadParameter("Give one dose, or one for each target, as in PTV70=70,PTV56=56.")
    return doses.get("", doses or None)


def _normalization(
    context: click.Context, parameter: click.Parameter, text: str | None
) -> float | str | None:
    if text is None or text.lower() == "max":
        return text and "max"
    return float(click.FLOAT(text, parameter, context))


dvh_options = options_of(
    click.option(
        "--structure",
        "structure_names",
        multiple=True,
        metavar="NAME",
        help="Report only this one; can be repeated.",
    ),
    click.option(
        "--prescription",
        multiple=True,
        callback=_prescription,
        metavar="[NAME=]DOSE",
        help="For percentages, Vx%, CI and GI; with names, for each target. It may end in Gy or cGy.",
    ),
    click.option(
        "--dvh-metrics", metavar="NAMES", help="Report these for each structure, as in D95%,D2cc,V20Gy."
    ),
    click.option(
        "--interpolation", type=choice("steps", "linear"), help="How Dx is taken; by steps unless you say."
    ),
    click.option(
        "--goal",
        "--goals",
        "goals",
        multiple=True,
        metavar="GOAL",
        help="Such as 'Heart: mean <= 4 Gy', or a file of them; exit with 1 on a miss. Can be repeated.",
    ),
    click.option("--title", metavar="TEXT", help="For the page and the record."),
)
dose_options = options_of(
    click.option(
        "--gamma",
        multiple=True,
        metavar="CRITERIA",
        help="3%/2mm by default, or such as '2%/2mm local'; can be repeated.",
    ),
    click.option(
        "--local", is_flag=True, default=None, help="Use local gamma where a criterion does not say."
    ),
    click.option(
        "--cutoff",
        "--cutoff-percent",
        "cutoff_percent",
        type=float,
        metavar="PERCENT",
        help="Of the normalisation dose; 10 by default.",
    ),
    click.option(
        "--normalization-dose",
        callback=_normalization,
        metavar="DOSE",
        help="By default the reference's maximum; 'max' confirms it, except under a protocol.",
    ),
    click.option(
        "--max-gamma", type=float, metavar="G", help="Cap gamma, which is faster and keeps the pass rate."
    ),
    click.option(
        "--search", type=choice("exact", "voxel"), help="voxel looks at voxel centres only, as SlicerRT does."
    ),
    click.option(
        "--protocol", type=choice("tg218"), help="Use its criteria, and judge the pass rate by its limits."
    ),
    click.option(
        "--min-pass-rate", type=float, metavar="PERCENT", help="Exit with 1 if any criterion's rate is lower."
    ),
    click.option(
        "--structures", metavar="PATH", help="An RTSTRUCT, a label map, a .seg.nrrd or a folder of masks."
    ),
    click.option("--plan", metavar="FILE", help="An RTPLAN, for the prescription and the fractions."),
    click.option(
        "--plane", metavar="NAME", help="Put a measured plane in the volume: axial, coronal or sagittal."
    ),
    click.option("--at", callback=_millimetres, metavar="X,Y,Z", help="That plane's centre, in mm."),
    click.option(
        "--align",
        is_flag=True,
        default=None,
        help="Find the reference's shift, and give the pass rate with and without it.",
    ),
    click.option(
        "--max-shift-mm", type=float, metavar="MM", help="A longer shift fails the verdict; 3 by default."
    ),
    click.option(
        "--dose-unit", metavar="Gy|cGy", help="The unit of the results, and of a dose that states none."
    ),
    click.option(
        "--spacing", callback=_millimetres, metavar="MM", help="For arrays, in axis order, as in 2.5,2,2."
    ),
    click.option("--prediction-spacing", callback=_millimetres, metavar="MM", help="If it differs."),
    *(
        decorator
        for role in ("reference", "prediction")
        for decorator in (
            click.option(
                f"--{role}-origin", callback=_millimetres, metavar="MM", help="An array's first voxel centre."
            ),
            click.option(
                f"--{role}-factor",
                type=float,
                metavar="X",
                help="Multiply the dose, as by 30 for its fractions.",
            ),
        )
    ),
)
