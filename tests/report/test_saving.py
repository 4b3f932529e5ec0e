"""We replace what we wrote, and nothing else."""

import io
import json
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import PIL.Image
import PIL.PngImagePlugin
import pytest

import imgmetrics as im
from tests.helpers import SAMPLES, command

SET = SAMPLES / "set/truth", SAMPLES / "set/bicubic"
PAIR = SET[0] / "0001.png", SET[1] / "0001x2.png"
DOSE = "dose", "dose.npy", "dose.npy", "--spacing", 2
NOTES = "## Notes\n\nMade by imgmetrics\n"


def embedding(ours, suffix):
    """Return files of a user that hold ours, or its mark."""
    buffer = io.BytesIO()
    if suffix == ".png":
        notes = PIL.PngImagePlugin.PngInfo()
        notes.add_text("Description", "Made by imgmetrics")
        PIL.Image.new("L", (2, 2)).save(buffer, "png", pnginfo=notes)
    elif suffix == ".npz":
        np.savez(buffer, gamma=np.eye(2), theirs=np.frombuffer(ours, np.uint8))
    elif suffix == ".pdf":  # with an annotation, which is added to the end
        return [ours + b"99 0 obj\n<< /Contents (Mine) >>\nendobj\ntrailer\n<< /Prev 9 >>\n%%EOF\n"]
    elif suffix == ".svg":
        return [b"<svg><text>Mine</text>" + ours[ours.index(b"<svg") :] + b"</svg>"]
    elif suffix in (".nrrd", ".mha"):
        return [ours.replace(b"Source", b"Remark")]
    elif suffix.startswith(".nii"):
        return [b"Mine" + ours]
    else:
        return [b"Mine\n" + ours, ours + b"Mine\n"]
    return [buffer.getvalue()]


@pytest.fixture
def dose(here):
    np.save("dose.npy", np.arange(1.0, 121).reshape(4, 5, 6))


@pytest.mark.usefixtures("dose")
@pytest.mark.parametrize(
    ("arguments", "suffixes"),
    [
        (("compare", *PAIR, "--plot"), ".png .pdf .svg"),
        (("compare", *PAIR, "--report"), ".html"),
        (("evaluate", *SET, "--output"), ".csv .json .md .tex"),
        ((*DOSE, "--save-gamma"), ".npz .nii .nii.gz .nrrd .mha"),
        (("check", *PAIR, "--junit"), ".xml"),
        (("check", *PAIR, "--summary"), ".md .txt"),
        (("check", *PAIR, "--report"), ".html"),
    ],
)
def test_each_output_replaces_its_own_kind_only(arguments, suffixes):
    for suffix in suffixes.split():
        ours, theirs = Path(f"ours{suffix}"), Path(f"theirs{suffix}")
        ours.touch()
        theirs.write_text(NOTES)
        assert [command(*arguments, path).exit_code < 2 for path in (ours, ours, theirs)] == [
            True,
            True,
            False,
        ]
        assert (ours.stat().st_size > 0, theirs.read_text()) == (True, NOTES)
        mine = embedding(ours.read_bytes(), suffix)
        for content in mine:
            theirs.write_bytes(content)
            assert (command(*arguments, theirs).exit_code, theirs.read_bytes()) == (2, content)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("mine.md", "## Models\n\n| model | image size |\n|---|---|\n| U-Net | 512 |\n"),
        ("mine.csv", "model,image,psnr,conventions\nU-Net,a,30,as in the paper\n"),
        ("mine.json", '{\n  "format": 1,\n  "models": ["U-Net"]\n}\n'),
        ("mine.tex", "% Needs \\usepackage{booktabs}. With graphicx too, a wide table shrinks to fit.\n"),
    ],
)
def test_a_table_that_looks_like_ours_is_kept(here, name, text):
    Path(name).write_text(text)
    assert (command("evaluate", *SET, "--output", name).exit_code, Path(name).read_text()) == (2, text)


@pytest.mark.usefixtures("dose")
def test_marked_files_load_in_their_readers():
    evaluation = im.evaluate(*SET)
    for name in ("t.csv", "t.json", "t.md"):
        evaluation.save(name)
        Path(name).write_bytes(Path(name).read_bytes().replace(b"\n", b"\r\n"))  # as Git on Windows does
        evaluation.save(name)
    assert list(pd.read_csv("t.csv")) == list(evaluation.to_dataframe())
    assert json.loads(Path("t.json").read_text())["generator"].startswith("Made by imgmetrics")
    assert command("check", *PAIR, "--summary", "t.md").exit_code == 2
    command("check", *PAIR, "--junit", "j.xml")
    assert ElementTree.parse("j.xml").getroot().tag == "testsuites"
    command(*DOSE, "--save-gamma", "map.npz")
    assert (im.load("map.npz").shape, np.load("map.npz")["gamma"].shape) == ((4, 5, 6), (4, 5, 6))
    assert zipfile.ZipFile("map.npz").comment == b"Made by imgmetrics"


@pytest.mark.parametrize(
    "text",
    ['{"format": 1, "time": "noon", "loss": 3}\n', '{"format": "png"}\n', '{\n"format": 1\n}', "[1]\n"],
)
def test_no_run_is_added_to_a_users_own_log(here, text):
    Path("mine.jsonl").write_text(text)
    refused = command("evaluate", *SET, "--log", "mine.jsonl")
    assert (refused.exit_code, Path("mine.jsonl").read_text()) == (2, text)


def test_a_run_log_is_never_replaced(here):
    assert command("evaluate", *SET, "--output", "runs.json", "--log", "runs.json").exit_code == 2
    evaluation = im.evaluate(*SET)
    evaluation.log("runs.json")
    with pytest.raises(im.InputError, match="would be lost"):
        evaluation.save("runs.json")
    assert (command("evaluate", *SET, "--output", "runs.json").exit_code, len(im.history("runs.json"))) == (
        2,
        1,
    )


@pytest.mark.usefixtures("dose")
def test_no_file_of_an_input_folder_is_replaced():
    Path("masks").mkdir()
    np.savez("masks/PTV.npz", gamma=np.load("dose.npy") > 60)
    before = Path("masks/PTV.npz").read_bytes()
    refused = command(*DOSE, "--structures", "masks", "--save-gamma", "masks/PTV.npz")
    assert (refused.exit_code, "one of the inputs" in refused.output, Path("masks/PTV.npz").read_bytes()) == (
        2,
        True,
        before,
    )
