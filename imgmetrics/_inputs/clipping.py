"""The options `clip` and `quantize`."""

import numpy as np

from imgmetrics._core.advice import option
from imgmetrics._core.arrays import Array, float_type
from imgmetrics._core.errors import InputError
from imgmetrics._core.options import ResolvedOptions
from imgmetrics._core.source import Source
from imgmetrics._core.sources import Sources
from imgmetrics._core.tensors import as_floats, namespace_of
from imgmetrics._core.views import Computed
from imgmetrics._inputs.data_range import DataRange
from imgmetrics._inputs.range_fit import KnownExtent, check_ends

_STEPS = 255


def clip_sides(
    sources: Sources, data_range: DataRange, options: ResolvedOptions, known: KnownExtent | None = None
) -> Sources:
    if "c" in (sources.reference.dtype.kind, sources.prediction.dtype.kind):
        raise InputError("Complex values cannot be clipped. Pass " + option("magnitude", True) + ".")
    check_ends(sources.reference, data_range, options.threads, known)
    reference, prediction = (
        _clipped(side, data_range, bool(options.quantize)) for side in sources[:2] if side is not None
    )
    return Sources(reference, prediction, sources.mask)


def _clipped(source: Source, data_range: DataRange, is_quantized: bool) -> Source:
    lowest, width, source_kind = data_range.lowest, data_range.value, source.dtype.kind
    if source.dtype.char == "B" and (lowest, width) == (0, _STEPS):
        return source

    def clip(block: Array) -> Array:
        xp, is_masked = namespace_of(block), np.ma.is_masked(block)
        stored = as_floats(np.ma.getdata(block) if xp is np else block)
        values: Array = stored.clip(lowest, lowest + width)
        if is_quantized:
            values = xp.round((values - lowest) * (_STEPS / width)) * width / _STEPS + lowest
        if source_kind == "f":  # an infinity is missing data, and not a bright sample
            values = xp.where(xp.isinf(stored), stored, values)
        return np.ma.array(values, mask=np.ma.getmask(block)) if is_masked else values

    return Computed(source, clip, float_type(), is_portable=True)
