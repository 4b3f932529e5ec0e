"""A goal passes only on whole evidence, and in the unit that was meant."""

from pathlib import Path

import numpy as np
import openpyxl
import pydicom
import pytest

import imgmetrics as im
from tests.dose.files import dataset, square, write_beam, write_dose, write_plan, write_structures
from tests.helpers import codes, command, message

QUICK = {"search": "voxel", "max_gamma": 1.01}
Z = 2.0 * np.arange(30)
DOSE = np.broadcast_to((0.5 + 59.5 / (1 + np.exp((abs(Z - 20) - 12) / 1.5)))[:, None, None], (30, 9, 9))
"""About 60 Gy from z = 12 to 28 mm, and 0.5 Gy from z = 45 mm."""


def slab(first, last):
    return [square(3, 13, z) for z in range(first, last + 1, 2)]


@pytest.fixture
def patient(here):
    write_structures("s.dcm", {"PTV": slab(16, 24), "Cord": slab(32, 80), "Lens": slab(90, 94)})
    return write_dose("whole.dcm", DOSE, Z)


def judged(reference, prediction, goal, **options):
    options = {"structures": "s.dcm", **QUICK, **options}
    (judgement,) = im.compare_dose(reference, prediction, goals=goal, **options).record["limits"]
    return judgement


@pytest.fixture(scope="module")
def ray(public):
    """Judge a goal on the public plan, which peaks at 2.21 Gy."""
    folder = public / "raystation"
    plan, structures = im.load(folder / "plan_dose.dcm"), im.load_structures(folder / "structures.dcm")
    cube = {"Cube101010": structures["Cube101010"]}
    return lambda goal, prediction=plan, **options: judged(plan, prediction, goal, structures=cube, **options)


def test_a_volume_needs_percent_or_cc(ray):
    with pytest.raises(im.InputError, match="cc or %"):
        ray("Cube101010: V95% >= 98", prescription=2, prediction_factor=0.92)
    found = ray("Cube101010: V95% >= 98%", prescription=2, prediction_factor=0.92)
    assert (found.outcome, found.value) == ("fail", pytest.approx(37, abs=1))


def test_a_heading_gives_the_unit(ray, here):
    Path("goals.csv").write_text("Structure,Metric,Relation,Limit (cGy)\nCube101010,max,<=,210\n")
    found = ray("goals.csv")
    assert (found.outcome, found.value, found.unit) == ("fail", pytest.approx(221, abs=1), "cGy")


def test_a_title_may_give_percent(patient):
    Path("goals.csv").write_text("Doses in % of prescription\nStructure,Metric,Limit\nPTV,max,<= 70\n")
    found = judged(patient, patient, "goals.csv", prescription=60)
    assert (found.limit, found.outcome) == ("<= 70%", "fail")


def test_a_factor_of_100_gives_centigray(ray):
    found = ray("Cube101010: D95% >= 250 cGy", reference_factor=100, prediction_factor=100)
    assert (found.outcome, found.value) == ("fail", pytest.approx(196.6, abs=0.1))


def test_a_prescription_must_fit_the_reference(ray, here):
    for goal, options in (
        ("max <= 107%", {"prescription": 200}),
        ("max <= 45 Gy", {"plan": write_plan("plan.dcm", {"target": 60}, fractions=30)}),
        ("D95% >= 95%", {"prescription": 0.5}),
    ):
        with pytest.raises(im.InputError, match=r"cGy.*fractions"):
            ray(f"Cube101010: {goal}", **options)
    assert ray("Cube101010: D95% >= 95%", prescription=2).outcome == "pass"


@pytest.mark.parametrize(("prescription", "fits"), [(19, False), (21, True), (89, True), (91, False)])
def test_a_prescription_must_fit_its_target(patient, prescription, fits):
    run = command(
        "dose",
        patient,
        patient,
        "--structures",
        "s.dcm",
        "--prescription",
        prescription,
        "--goal",
        "PTV: max <= 70",
    )
    assert run.exit_code == (0 if fits else 2)


def test_a_dose_that_lacks_a_beam_keeps_no_goal(ray, public):
    folder = public / "raystation"
    beam, plan = folder / "beam_1.dcm", folder / "rtplan.dcm"
    for found in (
        judged(beam, beam, "Cube101010: max <= 2.0", structures=folder / "structures.dcm", plan=plan),
        ray("Cube101010: max <= 2.3", beam),
        judged(beam, beam, "Cube101010: max <= 2.0", structures=folder / "structures.dcm"),
    ):
        assert (found.outcome, found.value < 2, "beams" in found.reason) == ("fail", True, True)
    assert ray("Cube101010: max <= 2.3", [beam, folder / "beam_2.dcm"], plan=plan).outcome == "pass"
    assert im.compare_dose(beam, beam, plan=plan, protocol="tg218").verdict == "pass"


def test_the_reference_tells_which_beams_there_are(patient):
    beams = [write_beam(f"{beam}.dcm", share * DOSE, beam) for beam, share in ((1, 0.9), (2, 0.1))]
    assert "lacks these beams of the plan: 2" in judged(beams, beams[0], "PTV: max <= 58").reason
    assert (
        "beams of the plan: 2" in judged(beams, im.sum_doses(beams, weights=[1, 0]), "PTV: max <= 58").reason
    )


@pytest.mark.parametrize(
    ("goal", "options", "words"),
    [
        ("Cord: max <= 4500", {}, "over twice"),
        ("PTV: max <= 107", {"prescription": 50}, "Gy or in percent"),
        ("PTV: V95% >= 0.98%", {"prescription": 60}, "Did you mean 98%"),
        ("PTV: gamma_pass_rate >= 0.95", {}, "Did you mean 95%"),
        ("PTV: D95% >= 5.700 cGy", {}, "thousands"),
        ("PTV: V6,000cGy >= 95%", {}, "thousands"),
        ("PTV: D95% within 2", {}, "Gy or cGy or %"),
        ("PTV: HI <= 10%", {}, "not in %"),
        ("PTV: CI <= 1.2", {"prescription": 58}, "Paddick"),
        ("PTV: HI < 1.2", {}, "another definition"),
    ],
)
def test_a_goal_with_two_readings_is_refused(patient, goal, options, words):
    with pytest.raises(im.InputError, match=words):
        judged(patient, patient, goal, **options)


@pytest.mark.parametrize("goal", ["PTV: D95% >= 65", "PTV: D95% >= 6500 cGy", "PTV: V65Gy >= 95%"])
@pytest.mark.parametrize("fractions", [1, 30])
def test_centigray_without_a_unit_keeps_no_lower_limit(goal, fractions):
    dose, options = 100 * DOSE / fractions, {"spacing": 2, "structures": {"PTV": DOSE > 59}}
    with pytest.raises(im.InputError, match="state no unit") as refusal:
        judged(dose, dose, goal, **options)
    assert judged(dose, dose, goal, **dict(refusal.value.options[:1]), **options).outcome == "fail"


@pytest.mark.parametrize(("times", "goal"), [(1 / 30, "PTV: max <= 55 Gy"), (100, "PTV: D95% >= 65 Gy")])
def test_a_prediction_of_another_level_keeps_no_goal(patient, times, goal):
    found = judged(patient, times * im.load(patient).pixels, goal)
    ((name, factor),) = im.InputError(found.reason).options
    assert (found.outcome, factor * times) == ("fail", pytest.approx(1))
    mended = judged(patient, times * DOSE, goal, **{name: factor})
    assert (mended.outcome, mended.reason, mended.value) == ("fail", "", pytest.approx(60, abs=0.6))


def test_a_factor_is_no_remedy_for_one_patient_of_a_cohort():
    cohort = im.evaluate([DOSE] * 2, [DOSE, 100 * DOSE], spacing=2, gamma="3%/2mm", **QUICK)
    assert "convert these files" in message(cohort, "scale-mismatch")


def test_one_session_keeps_no_limit_of_a_course(patient):
    session = write_beam("session.dcm", DOSE / 30, summation="FRACTION_SESSION")
    for goal in ("PTV: max <= 45 Gy", "Cord: max <= 2 Gy", "PTV: mean within 1 Gy"):
        with pytest.raises(im.InputError, match="one session"):
            judged(session, session, goal)
        assert judged(session, session, goal, reference_factor=1, prediction_factor=1).outcome == "pass"


@pytest.mark.parametrize(
    ("gain", "plan", "factor"), [(0.94, False, ...), (1.07, False, ...), (0.94, True, 30)]
)
def test_no_number_of_fractions_is_fitted_to_a_measurement(patient, gain, plan, factor):
    options = {"plan": write_plan("plan.dcm", {}, 30)} if plan else {}
    result = im.compare_dose(gain * DOSE / 30, patient, **options, **QUICK)
    assert im.InputError(message(result, "fraction-against-plan")).options == [("reference_factor", factor)]


def test_fractions_are_applied_once_whatever_else_multiplies_a_session(patient):
    session = write_beam("session.dcm", DOSE / 30, summation="FRACTION_SESSION")
    plan, rbe = write_plan("plan.dcm", {}, 30), {"reference_factor": 1.1, "prediction_factor": 1.1}
    assert judged(session, session, "PTV: max <= 61", plan=plan, **rbe).value == pytest.approx(66, rel=2e-3)
    course = im.sum_doses([session], weights=[30])
    assert judged(patient, course, "PTV: max <= 61", plan=plan).value == pytest.approx(60, rel=2e-3)
    with pytest.raises(im.InputError, match="one session"):
        judged(session, session, "PTV: max <= 45 Gy", **rbe)


def test_a_prediction_that_lacks_the_boost_keeps_no_goal(patient):
    first = write_beam("first.dcm", DOSE, summation="PLAN")
    boost = write_beam("boost.dcm", DOSE / 6, plan="1.9", summation="PLAN")
    assert "lacks one of the plans" in judged([first, boost], first, "PTV: max <= 65").reason


def test_each_plan_of_a_course_has_its_own_fractions(patient):
    sessions = [
        write_beam(f"{uid}.dcm", DOSE / 30, plan=uid, summation="FRACTION_SESSION")
        for uid in ("1.2.3", "1.9")
    ]
    plan = write_plan("plan.dcm", {}, 30)
    with pytest.raises(im.InputError, match="several plans"):
        judged(sessions, sessions, "PTV: D95% >= 70 Gy", plan=plan)
    course = im.sum_doses(sessions, weights=[30, 1])
    assert judged(course, course, "PTV: max <= 63", plan=plan).value == pytest.approx(62, rel=2e-3)


def test_a_small_beam_that_is_missing_passes_no_protocol(patient):
    whole, most = write_beam("plan_dose.dcm", DOSE, summation="PLAN"), write_beam("1.dcm", 0.98 * DOSE, 1)
    options = {"plan": write_plan("plan.dcm", {}, 1, (1, 2)), "protocol": "tg218"}
    result = im.compare_dose(whole, most, **options)
    assert (result["gamma_pass_rate"], result.verdict) == (100, "fail")
    assert im.compare_dose(DOSE, most, **options).verdict == "pass"


@pytest.mark.parametrize("has_plan", [True, False])
@pytest.mark.parametrize("step", [1, -1])
def test_one_beam_keeps_no_upper_limit_if_the_other_dose_has_no_tags(patient, has_plan, step):
    options = {"plan": write_plan("plan.dcm", {}, 1, (1, 2))} if has_plan else {}
    found = judged(*(write_beam("1.dcm", DOSE, 1), 1.005 * DOSE)[::step], "PTV: max <= 63", **options)
    assert (found.outcome, "beam" in found.reason) == ("fail", True)


def test_a_whole_plan_keeps_its_limit_against_one_beam_only_if_it_has_more_dose(patient):
    beam, plan = write_beam("1.dcm", 0.7 * DOSE, 1), write_plan("plan.dcm", {}, 1, (1, 2))
    for share, outcome in ((0.7, "fail"), (1, "pass")):
        whole = write_beam("sum.dcm", share * DOSE, summation="PLAN")
        assert judged(beam, whole, "PTV: max <= 63", plan=plan).outcome == outcome


def test_a_setup_field_is_no_missing_beam(patient):
    plan = pydicom.dcmread(write_plan("plan.dcm", {}, 1, (1, 9)))
    plan.BeamSequence = [dataset(BeamNumber=9, TreatmentDeliveryType="SETUP")]
    beam = write_beam("1.dcm", DOSE, 1)
    assert judged(beam, beam, "PTV: max <= 63", plan="plan.dcm").outcome == "fail"
    plan.save_as("plan.dcm")
    assert judged(beam, beam, "PTV: max <= 63", plan="plan.dcm").outcome == "pass"


def test_no_goal_passes_for_want_of_dose(patient):
    assert "no dose" in judged(patient, 0 * DOSE, "Cord: max <= 45 Gy").reason
    options = {"reference_factor": 1 / 30, "prediction_factor": 1.2 / 30}
    assert "nowhere near" in judged(patient, patient, "PTV: V57Gy within 2%", **options).reason


def test_a_reference_of_one_beam_excuses_no_prescription(patient):
    beam, plan = write_beam("1.dcm", DOSE / 2, 1), write_plan("plan.dcm", {}, 1, (1, 2))
    with pytest.raises(im.InputError, match="does not fit"):
        judged(beam, 0.9 * DOSE, "PTV: max <= 107%", plan=plan, prescription=6000)


def test_a_prediction_that_is_cut_keeps_no_limit_on_the_dose_score(patient):
    half, structures = write_dose("half.dcm", DOSE[:11], Z[:11]), {"possible_dose_mask": DOSE > 0}
    assert im.compare_dose(patient, half, structures=structures, limits="dose_score<=0.5").verdict == "fail"


@pytest.mark.parametrize(("other", "spelling"), [("Cord", "Cord (2)"), ("CORD", "CORD (1)")])
def test_a_name_that_fits_two_structures_is_refused(patient, other, spelling):
    write_structures("s.dcm", [("Cord", slab(50, 54)), (other, slab(16, 24))])
    with pytest.raises(im.InputError, match="fits 2 structures") as refusal:
        judged(patient, patient, "Cord: max <= 45")
    assert str(refusal.value).endswith(f"'Cord (1)', '{spelling}'.")
    outcomes = [judged(patient, patient, f"{name}: max <= 45").outcome for name in ("Cord (1)", spelling)]
    assert outcomes == ["pass", "fail"]


def test_several_targets_need_a_prescription_each(patient):
    write_structures("s.dcm", {"PTV": slab(16, 24), "CTV": slab(18, 22), "Lung-PTV": slab(40, 50)})
    start = "dose", patient, patient, "--structures", "s.dcm", "--goal", "PTV: D95% >= 95%", "--prescription"
    refused = command(*start, 60)
    assert (refused.exit_code, "--prescription PTV=60" in refused.output) == (2, True)
    assert command(*start, "PTV=60").exit_code == 0
    write_structures("s.dcm", {"PTV": slab(16, 24), "Lung-PTV": slab(40, 50)})
    assert command(*start, 60).exit_code == 0


@pytest.mark.parametrize(
    "goal",
    [
        "D95% >= 57",
        "mean >= 55",
        "max <= 63",
        "V57Gy >= 95%",
        "HI <= 0.1",
        "D50% within 2%",
        "gamma_pass_rate >= 95",
    ],
)
def test_half_a_target_keeps_no_goal(patient, goal):
    half = write_dose("half.dcm", DOSE[:11], Z[:11])
    assert judged(patient, patient, f"PTV: {goal}").outcome == "pass"
    found = judged(half, half, f"PTV: {goal}")
    assert (found.outcome, "no dose in 40% of PTV" in found.reason) == ("fail", True)


@pytest.mark.parametrize(
    ("goal", "outcome"),
    [
        ("Cord: max <= 45", "pass"),
        ("Cord: D2cc <= 45", "pass"),
        ("Cord: V20Gy <= 5%", "pass"),
        ("Cord: min >= 0.4", "fail"),
        ("Cord: max within 2%", "fail"),
        ("Lens: max <= 5", "fail"),
    ],
)
def test_a_cord_may_run_out_of_the_grid_at_a_low_dose(patient, goal, outcome):
    assert judged(patient, patient, goal).outcome == outcome


def test_a_goal_on_a_cut_structure_has_the_value_of_its_worse_bound(patient):
    inside = np.interp(np.linspace(31, 59, 2801), Z, DOSE[:, 0, 0]).mean()
    expected = (28 * inside + 22 * DOSE[-1, 0, 0]) / 50
    assert judged(patient, patient, "Cord: mean <= 5").value == pytest.approx(expected, rel=2e-3)


def test_a_dose_that_rises_towards_the_edge_has_no_bound(patient):
    rising = write_dose("rising.dcm", DOSE + np.clip(Z - 50, 0, None)[:, None, None] / 4, Z)
    found = judged(rising, rising, "Cord: max <= 45")
    assert (found.outcome, "of any size" in found.reason) == ("fail", True)


def test_a_hole_in_the_dose_has_no_bound():
    dose = DOSE.copy()
    dose[25, 4, 4] = np.nan
    assert judged(dose, dose, "Cord: max <= 45", spacing=2, structures={"Cord": DOSE < 1}).outcome == "fail"


def test_an_isodose_that_the_grid_cuts_gives_no_index(patient):
    assert "cuts the isodose" in judged(patient, patient, "PTV: CI >= 0.01", prescription=58).reason


@pytest.mark.parametrize("kind", ["contours", "mask"])
def test_dvhs_are_compared_where_both_grids_cover(patient, kind):
    short = write_dose("short.dcm", DOSE[:20], Z[:20])
    structures = (
        "s.dcm" if kind == "contours" else {"Cord": np.broadcast_to(Z[:, None, None] > 31, DOSE.shape)}
    )
    for pair in ((patient, short), (short, patient))[: 2 if kind == "contours" else 1]:
        cord = im.compare_dose(*pair, structures=structures, **QUICK).structures["Cord"]
        assert cord.reference["mean"] == pytest.approx(DOSE[16:20].mean(), rel=0.1)
        assert cord.difference["mean"] == pytest.approx(0, abs=0.05)


def test_a_limit_on_errors_needs_the_whole_field(patient):
    for frames, verdict in ((11, "fail"), (25, "pass")):
        part = write_dose("part.dcm", DOSE[:frames], Z[:frames])
        assert im.compare_dose(patient, part, limits="rmse<=0.1", **QUICK).verdict == verdict
        cohort = im.evaluate([patient], [part], gamma="3%/2mm", limits="mean rmse<=0.1", **QUICK)
        assert ("limit-broken" in codes(cohort)) == (verdict == "fail")


def test_a_plane_has_no_dvhs(patient):
    plane = write_dose("plane.dcm", DOSE[10:11], [0], position=(0, 0, 20))
    result = im.compare_dose(plane, patient, structures="s.dcm")
    target = result.structures["PTV"]
    assert (result.dvhs, target.reference, target.pass_rates) == ({}, {}, {"3%/2mm global": 100})
    assert "no-dvh" in codes(result)
    result.report("page.html")
    with pytest.raises(im.InputError, match="no DVH"):
        judged(plane, patient, "PTV: mean <= 70")


def test_a_target_has_its_own_pass_rate():
    dose, target = np.full((10, 10, 10), 60.0), np.zeros((10, 10, 10), bool)
    target[0, 0] = True
    other = dose.copy()
    other[0, 0, :3] = 50
    options = {"spacing": 50, "min_pass_rate": 95, "goals": "PTV: gamma_pass_rate >= 95%", "search": "voxel"}
    result = im.compare_dose(dose, other, structures={"PTV": target}, **options)
    assert [(each.value, each.outcome) for each in result.record["limits"]] == [(99.7, "pass"), (70, "fail")]
    cohort = im.evaluate([dose], [other], structures={"PTV": target}, **options)
    assert "it is 70.00%" in message(cohort, "goal-missed")
    masked = im.compare_dose(dose, other, structures={"PTV": target}, mask=other > 55, **options)
    assert (masked.verdict, "mask leaves out" in masked.record["limits"][1].reason) == ("fail", True)


@pytest.mark.parametrize(
    ("goal", "value", "outcome"),
    [
        ("mean within 2%", -2, "pass"),
        ("mean within 1.9%", -2, "fail"),
        ("mean within ±1 Gy", -1.01, "fail"),
        ("max within 200 cGy", -200, "pass"),
        ("max[%] within 2.5%", -2, "pass"),
        ("V50Gy within 2.5%", -2, "pass"),
        ("V50Gy[cc] within 2.5%", -200 / 51, "fail"),
        ("V50Gy within 0.5 cc", -2, "fail"),
        ("V101Gy[cc] within 2%", 0, "pass"),
        ("HI within 0.01", 0, "pass"),
    ],
)
def test_a_goal_on_the_difference(goal, value, outcome):
    dose = np.arange(1.0, 101).reshape(4, 5, 5)
    options = {"spacing": 10, "structures": {"PTV": dose > 0}, "prescription": 50, "dose_unit": "Gy"}
    found = judged(dose, 0.98 * dose, f"PTV: {goal}", **options)
    assert (found.value, found.outcome) == (pytest.approx(value, abs=1e-8), outcome)


TABLES = {
    "remarks": "Structure,Metric,Relation,Limit,Unit,Remarks\nPTV,V57Gy,>=,9.85E+01,%,ICRU "
    "83\nCord,max,<=,4500,cGy,\n",
    "order": "Limit;Priority;ROI name;Op;DVH metric\n98,5 %;1;PTV;>=;V57Gy\n;;;;\n4500 cGy;2;Cord;≤;max\n",
    "two limits": "Organ\tMetric\tSign\tLimit [C Gy]\tLimit "
    "[%]\nPTV\tV57Gy\t>=\t\t98.5\nCord\tmax\t<=\t4500\t\n",
    "both units": "Prostate, arm 2\n\nstructure,metric,limit (cGy or %)\nPTV,V57Gy,>= 98.5\nCord,max,<= 4500 "
    "cGy\n",
    "numbered": "No.,Structure,Metric,Limit\n#1,PTV,V57Gy,>= 98.5%\n# 9,PTV,max,<= 1\n#2,Cord,max,<= 4500 "
    "cGy\n",
    "title": "# Prescription (Gy): 60\n# doses in cGy\n# Rx (Gy): 60\nPTV: V57Gy >= 98.5%\nCord: max <= "
    "4500\n",
    "whole goals": "| Structure | Goal | Note |\n|---|---|---|\n| PTV | V57Gy >= 98.5% | |\n| Cord | max <= "
    "4500 cGy | hard |\n",
}


@pytest.mark.parametrize("name", [*TABLES, "workbook"])
def test_a_table_of_goals_is_read_by_its_header(patient, name):
    if name == "workbook":
        book = openpyxl.Workbook()
        for row in (["Structure", "Metric", "Relation", "Limit"], ["PTV", "V57Gy", ">=", 0.985]):
            book.active.append(row)
        book.active.append(["Cord", "max", "<=", 4500])
        book.active["D2"].number_format, book.active["D3"].number_format = "0.0%", '0" cGy"'
        book.save("goals")
    else:
        Path("goals").write_text(TABLES[name], encoding="utf-8")
    result = im.compare_dose(patient, patient, structures="s.dcm", goals="goals", **QUICK)
    assert [(each.subject, each.limit) for each in result.record["limits"]] == [
        ("PTV: V57Gy[%]", ">= 98.5%"),
        ("Cord: max", "<= 4500 cGy"),
    ]
    assert result.record["limits"][1].value == pytest.approx(100 * DOSE[15:17].mean(), rel=1e-3)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Structure,Metric,Relation,Limit\nPTV,D95%,>=,59,9\n", "decimal comma"),
        ("Structure,Metric,Relation,Limit (Gy),Limit (%)\nPTV,D95%,>=,57,95\n", "Keep one"),
        ("Structure,Metric,Relation,Limit (Gy or %)\nPTV,max,<=,107\n", "Gy or %"),
        ("Structure,Metric,Relation,Limit (Gy/fx)\nPTV,D95%,>=,2.2\n", "one fraction"),
        ("Structure,Metric,Limit (BED Gy)\nCord,max,<45\n", "biological"),
        ("Structure,Metric,Limit (EQD2)\nCord,max,<45 Gy\n", "biological"),
        ("Structure,Metric,Limit,Basis\nCord,max,<45 Gy,per fraction\n", "one fraction"),
        ("Structure,Metric 1,Limit 1,Metric 2,Limit 2\nCord,max,<45 Gy,mean,<2 Gy\n", "row of its own"),
        ("Tumor bed, 2 Gy per fraction\nCord: max <= 45 Gy, mean <= 2 Gy\n", "several goals"),
        ("Structure,Metric,Goal,Upper\nPTV,mean,>=50 Gy,<=55 Gy\n", "second goal"),
        ("Structure,Type,Volume (cc),Dose (Gy)\nCord,Max,1,<=30\n", "D1cc"),
        ("Structure,Metric,Limit\n,max,<=30\n", "no structure"),
        ("Structure,Constraint,Also\nCord,max <= 50 Gy,mean <= 1 Gy\n", "second goal"),
        ("Structure,Metric,Relation,Limit\nPTV,D95%,>=,\n", "not a goal"),
    ],
)
def test_a_row_of_goals_that_is_unclear_is_refused(patient, text, words):
    Path("goals.csv").write_text(text)
    with pytest.raises(im.InputError, match=f"Line 2 of goals.csv: .*{words}"):
        judged(patient, patient, "goals.csv")


@pytest.mark.parametrize("goal", ["PTV: D2 <= 70 Gy", "PTV: D0.95 >= 50 Gy", "PTV: D0.03 <= 110%"])
def test_a_small_bare_volume_is_refused(patient, goal):
    with pytest.raises(im.InputError, match="percent or in cc"):
        judged(patient, patient, goal, prescription=60)
    assert judged(patient, patient, "PTV: D2 <= 107%", prescription=60).outcome == "pass"


@pytest.mark.parametrize(("fractions", "goal"), [(30, "PTV: max <= 45 Gy"), (1, "PTV: V4500Gy <= 0.03 cc")])
def test_a_limit_far_above_the_prescription_is_refused(patient, fractions, goal):
    dose = write_dose("part.dcm", DOSE / fractions, Z)
    with pytest.raises(im.InputError, match="10 times the prescription"):
        judged(dose, dose, goal, prescription=60 / fractions)


def test_a_prediction_that_was_cut_and_filled_with_zeros_keeps_no_limit(patient):
    cut = write_dose("cut.dcm", DOSE * (Z < 28)[:, None, None], Z)
    faded = write_dose("faded.dcm", DOSE * np.clip((30 - Z) / 12, 0, 1)[:, None, None] ** 3, Z)
    cord = np.broadcast_to(((Z >= 30) & (Z <= 50))[:, None, None], DOSE.shape)
    found = [judged(patient, each, "Cord: max <= 45 Gy", structures={"Cord": cord}) for each in (cut, faded)]
    assert [each.outcome for each in found] == ["fail", "pass"]
    assert "ends abruptly" in found[0].reason


@pytest.mark.parametrize(
    ("headings", "is_clear"),
    [
        ("Tolerance,Value", True),
        ("Tolerance dose,Value", True),
        ("Max allowed (Gy),Dose (Gy)", True),
        ("Limit,Achieved", True),
        ("Mandatory,Value", False),
        ("Tolerance,Limit", False),
    ],
)
def test_an_achieved_dose_is_never_taken_for_the_limit(patient, headings, is_clear):
    Path("goals.csv").write_text(f"Structure,Metric,Relation,{headings}\nPTV,max,<=,45 Gy,61 Gy\n")
    if is_clear:
        assert judged(patient, patient, "goals.csv").limit == "<= 45 Gy"
    else:
        with pytest.raises(im.InputError, match="could both hold"):
            judged(patient, patient, "goals.csv")
