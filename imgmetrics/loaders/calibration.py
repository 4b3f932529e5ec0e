"""Apply what a file declares about its array: no-data values, a calibration, units and named axes."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from imgmetrics._core.arrays import Array, float_type
from imgmetrics._core.axes import UNNAMED, Dimension, axes_of_words
from imgmetrics._core.declarations import Calibration
from imgmetrics._core.geometry import MILLIMETRES
from imgmetrics._core.image import Image
from imgmetrics._core.text import folded
from imgmetrics._core.views import mapped

_SIGNED_16_BITS = Calibration(1, -32768)  # how ImageJ keeps int16 in an unsigned file
_MILLIMETRES = {
    folded(name): MILLIMETRES[symbol]
    for symbol, names in {
        "km": "kilometer kilometre",
        "m": "meter metre",
        "dm": "decimeter decimetre",
        "in": "inch inches",
        "cm": "centimeter centimetre",
        "mm": "millimeter millimetre",
        "µm": "um \\u00b5m micron micrometer micrometre",
        "nm": "nanometer nanometre",
        "Å": "\\u00c5 angstrom",
        "pm": "picometer picometre",
    }.items()
    for name in (symbol, *names.split())
}


def millimetres_in(unit: object) -> float | None:
    """Return a unit's length in mm, or None if it is not a known unit of length, such as "pixel".

    >>> millimetres_in("Microns"), millimetres_in("cm"), millimetres_in("pixel")
    (0.001, 10, None)
    """
    name = folded(str(unit)).strip()
    return _MILLIMETRES.get(name) or (_MILLIMETRES.get(name.removesuffix("s")) if len(name) > 3 else None)


def decode_values(image: Image, calibration: Calibration | None = None, no_data: ArrayLike = ()) -> Image:
    """Turn stored numbers into values. `no_data` is one or more stored numbers that mean "missing"."""
    missing = _as_stored(no_data, image.dtype)
    if calibration and np.all(np.equal(calibration.slope, 1)) and not np.any(calibration.intercept):
        calibration = None
    if calibration is None and not missing:
        return image
    image = image.replace(calibration=calibration)
    if calibration == _SIGNED_16_BITS and image.dtype == np.uint16 and not missing:
        return image.replace(source=mapped(image.source, _as_signed, np.dtype(np.int16)))
    if calibration is None and image.dtype.kind in "ui" and len(missing) == 1:
        return image.replace(no_data=missing[0].item())  # the type stays, since it tells the data range
    dtype = image.dtype if calibration is None and image.dtype.kind in "fc" else float_type(image.dtype)
    slope, intercept = (np.asarray(term, np.float64) for term in calibration or Calibration())
    if not (np.isfinite(slope).all() and slope.all() and np.isfinite(intercept).all()):
        raise ValueError("its calibration is zero or not a number")

    def decode(block: Array) -> Array:
        values: Array = block * slope + intercept if calibration else block.astype(dtype)
        for number in missing:
            values[block == number] = np.nan
        return values

    by_channel = image.axis("C") if slope.ndim or intercept.ndim else None
    return image.replace(
        source=mapped(image.source, decode, dtype, by_channel), no_data=math.nan if missing else None
    )


def _as_signed(block: Array) -> Array:
    return (block ^ np.uint16(0x8000)).view(np.int16)


def _as_stored(no_data: ArrayLike, dtype: np.dtype[Any]) -> list[Any]:
    """Convert no-data values to the stored type. Drop NaN, and values that an integer type cannot hold."""
    numbers = [number for number in np.ravel(no_data).tolist() if number == number]
    if dtype.kind in "ui":
        limits = np.iinfo(dtype)
        numbers = [number for number in numbers if limits.min <= number <= limits.max and number % 1 == 0]
    elif dtype.kind in "fc":
        # Writers print the lowest float32 with too few digits, so match the exact limit as well.
        largest = float(np.finfo(dtype).max)
        numbers += [
            math.copysign(largest, each) for each in numbers if math.isclose(abs(each), largest, rel_tol=1e-5)
        ]
    with np.errstate(over="ignore"):
        return [] if dtype.kind == "b" else list(dict.fromkeys(map(dtype.type, numbers)))


def with_attributes(image: Image, attributes: Mapping[str, Any], dimensions: Sequence[Dimension]) -> Image:
    """Name an image's axes and unpack its values, by the CF conventions of NetCDF and xarray."""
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
