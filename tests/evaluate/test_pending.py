"""Rows that are made late, and updates that follow a cached plan, equal those that are made at once."""

import pickle
import weakref

import numpy as np
import pytest

import imgmetrics as im
from imgmetrics._evaluate import pending
from imgmetrics.metrics.errors import MAE
from tests.helpers import codes

KEYS = ["psnr", "nrmse_min_max", "bias", "r2"]


def batches(rng):
    """Make batches of one shape: ordinary, biased, dark, exact, with a flat colour, and with a gap."""
    x = rng.random((6, 3, 3, 5, 7), np.float32)
    x[2] *= 0.01
    x[4, 1] = np.reshape([0.2, 0.5, 0.7], (3, 1, 1))
    y = x + rng.normal(0, 0.02, x.shape).astype(np.float32)
    y[1] += 0.3
    y[3] = x[3]
    x[5, 0, 0, 0, 0] = y[5, 0, 0, 0, 0] = np.nan
    return x, y


def result_of(x, y, **options):
    scores = im.Accumulator(KEYS, **{"axes": "NCHW", **options})
    for index, pair in enumerate(zip(x, y, strict=True)):
        scores.update(*pair, names=[f"{index}{letter}" for letter in "abc"] if index == 1 else None)
    return len(scores), pickle.loads(pickle.dumps(scores)).result()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"data_range": (-1, 1)},
        {"data_range": "max"},
        {"clip": True},
        {"crop": 1, "channels": [2, 0]},
        {"scale": "own-max"},
        {"mask": np.eye(5, 7) == 0},
        {"axes": "CNHW"},
    ],
    ids=str,
)
@pytest.mark.parametrize("is_bytes", [False, True])
def test_late_rows_equal_those_made_at_once(rng, monkeypatch, options, is_bytes):
    x, y = batches(rng)
    if is_bytes:
        x = np.rint(255 * np.nan_to_num(x)).astype(np.uint8)
        y = np.rint(255 * np.nan_to_num(y).clip(0, 1)).astype(np.uint8)
    count, late = result_of(x, y, **options)
    monkeypatch.setattr(pending, "_needs_only_moments", lambda _: False)
    _, at_once = result_of(x, y, **options)
    assert count == 18
    assert repr(late.rows) == repr(at_once.rows)
    assert late.to_dict() == at_once.to_dict()


def test_an_update_makes_no_rows_and_keeps_no_pixels(rng, monkeypatch):
    x, y = (side[1].copy() for side in batches(rng))
    scores = im.Accumulator(KEYS, axes="NCHW")
    with monkeypatch.context() as patch:
        patch.setattr(pending, "rows_in", None)
        scores.update(x, y)
    x, y = weakref.ref(x), weakref.ref(y)
    assert x() is y() is None
    assert "bias" in codes(scores.result())


def test_a_planned_update_is_refused_at_once_and_adds_nothing(rng):
    x, y = (side[0] for side in batches(rng))
    scores = im.Accumulator("psnr", axes="NCHW")
    with pytest.raises(im.InputError, match="data range"):
        scores.update(900 * x, 900 * y)
    scores.update(x, y)
    for pair, extras, cause in (
        ((x, np.where(x > 0.5, np.nan, y)), {}, "does not share"),
        ((900 * x, 900 * y), {}, "contradict"),
        ((x, y), {"names": "a"}, "1 name for 3 images"),
    ):
        with pytest.raises(im.InputError, match=cause):
            scores.update(*pair, **extras)
    assert scores.result().images == im.evaluate(x, y, metrics="psnr", axes="NCHW").images


def test_a_subclass_with_a_faulty_formula_fails_in_the_update(rng):
    class Faulty(MAE):
        def compute(self, state):
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        im.Accumulator([Faulty()], axes="NCHW").update(*(side[0] for side in batches(rng)))
