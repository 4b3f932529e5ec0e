"""The main uses of all four pages, in Firefox. The other tests of pages run in Chromium."""

import re
from pathlib import Path

import numpy as np
import pytest

import imgmetrics as im
from tests.helpers import command
from tests.report.browsing import folder_of_failures, printed

GREY = np.full((64, 64), 100, np.uint8)


def changed(level, place=np.s_[40, 20]):
    image = GREY.copy()
    image[place] = level
    return image


def test_a_pair_is_swiped_read_zoomed_and_printed(here, firefox):
    output = changed(200, np.s_[32:])
    output[40, 20] = 250
    im.compare(GREY, output).report("page.html")
    firefox.open("page.html")
    assert firefox.seen("canvas")[-9, [9, -9], 0].tolist() == [100, 200]
    red, _, blue = firefox.seen("[data-shows=error]")[-9, 9]
    assert red > blue + 40
    firefox.point_at("canvas", 50.5 / 64, 10.5 / 64)
    assert firefox.text(".readout") == "row 10, column 50 · reference 100 · prediction 100 · error 0"
    firefox.click("[value=side]")
    assert firefox.seen("[data-shows='1']")[-9, 9, 0] == 200
    firefox.click(".marks button")
    assert firefox.text(".readout") == "row 40, column 20 · reference 100 · prediction 250 · error +150"
    assert "Zoomed in on rows 24 to 56," in " ".join(printed(firefox))


def test_a_dose_has_linked_planes_and_marks_its_failing_row(here, firefox):
    z, y, x = np.mgrid[-20:21:4, -20:21:4, -20:21:4]
    dose = 60 + z / 2 + y / 4 + x / 8
    result = im.compare_dose(dose, 1.03 * dose, spacing=4, gamma=["5%/3mm", "1%/0.2mm"], min_pass_rate=95)
    result.report("page.html")
    firefox.open("page.html")
    passing, failing = (firefox.seen(f".verdict tbody tr:nth-child({row})", 0) for row in (1, 2))
    assert np.median(failing[..., 1]) < np.median(passing[..., 1]) - 10
    firefox.click("[data-normal='0'][data-shows=dose]", 0.3, 0.7)
    voxel = tuple(int(firefox.of(f"[name=slice{axis}]", "value")) for axis in range(3))
    assert voxel[1:] == (7, 3)
    read = re.search(r"reference ([\d.]+)", firefox.text(".readout"))
    assert float(read[1]) == pytest.approx(dose[voxel], abs=0.01)
    assert np.ptp(firefox.seen("[data-normal='0'][data-shows=dose]")[100:-100:50, 100, 1]) > 5


def test_an_evaluation_is_sorted_and_opens_an_image(here, firefox):
    for folder, step in (("truth", 0), ("near", 1), ("far", 10)):
        Path(folder).mkdir()
        for index in (1, 2, 10):
            np.save(f"{folder}/img{index}", changed(100 + step * index))
    assert command("evaluate", "truth", "near", "far", "--report", "page.html").exit_code == 0
    firefox.open("page.html")
    for _ in range(2):
        firefox.click(".images th:nth-child(2) button")
    assert firefox.text(".images td:nth-child(2)").startswith("img10")
    firefox.click(".images td:nth-child(2)")
    firefox.wait_for("dialog[open] canvas[width]")
    firefox.point_at("dialog canvas", 20.5 / 64, 40.5 / 64)
    assert firefox.text("dialog .readout").endswith("error +10")
    firefox.click("dialog [name=frame][value='1']")
    assert firefox.text("dialog .readout").endswith("error +100")


def test_the_report_of_check_steps_through_its_failures(here, firefox):
    for folder, level in (("old", 100), ("new", 109)):
        Path(folder).mkdir()
        for name in "ab":
            np.save(f"{folder}/{name}", changed(level))
    assert command("check", "old", "new", "--report", "page.html").exit_code == 1
    firefox.open("page.html")
    for _ in range(2):
        firefox.click("[name=next]")
    assert firefox.text(".steps output") == "2 of 2"
    firefox.click("#failure-2 .marks button")
    assert firefox.text("#failure-2 .readout") == "row 40, column 20 · baseline 100 · output 109 · error +9"


def test_a_folder_of_failures_loads_its_viewers_and_builds_a_command(here, firefox):
    pairs = {f"test[{index},a]": (GREY, changed(110 + index)) for index in range(6)}
    firefox.open(folder_of_failures("my failures", pairs))
    assert firefox.of("#failure-6 .viewer", "tagName") is None
    for key in "nxnnnnnx":
        firefox.press(key)
    firefox.wait_for("#failure-6 [data-loaded]")
    assert firefox.text(".steps output") == "6 of 6"
    folder = Path("my failures").resolve().as_posix()
    assert firefox.text(".ticked code") == f'imgmetrics accept "{folder}" "test[0,a]" "test[5,a]"'
    firefox.click(".ticked button")
    assert firefox.text(".ticked button") == "Copied"
    firefox.click("#failure-6 .marks button")
    assert firefox.text("#failure-6 .readout").endswith("baseline 100 · output 115 · error +15")
    assert " ".join(printed(firefox)).count("Output.") == 6
