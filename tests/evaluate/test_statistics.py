import pickle
import weakref

import numpy as np
import pytest
from scipy import ndimage, stats
from skimage import metrics as peer

import imgmetrics as im
from tests.helpers import codes, message, peer_metrics, precisely


@pytest.fixture
def stack(rng):
    x = rng.uniform(0, 1, (30, 12, 12, 3))
    return x, x + rng.normal(0, 0.1, x.shape) * rng.uniform(0.3, 2, (30, 1, 1, 1))


def test_means_spreads_and_pooled_values(stack):
    summary = im.evaluate(*stack).models["prediction"]
    rows = [
        peer_metrics(x, y, 1) | {"ssim": peer.structural_similarity(x, y, data_range=1, channel_axis=2)}
        for x, y in zip(*stack, strict=True)
    ]
    for found, function in ((summary.mean, np.mean), (summary.median, np.median), (summary.std, stats.tstd)):
        expected = {key: function([row[key] for row in rows]) for key in rows[0]}
        if function is np.mean:
            expected["max_error"] = max(row["max_error"] for row in rows)
        assert found == precisely(expected)
    assert summary.pooled == precisely(peer_metrics(*stack, 1))
    psnr = [row["psnr"] for row in rows]
    assert summary.worst == list(map(str, np.argsort(psnr)[:5]))
    expected = stats.bootstrap([psnr], np.mean, method="percentile", random_state=1).confidence_interval
    assert summary.interval["psnr"] == pytest.approx(expected, abs=0.25 * stats.sem(psnr))
    assert im.evaluate(*(side[::-1] for side in stack)).models["prediction"].interval == summary.interval


@pytest.mark.parametrize("size", [1, 7, 30])
def test_an_accumulator_gives_the_same_whatever_the_batch_size(stack, size):
    x, y = (np.moveaxis(side, -1, 1) for side in stack)
    halves = [im.Accumulator(batch_axis=0, channel_axis=1) for _ in range(2)]
    for start in range(0, 30, size):
        halves[start >= 15].update(x[start : start + size], y[start : start + size])
    merged = halves[0].merge(pickle.loads(pickle.dumps(halves[1]))).result()
    whole = im.evaluate(*stack)
    assert (merged.mean, merged.pooled) == (precisely(whole.mean), precisely(whole.pooled))


def test_an_accumulator_keeps_no_pixels_and_refuses_what_would_mislead(stack):
    scores, image = im.Accumulator("psnr"), stack[0][0].copy()
    scores.update(image, stack[1][0])
    image = weakref.ref(image)
    assert image() is None
    for call, words in (
        (lambda: scores.update(*stack), "batch_axis=0"),
        (lambda: scores.merge(im.Accumulator("psnr", crop=1)), "different"),
        (im.Accumulator().result, "no images"),
    ):
        with pytest.raises(im.InputError, match=words):
            call()
    assert len(scores) == 1


def test_the_mean_psnr_is_not_the_pooled_one():
    x = np.full((2, 4, 4), 0.5)
    evaluation = im.evaluate(x, x + np.array([0.1, 0.01])[:, None, None])
    assert (evaluation["psnr"], evaluation.pooled["psnr"]) == pytest.approx((30, 22.967086))
    assert np.isnan(evaluation["ssim"])
    assert "at least 7 x 7" in message(evaluation, "undefined")


def test_an_infinite_psnr_is_reported(stack):
    x, y = stack
    y[3] = x[3]
    evaluation = im.evaluate(x, y)
    assert evaluation.to_dict()["models"]["prediction"]["mean"]["psnr"] == "inf"
    assert "infinite for 3" in message(evaluation, "infinite")


def test_ranges_that_differ_leave_no_pooled_psnr(stack):
    x, y = (50 * side for side in stack)
    evaluation = im.evaluate(x, y, metrics="psnr", data_range="max-min")
    assert np.isnan(evaluation.pooled["psnr"])
    assert "conventions-differ" in codes(evaluation)
    assert codes(im.evaluate(x, y, metrics="psnr", data_range=50)) == []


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


@pytest.mark.parametrize(("error", "is_flagged"), [(11, False), (13, True)])
def test_the_gap_between_train_and_test(here, error, is_flagged):
    for name, level in {"r/train": 0, "r/test": 0, "p/train": 10, "p/test": error}.items():
        (here / name).mkdir(parents=True)
        np.save(f"{name}/a.npy", np.full((8, 8), level))
    evaluation = im.evaluate("r", "p", metrics="mae")
    assert evaluation.gaps == {"p": {"test": pytest.approx(error / 10 - 1)}}
    assert ("train-test-gap" in codes(evaluation)) == is_flagged


def text_of(evaluation):
    return " ".join(str(evaluation).split())


def hiding(images, hidden, how="nan"):
    return np.where(hidden, np.nan, images) if how == "nan" else np.ma.array(images, mask=hidden)


@pytest.fixture
def truth(rng):
    return rng.uniform(0.2, 0.8, (8, 10, 10))


def first_samples(counts):
    """Mark that many of each image's 100 samples."""
    return np.arange(100).reshape(10, 10) < np.reshape(counts, (-1, 1, 1))


@pytest.mark.parametrize("how", ["nan", "masked"])
@pytest.mark.parametrize("counts", [[94] * 8, [0] * 7 + [4]], ids=["everywhere", "in one image"])
def test_a_model_does_not_win_by_leaving_samples_out(here, truth, how, counts):
    models = {"holes": hiding(truth + 0.01, first_samples(counts), how), "whole": truth + 0.05}
    evaluation = im.evaluate(truth, models, metrics="psnr,mae", nan="omit")
    covered = 1 - sum(counts) / 800
    saved = evaluation.to_dict()["models"]
    assert [(name, each["is_ranked"]) for name, each in saved.items()] == [("whole", True), ("holes", False)]
    assert [each["coverage"] for each in saved.values()] == pytest.approx([1, covered])
    assert {(each.significant, each.outcome) for each in evaluation.differences} == {
        (False, "coverage differs")
    }
    assert f"scored on {100 - counts[-1]}.0% of the samples" in message(evaluation, "coverage-differs")
    evaluation.save("t.md")
    evaluation.save("t.tex")
    for text in (text_of(evaluation), (here / "t.md").read_text(), (here / "t.tex").read_text()):
        assert f"{100 * covered:.1f}" in text
        assert "not ranked" in text
        assert not [claim for claim in ("**", "textbf", "ranked by", "next best") if claim in text]


def test_the_page_and_the_figure_show_the_coverage(here, truth):
    models = {"holes": hiding(truth + 0.01, first_samples([94] * 8)), "whole": truth + 0.05}
    evaluation = im.evaluate(truth, models, metrics="psnr", nan="omit")
    evaluation.report("page.html")
    page = (here / "page.html").read_text(encoding="utf-8")
    assert all(words in page for words in ("on 6.0% of the samples", "The models are not ranked"))
    assert any("Coverage 6.0%" in panel.get_xlabel() for panel in evaluation.plot().axes)


def test_the_advised_mask_ranks_the_models(truth):
    hidden = first_samples([94] * 8)
    models = {"whole": truth + 0.05, "holes": hiding(truth + 0.01, hidden)}
    evaluation = im.evaluate(truth, models, metrics="psnr", nan="omit", mask=~hidden)
    assert (list(evaluation.models), evaluation.differences[0].significant) == (["holes", "whole"], True)
    assert "coverage" not in text_of(evaluation)


@pytest.mark.parametrize("gap", ["one percent", "the reference's"])
def test_models_that_cover_alike_are_ranked(truth, gap):
    hidden = first_samples([1 if gap == "one percent" else 30] * 8)
    models = {"worse": truth + 0.05, "better": hiding(truth + 0.01, hidden)}
    reference = truth if gap == "one percent" else hiding(truth, hidden)
    evaluation = im.evaluate(reference, models, metrics="psnr", nan="omit")
    assert (list(evaluation.models), evaluation.differences[0].significant) == (["better", "worse"], True)


def test_the_other_models_are_still_ranked(here, truth):
    models = {"holes": hiding(truth, first_samples([50] * 8)), "worse": truth + 0.1, "better": truth + 0.01}
    evaluation = im.evaluate(truth, models, metrics="mae", nan="omit")
    assert list(evaluation.models) == ["better", "worse", "holes"]
    assert [each.significant for each in evaluation.differences] == [True, False, False]
    assert evaluation.differences[0].p_holm == 2 / 2**8
    assert evaluation.sections()[0].bold == {(0, 3)}
    assert "holes is not ranked" in evaluation.sections()[0].title


def test_what_all_models_hide_is_not_counted_as_covered(truth):
    models = {
        name: hiding(truth + 0.01, first_samples([n] * 8), "masked") for name, n in (("a", 50), ("b", 90))
    }
    evaluation = im.evaluate(truth, models, metrics="mae", nan="omit")
    assert [each.coverage for each in evaluation.models.values()] == [0.5, 0.1]


def test_coverage_and_disagreement_are_judged_within_each_set(here, truth):
    errors = {"a": [0.01] * 8, "b": [0.0101] * 7 + [0.001], "c": [0.03] * 8}
    for group, own in errors.items():
        for index, image in enumerate(truth):
            first = hiding(image + own[index], first_samples(50 * (group == "a"))[0])
            for folder, pixels in {"truth": image, "first": first, "second": image + 0.01}.items():
                (here / folder / group).mkdir(parents=True, exist_ok=True)
                np.save(f"{folder}/{group}/{index}.npy", pixels)
    evaluation = im.evaluate("truth", ["first", "second"], metrics="mae", nan="omit")
    found = {name: each.outcome for name, (each,) in evaluation.group_differences.items()}
    assert found == {"a": "coverage differs", "b": "test and mean disagree", "c": "significant"}
    table = evaluation.sections()[0]
    assert [row[1] for row in table.rows] == ["100%", "50.0%"]
    assert {(table.rows[row][0], table.above[column]) for row, column in table.bold} == {
        ("first", "b"),
        ("second", "c"),
    }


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


@pytest.fixture
def pierced(rng):
    """Return references, and two models. The worse one has a few NaNs, scattered where it is bad."""
    truth, noise = rng.uniform(0.25, 0.75, (8, 64, 64)), rng.normal(0, 0.01, (8, 64, 64))
    noise[:, :28] *= 20
    holes = truth + noise
    holes[:, 3:28:7, 3::7] = np.nan
    return truth, {"holes": holes, "whole": truth + 0.8 * noise}


@pytest.mark.parametrize("how", ["nan", "masked", "outside the mask", "beside the reference's gaps"])
def test_a_model_does_not_win_by_losing_windows(pierced, how):
    truth, models = pierced
    gaps = np.isnan(models["holes"])
    options = {"mask": ~gaps} if how == "outside the mask" else {"nan": "omit"}
    if how == "masked":
        models["holes"] = hiding(np.nan_to_num(models["holes"]), gaps, how)
    if how == "beside the reference's gaps":
        truth[:, :21] = np.nan
    evaluation = im.evaluate(truth, models, metrics="ssim", **options)
    assert [each.is_ranked for each in evaluation.models.values()] == [True, False]
    assert (list(evaluation.models)[1], evaluation.differences[0].outcome) == ("holes", "coverage differs")
    assert "of the windows of SSIM" in message(evaluation, "coverage-differs")


def test_coverage_counts_the_windows_in_each_label_and_the_advised_mask_restores_it(pierced):
    truth, models = pierced
    lost = ndimage.maximum_filter(np.isnan(models["holes"][0]), 7)
    labels = 1 + (np.indices((64, 64))[0] >= 26)  # the second has no gap, but its windows reach some
    holes = im.evaluate(list(truth), list(models["holes"]), metrics="ssim", nan="omit", labels=labels).models[
        "prediction"
    ]
    kept, inner = ~lost[3:-3, 3:-3], labels[3:-3, 3:-3]
    assert holes.coverage == pytest.approx(kept.mean())
    assert [each.coverage for each in holes.per_label.values()] == pytest.approx(
        [kept[inner == label].mean() for label in (1, 2)]
    )
    evaluation = im.evaluate(truth, models, metrics="ssim", mask=np.broadcast_to(~lost, truth.shape))
    assert (evaluation.differences[0].model, evaluation.differences[0].significant) == ("whole", True)


def test_lost_windows_count_against_their_own_metric_alone(pierced):
    evaluation = im.evaluate(*pierced, metrics="psnr,ssim", nan="omit")
    assert (evaluation["holes"].is_ranked, evaluation["holes"].coverage > 0.99) == (True, True)
    assert [each.outcome == "coverage differs" for each in evaluation.differences] == [False, True]
    assert message(evaluation, "coverage-differs").startswith("holes is not ranked by SSIM")
    assert {column for _, column in evaluation.sections()[0].bold} == {3}


@pytest.mark.parametrize(
    ("metric", "options"),
    [
        *((key, {}) for key in ("ms_ssim", "gmsd", "haarpsi", "vifp", "sam", "delta_e")),
        *(("ssim", {"window": window}) for window in ("padded", "matlab")),
        ("pu21_ssim", {"luminance": 100}),
    ],
)
def test_every_metric_that_loses_more_than_the_gaps_counts_it(rng, metric, options):
    truth = rng.uniform(0.25, 0.75, (200, 200, 3))
    holes = truth + 0.01
    holes[:24:2, ::2, 0] = np.nan
    holes[0, :2] = truth[0, :2] = np.nan
    models = {"holes": [holes], "whole": [truth + 0.02]}
    found = im.evaluate([truth], models, metrics=metric, nan="omit", **options).models
    assert (found["holes"].is_ranked, found["whole"].coverage) == (False, 1)
    assert found["holes"].coverage < 0.98  # it has 99% of the samples
