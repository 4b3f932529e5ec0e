"""The metrics: a file for each family, with its declarations and its public functions."""

from imgmetrics.metrics.errors import mae, max_error, mse, rmse
from imgmetrics.metrics.fit import adjusted_r2, r2
from imgmetrics.metrics.normalized import nmse, nrmse
from imgmetrics.metrics.peak_signal import psnr, si_psnr
from imgmetrics.metrics.perceptual import gmsd, haarpsi, vifp
from imgmetrics.metrics.structural import ms_ssim, ssim, ssim_map

__all__ = [
    "adjusted_r2",
    "gmsd",
    "haarpsi",
    "mae",
    "max_error",
    "ms_ssim",
    "mse",
    "nmse",
    "nrmse",
    "psnr",
    "r2",
    "rmse",
    "si_psnr",
    "ssim",
    "ssim_map",
    "vifp",
]
