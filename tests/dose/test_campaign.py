"""A quick sample of the campaign, whose full figures are in docs/validation.md."""

import numpy as np
import pytest

import imgmetrics as im
from tests.dose.campaign.oracle import most_pass_rate
from tests.dose.campaign.runs import KINDS, is_wrong_pass, run
from tests.dose.campaign.sources import plan_of


def seeds_of(kind, count):
    return range(list(KINDS).index(kind), len(KINDS) * count, len(KINDS))


@pytest.mark.parametrize("kind", KINDS)
def test_no_faulty_check_passes(public, kind):
    runs = [run(seed, public, is_faulty=True) for seed in seeds_of(kind, 16)]
    assert list(filter(is_wrong_pass, runs)) == []
    assert sum(each.outcome == "fail" for each in runs) >= 4  # refusing everything would not do


@pytest.mark.parametrize("kind", KINDS)
def test_sound_checks_pass(public, kind):
    runs = [run(seed, public, is_faulty=False) for seed in seeds_of(kind, 8)]
    assert [each for each in runs if each.outcome != "pass"] == []


@pytest.mark.parametrize("seed", range(6))
def test_the_plain_bound_is_above_the_pass_rate(seed):
    plan = plan_of(np.random.default_rng(seed), None, 1 + seed % 3)
    measured, positions = 1.06 * plan.dose, np.meshgrid(*plan.positions, indexing="ij")
    found = im.gamma(measured, plan.dose, spacing=plan.spacing, normalization_dose="max")
    assert found.pass_rate <= most_pass_rate(measured, positions, plan) < 100
