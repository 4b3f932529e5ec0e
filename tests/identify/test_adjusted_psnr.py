"""`identify` on the PSNR of pictures that were brightened to match, or encoded for display."""

import numpy as np
import pytest
from skimage import color
from skimage.metrics import peak_signal_noise_ratio

import imgmetrics as im
from tests.helpers import codes

LUMA = np.array([0.299, 0.587, 0.114])


def dim_pair(seed):
    rng = np.random.default_rng(seed)
    x = rng.random((20, 24, 3)) ** rng.uniform(1, 2, 3)
    return x, (x * rng.uniform(0.6, 0.8, 3) + rng.normal(0, rng.uniform(0.01, 0.06), x.shape)).clip(0, 1)


def srgb(light):
    return color.xyz2rgb(light @ color.colorconv.xyz_from_rgb.T)


ADJUSTMENTS = {
    "mean brightness": lambda x, y: (x, y * x.mean() / y.mean()),
    "mean brightness, clipped": lambda x, y: (x, (y * x.mean() / y.mean()).clip(0, 1)),
    "mean luma, clipped": lambda x, y: (x, (y * (x @ LUMA).mean() / (y @ LUMA).mean()).clip(0, 1)),
    "(red and blue swapped), clipped and rounded to 8 bits": lambda x, y: (
        x,
        np.round(255 * (y * (x @ LUMA[::-1]).mean() / (y @ LUMA[::-1]).mean()).clip(0, 1)) / 255,
    ),
    "a power of 1/2.2": lambda x, y: (x ** (1 / 2.2), y ** (1 / 2.2)),
    "the sRGB curve": lambda x, y: (srgb(x), srgb(y)),
}


def psnr(x, y):
    return peak_signal_noise_ratio(x, y, data_range=1)


@pytest.mark.parametrize("words", ADJUSTMENTS)
@pytest.mark.parametrize(("black", "white"), [(0, 1), (0, 255), (-1, 1)])
def test_each_adjustment_is_named(words, black, white):
    x, y = dim_pair(0)
    value = psnr(*ADJUSTMENTS[words](x, y))
    best = im.identify(
        *(black + (white - black) * side for side in (x, y)), value, data_range=(black, white)
    )[0]
    assert (best.metric, best.value) == ("psnr", pytest.approx(value, rel=1e-9))
    assert best.explanation.endswith(words)


def test_a_batch_with_a_mask_and_highlights_above_white():
    x, y = 3 * np.stack([dim_pair(0), dim_pair(1)], axis=1)
    mask = x[..., 0] > 0.5
    for words, adjust in (
        ("mean brightness, with", ADJUSTMENTS["mean brightness"]),
        ("sRGB curve, clipped, with", ADJUSTMENTS["the sRGB curve"]),
    ):
        value = np.mean([psnr(*adjust(x[at][mask[at]], y[at][mask[at]])) for at in range(2)])
        assert words + " a data range of 1" in im.identify(x, y, value, mask=mask, axes="NHWC")[0].explanation


def verdict_on(seed, adjust):
    x, y = dim_pair(seed)
    return codes(im.identify(x, y, f"{psnr(*adjust(x, y)):.2f}", claimed="psnr"))[0]


def test_two_decimals_are_enough():
    adjustments = list(ADJUSTMENTS.values())
    assert {verdict_on(seed, adjustments[seed % 6]) for seed in range(60)} == {"other-convention"}


def test_a_fit_that_may_be_chance_is_no_mix_up():
    x, y = dim_pair(0)
    value = 100 * np.sqrt(np.mean((x - y) ** 2) / np.mean(x**2))
    verdicts = [im.identify(x, y, f"{value:.{digits}f}", claimed="psnr") for digits in (1, 4)]
    assert [codes(each)[0] for each in verdicts] == ["no-match", "mix-up"]
    assert "may be chance" in verdicts[0].verdict
