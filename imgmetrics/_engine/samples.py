"""Visit the samples of two sources as floats, with their positions, for work that is not a kernel."""

import sys
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from imgmetrics._core.arrays import Array, float_type
from imgmetrics._core.source import Region, in_whole
from imgmetrics._core.sources import Sources, sort_samples
from imgmetrics._engine.blocks import regions_of, small_regions
from imgmetrics._engine.streaming import over_slabs
from imgmetrics._engine.threads import map_in_threads

Outcome = TypeVar("Outcome")
_BLOCK_SAMPLES = 1 << 17


class Samples(NamedTuple):
    """A block of both sides as they are stored."""

    region: Region
    reference: Array
    prediction: Array
    mask: Array | None

    @classmethod
    def of(cls, sources: Sources, region: Region) -> "Samples":
        return cls(region, *sources.read(region))

    def errors(self) -> Array:
        """Return prediction - reference in float64, with NaN where a sample does not count.

        For complex data it is the modulus of the difference, with the sign of that of the magnitudes.
        """
        dtype = float_type(self.reference.dtype, self.prediction.dtype)
        with np.errstate(invalid="ignore", over="ignore"):
            errors: Array = np.subtract(self.prediction, self.reference, dtype=dtype)
            if dtype.kind == "c":
                errors = np.copysign(np.abs(errors), real(self.prediction) - real(self.reference))
        if {self.reference.dtype.kind, self.prediction.dtype.kind} & set("fc"):
            errors[np.isinf(errors)] = np.nan
        return errors if self.mask is None else np.where(self.mask, errors, np.nan)

    def position(self, flat_index: int) -> tuple[int, ...]:
        return in_whole(np.unravel_index(flat_index, self.reference.shape), self.region)


def real(values: Array) -> Array:
    """Return float64 values, or magnitudes if they are complex."""
    return (np.abs(values) if values.dtype.kind == "c" else values).astype(np.float64, copy=False)


def map_samples(
    function: Callable[[Samples], Outcome], sources: Sources, threads: int | None
) -> list[Outcome]:
    regions = small_regions(sources.reference, _BLOCK_SAMPLES)
    return map_in_threads(lambda region: function(Samples.of(sources, region)), regions, threads)


def counted_values(block: Samples) -> list[Array]:
    """Return the reference, the prediction and the error of the samples that count."""
    values = [each.ravel() for each in (real(block.reference), real(block.prediction), block.errors())]
    is_missing = np.isnan(values[-1])
    return [each[~is_missing] for each in values] if is_missing.any() else values


def first_unmatched(sources: Sources, threads: int | None) -> tuple[int, ...]:
    """Return the first position, in C order, at which only one side has a NaN or an infinity."""
    return over_slabs(_first_in, min, sources, threads)


def _first_in(sources: Sources, slab: Region, _: int | None) -> tuple[int, ...]:
    positions: list[tuple[int, ...]] = [(sys.maxsize,)]
    for region in regions_of(*sources[:3]):
        unmatched = sort_samples(*sources.read(region))[1]
        if unmatched.any():
            inside = np.unravel_index(unmatched.argmax(), unmatched.shape)
            positions.append(in_whole(in_whole(inside, region), slab))
    return min(positions)
