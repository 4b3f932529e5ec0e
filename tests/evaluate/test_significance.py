"""The tests over subjects and between repeats, against SciPy and plain arithmetic."""

import itertools
import math

import numpy as np
import pytest
from scipy import stats

import imgmetrics as im
from tests.evaluate.campaign import DESIGNS, REFERENCE, Design, evaluated, scores_of
from tests.evaluate.partial import text_of

UNEQUAL = DESIGNS["Unequal patients, with seeds"]
STEADY = 30 + np.linspace(0, 1, 8)
SLOPE = np.linspace(-0.01, 0.01, 8)  # so that no two differences tie


def close(expected):
    """The scores pass through images, which leaves some 1e-13 dB of rounding in each."""
    return pytest.approx(expected, rel=1e-8, abs=1e-12)


def difference_of(scores, patients=None):
    (found,) = evaluated(scores, patients).differences
    return found


def by_patient(gaps, patients):
    return np.array([gaps[patients == each].mean() for each in np.unique(patients)])


def holm(p_values):
    low, middle, high = sorted(p_values)
    steps = {low: 3 * low, middle: max(3 * low, 2 * middle), high: max(3 * low, 2 * middle, high)}
    return [min(1, steps[each]) for each in p_values]


def runs(*offsets):
    return STEADY + np.array(offsets)[:, None]


def rows_of(scores, patients):
    return [
        (psnr, f"slice{index}", {"model": model, "seed": seed, "patient": patients[index]})
        for model, own in scores.items()
        for (seed, index), psnr in np.ndenumerate(own)
    ]


def difference_of_rows(rows):
    accumulator = im.Accumulator("psnr", batch_axis=0, data_range=1, subject="patient")
    psnrs, names, factors = zip(*rows, strict=True)
    reference = np.tile(REFERENCE, (len(rows), 1, 1))
    accumulator.update(
        reference,
        reference + 10 ** (-np.reshape(psnrs, (-1, 1, 1)) / 20),
        names=names,
        factors={key: [each[key] for each in factors] for key in factors[0]},
    )
    (found,) = accumulator.result().differences
    return found


def figures(found):
    return [found.mean, found.p_holm, found.p_repeats, found.p_combined, *found.interval]


@pytest.mark.parametrize("seed", range(5))
def test_each_patient_counts_once_in_the_test_and_each_slice_in_the_mean(seed):
    patients, scores = scores_of(UNEQUAL, np.random.default_rng(seed), lead=0.3)
    found = difference_of(scores, patients)
    gaps = scores[found.model].mean(0) - scores[found.against].mean(0)
    means = by_patient(gaps, patients)
    assert (found.p_value, found.p_holm) == close([stats.wilcoxon(means).pvalue] * 2)
    assert (found.mean, found.lead) == close([gaps.mean()] * 2)
    assert (found.subjects, found.wins, found.losses) == (12, sum(means > 0), sum(means < 0))


def test_a_tie_is_a_subject_but_neither_a_win_nor_a_loss():
    gaps = np.array([0, 0, 1, 2, 3, 4, 5, -0.5])
    found = difference_of({"a": STEADY + gaps, "b": STEADY})
    assert (found.subjects, found.wins, found.losses) == (8, 5, 1)
    assert found.p_value == close(stats.wilcoxon(gaps[2:]).pvalue)
    assert (found.p_repeats, found.p_combined) == (None, None)


@pytest.mark.parametrize("seeds", [(2, 2), (3, 3), (2, 8), (5, 3)])
def test_repeats_are_compared_by_welchs_test(rng, seeds):
    _, scores = scores_of(Design(10, seeds=seeds, seed_effect=0.3), rng, lead=0.5)
    expected = stats.ttest_ind(scores["a"].mean(1), scores["b"].mean(1), equal_var=False)
    assert difference_of(scores).p_repeats == close(expected.pvalue)


@pytest.mark.parametrize("lead", [-0.5, 0.5])
@pytest.mark.parametrize("count", [2, 4])
def test_a_model_with_one_run_is_a_fixed_value(rng, count, lead):
    _, scores = scores_of(Design(10, seeds=(count, 1), seed_effect=0.3), rng, lead)
    expected = stats.ttest_1samp(scores["a"].mean(1), scores["b"].mean())
    assert difference_of(scores).p_repeats == close(expected.pvalue)


@pytest.mark.parametrize("seed", range(5))
def test_holm_corrects_each_test_for_three_pairs(seed):
    _, scores = scores_of(DESIGNS["Three models, with seeds"], np.random.default_rng(seed), lead=0.7)
    found = evaluated(scores).differences
    pairs = [(scores[each.model], scores[each.against]) for each in found]
    expected = {
        "p_holm": [stats.wilcoxon(one.mean(0), other.mean(0)).pvalue for one, other in pairs],
        "p_repeats": [
            stats.ttest_ind(one.mean(1), other.mean(1), equal_var=False).pvalue for one, other in pairs
        ],
        "p_combined": [difference_of({"a": one, "b": other}).p_combined for one, other in pairs],
    }
    for name, p_values in expected.items():
        assert [getattr(each, name) for each in found] == close(holm(p_values))


@pytest.mark.parametrize("design", ["Independent images", "Alike slices"])
def test_without_repeats_the_interval_is_students(rng, design):
    patients, scores = scores_of(DESIGNS[design], rng, lead=2)
    means = by_patient(scores["a"][0] - scores["b"][0], patients)
    expected = stats.ttest_1samp(means, 0).confidence_interval()
    assert difference_of(scores, patients).interval == close(tuple(expected))


def test_with_unequal_patients_the_interval_is_the_jackknifes(rng):
    patients, scores = scores_of(UNEQUAL._replace(seeds=(1, 1)), rng, lead=2)
    gaps = scores["a"][0] - scores["b"][0]
    shifts = [gaps[patients != each].mean() - gaps.mean() for each in range(12)]
    error, equal_patients = math.sqrt(11 / 12 * np.square(shifts).sum()), 36**2 / 200
    expected = stats.t.interval(0.95, equal_patients - 1, gaps.mean(), error)
    assert difference_of(scores, patients).interval == close(expected)


@pytest.mark.parametrize(("seeds", "most_freedom"), [((5, 5), 7), ((3, 3), 3), ((2, 8), 1)])
def test_repeats_widen_the_interval_which_reaches_zero_at_the_combined_p(rng, seeds, most_freedom):
    _, scores = scores_of(Design(10, seeds=seeds, patient_effect=0.4, seed_effect=0.3), rng, lead=2)
    found, gaps = difference_of(scores), scores["a"].mean(0) - scores["b"].mean(0)
    welch = stats.ttest_ind(scores["a"].mean(1), scores["b"].mean(1), equal_var=False)

    def margin(level):
        of_repeats = gaps.mean() / welch.statistic * stats.t.isf(level / 2, min(welch.df, most_freedom))
        return math.hypot(stats.sem(gaps) * stats.t.isf(level / 2, 9), of_repeats)

    assert found.interval == close((gaps.mean() - margin(0.05), gaps.mean() + margin(0.05)))
    assert margin(found.p_combined) == close(gaps.mean())


OUTCOMES = [
    ("significant", STEADY + 1 + SLOPE, STEADY),
    ("significant", runs(1, 1.1, 1.2) + SLOPE, runs(0, 0.1, 0.2)),
    ("significant", runs(1, 1.1, 1.2) + SLOPE, STEADY),
    ("not significant", STEADY + 0.001 + SLOPE, STEADY),
    ("not significant", runs(0, 1), runs(0, 1)),
    ("within the spread of repeats", runs(0, 1, 2) + SLOPE, runs(-1, 0, 1)),
    ("within the spread of repeats", runs(0, 1, 2) + SLOPE, STEADY),
    ("test and mean disagree", STEADY - 0.1 + SLOPE + 9 * np.eye(8)[0], STEADY),
    ("too few subjects", (STEADY + 9 + SLOPE)[:5], STEADY[:5]),
    ("too few subjects", (STEADY - 0.1 + SLOPE + 9 * np.eye(8)[0])[:5], STEADY[:5]),
    ("too few subjects", runs(9, 9.1)[:, :1], runs(0, 0.1)[:, :1]),
    ("undefined", runs(1, 1.1) + np.where(np.eye(8)[0], np.inf, SLOPE), STEADY),
]


@pytest.mark.parametrize(("outcome", "first", "second"), OUTCOMES, ids=[each[0] for each in OUTCOMES])
def test_each_outcome(outcome, first, second):
    found = difference_of({"a": first, "b": second})
    assert (found.outcome, found.significant) == (outcome, outcome == "significant")


def test_a_model_that_covers_less_is_not_tested_nor_counted_among_the_pairs(truth):
    truth, errors = truth[:6], np.linspace(0.01, 0.02, 6)[:, None, None]
    partial = np.where(np.eye(10), np.nan, truth + 0.001)
    models = {"a": truth + errors * np.reshape([1, 1, 1, 1, 1, 2.1], (6, 1, 1)), "b": truth + 2 * errors}
    found = im.evaluate(truth, models | {"c": partial}, metrics="rmse", nan="omit").differences
    assert [each.outcome for each in found] == ["not significant", "coverage differs", "coverage differs"]


def test_a_lead_must_exceed_the_spreads_of_subjects_and_repeats_together():
    found = difference_of({"a": runs(0.7, 1, 1.3) + 140 * SLOPE, "b": STEADY})
    assert max(found.p_holm, found.p_repeats) < 0.05 < found.p_combined
    assert (found.outcome, found.interval[0] < 0) == ("within the spread of repeats", True)


@pytest.mark.parametrize(("models", "least"), [(2, 6), (3, 7), (4, 8)])
def test_too_few_subjects_is_said_exactly_where_no_lead_could_be_significant(models, least):
    for count, outcome in ((least - 1, "too few subjects"), (least, "significant")):
        scores = {str(rank): np.repeat((STEADY + rank * (1 + SLOPE))[:count], 5) for rank in range(models)}
        evaluation = evaluated(scores, np.repeat(range(count), 5))
        assert {each.outcome for each in evaluation.differences} == {outcome}
        assert ("are too few" in text_of(evaluation)) == (count < least)


def test_one_subject_has_no_interval():
    evaluation = evaluated({"a": STEADY + 1, "b": STEADY}, np.zeros(8, int))
    assert np.isnan([evaluation.differences[0].interval, evaluation.models["a"].interval["psnr"]]).all()


@pytest.mark.parametrize("seed", range(5))
def test_the_order_of_the_rows_does_not_matter(seed):
    rng = np.random.default_rng(seed)
    patients, scores = scores_of(UNEQUAL, rng, lead=0.7)
    rows = rows_of(scores, patients)
    found, shuffled = difference_of_rows(rows), difference_of_rows(rng.permutation(np.array(rows, object)))
    assert (shuffled.model, shuffled.outcome, shuffled.wins) == (found.model, found.outcome, found.wins)
    assert figures(shuffled) == close(figures(found))


@pytest.mark.parametrize("seed", range(10))
def test_copying_a_seed_never_makes_a_lead_significant(seed):
    rng = np.random.default_rng(seed)
    _, scores = scores_of(DESIGNS["Lucky seeds"], rng, lead=0.4)
    copied = {model: own[[0, 1, 2, *rng.integers(0, 3, 6)]] for model, own in scores.items()}
    found, again = difference_of(scores), difference_of(copied)
    assert again.significant <= found.significant
    assert figures(again)[1:4] == close(figures(found)[1:4])


def test_seeds_that_change_nothing_are_one_run():
    found = difference_of({"a": runs(1, 1, 1) + SLOPE, "b": runs(0, 0)})
    assert (found.significant, found.p_repeats) == (True, None)


@pytest.mark.parametrize("seed", range(5))
def test_copying_slices_never_makes_a_lead_significant(seed):
    patients, scores = scores_of(UNEQUAL, np.random.default_rng(seed), lead=0.5)
    rows = rows_of(scores, patients)
    found = difference_of_rows(rows)
    one_again = [row for row in rows if row[1] == f"slice{seed}"]
    all_renamed = [(psnr, f"copy of {name}", factors) for psnr, name, factors in rows]
    for copies in (one_again, all_renamed):
        again = difference_of_rows(rows + copies)
        assert (again.outcome, again.subjects) == (found.outcome, 12)
        assert figures(again) == close(figures(found))


def test_copies_of_a_patients_one_slice_add_no_evidence():
    gaps = np.array([1, 2, 3, 4, 5, 6, -7, -0.5])
    for index, copies in itertools.product(range(8), (1, 20)):
        patients = np.array([*range(8), *[index] * copies])
        found = difference_of({"a": (STEADY + gaps)[patients], "b": STEADY[patients]}, patients)
        assert (found.subjects, found.significant) == (8, False)
        assert found.p_value == close(stats.wilcoxon(gaps).pvalue)


@pytest.mark.parametrize("patients", [6, 30])
def test_the_interval_of_a_mean_is_near_students_over_patients(rng, patients):
    subjects, scores = scores_of(Design(patients, (4,), (1,)), rng)
    means = by_patient(scores["a"][0], subjects)
    low, high = stats.ttest_1samp(means, 0).confidence_interval()
    found = evaluated(scores, subjects).models["a"].interval["psnr"]
    assert found == pytest.approx((low, high), abs=0.1 * (high - low))  # a bootstrap keeps the sample's skew
