"""Tell the differences that failed a check from those that its tolerance allows."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from imgmetrics._core.arrays import Array, float_type
from imgmetrics._core.image import Image
from imgmetrics._core.source import Region, Source, as_whole, is_streamed
from imgmetrics._core.views import Combined, Computed
from imgmetrics._engine.reduce import moments_of
from imgmetrics._inputs.pair import Pair, each_image
from imgmetrics.testing.differences import (
    differences_of,
    distances,
    in_shape_of,
)
from imgmetrics.testing.tolerance import Tolerance
from imgmetrics.testing.verdict import Verdict


class Judged(NamedTuple):
    """The image to show of a failed check, with its true values. Its mask leaves out what is allowed."""

    pair: Pair
    remarks: list[str]


def judged(verdict: Verdict) -> Judged:
    assert verdict.differences
    if verdict.differences.gaps:
        verdict = replace(
            verdict, reference=_with_nan(verdict.reference), prediction=_with_nan(verdict.prediction)
        )
    counted = shown = _images_of(verdict)
    if _allows_some(verdict):
        shown = _images_of(replace(verdict, counts=_without_allowed(verdict)))
    index = max(
        range(len(shown)), key=lambda at: (shown[at].moments.unmatched, shown[at].moments.squared_sum)
    )
    pair, remarks = shown[index], []
    if len(shown) > 1:
        remarks.append(f"Of the batch's {len(shown):,} images, the worst is shown. Its index is {index}.")
    if verdict.counts is not None:
        remarks.append("What is masked or ignored is grey in the map.")
    if pair.moments.samples < counted[index].moments.samples:
        pair = _with_extent_of(counted[index], pair)
        anti_aliased = " or are anti-aliased" if verdict.tolerance.antialiasing is not None else ""
        remarks.append(
            f"Differences that are within the tolerance{anti_aliased} are grey in the map, and count in none "
            "of the viewer's figures."
        )
    if verdict.ranges:
        remarks.append("The values are those that were compared, after any scaling, clipping or background.")
    return Judged(pair, remarks)


def faulty_pixels(verdict: Verdict) -> Array | None:
    """Mark the pixels that failed, as (pages..., rows, columns). Return None if none did or is known."""
    found, tolerance = verdict.differences, verdict.tolerance
    if found is None or is_streamed(verdict.reference.source, verdict.prediction.source, verdict.counts):
        return None
    # A limit is broken by all differences together, and `max_error` holds whatever else is allowed.
    most = 0 if verdict.breaks_a_limit else tolerance.max_error
    if most is None or found.max_error <= most:
        return found.beyond
    over = differences_of(verdict.reference, verdict.prediction, verdict.counts, Tolerance(atol=most), None)
    return over.beyond if found.beyond is None else over.beyond | found.beyond


def _images_of(verdict: Verdict) -> list[Pair]:
    return [image for pair in verdict.pairs() for image in each_image(pair)]


def _with_nan(image: Image) -> Image:
    """Turn masked and no-data samples into NaN. A pair would leave out one that only one side has."""
    dtype = float_type(image.dtype)
    filled = Computed(image.values, lambda block: np.ma.filled(block.astype(dtype), np.nan), dtype)
    has_mask = image.no_data is not None or np.ma.isMaskedArray(image.source) or is_streamed(image.source)
    return image.replace(source=_kept(filled), no_data=None) if has_mask else image


def _allows_some(verdict: Verdict) -> bool:
    tolerance = verdict.tolerance
    return not verdict.breaks_a_limit and bool(
        tolerance.atol or tolerance.rtol or tolerance.antialiasing is not None
    )


def _without_allowed(verdict: Verdict) -> Source:
    """Return the mask of the samples that count, less those that differ as the tolerance allows."""
    tolerance, reference, pixels = verdict.tolerance, verdict.reference, faulty_pixels(verdict)
    everywhere = np.broadcast_to(True, reference.shape)
    # Only the pixels tell what was anti-aliased. For that, the images are always in memory.
    is_faulty = everywhere if tolerance.antialiasing is None else ~everywhere
    if pixels is not None:
        is_faulty = in_shape_of(reference, pixels)

    @np.errstate(all="ignore")
    def is_shown(_: Region, x: Array, y: Array, is_faulty: Array, counts: Array) -> Array:
        shown = np.array(counts, order="C")
        unequal = np.flatnonzero((np.asarray(x) != np.asarray(y)) & counts)
        first, second = (np.asarray(side).ravel()[unequal] for side in (x, y))
        sizes = distances(first, second)
        allowed = tolerance.atol + tolerance.rtol * distances(first, np.zeros_like(first))
        is_over = sizes > np.minimum(allowed, np.inf if tolerance.max_error is None else tolerance.max_error)
        shown.ravel()[unequal] = (is_over & is_faulty.ravel()[unequal]) | ~np.isfinite(sizes)
        return shown

    counts = everywhere if verdict.counts is None else verdict.counts
    parents = [reference.source, verdict.prediction.source, is_faulty, counts]
    return _kept(Combined(parents, is_shown, np.dtype(bool)))


def _kept(source: Source) -> Source:
    """Compute a source once, unless it is streamed. A viewer reads it several times."""
    return source if is_streamed(source) else as_whole(source)


def _with_extent_of(whole: Pair, part: Pair) -> Pair:
    """Keep the black and white of the whole picture, though only a few of its samples may be left."""
    sides = whole.moments, moments_of(whole.sources.swapped(), whole.threads)
    lowest, highest = min(side.minimum for side in sides), max(side.maximum for side in sides)
    return part._replace(known_moments=part.moments._replace(minimum=lowest, maximum=highest))
