import re
from pathlib import Path

import imageio.v3 as imageio
import numpy as np
import pytest

import imgmetrics as im
from imgmetrics._core.advice import options_in
from imgmetrics._evaluate.report import page as evaluation_page
from imgmetrics._report import pages as page_tables
from tests.helpers import SAMPLES, command
from tests.report.browsing import check_on_a_phone, point_at, printed, readout, rows_of, seen

SET = SAMPLES / "set"


RAMP = np.tile(np.arange(0, 200, 10, np.uint8), (20, 1))


def ramps(names):
    """Evaluate two models. Under "a" the error of the nth image is n, and under "b" it is n + 20."""
    models = {
        model: {name: RAMP + np.uint8(more + at) for at, name in enumerate(names, 1)}
        for model, more in (("a", 0), ("b", 20))
    }
    return im.evaluate(dict.fromkeys(names, RAMP), models, metrics="mae")


def open_row(page, model, name):
    page.keyboard.press("Escape")
    rows = page.locator(".images tr", has=page.get_by_role("cell", name=model, exact=True))
    rows.get_by_role("button", name=name, exact=True).click()
    return page.get_by_role("dialog")


def error_in(dialog):
    dialog.locator("figcaption b", has_text="Reference").first.wait_for()
    point_at(dialog.locator("canvas").first, 0.52, 0.5)
    return readout(dialog.page) and dialog.locator(".readout").inner_text().rpartition("error ")[2]


def test_a_row_opens_its_image_with_all_models(here, open_page):
    names = ["img10", "</template><i>x", "img2", "img1"]
    ramps(names).report("page.html")
    page = open_page("page.html")
    assert page.locator(".viewer").count() == 1  # only the worst case is built
    assert [row[1].strip() for row in rows_of(page, re.compile(r"^Images"))][1:4] == ["img1", "img2", "img10"]
    page.locator(".images").get_by_role("button", name="image", exact=True).dblclick()
    assert [row[1].strip() for row in rows_of(page, re.compile(r"^Images"))][:6:2] == [
        "img10",
        "img2",
        "img1",
    ]
    for model, name, error in (("b", "img2", 23), ("a", "img2", 3), ("a", "img1", 4), ("b", names[1], 22)):
        dialog = open_row(page, model, name)
        assert (error_in(dialog), dialog.locator("h2").inner_text()) == (f"+{error}", name)
    dialog.get_by_label("a: MAE 2").check()
    assert error_in(dialog) == "+2"
    assert "left out" not in dialog.inner_text()
    dialog.get_by_role("button", name="Close").click()
    assert not dialog.is_visible()


@pytest.mark.parametrize(
    ("limit", "value", "why"), [("_MOST_PAIRS", 2, "quick to write"), ("PAGE_BYTES", 16_000, "under 10 MB")]
)
def test_the_worst_images_come_first_and_the_others_say_how_to_get_them(
    here, open_page, monkeypatch, limit, value, why
):
    monkeypatch.setattr(evaluation_page, limit, value)
    ramps(["it's <b>", *"cdefgh"]).report("page.html")
    page = open_page("page.html")
    assert error_in(open_row(page, "a", "g")) == "+6"
    text = open_row(page, "a", "it's <b>").inner_text()
    assert why in text
    assert "--plot-image='it'\\''s <b>'" in text
    assert """image="it's <b>")""" in text


def test_reading_images_for_rows_ends_in_time(here, monkeypatch):
    monkeypatch.setattr(evaluation_page, "_MOST_SECONDS", -1)
    ramps("cde").report("page.html")
    assert "<template" not in Path("page.html").read_text(encoding="utf-8")


def test_a_page_of_many_images_uses_its_room_and_keeps_its_limit(here, rng):
    truth = rng.integers(0, 256, (150, 128, 128), np.uint8)
    im.evaluate(
        list(truth), {"a": list(truth ^ truth[::-1] // 2), "b": list(truth // 2)}, metrics="mae"
    ).report("page.html")
    assert 6e6 < Path("page.html").stat().st_size < 10e6


def test_a_model_with_one_run_is_shown_beside_each_repeat_of_another(here, open_page):
    for folder, error in (("truth", 0), ("a", 1), ("b/1", 21), ("b/2", 22)):
        Path(folder).mkdir(parents=True)
        imageio.imwrite(f"{folder}/c.png", RAMP + np.uint8(error))
    evaluation = im.evaluate("truth", {"a": "a", "b": "b/{seed}"}, metrics="mae")
    for name, title, score in (("c", "b (seed=1)", "MAE 21"), ("seed=2/c", "b", "MAE 22")):
        panels = evaluation.plot(image=name).axes
        assert (panels[4].get_title(), panels[5].get_xlabel()) == (title, score)
    evaluation.report("page.html")
    dialog = open_row(open_page("page.html"), "b", "seed=2/c")
    assert error_in(dialog) == "+22"
    dialog.get_by_label("a: MAE 1").check()
    assert error_in(dialog) == "+1"


def test_error_maps_share_one_scale_and_follow_the_order():
    panels = ramps("c").plot(errors=True, order=["b", "a"]).axes
    assert [panel.get_title() for panel in panels[::3]] == ["Reference", "b", "a"]
    maps = [panel.images[0] for panel in panels[5::3]]
    assert [(each.get_array().mean(), each.get_clim()) for each in maps] == [(21, (-21, 21)), (1, (-21, 21))]
    assert panels[2].child_axes[0].get_xlabel() == "prediction - reference"
    assert [panel.get_title() for panel in ramps("c").plot(order=["b"]).axes[::2]] == ["Reference", "b"]


def test_the_window_changes_the_shades_and_not_the_scores():
    figure = ramps("c").plot(display_window=(50, 101))
    assert np.array_equal(figure.axes[0].images[0].get_array(), ((RAMP.astype(int) - 50) * 5).clip(0, 255))
    assert ("shown from 50 to 101" in figure.get_suptitle(), figure.axes[3].get_xlabel()) == (True, "MAE 1")


@pytest.mark.parametrize("index", [0, 6])
def test_the_slice_is_counted_as_in_the_caption(index):
    volume = np.stack([RAMP] * 7).astype(float)
    evaluation = im.evaluate([volume], [volume + np.arange(7)[:, None, None]], metrics="mae")
    figure = evaluation.plot(slice=index, errors=True)
    assert f"; slice {index};" in figure.get_suptitle()
    assert figure.axes[5].images[0].get_array().mean() == index
    for wrong in (7, -1, 1.5, True):
        with pytest.raises(im.InputError, match="slice takes a whole number from 0 to 6"):
            evaluation.plot(slice=wrong)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("errors", "no"),
        ("slice", 0),
        *(
            ("display_window", each)
            for each in (5, (1, 1), (2, 1), (0, np.inf), (0, np.nan), "01", (0, 1, 2))
        ),
        *(("order", each) for each in ("a", [], ["a", "a"], ["z"], [["a"]], 3)),
    ],
)
def test_a_bad_option_of_the_figure_is_named(name, value):
    with pytest.raises(im.InputError) as caught:
        ramps("c").plot(**{name: value})
    assert [each.name for each in options_in(caught.value.args[0])] == [name]


def test_200_images_by_many_metrics_on_paper_and_on_a_phone(here, open_page, rng):
    truth = {
        f"a_long_name_of_a_scan_{index:03}_x4": each for index, each in enumerate(rng.random((200, 12, 12)))
    }
    models = {
        name: {key: each + rng.normal(0, noise, each.shape) for key, each in truth.items()}
        for name, noise in (("fine", 0.01), ("coarse", 0.02))
    }
    keys = "psnr,ssim,mse,rmse,mae,max_error,bias,r2,nmse,nrmse_mean,nrmse_min_max,nrmse_euclidean"
    im.evaluate(truth, models, metrics=keys).report("page.html")
    page = open_page("page.html")
    assert "The lead is significant" in page.inner_text(".lead")
    assert (
        page.locator(".lead").bounding_box()["y"]
        < page.get_by_role("heading", name="Findings").bounding_box()["y"]
    )
    rows, text = rows_of(page, "Images (part"), "".join(printed(page))
    assert sum(len(row) - 2 for row in rows) == 2 * 200 * 12
    assert [row for row in rows if " ".join(row[2:]) not in text] == []
    check_on_a_phone(page)


def test_every_model_has_its_worst_case_and_can_be_flicked_through(here, open_page):
    truth = {str(index): np.tile(np.arange(0, 200, 10, np.uint8), (20, 1)) for index in range(8)}
    models = {
        f"</script>{model}": {
            name: each + np.uint8(1 + model + 40 * (name == str(model))) for name, each in truth.items()
        }
        for model in range(8)
    }
    im.evaluate(truth, models, metrics="mae").report("page.html")
    page = open_page("page.html")
    assert page.get_by_role("heading", name="Worst case").all_inner_texts() == [
        f"Worst case: {model}, from </script>{model} (MAE {41 + model})" for model in range(8)
    ]
    assert "Not shown on this image: </script>6, </script>7." in page.inner_text("body")
    viewer = page.locator(".viewer").first
    point_at(viewer.locator("canvas").first, 0.52, 0.5)
    assert readout(page).endswith("reference 100 · prediction 141 · error +41")
    viewer.locator("canvas").first.press("PageDown")
    assert readout(page).endswith("reference 100 · prediction 102 · error +2")
    viewer.get_by_label("3: MAE 4").check()
    assert readout(page).endswith("error +4")
    assert (
        open_row(page, "</script>7", "0").get_by_role("radiogroup", name="Model").locator("input").count()
        == 8
    )


def test_sets_head_their_metrics(here, open_page, rng):
    truth = {f"{name}/{index}": rng.random((12, 12)) for name in ("Set5", "Set14") for index in range(3)}
    for side, gain in (("truth", 1), ("a", 0.9), ("b", 0.8)):
        for name, each in truth.items():
            Path(side, name).parent.mkdir(parents=True, exist_ok=True)
            np.save(Path(side, name), gain * each)
    assert (
        command("evaluate", "truth", "a", "b", "--metrics", "psnr,ssim", "--report", "page.html").exit_code
        == 0
    )
    page = open_page("page.html")
    assert page.locator("table").first.locator("th[colspan='2']").all_inner_texts() == ["Set5", "Set14"]
    assert ["not significant" in each for each in page.locator(".lead").all_inner_texts()] == [True, True]


def test_what_is_left_out_is_said(here, rng, monkeypatch):
    monkeypatch.setattr(page_tables, "_TABLE_BYTES", 20_000)
    scores = im.Accumulator("mae", batch_axis=0)
    scores.update(*rng.random((2, 1000, 4, 4)))
    scores.result().report("page.html")
    text = Path("page.html").read_text(encoding="utf-8")
    assert ("of 1,000 rows" in text, text.count("No picture:")) == (True, 3)


def test_the_figure_of_models_side_by_side(here):
    folders = SET / "truth", SET / "bilinear", SET / "bicubic"
    evaluation = im.evaluate(folders[0], folders[1:])
    panels = evaluation.plot(image="0002", patch=(10, 20, 16)).axes
    assert [panel.get_title() for panel in panels[::2]] == ["Reference", "bicubic", "bilinear"]
    assert np.array_equal(
        panels[5].images[0].get_array(), imageio.imread(SET / "bilinear/0002x2.png")[10:26, 20:36]
    )
    assert f"{im.psnr(SET / 'truth/0002.png', SET / 'bilinear/0002x2.png'):.2f}" in panels[5].get_xlabel()
    with pytest.raises(im.InputError, match="within the 64 x 96 pixels"):
        evaluation.plot(patch=(60, 0, 16))
    assert command("evaluate", *folders, "--plot", "models.pdf", "--patch", "0,0,9").exit_code == 0
    assert Path("models.pdf").read_bytes().startswith(b"%PDF")
    assert command("evaluate", *folders, "--plot", SET / "truth/0001.png").exit_code == 2


def test_the_default_patch_holds_the_errors(rng):
    x = rng.random((100, 120))
    y = x.copy()
    y[61:81, 13:33] += 0.1
    assert "patch of 20 pixels at 61, 13" in im.evaluate([x], [y]).plot().get_suptitle()


def test_failures_share_one_range_and_one_scale(here, open_page):
    for side in ("old", "new"):
        Path(side).mkdir()
    grey = np.full((50, 80), 0.5)
    boxes = grey.copy()
    boxes[:, :20], boxes[:, -20:] = 0, 1
    light = np.tile(np.linspace(0, 4000, 80).astype(np.uint16), (50, 1))
    for name, before, after in (("boxes", grey, boxes), ("darker", light, light[:25, 40:] // 4)):
        np.save(f"old/{name}", before)
        np.save(f"new/{name}", after)
    assert command("check", "old", "new", "--report", "page.html").exit_code == 1
    page = open_page("page.html")
    boxes, darker = map(seen, page.get_by_role("img", name="Output").all())
    assert boxes[30, [9, boxes.shape[1] // 2, -9], 0].tolist() == pytest.approx([0, 128, 255], abs=1)
    picture = darker.max(axis=-1) <= 64
    assert darker[picture].max() == pytest.approx(64, abs=1)
    assert picture.mean() == pytest.approx(1 / 4, abs=0.02)
    assert page.inner_text("#failure-2").count("Black is 0 and white is 4000.") == 2
    check_on_a_phone(page)


def test_a_row_shows_the_other_models_if_one_file_is_gone(here, open_page):
    for more, side in enumerate(("truth", "a", "b")):
        Path(side).mkdir()
        for at, name in enumerate("cd", 1):
            np.save(Path(side, name), RAMP + np.uint8(at * more))
    evaluation = im.evaluate("truth", ["a", "b"], metrics="mae")
    Path("a/c.npy").unlink()
    evaluation.report("page.html")
    dialog = open_row(open_page("page.html"), "b", "c")
    assert (error_in(dialog), "has changed or is gone: a." in dialog.inner_text()) == ("+2", True)
