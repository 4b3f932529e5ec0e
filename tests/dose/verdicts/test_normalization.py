"""A mark or a hot detector must not set gamma's tolerance, and a real peak must not be refused."""

import numpy as np
import pytest
from scipy import ndimage, special
from scipy.special import ndtr

import imgmetrics as im
from tests.helpers import codes, command, message

PITCH = 10  # so wide that no neighbour is in reach, and gamma is nearly a test of the dose alone


def field(size=27):
    x = np.linspace(-1, 1, size)
    return 2 * np.exp(-((x[:, None] ** 2 + x**2) ** 2))


def with_hot_chamber(gain, times):
    measured = gain * field()
    measured[13, 13] = times * measured.max()
    return measured


def suggested(refusal):
    return [value for name, value in refusal.value.options if name == "normalization_dose"]


GATES = [
    {"protocol": "tg218"},
    {"min_pass_rate": 95},
    {"limits": "gamma_pass_rate>=95"},
    {"goals": "all: gamma_pass_rate >= 95%", "structures": {"all": np.ones((27, 27), bool)}},
]


@pytest.mark.parametrize("gate", GATES, ids=lambda gate: next(iter(gate)))
@pytest.mark.parametrize(("gain", "times"), [(0.93, 3), (0.965, 1.24)])
def test_a_hot_chamber_passes_no_gate(gate, gain, times):
    measured, plan = with_hot_chamber(gain, times), field()
    options = {"spacing": PITCH, **gate}
    assert im.gamma(measured, plan, spacing=PITCH, normalization_dose="max").pass_rate > 95
    for ask in (im.compare_dose, lambda x, y, **options: im.evaluate([x], [y], **options)):
        with pytest.raises(im.InputError, match="prediction's maximum") as refusal:
            ask(measured, plan, **options)
        assert suggested(refusal) == [2, "max"]
    assert im.compare_dose(measured, plan, normalization_dose=2, **options).verdict == "fail"


def test_a_hot_chamber_passes_no_limit_in_a_regression_test():
    measured, plan = (im.Image(side, spacing=PITCH) for side in (with_hot_chamber(0.965, 1.24), field()))
    with pytest.raises(im.InputError, match="prediction's maximum"):
        im.testing.assert_images_close(measured, plan, limits="gamma_pass_rate>=95")


def test_a_refusal_gives_the_rate_of_each_value_that_it_suggests():
    measured, plan = with_hot_chamber(0.93, 3), field()
    with pytest.raises(im.InputError) as refusal:
        im.gamma(measured, plan, spacing=PITCH, search="voxel")
    for value, dose in zip(suggested(refusal), (2, measured.max()), strict=True):
        counted = measured >= 0.1 * dose
        rate = 100 * np.mean(abs(measured - plan)[counted] <= 0.03 * dose)
        found = im.gamma(measured, plan, spacing=PITCH, search="voxel", normalization_dose=value)
        assert found.pass_rate == pytest.approx(rate)
        assert f"{int(100 * rate) / 100:.2f}%" in str(refusal.value)


def test_a_hot_chamber_that_decides_nothing_is_scored():
    assert (
        im.compare_dose(with_hot_chamber(1, 1.5), field(), spacing=PITCH, protocol="tg218").verdict == "pass"
    )


@pytest.mark.parametrize("gain", [0.8, 0.7, 0.5])
def test_a_dose_that_is_simply_low_is_scored(gain):
    cohort = im.evaluate([field()], [gain * field()], spacing=PITCH, gamma="3%/2mm")
    assert cohort["gamma_pass_rate"] < 30
    assert im.compare_dose(field(), gain * field(), spacing=PITCH, protocol="tg218").verdict == "fail"


def test_the_witness_is_the_prediction_where_it_is_compared():
    volume = np.stack([field(), field(), 4 * field()])
    points = im.Image(with_hot_chamber(0.93, 3)[None], spacing=PITCH, origin=(0, 0, 0))
    with pytest.raises(im.InputError, match=r"normalization_dose=2\.0"):
        im.compare_dose(points, im.Image(volume, spacing=PITCH, origin=(0, 0, 0)), protocol="tg218")


def test_a_marker_in_the_plan_is_no_witness():
    plan = field()
    plan[0, 0] = 25560
    with pytest.raises(im.InputError, match=r"normalization_dose=2\.0"):
        im.compare_dose(with_hot_chamber(0.93, 3), plan, spacing=PITCH, protocol="tg218")


def test_a_mask_or_a_label_of_low_dose_is_no_witness():
    low = field() < 1
    options = {"spacing": PITCH, "min_pass_rate": 95}
    assert im.compare_dose(field(), field() + 0.05, mask=low, **options).verdict == "pass"
    assert im.compare(field(), field() + 0.05, labels=low, **options).per_label[1]["gamma_pass_rate"] == 100


@pytest.fixture(scope="module")
def film(public):
    return im.load(public / "dosepy/D_FILM.csv").pixels, 1.08 * im.load(public / "dosepy/D_TPS.csv").pixels


@pytest.mark.parametrize("mark", ["dot", "pen", "dust on both"])
def test_a_mark_on_a_film_passes_no_protocol(film, mark):
    measured, plan, ink = film[0], film[1].copy(), np.zeros(film[0].shape)
    if mark == "dot":
        ink[60, 60] = 1
        ink = ndimage.gaussian_filter(ink, 2 / 0.78125)
    else:
        ink[20:28, 20:28] = 1
    if mark == "dust on both":
        plan[99, 99] = 100
    measured = np.maximum(measured, 40 * ink / ink.max())
    with pytest.raises(im.InputError) as refusal:
        im.compare_dose(measured, plan, spacing=0.78125, protocol="tg218")
    dose = suggested(refusal)[0]
    assert dose == pytest.approx(film[1].max(), rel=1e-3)
    result = im.compare_dose(measured, plan, spacing=0.78125, protocol="tg218", normalization_dose=dose)
    assert (result.verdict, result["gamma_pass_rate"]) == ("fail", pytest.approx(83, abs=2.5))


def test_a_protocol_checks_a_normalisation_that_is_given(here, film):
    np.save("film.npy", film[0])
    np.save("plan.npy", film[1])
    start = "dose", "film.npy", "plan.npy", "--spacing", 0.78125, "--normalization-dose"
    assert command(*start, 24, "--protocol", "tg218").exit_code == 2
    on_purpose = command(*start, 24, "--min-pass-rate", 95)
    assert (on_purpose.exit_code, "normalization-high" in on_purpose.output) == (0, True)
    assert command(*start, "max", "--protocol", "tg218").exit_code == 1


def test_a_small_cone_is_scored():
    x = 2.0 * np.arange(-12, 13)
    radius = np.sqrt(x[:, None, None] ** 2 + x[:, None] ** 2 + x**2)
    cone = 0.72 + 23.28 * 0.5 ** ((radius / 1.8) ** 2)
    assert (np.count_nonzero(cone >= 2.4), cone[12, 12, 13] < 0.6 * 24) == (27, True)
    result = im.compare_dose(cone, 1.01 * cone, spacing=2, protocol="tg218")
    assert (result.verdict, result.gamma["3%/2mm global"].evaluated) == ("pass", 27)


@pytest.mark.parametrize("gate", [{"protocol": "tg218"}, {"min_pass_rate": 95}], ids=str)
@pytest.mark.parametrize(
    ("shift", "options", "verdict"), [(10, {}, "fail"), (2, {}, "pass"), (10, {"max_shift_mm": 12}, "pass")]
)
def test_a_long_shift_fails(gate, shift, options, verdict):
    plan = field(81)
    pair = plan[shift:], plan
    options = {"spacing": 1, "reference_origin": 0, "prediction_origin": 0, "align": True, **gate, **options}
    result = im.compare_dose(*pair, **options)
    assert (result.verdict, result["gamma_pass_rate"]) == (verdict, 100)
    assert result.record["limits"][1].value == pytest.approx(shift, abs=0.02)
    assert ("limit-broken" in codes(im.compare(*pair, **options))) == (verdict == "fail")


def test_a_limit_on_a_shift_that_is_not_made_is_refused():
    with pytest.raises(im.InputError, match="ignored"):
        im.compare_dose(field(), field(), spacing=1, max_shift_mm=5)


def test_a_field_that_only_the_prediction_has_is_named():
    measured = np.where(np.arange(27) < 14, field(), 0)
    found = [codes(im.compare_dose(x, field(), spacing=PITCH)) for x in (measured, field())]
    assert ["dose-below-cutoff" in each for each in found] == [True, False]


@pytest.mark.parametrize("gate", GATES, ids=lambda gate: next(iter(gate)))
def test_half_a_field_does_not_pass_but_one_dead_detector_does(gate):
    half, one_dead = np.where(np.arange(27) < 14, field(), 0), field().copy()
    one_dead[13, 13] = 0
    for measured, outcome in ((half, "fail"), (one_dead, "pass")):
        (judgement,) = im.compare_dose(measured, field(), spacing=PITCH, **gate).record["limits"]
        assert (judgement.outcome, judgement.value) == (outcome, 100)
        cohort = im.evaluate([measured], [field()], spacing=PITCH, **gate)
        assert any(each.severity == "error" for each in cohort.findings) == (outcome == "fail")


def test_half_a_field_passes_no_limit_on_a_mean_or_in_a_regression_test():
    half, whole = (im.Image(x, spacing=PITCH) for x in (np.where(np.arange(27) < 14, field(), 0), field()))
    for count, is_broken in ((1, True), (19, False)):  # half a field could be as low as 55%
        cohort = im.evaluate(
            [half, *[whole] * count], [whole] * (count + 1), limits="mean gamma_pass_rate>=95"
        )
        assert ("limit-broken" in codes(cohort)) == is_broken
    with pytest.raises(AssertionError, match="not delivered"):
        im.testing.assert_images_close(half, whole, limits="gamma_pass_rate>=95")


def test_a_speck_just_above_the_prediction_does_not_widen_the_tolerance():
    plan = np.pad(np.full((19, 19), 2.0), 4)
    measured = 0.969 * plan  # 3.1% low, where 3% of the speck would allow 3.135%
    measured[1, 1] = 2.09
    with pytest.raises(im.InputError, match="prediction's maximum"):
        im.compare_dose(measured, plan, spacing=PITCH, protocol="tg218")


@pytest.mark.parametrize(("rows", "is_named"), [(3, True), (26, False)])
def test_a_verdict_on_a_strip_of_the_field_says_so(rows, is_named):
    mask = np.zeros((27, 27), bool)
    mask[:rows] = True
    result = im.compare_dose(field(), field(), spacing=PITCH, mask=mask, protocol="tg218")
    assert ("field-masked" in codes(result)) == is_named


@pytest.mark.parametrize("options", [{}, {"normalization_dose": 2}], ids=str)
def test_a_hot_detector_does_not_hide_half_a_field(options):
    measured = np.where(np.arange(27) < 14, field(), 0)
    measured[13, 7] = 5
    result = im.compare_dose(measured, field(), spacing=PITCH, min_pass_rate=95, **options)
    assert (result.verdict, "dose-below-cutoff" in codes(result)) == ("fail", True)


@pytest.mark.parametrize("ink", [4, 8])
def test_a_mark_does_not_pull_the_alignment(ink):
    x = np.arange(-100, 101.0)
    plan, measured = (
        np.outer(*(special.erf((u + 50) / 5) - special.erf((u - 50) / 5) for u in (x, x - shift))) / 2
        for shift in (0, 3.6)
    )
    measured[95:105, 46:70] = ink
    result = im.compare_dose(measured, plan, spacing=1, align=True, protocol="tg218", normalization_dose=2)
    assert (result.verdict, result.record["limits"][1].value) == ("fail", pytest.approx(3.6, abs=0.05))


def test_a_normalisation_of_the_whole_course_is_not_blamed_on_the_cutoff():
    (finding, *_) = im.gamma(field(), field(), spacing=PITCH, normalization_dose=60).findings
    assert "as many fractions" in finding.message
    assert "Lower" not in finding.message


def test_a_detector_so_hot_that_it_alone_is_analysed_is_named():
    with_spike = with_hot_chamber(1, 20)
    result = im.compare_dose(with_spike, field(), spacing=PITCH, protocol="tg218")
    assert (result.verdict, "normalization-high" in codes(result)) == ("fail", True)


def test_a_mark_on_the_plans_own_marker_passes_no_protocol():
    measured, plan = 0.9 * field(), field()
    measured[:2, :2], plan[0, 0] = 8, 25560
    with pytest.raises(im.InputError, match=r"normalization_dose=2\.0"):
        im.compare_dose(measured, plan, spacing=PITCH, protocol="tg218")


@pytest.mark.parametrize("delivered", [0.5, 0.6, 0.65])
def test_an_interrupted_beam_is_not_blamed_on_a_hot_detector(delivered):
    result = im.compare_dose(delivered * field(), field(), spacing=PITCH, protocol="tg218")
    assert (result.verdict, "normalization-high" in codes(result)) == ("fail", False)


def test_a_structure_without_voxels_has_undefined_errors():
    result = im.compare_dose(field(), field(), spacing=PITCH, structures={"point": field() < 0})
    assert np.isnan(result.structures["point"].errors["rmse"])


def test_the_highest_dose_away_from_a_speck_may_be_nearly_as_high():
    x = np.linspace(-3, 3, 61)
    plan = 9.2 * np.exp(-np.hypot(x[:, None], x) / 1.5)
    film = plan.copy()
    film[2:4, 2:4] = 9.5
    with pytest.raises(im.InputError, match="speck") as refusal:
        im.gamma(film, plan, spacing=1)
    assert suggested(refusal)[0] == 9.2


def test_a_hot_detector_that_is_masked_or_absurd_is_still_named():
    for times, mask in ((20, with_hot_chamber(1, 20) < 4), (500, None)):
        result = im.compare_dose(
            with_hot_chamber(1, times), field(), spacing=PITCH, mask=mask, protocol="tg218"
        )
        assert any("hot detector" in each.message for each in result.findings)


def test_a_speck_does_not_offer_a_wider_mark_as_the_normalisation(film):
    measured, plan = 0.92 * film[0], film[1] / 1.08
    measured[4:7, 4:7], measured[96:100, 20:70] = 60, 20
    with pytest.raises(im.InputError) as refusal:
        im.compare_dose(measured, plan, spacing=0.78125, min_pass_rate=95)
    assert suggested(refusal)[0] == pytest.approx(plan.max(), rel=1e-3)


def test_a_fraction_against_a_large_course_is_refused_at_once():
    dose = field(60)[None] * np.linspace(0.5, 1, 60)[:, None, None]
    with pytest.raises(im.InputError, match="one fraction") as refusal:
        im.gamma(dose, 30 * dose, spacing=2)
    assert im.gamma(dose, 30 * dose, spacing=2, **dict(refusal.value.options[:1])).pass_rate == 100
    assert im.gamma(dose, 30 * dose, spacing=2, max_gamma=1.1).pass_rate < 10


def test_no_target_is_offered_the_dose_of_another():
    dose = np.broadcast_to(np.linspace(56, 62, 10), (10, 10, 10))
    options = {"spacing": 4, "structures": {"PTV70": dose > 60, "PTV56": dose < 60}}
    with pytest.raises(im.InputError, match="add the dose of each") as refusal:
        im.compare_dose(dose, dose, goals="PTV70: D95% >= 95%", prescription={"PTV56": 56}, **options)
    assert [each.value for each in refusal.value.options] == [...]


def test_a_slip_of_unit_is_named_before_a_speck():
    plan = field(81)
    film, options = 100 * plan, {"spacing": 2, "protocol": "tg218", "dose_unit": "cGy"}
    film[3:6, 3:6] = 600
    for name in ("prediction_factor", "normalization_dose"):
        with pytest.raises(im.InputError) as refusal:
            im.compare_dose(film, plan, **options)
        assert refusal.value.options[0].name == name
        options |= dict(refusal.value.options[:1])
    assert (options["normalization_dose"], im.compare_dose(film, plan, **options).verdict) == (200, "pass")


@pytest.mark.parametrize("weight", [0.3, 0.17, 0.11])
def test_a_weak_field_that_was_not_delivered_fails(weight):
    plan = np.pad(np.repeat([[1.0, weight]], 20, axis=1).repeat(20, axis=0), 5)
    measured = np.where(plan < 0.5, 0.15 * plan, plan)
    result = im.compare_dose(measured, plan, spacing=5, protocol="tg218")
    assert (result.verdict, result["gamma_pass_rate"]) == ("fail", 100)
    assert "as low as 5" in result.record["limits"][0].reason


@pytest.mark.parametrize(("measured", "planned"), [(0.095, 0.12), (0.06, 0.11), (0.02, 0.06)])
def test_scatter_that_is_near_the_cutoff_is_not_a_missing_field(measured, planned):
    pair = (np.pad(np.ones((20, 20)), 15, constant_values=level) for level in (measured, planned))
    result = im.compare_dose(*pair, spacing=5, protocol="tg218")
    assert (result.verdict, "dose-below-cutoff" in codes(result)) == ("pass", False)


@pytest.mark.parametrize("blur", [1.5, 0.6])
@pytest.mark.parametrize("width", [6, 20])
def test_the_edge_of_a_field_that_is_a_little_out_of_place_is_not_a_missing_field(width, blur):
    def square(shift):
        along = np.arange(-30, 30, 0.5)
        edges = [ndtr((width / 2 - abs(each)) / blur) for each in (along, along - shift)]
        return np.outer(*edges)

    result = im.compare_dose(square(1.8), square(0), spacing=0.5, protocol="tg218")
    assert (result.verdict, "dose-below-cutoff" in codes(result)) == ("pass", False)


@pytest.mark.parametrize("width", [8, 14, 20])
def test_a_small_field_on_a_few_detectors_is_no_speck(width):
    along = np.arange(-100.0, 101)
    edge = ndtr((width / 2 - abs(along)) / 2)
    plan = im.Image(2 * np.outer(edge, edge) + 0.005, coordinates=[along] * 2)

    def verdict(gain):
        measured = im.Image(gain * plan.pixels[::5, ::5], coordinates=[along[::5]] * 2)
        result = im.compare_dose(measured, plan, min_pass_rate=99, gamma="3%/0.5mm")
        assert result.conventions["gamma"]["3%/0.5mm global"]["normalization_dose"] == measured.pixels.max()
        assert all("speck" not in each.message for each in result.findings)
        return result.verdict

    assert [verdict(1), verdict(1.08)] == ["pass", "fail"]


@pytest.mark.parametrize("has_mask", [True, False])
def test_advice_on_a_speck_that_set_the_scale_leads_to_the_maximum_of_the_field(has_mask):
    plan = np.pad(np.pad(np.full((11, 11), 0.5), 15, constant_values=2), 5)
    film = 3 * plan
    film[2, 2] = 12

    def offered():
        with pytest.raises(im.InputError, match="speck") as refusal:
            im.compare_dose(film, plan, **options)
        return refusal.value.options

    options = {"spacing": 1, "relative": "max", "min_pass_rate": 95}
    if has_mask:
        options[offered()[0].name] = film < 12
    else:
        options |= dict(offered()[1:2])
        options |= dict(offered()[:1])
    result = im.compare_dose(film, plan, **options)
    normalisation = result.gamma["3%/2mm global"].conventions["normalization_dose"]
    assert (result.verdict, normalisation) == ("pass", pytest.approx(100 if has_mask else 400))


def test_a_shared_marker_is_not_taken_for_a_small_field_of_a_coarse_plan():
    plan = np.pad(np.full((20, 20), 2.0), 8)
    film = 1.12 * ndimage.zoom(plan, 71 / 36, order=1)
    plan[2, 2] = film[4, 4] = 12
    with pytest.raises(im.InputError, match="speck"):
        im.compare_dose(film, plan, spacing=1, prediction_spacing=2, min_pass_rate=95)


def test_a_mark_that_sets_the_normalisation_is_named_although_the_verdict_holds():
    plan = np.pad(np.full((30, 30), 2.0), 10)
    film = plan.copy()
    film[:8, :8] = 8
    result = im.compare_dose(film, plan, spacing=1, min_pass_rate=90)
    assert result.verdict == "pass"
    assert "normalization_dose=2.0" in message(result, "normalization-high")


@pytest.mark.parametrize("gain", [1, 0.93])
def test_a_cohort_is_not_offered_the_normalisation_of_one_patient(gain):
    measured = gain * field()
    measured[13, 13] = 3 * field().max()
    sides = {"1": measured, "2": field()}, {"1": field(), "2": field()}
    try:
        cohort = im.evaluate(*sides, spacing=PITCH, min_pass_rate=95)
    except im.IncompleteError as error:
        cohort = error.evaluation
    words = message(cohort, "normalization-high" if gain == 1 else "not-scored")
    assert ("1: The reference's maximum" in words, "no other pair" in words) == (True, True)


def test_a_shared_marker_is_a_speck_although_a_finer_plan_resolves_it():
    plan = np.pad(np.full((160, 160), 2.0), 64)
    film = np.pad(np.full((40, 40), 2.24), 16)
    plan[16:24, 16:24] = film[4:6, 4:6] = 12
    options = {"spacing": 1, "prediction_spacing": 0.25, "reference_origin": 0.375, "prediction_origin": 0}
    with pytest.raises(im.InputError, match="speck"):
        im.compare_dose(film, plan, protocol="tg218", **options)


@pytest.mark.parametrize("width", [1, 4, 7])
def test_narrow_fields_that_were_not_delivered_fail(width):
    measured = np.zeros((80, 80))
    measured[5:25, 5:25] = 1
    plan = measured.copy()
    plan[40 : 40 + width, 5:75] = 1
    result = im.compare_dose(measured, plan, spacing=1, protocol="tg218")
    assert result.verdict == "fail"
    assert f"In {70 * width} points" in message(result, "dose-below-cutoff")


def test_a_higher_cutoff_does_not_hide_a_field_that_is_mostly_missing():
    plan = np.pad(np.ones((20, 40)), 5)
    measured = np.where(np.arange(50) < 25, plan, 0.15 * plan)
    result = im.compare_dose(measured, plan, spacing=5, cutoff_percent=20, min_pass_rate=95)
    assert (result.verdict, result["gamma_pass_rate"]) == ("fail", 100)


@pytest.mark.parametrize("relative", ["max", "centre", None])
def test_a_masked_spike_changes_no_pass_rate_unless_a_finding_says_so(relative):
    plan = np.pad(np.ones(51), 5)
    clean, mask = plan * np.linspace(0.96, 1.04, 61), np.arange(61) != 12
    spiked = np.where(mask, clean, 1.23)
    options = {"spacing": 2, "dose_percent": 2, "relative": relative, "mask": mask}
    first, second = (im.gamma(each, plan, **options) for each in (clean, spiked))
    assert first.pass_rate < 90
    assert (first.pass_rate == second.pass_rate) == bool(relative)
    assert ("normalization-high" in codes(second)) == (not relative)
