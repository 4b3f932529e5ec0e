"""Doses that are each scaled to their own maximum or centre."""

import json

import numpy as np
import pytest

import imgmetrics as im
from tests.dose.files import write_dose
from tests.dose.tanks import ACROSS, DOWN, beam
from tests.helpers import command, message


def profile(positions, doses):
    return im.Image(doses, coordinates=[positions])


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("relative", ["max", "centre"])
def test_the_result_is_that_of_doses_scaled_by_hand(seed, relative):
    rng = np.random.default_rng(seed)
    positions = ACROSS + rng.uniform(-1, 1, ACROSS.size)
    sides = [beam(positions, 0, 50) * rng.normal(1, 0.02, positions.size) for _ in range(2)]
    levels = [side.max() if relative == "max" else np.interp(0, positions, side) for side in sides]
    by_hand = [profile(positions, 100 * side / level) for side, level in zip(sides, levels, strict=True)]
    stored = [profile(positions, side * 10 ** rng.uniform(-18, 6)) for side in sides]
    found, expected = im.compare_dose(*stored, relative=relative), im.compare_dose(*by_hand)
    assert found["rmse"] == pytest.approx(expected["rmse"], rel=1e-9)
    assert found["gamma_pass_rate"] == expected["gamma_pass_rate"]


def test_a_hot_spot_away_from_the_measurement_does_not_set_the_scale():
    plan = np.append(beam(ACROSS, 0, 50), [0, 500])
    plan = profile(np.append(ACROSS, [80, 90]), plan)
    assert im.gamma(profile(ACROSS, 7 * beam(ACROSS, 0, 50)), plan, relative="max").maximum < 0.01


def test_the_centre_of_a_plane_is_its_zero_or_else_its_middle():
    y, x = np.arange(-20.0, 41, 2), np.arange(-30.0, 21, 2)
    plane = beam(x, y[:, None], 50)
    placed = im.Image(plane[::-1], coordinates=[y[::-1], x])
    levels = im.gamma(placed, placed, relative="centre").conventions["relative"]
    assert (levels["reference"], levels["place"]) == (pytest.approx(beam(0, 0, 50)), "position 0")
    levels = im.gamma(plane, 3 * plane, spacing=2, relative="centre").conventions["relative"]
    assert levels["prediction"] == pytest.approx(3 * (beam(-6, 10, 50) + beam(-4, 10, 50)) / 2)


def test_the_centre_of_detectors_is_the_nearest(here):
    rows = [(x, y, 5 * beam(x, y, 50)) for x, y in [(4, 0), (-4, 0), (20, 10), (-20, 30)]]
    np.savetxt("a.csv", rows, delimiter=",", header="x,y,dose", comments="")
    along = np.arange(-40.0, 41, 2)
    plan = im.Image(beam(along, along[:, None], 50), coordinates=[along, along])
    found = im.gamma("a.csv", plan, relative="centre")
    assert found.conventions["relative"]["reference"] == pytest.approx((rows[0][2] + rows[1][2]) / 2)
    assert found.maximum < 0.01


@pytest.mark.parametrize(
    "dose",
    [
        profile(DOWN, beam(0, 0, DOWN)),
        profile(ACROSS + 60, beam(ACROSS, 0, 50)),
        im.Image(np.ones((3, 3, 3)), spacing=1),
    ],
    ids=["depth dose", "field off the axis", "volume"],
)
def test_a_dose_without_a_centre_is_told_to_use_its_maximum(dose):
    with pytest.raises(im.InputError, match=r'cannot be scaled to its centre.*relative="max"'):
        im.gamma(dose, dose, relative="centre")


def test_an_error_of_output_fails_by_default_and_the_record_says_when_it_is_hidden(here):
    dose = np.broadcast_to(beam(ACROSS, ACROSS[:, None], 50), (3, 57, 57))
    pair = write_dose("a.dcm", dose, [0, 2, 4]), write_dose("b.dcm", 0.9 * dose, [0, 2, 4])
    assert im.compare_dose(*pair, min_pass_rate=95).verdict == "fail"
    typed = "dose", *pair, "--min-pass-rate", 95, "--relative", "max"
    found = json.loads(command(*typed, "--json").stdout)
    assert (found["record"]["verdict"], found["record"]["overrides"]) == ("pass", {"relative": "max"})
    assert found["conventions"]["unit"] == "RELATIVE"
    assert "An error in the absolute dose does not show" in " ".join(command(*typed).output.split())
    other = im.compare(*pair, metrics="gamma_pass_rate", relative="max")
    assert (other["gamma_pass_rate"], other.findings[0].code) == (100, "relative-doses")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"protocol": "tg218"}, "TG-218 is for absolute doses"),
        ({"prediction_factor": 2}, "prediction_factor needs the doses in their own units"),
        ({"dose_unit": "Gy"}, "dose_unit needs"),
        ({"prescription": 60}, "prescription needs"),
        ({"clip": True, "data_range": 1}, "clip needs"),
        ({"relative": True}, "relative"),
        ({"goals": "A: mean <= 4 Gy", "structures": {"A": np.ones((3, 3, 3), bool)}}, "no dose in Gy"),
    ],
)
def test_what_needs_an_absolute_dose_is_refused(options, words):
    with pytest.raises(im.InputError, match=words):
        im.compare_dose(np.ones((3, 3, 3)), np.ones((3, 3, 3)), spacing=1, **{"relative": "max"} | options)


def test_a_dose_of_nothing_cannot_be_scaled():
    with pytest.raises(im.InputError, match="no dose above zero"):
        im.gamma(np.ones(9), np.zeros(9), spacing=1, relative="max")


def wedge(y, x):
    return (1 + y / 50 + x / 80) * np.exp(-((y / 15) ** 4) - (x / 15) ** 4)


ALONG = np.arange(-30.0, 31)
FROM_THE_TOP = im.Image(wedge(-ALONG[:, None], ALONG), coordinates=[-ALONG, ALONG])


def test_the_centre_of_a_film_whose_y_falls_is_its_zero():
    film, options = 7 * FROM_THE_TOP.pixels, {"spacing": 1, "relative": "centre"}
    found = im.gamma(film[10:], FROM_THE_TOP, reference_origin=(20, -30), **options)
    assert (found.pass_rate, found.conventions["relative"]["reference"]) == (100, pytest.approx(7))
    lower = im.Image(FROM_THE_TOP.pixels[25:], coordinates=[-ALONG[25:], ALONG])
    with pytest.raises(im.InputError, match="on every side of position 0"):
        im.gamma(film[35:], lower, reference_origin=(-5, -30), **options)


@pytest.mark.parametrize("relative", ["max", "centre"])
def test_the_rate_without_the_shift_is_that_of_a_run_without_align(here, relative):
    film = im.Image(wedge(4 - ALONG[:, None], ALONG), coordinates=[-ALONG, ALONG])
    aligned = im.compare_dose(film, FROM_THE_TOP, relative=relative, align=True)
    (gamma,) = aligned.gamma.values()
    assert gamma.unaligned_pass_rate == im.gamma(film, FROM_THE_TOP, relative=relative).pass_rate < 100
    assert aligned.plot().get_suptitle() == "The plane, after a shift of 4 mm"


def test_a_speck_that_sets_the_scale_is_not_told_another_normalisation():
    film = FROM_THE_TOP.pixels.copy()
    film[5, 5] = 3
    with pytest.raises(im.InputError, match="was taken at a speck") as raised:
        im.gamma(film, FROM_THE_TOP, relative="max")
    assert im.Option("relative", "centre") in raised.value.options


@pytest.mark.parametrize(("relative", "words"), [("centre", "5% lower"), ("max", None)])
def test_a_level_that_one_noisy_sample_has_set_is_named(relative, words):
    plan = np.pad(np.ones((21, 21)), 5)
    film = 3 * plan
    film[15, 15] *= 0.95
    result = im.compare_dose(film, plan, spacing=1, relative=relative)
    found = [each.message for each in result.findings if each.code == "relative-offset"]
    assert [words in each for each in found] == [True] * bool(words)


def test_a_large_mark_that_has_set_the_scale_is_named():
    plan = np.pad(np.ones((21, 21)), 10)
    film = plan.copy()
    film[:8, :8] = 4
    assert "300% higher" in message(im.compare_dose(film, plan, spacing=1, relative="max"), "relative-offset")


def test_a_speck_beside_the_centre_is_offered_no_normalisation():
    plan = np.pad(np.ones((30, 30)), 5)
    film = plan.copy()
    film[19, 19] = 4
    with pytest.raises(im.InputError, match="was taken at a speck") as refusal:
        im.gamma(film, plan, spacing=1, relative="centre")
    assert refusal.value.options == [("mask", ...), ("normalization_dose", "max")]
    assert im.gamma(film, plan, spacing=1, relative="max", mask=film < 4).pass_rate == 100


@pytest.mark.parametrize("relative", ["max", "centre"])
def test_markers_in_the_corners_of_a_plan_do_not_set_its_level(relative):
    plan = np.pad(np.full((21, 21), 2.0), 10)
    film = 50 * plan
    plan[::40, ::40] = 25_000
    found = im.compare_dose(film, plan, spacing=1, relative=relative, min_pass_rate=95)
    assert (found.verdict, found.conventions["relative"]["prediction"]) == ("pass", 2)


def test_a_boost_that_was_not_delivered_is_no_marker():
    film = np.pad(np.ones((60, 60)), 25)
    plan = film.copy()
    plan[3:15, 3:15] = 3
    assert im.compare_dose(film, plan, spacing=1, relative="max", min_pass_rate=95).verdict == "fail"
