"""Portal images as doses: each with its own rescale, in the gantry's x and y at the isocentre."""

from pathlib import Path

import numpy as np
import pytest
import SimpleITK
from numpy.testing import assert_allclose

import imgmetrics as im
from tests.dose.files import write_dose
from tests.helpers import codes, command
from tests.loaders.scans import write_scan

pytestmark = pytest.mark.usefixtures("here")


def ramp(x, y):
    """Linear along each axis, so that interpolation is exact, and unlike any of its mirror images."""
    return 40 + x / 2 + y / 4 + x * y / 128


def field(x, y):
    return (1 + x / 200 + y / 400) / (1 + np.exp((abs(x - 3) - 20) / 2)) / (1 + np.exp((abs(y + 2) - 14) / 2))


def centred(count, step):
    return step * (np.arange(count) - (count - 1) / 2)


def write_portal(path, doses, slope=2**-9, intercept=0, **changes):
    tags = {
        "Modality": "RTIMAGE",
        "ImagePlanePixelSpacing": [1, 1],
        "RTImageSID": 1000,
        "RadiationMachineSAD": 1000,
        "RTImagePlane": "NORMAL",
        "RescaleSlope": slope,
        "RescaleIntercept": intercept,
        "RescaleType": "CU",
    }
    return write_scan(path, np.round((doses - intercept) / slope).astype(np.uint16), **tags | changes)


@pytest.fixture
def predicted():
    return write_portal("predicted.dcm", ramp(centred(61, 1), -centred(51, 1)[:, None]))


def assert_same(reference, prediction, **options):
    result = im.compare_dose(reference, prediction, metrics=["max_error", "gamma_pass_rate"], **options)
    assert (result["max_error"], result["gamma_pass_rate"]) == pytest.approx((0, 100), abs=1e-9)
    return result


def write_pair():
    x, y = centred(120, 0.784 / 1.5), -centred(90, 0.784 / 1.5)[:, None]
    measured = 1.025 * field(x - 1.2, y + 0.7)
    write_portal("m.dcm", measured, 2e-5, -0.05, ImagePlanePixelSpacing=[0.784] * 2, RTImageSID=1500)
    write_portal("p.dcm", field(centred(81, 1), -centred(71, 1)[:, None]), 5e-5)


def test_images_at_two_distances_agree_with_pymedphys():
    """The values are those of pymedphys 0.41.0 for the rescaled arrays, with interp_fraction=100."""
    write_pair()
    found = im.gamma("m.dcm", "p.dcm", dose_percent=2, distance_mm=1)
    assert found.evaluated == 6192
    assert found.pass_rate == pytest.approx(62.7584, abs=1e-4)
    assert found.mean == pytest.approx(0.87003, abs=0.001)


@pytest.mark.parametrize("seed", range(24))
def test_every_pixel_lies_where_its_tags_say(seed, predicted):
    rng = np.random.default_rng(seed)
    shape, steps, scale = rng.integers(5, 9, 2), rng.integers(1, 3, 2), rng.choice([1, 1.25, 1.5, 2])
    # A point is x + iy, so a quarter turn anticlockwise, as the source sees it, is a factor of i.
    across = 1j ** rng.integers(4)
    down, quarters = across * rng.choice([1j, -1j]), int(rng.integers(4))
    first, panel = (complex(*rng.integers(-2, 3, 2)) + 0.5j for _ in range(2))
    first -= steps[0] * down + steps[1] * across
    rows, columns = np.indices(shape)
    places = panel + 1j**quarters * (first + rows * steps[0] * down + columns * steps[1] * across)
    write_portal(
        "measured.dcm",
        ramp(places.real, places.imag),
        *rng.choice([(2**-10, 20), (-(2**-9), 70)]),
        ImagePlanePixelSpacing=list(scale * steps),
        RadiationMachineSAD=800,
        RTImageSID=800 * scale,
        RTImagePosition=[scale * first.real, scale * first.imag],
        RTImageOrientation=np.round([across.real, across.imag, 0, down.real, down.imag, 0]).tolist(),
        XRayImageReceptorAngle=90 * quarters,
        XRayImageReceptorTranslation=[scale * panel.real, scale * panel.imag, 800 - 800 * scale],
    )
    assert_same("measured.dcm", predicted)
    z, _, x = np.meshgrid(*[centred(61, 1)] * 3, indexing="ij")
    volume = im.Image(ramp(x, z), spacing=1, origin=-30)
    placed = assert_same("measured.dcm", volume, plane="coronal", at=(0, 0, 0))
    assert "plane-flipped" not in codes(placed)
    x, y = centred(31, 2), centred(26, 2)
    assert_same("measured.dcm", im.Image(ramp(x, y[:, None]), coordinates=[y, x]))


def test_an_image_without_a_position_is_centred_on_its_panel(predicted):
    doses = ramp(4 + centred(20, 2), -2 - centred(11, 1)[:, None])
    tags = {"RTImagePosition": None, "XRayImageReceptorTranslation": [6, -3, -500]}
    write_portal("measured.dcm", doses, ImagePlanePixelSpacing=[1.5, 3], RTImageSID=1500, **tags)
    assert_same("measured.dcm", predicted)
    assert command("dose", "measured.dcm", predicted, "--min-pass-rate", "100").exit_code == 0
    assert im.load("measured.dcm").geometry == im.Geometry((1.5, 3), None)
    assert_same("measured.dcm", predicted, spacing=(1, 2))
    with pytest.raises(im.InputError, match="would be ignored"):
        im.gamma("measured.dcm", predicted, spacing=(1.5, 3))


@pytest.mark.parametrize("y", [[-8, -4, 0, 4], [4, 0, -4, -8]])
def test_against_a_table_with_positions(y, predicted):
    x = np.array([-6, -2, 2, 6, 10])
    rows = [f"{at}," + ",".join(map(str, ramp(x, at))) for at in y]
    Path("plane.csv").write_text("\n".join([",-6,-2,2,6,10", *rows]))
    assert_same("plane.csv", predicted)
    assert im.compare_dose(predicted, "plane.csv")["max_error"] < 1e-9
    listed = [f"{at},{y[index % 4]},{ramp(at, y[index % 4])}" for index, at in enumerate(x)]
    Path("diodes.csv").write_text("\n".join(["x,y,dose", *listed]))
    assert_same("diodes.csv", predicted)


def test_a_matrix_runs_as_the_image_does(predicted):
    pixels = im.load(predicted).pixels
    np.savetxt("whole.csv", pixels, delimiter=",")
    np.savetxt("cut.csv", pixels[5:30, 10:40], delimiter=",")
    assert_same("whole.csv", predicted)
    assert "origin-assumed" not in codes(assert_same(predicted, "whole.csv", spacing=1))
    assert_same("cut.csv", predicted, spacing=1, reference_origin=(20, -20))
    assert_same(
        "cut.csv", predicted, spacing=1, reference_origin=(20, -20), prediction_range=80, data_range=80
    )
    assert_same(im.Image(pixels[5:30, 10:40], spacing=1), predicted, reference_origin=(20, -20))
    with pytest.raises(im.InputError, match=r"reference_origin.*align"):
        im.gamma("cut.csv", predicted, spacing=1)


def test_a_matrix_is_aligned_from_the_centre_of_the_image():
    write_pair()
    found = im.gamma(im.load("p.dcm").pixels[12:-8, 5:-11], "p.dcm", spacing=1, align=True)
    assert found.shift_mm == pytest.approx((-2, -3), abs=0.02)


def test_the_patient_and_the_beam_are_not_taken_for_one_space(predicted):
    x, z = centred(41, 2), centred(31, 2)
    volume = np.broadcast_to(ramp(x, z[:, None, None]), (31, 3, 41))
    plan = write_dose("plan.dcm", volume, range(0, 62, 2), (-40, -2, -30))
    in_grays = write_portal("grays.dcm", im.load(predicted).pixels, RescaleType="GY")
    for pair in (in_grays, plan), (plan, in_grays):
        with pytest.raises(im.InputError, match=r"(Pass its|place it with) plane"):
            im.gamma(*pair)
    assert im.compare_dose(in_grays, plan, plane="coronal", at=(0, 0, 0))["max_error"] < 1e-3


def test_images_add_up_at_the_isocentre(predicted):
    doses = ramp(centred(11, 2), -centred(9, 2)[:, None])
    small = write_portal("small.dcm", doses, ImagePlanePixelSpacing=[3, 3], RTImageSID=1500)
    total = im.sum_doses([small, predicted])
    assert_allclose(total.pixels, 2 * doses, rtol=1e-12)
    assert_same(total, predicted, prediction_factor=2)


@pytest.mark.parametrize(
    ("tags", "words"),
    [
        ({"RTImageSID": None}, "no RTImageSID, which is never guessed"),
        ({"RTImageSID": 0}, "RTImageSID of .* not a positive number"),
        ({"RadiationMachineSAD": None}, "no RadiationMachineSAD"),
        ({"ImagePlanePixelSpacing": None, "PixelSpacing": [1, 1]}, "no ImagePlanePixelSpacing"),
        ({"RTImagePosition": [1]}, "not 2 numbers"),
        ({"RTImagePosition": [-4, -3.5]}, "a sign seems to be wrong"),
        ({"XRayImageReceptorTranslation": [0, 0, -500]}, "1000 mm .* but 1500 mm"),
        ({"RTImagePlane": "NON_NORMAL"}, "not normal to the beam"),
        ({"RTImageOrientation": [0.8, 0, 0.6, 0, -1, 0]}, "not normal to the beam"),
        ({"RTImageOrientation": [1, 0, 0, 1, 0, 0]}, "along the gantry's axes"),
        ({"XRayImageReceptorAngle": 2}, "along the gantry's axes"),
        ({"PixelIntensityRelationship": "LOG", "PixelIntensityRelationshipSign": 1}, "not LIN"),
        ({"PixelIntensityRelationship": "LIN", "PixelIntensityRelationshipSign": -1}, "fall as the dose"),
        ({"PhotometricInterpretation": "MONOCHROME1", "slope": 1}, "MONOCHROME1"),
    ],
)
def test_what_cannot_be_honoured_is_refused_as_a_dose_but_not_as_a_picture(tags, words, predicted):
    odd = write_portal("odd.dcm", np.arange(72.0).reshape(8, 9), **tags)
    for pair in (odd, predicted), (predicted, odd):
        with pytest.raises(im.InputError, match=words):
            im.gamma(*pair)
    assert im.mae(odd, odd) == 0


def test_a_rescale_turns_falling_numbers_into_doses(predicted):
    tags = {"PhotometricInterpretation": "MONOCHROME1", "PixelIntensityRelationshipSign": -1}
    assert_same(write_portal("falling.dcm", im.load(predicted).pixels, -(2**-9), 100, **tags), predicted)


def test_frames_are_refused_until_one_is_chosen(predicted):
    pixels = im.load(predicted).pixels
    cine = write_portal("cine.dcm", np.stack([pixels / 2, pixels]))
    with pytest.raises(im.InputError, match="integrated image"):
        im.gamma(cine, predicted)
    assert_same(im.load(cine).select(0, 1), predicted)


def test_a_negative_is_refused_unless_its_tags_say_that_it_is_none():
    negative = 6.5 - field(centred(81, 1), centred(71, 1)[:, None])
    with pytest.raises(im.InputError, match="darker than all its edges"):
        im.gamma(*[write_portal("a.dcm", negative)] * 2)
    assert_same(*[write_portal("b.dcm", negative, PixelIntensityRelationshipSign=1)] * 2)


def test_a_map_whose_y_falls_is_saved_in_its_place(predicted):
    im.gamma(predicted, predicted).save("gamma.nrrd")
    saved = SimpleITK.ReadImage("gamma.nrrd")
    assert [saved.TransformIndexToPhysicalPoint(at) for at in [(0, 0, 0), (60, 50, 0)]] == [
        (-30, 25, 0),
        (30, -25, 0),
    ]


def test_half_of_a_delivery_is_not_taken_for_one_of_two_fractions(predicted):
    half = write_portal("half.dcm", im.load(predicted).pixels / 2)
    (finding,) = im.gamma(half, predicted, max_gamma=2).findings
    assert ("monitor units" in finding.message, finding.options) == (True, [])


@pytest.mark.parametrize("order", [1, -1])
def test_the_assumed_place_of_a_simulated_slab_is_named(predicted, order):
    header = "TOPAS Version: 4.0", "X in 4 bins of 1 cm", "Y in 4 bins of 1 cm", "Z in 1 bin of 1 cm"
    lines = [f"# {line}" for line in (*header, "DoseToMedium ( Gy ) : Sum")]
    lines += [f"{x}, {y}, 0, {ramp(10 * x - 15, 10 * y - 15)}" for x, y in np.ndindex(4, 4)]
    Path("slab.csv").write_text("\n".join([*lines, ""]))
    assert "origin-assumed" in codes(im.gamma(*(predicted, "slab.csv")[::order], relative="max"))
