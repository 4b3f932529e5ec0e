"""Decide whether an image matches its baseline."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from imgmetrics._compare.config import ScoringConfig
from imgmetrics._compare.doubts import with_doubts
from imgmetrics._core.advice import option
from imgmetrics._core.arrays import Array
from imgmetrics._core.errors import InputError
from imgmetrics._core.image import Image
from imgmetrics._core.metric import AnyMetric
from imgmetrics._core.options import DEFAULTS, Range, ResolvedOptions
from imgmetrics._core.source import Region, Source, is_streamed
from imgmetrics._core.views import Combined
from imgmetrics._engine import backend
from imgmetrics._engine.extent import extent_of
from imgmetrics._inputs.channels import has_alpha, without_alpha
from imgmetrics._inputs.counting import with_any_moments
from imgmetrics._inputs.data_range import DataRange, range_of
from imgmetrics._inputs.opening import Inputs, in_memory
from imgmetrics._inputs.options import resolve_options
from imgmetrics._inputs.pair import Pair, each_image
from imgmetrics._scoring.aggregate import aggregate
from imgmetrics._scoring.limits import Limit
from imgmetrics._scoring.rows import rows_of
from imgmetrics._scoring.score import score
from imgmetrics._scoring.scores import Row, Scores
from imgmetrics.testing.differences import Differences, differences_of
from imgmetrics.testing.ignored import counted_mask
from imgmetrics.testing.metadata import changed_fact, fact_on_one_side
from imgmetrics.testing.preparing import (
    as_compared,
    changed_form,
    changes_values,
    in_one_form,
    prepared,
    samples_of,
)
from imgmetrics.testing.tolerance import Tolerance
from imgmetrics.testing.wording import broken_tolerances, details_of, remedy_of

_VAGUE = "outliers", "heavy-outliers", "heteroscedastic"  # causes that fit most failures, and so say little


@dataclass(slots=True)
class Verdict:
    reference: Image
    prediction: Image
    reasons: list[str] = field(default_factory=list)
    """One sentence for each reason why the image fails. It is empty if the image passes."""
    details: list[str] = field(default_factory=list)
    metrics: dict[str, float] = field(default_factory=dict)
    differences: Differences | None = None
    counts: Source | None = None
    ranges: Sequence[DataRange] = ()
    """The data range of values that were mapped or clipped: one for the pair, or one for each image."""
    tolerance: Tolerance = field(default_factory=Tolerance)
    breaks_a_limit: bool = False

    def lines(self, *, with_cause: bool) -> list[str]:
        return [*self.reasons, *self.details, *(self._cause() if with_cause and self.reasons else ())]

    def pairs(
        self, metrics: Sequence[AnyMetric] = (), data_range: Range = None, limits: Sequence[Limit] = ()
    ) -> list[Pair]:
        """Return the pairs to score.

        If `metrics` are given, ignored samples are copied from the reference to the prediction, so that they
        do not affect a metric with a sliding window, such as SSIM.
        """
        reference, prediction = (
            samples_of(side).replace(channel_names=self.reference.channel_names)
            for side in (self.reference, self.prediction)
        )
        mask = None
        if self.counts is not None:
            mask = Image.bare(self.counts, "the mask")
            if metrics:
                parents = reference.source, prediction.source, self.counts
                prediction = prediction.replace(source=Combined(parents, _equal_outside, parents[0].dtype))
        config = ScoringConfig(
            metrics,
            resolve_options(
                {"scale": "stored", "nan": "omit", "data_range": None if self.ranges else data_range}
            ),
            limits=limits,
        )
        if config.needs_geometry:
            reference, prediction = (
                side.replace(geometry=self.reference.geometry) for side in (reference, prediction)
            )
        route = config.pairs(Inputs(reference, prediction, mask))
        pairs = list(route.batches(route.survey))
        if len(self.ranges) > 1:
            pairs = [image for pair in pairs for image in each_image(pair)]
        if self.ranges:
            pairs = [pair._replace(data_range=own) for pair, own in zip(pairs, itertools.cycle(self.ranges))]
        return list(map(with_any_moments, pairs))

    def worst_pair(self) -> Pair:
        return max(
            (image for pair in self.pairs() for image in each_image(pair)),
            key=lambda image: image.moments.squared_sum,
        )

    def _cause(self) -> list[str]:
        sources = self.reference.source, self.prediction.source, self.counts
        if self.differences is None or not self.differences.max_error or is_streamed(*sources):
            return []
        from imgmetrics._compare.diagnosis.causes import diagnosis_of

        try:
            with backend.deferred():
                causes = diagnosis_of(self.worst_pair())[1]
        except InputError:  # the failure is still reported, without a cause
            return []
        return [
            f"Likely cause ({cause.code}): " + cause.message for cause in causes if cause.code not in _VAGUE
        ][:1]


def _equal_outside(_: Region, reference: Array, prediction: Array, counts: Array) -> Array:
    return np.where(counts, prediction, reference)


def verdict_on(
    reference: Image,
    prediction: Image,
    tolerance: Tolerance,
    options: ResolvedOptions = DEFAULTS,
    *,
    has_plain_array: bool = False,
) -> Verdict:
    """Compare the metadata, the form and then the samples of two images.

    `has_plain_array` says that one side was passed as a plain array, and so need not declare any metadata.
    """
    if tolerance.antialiasing is not None:
        reference, prediction = in_memory([reference, prediction], "Passing over anti-aliasing", options)
    sides = in_one_form(reference, prediction, tolerance.meaning)
    reference, prediction = as_compared(*sides, tolerance.meaning)
    is_excused = has_plain_array and reference.orientation == prediction.orientation
    change = None if is_excused else fact_on_one_side(reference, prediction)
    change = change or changed_form(reference, prediction, tolerance.meaning)
    if change := change or changed_fact(reference, prediction):
        return Verdict(reference, prediction, [change])
    if tolerance.antialiasing:
        tolerance = replace(tolerance, white=range_of(reference, tolerance.meaning).required().value)
    ranges: list[DataRange] = []
    if changes_values(tolerance.meaning):
        reference, prediction, ranges = prepared(sides, (reference, prediction), tolerance, options)
    judge = functools.partial(_judge_samples, reference, prediction, ranges, options.threads)
    verdict = judge(tolerance)
    if verdict.reasons and has_alpha(reference) and not tolerance.ignore_transparent:
        visible = judge(replace(tolerance, ignore_transparent=True))
        if not visible.reasons:
            verdict.details[-1:] = [
                "What fails is colour under an alpha of 0, which cannot be seen. It would pass with "
                + option("ignore_transparent", True)
                + "."
            ]
    return verdict


def _judge_samples(
    reference: Image,
    prediction: Image,
    ranges: Sequence[DataRange],
    threads: int | None,
    tolerance: Tolerance,
) -> Verdict:
    counts = counted_mask(reference, prediction, tolerance)
    found = differences_of(reference, prediction, counts, tolerance, threads)
    reasons = broken_tolerances(found, tolerance)
    verdict = Verdict(reference, prediction, reasons, [], found.metrics(), found, counts, ranges, tolerance)
    if tolerance.antialiasing is not None:
        verdict.metrics["antialiased_pixels"] = found.antialiased
    broken = _apply_limits(verdict, tolerance) if tolerance.metrics and found.moments.samples else []
    verdict.breaks_a_limit = bool(broken)
    if verdict.reasons and found.max_error:
        verdict.details = details_of(reference, prediction, found, tolerance)
        if not found.gaps:
            verdict.details += remedy_of(found, tolerance, broken, _span_of(reference, counts, threads))
    return verdict


@backend.deferred()
def _span_of(image: Image, counts: Source | None, threads: int | None) -> float:
    """Return max - min of the values that count, or the absolute value of a constant image.

    Alpha is used only if the colour is constant. Otherwise it would make a dark image's span too large.
    """
    values = (
        image.values if counts is None else Combined([image.values, counts], _counted, image.values.dtype)
    )
    image = image.replace(source=values, no_data=None)
    colour = extent_of(without_alpha(image).source, threads)
    if colour.ptp <= 0 and has_alpha(image):
        alpha = extent_of(image.select(image.axes.index("C"), image.channels - 1).source, threads)
        if alpha.ptp > 0:
            return alpha.ptp
    return colour.ptp or abs(colour.maximum)


def _counted(_: Region, values: Array, counts: Array) -> Array:
    return np.ma.array(values, mask=~counts)


@backend.deferred()
def _apply_limits(verdict: Verdict, tolerance: Tolerance) -> list[tuple[Limit, float]]:
    """Add the limits that broke to the reasons, and return each with the value that broke it."""
    metrics, rows, refusals, broken = tolerance.metrics, list[Row](), dict[str, str](), []
    for pair in verdict.pairs(metrics, tolerance.meaning.data_range, tolerance.limits):
        if any(metric.needs_range for metric in metrics):
            pair.data_range.required()
        scored = score(pair, metrics, may_be_small=True)
        rows += with_doubts(rows_of(pair, metrics, scored, {}, Scores()), pair, metrics)
        refusals |= {
            key: " " + found.refusal.message for key, found in scored.passes.items() if found.refusal
        }
    verdict.metrics |= {
        metric.key: aggregate(metric, [row.values[metric.key] for row in rows]) for metric in metrics
    }
    for limit in tolerance.limits:
        judgement = limit.judgement(rows)
        verdict.metrics[limit.metric.key] = judgement.value
        if judgement.outcome != "pass":
            broken.append((limit, judgement.value))
            verdict.reasons.append(limit.broken_by(judgement) + refusals.get(limit.metric.key, ""))
    return broken
