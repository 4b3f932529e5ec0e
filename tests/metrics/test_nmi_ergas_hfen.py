"""NMI against scikit-image, ERGAS against exact arithmetic, and HFEN against SciPy's direct filter."""

import json
import math
from fractions import Fraction

import dask.array as da
import numpy as np
import pytest
from skimage.metrics import normalized_mutual_information

import imgmetrics as im
from tests.helpers import PHOTO, command, laplacian_of_gaussian, message, precisely

KEYS = "nmi", "ergas", "hfen", "hfen_relative"


def random_case(seed):
    """Return a pair of (rows, columns, channels), its options, and the samples that are in the mask."""
    rng = np.random.default_rng(seed)
    shape = (*rng.integers(20, 40, 2), rng.integers(1, 6))
    x, y = rng.integers(1, 202, (2, *shape)).astype(("u1", "f4", "f8")[seed % 3])
    if seed % 3 == 2:
        x, y = x / 7, y / 7  # many values lie within rounding of a bin's edge
    if seed % 3 and seed % 5 < 2:
        x[2, 3, 0] = y[2, 3, 0] = (np.nan, np.inf)[seed % 5]
    mask = rng.random(shape) < 0.7 if seed % 2 else None
    return x, y, {"axes": "YXC", "mask": mask}, np.ones(shape, bool) if mask is None else mask


@pytest.mark.parametrize("seed", range(30))
def test_nmi_equals_scikit_image(seed):
    x, y, options, mask = random_case(seed)
    kept, bins = mask & np.isfinite(x), (2, 10, 100, 256)[seed % 4]
    expected = normalized_mutual_information(x[kept].astype(float), y[kept].astype(float), bins=bins)
    assert im.nmi(x, y, bins=bins, **options) == precisely(expected)


@pytest.mark.parametrize("seed", range(30))
def test_ergas_equals_exact_arithmetic(seed):
    x, y, options, mask = random_case(seed)
    kept, squares = mask & np.isfinite(x), []
    for band in range(x.shape[-1]):
        first, second = (list(map(Fraction, side[..., band][kept[..., band]].tolist())) for side in (x, y))
        errors = sum((a - b) ** 2 for a, b in zip(first, second, strict=True))
        squares.append(errors * len(first) / sum(first) ** 2)
    expected = 100 / (seed + 0.5) * math.sqrt(sum(squares) / len(squares))
    assert im.ergas(x, y, ratio=seed + 0.5, **options) == precisely(expected)


@pytest.mark.parametrize("seed", range(30))
def test_hfen_equals_the_direct_filter(seed):
    x, y, options, mask = random_case(seed)
    first, second = map(laplacian_of_gaussian, (x, y))
    kept = mask & np.isfinite(first)
    norm = np.linalg.norm(second[kept] - first[kept])
    assert im.hfen(x, y, **options) == precisely(norm)
    assert im.hfen(x, y, relative=True, **options) == precisely(norm / np.linalg.norm(first[kept]))


def test_many_blocks_give_the_score_of_the_whole(rng):
    x, y = rng.random((2, 600, 700, 2))
    first, second = map(laplacian_of_gaussian, (x, y))
    expected = {
        "nmi": normalized_mutual_information(x, y),
        "ergas": 25 * np.sqrt(np.mean(np.mean((x - y) ** 2, axis=(0, 1)) / x.mean(axis=(0, 1)) ** 2)),
        "hfen": np.linalg.norm(second - first),
        "hfen_relative": np.linalg.norm(second - first) / np.linalg.norm(first),
    }
    for sides in ((x, y), (da.from_array(x, 250), da.from_array(y, 250))):
        assert dict(im.compare(*sides, metrics=KEYS, axes="YXC")) == precisely(expected)


@pytest.mark.parametrize("key", KEYS)
def test_batches_channels_and_gaps(rng, key):
    x, y = rng.random((2, 3, 2, 30, 31))

    def score(*sides, **options):
        return im.compare(*sides, metrics=key, **options)[key]

    alone = [score(*sides, axes="CHW") for sides in zip(x, y, strict=True)]
    assert score(x, y, axes="NCHW") == precisely(np.mean(alone))
    assert im.evaluate(x, y, metrics=key, axes="NCHW")[key] == precisely(np.mean(alone))
    channels = im.compare(x[0], y[0], metrics=key, axes="CHW", per_channel=True).per_channel
    assert [each[key] for each in channels.values()] == precisely(list(map(score, x[0], y[0])))
    x, y = x[0, 0], y[0, 0]
    y[1, 1] = np.nan
    with pytest.raises(im.InputError, match="nan="):
        score(x, y)
    assert score(x, y, nan="omit") == precisely(score(x, np.ma.masked_invalid(y)))


def test_complex_values_count_by_their_magnitudes(rng):
    x, y = rng.normal(size=(2, 20, 20)) + 1j * rng.normal(size=(2, 20, 20))
    for metric in (im.nmi, im.hfen):
        assert metric(x, y) == precisely(metric(abs(x), abs(y)))


def test_undefined_scores_are_nan(rng):
    flat, noise = np.full((30, 30), 0.3), rng.random((30, 30))
    assert im.nmi(flat, noise) == precisely(1)
    assert math.isnan(im.nmi(flat, flat))
    assert math.isnan(im.ergas(0 * flat, noise))
    assert math.isnan(im.hfen(flat, noise, relative=True, mask=np.pad(np.ones((4, 4), bool), 13)))
    noise[::9, ::9] = np.nan
    assert math.isnan(im.hfen(noise, 2 * noise))


def test_ergas_says_which_way_its_ratio_goes(rng):
    x, y = rng.random((2, 9, 9))
    usual, inverse = (im.compare(x, y, metrics="ergas", ratio=ratio) for ratio in (4, 0.25))
    assert inverse["ergas"] == precisely(16 * usual["ergas"])
    assert "coarse pixels 4 times as wide" in usual.conventions["methods"]["ergas"]
    assert "16 times too high: pass ratio=4" in message(inverse, "ratio-below-one")
    assert "ratio-below-one" not in [finding.code for finding in usual.findings]


@pytest.mark.parametrize("is_masked", [False, True])
def test_ergas_of_long_bands_does_not_depend_on_their_layout(rng, is_masked):
    x, y = rng.random((2, 2, 3, 600, 700), np.float32)
    mask = rng.random((600, 700)) < 0.5 if is_masked else None
    packed = (np.ascontiguousarray(side.transpose(0, 2, 3, 1)) for side in (x, y))
    assert im.ergas(x, y, axes="NCHW", mask=mask) == precisely(im.ergas(*packed, axes="NHWC", mask=mask))
    y[1, 2] = np.where(rng.random((600, 700)) < 1e-4, np.nan, y[1, 2])
    with pytest.raises(im.InputError, match="nan="):
        im.ergas(x, y, axes="NCHW", mask=mask)


def test_ergas_does_not_guess_the_axis_of_the_bands(rng):
    with pytest.raises(im.InputError, match="which axis holds channels"):
        im.ergas(*rng.random((2, 8, 20, 20)))


@pytest.mark.parametrize(
    ("metric", "name", "value"),
    [
        *((im.nmi, "bins", value) for value in (1, 2.5, 5000)),
        *((im.ergas, "ratio", value) for value in (0, math.nan, "4")),
        (im.hfen, "relative", "no"),
    ],
)
def test_a_bad_option_is_refused(metric, name, value):
    with pytest.raises(im.InputError, match=name):
        metric(np.eye(20), np.eye(20), **{name: value})


def test_the_command_takes_the_options_and_states_each_method():
    printed = command(
        "compare", *PHOTO, "--metrics", ",".join(KEYS), "--bins", 32, "--ratio", 2, "--json"
    ).output
    found = json.loads(printed)
    assert found["metrics"]["nmi"] == precisely(im.nmi(*PHOTO, bins=32))
    assert found["metrics"]["ergas"] == precisely(2 * im.ergas(*PHOTO))
    for key, words in zip(KEYS, ("32 bins", "100 / 2 ", "not divided", "error, divided"), strict=True):
        assert words in found["conventions"]["methods"][key]
