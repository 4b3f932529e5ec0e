"""Masks and channels."""

import numpy as np
import pytest
import tifffile

import imgmetrics as im
from tests.helpers import precisely, write_png


@pytest.fixture
def colour(rng):
    return rng.integers(0, 256, (2, 8, 9, 3), np.uint8)


def squared_errors(reference, prediction):
    return (reference.astype(float) - prediction) ** 2


def test_every_form_of_a_mask_selects_the_same_pixels(here, rng, colour):
    mask = rng.random((8, 9)) < 0.5
    white = mask.astype(np.uint8) * 255
    np.save("mask.npy", mask)
    forms = [
        mask,
        mask.tolist(),
        mask[..., None],
        np.dstack([mask] * 3),
        mask * 1.0,
        mask * np.uint8(2),
        mask * 256,
    ]
    forms += [
        "mask.npy",
        write_png("a.png", white),
        write_png("b.png", np.dstack([white] * 3 + [white | 255])),
    ]
    for form in forms:
        assert im.mse(*colour, mask=form) == precisely(squared_errors(*colour)[mask].mean())


def test_a_mask_is_cropped_with_the_images(rng, colour):
    mask = rng.random((8, 9)) < 0.5
    expected = squared_errors(*colour)[1:-1, 1:-1][mask[1:-1, 1:-1]].mean()
    assert im.mse(*colour, mask=mask, crop=1) == precisely(expected)
    assert im.mse(*np.moveaxis(colour, -1, 1), mask=mask, crop=1, channel_axis=0) == precisely(expected)


def test_unclear_masks_are_refused(here, colour):
    tifffile.imwrite("bits.tif", np.eye(8, 9, dtype=bool), photometric="miniswhite")
    for mask, cause in (
        (np.ones((9, 8), bool), "9 x 8"),
        (np.ones(9, bool), "8 x 9"),
        (np.zeros((8, 9), bool), "nothing to compare"),
        (np.full((8, 9), 0.3), "fractions"),
        (np.full((8, 9), np.nan), "NaN"),
        (write_png("a.png", colour[0]), "colour"),
        ("bits.tif", "white as zero"),
    ):
        with pytest.raises(im.InputError, match=cause):
            im.mse(*colour, mask=mask)


def test_masks_of_masked_arrays_all_count():
    reference = np.ma.array([1, 2, 3, 4.0], mask=[1, 0, 0, 0])
    prediction = np.ma.array([9, 9, 9, 6.0], mask=[0, 1, 0, 0])
    assert im.mse(reference, prediction, mask=[True, True, False, True]) == 4
    assert im.mse([reference], [prediction]) == 20
    np.testing.assert_array_equal(im.load_pair(reference, prediction)[0], [np.nan, np.nan, 3, 4])


@pytest.mark.parametrize("indices", [0, [2], [-1], [0, 1], [2, 0], np.array([0, 2])])
def test_channels_by_index(colour, indices):
    assert im.mse(*colour, channels=indices) == precisely(squared_errors(*colour)[..., indices].mean())


def test_luma_is_full_range_and_unrounded(colour):
    reference, prediction = (np.tile(np.uint8([red, 100, 50]), (4, 4, 1)) for red in (200, 180))
    assert im.psnr(reference, prediction, channels="luma") == pytest.approx(32.596780, abs=1e-6)
    grey = colour[1, ..., 0]
    expected = squared_errors(colour[0] @ [0.299, 0.587, 0.114], grey).mean()
    assert (
        im.mse(colour[0], grey, channels="luma")
        == im.mse(grey, colour[0], channels="luma")
        == precisely(expected)
    )
    assert im.mse(grey, grey, channels="luma") == 0


@pytest.mark.parametrize("channels", [3, [], "bgr", 1.5])
def test_channels_that_are_not_there_are_refused(colour, channels):
    with pytest.raises(im.InputError, match="channels"):
        im.mse(*colour, channels=channels)


def test_luma_of_an_unknown_layout_points_at_the_channel_axis(colour):
    planes = np.moveaxis(colour, -1, 1)
    with pytest.raises(im.InputError, match="channel_axis"):
        im.mse(*planes, channels="luma")
    assert im.mse(*planes, channels="luma", channel_axis=0) == precisely(im.mse(*colour, channels="luma"))
