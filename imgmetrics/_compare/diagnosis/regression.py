"""Least squares for several sets of columns, each judged on points that it was not fitted to."""

from collections.abc import Mapping

import numpy as np

from imgmetrics._core.arrays import Array


class Regression:
    """Judging on the other half of the points lets a few large errors, or many columns, earn nothing."""

    def __init__(self, groups: Mapping[str, list[Array]], target: Array) -> None:
        ends = np.cumsum([len(columns) for columns in groups.values()])
        self._places = {
            name: range(end - len(groups[name]), end) for name, end in zip(groups, ends, strict=True)
        }
        table = np.array([*(column for columns in groups.values() for column in columns), target])
        lengths = np.linalg.norm(table, axis=1, keepdims=True)
        self._table = table / np.where(lengths > 0, lengths, 1)
        self._halves = [half @ half.T for half in np.array_split(self._table, 2, axis=1)]

    def remaining(self, *names: str) -> float:
        """Return the share of the target's sum of squares that these groups of columns leave."""
        places, left = self._places_of(names), 0.0
        for fitted, judged in (self._halves, self._halves[::-1]):
            weights = np.append(-_solve(fitted, places), 1)
            left += weights @ judged[np.ix_([*places, -1], [*places, -1])] @ weights
        return max(float(left), 0.0)

    def part_of(self, name: str, *others: str) -> Array:
        """Return what one group adds at each point, in a fit with `others`, up to a positive factor."""
        places, own = self._places_of((name, *others)), self._places[name]
        return np.asarray(_solve(self._halves[0] + self._halves[1], places)[: len(own)] @ self._table[own])

    def _places_of(self, names: tuple[str, ...]) -> list[int]:
        return [place for name in dict.fromkeys(names) for place in self._places[name]]


def _solve(products: Array, places: list[int]) -> Array:
    return np.asarray(np.linalg.lstsq(products[np.ix_(places, places)], products[places, -1], rcond=1e-11)[0])
