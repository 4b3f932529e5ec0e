"""A reader gets everywhere in a viewer, by wheel, finger or keyboard."""

import re

import numpy as np
import pytest

import imgmetrics as im
from tests.helpers import PHOTO
from tests.report.browsing import check_on_a_phone, point_at, readout, seen, settled

DOSE = 50 * np.exp(-(np.mgrid[-10:11, -10:11, -10:11] ** 2).sum(axis=0) / 90)
RESULTS = {
    "pair": lambda: im.compare(*PHOTO),
    "volume": lambda: im.compare(DOSE, 1.1 * DOSE),
    "dose": lambda: im.compare_dose(DOSE, 1.1 * DOSE, spacing=3),
    "film": lambda: im.compare_dose(DOSE[10], 1.1 * DOSE[10], spacing=3),
    "models": lambda: im.evaluate(
        {"i": DOSE[10]}, {"a": {"i": 1.1 * DOSE[10]}, "b": {"i": 1.2 * DOSE[10]}}, metrics="mae"
    ),
}


def opened(open_page, result, width=1280):
    result.report("page.html")
    page = open_page("page.html", width)
    page.set_viewport_size({"width": width, "height": 800})
    return page


def place_in(page):
    return tuple(map(int, re.findall(r"\d+", readout(page))[:2]))


def pixels_of(canvas):
    return settled(canvas.page) and canvas.evaluate("canvas => canvas.toDataURL()")


def swipe(page, start, end):
    touch = page.context.new_cdp_session(page)
    for at, (x, y) in enumerate(np.linspace(start, end, 8).tolist()):
        kind = "touchMove" if at else "touchStart"
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y}]})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


@pytest.mark.parametrize("kind", RESULTS)
def test_the_wheel_scrolls_the_page_until_a_picture_is_clicked(here, open_page, kind):
    page = opened(open_page, RESULTS[kind]())
    stage = page.locator("canvas").first

    def turn():
        """Return whether the page moved, and whether the picture changed."""
        stage.evaluate("canvas => canvas.scrollIntoView()")
        point_at(stage, 0.4, 0.4)
        top, before = page.evaluate("scrollY"), pixels_of(stage)
        page.mouse.wheel(0, -100)
        page.wait_for_timeout(300)
        return page.evaluate("scrollY") != top, pixels_of(stage) != before

    assert turn() == (True, False)
    stage.click()
    assert turn() == (False, True)
    page.keyboard.press("Escape")
    assert turn() == (True, False)


def test_a_finger_scrolls_the_page_over_a_picture_that_a_mark_has_zoomed(here, open_page):
    page = opened(open_page, RESULTS["pair"](), 390)
    page.locator(".marks button").first.click()
    x, y = point_at(page.locator("canvas").last, 0.2, 0.8)
    top = page.evaluate("scrollY")
    swipe(page, (x, y), (x, y - 150))
    assert settled(page).evaluate("scrollY") > top + 50


def is_on_screen(element):
    box = settled(element.page) and element.bounding_box()
    return box["y"] >= -1 and box["y"] + box["height"] <= 801


@pytest.mark.parametrize("width", [390, 1280])
@pytest.mark.parametrize("kind", [*RESULTS, "dialog"])
def test_the_readout_is_on_the_screen_with_each_picture_and_mark(here, open_page, kind, width):
    page = opened(open_page, RESULTS.get(kind, RESULTS["models"])(), width)
    if kind == "dialog":
        page.locator(".images td button").first.click()
        page.locator("dialog figcaption b", has_text="Reference").first.wait_for()
    viewer = page.locator(".viewer").last
    stages = viewer.locator("canvas:visible").all()
    for stage in stages:
        for block in ("start", "end"):
            stage.evaluate("(canvas, block) => canvas.scrollIntoView({block})", block)
            page.mouse.click(*point_at(stage, 0.5, 0.5))
            assert is_on_screen(viewer.locator(".readout"))
    mark = viewer.locator(".marks button:visible").last
    mark.evaluate("mark => { mark.scrollIntoView(); mark.click() }")
    assert is_on_screen(viewer.locator(".readout"))
    assert any(map(is_on_screen, stages))
    if kind != "dialog":
        check_on_a_phone(page)


def test_the_keyboard_reads_any_pixel(here, open_page, rng):
    x, y = rng.integers(0, 255, (2, 40, 60), np.uint8)
    page = opened(open_page, im.compare(x, y))
    stage = page.locator("canvas").first
    before = pixels_of(stage)
    for key in ("ArrowRight", "ArrowRight", "ArrowUp", "ArrowUp"):  # the first shows the cross
        stage.press(key)
    assert readout(page).startswith(f"row 18, column 31 · reference {x[18, 31]} · prediction {y[18, 31]}")
    assert pixels_of(stage) != before
    for key in ["+", "+", *["Shift+ArrowLeft"] * 32, *["ArrowDown"] * 25]:
        stage.press(key)
    assert place_in(page) == (39, 0)
    point_at(stage, 0.01, 0.99)  # the view has followed
    assert place_in(page) == (39, 0)


def test_each_key_reads_another_cell_of_a_shrunken_picture(here, open_page, rng):
    page = opened(open_page, im.compare(*rng.random((2, 1200, 1200)), metrics="mae"))
    assert "each cell is the pixel" in page.inner_text(".viewer")
    places = set()
    for _ in range(6):
        page.locator("canvas").first.press("ArrowRight")
        places.add(place_in(page))
    assert len(places) == 6


@pytest.mark.parametrize("kind", ["film", "dose"])
def test_the_keyboard_moves_the_cross_of_a_dose(here, open_page, kind):
    page = opened(open_page, RESULTS[kind]())

    def place():
        return np.array(re.findall(r"= (\d+)", readout(page))[-2:], int)

    start = place()
    for key in ("ArrowRight", "ArrowRight", "ArrowUp"):
        page.locator("canvas").first.press(key)
    assert (place() - start).tolist() == [-3, 6]
    for _ in range(12):
        page.keyboard.press("Shift+ArrowLeft")
    assert place()[1] == 0


def test_buttons_and_the_slider_reach_each_of_400_slices(here, open_page, rng):
    x = rng.random((400, 12, 12))
    page = opened(open_page, im.compare(x, x + 0.1, metrics="mae"))
    assert page.get_by_label("Slice").bounding_box()["width"] > 2 * 400
    page.get_by_label("Slice").fill("397")
    for name, wanted in (("Next", 398), ("Next", 399), ("Next", 399), ("Previous", 398)):
        page.get_by_role("button", name=name).click()
        assert settled(page).inner_text(".label").startswith(f"slice {wanted}:")


def test_buttons_step_through_the_slices_of_a_dose(here, open_page):
    page = opened(open_page, RESULTS["dose"]())
    page.get_by_label("axis 1 slice").fill("4")
    page.get_by_role("button", name="Next").nth(1).click()
    assert "slice 5," in settled(page).locator("h3").nth(1).inner_text()


def test_gain_and_exposure_reach_the_sun(here, open_page):
    x = np.full((40, 40, 3), 0.02, np.float32)
    x[0, 0] = 1e6
    page = opened(open_page, im.compare(x, 1.01 * x, metrics="mae"))
    for name in ("Error gain", "Exposure"):
        page.get_by_label(name).press("Home")
    assert 1e4 <= float(settled(page).locator(".ends span").last.inner_text()) < 2e4
    assert 1e6 <= float(re.findall(r"white is ([\d.]+),", page.inner_text(".stages"))[0]) < 2.1e6


def test_gain_reaches_the_largest_difference_of_a_dose(here, open_page):
    y = DOSE + 0.001
    y[10, 10, 10] += 5
    page = opened(open_page, im.compare_dose(DOSE, y, spacing=3))
    page.get_by_label("Map").first.select_option("Difference")
    page.get_by_label("Gain").press("Home")
    assert float(settled(page).locator(".ends span").last.inner_text().split()[1]) >= 5


@pytest.mark.parametrize("by_finger", [False, True])
def test_the_divider_is_dragged_while_zoomed(here, open_page, by_finger):
    x = np.zeros((64, 64), np.uint8)
    page = opened(open_page, im.compare(x, x + 255, metrics="mae"))
    page.get_by_label("Zoom").fill("2")
    stage = page.locator("canvas").first
    end, start = point_at(stage, 0.8, 0.3), point_at(stage, 0.505, 0.3)
    if by_finger:
        swipe(page, start, end)
    else:
        page.mouse.down()
        page.mouse.move(*end, steps=4)
        page.mouse.up()
    assert np.mean(seen(stage)[20, :, 0] < 128) == pytest.approx(0.8, abs=0.02)
