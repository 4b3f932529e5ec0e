"""Errors by region, dose-volume metrics for both doses, isodose overlap, and OpenKBP's two scores."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from imgmetrics.core.arrays import Array
from imgmetrics.core.metric import Settings, ratio
from imgmetrics.dose.doses import Doses, as_volume
from imgmetrics.dose.gamma import Gamma
from imgmetrics.dose.grid import Grid
from imgmetrics.dose.histogram import Dvh
from imgmetrics.dose.structures import Voxels
from imgmetrics.engine.moments import MOMENTS, Moments
from imgmetrics.loaders.openkbp import POSSIBLE_DOSE
from imgmetrics.metrics.catalog import METRICS
from imgmetrics.metrics.layout import Scored
from imgmetrics.metrics.scoring import Values

IN_GY = "rmse", "mae", "max_error", "bias"
NORMALISED = "nrmse_euclidean", "nrmse_min_max", "nrmse_mean"
ISODOSE_PERCENTS = 20, 50, 80, 95
_TARGET = re.compile(r"(?<![a-z])[pcgi]tv|target|tumou?r", re.IGNORECASE)
_OPENKBP_TARGETS = "PTV56", "PTV63", "PTV70"
_OPENKBP_ORGANS = "Brainstem", "SpinalCord", "RightParotid", "LeftParotid", "Esophagus", "Larynx", "Mandible"


@dataclass(frozen=True, slots=True)
class StructureScores:
    """One structure under both doses. `difference` is the prediction's metric minus the reference's."""

    volume_cc: float
    covered_cc: float
    sampling: str
    errors: Values
    pass_rates: Values
    reference: Values
    prediction: Values
    difference: Values


def errors_of(moments: Moments, full_dose: float) -> Values:
    errors = {
        key: METRICS[key].finish(moments, Settings()) if moments.samples else math.nan
        for key in IN_GY + NORMALISED
    }
    return {
        "voxels": moments.samples,
        **errors,
        **{f"{key}_percent": ratio(100 * errors[key], full_dose) for key in IN_GY},
    }


def errors_in(doses: Doses, indices: Array, full_dose: float) -> Values:
    x, y = (
        np.asarray(side.flat[indices], np.float64) for side in (doses.reference.pixels, doses.resampled[0])
    )
    counts = np.isfinite(x) & np.isfinite(y)
    return errors_of(
        MOMENTS.of_block(x, y, counts if doses.mask is None else counts & doses.mask.flat[indices]), full_dose
    )


def pass_rate_in(gamma: Gamma, indices: Array) -> float:
    values = gamma.map.flat[indices]
    return ratio(100 * int(np.count_nonzero(values <= 1)), int(np.count_nonzero(~np.isnan(values))))


def volume_of(mask: Array, grid: Grid) -> float:
    """Give a mask's volume in cc; an axis without thickness counts as 1 mm."""
    first, second, third = (np.nan_to_num(np.diff(grid.edges(axis)), nan=1) for axis in range(3))
    return (
        float(
            sum(depth * (second @ plane @ third) for depth, plane in zip(first, as_volume(mask), strict=True))
        )
        / 1000
    )


def prescribed_volume(dose: Array, grid: Grid | None, prescription: float | None) -> float:
    """Give all that receives the prescription: in cc or, as for a DVH that has no volumes, in voxels."""
    if prescription is None:
        return math.nan
    return (
        volume_of(dose >= prescription, grid)
        if grid and dose.ndim == 3
        else int(np.count_nonzero(dose >= prescription))
    )


def common_part(doses: Doses) -> tuple[Array, Array]:
    """Give both doses on the reference's grid, each NaN wherever the other is unknown."""
    x, y = doses.reference.pixels, doses.resampled[0]
    known = np.isfinite(x) & np.isfinite(y)
    return (x, y) if known.all() else (np.where(known, x, np.nan), np.where(known, y, np.nan))


def isodose_dice(both: tuple[Array, Array], grid: Grid, full_dose: float) -> Values:
    scores = {}
    for percent in ISODOSE_PERCENTS:
        first, second = (dose >= percent * full_dose / 100 for dose in both)
        scores[f"{percent}%"] = ratio(
            2 * volume_of(first & second, grid), volume_of(first, grid) + volume_of(second, grid)
        )
    return scores


def default_metrics(name: str, has_volumes: bool, has_prescription: bool) -> list[str]:
    metrics = ["min", "mean", "max", "D98%", "D95%", "D50%", "D2%"] + ["D2cc", "V20Gy"] * has_volumes
    return metrics + (["HI"] + ["V95%[%]", "CI"] * has_prescription) * bool(_TARGET.search(name))


def structure_scores(
    doses: Doses,
    voxels: Voxels,
    histograms: tuple[Dvh, Dvh],
    gammas: Sequence[Gamma],
    metrics: Sequence[str],
    full_dose: float,
) -> StructureScores:
    first, second = ({name: histogram.metric(name) for name in metrics} for histogram in histograms)
    return StructureScores(
        histograms[0].volume_cc,
        histograms[0].covered_cc,
        voxels.sampling,
        errors_in(doses, voxels.inside, full_dose),
        {gamma.label: pass_rate_in(gamma, voxels.inside) for gamma in gammas},
        first,
        second,
        {name: second[name] - first[name] for name in metrics},
    )


def openkbp_scores(doses: Doses, voxels: Mapping[str, Voxels]) -> dict[str, Scored]:
    """Give the scores that the structures allow, by the challenge's own rules."""
    scores = {}
    if POSSIBLE_DOSE in voxels:
        value = ratio(doses.pair.total(MOMENTS).absolute_sum, voxels[POSSIBLE_DOSE].inside.size)
        scores["dose_score"] = Scored(
            1, value, "OpenKBP's sum of absolute errors over the voxel count of possible_dose_mask"
        )
    errors: list[float] = []
    for name in (
        name for name in _OPENKBP_TARGETS + _OPENKBP_ORGANS if name in voxels and voxels[name].inside.size
    ):
        indices, voxel_mm3 = voxels[name].inside, math.prod(doses.geometry.spacing or ())
        hottest = max(0.0, 100 - 100 * max(1, round(100 / voxel_mm3)) / indices.size)
        first, second = (
            np.percentile(values, (1, 5, 99))
            if name in _OPENKBP_TARGETS
            else np.array([values.mean(), np.percentile(values, hottest)])
            for values in (
                np.asarray(side.flat[indices], np.float64)
                for side in (doses.reference.pixels, doses.resampled[0])
            )
        )
        errors += np.abs(second - first).tolist()
    if errors and POSSIBLE_DOSE in voxels:
        scores["dvh_score"] = Scored(
            len(errors), sum(errors) / len(errors), "OpenKBP's mean absolute error of the DVH metrics"
        )
    return scores
