"""What is said of the keywords that many functions share: in their docstrings, and when one is mistyped."""

import difflib
import inspect
import re
from collections.abc import Callable, Collection
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

_PARAMETERS = {
    "reference": """reference, prediction : path, Image or array_like
    The truth first. Both have one shape, with any number of axes.""",
    "device": """device : str or torch.device, optional
    Where the network runs, such as "cuda". By default that is where the inputs are.""",
    "weights": """weights : path, optional
    A folder with the network's weights, for work offline. Any that it lacks are downloaded into it.""",
    "luminance": """luminance : float
    The cd/m² that a value of 1 stands for. Light is clamped to 0.005 to 10,000 cd/m².""",
    "saturate": """saturate : bool, default False
    Clamp both sides to the data range. Unlike `clip`, it leaves the other metrics of a call alone.""",
    "mask": """mask : path, Image or array_like, optional
    True where a sample counts. It has the images' shape, with or without their channels.""",
    "labels": """labels : label map, or dict of masks by name, optional
    Also score each region, in `per_label`. In a label map, 0 is the background.""",
    "data_range": """data_range : float, (black, white), "type", "class", "white", "max" or "max-min"
    The peak of PSNR and the window metrics, and what `clip` clamps to. The only default is the full scale
    of the reference's type: 255 for uint8, 65535 for uint16 that uses its top bit, and 1 for floats from
    0 to 1.""",
    "axes": """axes : str, optional
    A letter for each axis of an array, as in "NCHW": N (batch), T, C, Z or D, Y or H, and X or W. Each
    image of a batch is scored alone, and the scores are averaged.""",
    "channels": """channels : str, int or list of int, optional
    "rgb" (colour without alpha), a kind of brightness such as "luma" or "y", or channel indices.""",
    "crop": """crop : int or "square", optional
    Pixels to take off each side of the image plane, or fastMRI's central square.""",
    "scale": """scale : {"auto", "stored", "unit", "reference-max", "own-max", "percentile-fit"}
    How stored values become comparable. "auto" refuses two types whose common scale is in doubt.""",
    "preset": """preset : str, optional
    Another tool's conventions: "skimage", "matlab-builtin", "wang", "super-resolution", "basicsr",
    "fastmri", "care", "synthrad" or "3dgs". Your own options win over it.""",
    "options": """**options
    `prediction_range`, `background`, `channel_axis`, `batch_axis`, `nan`, `clip`, `quantize`, `key` and
    the rest of `imgmetrics.Options`.""",
}
_COMMON = {
    "mask": "ImageLike",
    "data_range": "Range",
    "axes": "str",
    "channels": "Channels",
    "crop": "Crop",
    "scale": "ScaleName",
    "preset": "str",
}
_FROM_SCIKIT_IMAGE = {
    "win_size": "pass window_size",
    "gaussian_weights": 'pass window="gaussian", which is Wang\'s window with population covariance',
    "sigma": 'pass window="gaussian", whose sigma is 1.5',
    "use_sample_covariance": 'window="box" has sample covariance, and window="gaussian" has not',
    "multichannel": "pass channel_axis or axes",
    "full": "call ssim_map for the map",
    "gradient": "there is no gradient",
    "K1": "K1 is always 0.01",
    "K2": "K2 is always 0.03",
}
_SECTION = re.compile(r"^\w+\n-{3,}$", re.MULTILINE)


def with_shared_parameters(function: Function) -> Function:
    """Show the common keywords of `**options` in `help()`: in the signature, and in the docstring's list."""
    text = inspect.cleandoc(function.__doc__ or "") + "\n\n"
    section = _SECTION.search(text)
    summary, rest = text[: section.start()] if section else text, text[section.start() :] if section else ""
    listed, _, after = (
        rest.removeprefix("Parameters\n----------\n").partition("\n\n")
        if rest.startswith("Parameters")
        else ("", "", rest)
    )
    own = {
        re.split(r"[ ,\n]", entry.lstrip("*"))[0]: entry for entry in re.split(r"\n(?=\S)", listed) if entry
    }
    signature = _with_common_keywords(inspect.signature(function))
    function.__signature__ = signature  # type: ignore[attr-defined]
    entries = (own.get(name) or _PARAMETERS.get(name) for name in signature.parameters)
    function.__doc__ = "\n".join(
        [summary + "Parameters", "----------", *filter(None, entries), "", after.strip()]
    ).strip()
    return function


def _with_common_keywords(signature: inspect.Signature) -> inspect.Signature:
    *own, rest = signature.parameters.values()
    common = (
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=f"{kind} | None")
        for name, kind in _COMMON.items()
    )
    return signature.replace(parameters=[*own, *common, rest])


def unexpected_keyword(name: str, allowed: Collection[str]) -> TypeError:
    if name in _FROM_SCIKIT_IMAGE:
        return TypeError(f"{name!r} is a keyword of scikit-image. In imgmetrics, {_FROM_SCIKIT_IMAGE[name]}.")
    guess = "".join(f" Did you mean {other!r}?" for other in difflib.get_close_matches(name, allowed, n=1))
    return TypeError(
        f"unexpected keyword argument {name!r}.{guess} The options are {', '.join(sorted(allowed))}."
    )
