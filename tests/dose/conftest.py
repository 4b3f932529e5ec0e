import json

import pytest

from tests.dose.files import ONES, REGIONS, write_beam, write_structures


@pytest.fixture(scope="session")
def public(shared_data):
    return shared_data / "dose"


@pytest.fixture(scope="session")
def expected(public):
    return json.loads((public / "expected.json").read_text())


@pytest.fixture
def uniform_doses(here):
    """Write doses of 4 Gy and 5 Gy, and their structures as s.dcm."""
    write_structures("s.dcm", REGIONS)
    return write_beam("a.dcm", 4 * ONES, summation="PLAN"), write_beam("b.dcm", 5 * ONES, summation="PLAN")
