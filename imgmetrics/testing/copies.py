"""Pass a file that is a copy of its baseline, without decoding either."""

from pathlib import Path

from imgmetrics.core.errors import InputError
from imgmetrics.loaders.formats import is_whole_in_itself
from imgmetrics.testing.tolerance import Tolerance

NO_DIFFERENCES = {"differing_pixels": 0, "max_error": 0.0, "rmse": 0.0, "mae": 0.0}
_CHUNK_BYTES = 1 << 20


def is_passing_copy(baseline: Path, output: Path, tolerance: Tolerance) -> bool:
    """False leaves the verdict to a comparison of the pixels."""
    if (
        not (tolerance.passes_any_copy and baseline.is_file() and output.is_file())
        or baseline.stat().st_size != output.stat().st_size
    ):
        return False
    with baseline.open("rb") as one, output.open("rb") as other:
        while chunk := one.read(_CHUNK_BYTES):
            if chunk != other.read(_CHUNK_BYTES):
                return False
    try:
        return is_whole_in_itself(baseline)
    except InputError:
        return False
