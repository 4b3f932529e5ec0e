"""Find how much each metric scored, as one missing sample removes every window that holds it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from imgmetrics._core.block import Mean
from imgmetrics._core.metric import AnyMetric
from imgmetrics._engine.reduce import squares_of
from imgmetrics._inputs.counting import with_any_moments
from imgmetrics._inputs.pair import Pair
from imgmetrics._scoring.rows import rows_of
from imgmetrics._scoring.score import score
from imgmetrics._scoring.scores import Row
from imgmetrics.metrics._kinds import PlaneScores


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
    if isinstance(state, PlaneScores):
        return state.windows
    return state.samples if isinstance(state, Mean) else 0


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
