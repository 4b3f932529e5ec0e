import json
import re

import numpy as np
import pytest

import imgmetrics as im
from tests.helpers import CT, PHOTO, command, run_python


def compare(*arguments):
    return command("compare", *arguments)


def test_each_nrmse_shows_its_normalisation_and_denominator(here):
    np.savez("pair.npz", truth=np.array([1, 2, 3, 6]) * 1e-7, model=np.array([2, 2, 1, 4]) * 1e-7)
    text = compare(
        "pair.npz", "pair.npz", "--reference-key=truth", "--prediction-key=model", "--cross-check"
    ).stdout
    assert re.search(r"\bMSE +2\.25e-14 ", text)
    assert re.search(r"NRMSE \(euclidean\) +0\.424264 +RMSE / 3\.53553e-07", text)
    assert re.search(r"NRMSE \(min-max\) +0\.3 +RMSE / 5e-07", text)
    assert re.search(r"NRMSE \(mean\) +0\.5 +RMSE / 3e-07", text)
    assert not re.search(r"NRMSE(?! \()", text)
    assert "--data-range" in text


def test_json_is_the_functions_result():
    outcome = compare(*CT, "--json")
    assert list(json.loads(outcome.stdout)) == ["format", "metrics", "conventions", "findings"]
    assert (json.loads(outcome.stdout), outcome.stderr) == (im.compare(*CT).to_dict(), "")


def test_options_reach_the_function(here):
    np.save("mask.npy", np.tri(512, dtype=bool))
    flags = "--mask mask.npy --crop 3 --channels 0,2 --scale UNIT --data-range 2"
    flags += " --predictors 4 --per-channel --json"
    expected = im.compare(
        *PHOTO,
        mask="mask.npy",
        crop=3,
        channels=[0, 2],
        scale="unit",
        data_range=2,
        predictors=4,
        per_channel=True,
    )
    assert json.loads(compare(*PHOTO, *flags.split()).stdout) == expected.to_dict()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((PHOTO[0], "absent.png"), "absent.png: No such file"),
        ((PHOTO[0], CT[0]), "512 x 512 x 3"),
        ((CT[0], "unit.npy"), "--prediction-range 1"),
        ((*PHOTO, "--metrics", "nrmse"), "nrmse_min_max"),
        ((*PHOTO, "--channels", "red"), "indices"),
        ((*PHOTO, "--max-gb", "0.0001"), "--max-gb"),
        ((*PHOTO, "--crop", "300"), "--crop 300 leaves nothing"),
    ],
)
def test_bad_input_is_exit_2_with_a_message(here, arguments, message):
    np.save("unit.npy", np.zeros((256, 256)))
    outcome = compare(*arguments)
    assert (outcome.exit_code, outcome.stdout) == (2, "")
    assert message in outcome.stderr


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import imgmetrics", "numpy"),
        (f"import imgmetrics as im; im.load_pair(*{tuple(map(str, PHOTO))})", "numba"),
        ("import imgmetrics as im; im.compare([1.0], [2.0])", "skimage"),
    ],
)
def test_heavy_libraries_load_only_when_needed(code, unwanted):
    assert run_python(f"{code}\nimport sys; print({unwanted!r} in sys.modules)").endswith("False")
