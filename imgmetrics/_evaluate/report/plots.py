"""Draw a figure for a paper: each model's output for one image, with an enlarged patch and the scores."""

import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.patches import Rectangle
from scipy import ndimage

from imgmetrics._core.advice import option
from imgmetrics._core.arrays import Array, is_whole_number
from imgmetrics._core.errors import InputError
from imgmetrics._core.text import choices, dimensions, some
from imgmetrics._evaluate.coverage import coverage_text
from imgmetrics._evaluate.record import Record, sets_of
from imgmetrics._evaluate.report.cells import heading, rounded
from imgmetrics._inputs.pair import Pair
from imgmetrics._report.display import Display
from imgmetrics._report.planes import Planes
from imgmetrics._report.plots import ERROR_LABEL, Plot, error_colours
from imgmetrics._scoring.aggregate import badness

_MOST_COLUMNS, _MOST_SCORES, _PANEL_INCHES = 6, 3, 2.4
_FRAME = "#ffb000"
_ERROR_PERCENTILE = 99


class FigureOptions(NamedTuple):
    """The keywords of `Evaluation.plot` that say how the image is drawn."""

    patch: Sequence[int] | None
    errors: bool
    slice: int | None
    display_window: Sequence[float] | None


def model_label(record: Record, model: str, name: str) -> str:
    """Name a model, and add the repeat that is shown if it is not the one in `name`."""
    row = record.rows_by_model(name)[model]
    return f"{model} ({row.place.repeat})" if row.place.repeat and row.name != name else model


def columns_of(record: Record, name: str, order: Iterable[str] | None) -> dict[str, str]:
    """Return the models to draw, in the order of their columns, each with its name for the picture."""
    names = record.names_by_model(name)
    if not names:
        known = some(list(next(iter(record.models.values())).images))
        raise InputError(f"There is no image {name!r}. Choose from: {known}.")
    if order is None:
        return names
    is_list = isinstance(order, Iterable) and not isinstance(order, str | set | frozenset)
    models = list(order) if is_list else []
    advice = f"Choose from: {choices(names)}."
    if not models:
        raise InputError(option("order") + f" takes a list of one or more models, not {order!r}. {advice}")
    for at, model in enumerate(models):
        if not isinstance(model, str) or model not in record.models:
            raise InputError(option("order") + f" names {model!r}, which is not a model. {advice}")
        if model not in names:
            raise InputError(option("order") + f" names {model!r}, which has no image {name!r}. {advice}")
        if model in models[:at]:
            raise InputError(option("order") + f" names {model!r} twice. Name each model once.")
    return {model: names[model] for model in models}


def typical_image(record: Record) -> str:
    """Return the image with the first model's median score, so that the figure flatters no model.

    It is from the middle set, as the median of several sets may be the best image of one.
    """
    sets = list(sets_of(record.models).values())
    models = sets[len(sets) // 2] if sets else record.models
    images: Mapping[str, Mapping[str, float]] = next(
        (summary.images for summary in models.values() if summary.images), {"": {}}
    )
    metric = record.metric_info[record.headline[0]]
    return sorted(images, key=lambda name: badness(metric, images[name].get(metric.key, 0)))[len(images) // 2]


def models_figure(
    record: Record, name: str, names: Mapping[str, str], pairs: Mapping[str, Pair], options: FigureOptions
) -> Plot:
    """Draw the picture `name`. `names` and `pairs` hold its name and its pixels under each model."""
    if not isinstance(options.errors, bool | np.bool_):
        raise InputError(option("errors") + f" takes True or False, not {options.errors!r}.")
    shown = {model: Planes(pair) for model, pair in pairs.items()}
    first = next(iter(shown.values()))
    if first.is_line or any(planes.pair.shape != first.pair.shape for planes in shown.values()):
        raise InputError(
            f"The models' outputs for {name} are not pictures of one shape. Use the report instead."
        )
    index, display = _plane_index(options.slice, first, name), Display.of(list(shown.values()))
    if options.display_window is not None:
        display = Display(*_checked_window(options.display_window), display.is_hdr)
    pictures = {model: planes.picture(planes.all[index], 1) for model, planes in shown.items()}
    errors = [each.error for each in pictures.values()]
    top, left, side = _worst_patch(errors) if options.patch is None else _checked_patch(options.patch, first)
    panels = [("Reference", next(iter(pictures.values())).reference, "")]
    panels += [
        (model_label(record, model, name), each.prediction, _scores(record, model, names[model]))
        for model, each in pictures.items()
    ]

    rows = math.ceil(len(panels) / _MOST_COLUMNS)
    columns = math.ceil(len(panels) / rows)
    shape = min(max(first.size[0] * first.pixel_aspect / first.size[1], 0.3), 2)
    heights = [shape, 1, shape] if options.errors else [shape, 1]
    figure = Plot(
        figsize=(_PANEL_INCHES * columns, rows * (_PANEL_INCHES * sum(heights) + 0.8) + 0.3),
        layout="constrained",
    )
    grid = figure.add_gridspec(len(heights) * rows, columns, height_ratios=heights * rows)
    error_panels = []
    for at, (title, values, scores) in enumerate(panels):
        whole, zoomed, *below = (
            figure.add_subplot(grid[len(heights) * (at // columns) + row, at % columns])
            for row in range(len(heights))
        )
        error_panels += below
        shades = display.shades(values, first.opaque)
        _draw(whole, shades, first.pixel_aspect, "antialiased")
        whole.add_patch(Rectangle((left - 0.5, top - 0.5), side, side, fill=False, color=_FRAME))
        whole.set_title(title, parse_math=False)
        _draw(zoomed, shades[top : top + side, left : left + side], first.pixel_aspect, "nearest")
        zoomed.spines[:].set_color(_FRAME)
        (below[0] if below else zoomed).set_xlabel(scores, parse_math=False)
    if options.errors:
        _draw_errors(figure, error_panels, errors, first.pixel_aspect)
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


def _draw_errors(figure: Plot, panels: Sequence[Axes], errors: Sequence[Array], aspect: float) -> None:
    """Draw the error maps on one scale. The first panel lies under the reference, and gets the colour bar."""
    sizes = [size for each in errors if (size := np.abs(each[np.isfinite(each)])).size]
    largest = max((float(size.max()) for size in sizes), default=0.0)
    usual = max((float(np.percentile(size, _ERROR_PERCENTILE)) for size in sizes), default=0.0)
    limit = usual or largest or 1.0
    norm, colours = Normalize(-limit, limit), error_colours()
    for panel, error in zip(panels[1:], errors, strict=True):
        # Shrink the colours and not the values, in which errors of opposite signs would cancel.
        panel.imshow(error, cmap=colours, norm=norm, aspect=aspect, interpolation_stage="rgba")
        if (unmatched := np.isinf(error)).any():
            marked = np.where(unmatched, 1.0, np.nan)
            panel.imshow(marked, cmap=ListedColormap(["magenta"]), aspect=aspect, interpolation_stage="rgba")
        panel.set(xticks=[], yticks=[])
    panels[0].set_axis_off()
    bar = figure.colorbar(
        ScalarMappable(norm, colours),
        cax=panels[0].inset_axes((0.08, 0.6, 0.84, 0.08)),
        orientation="horizontal",
        extend="both" if limit < largest else "neither",
        label=ERROR_LABEL,
    )
    bar.set_ticks([-limit, 0, limit], labels=[f"{-limit:.3g}", "0", f"{limit:+.3g}"])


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


def _plane_index(wanted: int | None, planes: Planes, name: str) -> int:
    """Return the index among all planes of the slice that is wanted, or of the middle plane."""
    if wanted is None:
        return len(planes.all) // 2
    slices = planes.slices()
    if not slices:
        raise InputError(
            option("slice")
            + f" chooses among slices or frames, but the image {name} has only one. Leave it out."
        )
    if not (is_whole_number(wanted) and 0 <= wanted < len(slices)):
        raise InputError(
            option("slice")
            + f" takes a whole number from 0 to {len(slices) - 1} for the image {name}, not {wanted!r}."
        )
    return next(at for at, plane in enumerate(planes.all) if plane is slices[wanted])


def _checked_window(window: Sequence[float]) -> tuple[float, float]:
    ends: list[object] = list(window) if np.iterable(window) else []
    numbers = [float(end) for end in ends if isinstance(end, Real) and not isinstance(end, bool)]
    if len(ends) == len(numbers) == 2 and 0 < numbers[1] - numbers[0] < math.inf:
        return numbers[0], numbers[1]
    raise InputError(
        option("display_window")
        + " takes two finite numbers: the value shown as black, and a higher one shown as white. It got "
        f"{window!r}."
    )


def _checked_patch(patch: Sequence[int], planes: Planes) -> tuple[int, int, int]:
    if np.shape(patch) == (3,) and all(map(is_whole_number, patch)):
        (top, left), side = np.subtract(patch[:2], planes.corner).tolist(), int(patch[2])
        if side > 0 and 0 <= top <= planes.size[0] - side and 0 <= left <= planes.size[1] - side:
            return top, left, side
    raise InputError(
        option("patch")
        + f" takes a row, a column and a size within the {dimensions(planes.size)} pixels that were "
        f"compared, not {patch!r}."
    )
