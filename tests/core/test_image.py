import numpy as np
import pytest

import imgmetrics as im


def test_image_keeps_its_pixels_and_converts_without_scaling():
    pixels = np.array([[0, 65535]], np.uint16)
    image = im.Image(pixels)
    assert image.pixels is pixels
    assert np.asarray(image) is pixels
    assert not np.shares_memory(np.array(image), pixels)
    assert image.to_float().dtype == np.float64
    assert image.to_float().tolist() == [[0, 65535]]
    assert (image.channel_axis, image.geometry) == (None, None)


def test_spacing_skips_the_channel_axis_and_one_number_serves_all_axes():
    image = im.Image(np.zeros((4, 5, 3)), spacing=2, origin=(1, -1), channel_axis=-1)
    assert image.geometry == im.Geometry((2, 2), (1, -1))


@pytest.mark.parametrize(
    "options",
    [
        {"spacing": (1, 2, 3)},
        {"spacing": (1, 0)},
        {"spacing": "wide"},
        {"origin": (0, np.nan)},
        {"channel_axis": 2},
        {"channel_names": ["one"]},
    ],
)
def test_impossible_descriptions_are_refused(options):
    with pytest.raises(im.InputError, match=next(iter(options))):
        im.Image(np.zeros((4, 5)), **options)
