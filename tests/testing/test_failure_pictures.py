"""The pictures of a failed check show what was judged, and hold the true values."""

from pathlib import Path

import dask.array as da
import imageio.v3 as imageio
import numpy as np
import pytest

import imgmetrics as im
from tests.helpers import command
from tests.report.browsing import folder_of_failures, point_at, readout, seen

SIDE = 40
GREY = np.full((SIDE, SIDE), 100, np.uint8)
BOX, FAULT = np.s_[0:10, 0:20], np.s_[30, 25]
NOT_COUNTED = [176] * 3


def changed(image, *changes):
    image = image.copy()
    for place, value in changes:
        image[place] = value
    return image


def read_at(page, row, column):
    point_at(page.locator("canvas").first, (column + 0.5) / SIDE, (row + 0.5) / SIDE)
    return readout(page).partition(" · ")[2]


def colour_at(page, name, row, column):
    pixels = seen(page.get_by_role("img", name=name, exact=True), margin=0)
    return pixels[
        int((row + 0.5) / SIDE * len(pixels)), int((column + 0.5) / SIDE * pixels.shape[1])
    ].tolist()


def marks(page):
    return [text.partition(": ")[2] for text in page.locator(".marks button").all_inner_texts()]


def red_in(name):
    return np.argwhere(imageio.imread(f"failures/key/{name}.png")[..., 1] == 0)


def opened(open_page, baseline, output, **tolerances):
    return open_page(folder_of_failures("failures", {"key": (baseline, output)}, **tolerances))


@pytest.mark.parametrize("route", ["folder", "report"])
@pytest.mark.parametrize("limits", [[], ["ssim>=1"]])
@pytest.mark.parametrize("option", ["ignore", "mask"])
def test_what_is_left_out_is_not_marked_and_keeps_its_values(here, open_page, route, limits, option):
    output = changed(GREY, (BOX, 250), (FAULT, 109))
    for name, array in (("old", GREY), ("new", output), ("mask", changed(GREY > 0, (BOX, False)))):
        np.save(name, array)
    value = "0:10,0:20" if option == "ignore" else "mask.npy"
    if route == "folder":
        page = opened(open_page, GREY, output, limits=limits, **{option: value})
        assert red_in("difference").tolist() == [[30, 25]]
        assert np.unique(red_in("preview-differences") // 16, axis=0).tolist() == [[30, 25]]
    else:
        options = [f"--{option}={value}", *(f"--limit={limit}" for limit in limits)]
        assert command("check", "old.npy", "new.npy", *options, "--report", "page.html").exit_code == 1
        page = open_page("page.html")
    assert marks(page) == ["+9 at 30, 25"]
    assert read_at(page, 5, 5) == "baseline 100 · output 250 · not counted"
    assert (colour_at(page, "Output", 5, 5), colour_at(page, "Error", 5, 5)) == ([250] * 3, NOT_COUNTED)


@pytest.mark.parametrize(
    ("tolerances", "faults"),
    [
        ({"rtol": 0.2}, ["+9 at 30, 25"]),
        ({"atol": 10}, ["+20 at 5, 5"]),
        ({"atol": 50, "max_error": 10}, ["+20 at 5, 5"]),
        ({"rtol": 0.2, "max_error": 10}, ["+20 at 5, 5", "+9 at 30, 25"]),
        ({"atol": 50, "limits": "rmse<=0.01"}, ["+20 at 5, 5", "+9 at 30, 25"]),
        ({"atol": 10, "limits": "rmse<=50"}, ["+20 at 5, 5"]),
    ],
)
def test_only_what_broke_a_tolerance_is_marked(here, open_page, tolerances, faults):
    baseline = changed(GREY, (BOX, 200), (FAULT, 10))
    page = opened(open_page, baseline, changed(baseline, ((5, 5), 220), (FAULT, 19)), **tolerances)
    assert marks(page) == faults
    assert [f"{row}, {column}" for row, column in red_in("difference")] == [
        fault.partition(" at ")[2] for fault in faults
    ]
    assert read_at(page, 5, 5).startswith("baseline 200 · output 220")
    assert read_at(page, 20, 20).endswith("error 0")


def test_noise_within_the_tolerance_leaves_the_picture_its_range(here, open_page):
    baseline = np.tile(np.linspace(0, 8, SIDE), (SIDE, 1))
    page = opened(open_page, baseline, changed(baseline + 1e-9, (FAULT, 6)), atol=1e-6)
    assert len(marks(page)) == 1
    assert "Black is 0 and white is 8." in page.inner_text(".stages")


@pytest.mark.parametrize("axes", ["YXC", "CYX"])
def test_anti_aliased_pixels_are_not_marked(here, open_page, axes):
    baseline = changed(GREY, (np.s_[:, :10], 0), (np.s_[:, 10], 20))
    sides = [
        np.dstack([side] * 3) for side in (baseline, changed(baseline, (np.s_[:, 10], 80), (FAULT, 109)))
    ]
    sides = [im.Image(side.transpose(["YXC".index(axis) for axis in axes]), axes=axes) for side in sides]
    page = opened(open_page, *sides, antialiasing=True)
    assert marks(page) == ["+9 at 30, 25"]
    assert read_at(page, 20, 10) == "baseline 20, 20, 20 · output 80, 80, 80 · not counted"


@pytest.mark.parametrize(
    ("tolerances", "first", "words"),
    [
        ({}, "+150 at 5, 5", "output 250, 100, 100, 0 · error +150"),
        ({"ignore_transparent": True}, "+9 at 30, 25", "output 250, 100, 100, 0 · error 0"),
        ({"background": "white"}, "+9 at 30, 25", "output 255, 255, 255 · error 0"),
    ],
)
def test_colour_that_cannot_be_seen(here, open_page, tolerances, first, words):
    baseline = np.dstack([GREY, GREY, GREY, changed(GREY + 155, (BOX, 0))])
    imageio.imwrite("old.png", baseline)
    imageio.imwrite("new.png", changed(baseline, ((5, 5, 0), 250), ((*FAULT, 0), 109)))
    page = opened(open_page, "old.png", "new.png", **tolerances)
    assert marks(page)[0] == first
    assert read_at(page, 5, 5).endswith(words)
    assert ("those that were compared" in page.inner_text(".viewer")) == ("background" in tolerances)


@pytest.mark.parametrize("tolerances", [{}, {"atol": 5}])
@pytest.mark.parametrize("gap", [np.nan, np.inf, np.ma.masked])
def test_a_sample_that_only_one_side_has_is_marked(here, open_page, gap, tolerances):
    baseline = np.ma.array(GREY) if gap is np.ma.masked else GREY / 1
    page = opened(open_page, baseline, changed(baseline, (FAULT, gap)), **tolerances)
    assert marks(page) == ["no number at 30, 25"]
    assert read_at(page, *FAULT).endswith("one side has no number")


def test_streamed_images_show_what_was_judged(here, open_page):
    output = changed(GREY + 1, (BOX, 250), (FAULT, 109))
    page = opened(
        open_page, *(da.from_array(side, 16) for side in (GREY, output)), atol=1, ignore="0:10,0:20"
    )
    assert marks(page) == ["+9 at 30, 25"]
    assert read_at(page, 5, 5) == "baseline 100 · output 250 · not counted"


def test_the_plugin_shows_what_its_check_judged(pytester, project, open_page):
    run = project(
        test_a="""def test_box(image_baseline):
    image = np.full((400, 400), 50, np.uint8)
    image[:50, :130] += LEVEL
    image[300, 300] += 9 * (LEVEL > 99)
    image_baseline.check(image, ignore=["0:50,0:130"])"""
    )
    run("--update-baselines")
    run(level=200).assert_outcomes(failed=1)
    assert marks(open_page(pytester.path / "image_failures/index.html")) == ["+9 at 300, 300"]


def test_a_batch_shows_the_image_that_failed(here, open_page):
    output = np.stack([GREY + 5, changed(GREY, (FAULT, 109)), GREY])
    page = opened(open_page, np.stack([GREY] * 3), output, atol=5, axes="NYX")
    assert marks(page) == ["+9 at 30, 25"]
    assert "Its index is 1." in page.inner_text(".viewer")


@pytest.mark.parametrize(
    ("baseline", "output", "tolerances"),
    [
        (None, GREY, {}),
        (GREY, None, {}),
        (GREY, GREY[1:].astype("f4"), {}),
        (GREY, GREY + 1, {"ignore": ":,:", "atol": 1}),
        (GREY * np.nan, GREY / 1, {"atol": 1}),
        (GREY * np.nan, GREY * np.nan, {}),
        (GREY * 1j, GREY + 1j, {"rtol": 0.1}),
        (GREY > 0, np.eye(SIDE) > 0, {"atol": 0.5}),
        (np.arange(9.0), np.ones(9), {"atol": 1}),
        (np.ones((1, 1)), np.zeros((1, 1)), {}),
        (np.eye(3) * 1e308, np.eye(3) * -1e308, {"atol": 1}),
        (np.ones((2, 3, 8, 9)), np.zeros((2, 3, 8, 9)), {"atol": 0.5}),
        (np.ones((2, 5000)), np.zeros((2, 5000)), {}),
    ],
)
def test_odd_images_have_a_viewer(here, baseline, output, tolerances):
    folder_of_failures("failures", {"key": (baseline, output)}, **tolerances)
    assert Path("failures/key/viewer.js").exists()
    assert {max(imageio.imread(path).shape) for path in Path().glob("failures/key/preview-*")} == {640}
