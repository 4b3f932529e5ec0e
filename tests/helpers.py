"""Oracles and file writers that share no code with the package."""

import struct
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import ndimage
from skimage import metrics as skimage_metrics
from sklearn import metrics as sklearn_metrics

from imgmetrics.__main__ import main
from imgmetrics.metrics._keys import for_images

ROOT = Path(__file__).resolve().parent.parent
SAMPLES = ROOT / "sample_images"
PHOTO = SAMPLES / "photo_reference.png", SAMPLES / "photo_prediction.png"
CT = SAMPLES / "ct_reference.tif", SAMPLES / "ct_prediction.tif"
DOSE = SAMPLES / "dose_reference.npy", SAMPLES / "dose_prediction.npy"
LEARNED = "lpips_vgg", "lpips_alex", "dists"
PLAIN_KEYS = [key for key in for_images() if key not in (*LEARNED, "adjusted_r2", "pu21_psnr", "pu21_ssim")]
"""The metrics that need neither PyTorch nor an option."""
MASKED_KEYS = [key for key in PLAIN_KEYS if key != "frc_resolution"]
"""Those of them that take a mask."""


def peer_metrics(reference, prediction, data_range):
    x, y = (np.asarray(values, np.float64).ravel() for values in (reference, prediction))
    nrmse = {
        f"nrmse_{name.replace('-', '_')}": skimage_metrics.normalized_root_mse(x, y, normalization=name)
        for name in ("euclidean", "min-max", "mean")
    }
    rmse, mae = sklearn_metrics.root_mean_squared_error(x, y), sklearn_metrics.mean_absolute_error(x, y)
    return nrmse | {
        "mse": skimage_metrics.mean_squared_error(x, y),
        "rmse": rmse,
        "nmse": np.sum((x - y) ** 2) / np.sum(x**2),
        "mae": mae,
        "max_error": sklearn_metrics.max_error(x, y),
        "bias": np.mean(y - x),
        "psnr": skimage_metrics.peak_signal_noise_ratio(x, y, data_range=data_range),
        "r2": sklearn_metrics.r2_score(x, y),
        "rmse_mae_ratio": rmse / mae,
        "reference_mean": x.mean(),
        "reference_std": x.std(),
        "reference_range": np.ptp(x),
    }


def laplacian_of_gaussian(image):
    """Filter each channel with the 15 x 15 kernel of MATLAB's fspecial("log"), over a border of zeros."""
    squares = np.sum(np.mgrid[-7:8, -7:8] ** 2, axis=0)
    gaussian = np.exp(-squares / (2 * 1.5**2))
    kernel = gaussian / gaussian.sum() * (squares - 2 * 1.5**2) / 1.5**4
    return ndimage.correlate(image.astype(float), (kernel - kernel.mean())[..., None], mode="constant")


def precisely(expected):
    """The stated precision, with the near-zero allowance of data of magnitude 1."""
    return pytest.approx(expected, rel=1e-9, abs=1e-12, nan_ok=True)


def codes(result):
    return [finding.code for finding in result.findings]


def png_chunk(kind, content):
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))


def write_png(path, pixels, declared_size=None):
    pixels = np.atleast_3d(pixels)
    height, width = declared_size or pixels.shape[:2]
    colour_type = {1: 0, 2: 4, 3: 2, 4: 6}[pixels.shape[2]]
    header = struct.pack(">IIBBBBB", width, height, 8 * pixels.itemsize, colour_type, 0, 0, 0)
    rows = b"".join(b"\0" + row.astype(pixels.dtype.newbyteorder(">")).tobytes() for row in pixels)
    chunks = png_chunk(b"IHDR", header) + png_chunk(b"IDAT", zlib.compress(rows)) + png_chunk(b"IEND", b"")
    Path(path).write_bytes(b"\x89PNG\r\n\x1a\n" + chunks)
    return path


def run_python(code, **options):
    process = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, timeout=300, **options
    )
    assert process.returncode == 0, process.stderr
    return process.stdout.strip()


def command(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def message(result, code):
    (found,) = (finding.message for finding in result.findings if finding.code == code)
    return found
