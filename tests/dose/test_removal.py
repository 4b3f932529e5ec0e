"""The other jobs work in a copy of the package that has no dose folder."""

import re
import shutil
from pathlib import Path

import imgmetrics as im
from tests.helpers import run_python

REGISTRATION = r" *from imgmetrics\.dose\.job import DoseJob\s+return DoseJob\(\)"
CODE = """
import pathlib, numpy as np, imgmetrics as im
assert pathlib.Path(im.__file__).parent.samefile("imgmetrics")
x = np.zeros((2, 4, 4))
print(im.compare(x, x + 0.5, limits="mae<1")["rmse"], im.evaluate(x, x + 0.25, metrics="mae").mean["mae"])
try:
    im.compare(x, x, spacing=2)
except TypeError as error:
    print(str(error).partition(".")[0])
"""


def test_compare_and_evaluate_need_no_doses(tmp_path):
    ignored = shutil.ignore_patterns("dose", "__pycache__")
    package = shutil.copytree(Path(im.__file__).parent, tmp_path / "imgmetrics", ignore=ignored)
    file = package / "_compare/position_job.py"
    file.write_text(re.sub(REGISTRATION, "", file.read_text()))
    printed = run_python(CODE, cwd=tmp_path).splitlines()
    assert printed == ["0.5 0.25", "unexpected keyword argument 'spacing'"]
