"""Read what TIFF's tags, and the conventions of ImageJ, OME and GDAL, declare beside the samples."""

from collections.abc import Sequence
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
from tifffile import EXTRASAMPLE, TiffFile, TiffPage

from imgmetrics._core.advice import option
from imgmetrics._core.axes import spatial_indices
from imgmetrics._core.declarations import Calibration, Georeference
from imgmetrics._core.errors import InputError
from imgmetrics._core.geometry import Geometry
from imgmetrics._core.image import Image
from imgmetrics._core.text import counted
from imgmetrics.loaders.calibration import decode_values, millimetres_in
from imgmetrics.loaders.pictures.common import (
    GDAL_METADATA_TAG,
    GDAL_NODATA_TAG,
    ORIENTATION_TAG,
    colour_space_of,
    orientation_of,
)
from imgmetrics.loaders.request import Request

_ICC_PROFILE = 34675
_PIXEL_SCALE, _TIEPOINTS, _TRANSFORMATION = 33550, 33922, 34264
_PIXEL_IS_POINT, _USER_DEFINED = 2, 32767
_STRAIGHT_LINE = 0


class _Step(NamedTuple):
    size: float
    unit_mm: float
    """The length of the file's unit, or 0 if that is not a length."""

    @property
    def millimetres(self) -> float:
        return self.size * self.unit_mm


def ome_images(request: Request, tiff: TiffFile) -> list[ElementTree.Element]:
    """Return the images that OME metadata declare. One that is partly in other files is refused."""
    if tiff.ome_metadata is None:
        return []
    root = ElementTree.fromstring(tiff.ome_metadata)
    files = {uuid.text for uuid in root.iterfind(".//{*}TiffData/{*}UUID")}
    if root.find("{*}BinaryOnly") is not None or len(files) > 1 or files - {root.get("UUID", *files or [""])}:
        raise InputError(
            f"{request.name} is one part of an OME-TIFF that is spread over several files. Save it as one "
            "file, or pass the whole array, from tifffile.imread(path)."
        )
    return root.findall("{*}Image")


def chosen_series(request: Request, images: Sequence[ElementTree.Element]) -> int:
    """Choose among OME images by name or by number."""
    if len(images) < 2:
        return 0
    names = [image.get("Name", "") for image in images]
    by_key = {str(index): index for index in range(len(names))}
    by_key |= {name: index for index, name in enumerate(names) if name and names.count(name) == 1}
    if isinstance(request.key, str) and request.key in by_key:
        return by_key[request.key]
    listed = ", ".join(f"{index} ({name!r})" if name else str(index) for index, name in enumerate(names))
    raise InputError(
        f"{request.name} holds {len(names)} series: {listed}. Choose one by its number or name, as in "
        + option("key", "0")
        + "."
    )


def describe(
    request: Request, image: Image, tiff: TiffFile, pages: Sequence[TiffPage], ome: ElementTree.Element | None
) -> Image:
    """Add what the file declares to the image of its samples. `ome` is its OME element, if it has one."""
    first = pages[0]
    for code, what in ((ORIENTATION_TAG, "orientation"), (GDAL_NODATA_TAG, "no-data value")):
        if len({str(page.tags.valueof(code)) for page in pages if code in page.tags}) > 1:
            raise InputError(
                f"The {counted(len(pages), 'page')} of {request.name} differ in their {what}. Save each "
                "page as a file."
            )
    image = image.replace(
        orientation=orientation_of(first.tags.valueof(ORIENTATION_TAG)),
        colour_space=colour_space_of(first.tags.valueof(_ICC_PROFILE)),
        is_premultiplied=EXTRASAMPLE.ASSOCALPHA in first.extrasamples,
        georeference=_georeference(first),
    )
    spacing: dict[str, _Step] = {}
    calibration = _gdal_calibration(first, image.channels)
    if ome is not None:
        spacing = _ome_spacing(ome.find("{*}Pixels"))
    elif tiff.imagej_metadata is not None:
        spacing = _imagej_spacing(tiff.imagej_metadata, first)
        calibration = _imagej_calibration(request, tiff.imagej_metadata)
    letters = [image.axes[axis].replace("?", "Z") for axis in spatial_indices(image.axes)]
    steps = [spacing[letter].millimetres if letter in spacing else 0.0 for letter in letters]
    if steps and min(steps) > 0:
        geometry = Geometry.of(steps, None, len(steps))
        unit = spacing["X" if "X" in letters else letters[-1]].unit_mm  # Z may have another
        image = image.replace(geometry=geometry and geometry.declared_in(unit))
    no_data = first.tags.valueof(GDAL_NODATA_TAG)
    return decode_values(image, calibration, float(no_data.replace(",", ".")) if no_data else ())


def _ome_spacing(pixels: Any) -> dict[str, _Step]:
    return {
        letter: _Step(
            float(pixels.get(f"PhysicalSize{letter}", 0)),
            millimetres_in(pixels.get(f"PhysicalSize{letter}Unit", "µm")) or 0,
        )
        for letter in "XYZ"
    }


def _imagej_spacing(metadata: dict[str, Any], page: TiffPage) -> dict[str, _Step]:
    across, down = page.get_resolution()  # pixels for each unit
    steps = {"X": 1 / (across or np.inf), "Y": 1 / (down or np.inf), "Z": abs(metadata.get("spacing", 1))}
    return {
        letter: _Step(step, millimetres_in(metadata.get(f"{letter.lower()}unit", metadata.get("unit"))) or 0)
        for letter, step in steps.items()
    }


def _imagej_calibration(request: Request, metadata: dict[str, Any]) -> Calibration | None:
    if "cf" not in metadata:
        return None
    if metadata["cf"] != _STRAIGHT_LINE:
        raise InputError(
            f"{request.name} has an ImageJ calibration that is not a straight line. In ImageJ, convert it to "
            "32 bits, which applies the calibration."
        )
    return Calibration(float(metadata.get("c1", 1)), float(metadata.get("c0", 0)))


def _gdal_calibration(page: TiffPage, channels: int) -> Calibration | None:
    metadata = page.tags.valueof(GDAL_METADATA_TAG)
    if not metadata:
        return None
    terms = {"scale": [1.0] * channels, "offset": [0.0] * channels}
    for item in ElementTree.fromstring(metadata):
        if item.get("role") in terms:
            terms[item.attrib["role"]][int(item.get("sample", 0))] = float(item.text or "")
    return Calibration(*(each[0] if len(set(each)) == 1 else tuple(each) for each in terms.values()))


def _georeference(page: TiffPage) -> Georeference | None:
    scale, tiepoints, matrix = map(page.tags.valueof, (_PIXEL_SCALE, _TIEPOINTS, _TRANSFORMATION))
    if matrix is not None:
        transform = np.reshape(matrix, (4, 4))[:2, [0, 1, 3]]
    elif scale is not None and tiepoints is not None:
        column, row, _, x, y = tiepoints[:5]
        transform = np.array([[scale[0], 0, x - column * scale[0]], [0, -scale[1], y + row * scale[1]]])
    elif tiepoints is not None and len(tiepoints) >= 18:  # control points, and no grid
        points = np.reshape(tiepoints, (-1, 6))
        transform = np.linalg.lstsq(np.insert(points[:, :2], 2, 1, axis=1), points[:, 3:5])[0].T
    else:
        return None
    if not np.linalg.det(transform[:, :2]):
        return None
    keys = page.geotiff_tags or {}
    if keys.get("GTRasterTypeGeoKey") == _PIXEL_IS_POINT:
        transform[:, 2] -= transform[:, :2].sum(axis=1) / 2
    code = keys.get("ProjectedCSTypeGeoKey", keys.get("GeographicTypeGeoKey", _USER_DEFINED))
    system = str(keys.get("GTCitationGeoKey", "")) if code == _USER_DEFINED else f"EPSG:{int(code)}"
    return Georeference(system, tuple(transform.ravel().tolist()))
