"""Score a pair into a row for each of its images, and for each label in them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._core.metric import AnyMetric
from imgmetrics._engine.groups import By, unpack
from imgmetrics._engine.moments.plain import MOMENTS, is_from_moments
from imgmetrics._engine.moments.sums import Moments
from imgmetrics._engine.reduce import moments_along
from imgmetrics._inputs.labels import Label
from imgmetrics._inputs.pair import Pair, image_at, within_mask
from imgmetrics._scoring.score import Scored, score
from imgmetrics._scoring.scores import Row, Values, scores_like

_ROUNDING = 1e-6  # of the data range: less than a step of 16 bits, and more than one of float32


class _Samples(AnyMetric):
    """Counts the samples. It is scored with the other metrics, so that each label gets its moments."""

    statistic, is_elementwise = MOMENTS, True

    def compute(self, state: Moments) -> Any:
        return state.samples


def rows_of(
    pair: Pair, metrics: Sequence[AnyMetric], scored: Scored, conventions: Mapping[str, Any], model: Values
) -> list[Row]:
    """Return a row for each image of a pair whose moments are known.

    The scores of each row take from `model` the advice about the metrics that were left out.
    """
    moments = dict(enumerate([pair.moments] if pair.batch_axis is None else unpack(pair.moments)))
    blanks = _blank_images(pair) if may_have_blanks(pair, metrics) else ()
    rows = list(_rows(metrics, scored, moments, conventions, model).values())
    for index in blanks:
        rows[index] = rows[index]._replace(is_blank=True)
    if pair.labels:
        return [rows[0]._replace(per_label=dict(_label_rows(pair, metrics, rows[0])))]
    return rows


def _rows(
    metrics: Sequence[AnyMetric],
    scored: Scored,
    moments: Mapping[int, Moments],
    conventions: Mapping[str, Any],
    model: Values,
) -> dict[int, Row]:
    columns = [(metric.key, scored.values[metric.key]) for metric in metrics]
    states = [
        (metric.key, scored.passes[metric.key].states())
        for metric in metrics
        if not is_from_moments(metric) and metric.key in scored.passes
    ]
    return {
        group: Row(
            scores_like(model, [(key, values[group]) for key, values in columns]),
            own,
            {key: found[group] for key, found in states if group in found},
            conventions,
        )
        for group, own in moments.items()
    }


def _label_rows(pair: Pair, metrics: Sequence[AnyMetric], whole: Row) -> Iterator[tuple[Label, Row]]:
    """Yield each label's row. A label map takes one pass, but masks may overlap and take one each."""
    assert pair.labels
    (names, indices, masks), samples = pair.labels, _Samples()

    def rows_in(part: Pair, by: By | None) -> dict[int, Row]:
        scored = score(part, [samples, *metrics], by, may_be_small=True)
        moments = scored.passes[samples.key].states()
        return _rows(metrics, scored, moments, whole.conventions, whole.values)

    if indices is None:
        for name, mask in zip(names, masks, strict=True):
            yield name, rows_in(within_mask(pair, mask), None)[0]
        return
    for group, row in rows_in(pair, By(len(names), labels=indices)).items():
        if group:
            yield names[group], row


def may_have_blanks(pair: Pair, metrics: Sequence[AnyMetric]) -> bool:
    """Tell from the moments whether a reference may be one flat colour, which matters only for decibels."""
    return any(metric.unit == "dB" for metric in metrics) and bool(np.count_nonzero(_may_be_flat(pair)))


def _may_be_flat(pair: Pair) -> bool | Array:
    moments, axis = pair.moments, pair.channel_axis
    spread, channels = moments.ptp, 1 if axis is None else pair.shape[axis]
    may_be_flat: bool | Array = spread <= _noise(pair)
    if channels > 1:
        # The darkest and the brightest channel give a flat colour this much variance. Few images have it.
        may_be_flat |= 2.001 * channels * moments.m2 >= moments.samples * spread * spread
    return may_be_flat


def _noise(pair: Pair) -> float | Array:
    """Return how far the samples of a flat channel may differ."""
    width = pair.data_range.value
    return _ROUNDING * (width if width > 0 else abs(pair.moments.maximum))


def _blank_images(pair: Pair) -> Iterator[int]:
    """Find the images whose reference is one flat colour."""
    may_be_flat = _may_be_flat(pair)
    noise = np.broadcast_to(_noise(pair), np.shape(may_be_flat))
    for index in np.flatnonzero(may_be_flat).tolist():
        image = image_at(pair, index)
        if (
            image.channel_axis is None
            or (moments_along(image.sources, image.channel_axis, pair.threads).ptp <= noise.flat[index]).all()
        ):
            yield index
