"""Write small DICOM files."""

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid

IDENTIFIERS = {"PatientName": "SECRET^NAME", "PatientID": "SECRET4711", "PatientBirthDate": "19470815"}
FRAME = "1.2.3.4711"


def dataset(**tags):
    made = Dataset()
    made.update({name: value for name, value in tags.items() if value is not None})
    return made


def save(path, **tags):
    made = dataset(SOPClassUID=uid.RTDoseStorage, SOPInstanceUID="1.2.3", **IDENTIFIERS | tags)
    made.file_meta = FileMetaDataset()
    made.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    made.save_as(path, enforce_file_format=True)
    return path


def write_dose(
    path, gray, offsets, position=(0, 0, 0), orientation=(1, 0, 0, 0, 1, 0), spacing=(2, 2), **tags
):
    frames, rows, columns = np.shape(gray)
    usual = {
        "Modality": "RTDOSE",
        "DoseUnits": "GY",
        "DoseSummationType": "PLAN",
        "DoseGridScaling": 1 / 1024,
        "FrameOfReferenceUID": FRAME,
        "PixelData": np.rint(1024 * np.asarray(gray)).astype("<u4").tobytes(),
    }
    return save(
        path,
        **usual | tags,
        **{"NumberOfFrames": frames, "Rows": rows, "Columns": columns, "SamplesPerPixel": 1},
        **{
            "BitsAllocated": 32,
            "BitsStored": 32,
            "PixelRepresentation": 0,
            "PhotometricInterpretation": "MONOCHROME2",
        },
        GridFrameOffsetVector=list(offsets),
        ImagePositionPatient=list(position),
        ImageOrientationPatient=list(orientation),
        PixelSpacing=list(spacing),
    )


def square(low, high, z):
    return [(low, low, z), (high, low, z), (high, high, z), (low, high, z)]


def write_structures(path, regions, frame=FRAME, kind="CLOSED_PLANAR"):
    def contour(points):
        return dataset(ContourGeometricType=kind, ContourData=np.round(points, 4).ravel().tolist())

    numbered = list(enumerate(regions.items() if isinstance(regions, dict) else regions, 7))
    return save(
        path,
        Modality="RTSTRUCT",
        StructureSetROISequence=[
            dataset(ROINumber=n, ROIName=name, ReferencedFrameOfReferenceUID=frame)
            for n, (name, _) in numbered
        ],
        ROIContourSequence=[
            dataset(ReferencedROINumber=n, ContourSequence=list(map(contour, polygons)))
            for n, (_, polygons) in reversed(numbered)
        ],
    )


def write_beam(path, gray, *beams, plan="1.2.3", summation="BEAM"):
    group = dataset(ReferencedBeamSequence=[dataset(ReferencedBeamNumber=beam) for beam in beams])
    references = [dataset(ReferencedSOPInstanceUID=plan, ReferencedFractionGroupSequence=[group])]
    offsets = range(0, 2 * len(gray), 2)
    return write_dose(path, gray, offsets, DoseSummationType=summation, ReferencedRTPlanSequence=references)


def write_plan(path, prescriptions, fractions=None, beams=()):
    """`prescriptions` are by ROI number, or by description."""
    targets = [
        dataset(
            DoseReferenceType="TARGET",
            TargetPrescriptionDose=dose,
            **{"ReferencedROINumber" if isinstance(key, int) else "DoseReferenceDescription": key},
        )
        for key, dose in prescriptions.items()
    ]
    group = dataset(
        NumberOfFractionsPlanned=fractions,
        ReferencedBeamSequence=[dataset(ReferencedBeamNumber=beam) for beam in beams],
    )
    return save(path, Modality="RTPLAN", DoseReferenceSequence=targets, FractionGroupSequence=[group])


ONES = np.ones((4, 8, 8))
REGIONS = {
    name: [square(low, low + 4, z) for z in (2, 4)] for name, low in (("Heart", 1), ("PTV", 5), ("CTV", 9))
}
