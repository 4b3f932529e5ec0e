"""Tell whether the labels of a picture with a palette are its indices or its greys."""

import numpy as np
from numpy.typing import ArrayLike

from imgmetrics._core.arrays import Array
from imgmetrics._core.errors import InputError

_DARKEST_FOR_DISPLAY = 32  # a palette of darker greys would show nothing, so it holds numbers


def labels_of(indices: Array, palette: ArrayLike, name: str, *, is_gif: bool = False) -> Array:
    """Return the indices, unless the palette is only a way of storing a grey picture.

    GIF has no other way, and its writers list the greys that occur in rising order. Optimisers do the like
    to a PNG. The palette holds red, green and blue for each index.
    """
    colours = np.asarray(palette, np.uint8).reshape(-1, 3)
    used = np.flatnonzero(np.bincount(indices.ravel()))
    if used[-1] >= len(colours) or np.ptp(colours, axis=1).any():
        return indices
    greys = colours[used, 0].astype(int)
    if len(set(greys)) < len(greys) or (greys == used).all():
        return indices
    if greys.max() < _DARKEST_FOR_DISPLAY or (is_gif and (np.diff(greys) > 0).all()):
        labels: Array = colours[:, 0][indices]
        return labels
    if is_gif or ((greys == 0) & (used != 0)).any():
        raise InputError(
            f"{name} has a palette of greys, so its labels could be the indices or the greys, which give "
            "different regions. Pass np.asarray(PIL.Image.open(path)) for the indices, or "
            'np.asarray(PIL.Image.open(path).convert("L")) for the greys; or save the labels as a grey PNG.'
        )
    return indices
