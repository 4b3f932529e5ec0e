"""Profiles, planes and detectors, as instruments and spreadsheets save them."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

import imgmetrics as im
from tests.dose.files import write_dose
from tests.helpers import codes, command, message

POSITIONS, DOSES = [-10, -2.5, 0, 1, 7.5], [0.5, 1.75, 2, 1.875, 0.25]


def field(x, y, z):
    """Linear along each axis, so that interpolation is exact, and unlike any of its mirror images."""
    return 30 + 0.5 * x + 0.25 * y - 0.75 * z + x * z / 64


def write_field(path, orientation=(1, 0, 0, 0, 1, 0)):
    across, down = np.reshape(orientation, (2, 3))
    steps = 2 * np.array([np.cross(across, down), down, across])
    start = -10 * steps.sum(axis=0)
    places = start + np.moveaxis(np.indices((21, 21, 21)), 0, -1) @ steps
    return write_dose(path, field(*np.moveaxis(places, -1, 0)), range(0, 42, 2), start, orientation)


def test_uneven_positions_are_honoured():
    x = np.array([0, 1, 5, 6, 15, 30.0])
    moved = im.Image(20 + 0.5 * (np.arange(-10, 41.0) - 1), spacing=1, origin=-10)
    found = im.gamma(im.Image(20 + 0.5 * x, coordinates=[x]), moved, normalization_dose=50)
    assert found.map == pytest.approx([0.27735] * 6, abs=1e-5)


@pytest.mark.parametrize(
    ("head", "row", "unit"),
    [
        ("", "{x},{d}", 1),
        ("position,dose\n", "{x},{d}\r\n", 1),
        ("Scan of 3 May; 6 MV\n\nPosition (cm);Dose (Gy)\n", "{x_comma};{d_comma};", 10),
        ("DOSE\tX [mm]\n", "{d}\t{x}", 1),
        ("# x dose\n", "  {x}   {d}", 1),
        ("x,dose\n", '"{x_comma}","{d_comma}"', 1),
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_profiles_as_people_save_them(here, head, row, unit, order):
    cells = [{"x": str(x / unit), "d": str(d)} for x, d in zip(POSITIONS, DOSES, strict=True)]
    rows = [
        row.format(**own, **{f"{name}_comma": text.replace(".", ",") for name, text in own.items()})
        for own in cells[::order]
    ]
    Path("p.CSV").write_text(head + "\n".join(rows) + "\n\n", encoding="utf-8-sig")
    assert im.compare_dose("p.CSV", im.Image(DOSES, coordinates=[POSITIONS]))["max_error"] < 1e-12


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("x,dose\n0,1\n1,2\n1,3\n", "position 1 twice"),
        ("x,dose\n0,1\n1,n/a\n2,3\n", "Line 3"),
        ("1,2,3,4,5\n1,2,3\n1,2,3,4,5\n", "Line 2"),
        ("1,5\n2,25\n1,75\n", "decimal comma"),
        ("x (furlong),dose\n0,1\n1,2\n", "unit of length"),
        ("x,film,plan\n0,1,1\n1,2,2\n", "one dose"),
        ("".join(f"{x},0,0,1.5\n" for x in range(12)), "x,y,z,dose"),
    ],
)
def test_unclear_tables_are_refused_with_the_cause(here, text, words):
    Path("p.csv").write_text(text)
    with pytest.raises(im.InputError, match=words):
        im.load("p.csv")


@pytest.mark.parametrize(("separator", "point"), [(",", "."), (";", ","), ("\t", ","), (" ", ".")])
@pytest.mark.parametrize("title", ["", "Film 7, scanned 2026\n\n"])
def test_a_plane_as_a_matrix(here, rng, separator, point, title):
    plane = rng.random((6, 7)).round(3)
    rows = (separator.join(map(str, row)).replace(".", point) for row in plane)
    Path("film.csv").write_text(title + "\n".join(rows))
    assert np.array_equal(im.load("film.csv").pixels, plane)


def test_a_matrix_with_positions_on_its_edges(here):
    Path("film.csv").write_text(";-2;0;3\n1;5;6;7\n2,5;8;9;10\n")
    expected = im.Image([[5.0, 6, 7], [8, 9, 10]], coordinates=[[1, 2.5], [-2, 0, 3]])
    assert im.compare_dose("film.csv", expected)["max_error"] == 0


def test_a_scan_is_chosen_by_its_number_or_its_words(public):
    path = public / "pymedphys/06MV_10x10.mcc"
    with pytest.raises(im.InputError, match=r"5: pdd.*key=") as refusal:
        im.load(path)
    words = str(refusal.value).split("2: ")[1].split(";")[0]
    assert np.array_equal(im.load(path, key="2").pixels, im.load(path, key=words.upper()).pixels)


def test_a_cut_scan_file_is_refused(here, public):
    Path("cut.mcc").write_bytes((public / "pymedphys/06MV_10x10.mcc").read_bytes()[:9000])
    with pytest.raises(im.InputError, match="cut short"):
        im.load("cut.mcc", key="1")


def test_a_dose_without_a_preamble(public):
    assert im.load(public / "pymedphys/rtdose_non_square_pixels.dcm").shape == (77, 65, 77)


@pytest.mark.parametrize(
    "orientation", [(1, 0, 0, 0, 1, 0), (-1, 0, 0, 0, 1, 0), (-1, 0, 0, 0, -1, 0), (0, -1, 0, 1, 0, 0)]
)
@pytest.mark.parametrize("plane", ["axial", "Coronal", "sagittal", "RS"])
def test_a_plane_is_put_in_a_volume_of_any_orientation(here, orientation, plane):
    down, across = np.meshgrid(1.5 * np.arange(-4, 5), 1.5 * np.arange(-6.5, 7), indexing="ij")
    x, y, z = {
        "axial": (across, down, 0),
        "Coronal": (across, 0, -down),
        "sagittal": (0, across, -down),
        "RS": (-across, 0, down),
    }[plane]
    np.savetxt("film.csv", field(x + 1, y - 2, z + 3), delimiter=",")
    arguments = "--spacing", 1.5, "--plane", plane, "--at", "1,-2,3", "--json"
    run = command("dose", "film.csv", write_field("d.dcm", orientation), *arguments)
    assert json.loads(run.stdout)["metrics"]["max_error"] < 1e-9


def test_a_plane_that_is_upside_down_is_pointed_out(here):
    z, x = np.meshgrid(np.arange(-8, 9), np.arange(-8, 9), indexing="ij")
    result = im.gamma(field(x, 0, z), write_field("d.dcm"), spacing=1, plane="coronal", at=(0, 0, 0))
    assert "LS" in message(result, "plane-flipped")
    with pytest.raises(im.InputError, match="plane="):
        im.gamma(field(x, 0, z), "d.dcm", spacing=1)


def test_sparse_detectors(here, rng):
    points = rng.uniform(-15, 15, (40, 3))
    doses = field(*points.T) + 15 * (np.arange(40) < 4)
    table = np.column_stack([doses, points[:, ::-1] / 10])
    np.savetxt("diodes.csv", table, delimiter=";", header="Dose;Z (cm);Y (cm);X (cm)", comments="")
    result = im.compare_dose("diodes.csv", write_field("d.dcm"))
    assert (result["gamma_pass_rate"], result["bias"]) == pytest.approx((90, -1.5))
    result.report("page.html")
    with pytest.raises(im.InputError, match="Pass them first"):
        im.gamma("d.dcm", "diodes.csv")


@pytest.mark.parametrize("seed", range(3))
def test_aligning_finds_a_planted_shift_and_gives_both_rates(seed):
    rng = np.random.default_rng(seed)
    plan = np.zeros((90, 110))
    plan[25:60, 30:85] = 2
    plan, shift = ndimage.gaussian_filter(plan, 3), rng.choice([-1, 1], 2) * rng.uniform(3, 7, 2)
    film = 1.01 * ndimage.shift(plan, -shift) + rng.normal(0, 0.005, plan.shape)
    plain, aligned = (im.gamma(film, plan, spacing=1, align=align) for align in (None, True))
    assert aligned.shift_mm == pytest.approx(shift, abs=0.1)
    assert (aligned.pass_rate, aligned.unaligned_pass_rate) == (100, plain.pass_rate)
    assert (plain.shift_mm, "aligned" in codes(aligned)) == (None, True)
    assert plain.pass_rate < 80


def test_aligning_finds_a_cut_in_its_plane(public):
    plane = im.load(public / "dosepy/RD_20x20cm2_256x256pix.dcm").pixels
    found = im.gamma(public / "dosepy/D_TPS.csv", plane, spacing=0.78125, align=True)
    # The cut starts at (70, 55), and would start at (75.5, 55.5) if it were centred.
    assert np.divide(found.shift_mm, 0.78125) == pytest.approx((-5.5, -0.5), abs=0.05)


def test_a_public_film_is_aligned_without_an_origin(public):
    pair = public / "dosepy/D_FILM.csv", public / "dosepy/RD_20x20cm2_256x256pix.dcm"
    with pytest.raises(im.InputError, match=r"reference_origin.*align"):
        im.gamma(*pair, spacing=0.78125)
    found = im.gamma(*pair, spacing=0.78125, align=True)
    cut = np.add(im.load(pair[1]).geometry.origin, 0.78125 * np.array([70, 55]))
    placed = im.gamma(*pair, spacing=0.78125, align=True, reference_origin=cut)
    assert found.geometry.position == pytest.approx(placed.geometry.position, abs=0.02)
    assert found.pass_rate > 99 > found.unaligned_pass_rate
    assert ("centred" in codes(found), "centred" in codes(placed)) == (True, False)


def blurred_field():
    plan = np.zeros((60, 70))
    plan[20:38, 24:45], plan[22:27, 26:33] = 2, 3
    return ndimage.gaussian_filter(plan, 2)


@pytest.mark.parametrize("is_film_placed", [False, True])
@pytest.mark.parametrize("down", [None, 1, -1])
def test_a_dose_without_an_origin_is_aligned_from_the_centres(down, is_film_placed):
    plan = blurred_field()
    film = plan[12:-8, 5:-11]  # its centre is 2 rows below the plan's, and 3 columns before it
    if down and is_film_placed:
        film = im.Image(film, coordinates=[down * np.arange(40) + 100, np.arange(54) - 7])
    elif down:
        plan = im.Image(plan, coordinates=[down * np.arange(60) + 100, np.arange(70) - 7])
    found = im.gamma(film, plan, spacing=1, align=True)
    assert found.shift_mm == pytest.approx((2 * (down or 1), -3), abs=0.02)
    by_index = im.gamma(blurred_field()[12:-8, 5:-11], blurred_field(), spacing=1, reference_origin=(10, 8))
    assert (found.pass_rate, found.unaligned_pass_rate) == (100, pytest.approx(by_index.pass_rate))
    assert "origin-assumed" not in codes(found)


def test_the_shift_from_the_centres_is_judged_and_explained():
    plan = blurred_field()
    options = {"spacing": 1, "align": True, "min_pass_rate": 95}
    far = im.compare_dose(plan[12:-8, 5:-11], plan, **options)
    assert "moved by 3.606 mm" in message(far, "limit-broken")
    near = im.compare_dose(plan[10:-8, 5:-7], plan, **options)
    assert "limit-broken" not in codes(near)
    assert "does not show whether the dose was delivered in the right place" in message(near, "centred")
    assert "the shift taken from there" in str(near.conventions["reconciled"])
    assert "centred" not in codes(im.compare_dose(plan, plan, **options))


@pytest.mark.parametrize(
    "text",
    [
        "x,y,z,dose\ncm,cm,cm,Gy\n-1,0,2,1.25\n0,1,2,1.5\n1,0,2,2\n",
        "id,x,y,z,dose,remark\nA1,-10,0,20,1.25,\nA2,0,10,20,1.5,new\nB1,10,0,20,2,\n",
        "x,y,z,dose\n\uff0d\uff11\uff10,0,20,1.25\n0,10,20,1.5\n10,0,20,2\n",
    ],
    ids=["units", "names", "full width"],
)
def test_detectors_as_people_type_them(tmp_path, text):
    (path := tmp_path / "a.csv").write_text(text, encoding="utf-8")
    found = im.load(path)
    assert (found.pixels.tolist(), found.geometry.points) == (
        [1.25, 1.5, 2],
        ((-10, 0, 20), (0, 10, 20), (10, 0, 20)),
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x,dose\nn/a,1.25\n0,1.5\n1,2\n", "Line 2"),
        ("x,y,z,dose\n#REF!,0,2,1\n0,1,2,1.5\n1,0,2,2\n", "Line 2"),
        ("x,y,z,dose\n,0,2,1\n0,1,2,1.5\n1,0,2,2\n", "a position in every row"),
        ("x,y,z,dose\n-1,0,2,\n0,1,2,\n1,0,2,\n", "column of doses"),
        ("x,dose\n(2),1.25\n(1),1.5\n0,2\n1,2\n", "Line 2"),
        ("1,2,3\n1,2,n/a\n1,2,n/a\n1,2,n/a\n", "Line 4"),
        ("x (mm)\n-1\n0\n1\n", "column of doses"),
    ],
)
def test_a_damaged_first_row_or_a_lost_column_is_not_read_as_another_table(tmp_path, text, cause):
    (path := tmp_path / "a.csv").write_text(text)
    with pytest.raises(im.InputError, match=cause):
        im.load(path)


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("has_positions", [False, True])
def test_advice_places_a_square_film_however_it_was_scanned(here, rng, turns, step, has_positions):
    volume = rng.integers(30, 60, (5, 5, 5)).astype(float)
    film, plan = np.rot90(volume[2], turns)[::step], write_dose("plan.dcm", volume, range(0, 10, 2))
    options = {"plane": "axial", "at": (0, 0, 4) if has_positions else (4, 4, 4)}
    film = im.Image(film, spacing=2, origin=(0, 0) if has_positions else None)
    for finding in im.gamma(film, plan, **options).findings:
        options |= dict(finding.options) if finding.code == "plane-flipped" else {}
    assert im.compare_dose(film, plan, **options)["max_error"] == pytest.approx(0, abs=1e-6)


def test_an_axis_that_only_points_the_other_way_keeps_its_zero(here, rng):
    volume = rng.integers(30, 60, (5, 9, 5)).astype(float)
    plan = write_dose("plan.dcm", volume, range(0, 10, 2))
    film = im.Image(volume[2, 6:0:-1], spacing=2, origin=(-4, -4))  # from 4 mm behind the zero to 6 in front
    found = im.gamma(film, plan, plane="axial", at=(4, 8, 4)).findings
    assert [each.options for each in found if each.code == "plane-flipped"] == [[("plane", "LA")]]


def test_a_flipped_film_is_named_although_it_is_aligned():
    z, _, x = np.meshgrid(*[np.arange(-40.0, 41, 2)] * 3, indexing="ij")
    dose = (1 + z / 60) * np.exp(-((x / 15) ** 4) - ((z - 10) / 15) ** 4)
    volume, options = im.Image(dose, spacing=2, origin=-40), {"spacing": 2, "at": (0, 0, 0), "align": True}
    assert 'plane="LS"' in message(im.gamma(dose[:, 20], volume, plane="coronal", **options), "plane-flipped")
    assert "plane-flipped" not in codes(im.gamma(dose[2:, 20], volume, plane="LS", **options))


@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_detectors_does_not_turn_a_matrix(here, seed):
    y, x = np.mgrid[-20:21:2, -20:21:2]
    plane = 100 + x + y / 2 + 50 * np.exp(-(x**2 + y**2) / 200)
    rows = np.column_stack([each[::-2, ::2].ravel() for each in (x, y, plane)])
    rows = np.random.default_rng(seed).permutation(rows) if seed else rows
    np.savetxt("a.csv", rows, delimiter=",", header="x,y,dose", comments="")
    for matrix, place in [
        (plane, {"prediction_origin": (-20, -20)}),
        (plane[::-1], {"prediction_origin": (20, -20)}),
        (plane, {"align": True}),
    ]:
        assert im.gamma("a.csv", matrix, prediction_spacing=2, **place).maximum < 0.01


def test_a_part_that_could_run_either_way_rises_and_says_so():
    along = np.arange(-40.0, 41)
    table = im.Image(100 - along[:, None] + along / 2, coordinates=[-along, along])
    found = im.gamma(table.pixels[::-1][40:61, 30:51], table, spacing=1, reference_origin=(0, -10))
    assert (found.maximum < 0.01, codes(found)) == (True, ["direction-assumed"])


def test_align_measures_its_shift_from_an_origin_that_is_given():
    y, x = np.mgrid[:80, :90]
    plane = np.exp(-(((y - 40) / 12) ** 4) - ((x - 45) / 12) ** 4)
    options = {"spacing": 1, "reference_origin": (15, 27), "align": True, "protocol": "tg218"}
    verdicts = [im.compare_dose(plane[15:65, at : at + 60], plane, **options).verdict for at in (27, 15)]
    assert verdicts == ["pass", "fail"]


def test_a_spacing_that_no_dose_would_get_is_refused(here):
    Path("a.csv").write_text("x,y,dose\n0,0,1\n1,2,1\n")
    with pytest.raises(im.InputError, match="the detectors have positions"):
        im.gamma("a.csv", im.Image(np.ones((4, 4)), spacing=1, origin=0), spacing=3)


def test_arrays_of_one_shape_and_two_spacings_are_aligned_from_their_centres():
    y, x = np.mgrid[-30:31, -30:31]
    film, plane = (np.exp(-((step * y / 20) ** 4) - (step * x / 20) ** 4) for step in (1.5, 2))
    found = im.gamma(film, plane, spacing=1.5, prediction_spacing=2, align=True)
    assert found.shift_mm == pytest.approx((0, 0), abs=0.02)
    assert "reference_origin and prediction_origin" in message(found, "centred")


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("order", [1, -1])
def test_a_table_lies_at_its_positions_in_a_coronal_plane(step, order):
    x, z = np.arange(-20.0, 21, 2), np.arange(30.0, -11, -2)
    placed = im.Geometry.in_patient((-20, 7, 30), [(0, 0, -2), (2, 0, 0)])
    plan = im.Image(50 + x / 2 + z[:, None], axes="YX").replace(geometry=placed)
    table = im.Image(plan.pixels[::step], coordinates=[z[::step], x])
    result = im.compare_dose(*(table, plan)[::order])
    assert (result["max_error"], result.conventions["not_overlapping"]) == (0, 0)
    assert "x from column to column, and z from row to row" in message(result, "origin-assumed")
    mask = im.Image(table.pixels > 60, coordinates=[z[::step], x])
    assert im.gamma(table, plan, mask=mask).evaluated == np.count_nonzero(plan.pixels > 60)


def test_a_table_follows_the_tilt_of_a_plane():
    along, tilt = np.arange(-20.0, 21, 2), np.radians(0.2)
    placed = im.Geometry.in_patient((-20, -20, 5), [(0, 2 * np.cos(tilt), 2 * np.sin(tilt)), (2, 0, 0)])
    plan = im.Image(50 + along / 2 + along[:, None], axes="YX").replace(geometry=placed)
    result = im.compare_dose(im.Image(plan.pixels, coordinates=[along] * 2), plan)
    assert (result["max_error"], result.conventions["not_overlapping"]) == (0, 0)


def test_two_sets_of_scattered_detectors_are_sent_to_compare(here):
    for name, dose in ("a.csv", 2), ("b.csv", 2.5):
        Path(name).write_text(f"x,y,dose\n0,0,{dose}\n5,5,2\n10,0,2\n")
    with pytest.raises(im.InputError, match="use compare"):
        im.gamma("a.csv", "b.csv")
    assert im.compare("a.csv", "b.csv")["max_error"] == 0.5


@pytest.mark.parametrize(("columns", "share"), [(40, None), (29, None), (20, "50%")])
def test_a_measurement_of_only_a_part_of_the_field_says_so(columns, share):
    plan = np.pad(np.ones((20, 20)), 10)
    result = im.compare_dose(plan[:, :columns], plan, spacing=2, protocol="tg218")
    found = [each.message.split()[0] for each in result.findings if each.code == "field-not-measured"]
    assert found == ([share] if share else [])


def test_a_plan_in_another_unit_is_not_said_to_reach_beyond_the_film():
    plan = np.pad(np.full((10, 10), 200.0), 15, constant_values=2)
    options = {"spacing": 2, "reference_origin": 20, "prediction_origin": 0, "max_gamma": 2}
    assert "field-not-measured" not in codes(im.compare_dose(plan[10:30, 10:30] / 100, plan, **options))


def test_an_array_that_is_given_second_is_named():
    plan, array = im.Image(np.ones((41, 41)), spacing=1), im.Image(np.ones((5, 5)), spacing=10)
    assert [codes(im.gamma(*pair)) for pair in ((plan, array), (array, plan))] == [["prediction-coarse"], []]


@pytest.mark.parametrize(("gain", "relative"), [(1, "centre"), (40, "centre"), (40, "max"), (0.3, None)])
def test_a_flipped_film_is_named_whatever_its_scale(gain, relative):
    z, _, x = np.meshgrid(*[np.arange(-40.0, 41, 2)] * 3, indexing="ij")
    dose = (1 + z / 60) * np.exp(-((x / 15) ** 4) - ((z - 10) / 15) ** 4)
    options = {"spacing": 2, "at": (0, 0, 0), "align": True, "relative": relative, "max_gamma": 2}
    found = im.gamma(gain * dose[:, 20], im.Image(dose, spacing=2, origin=-40), plane="coronal", **options)
    assert 'plane="LS"' in message(found, "plane-flipped")


@pytest.mark.parametrize("seed", range(6))
def test_a_small_cone_is_aligned_on_a_large_film(seed):
    rng = np.random.default_rng(seed)
    radius, shift = rng.uniform(2, 4), rng.uniform(-1, 1, 2) * rng.choice([1.5, 25])

    def cone(y, x):
        return 1 / (1 + np.exp((np.hypot(y[:, None], x) - radius) / 0.7))

    wide, fine = np.arange(-128.0, 128), np.arange(-80, 80, 0.3528)
    film = cone(fine + shift[0], fine + shift[1]) + rng.normal(0, 0.005, (fine.size,) * 2)
    pair = im.Image(film, coordinates=[fine] * 2), im.Image(cone(wide, wide), coordinates=[wide] * 2)
    assert im.gamma(*pair, align=True).shift_mm == pytest.approx(shift, abs=0.05)


@pytest.mark.parametrize(("wedge", "tilt"), [(0.01, 0), (0, 0.005)])
def test_a_film_is_not_moved_along_an_axis_without_an_edge(rng, wedge, tilt):
    def dose(y, x):
        return np.outer(np.exp(wedge * y) + 0.02 * (y / 100) ** 2, 1 / (1 + np.exp((abs(x) - 40) / 2)))

    wide, own = np.arange(-100.0, 101), np.arange(-60.0, 61)
    film = dose(own, own + 1) * (1 + tilt * own[:, None] / 60 + rng.normal(0, 0.007, (121, 121)))
    pair = im.Image(film, coordinates=[own] * 2), im.Image(dose(wide, wide), coordinates=[wide] * 2)
    found = im.gamma(*pair, align=True)
    assert found.shift_mm == (0, pytest.approx(1, abs=0.03))
    if tilt:  # within a wedge, noise decides how long the shift is that was not made
        assert "shift-unsettled" in codes(found)


@pytest.mark.parametrize("step", [1, -1])
def test_a_film_that_is_centred_on_a_plane_is_told_how_to_flip(step):
    z, x = np.meshgrid(np.arange(40.0, -41, -2), np.arange(-40.0, 41, 2), indexing="ij")
    dose = (1 + x / 40 + z / 90) * np.exp(-((x / 20) ** 4) - (z / 20) ** 4)
    placed = im.Geometry.in_patient((-30, 7, 60), [(0, 0, -2), (2, 0, 0)])
    film, plan = dose[3:-3, 3:-3][:, ::step], im.Image(dose, axes="YX").replace(geometry=placed)
    with pytest.raises(im.InputError, match=r"in the order z, x\."):
        im.gamma(film, plan, spacing=2)
    found = [
        each for each in im.gamma(film, plan, spacing=2, align=True).findings if each.code == "plane-flipped"
    ]
    assert [each.options for each in found] == [[("plane", "RI"), ("at", (10, 7, 20))]] * (step < 0)
    for each in found:
        assert im.compare_dose(film, plan, spacing=2, align=True, **dict(each.options))["max_error"] < 1e-9


@pytest.mark.parametrize("offset", [(2, -1), (6, -4), (0, 10)])
@pytest.mark.parametrize("turn", [np.fliplr, np.flipud, np.rot90, np.asarray])
def test_a_flipped_film_is_named_although_it_lies_off_centre(turn, offset):
    def dose(z, x):
        edges = 1 + np.exp((abs(x - 10) - 22) / 2) + np.exp((abs(z[:, None] + 8) - 18) / 2)
        return (1 + x / 120 + z[:, None] / 200) / edges

    wide, own = np.arange(-70.0, 71, 2), np.arange(-55.0, 56)
    placed = im.Geometry.in_patient((-70, 0, 70), [(0, 0, -2), (2, 0, 0)])
    plan = im.Image(dose(-wide, wide), axes="YX").replace(geometry=placed)
    film, options = turn(dose(offset[1] - own, own + offset[0])), {"spacing": 1, "align": True}
    found = [each for each in im.gamma(film, plan, **options).findings if each.code == "plane-flipped"]
    assert len(found) == (turn is not np.asarray)
    result = im.gamma(film, plan, **options, **dict(found[0].options if found else ()))
    assert result.shift_mm == pytest.approx((offset[0], 0, offset[1]), abs=0.05)


def test_a_fringe_of_overlap_is_not_aligned_and_gives_no_advice_on_fractions():
    along = np.arange(-40.0, 41, 2)
    dose = np.exp(-np.hypot(along[:, None], along) / 15)
    options = {"spacing": 2, "reference_origin": 76, "prediction_origin": 0, "max_gamma": 2}
    measured = np.where(dose > 0.1, dose, 0.1 * dose)
    with pytest.raises(im.InputError, match="almost wholly outside"):
        im.compare_dose(measured, dose, align=True, **options)
    result = im.compare_dose(measured, dose, **options)
    assert not {"fraction-against-plan", "scale-mismatch"} & set(codes(result))


@pytest.mark.parametrize("shift", [5, 10])
def test_a_shift_within_a_rounded_beam_is_found(shift):
    wide, own = np.arange(-100.0, 101, 2), np.arange(-40.0, 41, 2)
    film, plan = (1 - (y[:, None] ** 2 + x**2) / 300**2 for y, x in ((own + shift, own), (wide, wide)))
    found = im.gamma(
        im.Image(film, coordinates=[own] * 2), im.Image(plan, coordinates=[wide] * 2), align=True
    )
    assert found.shift_mm == pytest.approx((shift, 0), abs=0.5)
    assert "shift-unsettled" not in codes(found)


@pytest.mark.parametrize("nuisance", ["shared marker", "dust", "hole", "cut grid"])
@pytest.mark.parametrize("shift", [0, 2, 4])
def test_only_the_field_decides_the_shift(nuisance, shift):
    along = np.arange(-60.0, 61)
    film, plan = (
        1 / np.outer(1 + np.exp((abs(along + each) - 20) / 2), 1 + np.exp((abs(along) - 20) / 2))
        for each in (shift, 0)
    )
    if nuisance == "shared marker":
        film[10:13, 10:13] = plan[10:13, 10:13] = 10
    elif nuisance == "dust":
        film[25:28, 25:28] = 60
    elif nuisance == "hole":
        plan[72:90, 30:91] = np.nan
    else:
        plan = plan[:68]
    options = {"spacing": 1, "reference_origin": 0, "prediction_origin": 0, "nan": "omit", "align": True}
    found = im.gamma(film, plan, normalization_dose=1, max_gamma=2, **options)
    assert found.shift_mm == pytest.approx((shift, 0), abs=0.15)


def test_a_film_does_not_slide_along_a_diagonal_edge(rng):
    def edge(along, shift):
        return 1 / (1 + np.exp((along[:, None] + along + shift) / 3))

    wide, own = np.arange(-150.0, 151, 2), np.arange(-30.0, 31)
    film = edge(own, 2) + rng.normal(0, 0.003, (61, 61))
    found = im.gamma(
        im.Image(film, coordinates=[own] * 2), im.Image(edge(wide, 0), coordinates=[wide] * 2), align=True
    )
    assert sum(found.shift_mm) == pytest.approx(2, abs=0.05)
    assert np.hypot(*found.shift_mm) < 3


@pytest.mark.parametrize("shift", [0, 1.5, 3.5, -3.5])
@pytest.mark.parametrize("columns", [1, 4])
def test_the_cut_edge_of_a_film_is_not_pushed_off_the_plan(shift, columns):
    def dose(y, x):
        return 1 / np.outer(1 + np.exp((abs(y) - 35) / 3), 1 + np.exp((abs(x) - 35) / 3))

    wide, own = np.arange(-70.0, 71), np.arange(-73, 73, 0.7)
    film = dose(own, own + shift)
    film[:, :columns] = 0.45
    pair = im.Image(film, coordinates=[own] * 2), im.Image(dose(wide, wide), coordinates=[wide] * 2)
    assert im.gamma(*pair, align=True, max_gamma=2).shift_mm == pytest.approx((0, shift), abs=0.05)


@pytest.mark.parametrize("is_scattered", [False, True])
def test_a_rounded_position_lies_in_a_plane_of_dose(here, is_scattered):
    along = np.arange(-20.0, 21, 2)
    placed = im.Geometry.in_patient((-20, -187.4407, 20), [(0, 0, -2), (2, 0, 0)])
    plan = im.Image(50 + along / 2 - along[:, None], axes="YX").replace(geometry=placed)
    Path("a.csv").write_text("x,y,dose\n0,0,50\n4,6,58\n-8,2,48\n")
    measured = "a.csv" if is_scattered else im.Image(plan.pixels, spacing=2)
    assert im.compare_dose(measured, plan, plane="coronal", at=(0, -187.4, 0))["max_error"] < 1e-9
    with pytest.raises(im.InputError, match=r"slice position -187\.44"):
        im.compare_dose(measured, plan, plane="coronal", at=(0, -186, 0))


def test_a_wide_background_does_not_keep_a_small_plan_from_being_aligned():
    def dose(y, x):
        return 0.05 + 1 / np.outer(1 + np.exp(abs(y) - 5), 1 + np.exp(abs(x) - 5))

    wide, small = np.arange(-100.0, 101), np.arange(-20.0, 21)
    film = im.Image(dose(wide + 2, wide), coordinates=[wide] * 2)
    found = im.gamma(film, im.Image(dose(small, small), coordinates=[small] * 2), align=True)
    assert found.shift_mm == pytest.approx((2, 0), abs=0.05)


def test_detectors_without_a_z_are_told_the_plane_that_the_dose_holds(here):
    along = np.arange(-20.0, 21, 2)
    placed = im.Geometry.in_patient((-20, -20, 7.5), [(0, 2, 0), (2, 0, 0)])
    plan = im.Image(50 + along / 2 + along[:, None], axes="YX").replace(geometry=placed)
    Path("a.csv").write_text("x,y,dose\n0,0,50\n4,6,58\n-8,2,48\n")
    with pytest.raises(im.InputError, match=r'"axial" at=\(0, 0, 7.5\).*plane="LA"'):
        im.compare_dose("a.csv", plan)
    assert im.compare_dose("a.csv", plan, plane="LA", at=(0, 0, 7.5))["max_error"] == 0
    with pytest.raises(im.InputError, match="right angles"):
        im.compare_dose("a.csv", plan, plane="coronal", at=(0, 0, 7.5))


@pytest.mark.parametrize("edges", [False, True])
def test_a_title_that_ends_in_a_number_is_no_row_of_a_wide_table(here, edges):
    rows = [",0,2,4,6,8", "0,1,3,2,5,4", "2,6,8,7,9,3"] if edges else ["1,3,2,5,4", "6,8,7,9,3"]
    Path("a.csv").write_text("\n".join(["Patient Name,Doe", "Patient ID,778899", *rows]))
    assert im.load("a.csv").pixels.tolist() == [[1, 3, 2, 5, 4], [6, 8, 7, 9, 3]]


@pytest.mark.parametrize("start", [0, -10])
@pytest.mark.parametrize("shift", [0, 1, -2.5])
def test_the_edge_of_a_half_profile_is_not_moved_off_the_grid(rng, start, shift):
    def dose(x):
        return 0.02 + 1 / (1 + np.exp((abs(x) - 50) / 2))

    wide, own = np.arange(-100.0, 101, 2), np.arange(start, 89.0, 2)
    scan = im.Image(dose(own + shift) * rng.normal(1, 0.002, own.size), coordinates=[own])
    found = im.gamma(scan, im.Image(dose(wide), coordinates=[wide]), align=True)
    assert found.shift_mm == pytest.approx((shift,), abs=0.1)
