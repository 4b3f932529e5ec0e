"""The units, the real-world mappings and the padding of DICOM images."""

import numpy as np
import pydicom.data
import pytest
from numpy.testing import assert_array_equal

import imgmetrics as im
from imgmetrics.testing import assert_images_close
from imgmetrics.testing.records import record_of, record_path, with_record
from tests.dose.files import dataset
from tests.helpers import command
from tests.loaders.scans import write_scan, write_series


@pytest.fixture
def volume(here, rng):
    return rng.integers(100, 4000, (3, 12, 14), np.uint16)


def item(unit, slope=1.0, intercept=0.0, first=0, **tags):
    made = dataset(
        RealWorldValueSlope=slope,
        RealWorldValueIntercept=intercept,
        MeasurementUnitsCodeSequence=[dataset(CodeValue=unit)],
        **tags,
    )
    made.add_new("RealWorldValueFirstValueMapped", "US", first)
    made.add_new("RealWorldValueLastValueMapped", "US", 4095)
    return made


def mapped(*items):
    return {"Modality": "MR", "RealWorldValueMappingSequence": list(items)}


def pet(unit, **tags):
    return {"Modality": "PT", "Units": unit, **tags}


def rescaled(unit):
    return {"RescaleSlope": 1, "RescaleIntercept": 0, "RescaleType": unit}


@pytest.mark.parametrize(
    ("first", "second", "words"),
    [
        (pet("BQML"), pet("CNTS"), "in BQML, but .* in CNTS"),
        (pet("GML"), pet("GML", SUVType="LBM"), "in SUVBW, but .* in SUVLBM"),
        (rescaled(None), rescaled("MGML"), "in HU, but .* in MGML"),
        (mapped(item("ms")), mapped(item("s")), "in MS, but .* in S"),
    ],
)
def test_different_units_are_refused(volume, first, second, words):
    write_series("a", volume, **first)
    write_series("b", volume, **second)
    with pytest.raises(im.InputError, match=words):
        im.mae("a", "b")
    run = command("compare", "a", "b")
    assert (run.exit_code, "SECRET" in run.output) == (2, False)
    with pytest.raises(AssertionError, match="unit changed"):
        assert_images_close("a", "b")
    write_series("mixed", volume, of_slice=lambda at: second if at else first)
    with pytest.raises(im.InputError, match="different units"):
        im.load("mixed")


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (pet("BQML"), mapped(item("Bq/ml"))),
        (pet("GML"), mapped(item("g/ml{SUVbw}"))),
        (rescaled(None), mapped(item("[hnsf'U]"))),
        (rescaled("HU"), rescaled("US")),
        (rescaled("normalized"), mapped(item("ms"))),
    ],
)
def test_one_unit_in_two_spellings_or_an_unknown_one_is_compared(volume, first, second):
    assert im.mae(write_scan("a.dcm", volume, **first), write_scan("b.dcm", volume + 2, **second)) == 2


def test_a_baseline_keeps_its_unit_and_passes_without_one(volume, tmp_path):
    image, path = im.load(write_scan("a.dcm", volume[0], **pet("BQML"))), tmp_path / "baseline.npy"
    np.save(path, volume[0])
    assert_images_close(path, "a.dcm")
    record_path(path).write_bytes(record_of(image))
    assert with_record(im.load(path), path).unit == "BQML"


def test_a_real_world_mapping_takes_the_place_of_the_rescale(volume):
    write_series("a", volume, RescaleSlope=7, of_slice=lambda at: mapped(item("ms", 0.5 + at, -3.0)))
    expected = (volume.T * [0.5, 1.5, 2.5] - 3).T
    assert_array_equal(im.load("a").pixels, expected)
    groups = [dataset(RealWorldValueMappingSequence=[item("ms", 0.5 + at, -3.0)]) for at in range(3)]
    assert im.mae(write_scan("b.dcm", volume, PerFrameFunctionalGroupsSequence=groups), expected) == 0
    write_scan("c.dcm", volume, **mapped(item("ms", 2.0, first=900)))
    assert_array_equal(im.load("c.dcm").pixels, np.where(volume < 900, np.nan, 2 * volume))


def test_a_mapping_is_never_guessed(volume):
    both = mapped(item("cm/s", 2.0), item("mm/s", 20.0))
    assert im.load(write_scan("a.dcm", volume, RescaleSlope=20, **both)).unit == "MM/S"
    with pytest.raises(im.InputError, match="2 mappings"):
        im.load(write_scan("a.dcm", volume, **both))
    with pytest.raises(im.InputError, match="lookup table"):
        im.load(write_scan("a.dcm", volume, **mapped(item("ms", None, RealWorldValueLUTData=[1.0, 4.0]))))


@pytest.mark.parametrize(
    "tags",
    [
        {},
        {"RescaleSlope": 1, "RescaleIntercept": -1024},
        {"PhotometricInterpretation": "MONOCHROME1", "BitsStored": 12},
        {"of_slice": lambda at: {"RescaleIntercept": -1000 * at}},
    ],
)
def test_padding_is_left_out_where_both_declare_it(volume, tags):
    prediction = volume + 2
    volume[:, :3], volume[:, 3:6], prediction[:, :6] = 5, 9, 20
    write_series("a", volume, PixelPaddingValue=5, PixelPaddingRangeLimit=9, **tags)
    write_series("b", prediction, PixelPaddingValue=20, **tags)
    write_series("plain", prediction, **tags)
    assert im.mae("a", "b") == 2
    assert im.mae("a", "plain") == (15 + 11) / 4 + 2 / 2
    prediction[:, 6] = 20
    write_series("b", prediction, PixelPaddingValue=20, **tags)
    with pytest.raises(im.InputError, match='nan="omit"'):
        im.mae("a", "b")
    assert im.mae("a", "b", nan="omit") == 2


def rescaled_sample(name, stored, **tags):
    sample = pydicom.dcmread(pydicom.data.get_testdata_file(name))
    sample.set_pixel_data(stored, "MONOCHROME2", 12)
    sample.update(tags)
    sample.save_as(name)
    return name


@pytest.mark.parametrize("options", [{}, {"data_range": 4095}], ids=str)
def test_a_ct_without_air_is_offered_the_scale_of_its_unit(here, rng, options):
    stored = rng.integers(900, 2200, (16, 16), np.uint16)
    pair = rescaled_sample("CT_small.dcm", stored), (stored + 10) / 4095
    with pytest.raises(im.InputError) as refusal:
        im.psnr(*pair, prediction_range=1, **options)
    (advice,) = (each for each in refusal.value.options if isinstance(each.value, tuple))
    assert im.psnr(*pair, prediction_range=1, **dict([advice])) == pytest.approx(20 * np.log10(409.5))


def test_a_rescaled_scan_is_offered_no_bit_depth(here, rng):
    scan = rescaled_sample(
        "MR_small.dcm", rng.integers(0, 2000, (8, 8), np.uint16), RescaleSlope=1.7, RescaleIntercept=0
    )
    with pytest.raises(im.InputError) as refusal:
        im.psnr(scan, scan)
    assert [each.value for each in refusal.value.options] == ["max", "max-min"]


def test_bytes_are_not_taken_for_hounsfield_units(here, rng):
    shown = rng.integers(0, 256, (8, 8), np.uint8)
    ct = rescaled_sample("CT_small.dcm", np.uint16(shown) * 2 + 824)  # from -200 to 310 HU
    with pytest.raises(im.InputError, match="cannot hold"):
        im.rmse(ct, shown)
    assert im.rmse(ct, shown, data_range=(-200, 310), prediction_range=255) == 0
