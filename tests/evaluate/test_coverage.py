"""A model does not win by leaving out samples or windows."""

import numpy as np
import pytest
from scipy import ndimage

import imgmetrics as im
from tests.evaluate.partial import first_samples, hiding, text_of
from tests.helpers import message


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
