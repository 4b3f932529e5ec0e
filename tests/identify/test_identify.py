import json

import numpy as np
import pytest
from skimage import color
from skimage import metrics as peer
from sklearn import metrics as sklearn_metrics

import imgmetrics as im
from tests.helpers import CT, DOSE, PHOTO, codes, command, peer_metrics

X, Y = np.array([[1, 2], [3, 6.0]]), np.array([[2, 2], [1, 4.0]])


@pytest.fixture(scope="module")
def photo():
    return tuple(im.load(path).pixels // 4 * 3 + 9 for path in PHOTO)  # so that no two denominators coincide


def rmse(x, y):
    return np.sqrt(np.mean((x - y) ** 2))


def luma(image):
    return image @ [0.299, 0.587, 0.114]


@pytest.mark.parametrize("pair", [PHOTO, CT, DOSE], ids=["photo", "ct", "dose"])
def test_every_metric_is_found_first(pair):
    x, y = im.load_pair(*pair)
    for key, value in peer_metrics(x, y, 255 if pair is PHOTO else np.ptp(x)).items():
        if not key.startswith(("reference", "rmse_mae")):
            best = im.identify(*pair, f"{value:.6g}")[0]
            assert (best.metric, best.value) == (key, pytest.approx(value))


@pytest.mark.parametrize(
    ("key", "words", "formula"),
    [
        ("rmse", "0 to 1 scale", lambda x, y: rmse(x / 255, y / 255)),
        ("rmse", "ImageMagick", lambda x, y: 257 * rmse(x, y)),
        ("mse", "the reference's maximum", lambda x, y: rmse(x / x.max(), y / x.max()) ** 2),
        ("nrmse_euclidean", "swapped", lambda x, y: peer.normalized_root_mse(y, x)),
        ("r2", "swapped", lambda x, y: sklearn_metrics.r2_score(y.ravel(), x.ravel())),
        ("nrmse_mean", "percentage", lambda x, y: 100 * rmse(x, y) / x.mean()),
        ("rmse", "channels", lambda x, y: np.mean([rmse(x[..., c], y[..., c]) for c in range(3)])),
        ("psnr", "luma", lambda x, y: peer.peak_signal_noise_ratio(luma(x), luma(y), data_range=255)),
        ("mae", "luma, on a 0 to 1", lambda x, y: np.abs(luma(x) - luma(y)).mean() / 255),
        ("psnr", "data range of 1", lambda x, y: -20 * np.log10(rmse(x, y))),
        ("psnr", "max - min", lambda x, y: 20 * np.log10(np.ptp(x) / rmse(x, y))),
        ("mse_wraparound", "uint8", lambda x, y: np.mean((x.astype("u1") - y.astype("u1")) ** 2)),
        ("mae_wraparound", "prediction - reference", lambda x, y: np.mean((y - x) % 256)),
        ("rmse_wraparound", "reference - prediction", lambda x, y: rmse((x - y) % 256, 0)),
        ("mse", "channels summed", lambda x, y: np.sum((x - y) ** 2) / 512**2),
        ("mse", "709", lambda x, y: rmse(color.rgb2gray(x), color.rgb2gray(y)) ** 2),
        (
            "psnr",
            "basicsr",
            lambda x, y: peer.peak_signal_noise_ratio(
                *(color.rgb2ycbcr(side / 255)[..., 0] for side in (x, y)), data_range=255
            ),
        ),
        ("sum_squared_error", "sum in place", lambda x, y: np.sum((x - y) ** 2)),
        ("root_sum_squared_error", "sum in place", lambda x, y: np.linalg.norm(x - y)),
        ("rmse_over_norm", "√N", lambda x, y: rmse(x, y) / np.linalg.norm(x)),
        ("squared_correlation", "Pearson", lambda x, y: np.corrcoef(x.ravel(), y.ravel())[0, 1] ** 2),
    ],
)
def test_the_usual_slips(photo, key, words, formula):
    value = formula(*(side.astype(float) for side in photo))
    best = im.identify(*photo, value)[0]
    assert (best.metric, best.value) == (key, pytest.approx(value, rel=1e-9))
    assert words in best.explanation


def test_slips_on_a_volume():
    x, y = im.load_pair(*DOSE)
    by_slice = np.mean([rmse(*planes) for planes in zip(x, y, strict=True)])
    assert im.identify(*DOSE, by_slice)[0].explanation == "RMSE averaged over slices"
    assert "own maximum" in im.identify(*DOSE, rmse(x / x.max(), y / y.max()))[0].explanation
    assert im.identify(*DOSE, by_slice, batch_axis=0, claimed="rmse").findings[0].code == "confirmed"
    assert "pooled" in im.identify(*DOSE, rmse(x, y), batch_axis=0)[0].explanation


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("0.212132", "rmse_over_norm"),
        ("0.801784", "nrmse_std"),
        ("69.4", "nrmse_sample_std"),
        ("0.384502", "nrmse_scaled_reference"),
        ("0.642857", "nmse_variance"),
        ("42.4264", "nrmse_euclidean"),
        ("1.497676", "rmse"),
    ],
)
def test_what_other_tools_print(text, key):
    assert im.identify(X, Y, text)[0].metric == key


@pytest.mark.parametrize("value", [0.0571, "0.0571", "0,0571", "5.71e-2", np.float32(0.0571)])
def test_spellings_of_the_value(value):
    assert im.identify(*CT, value)[0].metric == "nrmse_euclidean"


def test_a_percentage_stays_one_and_the_digits_given_count():
    assert im.identify(*CT, "5.71%")[0].value == pytest.approx(
        100 * peer.normalized_root_mse(*im.load_pair(*CT))
    )
    assert im.identify(*CT, "0.057")
    assert im.identify(*CT, "0.057000") == []


def test_one_digit_lists_every_fit_and_says_so():
    matches = im.identify(*CT, "0.06")
    assert {"nrmse_euclidean", "nrmse_mean"} <= {match.metric for match in matches}
    assert "1 significant digit" in matches.findings[1].message


def test_arbitrary_numbers_are_seldom_matched(rng):
    pair = im.load_pair(*CT)[0][::4, ::4], im.load_pair(*CT)[1][::4, ::4]
    values = 10 ** rng.uniform(-3, 2, 100)
    assert not any(im.identify(*pair, f"{value:.6g}") for value in values)
    assert sum(bool(im.identify(*pair, f"{value:.3g}")) for value in values) < 15


@pytest.mark.parametrize(
    ("value", "claimed", "code", "status", "words"),
    [
        ("0.0571", "rmse", "mix-up", 1, "NRMSE (euclidean); the RMSE is 80.3627"),
        ("80.36", "RMSE", "confirmed", 0, "80.3627"),
        ("0.0321", "nrmse", "confirmed", 0, "NRMSE (min-max)"),
        ("0.000223", "nrmse", "mix-up", 1, "the NRMSE (euclidean) is 0.057072"),
        ("0.0321", "nrmse_mean", "mix-up", 1, "NRMSE (min-max)"),
        ("58.23", "psnr", "other-convention", 0, "65535"),
        ("-123.456", "rmse", "no-match", 1, "the RMSE is 80.3627"),
    ],
)
def test_verdicts(value, claimed, code, status, words):
    run = command("identify", *CT, value, "--claimed", claimed, "--json")
    verdict = json.loads(run.stdout)["findings"][0]
    assert (verdict["code"], run.exit_code) == (code, status)
    assert words in verdict["message"]


@pytest.mark.parametrize(
    "arguments", [["many"], ["1,234"], ["1", "--claimed", "rmes"], ["1", "--claimed", "adjusted_r2"]]
)
def test_bad_usage(arguments):
    assert command("identify", *CT, *arguments).exit_code == 2


def test_degenerate_pairs():
    assert im.identify(X, X, "inf")[0].metric == "psnr"
    assert codes(im.identify(0 * X, 0 * X, 7)) == ["no-match"]
    assert im.identify(X, Y, 2.0, mask=X > 2, claimed="rmse").findings[0].code == "confirmed"


@pytest.mark.parametrize(
    ("data_range", "words"),
    [
        (4095, "4095"),
        (65535, "65535"),
        (255, "255"),
        (1, "of 1"),
        ("max", "maximum"),
        ("max-min", "max - min"),
    ],
)
def test_every_range_is_tried_where_there_is_no_default(data_range, words):
    for key in ("psnr", "ssim"):
        value = im.compare(*CT, metrics=key, data_range=data_range)[key]
        matches = im.identify(*CT, f"{value:.8g}", claimed=key)
        assert (matches[0].metric, codes(matches)[0]) == (key, "other-convention")
        assert words in matches.verdict


def test_both_scales_are_tried_where_the_scale_is_not_known(rng):
    x, y = rng.integers(0, 255, (9, 9), np.uint8), rng.uniform(-1, 1, (9, 9))
    for divisor in (1, 255):
        assert im.identify(x, y, f"{np.mean(abs(x / divisor - y)):.7g}")[0].metric == "mae"
