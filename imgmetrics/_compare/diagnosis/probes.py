"""A seeded sample of a pair's points, with the reference around each, on which causes are tried."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._core.source import whole
from imgmetrics._engine.samples import Samples, real
from imgmetrics._inputs.pair import Pair

_POINTS = 20_000


class Probe:
    """`reference`, `prediction` and `errors` have one value for each point. The points are in no order."""

    def __init__(self, pair: Pair) -> None:
        self._sides = x, y, mask = pair.sources.read(whole(len(pair.shape)))
        rng = np.random.default_rng(0)
        chosen = rng.permutation(x.size) if x.size <= _POINTS else rng.integers(x.size, size=_POINTS)
        index = np.unravel_index(chosen, x.shape)
        errors = Samples((), x[index], y[index], None if mask is None else mask[index]).errors()
        counts = ~np.isnan(errors)
        self.index, self.errors = tuple(along[counts] for along in index), errors[counts]
        self.reference, self.prediction = real(x[self.index]), real(y[self.index])

    def curvature(self, steps: Mapping[int, int], *, of_prediction: bool = False) -> Array:
        """Return the second difference across each point, between its neighbours `steps` away by axis."""
        values, centre = (
            (self._sides[1], self.prediction) if of_prediction else (self._sides[0], self.reference)
        )
        total = np.zeros_like(centre)
        for sign in (1, -1):
            index = tuple(
                (along + sign * steps[axis]).clip(0, values.shape[axis] - 1) if axis in steps else along
                for axis, along in enumerate(self.index)
            )
            total += np.nan_to_num(real(values[index]) - centre, nan=0, posinf=0, neginf=0)
        return total
