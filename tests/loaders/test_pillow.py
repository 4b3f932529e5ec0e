import struct

import imagecodecs
import numpy as np
import PIL.Image
import pytest

import imgmetrics as im
from imgmetrics._evaluate.pairing.folders import has_image_suffix, stem_of
from tests.helpers import PHOTO, run_python


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("a.bmp", (5, 7)),
        ("a.bmp", (5, 7, 3)),
        ("a.webp", (5, 7, 3)),
        ("a.webp", (5, 7, 4)),
        ("a.tga", (5, 7)),
    ],
)
def test_lossless_files_give_back_their_pixels(here, rng, name, shape):
    pixels = rng.integers(1, 256, shape, np.uint8)
    PIL.Image.fromarray(pixels).save(name, lossless=True)
    np.testing.assert_array_equal(im.load(name).pixels, pixels)


@pytest.mark.parametrize("shape", [(16, 24), (16, 24, 3)])
@pytest.mark.parametrize("progressive", [False, True])
def test_jpeg_agrees_with_another_decoder(here, rng, shape, progressive):
    PIL.Image.fromarray(rng.integers(0, 256, shape, np.uint8)).save("a.jpg", progressive=progressive)
    with (here / "a.jpg").open("ab") as file:
        file.write(b"what phones append \xff\xda")
    expected = imagecodecs.jpeg8_decode((here / "a.jpg").read_bytes())
    np.testing.assert_allclose(im.load("a.jpg").to_float(), expected, rtol=0, atol=3)


@pytest.mark.parametrize("name", ["a.gif", "a.webp"])
@pytest.mark.parametrize("count", [1, 3])
def test_frames_come_first_and_a_still_has_none(here, rng, name, count):
    frames = (rng.integers(0, 2, (count, 6, 7, 3)) * 255).astype(np.uint8)
    first, *others = map(PIL.Image.fromarray, frames)
    first.save(name, save_all=True, append_images=others, lossless=True)
    np.testing.assert_array_equal(im.load(name).pixels[..., :3], frames.squeeze())


def test_a_transparent_palette_entry_becomes_alpha(here):
    picture = PIL.Image.new("P", (2, 1))
    picture.putpalette([255, 0, 0, 0, 0, 255])
    picture.putpixel((1, 0), 1)
    picture.save("a.gif", transparency=1)
    assert im.load("a.gif").pixels.tolist() == [[[255, 0, 0, 255], [0, 0, 255, 0]]]


def test_one_bit_files_span_the_eight_bit_range(here):
    PIL.Image.fromarray(np.array([[True, False]])).save("a.bmp")
    assert im.load("a.bmp").pixels.tolist() == [[255, 0]]


def test_tga_with_its_runs_direction_and_declarations(here):
    header = struct.pack("<BBB9xHHBB", 0, 0, 10, 2, 2, 32, 8)  # the bottom row comes first, as BGRA
    content = header + bytes([0x81, 1, 2, 3, 4, 0x01, 5, 6, 7, 8, 9, 10, 11, 12])
    assert im.load(content).pixels.tolist() == [[[7, 6, 5, 8], [11, 10, 9, 12]], [[3, 2, 1, 4]] * 2]
    extension = struct.pack("<H476xHH12xB", 495, 18, 10, 4)
    image = im.load(content + extension + struct.pack("<I4x", len(content)) + b"TRUEVISION-XFILE.\0")
    assert (image.colour_space, image.is_premultiplied) == ("gamma 1.8", True)


@pytest.mark.parametrize("channels", [3, 4])
def test_qoi_agrees_with_another_encoder(rng, channels):
    pixels = rng.choice(np.uint8([0, 1, 9, 255]), (19, 17, channels))
    content = imagecodecs.qoi_encode(pixels)
    for flag, space in ((b"\0", "sRGB"), (b"\x01", "linear light")):
        image = im.load(content[:13] + flag + content[14:])
        np.testing.assert_array_equal(image.pixels, pixels)
        assert image.colour_space == space


def test_the_rarer_formats_count_as_images_in_folders():
    assert all(map(has_image_suffix, ["a.tga", "a.qoi", "a.fits", "a.FIT", "a.fits.fz"]))
    assert stem_of("a.fits.fz") == "a"


def test_png_needs_no_imageio_and_a_gif_leaves_pillow_as_it_was(here):
    PIL.Image.new("P", (2, 2)).save("a.gif")
    code = f"""
import sys, imgmetrics as im
im.load({str(PHOTO[0])!r})
print("imageio" in sys.modules)
from PIL import GifImagePlugin
before = GifImagePlugin.LOADING_STRATEGY
im.load("a.gif")
print("imageio" in sys.modules, GifImagePlugin.LOADING_STRATEGY == before)
"""
    assert run_python(code).split() == ["False", "True", "True"]


@pytest.mark.parametrize(
    ("spare", "bits", "attribute", "channels"),
    [(0, 0, None, 3), (0, 8, None, 4), (77, 0, None, 4), (77, 8, 1, 3), (77, 8, 2, 3), (77, 8, 3, 4)],
)
def test_the_fourth_byte_of_a_tga_is_alpha_unless_the_file_says_otherwise(
    rng, spare, bits, attribute, channels
):
    colour = rng.integers(0, 256, (4, 5, 3), np.uint8)
    content = struct.pack("<3B9x2H2B", 0, 0, 2, 5, 4, 32, 0x20 | bits)
    content += np.dstack([colour[..., ::-1], np.full((4, 5), spare, np.uint8)]).tobytes()
    if attribute is not None:
        footer = struct.pack("<2I", len(content), 0) + b"TRUEVISION-XFILE.\0"
        content += struct.pack("<H492xB", 495, attribute) + footer
    pixels = im.load(content).pixels
    assert (pixels.shape[-1], pixels[..., :3].tolist()) == (channels, colour.tolist())
