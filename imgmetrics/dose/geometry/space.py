"""Two doses in one space, and the prediction resampled onto the reference's grid."""

from __future__ import annotations

import copy
import functools
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from imgmetrics._core.advice import option
from imgmetrics._core.arrays import Array
from imgmetrics._core.dose_units import GRAYS
from imgmetrics._core.errors import InputError
from imgmetrics._core.geometry import TOLERANCE_MM, Geometry
from imgmetrics._core.image import Image
from imgmetrics._core.options import ResolvedOptions
from imgmetrics._core.source import Region, Source, as_whole
from imgmetrics._core.sources import Sources
from imgmetrics._engine.backend import require_compiler
from imgmetrics._engine.blocks import small_regions
from imgmetrics._engine.extent import extent_of
from imgmetrics._engine.reduce import squares_of
from imgmetrics._engine.threads import map_in_threads
from imgmetrics._inputs.counting import check_gaps
from imgmetrics._inputs.data_range import DataRange, range_of
from imgmetrics._inputs.labels import Labels
from imgmetrics._inputs.pair import Pair
from imgmetrics._inputs.scale import STORED
from imgmetrics.dose.geometry.extremes import Pyramid, pyramid_of
from imgmetrics.dose.geometry.grid import Grid, Points, as_volume
from imgmetrics.dose.geometry.interpolation import interpolate
from imgmetrics.dose.geometry.origins import geometry_of
from imgmetrics.dose.geometry.registration import Target

_PROBE_VOXELS = 30_000


@dataclass(kw_only=True)
class DosesInSpace:
    """Two doses in one unit and one system of coordinates, each on its own grid."""

    reference: Image
    prediction: Image
    mask: Array | None
    options: ResolvedOptions
    notes: list[str]
    stored: Image
    """The reference in the type that tells its data range."""
    unit: str
    """The unit of both doses: "Gy", "cGy", "relative", or "" if neither states one."""
    labels: Labels | None = None
    unaligned: Self | None = None
    """The doses as they were, if the reference was moved by `shift_mm` to fit."""
    shift_mm: tuple[float, ...] | None = None
    declined_mm: float = 0
    """The length of a further shift that was not made, as it fits hardly better."""

    def aligned(self, surface: Array | None) -> Self:
        """Return the doses with the reference moved to where it fits the prediction best."""
        found, geometry = self.target.align(self.counted_reference, self.grids[0], surface), self.geometry
        if not found.overlaps:
            raise InputError(
                f"{self.reference.name} ({geometry}) cannot be aligned, as it lies almost wholly outside "
                f"{self.prediction.name} ({self.prediction.geometry}). Check where they lie, and the order "
                "of the numbers in any origin. A measurement goes first, as the reference."
            )
        shift = found.shift
        if geometry.points:
            shift = shift if len(geometry.points[0]) == 3 else shift[:0:-1]
        elif not geometry.directions:
            shift = shift[-geometry.axes :]
        moved = self.reference.replace(geometry=geometry.moved(shift)) if shift.any() else self.reference
        return replace(
            self,
            reference=moved,
            unaligned=self,
            shift_mm=tuple(shift.tolist()),
            declined_mm=found.declined_mm,
        )

    @functools.cached_property
    def target(self) -> Target:
        return Target.of(as_volume(self.prediction.pixels), self.grids[1])

    @property
    def counted_reference(self) -> Array:
        """The reference, with NaN where the mask leaves it out."""
        pixels = self.reference.pixels
        return pixels if self.mask is None else np.where(self.mask, pixels, np.nan)

    @property
    def sides(self) -> dict[str, Image]:
        return {"reference": self.reference, "prediction": self.prediction}

    @property
    def unit_tag(self) -> str | None:
        """The unit as the conventions record it, which is in capitals, as in DICOM."""
        return self.unit.upper() or None

    @property
    def are_volumes(self) -> bool:
        return all(sum(size > 1 for size in side.shape) == 3 for side in self.sides.values())

    def within(self, mask: Source) -> Self:
        """Return a copy that counts only those voxels that are in another mask too."""
        doses = copy.copy(self)
        doses.unaligned = None
        doses.mask = np.logical_and(as_whole(mask), True if self.mask is None else self.mask)
        return doses

    @functools.cached_property
    def data_range(self) -> DataRange:
        data_range = range_of(self.stored, self.options)
        if self.options.data_range is not None:
            return data_range.required()
        if self.unit in GRAYS and not data_range.advice:  # a dose that stays under 1 Gy is no picture
            return DataRange(
                advice="A dose has no black and white. Give its range, such as the prescription, as "
                + option("data_range")
                + "."
            )
        return data_range

    @property
    def threads(self) -> int | None:
        return self.options.threads

    @property
    def geometry(self) -> Geometry:
        return geometry_of(self.reference)

    @functools.cached_property
    def grids(self) -> tuple[Grid, Grid]:
        first, second = (
            Grid.of(geometry_of(side), side.shape, side.name) for side in (self.reference, self.prediction)
        )
        return first, second

    @functools.cached_property
    def points(self) -> Points:
        """The reference's voxels in the prediction's coordinates."""
        return self.grids[0].points_in(self.grids[1])

    @property
    def is_one_grid(self) -> bool:
        return (
            self.reference.shape == self.prediction.shape
            and self.reference.geometry is self.prediction.geometry
        )

    @functools.cached_property
    def maximum(self) -> float:
        return extent_of(self.reference.pixels, self.threads).maximum

    @functools.cached_property
    def field_maximum(self) -> float:
        """The lower of the two maxima where the doses are compared, which no mark in one of them raises."""
        return min(self.maximum, extent_of(self.resampled[0], self.threads).maximum)

    @functools.cached_property
    def pyramid(self) -> Pyramid:
        return pyramid_of(as_volume(self.prediction.pixels), self.threads)

    def _resample(self, region: Region, values: Array, covered: Array) -> None:
        require_compiler("Resampling a dose")
        from imgmetrics.dose.geometry.lattice_kernel import resampling_kernel

        dose = as_volume(self.prediction.pixels)
        resampling_kernel(dose.dtype)(
            values,
            covered,
            tuple(self.points.within(region)),
            dose,
            tuple(self.grids[1].offsets),
            TOLERANCE_MM,
        )

    @functools.cached_property
    def resampled(self) -> tuple[Array, Array | None]:
        """The prediction at the reference's voxels, and where it covers them if not everywhere."""
        if self.is_one_grid:
            return self.prediction.pixels, None
        shape = self.reference.shape
        values, covered = np.empty(self.grids[0].shape), np.empty(self.grids[0].shape, bool)
        map_in_threads(
            lambda region: self._resample(region, values[region], covered[region]),
            small_regions(values, 1 << 17),
            self.threads,
        )
        if not covered.any() and (line := self.reference.scan_line) and self.geometry.directions:
            raise InputError(
                f"{self.reference.name}, the {line.words}, lies outside {self.prediction.name} "
                f"({self.prediction.geometry}). A dose is known only up to the centres of its outermost "
                "voxels, and a slab only in its middle plane. Check where the beam enters. If that is "
                "right, choose the other scans with " + option("reference_key") + "."
            )
        if not covered.any():
            raise InputError(
                f"{self.reference.name} ({self.geometry}) and {self.prediction.name} "
                f"({self.prediction.geometry}) do not "
                "overlap. Check their origins, and that they belong to one patient. A measurement goes "
                "first, as the reference."
            )
        return values.reshape(shape), None if covered.all() else covered.reshape(shape)

    @property
    def pair(self) -> Pair:
        """Both doses on the reference's grid, for the pixel metrics."""
        values, covered = self.resampled
        counts = covered if self.mask is None else self.mask if covered is None else covered & self.mask
        return Pair(
            Sources(self.reference.pixels, values, counts),
            self.reference,
            self.prediction,
            STORED,
            self.options,
            self.notes,
            labels=self.labels,
            data_range=self.data_range,
            doses=self,
        )

    def _has_gaps(self, dose: Image) -> bool:
        return bool(squares_of(Sources(dose.pixels, dose.pixels), self.threads).samples < dose.pixels.size)

    def check_gaps(self) -> None:
        """Apply the rule for missing values, without resampling unless there are some."""
        if any(map(self._has_gaps, self.sides.values())):
            check_gaps(self.pair, squares_of(self.pair.sources, self.threads))

    def count_in_gaps(self, is_counted: Array) -> int:
        """Count the reference's voxels that lie within the prediction's grid, but where it has no dose."""
        if not self._has_gaps(self.prediction):
            return 0
        values, covered = self.resampled
        return int(np.count_nonzero(is_counted & ~np.isfinite(values) & (covered is None or covered)))

    def _prediction_within(self, region: Region) -> Array:
        """Return the prediction at some of the reference's voxels, without resampling the others."""
        if self.is_one_grid:
            return as_volume(self.prediction.pixels)[region].astype(np.float64, order="C")
        shape = as_volume(self.reference.pixels)[region].shape
        values = np.empty(shape)
        self._resample(region, values, np.empty(shape, bool))
        return values

    def lowest_prediction_around(self, indices: Array, reach_mm: float) -> Array:
        """Return the lowest prediction at a distance along each axis, for flat indices of the reference."""
        if not indices.size:
            return np.zeros(0)
        steps = reach_mm * np.concatenate([np.eye(3), -np.eye(3)])
        return functools.reduce(np.fmin, self._around(indices, steps, self.prediction, self.grids[1]))

    def highest_reference_around(self, indices: Array, reach_mm: float) -> Array:
        """Return the highest reference at a distance in any direction. Between detectors it is NaN."""
        if not indices.size or self.geometry.points:
            return np.full(indices.size, np.nan)
        ways = np.array([way for way in itertools.product((-1, 0, 1), repeat=3) if any(way)])
        steps = reach_mm * ways / np.linalg.norm(ways, axis=1, keepdims=True)
        return functools.reduce(np.fmax, self._around(indices, steps, self.reference, self.grids[0]))

    def _around(self, indices: Array, steps: Array, side: Image, grid: Grid) -> Iterator[Array]:
        """Yield a dose at some of the reference's voxels, after each of some steps along its own axes."""
        places = self.grids[0].points_in(grid).at(np.unravel_index(indices, self.grids[0].shape))
        dose = np.ascontiguousarray(as_volume(side.pixels))
        return (interpolate(dose, grid, (places + step).T, slack_mm=np.inf) for step in steps)

    def prediction_at(self, index: int) -> float:
        """Return the prediction at the reference's voxel of a flat index."""
        voxel = np.unravel_index(index, self.grids[0].shape)
        return float(self._prediction_within(tuple(slice(at, at + 1) for at in voxel)).item())

    @functools.cached_property
    def _probe(self) -> tuple[Array, Array]:
        """Both doses on a coarse lattice of their overlap, which is enough to compare their levels."""
        reference = as_volume(self.reference.pixels)
        step = math.ceil((reference.size / _PROBE_VOXELS) ** (1 / self.reference.pixels.ndim))
        region = (slice(None, None, step),) * 3
        x, y = reference[region].astype(np.float64), self._prediction_within(region)
        is_known = np.isfinite(x) & np.isfinite(y)
        return x[is_known], y[is_known]

    @functools.cached_property
    def overlap_has_field(self) -> bool:
        """Whether the grids share more than a fringe of low dose, which says nothing about their levels."""
        covered = self.resampled[1]
        if covered is None:
            return True
        level = float(np.nanpercentile(self.reference.pixels, 99)) or self.maximum  # which no speck raises
        return bool(np.any(self.reference.pixels >= level / 10, where=covered))

    @property
    def level_ratio(self) -> float:
        """The prediction's mean over the reference's, or 1 if that is not defined."""
        x, y = self._probe
        return float(f"{y.sum() / x.sum():.12g}") if x.sum() > 0 else 1.0

    @property
    def correlation(self) -> float:
        """Pearson's coefficient. It is 1 if the reference is flat, and NaN if only the prediction is."""
        x, y = self._probe
        if not (x.size and np.ptp(x)):
            return 1.0
        return float(np.corrcoef(x, y)[0, 1]) if np.ptp(y) else math.nan

    @functools.cached_property
    def uncovered(self) -> int:
        """The reference's voxels that lie outside the prediction's grid."""
        covered = self.resampled[1]
        return 0 if covered is None else covered.size - int(np.count_nonzero(covered))
