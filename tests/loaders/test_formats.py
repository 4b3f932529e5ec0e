"""How the formats of higher layers join those of the loaders."""

import numpy as np

import imgmetrics as im
from imgmetrics.loaders.formats import is_image_table, is_one_image
from tests.helpers import run_python


def test_a_folder_with_a_sparse_dose_is_one_image(tmp_path):
    assert not is_one_image(tmp_path)
    (tmp_path / "dose.csv").write_text(",data\n3,2.5\n")
    assert is_one_image(tmp_path)
    assert im.load(tmp_path).pixels[0, 0, 3] == 2.5


def test_only_a_table_with_a_signature_is_known_to_be_an_image(tmp_path):
    (tmp_path / "dose.csv").write_text(",data\n3,2.5\n")
    (tmp_path / "notes.csv").write_text("P1 name,score\na,2.5\n")
    assert is_image_table(tmp_path / "dose.csv")
    assert not is_image_table(tmp_path / "notes.csv")


def test_reading_an_array_imports_no_other_reader(tmp_path):
    np.save(path := tmp_path / "a.npy", np.zeros((2, 2)))
    unwanted = {"imgmetrics.dose", "imagecodecs", "imageio", "tifffile"}
    code = f"import sys, imgmetrics as im; im.load({str(path)!r}); print({unwanted!r} & set(sys.modules))"
    assert run_python(code) == "set()"
