"""The public function that reads a file."""

from typing import Literal

from imgmetrics._core.advice import option
from imgmetrics._core.errors import InputError
from imgmetrics._core.image import Image, upright
from imgmetrics._core.limits import MAX_GB
from imgmetrics.loaders.formats import read_file
from imgmetrics.loaders.given_files import GivenFile


def load(
    path: GivenFile,
    *,
    key: str | int | None = None,
    orientation: Literal["applied", "stored"] | None = None,
    max_gb: float = MAX_GB,
) -> Image:
    """Read a picture, an array file or a medical volume; docs/formats.md lists the formats.

    Parameters
    ----------
    path : str, path, bytes or binary file
        A file, whose format is told by its content; or a folder of DICOM slices.
    key : str or int, optional
        The array, layer or series to take from a file or a folder that holds several.
    orientation : {"applied", "stored"}, optional
        Turn the picture as its orientation tag says, or drop the tag. By default the `Image` keeps the tag.
    max_gb : float, default 8
        A file that declares more decoded data is refused before anything is allocated.

    Returns
    -------
    Image
        Pages first, channels last, in the stored type and precision unless the file declares a calibration.

    Raises
    ------
    FileNotFoundError
        If there is no such file.
    InputError
        If the file is empty, truncated, pickled, too large or not an image.
    """
    if orientation not in (None, "applied", "stored"):
        raise InputError(option("orientation") + f" must be 'applied' or 'stored', not {orientation!r}.")
    image = read_file(path, key, max_gb, key_must_apply=True)
    return image if orientation is None else upright(image, is_applied=orientation == "applied")
