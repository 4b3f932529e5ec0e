"""Make sure that the samples of two inputs mean the same, by what their files and types declare."""

import numpy as np

from imgmetrics._core.advice import option
from imgmetrics._core.declarations import STRUCTURE
from imgmetrics._core.errors import InputError
from imgmetrics._core.image import ORIENTATIONS, Image, upright
from imgmetrics._core.options import ResolvedOptions
from imgmetrics._core.text import number, some
from imgmetrics._core.views import Computed
from imgmetrics._engine.extent import extent_of
from imgmetrics._inputs.alpha import background_advice
from imgmetrics._inputs.kinds import FULL_16_BIT_PEAK, HOUNSFIELD, unit_of
from imgmetrics._inputs.mixed_types import is_scale_free
from imgmetrics._inputs.opening import Inputs
from imgmetrics._inputs.range_advice import is_hounsfield

_DURATION_TOLERANCE = 0.02  # formats round durations differently


def interpret(image: Image, options: ResolvedOptions) -> Image:
    """Apply the options `orientation` and `magnitude`."""
    if options.orientation is not None:
        image = upright(image, is_applied=options.orientation == "applied")
    if options.magnitude and image.dtype.kind in "ifc":
        dtype = (
            np.dtype(np.int64) if image.dtype.kind == "i" and image.no_data is None else image.values.dtype
        )
        magnitudes = Computed(
            image.values, lambda block: np.abs(block.astype(dtype, copy=False)), np.empty(0, dtype).real.dtype
        )
        image = image.replace(source=magnitudes, no_data=None)
    return image


def interpret_inputs(inputs: Inputs, options: ResolvedOptions) -> Inputs:
    """Interpret each input, and refuse a pair that still has two readings."""
    reference, prediction = (interpret(side, options) for side in without_padding(*inputs[:2]))
    mask = inputs.mask and interpret(inputs.mask, options.replace(magnitude=False))
    labels = {name: interpret(each, options.replace(magnitude=False)) for name, each in inputs.labels.items()}
    for other in filter(None, (prediction, mask, *labels.values())):
        check_orientation(reference, other)
    if options.magnitude is None:
        _check_both_complex(reference, prediction)
    if options.scale != "stored":
        _check_colour(reference, prediction, is_laid_over=options.background is not None)
    if options.scale == "auto" and options.prediction_range is None and not is_scale_free(options):
        _check_depth(reference, prediction, options.threads)
        _check_bytes_are_no_ct(reference, prediction, options.threads)
    _check_durations(reference, prediction)
    for listing, other in ((reference, prediction), (prediction, reference)):
        if listing.modality == STRUCTURE and other.dtype.kind == "f":
            raise InputError(
                f"{listing.name} lists voxels but no doses, and {other.name} has doses. Export it again."
            )
    return Inputs(reference, prediction, mask, labels)


def without_padding(reference: Image, prediction: Image) -> tuple[Image, Image]:
    """Make DICOM's padding missing if both declare it. A copy in another format holds it as plain values."""
    if reference.padding and prediction.padding:
        return _without_padding(reference), _without_padding(prediction)
    return reference, prediction


def _without_padding(image: Image) -> Image:
    pixels, ends = image.pixels, np.array(image.padding).T
    low, high = ends[..., None, None] if ends.size > 2 else ends
    is_padding = (pixels >= low) & (pixels <= high)
    if not is_padding.any():
        return image
    # Integers keep their type, since it tells the data range.
    no_data = pixels[is_padding][0].item() if pixels.dtype.kind in "ui" and ends.size == 2 else np.nan
    return image.replace(source=np.where(is_padding, no_data, pixels), no_data=no_data, padding=None)


def check_orientation(reference: Image, other: Image) -> None:
    if reference.orientation != other.orientation:
        first, second = (
            f"{each.orientation} ({ORIENTATIONS[each.orientation]})" for each in (reference, other)
        )
        raise InputError(
            f"The orientation tag of {reference.name} is {first}, but that of {other.name} is {second}. Pass "
            + option("orientation", "applied")
            + " to compare the pictures as a viewer shows them, or "
            + option("orientation", "stored")
            + " to compare the stored pixels."
        )


def _check_both_complex(reference: Image, prediction: Image) -> None:
    if (reference.dtype.kind == "c") != (prediction.dtype.kind == "c"):
        raise InputError(
            f"{reference.name} is {reference.dtype.name} but {prediction.name} is {prediction.dtype.name}. "
            "Pass "
            + option("magnitude", True)
            + " to compare magnitudes, or "
            + option("magnitude", False)
            + " to take the real side as complex values, so that the phase counts as error."
        )


def _check_colour(reference: Image, prediction: Image, *, is_laid_over: bool) -> None:
    spaces = reference.colour_space, prediction.colour_space
    if all(spaces) and spaces[0] != spaces[1]:
        raise InputError(
            f"{reference.name} declares {spaces[0]} but {prediction.name} declares {spaces[1]}, so equal "
            "numbers are not equal colours. Convert one. If only a tag is wrong, and the numbers are in one "
            "colour space, pass " + option("scale", "stored") + "."
        )
    has_alpha = all("alpha" in (side.channel_names or ()) for side in (reference, prediction))
    if has_alpha and reference.is_premultiplied != prediction.is_premultiplied and not is_laid_over:
        premultiplied, straight = (reference, prediction)[:: 1 if reference.is_premultiplied else -1]
        raise InputError(
            f"{premultiplied.name} has premultiplied alpha but {straight.name} has straight alpha, so equal "
            "numbers are not equal colours. " + background_advice()
        )


def _check_depth(reference: Image, prediction: Image, threads: int | None) -> None:
    """Refuse two sides of different bit depths. Those of 10, 12 and 16 bits all have one type."""
    if reference.white == prediction.white:
        return
    short, other = (reference, prediction) if reference.white else (prediction, reference)
    assert short.white
    if other.white:
        peak, fact = float(other.white), f"at {other.white}"
    elif other.dtype == short.dtype and (peak := extent_of(other.values, threads).maximum) > short.white:
        fact = f"at {number(peak)} or more"
    else:
        return
    advice = "Give each its white, as " + option("data_range") + " and " + option("prediction_range") + "."
    if other.white or peak > FULL_16_BIT_PEAK:
        advice = "Pass " + option("scale", "unit") + " to put both on 0 to 1."
    raise InputError(f"{short.name} has white at {short.white}, but {other.name} {fact}. " + advice)


def _check_bytes_are_no_ct(reference: Image, prediction: Image, threads: int | None) -> None:
    may_be_ct = reference.unit == HOUNSFIELD or reference.is_medical or reference.dtype.kind == "i"
    if not may_be_ct or prediction.dtype != np.uint8 or prediction.unit:
        return
    if is_hounsfield(extent_of(reference.values, threads)._replace(unit=unit_of(reference))):
        raise InputError(
            f"{reference.name} seems to be in Hounsfield units, which the bytes of {prediction.name} cannot "
            "hold. Give the window that they show as "
            + option("data_range")
            + ". Pass "
            + option("prediction_range", 255)
            + " too, and "
            + option("clip", True)
            + " to bring the reference into that window."
        )


def _check_durations(reference: Image, prediction: Image) -> None:
    """Frames pair by index, which is wrong if one animation dwells on other frames than the other."""
    first, second = reference.frame_durations, prediction.frame_durations
    if not first or not second or len(first) != len(second) or not (sum(first) and sum(second)):
        return
    if not np.allclose(np.divide(first, sum(first)), np.divide(second, sum(second)), _DURATION_TOLERANCE, 0):
        own, others = (some(list(map(number, durations))) for durations in (first, second))
        raise InputError(
            f"The frames of {reference.name} last {own} ms, but those of {prediction.name} last {others} ms, "
            "so frames of one index are not shown at one time. Save both with the same durations, or compare "
            "their arrays of frames."
        )
