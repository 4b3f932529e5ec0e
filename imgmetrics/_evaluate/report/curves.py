"""Draw a metric against a factor, with a line and its intervals for each model."""

import math
from collections.abc import Collection, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from imgmetrics._core.advice import option
from imgmetrics._core.errors import InputError, MissingMetricError
from imgmetrics._core.text import in_natural_order
from imgmetrics._evaluate.record import Record
from imgmetrics._evaluate.report.cells import complete_models, heading, ranking_rule
from imgmetrics._evaluate.study import as_number, group_order
from imgmetrics._evaluate.summary import CONFIDENCE, Summary
from imgmetrics._report.plots import Plot
from imgmetrics._scoring.scores import key_of, unknown_metric

_MOST_COLUMNS, _MOST_PANELS = 4, 48
_CROWDED = 0.1  # of the axis, between two values
_MARKERS = "osD^vP*X"
Sweep = dict[str, str]
"""The name of the group for each value of the last factor."""


def curve_figure(record: Record, metric: str | None) -> Plot:
    """Draw against the last factor of `group_by`, in a panel for each value of the others."""
    models = complete_models(record)
    factors = record.conventions.get("group_by")
    if not (factors and models):
        raise InputError(
            "A curve needs a model whose images were all scored, and a factor. Name one with "
            + option("group_by")
            + "."
        )
    key, first = key_of(metric or record.headline[0]), next(iter(models))
    if key not in models[first].mean:
        raise MissingMetricError(unknown_metric(key, models[first].mean))
    sweeps: dict[str, Sweep] = {}
    for row in record.rows[first]:
        *others, last = (row.place.factors.get(name, "") for name in factors)
        title = ", ".join(f"{name} {value}" for name, value in zip(factors, others, strict=False))
        if row.group:
            sweeps.setdefault(title, {})[last] = row.group
    if len(sweeps) > _MOST_PANELS:
        raise InputError(f"The curve would have {len(sweeps)} panels. Put the factor to draw last.")
    groups = (group for sweep in sweeps.values() for group in sweep.values())
    rules = {group: rule for group in groups if (rule := ranking_rule(record, key, group))}
    columns = min(len(sweeps), _MOST_COLUMNS)
    rows = math.ceil(len(sweeps) / columns)
    figure = Plot(figsize=(0.6 + 3.6 * columns, 0.7 + 2.8 * rows), layout="constrained")
    for index, title in enumerate(sorted(sweeps, key=in_natural_order), 1):
        panel = figure.add_subplot(rows, columns, index)
        lines = _draw(panel, models, key, sweeps[title], rules)
        panel.set_title(title, parse_math=False, fontsize="medium")
        panel.set_xlabel(factors[-1], parse_math=False)
        panel.set_ylabel(heading(record.metric_info[key]), parse_math=False)
    names = [name + ("" if summary.is_ranked else " (covers less)") for name, summary in models.items()]
    legend = figure.legend(lines, names, loc="outside upper center", ncols=2 + columns, frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    subjects = record.conventions.get("subject") or "reference"
    method = f"Means, with {CONFIDENCE}% intervals from resampling by {subjects}"
    if record.metric_info[key].reports_largest:
        method = "The largest value of any image"
    for rule in dict.fromkeys(rules.values()):
        method += f".\nPoints without an interval are {rule}"
    figure.supxlabel(method, fontsize="small", parse_math=False)
    return figure


def _draw(
    panel: Axes, models: Mapping[str, Summary], key: str, sweep: Sweep, ruled: Collection[str]
) -> list[Line2D]:
    """Draw the means or, for the `ruled` groups, the figures that rank in their place."""
    values, lines = sorted(sweep, key=group_order), []
    numbers = list(filter(None, map(as_number, values)))
    x = [number for _, number in numbers]
    if len(set(x)) < len(values) or len({letters for letters, _ in numbers}) > 1:
        x = list(range(len(values)))
    for index, summary in enumerate(models.values()):
        groups = {sweep[value]: summary.groups[sweep[value]] for value in values}
        means, low, high = np.ma.masked_invalid(
            [
                (each.judged[key], math.nan, math.nan)
                if name in ruled
                else (each.mean[key], *each.interval[key])
                for name, each in groups.items()
            ]
        ).T
        lines += panel.plot(x, means, marker=_MARKERS[index % len(_MARKERS)], markersize=4)
        panel.fill_between(x, low, high, color=lines[-1].get_color(), alpha=0.15, linewidth=0)
        panel.vlines(x, low, high, color=lines[-1].get_color(), alpha=0.4, linewidth=0.8)
    if _is_logarithmic(x):
        panel.set_xscale("symlog", linthresh=min(filter(None, x)))  # unlike "log", it can show 0
        panel.minorticks_off()
    if len(values) <= 12:
        panel.set_xticks(x, values, parse_math=False, rotation=90 if sum(map(len, values)) > 20 else 0)
    panel.grid(alpha=0.3)
    return lines


def _is_logarithmic(places: Sequence[float]) -> bool:
    """Tell whether a linear axis would crowd sorted values that a logarithmic one spreads out."""
    positive = [each for each in places if each > 0]
    if len(positive) < 3 or places[0] < 0:
        return False
    linear, logarithmic = (np.diff(each).min() / np.ptp(each) for each in (positive, np.log(positive)))
    return bool(linear < _CROWDED and logarithmic > 2 * linear)
