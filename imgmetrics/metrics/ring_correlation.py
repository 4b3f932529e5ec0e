"""Fourier ring correlation of planes, shell correlation of volumes, and the resolution that they give."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Unpack

import numpy as np

from imgmetrics._core.advice import option
from imgmetrics._core.arrays import Array
from imgmetrics._core.axes import spatial_indices
from imgmetrics._core.block import Block
from imgmetrics._core.errors import InputError, TooSmallError
from imgmetrics._core.finding import Finding
from imgmetrics._core.geometry import MILLIMETRES, SAME_GRID_VOXELS
from imgmetrics._core.metric import Layout, Metric
from imgmetrics._core.options import ImageLike
from imgmetrics._core.text import dimensions, number
from imgmetrics._engine.spectra import ring_sums
from imgmetrics._engine.threads import default_threads
from imgmetrics._inputs.keywords import with_shared_parameters
from imgmetrics._inputs.options import Options, check_positive
from imgmetrics._inputs.prepare import Pairs
from imgmetrics._scoring.lengths import mixed_units
from imgmetrics._scoring.measure import measure, open_call
from imgmetrics._scoring.score import score

_TAPERED_SHARE = 1 / 8
_ROUNDING = 1e-9  # a frequency on the border of two rings goes to the outer one, in any unit
_LARGEST_COSINE = 1e-3
_SAMPLES_FOR_THREADS = 1 << 18


@dataclass(frozen=True, eq=False)
class FrcCurve:
    """The correlation of two images at each spatial frequency, as `frc` returns it."""

    frequencies: Array = field(repr=False)
    """The centre of each ring or shell, in cycles for each `unit`. Zero is left out."""
    correlations: Array = field(repr=False)
    """From -1 to 1, by frequency along the last axis.

    Any axes before it are the batch, frames, slices (with `by_slice`) and channels, in that order.
    """
    resolutions: Array = field(repr=False)
    """The resolution of each curve. It is NaN where the reference is constant."""
    resolution: float
    """The score `frc_resolution`, which is the mean of the `resolutions`."""
    unit: str
    """That of the reference's file, such as "µm"; "mm" for a spacing that you give; or else "pixels"."""
    threshold: float


class Resolutions(NamedTuple):
    """The state of `FRCResolution`."""

    curves: int
    total: float
    uncrossed: int
    """How many curves never fall below the threshold."""
    constant: int
    """How many references are constant, and so have no curve."""
    unit: str
    axes: int


class FRCResolution(Metric[Resolutions]):
    key, label, unit, better, reads = "frc_resolution", "FRC resolution", "length", "lower", "image"
    formula, undefined_when = "{method}", "the reference is constant"
    ignores_scale = True
    options = "frc_threshold", "by_slice"
    frc_threshold: float = 1 / 7

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        check_positive("frc_threshold", self.frc_threshold)
        if self.frc_threshold >= 1:
            raise InputError(option("frc_threshold") + f" must be below 1, not {self.frc_threshold!r}.")

    def update(self, block: Block) -> Resolutions:
        curve, axes = _curve_of(block, self.frc_threshold, bool(self.by_slice))
        is_constant = np.isnan(curve.resolutions)
        is_uncrossed = (curve.correlations >= self.frc_threshold).all(axis=-1)
        found = curve.resolutions[~is_constant]
        return Resolutions(
            found.size, float(found.sum()), int(is_uncrossed.sum()), int(is_constant.sum()), curve.unit, axes
        )

    def merge(self, first: Resolutions, second: Resolutions) -> Resolutions:
        if first.unit != second.unit:
            raise mixed_units(self.label, first.unit, second.unit)
        return Resolutions(
            first.curves + second.curves,
            first.total + second.total,
            first.uncrossed + second.uncrossed,
            first.constant + second.constant,
            first.unit,
            first.axes,
        )

    def compute(self, state: Resolutions) -> float:
        return state.total / state.curves if state.curves else math.nan

    def describe(self, state: Resolutions, layout: Layout) -> str:
        threshold = "1/7" if self.frc_threshold == 1 / 7 else number(self.frc_threshold)
        kind = "shell" if state.axes == 3 else "ring"
        words = (
            f"length in {state.unit} at which the Fourier {kind} correlation first falls below {threshold}"
        )
        if state.curves > 1:
            words += f", mean over {state.curves} curves"
        if state.curves and state.constant:
            words += f"; {state.constant} have no score"
        return words

    def length_unit(self, state: Resolutions) -> str:
        return state.unit

    def findings(self, state: Resolutions) -> tuple[Finding, ...]:
        if not state.uncrossed:
            return ()
        share = f" in {state.uncrossed} of {state.curves} curves" if state.curves > 1 else ""
        message = (
            f"The Fourier correlation never falls below its threshold{share}. There, {self.key} is the "
            "shortest length that the sampling can show, and the true resolution may be finer."
        )
        return (Finding("resolution-at-limit", "note", message),)


class _WholeCurves(Metric[FrcCurve]):
    """Keeps the curves of each image as its state."""

    reads = "image"

    def __init__(self, metric: FRCResolution) -> None:
        self._metric, self.label = metric, metric.label

    def update(self, block: Block) -> FrcCurve:
        return _curve_of(block, self._metric.frc_threshold, bool(self._metric.by_slice))[0]

    def merge(self, first: FrcCurve, second: FrcCurve) -> FrcCurve:
        raise NotImplementedError("An image is one block, so its curves are never merged.")

    def compute(self, state: FrcCurve) -> float:
        return state.resolution


class _Rings(NamedTuple):
    frequencies: Array
    indices: Array
    """The ring of each entry of a real transform, flattened. Rings count from 1."""


@functools.lru_cache(maxsize=2)
def _rings(shape: tuple[int, ...], spacing: tuple[float, ...]) -> _Rings:
    """Make rings as wide as the coarsest step in frequency, up to the lowest Nyquist frequency."""
    extents = [size * step for size, step in zip(shape, spacing, strict=True)]
    shortest = min(extents)
    count = int(shortest / (2 * max(spacing)) + _ROUNDING)
    cycles = [np.minimum(np.arange(size), size - np.arange(size)) for size in shape]
    cycles[-1] = cycles[-1][: shape[-1] // 2 + 1]
    squares = [(along * (shortest / extent)) ** 2 for along, extent in zip(cycles, extents, strict=True)]
    radii = np.sqrt(functools.reduce(np.add.outer, squares))
    return _Rings(np.arange(1, count + 1) / shortest, (radii + (0.5 + _ROUNDING)).astype(np.intp).ravel())


def _spectrum(values: Array, threads: int | None) -> Array:
    """Transform an image without its mean, and with its edges faded out. It may overwrite `values`."""
    from scipy import fft

    faded = np.ascontiguousarray(values)
    low, high = faded.min(), faded.max()
    faded -= low if low == high else faded.mean()
    faded /= (high - low) or 1  # so that no square overflows or vanishes
    for axis, size in enumerate(values.shape):
        width = math.ceil(size * _TAPERED_SHARE - 0.5)
        ramp = np.sin(math.pi / 2 * (np.arange(width) + 0.5) / (size * _TAPERED_SHARE)) ** 2
        lines = np.moveaxis(faded, axis, -1)
        lines[..., :width] *= ramp
        lines[..., size - width :] *= ramp[::-1]
    workers = (threads or default_threads()) if values.size >= _SAMPLES_FOR_THREADS else 1
    spectrum: Array = fft.rfftn(faded, workers=workers)
    # The other columns stand for their mirror images too, which a real transform leaves out.
    spectrum[..., [0] if values.shape[-1] % 2 else [0, -1]] *= math.sqrt(0.5)
    return spectrum.ravel()


def _correlations(reference: Array, prediction: Array, rings: _Rings, threads: int | None) -> Array:
    x, y, count = _spectrum(reference, threads), _spectrum(prediction, threads), rings.frequencies.size
    cross, x_power, y_power = ring_sums(x, y, rings.indices, count + 1)[:, 1:]
    if not x_power.any():
        return np.full(count, np.nan)
    norms = np.sqrt(x_power * y_power)
    return np.asarray(np.divide(cross, norms, out=np.zeros(count), where=norms > 0).clip(-1, 1))


def _resolution(frequencies: Array, correlations: Array, threshold: float) -> float:
    """Return the length at the first crossing, which is interpolated linearly between two rings."""
    if np.isnan(correlations[0]):
        return math.nan
    below = np.flatnonzero(correlations < threshold)
    if not below.size:
        return float(1 / frequencies[-1])
    if below[0] == 0:
        return math.inf
    around = [below[0], below[0] - 1]
    return float(1 / np.interp(threshold, correlations[around], frequencies[around]))


def _curve_of(block: Block, threshold: float, by_slice: bool) -> tuple[FrcCurve, int]:
    """Return the curves of one image, and the number of axes that were transformed."""
    _check_samples(block)
    shape, spatial = block.reference.shape, spatial_indices(block.axes)
    axes = [axis for axis in spatial if shape[axis] > 1][-2 if by_slice else -3 :]
    sizes, spacing = tuple(shape[axis] for axis in axes), _spacing(block, [*map(spatial.index, axes)])
    rings = _rings(sizes, spacing or (1.0,) * len(axes)) if len(axes) > 1 else None
    if rings is None or rings.frequencies.size < 2:
        remedy = "Pass " + option("by_slice", True) + " to score its planes apart." if len(axes) == 3 else ""
        raise TooSmallError(
            "Fourier correlation needs a plane or a volume in which each side is at least 4 times as long as "
            f"the largest spacing, but the image is {dimensions(shape)}. " + (remedy or "Use a larger image.")
        )
    others = [axis for axis in range(len(shape)) if axis not in axes]
    x, y = (side.transpose(*others, *axes) for side in (block.reference, block.prediction))
    stack = x.shape[: len(others)]
    curves = [_correlations(x[at], y[at], rings, block.threads) for at in np.ndindex(stack)]
    resolutions = np.array([_resolution(rings.frequencies, curve, threshold) for curve in curves])
    found, kept = resolutions[~np.isnan(resolutions)], [size for size in stack if size > 1]
    return FrcCurve(
        rings.frequencies.copy(),
        np.reshape(curves, (*kept, -1)),
        resolutions.reshape(kept),
        float(found.mean()) if found.size else math.nan,
        block.geometry.file_unit if block.geometry and spacing else "pixels",
        threshold,
    ), len(axes)


def _check_samples(block: Block) -> None:
    if block.reference.dtype.kind == "c":
        raise InputError(
            "Fourier correlation needs real values. Pass " + option("magnitude", True) + " for magnitudes."
        )
    if block.mask is not None and not block.mask.all():
        raise InputError(
            "Fourier correlation needs every sample, so it takes no mask, labels or missing values: an edge "
            "that both images share would look like fine detail. Cut out a box in which all samples count."
        )


def _spacing(block: Block, axes: list[int]) -> tuple[float, ...] | None:
    """Return the spacing along some spatial axes, in the file's unit. Refuse an uneven or sheared grid."""
    if block.geometry is None or block.geometry.spacing is None:
        return None
    geometry = block.geometry.of_axes(axes)
    is_uneven = any(
        offsets and np.abs(np.abs(offsets) - step * np.arange(len(offsets))).max() > SAME_GRID_VOXELS * step
        for offsets, step in zip(geometry.uneven or (), geometry.spacing or (), strict=False)
    )
    directions = np.array(geometry.directions or np.eye(len(axes)))
    if is_uneven or (np.abs(np.triu(directions @ directions.T, 1)) > _LARGEST_COSINE).any():
        remedy = (
            ", or pass " + option("by_slice", True) + " if its planes are regular" if len(axes) > 2 else ""
        )
        raise InputError(
            "Fourier correlation needs even steps along axes at right angles, but the reference's grid is "
            f"{'uneven' if is_uneven else 'sheared'}. Resample both images" + remedy + "."
        )
    return tuple(step / MILLIMETRES[geometry.file_unit] for step in geometry.spacing or ())


@with_shared_parameters
def frc(
    reference: ImageLike,
    prediction: ImageLike,
    *,
    frc_threshold: float | None = None,
    by_slice: bool | None = None,
    **options: Unpack[Options],
) -> FrcCurve:
    """Return the correlation of two spectra in each ring of a plane, or in each shell of a volume.

    It is Re Σ X conj(Y) / √(Σ|X|² Σ|Y|²), after each image has lost its mean and has been faded out over the
    outer eighth of each side. Each image of a batch, each frame and each channel has its own curve. A mask
    and missing values are refused.

    Parameters
    ----------
    frc_threshold : float, default 1/7
        The correlation, between 0 and 1, at which the resolution is read.
    by_slice : bool, default False
        Give each plane of a volume its own curve.

    References
    ----------
    Nieuwenhuizen et al. (2013), "Measuring image resolution in optical nanoscopy", doi:10.1038/nmeth.2448.
    """
    metric, inputs, checked = open_call(
        FRCResolution, reference, prediction, options, frc_threshold=frc_threshold, by_slice=by_slice
    )
    pairs, whole = Pairs(inputs, checked), _WholeCurves(metric)
    curves: list[FrcCurve] = [score(pair, [whole]).passes[whole.key].found for pair in pairs]
    if any(curve is None for curve in curves):
        raise InputError("No sample counts, so there is no Fourier correlation. Leave out the mask.")
    if pairs.batch_axis is None:
        return curves[0]
    return replace(
        curves[0],
        correlations=np.stack([curve.correlations for curve in curves]),
        resolutions=np.stack([curve.resolutions for curve in curves]),
        resolution=math.fsum(curve.resolution for curve in curves) / len(curves),
    )


@with_shared_parameters
def frc_resolution(
    reference: ImageLike,
    prediction: ImageLike,
    *,
    frc_threshold: float | None = None,
    by_slice: bool | None = None,
    **options: Unpack[Options],
) -> float:
    """Measure the length at which the curve of `frc` first falls below a threshold.

    It is in the unit of length of the reference's file, in mm for a spacing that you give, and in pixels
    without a spacing; `frc` and `compare` name the unit. If the curve never falls below the threshold, it is
    the length of the last ring, about two pixels. If the curve starts below, it is infinite.

    Parameters
    ----------
    frc_threshold : float, default 1/7
        The correlation, between 0 and 1, at which the resolution is read.
    by_slice : bool, default False
        Score a volume's planes in 2-D, and average.

    References
    ----------
    Nieuwenhuizen et al. (2013), "Measuring image resolution in optical nanoscopy", doi:10.1038/nmeth.2448.
    """
    return measure(
        FRCResolution, reference, prediction, options, frc_threshold=frc_threshold, by_slice=by_slice
    )
