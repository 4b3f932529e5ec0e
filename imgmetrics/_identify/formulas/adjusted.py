"""PSNR of pictures that were adjusted first: brightened to match, or encoded for display."""

import functools
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from imgmetrics._core.arrays import Array, float_type
from imgmetrics._core.elementwise import ratio
from imgmetrics._core.metric import AnyMetric
from imgmetrics._core.source import Source
from imgmetrics._core.text import number
from imgmetrics._core.views import Computed
from imgmetrics._engine.groups import unpack
from imgmetrics._engine.reduce import moments_along, moments_of
from imgmetrics._identify.formulas.candidates import USUAL_RANGES, Candidate, finished
from imgmetrics._identify.formulas.views import Deviation, Grouping
from imgmetrics._inputs.channels import LUMA_WEIGHTS
from imgmetrics._inputs.pair import Pair

_Curve = Callable[[Array], Array]
"""It takes and gives values for which black is 0 and white is 1."""


def _power(light: Array) -> Array:
    encoded: Array = light.clip(0) ** (1 / 2.2)
    return encoded


def _srgb(light: Array) -> Array:
    encoded: Array = 1.055 * light.clip(0) ** (1 / 2.4) - 0.055
    np.copyto(encoded, 12.92 * light, where=light <= 0.0031308)  # which keeps the mask of a masked array
    return encoded


_ENCODINGS = {"a power of 1/2.2": _power, "the sRGB curve": _srgb}
_ENDINGS: dict[str, _Curve] = {
    "": lambda values: values,
    ", clipped": lambda values: values.clip(0, 1),
    ", clipped and rounded to 8 bits": lambda values: (255 * values.clip(0, 1)).round() / 255,
}
# Scripts often give RGB to OpenCV's conversion for BGR.
_LUMAS = {"luma": LUMA_WEIGHTS, "luma (red and blue swapped)": LUMA_WEIGHTS[::-1]}


def adjusted_candidates(pairs: Sequence[Pair], psnr: AnyMetric) -> Iterator[Candidate]:
    """Each counts as one deviation. They are not crossed with others, as too many would fit by chance."""
    if any(side.dtype.kind == "c" for side in pairs[0].sources[:2]):
        return
    for range_words, widths in _ranges(pairs).items():
        for images in zip(*map(_adjusted, pairs, widths), strict=True):
            words, parts = images[0].deviations[0].words, [image.parts[0] for image in images]
            yield finished(
                psnr,
                Grouping(parts, (Deviation(words + range_words, is_adjustment=True),)),
                [1.0] * len(parts),
            )


def _ranges(pairs: Sequence[Pair]) -> dict[str, list[float]]:
    """Without a default range, try white at 1, as for renders, and the least usual one that is enough."""
    if not pairs[0].data_range.advice:
        return {"": [pair.data_range.value for pair in pairs]}
    peak = max(pair.moments.maximum for pair in pairs)
    whites = [1.0, *[white for white in USUAL_RANGES if white >= peak and white != 2][:1]]
    return {f", with a data range of {number(white)}": [white] * len(pairs) for white in whites}


def _adjusted(pair: Pair, width: float) -> Iterator[Grouping]:
    def through(source: Source, *curves: _Curve) -> Source:
        def compute(block: Array) -> Array:
            values = (block.astype(float_type()) - pair.data_range.black) / width
            return functools.reduce(lambda so_far, curve: curve(so_far), curves, values)

        return Computed(source, compute, float_type())

    def view(words: str, reference: Sequence[_Curve], prediction: Sequence[_Curve]) -> Grouping:
        sources = pair.sources._replace(
            reference=through(pair.sources.reference, *reference),
            prediction=through(pair.sources.prediction, *prediction),
        )
        return Grouping([moments_of(sources, pair.threads)], (Deviation(words),))

    gains = _gains(pair)
    for ending, end in _ENDINGS.items():
        for noun, gain in gains.items():
            words = f"after scaling the prediction to the reference's mean {noun}{ending}"
            yield view(words, [], [functools.partial(np.multiply, gain), end])
        for name, encode in _ENCODINGS.items():
            yield view(f"after {name}{ending}", [encode, end], [encode, end])


def _gains(pair: Pair) -> dict[str, float]:
    """Return the reference's mean over the prediction's, for each meaning of brightness."""
    means, axis = {"brightness": (pair.moments.mean, pair.moments.bias)}, pair.channel_axis
    if axis is not None and pair.shape[axis] == len(LUMA_WEIGHTS):
        channels = [
            (part.mean, part.bias) for part in unpack(moments_along(pair.sources, axis, pair.threads))
        ]
        means |= {noun: np.dot(weights, channels).tolist() for noun, weights in _LUMAS.items()}
    black = pair.data_range.black
    return {noun: ratio(mean - black, mean + bias - black) for noun, (mean, bias) in means.items()}
