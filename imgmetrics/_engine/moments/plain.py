"""The one pass that gives the moments of a block: its plain definition, and the way to its kernel."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._core.block import Block
from imgmetrics._core.conversion import Conversions, converted
from imgmetrics._core.metric import Metric
from imgmetrics._core.source import Source
from imgmetrics._core.sources import sort_samples
from imgmetrics._core.tensors import OnDevice, array_of, as_floats, namespace_of, source_of, to_host
from imgmetrics._engine import backend
from imgmetrics._engine.devices import ByLabelOnDevice
from imgmetrics._engine.moments.sums import (
    COLUMNS,
    NO_MOMENTS,
    SAMPLES,
    SQUARED_SUM,
    Moments,
    Squares,
    merge_moments,
)

Sums = TypeVar("Sums", Moments, Squares)


class ByRow:
    """Reduces each row of an array, in array-API operations."""

    def __init__(self, xp: Any, counts: Any) -> None:
        self._xp, self._counts = xp, counts

    def _filled(self, values: Any, neutral: float) -> Any:
        return values if self._counts is None else self._xp.where(self._counts, values, neutral)

    def sum(self, values: Any) -> Any:
        return self._xp.sum(self._filled(values, 0.0), axis=-1)

    def max(self, values: Any) -> Any:
        return self._xp.max(self._filled(values, -math.inf), axis=-1)

    def to_samples(self, by_group: Any) -> Any:
        return by_group[:, None]


class ByLabel:
    """Reduces the samples of each label, for which the array API has no operation."""

    def __init__(self, labels: Array, count: int, counts: Array | None) -> None:
        self._labels = labels if counts is None else np.where(counts, labels.astype(np.intp), count)
        self._count = count

    def sum(self, values: Array) -> Array:
        return np.bincount(self._labels.ravel(), values.ravel(), self._count + 1)[:-1]

    def max(self, values: Array) -> Array:
        largest = np.full(self._count + 1, -np.inf)
        np.maximum.at(largest, self._labels.ravel(), values.ravel())
        return largest[:-1]

    def to_samples(self, by_group: Array) -> Array:
        return by_group.take(self._labels, mode="clip")


def plain_moments(xp: Any, x: Any, y: Any, groups: ByRow | ByLabel | ByLabelOnDevice) -> Moments:
    """Define the moments of each group of float or complex samples."""
    sizes = xp.abs(y - x)
    if xp.isdtype(x.dtype, "complex floating"):
        x, y = xp.abs(x), xp.abs(y)
    errors, samples = y - x, groups.sum(xp.ones_like(x))
    lowest, divisor = -groups.max(-x), xp.where(samples > 0, samples, 1.0)
    origin = xp.where(samples > 0, lowest, 0.0)
    offsets = x - groups.to_samples(origin)
    offset_sum, error_sum = groups.sum(offsets), groups.sum(errors)
    centred = offsets - groups.to_samples(offset_sum / divisor)
    return Moments(
        samples=samples,
        squared_sum=groups.sum(sizes * sizes),
        absolute_sum=groups.sum(sizes),
        error_sum=error_sum,
        max_error=xp.where(samples > 0, groups.max(sizes), 0.0),
        origin=origin,
        offset_sum=offset_sum,
        m2=groups.sum(centred * centred),
        comoment=groups.sum(centred * (errors - groups.to_samples(error_sum / divisor))),
        minimum=lowest,
        maximum=groups.max(x),
    )


def kernel_for(
    x: np.dtype[Any],
    y: np.dtype[Any],
    is_masked: bool,
    conversions: Conversions,
    is_full: bool,
    labels: Source | None = None,
) -> backend.Kernel | None:
    """Return the kernel for two types of sample, or None if the plain definition must do."""
    if not backend.is_compiled() or (labels is not None and "c" in (x.kind, y.kind)):
        return None
    from imgmetrics._engine.moments.numba_kernel import by_label, by_row

    steps = conversions[0].steps, conversions[1].steps
    if labels is None:
        return backend.kernel(by_row, x, y, is_masked, steps, is_full)
    return backend.kernel(by_label, x, y, is_masked, steps, labels.dtype)


def _table_of(block: Block, mask: Any, rows: int, is_full: bool) -> Array:
    """Return a row of sums for each group. Unless `is_full`, only the first two need be right."""
    x, y, _, labels = stored = block.stored
    if type(x) is OnDevice:
        return _table_on_device(block, mask, rows, is_full)
    if kernel := kernel_for(x.dtype, y.dtype, mask is not None, block.conversions, is_full, labels):
        table = np.empty((block.label_count or rows, COLUMNS))
        kernel(x, y, mask, labels, np.array(block.conversions, float), table)
        return table
    is_complex = "c" in (x.dtype.kind, y.dtype.kind)
    first, second, counts, indices = (
        each if each is None else np.asarray(each).reshape(rows, -1) for each in (*stored[:2], mask, labels)
    )
    first, second = (
        np.asarray(side, np.complex128 if is_complex else np.float64) for side in (first, second)
    )
    counts = None if counts is None else counts.view(np.uint8) != 0
    groups = ByRow(np, counts) if indices is None else ByLabel(indices, block.label_count, counts)
    with np.errstate(all="ignore"):
        first, second = (
            converted(side, how, how.steps)
            for side, how in zip((first, second), block.conversions, strict=True)
        )
        moments = plain_moments(np, first, second, groups)
    return np.stack(moments[:COLUMNS], axis=1)


def _in_rows(source: Any, rows: int) -> Any:
    return None if source is None else array_of(source).reshape(rows, -1)


def _table_on_device(block: Block, mask: Any, rows: int, is_full: bool) -> Array:
    x, y, counts, labels = (_in_rows(each, rows) for each in (*block.stored[:2], mask, block.stored.labels))
    parts = None
    if labels is None and backend.has_triton(x):
        from imgmetrics._engine.moments.triton_kernel import moments_of_parts

        parts = backend.run_triton(lambda: moments_of_parts(x, y, counts))
    if parts is not None:
        return _merged(parts) if is_full else parts[:2].sum(axis=2).T
    xp = namespace_of(x)
    groups = ByRow(xp, counts) if labels is None else ByLabelOnDevice(labels, block.label_count, counts)
    moments = plain_moments(xp, as_floats(x), as_floats(y), groups)
    return to_host(xp.stack(moments[:COLUMNS], axis=1)).astype(np.float64)


def _merged(parts: Array) -> Array:
    """Turn the (sums, rows, parts) that a GPU gives into a table with the sums of each row."""
    table = np.empty((parts.shape[1], COLUMNS))
    if backend.is_compiled():
        from imgmetrics._engine.moments.numba_kernel import of_parts

        if kernel := backend.kernel(of_parts):
            kernel(parts, table)
            return table
    for row, own in zip(table, np.moveaxis(parts, 0, -1).tolist(), strict=True):
        row[:] = functools.reduce(merge_moments, itertools.starmap(Moments, own), NO_MOMENTS)[:COLUMNS]
    return table


def _without_missing(block: Block, rows: int, is_full: bool) -> tuple[Array, Array, Array]:
    """Return the table of the finite samples, and each group's count of no data and of unmatched samples."""
    x, y, mask, labels = (_in_rows(each, rows) for each in block.stored)
    xp = namespace_of(x)
    counts = xp.ones_like(x, dtype=xp.bool) if mask is None else mask.view(xp.uint8) != 0
    finite, unmatched = sort_samples(x, y, counts)

    def count(marked: Any) -> Array:
        if labels is None:
            return to_host(xp.count_nonzero(marked, axis=1))
        return to_host(xp.bincount(xp.astype(labels[marked], xp.int64), minlength=block.label_count))

    kept = source_of(xp.reshape(finite, (-1,)))
    return _table_of(block, kept, rows, is_full), count(counts & ~finite & ~unmatched), count(unmatched)


class OnePass(Metric[Sums]):
    """A NaN or an infinity shows in the sum of squares, so clean blocks are spared a test for them."""

    is_elementwise = stays_on_device = True
    state_type: type[Sums]
    sums: int

    def update(self, block: Block) -> Sums:
        is_full = self.sums == COLUMNS
        row: list[float] = _table_of(block, block.stored.mask, 1, is_full).tolist()[0]
        missing: tuple[int, int] = 0, 0
        if not math.isfinite(row[SQUARED_SUM]):
            table, no_data, unmatched = _without_missing(block, 1, is_full)
            row, missing = table.tolist()[0], (int(no_data[0]), int(unmatched[0]))
        return self.state_of_row(row, *missing)

    def update_groups(self, block: Block) -> Sums:
        is_full, rows = (
            self.sums == COLUMNS,
            1 if block.label_count else block.stored.reference.shape[0],
        )
        flat = block
        if type(block.stored.reference) is not OnDevice:
            flat = replace(block, stored=block.stored.map(lambda source: array_of(source).reshape(-1)))
        table: Array = _table_of(flat, flat.stored.mask, rows, is_full)
        no_data = unmatched = np.zeros(len(table), np.intp)
        if not np.isfinite(table[:, SQUARED_SUM]).all():
            table, no_data, unmatched = _without_missing(flat, rows, is_full)
        return self.state_of_table(table, no_data, unmatched)

    def state_of_row(self, row: Sequence[float], no_data: int = 0, unmatched: int = 0) -> Sums:
        return self.state_type._make((int(row[SAMPLES]), *row[1 : self.sums], no_data, unmatched))

    def state_of_table(self, table: Array, no_data: Array, unmatched: Array) -> Sums:
        samples = table[:, SAMPLES].astype(np.intp)
        return self.state_type._make((samples, *table.T[1 : self.sums], no_data, unmatched))

    def __reduce__(self) -> str:
        return self.key.removeprefix("_").upper()  # there is one of each, by which metrics share their pass


class _Moments(OnePass[Moments]):
    state_type, sums = Moments, COLUMNS

    def merge(self, first: Moments, second: Moments) -> Moments:
        return merge_moments(first, second)


MOMENTS = _Moments()


class _Squares(OnePass[Squares]):
    state_type, sums = Squares, 2


SQUARES = _Squares()


def is_from_moments(metric: Metric[Any]) -> bool:
    return metric.statistic is MOMENTS or metric.statistic is SQUARES
