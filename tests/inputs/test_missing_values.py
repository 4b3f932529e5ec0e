import numpy as np
import pytest

import imgmetrics as im
from tests.helpers import codes, peer_metrics, precisely


@pytest.mark.parametrize("size", [50, 1_500_000])
def test_shared_gaps_are_left_out_and_counted(rng, size):
    reference, prediction = rng.normal(5, 1, (2, size))
    gaps = [0, 7, size - 1]
    reference[gaps] = prediction[gaps] = np.nan, np.inf, -np.inf
    expected = peer_metrics(np.delete(reference, gaps), np.delete(prediction, gaps), 9)
    result = im.compare(reference, prediction, data_range=9)
    assert result.metrics == precisely(expected)
    assert im.mse(reference, prediction) == precisely(expected["mse"])
    assert (result.conventions["no_data"], result.conventions["samples"]) == (3, size - 3)
    assert "samples-omitted" not in codes(result)


@pytest.mark.parametrize(
    "values", [(1, np.nan), (np.nan, 1), (1, np.inf), (np.inf, -np.inf), (np.nan, np.inf)]
)
@pytest.mark.parametrize("order", "CF")
def test_any_other_gap_is_refused_with_its_count_and_first_position(values, order):
    reference, prediction = np.ones((900, 800), order=order), np.full((900, 800), 3.0, order=order)
    for position in ((700, 9), (12, 790)):
        reference[position], prediction[position] = values
    for function in (im.mse, im.max_error, im.compare):
        with pytest.raises(im.InputError, match=r"2 samples .* \(12, 790\)"):
            function(reference, prediction, crop=2)
    result = im.compare(reference, prediction, nan="omit")
    assert (result["max_error"], result.conventions["omitted"]) == (2, 2)
    assert "samples-omitted" in codes(result)


def test_a_gap_outside_the_mask_does_not_matter():
    result = im.compare([np.nan, 1, 2], [5, 1, 4.0], mask=[False, True, True])
    assert (result["mae"], result.conventions["masked_out"], result.conventions["no_data"]) == (1, 1, 0)


def test_nothing_but_gaps_is_refused():
    with pytest.raises(im.InputError, match="nothing to compare"):
        im.mse([np.nan], [np.nan])
