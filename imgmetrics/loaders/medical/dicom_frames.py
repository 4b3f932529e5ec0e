"""Make one picture or volume of the frames of DICOM images, be they in one file or in many."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from imgmetrics._core.image import Image
from imgmetrics._core.text import dimensions
from imgmetrics.loaders.medical.dicom_geometry import layout_of, not_one_volume
from imgmetrics.loaders.medical.dicom_mosaics import unpacked
from imgmetrics.loaders.medical.dicom_tags import Frame, frame_count, image_type, modality_of, shape_of
from imgmetrics.loaders.medical.dicom_values import with_values


def image_of(datasets: Sequence[Any], name: str, as_labels: bool) -> Image:
    if len(shapes := set(map(shape_of, datasets))) > 1:
        raise not_one_volume(
            name, f"are of different sizes ({' and '.join(map(dimensions, sorted(shapes)))})"
        )
    frames, axes, geometry = layout_of(
        [Frame(each, index) for each in datasets for index in range(frame_count(each))], name
    )
    first = datasets[0]
    image = Image.declared(
        np.empty(0), "".join(axes) + "YX", is_medical=True, modality=modality_of(first), geometry=geometry
    )
    image = with_values(image, frames, name, as_labels)
    if len(axes) > 1:
        image = image.replace(source=image.pixels.reshape(*axes.values(), *image.shape[1:]))
    return unpacked(image, frames[0], name) if "MOSAIC" in image_type(first) else image
