"""Ranking models, and testing their differences."""

import numpy as np
import pytest
from scipy import stats
from skimage import metrics as peer

import imgmetrics as im
from tests.evaluate.partial import first_samples, hiding, text_of
from tests.helpers import codes, message, precisely


def test_models_are_ranked_and_tested(stack, rng):
    x = stack[0]
    models = {
        name: x + rng.normal(0, noise, x.shape) for name, noise in (("c", 0.102), ("a", 0.09), ("b", 0.1))
    }
    evaluation = im.evaluate(x, models, metrics="psnr,adjusted_r2", predictors={"a": 1, "b": 2, "c": 3})
    assert (list(evaluation.models), codes(evaluation)) == (["a", "b", "c"], [])
    assert evaluation.models["c"].images["0"]["adjusted_r2"] == im.adjusted_r2(
        x[0], models["c"][0], predictors=3
    )
    psnr = {
        name: np.array([peer.peak_signal_noise_ratio(*pair) for pair in zip(x, y, strict=True)])
        for name, y in models.items()
    }
    tests = sorted(
        (each for each in evaluation.differences if each.metric == "psnr"), key=lambda each: each.p_value
    )
    raw = [stats.wilcoxon(psnr[each.model], psnr[each.against]).pvalue for each in tests]
    assert [each.mean for each in tests] == precisely(
        [np.mean(psnr[each.model] - psnr[each.against]) for each in tests]
    )
    assert [each.p_holm for each in tests] == precisely(
        list(np.maximum.accumulate(np.multiply(raw, [3, 2, 1])))
    )


def test_metrics_that_disagree_and_models_that_tie(stack):
    x = stack[0]
    spiked = x.copy()
    spiked[:, 0, 0, 0] += 1
    evaluation = im.evaluate(x, {"even": x + 0.01, "spiked": spiked}, metrics="rmse,mae")
    assert "even by RMSE; spiked by MAE" in message(evaluation, "metrics-disagree")
    assert {each.p_holm for each in im.evaluate(x, {"a": x, "b": x}).differences} == {1}


@pytest.mark.parametrize("metric", ["psnr", "rmse", "bias"])
def test_a_lead_that_the_test_contradicts_is_not_significant(rng, metric):
    truth, errors = rng.uniform(0.2, 0.8, (32, 4, 4)), rng.uniform(0.02, 0.021, (32, 1, 1))
    lucky = errors * 1.02
    lucky[0] = 1e-4
    evaluation = im.evaluate(truth, {"steady": truth - errors, "lucky": truth - lucky}, metrics=metric)
    (found,) = evaluation.differences
    assert (found.model, found.wins, found.losses, found.significant) == ("lucky", 1, 31, False)
    assert found.p_holm < 1e-4
    assert "the test favours steady" in text_of(evaluation)
    assert "The lead is significant" not in text_of(evaluation)


def test_where_nearer_zero_is_better_the_magnitudes_are_tested(truth):
    errors = np.linspace(0.01, 0.02, 8)[:, None, None]
    signs = np.resize([1, -1], 8)[:, None, None]
    models = {"above": truth + errors, "below": truth - errors - 0.001 * signs - 1e-5}
    (close,) = im.evaluate(truth, models, metrics="bias").differences
    assert (close.wins, close.losses, close.significant) == (4, 4, False)
    models["below"] = truth - 2 * errors
    (clear,) = im.evaluate(truth, models, metrics="bias").differences
    assert (clear.model, clear.wins, clear.significant, clear.lead) == (
        "above",
        8,
        True,
        pytest.approx(0.015),
    )


@pytest.mark.parametrize(("last", "leader", "is_significant"), [(0.01, "often", True), (0.2, "even", False)])
def test_a_rank_by_the_pooled_value_is_tested_against_that_value(rng, last, leader, is_significant):
    truth, errors = rng.uniform(0.2, 0.8, (20, 4, 4)), np.reshape([0] + [0.01] * 18 + [last], (20, 1, 1))
    evaluation = im.evaluate(truth, {"even": truth + 0.02, "often": truth + errors}, metrics="psnr")
    (found,) = evaluation.differences
    assert (found.model, found.significant, found.p_holm < 0.01) == (leader, is_significant, True)
    assert found.lead == pytest.approx(abs(10 * np.log10(np.mean(errors**2) / 0.02**2)))


def test_blank_images_make_no_lead_significant(truth):
    truth = np.concatenate([truth[:2], np.zeros((10, 10, 10))])
    models = {"a": truth + 0.01 * (truth > 0), "b": truth + 0.02}
    (found,) = im.evaluate(truth, models, metrics="psnr").differences
    assert (found.wins, found.p_value, found.significant) == (2, 0.5, False)


@pytest.mark.parametrize(("columns", "outcome"), [(6, "test and mean disagree"), (4, "coverage differs")])
def test_dvh_errors_and_dose_grids_follow_the_same_rules(columns, outcome):
    def doses(errors, width=6):
        return [im.Image(np.full((4, 6, width), 50.0 + error), spacing=2) for error in errors]

    models = {"steady": doses([1] * 11 + [9]), "lucky": doses([1.1] * 11 + [0], columns)}
    structures = {"PTV": im.Image(np.indices((4, 6, 6))[2] < 3, spacing=2)}
    evaluation = im.evaluate(
        doses([0] * 12), models, metrics="mae,gamma_pass_rate", structures=structures, dvh_metrics="mean"
    )
    (found,) = [each for error in evaluation.dvh_errors for each in error.differences]
    assert (found.outcome, found.significant, evaluation.differences[0].outcome) == (outcome, False, outcome)
    assert evaluation.models["lucky"].coverage == columns / 6


def test_an_unranked_model_does_not_choose_the_figure_that_ranks(truth):
    models = {"even": truth + 0.02, "often": truth + np.reshape([0.001] * 7 + [0.2], (8, 1, 1))}
    holes = hiding(truth + 0.1, first_samples([0, 50] + [0] * 6))
    holes[0] = truth[0]
    alone, beside = (
        im.evaluate(truth, each, metrics="psnr", nan="omit") for each in (models, models | {"holes": holes})
    )
    assert list(beside.models) == [*alone.models, "holes"] == ["often", "even", "holes"]
    assert (beside.differences[0], beside.conventions["ranked_by"]) == (alone.differences[0], {})


def test_the_first_defined_metric_ranks(here, truth):
    truth[0] = 0
    models = {"worse": truth + 0.1, "better": truth + np.linspace(0.01, 0.02, 8)[:, None, None]}
    evaluation = im.evaluate(truth, models, metrics="nmse,psnr")
    assert (list(evaluation.models), evaluation.models["better"].worst[0]) == (["better", "worse"], "7")
    evaluation.save("t.tex")
    for text in (text_of(evaluation), (here / "t.tex").read_text()):
        assert "ranked by PSNR" in text
        assert "+nan" not in text


@pytest.mark.parametrize("metric", ["nmse", "pearson"], ids=["for both", "for one"])
def test_an_undefined_figure_ranks_nothing(here, truth, metric):
    models = {"flat": 0 * truth + 0.5, "better": truth + 0.01}
    truth[0] *= metric != "nmse"
    evaluation = im.evaluate(truth, models, metrics=metric)
    assert list(evaluation.models) == list(models)
    assert any("not ranked" in finding.message for finding in evaluation.findings)
    evaluation.save("t.tex")
    for text in (text_of(evaluation), (here / "t.tex").read_text()):
        assert "not ranked" in text
        assert not [claim for claim in ("textbf", "ranked by", "next best") if claim in text]


def test_each_set_is_ranked_by_a_metric_that_is_defined_in_it(here, truth):
    for group, image in {"a": 0 * truth[0], "b": truth[0]}.items():
        for folder, error in {"truth": 0, "worse": 0.1, "better": 0.01}.items():
            (here / folder / group).mkdir(parents=True)
            np.save(f"{folder}/{group}/0.npy", image + error)
    text = text_of(im.evaluate("truth", ["worse", "better"], metrics="nmse"))
    assert "In a: The models are not ranked" in text
    assert "In b: better against worse" in text
