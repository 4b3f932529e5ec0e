"""Where each kind of DICOM image keeps its spacing and its place."""

import gzip
import warnings
from pathlib import Path

import nibabel
import numpy as np
import pydicom.data
import pytest
import SimpleITK
from numpy.testing import assert_allclose, assert_array_equal
from pydicom import uid

import imgmetrics as im
from imgmetrics.testing import assert_images_close
from tests.dose.files import dataset, write_dose
from tests.helpers import command
from tests.loaders.scans import write_scan

NIBABEL = Path(nibabel.__file__).parent / "nicom/tests/data"
PYDICOM = Path(pydicom.data.__file__).parent / "test_files"


@pytest.fixture
def volume(here, rng):
    return rng.integers(0, 4096, (6, 12, 14), np.uint16)


def write_spect(path, volume, gap, z=-7, orientation=(1, 0, 0, 0, 1, 0), **tags):
    detector = dataset(ImagePositionPatient=[-9, 4, z], ImageOrientationPatient=list(orientation))
    usual = {
        "Modality": "NM",
        "SOPClassUID": uid.NuclearMedicineImageStorage,
        "ImageType": ["ORIGINAL", "PRIMARY", "RECON TOMO", "EMISSION"],
        "DetectorInformationSequence": [detector],
        "PixelSpacing": [2, 3],
        "SpacingBetweenSlices": gap,
        "SliceVector": list(range(1, len(volume) + 1)),
    }
    return write_scan(path, volume, **usual | tags)


@pytest.mark.parametrize("gap", [4, -4])
@pytest.mark.parametrize("orientation", [(1, 0, 0, 0, 1, 0), (0, 1, 0, 0, 0, -1)])
def test_a_spect_lies_where_simpleitk_puts_it(volume, gap, orientation):
    expected = SimpleITK.ReadImage(write_spect("a.dcm", volume, gap, orientation=orientation))
    assert_allclose(
        im.load("a.dcm").geometry.position_of((5, 11, 13)),
        expected.TransformIndexToPhysicalPoint((13, 11, 5)),
    )
    SimpleITK.WriteImage(expected + 2, "a.nii")
    assert im.mae("a.dcm", "a.nii") == 2


def test_a_spect_stored_in_both_directions_is_one_volume(volume):
    write_spect("up.dcm", volume, 4)
    assert im.rmse("up.dcm", write_spect("down.dcm", volume[::-1], -4, z=13)) == 0
    with pytest.raises(im.InputError, match=r"20 mm apart\. Resample"):
        im.rmse("up.dcm", write_spect("moved.dcm", volume, 4, z=13))
    for gap in (4, -4):
        write_spect(f"{gap}.dcm", volume, gap, DetectorInformationSequence=[])
    with pytest.raises(im.InputError, match="40 mm apart"):
        im.rmse("4.dcm", "-4.dcm")


def test_a_gated_spect_has_a_volume_for_each_phase(volume):
    write_spect("up.dcm", volume, 4, SliceVector=[1, 2, 3] * 2)
    assert_array_equal(im.load("up.dcm").pixels, [volume[:3], volume[3:]])
    write_spect("down.dcm", volume[[2, 1, 0, 5, 4, 3]], -4, z=1, SliceVector=[1, 2, 3] * 2)
    assert (im.load("up.dcm").axes, im.rmse("up.dcm", "down.dcm")) == ("TZYX", 0)
    with pytest.raises(im.InputError, match="SliceVector"):
        im.load(write_spect("hole.dcm", volume, 4, SliceVector=[1, 2, 3, 5, 6, 7]))


def test_the_views_of_a_gamma_camera_are_no_volume(volume):
    tags = {"ImageType": ["ORIGINAL", "PRIMARY", "TOMO", "EMISSION"], "SliceVector": None}
    image = im.load(write_spect("a.dcm", volume, 4, **tags))
    assert (image.axes, image.geometry.spacing, image.geometry.origin) == ("TYX", (2, 3), None)


def region(rows, columns, size=9, unit=3):
    return dataset(
        **dict.fromkeys(["RegionLocationMinX0", "RegionLocationMinY0"], 0),
        **dict.fromkeys(["RegionLocationMaxX1", "RegionLocationMaxY1"], size),
        PhysicalUnitsXDirection=unit,
        PhysicalUnitsYDirection=3,
        PhysicalDeltaY=rows / 10,
        PhysicalDeltaX=columns / 10,
    )


@pytest.mark.parametrize(
    ("modality", "kind", "tag"),
    [
        ("CR", uid.ComputedRadiographyImageStorage, "ImagerPixelSpacing"),
        ("OT", uid.SecondaryCaptureImageStorage, "PixelSpacing"),
        ("DX", uid.DigitalXRayImageStorageForPresentation, "ImagerPixelSpacing"),
        ("MG", uid.DigitalMammographyXRayImageStorageForPresentation, "ImagerPixelSpacing"),
        ("XA", uid.XRayAngiographicImageStorage, "ImagerPixelSpacing"),
        ("OT", uid.SecondaryCaptureImageStorage, "NominalScannedPixelSpacing"),
    ],
)
def test_a_picture_without_a_position_has_simpleitks_spacing(volume, modality, kind, tag):
    for name, spacing in {"a.dcm": [0.25, 0.5], "b.dcm": [0.5, 0.5]}.items():
        write_scan(name, volume[0], Modality=modality, SOPClassUID=kind, **{tag: spacing})
    expected = SimpleITK.ReadImage("a.dcm")
    assert im.load("a.dcm").geometry.spacing == expected.GetSpacing()[1::-1] == (0.25, 0.5)
    SimpleITK.WriteImage(expected + 2, "a.nii")
    assert im.mae("a.dcm", "a.nii") == im.mae("a.dcm", volume[0] + 2) == 2
    run = command("compare", "a.dcm", "b.dcm")
    assert (run.exit_code, "spacing (0.25, 0.5)" in run.output, "SECRET" in run.output) == (2, True, False)


@pytest.mark.parametrize(
    "tags",
    [
        {"PixelSpacing": [0.25, 0.5], "ImagerPixelSpacing": [1, 1]},
        {"PixelSpacing": [0, 0], "ImagerPixelSpacing": [0.25, 0.5]},
        {"SequenceOfUltrasoundRegions": [region(1, 1, 2), region(1, 1, 11, unit=4), region(0.25, 0.5)]},
        {
            "SharedFunctionalGroupsSequence": [
                dataset(PixelMeasuresSequence=[dataset(PixelSpacing=[0.25, 0.5])])
            ]
        },
    ],
)
def test_the_spacing_in_the_patient_is_chosen(volume, tags):
    image = im.load(write_scan("a.dcm", volume, Modality="XA", **tags))
    assert (image.axes, image.geometry.spacing) == ("TYX", (0.25, 0.5))


def test_a_baseline_without_a_spacing_asks_for_an_update(volume):
    np.save("baseline.npy", volume[0])
    write_scan("a.dcm", volume[0], Modality="DX", PixelSpacing=[1, 2])
    for baseline in ("baseline.npy", write_scan("b.dcm", volume[0], Modality="DX")):
        with pytest.raises(AssertionError, match=r"geometry.*update the baseline once"):
            assert_images_close(baseline, "a.dcm")


def test_a_mosaic_equals_nibabels_volume(here):
    with warnings.catch_warnings(action="ignore"):
        from nibabel.nicom.dicomwrappers import wrapper_from_data
    with gzip.open(NIBABEL / "siemens_dwi_1000.dcm.gz") as file:
        scan = pydicom.dcmread(file)
    scan.PixelData = np.random.default_rng(0).integers(4096, size=896**2, dtype="<u2").tobytes()
    scan.save_as("a.dcm")
    image, expected = im.load("a.dcm"), wrapper_from_data(scan)
    assert_array_equal(image.pixels, np.moveaxis(expected.get_data(), 2, 0))
    assert_allclose(image.geometry.position_of((47, 9, 5)), (expected.affine @ (9, 5, 47, 1))[:3], atol=1e-3)
    scan.remove_private_tags()
    with pytest.raises(im.InputError, match="Siemens mosaic"):
        im.mae(scan, scan)


@pytest.mark.parametrize(
    "path", [NIBABEL / "0.dcm", PYDICOM / "SC_rgb_jls_lossy_line.dcm", PYDICOM / "examples_palette.dcm"]
)
def test_a_preamble_like_nifti_no_modality_and_a_palette_are_read(path):
    expected = SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(path))[0]
    assert_array_equal(im.load(path).pixels, expected)


@pytest.mark.parametrize("start", [b"II*\0", b"\x5c\x01\0\0", b"\xff\xd8\xff", b"\x1f\x8b"])
def test_any_preamble_is_passed_over(volume, start):
    path = Path(write_scan("a", volume[0], Modality=None))
    path.write_bytes(start + path.read_bytes()[len(start) :])
    assert_array_equal(im.load(path).pixels, volume[0])


def test_a_dose_without_a_modality_is_still_scaled(here):
    assert im.load(write_dose("a.dcm", np.full((2, 2, 2), 3), [0, 1], Modality=None)).pixels.max() == 3
