import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import imgmetrics as im
from imgmetrics._identify.tables.headers import column_of
from tests.helpers import CT, command, peer_metrics

KEYS = "mse", "rmse", "mae", "max_error", "bias", "nmse", "nrmse_euclidean", "psnr", "r2"
GOOD, BAD = ["unet", 25.0, 5.0], ["fbp", 6458.2, 0.0571]


def found(table, **options):
    return [(finding.code, finding.severity) for finding in im.audit(table, **options)]


def scores(rng, noise):
    x = rng.uniform(0, 255, 50)
    values = peer_metrics(x, x + rng.normal(0, noise, 50), 255)
    return [values[key] for key in KEYS]


@pytest.mark.parametrize("seed", range(20))
def test_honest_tables_are_never_accused_however_they_are_rounded(seed):
    rng = np.random.default_rng(seed)
    spec = rng.choice([".0f", ".1f", ".2f", ".4f", ".2g", ".3g", ".1e", ""])
    images = np.array([[scores(rng, level * rng.lognormal(0, 0.4)) for _ in range(6)] for level in (1, 3, 9)])

    def table(rows, **labels):
        return [
            labels | {key: format(value, spec) for key, value in zip(KEYS, row, strict=True)} for row in rows
        ]

    assert found(table(images.reshape(18, -1), image="a.png")) == []
    assert found(table(images.mean(axis=1), model="mean")) == []
    assert found(table(images.mean(axis=1)), rows="means") == []
    assert {severity for _, severity in found(table(images.mean(axis=1)))} <= {"note"}


@pytest.mark.parametrize(
    ("row", "code", "severity", "words"),
    [
        ({"MSE": 6458.2, "RMSE": 0.0571}, "rmse-not-root-of-mse", "error", "denominator is 1407"),
        ({"MSE": 0.00085, "RMSE": 0.0574, "set": "mean"}, "rmse-not-root-of-mse", "error", "0.508"),
        ({"MSE": 55.13, "RMSE": 0.02912}, "rmse-not-root-of-mse", "error", "8-bit units"),
        ({"MSE": 5.01, "RMSE": 25.1}, "rmse-not-root-of-mse", "error", "swap"),
        ({"MSE": 25.1, "RMSE": 25.1}, "rmse-not-root-of-mse", "error", "repeats the MSE"),
        ({"MSE": 25.1, "RMSE": 4.9, "file": "a.png"}, "rmse-not-root-of-mse", "error", "one image"),
        ({"MSE": 25.1, "RMSE": 2.1, "n": 5}, "rmse-not-root-of-mse", "error", "5 images"),
        ({"MSE": 25.1, "RMSE": 1.5}, "rmse-not-root-of-mse", "warning", "unequal"),
        ({"MSE": 25.1, "RMSE": 4.5}, "rmse-not-root-of-mse", "note", "normal for a mean"),
        ({"MAE": "0.14 ± 0.01", "RMSE": "0.12 ± 0.01"}, "rmse-below-mae", "error", "normalised"),
        ({"MAE": 6.1, "MSE": 25.1}, "rmse-below-mae", "error", "5.01"),
        ({"Max error": 3.1, "RMSE": 4.5}, "max-error-too-small", "error", "3.1"),
        ({"bias": -3.1, "MAE": 2.5}, "bias-above-error", "error", "-3.1"),
        ({"NMSE": 0.0025, "nrmse_euclidean": 0.06}, "nrmse-not-root-of-nmse", "error", "0.06"),
        ({"NMSE": 0.0025, "NRMSE": 0.06}, "nrmse-not-root-of-nmse", "warning", "normalisation"),
        (
            {"image": "a.png", "n": 65536, "MSE": 100.0, "RMSE": 1.5},
            "rmse-not-root-of-mse",
            "error",
            "one image",
        ),
        (
            {"neg_mean_squared_error": -4.0, "neg_root_mean_squared_error": -3.0},
            "rmse-not-root-of-mse",
            "error",
            "exceed",
        ),
        ({"R²": 1.02}, "r2-above-one", "error", "percentage"),
        ({"MSE": -2.5, "RMSE": 1.58}, "negative-error", "error", "sign"),
        ({"RMSE": 2.55, "PSNR": 30.0, "data_range": 255}, "psnr-inconsistent", "error", "80.6"),
        ({"RMSE": "2.5x3", "R2": 0.5}, "cell-unreadable", "warning", "2.5x3"),
    ],
)
def test_faults(row, code, severity, words):
    (finding,) = im.audit(row)
    assert (finding.code, finding.severity) == (code, severity)
    assert words in finding.message


def test_summaries_of_honest_rows_are_not_accused():
    frame = pd.DataFrame(
        {"image": ["a", "b", "Mittelwert"], "mse": [4.0, 100.0, 52.0], "rmse": [2.0, 10.0, 6.0]}
    )
    assert (
        found(frame)
        == found({"checkpoint": "net.h5", "MSE": 81.0, "RMSE": 8.5})
        == [("rmse-not-root-of-mse", "note")]
    )
    errors = np.array([2, 3, 5, 10, 20.0])
    assert (
        found(
            pd.DataFrame({"mse": errors**2, "rmse": errors, "psnr": 20 * np.log10(255 / errors)}).describe()
        )
        == []
    )


def test_one_data_range_behind_all_psnrs():
    assert found({"RMSE": [2.55, 25.5], "PSNR↑": [40.0, 20.0]}) == []
    (finding,) = im.audit({"model": ["a", "b"], "RMSE": [2.55, 2.55], "PSNR↑": [40.0, 88.2]})
    assert (finding.code, finding.severity) == ("psnr-inconsistent", "warning")
    assert "against 255" in finding.message


@pytest.mark.parametrize(
    "row",
    [
        {"train_mse": 1.0, "train_rmse": 1.0, "val_mse": 9.0, "val_rmse": 3.0},
        {"MSE (train)": 1.0, "MSE (test)": 9.0, "RMSE (train)": 1.0, "RMSE (test)": 3.0},
        {"RMSE (Gy)": 0.5, "MAE (cGy)": 30, "MSE (Gy²)": 0.25},
        {"RMSE (%)": 5.0, "MSE": 0.0025, "R² (%)": 97},
        {"NRMSE (%)": 5.0, "NMSE": 0.0025},
        {"MSE (×10⁻³)": 2.5, "RMSE": 0.05},
        {"rmse_mean": 3.0, "rmse_std": 0.1, "mae_mean": 2.0, "mae_std": 0.2},
        {"mse": 0, "rmse": 0, "psnr": "inf", "r2": None},
    ],
)
def test_groups_units_and_factors(row):
    assert found(row) == []


@pytest.mark.parametrize(
    ("header", "key"),
    [
        ("RMSE (Gy)", "rmse"),
        ("valRMSE", "rmse"),
        ("**Root-Mean-Square Error**", "rmse"),
        ("$R^2$", "r2"),
        ("Adj. R²", "adjusted_r2"),
        ("nRMSE", "nrmse"),
        ("NRMSE (min-max)", "nrmse_min_max"),
        ("PSNR [dB] ↑", "psnr"),
        ("max_abs_error", "max_error"),
        ("rmse_mae_ratio", None),
        ("MSE (×10³)", None),
        ("NMSE (dB)", None),
        ("MAPE", None),
    ],
)
def test_headers(header, key):
    assert getattr(column_of(header), "key", None) == key


TEXTS = {
    "plain.csv": "model,MSE,RMSE\nunet,25.0,5.0\nfbp,6458.2,0.0571\n",
    "excel.CSV": "\ufeffsep=;\r\nRMSE of all models;;\r\n;;\r\nModel;mse;rmse\r\n"
    "unet;25,0;5,0\r\n\r\nfbp;6.458,2;0,0571\r\n",
    "quoted.csv": 'model,MSE,RMSE\nunet,"25,0","5,0"\nfbp,"6458,2","0,0571"\nStd,4549,3.5\n',
    "units.tsv": "model\tMSE\tRMSE\n\tGy²\tGy\nunet\t25.0\t5.0\nfbp\t6,458.2\t0.0571\nTotal\t6483.2\t5.06\n",
    "notes.md": "# RMSE, at last\n\n| model | MSE ↓ | RMSE ↓ |\n|:--|--:|--:|\n"
    "| unet | **25.0** | $5.0 \\pm 0.1$ |\n| fbp | 6458.2 | 0.0571 |\n",
    "turned.csv": "metric,unet,fbp\nMSE,25.0,6458.2\nRMSE,5.0,0.0571\n",
    "long.csv": "model,metric,value\nunet,MSE,25.0\nfbp,RMSE,0.0571\nfbp,MSE,6458.2\nunet,RMSE,5.0\n",
    "nested.json": '{"runs": {"unet": {"mse": 25.0, "rmse": 5.0}, "fbp": {"mse": 6458.2, "rmse": 0.0571}}}',
    "runs.jsonl": '{"m": "unet", "mse": 25.0, "rmse": 5.0}\n{"m": "fbp", "mse": 6458.2, "rmse": 0.0571}\n',
}


def assert_only_the_bad_row_is_found(table):
    findings = im.audit(table)
    assert findings.checks == {"RMSE² = MSE": 2}
    assert [
        (finding.severity, "fbp" in finding.message, "unet" in finding.message) for finding in findings
    ] == [("error", True, False)]
    assert "denominator is 1407" in findings[0].message


@pytest.mark.parametrize("name", TEXTS)
def test_files_as_people_save_them(here, name):
    Path(name).write_bytes(TEXTS[name].encode())
    assert_only_the_bad_row_is_found(name)


def test_objects_and_workbooks(here):
    frame = pd.DataFrame([GOOD, BAD], columns=["model", "MSE", "RMSE"])
    indexed = frame.set_index("model")
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("{scores}")
    for row in (["Results"], [], [None, *frame], [None, *GOOD], [None, *BAD]):
        sheet.append(row)
    book.save("book.xlsx")
    dicts = [frame.to_dict(orient) for orient in ("records", "list", "dict", "split")]
    for table in (frame, indexed.astype("f4"), indexed.T, indexed.to_dict("index"), *dicts, "book.xlsx"):
        assert_only_the_bad_row_is_found(table)


def test_our_own_results_pass(here):
    Path("result.json").write_text(command("compare", *CT, "--json", "--cross-check", "--diagnose").stdout)
    assert found("result.json") == found(im.compare(*CT)) == []


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (
            b"model,RMSE,time\na,1.5,3\n",
            "nothing to check. Understood: 'RMSE'. Other headers: 'model', 'time'",
        ),
        (b"a,b\n1,2\n", "nothing to check"),
        (b"", "nothing to check"),
        (b"MSE;RMSE\n1,234;1,111\n", "row 2, under MSE: '1,234' could have a decimal comma"),
        (b"MSE,RMSE\n2,25,1,5\n", "more cells than the header"),
        ("MSE,RMSE\n4,2\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_refusals(here, content, words):
    Path("table.csv").write_bytes(content)
    run = command("audit", "table.csv")
    assert run.exit_code == 2
    assert words in run.stderr


@pytest.mark.parametrize("depth", [100, 100_000])
def test_deep_nesting_is_refused(here, depth):
    Path("deep.json").write_text('{"a":' * depth + "1" + "}" * depth)
    with pytest.raises(im.InputError, match="nested"):
        im.audit("deep.json")


@pytest.mark.parametrize(("rmse", "status"), [(5.0, 0), (1.5, 0), (5.5, 1)])
def test_only_the_impossible_exits_with_one(here, rmse, status):
    Path("table.csv").write_text(f"MSE,val time,RMSE\n25.0,1,{rmse}\n")
    run = command("audit", "table.csv", "--json")
    assert run.exit_code == status
    assert json.loads(run.stdout)["conventions"]["columns"] == {"MSE": "mse", "RMSE": "rmse"}
