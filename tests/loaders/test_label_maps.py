"""A label map's stored numbers count, and not the colours or the greys that they show."""

import pickle
import struct
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import PIL.Image
import pytest

import imgmetrics as im
from imgmetrics._core.source import as_whole
from imgmetrics.loaders.formats import read_file
from tests.helpers import png_chunk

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
