"""The options `clip` and `quantize`."""

from imgmetrics._core.advice import option
from imgmetrics._core.conversion import Conversion
from imgmetrics._core.errors import InputError
from imgmetrics._core.options import ResolvedOptions
from imgmetrics._core.source import Source
from imgmetrics._core.sources import Sources
from imgmetrics._engine.convert import convert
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
        _clipped(side, data_range, bool(options.quantize)) for side in (sources.reference, sources.prediction)
    )
    return Sources(reference, prediction, sources.mask)


def _clipped(source: Source, data_range: DataRange, is_quantized: bool) -> Source:
    lowest, width = data_range.lowest, data_range.value
    if source.dtype.char == "B" and (lowest, width) == (0, _STEPS):
        return source
    spacing = width / _STEPS if is_quantized else 0.0
    return convert(source, Conversion(lowest=lowest, highest=lowest + width, spacing=spacing))
