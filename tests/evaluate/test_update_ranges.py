"""An update of an Accumulator may bring its own data range, or one for each image."""

import numpy as np
import pytest
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

import imgmetrics as im

PEAKS = np.array([3.0, 50, 50, 7, 900])
X = np.random.default_rng(0).random((5, 12, 12)) * PEAKS[:, None, None]
Y = 1.2 * X - 0.5


def column(scores, key="psnr"):
    return [each[key] for each in scores.result().images.values()]


def psnrs(ranges, x=X, y=Y):
    return pytest.approx(
        [peak_signal_noise_ratio(x[at], y[at], data_range=each) for at, each in enumerate(ranges)]
    )


@pytest.mark.parametrize(
    "form",
    [list, np.array, lambda peaks: peaks[:, None, None], lambda peaks: [(0, peak) for peak in peaks]],
    ids=["list", "array", "column", "ends"],
)
def test_a_range_for_each_image_with_a_last_batch_of_two(form):
    scores = im.Accumulator(["psnr", "ssim"], batch_axis=0, preset="fastmri")
    for part in (slice(3), slice(3, 5)):
        scores.update(X[part], Y[part], data_range=form(PEAKS[part]))
    peers = [structural_similarity(x, y, data_range=peak) for x, y, peak in zip(X, Y, PEAKS, strict=True)]
    assert (column(scores), column(scores, "ssim")) == (psnrs(PEAKS), pytest.approx(peers, abs=1e-6))


@pytest.mark.parametrize(("given", "width"), [(9, 9), (np.array(9), 9), ([9], 9), ((np.array(-1), 8), 9)])
def test_one_range_for_the_update(given, width):
    scores = im.Accumulator("psnr", batch_axis=0, data_range=1)
    scores.update(X, Y, data_range=given)
    assert column(scores) == psnrs([width] * 5)


def test_each_image_is_clipped_and_masked_by_itself():
    scores, mask = im.Accumulator("psnr", batch_axis=-1, clip=True), X > 1
    scores.update(X.T, Y.T, mask=mask.T, labels=(X > 60).T * 1, data_range=PEAKS)
    clipped = Y.clip(0, PEAKS[:, None, None])
    assert column(scores) == psnrs(PEAKS, *([side[at][mask[at]] for at in range(5)] for side in (X, clipped)))
    assert {each.severity for each in scores.result().findings if each.code == "conventions-differ"} == {
        "note"
    }


def test_only_a_tuple_is_black_and_white():
    for given, widths in (((3, 50), [47, 47]), ([3, 50], [3, 50]), (np.array([3, 50]), [3, 50])):
        scores = im.Accumulator("psnr", batch_axis=0)
        scores.update(X[:2], Y[:2], data_range=given)
        assert column(scores) == psnrs(widths)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ([3, 50], "2 data ranges for 5 images.*tuple"),
        ([0, 50], "image 0 is wrong.*tuple"),
        ([1, 2, np.nan, 4, 5], "image 2 is wrong"),
        ([1, None, 3, 4, 5], "image 1 is wrong"),
        (["max"] * 5, "one for the whole batch"),
        (tuple(PEAKS), "Pass a list"),
        ([], "one positive number"),
    ],
)
def test_wrong_ranges_add_nothing(given, cause):
    scores = im.Accumulator("psnr", batch_axis=0)
    with pytest.raises(im.InputError, match=cause):
        scores.update(X, Y, data_range=given)
    assert len(scores) == 0


def test_an_own_range_settles_no_default():
    scores, unit = im.Accumulator("psnr"), np.full((4, 4), 0.5)
    for gain, given in ((100, 100), (1, None), (7, 7), (1, None)):
        scores.update(gain * unit, gain * (unit + 0.1), data_range=given)
    assert column(scores) == pytest.approx([20] * 4)


def test_no_mean_is_of_only_the_updates_with_a_range():
    scores = im.Accumulator()
    for given in (50, None):
        scores.update(X[1], Y[1], data_range=given)
    with pytest.raises(im.InputError, match="others have none"):
        scores.result()


def test_a_repeat_has_the_same_range():
    scores = im.Accumulator("psnr")
    for given in (50, 60):
        scores.update(X[1], Y[1], data_range=given, names="a")
    with pytest.raises(im.InputError, match="called 'a'"):
        scores.result()


def test_a_prediction_is_mapped_onto_the_range_of_each_image(rng):
    x, peaks = rng.random((3, 9, 9)), np.array([5.0, 2.0, 40.0])
    scores = im.Accumulator(metrics="psnr", batch_axis=0, prediction_range=(-1, 1))
    scores.update(x * peaks[:, None, None], 2 * (x + 0.01) - 1, data_range=peaks)
    assert scores.result().mean["psnr"] == pytest.approx(40)
