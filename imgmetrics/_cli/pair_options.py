"""The options of every command that scores pairs."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import click
from click import Option

from imgmetrics._cli.help import Headings, choice, flag
from imgmetrics._core.errors import InputError, optional
from imgmetrics._core.limits import MAX_GB
from imgmetrics._inputs.presets import AMBIGUOUS_PRESET, PRESETS

_NO_CHANNELS = "none"
_CONNECT_SECONDS = 10
_CHANNEL_WORDS = "rgb", "luma", "luma-rounded", "luma-709", "rgb2gray", "y", "y-rounded"


def _word_or(convert: Callable[[str], object], *words: str) -> Callable[..., object]:
    """Make a callback for an option that takes one of some words, or else a number."""

    def read(context: click.Context, parameter: click.Parameter, text: str | None) -> object:
        if text is None or text.lower() in words:
            return text and text.lower()
        try:
            return convert(text)
        except ValueError:
            forms = [*words, "a number" if convert in (int, _width_or_ends) else "indices"]
            raise click.BadParameter(f"{text!r} is not one of: {', '.join(forms)}.") from None

    return read


def _width_or_ends(text: str) -> float | tuple[float, ...]:
    """Read "255" or "-1,1". If a semicolon separates the two ends, a comma is the decimal mark."""
    text = text.strip("()[] ")
    ends = tuple(float(part.replace(",", ".")) for part in text.split(";" if ";" in text else ","))
    return ends[0] if len(ends) == 1 else ends


black_and_white = _word_or(_width_or_ends)


def _indices(text: str) -> list[int]:
    return [int(part) for part in text.split(",")]


def _labels(
    context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]
) -> str | dict[str, str] | None:
    if len(texts) == 1 and ("=" not in texts[0] or Path(texts[0]).exists()):
        return texts[0]
    masks = dict(text.partition("=")[::2] for text in texts)
    if len(masks) < len(texts) or not all(map(all, masks.items())):
        raise click.BadParameter(
            "Give one label map, or a different name for each mask, as in liver=liver.png."
        )
    return masks or None


def _with_own_modules(context: click.Context, parameter: click.Parameter, text: str | None) -> str | None:
    """Let a metric such as "my_module:my_function" be imported from the working folder."""
    if text and ":" in text and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # last, so that no file there takes the place of a library
    return text


def metrics_option(purpose: str) -> Option:
    help_text = f"{purpose} Give keys such as psnr,ssim,rmse,nrmse_euclidean, or your own as "
    help_text += "my_module:my_function. An unknown key lists them all."
    return Option(["--metrics"], callback=_with_own_modules, metavar="KEYS", help=help_text)


def key_options(**inputs: str) -> list[Option]:
    """Declare --key, and a key for each role. `inputs` gives the words for each role."""
    return [
        Option(["--key"], metavar="NAME", help="The array to take from .npz, HDF5, Zarr or .mat files."),
        *(
            Option([f"--{role}-key"], metavar="NAME", help=f"Like --key, for {words} only.")
            for role, words in inputs.items()
        ),
    ]


predictors_option = Option(
    ["--predictors"], type=int, metavar="N", help="Add adjusted R-squared for a model with N predictors."
)
labels_option = Option(
    ["--labels"],
    multiple=True,
    callback=_labels,
    metavar="[NAME=]FILE",
    help="Also score each label of a label map. For named masks, repeat it with NAME=FILE.",
)
limit_option = Option(
    ["--limit", "limits"],
    multiple=True,
    metavar="LIMIT",
    help="Exit with 1 unless a limit such as 'rmse<=0.5' is met. Can be repeated.",
)
report_option = Option(["--report"], metavar="FILE", help="Write a self-contained HTML page.")
preset_option = Option(
    ["--preset"],
    type=choice(*PRESETS, AMBIGUOUS_PRESET),  # the last is refused later, with its own message
    metavar="NAME",
    help=f"Follow another tool's conventions: {', '.join(PRESETS)}.",
)
mask_option = Option(["--mask"], metavar="FILE", help="Count only the samples where this image is nonzero.")
nan_option = Option(
    ["--nan"],
    type=choice("raise", "omit"),
    help="If only one image has a NaN or an infinity at a sample, stop (the "
    "default) or leave that sample out.",
)
background_option = Option(
    ["--background"],
    type=choice("black", "white"),
    help="Put this colour behind transparent pixels, and fill everything outside the mask with it.",
)
data_range_option = Option(
    ["--data-range"],
    callback=_word_or(_width_or_ends, "type", "class", "white", "max", "max-min"),
    metavar="RANGE",
    help="The range of values for PSNR and SSIM. Give its width, such as 255; black and white, as in "
    "--data-range=-1,1; or a rule: max or max-min of each reference, white (1 or 255 for floats), type "
    "(as scikit-image does) or class (as MATLAB does).",
)
axes_option = Option(
    ["--axes"], metavar="LETTERS", help="A letter for each axis of an array, as in NCHW or ZYX."
)
orientation_option = Option(
    ["--orientation"],
    type=choice("applied", "stored"),
    help="Apply orientation tags, or compare the pixels as they are stored.",
)
scheduler_option = Option(
    ["--scheduler"],
    metavar="ADDRESS",
    help="Run on the workers of this Dask scheduler, as in tcp://host:8786.",
)

range_options = [
    data_range_option,
    Option(
        ["--prediction-range"],
        callback=black_and_white,
        metavar="RANGE",
        help="For a prediction on another scale: its white, such as 1, or its black and white, "
        "such as -1,1. It is mapped onto the data range.",
    ),
    flag("--clip", help="Clip both images to the data range."),
    flag("--quantize", help="Clip both images, and round them to 8 bits."),
    Option(
        ["--magnitude/--no-magnitude"],
        default=None,
        help="Compare only the magnitudes of complex values, or their phases too.",
    ),
]
file_options = [
    *key_options(reference="the reference", prediction="the prediction", mask="the mask"),
    orientation_option,
    flag(
        "--ignore-frame-of-reference",
        help="Compare DICOM files whose frame of reference UIDs differ, as after anonymisation.",
    ),
]
resource_options = [
    Option(
        ["--threads"],
        type=click.IntRange(1),
        metavar="N",
        help="The number of threads. By default one for each core, up to 16.",
    ),
    Option(
        ["--max-gb"],
        type=float,
        metavar="GB",
        help=f"The most memory that one image may take; {MAX_GB:g} by default.",
    ),
]
pair_headings: Headings = {
    "Region to compare": [
        mask_option,
        Option(
            ["--crop"],
            callback=_word_or(int, "square"),
            metavar="N",
            help="Take N pixels off each side, or give 'square' for a central square.",
        ),
        Option(
            ["--modcrop"],
            type=int,
            metavar="N",
            help="Before --crop, cut the height and width to multiples of N.",
        ),
        background_option,
        nan_option,
    ],
    "Scale and range": [
        Option(
            ["--scale"],
            type=choice("auto", "stored", "unit", "reference-max", "own-max", "percentile-fit"),
            metavar="RULE",
            help="How to bring both images to one scale: auto (the default), stored, unit, "
            "reference-max, own-max or percentile-fit.",
        ),
        *range_options,
        flag("--saturate", help="Like --clip, for PSNR and SSIM only."),
    ],
    "Axes and channels": [
        Option(
            ["--channels"],
            callback=_word_or(_indices, *_CHANNEL_WORDS),
            metavar="WHICH",
            help="The channels to compare: rgb, a brightness such as luma or "
            "y-rounded, or indices such as 0,2.",
        ),
        axes_option,
        Option(
            ["--channel-axis"],
            callback=_word_or(int, "auto", _NO_CHANNELS),
            metavar="AXIS",
            help="The axis of an array that holds its channels, or 'none'.",
        ),
        Option(
            ["--batch-axis"], type=int, metavar="AXIS", help="Score each image along this axis separately."
        ),
    ],
    "SSIM": [
        Option(
            ["--window"],
            type=choice("box", "gaussian", "matlab", "padded"),
            metavar="NAME",
            help="The window: box (scikit-image's), gaussian (Wang's), matlab, or "
            "padded (Wang's over a black border).",
        ),
        Option(
            ["--window-size"],
            type=int,
            metavar="N",
            help="The window's width. By default 7 for box, and 11 for the others.",
        ),
        flag("--downsample", help="Shrink the images first, as Wang's ssim.m does."),
        flag("--by-slice", help="Score a volume slice by slice, with a 2-D window or rings."),
        Option(["--combine"], type=choice("product", "sum"), help="How MS-SSIM combines its scales."),
    ],
    "Perceptual metrics": [
        Option(["--device"], metavar="NAME", help="Where LPIPS and DISTS run, such as cuda."),
        Option(
            ["--weights"],
            metavar="FOLDER",
            help="A folder with the weights of LPIPS and DISTS, for work offline.",
        ),
        Option(
            ["--luminance"],
            type=float,
            metavar="CD/M2",
            help="For PU21: the luminance that a value of 1 stands for.",
        ),
        Option(
            ["--pixels-per-degree"],
            type=float,
            metavar="N",
            help="For FLIP: pixels per degree of visual angle; 67 by default.",
        ),
        Option(
            ["--frc-threshold"],
            type=float,
            metavar="X",
            help="For frc_resolution: the correlation at which it is read; 1/7 by default.",
        ),
    ],
    "NMI and ERGAS": [
        Option(["--bins"], type=int, metavar="N", help="For NMI: the bins for each image; 100 by default."),
        Option(
            ["--ratio"],
            type=float,
            metavar="N",
            help="For ERGAS: a coarse pixel's width over a fine one's, so 4 (the default) and not 0.25.",
        ),
    ],
    "Reading files": file_options,
}


def given(arguments: dict[str, Any]) -> dict[str, Any]:
    """Turn a command's arguments into a function's, leaving out those that were not typed."""
    typed = {name: value for name, value in arguments.items() if value not in (None, ())}
    return typed | ({"channel_axis": None} if typed.get("channel_axis") == _NO_CHANNELS else {})


@contextlib.contextmanager
def connected(address: str | None) -> Iterator[Any]:
    """Connect to a Dask scheduler and yield its client, or yield None if there is no address."""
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
