"""The arguments and options of every command that reads a pair."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from imgmetrics.core.limits import MAX_GB

Command = TypeVar("Command", bound=Callable[..., Any])


def _channels(context: click.Context, parameter: click.Parameter, text: str | None) -> Any:
    if text is None or text.lower() in ("rgb", "luma"):
        return text and text.lower()
    try:
        return [int(index) for index in text.split(",")]
    except ValueError:
        raise click.BadParameter(f"{text!r} is not rgb, luma or indices such as 0,2.") from None


def _channel_axis(context: click.Context, parameter: click.Parameter, text: str) -> Any:
    if text.lower() in ("auto", "none"):
        return "auto" if text.lower() == "auto" else None
    return click.INT(text, parameter, context)


def _choice(*names: str) -> click.Choice[str]:
    return click.Choice(names, case_sensitive=False)


_DECORATORS = (
    click.argument("reference"),
    click.argument("prediction"),
    click.option("--mask", metavar="FILE", help="Count only the samples where this image is nonzero."),
    click.option("--crop", type=int, default=0, metavar="N", help="Take N pixels off each side."),
    click.option(
        "--channels", callback=_channels, metavar="WHICH", help="rgb, luma, or indices such as 0,2."
    ),
    click.option(
        "--channel-axis",
        callback=_channel_axis,
        default="auto",
        metavar="AXIS",
        help="The channel axis of arrays, or none.",
    ),
    click.option(
        "--batch-axis", type=int, metavar="AXIS", help="Score each image along this axis, and average."
    ),
    click.option(
        "--predictors", type=int, metavar="N", help="Add adjusted R² for a model with N predictors."
    ),
    click.option(
        "--scale",
        type=_choice("auto", "stored", "unit", "reference-max", "own-max"),
        default="auto",
        help="How stored values become comparable.",
    ),
    click.option(
        "--data-range",
        type=float,
        metavar="L",
        help="The peak signal of PSNR; by default from the reference.",
    ),
    click.option(
        "--nan",
        type=_choice("raise", "omit"),
        default="raise",
        help="For a NaN or infinity on one side only.",
    ),
    click.option("--key", metavar="NAME", help="The array to take from both .npz archives."),
    *(
        click.option(f"--{role}-key", metavar="NAME", help=f"The array to take from the {role}'s archive.")
        for role in ("reference", "prediction", "mask")
    ),
    click.option(
        "--max-gb",
        type=click.FloatRange(0, min_open=True),
        default=MAX_GB,
        show_default=True,
        metavar="GB",
        help="Refuse a file that declares more data.",
    ),
    click.option(
        "--threads", type=click.IntRange(1), metavar="N", help="By default one for each core, up to 8."
    ),
)


def pair_options(command: Command) -> Command:
    for decorator in reversed(_DECORATORS):
        command = decorator(command)
    return command


def with_files_loaded(arguments: dict[str, Any]) -> dict[str, Any]:
    """Turn a command's arguments into a function's, by loading the files under the loading options."""
    from imgmetrics.inputs.side import load_sides

    arguments = dict(arguments)
    key, max_gb = arguments.pop("key"), arguments.pop("max_gb")
    keys = {role: arguments.pop(f"{role}_key") or key for role in ("reference", "prediction")}
    keys["mask"] = arguments.pop("mask_key")
    paths = {role: arguments[role] for role in keys if arguments[role] is not None}
    return arguments | dict(zip(paths, load_sides(paths, keys, arguments["threads"], max_gb), strict=True))
