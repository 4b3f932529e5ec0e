"""`background` lays alpha over a colour, and fills all outside a mask."""

import dask.array as da
import numpy as np
import pytest
import tifffile
from PIL import Image as Picture
from skimage import metrics as peer

import imgmetrics as im
from tests.helpers import command, precisely, write_png


@pytest.fixture
def layers(rng):
    return rng.integers(0, 256, (20, 21, 4), np.uint8)


def over(layers, level):
    shares = layers[..., -1:] / 255
    return layers[..., :-1] * shares + level * (1 - shares)


@pytest.mark.parametrize("colour", ["white", "black"])
def test_a_picture_is_laid_over_its_background_as_pillow_does(here, layers, colour):
    shown = Picture.alpha_composite(Picture.new("RGBA", (21, 20), colour), Picture.fromarray(layers))
    pair = write_png("x.png", layers), write_png("y.png", np.asarray(shown)[..., :3])
    for sides in (pair, pair[::-1]):
        assert 0.4 < im.max_error(*sides, background=colour) <= 0.51
        im.testing.assert_images_close(*sides, background=colour, atol=0.51, limits="psnr>=55")
    other = "black" if colour == "white" else "white"
    statuses = [
        command("check", *pair, "--background", each, "--atol", 1).exit_code for each in (colour, other)
    ]
    assert statuses == [0, 1]


@pytest.mark.parametrize(
    ("form", "options"),
    [
        (lambda x: x, {}),
        (lambda x: x / 255, {}),
        (lambda x: x.astype("u2") * 257, {}),
        (lambda x: da.from_array(x, chunks=(7, 8, 4)), {}),
        (lambda x: np.stack([x, x]).transpose(0, 3, 1, 2), {"axes": "NCHW"}),
        (lambda x: np.stack([x, x]), {"axes": "NHWC", "data_range": "type"}),
    ],
)
def test_every_form_of_a_picture_has_one_score(rng, layers, form, options):
    other = rng.permutation(layers)
    expected = peer.peak_signal_noise_ratio(over(layers, 255), over(other, 255), data_range=255)
    assert im.psnr(form(layers), form(other), background="white", **options) == precisely(expected)


def test_a_background_is_on_the_scale_of_the_comparison(layers):
    render = over(layers, 255) / 255
    assert im.max_error(layers, render, background="white") == pytest.approx(0, abs=1e-12)
    options = {"background": "white", "prediction_range": (-1, 1)}
    assert im.max_error(layers, 2 * render - 1, **options) == pytest.approx(0, abs=1e-12)


def test_grey_with_alpha(here, layers):
    path = write_png("x.png", layers[..., 2:])
    assert im.max_error(path, over(layers[..., 2:], 255)[..., 0], background="white") == pytest.approx(
        0, abs=1e-12
    )


def test_a_preset_drops_only_an_alpha_that_hides_nothing(layers):
    opaque = layers | np.uint8([0, 0, 0, 255])
    assert im.mse(opaque, layers[..., :3], preset="3dgs") == 0
    with pytest.raises(im.InputError, match='background="white"'):
        im.mse(layers, layers, preset="3dgs")
    assert im.mse(layers, layers[..., :3], preset="3dgs", channels="rgb") == 0


def test_cutting_off_alpha_is_not_suggested_for_a_render(layers):
    with pytest.raises(im.InputError) as refusal:
        im.psnr(layers, over(layers, 255).round().astype(np.uint8))
    assert refusal.value.options == [("background", "white"), ("background", "black")]


@pytest.mark.parametrize(("colour", "level"), [("white", 1), ("black", 0)])
def test_all_outside_a_mask_is_filled(rng, colour, level):
    x, y = rng.random((2, 20, 21))
    mask = np.add.outer(np.arange(20), np.arange(21)) < 22
    scores = peer.structural_similarity(*np.where(mask, [x, y], level), data_range=1, full=True)[1]
    expected = scores[3:-3, 3:-3][mask[3:-3, 3:-3]].mean()
    assert im.ssim(x, y, mask=mask, background=colour) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("more", [{}, {"clip": True}], ids=str)
def test_a_mask_does_not_change_a_channels_range(more):
    x, mask = np.full((8, 8, 3), 0.1), np.ones((8, 8), bool)
    x[0, 0], mask[0, 0] = 1, False
    result = im.compare(
        x, x + 0.01, mask=mask, background="black", data_range="max", per_channel=True, **more
    )
    assert [result["psnr"], *(each["psnr"] for each in result.per_channel.values())] == precisely([40] * 4)


def test_a_fourth_channel_that_may_be_data_is_not_taken_for_alpha(rng):
    x = rng.random((9, 9, 4))
    with pytest.raises(im.InputError, match="or data"):
        im.mse(x, x, mask=x[..., 0] > 0.5, background="black")
    named = im.Image(x, channel_axis=-1, channel_names=["T1", "T2", "FLAIR", "PD"])
    assert im.mse(named, x + 1, mask=x[..., 0] > 0.5, background="black") == precisely(1)


def test_alpha_of_12_bits_is_opaque_at_the_given_white(rng):
    x, y = rng.integers(0, 4096, (2, 9, 9, 4), np.uint16)
    laid = [side[..., :3] * (side[..., 3:] / 4095) + (4095 - side[..., 3:]) for side in (x, y)]
    expected = precisely(peer.mean_squared_error(*laid))
    assert im.mse(x, y, background="white", data_range=4095) == expected
    assert im.mse(x / 4095, y, background="white", prediction_range=4095) * 4095**2 == expected
    with pytest.raises(im.InputError, match="which value is opaque"):
        im.mse(x, y, background="black")


def test_the_background_of_a_preset_takes_no_channel_for_alpha(rng):
    x, y = rng.random((2, 9, 9, 4))
    assert im.mae(x, y, preset="synthrad") == precisely(np.abs(x - y).mean())


def test_alpha_from_0_is_not_mapped_as_colour_from_minus_1(layers):
    render = np.dstack([layers[..., :3] / 127.5 - 1, layers[..., 3] / 255])
    with pytest.raises(im.InputError, match="nowhere negative"):
        im.mse(layers, render, prediction_range=(-1, 1))
    assert im.mse(layers, render, prediction_range=(-1, 1), background="white") < 1e-20
    assert im.mse(layers, layers / 127.5 - 1, prediction_range=(-1, 1)) < 1e-20


@pytest.mark.parametrize("is_named", [False, True])
@pytest.mark.parametrize(
    ("peak", "opaque", "dtype", "black"),
    [(6, 1, "f8", 0), (1, 1, "f8", -1), (0.5, 1, "f8", 0), (4095, 65535, "u2", 0)],
)
def test_alpha_on_its_own_scale_is_not_mapped_with_the_colour(rng, peak, opaque, dtype, black, is_named):
    shares = rng.random((32, 32, 4))
    shares[..., 3] = np.linspace(0, 1, 32)
    x = (shares * [peak, peak, peak, opaque]).astype(dtype)
    y = np.dstack([black + x[..., :3] / peak * (1 - black), x[..., 3] / opaque])
    if is_named:
        x = im.Image(x, channel_axis=-1, channel_names=["red", "green", "blue", "alpha"])
    ranges = {"data_range": peak, "prediction_range": (black, 1)}
    with pytest.raises(im.InputError, match="background"):
        im.mse(x, y, **ranges)
    assert im.mse(x, y, background="black", **ranges) < 1e-18


def test_four_channels_of_data_are_mapped_together(rng):
    x = rng.random((32, 32, 4)) * [6, 6, 6, 1]
    assert im.mse(x, x / 3 - 1, data_range=6, prediction_range=(-1, 1)) < 1e-20
    untrained = rng.random(x.shape) / 10
    expected = np.mean((x / 6 - (untrained + 1) / 2) ** 2)
    assert im.mse(x / 6, untrained, prediction_range=(-1, 1)) == precisely(expected)


def test_highlights_are_not_taken_for_a_dark_picture_of_8_bits(rng):
    x = rng.random((16, 16, 4)) * [4, 4, 4, 1]
    with pytest.raises(im.InputError, match="data_range=1 for HDR") as refusal:
        im.psnr(x, x, background="white")
    assert "255" not in str(refusal.value)


@pytest.mark.parametrize("dtype", ["u2", "f4"])
@pytest.mark.parametrize("white", [1023, 4095, 16383])
def test_opaque_alpha_of_fewer_bits_does_not_dilute_the_error(white, dtype):
    def rgba(level):
        layers = np.full((9, 9, 4), [level, level, level, white], dtype)
        return im.Image(layers, channel_axis=-1, channel_names=["red", "green", "blue", "alpha"])

    assert im.rmse(rgba(800), rgba(900)) == precisely(100)
    # Beside a far brighter colour, the same alpha is faint, and is compared.
    assert im.rmse(rgba(60000), rgba(60100)) == precisely(100 * np.sqrt(3 / 4))


def test_float_alpha_that_is_never_opaque_takes_the_given_white(layers):
    soft = np.minimum(layers, 254.0)
    assert im.mae(soft, over(soft, 255) + 1, background="white", data_range=255) == precisely(1)


@pytest.mark.parametrize("data_range", [None, 2, "max-min"])
@pytest.mark.parametrize(("colour", "level"), [("white", 255), ("black", 0)])
def test_a_signed_picture_needs_both_ends(layers, colour, level, data_range):
    pair = np.dstack([layers[..., :3] / 127.5 - 1, layers[..., 3] / 255]), over(layers, level) / 127.5 - 0.98
    with pytest.raises(im.InputError, match="black may not be 0") as refusal:
        im.rmse(*pair, background=colour, data_range=data_range)
    assert im.rmse(*pair, background=colour, **dict(refusal.value.options)) == precisely(0.02)


def test_black_is_not_0_in_hounsfield_units():
    x = np.linspace(-1024, 3000, 81).reshape(9, 9)
    for options in (
        {"mask": x > 0, "background": "black", "data_range": 4024},
        {"prediction_range": 1, "data_range": "max"},
    ):
        with pytest.raises(im.InputError, match="black may not be 0"):
            im.ssim(x, x, **options)


def filled_ssim(x, y, region, level):
    sides = (np.where(region, side, level) for side in (x, y))
    _, similarity = peer.structural_similarity(*sides, data_range=1, full=True)
    return similarity[3:-3, 3:-3][region[3:-3, 3:-3]].mean()


@pytest.mark.parametrize("as_array", [np.asarray, da.from_array])
@pytest.mark.parametrize(("background", "level"), [("black", 0), ("white", 1)])
def test_a_region_has_one_ssim_as_a_mask_and_as_a_label(rng, background, level, as_array):
    x, y = rng.random((2, 24, 25))
    labels = np.zeros(x.shape, int)
    labels[4:12, 5:20], labels[12:20, 5:20], labels[22:] = 1, 5000, 3
    mask = np.ones(x.shape, bool)
    mask[18:] = False  # which cuts one label, and leaves nothing of another
    options = {"background": background, "metrics": "ssim", "mask": mask}
    pair = as_array(x), as_array(y)
    by_map = im.compare(*pair, labels=labels, **options).per_label
    assert list(by_map) == [1, 5000]
    for label, scores in by_map.items():
        region = (labels == label) & mask
        found = [
            scores["ssim"],
            im.compare(*pair, labels={"a": labels == label}, **options).per_label["a"]["ssim"],
            im.evaluate([x], [y], labels=labels, **options).per_label[label].mean["ssim"],
            im.ssim(*pair, mask=region, background=background),
        ]
        assert found == pytest.approx([filled_ssim(x, y, region, level)] * 4, abs=1e-6)


def test_a_label_needs_to_know_black_as_a_mask_does():
    x = np.linspace(-1, 1, 81).reshape(9, 9)
    with pytest.raises(im.InputError, match="black may not be 0"):
        im.compare(x, x, labels=x > 0, background="black", data_range=2)


@pytest.mark.parametrize(("background", "level"), [("black", 0), ("white", 1)])
def test_the_assertion_fills_outside_a_mask_as_ssim_does(rng, background, level):
    x, y = rng.random((2, 24, 25))
    mask = np.tri(24, 25, dtype=bool)
    truth = filled_ssim(x, y, mask, level)
    limits = f"ssim>={truth - 1e-6:.9f}", f"ssim<={truth + 1e-6:.9f}"
    im.testing.assert_images_close(x, y, mask=mask, background=background, limits=limits)


def renders(rng, opacity=1.0):
    """Return a render and a noisy copy, both from 0 to 1, and their PSNR over white."""
    truth = rng.random((32, 32, 4)) * [1, 1, 1, opacity]
    noisy = (truth + rng.normal(0, 0.02, truth.shape)).clip(0, 1)
    x, y = (side[..., :3] * side[..., 3:] + 1 - side[..., 3:] for side in (truth, noisy))
    return truth, noisy, -10 * np.log10(np.mean((x - y) ** 2))


def test_each_image_of_an_update_has_the_alpha_of_its_own_range(rng):
    truth, noisy, expected = renders(rng)
    whites = [1023, 4095, 65535]
    scores = im.Accumulator("psnr", axes="NHWC", background="white", prediction_range=1)
    scores.update(np.stack([np.uint16((truth * w).round()) for w in whites]), [noisy] * 3, data_range=whites)
    assert [each["psnr"] for each in scores.result().images.values()] == pytest.approx(
        [expected] * 3, abs=0.02
    )


@pytest.mark.parametrize(
    ("opacity", "encode", "own_range"),
    [
        (0.4, lambda x: np.uint16((x * 65535).round()), 65535),
        (1, lambda x: np.uint16((x * 4095).round()), 4095),
        (1, lambda x: 2 * x - 1, (-1, 1)),
    ],
)
def test_an_unclear_alpha_of_the_prediction_asks_for_its_own_range(rng, opacity, encode, own_range):
    truth, noisy, expected = renders(rng, opacity)
    with pytest.raises(im.InputError, match="alpha") as refusal:
        im.psnr(truth, encode(noisy), background="white")
    assert ("prediction_range" in str(refusal.value), "data_range" in str(refusal.value)) == (True, False)
    found = im.psnr(truth, encode(noisy), background="white", prediction_range=own_range)
    assert found == pytest.approx(expected, abs=0.01)


def test_alpha_from_minus_1_is_read_on_both_sides(rng):
    truth, noisy, expected = renders(rng)
    found = im.psnr(2 * truth - 1, 2 * noisy - 1, background="white", data_range=(-1, 1))
    assert found == pytest.approx(expected)


@pytest.mark.parametrize("level", [120, 128, 180, 250])
def test_alpha_that_could_run_from_0_or_from_minus_1_is_refused(rng, level):
    glass = rng.integers(0, 256, (16, 16, 4), np.uint8)
    glass[:8, :, 3], glass[8:, :, 3] = level, 255
    with pytest.raises(im.InputError, match="as the colour does"):
        im.rmse(glass, glass / 127.5 - 1, prediction_range=(-1, 1), background="white")


@pytest.mark.parametrize("black", [0, -1])
def test_an_alpha_that_undershoots_is_clamped(rng, black):
    truth = renders(rng)[0]
    truth[0, 0, 3] = 0
    output = np.dstack([black + (1 - black) * truth[..., :3], truth[..., 3]])
    output[0, 0, 3] = -0.3
    assert im.rmse(truth, output, background="white", prediction_range=(black, 1)) == pytest.approx(
        0, abs=1e-12
    )


def test_a_white_background_does_not_become_the_maximum_that_scaled_the_prediction(rng):
    render = renders(rng)[0]
    dim, options = render * [0.5, 0.5, 0.5, 1], {"background": "white", "prediction_range": 1}
    with pytest.raises(im.InputError, match="could stand for either"):
        im.rmse(dim, render, data_range="max", **options)


@pytest.mark.parametrize("step", [1, -1])
def test_an_array_beside_a_premultiplied_file_is_not_multiplied_twice(here, rng, step):
    straight = renders(rng)[0].astype(np.float32)
    stored = np.dstack([straight[..., :3] * straight[..., 3:], straight[..., 3]])
    tifffile.imwrite("render.tif", stored, photometric="rgb", extrasamples=["assocalpha"])
    names = im.load("render.tif").channel_names
    with pytest.raises(im.InputError, match="either kind") as refusal:
        im.rmse(*("render.tif", stored)[::step], background="white")
    assert repr(list(names)) in str(refusal.value)
    for other in straight, im.Image(stored, channel_axis=-1, channel_names=names, is_premultiplied=True):
        assert im.rmse(*("render.tif", other)[::step], background="white") == pytest.approx(0, abs=1e-7)


@pytest.mark.parametrize("dtype", ["f4", "i8"])
@pytest.mark.parametrize(
    "options", [{}, {"background": "white"}, {"background": "black", "prediction_range": 255}]
)
def test_a_converted_picture_that_is_almost_clear_does_not_count_as_opaque(here, layers, dtype, options):
    opaque, faint = layers.copy(), layers.copy()
    opaque[..., 3], faint[..., 3] = 255, 1
    with pytest.raises(im.InputError, match="opaque, or almost clear"):
        im.mse(write_png("x.png", opaque), faint.astype(dtype), **options)


def test_both_remedies_for_an_alpha_that_peaks_at_1_are_right(layers):
    opaque, faint = layers.copy(), layers.copy()
    opaque[..., 3], faint[..., 3] = 255, 1
    assert im.mse(opaque, faint / [255, 255, 255, 1], background="white") < 1e-20
    expected = peer.mean_squared_error(over(opaque, 255), over(faint, 255))
    assert im.mse(opaque, faint, background="white") == precisely(expected)


@pytest.mark.parametrize("step", [1, -1])
def test_an_array_that_says_it_is_premultiplied_needs_no_channel_names(here, rng, step):
    straight = renders(rng)[0].astype(np.float32)
    stored = np.dstack([straight[..., :3] * straight[..., 3:], straight[..., 3]])
    tifffile.imwrite("render.tif", stored, photometric="rgb", extrasamples=["assocalpha"])
    pair = "render.tif", im.Image(stored, channel_axis=-1, is_premultiplied=True)
    assert im.rmse(*pair[::step], background="white") == 0


@pytest.mark.parametrize(("white", "share"), [(1, 0.8), (1, 1), (1, 2), (255, 0.8), (255, 1)])
def test_a_peak_as_the_data_range_does_not_change_white(layers, white, share):
    x, y = (side * (white / 255) for side in (layers, over(layers, 255)))
    assert im.compare(x, y, background="white", data_range=share * white)["max_error"] < 1e-12


@pytest.mark.parametrize("names", ["RGBA", "rgba", ["Red", "Green", "Blue", "Alpha"]], ids=str)
def test_alpha_is_known_by_its_usual_names(layers, names):
    named = im.Image(layers, channel_axis=-1, channel_names=list(names))
    assert im.max_error(named, over(layers, 255) / 255, background="white") < 1e-12


@pytest.mark.parametrize(("white", "own"), [(255, 1), (1, 255), (4095, 1)])
def test_a_white_background_does_not_hide_two_scales(layers, white, own):
    layers[0, 0] = 255
    x, y = layers / 255 * white, layers / 255 * own
    with pytest.raises(im.InputError, match="prediction_range"):
        im.psnr(x, y, background="white", data_range=white)
    assert im.max_error(x, y, background="white", data_range=white, prediction_range=own) < 1e-9


def test_beside_three_channels_the_fourth_is_alpha_under_a_mask_too(layers):
    mask = layers[..., 3] > 100
    assert im.rmse(layers, over(layers, 255) / 255 + 0.01, background="white", mask=mask) == precisely(2.55)
