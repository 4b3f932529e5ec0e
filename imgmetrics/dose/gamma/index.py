"""The gamma index of two doses."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from imgmetrics._core.advice import option
from imgmetrics._core.arrays import Array
from imgmetrics._core.elementwise import ratio
from imgmetrics._core.errors import InputError
from imgmetrics._core.finding import Finding
from imgmetrics._core.geometry import TOLERANCE_MM, Geometry
from imgmetrics._core.source import Region
from imgmetrics._core.stores import Progress
from imgmetrics._core.text import counted, number, percentage, rate
from imgmetrics._engine.backend import require_compiler
from imgmetrics._engine.blocks import small_regions
from imgmetrics._engine.threads import map_with_progress
from imgmetrics.dose.gamma.criteria import Criteria
from imgmetrics.dose.geometry.grid import as_volume, axis_name
from imgmetrics.dose.geometry.space import DosesInSpace

_BLOCK_VOXELS = 1 << 14  # small, as some points take a thousand times as long as others


@dataclass(frozen=True, repr=False, eq=False)
class Gamma:
    map: Array
    axes: str
    geometry: Geometry
    label: str
    evaluated: int
    passed: int
    mean: float
    maximum: float
    outside: int
    unreached: int
    conventions: dict[str, Any]
    findings: list[Finding]
    shift_mm: tuple[float, ...] | None = None
    unaligned_pass_rate: float | None = None

    @property
    def pass_rate(self) -> float:
        return ratio(100 * self.passed, self.evaluated)

    def pass_rate_in(self, indices: Array) -> float:
        """Return the pass rate of the analysed points among some voxels, given by their flat indices."""
        values = self.map.flat[indices]
        return ratio(100 * int(np.count_nonzero(values <= 1)), int(np.count_nonzero(~np.isnan(values))))

    def figures(self) -> dict[str, object]:
        aligned = () if self.shift_mm is None else ("shift_mm", "unaligned_pass_rate")
        return {
            name: getattr(self, name)
            for name in (
                "pass_rate",
                "mean",
                "maximum",
                "evaluated",
                "passed",
                "outside",
                "unreached",
                *aligned,
            )
        }


def gamma_of(doses: DosesInSpace, criteria: Criteria, progress: Progress | None = None) -> Gamma:
    """Compute gamma. If the doses were aligned, also compute the pass rate without the shift."""
    found = search(doses, criteria, progress)
    if doses.unaligned is None:
        return found
    without = search(doses.unaligned, replace(criteria, max_gamma=1.01), None).pass_rate
    shift = shift_words(doses.shift_mm or (), found.geometry, found.axes)
    message = (
        f"The reference was moved by {shift} to fit. The pass rate at {criteria.label} is then "
        f"{rate(found.pass_rate)}; without the shift it is {rate(without)}."
    )
    findings = [*found.findings, Finding("aligned", "note", message)]
    if doses.declined_mm >= 1:
        message = (
            f"A further shift of {number(doses.declined_mm, 3)} mm would improve the fit very little, so it "
            "was not made. Along one of its axes, the reference has no edge that shows where it lies."
        )
        findings.append(Finding("shift-unsettled", "warning", message))
    return replace(found, findings=findings, shift_mm=doses.shift_mm, unaligned_pass_rate=without)


def shift_words(shift: Sequence[float], geometry: Geometry, axes: str) -> str:
    if len(shift) == 1:
        return f"{number(shift[0], 4)} mm"
    own_names = [axis_name(axes, axis) for axis in range(len(axes))]
    names = "xyz" if geometry.directions or geometry.points else own_names
    return ", ".join(
        f"{number(distance, 4)} mm along {name}" for distance, name in zip(shift, names, strict=False)
    )


def search(doses: DosesInSpace, criteria: Criteria, progress: Progress | None) -> Gamma:
    require_compiler("Gamma")
    from imgmetrics.dose.gamma.cell_kernel import TOLERANCE
    from imgmetrics.dose.gamma.gamma_kernel import gamma_kernel, scratch_space

    doses.check_gaps()
    given = None if criteria.normalization_dose == "max" else criteria.normalization_dose
    norm = float(given or doses.maximum)
    if not norm > 0:
        raise InputError(
            f"{doses.reference.name} has no dose above zero to normalise by. Pass "
            + option("normalization_dose")
            + "."
        )
    reference, dose = as_volume(doses.reference.pixels), as_volume(doses.prediction.pixels)
    mask = None if doses.mask is None else as_volume(doses.mask)
    kernel, gammas = gamma_kernel(dose.dtype), np.empty(reference.shape)
    unit, share = float(criteria.distance_mm), criteria.dose_percent / 100
    axes, pyramid = tuple(offsets / unit for offsets in doses.grids[1].offsets), doses.pyramid
    limits = (
        0.0 if criteria.local else share * norm,
        share * criteria.local,
        float(criteria.max_gamma or math.inf),
        TOLERANCE_MM / unit,
    )
    cutoff = criteria.cutoff_percent * norm / 100
    points = doses.points

    def search_block(region: Region) -> tuple[float, ...]:
        values = gammas[region]
        values[:] = reference[region]
        counts = (values >= cutoff) & (values < np.inf)
        if criteria.local:
            counts &= values > 0
        if mask is not None:
            counts &= mask[region]
        values[~counts] = np.nan
        lost = (
            kernel(
                values,
                tuple(part / unit for part in points.within(region)),
                dose,
                axes,
                *pyramid,
                limits,
                criteria.search == "voxel",
                *scratch_space(len(pyramid.levels)),
            )
            if counts.any()
            else (0, 0)
        )
        found = values[counts]
        return found.size, int(np.count_nonzero(found <= 1)), *lost, found.sum(), found.max(initial=0)

    sums = np.array(
        map_with_progress(search_block, small_regions(gammas, _BLOCK_VOXELS), doses.threads, progress)
    )
    *tallies, totals, maxima = sums.T
    evaluated, passed, outside, unreached = (int(tally.sum()) for tally in tallies)
    conventions = asdict(criteria) | {
        "normalization_dose": norm,
        "normalization_rule": "given" if given else "the reference's maximum",
        "tolerance": TOLERANCE if criteria.search == "exact" else 0.0,
        "masked": mask is not None,
    }
    return Gamma(
        gammas.reshape(doses.reference.shape),
        doses.reference.axes,
        doses.geometry,
        criteria.label,
        evaluated,
        passed,
        ratio(float(totals.sum()), evaluated),
        float(maxima.max()) if evaluated else math.nan,
        outside,
        unreached,
        {
            name: value.item() if isinstance(value, np.generic) else value
            for name, value in conventions.items()
        },
        [*_findings(evaluated, outside, cutoff, doses.maximum), *_gap_findings(doses, gammas)],
    )


def _gap_findings(doses: DosesInSpace, gammas: Array) -> list[Finding]:
    if doses.options.nan != "omit":  # then a gap has been refused
        return []
    count = doses.count_in_gaps(~np.isnan(gammas.reshape(doses.reference.shape)))
    message = (
        f"The prediction has no dose at {counted(count, 'analysed point')}. Such points stay in the count, "
        "and fail unless its dose is within reach. To leave them out on purpose, pass a "
        + option("mask")
        + "."
    )
    return [Finding("partial-overlap", "warning", message)] if count else []


def _findings(evaluated: int, outside: int, cutoff: float, maximum: float) -> list[Finding]:
    if not evaluated:
        message = f"No voxel that counts reaches the cut-off of {number(cutoff)}, so there is no pass rate. "
        if cutoff > maximum:
            message += (
                f"The reference's maximum is {number(maximum)}. Check that "
                + option("normalization_dose")
                + " is in the unit of the reference, and is for as many fractions."
            )
        else:
            message += (
                "If the mask leaves out a mark or a hot detector, give the true highest dose as "
                + option("normalization_dose")
                + ". If it holds only low doses, lower the cut-off."
            )
        return [Finding("undefined", "warning", message)]
    if outside:
        message = (
            f"The grids overlap only in part: {counted(outside, 'analysed point')} "
            f"({percentage(outside / evaluated)}) lie outside "
            "the prediction's. They stay in the count, and fail unless its dose is within reach."
        )
        if 2 * outside > evaluated:
            message += " Check first where the doses lie, and the order of the numbers in any origin."
        return [Finding("partial-overlap", "warning", message)]
    return []


def gamma_words(gamma: Gamma) -> str:
    """Describe the criteria, without any figure that differs between patients."""
    how = gamma.conventions
    norm = (
        number(how["normalization_dose"])
        if how["normalization_rule"] == "given"
        else how["normalization_rule"]
    )
    method = (
        "true minimum over the interpolated prediction"
        if how["search"] == "exact"
        else "the prediction's voxel centres only"
    )
    cap = f", capped at {number(how['max_gamma'])}" if how["max_gamma"] else ", no cap"
    return f"{gamma.label}, {number(how['cutoff_percent'])}% cut-off, normalised to {norm}, {method}{cap}"
