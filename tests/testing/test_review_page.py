"""The index of a folder of failures, in a real browser."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

from imgmetrics import __version__
from imgmetrics._report.saving import PAGE, is_replaceable
from imgmetrics.testing.failure import Failure
from imgmetrics.testing.failure_page import review_page
from tests.helpers import command
from tests.report.browsing import check_on_a_phone, folder_of_failures, point_at, printed, readout, settled

GREY = np.full((32, 32), 100, np.uint8)


def pairs(count):
    """The nth pair differs by n in n pixels."""
    return {
        f"test[{n},a]": (GREY, GREY + np.uint8(n) * (np.arange(GREY.size) < n).reshape(GREY.shape))
        for n in range(1, count + 1)
    }


def written(folder, failures):
    Path(folder).mkdir()
    Path(folder, "index.html").write_bytes(review_page(failures, "as/run"))
    return Path(folder, "index.html")


def words_in_sh(line):
    return subprocess.check_output(["sh", "-c", f"printf '%s\\n' {line}"], text=True).splitlines()


@pytest.mark.parametrize("route", ["folder", "report"])
def test_the_list_has_sizes_and_keys_and_buttons_step(here, open_page, route):
    if route == "folder":
        page = open_page(folder_of_failures("failures", pairs(5)))
    else:
        for side, folder in enumerate(("old", "new")):
            Path(folder).mkdir()
            for name, pair in pairs(5).items():
                np.save(f"{folder}/{name}", pair[side])
        command("check", "old", "new", "--report", "page.html")
        page = open_page("page.html")
        assert "imgmetrics accept" not in page.inner_text("main")
    assert page.locator("#list .number").all_inner_texts()[2:] == list("1122334455")
    for key, place in zip("nnnnnnp", (1, 2, 3, 4, 5, 5, 4), strict=True):
        page.keyboard.press(key)
        page.wait_for_selector(f"#failure-{place} canvas[width]")
        assert settled(page).inner_text(".steps output") == f"{place} of 5"
    for name, place in (("Previous", 3), ("Next", 4)):
        page.get_by_role("button", name=name, exact=True).click()
        assert 30 < settled(page).locator(f"#failure-{place} h2").bounding_box()["y"] < 100
    check_on_a_phone(page)


@pytest.mark.parametrize("folder", ["plain", "my failures (1) é#%", "$HOME's `id`"])
def test_commands_name_the_real_folder_and_paste_into_a_shell(here, open_page, folder):
    keys = ["test[a,b=1]", "~x+y", "-v.png", "plain.png"]
    page = open_page(written(folder, [Failure(key, key, "changed", [], {}) for key in keys]))
    start = ["imgmetrics", "accept", "--", str(Path(folder).resolve())]
    lines = page.locator(".failure code").all_inner_texts()
    assert list(map(words_in_sh, lines)) == [[*start, key] for key in keys]
    # PowerShell and cmd split a bare word at a comma, and cmd knows only double quotes.
    assert [line.split()[-1] for line in lines] == ['"test[a,b=1]"', '"~x+y"', '"-v.png"', "plain.png"]
    assert not page.locator(".ticked").is_visible()
    for box in (page.locator("#list input").nth(3), *page.locator(".failure input").all()[:2]):
        box.check()
    page.locator("#list input").nth(1).uncheck()
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.locator(".ticked button").click()
    page.get_by_text("Copied").wait_for()
    assert words_in_sh(page.evaluate("navigator.clipboard.readText()")) == [*start, keys[0], keys[3]]


def test_a_served_page_names_the_folder_of_the_run(browser):
    html = review_page([Failure("a", "a", "changed", [], {})], "build/my failures")
    with browser.new_context(offline=True) as context:
        context.route("**", lambda route: route.fulfill(body=html, content_type="text/html"))
        page = context.new_page()
        page.goto("http://ci.invalid/artifacts/index.html")
        page.wait_for_selector("body[data-ready]")
        assert page.inner_text(".failure code") == 'imgmetrics accept "build/my failures" a'
        page.locator(".failure button").click()
        page.get_by_text("Copied").wait_for()
        windows = ["file:///C:/My%20runs/index.html", "file://server/share/index.html"]
        folders = page.evaluate("async urls => urls.map((await import('commands')).folderOf)", windows)
        assert folders == ["C:/My runs", "//server/share"]


def test_text_stays_text_and_a_refusal_has_no_command(here, open_page):
    text = '</script><img src=x onerror=alert(1)>"{{7}}&amp;'
    path = written("failures", [Failure("a", text, text, [text], {}, refusal=text)])
    page = open_page(path)
    assert page.inner_text("main").count(text) == 6
    assert page.locator("input, img, .failure code").count() == 0
    assert is_replaceable(path, PAGE)


def test_only_viewers_near_the_screen_are_in_memory(here, open_page):
    page = open_page(folder_of_failures("failures", pairs(12)))
    assert page.locator(".viewer").count() <= 2
    page.evaluate("window.first = new WeakRef(document.querySelector('.viewer'))")
    for place in range(1, 13):
        page.keyboard.press("n")
        page.wait_for_selector(f"#failure-{place} [data-loaded]")
    assert settled(page).locator(".viewer").count() <= 4
    page.request_gc()
    assert page.evaluate("first.deref() === undefined")
    page.get_by_role("link", name="test[1,a]").click()
    page.locator("#failure-1 [data-loaded] .marks button").click()
    assert readout(page).endswith("output 101 · error +1")


def test_a_screen_full_of_text_keeps_every_pixel(here, open_page, rng):
    screen = Image.new("RGB", (1920, 1080), "ivory")
    for top in range(0, 1080, 18):
        words = "".join(rng.choice(list("abcdefghijklmnopqrstuvwxyz     "), 300))
        ImageDraw.Draw(screen).text((0, top), words, "navy", font_size=14)
    sides = np.array(screen), np.roll(screen, 1, axis=0)
    page = open_page(folder_of_failures("failures", {"screen": sides}))
    assert "To fit the page" not in page.inner_text(".viewer")
    point_at(page.locator("canvas").first, 0.3, 0.8)
    row, column = (int(each.split()[1]) for each in readout(page).split(" · ")[0].split(", "))
    assert "output {}, {}, {} ".format(*sides[1][row, column]) in readout(page)
    assert Path("failures/index.html").stat().st_size < 200_000


def test_every_failure_prints_with_pictures_though_few_are_loaded(here, open_page):
    page = open_page(folder_of_failures("failures", pairs(12)))
    text = " ".join(printed(page))
    assert (text.count("Output."), text.count("imgmetrics accept"), text.count("Copy")) == (12, 12, 0)
    assert (
        page.evaluate("[...document.querySelectorAll('#failure-12 img')].map(each => each.naturalWidth)")
        == [640] * 3
    )


@pytest.mark.parametrize("fault", ["missing", "of another version"])
def test_a_viewer_that_cannot_be_loaded_says_so(here, browser, fault):
    path, script = folder_of_failures("failures", pairs(2)), Path("failures/test[1,a]/viewer.js")
    if fault == "missing":
        shutil.rmtree(script.parent)
    else:
        script.write_text(script.read_text().replace(f'"{__version__}"', '"0"', 1))
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        page.goto(path.resolve().as_uri())
        page.locator("#failure-1 .trouble").wait_for()
        page.locator("#list a").last.click()
        page.wait_for_selector("#failure-2 [data-loaded]")
        assert page.locator("#failure-1 .viewer").count() == 0
        assert "could not be loaded" not in page.inner_text("#failure-2")
