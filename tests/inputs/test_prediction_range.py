"""`prediction_range` maps a prediction onto the reference's data range, by every route."""

import itertools
import json
from fractions import Fraction

import numpy as np
import pytest
from skimage import metrics as peer

import imgmetrics as im
from tests.helpers import command, precisely

RAMP = np.arange(4096, dtype="u2").reshape(64, 64)
OUTPUT = (RAMP + 40) / 4095
TWELVE_BITS = {"data_range": 4095, "prediction_range": 1}


def test_twelve_bits_against_a_networks_output_by_every_route(here):
    scores = im.Accumulator("psnr", **TWELVE_BITS)
    scores.update(RAMP, OUTPUT)
    np.save("x.npy", RAMP)
    np.save("y.npy", OUTPUT)
    typed = "x.npy", "y.npy", "--data-range", 4095, "--prediction-range", 1, "--json"
    found = [
        im.psnr(RAMP, OUTPUT, **TWELVE_BITS),
        im.psnr(RAMP[None], OUTPUT[None], batch_axis=0, **TWELVE_BITS),
        im.compare(RAMP, OUTPUT, cross_check=True, **TWELVE_BITS)["psnr"],
        im.evaluate([RAMP], [OUTPUT], **TWELVE_BITS)["psnr"],
        im.compare_dose(RAMP, OUTPUT, spacing=1, **TWELVE_BITS)["psnr"],
        scores.result()["psnr"],
        json.loads(command("compare", *typed).stdout)["metrics"]["psnr"],
        json.loads(command("dose", *typed, "--spacing", 1).stdout)["metrics"]["psnr"],
    ]
    assert found == precisely([20 * np.log10(4095 / 40)] * len(found))
    assert "PSNR" in im.identify(RAMP, OUTPUT, "40.204", **TWELVE_BITS).verdict
    assert [command("check", *typed, "--atol", atol).exit_code for atol in (40.001, 39.999)] == [0, 1]
    im.testing.assert_images_close(RAMP, OUTPUT, limits="psnr>=40.2", **TWELVE_BITS)
    assert "Prediction range  0 to 1" in repr(im.compare(RAMP, OUTPUT, **TWELVE_BITS))


@pytest.mark.parametrize("seed", range(12))
def test_a_picture_scores_the_same_on_any_scale(seed):
    rng = np.random.default_rng(seed)
    x, y = rng.random((2, 14, 15, 3))
    (low, high), (black, white) = np.sort(rng.uniform(-500, 500, (2, 2)))
    pair = low + (high - low) * x, black + (white - black) * y
    options = {"data_range": (low, high), "prediction_range": (black, white)}
    assert im.psnr(*pair, **options) == precisely(peer.peak_signal_noise_ratio(x, y, data_range=1))
    assert im.ssim(*pair, **options) == pytest.approx(
        peer.structural_similarity(x, y, data_range=1, channel_axis=-1), abs=1e-6
    )
    for more in ({"channels": "y"}, {"quantize": True}):
        assert im.psnr(*pair, **options, **more) == precisely(im.psnr(x, y, **more))


def test_each_image_has_its_own_measured_range(rng):
    x = rng.uniform(2, 3, (3, 8, 9)) * np.reshape([1, 10, 100], (3, 1, 1))
    low, width = x.min((1, 2), keepdims=True), np.ptp(x, (1, 2), keepdims=True)
    options = {"batch_axis": 0, "data_range": "max-min", "prediction_range": 1}
    assert im.psnr(x, (x - low) / width + 0.01, **options) == precisely(40)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"scale": "unit", "data_range": 4095}, "far too good"),
        ({"scale": "reference-max", "data_range": 255}, "far too good"),
        ({"prediction_range": 1}, "data_range=4095"),
        ({"prediction_range": 1, "scale": "own-max"}, "Leave out one"),
        ({"prediction_range": (1, 0), "data_range": 4095}, "both ends"),
        ({"prediction_range": "max"}, "one positive number"),
    ],
    ids=str,
)
def test_options_that_contradict_each_other_are_refused(options, words):
    with pytest.raises(im.InputError, match=words):
        im.psnr(RAMP, OUTPUT, **options)


def test_a_width_does_not_say_where_black_is():
    signed = np.linspace(-1, 1, 9)
    with pytest.raises(im.InputError, match=r"data_range=\(-1\.0, 1\.0\)"):
        im.psnr(signed, (signed + 1) / 2, data_range=2, prediction_range=1)


def test_no_option_that_would_only_silence_the_refusal_is_suggested():
    with pytest.raises(im.InputError) as refusal:
        im.psnr(RAMP, OUTPUT)
    assert [each for each in refusal.value.options if each.name != "data_range"] == [("prediction_range", 1)]


@pytest.mark.parametrize(
    "white", [np.array(4095), np.array([4095.0]), np.float32(4095), (np.array(0), np.array([4095]))], ids=repr
)
def test_a_range_may_be_an_array_of_one_number(white):
    assert im.psnr(RAMP, RAMP + 40.0, data_range=white) == precisely(20 * np.log10(4095 / 40))


@pytest.mark.parametrize("preset", ["fastmri", "skimage"])
def test_the_rule_of_a_preset_does_not_stretch_the_prediction(rng, preset):
    x = rng.integers(0, 150, (9, 9), np.uint8)
    peak = x.max() if preset == "fastmri" else 255
    found = im.psnr(x, (x + 1) / 127.5 - 1, preset=preset, prediction_range=(-1, 1))
    assert found == pytest.approx(20 * np.log10(float(peak)))
    with pytest.raises(im.InputError, match="replace the preset") as refusal:
        im.psnr(x.astype("u2") * 9, x / 455, preset=preset, prediction_range=1)
    offered = [each.value for each in refusal.value.options if each.value is not ...]
    assert offered == (["max"] if preset == "fastmri" else [])  # the preset's own rule, and no number


def test_bytes_of_another_model_are_not_taken_for_the_range(rng):
    x = rng.integers(0, 256, (9, 9), np.uint8)
    with pytest.raises(im.InputError, match="every prediction"):
        im.evaluate([x], {"a": [x / 127.5 - 1], "b": [x]}, prediction_range=(-1, 1))


def test_one_declared_unit_is_one_scale(rng):
    x = rng.integers(1, 65535, (9, 9), np.uint16)
    sides = (im.Image(side).replace(unit="BQML") for side in (x, x / 65535))
    assert im.mae(*sides) == pytest.approx(np.mean(x - x / 65535))


def test_the_maxima_of_a_batch_of_two_are_not_black_and_white(rng):
    x = rng.random((2, 9, 9)) * [[[100]], [[300]]]
    with pytest.raises(im.InputError, match="one range for each image"):
        im.psnr(x, x + 1, data_range=x.max((1, 2)), batch_axis=0)


def test_a_width_that_is_the_references_own_span_needs_its_ends():
    x = np.linspace(1000, 3500, 81).reshape(9, 9)
    with pytest.raises(im.InputError, match="may not start at 0") as refusal:
        im.mae(x, (x - 1000) / 2500, data_range=2500, prediction_range=1)
    assert im.mae(x, (x - 1000) / 2500, prediction_range=1, **dict(refusal.value.options)) < 1e-9


SCALES = (0, 1), (-1, 1), (0, 255), (0, 4095)


@pytest.mark.parametrize("options", [{}, {"clip": True}, {"channels": "y"}], ids=str)
@pytest.mark.parametrize(("given", "other"), list(itertools.permutations(SCALES, 2)), ids=str)
def test_floats_of_another_model_are_not_taken_for_the_range(rng, given, other, options):
    x = rng.integers(0, 256, (16, 17, 3), np.uint8)
    y = x / 255 + rng.normal(0, 0.05, x.shape)
    models = {name: [low + (high - low) * y] for name, (low, high) in (("a", given), ("b", other))}
    with pytest.raises(im.InputError, match="every prediction"):
        im.evaluate([x], models, prediction_range=given, **options)


@pytest.mark.parametrize(("black", "white"), SCALES)
def test_a_bad_model_is_scored(rng, black, white):
    x = rng.random((32, 33))
    noise = rng.normal(size=x.shape)
    outputs = {
        "noisy": x + 3 * noise,
        "diverged": 1e4 * noise,
        "untrained": noise / 500,
        "blank": 0 * x,
        "inverted": 1 - x,
        "dim": x / 2,
        "harsh": 2 * x,
        "washed out": x / 2 + 0.25,
        "shifted": x + 0.5,
        "hot pixel": np.where(x == x.max(), 255, x),
    }
    models = {name: [black + (white - black) * y] for name, y in outputs.items()}
    found = im.evaluate([x], models, metrics="mse", prediction_range=(black, white))
    for name, y in outputs.items():
        assert found.models[name].mean["mse"] == precisely(np.mean((x - y) ** 2)), name


def test_a_crop_does_not_change_what_the_predictions_white_stands_for(rng):
    scan = 360 * rng.random((20, 20))
    scan[0, 0] = 900
    options = {"prediction_range": 1, "crop": 4}
    with pytest.raises(im.InputError, match="is 900, but"):
        im.rmse(scan, scan / 900, data_range="max", **options)
    assert im.rmse(scan, scan / 900, data_range=900, **options) == pytest.approx(0, abs=1e-12)


def test_a_scan_without_a_bit_depth_is_offered_its_own_maximum(rng):
    activity = 9000 * rng.random((8, 8))
    pair = activity, activity / activity.max()
    with pytest.raises(im.InputError) as refusal:
        im.rmse(*pair, prediction_range=1)
    assert ("data_range", "max") in refusal.value.options
    assert im.rmse(*pair, prediction_range=1, data_range="max") == pytest.approx(0, abs=1e-11)


def test_a_prediction_of_a_window_is_checked_against_that_window(rng):
    ct = np.where(rng.random((32, 32)) < 0.3, -900, rng.normal(40, 30, (32, 32)))
    window = (ct.clip(-160, 240) + 160) / 400
    output = 0.98 * window + 0.01
    found = im.psnr(ct, 2 * output - 1, data_range=(-160, 240), clip=True, prediction_range=(-1, 1))
    assert found == pytest.approx(-10 * np.log10(np.mean((output - window) ** 2)))


def test_advice_under_a_rule_says_when_it_holds(rng):
    scan = rng.integers(0, 2800, (8, 8), np.uint16)
    with pytest.raises(im.InputError, match="which is each reference's own"):
        im.psnr(scan, scan / 4095, data_range="max")


def test_a_dim_prediction_is_not_told_to_make_up_for_a_wide_range(rng):
    scan = rng.integers(0, 880, (16, 16), np.uint16)
    found = im.compare(scan, scan / 879, prediction_range=1, data_range=65535)
    assert "scale-mismatch" in [each.code for each in found.findings]


@pytest.mark.parametrize(("low", "high", "offered", "absent"), [(0, 1.26, 1, 255), (-16, 6369, "max", 1)])
def test_the_ranges_on_offer_fit_the_reference(low, high, offered, absent):
    reference = np.linspace(low, high, 64).reshape(8, 8)
    with pytest.raises(im.InputError) as refusal:
        im.psnr(reference, reference / high, prediction_range=1)
    values = [each.value for each in refusal.value.options]
    assert (offered in values, absent in values) == (True, False)


def test_another_scale_is_seen_through_a_transparent_reference(rng):
    render = rng.random((24, 24, 4))
    flat = render[..., :3] * render[..., 3:] + 1 - render[..., 3:]
    with pytest.raises(im.InputError, match="-1 to 1"):
        im.psnr(render, 2 * flat - 1, background="white", prediction_range=1)


def test_an_update_of_12_bits_does_not_take_the_scale_of_an_earlier_one_of_16(rng):
    output, scores = rng.random((8, 8)), im.Accumulator("psnr")
    scores.update(np.uint16(65535 * output), output, data_range=65535)
    with pytest.raises(im.InputError, match="prediction_range"):
        scores.update(np.uint16(4095 * output), output, data_range=4095)


@pytest.mark.parametrize(("ends", "dtype", "given"), [((0, 4.1), float, 1), ((-1024, 3071), np.int16, 255)])
def test_a_prediction_that_is_already_on_the_references_scale_is_not_mapped(rng, ends, dtype, given):
    reference = rng.uniform(ends[0], ends[0] + 0.3 * (ends[1] - ends[0]), (16, 16))
    prediction = (reference + rng.normal(0, 0.002 * (ends[1] - ends[0]), (16, 16))).astype(dtype)
    with pytest.raises(im.InputError, match="leave the option out"):
        im.psnr(reference, prediction, data_range=ends, prediction_range=given)


@pytest.mark.parametrize(("ends", "peak"), [((-1024, 3071), 1000), ((0, 65535), 4095)])
def test_bytes_are_offered_no_scale_that_they_cannot_hold(rng, ends, peak):
    picture = rng.random((16, 16))
    shown, reference = np.uint8(255 * picture), np.int16(peak * picture)
    mapped = ends[0] + shown / 255 * (ends[1] - ends[0])
    found = im.mse(reference, shown, data_range=ends, prediction_range=255)
    assert found == pytest.approx(np.mean((mapped - reference) ** 2))


@pytest.mark.parametrize("given", [(-1, 1), 1, 255])
def test_the_networks_range_is_not_taken_for_the_references(rng, given):
    picture = rng.random((8, 8))
    picture[0, 0] = 0
    with pytest.raises(im.InputError, match="in the reference's units"):
        im.psnr(np.uint16(4095 * picture), 2 * picture - 1, data_range=given, prediction_range=(-1, 1))


def test_bytes_are_not_taken_for_a_ct_that_declares_no_unit(rng):
    shown = rng.integers(0, 256, (32, 32), np.uint8)
    ct = np.int16(shown) * 16 - 1024
    with pytest.raises(im.InputError, match="cannot hold"):
        im.rmse(ct, shown)
    assert im.rmse(ct, shown, data_range=(-1024, 3056), prediction_range=255) == 0


@pytest.mark.parametrize("ends", [(-160, 240), (-1000, 1000)])
def test_a_ct_that_fills_a_window_is_offered_that_window_first(ends):
    ct, width = np.linspace(*ends, 64).astype(np.int16), ends[1] - ends[0]
    output = (ct - ends[0]) / width + 0.01
    with pytest.raises(im.InputError) as refusal:
        im.psnr(ct, output, data_range=width, prediction_range=1)
    assert im.psnr(ct, output, prediction_range=1, **dict(refusal.value.options[:1])) == pytest.approx(40)


def test_bytes_are_not_put_on_0_to_1_if_black_is_minus_1(rng):
    x = rng.uniform(-0.4, 0.9, (20, 21))
    y = np.rint((x + 1) * 127.5).astype(np.uint8)
    with pytest.raises(im.InputError, match="prediction_range"):
        im.psnr(x, y, data_range=(-1, 1))
    assert im.max_error(x, y, data_range=(-1, 1), prediction_range=255) <= 1 / 255


def test_a_unit_scale_is_offered_only_if_it_gives_a_range(rng):
    bright = rng.integers(0, 256, (8, 9), np.uint8)
    for peak, is_offered in ((0.05, False), (1, True)):
        references = [bright, peak * rng.random((8, 9))]
        with pytest.raises(im.InputError) as refusal:
            im.evaluate(references, references, metrics="psnr")
        assert ('scale="unit"' in str(refusal.value)) == is_offered


@pytest.mark.parametrize("dtype", ["u1", "f4"])
@pytest.mark.parametrize("given", [1, 2, (0, 1), (-1, 1)], ids=str)
@pytest.mark.parametrize("more", [{"clip": True}, {"quantize": True}, {"prediction_range": (-1, 1)}], ids=str)
def test_the_range_of_a_network_does_not_clip_a_reference_in_bytes(rng, dtype, given, more):
    x = (rng.integers(0, 256, (20, 21)) * (rng.random((20, 21)) < 0.3)).astype(dtype)
    y = np.ones(x.shape) if "prediction_range" in more else x[::-1]
    with pytest.raises(im.InputError, match="reference's units") as refusal:
        im.psnr(x, y, data_range=given, **more)
    assert ("clip", True) not in refusal.value.options


def test_highlights_are_clipped_to_a_white_of_1(rng):
    x = rng.lognormal(0, 2, (20, 21))
    expected = np.abs(x.clip(0, 1) - (0.9 * x).clip(0, 1)).mean()
    assert im.mae(x, 0.9 * x, data_range=(0, 1), clip=True) == pytest.approx(expected, rel=1e-12)


def test_collated_blacks_and_whites_are_ranges_for_each_image(rng):
    x = rng.uniform(50, 800, (3, 8, 9))
    blacks, whites = np.array([10, 40, 0]), np.array([900, 1500, 1000])

    def psnr(count, form):
        scores = im.Accumulator(metrics="psnr", batch_axis=0)
        scores.update(x[:count], x[:count] + 1, data_range=form([blacks[:count], whites[:count]]))
        return scores.result().mean["psnr"]

    for count, form in (
        (3, list),
        (3, tuple),
        (2, tuple),
        (3, lambda ends: [each[:, None] for each in ends]),
    ):
        assert psnr(count, form) == pytest.approx(np.mean(20 * np.log10((whites - blacks)[:count])))
    with pytest.raises(im.InputError, match="blacks and the whites"):
        psnr(2, list)


@pytest.mark.parametrize(("white", "dtype", "given", "own"), [(1, "f8", 255, 1), (255, "u1", 4095, 4095)])
def test_a_data_range_that_is_too_wide_is_not_blamed_on_the_prediction(rng, white, dtype, given, own):
    x = rng.random((20, 21))
    y = own * (x + rng.normal(0, 0.02, x.shape))
    with pytest.raises(im.InputError, match="in the reference's units, or leave it out") as refusal:
        im.psnr((white * x).astype(dtype), y, data_range=given, prediction_range=own)
    assert all(each.value is ... for each in refusal.value.options)


@pytest.mark.parametrize(("white", "dtype", "given"), [(1, "f4", 255), (255, "u1", 65535)])
def test_no_limit_passes_by_the_range_of_a_deeper_type(rng, white, dtype, given):
    x, y = (white * rng.random((2, 20, 21))).astype(dtype)

    def codes(data_range, limit):
        result = im.compare(x, y, metrics="psnr,rmse", data_range=data_range, limits=limit)
        return {each.code: each.severity for each in result.findings}

    assert "range-too-wide" in codes(given, "psnr>=40")
    assert "error" in codes(given, "psnr>=40").values()
    assert "error" not in codes(given, "rmse<=300").values()
    assert "error" not in codes((0, given), "psnr>=40").values()
    assert "range-too-wide" not in codes(white, "psnr>=0")


@pytest.mark.parametrize("window", [(-160, 240), (0, 80), (-1000, 400)], ids=str)
def test_a_scale_is_judged_inside_the_window(rng, window):
    ct = rng.integers(-1024, 1500, (60, 61), np.int16)
    ends, options = tuple((end + 1024) / 4095 for end in window), {"data_range": window, "clip": True}
    assert im.rmse(ct, (ct + 1024) / 4095, prediction_range=ends, **options) < 1e-9
    with pytest.raises(im.InputError, match="leave the option out"):
        im.rmse(ct, ct.astype("f4"), prediction_range=1, **options)


def test_a_bright_picture_from_minus_1_is_pointed_out_beside_bytes(rng):
    x = rng.integers(100, 256, (20, 21), np.uint8)
    findings = im.compare(x, x / 127.5 - 1).findings
    assert ("prediction_range", (-1, 1)) in [option for each in findings for option in each.options]


def test_a_window_without_clip_is_pointed_out(rng):
    ct = rng.integers(-400, 500, (20, 21), np.int16)
    pair, options = (ct, (ct.clip(-160, 240) + 160) / 400), {"data_range": (-160, 240)}
    (finding,) = (
        each
        for each in im.compare(*pair, prediction_range=1, **options).findings
        if each.code == "range-exceeded"
    )
    assert im.rmse(*pair, prediction_range=1, **options, **dict(finding.options[:1])) < 1e-9
    assert "255" not in str(im.compare(*pair, clip=True, **options).findings)


def test_one_black_may_stand_beside_the_whites(rng):
    x, whites = rng.uniform(50, 800, (3, 8, 9)), np.array([900, 1500, 1000])
    scores = im.Accumulator(metrics="psnr", batch_axis=0)
    scores.update(x, x + 1, data_range=(-100, whites))
    assert scores.result()["psnr"] == pytest.approx(np.mean(20 * np.log10(whites + 100)))


def test_no_limit_on_psnr_passes_across_two_scales(rng):
    ct = rng.integers(-100, 600, (20, 21), np.int16)
    options = {"metrics": "psnr", "data_range": (-1024, 3071), "limits": "psnr>=20"}
    for more, passes in (({}, False), ({"prediction_range": 1}, True)):
        result = im.compare(ct, (ct + 1030) / 4095, **options, **more)
        assert result["psnr"] > 20
        assert all(each.severity != "error" for each in result.findings) == passes


def test_twelve_bits_against_floats_are_told_both_options_at_once(rng):
    x = rng.integers(0, 4096, (20, 21), np.uint16)
    with pytest.raises(im.InputError) as refusal:
        im.psnr(x, x / 4095)
    assert {("prediction_range", 1), ("data_range", 4095)} <= set(refusal.value.options)


@pytest.mark.parametrize("spread", [0, 1])
def test_a_failed_model_passes_no_limit_by_staying_on_its_own_scale(rng, spread):
    ct = rng.integers(-100, 600, (20, 21), np.int16)
    result = im.compare(ct, spread * rng.random(ct.shape), data_range=(-1024, 3071), limits="psnr>=20")
    assert result["psnr"] > 20
    assert any(each.severity == "error" and "prediction_range" in each.message for each in result.findings)


def test_dark_bytes_are_not_clipped_to_a_white_of_1(rng):
    x = rng.integers(0, 13, (20, 21), np.uint8)
    with pytest.raises(im.InputError, match="reference's units"):
        im.psnr(x, x / 255, data_range=1, prediction_range=1)


def test_an_output_of_the_whole_scale_is_not_squeezed_into_a_window(rng):
    ct = rng.integers(-1024, 1500, (60, 61), np.int16)
    with pytest.raises(im.InputError, match="wider scale than the window"):
        im.rmse(ct, (ct + 1024) / 4095, data_range=(-160, 240), prediction_range=1, clip=True)


def test_a_tuple_of_two_maxima_is_questioned(rng):
    x = rng.uniform(0, 900, (2, 8, 9))
    scores = im.Accumulator(metrics="psnr", batch_axis=0)
    scores.update(x, x + 1, data_range=(900, 2000))
    assert "pass a list" in str(scores.result().findings)


@pytest.mark.parametrize("ends", [(-160, 240), (-1024, 3000), (0, 3000), (0, 100), (0, 510)], ids=str)
def test_quantize_sends_each_tie_to_the_even_step(ends):
    values, width = np.arange(ends[0], ends[1] + 1, dtype=np.int16), ends[1] - ends[0]
    steps = np.array([round(Fraction(255 * (value - ends[0]), width)) for value in values.tolist()])
    assert im.max_error(values, steps * (width / 255) + ends[0], data_range=ends, quantize=True) == 0
