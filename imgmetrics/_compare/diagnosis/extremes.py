"""The finding that a few large errors decide the MSE."""

from imgmetrics._compare.diagnosis.one_pass import without_it
from imgmetrics._core.finding import Finding
from imgmetrics._core.text import counted, number, percentage
from imgmetrics._engine.moments.sums import Moments
from imgmetrics._report.residuals import Residual, Residuals

__all__ = ["Residual", "Residuals", "outlier_finding"]


def outlier_finding(moments: Moments, residuals: Residuals) -> Finding | None:
    """Healthy edges reach these ratios too, so the tail must also hold much of the error."""
    tailedness = moments.rmse / (moments.absolute_sum / moments.samples)
    if tailedness < 1.5 or residuals.tail_share < 0.25:
        return None
    worst, rest = residuals.largest[0], moments.samples - residuals.tail_samples
    message = (
        f"RMSE / MAE is {number(tailedness, 3)}, and {percentage(residuals.tail_share)} of the MSE is in "
        "the worst "
        f"{counted(residuals.tail_samples, 'sample')} of {moments.samples:,}; without "
        f"{'them' if residuals.tail_samples > 1 else 'it'} "
        f"{without_it(moments, (1 - residuals.tail_share) * moments.squared_sum, rest)}. Look first at "
        f"{list(worst.position)}, which is off by {number(worst.error, 4)}."
    )
    return Finding("heavy-outliers" if tailedness >= 2 else "outliers", "warning", message)
