import itertools

import imagecodecs
import numpy as np
import PIL.Image
import PIL.ImageSequence
import pytest

import imgmetrics as im
from tests.helpers import write_png


@pytest.mark.parametrize(
    ("shape", "first", "second"),
    [((8, 8, 3), 32768, 32868), ((8, 8), 1000, 60000), ((8, 8, 2), 1, 2), ((8, 8, 4), 256, 257)],
)
def test_sixteen_bits_stay_sixteen_bits(here, shape, first, second):
    write_png("a.png", np.full(shape, first, np.uint16))
    write_png("b.png", np.full(shape, second, np.uint16))
    assert (im.load("a.png").dtype, im.load("a.png").shape) == (np.uint16, shape)
    assert im.max_error("a.png", "b.png") == second - first


@pytest.mark.parametrize("shape", [(3, 5, 7), (2, 5, 7, 3), (4, 5, 7, 4), (2, 5, 7, 2)])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_every_frame_of_an_animation_is_read(here, rng, shape, dtype):
    frames = rng.integers(0, np.iinfo(dtype).max, shape, dtype)
    (here / "a.png").write_bytes(imagecodecs.apng_encode(frames))
    image = im.load("a.png")
    np.testing.assert_array_equal(image.pixels, frames)
    assert image.channel_axis == (-1 if len(shape) == 4 else None)


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA", "P"])
@pytest.mark.parametrize("poster", [False, True])
def test_frames_stored_as_differences_are_composed(here, mode, poster):
    frames = np.full((3, 8, 8, 3), 51, np.uint8)
    frames[1, 2, 2], frames[2, 5, 6] = 204, 0
    first, *others = (PIL.Image.fromarray(frame).convert(mode) for frame in frames)
    first.save("a.png", save_all=True, append_images=others, default_image=poster)
    expected = [np.asarray(frame.convert(mode.replace("P", "RGB"))) for frame in (first, *others)]
    np.testing.assert_array_equal(im.load("a.png").pixels, expected)


@pytest.mark.parametrize("name", ["A.PNG", "really_a_png.tif", "no_extension"])
def test_format_is_told_by_content(here, name):
    write_png(name, np.full((2, 2), 300, np.uint16))
    assert im.load(name).pixels.tolist() == [[300, 300], [300, 300]]


@pytest.mark.parametrize("disposal", [0, 1, 2])
@pytest.mark.parametrize("blend", [0, 1])
def test_disposal_and_blending_follow_the_format(here, blend, disposal):
    frames = np.zeros((4, 8, 8, 4), np.uint8)
    for index, frame in enumerate(frames):
        frame[index : index + 3, 2:5] = 60 * index, 9, 9, 255
    first, *others = map(PIL.Image.fromarray, frames)
    first.save("a.png", save_all=True, append_images=others, blend=blend, disposal=disposal)
    shown = list(map(PIL.Image.fromarray, frames))
    expected = (
        list(itertools.accumulate(shown, PIL.Image.alpha_composite)) if blend and not disposal else shown
    )
    np.testing.assert_array_equal(im.load("a.png").pixels, expected)


def test_partial_alpha_is_blended_by_the_over_operator(here):
    below, above = (PIL.Image.new("RGBA", (2, 2), colour) for colour in ((200, 0, 0, 128), (0, 100, 0, 128)))
    below.save("a.png", save_all=True, append_images=[above], blend=1)
    np.testing.assert_array_equal(im.load("a.png").pixels[1], PIL.Image.alpha_composite(below, above))
