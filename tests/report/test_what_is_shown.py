"""What a viewer shows and says is what was compared."""

import re
from pathlib import Path

import numpy as np
import pytest
import tifffile

import imgmetrics as im
from tests.helpers import command
from tests.report.browsing import point_at, readout, seen, settled


def film_pair():
    """A field of 2 Gy, in whose corner the prediction is too high."""
    x = 1 + np.exp(-(np.mgrid[-30:31, -40:41] ** 2).sum(axis=0) / 900)
    y = x.copy()
    y[4:12, 66:76] += 0.3
    y[7, 70] += 0.2
    return x, y


def points_of(path):
    return np.array(re.findall(r"([-\d.]+),([-\d.]+)", path.get_attribute("d")), float).reshape(-1, 2)


def test_all_models_are_shown_on_the_same_pixels(here, open_page, rng):
    x = rng.integers(40, 140, (1000, 1500, 3), np.uint8)
    models = {name: x + rng.integers(0, 9, x.shape, np.uint8) for name in "abc"}
    spots = {"a": (100, 201), "b": (555, 777), "c": (901, 1402)}
    for name, spot in spots.items():
        models[name][spot] += 100
    im.evaluate({"i": x}, {name: {"i": y} for name, y in models.items()}, metrics="mae").report("page.html")
    assert Path("page.html").stat().st_size < 10e6
    page = open_page("page.html")
    assert "one pixel for all models" in page.inner_text(".viewer")
    page.get_by_label("Side by side").check()
    reference = page.get_by_role("img", name="Reference", exact=True)

    def check_each_model():
        pictures, places = [], set()
        for name, y in models.items():
            page.get_by_label(f"{name}: MAE").evaluate("input => input.click()")
            pictures.append(seen(reference))
            place = tuple(map(int, re.findall(r"\d+", readout(page))[:2]))
            assert "reference {}, {}, {} · prediction {}, {}, {}".format(*x[place], *y[place]) in readout(
                page
            )
            places.add(place)
        assert (np.ptp(pictures, axis=0).max(), len(places)) == (0, 1)
        return places.pop()

    point_at(reference, 0.3, 0.6)
    check_each_model()
    for name, spot in spots.items():
        page.get_by_label(f"{name}: MAE").check()
        settled(page).locator(".marks button:visible").first.click()
        assert check_each_model() == spot


def test_a_noisy_model_does_not_hide_the_defects_of_a_good_one(here, open_page, rng):
    x = rng.integers(0, 100, (1400, 1400, 3), np.uint8)
    good, poor = x.copy(), x + rng.integers(0, 100, x.shape, np.uint8)
    good[101::200, 101::200] += 3
    im.evaluate({"i": x}, {"good": {"i": good}, "poor": {"i": poor}}, metrics="mae").report("page.html")
    page = open_page("page.html")
    assert "one pixel for all models" in page.inner_text(".viewer")
    page.get_by_label("good: MAE").check()
    page.get_by_label("Error gain").fill("5")
    pixels = seen(page.get_by_role("img", name="Error", exact=True), margin=0)
    for row, column in np.mgrid[501:1400:200, 101:1400:200].reshape(2, -1).T * len(pixels) // 1400:
        near = pixels[row - 3 : row + 4, column - 3 : column + 4]
        assert (near[..., 0] - near[..., 1] > 60).any()


@pytest.mark.parametrize(("noise", "defect"), [(1e-9, np.s_[9, 9]), (1e-13, np.s_[9, 9]), (1e-9, np.s_[:9])])
def test_a_tiny_error_is_read_beside_a_large_one(here, open_page, rng, noise, defect):
    x = rng.random((40, 40))
    y = x + rng.normal(0, noise, x.shape)
    y[defect] += 0.3
    im.compare(x, y).report("page.html")
    page = open_page("page.html")
    for mark in page.locator(".marks button").all():
        mark.click()
        listed, read = mark.inner_text().split()[1], readout(page).split()[-1]
        assert float(read) == pytest.approx(float(listed), rel=1e-3, abs=0)
    page.get_by_role("button", name="Reset").click()
    point_at(page.locator("canvas").first, 30.5 / 40, 20.5 / 40)
    assert float(readout(page).split()[-1]) == pytest.approx((y - x)[20, 30], rel=1e-4, abs=0)


def test_a_value_too_small_for_float32_is_not_read_as_zero(here, open_page):
    x = np.full((8, 8), 1e-60)
    im.compare(x, x + 0.3 * np.eye(8)).report("page.html")
    page = open_page("page.html")
    point_at(page.locator("canvas").first, 0.9, 0.1)
    assert "reference 1e-60 " in readout(page)


def test_a_thinned_dose_reads_its_largest_difference_at_the_mark(here, open_page, rng):
    x = rng.uniform(30, 60, (130, 150, 170))
    y = x + rng.normal(0, 0.1, x.shape)
    y[71, 33, 101] = x[71, 33, 101] + 20
    im.compare_dose(x, y, spacing=3, max_gamma=2, search="voxel").report("page.html")
    page = open_page("page.html")
    assert "one voxel in each 2 x 2 x 2" in page.inner_text(".viewer")
    page.get_by_role("button", name="Largest difference, 20").click()
    assert re.match(r"axis 0 = 213, axis 1 = 99, axis 2 = 303 mm .* difference \+20 ", readout(page))


def test_marks_name_their_slice(here, open_page, rng):
    x = rng.random((30, 20, 20))
    y = x.copy()
    y[27] += 0.25
    y[9, 3, 4] += 2
    im.compare(x, y).report("page.html")
    page = open_page("page.html")
    first, second = page.locator(".marks button").all_inner_texts()[:2]
    assert page.inner_text(".label").startswith("slice 27")
    assert (first, second.endswith("in slice 27")) == ("1: +2 at 3, 4 in slice 9", True)
    im.evaluate({"i": x}, {"a": {"i": y}, "b": {"i": x + 0.1}}, metrics="mae").report("models.html")
    assert re.search(r"in slice \d+$", open_page("models.html").locator(".marks button").first.inner_text())


def test_the_profiles_of_a_film_follow_the_cross_from_the_worst_gamma(here, open_page):
    x, y = film_pair()
    result = im.compare_dose(x, y, spacing=2, max_gamma=2)
    result.report("page.html")
    page = open_page("page.html")
    down, across = page.locator(".profiles figure").all()

    def check(row, column):
        assert readout(page).startswith(f"axis 0 = {2 * row}, axis 1 = {2 * column} mm")
        for figure, words, line in (
            (down, f"Along axis 0, at axis 1 = {2 * column} mm", np.s_[:, column]),
            (across, f"Along axis 1, at axis 0 = {2 * row} mm", np.s_[row]),
        ):
            assert figure.locator("figcaption").inner_text() == words
            for name, dose in ((".reference", x), (".prediction", y)):
                heights = 1 - points_of(figure.locator(name))[:, 1] / 100
                assert heights * 2 == pytest.approx(dose[line], abs=0.002)

    check(7, 70)
    assert len(points_of(across.locator(".failing"))) == sum(result.gamma["3%/2mm global"].map[7] > 1) > 0
    for _ in range(6):
        page.locator("canvas").first.press("ArrowDown")
    check(13, 70)
    assert len(points_of(across.locator(".failing"))) == 0
    page.get_by_role("button", name="Reset").click()
    check(7, 70)


def test_the_figure_of_a_film_runs_through_the_worst_gamma_and_says_so():
    x, y = film_pair()
    panels = {each.get_title(): each for each in im.compare_dose(x, y, spacing=2, max_gamma=2).plot().axes}
    assert panels["Profile along axis 1\nat axis 0 = 14 mm"].lines[0].get_ydata() == pytest.approx(y[7])


RAMP = np.tile(np.arange(0, 160, 4, np.uint8), (40, 1))


@pytest.mark.parametrize(
    ("output", "tolerance"),
    [
        (RAMP * np.uint16(257), 1),
        (RAMP / np.float32(255), 1),
        (RAMP.astype(np.uint16)[:39], 1),
        (RAMP * np.uint16(16), 70),  # 12 bits have no stated white
    ],
)
def test_one_picture_in_two_types_is_seen_on_both_sides(here, open_page, output, tolerance):
    for folder, pixels in (("old", RAMP), ("new", output)):
        Path(folder).mkdir()
        tifffile.imwrite(f"{folder}/a.tif", pixels)
    assert command("check", "old", "new", "--report", "page.html").exit_code == 1
    page = open_page("page.html")

    def greys():
        sides = [seen(page.get_by_role("img", name=role)) for role in ("Baseline", "Output")]
        return [side[30, round(side.shape[1] * 25.5 / 40), 0] for side in sides]

    assert greys() == pytest.approx([100, 100], abs=tolerance)
    page.get_by_role("button", name="Auto").click()
    assert greys() == pytest.approx([255 * 100 / 156] * 2, abs=2)


def test_uneven_steps_are_not_given_as_their_mean(here, open_page):
    along = np.array([0, 5, 10, 11, 11.5, 12, 17.0])
    scan = im.Image(2 - along / 20, coordinates=[along])
    im.compare_dose(scan, im.Image(2 - np.arange(18) / 20, spacing=1)).report("page.html")
    text = settled(open_page("page.html")).inner_text("main")
    assert ("7 samples in uneven steps of 0.5 to 5 mm" in text, "18 voxels of 1 mm" in text) == (True, True)
    plane = im.Image(np.outer(along, along), coordinates=[along, -2.0 * np.arange(7)])
    assert str(plane.geometry).startswith("spacing (0.5 to 5, 2)")
    im.compare(plane, plane).report("pair.html")
    assert "steps between pixels are uneven" in open_page("pair.html").inner_text(".viewer")
