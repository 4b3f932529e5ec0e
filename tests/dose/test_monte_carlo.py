"""Doses from TOPAS and EGSnrc. The files are written here in the order of their makers' own loops."""

import hashlib
import itertools
import struct
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import imgmetrics as im
from imgmetrics._evaluate.pairing.folders import listing_of
from imgmetrics.dose.record import files_in, record_of
from imgmetrics.loaders import tables
from tests.dose.files import write_dose
from tests.dose.tanks import beam, usual_scans, write_mcc
from tests.helpers import codes, message

BOX = "X in 2 bins of 0.2 cm", "Y in 3 bins of 0.3 cm", "Z in 4 bins of 0.5 cm"
DOSE = "DoseToMedium ( Gy ) : Sum   "
ROWS = [f"{x}, {y}, {z}, {100 * x + 10 * y + z}" for x, y, z in np.ndindex(2, 3, 4)]
EXPECTED = np.fromfunction(lambda z, y, x: 100 * x + 10 * y + z, (4, 3, 2))
SMALL = "2 1 2\n-1 0 3\n-1 1\n0 0.2 1\n"


def write_topas(path, lines=(*BOX, DOSE), rows=ROWS):
    header = ["TOPAS Version: 4.0", "Parameter File: Doe.txt", "Results for scorer: Doe", *lines]
    path.write_text("".join(f"{line}\n" for line in [*(f"# {line}" for line in header), *rows]))
    return path


def refusal(path, **options):
    with pytest.raises(im.InputError) as caught:
        im.load(path, **options)
    assert "Doe" not in f"{caught.value} {caught.value.__cause__}"
    return str(caught.value)


def centres_of(image):
    offsets = image.geometry.offsets(image.shape)
    return [first + along for first, along in zip(image.geometry.origin, offsets, strict=True)]


def test_the_public_depth_dose_lies_at_the_centres_of_its_bins(public):
    dose = im.load(public / "topas" / "Dose.csv")
    assert (dose.shape, dose.pixels.argmax(), dose.dose_tags.unit) == ((300, 1, 1), 155, "Gy")
    assert dose.pixels.max() == pytest.approx(4.4893e-07, abs=5e-12)
    np.testing.assert_allclose(centres_of(dose)[0], np.arange(300) + 0.5)


@pytest.mark.parametrize("name", ["Dose.bin", "Dose.binheader"])
def test_either_file_of_the_public_pair_gives_the_sum(public, name):
    doubles = struct.unpack("<360d", (public / "topas" / "Dose.bin").read_bytes())
    total, mean = (im.load(public / "topas" / name, key=key) for key in (None, "Mean"))
    assert (tuple(total.pixels), total.dose_tags.unit) == (doubles[::9], "Gy")
    assert (tuple(mean.pixels), mean.dose_tags.unit) == (doubles[1::9], "relative")
    assert "Sum" in refusal(public / "topas" / name, key="Variance")


def test_a_depth_dose_agrees_with_a_scan_that_starts_at_the_surface(tmp_path):
    bins = "R in 1 bin  of 4 cm", "Phi in 1 bin  of 360 deg", "Z in 20 bins of 0.4 cm", DOSE
    path = write_topas(tmp_path / "a.csv", bins, [f"0, 0, {z}, {100 - (4 * z + 2)}" for z in range(20)])
    depths = np.arange(4.0, 70)
    scan = im.Image(100 - depths, coordinates=[depths])
    assert im.gamma(scan, path, dose_percent=0.1, distance_mm=0.1).pass_rate == 100


def test_where_topas_lies_is_said_or_asked_for(tmp_path):
    path = write_topas(tmp_path / "a.csv")
    assert "origin-assumed" not in codes(im.gamma(path, path))
    part = im.Image(EXPECTED[1:], spacing=(5, 3, 2), origin=(7.5, -3, -1))
    assert "prediction_origin" in message(im.gamma(part, path), "origin-assumed")
    plane = im.gamma(EXPECTED[1], path, spacing=(3, 2), plane="axial", at=(0, 0, 7.5))
    assert (plane.pass_rate, codes(plane)) == (100, ["origin-assumed"])
    plan = write_dose(tmp_path / "plan.dcm", np.ones((12, 12, 12)), range(0, 24, 2), (10, 20, 30))
    with pytest.raises(im.InputError, match="reference_origin"):
        im.gamma(path, plan)
    placed = im.gamma(path, plan, reference_origin=(31, 22, 13), normalization_dose=1)
    assert placed.geometry.position == (13, 22, 31)
    assert "origin-assumed" not in codes(placed)


def test_a_dose_for_each_particle_gets_one_finding_on_its_scale():
    found = im.compare_dose(EXPECTED, 1e-18 * EXPECTED, spacing=2)
    assert codes(found).count("scale-mismatch") == 1
    assert "1e+18 times smaller" in message(found, "scale-mismatch")


@pytest.mark.parametrize("seed", range(12))
def test_every_form_of_topas_gives_one_dose(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(tables, "_PIECE_BYTES", 512)
    monkeypatch.setattr("imgmetrics.dose.readers.topas._BINS_AT_ONCE", 7)
    rng = np.random.default_rng(seed)
    nx, ny, nz = rng.integers(2, 7, 3)
    names = rng.permutation(["Sum", "Mean", "Variance"]).tolist()
    values = rng.random((nx, ny, nz, 3)) * (rng.random((nx, ny, nz, 1)) < 0.7)
    bins = f"X in {nx} bins of 0.2 cm", f"Y in {ny} bins of 3 mm", f"Z in {nz} bins of 0.5 cm"
    lines = [*bins, "DoseToWater ( Gy ) : " + "   ".join(names)]
    order = [(x, y, z) for z in range(nz) for y in range(ny) for x in range(nx)]
    cells = {at: ", ".join(map(repr, values[at].tolist())) for at in order}
    rows = {at: "{}, {}, {}, ".format(*at) + cells[at] for at in order}
    single = [f"{(x * ny + y) * nz + z}, {cells[x, y, z]}" for x, y, z in order if values[x, y, z].any()]
    sparse = "Showing only rows that have sum > 0 Gy", "Using single index calculated as X * NY * NZ + Y"
    (tmp_path / "d.bin").write_bytes(b"".join(struct.pack("<3d", *values[at]) for at in order))
    for path in (
        write_topas(tmp_path / "a.csv", lines, rows.values()),
        write_topas(tmp_path / "b.csv", lines, map(rows.get, sorted(order))),
        write_topas(tmp_path / "c.csv", [*lines, *sparse], single),
        write_topas(tmp_path / "d.binheader", [*lines, "Binary file: Doe.bin"], []),
    ):
        dose = im.load(path)
        np.testing.assert_array_equal(dose.pixels, values[..., names.index("Sum")].T)
        assert (dose.axes, dose.geometry.spacing, dose.geometry.directions) == ("ZYX", (5, 3, 2), None)
        assert dose.geometry.origin == (2.5, 1.5 - 1.5 * ny, 1 - nx)


def test_topas_from_a_spreadsheet(tmp_path):
    path = write_topas(tmp_path / "a.csv", rows=[f"{row}.0" for row in ROWS])
    text = path.read_text().replace(", ", ";").replace(".", ",").replace("\n", ";;\r\n")
    path.write_bytes(f"\ufeff{text};;;\r\n".encode())
    np.testing.assert_array_equal(im.load(path).pixels, EXPECTED)


@pytest.mark.parametrize(
    ("lines", "rows", "words"),
    [
        ([*BOX, "EnergyDeposit ( MeV ) : Sum"], ROWS, "not a dose"),
        ([*BOX, "StepCount : Sum"], ROWS, "not a dose"),
        ([*BOX, "DoseToMedium ( Gy ) : Variance"], ROWS, "neither a sum nor a mean"),
        ([*BOX, DOSE, "Binned by time in 2 bins of 1 ns from 0 ns to 2 ns"], ROWS, "energy or time"),
        (["R in 2 bins of 1 cm", "Phi in 3 bins of 120 deg", BOX[2], DOSE], ROWS, "radius or angle"),
        ([*BOX, DOSE, "Showing only rows that have sum > 1e-09 Gy"], ROWS, "threshold"),
        (["Cumulative Volume Histogram over number of voxels: 24"], ["0, 0, 1"], "volume histogram"),
        ([DOSE], ["1.5"], "without bins"),
        ([*BOX[1:], DOSE], ROWS, "along X, Y and Z"),
        (["X in 2 bins of 2 Doe", *BOX[1:], DOSE], ROWS, "a length"),
        (["X in 2000000 bins of 1 cm", *BOX[1:], DOSE], ROWS, "too short"),
        ([*BOX, DOSE, "Binary file: Doe.bin"], [], "only the header"),
        ([*BOX, DOSE], [], "0 of its 24"),
        ([*BOX, DOSE], ROWS[:-1], "23 of its 24"),
        ([*BOX, DOSE], [*ROWS[:-1], ROWS[0]], "twice"),
        ([*BOX, DOSE], [*ROWS[:-1], "1, 2, 4, 1"], "does not declare"),
        ([*BOX, DOSE], [*ROWS[:-1], "1, 2, -1, 1"], "does not declare"),
        ([*BOX, DOSE], [*ROWS[:-1], "1, 2, 2.5, 1"], "does not declare"),
        ([*BOX, DOSE], ["Doe, 0, 0, 1", *ROWS[1:]], "line 8 "),
        ([*BOX, DOSE], [*ROWS[:-1], "1, 2, 3, Doe"], "line 31 "),
        ([*BOX, DOSE], [*ROWS[:-1], "1, 2, 3, 1,5"], "line 31 "),
    ],
)
def test_topas_is_refused_without_quoting_its_header(tmp_path, lines, rows, words):
    assert words in refusal(write_topas(tmp_path / "a.csv", lines, rows))


def test_a_cut_topas_file_is_refused(tmp_path):
    path = write_topas(tmp_path / "a.csv")
    path.write_text(path.read_text()[:-2])
    assert "cut short" in refusal(path)
    (tmp_path / "a.bin").write_bytes(bytes(184))
    assert ".binheader file beside it" in refusal(tmp_path / "a.bin")
    write_topas(tmp_path / "a.binheader", rows=[])
    assert "184 bytes, but its header declares 192" in refusal(tmp_path / "a.bin")


def test_both_files_of_a_pair_are_one_input(tmp_path):
    pair = [write_topas(tmp_path / "a.binheader", rows=[]), tmp_path / "a.bin"]
    pair[1].write_bytes(EXPECTED.tobytes())
    digests = [hashlib.sha256(path.read_bytes()).hexdigest() for path in pair]
    for named in pair:
        assert files_in(named, "reference") == pair
        assert record_of(None, [], {"reference": named}, {})["sha256"] == {"reference": digests}
    (tmp_path / "b.3ddose").touch()
    assert listing_of(tmp_path).files == {"a": [pair[1]], "b": [tmp_path / "b.3ddose"]}


@pytest.mark.parametrize("seed", range(12))
def test_3ddose_with_uneven_voxels_and_any_line_breaks(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(tables, "_PIECE_BYTES", 37)
    rng = np.random.default_rng(seed)
    nx, ny, nz = counts = rng.integers(2, 6, 3).tolist()
    edges = [(np.cumsum(rng.integers(1, 9, count + 1)) / 4 - 3).tolist() for count in counts]
    values = rng.random(counts)
    doses = [float(values[x, y, z]) for z in range(nz) for y in range(ny) for x in range(nx)]
    numbers = [*counts, *itertools.chain(*edges), *doses, *[0.5] * (len(doses) * (seed % 2))]
    path = tmp_path / "a.3ddose"
    path.write_bytes(
        "".join(f"{each}{rng.choice([' ', '   ', chr(10), chr(13)])}" for each in numbers).encode()
    )
    dose = im.load(path)
    np.testing.assert_array_equal(dose.pixels, values.T)
    assert (dose.axes, dose.dose_tags, dose.geometry.directions) == ("ZYX", None, None)
    for found, along in zip(centres_of(dose), edges[::-1], strict=True):
        assert found.tolist() == [5 * (low + high) for low, high in itertools.pairwise(along)]


def test_3ddose_with_fortran_exponents(tmp_path):
    (path := tmp_path / "a.3ddose").write_text(f"{SMALL}0.1234-100 1.0D-16 0.5+101 2.5E-003\n")
    dose = im.load(path)
    assert (dose.axes, dose.pixels.tolist()) == ("ZYX", [[[0.1234e-100, 1e-16]], [[0.5e101, 2.5e-3]]])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"{SMALL}1 2 3\n", "3 of its 4 doses"),
        (f"{SMALL}1 2 3 4\n0.1 0.1\n", "2 uncertainties"),
        (f"{SMALL}1 2 3 4e-1", "cut short"),
        (f"{SMALL}1 2 3 Doe\n", "other than numbers"),
        (f"{SMALL}1 2 3 4.0-1.5\n", "other than numbers"),
        (f"{SMALL}1 2 3 4,5\n", "other than numbers"),
        (f"{SMALL.replace('0.2', '2')}1 2 3 4\n", "along z do not rise"),
        ("2 1.5 2\n", "numbers of voxels"),
        ("500 500 500\n", "too short"),
        ("5000 5000 5000\n", "size limit"),
    ],
)
def test_a_damaged_3ddose_is_refused(tmp_path, text, words):
    (path := tmp_path / "a.3ddose").write_text(text)
    assert words in refusal(path)


def test_a_long_line_is_read_in_pieces_past_the_limit_for_tables(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MAX_TABLE_MB", 1)
    edges = " ".join(map(str, range(101)))
    (path := tmp_path / "a.3ddose").write_text(f"100 100 100 {f'{edges} ' * 3}{'1.25000000E-016 ' * 10**6}")
    im.load(write_topas(tmp_path / "a.csv"))  # so that imports are not counted
    tracemalloc.start()
    try:
        dose = im.load(path)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (dose.pixels == 1.25e-16).all()
    assert peak < 1.5 * dose.pixels.nbytes


def write_slab(path, crossplane, inplane, depth):
    """Write the tank's beam as a .3ddose file whose voxels, 2 mm wide, have these centres."""
    axes = [np.array(along, float, ndmin=1) for along in (crossplane, inplane, depth)]
    doses = beam(*np.meshgrid(*axes, indexing="ij")).T.ravel()
    rows = [
        [len(along) for along in axes],
        *(np.append(along - 1, along[-1] + 1) / 10 for along in axes),
        doses,
    ]
    Path(path).write_text("".join(" ".join(map(str, row)) + "\n" for row in rows))
    return path


def test_a_thin_simulation_keeps_its_place(here):
    across, down = np.arange(-74, 75, 2), np.arange(1, 160, 2)
    slab, volume = write_slab("xz.3ddose", across, 0, down), write_slab("all.3ddose", across, across, down)
    assert im.gamma(slab, volume).maximum < 1e-6
    assert im.gamma(im.load(slab).pixels[:, 0], slab).maximum < 1e-6
    assert im.compare_dose(slab, write_slab("yz.3ddose", 0, across, down), min_pass_rate=50).verdict == "fail"
    with pytest.raises(im.InputError, match="do not overlap"):
        im.gamma(write_slab("x.3ddose", across, 0, 21), write_slab("y.3ddose", 0, across, 51), relative="max")
    scans = write_mcc("a.mcc", usual_scans())
    found = im.compare_scans(scans, slab, entry=(0, 0, 0), reference_key="1,2", min_pass_rate=100)
    assert found.verdict == "pass"
    assert im.gamma(scans, write_slab("z.3ddose", 0, 0, down), reference_key=1).pass_rate == 100
    for number, line in (2, "y.3ddose"), (1, write_slab("off.3ddose", 70, 0, down)):
        with pytest.raises(im.InputError, match="entry"):
            im.gamma(scans, line, reference_key=number)
    assert im.load(slab).geometry.spacing == pytest.approx((2, 2, 2))
    with pytest.raises(im.InputError, match=r"Most of scan 3 .* lies outside"):
        im.compare_scans(scans, slab, entry=(0, 0, 0), relative="centre")
    assert "tank-turned" not in codes(im.compare_scans(scans, slab, entry=(0, 0, 0), reference_key=3))
    with pytest.raises(im.InputError, match=r"scan 4 .* 25 mm off axis, lies outside .* reference_key"):
        im.compare_scans(scans, "z.3ddose", entry=(0, 0, 0), reference_key="1,4")


def test_a_tiny_reference_is_not_said_to_be_constant():
    found = im.compare(1e-18 * EXPECTED.ravel(), EXPECTED.ravel())
    assert f"the RMSE would be {1e-18 * EXPECTED.std():.4g}," in message(found, "worse-than-mean")


@pytest.mark.parametrize("seed", range(4))
def test_volumes_follow_the_boundaries_of_uneven_voxels(tmp_path, seed):
    rng = np.random.default_rng(seed)
    widths = [rng.choice([0.2, 0.5, 1], size) for size in (3, 4, 5)]  # in cm, along x, y and z
    doses, inside = rng.integers(1, 9, (5, 4, 3)), rng.random((5, 4, 3)) < 0.5
    lines = [3, 4, 5], *(np.cumsum([0, *each]) for each in widths), doses.ravel()
    (path := tmp_path / "a.3ddose").write_text("".join(" ".join(map(str, each)) + "\n" for each in lines))
    volumes = np.einsum("i,j,k->kji", *widths)[inside]
    expected = pytest.approx([volumes.sum(), np.average(doses[inside], weights=volumes)])
    assert [im.dvh(path, inside).metric(name) for name in ("volume", "mean")] == expected
    at_centres = im.Image(doses, coordinates=centres_of(im.load(path)))
    for histogram in im.compare_dose(at_centres, path, structures={"a": inside}).dvhs["a"]:
        assert [histogram.metric(name) for name in ("volume", "mean")] == expected
    # The same voxels, after they were reordered to the axes of a dose in a patient.
    image = im.load(path)
    placed = image.replace(geometry=image.geometry.placed_at((0, 0, 0), np.eye(3)[::-1]))
    turned = im.dvh(placed.flip(0).transpose([2, 1, 0]), inside[::-1].T)
    assert [turned.metric(name) for name in ("volume", "mean")] == expected


def test_a_sparse_file_that_has_lost_its_last_rows_does_not_pass(tmp_path):
    lines = *BOX, DOSE, "Showing only rows that have sum > 0 Gy"
    whole, cut = write_topas(tmp_path / "a.csv", lines), write_topas(tmp_path / "b.csv", lines, ROWS[:-4])
    pairs = (whole, whole), (whole, cut), (cut, whole)
    assert [im.compare_dose(*pair, protocol="tg218").verdict for pair in pairs] == ["pass", "fail", "fail"]


@pytest.mark.parametrize("signs", list(itertools.product((1, -1), repeat=2)))
@pytest.mark.parametrize("is_on_its_side", [False, True])
def test_positions_are_the_patients_however_the_patient_lies(tmp_path, signs, is_on_its_side):
    def dose(x, y, z):
        return 30 + x / 2 + y / 4 + z

    z, y, x = np.meshgrid(*[[1.0, 3, 7]] * 3, indexing="ij")
    text = "3 3 3\n" + "0 0.2 0.4 1\n" * 3 + " ".join(map(str, dose(x, y, z).ravel())) + "\n"
    (path := tmp_path / "a.3ddose").write_text(text)
    across, down = (np.eye(3)[:2] * np.reshape(signs, (2, 1)))[:: -1 if is_on_its_side else 1]
    directions = np.array([np.cross(across, down), down, across])
    places = np.tensordot(directions.T, 2 * np.indices((11, 11, 11)) - 10, 1)
    plan = im.Image(dose(*places), axes="ZYX").replace(
        geometry=im.Geometry.in_patient(places[:, 0, 0, 0], 2 * directions)
    )
    result = im.compare_dose(path, plan)
    assert (result["max_error"], result.conventions["not_overlapping"]) == (pytest.approx(0, abs=1e-9), 0)
