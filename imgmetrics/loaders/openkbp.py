"""Read OpenKBP's patient folders, whose sparse CSV files list voxels of a 128³ grid."""

import io
import math
from pathlib import Path

import numpy as np

from imgmetrics.core.arrays import Array
from imgmetrics.core.errors import InputError
from imgmetrics.core.geometry import Geometry
from imgmetrics.core.image import Image
from imgmetrics.loaders.request import Request
from imgmetrics.loaders.tables import text_of

SIGNATURE = rb'(\xef\xbb\xbf)?("")?,"?data"?\r?\n'
DOSE, POSSIBLE_DOSE = "dose.csv", "possible_dose_mask"
_SPACING = "voxel_dimensions.csv"
_SHAPE = 128, 128, 128


def is_patient(folder: Path) -> bool:
    return (folder / DOSE).is_file()


def structure_files(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.glob("[!.]*.csv")) if path.name not in (DOSE, _SPACING, "ct.csv")]


def read(request: Request) -> Image:
    """Read a dose or, where the file lists no values, a mask. The spacing comes from the file beside it."""
    path = Path(request.name)
    body = text_of(path).partition("\n")[2].strip()
    is_mask = body.partition("\n")[0].rstrip().endswith(",") or not body
    table = _table(path, body, 1 if is_mask else 2) if body else np.zeros((0, 1))
    indices = table[:, 0].astype(np.intp)
    if ((indices != table[:, 0]) | (indices < 0) | (indices >= math.prod(_SHAPE))).any():
        raise InputError(
            f"{path} has an index that is not a voxel of OpenKBP's 128 x 128 x 128 grid. Export it again."
        )
    values = np.zeros(_SHAPE, bool if is_mask else np.float64)
    values.flat[indices] = True if is_mask else table[:, 1]
    image = Image(values)
    if (spacing := path.with_name(_SPACING)).is_file():
        image.geometry = Geometry.of(
            _table(spacing, text_of(spacing), None).ravel().tolist(), None, len(_SHAPE)
        )
    return image


def _table(path: Path, text: str, columns: int | None) -> Array:
    try:
        table = np.loadtxt(
            io.StringIO(text), delimiter=",", usecols=0 if columns == 1 else None, quotechar='"', ndmin=2
        )
        if columns and table.shape[1] != columns:
            raise ValueError(f"its rows have {table.shape[1]} cells, not {columns}")
    except ValueError as error:
        raise InputError(
            f"{path} is not as OpenKBP writes it, with commas and decimal points: {error}"
        ) from error
    return table
