"""An accumulator gives what `evaluate` gives, and keeps no pixels."""

import pickle
import weakref

import numpy as np
import pytest

import imgmetrics as im
from tests.helpers import codes, precisely


@pytest.mark.parametrize("size", [1, 7, 30])
def test_an_accumulator_gives_the_same_whatever_the_batch_size(stack, size):
    x, y = (np.moveaxis(side, -1, 1) for side in stack)
    halves = [im.Accumulator(batch_axis=0, channel_axis=1) for _ in range(2)]
    for start in range(0, 30, size):
        halves[start >= 15].update(x[start : start + size], y[start : start + size])
    merged = halves[0].merge(pickle.loads(pickle.dumps(halves[1]))).result()
    whole = im.evaluate(*stack)
    assert (merged.mean, merged.pooled) == (precisely(whole.mean), precisely(whole.pooled))


def test_an_accumulator_keeps_no_pixels_and_refuses_what_would_mislead(stack):
    scores, image = im.Accumulator("psnr"), stack[0][0].copy()
    scores.update(image, stack[1][0])
    image = weakref.ref(image)
    assert image() is None
    for call, words in (
        (lambda: scores.update(*stack), "batch_axis=0"),
        (lambda: scores.merge(im.Accumulator("psnr", crop=1)), "different"),
        (im.Accumulator().result, "no images"),
    ):
        with pytest.raises(im.InputError, match=words):
            call()
    assert len(scores) == 1


def test_an_accumulator_asks_whether_three_axes_are_a_batch(rng):
    x, y = rng.random((2, 8, 16, 16))
    for options, is_asked in (({}, True), ({"batch_axis": 0}, False), ({"batch_axis": None}, False)):
        scores = im.Accumulator("psnr", **options)
        scores.update(x, y)
        assert ("batch-or-volume" in codes(scores.result())) == is_asked
