"""What all four pages say on paper, and how a verdict's rows are told apart."""

import re
from pathlib import Path

import numpy as np
import pytest

import imgmetrics as im
from tests.helpers import command
from tests.report.browsing import folder_of_failures, printed, seen, settled

X = np.tile(np.arange(128, dtype=np.uint8), (128, 1))
Y = X.copy()
Y[40, 90] += 50
DOSE = 60 + np.sum(np.mgrid[-20:21:2, -20:21:2, -20:21:2], axis=0) / 4


def saved(**folders):
    for folder, image in folders.items():
        Path(folder).mkdir()
        for name in "abcd":
            np.save(f"{folder}/{name}", image)
    return folders


def of_a_pair():
    im.compare(X, Y, crop=4).report("page.html")
    return "page.html"


def of_a_dose():
    result = im.compare_dose(DOSE, 1.03 * DOSE, spacing=2, gamma=["5%/3mm", "1%/0.2mm"], min_pass_rate=95)
    result.report("page.html")
    return "page.html"


def of_an_evaluation():
    command("evaluate", *saved(truth=X, ours=Y), "--report", "page.html")
    return "page.html"


def of_check():
    command("check", *saved(old=X, new=Y), "--report", "page.html")
    return "page.html"


def of_a_folder():
    return folder_of_failures("failures", dict.fromkeys("abcdef", (X, Y)))


@pytest.mark.parametrize("make", [of_a_pair, of_a_dose, of_an_evaluation, of_check, of_a_folder])
def test_every_sheet_has_its_title_and_number_and_a_zoomed_view_its_place(here, open_page, make):
    page = open_page(make())
    sheets = printed(page)[:-1]
    assert len(sheets) > 1
    for number, sheet in enumerate(sheets, 1):
        assert sheet.strip().startswith(page.title())
        assert sheet.strip().endswith(f"Page {number} of {len(sheets)}")
        assert "Zoomed" not in sheet
    if make is of_a_dose:
        for key in "++":
            page.locator("canvas").first.press(key)
        place = "axis 1 = 30 to 40 mm, axis 2 = 30 to 40 mm"  # a quarter of each side, at the cross
    else:
        page.locator(".marks button").first.click()
        place = "rows 24 to 56, columns 74 to 106"
    assert " ".join(printed(settled(page))).count("Zoomed in on") == 1
    assert page.locator(".zoom-note").text_content() == f"Zoomed in on {place}."
    assert not page.locator(".zoom-note").is_visible()


def test_a_title_stays_text_on_paper(here, open_page):
    name = "a\"; } <style> \\41 & 'é'.npy"
    np.save("x", X)
    np.save(name, Y)
    command("compare", "x.npy", name, "--report", "page.html")
    assert printed(open_page("page.html"))[1].strip().startswith(f"{name} against x.npy")


def test_a_failing_row_of_the_verdict_stands_out_also_when_sorted(here, open_page):
    page = open_page(of_a_dose())
    page.get_by_role("button", name="outcome").click()
    failing, passing = page.locator(".verdict tbody tr").all()
    assert np.median(seen(failing)[..., 1]) < np.median(seen(passing)[..., 1]) - 10
    assert re.findall(r"([✓✗]).* (pass|fail)$", printed(page)[0], re.MULTILINE) == [
        ("✗", "fail"),
        ("✓", "pass"),
    ]
