"""identify, diagnose, pictures and audit, which have no peers: time relative to our own `compare`."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import imgmetrics as im
from benchmarks.timing import TYPES, UHD, duration, photo_pair, race, table, times


def explain() -> None:
    def row(dtype: str, folder: Path) -> list[str]:
        pair = photo_pair(UHD, dtype)
        result = im.compare(*pair)
        assert im.identify(*pair, result["nrmse_mean"])[0].metric == "nrmse_mean"
        plain, search = race(partial(im.compare, *pair), partial(im.identify, *pair, result["nrmse_mean"]))
        shifted = pair[0], (pair[1] / 2 + np.roll(pair[1], 1, 1) / 2).astype(dtype)
        slower = race(
            partial(im.compare, *pair, diagnose=True),
            partial(im.compare, *shifted, diagnose=True),
            partial(result.plot, folder / "plot.png"),
            partial(result.report, folder / "page.html"),
            rounds=3,
        )
        size = f"{(folder / 'page.html').stat().st_size / 1e6:.1f} MB"
        return [dtype, duration(search), times(search / plain), *map(duration, slower), size]

    def audit_row(count: int, folder: Path) -> list[str]:
        errors = np.random.default_rng(0).uniform(1, 9, count)
        lines = (
            f"{index}.png,{error**2:.5g},{error:.4f},{error * 0.8:.4f},{20 * np.log10(255 / error):.2f}"
            for index, error in enumerate(errors)
        )
        (folder / "table.csv").write_text("\n".join(["file,MSE,RMSE,MAE,PSNR", *lines]))
        assert im.audit(folder / "table.csv") == []
        return [f"{count:,}", duration(*race(partial(im.audit, folder / "table.csv"), rounds=3))]

    header = (
        "Type",
        "`identify`",
        "Relative to `compare`",
        "`diagnose`",
        "With a half-pixel shift",
        "Plot",
        "Page",
        "Its size",
    )
    with tempfile.TemporaryDirectory() as folder:
        table("Explaining, 4K RGB", header, (row(dtype, Path(folder)) for dtype in TYPES))
        table(
            "`audit` of a CSV file with four metrics",
            ("Rows", "Time"),
            (audit_row(count, Path(folder)) for count in (100, 1000, 10_000)),
        )
