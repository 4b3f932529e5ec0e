"""Pass a file that is a copy of its baseline, without decoding either."""

import filecmp
from pathlib import Path

from imgmetrics.loaders.pictures.png_chunks import is_intact_png
from imgmetrics.testing.tolerance import Tolerance

NO_DIFFERENCES = {"differing_pixels": 0, "max_error": 0.0, "rmse": 0.0, "mae": 0.0}
SAME_FILE = (
    "The baseline and the output are one file, so the test could never fail. Make the baseline a copy."
)


def is_passing_copy(baseline: Path, output: Path, tolerance: Tolerance) -> bool:
    """False leaves the verdict to the pixels. Only a PNG has checksums that show it to be whole."""
    if not (
        tolerance.passes_any_copy
        and baseline.suffix.lower() == ".png"
        and baseline.is_file()
        and output.is_file()
    ):
        return False
    filecmp.clear_cache()  # which goes by size and time alone
    return filecmp.cmp(baseline, output, shallow=False) and is_intact_png(baseline.read_bytes())
