"""Read RTDOSE, RTSTRUCT, RTPLAN and other DICOM files. No tag that identifies a patient is kept."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

import numpy as np

from imgmetrics._core.advice import option
from imgmetrics._core.arrays import Array
from imgmetrics._core.declarations import Calibration, DosePart, DoseTags
from imgmetrics._core.errors import InputError, optional
from imgmetrics._core.geometry import TOLERANCE_MM, Geometry
from imgmetrics._core.image import Image
from imgmetrics.loaders.medical.dicom_frames import image_of
from imgmetrics.loaders.medical.dicom_tags import (
    frame_count,
    frame_of_reference_of,
    has_pixels,
    modality_of,
    unit_vectors,
)
from imgmetrics.loaders.request import Request, damaged

if TYPE_CHECKING:
    from pydicom import Dataset

SIGNATURE = (
    rb".{128}DICM|\x08\0[\0\x05\x08\x12\x16\x18\x20\x60]\0|\x02\0\0\0UL"  # old exports have no preamble
)
_CONTOUR_TYPE, _CONTOUR_POINTS, _CONTOUR_DATA = 0x30060042, 0x30060046, 0x30060050
_AXIAL = (1, 0, 0, 0, 1, 0)
_ROUNDED_Z_MM = 0.02


class Outline(NamedTuple):
    """One region of a structure set: closed polygons of (x, y, z) points."""

    name: str
    polygons: list[Array]
    frame_of_reference: str | None
    number: int
    is_even_odd: bool


class TreatmentPlan(NamedTuple):
    digest: str
    fractions: int | None
    prescriptions: dict[int | str, float]
    """The doses in Gy, keyed by the number of the target's ROI, or else by its description."""
    beams: frozenset[int]


def dataset_in(file: BinaryIO, name: str) -> Dataset:
    pydicom = optional("pydicom", "medical", f"Reading {name}")
    dataset: Dataset = pydicom.dcmread(file, force=True)
    if dataset.get("Modality") is None and not has_pixels(dataset):
        raise damaged(name, "it has no Modality and no pixels")
    dataset.Modality = modality_of(dataset)
    dataset.file_meta.setdefault("TransferSyntaxUID", pydicom.uid.ImplicitVRLittleEndian)
    return dataset


def _numbers(name: str, dataset: Dataset, tag: str) -> Array:
    if dataset.get(tag) in (None, ""):
        raise InputError(f"{name} has no {tag}, which is never guessed. Export it with its grid.")
    return np.atleast_1d(np.asarray(dataset.get(tag), np.float64))


def read(request: Request) -> Image:
    dataset = dataset_in(request.file, request.name)
    if has_pixels(dataset):
        sides = (int(_numbers(request.name, dataset, tag)[0]) for tag in ("Rows", "Columns"))
        request.admit((frame_count(dataset), *sides), 8)
    return from_dataset(dataset, request.name, request.as_labels)


def from_dataset(dataset: Dataset, name: str, as_labels: bool = False) -> Image:
    modality, frames = modality_of(dataset), frame_count(dataset)
    if not has_pixels(dataset) and modality in ("RTSTRUCT", "RTPLAN"):
        raise InputError(
            f"{name} is a DICOM {modality}, not an RTDOSE. Name the dose file; a structure set goes to "
            + option("structures")
            + "."
        )
    if not has_pixels(dataset):
        raise damaged(name, "it holds no dose grid" if modality == "RTDOSE" else "it holds no pixels")
    if modality != "RTDOSE":
        return image_of([dataset], name, as_labels)
    image = Image.declared(
        dataset.pixel_array,
        "ZYX"[frames == 1 :],
        is_medical=True,
        modality=modality,
        geometry=_geometry(name, dataset, frames),
    )
    slope, intercept = float(dataset.get("RescaleSlope") or 1), float(dataset.get("RescaleIntercept") or 0)
    scaling = float(_numbers(name, dataset, "DoseGridScaling")[0])
    if intercept or slope not in (1, scaling):  # some writers repeat the scaling there
        raise InputError(
            f"{name} has a RescaleSlope or RescaleIntercept beside its DoseGridScaling, and readers differ "
            "on which applies. Export the dose again."
        )
    tags = (
        str(dataset.get(tag) or "").upper()[:16] for tag in ("DoseUnits", "DoseType", "DoseSummationType")
    )
    return image.replace(
        source=np.multiply(image.pixels, scaling, dtype=np.float64),
        calibration=Calibration(scaling),
        dose_tags=DoseTags(*tags),
        dose_parts=tuple(_parts_of(dataset)),
    )


def _digest(uid: object) -> str:
    return hashlib.sha256(str(uid).encode()).hexdigest()[:16]


def _summation(dataset: Dataset) -> str:
    return str(dataset.get("DoseSummationType") or "").upper()


def _parts_of(dataset: Dataset) -> Iterator[DosePart]:
    summation = _summation(dataset)
    for plan in dataset.get("ReferencedRTPlanSequence") or ():
        digest, groups = (
            _digest(plan.get("ReferencedSOPInstanceUID")),
            plan.get("ReferencedFractionGroupSequence"),
        )
        if summation.endswith("PLAN") and plan.get("ReferencedSOPInstanceUID"):
            yield DosePart(digest, frozenset())
        for group in (groups or ()) if summation.startswith(("BEAM", "FRACTION")) else ():
            listed = (group.get("ReferencedBeamSequence") or ()) if summation.startswith("BEAM") else ()
            beams = frozenset(int(beam.ReferencedBeamNumber) for beam in listed)
            yield DosePart(digest, beams, int(group.get("ReferencedFractionGroupNumber") or 1))


def summation_of(request: Request) -> str | None:
    """Return an RTDOSE's DoseSummationType without reading its doses; None for another modality."""
    pydicom = optional("pydicom", "medical", f"Reading {request.name}")
    dataset = pydicom.dcmread(request.file, force=True, specific_tags=["Modality", "DoseSummationType"])
    return _summation(dataset) if dataset.get("Modality") == "RTDOSE" else None


def read_plan(request: Request) -> TreatmentPlan:
    dataset = dataset_in(request.file, request.name)
    if dataset.Modality != "RTPLAN":
        raise InputError(f"{request.name} is a DICOM {dataset.Modality}, not an RTPLAN. Name the plan.")
    groups = dataset.get("FractionGroupSequence") or ()
    counts = {int(group.get("NumberOfFractionsPlanned") or 0) for group in groups}
    prescriptions: dict[int | str, float] = {}
    for index, target in enumerate(dataset.get("DoseReferenceSequence") or ()):
        if (
            target.get("DoseReferenceType") == "TARGET"
            and float(target.get("TargetPrescriptionDose") or 0) > 0
        ):
            number = target.get("ReferencedROINumber")
            name = (
                str(target.get("DoseReferenceDescription") or f"target {index}")
                if number in (None, "")
                else int(number)
            )
            prescriptions[name] = float(target.TargetPrescriptionDose)
    beams = (beam for group in groups for beam in group.get("ReferencedBeamSequence") or ())
    without_dose = {
        int(beam.BeamNumber)
        for sequence in ("BeamSequence", "IonBeamSequence")
        for beam in dataset.get(sequence) or ()
        if beam.get("TreatmentDeliveryType") in ("SETUP", "OPEN_PORTFILM", "TRMT_PORTFILM")
    }
    return TreatmentPlan(
        _digest(dataset.get("SOPInstanceUID")),
        (counts.pop() or None) if len(counts) == 1 else None,
        prescriptions,
        frozenset(int(beam.ReferencedBeamNumber) for beam in beams if beam.get("BeamMeterset") != 0)
        - without_dose,
    )


def _geometry(name: str, dataset: Dataset, frames: int) -> Geometry:
    position, orientation, spacing = (
        _numbers(name, dataset, tag)
        for tag in ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing")
    )
    across, down = unit_vectors(orientation)
    steps = [spacing[0] * down, spacing[1] * across]
    frame = frame_of_reference_of(dataset)
    if frames == 1:
        return Geometry.in_patient(position, steps, frame_of_reference=frame)
    offsets = _numbers(name, dataset, "GridFrameOffsetVector")
    is_absolute = abs(offsets[0] - position[2]) <= _ROUNDED_Z_MM and np.allclose(
        orientation, _AXIAL, atol=1e-4
    )
    gaps = np.diff(offsets)
    if (
        len(offsets) != frames
        or not (abs(offsets[0]) <= TOLERANCE_MM or is_absolute)
        or not ((gaps > 0).all() or (gaps < 0).all())
    ):
        raise InputError(
            f"The GridFrameOffsetVector of {name} does not place its {frames} frames: it must have a value "
            "for each, run one way, and start at 0 or at the first frame's z. Export the dose again."
        )
    distances = np.abs(offsets - offsets[0])
    is_even = np.abs(distances - np.linspace(0, distances[-1], frames)).max() <= TOLERANCE_MM / 10
    uneven = None if is_even else (tuple(distances.tolist()), None, None)
    return Geometry.in_patient(
        position, [gaps.mean() * np.cross(across, down), *steps], uneven=uneven, frame_of_reference=frame
    )


def read_outlines(request: Request) -> list[Outline]:
    dataset = dataset_in(request.file, request.name)
    if dataset.Modality != "RTSTRUCT":
        raise InputError(
            f"{request.name} is a DICOM {dataset.Modality}, not an RTSTRUCT. Name the structure set."
        )
    if "ROIContourSequence" not in dataset or _is_cut_short(dataset):
        raise request.damaged("its contours are missing or cut short")
    polygons: dict[int, list[Array]] = {}
    even_odd: set[int] = set()
    for region in dataset.ROIContourSequence:
        for item in region.get("ContourSequence") or ():
            kind = _text(item, _CONTOUR_TYPE)
            if kind.startswith(b"CLOSED"):
                polygons.setdefault(int(region.ReferencedROINumber), []).append(_points(item))
            if b"XOR" in kind:
                even_odd.add(int(region.ReferencedROINumber))
    return [
        Outline(
            str(region.get("ROIName") or f"ROI {region.ROINumber}"),
            [points for points in polygons.get(int(region.ROINumber), []) if len(points) >= 3],
            str(region.get("ReferencedFrameOfReferenceUID") or "") or None,
            int(region.ROINumber),
            int(region.ROINumber) in even_odd,
        )
        for region in dataset.StructureSetROISequence
    ]


def _is_cut_short(dataset: Dataset) -> bool:
    """Tell whether the contours are truncated, which pydicom does not report."""
    stored = dataset.get_item("ROIContourSequence")
    return stored.is_raw and len(stored.value or b"") < getattr(stored, "length", 0)


def _text(contour: Dataset, tag: int) -> bytes:
    """Return a tag's stored bytes. This is faster than pydicom, which makes an object of each number."""
    item = contour.get_item(tag)
    return bytes(item.value or b"").strip(b"\0 ") if item else b""


def _points(contour: Dataset) -> Array:
    points = np.fromiter(map(float, _text(contour, _CONTOUR_DATA).split(b"\\")), np.float64).reshape(-1, 3)
    if len(points) < int(_text(contour, _CONTOUR_POINTS) or 0) or not np.isfinite(points).all():
        raise ValueError("a contour lacks some of its points")
    return points
