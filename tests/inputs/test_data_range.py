import numpy as np
import pytest
from scipy import ndimage
from skimage import data
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

import imgmetrics as im
from tests.helpers import CT, DOSE, PHOTO, command, message, precisely

CAMERA = data.camera()
WITHOUT_RANGE = {"mse", "rmse", "nrmse_euclidean", "nrmse_min_max", "nrmse_mean"}


def suggested(error, name="data_range"):
    return [option.value for option in error.options if option.name == name]


@pytest.mark.parametrize(
    ("dtype", "low", "high", "expected"),
    [
        ("u1", 100, 145, 255),
        ("u1", 0, 0, 255),
        ("?", 0, 1, 1),
        ("u2", 9, 32768, 65535),
        ("f8", -0.1, 1.1, 1),
        ("f4", -0.1, 1.1, 1),
        ("f4", 0, 0.1, 1),
        ("f8", 0.5, 0.5, 1),
    ],
)
def test_the_default_is_the_full_scale_of_the_type(dtype, low, high, expected):
    reference, prediction = np.array([low, high], dtype), np.ones(2, dtype)
    result = im.compare(reference, prediction)
    assert result.conventions["data_range"] == expected
    assert im.psnr(reference, prediction) == precisely(10 * np.log10(expected**2 / result["mse"]))


@pytest.mark.parametrize(
    ("dtype", "low", "high", "likely"),
    [
        ("u2", 95, 4095, 4095),
        ("u2", 0, 32767, 65535),
        ("u2", 1000, 1000, 4095),
        ("i2", -1000, 3000, (-1024, 3071)),
        ("i8", 0, 255, 255),
        ("f8", 0, 0.099, 1),
        ("f8", 0, 1.11, 1),
        ("f8", -0.11, 1, 1),
        ("f8", -9999, 1, 1),
        ("f8", -1, 1, (-1, 1)),
        ("f4", 5, 255, 255),
        ("f8", 0, 70, "max"),
    ],
)
def test_anything_else_is_refused_with_its_values_and_likely_options(dtype, low, high, likely):
    reference, prediction = np.array([low, high], dtype), np.ones(2, dtype)
    for ask in (
        lambda: im.psnr(reference, prediction),
        lambda: im.compare(reference, prediction, metrics="rmse,psnr"),
        lambda: im.compare(reference, prediction, limits="psnr>=30"),
        lambda: im.compare(reference, prediction)["psnr"],
        lambda: im.compare(reference, prediction).metrics["ssim"],
        lambda: im.evaluate([reference], [prediction], metrics="psnr"),
        lambda: im.evaluate([reference], [prediction], limits="mean psnr>=30"),
        lambda: im.evaluate([reference], [prediction]).mean["psnr"],
        lambda: im.Accumulator("psnr").update(reference, prediction),
        lambda: im.testing.assert_images_close(reference, prediction, limits="psnr>=30"),
    ):
        with pytest.raises(im.InputError, match=f"from {low} to {high}") as refusal:
            ask()
        assert likely in suggested(refusal.value)
    for value in suggested(refusal.value):
        assert value is ... or np.isfinite(im.psnr(reference, prediction, data_range=value))


@pytest.mark.parametrize("pair", [CT, DOSE])
def test_errors_never_need_a_range(pair):
    result, evaluation = im.compare(*pair), im.evaluate([pair[0]], {"a": [pair[1]], "b": [pair[0]]})
    assert WITHOUT_RANGE <= result.metrics.keys() - {"psnr"} == result.metrics.keys()
    assert "Left out: PSNR." in message(result, "range-needed")
    assert "Left out: PSNR and SSIM." in message(evaluation, "range-needed")
    assert (evaluation.headline[0], list(evaluation.models)) == ("rmse", ["b", "a"])
    assert set(evaluation.headline) >= WITHOUT_RANGE
    with pytest.raises(KeyError):
        result["psnr"]


def test_the_command_spells_its_advice_as_it_is_typed(here):
    np.save("a.npy", CAMERA / 127.5 - 1)
    np.save("b.npy", CAMERA / 127.5 - 0.98)
    refused = command("compare", "a.npy", "b.npy", "--metrics", "psnr")
    assert (refused.exit_code, "data_range" in refused.output) == (2, False)
    assert "--data-range=-1,1 for" in refused.output
    assert "--data-range max-min" in " ".join(command("compare", "a.npy", "b.npy").output.split())
    for typed in (["--data-range=-1,1"], ["--data-range", "-1,1"], ["--data-range", "(-1.0; 1,0)"]):
        assert "40 dB" in command("compare", "a.npy", "b.npy", "--metrics", "psnr", *typed).output


def test_a_part_of_a_picture_never_gets_a_range_of_its_own():
    sky, signed = CAMERA[:60, :100].astype(np.float32), CAMERA / 127.5 - 1
    attenuation = CAMERA / 25500
    for x, y, data_range, expected in (
        (sky, sky + 2, 255, 42.11),
        (signed, signed + 0.02, (-1, 1), 40),
        (signed[300:400, :100], signed[300:400, :100] + 0.02, (-1, 1), 40),
        (attenuation, ndimage.gaussian_filter(attenuation, 2), "max-min", 25.91),
    ):
        for metric in (im.psnr, im.ssim):
            with pytest.raises(im.InputError, match="data_range"):
                metric(x, y)
        assert im.psnr(x, y, data_range=data_range) == pytest.approx(expected, abs=0.005)


def test_neither_a_mask_nor_a_crop_nor_the_prediction_changes_the_range(rng):
    reference = [0.0, 58.0, 60.0]
    for prediction, options in (
        ([0, 59, 900.0], {"mask": [False, True, True]}),
        ([np.nan, 59, 61], {"nan": "omit"}),
        (np.ma.masked_equal([0, 59, 61.0], 0), {}),
    ):
        assert (
            im.compare(reference, prediction, data_range="max-min", **options).conventions["data_range"] == 60
        )
    x = np.pad(rng.random((20, 20)), 2, constant_values=-9999)
    for options in ({"mask": x >= 0}, {"crop": 2}):
        with pytest.raises(im.InputError, match="-9999 stands for no data"):
            im.psnr(x, x + 0.01, **options)
    x[x < 0] = np.nan
    assert im.psnr(x, x + 0.01) == precisely(40)


@pytest.mark.parametrize("preset", ["basicsr", "super-resolution", "wang"])
def test_black_and_white_make_a_signed_picture_score_as_its_plain_form(preset):
    x, y = (side[:200, :200] / 255 for side in im.load_pair(*PHOTO))
    with pytest.raises(im.InputError) as refusal:
        im.psnr(2 * x - 1, 2 * y - 1, preset=preset)
    assert (-1, 1) in suggested(refusal.value)
    options = {"preset": preset, "metrics": "psnr,ssim,ms_ssim,gmsd,haarpsi,vifp,rmse"}
    plain, signed = (
        im.compare(x, y, **options),
        im.compare(2 * x - 1, 2 * y - 1, data_range=(-1, 1), **options),
    )
    assert signed.metrics == pytest.approx(plain.metrics | {"rmse": 2 * plain["rmse"]}, abs=1e-6)


def test_a_dark_image_follows_its_data_set(rng):
    x = (rng.random((3, 12, 13)) * np.reshape([900, 65000, 40000], (3, 1, 1))).astype(np.uint16)
    expected = precisely([peak_signal_noise_ratio(each, each + 3, data_range=65535) for each in x])
    assert [values["psnr"] for values in im.compare(x, x + 3, batch_axis=0).per_image] == expected
    for evaluation in (im.evaluate(x, x + 3), im.evaluate(list(x), list(x + 3), metrics="psnr")):
        assert [values["psnr"] for values in evaluation.images.values()] == expected
        assert evaluation.conventions["data_range"] == 65535
    mixed = im.evaluate([x[1], CAMERA], [x[1] + 3, CAMERA // 2])
    assert "different types" in message(mixed, "range-needed")


def test_an_accumulator_settles_its_range_at_the_first_update():
    bright, dark, wide = (np.linspace(0, top, 9) for top in (1, 0.01, 255))
    scores = im.Accumulator("psnr")
    with pytest.raises(im.InputError, match="data_range"):
        scores.update(dark, dark + 0.1)
    scores.update(bright, bright + 0.1)
    scores.update(dark, dark + 0.1)
    with pytest.raises(im.InputError, match="contradict"):
        scores.update(wide, wide + 0.1)
    assert (len(scores), scores.result()["psnr"]) == (2, precisely(20))
    first, second = im.Accumulator(), im.Accumulator()
    first.update(dark, dark + 0.1)
    first.update(bright, bright + 0.1)
    assert ("psnr" in first.result().mean, len(first)) == (False, 2)
    second.update(bright, bright + 0.1)
    for one, other in ((first, second), (second, first)):
        with pytest.raises(im.InputError, match="settled"):
            one.merge(other)


@pytest.mark.parametrize(
    "options",
    [
        {"data_range": "max-min"},
        {"data_range": "max"},
        {"data_range": "max-min", "quantize": True},
        {"preset": "care"},
    ],
)
def test_each_channel_is_measured_as_if_alone(rng, options):
    x = (0.1 + rng.random((2, 30, 31))) * np.reshape([3000, 150], (2, 1, 1))
    y = 1.1 * x + rng.normal(0, 9, x.shape)
    options = {"metrics": "psnr,ssim", **options}
    parts = im.compare(x, y, axes="CYX", per_channel=True, **options).per_channel
    assert list(parts.values()) == [
        precisely(im.compare(*pair, **options).metrics) for pair in zip(x, y, strict=True)
    ]


@pytest.mark.parametrize(
    ("dtype", "high", "white"),
    [
        ("u1", 9, 255),
        ("u2", 9, 65535),
        ("f4", 0.5, 1),
        ("f8", 200, 255),
        ("f8", 9, None),
        ("f8", 4000, None),
        ("i8", 200, None),
    ],
)
def test_white_is_known_or_refused(dtype, high, white):
    x = np.array([0, high], dtype)
    if white is None:
        with pytest.raises(im.InputError, match="white is not known"):
            im.compare(x, x, data_range="white")
    else:
        assert im.compare(x, x, data_range="white").conventions["data_range"] == white


def test_a_known_scale_is_the_range():
    x, y = im.load(CT[0]).pixels, im.load(CT[1]).pixels
    assert im.psnr(x, y, scale="unit") == precisely(peak_signal_noise_ratio(x, y, data_range=65535))
    assert im.psnr(x, y, scale="reference-max") == precisely(
        peak_signal_noise_ratio(x, y, data_range=int(x.max()))
    )


def test_clip_and_quantize_score_as_a_saved_file_would(rng):
    x = rng.random((30, 31, 3))
    y = x + rng.normal(0, 0.2, x.shape)
    saved = [np.rint(255 * side.clip(0, 1)).astype(np.uint8) for side in (x, y)]
    assert im.mse(x, y, clip=True) == precisely(np.mean((x - y.clip(0, 1)) ** 2))
    assert im.ssim(x, y, quantize=True) == pytest.approx(
        structural_similarity(*saved, channel_axis=-1), abs=1e-6
    )
    assert im.psnr(2 * x - 1, 2 * y - 1, data_range=(-1, 1), quantize=True) == precisely(
        peak_signal_noise_ratio(*saved)
    )
    assert im.psnr(saved[0], y, scale="unit", quantize=True, preset="super-resolution") == precisely(
        im.psnr(*saved, preset="super-resolution")
    )
    assert np.array_equal(im.load_pair(x, y, clip=True)[1], y.clip(0, 1))
    assert "rounded to its 255 steps" in repr(im.compare(x, y, quantize=True))
    im.testing.assert_images_close(y, y.clip(0, 1), clip=True, data_range=(0, 1))
    assert im.gamma(x, x + 9 * (x > 0.5), spacing=1, clip=True, data_range=(0, 0.5)).pass_rate == 100
    assert im.dvh(y, x > 0, clip=True, data_range=(0, 1)).metric("max") == 1


def test_clipping_hides_no_fault_and_guesses_no_black():
    x = np.linspace(-1, 1, 9)
    with pytest.raises(im.InputError, match="both ends"):
        im.mse(x, x, clip=True, data_range=2)
    with pytest.raises(im.InputError, match="data_range"):
        im.mse(x, x, clip=True)
    with pytest.raises(im.InputError, match="infinity"):
        im.mse(x, np.where(x > 0, np.inf, x), clip=True, data_range=(-1, 1))


@pytest.mark.parametrize(
    "data_range", [0, -1, np.nan, np.inf, "255", True, (1, 1), (255, 0), (0, 1, 2), (0, "1")]
)
def test_an_impossible_range_is_refused(data_range):
    with pytest.raises(im.InputError, match="data_range"):
        im.psnr([1.0], [2.0], data_range=data_range)
