import shutil
from pathlib import Path

import imageio.v3 as imageio
import numpy as np
import pytest

import imgmetrics as im
from tests.helpers import CT, DOSE, command


def seen(element):
    return imageio.imread(element.screenshot())[4:-4, 4:-4, :3].astype(int)


def test_swipe_flicker_and_zoom(here, open_page):
    x = np.zeros((64, 64), np.uint8)
    x[:8] = 255
    im.compare(x, 255 - x).report("page.html")
    page = open_page("page.html")
    stage = page.locator(".stage").first
    assert (seen(stage)[-1, 0, 0], seen(stage)[-1, -1, 0]) == (0, 255)
    page.get_by_label("Divider").fill("100")
    assert (seen(stage)[0, -1, 0], seen(stage)[-1, -1, 0]) == (255, 0)
    page.get_by_label("Zoom").fill("2")
    assert seen(stage).max() == 0
    stage.hover(position={"x": 50, "y": 5})
    page.mouse.down()
    page.mouse.move(50, 3000)
    assert seen(stage)[0, 0, 0] == 255
    page.mouse.up()
    page.get_by_role("button", name="Flicker").click()
    corners = []
    for time in (250, 750):
        page.evaluate(
            "time => document.getAnimations().forEach(each => { each.pause(); each.currentTime = time; })",
            time,
        )
        corners.append(seen(stage)[0, 0, 0])
    assert corners == [255, 0]


def test_a_volume_opens_on_its_worst_slice_and_slides(here, open_page):
    assert command("compare", *DOSE, "--report", "page.html").exit_code == 0
    x, y = im.load_pair(*DOSE)
    errors = np.sqrt(np.mean((x - y) ** 2, axis=(1, 2)))
    page = open_page("page.html")
    assert f"slice {errors.argmax()}:" in page.locator(".frame:visible").inner_text()
    page.get_by_label("Slice").fill("25")
    assert f"slice 25: RMSE {errors[25]:.4g}" in page.locator(".frame:visible").inner_text()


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


def test_one_bad_pixel_in_4k_shows_on_a_phone(here, open_page):
    x = np.full((2160, 3840), 100, np.uint8)
    y = x.copy()
    y[1001, 2003] = 200
    im.compare(x, y).report("page.html")
    for viewer in open_page("page.html", 360).locator(".viewer").all():
        pixels = seen(viewer.locator(".stage").nth(1))
        assert (pixels[..., 0] - pixels[..., 1] > 80).any()


@pytest.mark.parametrize("shape", [(2160, 3840, 3), (300, 260, 260)])
def test_a_page_of_pure_noise_stays_under_10_mb(here, rng, shape):
    im.compare(*rng.integers(0, 256, (2, *shape), np.uint8)).report("page.html")
    assert Path("page.html").stat().st_size < 10e6


def test_one_dimension(here, open_page):
    im.compare([3, -0.5, 2, 7, 4.2], [2.5, 0, 2.1, 7.8, 12]).report("page.html")
    page = open_page("page.html")
    assert page.locator(".figures img").count() == 6
    assert "worse-than-mean" in page.locator(".finding.warning").inner_text()
