from pathlib import Path

import imageio.v3 as imageio
import numpy as np
import pytest

import imgmetrics as im
from imgmetrics._report import pages as page_tables
from tests.helpers import SAMPLES, command
from tests.report.browsing import check_on_a_phone, point_at, printed, readout, rows_of, seen

SET = SAMPLES / "set"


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
