"""Arrays with named dimensions and the attributes of the CF conventions, as NetCDF and xarray have them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from imgmetrics._core.axes import UNNAMED, Dimension, axes_of_words
from imgmetrics._core.declarations import Calibration
from imgmetrics._core.image import Image
from imgmetrics._core.views import mapped
from imgmetrics.loaders.calibration import decode_values


def with_attributes(image: Image, attributes: Mapping[str, Any], dimensions: Sequence[Dimension]) -> Image:
    """Name a bare image's axes, and unpack its values."""
    names = {dimension.name for dimension in dimensions if dimension.name}
    if len(names) == len(image.axes) == len(dimensions):
        axes = axes_of_words([dimension.name for dimension in dimensions])
        image = image.replace(axes=axes, dimensions=tuple(dimensions), is_bare=UNNAMED in axes)
    no_data = [
        number for name in ("_FillValue", "missing_value") for number in _numbers(attributes.get(name))
    ]
    if image.dtype.kind == "i" and attributes.get("_Unsigned") in ("true", b"true"):
        unsigned = np.dtype(f"u{image.dtype.itemsize}")
        image = image.replace(source=mapped(image.source, lambda block: block.astype(unsigned), unsigned))
        no_data = [number % 256**unsigned.itemsize for number in no_data]
    (slope,), (intercept,) = (
        _numbers(attributes.get(name)) or [default]
        for name, default in (("scale_factor", 1), ("add_offset", 0))
    )
    return decode_values(image, Calibration(float(slope), float(intercept)), no_data)


def _numbers(value: Any) -> list[Any]:
    values = np.ravel(() if value is None else value)
    return list((values if values.dtype.kind in "buifc" else values.astype(np.float64)).tolist())
