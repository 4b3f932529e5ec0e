"""Decide whether one array, or one file, is a stack of images."""

from imgmetrics._compare.config import ScoringConfig
from imgmetrics._core.advice import option
from imgmetrics._core.axes import UNNAMED
from imgmetrics._core.errors import InputError
from imgmetrics._core.image import Image
from imgmetrics._inputs.naming import COLOUR_LENGTHS, shape_and_axes


def with_stack_axis(config: ScoringConfig, reference: Image, *, is_file: bool) -> ScoringConfig:
    """An array's first axis counts images. Refuse an array or a file that could be one image too."""
    options, axes, shape = config.options, reference.axes, reference.shape
    if options.names_batch or "N" in axes:
        return config
    is_picture = reference.is_bare and len(shape) == 3 and shape[-1] in COLOUR_LENGTHS and axes[-1] == UNNAMED
    is_described = options.axes is not None or options.channel_axis != "auto"
    one_image: str
    if is_file:
        if (
            not reference.is_bare
            or axes[0] != UNNAMED
            or len(shape) < 3
            or is_picture
            or is_described
            or config.needs_geometry
        ):
            return config
        one_image = option(
            "axes", "TZYX"[-len(shape) :] if shape[-1] not in COLOUR_LENGTHS else "TZYXC"[-len(shape) :]
        )
    elif axes[0] in "YXC" or (is_picture and not is_described and shape[1] > 2 * shape[2]):
        one_image = "each side in a list"
    else:
        return config.with_options(batch_axis=0)
    raise InputError(
        f"{reference.name} is {shape_and_axes(reference)}, and could be a stack of images or one image. For "
        "a stack, pass "
        + option("batch_axis", axes.index("T") if "T" in axes else 0)
        + ". For one image, pass "
        + one_image
        + "."
    )
