"""Metrics that users bring: the manual's spectral angle, plain functions, and each kind of block."""

import importlib
import json
import os
import pickle
import re
import subprocess
import sys

import dask.array as da
import numpy as np
import pytest
import tifffile
from distributed import Client
from scipy import ndimage

import imgmetrics as im
from imgmetrics._engine import blocks as slabs
from imgmetrics._inputs import opening
from imgmetrics.metrics.spectral_angle import SAM
from imgmetrics.testing import assert_images_close
from tests.helpers import DOSE, PHOTO, ROOT, codes, command, precisely

(MANUAL,) = re.findall(
    r"```python\n(.*?)```", (ROOT / "docs/own-metrics.md").read_text(encoding="utf-8"), re.DOTALL
)
KEY = "spectral_angle"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    (folder / "manual_angle.py").write_text(MANUAL + "\n\ndef peak(x, y):\n    return abs(x - y).max()\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        yield folder


@pytest.fixture(params=["from the manual", "ours"])
def angle(request, folder):
    if request.param == "ours":
        return SAM(key=KEY)
    return importlib.import_module("manual_angle").SpectralAngle()


def angles(x, y):
    return np.arccos((x * y).sum(-1) / np.sqrt((x * x).sum(-1) * (y * y).sum(-1)))


@pytest.fixture
def cubes(rng):
    x = rng.uniform(0.1, 0.9, (4, 150, 130, 5))
    return x, x + rng.normal(0, 0.02, x.shape) * np.arange(1, 5)[:, None, None, None]


def median_error(reference, prediction):
    return np.median(abs(prediction - reference))


@im.metric(better="lower", label="Worst <b>{0}")
def worst(reference, prediction, mask):
    return abs(prediction - reference)[mask].max()


def test_the_manuals_metric_is_short():
    assert MANUAL.count("\n") < 30


@pytest.mark.parametrize("axes", ["YXC", "CYX", "XCY"])
@pytest.mark.parametrize(
    "layout", [np.ascontiguousarray, np.asfortranarray, lambda side: da.from_array(side, 40)]
)
def test_an_angle_in_every_layout_with_masks_and_threads(rng, angle, cubes, axes, layout):
    x, y, mask = cubes[0][0], cubes[1][0], rng.random((150, 130)) < 0.4
    sides = [layout(side.transpose(["YXC".index(letter) for letter in axes])) for side in (x, y)]
    values = [im.compare(*sides, metrics=[angle], axes=axes, threads=count)[KEY] for count in (1, 3)]
    assert values[0] == values[1] == precisely(angles(x, y).mean())
    named = im.Image(mask, axes="YX")
    assert im.compare(*sides, metrics=[angle], axes=axes, mask=named)[KEY] == precisely(
        angles(x, y)[mask].mean()
    )


def test_an_angle_never_guesses_its_channels(angle, cubes):
    with pytest.raises(im.InputError, match="channel_axis=0"):
        im.compare(*(np.moveaxis(side[0, ..., :3], -1, 0) for side in cubes), metrics=[angle])


def test_an_angle_in_batches_data_sets_and_parts(rng, angle, cubes):
    x, y = (np.moveaxis(side, -1, 1).copy() for side in cubes)
    mask = rng.random((4, 150, 130)) < np.array([0.1, 0.9, 0.5, 0.3])[:, None, None]
    each = [own[kept].mean() for own, kept in zip(angles(*cubes), mask, strict=True)]
    accumulator = im.Accumulator([angle], axes="NCHW")
    for part in (slice(3), slice(3, 4)):
        accumulator.update(x[part], y[part], mask=mask[part])
    evaluation = im.evaluate(x, y, metrics=[angle], axes="NCHW", mask=mask)
    for result in (evaluation, pickle.loads(pickle.dumps(accumulator)).result()):
        assert (result[KEY], result.pooled[KEY]) == precisely((np.mean(each), angles(*cubes)[mask].mean()))
    assert im.compare(x, y, metrics=[angle], axes="NCHW", mask=mask)[KEY] == precisely(np.mean(each))
    volume = im.compare(x, y, metrics=[angle], axes="ZCYX", mask=mask, per_slice=True, labels=mask * 7)
    assert [values[KEY] for values in volume.per_slice] == precisely(each)
    assert volume.per_label[7][KEY] == precisely(volume[KEY])


def test_an_angle_streamed_and_on_a_cluster(here, monkeypatch, angle, cubes):
    monkeypatch.setattr(opening, "STREAM_ABOVE_BYTES", 0)
    monkeypatch.setattr(slabs, "_USUAL_BYTES", 200_000)
    monkeypatch.setattr(slabs, "LARGEST_BYTES", 800_000)
    cubes[0][0, 3, 4, 2] = cubes[1][0, 3, 4, 2] = np.nan
    x, y = (np.moveaxis(side, -1, 0) for side in cubes)
    np.save("x.npy", x.copy())
    tifffile.imwrite("y.tif", y, photometric="minisblack", metadata={"axes": "CZYX"})
    # Without a dashboard, the scheduler would still listen on port 8787, which parallel tests share.
    own_port = {"dashboard_address": "127.0.0.1:0"}
    with Client(processes=False, dashboard_address=None, scheduler_kwargs=own_port) as client:
        for own in (None, client):
            result = im.compare("x.npy", "y.tif", metrics=[angle], axes="CZYX", client=own)
            assert result[KEY] == precisely(np.nanmean(angles(*cubes)))


def test_a_plain_function_gets_floats_with_channels_last(rng):
    x, y = rng.integers(0, 256, (2, 3, 9, 8), np.uint8)
    seen = []

    def spy(reference, prediction):
        seen.extend([reference.copy(), prediction])
        reference[:] = 0
        return 1

    im.compare(x, y / 255, metrics=spy, axes="CXY", crop=1, channels=[2, 0])
    assert [side.dtype for side in seen] == [np.float64] * 2
    assert np.allclose(seen, [side.T[1:-1, 1:-1, [2, 0]] for side in (x, y)])
    with pytest.raises(im.InputError, match='axes="CHW"'):
        im.compare(x, y, metrics=spy)


def test_a_plain_function_must_take_the_mask_that_applies():
    x, y = np.arange(4.0), np.array([9.0, 1, 2, 5])
    for options in ({"mask": x > 0}, {"labels": x > 0}):
        with pytest.raises(im.InputError, match=r"median_error\(reference, prediction, mask"):
            im.compare(x, y, metrics=[median_error], **options)
    assert [im.compare(x, y, metrics=worst, mask=mask)["worst"] for mask in (None, x > 0)] == [9, 2]
    y[0] = np.nan
    with pytest.raises(im.InputError, match="NaN"):
        im.compare(x, y, metrics=worst)
    with pytest.raises(im.InputError, match="mask"):
        im.compare(x, y, metrics=median_error, nan="omit")
    assert im.compare(x, y, metrics=worst, nan="omit")["worst"] == worst(x, y, x > 0) == 2


def test_own_metrics_get_ranks_limits_tests_and_files(here, rng, open_page):
    x = rng.random((6, 9, 9))
    models = {"far": x + 0.3, "near": x + 0.1}
    evaluation = im.evaluate(x, models, metrics=[median_error, worst], limits="mean Median_Error<=0.2")
    assert (list(evaluation), evaluation["near"]["worst"]) == (["near", "far"], precisely(0.1))
    assert [finding.message[:10] for finding in evaluation.findings if finding.severity == "error"] == [
        "far breaks"
    ]
    assert {each.metric for each in evaluation.differences} == {"worst", "median_error"}
    for name in ("t.csv", "t.tex", "t.md", "t.json"):
        pickle.loads(pickle.dumps(evaluation)).save(name)
        assert "median" in (here / name).read_text(encoding="utf-8")
    evaluation.report("r.html")
    assert "ranked by Worst <b>{0}" in open_page("r.html").inner_text("body")
    unranked = im.evaluate(x, models, metrics=median_error)
    assert list(unranked) == ["far", "near"]
    assert "ranked by" not in repr(unranked)
    assert pickle.loads(pickle.dumps(worst)).function is worst.function


def test_own_metrics_in_identify_doses_and_the_assertion():
    x, y = im.load_pair(*PHOTO)
    angle = im.metric(lambda x, y: np.sqrt(abs(x - y)).mean(), key="root_error")
    value = f"{np.sqrt(abs(x - y)).mean():.6f}"
    assert not im.identify(*PHOTO, value)
    assert codes(im.identify(*PHOTO, value, metrics=[angle], claimed="root_error")) == ["confirmed"]
    assert not im.identify(*PHOTO, f"{im.pearson(*PHOTO):.8f}")
    assert codes(im.identify(*PHOTO, f"{im.sam(*PHOTO):.6f}", claimed="sam")) == ["confirmed"]
    doses = im.compare_dose(*DOSE, spacing=2, metrics=[worst])
    assert (list(doses), doses["worst"]) == (
        ["worst", "gamma_pass_rate", "gamma_mean"],
        precisely(im.max_error(*DOSE)),
    )
    assert_images_close(*PHOTO, metrics=[worst], limits="worst<=145")
    with pytest.raises(AssertionError, match="worst<145 is broken"):
        assert_images_close(*PHOTO, metrics=[worst], limits="worst<145")


@pytest.mark.parametrize(
    "arguments",
    [
        ["compare", *PHOTO, "--limit", "peak<145"],
        ["evaluate", *PHOTO, "--limit", "peak<145"],
        ["check", *PHOTO, "--limit", "peak<145"],
        ["identify", *PHOTO, "145.0", "--claimed", KEY],
    ],
    ids=lambda arguments: arguments[0],
)
def test_commands_import_from_the_working_folder(folder, arguments):
    metrics = "psnr,manual_angle:SpectralAngle,manual_angle:peak"
    process = subprocess.run(
        [sys.executable, "-P", "-m", "imgmetrics", *arguments, "--metrics", metrics],
        cwd=folder,
        capture_output=True,
        text=True,
    )
    assert (process.returncode, process.stderr) == (1, "")
    assert "peak" in process.stdout


def test_a_package_adds_a_key(folder):
    record = folder / "angles-1.dist-info"
    record.mkdir()
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: angles\nVersion: 1\n")
    (record / "entry_points.txt").write_text("[imgmetrics.metrics]\ntop_error = manual_angle:peak\n")
    os.utime(folder, (0, 0))  # the list of packages is kept until their folder changes
    assert json.loads(command("compare", *PHOTO, "--metrics", "top_error", "--json").output)["metrics"] == {
        "top_error": 145
    }


@pytest.mark.parametrize(
    ("metrics", "words"),
    [
        ([lambda x, y: 1, lambda x, y: 2], "Two metrics are called"),
        ([lambda x, y: x - y], "must give one real number"),
        ([lambda x, y: None], "must give one real number"),
        ([3], "takes keys, functions and Metric instances"),
        ("no_such_module:f", "cannot be imported"),
        ([type("Odd", (im.Metric,), {"better": "high"})], "better='high'"),
    ],
)
def test_a_faulty_metric_is_named(metrics, words):
    with pytest.raises(im.InputError, match=words):
        im.compare([1, 2], [2, 2], metrics=metrics)


class LocalBias(im.Metric):
    reads, halo, needs_range = "windows", 2, True

    def update(self, block):
        errors = ndimage.uniform_filter(block.prediction - block.reference, (1, 5, 5, 1))
        return block.mean_of(abs(errors[:, 2:-2, 2:-2]) / self.data_range)

    def compute(self, state):
        return state.value


class WorstPlane(im.Metric):
    reads = "planes"

    def update(self, block):
        return abs(block.prediction - block.reference).mean()

    def merge(self, first, second):
        return max(first, second)

    def compute(self, state):
        return state


class Spread(im.Metric):
    statistic = im.MOMENTS

    def compute(self, state):
        return float(state.error_m2 / state.samples) ** 0.5


class Overshoot(im.Metric):
    options, margin = ("margin",), 0

    def update(self, block):
        return np.array([(block.prediction > block.reference + self.margin).sum(), block.reference.size])

    def compute(self, state):
        return state[0] / state[1]


@pytest.mark.parametrize("container", [np.asarray, lambda side: da.from_array(side, (1, 300, 40, 2))])
def test_each_kind_of_block(rng, container):
    x, y = rng.random((2, 3, 700, 90, 2))
    errors, mask = y - x, rng.random((700, 90)) < 0.5
    local = abs(ndimage.uniform_filter(errors, (1, 5, 5, 1)))[:, 2:-2, 2:-2] / 2
    metrics = [LocalBias(), WorstPlane(), Spread(), Overshoot(margin=0.5)]
    options = {"metrics": metrics, "axes": "TYXC", "data_range": 2}
    result = im.compare(container(x), container(y), per_slice=True, per_channel=True, labels=mask, **options)
    expected = local.mean(), abs(errors).mean(axis=(1, 2, 3)).max(), errors.std(), np.mean(errors > 0.5)
    assert list(result.values()) == precisely(expected)
    assert result.per_label[1]["local_bias"] == precisely(local[:, mask[2:-2, 2:-2]].mean())
    assert result.per_slice[2]["spread"] == precisely(errors[2].std())
    assert result.per_channel["1"]["local_bias"] == precisely(local[..., 1].mean())


def test_an_instance_carries_its_own_options():
    wang = im.metrics.SSIM(window="gaussian", key="ssim_wang")
    result = im.compare(*PHOTO, metrics=["ssim", wang, im.psnr], window_size=9)
    assert list(result.values()) == [
        im.ssim(*PHOTO, window_size=9),
        im.ssim(*PHOTO, window="gaussian"),
        im.psnr(*PHOTO),
    ]
    with pytest.raises(im.InputError, match="would be ignored"):
        im.compare(*PHOTO, metrics=[wang], window_size=9)


def test_dose_metrics_take_the_one_route():
    x, y = (np.load(path)[14:20] for path in DOSE)
    options = {"spacing": (2.5, 2, 2), "gamma": "1%/1mm"}
    expected = im.gamma(x, y, spacing=(2.5, 2, 2), dose_percent=1, distance_mm=1)
    result = im.compare(x, y, per_slice=True, labels=x > 40, **options)
    accumulator = im.Accumulator(axes="DHW", **options)
    accumulator.update(x, y)
    for each in (
        result,
        accumulator.result(),
        im.evaluate([x], [y], **options),
        im.compare_dose(x, y, **options),
    ):
        assert (each["gamma_pass_rate"], each["gamma_mean"]) == precisely((expected.pass_rate, expected.mean))
    assert result.per_label[1]["gamma_mean"] == precisely(expected.map[x > 40].mean())
    assert result.per_slice[3]["gamma_mean"] == precisely(np.nanmean(expected.map[3]))
    with pytest.raises(im.InputError, match="spacing="):
        im.compare(x, y, metrics="gamma_pass_rate")


@pytest.mark.parametrize("state", [[1, 2], {"sum": 1}, (1, [2]), True])
def test_a_state_that_cannot_be_added_is_refused_on_any_size(state):
    listed = type("Listed", (Overshoot,), {"update": lambda self, block: state})
    with pytest.raises(im.InputError, match="write merge"):
        im.compare([1], [2], metrics=listed)


def test_scores_of_windows_that_are_not_whole_are_refused():
    padded = type("Padded", (LocalBias,), {"update": lambda self, block: block.mean_of(block.reference)})
    with pytest.raises(im.InputError, match=r"of the shape \(1, 5, 5, 1\)"):
        im.compare(np.eye(9), np.eye(9), metrics=padded)


def test_accumulators_of_unlike_metrics_do_not_merge():
    first, second = Overshoot(), Overshoot()
    second.unlisted = 3
    for one, other in ((first, second), (im.metric(median_error, key="a"), im.metric(max, key="a"))):
        assert not im.Accumulator(one).merge(pickle.loads(pickle.dumps(im.Accumulator(one))))
        with pytest.raises(im.InputError, match="different metrics"):
            im.Accumulator(one).merge(im.Accumulator(other))
