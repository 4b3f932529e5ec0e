"""Install the committed package outside the checkout, from a wheel and from a git URL, and use it."""

import json
import math
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

import numpy as np
from environment import ROOT
from skimage import io

PAIR = [ROOT / "sample_images" / f"photo_{role}.png" for role in ("reference", "prediction")]

TYPED_USE = """
import imgmetrics as im
from imgmetrics.loaders import load
from imgmetrics.metrics import rmse
value: float = rmse(load("a.png"), [1.0], crop=1) + im.compare("a", "b")["mse"]
im.mse("a", "b", maks=None)  # type: ignore[call-arg]
im.nrmse("a", "b", normalization="range")  # type: ignore[arg-type]
"""


def check(requirement: str, folder: Path) -> None:
    python = folder / "bin" / "python"
    pip = [sys.executable, "-m", "pip", "--python", python, "--quiet"]
    subprocess.run([*pip, "install", requirement], check=True, cwd=folder)
    command = [folder / "bin" / "imgmetrics", "compare", *PAIR, "--cross-check", "--json"]
    result = json.loads(subprocess.check_output(command, cwd=folder))
    reference, prediction = (io.imread(path).astype(float) for path in PAIR)
    if not math.isclose(result["metrics"]["mse"], np.mean((reference - prediction) ** 2)):
        sys.exit(f"Installed from {requirement}, the command gave {result['metrics']}.")
    # Strict mypy fails on an ignore that is not needed, so this also shows that mistakes are seen.
    mypy = [sys.executable, "-m", "mypy", "--strict", "--python-executable", python, "-c", TYPED_USE]
    subprocess.run(mypy, check=True, cwd=folder)
    subprocess.run([*pip, "uninstall", "--yes", "imgmetrics"], check=True, cwd=folder)
    print(f"Works when installed from {requirement}")


with tempfile.TemporaryDirectory() as scratch:
    subprocess.run(
        [sys.executable, "-m", "build", "--outdir", scratch, ROOT], check=True, stdout=subprocess.DEVNULL
    )
    # It starts empty, so it shows a dependency that is not declared. The second install reuses the others.
    environment = Path(scratch, "environment")
    venv.create(environment)
    check(str(next(Path(scratch).glob("*.whl"))), environment)
    check(f"git+{ROOT.as_uri()}", environment)
