"""FSIM against piq's values, and its rules for batches, channels, masks and missing values."""

import numpy as np
import pytest

import imgmetrics as im
from tests.helpers import PHOTO

# From piq 0.8.0, on float64 tensors with data_range=255, and chromatic=True for RGB.
FROM_PIQ = {
    "colour": (lambda side: side, 0.9965070354978787),
    "grey": (lambda side: side[..., 1], 0.9964350115918978),
    "odd": (lambda side: side[:101, :77], 0.9882191791454957),
    "tiny": (lambda side: side[60:64, 60:65, 0], 0.9986474766706017),
    "halved": (lambda side: np.tile(side, (2, 2, 1))[:640, :701], 0.9970352773413754),
    "thirded": (lambda side: np.tile(side, (2, 2, 1))[:700, :771, 0], 0.9977788090549866),
}


@pytest.fixture(scope="module")
def photos():
    return [im.load(path).pixels for path in PHOTO]


@pytest.mark.parametrize("case", FROM_PIQ)
def test_fsim_equals_piq(photos, case):
    cut, expected = FROM_PIQ[case]
    assert im.fsim(*map(cut, photos)) == pytest.approx(expected, abs=1e-12)


def test_opposite_chroma_and_a_black_prediction_equal_piq(photos):
    x, y = photos
    assert im.fsim(x, 255 - y) == pytest.approx(0.9547760674499671, abs=1e-12)
    assert im.fsim(x, 0 * y) == pytest.approx(0.36489503938653356, abs=1e-12)


@pytest.mark.parametrize("seed", range(20))
def test_fsim_is_symmetric_bounded_and_free_of_scale(seed):
    rng = np.random.default_rng(seed)
    x, y = rng.random((2, *rng.integers(12, 40, 2), *[3] * (seed % 2)))
    value = im.fsim(x, y)
    assert 0 < value < 1
    assert im.fsim(x, x) == pytest.approx(1)
    assert im.fsim(y, x) == pytest.approx(value)
    assert im.fsim(2 * x - 1, 2 * y - 1, data_range=(-1, 1)) == pytest.approx(value)


def test_batches_slices_and_other_channels_are_averaged(rng):
    x, y = rng.random((2, 2, 20, 23))
    for axes in ("NYX", "ZYX", "CYX"):
        assert im.fsim(x, y, axes=axes) == pytest.approx(np.mean(list(map(im.fsim, x, y))))


def test_a_mask_chooses_the_pixels_that_are_averaged(photos):
    x, mask = photos[0], np.zeros((512, 512), bool)
    y, mask[100:400, 50:151] = x.copy(), True
    y[:, 256:] = photos[1][:, 256:]
    assert im.fsim(x, y, mask=~mask) < im.fsim(x, y) < im.fsim(x, y, mask=mask)


def test_missing_values_are_refused(rng):
    x = rng.random((20, 20))
    x[3, 4] = np.nan
    with pytest.raises(im.InputError, match="missing values"):
        im.fsim(x, x)
