from pathlib import Path

import numpy as np
import pytest
import tifffile

import imgmetrics as im
from tests.helpers import codes, command, write_png


def folder(name, files):
    """Write flat pictures, each of its own level, so that a pair's RMSE tells which two were paired."""
    for file, level in files.items():
        path = Path(name, file)
        path.parent.mkdir(parents=True, exist_ok=True)
        (tifffile.imwrite if path.suffix.lower() == ".tif" else write_png)(
            path, np.full((8, 8), level, np.uint8)
        )
    return name


def errors(references, predictions, **options):
    evaluation = im.evaluate(references, predictions, metrics="rmse", **options)
    return {name: values["rmse"] for name, values in evaluation.images.items()}


@pytest.mark.parametrize(
    ("references", "predictions"),
    [
        ("1.png 10.png 2.png", "1.TIF 10.tif 2.tif"),
        ("0001.png 0004.png", "0001x4_SwinIR.png 0004x4_SwinIR.png"),
        ("1.png 2.png 4.png 11.png", "out_1_x4.png out_2_x4.png out_4_x4.png out_11_x4.png"),
        ("baby.png bird.png", "babyx4.png Birdx4.png"),
        ("img_1_SRF_2_HR.png img_2_SRF_2_HR.png", "img_1_SRF_2_bicubic.png img_2_SRF_2_bicubic.png"),
        ("gt_7.png gt_8.png", "pred_7.png pred_8.png"),
        ("a/1.png b/1.png", "a/1_sr.png b/1_sr.png"),
        ("scan.1.5.png scan.2.5.png", "scan.1.5.tif scan.2.5.tif"),
        ("a.png a_b.png", "a_b.png a_b_b.png"),
    ],
)
def test_names_that_pair(here, references, predictions):
    folder("r", {name: 10 * index for index, name in enumerate(references.split())})
    folder("p", {name: 10 * index + 1 for index, name in enumerate(predictions.split())})
    for junk in (
        ".DS_Store",
        "._1.png",
        "Thumbs.db",
        "notes.txt",
        ".ipynb_checkpoints/1.png",
        "__MACOSX/1.png",
    ):
        folder("p", {junk: 0})
    assert errors("r", "p") == {name.removesuffix(".png"): 1 for name in references.split()}


@pytest.mark.parametrize(
    ("references", "predictions", "code"),
    [
        ("0001.png 0002.png", "0011.png 0012.png", "unpaired"),
        ("p1_1.png p1_2.png", "p2_1.png p2_2.png", "unpaired"),
        ("a.png", "cat.png", "unpaired"),
        ("a.png", "a.png a.tif", "ambiguous"),
        ("1.png 2.png", "1_a.png 2_a.png 1_b.png 2_b.png", "ambiguous"),
    ],
)
def test_names_that_do_not(here, references, predictions, code):
    with pytest.raises(im.IncompleteError) as caught:
        errors(
            folder("r", dict.fromkeys(references.split(), 0)),
            folder("p", dict.fromkeys(predictions.split(), 0)),
        )
    assert (set(codes(caught.value.evaluation)), caught.value.evaluation.images) == ({code}, {})


def test_every_failure_is_listed_and_finished_rows_are_written_without_a_mean(here):
    folder("r", dict.fromkeys(["good.png", "missing.png", "broken.png", "small.png"], 0))
    folder("p", dict.fromkeys(["good.png", "extra.png"], 3))
    Path("p/broken.png").write_bytes(Path("p/good.png").read_bytes()[:40])
    write_png("p/small.png", np.zeros((7, 8), np.uint8))
    run = command(
        "evaluate",
        "r",
        "p",
        *(f"--output=out.{kind}" for kind in ("csv", "md", "tex")),
        "--log",
        "log",
        "--report",
        "r.html",
    )
    assert run.exit_code == 2
    assert all(f"{name}.png" in run.stderr for name in ("missing", "extra", "broken", "small"))
    assert Path("out.csv").read_text().splitlines()[1].startswith("p,good,9.0,3.0")
    assert "averaged" not in run.stdout + Path("out.md").read_text() + Path("out.tex").read_text()
    assert not Path("log").exists()


@pytest.mark.parametrize(
    "text",
    [
        "reference,prediction,site\nb.png,2.png,north\nsub/a.png,1.png,south\n",
        "\ufeffOur pairs;;\r\n\r\nSite ;Ground truth;P\r\nnorth; "
        "b.png;2.png\r\n;;\r\nsouth;sub\\a.png;1.png\r\n",
    ],
)
def test_a_manifest(here, text):
    folder("r", {"sub/a.png": 10, "b.png": 20, "unlisted.png": 0})
    folder("p", {"1.png": 11, "2.png": 22})
    Path("pairs.csv").write_text(text, encoding="utf-8")
    groups = im.evaluate("r", "p", manifest="pairs.csv", group_by="site").models["p"].groups
    assert {name: group.mean["rmse"] for name, group in groups.items()} == {"north": 2, "south": 1}
    assert command("evaluate", "r", "p", "--manifest", "pairs.csv", "--output", "pairs.csv").exit_code == 2
    with pytest.raises(im.InputError, match="The factors are 'site'"):
        errors("r", "p", manifest="pairs.csv", group_by="town")


def test_a_folder_of_masks(here):
    folder("r", {"a.png": 0})
    for name in ("p", "m"):
        Path(name).mkdir()
    write_png("p/a.png", 5 - 3 * np.eye(8, dtype=np.uint8))
    write_png("m/a_mask.png", np.eye(8, dtype=np.uint8))
    assert errors("r", "p", mask="m") == {"a": 2}


def test_lists_dicts_and_stacks(here):
    x = np.zeros((2, 8, 8))
    y = x + np.array([1, 2])[:, None, None]
    assert (
        errors(x, y)
        == errors(list(x), y)
        == errors(iter(x), tuple(y))
        == errors(x.T, y.T, batch_axis=2)
        == {"0": 1, "1": 2}
    )
    assert errors({"a": x[0], "b": x[1]}, {"b": y[1], "a": y[0]}) == {"a": 1, "b": 2}
    with pytest.raises(im.InputError, match="2 references but"):
        errors(list(x), [y[0]])
    folder("r", {"1.png": 0, "10.png": 0})
    folder("p", {"1_sr.png": 1, "10_sr.png": 2})
    assert errors(["r/1.png", "r/10.png"], ["p/1_sr.png", "p/10_sr.png"]) == {"1": 1, "10": 2}
    with pytest.raises(im.InputError, match="one order"):
        errors(sorted(here.glob("r/*")), sorted(here.glob("p/*")))
