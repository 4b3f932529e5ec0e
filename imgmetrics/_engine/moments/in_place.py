"""The one pass over arrays that lie alike in memory, planned once for their shapes, strides and types."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._core.block import Block
from imgmetrics._core.conversion import Conversions
from imgmetrics._core.plan_cache import MOST_PLANS
from imgmetrics._core.source import Placeholder, Spec
from imgmetrics._core.sources import Sources
from imgmetrics._engine.backend import Kernel
from imgmetrics._engine.blocks import memory_order
from imgmetrics._engine.flatten import KERNEL_TYPES
from imgmetrics._engine.groups import Columns, merge_all
from imgmetrics._engine.moments.plain import OnePass, kernel_for
from imgmetrics._engine.moments.sums import COLUMNS, SQUARED_SUM
from imgmetrics._engine.threads import map_in_threads

_RUN_BYTES = 4 << 20  # long enough that threads seldom meet at the interpreter lock
_ONE_ROW = 1, COLUMNS


class InPlace(NamedTuple):
    """A kernel, and the runs of samples that it reads. It holds no sample, and so may be shared."""

    statistic: OnePass[Any]
    kernel: Kernel
    conversions: Conversions
    numbers: Array
    """The conversions, as the kernel takes them."""
    runs: list[slice]
    group_size: int
    """The samples in each group, of which a run has a whole number. It is 0 without groups."""

    def whole(self, x: Array, y: Array, mask: Array | None, threads: int | None) -> Any:
        """Return the state of all samples."""
        x, y, mask = x.ravel("K"), y.ravel("K"), None if mask is None else mask.ravel("K")
        if len(self.runs) == 1:
            return self._state_of(x, y, mask)
        states = map_in_threads(
            lambda run: self._state_of(x[run], y[run], None if mask is None else mask[run]),
            self.runs,
            threads,
        )
        return merge_all(self.statistic, states)

    def _state_of(self, x: Array, y: Array, mask: Array | None) -> Any:
        statistic, kernel, conversions, numbers, _, _ = self
        table = np.empty(_ONE_ROW)
        kernel(x, y, mask, None, numbers, table)
        (row,) = table.tolist()
        if math.isfinite(row[SQUARED_SUM]):
            return statistic.state_of_row(row)
        return statistic.update(Block(Sources(x, y, mask), True, conversions))

    def by_group(self, x: Array, y: Array, mask: Array | None, threads: int | None) -> Columns | None:
        """Return the state of each group, or None if there are missing values to sort out."""
        x, y, mask, size = (
            x.ravel("K"),
            y.ravel("K"),
            None if mask is None else mask.ravel("K"),
            self.group_size,
        )
        table = np.empty((x.size // size, COLUMNS))

        def fill(run: slice) -> None:
            rows = table[run.start // size : run.stop // size]
            self.kernel(x[run], y[run], None if mask is None else mask[run], None, self.numbers, rows)

        map_in_threads(fill, self.runs, threads)
        if not math.isfinite(table[:, SQUARED_SUM].sum()):
            return None
        none = np.zeros(len(table), np.intp)
        return Columns(np.arange(len(table)), self.statistic.state_of_table(table, none, none))


@functools.lru_cache(MOST_PLANS)
def plan_in_place(
    statistic: OnePass[Any],
    x: Spec,
    y: Spec,
    mask: Spec | None,
    conversions: Conversions,
    group_axis: int | None,
) -> InPlace | None:
    """Return None if the samples must first be copied or converted. Call it only if numba is working."""
    order = memory_order(Placeholder(x))
    if not all(spec.dtype in KERNEL_TYPES and _is_packed(spec, order) for spec in (x, y, mask) if spec):
        return None
    if 0 in x.shape:
        return None
    size, most = math.prod(x.shape), _RUN_BYTES // max(x.dtype.itemsize, y.dtype.itemsize)
    group_size = 0 if group_axis is None else size // x.shape[group_axis]
    if group_axis is not None and (
        group_size > most or x.strides[group_axis] != group_size * x.dtype.itemsize
    ):
        return None
    kernel = kernel_for(x.dtype, y.dtype, mask is not None, conversions, statistic.sums == COLUMNS)
    if kernel is None:
        return None
    unit = group_size or 1
    length = math.ceil(size / unit / math.ceil(size / most)) * unit
    runs = [slice(start, min(start + length, size)) for start in range(0, size, length)]
    return InPlace(statistic, kernel, conversions, np.array(conversions, float), runs, group_size)


def _is_packed(spec: Spec, order: tuple[int, ...]) -> bool:
    """Tell whether an array's samples follow each other without gaps, with its axes in this order."""
    stride = spec.dtype.itemsize
    for axis in reversed(order):
        if spec.shape[axis] > 1 and spec.strides[axis] != stride:
            return False
        stride *= spec.shape[axis]
    return spec.is_aligned
