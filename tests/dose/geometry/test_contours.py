"""Volumes and DVHs of contours, against shapes whose values are known exactly."""

import math

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

import imgmetrics as im
from tests.dose.files import square, write_structures
from tests.helpers import codes

AXIS = np.arange(-30, 31, 2.5)
RAMP = im.Image(40 + 0.5 * AXIS[:, None, None] + 0 * AXIS[:, None] + 0 * AXIS, spacing=2.5, origin=-30)
"""Rises by 0.5 Gy/mm along z."""


def dvh_of(polygons, others=(), **options):
    path = write_structures("s.dcm", {"Other": list(others), "Organ": polygons}, **options)
    return im.dvh(RAMP, im.load_structures(path)["Organ"])


@pytest.mark.parametrize(
    ("planes", "volume"),
    [
        ([*range(-20, -7, 3), *range(-5, 6), *range(8, 21, 3)], 17.2),
        (np.round(np.arange(33) * 1.25 - 20, 1), 16.5),
        ([*range(-10, 11, 2), 4], 8.8),
    ],
    ids=["uneven", "rounded", "repeated"],
)
def test_odd_planes_give_the_true_volume(here, planes, volume):
    histogram = dvh_of([square(-10, 10, z) for z in planes])
    assert (histogram.volume_cc, histogram.metric("mean")) == pytest.approx((volume, 40), rel=1e-3)
    assert histogram.findings == []


@pytest.mark.parametrize("angles", [(3, 0), (30, 20), (90, 0)])
def test_tilted_contours_give_the_true_volume_and_doses(here, angles):
    turn = Rotation.from_euler("xy", angles, degrees=True)
    histogram = dvh_of([turn.apply(square(-10, 10, z)) + np.array([0, 0, 4]) for z in range(-9, 10, 2)])
    highest = 42 + 0.5 * 10 * np.abs(turn.as_matrix()[2]).sum()
    figures = histogram.volume_cc, histogram.metric("mean"), histogram.metric("max")
    assert figures == pytest.approx((8, 42, highest), rel=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_a_box_in_a_ramp_has_a_straight_dvh_wherever_it_lies(here, seed):
    low, side, start = np.random.default_rng(seed).uniform(1, 9, 3).round(2)
    histogram = dvh_of([square(low, low + side, start + z) for z in (0, 2, 4)])
    for share in (0, 1, 5, 50, 95, 100):
        expected = 40 + 0.5 * (start + 5 - 6 * share / 100)
        assert histogram.metric(f"D{share}%") == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize(("kind", "area"), [("CLOSED_PLANAR", 175), ("CLOSEDPLANAR_XOR", 150)])
def test_overlapping_contours_unite_unless_they_say_otherwise(here, kind, area):
    polygons = [square(low, low + 10, z) for low in (0, 5) for z in (0, 2)]
    assert dvh_of(polygons, kind=kind).volume_cc == pytest.approx(area * 4 / 1000)


def test_an_island_within_a_hole(here):
    polygons = [square(-half, half, z) for half in (2, 10, 6) for z in (0, 2)]
    assert dvh_of(polygons).volume_cc == pytest.approx((400 - 144 + 16) * 4 / 1000)


@pytest.mark.parametrize(
    ("planes", "others", "height", "found"),
    [
        ((0, 2, 8, 10), (), 12, []),
        ((0, 2, 8, 10), (4,), 8, ["structure-has-gaps"]),
        ((0, 2, 4, 6, 8, 10), (1,), 12, []),
        ((0, 2, 20, 22), (), 8, ["structure-has-gaps"]),
    ],
)
def test_which_gaps_stay_empty(here, planes, others, height, found):
    histogram = dvh_of([square(0, 10, z) for z in planes], [square(0, 5, z) for z in others])
    assert (histogram.volume_cc, codes(histogram)) == (pytest.approx(height / 10), found)


def test_one_odd_structure_does_not_stop_the_others(here):
    fan = [Rotation.from_euler("x", angle, degrees=True).apply(square(5, 15, 0)) for angle in (0, 20, 40)]
    path = write_structures("s.dcm", {"Fan": fan, "Box": [square(0, 10, z) for z in (0, 2)]})
    result = im.compare_dose(RAMP, RAMP, structures=path)
    assert result.structures["Box"].reference["mean"] == pytest.approx(40.5, abs=1e-3)
    assert math.isnan(result.structures["Fan"].reference["mean"])
    assert "contours-not-parallel" in codes(result)


def test_slicers_layers_load_under_their_names(here):
    layers = np.zeros((6, 6, 6, 2), np.uint8)
    layers[1:5, 1:5, 1:5, 0], layers[0, :, :, 0], layers[2:4, 2:4, 2:4, 1] = 1, 2, 1
    volume = sitk.GetImageFromArray(layers, isVector=True)
    volume.SetSpacing((2.5,) * 3)
    for index, fields in enumerate([("PTV", "0", "1"), ("Skin", "0", "2"), ("GTV", "1", "1")]):
        for field, value in zip(("Name", "Layer", "LabelValue"), fields, strict=True):
            volume.SetMetaData(f"Segment{index}_{field}", value)
    sitk.WriteImage(volume, "s.seg.nrrd")
    found = {name: im.dvh(RAMP, each).volume_cc for name, each in im.load_structures("s.seg.nrrd").items()}
    assert found == pytest.approx({"PTV": 1, "Skin": 36 / 64, "GTV": 8 / 64}, rel=1e-6)


def test_each_dose_is_read_on_its_own_grid(here):
    fine = np.full((9, 9, 9), 10.0)
    fine[3, 3, 3] = 30
    pair = im.Image(fine[::2, ::2, ::2], spacing=4, origin=0), im.Image(fine, spacing=2, origin=0)
    organ = im.load_structures(write_structures("s.dcm", {"Organ": [square(1, 15, z) for z in (4, 6, 8)]}))
    scores = im.compare_dose(*pair, structures=organ).structures["Organ"]
    assert (scores.reference["max"], scores.prediction["max"]) == (10, 30)
    assert scores.prediction["mean"] == im.dvh(pair[1], organ["Organ"]).metric("mean")


def test_a_cropped_prediction_leaves_the_references_goal_alone(public):
    dose = im.load(public / "dicompyler/rtdose.dcm")
    crop = im.Image(dose.pixels[:, :50], spacing=dose.geometry.spacing, origin=dose.geometry.origin)
    result = im.compare_dose(
        dose,
        crop,
        structures=public / "dicompyler/rtss.dcm",
        structure_names="heart",
        goals="Heart: mean <= 4",
        max_gamma=1.1,
    )
    assert list(result.structures) == ["Heart"]
    assert result.record["limits"][0].reference_value == pytest.approx(0.648, abs=0.005)
    assert result.structures["Heart"].difference["mean"] == pytest.approx(0, abs=0.005)
    assert "structure-outside-grid" in codes(result)


def test_relative_doses_and_equivalent_uniform_doses():
    doses = np.arange(1.0, 21).reshape(2, 2, 5)
    histogram = im.dvh(doses, doses > 0, spacing=10, prescription=16)
    expected = {
        "D95%[%]": 100 * 2 / 16,
        "mean[%]": 100 * 10.5 / 16,
        "gEUD(1)": 10.5,
        "gEUD(4)": np.mean(doses**4) ** (1 / 4),
        "gEUD(-10)": np.mean(doses**-10) ** (-1 / 10),
        "gEUD(500)": 20 * 20 ** (-1 / 500),
        "GI": 13 / 5,
    }
    assert {name: histogram.metric(name) for name in expected} == pytest.approx(expected)


def test_the_gradient_index_of_a_gaussian(here):
    axis = np.arange(-30.0, 31)
    dose = np.exp(-(axis[:, None, None] ** 2 + axis[:, None] ** 2 + axis**2) / 200)
    target = im.load_structures(write_structures("s.dcm", {"PTV": [square(-2, 2, z) for z in (-1, 1)]}))
    histogram = im.dvh(dose, target["PTV"], spacing=1, origin=-30, prescription=0.5)
    assert histogram.metric("GI") == pytest.approx(2**1.5, rel=0.005)  # radii of √(ln 4) and √(ln 2)
