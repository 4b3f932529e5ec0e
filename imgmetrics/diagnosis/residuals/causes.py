"""Look for every cause that takes more than the one pass."""

import math

from imgmetrics.core.errors import InputError
from imgmetrics.core.finding import Finding
from imgmetrics.diagnosis.residuals.arrangement import arrangement_findings
from imgmetrics.diagnosis.residuals.extremes import Residuals, outlier_finding, residuals_of
from imgmetrics.diagnosis.residuals.one_pass import is_rounding
from imgmetrics.diagnosis.residuals.response import response_findings
from imgmetrics.diagnosis.residuals.shift import shift_finding
from imgmetrics.engine.moments import MOMENTS
from imgmetrics.inputs.pair import Pair

_LARGEST = 1e60  # products of squared sums stay within float64


def diagnosis_of(pair: Pair) -> tuple[Residuals, list[Finding]]:
    moments = pair.total(MOMENTS)
    if not math.hypot(moments.max_error, moments.root_mean_square) < _LARGEST:
        raise InputError(f"Values beyond {_LARGEST:g} cannot be diagnosed. Mask them, or rescale the images.")
    residuals = residuals_of(pair)
    if is_rounding(moments):
        return residuals, []
    corner = pair.position((0,) * len(pair.shape))
    worst = [index - start for index, start in zip(residuals.largest[0].position, corner, strict=True)]
    # A wrong arrangement scrambles the errors, so that nothing else can be read from them.
    findings = [finding for finding in arrangement_findings(pair, worst) if finding]
    others = () if findings else (shift_finding(pair, worst), *response_findings(pair))
    return residuals, findings + [
        finding for finding in (*others, outlier_finding(moments, residuals)) if finding
    ]
