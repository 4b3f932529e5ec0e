import numpy as np
import pytest
from skimage.util import img_as_float64

import imgmetrics as im
from tests.helpers import codes, peer_metrics, precisely


def spanning(dtype, low, high):
    return np.array([low, high], dtype)


BOOL, LABELS, BYTES = spanning("?", 0, 1), spanning("u1", 0, 1), spanning("u1", 3, 200)
FULL, PARTIAL = spanning("u2", 5, 32768), spanning("u2", 5, 32767)
UNIT, SIGNED, WIDE = spanning("f4", -0.5, 2), spanning("f4", -1, 1), spanning("f4", 0, 16.5)


@pytest.mark.parametrize(
    ("first", "second", "full_scales"),
    [
        (BYTES, UNIT, (255, 1)),
        (BYTES, FULL, (255, 65535)),
        (FULL, UNIT, (65535, 1)),
        (BOOL, BYTES, (1, 255)),
        (BOOL, UNIT, (1, 1)),
        (LABELS, FULL, (255, 65535)),
        (BYTES, spanning("f4", 0, 0), (255, 1)),
        (LABELS, BOOL, None),
        (LABELS, UNIT, None),
        (LABELS, SIGNED, None),
        (BYTES, WIDE, None),
        (PARTIAL, WIDE, None),
        (BOOL, SIGNED, None),
        (PARTIAL, FULL.astype(">u2"), None),
        (UNIT, WIDE.astype("f8"), None),
        (spanning("i2", 0, 900), UNIT, None),
    ],
)
def test_each_side_is_read_by_its_own_values(first, second, full_scales):
    for step in (1, -1):
        reference, prediction = (first, second)[::step]
        times, over = (full_scales or (1, 1))[::step]
        expected = reference.astype(float), prediction.astype(float) * times / over
        np.testing.assert_array_equal(im.load_pair(reference, prediction), expected)
        result = im.compare(reference, prediction)
        assert result["mse"] == precisely(np.mean(np.subtract(*expected) ** 2))
        assert ("rescaled" in codes(result)) == bool(full_scales)


@pytest.mark.parametrize(
    "pair",
    [(PARTIAL, BOOL), (PARTIAL, BYTES), (PARTIAL, LABELS), (PARTIAL, UNIT), (BYTES, SIGNED), (FULL, SIGNED)],
)
def test_an_unknown_scale_is_refused(pair):
    for step in (1, -1):
        with pytest.raises(im.InputError, match="prediction_range="):
            im.mse(*pair[::step])
    assert im.max_error(*pair, scale="stored") == np.abs(pair[0].astype(float) - pair[1]).max()


def test_an_image_equals_its_own_conversions_exactly():
    pixels = np.arange(256, dtype=np.uint8)
    for converted in (pixels / 255, pixels.astype(np.float32), pixels.astype(np.uint16) * 257):
        assert im.max_error(pixels, converted) == im.max_error(converted, pixels) == 0


def test_missing_and_hidden_values_do_not_change_the_reading():
    reference = np.array([0, 255, 9], np.uint8)
    assert im.max_error(reference, [0, 1, np.inf], nan="omit") == 0
    assert im.max_error(reference, np.ma.masked_equal([0, 1, -9999.0], -9999)) == 0


def test_a_dark_selection_does_not_change_the_reading():
    reference, prediction = np.array([2, 200], np.uint8), np.array([2, 200], np.float32)
    assert im.mse(reference, prediction, mask=[True, False]) == 0


@pytest.mark.parametrize("dtype", ["u1", "u2", "i1", "i2", "?"])
def test_unit_scale_is_img_as_float(dtype):
    pixels = np.array([0, 1] if dtype == "?" else [np.iinfo(dtype).min, 1, np.iinfo(dtype).max], dtype)
    np.testing.assert_allclose(
        im.load_pair(pixels, pixels, scale="unit")[0], img_as_float64(pixels), rtol=1e-15
    )


def test_maximum_scales(rng):
    reference = rng.random(50) * 70
    prediction = 2 * reference + rng.random(50)
    shared = im.compare(reference, prediction, scale="reference-max")
    assert shared.metrics == precisely(
        peer_metrics(reference / reference.max(), prediction / reference.max(), 1)
    )
    own = im.compare(reference, prediction, scale="own-max")
    assert own.metrics == precisely(
        peer_metrics(reference / reference.max(), prediction / prediction.max(), 1)
    )
    assert "gain-hidden" in codes(own)
    assert "gain-hidden" not in codes(shared)
    with pytest.raises(im.InputError, match="positive maximum"):
        im.mse(reference, 0 * reference, scale="own-max")


@pytest.mark.parametrize("crop", [0, 3])
def test_a_picture_equals_its_own_floats_exactly_in_either_role(crop, rng):
    picture = rng.integers(0, 256, (300, 300), np.uint8)
    assert im.max_error(picture / 255, picture, crop=crop) == 0
    assert im.max_error(picture, picture / 255, crop=crop) == np.abs(picture / 255 * 255 - picture).max()


@pytest.mark.parametrize(
    ("counts", "floats"),
    [([0, 1, 2], [0, 1, 2]), ([0, 1, 2, 3], [0, 1, 2, 2]), ([0, 16], [0, 1]), ([0, 1], [0, 1 / 255])],
)
def test_small_bytes_against_small_floats_are_refused_unless_their_data_set_settles_it(counts, floats):
    counts, floats, picture = np.uint8(counts), np.float32(floats), np.uint8(np.linspace(0, 200, len(counts)))
    for pair in ((counts, floats), (floats, counts)):
        with pytest.raises(im.InputError, match="prediction_range="):
            im.rmse(*pair)
    for white in (1, 255):
        x, y = np.stack([counts, picture]), np.stack([floats, np.float32(picture / white)])
        expected = precisely(np.mean(np.abs(white * floats.astype(float) - counts)))
        assert im.compare(x, y, batch_axis=0).per_image[0]["mae"] == expected
        assert im.evaluate(list(x), list(y), metrics="mae").images["0"]["mae"] == expected
        scores = im.Accumulator("mae")
        scores.update(x[1], y[1])
        scores.update(x[0], y[0])
        assert scores.result().images["1"]["mae"] == expected


def test_a_data_set_with_two_scales_is_refused_once():
    x = np.tile(np.uint8([0, 100, 200]), (4, 1))
    y = x / np.array([[1], [1], [255], [255]])
    scores = im.Accumulator("mae")
    scores.update(x[0], y[0])
    for ask in (
        lambda: im.mae(x, y, batch_axis=0),
        lambda: im.evaluate(list(x), list(y), metrics="mae"),
        lambda: scores.update(x[3], y[3]),
    ):
        with pytest.raises(im.InputError, match="one scale first") as refusal:
            ask()
        assert str(refusal.value).count("cannot have both readings") == 1
    y[2:] = 0  # a black prediction has no scale, and follows the others
    assert im.mae(x, y, batch_axis=0) == 50


@pytest.mark.parametrize("dtype", ["c8", "c16"])
def test_real_against_complex_needs_a_word_on_the_phase(rng, dtype):
    z = (rng.random((20, 21)) * np.exp(1j * rng.random((20, 21)))).astype(dtype)
    for pair in ((abs(z), z), (z, abs(z))):
        with pytest.raises(im.InputError, match=r"magnitude=True.*magnitude=False"):
            im.mse(*pair)
        assert im.compare(*pair, magnitude=True, metrics="mse,ssim").metrics == {"mse": 0, "ssim": 1}
        assert im.mse(*pair, magnitude=False) == precisely(np.mean(abs(z.astype("c16") - abs(z)) ** 2))
    assert (
        im.mse(z, z.conj(), magnitude=True) == im.mse(np.int8([-128]), np.int16([128]), magnitude=True) == 0
    )


@pytest.mark.parametrize(
    ("peaks", "given"), [((1, 255), 255), ((255, 1), 1), ((65535, 255), 255), ((65535, 1), (-1, 1))]
)
def test_a_range_in_the_predictions_units_is_refused(rng, peaks, given):
    picture, types = rng.random((8, 8)), {1: float, 255: np.uint8, 65535: np.uint16}
    pair = [(peak * picture).astype(types[peak]) for peak in peaks]
    with pytest.raises(im.InputError, match="in the reference's units"):
        im.psnr(*pair, data_range=given)
    assert im.psnr(*pair, data_range=peaks[0]) == im.psnr(*pair) > 45
