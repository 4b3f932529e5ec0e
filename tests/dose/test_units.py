"""Doses, thresholds and prescriptions carry their units."""

from pathlib import Path

import numpy as np
import pytest

import imgmetrics as im
from imgmetrics._core.declarations import DoseTags
from tests.dose.files import write_beam, write_dose, write_plan
from tests.helpers import codes, command, precisely

GRAY = np.linspace(1, 2, 64).reshape(4, 4, 4)
ALL = {"PTV": np.ones(GRAY.shape, bool)}


def dose(values, unit="", summation=""):
    return im.Image(values, spacing=2).replace(dose_tags=DoseTags(unit, "", summation) if unit else None)


@pytest.mark.parametrize(
    ("reference", "prediction", "options", "unit", "maximum"),
    [
        ((1, "GY"), (100, "CGY"), {}, "GY", 2),
        ((100, "CGY"), (1, "GY"), {}, "CGY", 200),
        ((100, "CGY"), (1, "GY"), {"dose_unit": "gy"}, "GY", 2),
        ((100, "CGY"), (1, "GY"), {"reference_factor": 0.01}, "GY", 2),
        ((100, "CGY"), (1, "GY"), {"prediction_factor": 100}, "CGY", 200),
        ((100, ""), (1, "GY"), {"prediction_factor": 100}, "CGY", 200),
        ((100, ""), (1, "GY"), {"dose_unit": "cGy"}, "CGY", 200),
        ((1, "GY"), (1, "GY"), {"reference_factor": 100, "prediction_factor": 100}, "CGY", 200),
        ((0.01, "GY"), (1, "GY"), {"reference_factor": 100}, "GY", 2),
        ((30, "GY"), (100, "CGY"), {"prediction_factor": 30}, "GY", 60),
        ((50, "RELATIVE"), (100, "CGY"), {"reference_factor": 0.02}, "GY", 2),
        ((50, "RELATIVE"), (1, "RELATIVE"), {"prediction_factor": 50}, "RELATIVE", 100),
        ((50, "RELATIVE"), (1, "GY"), {"prediction_factor": 50}, "RELATIVE", 100),
        ((1, ""), (1, ""), {}, None, 2),
    ],
    ids=str,
)
def test_equal_doses_agree_in_any_units(reference, prediction, options, unit, maximum):
    pair = (dose(times * GRAY, own) for times, own in (reference, prediction))
    result = im.compare_dose(*pair, structures=ALL, **options)
    assert (result.conventions["unit"], result["max_error"]) == (unit, pytest.approx(0, abs=1e-12))
    assert result.structures["PTV"].prediction["max"] == precisely(maximum)


def test_a_relative_dose_needs_its_gray():
    for options in ({}, {"dose_unit": "Gy", "prediction_factor": 2}):
        with pytest.raises(im.InputError, match="reference_factor"):
            im.gamma(dose(GRAY, "RELATIVE"), dose(GRAY, "GY"), **options)
    for goal in ("PTV: max <= 3", "PTV: V1Gy >= 50%"):
        with pytest.raises(im.InputError, match="relative"):
            im.compare_dose(dose(GRAY, "RELATIVE"), dose(GRAY, "RELATIVE"), structures=ALL, goals=goal)


def test_a_dvh_knows_the_unit_of_its_dose():
    histogram = im.dvh(dose(100 * GRAY, "CGY"), ALL["PTV"], prescription="2 Gy")
    metrics = "V1.5Gy[%]", "V150cGy[%]", "max", "max[Gy]", "max[%]"
    assert list(map(histogram.metric, metrics)) == precisely([50, 50, 200, 2, 100])
    assert im.dvh(dose(100 * GRAY, "CGY"), ALL["PTV"], dose_unit="Gy").metric("max") == 2


def test_a_conversion_does_not_replace_the_fractions_of_a_session(here):
    ones = np.ones((4, 8, 8))
    course = write_beam("course.dcm", 30 * ones, summation="PLAN")
    session = write_beam("session.dcm", ones, summation="FRACTION_SESSION")
    plan = write_plan("plan.dcm", {"PTV": 30}, fractions=30)
    result = im.compare_dose(course, session, plan=plan, reference_factor=100, prediction_factor=100)
    assert (result["max_error"], result.conventions["prescription"]) == (0, 3000)


@pytest.mark.parametrize(
    ("limit", "verdict"),
    [("max_error<=3", "pass"), ("max_error<=1 cGy", "fail"), ("max_error<=0.03 Gy", "pass")],
)
def test_a_limit_may_state_its_unit(limit, verdict):
    pair = dose(100 * GRAY, "CGY"), dose(1.01 * GRAY, "GY")
    assert im.compare_dose(*pair, limits=limit).verdict == verdict
    cohort = im.evaluate(*([side] for side in pair), gamma="3%/2mm", limits=limit)
    assert ("limit-broken" in codes(cohort)) == (verdict == "fail")


@pytest.mark.parametrize(
    ("unit", "limit"),
    [("GY", "rmse<=5"), ("", "rmse<=5 cGy"), ("GY", "rmse<=3 dB"), ("GY", "gamma_pass_rate>=0.95")],
)
def test_a_limit_with_a_slip_of_unit_is_refused(unit, limit):
    with pytest.raises(im.InputError, match=r"unit|not in dB|Did you mean 95"):
        im.compare_dose(dose(GRAY, unit), dose(1.5 * GRAY, unit), limits=limit)


def test_a_cohort_averages_no_gray_with_centigray():
    references = [dose(GRAY, "GY"), dose(100 * GRAY, "CGY")]
    predictions = [dose(GRAY + 0.5, "GY")] * 2
    with pytest.raises(im.InputError, match='dose_unit="Gy"'):
        im.evaluate(references, predictions, gamma="3%/2mm")
    assert im.evaluate(references, predictions, gamma="3%/2mm", dose_unit="Gy")["rmse"] == precisely(0.5)


@pytest.mark.parametrize(("prescription", "percent"), [(200, 100), (2, 100), ("2 Gy", 100), ("160 cGy", 125)])
def test_a_prescription_for_doses_in_centigray(prescription, percent):
    side = dose(100 * GRAY, "CGY")
    result = im.compare_dose(side, side, structures=ALL, prescription=prescription, dvh_metrics="max[%]")
    assert result.structures["PTV"].prediction["max[%]"] == precisely(percent)


def test_a_course_in_gray_is_not_read_as_a_fraction_in_centigray():
    side = dose(100 * GRAY, "CGY")
    with pytest.raises(im.InputError, match='"70 cGy" or prescription="70 Gy"'):
        im.compare_dose(side, side, structures=ALL, prescription=70, goals="PTV: D95% >= 95%")


def test_the_command_takes_and_shows_the_units(here):
    np.save("a.npy", 100 * GRAY)
    np.savez("s.npz", **ALL)
    Path("goals.txt").write_text("PTV: max <= 2.1\nPTV: max <= 99%\n")
    arguments = "--spacing", 2, "--structures", "s.npz", "--goals", "goals.txt", "--prescription", "PTV=2 Gy"
    run = command("dose", "a.npy", "a.npy", *arguments, "--dose-unit", "cGy")
    rows = [" ".join(line.split()) for line in run.output.splitlines()]
    assert rows[2:4] == [
        "PTV: max <= 2.1 Gy 2 Gy pass 2 Gy, pass",
        "PTV: max[%] <= 99% 100 % fail 100 %, fail",
    ]
    assert {"Prescription 200 cGy to PTV", "Normalisation 200 cGy"} <= set(rows)


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("is_tagged", [True, False])
def test_advice_on_a_slip_of_100_keeps_the_unit_of_the_results(here, step, is_tagged):
    gray = np.broadcast_to(np.linspace(1, 2, 5), (5, 5, 5))
    right = write_dose("gy.dcm", gray, 2.0 * np.arange(5)) if is_tagged else 100 * gray
    pair, options = (right, gray)[::step], {"dose_unit": "cGy", "structures": {"all": gray > 0}}
    options |= {} if is_tagged else {"spacing": 2}
    (slip,) = (each for each in im.compare_dose(*pair, **options).findings if each.code == "scale-mismatch")
    result = im.compare_dose(*pair, goals="all: max <= 150 cGy", **options, **dict(slip.options))
    assert (result.verdict, result.record["limits"][0].value) == ("fail", pytest.approx(200))


def test_advice_on_fractions_replaces_a_factor_that_only_converts(here):
    x = np.arange(-50, 51, 2.0)
    for name, unit, times in (("one.csv", "cGy", 100), ("all.csv", "Gy", 30)):
        table = np.c_[x, times * 2 * np.exp(-((x / 30) ** 2))]
        np.savetxt(name, table, delimiter=",", header=f"x,dose ({unit})", comments="")
    found = im.compare_dose("one.csv", "all.csv", reference_factor=0.01).findings
    (slip,) = (each for each in found if each.code == "fraction-against-plan")
    assert im.compare_dose("one.csv", "all.csv", protocol="tg218", **dict(slip.options)).verdict == "pass"


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("fractions", [10, 30])
def test_one_fraction_in_centigray_is_not_taken_for_the_course(here, step, fractions):
    fraction = np.broadcast_to(np.linspace(1, 2, 5), (5, 5, 5))
    pair = (write_dose("course.dcm", fractions * fraction, 2.0 * np.arange(5)), 100 * fraction)[::step]
    plan = write_plan("plan.dcm", {}, fractions)
    (slip,) = (
        each
        for each in im.compare_dose(*pair, plan=plan).findings
        if each.options and "smaller" in each.message
    )
    result = im.compare_dose(*pair, plan=plan, **dict(slip.options))
    assert (result["reference_mean"], result["rmse"]) == pytest.approx((1.5 * fractions, 0), abs=1e-4)


def test_a_dose_far_above_its_prescription_keeps_no_lower_limit_whatever_the_structures_name():
    dose = np.full((5, 5, 5), 196.0)
    options = {"spacing": 2, "dose_unit": "Gy", "structures": {"Cube": dose > 0}, "prescription": 20}
    with pytest.raises(im.InputError, match="does not fit"):
        im.compare_dose(dose, dose, goals="Cube: D95% >= 20 Gy", **options)


def test_a_dose_under_one_gray_has_no_default_range():
    dose = np.linspace(0.1, 0.9, 25).reshape(5, 5)
    options = {"spacing": 2, "dose_unit": "Gy"}
    assert "psnr" not in im.compare_dose(dose, dose + 0.01, **options)
    with pytest.raises(im.InputError, match="data_range"):
        im.compare_dose(dose, dose + 0.01, limits="psnr>=30", **options)
    assert im.compare_dose(dose, dose + 0.01, data_range=1, **options)["psnr"] == pytest.approx(40)
