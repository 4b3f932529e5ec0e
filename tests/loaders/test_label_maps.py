"""A label map's stored numbers count, and not the colours or the greys that they show."""

import pickle
import struct
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import PIL.Image
import pydicom
import pytest
import tifffile

import imgmetrics as im
from imgmetrics._core.source import as_whole
from imgmetrics.loaders.formats import read_file
from tests.helpers import png_chunk
from tests.loaders.scans import write_scan, write_series

LABELS = np.repeat(np.uint8([[0, 1, 2, 3]]), 4, axis=0)


def assert_is_read(given):
    result = im.compare(0 * LABELS, 10 * LABELS, labels=given, metrics="mae")
    assert result.per_label == {label: {"mae": 10 * label} for label in (1, 2, 3)}


def with_palette(name, **options):
    picture = PIL.Image.frombytes("P", (4, 4), LABELS.tobytes())
    picture.putpalette([255, 255, 255, 9, 0, 0, 0, 128, 0, 0, 0, 200])
    picture.save(name, **options)
    return name


@pytest.mark.parametrize("suffix", ["png", "tif", "gif", "bmp", "tga"])
def test_a_palette_gives_its_indices_in_every_format(here, suffix):
    name = with_palette(f"a.{suffix}", **({"transparency": 0} if suffix in ("png", "gif") else {}))
    with PIL.Image.open(name) as picture:
        for given in (name, Path(name).read_bytes(), picture):
            assert_is_read(given)
    assert list(im.load_structures(name)) == ["1", "2", "3"]
    assert im.load(name).pixels[0, 2, :3].tolist() == [0, 128, 0]


@pytest.mark.parametrize("maximum", [3, 4, 15, 255])
def test_labels_are_not_stretched_to_the_maximum_of_a_pgm(here, maximum):
    Path("a.pgm").write_bytes(b"P5 4 4 %d\n" % maximum + LABELS.tobytes())
    with PIL.Image.open("a.pgm") as picture:
        for given in ("a.pgm", picture):
            assert_is_read(given)


def test_labels_of_a_few_bits_are_not_stretched(here):
    header = png_chunk(b"IHDR", struct.pack(">IIBB3x", 4, 4, 2, 0))
    rows = png_chunk(b"IDAT", zlib.compress(bytes([0, 0b00_01_10_11]) * 4))
    assert_is_read(b"\x89PNG\r\n\x1a\n" + header + rows + png_chunk(b"IEND", b""))
    assert_is_read(imagecodecs.jpeg2k_encode(LABELS, bitspersample=2))


def test_a_worker_reads_indices_too(here):
    source = read_file(with_palette("a.tif"), None, stream_above=0, as_labels=True).source
    np.testing.assert_array_equal(as_whole(pickle.loads(pickle.dumps(source))), LABELS)


def test_white_as_zero_keeps_its_labels_and_is_unclear_as_a_mask(here):
    tifffile.imwrite("a.tif", LABELS, photometric="miniswhite")
    write_scan("a.dcm", LABELS, PhotometricInterpretation="MONOCHROME1", BitsStored=8)
    with PIL.Image.open("a.tif") as picture:
        for given in ("a.tif", picture, "a.dcm", pydicom.dcmread("a.dcm")):
            assert_is_read(given)
            with pytest.raises(im.InputError, match="either part"):
                im.mae(LABELS, LABELS, mask=given)


def test_a_dicom_series_and_a_dicom_palette_give_their_stored_numbers(here):
    volume = np.stack([LABELS] * 2)
    write_series("labels", volume, PhotometricInterpretation="MONOCHROME1", BitsStored=8)
    np.testing.assert_array_equal(read_file("labels", None, as_labels=True).pixels, volume)
    assert_is_read(write_scan("a.dcm", LABELS, PhotometricInterpretation="PALETTE COLOR", BitsStored=8))


@pytest.mark.parametrize("labels", [[1, 2, 5], [0, 2, 5], [0, 100, 255], [0, 1, 2]])
def test_a_grey_gif_gives_its_greys(here, labels):
    greys = np.uint8([labels] * 2)
    PIL.Image.fromarray(greys).save("a.gif")
    with PIL.Image.open("a.gif") as picture:
        for given in ("a.gif", picture):
            result = im.compare(0 * greys, greys, labels=given, metrics="mae")
            assert result.per_label == {label: {"mae": label} for label in labels if label}


def with_greys(name, indices, greys):
    picture = PIL.Image.frombytes("P", (4, 4), np.uint8([indices] * 4).tobytes())
    picture.putpalette(np.repeat(greys, 3).tolist())
    picture.save(name)
    return name


@pytest.mark.parametrize("suffix", ["png", "bmp"])
def test_a_palette_of_greys_is_for_display_unless_it_is_too_dark(here, suffix):
    assert_is_read(with_greys(f"a.{suffix}", [0, 1, 2, 3], [0, 85, 170, 255]))
    assert_is_read(with_greys(f"a.{suffix}", [0, 1, 2, 3], [0, 0, 0, 0]))
    assert_is_read(with_greys(f"a.{suffix}", [3, 2, 1, 0], [3, 2, 1, 0]))


@pytest.mark.parametrize("suffix", ["png", "gif"])
def test_a_palette_of_greys_with_two_backgrounds_is_refused(here, suffix):
    with pytest.raises(im.InputError, match="the indices or the greys"):
        assert_is_read(with_greys(f"a.{suffix}", [0, 1, 2, 3], [255, 170, 85, 0]))


def test_a_jpeg_is_refused_however_it_is_given(here):
    PIL.Image.fromarray(LABELS).save("a.jpg")
    content = Path("a.jpg").read_bytes()
    with PIL.Image.open("a.jpg") as picture:
        for given in ("a.jpg", content, picture):
            with pytest.raises(im.InputError, match="is a JPEG"):
                assert_is_read(given)
