"""The data range of one update: one for all its images, or one for each."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any

from imgmetrics._core.advice import option
from imgmetrics._core.errors import InputError
from imgmetrics._core.text import counted
from imgmetrics._inputs.opening import Inputs
from imgmetrics._inputs.options import Range, ScoringOptions, resolve_options
from imgmetrics._inputs.pair import Pair
from imgmetrics._inputs.prepare import Pairs
from imgmetrics._inputs.survey import Survey


def ranges_in(given: Any) -> list[Range]:
    """Return the one range for all images, or one for each. A tuple is black and white."""
    values = _plain(given)
    if isinstance(values, tuple) and len(values) != 2:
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


def check_one_reading(given: Any, ranges: Sequence[Range]) -> None:
    """Refuse a list or a NumPy array of two rising numbers, which is black and white in other calls."""
    values = _plain(given)
    if hasattr(given, "detach") or len(ranges) != 2 or any(isinstance(each, list | tuple) for each in values):
        return
    if values[0] < values[1]:
        raise InputError(
            "For a batch of two images, these two numbers have two readings. Pass "
            + option("data_range", tuple(values))
            + " for black and white, or "
            + option("data_range", [[value] for value in values])
            + " for one range for each image."
        )


def _plain(given: Any) -> Any:
    """Turn arrays and tensors into Python's numbers and lists, at any depth."""
    if isinstance(given, list | tuple):
        return (list if isinstance(given, list) else tuple)(map(_plain, given))
    return given.tolist() if hasattr(given, "tolist") else given


def _checked(value: Any) -> Range:
    while isinstance(value, list) and len(value) == 1:  # as from amax(..., keepdim=True)
        (value,) = value
    return resolve_options({"data_range": value})["data_range"]


class PairsWithRanges(Pairs):
    """The images of a batch, each prepared alone under its own data range."""

    def __init__(
        self, inputs: Inputs, options: ScoringOptions, ranges: Sequence[Range], *, needs_range: bool
    ) -> None:
        super().__init__(inputs, options | {"data_range": ranges[0]}, needs_range=needs_range)
        self._ranges, self._is_split, self._as_stored = ranges, False, None
        count = 1 if self.batch_axis is None else self.reference.shape[self.batch_axis]
        if len(ranges) != count:
            hint = ", or a tuple for black and white" if len(ranges) == 2 else ""
            raise InputError(
                f"There are {len(ranges)} data ranges for {counted(count, 'image')}. Pass one for each{hint}."
            )

    def batches(self, survey: Survey) -> Iterator[Pair]:
        for image, data_range in zip(self._matched.images(), self._ranges, strict=True):
            alone = copy.copy(self)
            alone._matched, alone._options = image, self._options | {"data_range": data_range}
            yield from Pairs.batches(alone, survey)
