"""Bytes and open files stand in for paths, and text need not be UTF-8 in its remarks."""

import contextlib
import io
import tempfile
import zipfile
from pathlib import Path

import h5py
import nibabel
import numpy as np
import pytest
import SimpleITK
from numpy.testing import assert_array_equal

import imgmetrics as im
from imgmetrics._core.options import DEFAULTS
from imgmetrics._inputs import opening
from imgmetrics.testing import assert_images_close
from tests.dose.files import square, write_dose, write_structures
from tests.helpers import write_png
from tests.loaders.test_bad_files import WRITERS

X = np.arange(144, dtype=np.uint8).reshape(12, 12)


def write_hdf5(name):
    with h5py.File(name, "w") as file:
        file["x"] = X


def write_with_itk(name):
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(X), name, useCompression=True)


ALL_WRITERS = WRITERS | {
    "a.h5": write_hdf5,
    "a.nii.gz": lambda name: nibabel.Nifti1Image(X, np.eye(4)).to_filename(name),
    "a.mha": write_with_itk,
    "a.nrrd": write_with_itk,
    "a.dcm": lambda name: write_dose(name, np.stack([X, X]) / 2, [0, 2]),
}


@pytest.mark.parametrize("name", ALL_WRITERS)
def test_every_format_is_read_from_bytes(here, name, monkeypatch):
    ALL_WRITERS[name](name)
    content, expected = Path(name).read_bytes(), im.load(name).pixels
    Path(name).unlink()
    monkeypatch.setattr(opening, "STREAM_ABOVE_BYTES", 0)  # there is no path to stream from
    assert_array_equal(opening.open_image(content, "reference", DEFAULTS).pixels, expected, strict=True)


@pytest.fixture(params=["bytes", "bytearray", "buffer", "BytesIO", "open", "temporary", "zip"])
def given(request, here):
    """Give a file's content in one of the forms. What was just written stands at its end."""
    with contextlib.ExitStack() as stack:

        def convert(name):
            content = Path(name).read_bytes()
            if request.param == "open":
                return stack.enter_context(Path(name).open("rb"))
            if request.param == "zip":
                with zipfile.ZipFile(archive := io.BytesIO(), "w") as writer:
                    writer.write(name)
                return stack.enter_context(zipfile.ZipFile(archive).open(name))
            if request.param in ("bytes", "bytearray"):
                return content if request.param == "bytes" else bytearray(content)
            is_temporary = request.param == "temporary"
            file = stack.enter_context(tempfile.NamedTemporaryFile()) if is_temporary else io.BytesIO()
            file.write(content)
            return file.getbuffer() if request.param == "buffer" else file

        yield convert


def test_functions_take_every_form(given):
    for name, pixels in (("x.png", X), ("y.png", X + 3 * (X > 71).astype("u1")), ("mask.png", X // 72)):
        write_png(name, pixels)
    x, y, mask = map(given, ("x.png", "y.png", "mask.png"))
    assert_array_equal(im.load(x).pixels, X)
    assert (im.mae(x, x), im.mae(x, y), im.mae(x, y, mask=mask), im.mae([x, x], [x, y])) == (0, 1.5, 3, 0.75)
    assert im.compare(x, y, labels=mask, metrics="mae").per_label == {1: {"mae": 3}}
    assert im.evaluate(x, y, metrics="mae").mean["mae"] == 1.5
    assert im.evaluate([x, x], [x, y], mask=[mask, mask], metrics="mae").mean["mae"] == 1.5
    assert_images_close(x, X)
    with pytest.raises(AssertionError, match="does not match"):
        assert_images_close(x, y)


def test_doses_and_structures_take_every_form(given):
    write_dose("dose.dcm", np.full((5, 20, 20), 2.0), range(0, 10, 2))
    write_structures("structures.dcm", {"PTV": [square(5, 25, z) for z in (2, 4, 6)]})
    assert list(im.load_structures(given("structures.dcm"))) == ["PTV"]
    np.testing.assert_allclose(im.sum_doses([given("dose.dcm")], weights=[3]).pixels, 6, rtol=1e-4)


def test_the_fixture_takes_bytes_and_open_files(pytester, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    pytester.makepyfile("""
        import io
        def test_it(image_baseline):
            with open("out.png", "rb") as file:
                for given in (file, content := file.read(), io.BytesIO(content)):
                    image_baseline.check(given)
    """)
    for pixels, options, status in ((X, ["--update-baselines"], 0), (X, [], 0), (X + 1, [], 1)):
        write_png("out.png", pixels)
        assert pytester.runpytest_subprocess("-p", "imgmetrics", *options).ret == status


def test_what_cannot_be_read_is_named_by_its_role(here):
    with Path(write_png("a.png", X)).open() as text, pytest.raises(im.InputError, match=r'prediction.*"rb"'):
        im.mae(X, text)
    with pytest.raises(im.InputError, match="the reference is truncated"):
        im.mae(Path("a.png").read_bytes()[:-20], X)


MCC = (
    "BEGIN_SCAN_DATA\r\nBEGIN_SCAN 1\r\nCOMMENT=21 °C, 5 µm foil\r\nMEAS_UNIT={}\r\n"
    "BEGIN_DATA\r\n0 4\r\n1 5\r\n2 3\r\nEND_DATA\r\nEND_SCAN 1\r\nEND_SCAN_DATA\r\n"
)
CSV = "# gantry at 90°, 21 °C\r\n# 5 µm foil\r\n# Größe\r\nposition,dose ({})\r\n0,4\r\n1,5\r\n2,3\r\n"


@pytest.mark.parametrize(("name", "text"), [("a.mcc", MCC), ("a.csv", CSV)], ids=["mcc", "csv"])
def test_a_remark_saved_by_windows_is_passed_over_but_not_a_unit(here, name, text):
    Path(name).write_bytes(text.format("Gy").encode("cp1252"))
    assert im.load(name).pixels.tolist() == [4, 5, 3]
    Path(name).write_bytes(text.format("µGy").encode("utf-8-sig"))
    assert im.load(name).pixels.tolist() == pytest.approx([4e-6, 5e-6, 3e-6])
    Path(name).write_bytes(text.format("µGy").encode("cp1252"))
    with pytest.raises(im.InputError, match="known"):
        im.load(name)


@pytest.mark.parametrize(
    "head",
    [
        *(f"{x},dose" for x in ("x (µ)", "x (µm)", "x µm", "x_µm", "xµm", "µm", "x [µmeter]", "x (Å)")),
        *(f"x,{dose}" for dose in ("dose µGy", "µGy", "dose_µGy")),
        *(f"{title}\nx,dose" for title in ("# units: µm", "Positions in µm", "Dose in µGy", "# µGy")),
        "x,dose\nµm,Gy",
        "x,dose\nmm,µGy",
    ],
)
def test_a_unit_with_a_stray_byte_is_not_known(here, head):
    Path("a.csv").write_bytes(f"{head}\n0,4\n1,5\n2,3\n".encode("cp1252"))
    with pytest.raises(im.InputError, match="known"):
        im.load("a.csv")


def test_a_table_in_utf_16_is_refused(here):
    Path("a.csv").write_text("x,dose\n0,4\n1,5\n2,3\n", encoding="utf-16")
    with pytest.raises(im.InputError, match="UTF-8"):
        im.load("a.csv")


def test_the_bytes_of_a_table_are_refused_with_the_reason():
    with pytest.raises(im.InputError, match="CSV, is told by its extension, so pass its path"):
        im.load(b"x,dose\n0,4\n1,5\n")
