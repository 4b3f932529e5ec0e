"""Sun Nuclear's text exports of diode arrays, and the .snc plan."""

import gzip

import numpy as np
import pytest

import imgmetrics as im
from tests.dose.diode_arrays import ARCCHECK, DOSES, LATTICE, MAPCHECK, PLAN, STAGGERED, X, Y, export
from tests.dose.files import write_dose
from tests.helpers import message


def load(text):
    return im.load(text.encode())


def doses_by_position(image):
    return dict(zip(image.geometry.points, image.pixels.tolist(), strict=True))


def test_the_public_arccheck_has_the_pass_rates_of_pymedphys(public):
    measured, planned = (
        im.load(gzip.decompress(next((public / "sun_nuclear").glob(pattern)).read_bytes()))
        for pattern in ("*.txt.gz", "*.snc.gz")
    )
    assert (measured.shape, measured.dose_tags.unit, planned.dose_tags.unit) == ((21, 66), "CGY", "CGY")
    assert measured.pixels.max() == pytest.approx(50.182, abs=5e-4)
    for percent, mm, rate in (3, 2, 99.38), (2, 2, 98.04), (1, 1, 84.33):
        found = im.gamma(measured, planned, dose_percent=percent, distance_mm=mm)
        assert (np.isfinite(found.map).sum(), round(found.pass_rate, 2)) == (970, rate)


@pytest.mark.parametrize("separator", ["\t", ",", ";"])
def test_diodes_that_fill_a_lattice_are_a_plane(separator):
    found = load(export().replace("\t", separator))
    expected = im.Image(DOSES[::2, ::2], coordinates=[[10, 0, -10], [-15, -5, 5, 15]])
    assert (found.pixels.tolist(), found.geometry) == (expected.pixels.tolist(), expected.geometry)


@pytest.mark.parametrize("header", [ARCCHECK, MAPCHECK, MAPCHECK.replace("MapCHECK 3", "SRS MapCHECK")])
@pytest.mark.parametrize("seed", range(3))
def test_staggered_diodes_keep_their_positions_and_a_dose_of_zero(header, seed):
    doses = np.random.default_rng(seed).integers(0, 4, X.shape) / 4
    found = load(export(header, STAGGERED, doses))
    assert doses_by_position(found) == {
        (X[at], Y[at]): doses[at] for at in np.ndindex(X.shape) if STAGGERED[at]
    }
    assert found.dose_tags.unit == "CGY"


def test_staggered_diodes_lie_on_their_plan():
    rows = [["*Y\\X", *X[0]], *([y, *row] for y, row in zip(Y[:, 0], DOSES / 100, strict=True))]
    plan = PLAN.partition("*Y")[0].replace("cGy", "Gy") + "\n".join("\t".join(map(str, row)) for row in rows)
    assert im.compare_dose(load(export(MAPCHECK, STAGGERED)), load(plan))["max_error"] < 1e-12


def test_a_diode_that_is_flagged_as_interpolated_is_left_out():
    flags = 196 + LATTICE
    flags[0, 0] = 196
    found = doses_by_position(load(export(flags=flags)))
    assert (len(found), (-15, 10) in found) == (11, False)


def test_a_diode_with_an_unknown_flag_is_refused():
    flags = 68 + LATTICE
    flags[0, 0] = 71
    with pytest.raises(im.InputError, match="Data Flags"):
        load(export(flags=flags))


@pytest.mark.parametrize(
    "header",
    [
        ARCCHECK.replace("6 MV", "None"),
        ARCCHECK.replace("Count:\t0.5", "Count:\t0"),
        MAPCHECK.replace("Absolute Dose:\t1", "Absolute Dose:\t0"),
    ],
)
def test_a_measurement_without_a_dose_calibration_is_relative(header):
    found = load(export(header))
    assert (found.dose_tags.unit, found.pixels.tolist()) == ("RELATIVE", (2 * DOSES[::2, ::2]).tolist())


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("Error:\t0", "Error:\t1", "overrange"),
        ("Error:\t0", "Error:\tZebedee", "no number for"),
        ("array.cal", "None", "array calibration"),
        ("Orientation:\t0", "Orientation:\t1", "Orientation"),
        ("0.0\tmm", "-2.5\tmm", "Shift X"),
        ("0.0\tdeg", "90\tdeg", "Rotation Z"),
        ("CAX X:\t4", "CAX X:\t5", "central axis"),
        ("Rows:\t5", "Rows:\t6", "rows and columns"),
        ("Dose per Count:\t0.5\n", "", "Dose per Count"),
        ("Dose Counts", "Other Counts", 'no block "Dose Counts"'),
        ("Calibration Factors", "Offset", 'no block "Calibration Factors"'),
        ("Dose Interpolated", "Dose Counts", "same title"),
        ("\t87.5\t0.0", "\t\t0.0", "has no number"),
        ("0.5\t4\t68", "0.6\t4\t68", "differ in their positions"),
    ],
)
def test_a_measurement_that_cannot_be_honoured_is_refused(old, new, cause):
    with pytest.raises(im.InputError, match=cause) as raised:
        load(export().replace(old, new))
    assert not any(word in str(raised.value).lower() for word in ("zebedee", "7654321", "delete"))


def test_a_cut_measurement_is_refused_or_has_all_its_doses():
    text, refused = export(), 0
    for end in range(100, len(text), 7):
        try:
            assert load(text[:end]).pixels.tolist() == DOSES[::2, ::2].tolist()
        except im.InputError:
            refused += 1
    assert refused > 0.9 * len(text[100::7])


@pytest.mark.parametrize(("dose", "length", "mm"), [("cGy", "mm", 1), ("Gy", "cm", 10)])
def test_a_plan_has_its_units(dose, length, mm):
    found = load(PLAN.replace("cGy", dose).replace("mm", length))
    expected = im.Image(found.pixels, coordinates=[[mm, 0, -mm], [-mm, 0, mm]])
    assert (found.geometry, found.dose_tags.unit) == (expected.geometry, dose.upper())
    assert found.pixels.tolist() == [[5.5, 6, 7], [8, 9.5, 4], [3, 2, 1.5]]


@pytest.mark.parametrize(("declared", "written"), [("-1", "-1.000"), ("None", "None")])
def test_a_hole_in_a_plan_is_no_dose_and_is_never_a_position(declared, written):
    found = load(PLAN.replace("None", declared).replace("9.5", written))
    np.testing.assert_array_equal(found.pixels, [[5.5, 6, 7], [8, np.nan, 4], [3, 2, 1.5]])
    assert found.geometry == load(PLAN).geometry


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("cGy", "Sv", "not known"),
        ("cGy", "Zebedee", "unit"),
        ("mm", "Zebedee", "unit"),
        ("mm", "None", "unit"),
        ("*Coordinate Units:\tmm\n", "", "lacks its units"),
        ("Quantity:\t0", "Quantity:\t2", "Dose Scalar Quantity"),
        ("\t2\t1.5\n", "", "Line 9"),
    ],
)
def test_a_plan_that_cannot_be_honoured_is_refused(old, new, cause):
    with pytest.raises(im.InputError, match=cause) as raised:
        load(PLAN.replace(old, new))
    assert "zebedee" not in str(raised.value).lower()


@pytest.mark.parametrize(
    "measured", [export(MAPCHECK, STAGGERED), export(MAPCHECK)], ids=["scattered", "lattice"]
)
def test_an_array_is_placed_in_a_volume_with_its_y_to_the_head(here, measured):
    along = np.arange(-20.0, 21, 2)
    z, y, x = np.meshgrid(along, along, along, indexing="ij")
    plan = write_dose(
        "plan.dcm", (100 + x + z / 4 + y) / 100, (along + 20).tolist(), (-10, -70, 10), spacing=(2, 2)
    )
    options = {"at": (10, -50, 30), "gamma": "0.1%/0.1mm"}
    for relative in (None, "centre"):
        found = im.compare_dose(measured.encode(), plan, plane="coronal", relative=relative, **options)
        assert found["max_error"] < 0.05  # the RTDOSE has steps of 0.1 cGy
    mirrored = im.compare_dose(measured.encode(), plan, plane="RI", **options)
    assert 'plane="LI"' in message(mirrored, "plane-flipped")


@pytest.mark.parametrize("diodes", [LATTICE, STAGGERED], ids=["lattice", "scattered"])
def test_a_matrix_runs_from_the_top_as_the_export_does(diodes):
    y, x = np.mgrid[14:-15:-2, -20:21:2]
    bump = lambda x, y: 100 + x + y / 4 + 50 * np.exp(-(x**2 + y**2) / 200)  # noqa: E731
    measured, matrix = export(MAPCHECK, diodes, bump(X, Y)).encode(), bump(x, y)
    options = {"prediction_spacing": 2, "gamma": "0.5%/0.2mm"}
    for plane, place in [
        (matrix, {"prediction_origin": (14, -20)}),
        (matrix[::-1], {"prediction_origin": (-14, -20)}),
        (matrix, {"align": True}),
    ]:
        assert im.compare_dose(measured, plane, **place, **options)["gamma_pass_rate"] == 100
    mirrored = im.compare_dose(measured, matrix[::-1], prediction_origin=(14, -20), **options)
    assert mirrored["gamma_pass_rate"] < 50
    assert "prediction_origin" in message(im.compare_dose(measured, matrix, **options), "origin-assumed")


def test_an_instruments_own_positions_are_not_taken_for_the_patients(here):
    plane = write_dose("plane.dcm", np.ones((1, 20, 20)), [0], (-19, 0, 19), (1, 0, 0, 0, 0, -1))
    for measured in export(MAPCHECK), PLAN:
        with pytest.raises(im.InputError, match="Pass its plane"):
            im.gamma(measured.encode(), plane)
        with pytest.raises(im.InputError, match="instrument's file first"):
            im.gamma(plane, measured.encode())
    for placing in {}, {"plane": "coronal", "at": (0, 0, 0)}:
        with pytest.raises(im.InputError, match=r"cylinder.*\.snc"):
            im.gamma(export().encode(), plane, **placing)


@pytest.mark.parametrize("name", ["reference_key", "key"])
def test_a_key_for_a_file_that_has_none_is_refused(name):
    with pytest.raises(im.InputError, match=r"has (no )?keys"):
        im.gamma(export().encode(), export().encode(), **{name: "Raw Counts"})


def plan_of(doses):
    rows = [["*Y\\X", *X[0]], *([y, *row] for y, row in zip(Y[:, 0], doses, strict=False))]
    return (PLAN.partition("*Y")[0] + "".join("\t".join(map(str, row)) + "\n" for row in rows)).encode()


def test_diodes_over_holes_in_the_plan_are_counted_and_named():
    measured, plan = export().encode(), plan_of(np.where(X == -15, None, DOSES))
    with pytest.raises(im.InputError, match="Gamma still counts"):
        im.compare_dose(measured, plan)
    found = im.gamma(measured, plan, nan="omit")
    assert (found.evaluated, found.passed) == (12, 9)
    assert "no dose at 3 analysed points" in message(found, "partial-overlap")
    masked = im.gamma(measured, plan, nan="omit", mask=X[::2, ::2] != -15)
    assert (masked.evaluated, masked.passed, masked.findings) == (9, 9, [])


def test_a_plan_that_has_lost_its_last_rows_does_not_pass():
    plans = plan_of(DOSES), plan_of(DOSES[:-1])
    assert [im.compare_dose(export().encode(), each, protocol="tg218").verdict for each in plans] == [
        "pass",
        "fail",
    ]


def test_a_shift_names_the_axes_of_the_array():
    doses = 100 - (X / 4) ** 2 - (Y / 3) ** 2
    found = im.gamma(export(doses=doses).encode(), plan_of(doses), align=True)
    assert "0 mm along y, 0 mm along x" in message(found, "aligned")
