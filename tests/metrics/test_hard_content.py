"""SSIM of content that repeats, so that every window rounds the same way and no error averages out."""

import numpy as np
import pytest
from scipy import ndimage
from skimage.metrics import structural_similarity

import imgmetrics as im

pytestmark = pytest.mark.window_kernels

WINDOWS = {"box": {}, "gaussian": {"gaussian_weights": True, "use_sample_covariance": False}}


def error_of(x, y, window, data_range):
    expected = structural_similarity(
        x.astype(float), y.astype(float), data_range=data_range, **WINDOWS[window]
    )
    return abs(im.ssim(x, y, window=window, data_range=data_range) - expected)


def hard_pair(rng, shape, dtype):
    """Return two images, and their data range."""
    index, is_signed = np.indices(shape, sparse=True), np.dtype(dtype).kind != "u" and rng.random() < 0.4
    period = rng.choice([2, 2, 3, 7])
    phase = sum(rng.integers(2) * each for each in index) + np.zeros(shape, int)
    wave = rng.permutation(np.linspace(-1, 1, period))[phase % period]
    level = 0 if is_signed else rng.choice([0, 0.5, 1, rng.random()])
    x, y = (
        level
        + rng.normal(0, 0.01)
        + rng.choice([0, 0.02, 0.03, 0.5, -0.02, -0.5]) * rng.uniform(0.8, 1) * wave
        for _ in range(2)
    )
    if rng.random() < 0.25:
        y = (0 if is_signed else 1) - x
    if rng.random() < 0.4:  # most of the image is far from the rest
        x, y = (np.where(index[0] < 0.6 * shape[0], 1 - level, side) for side in (x, y))
    white = 1 if dtype == "f4" else np.iinfo(dtype).max
    return *((white * side.clip(-int(is_signed), 1)).astype(dtype) for side in (x, y)), white


@pytest.mark.parametrize("window", WINDOWS)
@pytest.mark.parametrize(
    ("shapes", "dtype"),
    [
        ([(12, 2100), (60, 30), (11, 11)], "u1"),
        ([(12, 2100), (60, 30), (11, 11)], "u2"),
        ([(12, 2100), (60, 30), (11, 11)], "f4"),
        ([(11, 12, 210), (40, 12, 12)], "f4"),
    ],
)
def test_ssim_of_hard_content(shapes, dtype, window):
    errors = {}
    for seed in range(120):
        x, y, data_range = hard_pair(np.random.default_rng(seed), shapes[seed % len(shapes)], dtype)
        errors[seed] = error_of(x, y, window, data_range)
    assert {seed: error for seed, error in errors.items() if not error < 1e-6} == {}


@pytest.mark.parametrize("window", WINDOWS)
def test_a_wide_checkerboard_against_its_inverse(window):
    x = (np.indices((64, 2048)).sum(axis=0) % 2 * 255).astype(np.uint8)
    assert error_of(x, 255 - x, window, 255) < 1e-6


@pytest.mark.parametrize("shape", [(11, 40), (12, 40), (12, 11, 13)])
@pytest.mark.parametrize("outlier", [3, 30, -300, np.nan])
def test_a_row_that_is_missing_or_far_outside_the_range(rng, shape, outlier):
    for row in range(shape[0]):
        x, y = rng.random((2, *shape), np.float32)
        x[row] = y[row] = outlier
        _, scores = structural_similarity(*np.nan_to_num([x, y]).astype(float), data_range=1, full=True)
        counts = ~ndimage.maximum_filter(np.isnan(x), 7)
        inner = (slice(3, -3),) * len(shape)
        kept = scores[inner][counts[inner]]
        expected = kept.mean() if kept.size else np.nan
        assert im.ssim(x, y, data_range=1) == pytest.approx(expected, abs=1e-6, nan_ok=True)


@pytest.mark.parametrize("shape", [(13, 30), (14, 30), (9, 30, 12), (10, 30, 12)])
def test_a_mask_over_an_odd_and_an_even_number_of_windows(rng, shape):
    (x, y), mask = rng.random((2, *shape), np.float32), rng.random(shape) < 0.3
    _, scores = structural_similarity(x.astype(float), y.astype(float), data_range=1, full=True)
    inner = (slice(3, -3),) * len(shape)
    assert im.ssim(x, y, mask=mask) == pytest.approx(scores[inner][mask[inner]].mean(), abs=1e-6)


@pytest.mark.parametrize(("shape", "size"), [((24, 400), 7), ((24, 400), 15), ((8, 12, 210), 7)])
def test_flat_areas_far_from_the_origin_of_their_tile(shape, size):
    for seed in range(100):
        rng = np.random.default_rng(seed)
        step = 10 ** rng.uniform(-1.5, 0) * (np.arange(shape[-1]) % 96 < rng.integers(96))
        x, y = (np.float32(side / 10 + step) for side in hard_pair(rng, shape, "f4")[:2])
        expected = structural_similarity(x.astype(float), y.astype(float), data_range=1, win_size=size)
        assert im.ssim(x, y, data_range=1, window_size=size) == pytest.approx(expected, abs=1e-6), seed


@pytest.mark.parametrize("value", [1e4, 1e12, 3e38])
def test_a_huge_area_is_neither_lost_nor_rounded(rng, value):
    x, y = rng.random((2, 40, 600), np.float32)
    x[:, 400:] = y[:, 400:] = value
    mask = np.broadcast_to(np.arange(600) < 390, x.shape)
    expected = structural_similarity(x[:, :393].astype(float), y[:, :393].astype(float), data_range=1)
    assert im.ssim(x, y, data_range=1, mask=mask) == pytest.approx(expected, abs=1e-6)
    assert im.ssim(x[:, 400:], y[:, 400:], data_range=1) == 1
