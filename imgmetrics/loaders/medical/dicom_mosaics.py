"""Unpack a Siemens mosaic, which is a volume with its slices laid side by side in one picture."""

import math
import warnings

import numpy as np

from imgmetrics._core.errors import InputError, optional
from imgmetrics._core.geometry import Geometry
from imgmetrics._core.image import Image
from imgmetrics.loaders.medical.dicom_tags import Frame


def unpacked(image: Image, frame: Frame, name: str) -> Image:
    with warnings.catch_warnings(action="ignore"):  # nibabel warns of its DICOM readers on import
        csa = optional("nibabel.nicom.csareader", "medical", f"Reading {name}")
    header = csa.get_csa_header(frame.dataset)
    count, normal = (csa.get_n_mosaic(header), csa.get_slice_normal(header)) if header else (0, None)
    plane, gap = image.geometry, frame.number("SpacingBetweenSlices")
    if not (count and gap and plane and plane.directions and image.axes == "YX") or normal is None:
        raise InputError(
            f"{name} is a Siemens mosaic, but does not hold one volume with the header that places its "
            "slices. Name one file as the scanner wrote it, or convert the series to NIfTI with dcm2niix."
        )
    side = math.ceil(math.sqrt(count))
    (rows, columns), rest = np.divmod(image.shape, side)
    if rest.any():  # It has been resized or cropped, so it is only a picture, and its position is false.
        return image.replace(geometry=Geometry.of(plane.spacing, None, 2))
    tiles = image.pixels.reshape(side, rows, side, columns).swapaxes(1, 2).reshape(-1, rows, columns)
    steps = np.array(plane.directions) * np.array(plane.spacing)[:, None]
    # The declared position is that of the whole picture, were it centred on the first slice.
    position = plane.position + np.subtract(image.shape, (rows, columns)) / 2 @ steps
    geometry = Geometry.in_patient(
        position, [gap * normal, *steps], frame_of_reference=plane.frame_of_reference
    )
    return image.replace(source=tiles[:count], axes="ZYX", geometry=geometry)
