"""Each kernel against the plain definition that it accelerates, and life without numba."""

import os

import array_api_strict
import numpy as np
import proclimits
import pytest

import imgmetrics as im
from imgmetrics._core.memory import check_memory
from imgmetrics._engine import backend, threads
from imgmetrics._engine.moments.plain import ByRow, _merged, plain_moments
from imgmetrics._engine.moments.sums import COLUMNS, Moments
from imgmetrics._engine.windows.plain import Window, plain_scores
from tests.helpers import DOSE, MASKED_KEYS, PHOTO, precisely, run_python

pytestmark = pytest.mark.window_kernels

KEYS = MASKED_KEYS
PAIR = f"pair = {tuple(map(str, PHOTO))!r}\n"


@pytest.fixture
def both_ways(monkeypatch):
    def both_ways(call):
        assert backend.is_compiled()
        compiled = call()
        with monkeypatch.context() as patch:
            patch.setattr(backend, "_is_working", False)
            return compiled, call()

    return both_ways


def test_the_sums_over_spectra(both_ways, rng):
    x, y = rng.random((2, 40, 54))
    kept = x.copy()
    compiled, plain = both_ways(lambda: [im.fsim(x, y), *im.frc(x, y).correlations])
    assert plain == precisely(compiled)
    assert np.array_equal(x, kept)


def every_value(result):
    parts = [
        result,
        *result.per_label.values(),
        *result.per_channel.values(),
        *result.per_slice,
        *result.per_image,
    ]
    return [value for part in parts for value in part.values()]


@pytest.mark.parametrize("types", [("u1", "u1"), ("f8", "f8"), ("u1", "f8")])
@pytest.mark.parametrize("is_masked", [False, True])
def test_every_metric_of_a_picture(both_ways, rng, types, is_masked):
    x, y = (im.load(path).pixels[:181, :190] for path in PHOTO)
    x, y = (side if dtype == "u1" else side / 255 for side, dtype in zip((x, y), types, strict=True))
    options = (
        {"mask": rng.random(x.shape[:2]) < 0.9}
        if is_masked
        else {"labels": rng.integers(3, size=x.shape[:2])}
    )
    compiled, plain = both_ways(
        lambda: every_value(im.compare(x, y, metrics=KEYS, per_channel=True, **options))
    )
    assert plain == pytest.approx(compiled, rel=1e-9, abs=1e-6, nan_ok=True)


@pytest.mark.parametrize(
    ("shape", "axes"),
    [((300,), "X"), ((12, 13, 14), "ZYX"), ((3, 12, 13, 14), "NZYX"), ((5, 2, 20, 21), "NCYX")],
)
@pytest.mark.parametrize("dtype", ["f8", "c16"])
def test_gaps_offsets_and_complex_values(both_ways, rng, shape, axes, dtype):
    x = (1e6 + rng.normal(size=shape)).astype(dtype)
    y = x + rng.normal(size=shape) * (1j if dtype == "c16" else 1)
    x.flat[7] = y.flat[7] = np.nan
    options = {"metrics": "mse,mae,r2,nrmse_min_max,ssim", "axes": axes, "data_range": 5, "per_slice": True}
    compiled, plain = both_ways(lambda: every_value(im.compare(x, y, **options)))
    assert plain == precisely(compiled)


def test_the_plain_definitions_need_only_the_array_api(rng):
    xp, (x, y) = array_api_strict, rng.random((2, 2, 9, 10, 1))
    rows = [xp.asarray(side.reshape(2, -1)) for side in (x, y)]
    moments = plain_moments(xp, *rows, ByRow(xp, rows[0] > 0.5))
    assert float(moments.m2[1]) == precisely(x[1][x[1] > 0.5].var() * np.sum(x[1] > 0.5))
    scores = plain_scores(xp, xp.asarray(x), xp.asarray(y), Window.box(7), "similarity", 1.0)
    assert float(xp.mean(scores)) == precisely(im.ssim(x, y, axes="NYXC"))


@pytest.mark.parametrize(
    ("start", "variables"),
    [
        ("", {"NUMBA_DISABLE_JIT": "1"}),
        ("import numba.core.registry as private; del private.cpu_target\n", {}),
    ],
    ids=["disabled", "changed"],
)
def test_without_numba(start, variables):
    code = (
        f"import imgmetrics as im\nprint(*im.compare(*pair, metrics={KEYS}).values())\n"
        f"try: im.gamma(*{tuple(map(str, DOSE))!r}, spacing=2)\nexcept im.InputError as error: print(error)"
    )
    values, refusal = run_python(start + PAIR + code, env=os.environ | variables).split("\n")
    assert list(map(float, values.split())) == pytest.approx(
        list(im.compare(*PHOTO, metrics=KEYS).values()), abs=1e-6
    )
    assert "Gamma needs numba" in refusal


@pytest.mark.parametrize(
    "job",
    [
        "main(['compare', *pair, '--metrics', 'psnr,ssim'], standalone_mode=False)",
        "main(['identify', *pair, '0.05286'], standalone_mode=False)",
        "im.testing.assert_images_close(*pair, limits='ssim>0.9')",
    ],
)
def test_a_small_job_that_runs_once_starts_no_compiler(job):
    start = "import sys, imgmetrics as im\nfrom imgmetrics.__main__ import main\n"
    code = f"{start}{job}\nprint('numba' in sys.modules)"
    assert run_python(PAIR + code).endswith("False")


def test_a_containers_limits_are_respected(monkeypatch):
    monkeypatch.setattr(proclimits, "get_cpu_limit", lambda: 0.5)
    monkeypatch.setattr(threads, "_container_cores", threads._container_cores.__wrapped__)
    assert threads.default_threads() == 1
    check_memory(4e8, "This")
    monkeypatch.setattr(proclimits, "get_memory_budget", lambda: type("Budget", (), {"available": 1e8}))
    with pytest.raises(im.InputError, match=r"0\.1 GB is free"):
        check_memory(4e8, "This")


@pytest.mark.parametrize("is_compiled", [True, False])
def test_the_parts_that_a_gpu_gives_merge_into_the_moments_of_their_row(rng, monkeypatch, is_compiled):
    x, errors = rng.normal(1e6, 1, (3, 5, 40)), rng.normal(0.5, 1, (3, 5, 40))
    counts = rng.random(x.shape) < 0.7
    counts[0, 0] = counts[1, 3] = False
    parts = plain_moments(
        np, x.reshape(15, -1), (x + errors).reshape(15, -1), ByRow(np, counts.reshape(15, -1))
    )
    if not is_compiled:
        monkeypatch.setattr(backend, "is_compiled", lambda: False)
    found = Moments(*_merged(np.array(parts[:COLUMNS]).reshape(COLUMNS, 3, 5)).T)
    kept = np.ma.array(x, mask=~counts).reshape(3, -1), np.ma.array(errors, mask=~counts).reshape(3, -1)
    assert found.std == pytest.approx(kept[0].std(axis=1).data, rel=1e-9)
    assert found.bias == pytest.approx(kept[1].mean(axis=1).data, rel=1e-8)
    assert found.minimum.tolist() == kept[0].min(axis=1).tolist()
