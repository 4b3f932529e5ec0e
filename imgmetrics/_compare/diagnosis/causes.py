"""Run every search for a cause of the errors, and decide between causes that compete."""

import math
from collections.abc import Sequence

from imgmetrics._compare.diagnosis.arrangement import arrangement_findings
from imgmetrics._compare.diagnosis.fitted import Cause, FittedCauses
from imgmetrics._compare.diagnosis.local import LocalChange, local_change, outlier_finding
from imgmetrics._compare.diagnosis.one_pass import is_rounding, scale_mismatch_finding
from imgmetrics._compare.diagnosis.response import noise_finding
from imgmetrics._compare.diagnosis.shift import shift_cause
from imgmetrics._core.errors import InputError
from imgmetrics._core.finding import Finding
from imgmetrics._engine.moments.sums import Moments
from imgmetrics._inputs.counting import with_moments
from imgmetrics._inputs.pair import Pair
from imgmetrics._report.residuals import Residuals, residuals_of

_LARGEST = 1e60  # products of squared sums stay within float64
_CONVINCING = 0.75  # of the squared error
_TIE = 0.1  # shares of the squared error that are closer than this count as equal


def diagnosis_of(pair: Pair) -> tuple[Residuals, list[Finding]]:
    """Return the residuals and the causes. The cause that explains most of the error comes first."""
    pair = with_moments(pair)
    moments = pair.moments
    if not math.hypot(moments.max_error, moments.root_mean_square) < _LARGEST:
        raise InputError(f"Values beyond {_LARGEST:g} cannot be diagnosed. Mask them, or rescale the images.")
    residuals = residuals_of(pair)
    if is_rounding(moments) or _is_quantisation(moments):
        return residuals, []
    corner = pair.position((0,) * len(pair.shape))
    worst = [index - start for index, start in zip(residuals.largest[0].position, corner, strict=True)]
    # A wrong arrangement scrambles the errors, so that nothing else can be read from them.
    if findings := arrangement_findings(pair, worst):
        return residuals, findings
    if mismatch := scale_mismatch_finding(moments):
        return residuals, [mismatch]
    causes = _global_causes(pair, worst)
    if not residuals.percentiles["90%"]:  # most samples are exact, which a weak global cause would not leave
        causes = [cause for cause in causes if cause.share >= _CONVINCING]
    noise = None if causes else noise_finding(pair)
    local = None if noise else local_change(pair, residuals)
    if local and _is_likelier(local, causes):
        causes = [
            Cause(local.share, local.finding),
            *(each for each in causes if _are_independent(each.share, local.share)),
        ]
    elif (outliers := outlier_finding(moments, residuals)) and _are_independent(
        residuals.tail_share, *(each.share for each in causes)
    ):
        causes.append(Cause(residuals.tail_share, outliers))
    ordered = sorted(causes, key=lambda cause: -cause.share)
    return residuals, [cause.finding for cause in ordered] + ([noise] if noise else [])


def _global_causes(pair: Pair, worst: Sequence[int]) -> list[Cause]:
    """Return the causes that act on the whole image."""
    causes, shift = list(FittedCauses(pair)), shift_cause(pair, worst)
    if shift is None:
        return causes
    best = max((cause.share for cause in causes), default=0)
    if shift.share < best - _TIE:
        return [*causes, shift] if _are_independent(best, shift.share) else causes
    # A filter can explain a part of any shift, so beside a shift only a bias or a gain is reported.
    others = (cause for cause in causes if cause.finding.code in ("bias", "gain"))
    return [shift, *(cause for cause in others if _are_independent(cause.share, shift.share))]


def _is_likelier(local: LocalChange, causes: Sequence[Cause]) -> bool:
    """Tell whether a local change explains the errors better than a cause that acts on the whole image.

    The latter usually wins a tie, because in a nearly empty image it also shows in one place only.
    """
    best = max(causes, key=lambda cause: cause.share, default=None)
    if best is None or local.share > best.share + _TIE:
        return True
    return (
        local.is_one_level and best.finding.code in ("gain", "nonlinear") and local.share > best.share - _TIE
    )


def _are_independent(*shares: float) -> bool:
    """Tell whether causes explain different errors. They cannot if their shares add up to more than 1."""
    return sum(shares) <= 1 + _TIE / 2


def _is_quantisation(moments: Moments) -> bool:
    """Tell whether the errors come from rounding to whole numbers, which gives an RMSE of 0.29."""
    return bool(
        moments.max_error <= 0.5 and moments.ptp > 16 and moments.rmse > 0.2 and abs(moments.bias) < 0.15
    )
