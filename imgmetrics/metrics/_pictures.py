"""The base classes and the checks of the metrics that need grey or RGB pictures."""

import math
import os
from typing import TYPE_CHECKING, Any

import numpy as np

from imgmetrics._core.advice import option
from imgmetrics._core.arrays import Array
from imgmetrics._core.block import Block
from imgmetrics._core.errors import InputError, optional
from imgmetrics._core.metric import Colour, Direction, Light
from imgmetrics._core.source import as_whole
from imgmetrics._core.tensors import root_of
from imgmetrics._core.text import percentage
from imgmetrics._engine.flatten import with_gaps_as_nan
from imgmetrics._engine.windows.filters import plane_mask
from imgmetrics.metrics._kinds import PlaneMetric, PlaneScores

if TYPE_CHECKING:
    from imgmetrics.metrics._networks.distances import Network, Pictures

LUMINANCE_WEIGHTS = 0.212656, 0.715158, 0.072186
"""Of linear light with the primaries of BT.709."""

_OVERSHOOT = 0.1 + 1e-6


def as_rgb(values: Array) -> Array:
    return values if values.shape[-1] == 3 else values.repeat(3, axis=-1)


def check_within_range(reference: Array, data_range: float, label: str) -> None:
    """Refuse a reference, given in shares of its data range, that the range does not describe."""
    low, high = float(reference.min()), float(reference.max())
    if low < -_OVERSHOOT:
        is_signed_unit = data_range <= 2 and low * data_range >= -1 - _OVERSHOOT
        ends = option("data_range", (-1, 1)) if is_signed_unit else option("data_range")
        reach, remedy = low, "Give both black and white: pass " + ends + "."
    elif high > 1 + _OVERSHOOT:
        reach, remedy = high, "Give a wider range, or pass " + option("clip", True) + " to cut the rest off."
    else:
        return
    raise InputError(
        f"{label} needs a picture between black and white, but the reference reaches {percentage(reach)} of "
        "its data range. " + remedy
    )


class PictureMetric(PlaneMetric):
    """Scores grey or RGB planes whole."""

    better: Direction = "lower"
    colour: Colour = "together"
    light: Light = "encoded"
    is_identifiable = False

    def score_plane(self, block: Block) -> float:
        raise NotImplementedError

    def update(self, block: Block) -> PlaneScores:
        return PlaneScores.of(self.score_plane(block))

    def sides(self, block: Block) -> tuple[Array, Array]:
        """Return RGB in float32: from 0 to 1 if the metric has a range."""
        scale = self.data_range if self.needs_range else 1.0
        x, y = (
            np.divide(with_gaps_as_nan(as_whole(side)), scale).astype(np.float32)
            for side in block.stored[:2]
            if side is not None
        )
        if not (np.isfinite(x).all() and np.isfinite(y).all()):
            raise InputError(
                f"{self.label} looks far around each pixel, and so cannot leave out missing values. Fill "
                "them on both sides, or crop them off."
            )
        if self.needs_range:
            check_within_range(x, self.data_range, self.label)
        return np.ascontiguousarray(as_rgb(x)), np.ascontiguousarray(as_rgb(y))


class LearnedMetric(PictureMetric):
    """A metric from a network. It loads its weights when it is made, so missing ones fail only once."""

    undefined_when = "no pixel counts"
    options = "device", "weights"
    device: Any = None
    weights: str | os.PathLike[str] | None = None
    network: str

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        optional("torch", "torch", self.label)
        self._network().load()

    def _network(self, inputs_device: object = "cpu") -> "Network":
        from imgmetrics.metrics._networks.distances import Network
        from imgmetrics.metrics._networks.weights import folder_of

        return Network(
            self.network, folder_of(self.weights), str(inputs_device if self.device is None else self.device)
        )

    def distance(self, network: "Network", pictures: "Pictures") -> float:
        raise NotImplementedError

    def score_plane(self, block: Block) -> float:
        from imgmetrics.metrics._networks.distances import Pictures

        mask = plane_mask(block.stored)
        if mask is not None and not mask.any():
            return math.nan
        pictures = Pictures(*self.sides(block), None if mask is None else mask[..., 0], block.memo)
        root = root_of(*block.stored[:2])
        return self.distance(
            self._network(root.array.device if root and hasattr(root.array, "detach") else "cpu"), pictures
        )
