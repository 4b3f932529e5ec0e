"""For each gate, what could make it pass wrongly: infinite, undefined, empty, left out, not looked at."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xarray as xr
from skimage.metrics import peak_signal_noise_ratio

import imgmetrics as im
from imgmetrics.metrics import structural
from tests.helpers import DOSE, PHOTO, codes, command, message, precisely, run_python, write_png


@pytest.fixture
def references(rng):
    x = rng.integers(9, 250, (6, 16, 17), np.uint8)
    x[2] = 0
    return x


def is_broken(result):
    return "limit-broken" in codes(result)


@pytest.mark.parametrize("black", [np.uint8(0), 1e-9])
def test_a_blank_reference_lifts_no_model(references, black):
    models = {"black": np.full(references.shape, black), "close": references + 1}
    options = {"metrics": "psnr", "limits": "mean psnr>=30"}
    evaluation, others = im.evaluate(references, models, **options), np.delete(references, 2, 0)
    judged = np.mean([peak_signal_noise_ratio(x, 0 * x) for x in others])
    assert (list(evaluation.models), evaluation.models["black"].mean["psnr"] > 30) == (
        ["close", "black"],
        True,
    )
    assert evaluation.models["black"].judged["psnr"] == pytest.approx(judged)
    assert (
        f"black breaks the limit mean psnr>=30 in the mean without 1 constant reference ({judged:.6g})"
        in message(evaluation, "limit-broken")
    )
    assert f"{judged:.2f}" in repr(evaluation).partition("\n\n")[0]
    assert [is_broken(im.compare(references, y, batch_axis=0, **options)) for y in models.values()] == [
        True,
        False,
    ]


def test_one_copied_image_lifts_no_model(references):
    x = np.delete(references, 2, 0)
    cheat = np.concatenate([x[:1], 0 * x[1:]])
    evaluation = im.evaluate(x, {"cheat": cheat, "close": x + 1, "copy": x}, limits="mean psnr>=30")
    assert list(evaluation.models) == ["copy", "close", "cheat"]
    assert evaluation.models["cheat"].judged["psnr"] == precisely(peak_signal_noise_ratio(x, cheat))
    assert message(evaluation, "limit-broken").startswith(
        "cheat breaks the limit mean psnr>=30 in the pooled value"
    )


def test_references_that_are_all_constant_are_all_judged():
    x = np.zeros((3, 8, 8), np.uint8)
    assert [is_broken(im.evaluate(x, x + error, limits="mean psnr>=30")) for error in (0, 1, 99)] == [
        False,
        False,
        True,
    ]


def test_errors_on_a_blank_reference_still_count(references):
    y = references.copy()
    y[2] = 255
    for limit in ("mean rmse<=1", "psnr>=30", "mean nrmse_euclidean<=1", "mean max_error<=100"):
        assert is_broken(im.evaluate(references, y, limits=limit))
        assert is_broken(im.compare(references, y, limits=limit, batch_axis=0))


def test_undefined_and_infinite_scores_fail():
    for x, y, limit in (
        ([1e200, 0], [-1e200, 0], "mse<=inf"),
        ([1e200, 0], [-1e200, 0], "mse>=0"),
        ([0, 0], [0, 0], "nrmse_euclidean<=1"),
        (np.zeros((3, 3), np.uint8), np.zeros((3, 3), np.uint8), "ssim>=0"),
    ):
        assert is_broken(im.compare(x, y, limits=limit))
    assert not is_broken(im.compare([0.5], [0.5], limits="psnr>=30"))


def test_the_largest_error_of_a_stack_is_its_largest(references, rng):
    y = references + rng.normal(0, 1, references.shape)
    scores = im.Accumulator(batch_axis=0, scale="stored")
    scores.update(references, y)
    for result in (
        im.compare(references, y, batch_axis=0, scale="stored"),
        im.evaluate(references, y, scale="stored"),
        scores.result(),
    ):
        assert result["max_error"] == precisely(abs(y - references).max())


def test_markers_do_not_set_gammas_normalisation(here, shared_data):
    path = shared_data / "dose/dosepy/RD_20x20cm2_256x256pix.dcm"
    dose = im.load(path).pixels
    np.save("low.npy", np.where(dose < dose.max(), 0.8 * dose, dose))
    refused = command("dose", path, "low.npy", "--min-pass-rate", 95)
    assert (refused.exit_code, "--normalization-dose 8.856" in refused.output) == (2, True)
    judged = command("dose", path, "low.npy", "--min-pass-rate", 95, "--normalization-dose", 8.856)
    assert (judged.exit_code, "12.05%" in judged.output) == (1, True)


@pytest.mark.parametrize("speck", [np.s_[9, 9], np.s_[0, 0], np.s_[30:32, 20:23], np.s_[5::40, 5::40]])
def test_dust_does_not_set_gammas_normalisation(speck):
    film = im.load(DOSE[0]).to_float()[20]
    level = film.max()
    film[speck] = 2 * level
    for ask in (
        im.gamma,
        im.compare_dose,
        lambda x, y, **options: im.evaluate([x], [y], gamma="3%/2mm", **options),
    ):
        with pytest.raises(im.InputError, match="speck") as refusal:
            ask(film, 0.95 * film, spacing=1)
        assert refusal.value.options == [
            ("normalization_dose", value) for value in (pytest.approx(level, rel=0.01), "max", ...)
        ]


@pytest.mark.parametrize("centre", [0, 0.6, 1.25])
def test_a_small_field_is_no_speck(centre):
    squares = (np.arange(-20, 20) * 2.5 - centre) ** 2
    dose = 0.5 ** ((squares[:, None, None] + squares[:, None] + squares) / 25)
    assert im.gamma(dose, dose, spacing=2.5).pass_rate == 100


def test_no_sound_public_dose_is_a_speck(shared_data):
    paths = [path for path in (shared_data / "dose").rglob("*.dcm") if b"RTDOSE" in path.read_bytes()[:4000]]
    refused = []
    for path in [*paths, shared_data / "dose/openkbp/pt_302"]:
        try:
            im.gamma(path, path, cutoff_percent=99, search="voxel")
        except im.InputError as error:
            refused += [path.name] * ("speck" in str(error))
    assert refused == ["RD_20x20cm2_256x256pix.dcm"]  # it has markers in its corners
    assert len(paths) > 10


@pytest.mark.parametrize("arrange", [np.array, np.transpose, np.flipud, np.fliplr])
def test_a_table_of_position_and_dose_is_no_plane(arrange):
    position = np.linspace(-50, 50, 41)
    x, y = (arrange(np.column_stack([position, gain * np.exp(-(position**2) / 900)])) for gain in (2, 2.2))
    with pytest.raises(im.InputError, match="doses alone"):
        im.gamma(x, y, spacing=1)
    assert im.gamma(x, y, spacing=1, axes="YX").map.shape == x.shape


def test_a_pass_rate_of_no_points_fails(here):
    np.save("mask.npy", im.load(DOSE[0]).pixels < 1)
    assert command("dose", *DOSE, "--spacing", 2, "--mask", "mask.npy", "--min-pass-rate", 0).exit_code == 1


@pytest.fixture
def folders(here, references):
    for folder, error in (("scale=2", 0), ("crop=4", 1)):
        Path(folder).mkdir()
        for name in ("#1.png", "a.png"):
            write_png(f"{folder}/{name}", references[0] + error)
    return "scale=2", "crop=4"


@pytest.mark.parametrize(
    "text",
    [
        "reference,prediction\n# first run, all good\n#1.png,#1.png\n# a remark\na.png,a.png\n",
        "name,reference,prediction\n#1,#1.png,#1.png\n#2,a.png,a.png\n",
    ],
)
def test_every_row_that_names_files_counts(folders, text):
    Path("pairs.csv").write_text(text)
    assert len(im.evaluate(*folders, manifest="pairs.csv").images) == 2


def test_a_second_sheet_of_pairs_is_refused(folders):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    for count, name in enumerate(("a.png", "#1.png"), 1):
        sheet = book.create_sheet(f"part {count}")
        sheet.append(["reference", "prediction"])
        sheet.append([name, name])
        book.save(f"{count}.xlsx")
    assert len(im.evaluate(*folders, manifest="1.xlsx").images) == 1
    with pytest.raises(im.InputError, match="part 1 and sheet part 2"):
        im.evaluate(*folders, manifest="2.xlsx")


def test_a_dose_without_values_is_refused(here, shared_data):
    patient = shared_data / "dose/openkbp/pt_302"
    Path("pt_302.csv").write_text(",data\n1000,\n1001,\n")
    for ask in (im.mae, im.compare_dose, lambda *pair: im.evaluate(*pair, metrics="dose_score")):
        with pytest.raises(im.InputError, match="no doses"):
            ask(patient, "pt_302.csv")


@pytest.mark.parametrize(
    "options", [{}, {"window": "gaussian", "channels": "luma"}, {"window_size": 3, "crop": 99}], ids=str
)
def test_ssim_is_cross_checked_and_what_is_not_is_named(monkeypatch, rng, options):
    x, y = im.load_pair(*PHOTO, scale="unit")
    x[200, 200] = y[200, 200] = np.nan
    options = {
        "metrics": "ssim,mae,gmsd,rmse",
        "mask": rng.random(x.shape[:2]) < 0.5,
        "cross_check": True,
        **options,
    }
    result = im.compare(x, y, **options)
    assert (result.cross_check[-1].name, result.conventions["not_cross_checked"]) == ("SSIM", ["mae", "gmsd"])
    assert "Not cross-checked\n  MAE, GMSD" in repr(result)
    monkeypatch.setattr(structural.Mean, "value", 42)
    with pytest.raises(im.CrossCheckError, match="SSIM is 42"):
        im.compare(x, y, **options)


@pytest.mark.parametrize(
    "option",
    [
        {"window_size": 3},
        {"window": "box"},
        {"by_slice": True},
        {"downsample": True},
        {"combine": "sum"},
        {"predictors": 2},
    ],
    ids=str,
)
def test_an_option_of_no_chosen_metric_is_refused(option):
    for ask in (
        lambda: im.compare(*PHOTO, metrics="gmsd", **option),
        lambda: im.evaluate(*PHOTO, metrics="gmsd", **option),
        lambda: im.Accumulator("gmsd", **option),
    ):
        with pytest.raises(im.InputError, match=f"{next(iter(option))} is an option of"):
            ask()


def test_idle_dose_options_are_refused_and_those_of_a_preset_are_not(folders):
    assert command("evaluate", *folders, "--metrics", "mae", "--structures", "absent").exit_code == 2
    for option in (
        {"dvh_metrics": "D95%"},
        {"interpolation": "linear"},
        {"gamma": "2%/2mm", "dose_percent": 1},
    ):
        with pytest.raises(im.InputError, match="ignored"):
            im.compare_dose(*DOSE, spacing=2, **option)
    with pytest.raises(im.InputError, match="ignored"):
        im.gamma(DOSE[0], im.Image(np.load(DOSE[1]), spacing=2), spacing=2, prediction_spacing=3)
    assert im.compare(*PHOTO, metrics="mae", preset="wang", data_range=255, limits="ssim>0", window_size=5)[
        "mae"
    ]


def test_a_fault_of_ours_is_no_failed_check(monkeypatch):
    monkeypatch.setattr("imgmetrics._compare.compare.assess", None)
    run = command("compare", *PHOTO)
    assert (run.exit_code, "TypeError" in run.stderr) == (2, True)


def test_users_names_are_never_rewritten(folders):
    printed = (
        command("evaluate", folders[0], *folders).output
        + command("compare", "scale=2/a.png", "crop=4").output
    )
    assert ("scale=2" in printed, "crop=4" in printed, "--scale" in printed, "--crop" in printed) == (
        True,
        True,
        False,
        False,
    )


@pytest.mark.parametrize("name", ["", "compare", "evaluate", "identify", "dose", "check", "audit", "history"])
def test_help_needs_no_special_encoding(name):
    assert command(*name.split(), "--help").output.isascii()


def test_a_closed_pipe_is_no_failed_check():
    reading, writing = os.pipe()
    os.close(reading)
    assert (
        subprocess.run([sys.executable, "-m", "imgmetrics", "compare", *PHOTO], stdout=writing).returncode
        == 141
    )
    os.close(writing)


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize(
    "damage", [lambda content: b"", lambda content: content[:900] + bytes(4096) + content[4996:]]
)
def test_a_damaged_kernel_is_compiled_again(tmp_path, suffix, damage):
    code, options = (
        "import imgmetrics as im; print(im.mse([1, 2], [1, 4]))",
        {"env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}},
    )
    run_python(code, **options)
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(damage(path.read_bytes()))
    assert run_python(code, **options) == "2.0"
    written = path.stat().st_mtime_ns
    assert (run_python(code, **options), path.stat().st_mtime_ns) == ("2.0", written)


@pytest.mark.parametrize("blank", [[0, 0, 1], [0, 0, 0, 1], [1e-12, 0, 0]])
def test_a_flat_colour_cannot_lift_a_mean(rng, blank):
    x = rng.random((6, 20, 21, len(blank)))
    x[0] = np.multiply(blank, 1 + 1e-9 * x[0])
    flat = x[[0] * 6] + 1e-14
    evaluation = im.evaluate(x, {"flat": flat, "good": x + 0.01}, metrics="psnr", limits="mean psnr>=30")
    assert list(evaluation) == ["good", "flat"]
    assert "limit-broken" in codes(evaluation)
    assert "limit-broken" in codes(im.compare(x, flat, batch_axis=0, limits="mean psnr>=30"))
    with pytest.raises(AssertionError, match="psnr"):
        im.testing.assert_images_close(x, flat, axes="NHWC", limits="mean psnr>=30")


def test_a_prediction_cannot_hide_its_own_errors():
    x, y = np.arange(4.0), np.ma.masked_greater([0, 1, 2, 99], 3)
    with pytest.raises(im.InputError, match='nan="omit"'):
        im.compare(x, y, limits="rmse<=1")
    with pytest.raises(im.InputError, match='nan="omit"'):
        im.evaluate([x], {"hiding": [y], "honest": [x + 1]})
    for reference, nan in ((x, "omit"), (np.ma.array(x, mask=y.mask), "raise")):
        assert im.compare(reference, y, limits="rmse<=1", nan=nan)["rmse"] == 0


def test_a_colour_threshold_uses_the_data_range(rng):
    x = rng.integers(2000, 4096, (20, 20), np.uint16)
    with pytest.raises(AssertionError, match="400 pixels"):
        im.testing.assert_images_close(x, x * 0, antialiasing=0.1, data_range=4095)
    with pytest.raises(im.InputError, match="data_range=4095"):
        im.testing.assert_images_close(x, x * 0, antialiasing=0.1)


def test_no_part_of_a_gates_setting_is_dropped():
    with pytest.raises(im.InputError, match="without a step"):
        im.testing.assert_images_close(np.eye(9), np.eye(9), ignore=np.s_[::7, ::7])
    outcome = command("dose", *DOSE, "--spacing", 2, "--min-pass-rate", 0.95)
    assert (outcome.exit_code, "Did you mean 95?" in outcome.output) == (2, True)


def test_gamma_does_not_drop_coordinates():
    dose = np.load(DOSE[0])[17]
    x, y = (
        xr.DataArray(dose, dims=["y", "x"], coords={"x": 2.0 * np.arange(dose.shape[1]) + start})
        for start in (0, 10)
    )
    with pytest.raises(im.InputError, match="prediction_origin"):
        im.gamma(x, y, spacing=2)
    assert im.gamma(x, y, spacing=2, reference_origin=(0, 0), prediction_origin=(0, 10)).pass_rate < 90


@pytest.mark.parametrize("columns", [["x", "dose"], ["x", "zero", "dose"], ["zero", "x", "depth", "dose"]])
def test_no_table_of_positions_is_searched_as_a_plane(columns):
    x = np.sort([0, *np.linspace(-50, 50, 101)])
    named = {"x": x, "zero": 0 * x, "depth": 0 * x + 100, "dose": 2 / (1 + np.exp(abs(x) / 2 - 15))}
    table = np.column_stack([named[name] for name in columns])
    with pytest.raises(im.InputError, match=rf"array\[:, {len(columns) - 1}\]"):
        im.gamma(table, table, spacing=1)


def test_what_could_be_a_stack_or_one_image_is_refused(here, rng):
    x = rng.random((5, 12, 13))
    y = x + np.array([0.001] * 4 + [0.2])[:, None, None]
    np.save("x.npy", x)
    np.save("y.npy", y)
    series = [xr.DataArray(side.transpose(1, 2, 0), dims=["y", "x", "time"]) for side in (x, y)]
    for pair, axis in ((("x.npy", "y.npy"), 0), (series, 2)):
        with pytest.raises(im.InputError, match=f"batch_axis={axis}"):
            im.evaluate(*pair)
        assert im.evaluate(*pair, batch_axis=axis)["psnr"] == pytest.approx(im.evaluate(x, y)["psnr"])
    with pytest.raises(im.InputError, match="each side in a list"):
        im.evaluate(x[..., :3], y[..., :3])


def test_a_pandas_index_in_another_order_is_refused():
    series = pd.Series([1.0, 2, 5], index=list("abc"))
    for table in (series, series.to_frame()):
        with pytest.raises(im.InputError, match="reindex_like"):
            im.rmse(table, table.iloc[::-1])
    assert im.rmse(series, series.reset_index(drop=True)) == 0


@pytest.mark.parametrize("limit", ["nrmse_mean<=0.01", "bias<=1", "bias<1"])
def test_a_limit_on_a_signed_error_is_on_its_magnitude(rng, limit):
    ct = rng.normal(-500, 300, (20, 20))
    wrong = ct - 500 + rng.normal(0, 2000, ct.shape)
    assert im.compare(ct, wrong)[limit.partition("<")[0]] < -1
    assert [is_broken(im.compare(ct, y, limits=limit)) for y in (wrong, ct - 0.5)] == [True, False]
    for text in (limit, f"mean {limit}"):
        assert is_broken(im.evaluate([ct], [wrong], limits=text))
        with pytest.raises(AssertionError, match="magnitude"):
            im.testing.assert_images_close(ct, wrong, limits=text)


def test_a_limit_that_is_plainly_one_sided_keeps_its_sign():
    outcomes = [
        is_broken(im.compare([1, 2], [-4, -3], limits=f"bias{text}")) for text in ("<=0", ">=-9", ">=1")
    ]
    assert outcomes == [False, False, True]


def test_errors_of_references_with_both_signs_do_not_cancel():
    x = np.array([[[1.0, 3]], [[-1, -3]]])
    assert is_broken(im.evaluate(x, x + 9, limits="mean nrmse_mean<=0.01"))
    assert is_broken(im.evaluate(x, x + np.array([[[1]], [[9]]]), limits="mean nrmse_mean>=-0.1"))


@pytest.mark.parametrize("error", [0, 1e-15, 1e-6])
def test_an_image_that_is_exact_but_for_rounding_lifts_no_mean(rng, error):
    x = rng.uniform(0, 0.5, (5, 8, 9))
    y = x + np.array([0.5] * 4 + [error])[:, None, None]
    evaluation = im.evaluate(x, {"lifted": y, "even": x + 0.2}, limits="mean psnr>=28", metrics="psnr")
    assert evaluation["lifted"].mean["psnr"] > 28
    assert evaluation["lifted"].judged["psnr"] == precisely(peak_signal_noise_ratio(x, y, data_range=1))
    assert list(evaluation) == ["even", "lifted"]
    assert is_broken(im.compare(x, y, batch_axis=0, limits="mean psnr>=28"))


def test_a_limit_that_would_pass_keeps_its_form():
    x = np.full((3, 4, 4), 0.75)
    y = x + np.array([0.001, 0.01, -0.1])[:, None, None]
    with pytest.raises(AssertionError, match=r"pass with mean psnr>=(39\.9|40)\."):
        im.testing.assert_images_close(x, y, axes="NHW", limits="mean psnr>=50")
    with pytest.raises(AssertionError) as failure:
        im.testing.assert_images_close(x, y, axes="NHW", limits="bias<=0")
    assert "would pass" not in str(failure.value)


def test_rounding_wins_nothing(rng):
    x = rng.integers(20, 200, (60, 16, 16)) / 255
    (found,) = im.evaluate(x, {"up": x + 3 / 255, "down": x - 3 / 255}, metrics="mae").differences
    assert (found.wins, found.losses, found.significant) == (0, 0, False)


def test_leaving_out_a_blank_reference_helps_no_limit(references):
    y = references + 1
    y[2] = 230
    assert is_broken(im.evaluate(references, y, limits="mean psnr>=45"))
    assert not is_broken(im.evaluate(references, y, limits="mean psnr>=40"))


def test_a_baseline_keeps_the_format_of_its_name(here, references):
    before = write_png(Path("x.png"), references[0]).read_bytes()
    np.save("x.npy", references[1])
    assert (command("check", "x.png", "x.npy", "--update").exit_code, Path("x.png").read_bytes()) == (
        2,
        before,
    )


@pytest.mark.parametrize(
    ("gaps_in", "rows", "is_kept"),
    [("prediction", 30, False), ("prediction", 2, True), ("reference", 30, True)],
)
def test_a_prediction_keeps_no_limit_by_leaving_samples_out(rng, gaps_in, rows, is_kept):
    sides = dict(zip(("reference", "prediction"), np.repeat(rng.random((1, 2, 32, 32)), 2, 0), strict=True))
    sides[gaps_in][1, :rows] = np.nan
    pair, options = tuple(sides.values()), {"nan": "omit", "limits": "rmse<=0.1"}
    results = (
        im.compare(*(side[1] for side in pair), **options),
        im.compare(*pair, axes="NHW", **options),
        im.evaluate(*map(list, pair), **options),
    )
    assert [is_broken(result) for result in results] == [not is_kept] * 3
    mask = np.isfinite(sides[gaps_in][1])
    assert not is_broken(im.compare(*(side[1] for side in pair), mask=mask, **options))


def test_gaps_that_remove_the_bad_windows_keep_no_limit(rng):
    reference = rng.random((60, 60))
    prediction = reference.copy()
    prediction[:, 30:] = 0.5
    prediction[3::7, 33::7] = np.nan  # one in each window of the ruined half, and 1% of the samples
    assert im.ssim(reference, prediction, nan="omit") > 0.9
    assert is_broken(im.compare(reference, prediction, nan="omit", limits="ssim>=0.9"))


@pytest.mark.parametrize(("least", "is_kept"), [(29, False), (19, True)])
def test_an_easy_data_set_makes_up_for_no_hard_one(here, least, is_kept):
    for name, error in (("easy", 0.01), ("hard", 0.1)):  # 40 and 20 dB
        for side, level in (("truth", 0.5), ("out", 0.5 + error)):
            (here / side / name).mkdir(parents=True)
            np.save(here / side / name / "0.npy", level + np.eye(8) / 4)
    assert is_broken(im.evaluate("truth", "out", limits=f"mean psnr>={least}")) != is_kept


@pytest.mark.parametrize("names", [("", ""), ("first", "again")])
def test_a_row_that_is_listed_twice_is_refused_under_any_name(folders, names):
    Path("pairs.csv").write_text("name,reference,prediction\n" + "".join(f"{n},a.png,a.png\n" for n in names))
    with pytest.raises(im.InputError, match="Delete it"):
        im.evaluate(*folders, manifest="pairs.csv")
