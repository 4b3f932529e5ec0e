import re

import numpy as np
import pytest
from scipy import ndimage
from skimage import data

import imgmetrics as im
from tests.compare import planted
from tests.helpers import CT, DOSE, PHOTO, codes, message

CAUSES = {
    "outliers",
    "heavy-outliers",
    "gain",
    "heteroscedastic",
    "nonlinear",
    "shift",
    "flipped",
    "channel-order",
    "blur",
    "sharpened",
    "local-change",
}


@pytest.fixture(params=["photograph", "volume", "dose"], scope="module")
def truth(request):
    photograph = data.astronaut()[:256, 100:356].astype(float)
    if request.param == "volume":
        return np.stack(
            [ndimage.rotate(photograph[::2, ::2, 1], angle, reshape=False) for angle in range(0, 48, 2)]
        )
    return photograph if request.param == "photograph" else im.load(DOSE[0]).to_float()[4:, 9:, :55]


@pytest.fixture
def noise(truth, rng):
    return rng.normal(0, truth.std() / 50, truth.shape)


def causes(result):
    return CAUSES.intersection(codes(result))


def remaining(result, code):
    return float(re.search(r"the RMSE would be (\S+),", message(result, code))[1])


def spatial(truth, *values):
    return (*values[:2], 0) if truth.shape[-1] == 3 else values


def test_healthy_errors_raise_nothing(truth, noise):
    for prediction in (truth, truth.astype("f4"), truth + noise, truth + 20 * noise):
        assert set(codes(im.compare(truth, prediction, diagnose=True))) <= {"range-needed"}


def test_two_noisy_takes_are_not_blur(truth, noise, rng):
    assert causes(im.compare(truth + 5 * noise, truth + 5 * rng.permuted(noise), diagnose=True)) == set()


def test_blur_and_sharpening(truth, noise):
    blurred = ndimage.gaussian_filter(truth, spatial(truth, 1, 1, 1))
    for code, prediction in (("blur", blurred), ("sharpened", 2 * truth - blurred)):
        result = im.compare(truth, prediction + noise, diagnose=True)
        assert (causes(result), codes(result)[0]) == ({code}, code)
        assert remaining(result, code) == pytest.approx(noise.std(), abs=result["rmse"] / 8)


@pytest.mark.parametrize("sigma", [0.7, 1, 2, 4])
def test_a_blurred_or_sharpened_ct_is_no_curve_and_no_gain(sigma):
    for x in (im.load(path).to_float() for path in CT):
        blurred = ndimage.gaussian_filter(x, sigma)
        assert causes(im.compare(x, blurred, diagnose=True)) == {"blur"}
        assert causes(im.compare(x, 2 * x - blurred, diagnose=True)) == {"sharpened"}


def test_a_noisy_gain_and_a_colour_cast_are_not_called_a_bias(rng):
    x = data.chelsea()
    for gains, words in (
        (0.9, r"0\.(9|89)\d* × reference"),
        ((1.08, 1, 0.9), r"1\.0[78]\d* × reference.* in channel 0"),
    ):
        y = np.uint8(np.rint(np.multiply(gains, x) + rng.normal(0, 6, x.shape)).clip(0, 255))
        result = im.compare(x, y, diagnose=True)
        assert codes(result) == ["gain"]
        assert re.search(words, message(result, "gain"))


def test_a_local_change_is_placed_and_the_larger_cause_leads(truth, noise):
    for size, first in ((8, "local-change"), (0.2, "bias")):
        prediction = truth + noise + truth.std() / 20
        prediction[10:16, 20:30, :9] += size * truth.std()
        result = im.compare(truth, prediction, diagnose=True)
        assert codes(result)[0] == first
        assert first != "local-change" or "[10:16, 20:30, " in message(result, first)


def test_planted_causes_are_named_first_and_others_seldom():
    scores = planted.scores_of(planted.trials(seed=100, rounds=4))
    assert scores[("first",)] >= 0.95 * scores[("pairs",)]
    assert scores[("wrong",)] < 0.02 * scores[("pairs",)]


def test_set5s_bicubic_pairs_are_blurred(shared_data):
    references = sorted(shared_data.glob("reconstruction/set5/*/hr/*.png"))
    results = [
        im.compare(path, path.parent.parent / "bicubic" / path.name, diagnose=True) for path in references
    ]
    assert [codes(result) for result in results] == [["blur"]] * 15
    assert max(result["rmse_mae_ratio"] for result in results) > 1.5


def test_the_sample_reconstructions_have_no_fault_but_blur():
    assert codes(im.compare(*PHOTO, diagnose=True)) == ["blur"]
    assert codes(im.compare(*CT, diagnose=True)) == ["blur", "range-needed"]


@pytest.mark.parametrize("count", [5, 20, 200, 2000])
def test_few_random_samples_seldom_raise_anything(rng, count):
    references = rng.normal(10, 3, (100, count))
    results = [im.compare(x, x + rng.normal(0, 1, count), metrics="rmse", diagnose=True) for x in references]
    assert sum(bool(set(codes(result)) - {"outliers", "worse-than-mean"}) for result in results) <= 3


def test_twelve_bits_against_sixteen_are_told_how_to_share_a_scale(rng):
    x = rng.integers(0, 65536, (20, 21), np.uint16)
    y = x >> 4
    (finding,) = (each for each in im.compare(x, y).findings if each.code == "scale-mismatch")
    assert "12 bits against 16" in finding.message
    assert [each.name for each in finding.options] == ["prediction_range", "data_range"]
    expected = np.abs(x - y / 4095 * 65535).mean()
    assert im.mae(x, y, prediction_range=4095, data_range=65535) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(("factor", "hint"), [(1 / 255, "0 to 255"), (65535, "16 bits"), (100, "cGy")])
def test_scale_mismatch(truth, noise, factor, hint):
    result = im.compare(truth, factor * (truth + noise))
    assert hint in message(result, "scale-mismatch")
    assert remaining(result, "scale-mismatch") == pytest.approx(noise.std(), rel=0.01)
    assert "scale-mismatch" not in codes(im.compare(truth, noise)) + codes(im.compare(truth, 2 * truth))


def test_bias_and_worse_than_mean(truth, noise):
    result = im.compare(truth, truth + noise + truth.std() / 10)
    assert remaining(result, "bias") == pytest.approx(noise.std(), rel=1e-3)
    assert "worse-than-mean" not in codes(result) + codes(im.compare(truth, 0 * truth + truth.mean()))
    assert remaining(im.compare(truth, -truth), "worse-than-mean") == pytest.approx(truth.std(), rel=1e-3)


def test_denominators_of_one_and_dark_references(truth, noise):
    def found(x, y, **options):
        return {"nrmse-equals-rmse", "low-signal"}.intersection(codes(im.compare(x, y, **options)))

    x, y = ((side - truth.min()) / np.ptp(truth) for side in (truth, truth + noise))
    assert found(x, y) == {"nrmse-equals-rmse"}
    assert (
        found(x / 40, y / 40, data_range=1)
        == found((8 * x).astype("u1"), (8 * y).astype("u1"))
        == {"low-signal"}
    )
    assert found(x / 2, y / 2) == found(x * 1e-5, y * 1e-5) == found(x, y, metrics="psnr") == set()


@pytest.mark.parametrize(("share", "code"), [(0.45, "outliers"), (0.9, "heavy-outliers")])
def test_outliers(truth, noise, share, code):
    prediction = truth + noise
    prediction[5, 6, 2] += np.sqrt(np.sum(noise**2) * share / (1 - share))
    result = im.compare(truth, prediction, diagnose=True)
    assert causes(result) == {code}
    assert "[5, 6, 2]" in message(result, code)
    rest = np.sort(np.abs(prediction - truth), axis=None)[: -(truth.size // 1000)]
    assert remaining(result, code) == pytest.approx(np.sqrt(np.mean(rest**2)), rel=1e-3)
    assert causes(im.compare(truth, prediction)) == set()


def test_gain(truth, noise):
    prediction = 1.1 * truth - 2 + noise
    result = im.compare(truth, prediction, diagnose=True)
    fitted = np.polyval(np.polyfit(prediction.ravel(), truth.ravel(), 1), prediction)
    assert causes(result) == {"gain"}
    assert "1.1 × reference - 2" in message(result, "gain")
    assert remaining(result, "gain") == pytest.approx((fitted - truth).std(), rel=1e-3)


def test_nonlinear(truth, noise):
    curved = truth.max() * (truth.clip(0) / truth.max()) ** 0.7
    result = im.compare(truth, curved + noise / 10, diagnose=True)
    assert causes(result) - {"gain"} == {"nonlinear"}
    assert remaining(result, "nonlinear") < result["rmse"] / 10


def test_heteroscedastic(truth, noise):
    assert causes(im.compare(truth, truth + noise * (0.1 + truth / truth.max()), diagnose=True)) == {
        "heteroscedastic"
    }


def test_causes_are_not_invented():
    x = data.camera()
    hot = x.copy()
    hot[100, 200] = 255
    pairs = (x, hot), (x, 255 - x), (x, np.roll(x, 120, 1)), (0.99 * x, np.round(0.99 * x))
    assert [causes(im.compare(*pair, diagnose=True)) for pair in pairs] == [
        {"heavy-outliers"},
        {"gain"},
        set(),
        set(),
    ]


def test_whole_shifts(truth, noise):
    result = im.compare(truth, np.roll(truth, (2, -3), (0, 1)) + noise, diagnose=True)
    assert "(+2, -3" in message(result, "shift")
    assert remaining(result, "shift") == pytest.approx(noise.std(), rel=0.02)


def test_half_a_sample(truth):
    result = im.compare(truth, ndimage.shift(truth, (0, 0.5, 0), mode="nearest"), diagnose=True)
    assert re.search(r"\(0, \+0\.[456]", message(result, "shift"))


@pytest.mark.parametrize("turn", ["flip", "transpose", "rotate"])
def test_flips(truth, noise, turn):
    plane = (0, 1) if truth.shape[-1] == 3 else (1, 2)
    turned = {
        "flip": np.flip(truth, plane[1]),
        "transpose": truth.swapaxes(*plane),
        "rotate": np.rot90(truth, 1, plane),
    }
    result = im.compare(truth, turned[turn] + noise, diagnose=True)
    assert causes(result) == {"flipped"}
    assert remaining(result, "flipped") == pytest.approx(noise.std(), rel=0.01)


@pytest.mark.parametrize("options", [{}, {"crop": 3}, {"scale": "unit"}, {"mask": np.tri(512, dtype=bool)}])
def test_channel_order_and_flips_under_options(options):
    x = data.astronaut()
    assert "[2, 1, 0]" in message(im.compare(x, x[..., ::-1], diagnose=True, **options), "channel-order")
    assert remaining(im.compare(x, x[::-1], diagnose=True, **options), "flipped") == 0


@pytest.mark.parametrize("sigma", [0.5, 1])
def test_a_slight_blur_of_a_smooth_dose_is_named(sigma):
    dose = ndimage.gaussian_filter(np.pad(np.full((13, 23, 19), 60.0), 10), 2.5)
    assert codes(im.compare(dose, ndimage.gaussian_filter(dose, sigma), metrics="rmse", diagnose=True)) == [
        "blur"
    ]


@pytest.mark.parametrize("seed", range(10))
def test_moving_an_artefact_out_of_the_mask_is_no_cause(seed):
    reference = data.moon()[:200, :200]
    top, left = np.random.default_rng(seed).integers(0, 136, 2)
    mask, prediction = np.zeros(reference.shape, bool), reference.copy()
    mask[top : top + 64, left : left + 64] = True
    prediction[top + 5 : top + 25, left + 5 : left + 25] = 255
    found = im.compare(reference, prediction, mask=mask, diagnose=True).findings
    assert {each.code for each in found}.isdisjoint({"flipped", "shift"})


def test_a_flip_is_named_in_a_test_that_has_a_mask():
    reference, mask = data.camera(), np.zeros((512, 512), bool)
    mask[50:250, 100:300] = True
    with pytest.raises(AssertionError, match=r"left to right \(axis 1\), the RMSE would be 0,"):
        im.testing.assert_images_close(reference, reference[:, ::-1], mask=mask)
