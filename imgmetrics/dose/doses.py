"""Two doses in one space: the rules for their grids and units, and the prediction on the reference's grid."""

from __future__ import annotations

import copy
import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from imgmetrics._core.advice import option
from imgmetrics._core.arrays import Array
from imgmetrics._core.errors import InputError
from imgmetrics._core.finding import Finding
from imgmetrics._core.geometry import TOLERANCE_MM, Geometry
from imgmetrics._core.image import Image
from imgmetrics._core.options import ResolvedOptions
from imgmetrics._core.source import Region, Source, as_whole
from imgmetrics._core.sources import Sources
from imgmetrics._core.text import counted, number, percentage
from imgmetrics._engine.backend import require_compiler
from imgmetrics._engine.blocks import small_regions
from imgmetrics._engine.convert import convert
from imgmetrics._engine.extent import extent_of
from imgmetrics._engine.moments.sums import Moments
from imgmetrics._engine.reduce import moments_of, squares_of
from imgmetrics._engine.threads import map_in_threads
from imgmetrics._inputs.axes import apply_axis_options
from imgmetrics._inputs.counting import check_gaps
from imgmetrics._inputs.data_range import DataRange, range_of
from imgmetrics._inputs.grids import check_frames
from imgmetrics._inputs.labels import Labels, labels_on
from imgmetrics._inputs.masks import orient_mask
from imgmetrics._inputs.meaning import interpret_inputs
from imgmetrics._inputs.opening import Inputs
from imgmetrics._inputs.pair import Pair
from imgmetrics._inputs.range_fit import check_ends
from imgmetrics._inputs.scale import STORED, onto_range
from imgmetrics._scoring.limits import Limit
from imgmetrics.dose.geometry.alignment import (
    as_dose,
    check_spacing_is_used,
    clip_doses,
    geometry_of,
    in_one_space,
    mask_on,
)
from imgmetrics.dose.gamma.criteria import Criteria
from imgmetrics.dose.geometry.extremes import Pyramid, pyramid_of
from imgmetrics.dose.dvh.goal_files import goals_of
from imgmetrics.dose.dvh.goals import Goal
from imgmetrics.dose.geometry.grid import Grid, Points, as_volume
from imgmetrics.dose.geometry.placement import flip_findings, place
from imgmetrics.dose.plans import plan_findings
from imgmetrics.dose.geometry.registration import best_shift, check_max_shift
from imgmetrics.dose.geometry.sampling import Sampled
from imgmetrics.dose.geometry.structures import Structure
from imgmetrics.dose.units import Scaling, in_one_unit, is_conversion, without_own_unit
from imgmetrics.loaders.formats import read_plan
from imgmetrics.loaders.medical.dicom import TreatmentPlan

ROLES = "reference", "prediction"
_PROBE_VOXELS = 30_000
_IN_FIELD = 0.1  # of the maximum


@dataclass
class Doses:
    reference: Image
    prediction: Image
    mask: Array | None
    options: ResolvedOptions
    notes: list[str]
    doubts: list[Finding]
    stored: Image
    """The reference in the type that tells its data range."""
    unit: str
    """That of both doses as they are here: "Gy", "cGy", "relative", or "" if neither states one."""
    scalings: Mapping[str, Scaling]
    labels: Labels | None = None
    plan: TreatmentPlan | None = None
    structures: Mapping[str, Structure] = field(default_factory=dict)
    unaligned: Doses | None = None
    """Set if the reference was moved, by `shift_mm`, to fit."""
    shift_mm: tuple[float, ...] | None = None
    limits: Sequence[Limit] = ()
    is_part: bool = False
    """Whether the mask has been narrowed to one label."""
    gammas: dict[Criteria, Any] = field(default_factory=dict, init=False)
    """Each `Gamma` that has been worked out and checked, for the metrics and the goals to share."""
    _sampled: dict[tuple[str, str], Sampled] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, inputs: Inputs, options: ResolvedOptions) -> Doses:
        inputs = interpret_inputs(inputs.in_memory("A dose comparison", options), options)
        plan = read_plan(options.others["plan"]) if "plan" in options.others else None
        check_max_shift(options.others)
        check_frames(inputs.reference, inputs.prediction, options)
        if options.prediction_range is not None:
            inputs = inputs._replace(prediction=without_own_unit(inputs.prediction, options.others))
        unit, scalings = in_one_unit(dict(zip(ROLES, inputs[:2], strict=True)), options.others, plan)
        factors = [scalings[role].multiplier for role in ROLES]
        spacing = options.others.get("spacing")
        check_spacing_is_used(inputs, options)
        stored, prediction = apply_axis_options([inputs.reference, inputs.prediction], options)
        reference = as_dose(stored, spacing, options.others.get("reference_origin"), factors[0])
        prediction = as_dose(
            prediction,
            options.others.get("prediction_spacing", spacing),
            options.others.get("prediction_origin"),
            factors[1],
        )
        notes, doubts = list[str](), list[Finding]()
        reference, prediction = place(reference, prediction, options.others)
        if not (reference.geometry and reference.geometry.points):
            reference, prediction = in_one_space(reference, prediction, options, notes, doubts)
        mask = mask_on(inputs.mask, reference, options.axes)
        doses = cls(
            reference,
            prediction,
            mask,
            options,
            notes,
            doubts,
            stored if factors[0] is None else reference,
            unit,
            scalings,
            plan=plan,
        )
        if inputs.labels:
            regions = {
                name: orient_mask(each, reference, options.axes) for name, each in inputs.labels.items()
            }
            doses.labels = labels_on(regions, reference, reference.shape, doses.threads)
        if given := options.prediction_range:
            check_ends(reference.source, doses.data_range, doses.threads)
            factor = onto_range(given, doses.data_range.lowest, doses.data_range.value)
            doses.prediction = prediction = prediction.replace(
                source=as_whole(convert(prediction.source, factor))
            )
        if options.is_clipping:
            doses.reference, doses.prediction = clip_doses(reference, prediction, doses.data_range, options)
        return doses._aligned() if options.others.get("align") else doses

    def _aligned(self) -> Doses:
        pixels = (
            self.reference.pixels if self.mask is None else np.where(self.mask, self.reference.pixels, np.nan)
        )
        shift, geometry = (
            best_shift(pixels, self.grids[0], as_volume(self.prediction.pixels), self.grids[1]),
            self.geometry,
        )
        if geometry.points:
            shift = shift if len(geometry.points[0]) == 3 else shift[:0:-1]
        elif not geometry.directions:
            shift = shift[-geometry.axes :]
        moved = self.reference.replace(geometry=geometry.moved(shift)) if shift.any() else self.reference
        return replace(self, reference=moved, unaligned=self, shift_mm=tuple(shift.tolist()))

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

    @functools.cached_property
    def goals(self) -> list[Goal]:
        return goals_of(self.options.others.get("goals"))

    def sampled(self, name: str, role: str = "reference") -> Sampled:
        """Return a structure in one of the doses."""
        if (name, role) not in self._sampled:
            home = None if role == "reference" or self.is_one_grid else self.reference
            self._sampled[name, role] = self.structures[name].sampled_in(self.sides[role], self.options, home)
        return self._sampled[name, role]

    def within(self, mask: Source) -> Doses:
        """Count only those voxels that are in another mask too."""
        doses = copy.copy(self)
        doses.unaligned, doses.is_part, doses.gammas = None, True, {}
        doses.mask = np.logical_and(as_whole(mask), True if self.mask is None else self.mask)
        return doses

    @functools.cached_property
    def data_range(self) -> DataRange:
        data_range = range_of(self.stored, self.options)
        return data_range.required() if self.options.data_range is not None else data_range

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

    def check_gaps(self) -> None:
        """Apply the rule for missing values, without resampling unless there are some."""
        sides = self.reference.pixels, self.prediction.pixels
        if any(squares_of(Sources(side, side), self.threads).samples < side.size for side in sides):
            check_gaps(self.pair, squares_of(self.pair.sources, self.threads))

    def _prediction_within(self, region: Region) -> Array:
        """Return the prediction at some of the reference's voxels, without resampling the others."""
        if self.is_one_grid:
            return as_volume(self.prediction.pixels)[region].astype(np.float64, order="C")
        shape = as_volume(self.reference.pixels)[region].shape
        values = np.empty(shape)
        self._resample(region, values, np.empty(shape, bool))
        return values

    def prediction_at(self, index: int) -> float:
        """Return the prediction at the reference's voxel of a flat index."""
        voxel = np.unravel_index(index, self.grids[0].shape)
        return float(self._prediction_within(tuple(slice(at, at + 1) for at in voxel)).item())

    @functools.cached_property
    def _probe(self) -> Moments:
        """The moments of a coarse lattice of the overlap, enough to compare the doses' levels."""
        reference = as_volume(self.reference.pixels)
        step = math.ceil((reference.size / _PROBE_VOXELS) ** (1 / self.reference.pixels.ndim))
        region = (slice(None, None, step),) * 3
        x = reference[region].astype(np.float64, order="C").ravel()
        return moments_of(Sources(x, self._prediction_within(region).ravel()), 1)

    @property
    def level_ratio(self) -> float:
        """The prediction's mean over the reference's, or 1 if that is not defined."""
        moments = self._probe
        if not (moments.samples and moments.mean > 0):
            return 1.0
        return round(float(1 + moments.bias / moments.mean), 12)

    @functools.cached_property
    def uncovered(self) -> int:
        """The reference's voxels that lie outside the prediction's grid."""
        covered = self.resampled[1]
        return 0 if covered is None else covered.size - int(np.count_nonzero(covered))

    def uncovered_field(self) -> str:
        """Say so if the prediction's grid leaves out voxels that count and have a dose that matters."""
        covered = self.resampled[1]
        if covered is None:
            return ""
        lacking = ~covered if self.mask is None else ~covered & self.mask
        if not (self.reference.pixels[lacking] > _IN_FIELD * self.field_maximum).any():
            return ""
        return (
            "The prediction's grid leaves out voxels that have over a tenth of the reference's maximum. Use "
            "a larger grid, or leave them out on purpose with a " + option("mask") + "."
        )

    @functools.cached_property
    def _high_only_in_prediction(self) -> Array:
        is_high = self.resampled[0] > self.field_maximum / 2
        return np.flatnonzero(is_high & (self.reference.pixels < _IN_FIELD * self.field_maximum))

    def undelivered(self) -> Array:
        """Return the flat indices at which the prediction has a high dose, and the reference next to none."""
        points = self._high_only_in_prediction
        return points if self.mask is None else points[self.mask.flat[points]]

    def is_cut_within(self, name: str) -> bool:
        """Tell whether the prediction was cut and filled with zeros, where a structure has dose."""
        (values, covered), level = self.resampled, _IN_FIELD * self.field_maximum
        inside = self.sampled(name).inside
        is_empty = (values.flat[inside] == 0) & (self.reference.pixels.flat[inside] > level)
        if not np.any(is_empty if covered is None else is_empty & covered.flat[inside]):
            return False
        # No beam falls from a tenth of the maximum to nothing within one voxel.
        stored = self.prediction.pixels
        sides = (np.moveaxis(stored, axis, 0) for axis in range(stored.ndim))
        return any(
            np.any((np.minimum(side[1:], side[:-1]) == 0) & (np.maximum(side[1:], side[:-1]) > level))
            for side in sides
        )

    def overlap_findings(self) -> list[Finding]:
        message = (
            f"{counted(self.uncovered, 'voxel')} of the reference "
            f"({percentage(self.uncovered / self.reference.source.size)}) lie outside the prediction's grid, "
            "and are left out of the errors."
        )
        findings = [Finding("not-overlapping", "note", message)] if self.uncovered else []
        if message := self.uncovered_field():
            findings.append(Finding("field-not-covered", "warning", message))
        if unseen := self.undelivered().size:
            message = (
                f"In {counted(unseen, 'point')} the prediction has over half of the field's dose, but "
                "the reference under a tenth. The usual cut-off leaves those out of gamma. Look for a field "
                "that was not delivered, or for dead detectors."
            )
            findings.append(Finding("dose-below-cutoff", "warning", message))
        if not self.is_one_grid:
            message = "The prediction was resampled linearly onto the reference's grid for the errors."
            findings.append(Finding("resampled", "note", message))
        return findings

    def findings(self) -> list[Finding]:
        """Name the usual reasons for two doses to be of different sizes."""
        first, second, found = self.reference.dose_tags, self.prediction.dose_tags, [*self.doubts]
        if self.plan:
            found += plan_findings(self.plan, self.sides)
        if "plane" in self.options.others:
            found += flip_findings(self.reference.pixels, self.resampled[0], self.options.others)
        for tag, name in (("DoseType", "kind"), ("DoseSummationType", "summation")):
            one, other = (getattr(tags, name, "") for tags in (first, second))
            if one and other and one != other:
                message = (
                    f"The reference's {tag} is {one}, and the prediction's {other}. Check that they are "
                    "meant to agree."
                )
                found.append(Finding("dose-type-differs", "warning", message))
        is_alike = not self._probe.m2 or self._probe.correlation > 0.9
        return [*found, mismatch] if is_alike and (mismatch := self.level_mismatch()) else found

    def level_mismatch(self) -> Finding | None:
        """Name the likely slip if one dose is about twice the other or more, and the factor for it."""
        ratio = self.level_ratio
        if ratio <= 0:
            return Finding("scale-mismatch", "warning", "The prediction has no dose. Check the file.")
        apart = max(ratio, 1 / ratio)
        if apart <= 1.9:
            return None
        larger, smaller = ROLES if ratio < 1 else ROLES[::-1]
        start = f"The {smaller} is {number(apart, 3)} times smaller than the other dose"

        def times(role: str, factor: float) -> str:
            given = self.options.others.get(f"{role}_factor", 1)
            if all(each.stored_unit for each in self.scalings.values()) and is_conversion(
                self.scalings[role].stored_unit, given
            ):
                given = 1  # two stated units are converted without it
            return option(f"{role}_factor", float(number(given * factor)))

        if 80 < apart < 125:
            # Scale the dose whose unit was only assumed, so that the results keep the unit that they state.
            assumed = [role for role in ROLES if not self.scalings[role].stored_unit]
            role = assumed[0] if len(assumed) == 1 else smaller if self.unit == "cGy" else larger
            remedy = times(role, 0.01 if role == larger else 100)
            message = f"{start}, as Gy is to cGy. If so, pass " + remedy + "."
            return Finding("scale-mismatch", "warning", message)
        if apart >= 50:
            return Finding("scale-mismatch", "warning", f"{start}. Check their units and their fractions.")
        # A number that is fitted to the doses would hide an error of output, so only a sure one is offered.
        planned = self.plan and self.plan.fractions
        if planned == 1:
            return Finding(
                "scale-mismatch", "warning", f"{start}. Check their units, and that no beam is missing."
            )
        fractions = planned if planned and 0.8 < apart / planned < 1.25 else None
        if (
            not planned
            and self._probe.correlation > 1 - 1e-6
            and math.isclose(apart, round(apart), rel_tol=1e-4)
        ):
            fractions = round(apart)
        advice = (
            times(smaller, fractions)
            if fractions
            else "the planned number of fractions as " + option(f"{smaller}_factor") + ", and not this ratio"
        )
        units = "" if all(each.stored_unit for each in self.scalings.values()) else " their units, and"
        message = (
            f"{start}, as one fraction is to a whole plan. If so, pass "
            + advice
            + f". If not, check{units} that no beam is missing."
        )
        return Finding("fraction-against-plan", "warning", message)
