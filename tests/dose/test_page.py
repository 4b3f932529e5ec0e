import re
from pathlib import Path

import numpy as np
import pytest
import SimpleITK
from scipy import ndimage

import imgmetrics as im
from tests.helpers import command
from tests.report.browsing import check_on_a_phone, point_at, printed, readout, rows_of, seen, settled


def dose_at(x, y, z):
    """Highest to the patient's left, front and head."""
    return 50 * np.exp(-((x - 20) ** 2 + (y + 16) ** 2 + (z - 12) ** 2) / 900)


def write_volume(name, function, step, directions):
    image = SimpleITK.Image([round(96 / step) + 1] * 3, SimpleITK.sitkFloat32)
    image.SetSpacing([step] * 3)
    image.SetDirection(np.ravel(directions).tolist())
    image.SetOrigin(np.dot(directions, [-48.0] * 3).tolist())
    along = np.indices(image.GetSize())[::-1] * step - 48.0
    volume = SimpleITK.GetImageFromArray(function(*np.tensordot(directions, along, 1)).astype("f4"))
    volume.CopyInformation(image)
    SimpleITK.WriteImage(volume, name)
    return name


def numbers(words):
    return [float(each) for each in re.findall(r"(?<![\w%/.])[-+]?\d+\.?\d*(?![\w%.])", words)]


@pytest.mark.parametrize(
    "directions", [np.eye(3), np.diag([-1.0, -1, -1]), np.array([[0.0, 0, -1], [1, 0, 0], [0, -1, 0]])]
)
def test_planes_are_linked_and_face_the_patient_in_any_stored_order(here, open_page, directions):
    reference = write_volume("x.mha", dose_at, 4, directions)
    prediction = write_volume("y.mha", lambda *place: 1.01 * dose_at(*place), 4, directions)
    ct = write_volume("ct.mha", lambda x, y, z: 10 * x + 5 * y - 2.5 * z, 2, np.diag([1.0, -1, 1]))
    assert command("dose", reference, prediction, "--report", "page.html", "--ct", ct).exit_code == 0
    page = open_page("page.html")
    assert page.locator("h2").first.inner_text() == "No verdict"
    assert numbers(readout(page))[:6] == [20, -16, 12, 50, 50.5, 0.5]
    page.get_by_label("Opacity").fill("1")
    for name, across, down in (("Axial", 1, -1), ("Coronal", 1, -1), ("Sagittal", -1, -1)):
        pixels = seen(page.get_by_role("img", name=f"{name} dose"))
        hot = np.argwhere(
            (pixels[..., 0] > 245) & (pixels[..., 1] > 150) & (pixels[..., 2] > 100) & (pixels[..., 2] < 200)
        )
        assert np.sign(np.median(hot, axis=0) - np.divide(pixels.shape[:2], 2)).tolist() == [down, across]
    point_at(page.get_by_role("img", name="Coronal dose"), 0.38, 0.62)
    page.mouse.down()
    page.mouse.up()
    page.mouse.wheel(0, 100)
    x, y, z, dose, *_, units = numbers(readout(page))
    assert (x < 0, y, z < 0) == (True, -12, True)
    assert (dose, units) == (
        pytest.approx(dose_at(x, y, z), abs=0.005),
        pytest.approx(10 * x + 5 * y - 2.5 * z, abs=20),
    )
    index = np.dot([x, y, z], directions) / 4 + 12
    for heading, place, axis in zip(page.locator("h3").all_inner_texts(), (z, y, x), (2, 1, 0), strict=True):
        assert numbers(heading) == [index[np.abs(directions[axis]).argmax()], place]


@pytest.mark.parametrize("step", [1, -1])
def test_the_first_row_of_a_plane_is_on_top_whether_its_positions_rise_or_fall(here, open_page, step):
    along = np.arange(-48.0, 49, 4)
    plane = im.Image(dose_at(along, along[:, None], 12), coordinates=[step * along, along])
    im.compare_dose(plane, plane).report("page.html")
    page = open_page("page.html")
    point_at(page.get_by_role("img", name="Plane dose"), 0.5, 0.2)
    y, x, dose = numbers(readout(page).replace("axis 0", "y").replace("axis 1", "x"))[:3]
    assert step * y < 0
    assert dose == pytest.approx(dose_at(x, step * y, 12), abs=0.005)


def test_a_ct_that_does_not_belong_is_refused(here):
    reference = write_volume("x.mha", dose_at, 4, np.eye(3))
    far = SimpleITK.ReadImage(reference)
    far.SetOrigin([900, 0, 0])
    SimpleITK.WriteImage(far, "far.mha")
    for ct, words in (("far.mha", "does not overlap"), (np.ones((3, 4, 5)), "cannot be placed")):
        with pytest.raises(im.InputError, match=words):
            im.compare_dose(reference, reference).report("page.html", ct=ct)
    assert not Path("page.html").exists()


def test_a_failing_criterion_opens_first_and_every_structure_has_its_switch(here, open_page):
    x = dose_at(*np.mgrid[-40:41:4, -40:41:4, -40:41:4])
    structures = {f"shell {level}": x > level for level in range(10, 35)}
    result = im.compare_dose(
        x, 1.03 * x, spacing=4, structures=structures, gamma=["5%/3mm", "1%/0.2mm"], min_pass_rate=95
    )
    result.report("page.html")
    page = open_page("page.html")
    assert page.locator("h2").first.inner_text() == "Verdict: fail"
    page.get_by_role("button", name="None").first.click()
    stage = page.get_by_role("img", name="axis 0 map")

    def failing():
        pixels = seen(stage, margin=30)  # without the letters
        return np.mean((pixels[..., 0] - pixels[..., 2] > 100) & (pixels[..., 1] < 0.65 * pixels[..., 0]))

    assert "gamma, 1%/0.2mm global" in page.locator("figcaption").nth(1).inner_text()
    assert failing() > 0.05
    page.get_by_label("Map", exact=False).first.select_option("Gamma, 5%/3mm global")
    assert failing() == 0
    before, curves = seen(stage), page.locator(".curves g:not([hidden])")
    assert curves.count() == 0
    page.get_by_label("shell 34").last.check()
    assert (
        curves.locator("title").all_text_contents(),
        page.get_by_label("shell 34").first.is_checked(),
    ) == (["shell 34"], True)
    assert (seen(stage) != before).any(axis=-1).sum() > 300
    dose, volume = np.array(
        [each.split(",") for each in curves.locator("polyline").first.get_attribute("points").split()], float
    ).T
    assert dose[volume < 50][-1] / 100 * 1.03**2 * 50 == pytest.approx(np.median(x[x > 34]), abs=0.4)


def test_a_large_noisy_dose_fits_and_loses_no_failure(here, open_page, rng):
    x = rng.uniform(30, 60, (130, 150, 170))
    y = x + rng.normal(0, 0.1, x.shape)
    y[71, 33, 101] += 20
    im.compare_dose(x, y, spacing=3, max_gamma=2, search="voxel").report("page.html")
    assert Path("page.html").stat().st_size < 10e6
    page = open_page("page.html")
    assert "one voxel in each 2 x 2 x 2 is shown" in page.inner_text(".viewer")
    assert float(re.findall(r"gamma (\S+)", readout(page))[0]) > 1


def test_a_profile_shows_its_points_and_gamma_against_position():
    x = dose_at(np.arange(-30.0, 60, 3), -16, 12)
    result = im.compare_dose(x, 1.02 * x, spacing=3)
    _, doses, gammas = result.plot().axes
    assert (doses.lines[1].get_linestyle(), doses.lines[1].get_ydata().tolist()) == ("None", x.tolist())
    assert np.array_equal(gammas.lines[0].get_ydata(), result.gamma["3%/2mm global"].map, equal_nan=True)


def test_a_real_plan_on_paper_sorted_and_on_a_phone(here, open_page, shared_data):
    folder = shared_data / "dose/dicompyler"
    dose = im.load(folder / "rtdose.dcm")
    moved = dose.replace(source=ndimage.shift(dose.pixels, (0, 0.4, 0), order=1))
    result = im.compare_dose(
        dose, moved, structures=folder / "rtss.dcm", goals=["Heart: V5Gy[%] < 10", "Heart: mean < 1"]
    )
    result.report("page.html")
    page = open_page("page.html")
    assert [row[2].split()[1] for row in rows_of(page, "Verdict")] == ["%", "Gy"]
    rows, sheets = rows_of(page, "Dose-volume metrics"), printed(page)
    assert {row[1]: row[2] for row in rows if row[1] in ("D2cc", "V20Gy", "HI")} == {
        "D2cc": "Gy",
        "V20Gy": "cc",
        "HI": "none",
    }
    assert len(rows) > 80
    for row in (*rows, *rows_of(page, "Errors in Gy")):
        assert " ".join(row) in "".join(sheets)
    assert '"undefined" means' in "".join(sheets)
    for heading, below in (("Planes\n", "Isodose lines"), ("Dose-volume histograms\n", "dose (Gy)")):
        assert [below in sheet for sheet in sheets if heading in sheet] == [True]
    page.get_by_role("button", name="voxels").click()
    voxels = [row[1] for row in rows_of(settled(page), "Errors in Gy")]
    assert (voxels[0], voxels[-1]) == ("26", "2,452,548")
    assert voxels == sorted(voxels, key=lambda words: int(words.replace(",", "")))
    check_on_a_phone(page)
