"""Prescriptions come from an option or from the plan, and each belongs to its own target."""

import numpy as np
import pytest

import imgmetrics as im
from tests.dose.files import ONES, write_beam, write_plan
from tests.helpers import codes


def test_a_plan_gives_the_prescriptions_and_the_fractions(uniform_doses):
    session = write_beam("session.dcm", ONES, summation="FRACTION_SESSION")
    plan = write_plan("plan.dcm", {8: 4, "ctv": 8}, fractions=4)
    result = im.compare_dose(uniform_doses[0], session, structures="s.dcm", plan=plan, dvh_metrics="D95%[%]")
    assert (result["max_error"], result.conventions["fractions"]) == (0, 4)
    assert [result.structures[name].prediction["D95%[%]"] for name in ("PTV", "CTV")] == [100, 50]
    with pytest.raises(im.InputError, match="prediction_factor"):
        im.compare_dose(uniform_doses[0], session, plan=write_plan("plan.dcm", {}))


def test_one_prescription_is_not_given_to_several_targets(public):
    folder = public / "openkbp/pt_302"
    dose, mask = im.load(folder).pixels, im.load_structures(folder)["PTV56"].mask(folder)
    one, each = (
        im.compare_dose(folder, dose, prescription=given) for given in (70, {"PTV70": 70, "PTV56": 56})
    )
    assert not one.structures["PTV56"].reference.keys() & {"V95%[%]", "CI"}
    assert "prescription-unclear" in codes(one)
    assert each.structures["PTV56"].reference["V95%[%]"] == pytest.approx(100 * np.mean(dose[mask] >= 53.2))


def test_choosing_one_target_does_not_give_it_anothers_prescription(uniform_doses):
    result = im.compare_dose(*uniform_doses, structures="s.dcm", structure_names="CTV", prescription=4)
    assert "CI" not in result.structures["CTV"].reference
