"""Tell anti-aliased pixels from real changes, by Vysniauskas's rule (2009) as in pixelmatch 7."""

import numpy as np

from imgmetrics._core.arrays import Array

_YIQ = np.array(
    [
        [0.29889531, 0.58662247, 0.11448223],
        [0.59597799, -0.27417610, -0.32180189],
        [0.21147017, -0.52261711, 0.31114694],
    ]
)
_DISTANCE_WEIGHTS, _LARGEST_DISTANCE = (0.5053, 0.299, 0.1957), 35215
_NEIGHBOURS = np.array([(row, column) for column in (-1, 0, 1) for row in (-1, 0, 1) if row or column])
_CHUNK = 1 << 15


class _Picture:
    """A plane of (rows, columns, channels), read as RGBA from 0 to 255.

    `places` is an array of positions, whose last axis holds the row and the column.
    """

    def __init__(self, plane: Array, white: float) -> None:
        self._plane, self._factor, self._size = plane, 255 / white, np.array(plane.shape[:2])

    def at(self, places: Array) -> Array:
        rows, columns = np.moveaxis(places.clip(0, self._size - 1), -1, 0)
        values, channels = self._plane[rows, columns] * np.float64(self._factor), self._plane.shape[-1]
        alpha = values[..., -1:] if channels in (2, 4) else np.full((*rows.shape, 1), 255.0)
        return np.concatenate([values[..., [0, 1, 2] if channels > 2 else [0, 0, 0]], alpha], axis=-1)

    def around(self, places: Array) -> tuple[Array, Array, Array]:
        """Return each place's neighbours, which of them exist, and whether it is on the border."""
        neighbours = places[:, None] + _NEIGHBOURS
        exists = np.asarray(((neighbours >= 0) & (neighbours < self._size)).all(axis=-1))
        return neighbours, exists, np.asarray(~exists.all(axis=1))

    def is_flat(self, places: Array) -> Array:
        neighbours, exists, on_border = self.around(places)
        alike = (self.at(neighbours) == self.at(places)[:, None]).all(axis=-1) & exists
        return np.asarray(alike.sum(axis=1) + on_border >= 3)

    def background(self, places: Array) -> Array:
        """Return the colour behind transparent pixels. It is a pattern, so no drawing matches it."""
        byte = 4 * (places[:, 0] * self._size[1] + places[:, 1])
        bits = [0 * byte, np.floor(byte / 1.618033988749895) % 2, np.floor(byte / 2.618033988749895) % 2]
        return np.asarray(48 + 159 * np.stack(bits, axis=-1))


def _difference(first: Array, second: Array, background: Array, component: int) -> Array:
    """Return the difference of two colours in Y, I or Q."""
    (colour, alpha), (other_colour, other_alpha) = (
        (each[..., :3], each[..., 3:]) for each in (first, second)
    )
    gaps = (colour * alpha - other_colour * other_alpha - background * (alpha - other_alpha)) / 255
    red, green, blue = np.moveaxis(gaps * _YIQ[component], -1, 0)
    return np.asarray(red + green + blue)


def _is_smoothed(picture: _Picture, other: _Picture, places: Array) -> Array:
    """Mark the pixels that lie on a slope of brightness, one end of which is flat in both pictures."""
    neighbours, exists, on_border = picture.around(places)
    slopes = (
        _difference(
            picture.at(places)[:, None], picture.at(neighbours), picture.background(places)[:, None], 0
        )
        * exists
    )
    is_slope = (
        (((slopes == 0) & exists).sum(axis=1) + on_border < 3)
        & (slopes.min(axis=1) < 0)
        & (slopes.max(axis=1) > 0)
    )
    ends = (
        neighbours[np.arange(len(places)), pick] for pick in (slopes.argmin(axis=1), slopes.argmax(axis=1))
    )
    return np.asarray(is_slope & np.any([picture.is_flat(end) & other.is_flat(end) for end in ends], axis=0))


@np.errstate(invalid="ignore")
def pass_over_antialiasing(
    reference: Array, prediction: Array, differs: Array, white: float, threshold: float
) -> int:
    """Set `differs` to False where a pixel is within the colour threshold or is anti-aliased.

    Return the number of anti-aliased pixels.
    """
    first, second, count = _Picture(reference, white), _Picture(prediction, white), 0
    everywhere = np.argwhere(differs)
    for start in range(0, len(everywhere), _CHUNK):
        places = everywhere[start : start + _CHUNK]
        colours = first.at(places), second.at(places), first.background(places)
        distance = sum(
            weight * _difference(*colours, component) ** 2
            for component, weight in enumerate(_DISTANCE_WEIGHTS)
        )
        is_slight = np.asarray(distance <= _LARGEST_DISTANCE * threshold**2) & (threshold > 0)
        is_smoothed = (_is_smoothed(first, second, places) | _is_smoothed(second, first, places)) & ~is_slight
        differs[tuple(places[is_slight | is_smoothed].T)] = False
        count += int(is_smoothed.sum())
    return count
