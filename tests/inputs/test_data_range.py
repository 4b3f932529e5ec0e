import numpy as np
import pytest

import imgmetrics as im
from tests.helpers import codes, precisely


@pytest.mark.parametrize(
    ("dtype", "low", "high", "expected", "from_data"),
    [
        ("u1", 100, 145, 255, False),
        ("?", 0, 1, 1, False),
        ("u2", 9, 32768, 65535, False),
        ("u2", 95, 4095, 4000, True),
        ("i2", -1000, 3000, 4000, True),
        ("f8", -0.1, 1.1, 1, False),
        ("f4", 0, 1 / 255, 1, False),
        ("f8", 0, 0.001, 0.001, True),
        ("f8", -1, 1, 2, True),
        ("f8", 5, 255, 250, True),
        ("u2", 1000, 1000, 65535, False),
        ("i2", 7, 7, 32767, False),
        ("f8", 60, 60, 1, False),
    ],
)
def test_the_range_comes_from_the_reference_alone(dtype, low, high, expected, from_data):
    reference, prediction = np.array([low, high], dtype), np.zeros(2, dtype)
    result = im.compare(reference, prediction)
    assert result.conventions["data_range"] == expected
    assert ("range-from-data" in codes(result)) == from_data
    assert im.psnr(reference, prediction) == precisely(10 * np.log10(expected**2 / result["mse"]))


def test_psnr_survives_conversion_to_float():
    row, column = np.indices((16, 16))
    reference = 100 + 2 * row + column
    prediction = reference + 8 * (-1) ** (row + column)
    for convert in (np.uint8, lambda values: values / 255):
        assert im.psnr(convert(reference), convert(prediction)) == pytest.approx(30.069004, abs=1e-6)


def test_neither_the_mask_nor_the_prediction_changes_the_range():
    reference = [0.0, 58.0, 60.0]
    for prediction, options in (
        ([0, 59, 900.0], {"mask": [False, True, True]}),
        ([np.nan, 59, 61], {"nan": "omit"}),
        (np.ma.masked_equal([0, 59, 61.0], 0), {}),
    ):
        assert im.compare(reference, prediction, **options).conventions["data_range"] == 60


@pytest.mark.parametrize("data_range", [0, -1, np.nan, np.inf, "255", (0, 255)])
def test_an_impossible_range_is_refused(data_range):
    with pytest.raises(im.InputError, match="data_range"):
        im.psnr([1.0], [2.0], data_range=data_range)
