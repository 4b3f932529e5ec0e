from fractions import Fraction

import numpy as np
import pytest

import imgmetrics as im
from imgmetrics.metrics._keys import for_images
from tests.helpers import PLAIN_KEYS, codes, peer_metrics, precisely

REAL_TYPES = ["?", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8", "g"]
FUNCTIONS = {
    "mse": im.mse,
    "rmse": im.rmse,
    "mae": im.mae,
    "max_error": im.max_error,
    "nmse": im.nmse,
    "r2": im.r2,
    "psnr": lambda *pair, **options: im.psnr(*pair, data_range=200, **options),
    "nrmse_euclidean": im.nrmse,
    "nrmse_min_max": lambda *pair, **options: im.nrmse(*pair, normalization="min-max", **options),
    "nrmse_mean": lambda *pair, **options: im.nrmse(*pair, normalization="mean", **options),
}


def random_values(rng, shape, dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return rng.random(shape) < 0.5
    if dtype.kind == "f":
        return rng.normal(30, 50, shape).astype(dtype)
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def in_random_layout(rng, values):
    """Return the same values with another byte order, axis order, steps and direction."""
    order, steps = rng.permutation(values.ndim), rng.choice([1, 1, 2, -1, -3], values.ndim)
    dtype = values.dtype.newbyteorder(rng.choice(["<", ">"]))
    room = np.empty([values.shape[axis] * abs(steps[axis]) for axis in order], dtype)
    view = room.transpose(np.argsort(order))[tuple(slice(None, None, step) for step in steps)]
    view[...] = values
    view.flags.writeable = False
    return view


@pytest.mark.parametrize("axes", [1, 2, 3, 4, 5])
@pytest.mark.parametrize("dtype", REAL_TYPES)
def test_every_type_layout_and_number_of_axes(dtype, axes):
    rng = np.random.default_rng([axes, REAL_TYPES.index(dtype)])
    for _ in range(3):
        shape = [rng.integers(20, 40), *rng.integers(1, 6, axes - 1)]
        pair = [in_random_layout(rng, random_values(rng, shape, dtype)) for _ in range(2)]
        expected = peer_metrics(*pair, 200)
        assert im.compare(*pair, data_range=200).metrics == precisely(expected)
        for key, function in FUNCTIONS.items():
            value = function(*pair)
            assert type(value) is float
            assert value == precisely(expected[key]), key


@pytest.mark.parametrize("types", [("u1", "f4"), ("i1", "u1"), ("f4", "f8"), ("i8", "f8"), ("?", "u1")])
def test_mixed_types_on_stored_values(rng, types):
    pair = [random_values(rng, (90, 110), dtype) for dtype in types]
    assert im.compare(*pair, scale="stored", data_range=9).metrics == precisely(peer_metrics(*pair, 9))


@pytest.mark.parametrize("share", [0.001, 0.5, 1])
@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
def test_a_mask_scores_the_selected_samples(rng, dtype, share):
    reference, prediction = (random_values(rng, (100, 200), dtype) for _ in range(2))
    mask = rng.random(reference.shape) < share
    expected = peer_metrics(reference[mask], prediction[mask], 200)
    assert im.compare(reference, prediction, mask=mask, data_range=200).metrics == precisely(expected)
    assert im.mse(reference, prediction, mask=mask) == precisely(expected["mse"])


def test_regression_example():
    pair = [3, -0.5, 2, 7, 4.2], [2.5, 0, 2.1, 7.8, 12]
    result = im.compare(*pair, predictors=1)
    expected = {"mae": 1.94, "mse": 12.398, "rmse": 3.5211, "r2": -1.0263, "adjusted_r2": -1.7018}
    assert {key: round(result[key], 4) for key in expected} == expected
    assert im.adjusted_r2(*pair, predictors=1) == result["adjusted_r2"]


@pytest.mark.parametrize(("dtype", "offset"), [("f4", 1e6), ("f8", 1e6), ("f8", 1e13), ("i8", 1e15)])
@pytest.mark.parametrize("first_is_outlier", [False, True])
def test_a_large_offset_costs_no_digits(rng, dtype, offset, first_is_outlier):
    steps = 1 if dtype == "i8" else 16
    x, y = rng.integers(-steps, steps, (2, 1_200_000), endpoint=True)
    if first_is_outlier:
        x[0] = y[0] = -1000 * steps
    result = im.compare((offset + x / steps).astype(dtype), (offset + y / steps).astype(dtype))
    spread = int(x @ x) - Fraction(int(x.sum()) ** 2, x.size)
    assert 1 - result["r2"] == pytest.approx(float(int((x - y) @ (x - y)) / spread), rel=1e-11)
    assert result["bias"] == pytest.approx(int((y - x).sum()) / x.size / steps, rel=1e-11)


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2"])
def test_the_widest_errors_never_wrap(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    reference, prediction = np.full(300_000, high, dtype), np.full(300_000, low, dtype)
    reference[::8192], prediction[::8192] = low, high
    assert im.mse(reference, prediction) == (high - low) ** 2
    assert im.compare(reference, prediction, data_range=1).metrics == precisely(
        peer_metrics(reference, prediction, 1)
    )


def test_eight_bit_arithmetic_does_not_wrap():
    reference, prediction = np.array([[[0, 100], [200, 255]], [[16, 68], [200, 0]]], np.uint8)
    assert im.mse(reference, prediction) == 16576.25
    assert im.psnr(reference, prediction) == pytest.approx(5.935941, abs=1e-6)


def test_euclidean_normalisation_does_not_shrink_with_size():
    reference, prediction = np.array([[1, 2], [3, 6]]), np.array([[2, 2], [1, 4]])
    for tiles in ((1, 1), (2, 2)):
        assert im.nrmse(np.tile(reference, tiles), np.tile(prediction, tiles)) == pytest.approx(
            0.424264, abs=1e-6
        )
    assert im.nrmse(reference, 0 * reference) == pytest.approx(1, abs=1e-15)


@pytest.mark.parametrize("dtype", ["c8", ">c16"])
def test_complex_errors_are_moduli_and_the_rest_uses_magnitudes(rng, dtype):
    x, y = (rng.normal(size=(2, 50, 2)) @ [1, 1j]).astype(dtype).astype("c16")
    result = im.compare(x.astype(dtype), y.astype(dtype), cross_check=True, data_range="max-min")
    expected = peer_metrics(abs(x), abs(x) + abs(y - x), np.ptp(abs(x))) | {"bias": np.mean(abs(y) - abs(x))}
    assert result.metrics == precisely(expected)
    assert im.rmse([1j], [-1j]) == 2


@pytest.mark.parametrize(
    ("reference", "undefined"),
    [
        ([0.0] * 4, {"nrmse_euclidean", "nrmse_min_max", "nrmse_mean", "nmse", "r2"}),
        ([0.1] * 4, {"nrmse_min_max", "r2"}),
        ([0.1, -0.1, 0.3, -0.3], {"nrmse_mean"}),
        ([1.0, 2.0, 3.0, 5.0], set()),
    ],
)
def test_a_zero_denominator_is_undefined(reference, undefined):
    result = im.compare(reference, [1.0, 2.0, 3.0, 4.0], cross_check=True)
    assert {key for key, value in result.metrics.items() if np.isnan(value)} == undefined
    assert ("undefined" in codes(result)) == bool(undefined)


def test_adjusted_r2_needs_degrees_of_freedom():
    assert np.isnan(im.adjusted_r2([1, 2, 4], [1, 2, 3], predictors=2))
    for predictors in (-1, 1.5, None):
        with pytest.raises(im.InputError, match="predictors"):
            im.adjusted_r2([1, 2, 4], [1, 2, 3], predictors=predictors)


@pytest.mark.parametrize(
    "key",
    [key for key in (*PLAIN_KEYS, "adjusted_r2") if key != "relative_mse" and not for_images()[key].light],
)
def test_each_declaration_tells_the_truth_about_its_unit_and_direction(rng, key):
    metric, reference, noise = (
        for_images()[key],
        rng.normal(100, 9, (176, 176, 3)),
        rng.normal(1, 2, (176, 176, 3)),
    )

    def score(gain, error):
        return im.compare(
            gain * reference,
            gain * (reference + error * noise),
            metrics=key,
            predictors=2 if key == "adjusted_r2" else None,
            data_range="max-min",
        )[key]

    power = {"data": 1, "data squared": 2}.get(metric.unit, 0)
    assert score(3, 1) == precisely(3**power * score(1, 1))
    if metric.better:
        assert (score(1, 2) < score(1, 1)) == (metric.better == "higher")
    else:
        assert score(1, 2) == precisely(score(1, 1))
