import pytest

from imgmetrics._engine import blocks as slabs
from imgmetrics._engine import materialize
from imgmetrics._inputs import opening
from imgmetrics.loaders.arrays import zarr_folders


@pytest.fixture
def small_slabs(monkeypatch):
    """Treat small files as large ones, and cut them into many slabs."""
    monkeypatch.setattr(opening, "STREAM_ABOVE_BYTES", 0)
    monkeypatch.setattr(zarr_folders, "_DECODED_BYTES", 20_000)
    monkeypatch.setattr(slabs, "_USUAL_BYTES", 20_000)
    monkeypatch.setattr(slabs, "LARGEST_BYTES", 80_000)
    monkeypatch.setattr(materialize, "LARGEST_BYTES", 80_000)
