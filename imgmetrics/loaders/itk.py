"""Read MHA and NRRD through SimpleITK, whose arrays are [k, j, i]."""

import re
import threading

import numpy as np

from imgmetrics.core.extras import optional
from imgmetrics.core.geometry import Geometry
from imgmetrics.core.image import Image
from imgmetrics.loaders.request import Request

_NRRD_LOCK = threading.Lock()  # ITK's reader keeps its errors in globals, and two at once crash it
_HEADER_BYTES = 1 << 16
_SAYS_SPACING = re.compile(
    rb"^\s*(ElementSpacing|ElementSize|space directions|spacings)\s*[:=]", re.MULTILINE
)


def read_nrrd(request: Request) -> Image:
    with _NRRD_LOCK:
        return _read(request, "NrrdImageIO")


def read_mha(request: Request) -> Image:
    return _read(request, "MetaImageIO")


def _read(request: Request, kind: str) -> Image:
    itk = optional("SimpleITK", "medical", f"Reading {request.name}")
    reader = itk.ImageFileReader()
    reader.SetImageIO(kind)
    reader.SetFileName(request.name)
    reader.ReadImageInformation()
    channels, axes = reader.GetNumberOfComponents(), reader.GetDimension()
    itemsize = itk.Image([1, 1], reader.GetPixelID()).GetSizeOfPixelComponent()
    request.admit((*reader.GetSize()[::-1], channels), itemsize)
    image = Image(itk.GetArrayFromImage(reader.Execute()), channel_axis=-1 if channels > 1 else None)
    if axes <= 3 and _SAYS_SPACING.search(request.file.read(_HEADER_BYTES)):  # ITK would make up 1 mm
        steps, position = np.zeros((axes, 3)), np.zeros(3)
        steps[:, :axes] = (np.reshape(reader.GetDirection(), (axes, axes)) * reader.GetSpacing()).T[::-1]
        position[:axes] = reader.GetOrigin()
        image.geometry = Geometry.in_patient(position, steps)
    return image
