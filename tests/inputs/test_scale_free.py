"""Metrics that ignore gain and offset need no common scale."""

import json

import numpy as np
import pytest

import imgmetrics as im
from tests.helpers import command, precisely

KEYS = "nmi", "pearson", "frc_resolution"
SCENE = np.random.default_rng(0).random((40, 44))
BYTES = (200 * SCENE + 55 * np.random.default_rng(1).random(SCENE.shape)).astype("u1")
CT, TWELVE_BITS = (3000 * SCENE - 1000).astype("i2"), (4095 * SCENE).astype("u2")
UNCLEAR = [(CT, BYTES), (TWELVE_BITS, BYTES), (TWELVE_BITS, BYTES / 255), (BYTES, 2 * SCENE - 1)]


@pytest.mark.parametrize("pair", UNCLEAR)
def test_every_route_compares_stored_values(pair, tmp_path):
    floats = [side.astype(float) for side in pair]
    expected = {key: getattr(im, key)(*floats) for key in KEYS}
    assert {key: getattr(im, key)(*pair) for key in KEYS} == precisely(expected)
    assert im.frc(*pair).correlations == precisely(im.frc(*floats).correlations)
    result = im.compare(*pair, metrics=KEYS, limits="pearson>0.9")
    assert dict(result) == precisely(expected)
    assert {finding.code for finding in result.findings} <= {"resolution-at-limit"}
    accumulator = im.Accumulator(metrics=KEYS)
    accumulator.update(*pair)
    for found in (accumulator.result(), im.evaluate([pair[0]], [pair[1]], metrics=KEYS)):
        assert {key: found[key] for key in KEYS} == precisely(expected)
    paths = tmp_path / "x.npy", tmp_path / "y.npy"
    for path, side in zip(paths, pair, strict=True):
        np.save(path, side)
    asked = "--metrics", ",".join(KEYS), "--report", tmp_path / "page.html", "--json"
    printed = json.loads(command("compare", *paths, *asked).stdout)
    assert printed["metrics"] == precisely(expected)
    assert "not-diagnosed" in [finding["code"] for finding in printed["findings"]]


@pytest.mark.parametrize(
    "options",
    [
        {"metrics": "nmi,rmse"},
        {"limits": "rmse<5"},
        {"clip": True},
        {"data_range": 4095},
        {"background": "white"},
        {"channels": "y-rounded"},
    ],
)
def test_the_rules_apply_to_all_that_needs_a_scale(options):
    with pytest.raises(im.InputError, match="common scale"):
        im.compare(TWELVE_BITS, BYTES, **{"metrics": "nmi", **options})


def test_a_window_is_still_applied():
    found = im.pearson(CT, BYTES, data_range=(-500, 1500), prediction_range=255, clip=True)
    assert found == precisely(im.pearson(CT.clip(-500, 1500), BYTES))


@pytest.mark.parametrize("crop", [None, 2])
@pytest.mark.parametrize("bins", [15, 51, 85, 100, 255])
def test_another_metric_does_not_move_samples_between_bins(rng, bins, crop):
    x, y = rng.integers(0, 256, (2, 90, 90), "u1")
    for pair in ((x, y / 255), (x / 255, y)):
        options = {"bins": bins, "crop": crop}
        assert im.compare(*pair, metrics="nmi,psnr", **options)["nmi"] == im.nmi(*pair, **options)


def test_diagnosis_uses_a_common_scale_that_is_known():
    result = im.compare(BYTES, BYTES[::-1] / 255, metrics="nmi", diagnose=True)
    assert result.conventions["scale"] == "full-scale"
    assert result.residuals


def test_alpha_is_still_checked(rng):
    colour, names = rng.random((9, 9, 4)), ["red", "green", "blue", "alpha"]
    sides = (
        im.Image(colour, channel_axis=-1, channel_names=names, is_premultiplied=each)
        for each in (True, False)
    )
    with pytest.raises(im.InputError, match="premultiplied"):
        im.pearson(*sides)
