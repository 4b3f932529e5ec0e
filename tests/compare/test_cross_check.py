import math

import numpy as np
import pytest
from click.testing import CliRunner

import imgmetrics as im
from imgmetrics.__main__ import main
from imgmetrics._compare.cross_check import cross_check
from tests.helpers import CT, DOSE, PHOTO


@pytest.mark.parametrize("pair", [PHOTO, CT, DOSE, (PHOTO[0], PHOTO[0])])
@pytest.mark.parametrize("options", [{}, {"crop": 5, "scale": "own-max", "metrics": ["mae"]}])
def test_right_results_agree(pair, options):
    checks = im.compare(*pair, cross_check=True, data_range="max-min", **options).cross_check
    assert len(checks) == 9
    assert max(check.difference for check in checks) < 1e-12


def test_only_the_counted_samples_are_recomputed(rng):
    reference, prediction = rng.normal(size=(2, 20, 20))
    prediction[0, 0] = np.nan
    result = im.compare(reference, prediction, mask=reference > -1, nan="omit", cross_check=True)
    assert result.cross_check[0].expected == pytest.approx(
        np.nanmean((reference - prediction)[reference > -1] ** 2)
    )


def test_standardised_data_is_not_accused(rng):
    reference = rng.normal(size=5000)
    for offset in (0, 1e-13, 1e-9):
        centred = reference - reference.mean() + offset
        assert len(im.compare(centred, centred + 0.1, cross_check=True).cross_check) == 8


def swap(values, first, second):
    values[first], values[second] = values[second], values[first]


def swap_rmse_with_nrmse(values, denominators, samples):
    swap(values, "rmse", "nrmse_euclidean")


def swap_normalisations(values, denominators, samples):
    swap(values, "nrmse_mean", "nrmse_min_max")
    swap(denominators, "nrmse_mean", "nrmse_min_max")


def lose_root_n(values, denominators, samples):
    values["nrmse_euclidean"] /= math.sqrt(samples)
    denominators["nrmse_euclidean"] *= math.sqrt(samples)


def misreport_denominator(values, denominators, samples):
    denominators["nrmse_mean"] *= 1 + 1e-8


def lose_a_value(values, denominators, samples):
    values["nrmse_mean"] = math.nan


@pytest.mark.parametrize(
    ("fault", "named"),
    [
        (swap_rmse_with_nrmse, "RMSE² is"),
        (swap_normalisations, r"NRMSE \(min-max\) is .* NRMSE \(mean\) is"),
        (lose_root_n, r"NRMSE \(euclidean\) is .* skimage"),
        (misreport_denominator, r"NRMSE \(mean\) × denominator"),
        (lose_a_value, r"NRMSE \(mean\) is undefined"),
    ],
)
def test_planted_mix_ups_are_caught(fault, named):
    result, (reference, prediction) = im.compare(*CT, data_range=4095), im.load_pair(*CT)
    values, denominators = result.metrics, result.conventions["denominators"]
    fault(values, denominators, reference.size)
    with pytest.raises(im.CrossCheckError, match=named):
        cross_check(values, denominators, reference, prediction, result.conventions["data_range"])


def test_a_fault_in_the_engine_stops_the_function_and_the_command(monkeypatch):
    right = im.Moments.root_mean_square.fget
    monkeypatch.setattr(
        im.Moments, "root_mean_square", property(lambda self: right(self) * self.samples**0.5)
    )
    with pytest.raises(im.CrossCheckError):
        im.compare(*PHOTO, cross_check=True)
    outcome = CliRunner().invoke(main, ["compare", *map(str, PHOTO), "--cross-check"])
    assert (outcome.exit_code, outcome.stdout) == (1, "")
    assert "cross-check failed" in outcome.stderr
