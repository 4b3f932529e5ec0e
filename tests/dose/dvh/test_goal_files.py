"""Goals are read from text and from files, and each one is judged."""

from pathlib import Path

import pytest

import imgmetrics as im
from tests.dose.files import ONES, write_dose
from tests.helpers import command


@pytest.mark.parametrize(
    ("goal", "status"),
    [
        ("Heart: mean <= 5,5", 0),
        ("heart: Dmean ≤ 450 cGy", 1),
        ("PTV: D95% >= 4.5 Gy", 0),
        ("PTV: V5Gy >= 100%", 0),
        ("PTV: V4.5Gy < 30%", 1),
        ("PTV: D50cc < 99", 1),
        ("Liver: mean <= 4", 2),
        ("Heart: mean <= 4 cc", 2),
        ("Heart: mean <= 4,500 cGy", 2),
        ("Heart: mean = 4", 2),
    ],
)
def test_only_the_prediction_decides_the_exit_status(uniform_doses, goal, status):
    assert command("dose", *uniform_doses, "--structures", "s.dcm", "--goal", goal).exit_code == status


@pytest.mark.parametrize(
    "text",
    [
        "Heart: mean <= 4.5\nPTV: D95% >= 4.5\n",
        "Breast "
        "goals\r\n\r\nStructure;Metric;Relation;Limit\r\nHEART;Mean;<=;4,5\r\nptv;D95%;>=;4,5;Gy\r\n;;;\r\n",
        '# remark\n"Heart","mean","<=","4.5"\nPTV\tD95%\t>= 4.5  # ICRU',
    ],
)
def test_a_file_of_goals_is_judged_for_both_doses(uniform_doses, text):
    Path("goals.csv").write_text(text, encoding="utf-8-sig")
    result = im.compare_dose(*uniform_doses, structures="s.dcm", goals="goals.csv")
    outcomes = [(each.reference_outcome, each.outcome) for each in result.record["limits"]]
    assert (outcomes, result.verdict) == ([("pass", "fail"), ("fail", "pass")], "fail")


def test_no_goal_is_passed_over(uniform_doses):
    Path("goals.txt").write_text("Heart: mean <= 9\nPTV D95% at least 60\n")
    with pytest.raises(im.InputError, match="Line 2"):
        im.compare_dose(*uniform_doses, structures="s.dcm", goals="goals.txt")
    with pytest.raises(im.InputError, match="structures"):
        im.compare_dose(*uniform_doses, goals="Heart: mean <= 9")
    half = write_dose("half.dcm", ONES[:, :2], (0, 2, 4, 6))
    assert (
        im.compare_dose(uniform_doses[0], half, structures="s.dcm", goals="Heart: max <= 9").verdict == "fail"
    )
