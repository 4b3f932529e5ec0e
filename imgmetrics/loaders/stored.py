"""An image that stays in its file, and is read a region at a time."""

from __future__ import annotations

import functools
import math
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._core.errors import InputError
from imgmetrics._core.image import Image
from imgmetrics._core.source import Region, bounded, sides_of
from imgmetrics._core.stores import Store, stores_of
from imgmetrics.loaders.request import Key, Request, decoding

Reader = Callable[[Path, Region], Array]
_SCRATCH_BYTES = 1 << 20
_SKIPPED_BYTES = 1 << 15  # a longer gap is cheaper to seek over than to read


class StoredImage(Store):
    """An image in a file that is not kept open, so that it can be sent to another process."""

    def __init__(
        self,
        request: Request,
        shape: Sequence[int],
        dtype: np.dtype[Any],
        chunk: Sequence[int] | None,
        read: Reader,
    ) -> None:
        super().__init__(shape, dtype, chunk)
        if chunk:
            request.admit([cut.side for cut in self.chunkings[0]], dtype.itemsize)
        self._name, self._path, self._key = request.name, Path(request.name).absolute(), request.key
        self._stamp, self._opening, self._reopen = _stamp_of(self._path), uuid.uuid4(), request.reopen
        self._as_labels = request.as_labels
        self.read: Reader | None = read

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"read": None}  # a TIFF's reader is too large to pickle

    def __getitem__(self, region: Region, /) -> Array:
        self._check_unchanged()
        read = self.read or _reader_of(self._path, self._key, self._reopen, self._opening, self._as_labels)
        with decoding(self._name, "reading"):
            block = read(self._path, bounded(region, self.shape)).astype(self.dtype, copy=False)
        self._check_unchanged()
        return block

    def _check_unchanged(self) -> None:
        if self.read is None and not self._path.exists():
            raise InputError(f"A worker cannot see {self._path}. Put the files where all have the same path.")
        if _stamp_of(self._path) != self._stamp:
            raise InputError(f"{self._name} changed while it was being read. Wait until it is written.")


def _stamp_of(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


@functools.lru_cache(8)
def _reader_of(
    path: Path, key: Key, reopen: Callable[..., Image], opening: uuid.UUID, as_labels: bool
) -> Reader:
    """Open a file once for each `opening`, because a Zarr folder can change without a new timestamp."""
    (store,) = stores_of(reopen(path, key, math.inf, stream_above=0, as_labels=as_labels).source)
    assert isinstance(store, StoredImage)
    assert store.read
    return store.read


def raw_region(path: Path, start: int, shape: Sequence[int], dtype: np.dtype[Any], region: Region) -> Array:
    block = np.empty(sides_of(region), dtype)
    with path.open("rb") as file:
        read_raw(file, start, shape, region, block)
    return block


def read_raw(file: BinaryIO, start: int, shape: Sequence[int], region: Region, target: Array) -> None:
    """Fill a contiguous `target` with a region of the array that is stored in C order from `start`."""
    strides = [target.itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    _fill(
        file,
        start + sum(part.start * stride for part, stride in zip(region, strides, strict=True)),
        strides,
        target,
    )


def _fill(file: BinaryIO, start: int, strides: Sequence[int], target: Array) -> None:
    spans = [(size - 1) * stride for size, stride in zip(target.shape, strides, strict=True)]
    span = sum(spans) + target.itemsize
    if span == target.nbytes:
        file.seek(start)
        if file.readinto(target.reshape(-1).view(np.uint8)) != span:  # type: ignore[attr-defined]
            raise EOFError("the file ends early")
    elif len(target) == 1 or strides[0] > _SCRATCH_BYTES or strides[0] - (span - spans[0]) > _SKIPPED_BYTES:
        for index, part in enumerate(target):
            _fill(file, start + index * strides[0], strides[1:], part)
    elif len(target) > (count := _SCRATCH_BYTES // strides[0]):
        for index in range(0, len(target), count):
            _fill(file, start + index * strides[0], strides, target[index : index + count])
    else:
        file.seek(start)
        target[...] = np.ndarray(target.shape, target.dtype, file.read(span), strides=strides)
