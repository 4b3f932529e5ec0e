"""Compare doses by physical position."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from typing import Any, Literal, Unpack, get_args

import numpy as np

from imgmetrics._compare.assessment import assess, full_conventions
from imgmetrics._compare.config import Metrics, ScoringConfig, config_of
from imgmetrics._compare.result import Result
from imgmetrics._core.advice import option
from imgmetrics._core.errors import InputError
from imgmetrics._core.finding import Finding
from imgmetrics._core.geometry import Millimetres
from imgmetrics._core.options import ImageLike, ResolvedOptions
from imgmetrics._core.stores import Progress
from imgmetrics._inputs.counting import with_moments
from imgmetrics._inputs.opening import open_inputs
from imgmetrics._inputs.options import MEANING, MeaningOptions, check_choice, resolve_options
from imgmetrics._inputs.pair import Pair
from imgmetrics._scoring.lengths import with_length_units
from imgmetrics._scoring.scores import Row, scores_like
from imgmetrics.dose import scores
from imgmetrics.dose.beams import as_one_dose
from imgmetrics.dose.doses import ROLES, Doses, open_doses
from imgmetrics.dose.dvh.goal_files import goal_files_in
from imgmetrics.dose.dvh.histogram import Dvh, Interpolation, dvh_of
from imgmetrics.dose.dvh.prescriptions import check_prescription, in_unit
from imgmetrics.dose.findings import mismatch_findings
from imgmetrics.dose.gamma.criteria import Criteria, Normalization, SearchName
from imgmetrics.dose.geometry.opening import lone_dose
from imgmetrics.dose.geometry.structures import Structure, as_structure, structures_of
from imgmetrics.dose.metrics import DoseScore, DVHScore, GammaMean, GammaPassRate, GammaSums, doubted_rates
from imgmetrics.dose.options import DOSE_OPTIONS, GRID_OPTIONS, DoseOptions, GridOptions
from imgmetrics.dose.pairs import structures_for
from imgmetrics.dose.record import files_in, record_of
from imgmetrics.dose.results import DoseResult, GammaResult
from imgmetrics.dose.settings import DoseSettings
from imgmetrics.dose.units import in_chosen_unit
from imgmetrics.dose.verdicts.gates import Ruling, judged_rates, judged_shift
from imgmetrics.dose.verdicts.normalization import checked_gamma
from imgmetrics.dose.verdicts.review import review_of
from imgmetrics.loaders.formats import takes_key


def _opened(
    reference: ImageLike, prediction: ImageLike, options: ResolvedOptions, settings: DoseSettings
) -> Doses:
    sides = as_one_dose(reference, "reference", options), as_one_dose(prediction, "prediction", options)
    inputs = open_inputs(*sides, options)
    if "key" in options.chosen() and not any(map(takes_key, (*sides, options.mask))):
        raise InputError(option("key") + " would be ignored, as neither dose has keys. Leave it out.")
    return open_doses(inputs, options, settings)


def _grid_record(doses: Doses) -> dict[str, Any]:
    """Describe the inputs without their names, which can identify a patient."""
    relative = doses.levels and {name: getattr(doses.levels, name) for name in (*ROLES, "place")}
    return {"reconciled": doses.notes, "unit": doses.unit_tag, "relative": relative} | {
        role: {
            "shape": list(side.shape),
            "spacing": side.geometry and side.geometry.spacing,
            "step_ranges": side.geometry and side.geometry.step_ranges,
            "origin": side.geometry and side.geometry.origin,
            "unit": doses.scalings[role].stored_unit or None,
            "factor": doses.scalings[role].factor,
            "conversion": doses.scalings[role].conversion,
        }
        for role, side in doses.sides.items()
    }


def gamma_result(
    doses: Doses, criteria: Criteria, progress: Progress | None, inputs: Iterable[object]
) -> GammaResult:
    found = checked_gamma(doses, criteria, progress)
    found.conventions.update(_grid_record(doses))
    paths = tuple(str(path.absolute()) for given in inputs for path in files_in(given, "reference"))
    return GammaResult(**vars(found), _inputs=paths)


def gamma(
    reference: ImageLike,
    prediction: ImageLike,
    *,
    dose_percent: float = 3,
    distance_mm: float = 2,
    cutoff_percent: float = 10,
    local: bool = False,
    normalization_dose: Normalization = None,
    max_gamma: float | None = None,
    search: SearchName = "exact",
    progress: Progress | None = None,
    **options: Unpack[GridOptions],
) -> GammaResult:
    """Compute the gamma index at each of the reference's voxels, searching the prediction.

    Parameters
    ----------
    reference, prediction : path, Image or array_like
        Doses of one, two or three axes, whose grids may differ. A folder or a list of files is added up.
    dose_percent, distance_mm : float, default 3 and 2
    cutoff_percent : float, default 10
        Only reference doses of at least this share of the normalisation dose are analysed.
    local : bool, default False
        Take `dose_percent` of each voxel's own reference dose, not of the normalisation dose.
    normalization_dose : float or "max", optional
        By default the reference's maximum, which is refused if it seems to be a mark or a hot detector.
        "max" is that maximum, given on purpose.
    max_gamma : float, optional
        Cap the map, which shortens the search and leaves the pass rate as it is.
    search : {"exact", "voxel"}, default "exact"
        The true minimum over the linearly interpolated prediction, within 0.005; or over its voxels.
    progress : callable, optional
        Called with the work done and its total.
    **options
        Those of `imgmetrics.GridOptions`, such as `spacing` (needed for arrays) and `mask`.

    Examples
    --------
    >>> ramp = 20 + 0.5 * np.arange(40)  # 0.5 Gy/mm, moved by 1 mm: 0.5 / √(1.5² + 1²)
    >>> round(float(gamma(ramp, ramp - 0.5, spacing=1, normalization_dose=50).map[20]), 5)
    0.27735
    """
    criteria = Criteria(
        dose_percent, distance_mm, cutoff_percent, bool(local), normalization_dose, max_gamma, search
    )
    checked = resolve_options(options, GRID_OPTIONS)
    doses = _opened(reference, prediction, checked, DoseSettings.of(checked.others))
    result = gamma_result(
        doses, criteria, progress, (reference, prediction, options.get("mask"), options.get("plan"))
    )
    result.findings.extend(mismatch_findings(doses))
    return result


def dvh(
    dose: ImageLike,
    structure: Structure | ImageLike,
    *,
    spacing: Millimetres | None = None,
    origin: Millimetres | None = None,
    prescription: float | str | None = None,
    dose_unit: Literal["Gy", "cGy"] | None = None,
    interpolation: Interpolation = "steps",
    ignore_frame_of_reference: bool = False,
    **options: Unpack[MeaningOptions],
) -> Dvh:
    """Collect a structure's doses, of which `.metric("D95%")` and the like are then taken.

    Parameters
    ----------
    dose : path, Image or array_like
    structure : Structure or mask
        One from `load_structures`, or an array or file that is true inside.
    spacing, origin : float or sequence of float, optional
        In mm, for a dose that has none. Volumes need the spacing.
    prescription : float or str, optional
        For Vx%, [%] of a dose, CI and GI. It is in the unit of the dose, or has its own, as in "200 cGy".
    dose_unit : {"Gy", "cGy"}, optional
        The unit of the metrics, and of a dose that states none.
    interpolation : {"steps", "linear"}, default "steps"
        Dx is a sample's own dose, or a linear percentile.
    **options
        `axes`, `clip` and the others that say what samples mean, as in `imgmetrics.Options`.

    Examples
    --------
    >>> doses = np.arange(1.0, 11).reshape(1, 2, 5)
    >>> dvh(doses, doses > 0, spacing=10).metric("D95%"), dvh(doses, doses > 0, spacing=10).metric("V8Gy")
    (1.0, 3.0)
    """
    check_choice("interpolation", interpolation, get_args(Interpolation))
    check_prescription(prescription)
    checked = resolve_options(options, MEANING).replace(ignore_frame_of_reference=ignore_frame_of_reference)
    side, structure = (
        lone_dose(as_one_dose(dose, "dose", checked), spacing, origin, checked),
        as_structure(structure, "the structure"),
    )
    if isinstance(prescription, Mapping):
        raise InputError("dvh is of one structure, so " + option("prescription") + " is one number.")
    side, unit = in_chosen_unit(side, dose_unit)
    prescribed = None if prescription is None else in_unit(prescription, unit, float(np.nanmax(side.pixels)))
    return dvh_of(structure, side, structure.sampled_in(side, checked), prescribed, interpolation, unit=unit)


def compare_dose(
    reference: ImageLike,
    prediction: ImageLike,
    *,
    structures: Any = None,
    metrics: Metrics = None,
    limits: str | Iterable[str] | None = None,
    title: str | None = None,
    progress: Progress | None = None,
    **options: Unpack[DoseOptions],
) -> DoseResult:
    """Compare two doses: gamma and errors on the reference's grid, DVHs on each one's own, and goals.

    Parameters
    ----------
    reference, prediction, progress
        As for `gamma`.
    structures : path, label map, or dict of Structure or mask by name, optional
    metrics : list of keys, functions or Metric instances, optional
        To report over all voxels, in place of the pixel metrics.
    limits : list of str, optional
        On those metrics, such as "rmse<=0.5" in the unit of the doses, or "rmse<=5 cGy".
    title : str, optional
        For the record and the page.
    **options
        Those of `imgmetrics.DoseOptions`, such as `spacing`, `gamma=["3%/2mm", "2%/2mm local"]`, `protocol`,
        `prescription`, `dvh_metrics`, `goals` and `plan`.
    """
    checked = resolve_options(options, DOSE_OPTIONS)
    settings, config = DoseSettings.of(checked.others), config_of(metrics, limits, {})
    doses, criteria = _opened(reference, prediction, checked, settings), settings.criteria
    pair, given = with_moments(doses.pair), structures_for(structures, reference)
    doses.structures = {} if given is None else structures_of(given)
    doses.limits = config.limits
    goal_files = goal_files_in(options.get("goals"))
    inputs = {
        "reference": reference,
        "prediction": prediction,
        "structures": structures,
        "mask": options.get("mask"),
        "plan": options.get("plan"),
        "goals": goal_files or None,
    }
    gammas = [gamma_result(doses, each, progress, inputs.values()) for each in criteria]
    review = review_of(doses)
    prescribed, full_dose = review.prescriptions.given, float(review.prescriptions.highest or doses.maximum)
    found, row = _over_all_voxels(doses, pair, config)
    rates = {
        each.label: list(judged_rates(doses, own, each)) for own, each in zip(criteria, gammas, strict=True)
    }
    limited = [(limit, limit.judgement([row])) for limit in config.limits]
    judged = [
        *(each for own in rates.values() for each in own),
        *judged_shift(doses),
        *((judgement, limit.findings_of_one(judgement)) for limit, judgement in limited),
    ]
    judgements = [*(judgement for judgement, _ in judged), *review.judgements]
    cutoff = criteria[0].cutoff_percent * gammas[0].conventions["normalization_dose"] / 100
    above = doses.reference.pixels >= np.float64(cutoff)
    above = above if pair.sources.mask is None else above & np.asarray(pair.sources.mask)
    conventions = found.conventions | _grid_record(doses)
    conventions |= {
        "resampled": None
        if doses.is_one_grid
        else "the prediction, linearly, onto the reference's grid; gamma searches its own grid",
        "not_overlapping": doses.uncovered,
        "gamma": {
            each.label: {
                key: value for key, value in each.conventions.items() if key not in _grid_record(doses)
            }
            for each in gammas
        },
        "full_dose": full_dose,
        "percent_of": "the prescription" if prescribed else "the reference's maximum",
        "prescription": prescribed,
        "fractions": doses.plan and doses.plan.fractions,
        "dvh_interpolation": settings.interpolation,
    }
    findings = [
        *found.findings,
        *(finding for each in gammas for finding in each.findings),
        *review.findings,
        *(finding for _, own in judged for finding in own),
    ]
    return DoseResult(
        found.metrics,
        conventions,
        _useful(findings),
        found.metric_info,
        gamma={each.label: each for each in gammas},
        regions={
            "overall": scores.errors_of(pair, full_dose),
            "above_cutoff": scores.errors_of(pair.with_sources(pair.sources._replace(mask=above)), full_dose),
        },
        structures={
            name: scores.structure_scores(doses, pair, name, review, gammas, full_dose)
            for name in review.names
        },
        dvhs=review.dvhs,
        isodose_dice={}
        if doses.geometry.points
        else scores.isodose_dice(scores.in_overlap(doses), doses.grids[0], full_dose),
        record=record_of(title, judgements, inputs, doses.options.chosen()),
        _scene=(
            doses,
            _worst_first(gammas, rates),
            {name: doses.sampled(name).inside for name in review.names},
            review.dvhs,
            full_dose,
        ),
    )


def _worst_first(gammas: Iterable[GammaResult], rates: Mapping[str, Iterable[Ruling]]) -> list[GammaResult]:
    missed = {label for label, own in rates.items() if any(each.outcome != "pass" for each, _ in own)}
    return sorted(gammas, key=lambda each: (each.label not in missed, each.pass_rate))


def _over_all_voxels(doses: Doses, pair: Pair, config: ScoringConfig) -> tuple[Result, Row]:
    """Score the chosen metrics and those of OpenKBP that apply, and add the gamma that is known."""
    criteria = doses.settings.criteria[0]
    from_gamma = [kind(**asdict(criteria)) for kind in (GammaPassRate, GammaMean)]
    sums = GammaSums.of(checked_gamma(doses, criteria))
    chosen = [metric for metric in config.metrics if type(metric) not in map(type, from_gamma)]
    openkbp = [
        each
        for each in (DoseScore(), DVHScore())
        if each.applies_to(doses) and type(each) not in map(type, chosen)
    ]
    config = replace(config, metrics=[*chosen, *openkbp])
    (row,) = assess(pair, config)
    conventions, values = (
        full_conventions(row, config),
        row.values | {each.key: each.compute(sums) for each in from_gamma},
    )
    conventions["methods"] = {each.key: sums.words for each in from_gamma} | conventions.get("methods", {})
    infos = with_length_units({each.key: each.info for each in (*chosen, *from_gamma, *openkbp)}, [row])
    result = Result(
        scores_like(row.values, ((key, values[key]) for key in infos if key in values)),
        conventions,
        list(row.findings),
        infos,
    )
    doubts = doubted_rates(doses, from_gamma) if config.limits else {}
    return result, row._replace(values=values, doubts={**row.doubts, **doubts})


def _useful(findings: list[Finding]) -> list[Finding]:
    """Keep the first finding on the doses' scale, and drop those that do not help with doses."""
    of_scale = [each for each in findings if each.code in ("scale-mismatch", "fraction-against-plan")]
    return [
        finding
        for finding in dict.fromkeys(findings)
        if finding.code not in ("range-needed", "low-signal", "resampled", "worse-than-mean")
        and (finding not in of_scale or finding == of_scale[0])
    ]
