"""Rows pass through JSON unchanged, and nothing that it names is imported."""

import pickle
import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import imgmetrics as im
from imgmetrics._evaluate.plain_data import as_line, from_lines
from tests.helpers import DOSE, PHOTO, PLAIN_KEYS, run_python


class Own(NamedTuple):
    text: str
    value: float | None


def test_values_keep_their_types():
    shared = {1: (2, [3.0]), ("a", None): {4}}
    value = [shared, shared, Own("é\n", None), np.float32(0.1), np.eye(2, dtype=">i2"), Counter("aab"), 1j]
    value += [b"\0", float("nan"), -np.inf, 2**70, True]
    (found,) = from_lines(as_line(value))
    assert repr(found) == repr(value)
    assert found[0] is found[1]


@pytest.mark.parametrize("value", [np.array([None]), np.ma.array([1]), len, Own])
def test_anything_else_is_refused(value):
    with pytest.raises(im.InputError, match="not plain data"):
        as_line([value])


def test_a_module_that_a_state_names_is_not_imported():
    with pytest.raises(ValueError, match="not known here"):
        list(from_lines(b'{"tabnanny.NannyNag.0":[]}', ["tabnanny"]))
    assert "tabnanny" not in sys.modules


def test_a_process_that_has_written_nothing_reads_every_kind_of_row(here):
    picture, dose = im.load(PHOTO[0]).pixels[:180, :180], np.load(DOSE[0])
    updates = [
        (im.Accumulator(PLAIN_KEYS, crop=1), picture, picture // 2 / 255),
        (im.Accumulator(labels=1 + np.eye(12, dtype=int)), 900 * np.eye(12), np.ones((12, 12))),
        (im.Accumulator("gamma_pass_rate"), im.Image(dose, spacing=2), im.Image(dose, spacing=2)),
    ]
    states = []
    for accumulator, *pair in updates:
        accumulator.update(*pair)
        states.append((accumulator._rows, accumulator._survey))
    Path("state").write_bytes(b"".join(map(as_line, states)))
    run_python(
        "import pickle, imgmetrics as im; from imgmetrics._evaluate.plain_data import from_lines\n"
        f"im.Accumulator({[*PLAIN_KEYS, 'gamma_pass_rate']})\n"
        "pickle.dump(list(from_lines(open('state', 'rb').read())), open('found', 'wb'))"
    )
    found = pickle.loads(Path("found").read_bytes())
    assert repr(found) == repr(states)
    (row,), (expected,) = found[1][0], states[1][0]
    assert row.values.left_out == expected.values.left_out != {}
    assert [each.options for each in row.findings] == [each.options for each in expected.findings]
