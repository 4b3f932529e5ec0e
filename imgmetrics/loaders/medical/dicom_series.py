"""Read a folder of DICOM slices as one volume."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from imgmetrics._core.advice import option
from imgmetrics._core.errors import InputError, optional
from imgmetrics._core.image import Image
from imgmetrics._core.text import counted, printable, some
from imgmetrics.loaders.medical.dicom import SIGNATURE, dataset_in
from imgmetrics.loaders.medical.dicom_frames import image_of
from imgmetrics.loaders.medical.dicom_tags import frame_count, has_pixels, shape_of
from imgmetrics.loaders.request import Key, admit_size, damaged, decoding

if TYPE_CHECKING:
    from pydicom import Dataset

_SCANS = "CT", "MR", "PT", "NM", "RTIMAGE"


def files_in(folder: Path, *, may_descend: bool = False) -> list[Path]:
    """List the DICOM files. With `may_descend`, a folder without any is searched via its only subfolder."""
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
    """Tell whether a folder holds slices of one study, and not a collection of separate images."""
    files = files_in(folder) if folder.is_dir() else []
    if len(files) < 2:
        return False
    pydicom = optional("pydicom", "medical", f"Reading {folder}")

    def slices_in(paths: Iterable[Path]) -> Iterator[Dataset]:
        for path in paths:
            try:
                dataset = pydicom.dcmread(path, force=True, stop_before_pixels=True)
                if dataset.get("Modality") in _SCANS and "ImagePositionPatient" in dataset:
                    yield dataset
            except Exception:  # the error is reported later, when the file is read
                continue

    first, last = next(slices_in(files), None), next(slices_in(reversed(files)), None)
    if not (first and last) or any(
        first.get(tag) != last.get(tag) for tag in ("StudyInstanceUID", "PatientID")
    ):
        return False
    seen = set()
    for dataset in slices_in(files):
        if (series := dataset.get("SeriesInstanceUID")) in seen:
            return True
        seen.add(series)
    return False


def read(name: str, files: list[Path], key: Key, max_gb: float, as_labels: bool) -> Image:
    admit_size(name, [sum(path.stat().st_size for path in files)], 1 / 2, max_gb)  # headers take the rest
    series: dict[str, list[Dataset]] = {}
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
        return image_of(datasets, name, as_labels).replace(name=name)


def _chosen(name: str, series: list[list[Dataset]], key: Key) -> list[Dataset]:
    """Choose a series by its number. Descriptions are not shown, because they can identify a patient."""
    if not series:
        raise InputError(f"{name} is a folder without DICOM images. Name one file, such as its RTDOSE.")
    if len(series) == 1:
        return series[0]
    numbers = [printable(f"{each[0].get('SeriesNumber') or 0!s:.12}") for each in series]
    listed = {}
    for index, (number, each) in enumerate(zip(numbers, series, strict=True)):
        own_key, content = number, f"{each[0].Modality}, {counted(len(each), 'file')}"
        if numbers.count(number) > 1:
            own_key += f".{numbers[: index + 1].count(number)}"
            content += f" from {printable(Path(each[0].filename).name)}"
        if own_key == key:
            return each
        listed[own_key] = f"{own_key} ({content})"
    raise InputError(
        f"{name} mixes {len(series)} DICOM series: {some(sorted(listed.values()))}. Give each a folder of "
        "its own, or choose one by its number, as in " + option("key", min(listed)) + "."
    )
