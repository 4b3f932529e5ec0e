"""The options of every command that scores pairs."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import click

from imgmetrics._core.errors import InputError, optional
from imgmetrics._core.limits import MAX_GB
from imgmetrics._inputs.presets import AMBIGUOUS_PRESET, PRESETS

Command = TypeVar("Command", bound=Callable[..., Any])
Decorator = Callable[[Any], Any]
_NO_CHANNELS = "none"


def _word_or(convert: Callable[[str], Any], *words: str) -> Callable[..., Any]:
    """Make a callback for an option that takes one of some words, or else a number."""

    def read(context: click.Context, parameter: click.Parameter, text: str | None) -> Any:
        if text is None or text.lower() in words:
            return text and text.lower()
        try:
            return convert(text)
        except ValueError:
            forms = [*words, "a number" if convert in (int, _width_or_ends) else "indices"]
            raise click.BadParameter(f"{text!r} is not one of: {', '.join(forms)}.") from None

    return read


def _width_or_ends(text: str) -> float | tuple[float, ...]:
    """Read "255" or "-1,1". Where a semicolon parts the ends, a comma is a decimal one."""
    text = text.strip("()[] ")
    ends = tuple(float(part.replace(",", ".")) for part in text.split(";" if ";" in text else ","))
    return ends[0] if len(ends) == 1 else ends


def _labels(context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]) -> Any:
    if len(texts) == 1 and ("=" not in texts[0] or Path(texts[0]).exists()):
        return texts[0]
    masks = dict(text.partition("=")[::2] for text in texts)
    if len(masks) < len(texts) or not all(map(all, masks.items())):
        raise click.BadParameter(
            "Give one label map, or a different name for each mask, as in liver=liver.png."
        )
    return masks or None


def _with_own_modules(context: click.Context, parameter: click.Parameter, text: str | None) -> str | None:
    if text and ":" in text and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # last, so that no file there takes the place of a library
    return text


def metrics_option(purpose: str) -> Decorator:
    help_text = f"{purpose} As in psnr,ssim or, for your own, my_module:my_function."
    return click.option("--metrics", callback=_with_own_modules, metavar="KEYS", help=help_text)


def choice(*names: str) -> click.Choice[str]:
    return click.Choice(names, case_sensitive=False)


def options_of(*decorators: Decorator) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


pair_arguments = options_of(click.argument("reference"), click.argument("prediction"))
predictors_option = click.option(
    "--predictors", type=int, metavar="N", help="Add adjusted R-squared for a model with N predictors."
)
labels_option = click.option(
    "--labels",
    multiple=True,
    callback=_labels,
    metavar="[NAME=]FILE",
    help="Also score each label of a label map; or each named mask, for which it can be repeated.",
)
limit_option = click.option(
    "--limit",
    "limits",
    multiple=True,
    metavar="LIMIT",
    help="Such as 'rmse<=0.5'; exit with 1 if it is broken. Can be repeated.",
)
loading_options = options_of(
    click.option("--key", metavar="NAME", help="The array to take from .npz, HDF5, Zarr or .mat files."),
    *(
        click.option(f"--{role}-key", metavar="NAME", help=f"The same, for the {role} alone.")
        for role in ("reference", "prediction", "mask")
    ),
    click.option(
        "--max-gb",
        type=float,
        metavar="GB",
        help=f"The most of one image to hold in memory; {MAX_GB:g} by default.",
    ),
    click.option(
        "--ignore-frame-of-reference",
        is_flag=True,
        default=None,
        help="For DICOM files whose UIDs were rewritten.",
    ),
    click.option(
        "--threads", type=click.IntRange(1), metavar="N", help="By default one for each core, up to 16."
    ),
)
background_option = click.option(
    "--background",
    type=choice("black", "white"),
    help="Lay alpha over this colour, and fill all outside the mask.",
)
meaning_options = options_of(
    click.option("--axes", metavar="LETTERS", help="The axes of arrays, as in NCHW or ZYX."),
    click.option(
        "--data-range",
        callback=_word_or(_width_or_ends, "type", "class", "white", "max", "max-min"),
        metavar="L",
        help="The peak of PSNR and SSIM; black and white, as in --data-range=-1,1; or type, class, white, "
        "max or max-min.",
    ),
    click.option(
        "--prediction-range",
        callback=_word_or(_width_or_ends),
        metavar="WHITE",
        help="The prediction's white, or black and white as in --prediction-range=-1,1. It is mapped onto "
        "the data range.",
    ),
    click.option("--clip", is_flag=True, default=None, help="Clamp both images to the data range."),
    click.option("--quantize", is_flag=True, default=None, help="Clip, and round to 8 bits."),
    click.option(
        "--magnitude/--no-magnitude",
        default=None,
        help="Compare the magnitudes of complex values, or count the phase too.",
    ),
    click.option(
        "--orientation",
        type=choice("applied", "stored"),
        help="Apply orientation tags, or compare the stored pixels.",
    ),
)
pair_options = options_of(
    click.option(
        "--preset",
        type=choice(*PRESETS, AMBIGUOUS_PRESET),  # which is refused with its own message
        metavar="NAME",
        help=f"Follow another tool's conventions: {', '.join(PRESETS)}.",
    ),
    click.option("--mask", metavar="FILE", help="Count only the samples where this image is nonzero."),
    click.option(
        "--crop", callback=_word_or(int, "square"), metavar="N", help="Take N pixels off each side."
    ),
    click.option("--modcrop", type=int, metavar="N", help="First cut the size to a multiple of N."),
    click.option(
        "--channels",
        callback=_word_or(
            lambda text: list(map(int, text.split(","))),
            "rgb",
            "luma",
            "luma-rounded",
            "luma-709",
            "rgb2gray",
            "y",
            "y-rounded",
        ),
        metavar="WHICH",
        help="rgb, a brightness such as luma or y-rounded, or indices such as 0,2.",
    ),
    click.option(
        "--channel-axis",
        callback=_word_or(int, "auto", _NO_CHANNELS),
        metavar="AXIS",
        help="The channel axis of arrays, or none.",
    ),
    click.option("--batch-axis", type=int, metavar="AXIS", help="Score each image along this axis alone."),
    click.option(
        "--scale",
        type=choice("auto", "stored", "unit", "reference-max", "own-max", "percentile-fit"),
        help="How stored values become comparable.",
    ),
    click.option("--nan", type=choice("raise", "omit"), help="For a NaN or infinity on one side only."),
    click.option(
        "--window",
        type=choice("box", "gaussian", "matlab", "padded"),
        help="SSIM's window: scikit-image's, Wang's, MATLAB's, or Wang's over a black border.",
    ),
    click.option("--window-size", type=int, metavar="N", help="Its width, if not 7 or 11."),
    click.option(
        "--downsample", is_flag=True, default=None, help="Shrink before SSIM, as Wang's ssim.m does."
    ),
    click.option("--by-slice", is_flag=True, default=None, help="Take SSIM of a volume slice by slice."),
    click.option("--combine", type=choice("product", "sum"), help="How MS-SSIM joins its scales."),
    click.option(
        "--saturate", is_flag=True, default=None, help="Clamp to the data range for PSNR and SSIM alone."
    ),
    background_option,
    click.option("--device", metavar="NAME", help="Where LPIPS and DISTS run, such as cuda."),
    click.option("--weights", metavar="FOLDER", help="Holds their networks' weights, for work offline."),
    click.option("--luminance", type=float, metavar="CD/M2", help="What a value of 1 stands for, in PU21."),
    click.option("--pixels-per-degree", type=float, metavar="N", help="For FLIP; 67 by default."),
    meaning_options,
    loading_options,
)


def given(arguments: dict[str, Any]) -> dict[str, Any]:
    """Turn a command's arguments into a function's, leaving out those that were not typed."""
    typed = {name: value for name, value in arguments.items() if value not in (None, ())}
    return typed | ({"channel_axis": None} if typed.get("channel_axis") == _NO_CHANNELS else {})


_CONNECT_SECONDS = 10

scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Run on the workers of this Dask scheduler, as in tcp://host:8786."
)


@contextlib.contextmanager
def connected(address: str | None) -> Iterator[Any]:
    """Return a client of the scheduler, or None for no address."""
    if address is None:
        yield None
        return
    distributed = optional("distributed", "scale", "--scheduler")
    if not address.strip():
        raise InputError("--scheduler is empty. Give the address that `dask scheduler` prints.")
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}: {error}. Give the address that `dask scheduler` prints."
        ) from error
    with client:
        if not client.nthreads():
            click.echo(f"Waiting for a worker to join {address}.", err=True)
        yield client
