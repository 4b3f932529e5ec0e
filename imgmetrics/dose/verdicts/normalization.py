"""Check the dose by which gamma is normalised.

A marker, a pen mark or a hot chamber would raise the tolerance and the cut-off, and pass almost anything.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from imgmetrics._core.advice import OwnLevel, option, quoted
from imgmetrics._core.arrays import Array
from imgmetrics._core.errors import InputError
from imgmetrics._core.finding import Finding
from imgmetrics._core.stores import Progress
from imgmetrics._core.text import amount, counted, number, rate
from imgmetrics._scoring.requirements import is_worse
from imgmetrics.dose.doses import Doses
from imgmetrics.dose.findings import level_mismatch, mismatch_of_alike
from imgmetrics.dose.gamma.criteria import Criteria
from imgmetrics.dose.gamma.index import Gamma, gamma_of, search
from imgmetrics.dose.verdicts.gates import mask_findings, outcomes_of, protocol_for

_MARGIN, _MARGIN_WITHOUT_GATE = 1.05, 1.25
_MORE_FAILURES, _MORE_POINTS = 1.25, 1
_FEWEST_SAMPLES, _FEWEST_HIGH = 1000, 50
_HIGH, _DROP, _USUAL_CUTOFF = 0.9, 0.6, 0.1
_SMALL_FIELD = range(20, 501)  # samples that reach the usual cut-off
_UNSHARED, _MOST_MARKERS = 1.5, 0.1
_MOST_ROUNDS = 20
_OTHER_LEVEL = 5
_MOST_UNCAPPED_VOXELS, _FAR_HIGHER = 200_000, 5


def checked_gamma(doses: Doses, criteria: Criteria, progress: Progress | None = None) -> Gamma:
    """Return gamma, or refuse it if a doubtful normalisation would decide the result."""
    if criteria not in doses.gammas:
        _refuse_endless_search(doses, criteria)
        found = gamma_of(doses, criteria, progress)
        if not doses.is_part:  # a label shares the normalisation of the whole, which has been checked
            found.findings.extend(_check_against_prediction(doses, criteria, found))
            found.findings.extend(mask_findings(doses, criteria, found))
            if criteria.normalization_dose is None:
                _refuse_speck(doses)
        doses.gammas[criteria] = found
    return doses.gammas[criteria]


def _refuse_endless_search(doses: Doses, criteria: Criteria) -> None:
    """Refuse a large prediction that is far higher, as each point would then search all of it."""
    is_large = doses.reference.source.size > _MOST_UNCAPPED_VOXELS
    if (
        is_large
        and criteria.max_gamma is None
        and doses.level_ratio > _FAR_HIGHER
        and (mismatch := mismatch_of_alike(doses))
    ):
        raise InputError(
            mismatch.message
            + " To score the doses as they are, cap gamma with "
            + option("max_gamma")
            + ", as the search would take very long."
        )


def _check_against_prediction(doses: Doses, criteria: Criteria, found: Gamma) -> list[Finding]:
    """Refuse a normalisation that is above the prediction's maximum and changes the result."""
    dose, protocol = found.conventions["normalization_dose"], protocol_for(doses, criteria)
    if not found.evaluated or (not found.passed and mismatch_of_alike(doses)):  # other findings say why
        return []
    if criteria.normalization_dose is not None and not protocol:
        message = (
            f"The normalisation, {amount(dose, doses.unit, 4)}, is "
            f"{number(dose / (doses.maximum or dose), 3)} times the reference's maximum, which widens the "
            "tolerance as much. Check its unit and its fractions."
        )
        is_high = dose > _MARGIN_WITHOUT_GATE * doses.maximum > 0
        return [Finding("normalization-high", "warning", message)] if is_high else []
    outcomes = outcomes_of(doses, criteria, found)
    witness = _witness_against(doses, dose, is_judged=bool(outcomes))
    if witness is None:
        return []
    # A pass rate needs no long search. Only a limit can be on the mean.
    cap = criteria.max_gamma if doses.limits else 1.01
    other = search(doses, replace(criteria, normalization_dose=witness, max_gamma=cap), None)
    failing, failing_too = 100 - found.pass_rate, 100 - other.pass_rate
    has_gate = bool(protocol) or doses.settings.min_pass_rate is not None
    is_decisive = any(map(is_worse, outcomes_of(doses, criteria, other), outcomes)) or (
        not has_gate
        and dose > _MARGIN_WITHOUT_GATE * witness
        and failing_too > max(_MORE_FAILURES * failing, failing + _MORE_POINTS)
    )
    own = "The reference's maximum" if criteria.normalization_dose in (None, "max") else "The normalisation"
    is_highest = _highest(doses.resampled[0]) < _MARGIN * witness
    place = "where they are compared" + ("" if is_highest else ", apart from specks and masked points")
    facts = (
        f"{own}, {amount(dose, doses.unit, 4)}, is {number(dose / witness, 3)} times the prediction's "
        f"maximum {place}, {amount(witness, doses.unit)}. The pass rate at {criteria.label} is "
        f"{rate(found.pass_rate)} if normalised to the first, and {rate(other.pass_rate)} if to the second. "
    )
    if 2 * doses.uncovered > doses.reference.source.size:
        facts += "Most of the reference lies outside the prediction's grid, so check first where it lies. "
    remedy = "A mark or a hot detector can cause this. To normalise to the prediction, pass " + option(
        "normalization_dose", OwnLevel(witness)
    )
    if is_decisive:
        keeping = option("normalization_dose", criteria.normalization_dose or "max")
        if protocol:
            keeping += " and " + option("min_pass_rate", protocol.tolerance) + ", and leave out the protocol"
        raise InputError(facts + remedy + ". If the higher dose is right, pass " + keeping + ".")
    # A prediction that is simply low fails with either normalisation.
    is_mark = dose > _MARGIN_WITHOUT_GATE * witness and other.passed > other.evaluated / 2
    is_notable = is_mark or abs(failing_too - failing) > _MORE_POINTS
    return [Finding("normalization-high", "note", facts + remedy + ".")] if is_notable else []


def _normalising(doses: Doses) -> Array:
    """Return the samples whose maximum is the default normalisation."""
    return doses.counted_reference if doses.levels else doses.reference.pixels


def _witness_against(doses: Doses, normalization: float, *, is_judged: bool) -> float | None:
    """Return the prediction's maximum at the reference's points, if the normalisation is well above it."""
    reference = _normalising(doses)
    peak = int(reference.argmax())
    if not np.isfinite(reference.flat[peak]):
        peak = int(np.where(np.isfinite(reference), reference, -np.inf).argmax())
    is_masked = doses.mask is not None and not doses.mask.flat[peak]
    at_peak = doses.prediction_at(peak)
    is_masked_spike = is_masked and at_peak < _HIGH * doses.maximum
    level = normalization / (_MARGIN if is_judged or is_masked_spike else _MARGIN_WITHOUT_GATE)
    # In the usual case both doses peak together, and nothing need be resampled.
    if level <= at_peak <= _UNSHARED * max(normalization, doses.maximum):
        return None
    # The margin allows for noise on a true peak. A peak where the prediction has none gets no margin.
    if is_judged and normalization == doses.maximum > _MARGIN_WITHOUT_GATE * at_peak:
        level = normalization
    prediction = doses.resampled[0]
    counts = np.isfinite(reference) & np.isfinite(prediction)
    if doses.mask is not None and not is_masked:  # a mask that leaves out the peak has no witness
        counts &= doses.mask
    # A marker in the prediction, which the reference does not bear out, would excuse any normalisation.
    is_marker = counts & (prediction > _MARGIN * normalization) & (prediction > _UNSHARED * reference)
    in_field = counts & (prediction > _USUAL_CUTOFF * normalization)
    if np.count_nonzero(is_marker) > _MOST_MARKERS * np.count_nonzero(in_field):
        return None  # the whole field is higher
    compared = np.where(counts & ~is_marker, prediction, 0)
    maximum = float(compared.max())
    if maximum > 0 and _is_speck(compared, maximum) and not _is_sampled_coarsely(doses):
        maximum = _maximum_without_specks(compared, maximum)
    return float(number(maximum, 4)) if 0 < maximum < level else None


def _refuse_speck(doses: Doses) -> None:
    """Refuse a maximum that is a speck, even if both doses have it."""
    dose, maximum = _normalising(doses), doses.maximum
    if not _is_speck(dose, maximum) or _is_sampled_coarsely(doses):
        return
    count = int(np.count_nonzero(dose >= _HIGH * maximum))
    if doses.levels and doses.levels.is_from_peak:  # no normalisation would undo that scale
        remedy = "leave it out with a " + option("mask")
        if doses.settings.relative == "max":
            remedy += (
                ". Or, if it lies away from the centre, pass "
                + option("relative", "centre")
                + ". That run is refused too, and its message gives the normalisation for that scale"
            )
        else:
            remedy += ", and scale to the maximum of the rest with " + quoted("relative", "max")
        raise InputError(
            f"The scale of {doses.reference.name} was taken at a speck. If it is a marker or "
            "dust, " + remedy + ". If the peak is real, pass " + option("normalization_dose", "max") + "."
        )
    _refuse_other_level(doses)
    away = float(number(_maximum_without_specks(dose, maximum), 4))
    away = _witness_against(doses, away, is_judged=True) or away  # which could be a wider mark
    raise InputError(
        f"The maximum of {doses.reference.name}, {amount(maximum, doses.unit)}, is a speck: "
        f"{counted(count, 'sample')} of {dose.size:,} come near it, and the dose drops steeply beside it. It "
        "would set gamma's tolerance and cut-off. If it is a marker or dust, pass "
        + option("normalization_dose", OwnLevel(away))
        + ", the highest dose away from it that the prediction bears out. If the peak is real, pass "
        + option("normalization_dose", "max")
        + ". For brachytherapy, pass the prescription as "
        + option("normalization_dose")
        + "."
    )


def _refuse_other_level(doses: Doses) -> None:
    """Name a slip of unit or fractions first, as a normalisation that is offered before it would not hold."""
    reference, prediction = doses.reference.pixels, doses.resampled[0]
    in_field = (reference > np.nanmedian(reference)) & (prediction > 0)
    # Unlike a mean, a median is not moved by the speck.
    ratio = float(np.median(prediction[in_field] / reference[in_field])) if in_field.any() else 1
    if not 1 / _OTHER_LEVEL < ratio < _OTHER_LEVEL and (mismatch := level_mismatch(doses)):
        raise InputError(
            mismatch.message + " The reference also has a speck, which can be judged after that."
        )


def _is_sampled_coarsely(doses: Doses) -> bool:
    """Tell whether a small field looks like a speck only because it falls on few detectors of an array."""
    if not doses.geometry.is_detector_array:
        return False
    own, sampled = doses.prediction.pixels, doses.resampled[0]
    return _is_speck(sampled, _highest(sampled)) and not _is_sharp_peak(own, _highest(own))


def _highest(dose: Array) -> float:
    return float(dose.max(initial=0, where=np.isfinite(dose)))


def _is_speck(dose: Array, maximum: float) -> bool:
    is_sharp = dose.size >= _FEWEST_SAMPLES and _is_sharp_peak(dose, maximum)
    return is_sharp and np.count_nonzero(dose >= _USUAL_CUTOFF * maximum) not in _SMALL_FIELD


def _is_sharp_peak(dose: Array, maximum: float) -> bool:
    high = np.flatnonzero(dose >= _HIGH * maximum)
    high = high[np.isfinite(dose.flat[high])] if high.size < 2 * _FEWEST_HIGH else high
    if high.size >= _FEWEST_HIGH:
        return False
    peaks = np.transpose(np.unravel_index(high[dose.flat[high] == maximum], dose.shape))
    steps = np.concatenate([np.eye(dose.ndim, dtype=int), -np.eye(dose.ndim, dtype=int)])
    neighbours = (peaks[:, None] + steps).clip(0, np.subtract(dose.shape, 1)).reshape(-1, dose.ndim)
    return bool((dose[tuple(neighbours.T)] < _DROP * maximum).any())


def _maximum_without_specks(dose: Array, maximum: float) -> float:
    """Take off the top until it is no sharp peak. A speck has a rim, and there may be several."""
    from scipy import ndimage  # slow to import

    left = np.where(np.isfinite(dose), dose, 0)
    for _ in range(_MOST_ROUNDS):
        # The true peak may be nearly as high as a speck, but the dose does not drop beside it.
        is_high = left >= _HIGH * maximum
        is_steep = is_high & (ndimage.minimum_filter(left, 3) < _DROP * maximum)
        left[ndimage.binary_propagation(is_steep, mask=is_high)] = 0
        if not left.max() > 0:
            break
        maximum = float(left.max())
        if not _is_sharp_peak(left, maximum):
            break
    return maximum
