"""`load_pair`, which returns the arrays on which the metrics are computed."""

from __future__ import annotations

from typing import Unpack

import numpy as np

from imgmetrics._core.arrays import Array, float_type
from imgmetrics._core.options import ImageLike
from imgmetrics._core.source import whole
from imgmetrics._inputs.keywords import with_shared_parameters
from imgmetrics._inputs.opening import open_inputs
from imgmetrics._inputs.options import Options, resolve_options
from imgmetrics._inputs.pair import Pair
from imgmetrics._inputs.prepare import Pairs


@with_shared_parameters
def load_pair(reference: ImageLike, prediction: ImageLike, **options: Unpack[Options]) -> tuple[Array, Array]:
    """Return the two arrays on which every metric is defined: float64, of one shape and one scale.

    Returns
    -------
    reference, prediction : ndarray
        New arrays, with the reference's order of axes; complex128 if either input is complex. What a mask
        or a masked array hides is NaN in both.

    Examples
    --------
    >>> load_pair(np.array([0, 255], np.uint8), [0.2, 1.0])
    (array([  0., 255.]), array([ 51., 255.]))
    """
    checked = resolve_options(options)
    inputs = open_inputs(reference, prediction, checked, for_kernels=False)
    pairs = Pairs(inputs.in_memory("load_pair", checked, extra_bytes=16), checked)
    references, predictions = zip(*map(_as_floats, pairs), strict=True)
    if pairs.batch_axis is None:
        return references[0], predictions[0]
    return np.stack(references, pairs.batch_axis), np.stack(predictions, pairs.batch_axis)


def _as_floats(pair: Pair) -> tuple[Array, Array]:
    first, second, mask = pair.sources.read(whole(len(pair.shape)))
    dtype = float_type(first.dtype, second.dtype)
    first, second = first.astype(dtype), second.astype(dtype)
    if mask is not None:
        counts = mask.view(np.uint8) != 0
        first[~counts] = second[~counts] = np.nan
    return first, second
