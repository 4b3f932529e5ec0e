"""Read a folder of DICOM slices as one volume."""

import re
from pathlib import Path
from typing import Any

from imgmetrics._core.advice import option
from imgmetrics._core.errors import InputError
from imgmetrics._core.extras import optional
from imgmetrics._core.image import Image
from imgmetrics._core.text import counted, printable, some
from imgmetrics.loaders.dicom import SIGNATURE, dataset_in
from imgmetrics.loaders.dicom_frames import image_of
from imgmetrics.loaders.dicom_tags import frame_count, has_pixels, shape_of
from imgmetrics.loaders.request import Key, admit_size, damaged, decoding

_SCANS = "CT", "MR", "PT", "NM", "RTIMAGE"


def files_in(folder: Path, *, may_descend: bool = False) -> list[Path]:
    """List the DICOM files. A patient's folder that has none may have one folder that has."""
    entries = sorted(folder.glob("[!.]*"))
    files = [
        path for path in entries if path.is_file() and path.name.upper() != "DICOMDIR" and _is_dicom(path)
    ]
    folders = (
        [path for path in entries if path.is_dir() and not path.is_symlink()]
        if may_descend and not files
        else []
    )
    return files_in(folders[0], may_descend=True) if len(folders) == 1 else files


def _is_dicom(path: Path) -> bool:
    if path.suffix.lower() == ".dcm":  # a damaged one must not be passed over
        return True
    with path.open("rb") as file:
        return bool(re.match(SIGNATURE, file.read(132), re.DOTALL))


def is_series(folder: Path) -> bool:
    """Tell the slices of one study from a folder of separate images, by its first scan and its last."""
    files = files_in(folder) if folder.is_dir() else []
    if len(files) < 2:
        return False
    pydicom = optional("pydicom", "medical", f"Reading {folder}")

    def first_scan(paths: list[Path]) -> tuple[Path, Any] | None:
        for path in paths:
            try:
                dataset = pydicom.dcmread(path, force=True, stop_before_pixels=True)
                if dataset.get("Modality") in _SCANS and "ImagePositionPatient" in dataset:
                    return path, (dataset.get("StudyInstanceUID"), dataset.get("PatientID"))
            except Exception:  # which reading the file will report
                continue
        return None

    first = first_scan(files)
    last = first and first_scan(files[::-1])
    return bool(first and last and first[0] != last[0] and first[1] == last[1])


def read(name: str, files: list[Path], key: Key, max_gb: float) -> Image:
    admit_size(name, [sum(path.stat().st_size for path in files)], 1 / 2, max_gb)  # headers take the rest
    series: dict[str, list[Any]] = {}
    for path in files:
        with path.open("rb") as file, decoding(str(path), "the DICOM reader"):
            dataset = dataset_in(file, str(path))
            if dataset.Modality in _SCANS and not has_pixels(dataset):
                raise damaged(str(path), "it holds no pixels")
            if has_pixels(dataset) and dataset.Modality not in ("RTDOSE", "SEG"):
                series.setdefault(str(dataset.get("SeriesInstanceUID")), []).append(dataset)
    with decoding(name, "the DICOM reader"):
        datasets = _chosen(name, list(series.values()), key)
        admit_size(name, (sum(map(frame_count, datasets)), *shape_of(datasets[0])), 8, max_gb)
        return image_of(datasets, name).replace(name=name)


def _chosen(name: str, series: list[list[Any]], key: Key) -> list[Any]:
    """Name series by their numbers, as a description can identify a patient."""
    if not series:
        raise InputError(f"{name} is a folder without DICOM images. Name one file, such as its RTDOSE.")
    numbers = [printable(f"{each[0].get('SeriesNumber')!s:.12}") for each in series]
    if len(series) == 1 or (isinstance(key, str) and numbers.count(key) == 1):
        return series[numbers.index(str(key)) if len(series) > 1 else 0]
    listed = [
        f"{number} ({each[0].Modality}, {counted(len(each), 'file')})"
        for number, each in sorted(zip(numbers, series, strict=True), key=lambda pair: pair[0])
    ]
    raise InputError(
        f"{name} mixes {len(series)} DICOM series: {some(listed)}. Give each a folder of its own, or choose "
        "one by its number with " + option("key") + "."
    )
