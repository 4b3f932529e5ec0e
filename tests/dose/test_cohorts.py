"""The doses of many patients in `evaluate`."""

import json
import math
from pathlib import Path

import numpy as np
import pytest

import imgmetrics as im
from tests.dose.files import ONES, REGIONS, write_dose, write_structures
from tests.helpers import command


@pytest.mark.parametrize("kind", ["RTSTRUCT", "label map", "folder"])
def test_a_cohorts_dvh_errors(here, kind):
    for folder in ("truth", "good", "bad", "structures"):
        Path(folder).mkdir()
    labels = np.zeros(ONES.shape, np.uint8)
    labels[1:3, 1:3, 1:3] = 3
    for index in range(1, 7):
        for folder, error in (("truth", 0), ("good", index / 64), ("bad", -index / 4)):
            write_dose(f"{folder}/p{index}.dcm", (10 + error) * ONES, (0, 2, 4, 6))
        if kind == "RTSTRUCT":
            write_structures(
                f"structures/p{index}.dcm", {"3": REGIONS["Heart"], f"=Own {index}": REGIONS["PTV"]}
            )
        elif kind == "label map":
            np.save(f"structures/p{index}.npy", labels)
        else:
            Path(f"structures/p{index}").mkdir()
            np.save(f"structures/p{index}/3.npy", labels > 0)
    options = {"dvh_metrics": "mean,D95%[%]", "prescription": 10, "goals": "3: mean >= 8.6"}
    cohort = im.evaluate(
        "truth", ["bad", "good"], structures="structures", gamma=["3%/2mm", "8%/1mm"], **options
    )
    good, bad = (each for each in cohort.dvh_errors if (each.structure, each.metric) == ("3", "mean"))
    assert (good.model, good.bias, bad.bias, bad.largest) == (
        "good",
        *map(pytest.approx, (3.5 / 64, -3.5 / 4, 1.5)),
    )
    assert good.differences[0].p_value == pytest.approx(2 / 2**6)
    assert [value for key, value in cohort["bad"].mean.items() if "pass_rate" in key] == pytest.approx(
        [100 / 6, 50]
    )
    (missed,) = (each.message for each in cohort.findings if each.code == "goal-missed")
    assert "p6" in missed
    assert "DVH errors" in str(cohort)
    run = command(
        "evaluate", "truth", "bad", "--structures", "structures", "--goal", "3: mean >= 8.6", "--json"
    )
    assert run.exit_code == 1
    assert not math.isnan(json.loads(run.stdout)["dvh_errors"][0]["mean_absolute"])
