"""Read DICOM tags, which different kinds of file keep in different places."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._core.text import printable

if TYPE_CHECKING:
    from pydicom import Dataset

_PIXEL_TAGS = "PixelData", "FloatPixelData", "DoubleFloatPixelData"
_GROUPS = {
    "ImagePositionPatient": "PlanePositionSequence",
    "ImageOrientationPatient": "PlaneOrientationSequence",
    "ImagerPixelSpacing": "FramePixelDataPropertiesSequence",
    **dict.fromkeys(("PixelSpacing", "SliceThickness", "SpacingBetweenSlices"), "PixelMeasuresSequence"),
    **dict.fromkeys(("RescaleSlope", "RescaleIntercept", "RescaleType"), "PixelValueTransformationSequence"),
}
_PROJECTIONS = frozenset(("STATIC", "WHOLE BODY", "DYNAMIC", "GATED", "TOMO", "GATED TOMO"))


class Frame(NamedTuple):
    dataset: Dataset
    frame: int

    def get(self, tag: str) -> Any:
        """Look in the frame's own group, in the shared group, in the file, and in a SPECT's detector."""
        holders = [self.dataset]
        for name, index in (
            ("SharedFunctionalGroupsSequence", 0),
            ("PerFrameFunctionalGroupsSequence", self.frame),
        ):
            if groups := self.dataset.get(name):
                holders[:0] = groups[index].get(_GROUPS[tag]) or () if tag in _GROUPS else [groups[index]]
        if "DetectorInformationSequence" in self.dataset and not holds_projections(self.dataset):
            holders += self.dataset.DetectorInformationSequence[:1]
        values = (holder.get(tag) for holder in holders)
        return next((value for value in values if value not in (None, "", [])), None)

    def numbers(self, tag: str) -> Array | None:
        found = self.get(tag)
        return None if found is None else np.array(found, np.float64, ndmin=1)

    def number(self, tag: str) -> float:
        """Return a tag's first number, or 0 if it has none."""
        found = self.numbers(tag)
        return 0.0 if found is None else float(found[0])


def has_pixels(dataset: Dataset) -> bool:
    return any(tag in dataset for tag in _PIXEL_TAGS)


def modality_of(dataset: Dataset) -> str:
    """Return the Modality. A Secondary Capture may have none, and then gets "OT", for "other"."""
    usual = "RTDOSE" if "DoseGridScaling" in dataset else "OT"
    return printable(f"{dataset.get('Modality') or usual!s:.16}")


def frame_of_reference_of(dataset: Dataset) -> str | None:
    return str(dataset.get("FrameOfReferenceUID") or "") or None


def unit_vectors(orientation: Array) -> tuple[Array, Array]:
    """Split an ImageOrientationPatient into the directions along a row and down a column."""
    across, down = (vector / np.linalg.norm(vector) for vector in orientation.reshape(2, 3))
    return across, down


def image_type(dataset: Dataset) -> set[str]:
    return set(np.ravel(dataset.get("ImageType") or ()).tolist())


def holds_projections(dataset: Dataset) -> bool:
    """Tell whether the frames are a gamma camera's projections, and not reconstructed slices."""
    return modality_of(dataset) == "NM" and not _PROJECTIONS.isdisjoint(image_type(dataset))


def frame_count(dataset: Dataset) -> int:
    return int(dataset.get("NumberOfFrames") or 1)


def shape_of(dataset: Dataset) -> tuple[int, ...]:
    channels = int(dataset.get("SamplesPerPixel") or 1)
    return int(dataset.Rows), int(dataset.Columns), *([channels] if channels > 1 else [])
