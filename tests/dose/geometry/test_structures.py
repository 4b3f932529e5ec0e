import shutil
from pathlib import Path

import numpy as np
import pytest

import imgmetrics as im
from tests.dose.files import square, write_dose, write_structures
from tests.helpers import codes


def structure(polygons, **options):
    return im.load_structures(write_structures("s.dcm", {"empty": [], "Organ": polygons}, **options))["organ"]


@pytest.mark.parametrize("winding", [1, -1])
def test_a_ring_keeps_its_hole(here, winding):
    dose = np.full((3, 12, 12), 10.0)
    dose[:, 4:8, 4:8] = 50
    write_dose("d.dcm", dose, (0, 1, 2), spacing=(1, 1))
    ring = structure(
        [polygon for z in (2, 0, 1) for polygon in (square(0.5, 10.5, z), square(3.5, 7.5, z)[::winding])][
            ::winding
        ]
    )
    for given in ("d.dcm", im.Image(dose, spacing=1, origin=0)):
        histogram = im.dvh(given, ring)
        # Of the 16 hot voxels' interpolated dose, 3.75² stay within the hole.
        mean = 10 + 40 * (16 - 3.75**2) / 84
        assert (histogram.volume_cc, histogram.metric("mean")) == pytest.approx((0.252, mean), rel=1e-3)
        as_mask = im.dvh(given, ring.mask(given))
        assert (as_mask.volume_cc, as_mask.metric("mean"), as_mask.metric("max")) == pytest.approx(
            (0.252, 10, 10)
        )
        assert list(ring.mask(given).sum(axis=(1, 2))) == [84] * 3


@pytest.mark.parametrize(
    ("position", "orientation"), [((0, 0, 0), (1, 0, 0, 0, 1, 0)), ((9, 9, 0), (-1, 0, 0, 0, -1, 0))]
)
def test_touching_shapes_neither_overlap_nor_leave_a_gap(here, position, orientation):
    write_dose("d.dcm", np.ones((2, 10, 10)), (0, 1), position, orientation, (1, 1))
    mask = structure([square(2, 5, 0), square(2, 5, 1)]).mask("d.dcm")[0]
    assert np.argwhere(mask[:: orientation[0], :: orientation[0]]).tolist() == [
        [y, x] for y in (2, 3, 4) for x in (2, 3, 4)
    ]


def test_a_structure_larger_than_the_grid(here):
    write_dose("d.dcm", np.tile([30, 10], (2, 2, 1)), (0, 10), (5, 5, 0), spacing=(10, 10))
    histogram = im.dvh("d.dcm", structure([square(0, 20, z) for z in (0, 10, 20, 30)]))
    figures = (
        histogram.volume_cc,
        histogram.covered_cc,
        histogram.metric("V20Gy"),
        histogram.metric("V20Gy[%]"),
    )
    assert (figures, codes(histogram)) == (
        pytest.approx((16, 8, 4, 50), rel=1e-4),
        ["structure-outside-grid"],
    )
    with pytest.raises(im.InputError, match="frames of reference"):
        im.dvh("d.dcm", structure([square(0, 20, 0)], frame="1.9"))


def test_dx_never_falls_to_zero():
    doses = 76 + np.arange(10).reshape(1, 2, 5) / 10
    steps, linear = (im.dvh(doses, doses > 0, spacing=1, interpolation=name) for name in ("steps", "linear"))
    assert [steps.metric(f"D{x}%") for x in (100, 99, 98, 97, 90, 0)] == [76, 76, 76, 76, 76.1, 76.9]
    assert [linear.metric(f"D{x}%") for x in (99, 98, 97)] == pytest.approx([76.009, 76.018, 76.027])


def test_metrics_by_name():
    doses = np.arange(1.0, 21).reshape(2, 2, 5)
    histogram = im.dvh(doses, (doses > 8) & (doses <= 18), spacing=10, prescription=15)
    expected = {
        "D2cc": 17,
        "d 0,5 cc": 18,
        "D11cc": np.nan,
        "D50": 14,
        "V1500cGy": 4,
        "V80%": 7,
        "Dmean": 13.5,
        "HI": 9 / 14,
        "CI": 16 / 60,
    }
    assert {name: histogram.metric(name) for name in expected} == pytest.approx(expected, nan_ok=True)
    for name in ("V20", "D120%", "D5Gy", "mode"):
        with pytest.raises(im.InputError, match="D95%"):
            histogram.metric(name)
    with pytest.raises(im.InputError, match="never guessed"):
        im.dvh(doses, doses > 8).metric("D2cc")


def test_label_maps_and_archives_on_any_grid(here):
    dose, labels = (
        im.Image(np.indices((4, 4, 4))[2] * 10.0, spacing=2, origin=0),
        np.zeros((8, 8, 8), np.uint8),
    )
    labels[:2, :2, 1:4], labels[7] = 1, 5
    found = im.load_structures(im.Image(labels, spacing=1, origin=-0.5), names={1: "PTV"})
    histogram = im.dvh(dose, found["PTV"])
    assert (list(found), histogram.volume_cc, histogram.metric("mean")) == (
        ["PTV", "5"],
        pytest.approx(0.012),
        pytest.approx(20 / 3),
    )
    np.savez("masks.npz", left=dose.pixels < 15, right=dose.pixels > 15)
    assert im.dvh(dose, im.load_structures("masks.npz")["right"]).metric("mean") == pytest.approx(25)
    for given, words in ((labels, "not on the grid"), (dose.pixels / 100, "fractions")):
        with pytest.raises(im.InputError, match=words):
            im.dvh(dose, given)


def test_the_public_plan(public, expected):
    dose, structures = (
        im.load(public / "dicompyler/rtdose.dcm"),
        im.load_structures(public / "dicompyler/rtss.dcm"),
    )
    assert codes(im.dvh(dose, structures["Areola"])) == ["structure-empty"]
    for name, facts in expected["dvh"]["polygon_volumes"]["rois"].items():
        histogram, peer, volume = (
            im.dvh(dose, structures[name]),
            expected["dvh"]["dicompyler_core"]["rois"][name],
            facts["full_end_slabs_cc"],
        )
        assert histogram.volume_cc == pytest.approx(volume, rel=0.002)
        assert histogram.findings == []
        as_mask = im.dvh(dose, structures[name].mask(dose))  # the peer does not interpolate
        for metric in ("min", "mean", "max", "D98", "D95", "D50", "D2", "D2cc") if volume > 10 else ():
            assert as_mask.metric(metric) == pytest.approx(peer[f"{metric}_gy"], abs=0.02), (name, metric)


@pytest.mark.parametrize("share", [0.3, 0.9])
def test_a_cut_structure_set_is_refused(here, public, share):
    content = (public / "dicompyler/rtss.dcm").read_bytes()
    Path("cut.dcm").write_bytes(content[: int(share * len(content))])
    with pytest.raises(im.InputError, match="truncated"):
        im.load_structures("cut.dcm")


def test_openkbps_scores_for_a_patient_and_a_cohort(here, public, expected):
    patient, (first, second) = public / "openkbp/pt_302", expected["openkbp"]["predictions"]
    moved = np.roll(1.02 * im.load(patient).pixels, 1, axis=0)
    masked = moved * im.load_structures(patient)["possible_dose_mask"].mask(patient)
    result = im.compare_dose(patient, moved)
    assert (result["dose_score"], result["dvh_score"]) == pytest.approx(
        (first["dose_score"], first["dvh_score"]), abs=1e-6
    )
    Path("model").mkdir()
    for name, dose in (("pt_1", moved), ("pt_2", masked)):
        shutil.copytree(patient, f"truth/{name}", ignore=shutil.ignore_patterns("PTV*" * (name == "pt_2")))
        Path(f"model/{name}.csv").write_text(
            ",data\n" + "".join(f"{index},{dose.flat[index]}\n" for index in np.flatnonzero(dose))
        )
    cohort = im.evaluate("truth", "model", metrics="dose_score,dvh_score,gamma_pass_rate")
    truth = expected["openkbp"]["reference_dvh_metrics_gy"]
    errors = [
        abs(value - truth[name][metric])
        for index, prediction in enumerate((first, second))
        for name, metrics in prediction["dvh_metrics_gy"].items()
        for metric, value in metrics.items()
        if not (index and name.startswith("PTV"))
    ]
    assert cohort.mean["dose_score"] == pytest.approx(
        (first["dose_score"] + second["dose_score"]) / 2, abs=1e-6
    )
    assert cohort.pooled["dvh_score"] == pytest.approx(np.mean(errors), abs=1e-6)
    assert cohort.images["pt_1"]["gamma_pass_rate"] == result["gamma_pass_rate"]
