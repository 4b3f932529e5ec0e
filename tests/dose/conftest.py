import json

import pytest


@pytest.fixture(scope="session")
def public(shared_data):
    return shared_data / "dose"


@pytest.fixture(scope="session")
def expected(public):
    return json.loads((public / "expected.json").read_text())
