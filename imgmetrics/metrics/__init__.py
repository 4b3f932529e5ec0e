"""The metrics: a file for each family, with its declarations and its public functions."""

from imgmetrics.metrics.errors import mae, max_error, mse, rmse
from imgmetrics.metrics.fit import adjusted_r2, r2
from imgmetrics.metrics.normalized import nmse, nrmse
from imgmetrics.metrics.peak_signal import psnr

__all__ = ["adjusted_r2", "mae", "max_error", "mse", "nmse", "nrmse", "psnr", "r2", "rmse"]
