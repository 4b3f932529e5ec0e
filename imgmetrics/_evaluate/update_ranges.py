"""Check the data range that is given with an update: one for all its images, or one for each."""

import math
from collections.abc import Sequence

from imgmetrics._core.advice import option
from imgmetrics._core.errors import InputError
from imgmetrics._core.options import Range
from imgmetrics._core.text import counted
from imgmetrics._inputs.options import plain_numbers, resolve_options
from imgmetrics._inputs.prepare import Pairs


def ranges_in(given: object) -> list[Range]:
    """Return the one range for all images, or one for each. A tuple is black and white."""
    values = plain_numbers(_by_image(given))
    if isinstance(values, tuple) and (len(values) != 2 or isinstance(values[0], tuple)):
        raise InputError(
            "A tuple as "
            + option("data_range")
            + " is black and white. Pass a list for one range for each image."
        )
    if not isinstance(values, list) or not values:
        return [_checked(values)]
    ranges = []
    for index, value in enumerate(values):
        try:
            if value is None or isinstance(value, str):
                raise InputError(f"{value!r} is not a number. A rule must be one for the whole batch.")
            ranges.append(_checked(value))
        except InputError as error:
            hint = " For black and white, pass a tuple." if len(values) == 2 else ""
            raise InputError(f"The data range of image {index} is wrong. " + error.message + hint) from None
    return ranges


def _by_image(given: object) -> object:
    """Turn an array of blacks and one of whites, as a DataLoader gives them, into a pair for each image."""
    if not (isinstance(given, list | tuple) and len(given) == 2):
        return given
    counts = {math.prod(shape) for each in given if (shape := getattr(each, "shape", ()))}
    is_tuple, are_arrays = isinstance(given, tuple), all(getattr(each, "shape", ()) for each in given)
    if len(counts) != 1 or (count := counts.pop()) == 1 or not (is_tuple or are_arrays):
        return given
    if not is_tuple and count == 2:
        raise InputError(
            "A list of two arrays as "
            + option("data_range")
            + " could be the blacks and the whites, or the ranges of two images. For the first, make it a "
            "tuple. For the second, stack them into one array."
        )
    ends = (each.reshape(count) if getattr(each, "shape", ()) else [each] * count for each in given)
    return list(zip(*ends, strict=True))


def _checked(value: object) -> Range:
    while isinstance(value, list) and len(value) == 1:  # as from amax(..., keepdim=True)
        (value,) = value
    return resolve_options({"data_range": value}).data_range


def check_one_for_each(ranges: Sequence[Range], pairs: Pairs) -> None:
    count = 1 if pairs.batch_axis is None else pairs.reference.shape[pairs.batch_axis]
    if len(ranges) != count:
        hint = ", or a tuple for black and white" if len(ranges) == 2 else ""
        raise InputError(
            f"There are {len(ranges)} data ranges for {counted(count, 'image')}. Pass one for each{hint}."
        )
