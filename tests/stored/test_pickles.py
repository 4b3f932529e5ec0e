"""Results that an earlier release pickled, before its private modules moved."""

import pickle
from pathlib import Path

import pytest

import imgmetrics as im
from tests.helpers import run_python

STORED = Path(__file__).with_name("results.pickle")
RMSE = (8 * 0.1**2 / 64) ** 0.5  # an error of 0.1 on the diagonal of 8 x 8


def test_pickled_results_open_whole():
    results = pickle.loads(STORED.read_bytes())
    assert results["compare"]["rmse"] == pytest.approx(RMSE)
    assert results["evaluate"].models["a"]["rmse"] == pytest.approx(0.95 * RMSE)
    assert (results["dose"].verdict, results["cohort"]["gamma_pass_rate"]) == ("pass", 100)
    assert results["dose"].dvhs["PTV"][0].metric("mean") == pytest.approx(1.75)
    assert "RMSE" in str(results["identify"])
    for result in results.values():
        assert str(result)
        assert result.to_dict()


def test_a_pickle_opens_before_the_package_is_imported():
    code = f"import pickle; print(pickle.load(open({str(STORED)!r}, 'rb'))['dose'].verdict)"
    assert run_python(code).split() == ["pass"]


def test_a_difference_without_its_later_fields_opens():
    stored = b"cimgmetrics._datasets.models\nDifference\n)\x81(Vpsnr\nVa\nVb\nF1.5\nF0.25\nF0.5\nlb."
    assert pickle.loads(stored) == im.Difference("psnr", "a", "b", 1.5, 0.25, 0.5)
