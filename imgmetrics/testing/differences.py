"""Find the pixels that differ. Only NumPy is used, so that a passing test does not wait for numba."""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace

import numpy as np

from imgmetrics._core.arrays import Array, full_scale
from imgmetrics._core.axes import UNNAMED, in_reading_order
from imgmetrics._core.errors import InputError
from imgmetrics._core.image import Image
from imgmetrics._core.source import Region, Source, as_whole, in_whole, is_streamed
from imgmetrics._core.sources import Sources, sort_samples
from imgmetrics._core.views import arranged
from imgmetrics._engine.blocks import small_regions
from imgmetrics._engine.moments.sums import NO_MOMENTS, Moments, merge_moments
from imgmetrics._engine.samples import Samples
from imgmetrics._engine.streaming import over_slabs
from imgmetrics._scoring.score import value_of
from imgmetrics.metrics.errors import MAE, RMSE, MaxError
from imgmetrics.testing.antialiasing import pass_over_antialiasing
from imgmetrics.testing.tolerance import Tolerance

_BLOCK_SAMPLES = 1 << 18


@dataclass(slots=True)
class Differences:
    """How two arrays of (pages..., rows, columns, channels) differ. Positions leave out the channel."""

    moments: Moments = NO_MOMENTS
    """Only the number of samples, the squared and absolute sums and the largest error are filled in."""
    pixels: int = 0
    """The number of pixels that were compared."""
    count: int = 0
    """The number of pixels that differ beyond the tolerance."""
    box: tuple[tuple[int, int], ...] = ()
    """The first and the last index of those pixels along each axis."""
    beyond: Array | None = None
    """A mask of those pixels. It is None if there is none, or if the images are streamed."""
    antialiased: int = 0
    gaps: int = 0
    """The number of samples where only one side is NaN, infinite or masked."""
    first_gap: tuple[int, ...] = ()
    worst: tuple[int, ...] = ()
    least_rtol: float = 0.0
    """The smallest `rtol` under which no sample would differ beyond the tolerance."""

    @property
    def max_error(self) -> float:
        return float(self.moments.max_error)

    def merge(self, other: Differences) -> Differences:
        spans = zip(self.box or other.box, other.box or self.box, strict=True)
        return replace(
            min(self, other, key=lambda found: (-found.max_error, found.worst)),
            moments=merge_moments(self.moments, other.moments),
            box=tuple((min(*one, *another), max(*one, *another)) for one, another in spans),
            least_rtol=max(self.least_rtol, other.least_rtol),
            first_gap=min(self.first_gap or other.first_gap, other.first_gap or self.first_gap),
            **{name: getattr(self, name) + getattr(other, name) for name in ("pixels", "count", "gaps")},
        )

    def metrics(self) -> dict[str, float]:
        errors = {metric.key: value_of(metric, self.moments) for metric in (MaxError(), RMSE(), MAE())}
        return {"differing_pixels": self.count, **errors} | ({"changed_gaps": self.gaps} if self.gaps else {})


def channels_last(image: Image, source: Source | None = None) -> Source:
    """Arrange an image, or a `source` of its shape, as (pages..., rows, columns, channels)."""
    return arranged(image.values if source is None else source, _channels_last_order(image))


def in_shape_of(image: Image, pixels: Array) -> Array:
    """Undo `channels_last` for an array of (pages..., rows, columns), repeating it in every channel."""
    order = [axis for axis in _channels_last_order(image) if axis is not None]
    samples = pixels[..., None] if len(order) > pixels.ndim else pixels
    return np.broadcast_to(samples.transpose(np.argsort(order)), image.shape)


def pixel_axes(image: Image) -> tuple[list[int], int | None]:
    """Return the spatial axes in reading order, and the axis of the channels."""
    spatial, shape = list(in_reading_order(image.axes)), image.shape
    if image.axes.endswith(UNNAMED) and "C" not in image.axes and len(shape) > 2 and shape[-1] <= 2:
        return spatial[:-1], spatial[-1]  # a last axis this short holds channels, not the columns of a volume
    return spatial, image.axis("C")


def _channels_last_order(image: Image) -> list[int | None]:
    spatial, channels = pixel_axes(image)
    pages = (axis for axis in range(len(image.axes)) if axis not in (*spatial, channels))
    return [*pages, *spatial, channels]


def differences_of(
    reference: Image, prediction: Image, counts: Source | None, tolerance: Tolerance, threads: int | None
) -> Differences:
    sources = Sources(
        channels_last(reference),
        channels_last(reference, prediction.values),
        None if counts is None else channels_last(reference, counts),
    )
    *spatial, channels = sources.reference.shape
    if tolerance.antialiasing is not None and (
        len(spatial) < 2 or channels > 4 or sources.reference.dtype.kind == "c"
    ):
        raise InputError(
            f"antialiasing needs grey or colour pictures, and {reference.name} is not one. Leave it out."
        )
    work = functools.partial(_differences_in, replace(tolerance, mask=None), not is_streamed(*sources))
    return over_slabs(work, Differences.merge, sources, threads, uncut=[len(spatial)])


def _differences_in(
    tolerance: Tolerance, keeps_map: bool, slab: Sources, place: Region, _: int | None
) -> Differences:
    x, y, place = as_whole(slab.reference), as_whole(slab.prediction), place[:-1]
    mask = None if slab.mask is None else as_whole(slab.mask)
    found = Differences()
    for region in small_regions(x[..., 0], _BLOCK_SAMPLES // x.shape[-1] or 1):
        block = Samples((*region, slice(None)), x[region], y[region], None if mask is None else mask[region])
        is_beyond = _add_block(found, block, tolerance)
        if is_beyond is not None:
            found.beyond = np.zeros(x.shape[:-1], bool) if found.beyond is None else found.beyond
            found.beyond[region] = _in_any_channel(is_beyond)
    found.worst, found.first_gap = (at and in_whole(at, place) for at in (found.worst, found.first_gap))
    if found.beyond is None:
        return found
    if tolerance.antialiasing is not None and not found.gaps:
        white = tolerance.white or _white_of(x)
        for page in np.ndindex(x.shape[:-3]):
            found.antialiased += pass_over_antialiasing(
                np.asarray(x[page]), np.asarray(y[page]), found.beyond[page], white, tolerance.antialiasing
            )
    found.count = int(np.count_nonzero(found.beyond))
    found.box = _box_around(found.beyond, place) if found.count else ()
    return found if keeps_map else replace(found, beyond=None)


def _white_of(picture: Array) -> float:
    """Guess the value of white. In doubt, choose the lower value, which ignores fewer differences."""
    if picture.dtype.char in "?BH":
        return full_scale(picture.dtype)
    peak = float(np.nanmax(picture))
    return 1.0 if peak <= 2 else 255.0 if peak <= 510 else 65535.0


def _box_around(beyond: Array, place: Region) -> tuple[tuple[int, int], ...]:
    axes = range(beyond.ndim)
    spans = [
        np.flatnonzero(beyond.any(axis=tuple(other for other in axes if other != axis))) for axis in axes
    ]
    return tuple(zip(*(in_whole([span[end] for span in spans], place) for end in (0, -1)), strict=True))


def _in_any_channel(samples: Array) -> Array:
    # Faster than any() along a short axis.
    return np.asarray(functools.reduce(np.logical_or, np.moveaxis(samples, -1, 0)))


def _counted_and_gaps(block: Samples) -> tuple[Array | None, Array | None]:
    """Return a mask of the samples that are valid on both sides, and one of those valid on only one.

    The first is None if every sample is valid. The second is None if it would be empty.
    """
    x, y, counts, gaps = block.reference, block.prediction, block.mask, None
    if np.ma.is_masked(x) or np.ma.is_masked(y):
        hidden, other_hidden = np.ma.getmaskarray(x), np.ma.getmaskarray(y)
        wanted = True if counts is None else counts
        counts, gaps = ~(hidden | other_hidden) & wanted, (hidden ^ other_hidden) & wanted
    x, y = np.asarray(x), np.asarray(y)
    if x.dtype.kind in "fc" and not (np.isfinite(x).all() and np.isfinite(y).all()):
        counts, unmatched = sort_samples(x, y, counts)
        gaps = unmatched if gaps is None else gaps | unmatched
    return counts, gaps if gaps is not None and gaps.any() else None


def _add_block(found: Differences, block: Samples, tolerance: Tolerance) -> Array | None:
    """Add a block's sums. Return its samples that differ beyond the tolerance, if there are any."""
    counts, gaps = _counted_and_gaps(block)
    x, y = np.asarray(block.reference), np.asarray(block.prediction)
    unequal = x != y if counts is None else (x != y) & counts
    judged = counts if counts is None or gaps is None else counts | gaps
    found.pixels += x[..., 0].size if judged is None else int(np.count_nonzero(_in_any_channel(judged)))
    if gaps is not None:
        found.first_gap = found.first_gap or block.position(int(gaps.argmax()))[:-1]
        found.gaps += int(np.count_nonzero(gaps))
    # Select the unequal samples only if some must be left out, or if they are so few that it saves time.
    is_sparse = counts is not None or 8 * np.count_nonzero(unequal) < x.size
    chosen = np.flatnonzero(unequal) if is_sparse else slice(None)
    first, second = (side.ravel()[chosen] for side in (x, y)) if unequal.any() else (x.flat[:0], y.flat[:0])
    with np.errstate(all="ignore"):
        sizes = distances(first, second)
        # Computing all the moments, as the engine does, would make a passing check three times as slow.
        moments = NO_MOMENTS._replace(
            samples=x.size if counts is None else int(np.count_nonzero(counts)),
            squared_sum=float(np.einsum("i,i", sizes, sizes)),
            absolute_sum=float(sizes.sum()),
            max_error=float(sizes.max(initial=0)),
        )
        if moments.max_error > found.max_error:
            at = int(sizes.argmax())
            found.worst = block.position(at if isinstance(chosen, slice) else chosen[at])[:-1]
        found.moments = merge_moments(found.moments, moments)
        if moments.max_error <= tolerance.atol:
            return gaps
        allowed: Array | float = tolerance.atol
        if tolerance.rtol or x.dtype.kind in "fc":
            magnitudes = distances(first, np.zeros_like(first))
            allowed = tolerance.atol + tolerance.rtol * magnitudes
            shares = (sizes - tolerance.atol) / magnitudes
            found.least_rtol = max(found.least_rtol, float(np.fmax.reduce(shares, initial=0)))
    is_beyond = np.zeros(x.shape, bool) if gaps is None else gaps.copy(order="C")
    is_beyond.ravel()[chosen] = sizes > allowed
    return is_beyond if is_beyond.any() else None


def distances(first: Array, second: Array) -> Array:
    """Return |first - second| in float64.

    Integers are subtracted before they are converted, as large ones would lose digits in float64.
    """
    if first.dtype.kind in "ui":
        return np.asarray(
            (np.maximum(first, second) - np.minimum(first, second)).view(f"u{first.itemsize}"), np.float64
        )
    with np.errstate(over="ignore"):
        return np.asarray(
            np.abs(np.subtract(first, second, dtype=np.result_type(first, np.float64))), np.float64
        )
