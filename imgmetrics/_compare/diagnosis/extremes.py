"""The public names of the residuals."""

from imgmetrics._report.residuals import Residual, Residuals

__all__ = ["Residual", "Residuals"]
