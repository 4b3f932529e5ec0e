"""Compare all the scans of a water tank's file with one dose volume."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from imgmetrics._core.advice import for_one_of, option, quoted
from imgmetrics._core.errors import InputError
from imgmetrics._core.finding import Finding
from imgmetrics._core.options import ImageLike, ResolvedOptions
from imgmetrics._core.stores import Progress
from imgmetrics._inputs.axes import apply_axis_options
from imgmetrics._inputs.opening import Inputs, load_image
from imgmetrics._inputs.options import resolve_options
from imgmetrics.dose.beams import as_one_dose
from imgmetrics.dose.compare import gamma_result
from imgmetrics.dose.doses import open_doses
from imgmetrics.dose.findings import mismatch_findings, overlap_findings
from imgmetrics.dose.geometry.opening import as_dose
from imgmetrics.dose.geometry.placement import in_patient
from imgmetrics.dose.geometry.tank import axes_findings, positions_of
from imgmetrics.dose.options import SCAN_OPTIONS, ScanOptions
from imgmetrics.dose.readers.water_tanks import scans_of_one_beam
from imgmetrics.dose.record import record_of
from imgmetrics.dose.scan_results import ScanResult, ScansResult
from imgmetrics.dose.settings import DoseSettings
from imgmetrics.dose.verdicts.gates import judged_rates, judged_shift
from imgmetrics.loaders.given_files import GivenFile, resolve_file

_ABOUT_ERRORS = "resampled", "not-overlapping", "field-not-covered"
"""These findings are about dose differences, which a scan's result does not report."""


def compare_scans(
    reference: GivenFile,
    prediction: ImageLike,
    *,
    entry: Sequence[float],
    title: str | None = None,
    progress: Progress | None = None,
    **options: Unpack[ScanOptions],
) -> ScansResult:
    """Compare each scan of a water tank with a dose volume by gamma, and give one verdict.

    Parameters
    ----------
    reference : path
        A PTW .mcc or a w2CAD file. Each scan takes its direction and its depth from its header.
    prediction : path, Image or array_like
        The calculated dose of the same beam.
    entry : (x, y, z)
        Where the beam's axis enters the water, in the volume's coordinates in mm.
    title : str, optional
        For the record and the page.
    progress : callable, optional
        Called with the number of scans done, and their total.
    **options
        Those of `imgmetrics.ScanOptions`, such as `relative`, `gamma` and `min_pass_rate`.
    """
    checked = resolve_options({**options, "entry": entry}, SCAN_OPTIONS)
    settings, reference = DoseSettings.of(checked.others), resolve_file(reference, "the reference")
    scans = scans_of_one_beam(reference, checked.reference_key)
    if checked.mask is not None and len(scans) > 1:
        raise InputError(
            quoted("mask")
            + " is for one scan, and has a value for each of its points. Choose that scan with "
            + option("reference_key")
            + ", and judge the other scans in a run of their own."
        )
    mask = None if checked.mask is None else load_image(checked.mask, "mask", checked)
    volume = load_image(as_one_dose(prediction, "prediction", checked), "prediction", checked)
    if checked.axes:  # it describes only the volume
        (volume,), checked = apply_axis_options([volume], checked), checked.replace(axes=None)
    dose = as_dose(volume, settings.spacing_of_prediction, settings.prediction_origin)
    turned = axes_findings(scans.values(), in_patient(dose), settings.placing.tank_in(dose))
    inputs = {"reference": reference, "prediction": prediction, "mask": checked.mask}
    results: dict[str, ScanResult] = {}
    for number, scan in scans.items():
        try:
            found = _compared(number, Inputs(scan, volume, mask), checked, settings, inputs)
        except InputError as error:
            # A tank that is laid the wrong way may be the cause, so that advice comes first.
            start = turned[0].message + " With the axes as they are: " if turned else ""
            raise InputError(start + _advice_for_one(error.message, number, len(scans))) from error
        findings = [
            replace(each, message=_advice_for_one(each.message, number, len(scans)))
            for each in found.findings
        ]
        results[number] = replace(found, findings=findings)
        if progress:
            progress(len(results), len(scans))
    judgements = [judgement for each in results.values() for judgement in each.judgements]
    return ScansResult(
        results,
        [
            *(turned or _entry_findings(results.values())),
            *_joined({number: each.findings for number, each in results.items()}),
        ],
        record_of(title, judgements, inputs, checked.chosen()),
    )


def _entry_findings(results: Iterable[ScanResult]) -> list[Finding]:
    """Point to `entry` if gamma fails along most of a depth dose, where the volume has a dose."""
    gammas = (
        next(iter(each.gamma.values())).map[np.isfinite(each.prediction)]
        for each in results
        if each.is_depth_dose
    )
    if not any(np.count_nonzero(values > 1) > np.count_nonzero(values <= 1) for values in gammas):
        return []
    message = (
        "Most of a depth dose fails. Unless the beam's output, energy or field differs, check "
        + option("entry")
        + ": it is the point at which the beam's axis enters the water, and not the isocentre. In a "
        "simulation, the beam may enter at the face with the highest z."
    )
    return [Finding("check-entry", "note", message)]


def _advice_for_one(message: str, number: str, scan_count: int) -> str:
    """Keep the user from passing one scan's normalisation for all, which would change their tolerances."""
    remedy = "pass it only with " + option("reference_key", number) + ", and judge the other scans apart"
    return for_one_of(scan_count, message, remedy)


def _compared(
    number: str,
    images: Inputs,
    options: ResolvedOptions,
    settings: DoseSettings,
    inputs: Mapping[str, Any],
) -> ScanResult:
    """Compare one scan. Its result holds nothing of the size of the volume."""
    scan = images.reference
    assert scan.scan_line
    doses = open_doses(images, options, settings)
    gammas = {each: gamma_result(doses, each, None, inputs.values()) for each in settings.criteria}
    rulings = [ruling for each in gammas.items() for ruling in judged_rates(doses, *each)]
    rulings += judged_shift(doses)
    findings = [
        *mismatch_findings(doses),
        *(each for each in overlap_findings(doses) if each.code not in _ABOUT_ERRORS),
        *(finding for gamma in gammas.values() for finding in gamma.findings),
        *(finding for _, found in rulings for finding in found),
    ]
    return ScanResult(
        description=scan.scan_line.words,
        is_depth_dose=scan.scan_line.is_depth_dose,
        positions=positions_of(scan),
        reference=doses.reference.pixels,
        prediction=doses.resampled[0],
        gamma={gamma.label: gamma for gamma in gammas.values()},
        judgements=[replace(each, subject=f"Scan {number}: {each.subject}") for each, _ in rulings],
        findings=list(dict.fromkeys(findings)),
    )


def _joined(findings: Mapping[str, Sequence[Finding]]) -> Iterator[Finding]:
    """Yield each finding once, with the scans that have it unless all of them do."""
    numbers = defaultdict(list)
    for number, own in findings.items():
        for finding in own:
            numbers[finding].append(number)
    for finding, own_numbers in sorted(numbers.items(), key=lambda item: item[0].severity == "error"):
        prefix = f"Scan{'s' * (len(own_numbers) > 1)} {', '.join(own_numbers)}: "
        is_common = len(own_numbers) == len(findings)
        yield finding if is_common else finding.with_prefix(prefix)
