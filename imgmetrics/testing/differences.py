"""Find the pixels that differ, in NumPy alone, so that a passing test waits for no compiler."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from imgmetrics.core.arrays import Array
from imgmetrics.core.errors import InputError
from imgmetrics.core.source import Region, whole
from imgmetrics.engine.blocks import small_regions
from imgmetrics.engine.samples import Samples
from imgmetrics.inputs.brightness import white_of
from imgmetrics.inputs.masks import mask_source, plain_mask
from imgmetrics.inputs.side import Side, load_side
from imgmetrics.testing.antialiasing import pass_over_antialiasing
from imgmetrics.testing.tolerance import Tolerance

_BLOCK_SAMPLES = 1 << 18


@dataclass(slots=True)
class Differences:
    """Between two arrays of (spatial axes..., channels). Positions leave out the channel."""

    pixels: int
    """Those that count."""
    samples: int
    beyond: Array | None = None
    """True for each pixel that differs beyond the tolerance; None if none does."""
    antialiased: int = 0
    gaps: int = 0
    """Samples where only one side is NaN, infinite or masked."""
    first_gap: tuple[int, ...] = ()
    max_error: float = 0.0
    worst: tuple[int, ...] = ()
    squared_sum: float = 0.0
    absolute_sum: float = 0.0

    @property
    def count(self) -> int:
        return 0 if self.beyond is None else int(np.count_nonzero(self.beyond))

    def metrics(self) -> dict[str, float]:
        samples = self.samples or math.nan
        errors = {
            "max_error": self.max_error,
            "rmse": math.sqrt(self.squared_sum / samples),
            "mae": self.absolute_sum / samples,
        }
        return {"differing_pixels": self.count, **errors}


def channels_last(side: Side, pixels: Array | None = None) -> Array:
    pixels = side.pixels if pixels is None else pixels
    return pixels[..., None] if side.channel_axis is None else np.moveaxis(pixels, side.channel_axis, -1)


def counted_mask(reference: Side, tolerance: Tolerance) -> Array | None:
    """Give the samples that the mask and the ignored boxes leave, in the reference's own shape."""
    shape = reference.pixels.shape
    if tolerance.mask is None and not tolerance.ignore:
        return None
    counts = np.ones(shape, bool)
    if tolerance.mask is not None:
        mask = plain_mask(load_side(tolerance.mask, "mask", {}))
        counts &= mask_source(mask, shape, reference.channel_axis)[whole(len(shape))]
    planes = channels_last(reference, counts)
    planes = planes if planes.ndim > 2 else planes[None]
    for rows, columns in tolerance.ignore:
        box = planes[..., rows, columns, :]
        if not box.size:
            raise InputError(
                f"A box to ignore holds no pixel of {reference.name}, which has {planes.shape[-3]} rows and "
                f"{planes.shape[-2]} columns. Give rows first, and each end after its start."
            )
        box[...] = False
    return counts


def differences_of(
    reference: Side, prediction: Side, counts: Array | None, tolerance: Tolerance
) -> Differences:
    x, y = channels_last(reference), channels_last(prediction)
    mask = None if counts is None else channels_last(reference, counts)
    found = (
        Differences(x[..., 0].size, x.size)
        if mask is None
        else Differences(int(mask.any(axis=-1).sum()), int(mask.sum()))
    )
    for region in small_regions(x[..., 0], _BLOCK_SAMPLES // x.shape[-1] or 1):
        _add_block(
            found,
            x[region],
            y[region],
            None if mask is None else mask[region],
            region,
            tolerance,
            x.shape[:-1],
        )
    if tolerance.antialiasing is not None and found.beyond is not None:
        if x.ndim < 3 or x.shape[-1] > 4 or x.dtype.kind == "c":
            raise InputError(
                f"antialiasing needs grey or colour pictures, and {reference.name} is not one. Leave it out."
            )
        white = white_of(x.dtype, float(np.nanmax(x)))
        for page in np.ndindex(x.shape[:-3]):
            found.antialiased += pass_over_antialiasing(
                np.asarray(x[page]), np.asarray(y[page]), found.beyond[page], white, tolerance.antialiasing
            )
    return found


def _add_block(
    found: Differences,
    x: Array,
    y: Array,
    mask: Array | None,
    region: Region,
    tolerance: Tolerance,
    shape: tuple[int, ...],
) -> None:
    is_hidden, is_other_hidden = np.ma.getmask(x), np.ma.getmask(y)
    x, y = np.ma.getdata(x), np.ma.getdata(y)
    unequal = x != y
    if x.dtype.kind in "fc":
        both_missing = np.isnan(x) & np.isnan(y)
        unequal &= ~both_missing
        found.samples -= int(np.count_nonzero(both_missing if mask is None else both_missing & mask))
    if is_hidden.any() or is_other_hidden.any():
        unequal = np.where(is_hidden | is_other_hidden, is_hidden ^ is_other_hidden, unequal)
        both_hidden = np.broadcast_to(is_hidden & is_other_hidden, x.shape)
        found.samples -= int(np.count_nonzero(both_hidden if mask is None else both_hidden & mask))
    if mask is not None:
        unequal &= mask
    indices = np.flatnonzero(unequal)
    if not indices.size:
        return
    first, second, block = x.ravel()[indices], y.ravel()[indices], Samples((*region, slice(None)), x, y, None)
    is_gap = ~(np.isfinite(first) & np.isfinite(second))
    if is_hidden.any() or is_other_hidden.any():
        is_gap |= (is_hidden | is_other_hidden).flat[indices]
    if is_gap.any():
        found.first_gap = found.first_gap or block.position(int(indices[is_gap.argmax()]))[:-1]
        found.gaps += int(is_gap.sum())
        second = np.where(is_gap, 0, second).astype(x.dtype)
        first = np.where(is_gap, 0, first).astype(x.dtype)
    sizes = _distances(first, second)
    with np.errstate(over="ignore"):
        found.squared_sum, found.absolute_sum = (
            found.squared_sum + float(np.square(sizes).sum()),
            found.absolute_sum + float(sizes.sum()),
        )
    if sizes.max() > found.max_error:
        found.max_error, found.worst = float(sizes.max()), block.position(int(indices[sizes.argmax()]))[:-1]
    allowed = tolerance.atol + (
        tolerance.rtol * _distances(first, np.zeros_like(first)) if tolerance.rtol else 0
    )
    if (is_beyond := (sizes > allowed) | is_gap).any():
        found.beyond = np.zeros(shape, bool) if found.beyond is None else found.beyond
        pixels = np.zeros(x.shape[:-1], bool)
        pixels.ravel()[indices[is_beyond] // x.shape[-1]] = True
        found.beyond[region] = pixels


def _distances(first: Array, second: Array) -> Array:
    """Give |first - second| in float64.

    Whole numbers are subtracted first, as the largest would lose their last digits.
    """
    if first.dtype.kind in "ui":
        return np.asarray(
            (np.maximum(first, second) - np.minimum(first, second)).view(f"u{first.itemsize}"), np.float64
        )
    with np.errstate(over="ignore"):
        return np.asarray(
            np.abs(np.subtract(first, second, dtype=np.result_type(first, np.float64))), np.float64
        )
