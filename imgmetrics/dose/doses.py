"""Two doses with all that is needed to judge them: their settings, plan, structures and limits."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._core.block import Block
from imgmetrics._core.errors import InputError
from imgmetrics._core.finding import Finding
from imgmetrics._core.options import ResolvedOptions
from imgmetrics._core.source import Source, as_whole
from imgmetrics._engine.convert import convert
from imgmetrics._engine.extent import extent_of
from imgmetrics._inputs.axes import apply_axis_options
from imgmetrics._inputs.grids import check_frames
from imgmetrics._inputs.labels import labels_on
from imgmetrics._inputs.masks import orient_mask
from imgmetrics._inputs.meaning import interpret_inputs
from imgmetrics._inputs.opening import Inputs
from imgmetrics._inputs.pair import Pair
from imgmetrics._inputs.range_fit import check_ends
from imgmetrics._inputs.scale import onto_range
from imgmetrics._scoring.limits import Limit
from imgmetrics.dose.gamma.criteria import Criteria
from imgmetrics.dose.gamma.index import Gamma
from imgmetrics.dose.geometry.opening import as_dose, check_spacing_is_used, clip_doses, mask_on
from imgmetrics.dose.geometry.origins import assumed_origins, in_one_space
from imgmetrics.dose.geometry.placement import centre_of, place, with_own_zero
from imgmetrics.dose.geometry.sampling import Sampled
from imgmetrics.dose.geometry.space import DosesInSpace
from imgmetrics.dose.geometry.structures import Structure
from imgmetrics.dose.relative import PERCENT, Levels, check_needs_no_units, levels_of
from imgmetrics.dose.settings import DoseSettings
from imgmetrics.dose.units import Scaling, in_one_unit, stated_unit, without_own_unit
from imgmetrics.loaders.formats import read_plan
from imgmetrics.loaders.medical.dicom import TreatmentPlan

ROLES = "reference", "prediction"
IN_FIELD = 0.1  # of the maximum
_EDGE_MM = 3


@dataclass(kw_only=True)
class Doses(DosesInSpace):
    settings: DoseSettings
    scalings: Mapping[str, Scaling]
    opening_findings: list[Finding]
    levels: Levels | None = None
    """What `relative` has scaled to 100."""
    plan: TreatmentPlan | None = None
    structures: Mapping[str, Structure] = field(default_factory=dict)
    limits: Sequence[Limit] = ()
    is_part: bool = False
    """Whether the mask has been narrowed to one label."""
    gammas: dict[Criteria, Gamma] = field(default_factory=dict, init=False)
    """Each gamma that has been computed and checked, for the metrics and the goals to share."""
    _sampled: dict[tuple[str, str], Sampled] = field(default_factory=dict, init=False)

    @property
    def is_centred(self) -> bool:
        """Whether one dose has no origin, so that the alignment started from the centres."""
        return any(finding.code == "centred" for finding in self.opening_findings)

    def sampled(self, name: str, role: str = "reference") -> Sampled:
        """Return a structure in one of the doses."""
        if (name, role) not in self._sampled:
            home = None if role == "reference" or self.is_one_grid else self.reference
            self._sampled[name, role] = self.structures[name].sampled_in(self.sides[role], self.options, home)
        return self._sampled[name, role]

    def within(self, mask: Source) -> Self:
        doses = super().within(mask)
        doses.is_part, doses.gammas = True, {}
        return doses

    def scaled_to(self, levels: Levels) -> Self:
        """Return the doses in percent of their levels."""
        reference, prediction = (
            side.replace(source=side.pixels * (PERCENT / np.float64(level)))
            for side, level in zip((self.reference, self.prediction), levels[:2], strict=True)
        )
        scaled = replace(
            self,
            reference=reference,
            prediction=prediction,
            stored=reference,
            levels=levels,
            opening_findings=[*self.opening_findings, levels.finding],
            unaligned=self.unaligned and self.unaligned.scaled_to(levels),
        )
        # A mark that is left out of the scale must not set gamma's tolerance either.
        scaled.maximum = extent_of(scaled.counted_reference, self.threads).maximum
        return scaled

    @functools.cached_property
    def _only_in_prediction(self) -> Array:
        reference, prediction, level = self.reference.pixels, self.resampled[0], self.field_maximum
        cutoff = max(IN_FIELD, *(each.cutoff_percent / 100 for each in self.settings.criteria))
        points = np.flatnonzero((reference < cutoff * level) & (prediction > IN_FIELD * level))
        points = points[prediction.flat[points] > 2 * reference.flat[points]]
        measured, planned = reference.flat[points], prediction.flat[points]
        # The edge of a field that is a little out of place has such points too. But there the prediction
        # falls close by, and the reference rises.
        is_field = self.lowest_prediction_around(points, _EDGE_MM) > np.maximum(
            IN_FIELD * level, 2 * measured
        )
        is_narrow = ~is_field & (planned > level / 2)
        is_near = self.highest_reference_around(points[is_narrow], _EDGE_MM) > planned[is_narrow] / 2
        is_field[is_narrow] = ~is_near
        return points.compress(is_field)

    def undelivered(self) -> Array:
        """Return the flat indices at which the prediction has a field, and the reference next to none."""
        points = self._only_in_prediction
        return points if self.mask is None else points[self.mask.flat[points]]


def doses_in(holder: Pair | Block) -> Doses:
    """Return the doses of a pair that `DosePairs` made, or of a block of it."""
    assert isinstance(holder.doses, Doses)
    return holder.doses


def open_doses(inputs: Inputs, options: ResolvedOptions, settings: DoseSettings) -> Doses:
    """Bring two doses to one unit and into one space."""
    inputs = interpret_inputs(inputs.in_memory("A dose comparison", options), options)
    plan = read_plan(options.others["plan"]) if "plan" in options.others else None
    check_frames(inputs.reference, inputs.prediction, options)
    if options.prediction_range is not None:
        inputs = inputs._replace(prediction=without_own_unit(inputs.prediction, settings.factors))
    sides = dict(zip(ROLES, inputs[:2], strict=True))
    if settings.relative:
        check_needs_no_units(options.chosen())
        unit, scalings = "relative", {role: Scaling(stated_unit(side)) for role, side in sides.items()}
    else:
        unit, scalings = in_one_unit(sides, settings.unit, settings.factors, plan)
    factors = [scalings[role].multiplier for role in ROLES]
    check_spacing_is_used(inputs, settings.spacing, settings.prediction_spacing)
    stored, prediction = apply_axis_options([inputs.reference, inputs.prediction], options)
    reference = as_dose(stored, settings.spacing, settings.reference_origin, factors[0])
    prediction = as_dose(prediction, settings.spacing_of_prediction, settings.prediction_origin, factors[1])
    notes, findings = list[str](), list[Finding]()
    measured = reference
    reference, prediction = place(measured, prediction, settings.placing, notes)
    reference, prediction = in_one_space(
        reference,
        prediction,
        options.threads,
        notes,
        findings,
        has_origin=settings.has_origin,
        from_centres=settings.align,
    )
    findings += assumed_origins(reference, prediction)
    doses = Doses(
        reference=reference,
        prediction=prediction,
        mask=mask_on(inputs.mask, reference, options.axes),
        options=options,
        notes=notes,
        stored=stored if factors[0] is None else reference,
        unit=unit,
        settings=settings,
        scalings=scalings,
        opening_findings=findings,
        plan=plan,
    )
    if inputs.labels:
        regions = {name: orient_mask(each, reference, options.axes) for name, each in inputs.labels.items()}
        doses.labels = labels_on(regions, reference, reference.shape, doses.threads)
    if given := options.prediction_range:
        check_ends(reference.source, doses.data_range, doses.threads)
        factor = onto_range(given, doses.data_range.lowest, doses.data_range.value)
        doses.prediction = prediction = prediction.replace(
            source=as_whole(convert(prediction.source, factor))
        )
    if options.is_clipping:
        doses.reference, doses.prediction = clip_doses(reference, prediction, doses.data_range, options)
    doses = doses.aligned(settings.placing.surface_of(reference)) if settings.align else doses
    if not settings.relative:
        return doses
    centre = centre_of(with_own_zero(measured, reference), settings.placing)
    scaled = doses.scaled_to(levels_of(doses, settings.relative, centre))
    if doses.unaligned:
        with contextlib.suppress(InputError):  # without the shift, the doses may have no common level
            scaled.unaligned = doses.unaligned.scaled_to(
                levels_of(doses.unaligned, settings.relative, centre)
            )
    return scaled
