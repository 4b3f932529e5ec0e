import pytest


@pytest.fixture
def stack(rng):
    x = rng.uniform(0, 1, (30, 12, 12, 3))
    return x, x + rng.normal(0, 0.1, x.shape) * rng.uniform(0.3, 2, (30, 1, 1, 1))


@pytest.fixture
def truth(rng):
    return rng.uniform(0.2, 0.8, (8, 10, 10))
