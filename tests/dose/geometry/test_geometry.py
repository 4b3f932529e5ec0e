from pathlib import Path

import numpy as np
import pytest
import SimpleITK

import imgmetrics as im
from tests.dose.files import write_dose
from tests.helpers import codes, message

SIDES = {
    "supine": (1, 0, 0, 0, 1, 0),
    "feet first": (-1, 0, 0, 0, 1, 0),
    "prone": (-1, 0, 0, 0, -1, 0),
    "decubitus": (0, 1, 0, 1, 0, 0),
    "oblique": (0.6, 0.8, 0, -0.8, 0.6, 0),
}


def field(points):
    return 30 + points @ [0.25, 0.5, -0.125]


def write_field(path, orientation, offsets, size, spacing=(2, 2)):
    """Write a linear dose on a grid that is centred on the origin."""
    across, down = np.reshape(orientation, (2, 3))
    rows, columns = (step * (np.arange(size) - (size - 1) / 2) for step in spacing)
    depths = np.subtract(offsets, np.mean([offsets[0], offsets[-1]]))
    points = (
        depths[:, None, None, None] * np.cross(across, down)
        + rows[:, None, None] * down
        + columns[:, None] * across
    )
    return write_dose(path, field(points), offsets, points[0, 0, 0].round(6).tolist(), orientation, spacing)


def test_public_doses(public, expected):
    for name, facts in expected["rtdose_reading"]["files"].items():
        image = im.load(public / name)
        peak = np.unravel_index(image.pixels.argmax(), image.shape)
        assert (list(image.shape), list(peak)) == (facts["shape"], facts["first_argmax_index"])
        assert (image.pixels.max(), image.pixels.mean()) == pytest.approx(
            (facts["max"], facts["mean"]), abs=1e-6
        )
        assert image.geometry.position == pytest.approx(facts["first_voxel_lps_mm"])
        if "argmax_lps_mm" in facts:
            assert image.geometry.position_of(peak) == pytest.approx(facts["argmax_lps_mm"], abs=1e-4)


@pytest.mark.parametrize("orientation", SIDES.values(), ids=SIDES)
@pytest.mark.parametrize("offsets", [(0, 4, 8, 12), (0, -5, -10), (0, 1, 7, 12)])
def test_any_orientation_and_frame_order_is_compared_by_position(here, orientation, offsets):
    write_field("a.dcm", SIDES["supine"], (0, 3, 6), 5)
    write_field("b.dcm", orientation, offsets, 9, (3, 2.5))
    result = im.compare_dose("a.dcm", "b.dcm")
    assert (result["max_error"], result["gamma_mean"]) == pytest.approx((0, 0), abs=1e-3)  # the files' step
    assert "linearly" in result.conventions["resampled"]
    with pytest.raises(im.InputError, match="compare_dose"):
        im.rmse("a.dcm", "b.dcm")


def test_a_feet_first_dose_is_the_same_dose(here):
    rows = np.array([[10, 12, 14], [16, 18, 20]])[:, None].repeat(2, axis=1)
    write_dose("a.dcm", rows, (0, 3))
    write_dose("b.dcm", rows[::-1, :, ::-1], (0, 3), (4, 0, 3), SIDES["feet first"])
    for pair in (("a.dcm", "b.dcm"), ("b.dcm", "a.dcm")):
        assert im.max_error(*pair) == im.compare_dose(*pair)["max_error"] == im.gamma(*pair).map.max() == 0


def test_pixels_that_are_not_square(here):
    assert im.load(write_dose("a.dcm", np.ones((1, 3, 4)), (0,), spacing=(1, 3))).geometry.position_of(
        (2, 1)
    ) == (3, 2, 0)


def test_frame_offsets_as_absolute_z(here):
    frames = np.arange(1, 4)[:, None, None] * np.ones((3, 2, 2))
    for name, start in (("a.dcm", 0), ("b.dcm", -50), ("c.dcm", 7)):
        write_dose(name, frames, np.add((0, 2, 4), start).tolist(), (0, 0, -50))
    assert (im.max_error("a.dcm", "b.dcm"), im.load("b.dcm").geometry.position_of((2, 0, 0))) == (
        0,
        (0, 0, -46),
    )
    with pytest.raises(im.InputError, match="GridFrameOffsetVector"):
        im.load("c.dcm")


def test_units_and_frames_of_reference_must_match(here):
    dose = np.arange(8.0).reshape(2, 2, 2)
    write_dose("a.dcm", dose, (0, 2))
    write_dose("relative.dcm", dose / 4, (0, 2), DoseUnits="RELATIVE", DoseSummationType="BEAM")
    write_dose("other.dcm", dose, (0, 2), FrameOfReferenceUID="1.9")
    write_dose("unscaled.dcm", dose, (0, 2), DoseGridScaling=None)
    for function in (im.rmse, im.gamma, im.compare_dose):
        for name, words in (
            ("relative", "DoseUnits"),
            ("other", "frames of reference"),
            ("unscaled", "DoseGridScaling"),
        ):
            with pytest.raises(im.InputError, match=words):
                function("a.dcm", f"{name}.dcm")
    scaled = im.compare_dose("a.dcm", "relative.dcm", prediction_factor=4)
    assert (scaled["rmse"], codes(scaled)) == (0, ["dose-type-differs"])
    assert im.gamma("a.dcm", "other.dcm", ignore_frame_of_reference=True).pass_rate == 100


@pytest.mark.parametrize("function", [im.gamma, im.compare_dose])
def test_cgy_and_fractions_are_named(function):
    dose = np.hanning(30) * 60
    assert "prediction_factor=0.01" in message(function(dose, 100 * dose, spacing=2), "scale-mismatch")
    assert "prediction_factor=30" in message(function(dose, dose / 30, spacing=2), "fraction-against-plan")
    assert set(codes(function(dose, 1.01 * dose, spacing=2))) <= {"bias"}


def test_nothing_about_a_grid_is_guessed(here):
    cube = np.ones((4, 4, 4))
    write_dose("a.dcm", cube, (0, 2, 4, 6), (10, 20, 30))
    Path("bare.nrrd").write_bytes(
        b"NRRD0004\ntype: uchar\ndimension: 3\nsizes: 4 4 4\nencoding: raw\n\n" + bytes([1] * 64)
    )
    for inputs, options, words in (
        ((cube, cube), {}, "never guessed"),
        (("bare.nrrd", cube), {}, "never guessed"),
        (("a.dcm", cube[1:]), {}, "never guessed"),
        (("a.dcm", cube), {"spacing": 3}, "prediction_origin"),
        (("a.dcm", "a.dcm"), {"spacing": 3}, "own spacing"),
        ((cube[0], cube), {"spacing": 3}, "plane="),
        ((cube, cube), {"spacing": 1, "prediction_origin": 50, "reference_origin": 0}, "do not overlap"),
    ):
        with pytest.raises(im.InputError, match=words):
            im.compare_dose(*inputs, **options)
    for pair in (("a.dcm", cube), (cube, "a.dcm"), ("a.dcm", im.Image(cube, spacing=2, origin=(30, 20, 10)))):
        assert im.compare_dose(*pair).conventions["resampled"] is None


def test_what_does_not_overlap_is_left_out_and_counted():
    result = im.compare_dose(np.full(11, 2.0), np.full(12, 2.5), spacing=1, prediction_spacing=0.5)
    assert (result["rmse"], result.conventions["not_overlapping"], result.conventions["samples"]) == (
        0.5,
        5,
        6,
    )


@pytest.mark.parametrize("suffix", [".npz", ".nii.gz", ".nrrd", ".mha"])
@pytest.mark.parametrize("orientation", ["decubitus", "oblique"])
def test_a_gamma_map_is_saved_with_its_geometry(here, suffix, orientation):
    write_field("a.dcm", SIDES[orientation], (0, -3, -6), 5, (1, 2))
    result = im.gamma("a.dcm", "a.dcm", prediction_factor=1.02)
    result.save(f"map{suffix}")
    assert im.max_error(result.map, f"map{suffix}") == 0
    corner = pytest.approx(im.load("a.dcm").geometry.position_of((2, 4, 3)), abs=1e-5)
    assert im.load(f"map{suffix}").geometry.position_of((2, 4, 3)) == corner
    if suffix != ".npz":
        assert (
            SimpleITK.ReadImage(f"map{suffix}").TransformIndexToPhysicalPoint(
                (2, 4, 3) if "nii" in suffix else (3, 4, 2)
            )
            == corner
        )


@pytest.mark.parametrize("name", ["a.mha", "packed.mha", "a.nrrd", "packed.nrrd", "a.dcm"])
def test_cut_files_are_refused(here, rng, name):
    values = rng.random((8, 8, 8))
    if name.endswith("dcm"):
        write_dose(name, values, range(8))
    else:
        SimpleITK.WriteImage(SimpleITK.GetImageFromArray(values), name, useCompression="packed" in name)
    Path(name).write_bytes(Path(name).read_bytes()[:-200])
    with pytest.raises(im.InputError, match="truncated"):
        im.load(name)
