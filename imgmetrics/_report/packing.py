"""Pack the arrays of a viewer for its page. `scripts/arrays.js` undoes these steps."""

import base64
import hashlib
import zlib

import numpy as np

from imgmetrics._core.arrays import Array

PAGE_BYTES = 5_400_000
"""The budget for packed arrays. In base64, with the tables and figures, it keeps a page under 10 MB."""

_WHOLE_TYPES = "uint8", "int16", "uint16", "int32"


class Arrays:
    """The compressed arrays of a viewer, by key. Equal arrays are stored once."""

    def __init__(self) -> None:
        self._packed: dict[str, tuple[str, bytes]] = {}

    def add(self, values: Array) -> str:
        values = np.ascontiguousarray(values, values.dtype.newbyteorder("<"))
        key = f"{values.dtype.name}-{hashlib.sha256(values.data).hexdigest()[:12]}"
        if key not in self._packed:
            # Shuffle the bytes by significance and take differences, so that smooth data has many zeros.
            grouped = values.reshape(-1, 1).view(np.uint8).T.ravel()
            steps = np.diff(grouped, prepend=np.uint8(0))
            packer = zlib.compressobj(strategy=zlib.Z_RLE)
            self._packed[key] = values.dtype.name, packer.compress(steps.data) + packer.flush()
        return key

    @property
    def size(self) -> int:
        return sum(len(data) for _, data in self._packed.values())

    def as_plain_data(self) -> dict[str, dict[str, str]]:
        return {
            key: {"type": name, "data": base64.b64encode(data).decode()}
            for key, (name, data) in self._packed.items()
        }


def narrowed(values: Array, allowed: float) -> Array:
    """Return the values in the smallest JavaScript array type that holds them.

    float32 is used if it keeps seven digits of each value, and changes none by more than `allowed`.
    """
    if values.dtype.name in (*_WHOLE_TYPES, "float32") or values.dtype.kind == "b":
        return values.view(np.uint8) if values.dtype.kind == "b" else values
    with np.errstate(all="ignore"):
        for name in _WHOLE_TYPES:
            if np.array_equal(whole := values.astype(name), values):
                return whole
        single = values.astype(np.float32)
        is_lost = np.abs(single - values) > np.minimum(allowed, 1e-7 * np.abs(values))
        return values.astype(np.float64) if is_lost.any() else single
