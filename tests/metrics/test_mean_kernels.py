"""The kernels of the spectral angle and the relative MSE, against their plain definitions."""

import math

import numpy as np
import pytest

import imgmetrics as im
from imgmetrics._engine import backend

KEYS = ["sam", "relative_mse"]


def values_of(result):
    parts = [result, *result.per_label.values(), *result.per_slice, *result.per_image]
    return [part[key] for part in parts for key in KEYS]


def assert_kernels_agree(monkeypatch, call):
    assert backend.is_compiled()
    compiled = values_of(call())
    monkeypatch.setattr(backend, "_is_working", False)
    assert compiled == pytest.approx(values_of(call()), rel=1e-13, abs=0, nan_ok=True)


@pytest.mark.parametrize(
    ("types", "channels", "is_masked"),
    [(("f4", "f4"), 3, False), (("u1", "u1"), 3, True), (("i2", "f8"), 2, False), (("f2", ">f4"), 31, True)],
)
def test_kernels_read_every_type_and_a_mask(monkeypatch, rng, types, channels, is_masked):
    x, y = (rng.uniform(0 if each == "u1" else -99, 99, (170, 131, channels)).astype(each) for each in types)
    x[0, :5] = y[0, 3:9] = 0
    mask = rng.random(x.shape[:2]) < 0.7 if is_masked else None
    assert_kernels_agree(
        monkeypatch, lambda: im.compare(x, y, metrics=KEYS, axes="YXC", mask=mask, scale="stored")
    )


@pytest.mark.parametrize("gap", [np.nan, np.inf, np.ma.masked])
def test_a_missing_sample_is_left_out_and_takes_its_pixel_out_of_the_angle(monkeypatch, rng, gap):
    x, y = rng.random((2, 9, 50, 3))
    angle = im.sam(x[1:], y[1:], axes="YXC")
    is_kept = np.ones(x.shape, bool)
    is_kept[0, :, 1] = False
    error = im.relative_mse(x[is_kept], y[is_kept])
    if gap is np.ma.masked:
        x, y = np.ma.array(x), np.ma.array(y)
    x[0, :, 1] = y[0, :, 1] = gap
    assert [im.sam(x, y, axes="YXC"), im.relative_mse(x, y)] == pytest.approx([angle, error], rel=1e-13)
    assert_kernels_agree(monkeypatch, lambda: im.compare(x, y, metrics=KEYS, axes="YXC"))


def test_each_image_and_label_scores_as_it_does_alone(monkeypatch, rng):
    x, y = rng.random((2, 4, 9, 50, 3))
    labels = rng.integers(0, 3, (9, 50))
    batch = im.compare(x, y, metrics=KEYS, axes="NYXC")
    regions = im.compare(x[0], y[0], metrics=KEYS, axes="YXC", labels=labels)
    for key in KEYS:
        function = getattr(im, key)
        alone = [function(*pair, axes="YXC") for pair in zip(x, y, strict=True)]
        assert [each[key] for each in batch.per_image] == pytest.approx(alone, rel=1e-13)
        masked = [function(x[0], y[0], axes="YXC", mask=labels == label) for label in (1, 2)]
        assert [each[key] for each in regions.per_label.values()] == pytest.approx(masked, rel=1e-13)
    assert_kernels_agree(monkeypatch, lambda: im.compare(x, y, metrics=KEYS, axes="NYXC"))


def test_the_kernel_keeps_the_digits_of_every_angle():
    assert backend.is_compiled()
    angles = np.concatenate([np.logspace(-100, -1, 34), np.linspace(0.1, math.pi, 200)])
    y = np.stack([np.cos(angles), np.sin(angles)], axis=-1).reshape(-1, 1, 1, 2)
    x = np.zeros_like(y) + np.array([1, 0])
    found = [each["sam"] for each in im.compare(x, y, metrics=["sam"], axes="NYXC").per_image]
    assert found == pytest.approx(angles, rel=1e-15, abs=0)


def test_equal_images_score_exactly_zero(rng):
    x = rng.random((40, 50, 3), np.float32)
    assert im.sam(x, x.copy()) == im.relative_mse(x, x.copy()) == 0
