"""A protocol judges the pass rate at its own levels."""

import json

import numpy as np
import pytest

from tests.helpers import command


@pytest.mark.parametrize(
    ("failing", "verdict", "status"), [(5, "pass", 0), (6, "review", 0), (10, "review", 0), (11, "fail", 1)]
)
def test_tg218_judges_at_its_tolerance_and_action_levels(here, failing, verdict, status):
    np.save("a.npy", np.ones(100))
    np.save("b.npy", 1.029 + 0.1 * (np.arange(100) < failing))
    run = command("dose", "a.npy", "b.npy", "--spacing", 50, "--protocol", "tg218", "--json")
    document = json.loads(run.stdout)
    assert (document["record"]["verdict"], run.exit_code) == (verdict, status)
    assert document["gamma"]["3%/2mm global"]["passed"] == 100 - failing
    assert (
        command("dose", "a.npy", "b.npy", "--spacing", 50, "--protocol", "tg218", "--cutoff", 50).exit_code
        == 2
    )
