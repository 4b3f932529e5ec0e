"""Sums of beams and of plans."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import imgmetrics as im
from tests.dose.files import ONES, write_beam, write_dose, write_plan
from tests.helpers import codes, command


def test_a_folder_or_a_list_of_beams_is_a_dose(here):
    Path("beams").mkdir()
    beams = [write_beam(f"beams/{beam}.dcm", beam * ONES, beam) for beam in (1, 2)]
    write_plan("beams/plan.dcm", {})
    whole = write_beam("plan.dcm", 3 * ONES, summation="PLAN")
    assert [im.compare_dose(whole, given)["max_error"] for given in ("beams", beams)] == [0, 0]
    assert im.dvh("beams", ONES).metric("mean") == 3
    assert np.array_equal(im.sum_doses(beams, weights=[10, 1]).pixels, 12 * ONES)
    assert command("dose", whole, "beams", "--min-pass-rate", 100).exit_code == 0


def test_a_sum_on_two_grids():
    coarse, fine = np.arange(0, 9.0, 4), np.arange(-1, 10.0)
    doses = im.Image(coarse, spacing=4, origin=0), im.Image(2 * fine, spacing=1, origin=-1)
    assert im.sum_doses(doses).pixels == pytest.approx(3 * coarse)
    with pytest.raises(im.InputError, match="does not cover"):
        im.sum_doses(doses[::-1])


def test_nothing_is_added_twice(here):
    first, second = write_beam("1.dcm", ONES, 1), write_beam("2.dcm", ONES, 2)
    whole, untold = write_beam("p.dcm", 2 * ONES, summation="PLAN"), write_dose("u.dcm", ONES, (0, 2, 4, 6))
    for doses, words in (
        ([first, shutil.copy(first, "copy.dcm")], "beam 1"),
        ([im.sum_doses([first, second]), second], "beam 2"),
        ([whole, second], "own beams"),
        ([untold, shutil.copy(untold, "copy2.dcm")], "same dose"),
    ):
        with pytest.raises(im.InputError, match=words):
            im.sum_doses(doses)
    assert im.sum_doses([whole, write_beam("boost.dcm", ONES, 1, plan="1.9")]).pixels.max() == 3


def test_the_public_plan_is_not_added_to_its_beams(public):
    folder = public / "raystation"
    with pytest.raises(im.InputError, match="own beams"):
        im.sum_doses(folder)
    result = im.compare_dose(
        folder / "plan_dose.dcm", folder / "beam_1.dcm", plan=folder / "rtplan.dcm", max_gamma=1.01
    )
    assert {"plan-without-prescription", "beams-missing"} <= set(codes(result))
