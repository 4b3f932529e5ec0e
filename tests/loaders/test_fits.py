"""FITS. The files of one image are written by hand, from the standard."""

import sys

import numpy as np
import pytest
from astropy.io import fits
from numpy.testing import assert_array_equal

import imgmetrics as im


def fits_of(stored, **cards):
    bits = 8 * stored.itemsize * (-1 if stored.dtype.kind == "f" else 1)
    sides = {f"NAXIS{axis}": size for axis, size in enumerate(stored.shape[::-1], 1)}
    cards = {"SIMPLE": "T", "BITPIX": bits, "NAXIS": stored.ndim} | sides | cards
    header = "".join(f"{name:8}= {value:>20}".ljust(80) for name, value in cards.items()) + "END"
    samples = stored.astype(stored.dtype.newbyteorder(">")).tobytes()
    return header.ljust(2880).encode() + samples.ljust(2880, b"\0")


@pytest.mark.parametrize("dtype", ["u1", "i2", "i4", "i8", "f4", "f8"])
@pytest.mark.parametrize("shape", [(3, 4), (2, 3, 4)])
def test_samples_keep_their_type_and_order(rng, dtype, shape):
    stored = (200 * rng.random(shape)).astype(dtype)
    assert_array_equal(im.load(fits_of(stored)).pixels, stored, strict=True)


@pytest.mark.parametrize(("stored", "meant"), [("i2", "u2"), ("i4", "u4"), ("i8", "u8"), ("u1", "i1")])
def test_an_offset_of_half_the_range_changes_the_sign(stored, meant):
    own, other = np.iinfo(stored), np.iinfo(meant)
    samples = np.array([[own.min, own.min + 1, own.max]], stored)
    image = im.load(fits_of(samples, BZERO=other.min - own.min, BLANK=own.min + 1))
    assert (image.dtype, image.pixels.tolist()) == (meant, [[other.min, None, other.max]])


def test_the_scale_is_applied_in_float64_and_blanks_are_missing():
    image = im.load(fits_of(np.int16([[1, -7, 300]]), BSCALE=0.001, BZERO=1e6, BLANK=-7))
    assert_array_equal(image.pixels, [[1e6 + 0.001, np.nan, 1e6 + 0.3]])


def test_several_images_need_a_key(here, rng):
    pixels = rng.integers(0, 65536, (3, 6, 7), np.uint16)
    table = fits.BinTableHDU.from_columns([fits.Column("x", "E", array=[1.0])])
    units = fits.ImageHDU(pixels[0], name="SCI"), fits.CompImageHDU(pixels[1], name="ERR")
    fits.HDUList([fits.PrimaryHDU(), table, *units, fits.ImageHDU(pixels[2])]).writeto("a.fits")
    with pytest.raises(im.InputError, match="key from: 'SCI', 'ERR', '4'"):
        im.load("a.fits")
    for key, expected in zip(("SCI", "ERR", "4"), pixels, strict=True):
        assert_array_equal(im.load("a.fits", key=key).pixels, expected, strict=True)


@pytest.mark.filterwarnings("ignore:File may have been truncated")
def test_a_file_cut_between_blocks_is_refused():
    with pytest.raises(im.InputError, match="before its last sample"):
        im.load(fits_of(np.ones((3, 4)))[:2880])


def test_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "astropy.io.fits", None)
    with pytest.raises(im.InputError, match=r"imgmetrics\[fits\]"):
        im.load(fits_of(np.ones((3, 4))))


def test_an_extension_is_chosen_by_its_number_where_a_name_is_ambiguous(here):
    images = [
        fits.ImageHDU(np.full((2, 2), at), name=name) for at, name in enumerate(["SCI", "ERR", "SCI"], 1)
    ]
    fits.HDUList([fits.PrimaryHDU(), *images]).writeto("a.fits")
    assert [im.load("a.fits", key=key).pixels[0, 0] for key in (1, np.int64(2), "3", "ERR")] == [1, 2, 3, 2]
    with pytest.raises(im.InputError, match=r"'SCI' is ambiguous.*extensions 1, 3 "):
        im.load("a.fits", key="SCI")
