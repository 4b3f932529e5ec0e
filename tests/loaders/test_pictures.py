"""EXR, Radiance, PFM, PPM, AVIF, JPEG XL and JPEG 2000."""

import struct
from pathlib import Path

import imagecodecs
import numpy as np
import OpenEXR
import PIL.Image
import PIL.ImageOps
import pytest
from numpy.testing import assert_array_equal

import imgmetrics as im
from imgmetrics.loaders.pictures.avif import coded_size
from tests.helpers import command, write_png

ENCODERS = {
    "avif": lambda pixels, bits: imagecodecs.avif_encode(pixels, 100, bitspersample=bits),
    "jxl": lambda pixels, bits: imagecodecs.jpegxl_encode(pixels, lossless=True, bitspersample=bits),
    "boxed.jxl": lambda pixels, bits: imagecodecs.jpegxl_encode(
        pixels, lossless=True, bitspersample=bits, usecontainer=True
    ),
    "jp2": lambda pixels, bits: imagecodecs.jpeg2k_encode(pixels, bitspersample=bits),
    "j2k": lambda pixels, bits: imagecodecs.jpeg2k_encode(pixels, bitspersample=bits, codecformat="j2k"),
    "ppm": lambda pixels, bits: (
        b"P%d\n# a remark\n%d %d\n%d\n" % (3 + pixels.ndim, *pixels.shape[1::-1], 2**bits - 1)
        + pixels.astype(pixels.dtype.newbyteorder(">")).tobytes()
    ),
}


def written(name, content):
    Path(name).write_bytes(content)
    return name


@pytest.mark.parametrize(
    ("kind", "bits", "channels"),
    [
        (kind, bits, channels)
        for kind in ENCODERS
        for bits in (8, 10, 12, 16)
        for channels in ((), (3,), (4,))
        if (kind, bits) != ("avif", 16) and (kind, channels) != ("ppm", (4,))
    ],
)
def test_every_bit_is_kept(here, rng, kind, bits, channels):
    pixels = rng.integers(0, 2**bits, (24, 37, *channels), np.uint8 if bits == 8 else np.uint16)
    image = im.load(written(f"a.{kind}", ENCODERS[kind](pixels, bits)))
    assert_array_equal(image.pixels, pixels, strict=True)
    assert (image.axes, image.white) == ("YXC"[: pixels.ndim], {10: 1023, 12: 4095}.get(bits))


def test_other_depths_are_not_taken_for_one_scale(here, rng):
    shares = rng.random((9, 11, 3))
    ten, twelve = (
        written(f"{bits}.jp2", ENCODERS["jp2"](np.rint(shares * (2**bits - 1)).astype("u2"), bits))
        for bits in (10, 12)
    )
    for other in (twelve, write_png("16.png", np.rint(shares * 65535).astype("u2"))):
        with pytest.raises(im.InputError, match=r'white at 1023.*scale="unit"'):
            im.mae(ten, other)
        assert im.max_error(ten, other, scale="unit") < 0.7 / 1023
    assert im.mae(ten, write_png("10.png", im.load(ten).pixels)) == 0
    assert command("check", ten, twelve, "--atol", 9999).exit_code == 1


def test_netpbm_in_its_other_forms(here):
    assert im.load(written("a.pgm", b"P2 3 1 15\n0 5 # dark\n15")).pixels.tolist() == [[0, 85, 255]]
    assert im.load(written("a.pgm", b"P5 2 1 100\n\x20\x64")).pixels.tolist() == [[0.32, 1]]
    for scale, order in ((b"-1.0", "<"), (b"1", ">")):
        content = b"Pf\n1 2\n%b\n" % scale + struct.pack(f"{order}2f", 1e6, -0.5)
        assert im.load(written("a.pfm", content)).pixels.tolist() == [
            [-0.5],
            [1e6],
        ]  # the bottom row comes first
    with pytest.raises(im.InputError, match="more than one picture"):
        im.load(written("a.pgm", b"P5 1 1 255\nx" * 2))


def test_radiance_with_its_exposure_and_direction(here):
    content = b"#?RGBE\nEXPOSURE=2\nFORMAT=32-bit_rle_rgbe\nEXPOSURE= 4\n\n+Y 2 +X 1\n" + bytes(
        [128, 64, 32, 139, 128, 0, 0, 129]
    )
    image = im.load(written("a.hdr", content), orientation="applied")
    assert image.pixels.tolist() == [[[1 / 8, 0, 0]], [[128, 64, 32]]]
    with pytest.raises(im.InputError, match="other channels"):
        im.load(written("a.hdr", content.replace(b"rle_rgbe", b"rle_xyze")))


@pytest.mark.parametrize("dtype", ["f2", "f4"])
def test_exr_layers_windows_and_parts(here, rng, dtype):
    pixels = (1000 * rng.random((5, 7, 4))).astype(dtype)
    OpenEXR.File({}, {"RGBA": pixels}).write("a.exr")
    image = im.load("a.exr")
    assert_array_equal(image.pixels, pixels, strict=True)
    assert (image.channel_names[-1], image.is_premultiplied, image.colour_space) == (
        "alpha",
        True,
        "linear light",
    )
    windows = {
        "dataWindow": (np.int32([2, 1]), np.int32([8, 5])),
        "displayWindow": (np.int32([0, 0]), np.int32([9, 5])),
    }
    planes = dict(
        zip(
            ["R", "G", "B", "Z", "albedo.R", "albedo.G", "albedo.B"],
            np.moveaxis(pixels, 2, 0)[[0, 1, 2, 3, 2, 1, 0]],
            strict=True,
        )
    )
    OpenEXR.File(windows, {name: plane.copy() for name, plane in planes.items()}).write("b.exr")
    with pytest.raises(im.InputError, match=r"key from: 'RGB', 'Z', 'albedo'"):
        im.load("b.exr")
    assert_array_equal(
        im.load("b.exr", key="albedo").pixels, np.pad(pixels[..., 2::-1], [(1, 0), (2, 1), (0, 0)])
    )
    OpenEXR.File(
        [OpenEXR.Part({}, {"Y": planes[own].copy()}, name) for name, own in (("left", "R"), ("right", "G"))]
    ).write("c.exr")
    assert_array_equal(im.load("c.exr", key="right").pixels, pixels[..., 1])


@pytest.mark.parametrize("tag", range(1, 9))
def test_the_orientation_of_avif_equals_pillows(here, rng, tag):
    if "avif" not in PIL.Image.registered_extensions().get(".avif", "").lower():
        pytest.skip("this Pillow cannot write AVIF")
    exif = PIL.Image.Exif()
    exif[274] = tag
    PIL.Image.fromarray(rng.integers(0, 256, (16, 24, 3), np.uint8)).save(
        "a.avif", exif=exif, subsampling="4:4:4"
    )
    shown = np.asarray(PIL.ImageOps.exif_transpose(PIL.Image.open("a.avif")))
    assert (
        im.max_error(im.load("a.avif", orientation="applied").pixels, shown) <= 2
    )  # two builds of the decoder


@pytest.mark.parametrize("tag", [1, 6, 7])
def test_jpeg_xl_keeps_the_orientation_of_a_jpeg(here, rng, tag):
    exif = PIL.Image.Exif()
    exif[274] = tag
    PIL.Image.fromarray(rng.integers(0, 256, (300, 400, 3), np.uint8)).save("a.jpg", exif=exif)
    image = im.load(written("a.jxl", imagecodecs.jpegxl_encode_jpeg(Path("a.jpg").read_bytes())))
    assert (image.orientation, image.shape, image.colour_space) == (tag, (300, 400, 3), "sRGB")


def test_floats_in_jpeg_xl_hdr_in_avif_and_animations(here, rng):
    pixels = 50 * rng.random((9, 8, 3), np.float32)
    assert_array_equal(
        im.load(written("a.jxl", imagecodecs.jpegxl_encode(pixels, lossless=True))).pixels, pixels
    )
    content = imagecodecs.avif_encode(pixels.astype("u2"), bitspersample=10, primaries=9, transfer=16)
    assert im.load(written("a.avif", content)).colour_space == "cICP 9/16/0/1"
    for encode in (imagecodecs.avif_encode, imagecodecs.jpegxl_encode):
        with pytest.raises(im.InputError, match="an animation"):
            im.load(written("frames", encode(np.stack([pixels, pixels[::-1]]).astype("u1"))))


def write_exr(name, planes, corner=(0, 0), shown=None, **header):
    """`corner` is the x and y of the data window, and `shown` the width and height of the picture."""
    size = next(iter(planes.values())).shape[1::-1]
    header["dataWindow"] = np.int32(corner), np.int32(np.add(corner, size) - 1)
    header["displayWindow"] = np.int32([0, 0]), np.int32(np.subtract(shown or size, 1))
    OpenEXR.File(header, {key: np.array(plane, "f4") for key, plane in planes.items()}).write(name)
    return name


@pytest.mark.parametrize("corner", [(-3, 0), (0, -2), (-1, -1), (2, 3), (-20, 0), (0, 20)])
def test_the_display_window_of_an_exr_is_the_picture(here, rng, corner):
    stored, canvas = rng.random((7, 10), np.float32), np.zeros((80, 80), np.float32)
    canvas[40 + corner[1] :, 40 + corner[0] :][:7, :10] = stored
    image = im.load(write_exr("a.exr", {"Y": stored}, corner, (7, 5)))
    assert_array_equal(image.pixels, canvas[40:45, 40:47])


def test_content_moved_by_the_data_window_fails_a_check(here, rng):
    planes = {"Y": rng.random((5, 9))}
    left, right = (write_exr(f"at{x}.exr", planes, (x, 0), (7, 5)) for x in (-2, 0))
    assert command("check", left, right).exit_code == 1


@pytest.mark.parametrize("names", ["layer.red layer.green layer.blue layer.alpha", "Red Green Blue", "r g b"])
def test_exr_colours_are_known_by_their_words(here, rng, names):
    planes = {name: rng.random((3, 4), np.float32) for name in names.split()}
    image = im.load(write_exr("a.exr", planes))
    assert_array_equal(image.pixels, np.dstack(list(planes.values())))
    assert image.channel_names[:3] == ("red", "green", "blue")


def test_pfm_and_grey_exr_are_linear_light(here, rng):
    light = rng.random((12, 12), np.float32)
    np.save("baseline.npy", light)
    pfm = written("a.pfm", b"Pf\n12 12\n-1\n" + light[::-1].astype("<f4").tobytes())
    for name in (pfm, write_exr("y.exr", {"Y": light}), write_exr("r.exr", {"R": light})):
        with pytest.raises(im.InputError, match="declares linear light"):
            im.delta_e(name, name)
        assert im.pu21_psnr(name, light, luminance=100) == np.inf
        assert command("check", "baseline.npy", name).exit_code == 0


@pytest.mark.parametrize(
    "header",
    [
        {"chromaticities": (0.713, 0.293, 0.165, 0.83, 0.128, 0.044, 0.32168, 0.33767)},
        {"acesImageContainerFlag": 1},
        {"colorInteropID": "lin_ap1_scene"},
    ],
)
def test_other_primaries_are_not_scored_as_bt_709(here, rng, header):
    planes = {"RGB": rng.random((12, 12, 3))}
    aces, plain = write_exr("aces.exr", planes, **header), write_exr("plain.exr", planes)
    with pytest.raises(im.InputError, match=r"needs the primaries of BT\.709"):
        im.pu21_ssim(aces, aces, luminance=100)
    assert im.pu21_ssim(plain, plain, luminance=100) == pytest.approx(1)
    assert im.relative_mse(aces, aces) == 0


def test_primaries_of_zero_are_unknown(here):
    content = b"#?RADIANCE\nPRIMARIES=0 0 0 0 0 0 0 0\n\n-Y 1 +X 1\n" + bytes([128, 64, 32, 129])
    exr = write_exr("a.exr", {"RGB": np.float32([[[1, 0.5, 0.25]]])})
    assert im.rmse(written("a.hdr", content), exr) == 0


@pytest.mark.parametrize("size", [(12000, 12000), (33, 24), (16, 12)])
@pytest.mark.parametrize("channels", [3, 4])
def test_an_avif_is_not_stretched_to_the_size_in_its_header(rng, size, channels):
    content = imagecodecs.avif_encode(rng.integers(0, 256, (24, 32, channels), np.uint8))
    claim = b"ispe" + struct.pack(">4xII", *size)
    with pytest.raises(im.InputError, match="but holds 24 x 32"):
        im.load(content.replace(b"ispe" + struct.pack(">4xII", 32, 24), claim))


def test_the_long_header_of_av1_gives_its_size(rng):
    content = imagecodecs.avif_encode(rng.integers(0, 256, (2, 24, 37, 3), np.uint8))  # as video has it
    assert coded_size(content.partition(b"mdat")[2]) == (37, 24)


@pytest.mark.parametrize("parts", [1, 2])
@pytest.mark.parametrize("is_tiled", [False, True])
def test_a_truncated_exr_prints_nothing(here, rng, capfd, parts, is_tiled):
    plane = rng.random((40, 6), np.float32)
    header = {"type": OpenEXR.tiledimage, "tiles": OpenEXR.TileDescription()} if is_tiled else {}
    OpenEXR.File([OpenEXR.Part(dict(header), {"Y": plane}, f"p{at}") for at in range(parts)]).write("a.exr")
    key, content = "p1" if parts > 1 else None, Path("a.exr").read_bytes()
    assert_array_equal(im.load("a.exr", key=key).pixels, plane)
    for size in range(len(content) - 1, 4, -13):
        with pytest.raises(im.InputError, match="truncated"):
            im.load(written("b.exr", content[:size]), key=key)
    assert capfd.readouterr().out == ""


def test_red_comes_before_green_in_an_exr_without_blue(here):
    assert im.load(write_exr("a.exr", {"R": np.ones((1, 1)), "G": np.zeros((1, 1))})).pixels.tolist() == [
        [[1, 0]]
    ]


@pytest.mark.parametrize("end", [b"\r\n", b" \n", b"\n"])
def test_the_lines_of_a_pfm_may_end_in_any_way(end):
    samples = b"\n\0\x80\x3f" + b"\0\0\0\x40"  # the first byte looks like the end of a line
    content = end.join([b"Pf", b"2 1", b"-1.0", samples])
    assert im.load(content).pixels.tolist() == [[1 + 10 / 2**23, 2]]


@pytest.mark.parametrize("content", [b"P1\n# a remark\n3 2\n1 0 0\n011", b"P4\n3 2\n\x80\x60"])
def test_the_set_bits_of_a_pbm_are_black(content):
    assert im.load(content).pixels.tolist() == [[0, 255, 255], [255, 0, 0]]
    for changed, cause in ((content[:-1], "truncated"), (content * 2, "more than one picture")):
        with pytest.raises(im.InputError, match=cause):
            im.load(changed)
