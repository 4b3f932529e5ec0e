"""Whole studies: patterns with fields, subjects, repeats, and what is written of them."""

import csv
import itertools
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import imgmetrics as im
from tests.helpers import codes, command

PATIENTS, SIGMAS, SEEDS = [f"p{index}" for index in range(1, 9)], (5, 15, 100), (1, 2, 3)
SLICES = 2
PATTERNS = "truth/{patient}", "out/{model}/sigma{sigma}/seed{seed}/{patient}"
ROLES = {"group_by": "sigma", "subject": "patient"}
TYPED = "--group-by", "sigma", "--subject", "patient", "--metrics", "mae,rmse"


def save(path, values):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    np.save(path, values)


def picture(patient, index):
    return np.linspace(0, 1000, 20).reshape(4, 5) * (1 + PATIENTS.index(patient)) + index


@pytest.fixture
def errors(here, rng):
    """Return the MAEs by model, sigma, seed, patient and slice. Only at sigma 5 does "ours" lead."""
    table = np.reshape(SIGMAS, (3, 1, 1, 1)) + rng.uniform(0, 0.5, (2, 3, 3, 8, SLICES))
    table[1, 0] += 2
    for (at, patient), index in itertools.product(enumerate(PATIENTS), range(SLICES)):
        save(f"truth/{patient}/{index}.npy", picture(patient, index))
        for m, s, r in np.ndindex(table.shape[:3]):
            path = f"out/{('ours', 'old')[m]}/sigma{SIGMAS[s]}/seed{SEEDS[r]}/{patient}/{index}.npy"
            save(path, picture(patient, index) + table[m, s, r, at, index])
    return table


def check_against(evaluation, errors):
    for at, sigma in enumerate(map(str, SIGMAS)):
        own = errors[:, at]
        for model, scores in zip(("ours", "old"), own, strict=True):
            summary = evaluation.models[model].groups[sigma]
            assert summary.mean["mae"] == pytest.approx(scores.mean())
            assert summary.repeat_std["mae"] == pytest.approx(scores.mean((1, 2)).std(ddof=1))
            assert [summary.subjects[name]["mae"] for name in PATIENTS] == pytest.approx(scores.mean((0, 2)))
        found = evaluation.group_differences[sigma][0]
        assert found.p_value == pytest.approx(stats.wilcoxon(*own.mean((1, 3))).pvalue)
        assert found.p_repeats == pytest.approx(stats.ttest_ind(*own.mean((2, 3)), equal_var=False).pvalue)
        assert (found.subjects, found.significant) == (8, sigma == "5")


def test_patterns_give_the_models_the_groups_the_subjects_and_the_repeats(errors):
    evaluation = im.evaluate(*PATTERNS, metrics="mae", **ROLES)
    check_against(evaluation, errors)
    assert "over the means of each patient" in evaluation.methods
    assert "Welch's t-test of the means of each seed" in evaluation.methods
    evaluation.plot()
    assert pickle.loads(pickle.dumps(evaluation)).to_dict() == evaluation.to_dict()


@pytest.mark.parametrize("is_long", [True, False])
def test_a_manifest_gives_the_same_study(errors, is_long):
    rows = ["reference,Patient,sigma,Seed," + ("model,prediction" if is_long else "ours,old")]
    for patient, index, sigma, seed in itertools.product(PATIENTS, range(SLICES), SIGMAS, SEEDS):
        start, path = (
            f"{patient}/{index}.npy,{patient},{sigma},{seed}",
            f"sigma{sigma}/seed{seed}/{patient}/{index}.npy",
        )
        rows += (
            [f"{start},{model},{model}/{path}" for model in ("ours", "old")]
            if is_long
            else [f"{start},{path},{path}"]
        )
    Path("pairs.csv").write_text("\n".join(rows))
    models = "out" if is_long else ["out/ours", "out/old"]
    check_against(im.evaluate("truth", models, metrics="mae", manifest="pairs.csv", **ROLES), errors)


@pytest.mark.parametrize("names", [None, range(SLICES)])
def test_an_accumulator_gives_the_same_study(errors, names):
    scores = im.Accumulator("mae", axes="NHW", **ROLES)
    for m, s, r, p in np.ndindex(errors.shape[:4]):
        x = np.stack([picture(PATIENTS[p], index) for index in range(SLICES)])
        factors = {
            "model": ("ours", "old")[m],
            "sigma": SIGMAS[s],
            "seed": SEEDS[r],
            "patient": [PATIENTS[p]] * SLICES,
        }
        scores.update(x, x + errors[m, s, r, p][:, None, None], names=names, factors=factors)
    check_against(pickle.loads(pickle.dumps(scores)).result(), errors)


def test_one_command_writes_the_table_the_curve_and_every_factor(errors):
    outputs = "--output", "t.tex", "--output", "t.csv", "--output", "t.json", "--curve", "rmse.svg"
    run = command("evaluate", *PATTERNS, *TYPED, *outputs)
    assert run.exit_code == 0
    assert len(run.output.splitlines()) < 40
    lines = [
        line.split("&") for line in Path("t.tex").read_text().splitlines() if "pm" in line and "&" in line
    ]
    starred = [(cells[0].strip(), at) for cells in lines for at, cell in enumerate(cells) if "^{*}" in cell]
    assert starred == [("ours", 1), ("ours", 2)]  # both metrics at sigma 5
    assert f"{errors[0, 0].mean():.3f}" in lines[0][1]
    with Path("t.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == errors.size
    wanted = {"model": "old", "sigma": "15", "seed": "3", "patient": "p2"}
    found = [float(row["mae"]) for row in rows if wanted.items() <= row.items()]
    assert found == pytest.approx(errors[1, 1, 2, 1])
    difference = json.loads(Path("t.json").read_text())["differences"][0]
    assert {"subjects", "wins", "losses", "interval", "significant"} <= difference.keys()
    assert "RMSE" in Path("rmse.svg").read_text()


def test_the_curve_has_each_models_means_at_the_values_of_the_factor(errors):
    (panel,) = im.evaluate(*PATTERNS, metrics="mae", **ROLES).curve().axes
    for line, scores in zip(panel.lines, errors, strict=True):
        assert list(line.get_xdata()) == list(SIGMAS)
        assert list(line.get_ydata()) == pytest.approx(scores.mean((1, 2, 3)))
    assert len(panel.collections) == 4  # a band and its bars for each model


def test_a_figure_that_is_refused_does_not_lose_the_scores(errors):
    run = command("evaluate", "truth/p1", "out/old/sigma5/seed1/p1", "--curve", "c.png")
    assert (run.exit_code, "RMSE" in run.stdout, "--group-by" in run.stderr) == (2, True, True)


def test_the_options_of_the_figure_can_be_typed(errors):
    folders = "truth/p1", "Old=out/old/sigma5/seed1/p1", "Ours=out/ours/sigma5/seed1/p1"
    typed = "--plot-errors", "--plot-window=-1,9", "--plot-order", "Old,Ours"
    assert command("evaluate", *folders, "--plot", "f.svg", *typed).exit_code == 0
    text = Path("f.svg").read_text()
    assert ("shown from -1 to 9" in text, "prediction - reference" in text) == (True, True)
    assert text.index("Old") < text.index("Ours")
    assert (
        "--plot-slice chooses" in command("evaluate", *folders, "--plot", "f.svg", "--plot-slice", 0).output
    )
    assert "Add --plot" in command("evaluate", *folders, "--plot-slice", 0).output


def test_the_terminal_has_the_rest_on_request(errors):
    brief, whole = (command("evaluate", *PATTERNS, *TYPED, *more).output for more in ((), ["--details"]))
    assert ("Worst images" in brief, "Worst images" in whole) == (False, True)
    assert "between the repeats of seed (n = 3)" in " ".join(brief.split())


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "differ in sigma"),
        ({"group_by": "noise"}, "The factors are"),
        ({"group_by": "sigma", "repeat": "sigma"}, "Choose one role"),
    ],
)
def test_a_factor_needs_one_role(errors, options, words):
    with pytest.raises(im.InputError, match=words):
        im.evaluate(*PATTERNS, metrics="mae", **options)


def test_a_repeat_that_lacks_an_image_gives_no_mean(errors):
    shutil.rmtree("out/ours/sigma5/seed2")
    with pytest.raises(
        im.IncompleteError, match="All repeats need the same images, but seed=2 of ours"
    ) as caught:
        im.evaluate(*PATTERNS, metrics="mae", **ROLES)
    assert not caught.value.evaluation.models["ours"].mean


def test_a_reference_that_is_listed_twice_is_one_subject(here):
    for index, model in itertools.product(range(4), range(3)):
        save(f"{('truth', 'a', 'b')[model]}/{index}.npy", picture("p1", index) + model * (1 + index))
        save(f"{('truth', 'a', 'b')[model]}/again{index}.npy", picture("p1", index) + model * (2 + index))
    rows = [f"{index}.npy,{more}{index}.npy,{more}{index}" for index in range(4) for more in ("", "again")]
    Path("pairs.csv").write_text("\n".join(["reference,prediction,name", *rows]))
    (found,) = im.evaluate("truth", ["a", "b"], metrics="mae", manifest="pairs.csv").differences
    assert (found.subjects, found.p_value, found.outcome) == (4, 2 / 2**4, "too few subjects")


@pytest.mark.parametrize(("files", "subjects"), [(3, 3), (1, 9)])
def test_the_slices_of_a_file_are_one_subject_unless_it_is_the_only_one(here, rng, files, subjects):
    for index in range(files):
        x = rng.random((9, 5, 6))
        for model, folder in enumerate(("truth", "a", "b")):
            save(f"{folder}/{index}.npy", x + model * rng.uniform(1, 1.2, (9, 1, 1)))
    (found,) = im.evaluate("truth", ["a", "b"], metrics="mae", batch_axis=0).differences
    assert (found.subjects, found.p_value) == (subjects, 2 / 2**subjects)


def test_a_sign_in_a_folders_name_does_not_name_a_model(here):
    for error, folder in enumerate(("truth", "sigma=5", "other")):
        save(f"{folder}/a.npy", picture("p1", 0) + error)
    assert list(im.evaluate("truth", ["sigma=5", "Ours=other"], metrics="mae").models) == ["sigma=5", "Ours"]


def test_a_run_without_outputs_is_named(errors):
    Path("out/crashed/sigma5/seed1").mkdir(parents=True)
    (finding,) = im.evaluate(*PATTERNS, metrics="mae", **ROLES).findings[:1]
    assert (finding.code, "crashed" in finding.message) == ("folder-left-out", True)


@pytest.mark.parametrize(
    ("references", "predictions"),
    [
        ("gt/{id}.npy", "out/{id}_{model}.npy"),
        ("gt/img_{id}.npy", "out/img_{id}_{model}"),
        ("gt", "out/*_{model}.npy"),
    ],
)
def test_the_references_decide_where_a_name_is_split(here, references, predictions):
    models = {"unet": 1, "res_unet": 2, "swin_ir_v2": 3}
    for name in ("img_1", "img_1_b", "img_10"):
        save(f"gt/{name}.npy", picture("p1", 0))
        for model, error in models.items():
            save(f"out/{name}_{model}.npy", picture("p1", 0) + error)
    evaluation = im.evaluate(references, predictions, metrics="mae")
    assert {name: each["mae"] for name, each in evaluation.items()} == pytest.approx(models)


def test_no_model_takes_the_place_of_another(errors):
    first, second = (f"out/{{model}}/sigma5/seed{seed}/p1" for seed in (1, 2))
    both = im.evaluate("truth/p1", [first, f"again={second}"], metrics="mae")
    assert set(both.models) == {"ours", "old", "again/ours", "again/old"}
    assert both["again/old"]["mae"] == pytest.approx(errors[1, 0, 1, 0].mean())
    assert len(im.evaluate("truth/p1", [first, second], metrics="mae").models) == 4
    with pytest.raises(im.InputError, match="both called old"):
        im.evaluate("truth/p1", [first, "old=out/ours/sigma5/seed2/p1"], metrics="mae")


def test_the_fields_of_a_mask_pair_by_their_names(here):
    for first, second in np.ndindex(2, 2):
        save(f"t/{first}/{second}.npy", np.zeros((2, 2)))
        save(f"p/{first}/{second}.npy", np.arange(4.0).reshape(2, 2))
        save(f"m/{second}/{first}.npy", np.arange(4).reshape(2, 2) == 2 * first + second)
    images = im.evaluate("t/{a}/{b}.npy", "p/{a}/{b}.npy", mask="m/{b}/{a}.npy", metrics="mae").images
    assert [images[name]["mae"] for name in ("0/0", "0/1", "1/0", "1/1")] == [0, 1, 2, 3]


def test_a_field_that_the_references_lack_is_explained(errors):
    with pytest.raises(im.InputError, match=r"give them as 'truth.\{patient\}'"):
        im.evaluate("truth", PATTERNS[1], metrics="mae", group_by="sigma")
    with pytest.raises(im.InputError, match="predictions of Plain have no sigma"):
        im.evaluate(
            PATTERNS[0], [PATTERNS[1], "Plain=out/old/sigma5/seed1/{patient}"], metrics="mae", **ROLES
        )
    found = im.evaluate("truth", "out/{model}/sigma{sigma}/seed1", metrics="mae", group_by="sigma")
    assert "subject-not-named" in codes(found)


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (["note", "0.npy,0.npy,", "0.npy,1.npy,redo"], "differ in note"),
        (["id", "0.npy,0.npy,1", "0.npy,0.npy,2"], "Delete it"),
        (["seed", "0.npy,0.npy,1", "0.npy,0.npy,2"], "Delete it"),
    ],
)
def test_a_column_does_not_let_an_image_count_twice(errors, rows, words):
    Path("pairs.csv").write_text("reference,prediction," + "\n".join(rows))
    with pytest.raises(im.InputError, match=words):
        im.evaluate("truth/p1", "out/old/sigma5/seed1/p1", metrics="mae", manifest="pairs.csv")


def test_a_seed_for_each_image_is_no_repeat(errors):
    Path("pairs.csv").write_text("reference,prediction,seed\n0.npy,0.npy,7\n1.npy,1.npy,8")
    found = im.evaluate("truth/p1", "out/old/sigma5/seed1/p1", metrics="mae", manifest="pairs.csv")
    assert (found["mae"], found.conventions["repeat"]) == (pytest.approx(errors[1, 0, 0, 0].mean()), None)


def test_a_reference_without_a_name_is_recognised_in_a_sweep(rng):
    sets = rng.random((2, 2, 4, 5))
    grouped, pooled = (
        im.Accumulator("mae", axes="NHW", group_by=each) for each in ("dataset,sigma", "dataset")
    )
    for dataset, sigma, model in itertools.product((0, 1), np.float32([0.1, 0.2, 0.3]), (1, 2)):
        factors = {"dataset": dataset, "sigma": sigma, "model": model}
        for scores in (grouped, pooled):
            scores.update(sets[dataset], sets[dataset] + sigma * model, factors=factors)
    assert grouped.result().differences[0].subjects == 4
    assert list(grouped.result().group_differences)[:2] == ["0/0.1", "0/0.2"]
    with pytest.raises(im.InputError, match="differ in sigma"):
        pooled.result()


def test_what_is_no_plain_mean_is_described_truly(rng, truth):
    truth[0] = 0
    scores = im.Accumulator(["psnr", "max_error"], axes="NHW", data_range=1, group_by="sigma")
    for sigma, seed, model in itertools.product((0, 0.1), (1, 2, 3), (0, 0.01)):
        output = truth + rng.normal(0, sigma + model, truth.shape)
        scores.update(truth, output, factors={"model": model, "seed": seed, "sigma": sigma})
    result = scores.result()
    assert result.group_differences["0"][0].outcome == "undefined"
    assert "without 1 constant reference" in result.conventions["ranked_by"]["psnr in 0.1"]
    assert "Max error is the largest value" in result.methods
    assert result.curve(metric="max_error").get_supxlabel() == "The largest value of any image"


@pytest.mark.parametrize(
    ("steps", "scale"),
    [((0, 1e-4, 1e-3, 0.1, 1), "symlog"), ((1, 10, 100), "symlog"), ((5, 15, 25, 50), "linear")],
)
def test_the_axis_of_a_curve_suits_the_sweep(tmp_path, truth, steps, scale):
    scores = im.Accumulator("mae", axes="NHW", group_by="weight")
    for step in steps:
        scores.update(truth, truth + step, factors={"weight": step})
    (panel,) = scores.result().curve(tmp_path / "curve.png").axes
    assert (panel.get_xscale(), list(panel.get_xticks())) == (scale, list(steps))


def test_a_curve_is_of_the_metric_that_its_file_names(errors):
    run = command("evaluate", *PATTERNS, *TYPED, "--curve", "ssim.png")
    assert (run.exit_code, "ssim" in run.stderr, Path("ssim.png").exists()) == (2, True, False)


@pytest.mark.parametrize("key", ["hfen", "hfen_relative"])
def test_gaps_cannot_win_under_hfen(rng, key):
    x = rng.random((8, 60, 70))
    holed = x + rng.normal(0, 0.013, x.shape)
    holed[:, 10::20, 10::20] = np.nan
    models = {"whole": x + rng.normal(0, 0.01, x.shape), "holed": holed}
    found = im.evaluate(x, models, metrics=key, nan="omit")
    assert [(name, each.is_ranked) for name, each in found.items()] == [("whole", True), ("holed", False)]


def test_values_with_a_decimal_comma_are_numbers(truth):
    scores = im.Accumulator("mae", axes="NHW", group_by="sigma")
    for step in ("0,1", "0,05", "2E-1"):
        scores.update(truth, truth + 0.1, factors={"sigma": step})
    assert list(scores.result().curve().axes[0].lines[0].get_xdata()) == [0.05, 0.1, 0.2]


@pytest.mark.parametrize("name", ["PatientID", "participant_id", "Subject ID", "volume", "sub", "scanner"])
def test_a_factor_that_is_named_like_a_subject_is_noticed(truth, name):
    scores = im.Accumulator("mae", axes="NHW")
    scores.update(truth, truth + 0.1, factors={name: [1, 1, 1, 1, 2, 2, 2, 2]})
    assert ("subject-not-named" in codes(scores.result())) == (name != "scanner")


def test_several_factors_may_name_the_subject(truth):
    scores = im.Accumulator("mae", axes="NHW", subject=["site", "number"])
    scores.update(truth, truth + 0.1, factors={"site": list("aaaabbbb"), "number": [0, 0, 1, 1] * 2})
    assert list(scores.result().models["prediction"].subjects) == ["a/0", "a/1", "b/0", "b/1"]


def test_the_folds_of_a_cross_validation_make_one_run(here):
    for index in range(8):
        save(f"gt/p{index}.npy", picture("p1", index))
        for model, seed in itertools.product((1, 2), (0, 1)):
            path = f"out/m{model}/{seed}/fold{(index + seed) % 3}/p{index}_pred.npy"
            save(path, picture("p1", index) + model * (1 + index) + seed)
    found = im.evaluate("gt", "out/{model}/0/fold{fold}", metrics="mae")
    assert (found["m1"]["mae"], found["m2"]["mae"], found.differences[0].subjects) == pytest.approx(
        (4.5, 9, 8)
    )
    assert im.evaluate("gt", "out/m1/{seed}/fold{fold}", metrics="mae")["mae"] == pytest.approx(5)
    Path("out/m1/0/fold1/p4_pred.npy").unlink()
    with pytest.raises(im.IncompleteError, match=r"p4\.npy has no prediction"):
        im.evaluate("gt", "out/{model}/0/fold{fold}", metrics="mae")


def test_a_long_sweep_with_negative_values_stays_readable(here, truth):
    scores = im.Accumulator(["mae", "rmse"], axes="NHW", group_by="snr")
    for snr, seed in itertools.product(range(-10, 20, 5), (1, 2)):
        scores.update(truth, truth + 0.1 * seed, factors={"snr": snr, "seed": seed, "note": "-2+3"})
    for name in ("t.csv", "t.tex"):
        scores.result().save(name)
    assert ",-10,1,'-2+3," in Path("t.csv").read_text()
    table = Path("t.tex").read_text()
    assert (table.count("begin{tabular}{lrrrrrr}"), "{snr -10}" in table) == (2, True)


def test_the_table_and_the_curve_of_a_sweep_show_the_figure_that_ranks(here, rng):
    scores = im.Accumulator("psnr", data_range=1, group_by="sigma")
    for (index, x), sigma in itertools.product(enumerate([np.zeros((8, 8)), *rng.random((9, 8, 8))]), (1, 2)):
        for model, psnr in (("a", 31 if index else 40), ("b", 30 if index else 90)):
            scores.update(x, x + 10 ** (-psnr / 20), factors={"model": model, "sigma": sigma})
    result = scores.result()
    result.save("t.tex")
    assert r"a & 31.90 & \textbf{31.00}$^{*}$ & 31.90" in Path("t.tex").read_text()
    assert [line.get_ydata()[0] for line in result.curve("c.png").axes[0].lines] == pytest.approx([31, 30])
    assert "(n = 9)" in result.methods


def test_the_references_are_no_model(here):
    for error, folder in enumerate(("gt", "a", "b")):
        save(f"work/{folder}/0.npy", picture("p1", 0) + error)
    assert list(im.evaluate("work/gt", "work/{model}", metrics="mae").models) == ["a", "b"]


@pytest.mark.parametrize("repeat", [None, "seed,run"])
def test_the_runs_of_one_seed_are_one_repeat(rng, truth, repeat):
    scores, table = im.Accumulator("mae", axes="NHW", repeat=repeat), rng.uniform(1, 2, (2, 3, 4))
    for model, seed, run in np.ndindex(table.shape):
        scores.update(
            truth, truth + table[model, seed, run], factors={"model": model, "run": run, "seed": seed}
        )
    result = scores.result()
    expected = stats.ttest_ind(*table.mean(2), equal_var=False).pvalue
    assert result.differences[0].p_repeats == pytest.approx(expected)
    assert (len(result["0"].repeats), result["0"].image_count, result.conventions["repeat"]) == (3, 8, "seed")


def test_each_repeat_has_its_own_coverage(truth):
    scores, holed = im.Accumulator("mae", axes="NHW", nan="omit"), truth + 0.01
    holed[:, :5] = np.nan
    for seed in range(5):
        scores.update(truth, holed if seed == 1 else truth + 0.1, factors={"model": "a", "seed": seed})
        scores.update(truth, holed, factors={"model": "b", "seed": seed})
    a, b = scores.result().models.values()
    assert [(each.coverage, each.is_ranked) for each in (a, b)] == [(0.9, True), (0.5, False)]
    assert (a.coverage_of("seed=0/0"), a.coverage_of("seed=1/0")) == (1, 0.5)


def test_a_table_that_is_longer_than_a_page_continues(here, truth):
    scores = im.Accumulator(["mae", "rmse"], axes="NHW", group_by="sigma")
    for sigma, model in itertools.product(range(75), range(4)):
        scores.update(truth[:2], truth[:2] + 0.1 * (1 + model), factors={"model": model, "sigma": sigma})
    scores.result().save("t.tex")
    floats = Path("t.tex").read_text().split(r"\begin{table}")[1:]
    assert [each.count(r"\toprule") for each in floats] == [6, 6, 1]


def test_the_figure_of_a_sweep_shows_a_median_image_of_one_step(here):
    for index, sigma in itertools.product(range(5), (10, 50)):
        save(f"gt/{index}.npy", picture("p1", 0))
        save(f"out/{sigma}/{index}.npy", picture("p1", 0) + sigma + index)
    evaluation = im.evaluate("gt", {"β-VAE": "out/{sigma}"}, metrics="mae", group_by="sigma")
    assert evaluation.plot().get_suptitle().startswith("sigma=50/2;")
    evaluation.save("t.tex")
    assert r"$\beta$-VAE" in Path("t.tex").read_text()


def test_subfolders_within_a_pattern_can_be_the_subjects(here):
    for dataset, patient, index, folder in itertools.product("ab", "pq", range(2), ("gt", "out")):
        save(f"{folder}/{dataset}/{patient}/{index}.npy", picture("p1", index) + (folder == "out"))
    options = {"metrics": "mae", "group_by": "dataset"}
    finding = im.evaluate("gt/{dataset}", "out/{dataset}", **options).findings[0]
    assert dict(finding.options) == {"subject": "dataset,subfolder"}
    found = im.evaluate("gt/{dataset}", "out/{dataset}", **options, **dict(finding.options))
    assert list(found.models["out"].subjects) == ["a/p", "a/q", "b/p", "b/q"]


def test_a_seed_with_fewer_runs_is_named(truth):
    scores = im.Accumulator("mae", axes="NHW")
    for seed, run in ((0, 0), (1, 0), (1, 1)):
        scores.update(truth, truth + 0.1, factors={"seed": seed, "run": run})
    with pytest.raises(im.InputError, match="equally many runs, but seed=0"):
        scores.result()


def test_a_lead_by_the_largest_error_is_described_so(truth):
    errors = {"a": [0.1] * 7 + [0.32], "b": np.linspace(0.2, 0.3, 8)}
    models = {name: truth + np.reshape(each, (8, 1, 1)) for name, each in errors.items()}
    text = " ".join(str(im.evaluate(truth, models, metrics="max_error")).split())
    assert ("Max error is the largest of all" in text, "the largest value disagree" in text) == (True, True)


@pytest.mark.parametrize("references", ["seed{seed}/gt", "seed0/gt"])
@pytest.mark.parametrize("repeat", [None, "seed"])
def test_copies_of_the_references_in_each_run_count_once(here, references, repeat):
    for seed, index, (error, folder) in itertools.product(range(3), range(4), enumerate(("gt", "a", "b"))):
        save(f"seed{seed}/{folder}/{index}.npy", picture("p1", index // 2) + error * (1 + seed + index))
    found = im.evaluate(references, "seed{seed}/{model}", metrics="mae", repeat=repeat)
    (lead,) = found.differences
    assert (lead.subjects, lead.p_value, found["a"].repeat_std["mae"]) == pytest.approx((4, 2 / 2**4, 1))


@pytest.mark.parametrize(
    "steps", [("-10dB", "-5dB", "0dB", "5dB"), ("x0.05", "x0.1", "x0.25"), ("s-1", "s-2")]
)
def test_numbers_with_letters_sort_by_their_size(truth, steps):
    scores = im.Accumulator("mae", axes="NHW", group_by="step")
    for step in reversed(steps):
        scores.update(truth, truth + 0.1, factors={"step": step})
    assert tuple(scores.result().group_differences) == steps


def test_copies_of_the_references_under_each_step_are_not_independent(here):
    for sigma, index, error in itertools.product((5, 10), range(3), (0, 1)):
        save(f"{('gt', 'a')[error]}/s{sigma}/{index}.npy", picture("p1", index) + error * sigma)
    with pytest.raises(im.InputError, match="differ in sigma"):
        im.evaluate("gt/s{sigma}", "a/s{sigma}", metrics="mae")
    found = im.evaluate("gt/s5", "{model}/s{sigma}", metrics="mae", group_by="sigma")
    assert found.plot(image="1").get_suptitle().startswith("sigma=5/1;")


@pytest.mark.parametrize("times", [("", ""), (1, 2)])
def test_the_models_of_a_manifest_need_equal_references(here, times):
    for name, level in (("a", 0), ("copy", 0), ("other", 1), ("p", 2)):
        save(f"{name}.npy", picture("p1", level))

    def evaluated(second):
        rows = f"a.npy,p.npy,A,i,{times[0]}\n{second}.npy,p.npy,B,i,{times[1]}"
        Path("pairs.csv").write_text(f"reference,prediction,model,name,time\n{rows}")
        return im.evaluate(".", ".", metrics="mae", manifest="pairs.csv")

    assert evaluated("copy").differences[0].subjects == 1
    with pytest.raises(im.InputError, match="All models need the same"):
        evaluated("other")
