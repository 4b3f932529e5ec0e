"""The means, spreads and pooled values of one model."""

import numpy as np
import pytest
from scipy import stats
from skimage import metrics as peer

import imgmetrics as im
from tests.helpers import codes, message, peer_metrics, precisely


def test_means_spreads_and_pooled_values(stack):
    summary = im.evaluate(*stack).models["prediction"]
    rows = [
        peer_metrics(x, y, 1) | {"ssim": peer.structural_similarity(x, y, data_range=1, channel_axis=2)}
        for x, y in zip(*stack, strict=True)
    ]
    for found, function in ((summary.mean, np.mean), (summary.median, np.median), (summary.std, stats.tstd)):
        expected = {key: function([row[key] for row in rows]) for key in rows[0]}
        if function is np.mean:
            expected["max_error"] = max(row["max_error"] for row in rows)
        assert found == precisely(expected)
    assert summary.pooled == precisely(peer_metrics(*stack, 1))
    psnr = [row["psnr"] for row in rows]
    assert summary.worst == list(map(str, np.argsort(psnr)[:5]))
    expected = stats.bootstrap([psnr], np.mean, method="percentile", random_state=1).confidence_interval
    assert summary.interval["psnr"] == pytest.approx(expected, abs=0.25 * stats.sem(psnr))
    assert im.evaluate(*(side[::-1] for side in stack)).models["prediction"].interval == summary.interval


def test_the_mean_psnr_is_not_the_pooled_one():
    x = np.full((2, 4, 4), 0.5)
    evaluation = im.evaluate(x, x + np.array([0.1, 0.01])[:, None, None])
    assert (evaluation["psnr"], evaluation.pooled["psnr"]) == pytest.approx((30, 22.967086))
    assert np.isnan(evaluation["ssim"])
    assert "at least 7 x 7" in message(evaluation, "undefined")


def test_an_infinite_psnr_is_reported(stack):
    x, y = stack
    y[3] = x[3]
    evaluation = im.evaluate(x, y)
    assert evaluation.to_dict()["models"]["prediction"]["mean"]["psnr"] == "inf"
    assert "infinite for 3" in message(evaluation, "infinite")


def test_ranges_that_differ_leave_no_pooled_psnr(stack):
    x, y = (50 * side for side in stack)
    evaluation = im.evaluate(x, y, metrics="psnr", data_range="max-min")
    assert np.isnan(evaluation.pooled["psnr"])
    assert "conventions-differ" in codes(evaluation)
    assert codes(im.evaluate(x, y, metrics="psnr", data_range=50)) == []


@pytest.mark.parametrize(("error", "is_flagged"), [(11, False), (13, True)])
def test_the_gap_between_train_and_test(here, error, is_flagged):
    for name, level in {"r/train": 0, "r/test": 0, "p/train": 10, "p/test": error}.items():
        (here / name).mkdir(parents=True)
        np.save(f"{name}/a.npy", np.full((8, 8), level))
    evaluation = im.evaluate("r", "p", metrics="mae")
    assert evaluation.gaps == {"p": {"test": pytest.approx(error / 10 - 1)}}
    assert ("train-test-gap" in codes(evaluation)) == is_flagged
