import numpy as np
import pytest
import tifffile

import imgmetrics as im
from tests.helpers import write_png


@pytest.mark.parametrize("shape", [(3, 10, 11), (4, 10, 11), (5, 10, 11), (5, 10, 3), (2, 3, 10, 11)])
def test_grey_pages_are_never_colour(here, rng, shape):
    pages = rng.integers(0, 256, shape, np.uint8)
    tifffile.imwrite("a.tif", pages, photometric="minisblack")
    image = im.load("a.tif")
    np.testing.assert_array_equal(image.pixels, pages)
    assert image.channel_axis is None
    assert im.compare("a.tif", pages).conventions["channel_axis"] is None


def test_planar_colour_is_never_pages(here, rng):
    planes = rng.integers(0, 256, (3, 10, 11), np.uint8)
    tifffile.imwrite("a.tif", planes, photometric="rgb", planarconfig="separate")
    image = im.load("a.tif")
    np.testing.assert_array_equal(image.pixels, planes.transpose(1, 2, 0))
    assert image.channel_axis == -1


def test_appended_pages_are_all_read_and_the_changed_one_is_found(here):
    pages = np.zeros((2, 4, 8, 8), np.uint8)
    pages[1, 3, 2, 5] = 9
    for name, stack in zip(("a.tif", "b.tif"), pages, strict=True):
        for page in stack:
            tifffile.imwrite(name, page, append=True)
    assert im.load("a.tif").shape == (4, 8, 8)
    result = im.compare("a.tif", "b.tif", per_slice=True)
    assert [values["max_error"] for values in result.per_slice] == [0, 0, 0, 9]


def test_black_stored_as_one_is_dark(here):
    picture = np.full((8, 8), 255, np.uint8)
    picture[:2, :2] = 0
    tifffile.imwrite("a.tif", picture == 0, photometric="miniswhite")
    assert im.load("a.tif").dtype == np.uint8
    assert im.max_error("a.tif", write_png("a.png", picture)) == 0


@pytest.mark.parametrize("kind", [{"imagej": True}, {"ome": True}, {"imagej": True, "truncate": True}])
def test_hyperstacks_keep_their_axes_with_channels_last(here, rng, kind):
    stack = rng.integers(0, 4096, (2, 5, 3, 6, 7), np.uint16)
    tifffile.imwrite("a.tif", stack, metadata={"axes": "TZCYX"}, photometric="minisblack", **kind)
    image = im.load("a.tif")
    np.testing.assert_array_equal(image.pixels, np.moveaxis(stack, 2, -1))
    assert image.channel_axis == -1


def test_each_page_goes_through_its_own_palette(here):
    for level in (10, 200):
        palette = np.full((3, 256), level * 257, np.uint16)
        tifffile.imwrite("a.tif", np.zeros((2, 2), np.uint8), colormap=palette, append=True)
    assert im.load("a.tif").pixels[:, 0, 0, 0].tolist() == [10, 200]


def test_a_palette_of_eight_bit_entries_is_not_black(here):
    palette = np.tile(np.arange(256, dtype=np.uint16), (3, 1))
    tifffile.imwrite("a.tif", np.array([[7, 250]], np.uint8), colormap=palette)
    assert im.load("a.tif").pixels.tolist() == [[[7, 7, 7], [250, 250, 250]]]


@pytest.mark.parametrize("other", [np.zeros((8, 9), np.uint8), np.zeros((8, 8), np.uint16)])
def test_unlike_pages_are_refused(here, other):
    tifffile.imwrite("a.tif", np.zeros((8, 8), np.uint8))
    tifffile.imwrite("a.tif", other, append=True)
    with pytest.raises(im.InputError, match=r"a\.tif .* page 0 is 8 x 8 uint8 .* page 1 is"):
        im.load("a.tif")


def test_a_series_is_chosen_by_an_integer(here):
    with tifffile.TiffWriter("a.ome.tif") as writer:
        for value in (7, 9):
            writer.write(np.full((5, 6), value, np.uint8))
    assert [im.load("a.ome.tif", key=key).pixels[0, 0] for key in (0, 1)] == [7, 9]
