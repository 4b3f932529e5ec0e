import numpy as np
import pytest

import imgmetrics as im
from tests.helpers import precisely


@pytest.mark.parametrize("seed", range(24))
def test_percentiles_and_largest_errors_equal_numpys(seed):
    rng = np.random.default_rng(seed)
    shape = [(1,), (7,), (40, 50), (5, 300, 200)][seed % 4]
    x, y = rng.integers(0, 200, (2, *shape)).astype(["u1", "f8", "c16"][seed % 3])
    if seed % 3:
        y = np.asfortranarray(x + rng.standard_cauchy(shape) * (rng.random(shape) < 0.6))
    mask = rng.random(shape) < 0.7
    mask.flat[0] = True
    residuals = im.compare(x, y, mask=mask, diagnose=True).residuals
    sizes = np.abs(y.astype("c16") - x) * mask
    assert list(residuals.percentiles.values()) == precisely(
        list(np.percentile(sizes[mask], [50, 90, 99, 99.9]))
    )
    order = [index for index in np.argsort(-sizes, axis=None, kind="stable")[:5] if sizes.flat[index]]
    assert [each.position for each in residuals.largest] == [
        np.unravel_index(index, shape) for index in order
    ]
    assert [each.share for each in residuals.largest] == precisely(
        [sizes.flat[index] ** 2 / np.sum(sizes**2) for index in order]
    )


def test_positions_count_from_the_uncropped_image_and_pass_over_gaps():
    x = np.arange(400.0).reshape(20, 20)
    x[3, 3], x[4, 4] = np.nan, np.inf
    y = x.copy()
    y[7, 9] -= 5
    largest = im.compare(x, y, crop=2, diagnose=True).to_dict()["residuals"]["largest"]
    assert largest == [{"position": [7, 9], "reference": 149, "prediction": 144, "error": -5, "share": 1}]
