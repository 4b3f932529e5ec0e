"""A summary of one block that merges with the summaries of others."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from imgmetrics.core.arrays import Array


class Summary(Protocol):
    @property
    def samples(self) -> int: ...


class Sums(Summary, Protocol):
    @property
    def squared_sum(self) -> float:
        """Not finite if a counted sample was not, which spares clean data a test for NaN."""


S = TypeVar("S", bound=Summary)
Summed = TypeVar("Summed", bound=Sums)


@dataclass(frozen=True, slots=True, eq=False)
class Statistic(Generic[S]):
    """How to summarise flat, contiguous blocks (reference, prediction, mask) and merge summaries."""

    of_block: Callable[[Array, Array, Array | None], S]
    merge: Callable[[S, S], S]
    part_of: Statistic[Any] | None = None
    """A larger statistic that has all the fields of this one, and can stand in for it."""
    scaling: Callable[[float, float], Statistic[S]] | None = None
    """Gives the statistic of a prediction times one number and over another, which spares converting it."""
