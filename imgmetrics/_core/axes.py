"""The names of an image's axes: a string with one letter for each, as in "TZYXC"."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple

from imgmetrics._core.advice import option, quoted
from imgmetrics._core.arrays import Array
from imgmetrics._core.errors import InputError

UNNAMED = "?"
"""An axis that nothing has named. It counts as spatial, unless the other side or an option names it."""

OTHER = "*"
"""An axis that a file declares, and that is none of ours, such as a wavelength. No window spans it."""

NOT_SPATIAL = "NTC" + OTHER

PANDAS_DIMENSIONS = "index", "columns"

_SYNONYMS = str.maketrans("DHW", "ZYX")
_LETTERS_BY_WORD = {
    word: letter
    for letter, words in {
        "N": "n batch",
        "T": "t time frame frames",
        "C": "c channel channels band bands rgb colour color",
        "Z": "z depth slice slices",
        "Y": "y lat latitude row rows",
        "X": "x lon longitude col column columns",
    }.items()
    for word in words.split()
}


class Dimension(NamedTuple):
    """An axis as xarray, pandas or NetCDF label it."""

    name: str
    labels: Array | None = None


def parse_axes(text: object) -> str:
    """Check the caller's names, and spell D, H and W as Z, Y and X.

    >>> parse_axes("nchw")
    'NCYX'
    """
    axes = text.upper().translate(_SYNONYMS) if isinstance(text, str) else ""
    if not axes or not set(axes) <= set("NTCZYX") or len(set(axes)) < len(axes):
        raise InputError(
            option("axes")
            + " takes a different letter for each axis: N (batch), T, C, Z or D, Y or H, and X or W, as in "
            + quoted("axes", "NCHW")
            + f". It is {text!r}."
        )
    return axes


def axes_of_words(words: Sequence[object]) -> str:
    """Name the axes whose labels are usual words.

    >>> axes_of_words(["time", "level", "lat", "lon"])
    'T?YX'
    """
    letters = [_LETTERS_BY_WORD.get(str(word).lower(), UNNAMED) for word in words]
    return "".join(letter if letters.count(letter) == 1 else UNNAMED for letter in letters)


def has_plane(axes: str) -> bool:
    return "Y" in axes and "X" in axes


@functools.cache
def spatial_indices(axes: str) -> tuple[int, ...]:
    """Return the spatial axes, in the order of the array."""
    return tuple(axis for axis, letter in enumerate(axes) if letter not in NOT_SPATIAL)


@functools.cache
def in_reading_order(axes: str) -> tuple[int, ...]:
    """Return the spatial axes as slices, rows and columns, however they are stored.

    >>> in_reading_order("XYZT"), in_reading_order("??C")
    ((2, 1, 0), (0, 1))
    """
    spatial = spatial_indices(axes)
    if has_plane(axes):
        return tuple(sorted(spatial, key=lambda axis: "ZYX".find(axes[axis])))
    return tuple(sorted(spatial, key=lambda axis: axes[axis] != "Z"))


def merge_axes(first: str, second: str) -> str | None:
    """Complete each naming by the other, position by position. None if they contradict each other.

    >>> merge_axes("?YX", "T??"), merge_axes("ZYX", "TYX"), merge_axes("C??", "??C")
    ('TYX', None, None)
    """
    if first == second:
        return first
    if len(first) != len(second):
        return None
    pairs = list(zip(first, second, strict=True))
    if any(one != other and UNNAMED not in (one, other) for one, other in pairs):
        return None
    merged = "".join(other if one == UNNAMED else one for one, other in pairs)
    named = merged.replace(UNNAMED, "").replace(OTHER, "")
    return merged if len(set(named)) == len(named) else None


def order_by_name(axes: str, target: str) -> list[int] | None:
    """Return the order that puts axes in the target's places. Those without a partner keep their order.

    >>> order_by_name("XYZ", "?YX"), order_by_name("ZYX", "TYX")
    ([2, 1, 0], None)
    """
    if len(axes) != len(target):
        return None
    shared = set(axes) & set(target) - {UNNAMED, OTHER}
    others = iter(axis for axis, letter in enumerate(axes) if letter not in shared)
    order = [axes.index(letter) if letter in shared else next(others) for letter in target]
    return None if merge_axes("".join(axes[axis] for axis in order), target) is None else order
