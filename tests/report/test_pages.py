"""The viewer of a pair, in a real browser."""

import io
import re
import shutil
from pathlib import Path

import imageio.v3 as imageio
import numpy as np
import pytest
from skimage import color

import imgmetrics as im
from tests.helpers import CT, DOSE, PHOTO, command
from tests.report.browsing import point_at, readout, seen, settled


def opened(open_page, x, y, width=1280, **options):
    im.compare(x, y, **options).report("page.html")
    return open_page("page.html", width)


def test_swipe_flicker_and_side_by_side(here, open_page):
    x = np.zeros((64, 64), np.uint8)
    x[:8] = 255
    page = opened(open_page, x, 255 - x)
    stage = page.get_by_role("img", name="Reference", exact=True)
    assert (seen(stage)[-1, 0, 0], seen(stage)[-1, -1, 0]) == (0, 255)
    page.get_by_label("Divider").fill("100")
    assert (seen(stage)[0, -1, 0], seen(stage)[-1, -1, 0]) == (255, 0)
    page.get_by_label("Flicker").check()
    for role, corner in (("Prediction", 0), ("Reference", 255)):
        shown = """role => {
            const canvas = document.querySelector("canvas");
            const isShown = canvas.nextElementSibling.textContent.startsWith(role + ".");
            return isShown && [...canvas.getContext("2d").getImageData(9, 9, 1, 1).data];
        }"""
        assert page.wait_for_function(shown, arg=role).json_value()[0] == corner
    page.get_by_label("Side by side").check()
    assert seen(page.get_by_role("img", name="Prediction", exact=True))[-1, 0, 0] == 255


@pytest.mark.parametrize(
    ("dtype", "scale"), [("u1", 255), ("u2", 65535), ("i8", -1e12), ("f2", 9), ("f8", 1e-9)]
)
def test_the_readout_has_the_true_values(here, open_page, rng, dtype, scale):
    x, y = (rng.random((2, 30, 40, 3)) * scale).astype(dtype)
    page = opened(open_page, x, y, crop=2)
    point_at(page.locator("canvas").first, 10.5 / 36, 20.5 / 26)
    place, *sides, error = readout(page).split(" · ")
    assert place == "row 22, column 12"
    for words, side in zip(sides, (x, y), strict=True):
        assert list(map(float, words.partition(" ")[2].split(", "))) == pytest.approx(
            side[22, 12].tolist(), rel=1e-6
        )
    assert float(error.split()[1]) == pytest.approx(
        max(y[22, 12].astype(float) - x[22, 12], key=abs), rel=1e-4
    )


def test_a_difference_below_float32_masks_and_missing_values_are_kept(here, open_page):
    x = np.ones((4, 4)) + np.eye(4)
    y, mask = x + 1e-12, np.ones((4, 4), bool)
    mask[0, 3], y[3, 0] = False, np.nan
    page = opened(open_page, x, y, mask=mask, nan="omit")
    for across, down, words in (
        (0.4, 0.1, "error +1.0001e-12"),
        (0.9, 0.1, "not counted"),
        (0.1, 0.9, "one side has no number"),
    ):
        point_at(page.locator("canvas").first, across, down)
        assert readout(page).endswith(words)


def test_a_caption_keeps_its_digits_under_an_offset(here, open_page):
    x = 1e9 + np.eye(4) / 4
    assert "Black is 1000000000 and white is 1000000000.75." in opened(open_page, x, x + 0.5).inner_text(
        ".stages"
    )


def test_the_wheel_and_a_pinch_zoom_at_the_pointer_and_keys_move_on(here, open_page):
    page = opened(open_page, *PHOTO)
    stage = page.locator("canvas").first
    x, y = point_at(stage, 0.3, 0.2)
    page.mouse.click(x, y)
    before = readout(page)
    for _ in range(4):
        page.mouse.wheel(0, -100)
    assert (readout(page), page.locator("[name=times]").inner_text()) == (before, "4×")
    touch = page.context.new_cdp_session(page)
    for kind, gap in (("touchStart", 30), ("touchMove", 45), ("touchMove", 60), ("touchEnd", 0)):
        fingers = [{"x": x + way * gap, "y": y} for way in (-1, 1)] if gap else []
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    page.mouse.move(x, y)
    assert page.locator("[name=times]").inner_text() == "8×"
    row, column = place_in(page)
    assert np.abs(np.subtract((row, column), place_in(before))).max() <= 1
    stage.press("Shift+ArrowRight")
    assert place_in(page) == (row, pytest.approx(column + 512 / 8 / 10, abs=1))


def place_in(given):
    return tuple(map(int, re.findall(r"\d+", given if isinstance(given, str) else readout(given))[:2]))


def test_every_drag_across_the_divider_pans(here, open_page):
    page = opened(open_page, *PHOTO)
    page.get_by_label("Zoom").fill("4")
    stage, columns = page.locator("canvas").first, []
    for _ in range(4):
        point_at(stage, 0.75, 0.5)
        columns.append(place_in(page)[1])
        page.mouse.down()
        point_at(stage, 0.25, 0.5, steps=5)
        page.mouse.up()
    assert np.diff(columns).tolist() == pytest.approx([512 / 16 / 2] * 3, abs=1)
    assert page.evaluate("getSelection().toString()") == ""


def test_marks_lead_to_the_largest_errors_of_a_picture_that_had_to_be_shrunk(here, open_page, rng):
    x = rng.integers(0, 100, (2160, 3840, 3), np.uint8)
    y = x + rng.integers(0, 100, x.shape, np.uint8)
    places = [(1001, 2003), (2159, 0), (7, 3839)]
    for rank, place in enumerate(places):
        x[place], y[place] = 0, (0, 250 - rank, 0)
    page = opened(open_page, x, y)
    assert Path("page.html").stat().st_size < 10e6
    assert "each cell is the pixel with the largest error" in page.inner_text(".viewer")
    for rank, (row, column) in enumerate(places):
        page.locator(".marks button").nth(rank).click()
        error = 250 - rank
        assert readout(page) == (
            f"row {row}, column {column} · reference 0, 0, 0 · prediction 0, {error}, 0 · error +{error}"
        )
    page.get_by_role("button", name="Reset").click()
    point_at(page.locator("canvas").first, 0.3, 0.8)
    assert "prediction {}, {}, {} ".format(*y[place_in(page)]) in readout(page)


def test_no_bad_pixel_in_4k_is_lost_on_a_phone(here, open_page, rng):
    x = np.full((2160, 3840), 100, np.uint8)
    y, places = x.copy(), np.mgrid[333:2100:401, 222:3800:411].reshape(2, -1)
    y[tuple(places)] = 200
    pixels = seen(opened(open_page, x, y, 360).get_by_role("img", name="Error", exact=True), margin=0)
    for row, column in (places * pixels.shape[1] // 3840).T[9:]:  # the first have rings over them
        near = pixels[row - 3 : row + 4, column - 3 : column + 4]
        assert (near[..., 0] - near[..., 1] > 60).any()


def test_window_level_and_gain(here, open_page):
    x = np.tile(np.linspace(-1000, 1000, 101), (60, 1))
    y = x + 1
    y[0, 0] += 999
    page = opened(open_page, x, y)
    stage, errors = page.locator("canvas").first, page.locator("canvas").last
    assert "Black is -1000 and white is 1001" in page.inner_text(".stages")
    assert seen(errors)[-9, -9, 1] < 20  # one large error does not blank the map
    page.get_by_label("Error gain").fill("-10")
    assert seen(errors)[-9, -9].min() > 230
    page.get_by_label("Window").fill("-1")
    page.get_by_label("Level").fill("0.25")
    greys = seen(stage)[-9, :, 0]
    assert "Black is -1000 and white is 0.5." in page.inner_text(".stages")
    assert (greys[len(greys) // 4], greys[-len(greys) // 3]) == (pytest.approx(128, abs=6), 255)


def test_hdr_is_exposed_for_its_middle_tones(here, open_page):
    x = np.full((40, 40, 3), 0.02, np.float32)
    x[0, 0] = 5000
    page = opened(open_page, x, 1.01 * x)
    stage = page.locator("canvas").first
    assert seen(stage)[-9, 9, 0] == round(255 * 0.18 ** (1 / 2.2))
    page.get_by_label("Exposure").fill("1")
    assert seen(stage)[-9, 9, 0] == round(255 * 0.36 ** (1 / 2.2))


def test_voxels_keep_their_shape_and_a_stretch_is_stated(here, open_page, rng):
    x = im.Image(rng.random((20, 30)), spacing=(3, 1))
    white = seen(opened(open_page, x, x).locator("canvas").last).min(axis=-1) > 240
    assert white.any(axis=1).sum() / white.any(axis=0).sum() == pytest.approx(2, rel=0.03)
    assert "stretched 25 times in height" in opened(open_page, *rng.random((2, 3, 900))).inner_text(".viewer")


def test_the_map_of_a_metric(here, open_page):
    page = opened(open_page, *PHOTO, metrics="psnr,delta_e,flip")
    errors = page.locator("canvas").last
    before = seen(errors)
    page.get_by_label("Map").select_option("CIEDE2000")
    assert (seen(errors) != before).any(axis=-1).mean() > 0.9
    point_at(errors, 0.4, 0.6)
    expected = color.deltaE_ciede2000(*(color.rgb2lab(imageio.imread(path)) for path in PHOTO))[
        place_in(page)
    ]
    assert float(re.findall(r"CIEDE2000 (\S+) · FLIP", readout(page))[0]) == pytest.approx(expected, rel=1e-5)


def test_a_volume_opens_on_its_worst_slice_and_agrees_with_its_slider_after_going_back(here, open_page):
    assert command("compare", *DOSE, "--report", "page.html").exit_code == 0
    x, y = im.load_pair(*DOSE)
    errors = np.sqrt(np.mean((x - y) ** 2, axis=(1, 2)))
    page = open_page("page.html")
    assert page.inner_text(".label").startswith(f"slice {errors.argmax()}:")
    page.get_by_label("Slice").fill("25")
    assert settled(page).inner_text(".label") == f"slice 25: RMSE {errors[25]:.4g}"
    page.goto("about:blank")
    page.go_back()
    page.wait_for_selector("body[data-ready]")
    at = int(settled(page).get_by_label("Slice").input_value())
    point_at(page.locator("canvas").first, 0.5, 0.5)
    assert page.inner_text(".label").startswith(f"slice {at}:")
    assert f"reference {x[at][place_in(page)]:.7g} " in readout(page)


@pytest.mark.parametrize("width", [360, 1280])
def test_names_stay_text_and_folders_stay_private(here, open_page, width):
    name = Path("Patient 4711", "<img src=x onerror=alert(1)>$\\frac$ {{7}}&amp;" + "long" * 20 + ".tif")
    name.parent.mkdir()
    shutil.copy(CT[1], name)
    assert command("compare", CT[0], name, "--report", "page.html").exit_code == 0
    page = open_page("page.html", width)
    assert page.locator("h1").inner_text() == f"{name.name} against ct_reference.tif"
    assert "Patient" not in Path("page.html").read_text(encoding="utf-8")
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert page.evaluate("[...document.images].every(image => image.naturalWidth)")


def test_a_volume_of_pure_noise_stays_under_10_mb_and_says_what_is_left_out(here, rng):
    im.compare(*rng.random((2, 300, 260, 260))).report("page.html")
    assert Path("page.html").stat().st_size < 10e6
    assert "slices, the one with the largest error is shown" in Path("page.html").read_text(encoding="utf-8")


def test_the_theme_follows_the_system_and_the_button_but_paper_is_light(here, open_page):
    page = opened(open_page, *CT)

    def brightness():
        return imageio.imread(io.BytesIO(settled(page).screenshot()))[2, 2, :3].mean()

    assert brightness() == 255
    page.emulate_media(color_scheme="dark")
    assert brightness() < 40
    page.emulate_media(media="print")
    assert brightness() == 255
    page.emulate_media(media="screen")
    page.get_by_role("button", name="Light or dark").click()
    assert brightness() == 255


def test_one_dimension(here, open_page):
    page = opened(open_page, [3, -0.5, 2, 7, 4.2], [2.5, 0, 2.1, 7.8, 12])
    assert page.locator(".figures img").count() == 6
    assert "worse-than-mean" in page.locator(".finding.warning").inner_text()
