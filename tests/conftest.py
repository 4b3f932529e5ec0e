import os
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import ROOT


@pytest.fixture(scope="session")
def shared_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        give_up = pytest.fail if os.environ.get("IMGMETRICS_REQUIRE_DATA") else pytest.skip
        give_up("the public test files are not in ../shared/data")
    return folder


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def here(tmp_path, monkeypatch):
    """Work in an empty folder, so that tests can name files plainly."""
    monkeypatch.chdir(tmp_path)
    return Path()
