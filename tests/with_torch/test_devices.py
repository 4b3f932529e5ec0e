"""The route for tensors on a device. Without a GPU it runs on CPU tensors, and Triton in its interpreter."""

import os
import subprocess
import sys
import weakref

import numpy as np
import pytest
from scipy import ndimage
from skimage.metrics import structural_similarity

import imgmetrics as im
from imgmetrics._core import tensors
from imgmetrics._engine import backend, devices, reduce
from imgmetrics._engine.windows import filters
from imgmetrics.metrics._keys import for_images
from tests.helpers import PLAIN_KEYS, ROOT, run_python

torch = pytest.importorskip("torch")
pytestmark = [pytest.mark.torch, pytest.mark.filterwarnings("error:imgmetrics runs more slowly")]

KEYS = [key for key in PLAIN_KEYS if for_images()[key].stays_on_device]
IS_INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
FEW = ["ssim", *(key for key in KEYS if "ssim" not in key)]
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture(
    params=["interpreter"] if IS_INTERPRETED else ["cpu", "float32", pytest.param("cuda", marks=needs_gpu)]
)
def send(request, monkeypatch):
    """Put an array on a device from which no sample may come back."""
    monkeypatch.setattr(tensors, "HOST_DEVICES", frozenset())
    monkeypatch.setattr(
        tensors.OnDevice, "__getitem__", lambda *_: pytest.fail("samples were copied to the host")
    )
    if request.param == "float32":
        for module in (tensors, devices, filters):
            monkeypatch.setattr(module, "has_float64", lambda *_: False)
        monkeypatch.setattr(torch.Tensor, "double", None)
    return lambda array: torch.as_tensor(array).to("cuda" if request.param == "cuda" else "cpu")


def pair(shape=(2, 3, 27, 31), seed=0):
    rng = np.random.default_rng(seed)
    x = ndimage.gaussian_filter(rng.random(shape), 1)
    x = (x - x.min()) / np.ptp(x)
    x[..., :12, :13] = 0.9  # flat parts are the hardest for float32
    y = (0.9 * x + rng.normal(0, 0.04, shape)).clip(0, 1)
    y[..., :12, :13] = 0.2
    return x.astype("f4"), y.astype("f4")


def values_of(result):
    parts = [
        result,
        *result.per_image,
        *result.per_label.values(),
        *result.per_channel.values(),
        *result.per_slice,
    ]
    return [
        list(result.per_label),
        *(pytest.approx(dict(part), rel=1e-6, abs=1e-6, nan_ok=True) for part in parts),
    ]


def check(send, x, y, keys=FEW, **options):
    def sent(value):
        if isinstance(value, dict):
            return {name: sent(each) for name, each in value.items()}
        return send(value) if isinstance(value, np.ndarray) else value

    options = {"axes": "NCHW", "metrics": keys, **options}
    found, expected = im.compare(send(x), send(y), **sent(options)), im.compare(x, y, **options)
    assert set(found.conventions["computed_on"].values()) == {str(send(x).device)}
    assert [getattr(each, "expected", each) for each in values_of(found)] == values_of(expected)


MASK = np.random.default_rng(1).random((2, 1, 27, 31)) < 0.6
LABELS = np.indices((2, 27, 31)).sum(axis=0) // 20


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"window": "gaussian", "per_channel": True},
        {"mask": MASK, "window": "gaussian"},
        {"mask": MASK[0, 0].astype("f4"), "crop": 2, "channels": [2, 0]},
        {"labels": LABELS, "mask": MASK},
        {"labels": LABELS * 100_000.0},
        {"labels": {"some": MASK, "none": MASK & False}},
        {"channels": "y", "modcrop": 4},
        {"data_range": (0.25, 0.75), "clip": True},
        {"data_range": "max"},
        {"preset": "3dgs"},
        {"preset": "matlab-builtin"},
        {"preset": "synthrad", "data_range": (0.25, 0.75), "mask": MASK},
        {"axes": "TCHW", "per_slice": True},
    ],
    ids=lambda options: "-".join(options),
)
def test_options_agree_with_the_host(send, options):
    check(send, *pair(), **options)


@pytest.mark.parametrize("window", ["box", "gaussian"])
def test_a_large_offset_costs_no_digits(send, window):
    x, y = pair()
    check(send, x + 3000, y + 3000, data_range=1, window=window)
    check(send, x + 3000, y + 3000, data_range=(3000, 3001), window=window)
    check(send, x * 1e-7, y * 1e-7, data_range=1e-7, window=window)


@pytest.mark.parametrize("size", [3, 5, 9])
def test_other_windows_and_a_long_column(send, size):
    x, y = pair((1, 1, 113, 21))
    y[..., 50, 10] = np.nan
    check(send, x, y, ["ssim"], window_size=size, nan="omit")


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64", "uint8", "int16", "uint16"])
def test_types(send, dtype):
    white = {"uint8": 255, "int16": 30000, "uint16": 65535}.get(dtype, 1)
    x, y = (send(side * white).to(getattr(torch, dtype)) for side in pair())
    options = {"axes": "NCHW", "metrics": FEW, "data_range": white if dtype == "int16" else None}
    expected = im.compare(
        *(side.cpu().to(torch.float64).numpy() for side in (x, y)), **options | {"data_range": white}
    )
    assert dict(im.compare(x, y, **options)) == pytest.approx(dict(expected), rel=1e-6, abs=1e-6)


def test_bytes_against_floats_volumes_and_many_blocks(send, monkeypatch):
    x, y = pair()
    check(send, np.rint(255 * x).astype("u1"), y)
    for name in ("_PLAIN_SAMPLES", "_KERNEL_SAMPLES"):
        monkeypatch.setattr(devices, name, 700)
    check(send, x, y, mask=MASK)
    check(send, *pair((2, 1, 9, 20, 21)), axes="NCDHW")


def test_missing_values(send):
    x, y = pair()
    x[0, 0, 0, 0] = y[0, 0, 0, 0] = np.nan
    x[1, 2, 14, 20] = y[1, 2, 14, 20] = np.inf
    y[1, 0, 20, 20] = np.nan
    check(send, x, y, nan="omit")
    check(send, x, y, nan="omit", labels=LABELS)
    hidden = np.isfinite(y)
    hidden[..., :20, :] = False
    check(send, np.where(hidden, x, np.float32(1e30)), y, mask=hidden, keys=FEW[1:], data_range=1)


def test_ms_ssim(send, monkeypatch):
    x, y = pair((1, 1, 177, 181))
    check(send, x, y, ["ms_ssim"])
    if not IS_INTERPRETED:
        many = pair((2, 3, 177, 181))
        mask = many[0] > 0.3
        mask[1, 2] = False
        monkeypatch.setattr(reduce, "_DEVICE_PLANE_SAMPLES", 4 * 177 * 181)
        check(send, *many, ["ms_ssim"], per_channel=True)
        check(send, *many, ["ms_ssim"], mask=mask, axes="TCHW")
        halves = 1 + (np.indices((177, 181))[1] > 90)
        check(send, x + 100, y + 100, ["ms_ssim"], data_range=1, labels=halves, mask=x > 0.2)


def test_channels_last_lists_and_a_side_on_the_host(send):
    x, y = pair()
    expected = pytest.approx(dict(im.compare(x, y, axes="NCHW", metrics=FEW)), rel=1e-6, abs=1e-6)
    last = send(x).contiguous(memory_format=torch.channels_last).requires_grad_()
    for sides in ((last, send(y)), (x, send(y)), (send(x), y), (list(send(x)), send(y))):
        assert dict(im.compare(*sides, axes="NCHW", metrics=FEW)) == expected
    assert im.psnr(send(x), send(y), axes="NCHW") == pytest.approx(im.psnr(x, y, axes="NCHW"), abs=1e-5)
    assert im.evaluate(send(x), send(y), axes="NCHW", metrics=FEW).mean == expected


@pytest.mark.parametrize(
    "options", [{}, {"data_range": 2}, {"data_range": (0.25, 0.75), "clip": True}], ids=str
)
@pytest.mark.parametrize("axes", ["NCHW", "CNHW", "TCHW"])
def test_one_plan_serves_different_values(send, axes, options):
    for seed in range(3):
        x, y = pair(seed=seed)
        if seed == 1:
            x[0, 0, 0, 0] = y[0, 0, 0, 0] = np.nan
        expected = im.compare(x, y, axes=axes, metrics="psnr", **options)["psnr"]
        assert im.psnr(send(x), send(y), axes=axes, **options) == pytest.approx(expected, abs=1e-5)


def test_a_plan_keeps_no_tensor_and_an_accumulator_names_the_device(send):
    x, y = map(send, pair())
    scores = im.Accumulator("psnr", axes="NCHW")
    scores.update(x, y)
    scores.update(x, y, mask=x > 0.1)
    im.psnr(x, y, axes="NCHW")
    assert scores.result().conventions["computed_on"] == {"psnr": str(x.device)}
    x, y = weakref.ref(x), weakref.ref(y)
    assert x() is y() is None


def test_other_work_copies_and_says_so(monkeypatch, here):
    x, y = pair()
    expected = im.compare(x, y, axes="NCHW", metrics="psnr,gmsd")
    assert "computed_on" not in im.compare(torch.tensor(x), torch.tensor(y)).conventions
    monkeypatch.setattr(tensors, "HOST_DEVICES", frozenset())
    found = im.compare(
        torch.tensor(x), torch.tensor(y), axes="NCHW", metrics="psnr,gmsd", diagnose=True, cross_check=True
    )
    assert dict(found) == pytest.approx(dict(expected))
    assert found.conventions["computed_on"] == {"psnr": "cpu", "gmsd": "host"}
    assert "the host, from a copy: gmsd" in repr(found)
    found.report("page.html")
    im.testing.assert_images_close(torch.tensor(x), x)
    y[1, 0, 2, 3] = np.nan
    with pytest.raises(im.InputError, match=r"\(0, 2, 3\)"):
        im.ssim(torch.tensor(x), torch.tensor(y), axes="NCHW")


@needs_gpu
def test_cupy_and_two_devices():
    cupy, (x, y) = pytest.importorskip("cupy"), pair()
    expected = pytest.approx(
        dict(im.compare(x, y, axes="NCHW", metrics=FEW, labels=LABELS).per_label[1]), rel=1e-6
    )
    last = torch.tensor(y, device=torch.cuda.device_count() - 1)
    for sides in (
        (cupy.asarray(x), cupy.asarray(y)),
        (cupy.asarray(x), last),
        (torch.tensor(x).cuda(), last),
    ):
        assert im.compare(*sides, axes="NCHW", metrics=FEW, labels=LABELS).per_label[1] == expected


@pytest.mark.skipif(IS_INTERPRETED, reason="this is that run")
def test_all_this_under_tritons_interpreter():
    pytest.importorskip("triton")
    arguments = sys.executable, "-m", "pytest", "-q", "-x", __file__, "-k", "interpreter"
    run = subprocess.run(
        arguments, env=os.environ | {"TRITON_INTERPRET": "1"}, cwd=ROOT, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout


if IS_INTERPRETED:

    def test_equal_losses_down_a_column_do_not_add_up_their_rounding(send):
        x = np.indices((102, 10)).sum(axis=0) % 2 * np.float32(1)
        expected = structural_similarity(x.astype(float), 1.0 - x.astype(float), data_range=1)
        assert im.ssim(send(x), send(1 - x), data_range=1) == pytest.approx(expected, abs=2e-7)

    def test_the_kernels_are_what_runs(send, monkeypatch):
        names, run = set(), backend.run_triton
        monkeypatch.setattr(backend, "run_triton", lambda launch: names.add(launch.__module__) or run(launch))
        check(send, *pair((1, 1, 80, 150)))
        assert {name.split(".")[2] for name in names} == {"moments", "windows"}
        assert backend.has_triton(send([0]))


COMPILE = """
import types, torch, triton
from triton.backends.compiler import GPUTarget
from imgmetrics._engine.moments import triton_kernel as moments_triton
from imgmetrics._engine.windows import triton_kernel as window_triton
from imgmetrics.metrics.structural import WANG

def compile_only(kernel, *arguments, warmup, **named):
    found = run(kernel, *arguments, warmup=True, **named).asm
    print(found["cubin"][1:4].decode(), "sm_90" in found["ptx"])

run, triton.JITFunction.run = triton.JITFunction.run, compile_only
triton.runtime.driver.set_active(types.SimpleNamespace(
    get_current_target=lambda: GPUTarget("cuda", 90, 32), get_current_device=int, get_current_stream=int
))
x = torch.zeros(2, 40, 50, 1)
for side, mask in ((x, None), (x.bfloat16(), x > 0), (x.double(), None)):
    moments_triton.moments_of_parts(side.flatten(1), side.flatten(1), mask)
    window_triton.totals_of(side, side, mask, WANG.weights, mask is None, (1.0, 1.0, 1.0))
"""


@pytest.mark.skipif(IS_INTERPRETED, reason="the interpreter compiles nothing")
def test_the_kernels_compile_for_sm_90(tmp_path):
    pytest.importorskip("triton")
    assert (
        run_python(COMPILE, env=os.environ | {"TRITON_CACHE_DIR": str(tmp_path)}).split()
        == ["ELF", "True"] * 6
    )
