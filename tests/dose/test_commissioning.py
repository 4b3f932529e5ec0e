"""A water tank's scans against a dose volume. The oracle is a beam that is known at every point."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import imgmetrics as im
from tests.dose.files import write_dose
from tests.dose.tanks import (
    ACROSS,
    DOWN,
    beam,
    mcc_scan,
    rows_along,
    simulated,
    usual_scans,
    w2cad_scan,
    write_mcc,
    write_w2cad,
)
from tests.helpers import codes, command

ENTRY = (10, -150, 20)
TIGHT = {"gamma": "1%/0.5mm", "min_pass_rate": 100}


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    """An RTDOSE of a supine phantom under a gantry at 0°, with 9.5 mm of air above the water."""
    across, depth = np.arange(-75.0, 76, 1.5), np.arange(-9.5, 160)
    z, y, x = np.meshgrid(across, depth, across, indexing="ij", sparse=True)
    corner = np.add(ENTRY, (-75, -9.5, -75)).tolist()
    path = tmp_path_factory.mktemp("tank") / "plan.dcm"
    return write_dose(path, beam(x, z, y), (across + 75).tolist(), corner, spacing=(1, 1.5))


def assert_all_agree(result, count):
    assert (result.verdict, len(result.scans)) == ("pass", count)
    for scan in result.scans.values():
        assert scan.prediction == pytest.approx(scan.reference, abs=0.005 * scan.reference.max())
    assert [finding.code for finding in result.findings if finding.severity != "note"] == []


def test_each_scan_is_placed_by_its_header(here, plan):
    result = im.compare_scans(write_mcc("a.mcc", usual_scans()), plan, entry=ENTRY, **TIGHT)
    assert_all_agree(result, 4)
    assert [scan.description for scan in result.scans.values()] == [
        "pdd",
        "crossplane profile at 50 mm",
        "inplane profile at 100 mm",
        "inplane profile at 20 mm, 25 mm off axis",
    ]
    assert result.scans["1"].positions == pytest.approx(DOWN)


def test_the_directions_that_a_tank_declares_are_honoured(here, plan):
    header = {"INPLANE_AXIS_DIR": "GUN_TARGET", "CROSSPLANE_AXIS_DIR": "RIGHT_LEFT", "SCAN_DEPTH": 50}
    scans = [
        mcc_scan("CROSSPLANE_PROFILE", ACROSS, beam(-ACROSS, -10, 50), SCAN_OFFAXIS_INPLANE=10, **header),
        mcc_scan("INPLANE_PROFILE", ACROSS, beam(0, -ACROSS, 50), **header),
        mcc_scan("PDD", -DOWN, beam(0, 0, DOWN), DEPTH_AXIS_DIR="DOWN_UP"),
    ]
    assert_all_agree(im.compare_scans(write_mcc("a.mcc", scans), plan, entry=ENTRY, **TIGHT), 3)


def test_w2cad_scans_are_placed_by_their_points(here, plan):
    lines = (0, 0, DOWN), (ACROSS, 0, 50), (10, ACROSS[::-1], 100), (ACROSS, -ACROSS, 50)
    path = write_w2cad("a.asc", [w2cad_scan(rows_along(*line), "%FLSZ 080*080") for line in lines])
    result = im.compare_scans(path, plan, entry=ENTRY, relative="max", gamma="1%/0.5mm", min_pass_rate=100)
    assert result.verdict == "pass"
    assert result.scans["4"].description == "diagonal profile at 50 mm"
    assert result.scans["4"].positions == pytest.approx(np.sqrt(2) * ACROSS)


@pytest.mark.parametrize(
    ("axes", "step"),
    [("ZYX", 1), ("YZX", 1), ("XZY", -1)],  # at gantry 270°, crossplane runs along -y
)
def test_the_beam_runs_inwards_from_the_face_that_it_enters(here, axes, step):
    dose, coordinates = simulated()
    volume = im.Image(dose[:, :, ::step], axes=axes, coordinates=coordinates)
    assert_all_agree(im.compare_scans(write_mcc("a.mcc", usual_scans()), volume, entry=(0, 0, 0), **TIGHT), 4)


def test_a_mirrored_tank_fails_and_is_told_its_axes(here, plan):
    path = write_mcc("a.mcc", usual_scans(CROSSPLANE_AXIS_DIR="RIGHT_LEFT"))
    result = im.compare_scans(path, plan, entry=ENTRY, **TIGHT)
    assert (result.verdict, result.findings[0].options) == ("fail", [im.Option("beam_axes", "RSP")])
    assert_all_agree(im.compare_scans(path, plan, entry=ENTRY, beam_axes="rsp", **TIGHT), 4)


def test_a_wrong_entry_is_not_blamed_on_the_axes(here, plan):
    result = im.compare_scans(write_mcc("a.mcc", usual_scans()), plan, entry=(22, -145, 20), **TIGHT)
    assert result.verdict == "fail"
    assert "tank-turned" not in [finding.code for finding in result.findings]


def test_one_bad_scan_fails_the_file_and_each_has_a_row_and_a_plot(here, plan):
    write_mcc("SECRET.mcc", usual_scans((1, 1, 0.9, 1), COMMENT="SECRET"))
    typed = "dose", "SECRET.mcc", plan, "--entry=10,-150,20", "--min-pass-rate", 95
    run = command(*typed, "--report", "a.html", "--plot", "a.png")
    assert run.exit_code == 1
    assert "Verdict: fail\n" in run.output
    assert "Scan 3: Pass rate at 3%/2mm global" in run.output
    page, found = Path("a.html").read_text(encoding="utf-8"), command(*typed, "--json").stdout
    assert [scan["verdict"] for scan in json.loads(found)["scans"].values()] == [
        "pass",
        "pass",
        "fail",
        "pass",
    ]
    assert page.count('<img src="data:image/png') == 4
    assert im.load("a.png").shape[:2] == (800, 1500)
    assert "SECRET" not in page + found + run.output


def test_one_scan_gets_the_same_figures_from_each_function(here, plan):
    path, options = write_mcc("a.mcc", usual_scans()), {"entry": (11, -150, 20), "relative": "centre"}
    together = im.compare_scans(path, plan, gamma="1%/0.5mm", **options).scans["2"].gamma["1%/0.5mm global"]
    alone = im.gamma(path, plan, reference_key="2", dose_percent=1, distance_mm=0.5, **options)
    assert 0 < alone.pass_rate < 100
    assert np.array_equal(alone.map, together.map, equal_nan=True)


@pytest.mark.parametrize("relative", ["max", "centre"])
def test_each_scan_is_scaled_with_the_dose_along_it(here, plan, relative):
    path = write_mcc("a.mcc", usual_scans((3e-3, 7, 40, 0.2), MEAS_UNIT="A.U."))
    result = im.compare_scans(path, plan, entry=ENTRY, relative=relative, **TIGHT)
    assert_all_agree(result, 4)
    assert result.scans["1"].reference.max() == pytest.approx(100)
    profile = result.scans["2"].reference
    assert (profile.max() if relative == "max" else profile[ACROSS == 0]) == pytest.approx(100)


def test_the_advice_leads_from_a_bare_command_to_the_result(here, plan):
    write_mcc("a.mcc", usual_scans([42] * 4, MEAS_UNIT=""))
    assert "--entry" in command("dose", "a.mcc", plan).output
    told = command("dose", "a.mcc", plan, "--key", "pdd").output
    assert "--entry" in told
    assert "coronal" not in told
    told = " ".join(command("dose", "a.mcc", plan, "--entry=10,-150,20").output.split())
    assert "--relative max" in told
    assert "fraction" not in told


def test_a_table_of_depths_is_told_how_to_place_a_profile(here, plan):
    np.savetxt("pdd.csv", np.transpose([DOWN, 50 * beam(0, 0, DOWN)]), delimiter=",")
    with pytest.raises(im.InputError, match=r"rise as plane: L for \+x, P for \+y"):
        im.gamma("pdd.csv", plan)
    (finding,) = im.gamma("pdd.csv", plan, plane="P", at=ENTRY, max_gamma=2).findings
    assert finding.options == [im.Option("relative", "max")]
    assert im.gamma("pdd.csv", plan, plane="P", at=ENTRY, relative="max").maximum < 0.1


def test_scans_of_several_beams_are_chosen_by_their_words(here, plan):
    wide = mcc_scan("PDD", DOWN, beam(0, 0, DOWN), FIELD_INPLANE=200, FIELD_CROSSPLANE=100)
    path = write_mcc("a.mcc", [wide, *usual_scans()])
    with pytest.raises(im.InputError, match=r"2 beams \(100x200; 80x80\)"):
        im.compare_scans(path, plan, entry=ENTRY)
    for key, numbers in {"80x80": "2345", "80X80 inplane": "45", "5, 3": "35"}.items():
        assert list(im.compare_scans(path, plan, entry=ENTRY, key=key).scans) == list(numbers)
    with pytest.raises(im.InputError, match="No scan matches"):
        im.compare_scans(path, plan, entry=ENTRY, key="diagonal")
    with pytest.raises(im.InputError, match="No scan matches"):
        im.compare_scans(path, plan, entry=ENTRY, key=0)
    assert list(im.compare_scans(path, plan, entry=ENTRY, key="scan 2").scans) == ["2"]


@pytest.mark.parametrize("other", [{"WEDGE_ANGLE": 30}, {"FILTER": "FFF"}, {"FIELD_INPLANE": 50}])
def test_the_key_that_is_advised_chooses_the_first_beam(here, plan, other):
    path = write_mcc("a.mcc", usual_scans()[:2] + usual_scans(**other)[:2])
    with pytest.raises(im.InputError, match="2 beams") as raised:
        im.compare_scans(path, plan, entry=ENTRY)
    key = re.search(r"reference_key=.(.*)..$", str(raised.value))[1]
    assert list(im.compare_scans(path, plan, entry=ENTRY, reference_key=key).scans) == ["1", "2"]


@pytest.mark.parametrize("headers", [("%BMTY PHO", "%BMTY ELE"), ("%WDGD L", "%WDGD R")])
def test_w2cad_tells_its_beams_apart(here, plan, headers):
    path = write_w2cad("a.asc", [w2cad_scan(rows_along(0, 0, DOWN), each) for each in headers])
    with pytest.raises(im.InputError, match="2 beams"):
        im.compare_scans(path, plan, entry=ENTRY, relative="max")


@pytest.mark.parametrize(
    ("header", "direction"),
    [
        (["%AXIS Z", "%FLSZ 080*080"], (0, 0, 1)),
        (["%AXIS Y", "%FLSZ 080*040", "%DPTH 050"], (0, 1, 0)),
        (["%AXIS D", "%FLSZ 080*080", "%DPTH 050"], (0.5**0.5, 0.5**0.5, 0)),
        (["%FLSZ 080*080", "%DPTH 050"], (1, 0, 0)),
        (["%FLSZ 080*040", "%DPTH 050"], None),
        (["%AXIS X", "%FLSZ 080*080"], None),
    ],
)
def test_rows_of_position_and_dose_take_their_line_from_the_header(here, header, direction):
    path = write_w2cad("a.asc", [w2cad_scan([(0, 50), (5, 60), (10, 40)], *header)])
    assert im.load(path).scan_line.direction == (direction and pytest.approx(direction))


@pytest.mark.parametrize("sign", [1, -1])
def test_a_half_profile_is_scaled_to_its_centre(here, plan, sign):
    half = sign * ACROSS[ACROSS >= 0]
    path = write_mcc("a.mcc", [mcc_scan("CROSSPLANE_PROFILE", half, 7 * beam(half, 0, 50), SCAN_DEPTH=50)])
    result = im.compare_scans(path, plan, entry=ENTRY, relative="centre", **TIGHT)
    assert_all_agree(result, 1)
    assert result.scans["1"].reference[result.scans["1"].positions == 0] == pytest.approx([100])


def test_advice_on_the_axes_does_not_hide_another_error(here, plan):
    path = write_mcc("a.mcc", usual_scans(CROSSPLANE_AXIS_DIR="RIGHT_LEFT", MEAS_UNIT="%"))
    with pytest.raises(im.InputError, match=r"beam_axes.*is a relative dose"):
        im.compare_scans(path, plan, entry=ENTRY)


@pytest.mark.parametrize(
    "header",
    [
        {"SCAN_ANGLE": 30},
        {"GANTRY": 90},
        {"SCAN_DEPTH": ""},
        {"INPLANE_AXIS_DIR": "A_B"},
        {"SCAN_CURVETYPE": "TPR"},
        {"SCAN_DIAGONAL": "FIRST_DIAGONAL", "WEDGE_ANGLE": 30},
    ],
    ids=str,
)
def test_a_scan_whose_line_is_not_known_is_not_placed(here, plan, header):
    scan = mcc_scan("INPLANE_PROFILE", ACROSS, beam(0, ACROSS, 50), **{"SCAN_DEPTH": 50} | header)
    with pytest.raises(im.InputError, match=r"scan 1 of a.mcc does not declare a straight line"):
        im.compare_scans(write_mcc("a.mcc", [scan]), plan, entry=ENTRY)
    assert im.load("a.mcc").shape == ACROSS.shape


@pytest.mark.parametrize("typed", [("--limit", "rmse<1"), ("--save-gamma", "a.npz"), ("--plane", "L")])
def test_an_option_that_does_not_apply_is_refused(here, plan, typed):
    run = command("dose", write_mcc("a.mcc", usual_scans()), plan, "--entry=10,-150,20", *typed)
    assert (run.exit_code, f"{typed[0]} does not apply" in run.output) == (2, True)


def test_the_public_scans_declare_their_lines(public):
    scan = im.load(public / "dosepy/Measured_6X_Profile_150x150_50mm.data")
    assert (scan.shape, scan.geometry.origin, scan.geometry.spacing) == ((223,), (-111,), (1,))
    assert (scan.pixels[0], scan.dose_tags.unit) == (4.3, "RELATIVE")
    assert scan.scan_line[:4] == ("crossplane profile at 50 mm", "150x150 SSD1000", (0, 0, 50), (1, 0, 0))
    scan = im.load(public / "pymedphys/06MV_10x10.mcc", key="inplane 100")
    assert scan.scan_line[:4] == ("inplane profile at 100 mm", "100x100 6MV SSD900", (0, 0, 100), (0, 1, 0))


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("$NUMS 001", "$NUMS 002", "declares 2 scans, and has 1"),
        ("$ENOM", "", "declares 1 scans, and has 0"),
        ("%PNTS 057", "%PNTS 058", "declares 58 points, and has 57"),
        ("<+00.00 +00.00 +50.00", "<+00.00 +00.00", "a position and a dose in each row"),
        ("<+00.00 +00.00 +50.00", "<+00.00 +09.00 +50.00", "do not run along one line"),
        ("%DPTH 050", "%DPTH 100", "not at the depth that it declares"),
    ],
)
def test_a_damaged_w2cad_file_is_refused(here, old, new, words):
    path = Path(write_w2cad("a.asc", [w2cad_scan(rows_along(ACROSS, 0, 50), "%DPTH 050")]))
    assert im.load(path).pixels == pytest.approx(50 * beam(ACROSS, 0, 50), abs=0.005)
    path.write_text(path.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
    with pytest.raises(im.InputError, match=words):
        im.load(path)


def test_two_scans_along_other_lines_are_said_to_differ(here):
    path = write_mcc("a.mcc", usual_scans())
    assert "scans-differ" in codes(im.gamma(path, path, reference_key=2, prediction_key=3))
    assert "scans-differ" not in codes(im.gamma(path, path, key=2))
    other = write_mcc("b.mcc", usual_scans(FIELD_INPLANE=200))
    assert "scans-differ" in codes(im.gamma(path, other, key=2))


@pytest.mark.parametrize(("sign", "verdict"), [(-1, "pass"), (1, "fail")])
def test_two_scans_are_compared_in_the_directions_that_they_declare(here, sign, verdict):
    header = {"SCAN_DEPTH": 100, "INPLANE_AXIS_DIR": "GUN_TARGET"}
    other = write_mcc("b.mcc", [mcc_scan("INPLANE_PROFILE", ACROSS, beam(0, sign * ACROSS, 100), **header)])
    result = im.compare_dose(write_mcc("a.mcc", usual_scans()[2:3]), other, **TIGHT)
    assert (result.verdict, "scans-differ" in codes(result)) == (verdict, False)


@pytest.mark.parametrize(("spike", "is_refused"), [(1.3, False), (1.9, True)])
def test_a_normalisation_is_offered_only_for_its_own_scan(here, spike, is_refused):
    doses, coordinates = simulated()
    volume, spiked = (
        im.Image(doses, coordinates=coordinates),
        beam(ACROSS, 0, 20) * (1.035 if is_refused else 1),
    )
    spiked[30] = spike * spiked.max()
    path = write_mcc(
        "a.mcc",
        [
            mcc_scan("CROSSPLANE_PROFILE", ACROSS, spiked, SCAN_DEPTH=20),
            mcc_scan("CROSSPLANE_PROFILE", ACROSS, 0.95 * beam(ACROSS, 0, 150), SCAN_DEPTH=150),
        ],
    )
    options = {"entry": (0, 0, 0), "gamma": "2%/2mm", "min_pass_rate": 90}
    if is_refused:
        with pytest.raises(im.InputError) as refusal:
            im.compare_scans(path, volume, **options)
        advice = refusal.value
    else:
        (advice,) = (each for each in im.compare_scans(path, volume, **options).findings if each.options)
    offered = dict([advice.options[0], advice.options[-1]])
    assert offered == {
        "normalization_dose": pytest.approx(beam(ACROSS, 0, 20).max(), 0.005),
        "reference_key": "1",
    }
    assert list(im.compare_scans(path, volume, **options, **offered).scans) == ["1"]


@pytest.mark.parametrize("key", [[1, 3], ("1", "3"), "1,3"])
def test_scans_are_chosen_by_a_list_of_their_numbers(here, key):
    doses, coordinates = simulated()
    path, volume = write_mcc("a.mcc", usual_scans()), im.Image(doses, coordinates=coordinates)
    assert list(im.compare_scans(path, volume, entry=(0, 0, 0), reference_key=key).scans) == ["1", "3"]


def test_a_mask_leaves_a_spike_out_of_one_scan(here):
    doses, coordinates = simulated()
    volume, spiked = im.Image(doses, coordinates=coordinates), beam(ACROSS, 0, 20)
    spiked[30] = 1.06 * spiked.max()
    path = write_mcc("a.mcc", [*usual_scans(), mcc_scan("CROSSPLANE_PROFILE", ACROSS, spiked, SCAN_DEPTH=20)])
    np.save("mask.npy", spiked < spiked.max())
    options = {"entry": (0, 0, 0), "relative": "max", "min_pass_rate": 99}
    with pytest.raises(im.InputError, match="for one scan"):
        im.compare_scans(path, volume, mask="mask.npy", **options)
    results = [
        im.compare_scans(path, volume, reference_key=5, mask=mask, **options) for mask in (None, "mask.npy")
    ]
    assert [(each.verdict, "relative-offset" in codes(each)) for each in results] == [
        ("fail", True),
        ("pass", False),
    ]


@pytest.mark.parametrize("angle", [359.9, 0.2])
def test_a_gantry_that_is_logged_a_little_off_is_upright(here, angle):
    doses, coordinates = simulated()
    path, volume = write_mcc("a.mcc", usual_scans(GANTRY=angle)), im.Image(doses, coordinates=coordinates)
    assert im.compare_scans(path, volume, entry=(0, 0, 0), min_pass_rate=100).verdict == "pass"


@pytest.mark.parametrize("error", [-4, -2.5, 0, 4])
@pytest.mark.parametrize("sign", [1, -1])
def test_air_above_the_water_does_not_pull_the_alignment_of_a_depth_dose(here, error, sign):
    def electrons(depth):
        return (0.8 + 0.007 * np.maximum(depth, 0)) / (1 + np.exp((depth - 45) / 4))

    depths, across = np.arange(-19.0, 90, 2), np.arange(-4.0, 5, 2)
    doses = np.broadcast_to(np.where(depths > 0, electrons(depths), 0)[:, None, None], (55, 5, 5))
    volume = im.Image(doses[::sign], coordinates=[sign * depths[::sign], across, across])
    measured = np.arange(0.0, 70)
    path = write_mcc("a.mcc", [mcc_scan("PDD", measured, electrons(measured + error))])
    found = im.gamma(path, volume, entry=(0, 0, 0), beam_axes="LPS" if sign > 0 else "LPI", align=True)
    assert found.shift_mm == pytest.approx((0, 0, sign * error), abs=0.05)


def test_an_open_beam_is_chosen_by_its_words_beside_a_wedged_one(here):
    doses, coordinates = simulated()
    path = write_mcc("a.mcc", [*usual_scans(WEDGE_ANGLE=30), *usual_scans()])
    volume = im.Image(doses, coordinates=coordinates)
    with pytest.raises(im.InputError, match="2 beams") as refusal:
        im.compare_scans(path, volume, entry=(0, 0, 0))
    beams = re.search(r"\((.*); (.*)\)", str(refusal.value)).groups()
    chosen = [list(im.compare_scans(path, volume, entry=(0, 0, 0), reference_key=key).scans) for key in beams]
    assert chosen == [list("1234"), list("5678")]


def test_readings_in_a_row_at_one_position_are_averaged(here):
    scan = im.load(write_mcc("a.mcc", [mcc_scan("PDD", [0, 1, 1, 1, 2, 3, 3], [50, 99, 100, 101, 40, 7, 8])]))
    assert scan.pixels.tolist() == [50, 100, 40, 7.5]
    with pytest.raises(im.InputError, match="twice"):
        im.load(write_mcc("stuck.mcc", [mcc_scan("PDD", [0, 1, 2, 2, 2], [50, 100, 90, 80, 70])]))
    with pytest.raises(im.InputError, match="twice"):
        im.load(write_mcc("b.mcc", [mcc_scan("PDD", [0, 1, 2, 0, 1, 2], [1] * 6)]))


@pytest.mark.parametrize(("depth", "is_named"), [(0, False), (60, True)])
def test_an_entry_that_lies_deep_in_the_water_is_named(here, depth, is_named):
    doses, coordinates = simulated()
    path, volume = write_mcc("a.mcc", usual_scans()), im.Image(doses, coordinates=coordinates)
    result = im.compare_scans(path, volume, entry=(0, 0, depth), reference_key="1,2,4", max_gamma=2)
    assert ("check-entry" in codes(result)) == is_named


def test_a_depth_dose_that_leaves_the_grid_does_not_cast_doubt_on_the_entry(here):
    doses, coordinates = simulated()
    depths = np.arange(2.0, 300, 2)
    path = write_mcc("a.mcc", [mcc_scan("PDD", depths, beam(0, 0, depths))])
    result = im.compare_scans(path, im.Image(doses, coordinates=coordinates), entry=(0, 0, 0), max_gamma=2)
    assert codes(result) == ["partial-overlap"]
