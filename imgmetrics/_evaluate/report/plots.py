"""Draw a figure for a paper: each model's output for one image, with an enlarged patch and the scores."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from scipy import ndimage

from imgmetrics._core.advice import option
from imgmetrics._core.arrays import Array, is_whole_number
from imgmetrics._core.errors import InputError
from imgmetrics._core.text import dimensions
from imgmetrics._evaluate.coverage import coverage_text
from imgmetrics._evaluate.record import Record
from imgmetrics._evaluate.report.sections import heading, rounded
from imgmetrics._inputs.pair import Pair
from imgmetrics._report.display import Display
from imgmetrics._report.planes import Planes
from imgmetrics._report.plots import Plot
from imgmetrics._scoring.aggregate import badness

_MOST_COLUMNS, _MOST_SCORES, _PANEL_INCHES = 6, 3, 2.4
_FRAME = "#ffb000"


def typical_image(record: Record) -> str:
    """Return the image with the first model's median score, so that the figure flatters no model."""
    images: Mapping[str, Mapping[str, float]] = next(
        (summary.images for summary in record.models.values() if summary.images), {"": {}}
    )
    metric = record.metric_info[record.headline[0]]
    return sorted(images, key=lambda name: badness(metric, images[name].get(metric.key, 0)))[len(images) // 2]


def models_figure(record: Record, name: str, pairs: Mapping[str, Pair], patch: Sequence[int] | None) -> Plot:
    shown = {model: Planes(pair) for model, pair in pairs.items()}
    first = next(iter(shown.values()))
    if first.is_line or any(planes.pair.shape != first.pair.shape for planes in shown.values()):
        raise InputError(
            f"The models' outputs for {name} are not pictures of one shape. Use the report instead."
        )
    index, display = len(first.all) // 2, Display.of(list(shown.values()))
    pictures = {model: planes.picture(planes.all[index], 1) for model, planes in shown.items()}
    top, left, side = (
        _worst_patch([each.error for each in pictures.values()]) if patch is None else _checked(patch, first)
    )
    panels = [("Reference", next(iter(pictures.values())).reference, "")]
    panels += [(model, each.prediction, _scores(record, model, name)) for model, each in pictures.items()]

    rows = math.ceil(len(panels) / _MOST_COLUMNS)
    columns = math.ceil(len(panels) / rows)
    shape = min(max(first.size[0] * first.pixel_aspect / first.size[1], 0.3), 2)
    figure = Plot(
        figsize=(_PANEL_INCHES * columns, rows * (_PANEL_INCHES * (1 + shape) + 0.8) + 0.3),
        layout="constrained",
    )
    grid = figure.add_gridspec(2 * rows, columns, height_ratios=[shape, 1] * rows)
    for at, (title, values, scores) in enumerate(panels):
        whole, zoomed = (figure.add_subplot(grid[2 * (at // columns) + row, at % columns]) for row in (0, 1))
        shades = display.shades(values, first.opaque)
        _draw(whole, shades, first.pixel_aspect, "antialiased")
        whole.add_patch(Rectangle((left - 0.5, top - 0.5), side, side, fill=False, color=_FRAME))
        whole.set_title(title, parse_math=False)
        _draw(zoomed, shades[top : top + side, left : left + side], first.pixel_aspect, "nearest")
        zoomed.spines[:].set_color(_FRAME)
        zoomed.set_xlabel(scores, parse_math=False)
    row, column = np.add(first.corner, (top, left))
    facts = (
        name,
        first.all[index].label,
        f"patch of {side} pixels at {row}, {column}",
        f"shown from {display.words}",
    )
    figure.suptitle("; ".join(filter(None, facts)), parse_math=False, fontsize="small")
    return figure


def _draw(panel: Axes, shades: Array, aspect: float, interpolation: str) -> None:
    panel.imshow(shades, cmap="gray", vmin=0, vmax=255, aspect=aspect, interpolation=interpolation)
    panel.set(xticks=[], yticks=[])


def _scores(record: Record, model: str, name: str) -> str:
    values, share = record.models[model].images[name], record.models[model].coverage_of(name)
    keys = record.headline[:_MOST_SCORES]
    lines = [f"{heading(record.metric_info[key])} {rounded(key, values[key])}" for key in keys]
    return "\n".join([*lines, f"Coverage {coverage_text(share)}"] if share < 1 else lines)


def _worst_patch(errors: Sequence[Array]) -> tuple[int, int, int]:
    """Return the top, left and side of the square in which all the models' errors are largest."""
    total = np.sum([np.where(np.isfinite(each), np.abs(each), 0) for each in errors], axis=0)
    side = min(min(total.shape), max(8, min(total.shape) // 5))
    means = ndimage.uniform_filter(total, side, origin=-(side // 2))  # from each upper left corner
    means = means[: total.shape[0] - side + 1, : total.shape[1] - side + 1]
    top, left = np.unravel_index(means.argmax(), means.shape)
    return int(top), int(left), side


def _checked(patch: Sequence[int], planes: Planes) -> tuple[int, int, int]:
    if np.shape(patch) == (3,) and all(map(is_whole_number, patch)):
        (top, left), side = np.subtract(patch[:2], planes.corner).tolist(), int(patch[2])
        if side > 0 and 0 <= top <= planes.size[0] - side and 0 <= left <= planes.size[1] - side:
            return top, left, side
    raise InputError(
        option("patch")
        + f" takes a row, a column and a size within the {dimensions(planes.size)} pixels that were "
        f"compared, not {patch!r}."
    )
