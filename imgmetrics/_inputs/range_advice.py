"""Write the advice for references that have no data range, with an option for each likely reading."""

from collections.abc import Iterator, Mapping

from imgmetrics._core.advice import join, one_of, option
from imgmetrics._core.text import number
from imgmetrics._engine.extent import Extent
from imgmetrics._inputs.kinds import DARK_PEAK, FLOATS, HOUNSFIELD, fills_its_type

_CT_SCALE, _SOFT_TISSUE_LEVEL, _SOFT_TISSUE_WIDTH = (-1024, 3071), 40, 400
_WIDER, _MOST_OF_WIDTH = 16, 0.999
_FILL_VALUE = -9000  # and below, as -9999 and -32768 are
_BRIGHTEST = 300  # of highlights; higher floats are more likely raw signal, as in MRI


def range_needed(extents: Mapping[str, Extent]) -> str:
    return "PSNR, SSIM and the other window metrics need a data range. " + likely_ranges(extents)


def ends_needed(kind: str, extent: Extent, doubt: str, *, may_be_maximum: bool = False) -> str:
    """Ask for black and white themselves. A window or a measured rule would not say where they are."""
    scales = list(_reference_scales(kind, extent))
    if may_be_maximum and not is_signed(extent) and not is_hounsfield(extent):
        scales.append(("max", "if white is each reference's own maximum"))
    readings = [
        option("data_range", value) + " " + words
        for value, words in scales
        if isinstance(value, tuple) or not is_signed(extent) or extent.minimum <= _FILL_VALUE
    ]
    if may_be_maximum and extent.ptp > 0:
        readings.append(
            option("data_range", "max-min") + " if they are each reference's own lowest and highest"
        )
    return (
        f"The reference values are {kind} {extent}, so {doubt}. Give black and white as "
        + option("data_range")
        + (", such as " + one_of(readings) + "." if readings else ".")
    )


def is_signed(extent: Extent) -> bool:
    """Tell whether values reach further below 0 than noise and overshoot do."""
    return extent.minimum < -0.1 * extent.ptp


def likely_ranges(extents: Mapping[str, Extent]) -> str:
    """Offer a data range for each likely reading. No file is named, as this also goes into reports."""
    if len(extents) > 1:
        is_full = all(fills_its_type(kind, extent) for kind, extent in extents.items())
        unit = option("scale", "unit") + " to put integers on 0 to 1, or " if is_full else ""
        return (
            f"The references are of different types ({', '.join(sorted(extents))}), so no one range suits "
            "them all. Pass " + unit + option("data_range", "max-min") + " for each reference's own span."
        )
    ((kind, extent),) = extents.items()
    readings = [option("data_range", value) + " " + words for value, words in _readings(kind, extent)]
    sentences = [
        f"The reference values are {kind} {extent}, which does not say what is black and what is white.",
        "Pass " + one_of(readings) + ".",
    ]
    if extent.minimum <= _FILL_VALUE and extent.maximum < -extent.minimum / 2:
        sentences.append(f"If {number(extent.minimum)} stands for no data, make it NaN.")
    return join(" ", sentences)


def likely_ends(extent: Extent, width: float) -> str:
    """Say where a range of a given width is likely to lie."""
    readings: dict[object, str] = {}
    from_lowest = {(extent.minimum, extent.minimum + width): "if it starts at the lowest value"}
    if is_signed(extent) and extent.is_within(-1.1, 1.1):
        readings[-1.0, 1.0] = "for a picture from -1 to 1"
    if _MOST_OF_WIDTH * width <= extent.ptp <= width:  # as when it was clipped to a window
        readings.update(from_lowest.items())
    if is_hounsfield(extent):
        if width < _CT_SCALE[1] / 2:
            readings[_window(width)] = "for a window about soft tissue"
        readings[_CT_SCALE] = "for the whole scale of Hounsfield units"
    elif extent.minimum < 0:
        readings.setdefault((-width / 2, width / 2), "if it lies about 0")
        if extent.maximum > width / 2 * 1.1:
            readings[0.0, width] = "if the negative values are to be cut off"
    elif extent.ptp > _WIDER * width:
        return "They also span far more. Give " + option("data_range") + " in the reference's units."
    else:
        readings.update(from_lowest.items())
    listed = (option("data_range", ends) + " " + words for ends, words in readings.items())
    return "Give both ends, as in " + one_of(listed) + "."


def likely_prediction_ranges(kind: str, extent: Extent) -> list[str]:
    """Return an option for each scale that a prediction's values could be on."""
    return [option("prediction_range", value) + " " + words for value, words in _picture_scales(kind, extent)]


def is_hounsfield(extent: Extent) -> bool:
    return extent.unit == HOUNSFIELD or -3100 <= extent.minimum <= -900


def _window(width: float) -> tuple[float, float]:
    low, high = _SOFT_TISSUE_LEVEL - width / 2, _SOFT_TISSUE_LEVEL + width / 2
    return (int(low), int(high)) if low % 1 == 0 else (low, high)


def _picture_scales(kind: str, extent: Extent) -> Iterator[tuple[object, str]]:
    low, high = extent.minimum, extent.maximum
    is_positive = low >= -0.1 * max(high, 1) or low <= _FILL_VALUE
    if extent.unit and high > 2:
        return
    if kind == "uint8":
        yield 255, "for an 8-bit picture"
        return
    if high <= 2 and (low >= -0.5 or low <= _FILL_VALUE):
        yield 1, "if white is 1"
    if kind == FLOATS and low < 0 and extent.is_within(-1.5, 1.5):
        yield (-1, 1), "for a picture from -1 to 1"
    # Floats with a low peak are more likely standardised, or HDR, than a dark picture.
    if is_positive and (DARK_PEAK if kind == FLOATS else 2) < high <= 1.1 * 255:
        yield 255, "for an 8-bit picture"
    if is_positive and (high > 255 or kind == "uint16"):
        depths = [bits for bits in (12, 14) if high < 2**bits][:1]
        if high < 2**16 and (kind == "uint16" or not depths):
            depths.append(15 if kind == "int16" else 16)  # one bit holds the sign
        yield from ((2**bits - 1, f"for {bits} bits") for bits in depths)


def _reference_scales(kind: str, extent: Extent) -> Iterator[tuple[object, str]]:
    yield from _picture_scales(kind, extent)
    if is_hounsfield(extent):
        yield _CT_SCALE, "for CT in Hounsfield units"
    elif kind == FLOATS and 2 < extent.maximum <= _BRIGHTEST and not extent.unit and not is_signed(extent):
        yield 1, "for HDR, whose highlights are brighter than white"


def _readings(kind: str, extent: Extent) -> Iterator[tuple[object, str]]:
    yield from _reference_scales(kind, extent)
    if is_hounsfield(extent):
        yield _window(_SOFT_TISSUE_WIDTH), "with " + option("clip", True) + " for a window about soft tissue"
    if extent.maximum > 0 and not is_signed(extent) and not is_hounsfield(extent):
        yield "max", "for each reference's maximum, as in MRI"
    if extent.ptp > 0:
        yield "max-min", "for each reference's own span"
    else:
        yield ..., "with the width of the scale"
