"""The record that is filed with a comparison."""

import datetime
import hashlib
import json
from pathlib import Path

import numpy as np

import imgmetrics as im
from tests.dose.files import ONES, write_dose, write_plan
from tests.helpers import command


def test_the_record_to_file(uniform_doses, open_page):
    other = write_dose("SECRET.dcm", 4 * ONES, (0, 2, 4, 6), FrameOfReferenceUID="1.9")
    options = (
        "--ignore-frame-of-reference",
        "--protocol",
        "tg218",
        "--title",
        "<b>QA</b>",
        "--report",
        "r.html",
    )
    run = command(
        "dose",
        uniform_doses[0],
        other,
        "--plan",
        write_plan("SECRET_plan.dcm", {"SECRET": 4}),
        *options,
        "--json",
    )
    record, text = json.loads(run.stdout)["record"], open_page("r.html").inner_text("body")
    digest = hashlib.sha256(Path(other).read_bytes()).hexdigest()
    assert (record["sha256"]["prediction"], record["version"]) == ([digest], im.__version__)
    assert record["overrides"] == {"ignore_frame_of_reference": True}
    assert datetime.datetime.fromisoformat(record["date"]) <= datetime.datetime.now(datetime.UTC)
    for words in (
        digest,
        "<b>QA</b>",
        "Verdict: pass",
        "action 90%",
        "ignore_frame_of_reference",
        record["date"],
    ):
        assert words in text
    assert "SECRET" not in run.stdout + Path("r.html").read_text()


def test_a_stored_result_that_has_only_the_spacing_still_names_its_voxels():
    dose = np.arange(1.0, 61).reshape(3, 4, 5)
    result = im.compare_dose(dose, dose, spacing=(2.5, 2, 1))
    for role in ("reference", "prediction"):
        del result.conventions[role]["step_ranges"]
    assert str(result).count("3 x 4 x 5 voxels of 2.5 x 2 x 1 mm") == 2
