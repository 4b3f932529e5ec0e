"""Cross the polygons of many planes with lines, and find the stretches that are inside.

A point here is (u, key). Lines run along u. The key is v, shifted so that each plane has a range of its own.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from imgmetrics._core.arrays import Array

_CONTAINED, _TOUCHING_MM = 0.99, 0.05
_LINES_FOR_OVERLAP = 101
_LEVEL_WEIGHT, _DEEPEST = 64, 8  # a polygon outweighs all those that it lies within


class Spans(NamedTuple):
    line: Array
    start: Array
    end: Array


def ranges(first: Array, counts: Array) -> Array:
    """Join `arange(first, first + count)` of each item."""
    return np.asarray(np.arange(counts.sum()) + np.repeat(first - (counts.cumsum() - counts), counts))


def spans_of(polygons: Sequence[Array], lines: Array, weights: Array | None = None) -> Spans:
    """Inside is where the polygons' weights add up to more than 0 or, without any, by the even-odd rule."""
    points, sizes = np.concatenate(polygons), np.array(list(map(len, polygons)))
    following = np.arange(1, len(points) + 1)
    following[sizes.cumsum() - 1] -= sizes
    places = np.searchsorted(lines, points[:, 1])
    counts = np.abs(places[following] - places)
    edge, line = (
        np.repeat(np.arange(len(points)), counts),
        ranges(np.minimum(places, places[following]), counts),
    )
    (u, key), (u_step, key_step) = points[edge].T, (points[following] - points)[edge].T
    crossings = u + (lines[line] - key) / key_step * u_step
    if weights is None:
        order = _by_line(line, crossings)
        return Spans(line[order[::2]], crossings[order[::2]], crossings[order[1::2]])
    polygon = np.repeat(np.arange(len(sizes)), sizes)[edge]
    order = _by_line(polygon * len(lines) + line, crossings)
    steps = np.empty(len(order), np.int64)
    steps[order[::2]], steps[order[1::2]] = weights[polygon[order[::2]]], -weights[polygon[order[::2]]]
    order = _by_line(line, crossings)
    inside = np.flatnonzero(steps[order].cumsum() > 0)
    return Spans(line[order[inside]], crossings[order[inside]], crossings[order[inside + 1]])


def _by_line(line: Array, crossings: Array) -> Array:
    order = np.argsort(crossings)
    return order[np.argsort(line[order], kind="stable")]


def weights_of(polygons: Sequence[Array], planes: Array) -> Array | None:
    """A polygon within another is a hole, and one within that an island. Those that repeat or overlap unite.

    None if the even-odd rule gives the same.
    """
    weights, is_plain = np.ones(len(polygons), np.int64), True
    for plane in np.flatnonzero(np.bincount(planes) > 1):
        members = np.flatnonzero(planes == plane)
        boxes = np.array(
            [(polygons[each].min(axis=0), polygons[each].max(axis=0)) for each in members.tolist()]
        )
        order = np.argsort(-np.prod(boxes[:, 1] - boxes[:, 0], axis=1), kind="stable")
        members, (low, high) = members[order], boxes[order].transpose(1, 0, 2)
        meeting = np.triu(
            ((low[:, None] < high + _TOUCHING_MM) & (low < high[:, None] + _TOUCHING_MM)).all(axis=2), 1
        )
        levels = np.zeros(len(members), np.intp)
        for inner, outer in np.argwhere(meeting.T):  # the larger ones' levels are known by then
            own, shared, other = _areas(polygons[members[inner]], polygons[members[outer]])
            is_within = shared >= _CONTAINED * own and shared < _CONTAINED * other
            if is_within:
                levels[inner] = max(levels[inner], min(levels[outer] + 1, _DEEPEST))
            is_plain &= is_within or not shared
        weights[members] = (-_LEVEL_WEIGHT) ** levels
    return None if is_plain else weights


def _areas(inner: Array, outer: Array) -> tuple[float, float, float]:
    """Return the area of the first polygon, of what it shares with the second, and of the second."""
    cuts = np.linspace(inner[:, 1].min(), inner[:, 1].max(), _LINES_FOR_OVERLAP + 1)
    own, other = (spans_of([polygon], (cuts[1:] + cuts[:-1]) / 2) for polygon in (inner, outer))
    overlaps = np.minimum.outer(own.end, other.end) - np.maximum.outer(own.start, other.start)
    shared = overlaps.clip(0, None)[np.equal.outer(own.line, other.line)].sum()
    u, v = (outer - outer[0]).T
    width = cuts[1] - cuts[0]
    return (own.end - own.start).sum() * width, shared * width, abs(u[:-1] @ v[1:] - v[:-1] @ u[1:]) / 2
