"""The dose options of a call are checked once, before any dose is read."""

import pickle

import numpy as np
import pytest

import imgmetrics as im
from imgmetrics.dose import settings

COHORT = {name: np.full((3, 3, 3), 2.0) for name in "abc"}


@pytest.mark.parametrize(
    ("name", "value"),
    [("dose_unit", "rad"), ("prediction_factor", -1), ("max_shift_mm", 2), ("prescription", "much")],
)
def test_a_bad_option_is_refused_before_the_first_patient(name, value):
    with pytest.raises(im.InputError, match=name):
        im.Accumulator(spacing=2, **{name: value})


def test_a_cohort_reads_its_goals_once(monkeypatch):
    calls, goals_of = [], settings.goals_of
    monkeypatch.setattr(settings, "goals_of", lambda given: calls.append(given) or goals_of(given))
    masks = {name: {"Heart": dose > 0} for name, dose in COHORT.items()}
    cohort = im.evaluate(COHORT, COHORT, spacing=2, structures=masks, goals="Heart: mean <= 3 Gy")
    assert (cohort.mean["gamma_pass_rate"], calls) == (100, ["Heart: mean <= 3 Gy"])


def test_settings_can_be_sent_to_a_worker():
    own = settings.DoseSettings.of({"protocol": "tg218", "goals": "Heart: mean <= 3 Gy"})
    assert vars(pickle.loads(pickle.dumps(own))) == vars(own)
