"""A name that comes twice counts once only if it is a duplicate."""

import numpy as np
import pytest

import imgmetrics as im

RANDOM = np.random.default_rng(0)
X = RANDOM.random((16, 16), np.float32)
NOISE = RANDOM.normal(size=X.shape).astype(np.float32)
LEFT = np.indices(X.shape)[1] < 8
STEP = np.float32(0.125) * LEFT


def corner(reference, prediction):
    return prediction[0, 0] - reference[0, 0]


def result_of(how, metrics, first, second, **options):
    """Score two updates under one name, with one accumulator or with two."""
    one, other = (im.Accumulator(metrics, data_range=1, **options) for _ in range(2))
    one.update(**{"reference": X, "names": "a", **first})
    (one if how == "update" else other).update(**{"reference": X, "names": "a", **second})
    return one.merge(other).result()


@pytest.mark.parametrize("how", ["update", "merge"])
@pytest.mark.parametrize(
    ("metrics", "first", "second"),
    [
        ("psnr", {"prediction": X + 0.001}, {"prediction": X + 0.316}),
        ("psnr", {"prediction": X + 0.0316}, {"prediction": X + 0.0317}),
        ("psnr", {"prediction": X}, {"prediction": X + 0.001}),
        ("bias", {"prediction": X + 0.1}, {"prediction": X - 0.1}),
        (["mae", corner], *({"reference": 0 * X, "prediction": each} for each in (STEP, STEP[:, ::-1]))),
        (
            [im.metric(lambda x, y: np.nan if y[0, 0] else 0.0, key="own")],
            *({"reference": 0 * X, "prediction": each} for each in (STEP, STEP[:, ::-1])),
        ),
        ("mae", *({"reference": 0 * X, "prediction": STEP, "mask": each} for each in (LEFT, ~LEFT))),
        ("mae", *({"reference": 0 * X, "prediction": STEP, "labels": 1 + each} for each in (LEFT, ~LEFT))),
        ("mae", {"prediction": X + STEP}, {"prediction": X + STEP, "labels": 1 + LEFT}),
        ("mae", *({"reference": X * 1e-9, "prediction": X * each} for each in (2e-9, 3e-9))),
        (
            "mae",
            *(
                {"reference": X + np.full(1, 1e7), "prediction": X + np.full(1, 1e7 + each)}
                for each in (0.001, 0.3)
            ),
        ),
    ],
    ids=["far", "near", "exact", "sign", "one metric", "nan", "mask", "label", "no label", "tiny", "offset"],
)
def test_other_scores_under_one_name_are_refused(how, metrics, first, second):
    for pair in ((first, second), (second, first)):
        with pytest.raises(im.InputError, match="called 'a'"):
            result_of(how, metrics, *pair)


@pytest.mark.parametrize("how", ["update", "merge"])
@pytest.mark.parametrize("sigma", [0.1, 0.001, 0.0001])
def test_a_repeat_that_differs_in_its_last_digits_counts_once(how, sigma):
    prediction = X + np.float32(sigma) * (NOISE - NOISE.mean())
    again = np.nextafter(prediction, np.float32(2))
    metrics = ["psnr", "ssim", "bias", "max_error", "r2", "pearson"]
    found = result_of(how, metrics, {"prediction": prediction}, {"prediction": again}, labels=1 + LEFT)
    assert list(found.images) == ["a"]
    assert found["psnr"] == pytest.approx(-10 * np.log10(np.mean((prediction - X.astype(float)) ** 2)))


def test_a_repeat_with_undefined_and_infinite_scores_counts_once():
    blank = {"reference": 0 * X, "prediction": 0 * X}
    found = result_of("update", ["psnr", "r2", "pearson"], blank, blank)
    assert (list(found.images), found["psnr"], np.isnan(found["pearson"])) == (["a"], np.inf, True)


def test_an_image_without_a_name_is_no_repeat_of_one_named_by_a_number():
    with pytest.raises(im.InputError, match="called '0'"):
        result_of("update", "mae", {"prediction": X, "names": None}, {"prediction": X, "names": "0"})


def test_the_length_counts_a_repeat_once():
    one, other = (im.Accumulator("mae", batch_axis=0) for _ in range(2))
    batch = np.stack([X, X / 2, X])
    one.update(batch, batch + STEP, names=["a", "b", "a"])
    assert len(one) == 2
    other.update(batch[1:2], batch[1:2] + STEP, names=["b"])
    other.update(batch, batch + STEP)
    assert len(one.merge(other)) == len(one.result().images) == 5
