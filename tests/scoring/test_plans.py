"""A plan is shared by all calls of one kind, and so must keep nothing of their values."""

import contextlib
import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import imgmetrics as im
from imgmetrics._core.plan_cache import MOST_PLANS, PlanCache
from imgmetrics._engine import reduce
from imgmetrics._engine.moments.in_place import plan_in_place
from imgmetrics._inputs import matching
from imgmetrics._scoring import measure, one_pass

SHAPE = 9, 10, 3
OPTIONS = [
    {},
    {"data_range": 1},
    {"data_range": (-1, 1)},
    {"data_range": "max"},
    {"axes": "NHW"},
    {"nan": "omit"},
    {"clip": True},
    {"crop": 1},
    {"channels": "luma"},
    {"prediction_range": 255},
    {"scale": "unit"},
]


def contents(rng, dtype):
    """Yield pairs of one shape and type, for which the rules that read values decide differently."""
    for peak in rng.permutation([0, 0.05, 1, 1, 1, 255, 4095, 65535]):
        x = peak * rng.random(SHAPE) - (peak / 2 if rng.random() < 0.2 else 0)
        y = rng.choice([1, 1, 1 / 255, 255]) * (x + 0.01 * peak * rng.random(SHAPE))
        for side in (x, y):
            side[0, 0, 0] = rng.choice([side[0, 0, 0], np.nan, np.inf], p=[0.8, 0.1, 0.1])
        if np.dtype(dtype).kind == "u":
            x = np.nan_to_num(x).clip(0, np.iinfo(dtype).max)
        yield x.astype(dtype), y.astype(np.float32), rng.random(SHAPE) < rng.choice([0, 0.5, 1])


def outcome(call):
    function, reference, prediction, options = call
    try:
        found = function(reference, prediction, **options)
    except im.InputError as error:
        return str(error)
    return repr((dict(found), found.conventions, found.findings) if function is im.compare else found)


@pytest.mark.parametrize("dtype", ["float32", "uint16"])
def test_any_sequence_of_data_through_shared_plans_gives_what_fresh_plans_give(rng, monkeypatch, dtype):
    calls = [
        (function, x, y, options | masked)
        for x, y, mask in contents(rng, dtype)
        for options in OPTIONS
        for masked in ({}, {"mask": mask})
        for function in (im.psnr, im.nrmse, im.compare)
    ]
    with monkeypatch.context() as patch:
        patch.setattr(PlanCache, "get", lambda self, key, make: make())
        for module in (one_pass, reduce):
            patch.setattr(module, "plan_in_place", plan_in_place.__wrapped__)
        fresh = list(map(outcome, calls))
    order = rng.permutation(len(calls))
    with ThreadPoolExecutor(4) as threads:
        shared = list(threads.map(outcome, [calls[index] for index in order]))
    assert shared == [fresh[index] for index in order]
    assert len(set(fresh)) > len(OPTIONS)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("arrange", [np.asarray, np.asfortranarray, lambda side: side[::-1]])
def test_a_planned_call_gives_what_an_image_gets_without_a_plan(rng, options, arrange):
    for x, y, mask in contents(rng, "float32"):
        for own in (options, options | {"mask": mask}):
            planned = outcome((im.psnr, arrange(x), arrange(y), own))
            masked_arrays = (np.ma.array(arrange(side)) for side in (x, y))  # for which nothing is planned
            unplanned = outcome((im.psnr, *masked_arrays, own))
            with contextlib.suppress(ValueError):  # both are refusals
                planned, unplanned = float(planned), pytest.approx(float(unplanned), rel=1e-12, nan_ok=True)
            assert planned == unplanned


def test_a_plan_keeps_no_array_alive(rng):
    arrays = [rng.random((7, 13)), rng.random((7, 13)), rng.random((7, 13)) < 0.5]
    for function in (im.mse, im.compare):
        function(*arrays[:2], mask=arrays[2])
    watchers = list(map(weakref.ref, arrays))
    del arrays
    gc.collect()
    assert [watcher() for watcher in watchers] == [None] * 3


def test_an_option_that_can_change_is_read_each_time():
    x, ends = np.eye(4), np.array(1.0)
    assert im.psnr(x, x + 0.1, data_range=ends) == pytest.approx(20)
    ends *= 10
    assert im.psnr(x, x + 0.1, data_range=ends) == pytest.approx(40)


def test_an_equal_value_of_another_type_is_checked_again():
    assert im.mse(np.eye(4), np.eye(4), clip=True) == 0
    with pytest.raises(im.InputError, match="True or False"):
        im.mse(np.eye(4), np.eye(4), clip=1)


def test_the_caches_are_bounded():
    for size in range(1, MOST_PLANS + 50):
        assert im.mse(np.zeros(size), np.ones(size)) == im.compare(np.zeros(size), np.ones(size))["mse"] == 1
    sizes = len(measure._plans), len(matching._plans), plan_in_place.cache_info().currsize
    assert 0 < min(sizes) <= max(sizes) <= MOST_PLANS


@pytest.mark.parametrize("size", [31, 32, 33, 16384 + 45, (4 << 20) + 77])
def test_the_squares_of_bytes_are_exact_at_any_length(rng, size):
    x, y = rng.integers(0, 256, (2, size), np.uint8)
    assert im.mse(x, y) == int(((x.astype(np.int64) - y) ** 2).sum()) / size
    assert im.mse(np.zeros(size, np.uint8), np.full(size, 255, np.uint8)) == 255**2


def test_every_float16_is_widened_exactly():
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    result = im.compare(halves, halves.astype(np.float32), metrics="max_error")
    assert (result["max_error"], result.conventions["samples"]) == (0, np.isfinite(halves).sum())


@pytest.mark.parametrize("gap", [0.5, np.nan, np.inf, -np.inf])
def test_a_large_reference_is_surveyed_without_its_gaps(rng, gap):
    x = rng.random(70_001, np.float32)
    x[[5, 60_000, 70_000]] = gap, -3, 7
    with pytest.raises(im.InputError, match="from -3 to 7"):
        im.psnr(x, x, clip=True)
