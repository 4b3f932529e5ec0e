"""Draw a pair, its error map and the distributions of its errors."""

import threading
from typing import NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, LogNorm, Normalize
from matplotlib.ticker import EngFormatter

from imgmetrics._core.arrays import Array
from imgmetrics._core.text import dimensions, number
from imgmetrics._engine.reduce import moments_of
from imgmetrics._engine.samples import Samples, counted_values, map_samples, real
from imgmetrics._inputs.pair import Pair
from imgmetrics._report.display import Display
from imgmetrics._report.planes import Planes, drawn_aspect
from imgmetrics._report.plots import DPI, ERROR_LABEL, INK, Plot, error_colours

_GUIDE = "#444444"
_MOST_DOTS = 2000
_CELLS = 96  # along each axis of a histogram: few enough that a single cell is visible


class Bins(NamedTuple):
    """The equal bins along one axis of a histogram."""

    start: float
    width: float
    cells: int

    @classmethod
    def over(cls, low: float, high: float, is_whole: bool) -> "Bins":
        if is_whole:  # every bin must span equally many whole numbers, or the counts would ripple
            width = max(1.0, np.ceil((high - low + 1) / _CELLS))
            return cls(low - 0.5, width, int((high - low) // width) + 1)
        if high - low <= 1e-13 * abs(high):
            low, high = low - (abs(low) or 1) / 2, high + (abs(low) or 1) / 2
        return cls(low, (high - low) / _CELLS, _CELLS)

    @property
    def edges(self) -> Array:
        return self.start + self.width * np.arange(self.cells + 1)

    def cells_of(self, values: Array) -> Array:
        return ((values - self.start) / self.width).astype(np.intp).clip(0, self.cells - 1)


class Densities(NamedTuple):
    """Two 2-D histograms of a pair, with their bins."""

    reference: Bins
    prediction: Bins
    error: Bins
    prediction_by_reference: Array
    error_by_prediction: Array


def _densities_of(pair: Pair) -> Densities:
    moments, swapped = pair.moments, moments_of(pair.sources.swapped(), pair.threads)
    whole = [source.dtype.kind in "bui" for source in pair.sources[:2] if source is not None]
    x, y = (
        Bins.over(side.minimum, side.maximum, is_whole)
        for side, is_whole in zip((moments, swapped), whole, strict=True)
    )
    error = Bins.over(-moments.max_error, moments.max_error, all(whole))
    counts = np.zeros((y.cells, x.cells), np.int64), np.zeros((error.cells, y.cells), np.int64)
    lock = threading.Lock()

    def count(block: Samples) -> None:
        values = counted_values(block)
        column, row, height = (
            scale.cells_of(each) for scale, each in zip((x, y, error), values, strict=True)
        )
        for total, cells in zip(counts, (row * x.cells + column, height * y.cells + row), strict=True):
            found = np.bincount(cells, minlength=total.size).reshape(total.shape)
            with lock:
                total += found

    map_samples(count, pair.sources, pair.threads)
    return Densities(x, y, error, *counts)


def figure_of(pair: Pair, title: str = "") -> Plot:
    figure, planes = Plot(figsize=(14, 8.4), dpi=DPI, layout="constrained"), Planes(pair)
    top, bottom = figure.subplots(2, 3)
    remarks = _draw_lines(planes, *top) if planes.is_line else _draw_pictures(planes, *top)
    _draw_distributions(pair, *bottom)
    moments = pair.moments
    facts = f"RMSE {number(moments.rmse, 4)}, max error {number(moments.max_error, 4)}"
    figure.suptitle("; ".join(filter(None, [title, facts, *remarks])), parse_math=False)
    return figure


def distribution_figures(pair: Pair) -> list[Plot]:
    """Return the three panels of distributions as separate figures, for a page to arrange."""
    figures = [Plot(figsize=(4.4, 3.8), layout="constrained") for _ in range(3)]
    _draw_distributions(pair, *(figure.subplots() for figure in figures))
    return figures


def line_figures(planes: Planes) -> list[Plot]:
    figures = [Plot(figsize=(4.4, 3), layout="constrained") for _ in range(3)]
    _draw_lines(planes, *(figure.subplots() for figure in figures))
    return figures


def _draw_pictures(planes: Planes, *panels: Axes) -> list[str]:
    plane, step = planes.worst(), planes.overview_step
    picture, display = planes.picture(plane, step), Display.of([planes])
    (top, left), (rows, columns) = planes.corner, picture.error.shape
    extent = left - 0.5, left + columns * picture.cell[1] - 0.5, top + rows * picture.cell[0] - 0.5, top - 0.5
    aspect, stretch = drawn_aspect(planes.size, planes.pixel_aspect)
    sides = [
        (display.shades(side, planes.opaque), mpl.colormaps["gray"], Normalize(0, 255))
        for side in (picture.reference, picture.prediction)
    ]
    layers = [*sides, (picture.error, error_colours(), Normalize(-planes.limit, planes.limit))]
    for panel, title, (values, colours, norm) in zip(
        panels, (f"Reference, {display.words}", f"Prediction, {display.words}", "Error"), layers, strict=True
    ):
        image = panel.imshow(
            values, cmap=colours, norm=norm, extent=extent, aspect=aspect, interpolation="nearest"
        )
        panel.set_title(title)
        # A frame or a tick would cover the outermost cells.
        panel.spines[:].set_visible(False)
        panel.use_sticky_edges = False
        panel.margins(0.01)
    if plane.max_error:
        row, column = np.add(planes.corner, picture.worst)
        panel.plot(
            column,
            row,
            "o",
            markersize=14,
            fillstyle="none",
            color="black",
            clip_on=False,
            scalex=False,
            scaley=False,
        )
        panel.set_title(f"Error (ring: the largest, at {row}, {column})")
    panel.figure.colorbar(image, cax=panel.inset_axes((1.03, 0, 0.04, 1)), label=ERROR_LABEL)
    return [
        plane.label and f"worst: {plane.label}",
        f"each cell is the worst of {dimensions(picture.cell)} pixels" if step > 1 else "",
        stretch,
    ]


def _draw_lines(planes: Planes, *panels: Axes) -> list[str]:
    plane, step = planes.worst(), planes.step_for(_MOST_DOTS)
    picture = planes.picture(plane, step)
    places = planes.corner[1] + step * np.arange(picture.error.size)
    titles = "Reference", "Prediction", f"Error, {ERROR_LABEL}"
    for panel, title, values in zip(panels, titles, picture[:3], strict=True):
        panel.plot(
            places,
            real(np.ravel(values)),
            ".-",
            color=INK,
            linewidth=0.8,
            markersize=6 if places.size < 100 else 2,
        )
        panel.set(title=title, xlabel="sample")
    panels[1].sharey(panels[0])
    panels[0].autoscale_view()
    panels[2].axhline(0, color=_GUIDE, linewidth=0.8)
    panels[2].set_ylim(-1.08 * planes.limit, 1.08 * planes.limit)
    return [
        plane.label and f"worst: {plane.label}",
        f"each point is the worst of {step} samples" if step > 1 else "",
    ]


def _draw_distributions(pair: Pair, agreement: Axes, residuals: Axes, histogram: Axes) -> None:
    densities = _densities_of(pair)
    if pair.moments.samples <= _MOST_DOTS:
        x, y, errors = map(
            np.concatenate, zip(*map_samples(counted_values, pair.sources, pair.threads), strict=True)
        )
        agreement.scatter(x, y, s=14, color=INK, alpha=0.7)
        residuals.scatter(y, errors, s=14, color=INK, alpha=0.7)
    else:
        _draw_density(agreement, densities.reference, densities.prediction, densities.prediction_by_reference)
        _draw_density(residuals, densities.prediction, densities.error, densities.error_by_prediction)
    ends = densities.reference.edges[[0, -1]]
    agreement.plot(ends, ends, "--", color=_GUIDE, linewidth=1)
    agreement.set(title="Prediction against reference", xlabel="reference", ylabel="prediction")
    residuals.axhline(0, color=_GUIDE, linewidth=1, linestyle="--")
    residuals.set(title="Error against prediction", xlabel="prediction", ylabel=ERROR_LABEL)
    counts = densities.error_by_prediction.sum(axis=1)
    histogram.bar(
        densities.error.edges[:-1], counts, densities.error.width, align="edge", color=INK, log=True
    )
    histogram.set(title="Errors", xlabel=ERROR_LABEL, ylabel="samples", ylim=(0.5, 10 + 2 * counts.max()))
    _label_counts(histogram)


def _draw_density(panel: Axes, across: Bins, up: Bins, counts: Array) -> None:
    # Viridis begins dark, so that a lone sample stands out from the white page.
    colours = ListedColormap(mpl.colormaps["viridis"](np.linspace(0, 0.95, 256)))
    norm = LogNorm(1, max(counts.max(), 10))
    mesh = panel.pcolormesh(
        across.edges, up.edges, np.ma.masked_equal(counts, 0), cmap=colours, norm=norm, rasterized=True
    )
    panel.use_sticky_edges = False  # leaves a margin, so that the frame hides no cell
    bar = panel.figure.colorbar(mesh, cax=panel.inset_axes((1.03, 0, 0.04, 1)), label="samples")
    _label_counts(bar.ax)


def _label_counts(panel: Axes) -> None:
    """Label counts as 1k or 1M. Powers of ten and minor ticks would take most of the drawing time."""
    panel.yaxis.set_major_formatter(EngFormatter(sep=""))
    panel.minorticks_off()
