"""Find the scores that rest on partial evidence, so that no limit passes by what was left out."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from imgmetrics._compare.position_job import required_job
from imgmetrics._core.advice import option, quoted
from imgmetrics._core.arrays import full_scale
from imgmetrics._core.block import Mean
from imgmetrics._core.metric import AnyMetric
from imgmetrics._core.text import number, percentage
from imgmetrics._engine.extent import Extent
from imgmetrics._engine.reduce import squares_of
from imgmetrics._inputs.counting import with_any_moments
from imgmetrics._inputs.kinds import DARK_PEAK, is_picture
from imgmetrics._inputs.pair import Pair
from imgmetrics._scoring.requirements import Evidence
from imgmetrics._scoring.rows import rows_of
from imgmetrics._scoring.score import score
from imgmetrics._scoring.scores import Row

_MOST_LACKING = 0.1  # of the samples that the reference has


def with_doubts(rows: list[Row], pair: Pair, metrics: Sequence[AnyMetric]) -> list[Row]:
    """Record in each image's row the reasons to doubt the metrics' scores."""
    # Under gamma a gap in the prediction fails the point, so gaps leave only the other metrics in doubt.
    others = [metric for metric in metrics if not metric.is_gamma]
    rates = required_job().doubts(pair, metrics) if pair.doses else {}
    uncovered = required_job().doubt_of_errors(pair) if pair.doses else ""
    too_wide, doubted = doubt_of_range(pair), []
    for row, lack in zip(with_window_shares(rows, pair, others), _lacks(pair), strict=True):
        of_scale = too_wide or _doubt_of_scale(row)
        doubts = {
            each.key: uncovered or lack or _lost_windows(each, row) or (of_scale if each.needs_range else "")
            for each in others
        }
        errors = {key: Evidence(row.values[key], doubt) for key, doubt in doubts.items() if doubt}
        doubted.append(row._replace(doubts={**errors, **rates}))
    return doubted


def doubt_of_range(pair: Pair) -> str:
    """Say whether a number given as the data range seems to belong to a deeper type than the reference's."""
    dtype, given = pair.reference_type, pair.data_range
    if given.rule != "given" or dtype.char not in "Befd" or given.value < max(255, 4 * full_scale(dtype)):
        return ""
    extent = Extent(np.min(pair.moments.minimum), np.max(pair.moments.maximum))
    if dtype.kind == "f" and not (extent.ptp > 0 and is_picture(extent, 1)):
        return ""
    return (
        f"The reference values are {dtype.name} {extent}, so a data range of {number(given.value)} gives "
        "scores that are far too good. Leave out "
        + option("data_range")
        + ". If the reference is really that dark, give both black and white, as in "
        + quoted("data_range", (0, given.value))
        + "."
    )


def _doubt_of_scale(row: Row) -> str:
    """Say whether the sides seem to be on two scales. A failed model shows that by its values alone."""
    moments = row.moments
    if moments.prediction_root_mean_square <= 2 and moments.root_mean_square > DARK_PEAK:
        return (
            f"The prediction's root mean square is {number(moments.prediction_root_mean_square, 3)}, and the "
            f"reference's {number(moments.root_mean_square, 3)}. If it runs from 0 or -1 to 1, say so with "
            + option("prediction_range")
            + "."
        )
    return next((finding.message for finding in row.findings if finding.code == "scale-mismatch"), "")


def _lost_windows(metric: AnyMetric, row: Row) -> str:
    lost = 1 - row.window_shares.get(metric.key, 1)
    if lost <= _MOST_LACKING:
        return ""
    return (
        f"The gaps in the prediction remove {percentage(lost)} of the windows of {metric.label}. Fill them "
        "in, or pass a " + option("mask") + " that leaves out all within a window's reach of a gap."
    )


def _lacks(pair: Pair) -> list[str]:
    """Say of each image whether `nan="omit"` left out too much that only the prediction lacks."""
    scored = offered = np.atleast_1d(pair.moments.samples)
    if np.any(pair.moments.unmatched):
        alone = pair._replace(
            sources=pair.sources._replace(prediction=pair.sources.reference), known_moments=None
        )
        offered = np.atleast_1d(with_any_moments(alone).moments.samples)
    return [
        f"The prediction has no value for {percentage(1 - own / whole)} of the reference's samples, which "
        "may be the hard ones. Fill them in, or leave them out on purpose with a " + option("mask") + "."
        if whole - own > _MOST_LACKING * whole
        else ""
        for own, whole in zip(scored.tolist(), offered.tolist(), strict=True)
    ]


def with_window_shares(rows: list[Row], pair: Pair, metrics: Sequence[AnyMetric]) -> list[Row]:
    """Compare what each metric scored with what it scores of a prediction that has no gaps of its own."""
    counting = [
        metric
        for metric in metrics
        if metric.reads != "samples"
        and not metric.needs_geometry
        and any(np.any(_count_in(row.states.get(metric.key))) for row in rows)
    ]
    if not (counting and _has_gaps(pair)):
        return rows
    sources = pair.sources._replace(prediction=pair.sources.reference)
    perfect = with_any_moments(pair._replace(sources=sources, known_moments=None))
    offered = rows_of(perfect, counting, score(perfect, counting), {}, {})
    return [_with_shares(row, full, counting) for row, full in zip(rows, offered, strict=True)]


def _count_in(state: Any) -> Any:
    """Return how many windows or pixels a state holds, perhaps for each scale, or 0 if it does not say."""
    return state.samples if isinstance(state, Mean) else getattr(state, "windows", 0)


def _has_gaps(pair: Pair) -> bool:
    if pair.sources.mask is None:
        return bool(np.any(pair.moments.unmatched))
    # A gap outside the mask still removes the windows that reach it from inside.
    return bool(squares_of(pair.sources._replace(mask=None), pair.threads).unmatched)


def _with_shares(row: Row, full: Row, metrics: Sequence[AnyMetric]) -> Row:
    shares = {}
    for metric in metrics:
        scored, offered = np.broadcast_arrays(
            *(_count_in(each.states.get(metric.key)) for each in (row, full))
        )
        if (is_short := scored < offered).any():
            shares[metric.key] = float(np.min(scored[is_short] / offered[is_short]))
    per_label = {
        label: _with_shares(part, full.per_label.get(label, part), metrics)
        for label, part in row.per_label.items()
    }
    return row._replace(window_shares=shares, per_label=per_label)
