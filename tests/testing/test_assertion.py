import json
import re
from pathlib import Path

import imageio.v3 as imageio
import matplotlib
import numpy as np
import pytest
import tifffile
from matplotlib.figure import Figure
from PIL import Image

import imgmetrics as im
from imgmetrics.testing import assert_images_close
from imgmetrics.testing.figures import Drawing
from imgmetrics.testing.tolerance import Tolerance
from imgmetrics.testing.verdict import verdict_on
from tests.helpers import PHOTO, ROOT, command, run_python, write_png

LOOSE = {"atol": 1e9, "max_fraction": 1}


def failure(*pair, **tolerances):
    with pytest.raises(AssertionError) as caught:
        assert_images_close(*pair, **tolerances)
    return str(caught.value)


@pytest.fixture
def pair():
    x = np.full((40, 50, 3), 100, np.uint8)
    y = x + (np.arange(50) < 10).astype(np.uint8)[:, None]
    y[5:7, 20:24, 1] = 130
    return x, y


def test_a_failure_says_how_much_and_where(pair):
    text = failure(*pair, atol=1)
    for words in (
        "8 pixels of 2,000",
        "atol=1",
        "rows 5 to 6, columns 20 to 23",
        "(100, 100, 100) became (100, 130, 100)",
        "It would pass with max_pixels=8.",
    ):
        assert words in text
    photo = im.load(PHOTO[0]).pixels
    assert "Likely cause (channel-order)" in failure(photo, photo[..., ::-1])


@pytest.mark.parametrize(
    ("passing", "failing"),
    [
        ({"atol": 30}, {"atol": 29.9}),
        ({"rtol": 0.3}, {"rtol": 0.29}),
        ({"atol": 10, "rtol": 0.2}, {"atol": 10, "rtol": 0.19}),
        ({"max_pixels": 408}, {"max_pixels": 407}),
        ({"atol": 1, "max_fraction": 0.004}, {"atol": 1, "max_fraction": 0.004, "max_pixels": 7}),
        ({"max_fraction": 1, "max_error": 30}, {"max_fraction": 1, "max_error": 29}),
        ({"limits": ["rmse<=1.2", "ssim>=0.9"]}, {"limits": ["rmse<=1.2", "ssim>=0.999"]}),
        ({"limits": "rmse<=1.2", "max_error": 30}, {"limits": "rmse<=1.2", "atol": 1}),
        ({"ignore": [np.s_[:, :10], (5, 20, 7, 24)]}, {"ignore": [":,:10", "5:7,20:23"]}),
        ({"atol": 1, "mask": np.tri(40, 50, dtype=bool)}, {"atol": 1, "mask": ~np.tri(40, 50, dtype=bool)}),
        ({"limits": "ssim>=1", "ignore": np.s_[:, :24]}, {"limits": "ssim>=1", "ignore": np.s_[:, :23]}),
    ],
)
def test_each_tolerance_at_its_edge(pair, passing, failing):
    assert_images_close(*pair, **passing)
    failure(*pair, **failing)


@pytest.mark.parametrize("seed", range(10))
def test_the_suggested_tolerance_passes(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(9, 9)) * 10.0 ** rng.integers(-9, 9)
    y = x * rng.normal(1, 0.01, x.shape)
    atol, limit = re.search(
        r"atol=(\S+), or .*; and (\S+)\.$", failure(x, y, atol=0, limits="psnr>99", data_range="max")
    ).groups()
    assert_images_close(x, y, atol=float(atol), limits=limit, data_range="max")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda x: x.astype(np.uint16), "type"),
        (lambda x: x / 255, "type"),
        (lambda x: x[:1, :1], "1 x 1 x 3"),
        (lambda x: np.concatenate([x, x[:1]]), "9 x 8 x 3"),
        (lambda x: x[..., 0], "channels"),
        (lambda x: np.dstack([x, x[..., :1]]), "channels"),
        (lambda x: x[None], "pages"),
        (lambda x: np.ma.array(x, mask=np.arange(x.size).reshape(x.shape) == 7), "masked"),
    ],
)
def test_a_change_of_form_fails_at_any_tolerance(change, words):
    x = np.full((8, 8, 3), 255, np.uint8)
    for tolerances in (LOOSE, {"limits": "rmse<=1e9"}):
        assert words in failure(x, change(x), **tolerances)
        assert words in failure(change(x), x, **tolerances)


def test_gaps_must_stay_where_they_were():
    x = np.array([[np.nan, np.inf], [0.0, 1.0]])
    assert_images_close(x, x * [[1], [1]] * [[1, 1], [-1, 1]])
    for place, value in (((0, 0), 0), ((0, 1), -np.inf), ((1, 1), np.nan)):
        y = x.copy()
        y[place] = value
        assert f"row {place[0]}, column {place[1]}" in failure(x, y, **LOOSE)


def test_the_last_bit_counts():
    for x in (np.array([2**63 - 2, -(2**63)]), np.array([2**64 - 2, 0], np.uint64)):
        assert "largest error is 1," in failure(x, x + 1)
    assert "largest error is 255," in failure(np.int8([-128]), np.int8([127]))
    failure([1e-300], [np.nextafter(1e-300, 1)])


def test_a_check_that_cannot_be_made_never_passes():
    flat = np.zeros((4, 4))
    assert "undefined" in failure(flat, flat, limits="nrmse_min_max<=1")
    assert "7 x 7" in failure(flat, flat, limits="ssim>=0", data_range=1)
    for x, tolerances in ((flat, {"mask": flat}), (flat, {"ignore": ":,:"}), (flat + np.nan, {})):
        assert "Nothing was compared" in failure(x, x, **tolerances)
    for tolerances, words in (
        ({"limits": "nrmse<=0.1"}, "nrmse_euclidean, nrmse_min_max, nrmse_mean"),
        ({"limits": "rmse=1"}, "not a limit"),
        ({"atol": np.nan}, "atol"),
        ({"max_fraction": 5}, "0 to 1"),
        ({"ignore": [(9, 9, 12, 12)]}, "holds no pixel"),
    ):
        with pytest.raises(im.InputError, match=words):
            assert_images_close(flat, flat, **tolerances)
    with pytest.raises(TypeError, match="atoll"):
        assert_images_close(flat, flat, atoll=1)


def test_files_hide_nothing(here):
    def pngs(first, second):
        return write_png("a.png", first), write_png("b.png", second)

    assert "is 100," in failure(*pngs(np.full((8, 8, 3), 32768, "u2"), np.full((8, 8, 3), 32868, "u2")))
    assert "is 59000," in failure(*pngs(np.full((8, 8), 1000, "u2"), np.full((8, 8), 60000, "u2")))
    for colour in (0, 255):
        drawing = np.dstack([np.full((8, 8, 3), colour), np.pad(np.full((2, 2), 255), (0, 6))]).astype("u1")
        assert "8 pixels" in failure(*pngs(drawing, drawing[::-1, ::-1]))
    for name, last in (("a.tif", 0), ("b.tif", 1)):
        for page in (0, 0, 0, last):
            tifffile.imwrite(name, np.pad(np.uint8([[page]]), (2, 5)), append=True)
    assert "page 3, row 2, column 2" in failure("a.tif", "b.tif")


def test_the_same_pixels_in_another_encoding_pass(here, rng):
    x = rng.integers(0, 65536, (8, 9, 3), np.uint16)
    tifffile.imwrite(
        "a.tif", np.moveaxis(x, -1, 0), photometric="rgb", planarconfig="separate", byteorder=">"
    )
    for other in ("a.tif", x.astype(">u2"), np.asfortranarray(x)):
        assert_images_close(write_png("a.png", x), other)


def test_antialiasing_gives_pixelmatchs_counts(shared_data):
    folder = shared_data / "formats/antialiasing"
    for case in json.loads((folder / "expected.json").read_text()):
        x, y = (imageio.imread(folder / case[side], mode="RGBA") for side in "ab")
        assert_images_close(x, y, antialiasing=case["threshold"], max_pixels=case["expected"])
        if case["expected"]:
            text = failure(x, y, antialiasing=case["threshold"], max_pixels=case["expected"] - 1)
            passed_over = case["counting_antialiased"] - case["expected"]
            assert not passed_over or f"{passed_over:,} anti-aliased" in text


def test_a_pass_needs_no_compiler():
    code = (
        f"import sys, imgmetrics.testing as t; t.assert_images_close(*{list(map(str, PHOTO))}, atol=255); "
        "print('numba' in sys.modules)"
    )
    assert run_python(code) == "False"


def test_pil_images_hide_neither_low_bytes_nor_later_pages(here):
    for name, level in (("a", 32768), ("b", 32868)):
        write_png(f"{name}.png", np.full((4, 4, 3), level, np.uint16))
        tifffile.imwrite(f"{name}.tif", np.full((4, 4, 3), level, np.uint16), photometric="rgb")
        tifffile.imwrite(
            f"{name}_pages.tif", np.multiply.outer([0, level], np.ones((5, 5))).astype(np.uint16)
        )
    for suffix in (".png", ".tif"):
        with Image.open("a" + suffix) as first, Image.open("b" + suffix) as second:
            assert im.mae(first, second) == 100
            second.load()
            with pytest.raises(im.InputError, match="from 16 bits to 8"):
                assert_images_close(first, second)
    with Image.open("a_pages.tif") as first, Image.open("b_pages.tif") as second:
        with pytest.raises(im.InputError, match="2 pages"):
            assert_images_close(first, second)
        assert_images_close(first.copy(), second.copy())


@pytest.mark.parametrize("channels", [1, 2, 3])
def test_a_box_is_of_rows_and_columns_with_any_number_of_channels(channels):
    reference, inside, outside = np.zeros((3, 32, 32, channels))
    inside[4, 4] = outside[20, 2] = 1
    assert_images_close(reference, inside, ignore=["0:5,0:5"])
    with pytest.raises(AssertionError):
        assert_images_close(reference, outside, ignore=["0:5,0:5"])


@pytest.mark.parametrize("share", [0.01, 0.9])
@pytest.mark.parametrize("dtype", ["u1", "i2", "f4"])
def test_few_and_many_differences_are_counted_as_numpy_does(share, dtype, rng):
    x = np.asfortranarray(rng.integers(9, 99, (40, 50, 3)).astype(dtype))
    y = (x + rng.integers(-8, 9, x.shape) * (rng.random(x.shape) < share)).astype(dtype)
    mask = rng.random((40, 50)) < 0.8
    if dtype == "f4":
        x[0, :9] = y[0, :9] = np.nan
        x[1, :9] = y[1, :9] = np.inf
    for counts in (None, mask):
        is_beyond = ~np.isclose(y.astype(float), x, rtol=0.03, atol=2, equal_nan=True).all(axis=-1)
        expected = np.count_nonzero(is_beyond if counts is None else is_beyond & counts)
        assert_images_close(x, y, atol=2, rtol=0.03, max_pixels=expected, mask=counts)
        with pytest.raises(AssertionError, match=f"{expected:,} pixels"):
            assert_images_close(x, y, atol=2, rtol=0.03, max_pixels=expected - 1, mask=counts)


def test_missing_values_are_counted_as_the_metrics_count_them():
    hidden = np.ma.masked_invalid([np.nan, np.nan, 1.0, 0.0])
    assert_images_close(hidden, hidden.copy())
    x, y = np.array([np.inf] * 3 + [0]), np.array([np.inf] * 3 + [2])
    assert re.search(r"MAE is 2\..*The RMSE is 2\.", failure(x, y, limits="mae<=0.1"), re.DOTALL)
    assert "1 pixel of 1 " in failure(x, y, max_fraction=0.5)


def test_colour_that_cannot_be_seen_has_its_own_option(rng):
    x = rng.integers(1, 255, (9, 9, 4), np.uint8)
    x[:4, :, 3] = 0
    y = x.copy()
    y[:4, :, :3] = 0
    assert "alpha of 0" in failure(x, y)
    assert "ignore_transparent=True" in failure(x, y, limits="rmse<=1")
    assert "atol" not in failure(x, y)
    assert_images_close(x, y, ignore_transparent=True)
    for place in ((0, 0, 3), (5, 5, 0)):
        seen = y.copy()
        seen[place] += 1
        assert "alpha of 0" not in failure(x, seen) + failure(x, seen, ignore_transparent=True)


def test_a_limit_holds_for_each_image_of_a_batch():
    x = np.tile(np.arange(64, dtype=np.uint8).reshape(8, 8), (20, 1, 1))
    y = x + np.uint8([9] + [1] * 19)[:, None, None]
    assert "RMSE is 9" in failure(x, y, limits="rmse<=3", axes="NHW")
    assert_images_close(x, y, limits="mean rmse<=1.5", axes="NHW")


def test_what_lies_outside_a_figure_counts_where_it_would_be_saved():
    def figure(label, left=1.2):
        axes = Figure(figsize=(3, 2), layout="none").subplots()
        axes.set_axis_off()
        axes.plot([0, 1], label=label)
        axes.legend(loc="upper left", bbox_to_anchor=(left, 1))
        return axes.figure

    with matplotlib.rc_context({"savefig.bbox": "tight"}):
        assert_images_close(figure("60 Gy"), figure("60 Gy"))
        assert "differ" in failure(figure("60 Gy"), figure("80 Gy"))
        inside = Drawing().draw(figure("60 Gy", left=0))[0]
    assert_images_close(inside, figure("60 Gy", left=0))


@pytest.mark.parametrize("size", [5, 7, 10])
@pytest.mark.parametrize("other", ["80 Gy", "66 Gy", "50 Gy"])
def test_the_manuals_example_tolerances_pass_no_changed_label(here, size, other):
    Path("pyproject.toml").write_text(
        re.search(r"```toml\n(.*?)```", (ROOT / "docs/testing.md").read_text(), re.DOTALL)[1]
    )
    for name, label in (("plot.png", "60 Gy"), ("new.png", other)):
        figure = Figure(figsize=(1, 1))
        figure.text(0.2, 0.5, label, size=size)
        figure.savefig(name)
    assert command("check", "plot.png", "new.png").exit_code == 1


@pytest.mark.parametrize("axes", ["YXC", "NYXC"])
@pytest.mark.parametrize(
    "options",
    [
        {"background": "white"},
        {"background": "white", "data_range": "max"},
        {"background": "black", "data_range": "max-min"},
        {"background": "white", "data_range": 219},
        {"background": "white", "mask": np.tri(16, 17, dtype=bool)},
        {"background": "black", "mask": np.tri(16, 17, dtype=bool), "data_range": (-20, 300)},
        {"background": "white", "prediction_range": 1, "quantize": True},
        {"prediction_range": 1},
        {"prediction_range": (-0.1, 1), "data_range": "max-min"},
        {"prediction_range": 1, "data_range": (20, 90), "clip": True},
        {"quantize": True, "data_range": "max"},
    ],
    ids=lambda options: ",".join(options),
)
def test_the_numbers_are_those_of_the_functions(rng, axes, options):
    x = (rng.integers(20, 200, (2, 16, 17, 4)) // [[[[1]]], [[[2]]]]).astype(np.uint8)
    y = x + rng.integers(0, 9, x.shape, np.uint8)
    if own := options.get("prediction_range"):  # put all four channels on that scale
        black, white = own if isinstance(own, tuple) else (0, own)
        ends = options.get("data_range", (0, 255))
        measured = [end(x / 1, axis=(1, 2, 3), keepdims=True) for end in (np.min, np.max)]
        lowest, highest = measured if ends == "max-min" else ends
        y = black + (y / 1 - lowest) * (white - black) / (highest - lowest)
    x, y = (
        im.Image(side if "N" in axes else side[0], axes=axes, channel_names=["red", "green", "blue", "alpha"])
        for side in (x, y)
    )
    found = verdict_on(x, y, Tolerance.of({"metrics": "psnr,ssim", **options})).metrics
    for key in ("max_error", "mae", "psnr", "ssim"):
        assert found[key] == pytest.approx(getattr(im, key)(x, y, **options), rel=1e-6), key


def test_a_measured_range_does_not_darken_a_white_background():
    x, y = np.full((8, 8, 4), 100, np.uint8), np.full((8, 8, 3), 100, np.uint8)
    x[..., 3], y[:4] = 255, 254
    x[:4, :, 3] = 0
    assert "largest error is 1," in failure(x, y, background="white", data_range="max")


DARK = np.tile(np.arange(101, dtype=np.uint8), (8, 1))


@pytest.mark.parametrize(
    ("x", "tolerances", "tenth"),
    [
        (DARK, {}, 10),
        (DARK + 1000.0, {}, 10),
        (DARK, {"mask": DARK <= 20}, 2),
        (DARK, {"max_fraction": 1, "max_error": 1}, 10),
        (DARK, {"limits": "psnr>=60"}, 10),
        (np.dstack([DARK, DARK, DARK, 0 * DARK + 200]), {}, 10),
        (np.dstack([0 * DARK] * 3 + [DARK]), {}, 10),
        (0 * DARK + 50, {}, 5),
    ],
)
def test_no_error_over_a_tenth_of_the_baselines_span_is_offered(x, tolerances, tenth):
    assert "It would pass" in failure(x, x + tenth, **tolerances)
    assert "It would pass" not in failure(x, x + tenth + 1, **tolerances)
    assert "It would pass" not in failure(x, 0 * x, **tolerances)


def test_a_change_of_form_names_the_option_that_allows_it():
    x = np.full((8, 8, 3), 51, np.uint8)
    layers = np.dstack([x, np.full((8, 8), 255, np.uint8)])
    assert re.search(r"3 uint8 \(C on axis 2\) became .* prediction_range\.", failure(x, x / 255))
    assert_images_close(x, x / 255, prediction_range=1)
    assert "pass background." in failure(layers, x)
    assert_images_close(layers, x, background="white")
    for other in (x.astype(np.uint16), x[..., 0], x[1:]):
        assert failure(x, other).endswith("No tolerance allows that.")


def test_a_local_change_is_not_blamed_on_the_whole_image():
    ramp = np.arange(6, 198, 4, dtype="u1")
    figures = [Figure((2, 1.5)), Figure((2, 1.5))]
    for figure, last in zip(figures, (2, 3), strict=True):
        figure.subplots().plot([1, 3, last])
    for pair in (figures, (ramp, np.where(np.isin(np.arange(48), range(5, 9)), 255, ramp).astype("u1"))):
        with pytest.raises(AssertionError) as failure:
            assert_images_close(*pair)
        assert ("(blur)" in str(failure.value), "shifted" in str(failure.value)) == (False, False)


@pytest.mark.parametrize("channels", [1, 2])
def test_the_place_in_a_message_is_the_one_that_ignore_takes(channels):
    x = np.zeros((40, 50, channels), "f4")
    y = x.copy()
    y[6, 20] = 1
    with pytest.raises(AssertionError, match=r"1 pixel of 2,000 .*\n.*at row 6, column 20,"):
        assert_images_close(x, y)
    assert_images_close(x, y, ignore=np.s_[6:7, 20:21])
