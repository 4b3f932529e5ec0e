"""The formulas that need a pass of their own: window metrics, presets, and PSNR of adjusted pictures."""

import contextlib
import functools
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from imgmetrics._core.advice import options_in
from imgmetrics._core.arrays import Array, float_type
from imgmetrics._core.elementwise import ratio
from imgmetrics._core.errors import InputError
from imgmetrics._core.metric import AnyMetric
from imgmetrics._core.options import ResolvedOptions
from imgmetrics._core.source import Source
from imgmetrics._core.text import number
from imgmetrics._core.views import Computed
from imgmetrics._engine.groups import unpack
from imgmetrics._engine.moments.plain import is_from_moments
from imgmetrics._engine.reduce import moments_along, moments_of
from imgmetrics._identify.formulas.candidates import USUAL_RANGES, Candidate, finished
from imgmetrics._identify.formulas.views import Deviation, Grouping
from imgmetrics._identify.printed import Printed
from imgmetrics._inputs.channels import BRIGHTNESS, LUMA_WEIGHTS
from imgmetrics._inputs.opening import Inputs
from imgmetrics._inputs.pair import Pair
from imgmetrics._inputs.prepare import Pairs
from imgmetrics._inputs.presets import PRESETS
from imgmetrics._scoring.aggregate import aggregate
from imgmetrics._scoring.score import score
from imgmetrics.metrics._keys import for_images
from imgmetrics.metrics.learned_patches import LPIPS

_Variant = tuple[tuple[str, ...], dict[str, Any], list[str]]  # its deviations, its options and its metrics
_USUAL_CROPS = (2, 3, 4, 8)
_WANG = {"window": "gaussian"}


def variant_candidates(
    inputs: Inputs,
    first: Pair,
    reported: Printed,
    metrics: Mapping[str, AnyMetric],
    named: Collection[str],
    plain: dict[str, Candidate],
) -> Iterator[Candidate]:
    """Return the `named` metrics, and the variants that could have the reported value."""
    value = reported.value / 100 if reported.unit == "%" else reported.value
    costly = [key for key, metric in metrics.items() if not is_from_moments(metric)]
    for learned in (each for each in metrics.values() if isinstance(each, LPIPS)):
        yield from _unscaled(learned, inputs, first)
    for words, changes, keys in _with_ranges(_variants(first.options, costly), first, metrics):
        for key in keys:
            metric, options = metrics[key], first.options.replace(**changes)
            is_ours = type(metric) is for_images().get(key)
            if key in named and not words and not is_ours:
                yield _candidate(metric, inputs, options, words)
            elif (key in named and not words) or _could_be(metric, value, plain):
                with contextlib.suppress(InputError):  # too small an image, or a variant that does not apply
                    yield _candidate(_varied(metric, changes) if is_ours else metric, inputs, options, words)


def _unscaled(metric: LPIPS, inputs: Inputs, first: Pair) -> Iterator[Candidate]:
    """Yield LPIPS as it comes out if a network that expects -1 to 1 is given 0 to 1."""
    if not first.data_range.advice:
        black, width = first.data_range.black, first.data_range.value
        options = first.options.replace(data_range=(black - width, black + width))
        with contextlib.suppress(InputError):
            found = _candidate(metric, inputs, options, ())._replace(method="")
            yield found.with_deviation(
                Deviation("given 0 to 1 in place of -1 to 1", is_mistake=True), found.value
            )


def _varied(metric: AnyMetric, changes: Mapping[str, Any]) -> AnyMetric:
    return type(metric)(**{name: changes.get(name, getattr(metric, name)) for name in metric.options})


def _with_ranges(
    variants: Iterable[_Variant], first: Pair, metrics: Mapping[str, AnyMetric]
) -> Iterator[_Variant]:
    """Try SSIM under other ranges. Without a default range, try every variant under each likely one."""
    usual: list[Any] = ["max-min", "max", 1.0, 2.0, (-1.0, 1.0), 255.0]
    likely = []
    if first.data_range.advice:
        suggested = (each.value for each in options_in(first.data_range.advice) if each.name == "data_range")
        likely = [value for value in suggested if value is not ...]
        usual += USUAL_RANGES
    for words, changes, keys in variants:
        yield words, changes, keys
        needing = [key for key in keys if metrics[key].needs_range]
        for value in likely if "data_range" not in changes else ():
            yield (*words, _range_words(value)), changes | {"data_range": value}, needing
    for value in dict.fromkeys(value for value in usual if value not in likely):
        yield (_range_words(value),), {"data_range": value}, ["ssim"]


def _range_words(value: str | float | tuple[float, float]) -> str:
    if isinstance(value, tuple):
        return f"with a data range from {value[0]:g} to {value[1]:g}"
    if isinstance(value, str):
        return f"with the reference's {'maximum' if value == 'max' else 'max - min'} as the data range"
    return f"with a data range of {value:g}"


def _could_be(metric: AnyMetric, value: float, plain: dict[str, Candidate]) -> bool:
    key = metric.key
    if key == "psnr" and (key not in plain or math.isnan(plain[key].value)):
        return value > 1
    # Brightness alone has less error than colour, but not by orders of magnitude.
    if key == "psnr":
        return abs(value - plain[key].value) < 25
    if is_from_moments(metric):
        return 0.02 < ratio(value, plain[key].value) < 3
    return 0 <= value < 0.4 if key == "gmsd" else -1 <= value <= (1.5 if key == "vifp" else 1)


def _variants(options: ResolvedOptions, costly: list[str]) -> Iterator[_Variant]:
    yield (), {}, costly
    yield ("with Wang's Gaussian window",), _WANG, ["ssim"]
    yield ("as Wang's ssim.m, which shrinks first",), _WANG | {"downsample": True}, ["ssim"]
    yield ("slice by slice",), {"by_slice": True}, ["ssim"]
    yield ("as a weighted sum",), {"combine": "sum"}, ["ms_ssim"]
    yield ("on luma",), {"channels": "luma"}, ["ssim", "ms_ssim"]
    for name in ("luma-rounded", "luma-709"):
        yield (f"on {BRIGHTNESS[name].words}",), {"channels": name}, ["mse", "rmse", "psnr", "ssim"]
    yield ("on luma, with Wang's Gaussian window",), _WANG | {"channels": "luma"}, ["ssim"]
    for name, preset in PRESETS.items():
        words = f"with the preset {name}"
        yield (words,), preset, ["psnr", "ssim", *(("ms_ssim", "gmsd") if name == "wang" else ())]
        if name == "wang":
            yield (words, "shrunk first as by ssim.m"), preset | {"downsample": True}, ["ssim"]
            yield (words, "as a weighted sum"), preset | {"combine": "sum"}, ["ms_ssim"]
        if str(preset.get("channels")).startswith("y") and not options.crop:
            for crop in _USUAL_CROPS:
                yield (f"{words} and a crop of {crop}",), preset | {"crop": crop}, ["psnr", "ssim"]


def _candidate(
    metric: AnyMetric, inputs: Inputs, options: ResolvedOptions, words: tuple[str, ...]
) -> Candidate:
    values, method, data_range = [], "", math.nan
    for pair in Pairs(inputs, options, needs_range=metric.needs_range):
        data_range, scored = pair.data_range.required().value, score(pair, [metric])
        values += scored.values[metric.key]
        found = scored.passes[metric.key]
        method = "" if found.found is None else metric.describe(found.found, found.layout)
    return Candidate(
        metric.key, metric, aggregate(metric, values), tuple(map(Deviation, words)), None, data_range, method
    )


_Curve = Callable[[Array], Array]
"""A tone curve, on values for which black is 0 and white is 1."""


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
    """Yield the PSNR of pictures that were first brightened to match, or encoded for display.

    Each adjustment counts as one deviation. It is not combined with others, as too many would fit by chance.
    """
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
    """Return the data ranges to try: the default, or else 1 and the smallest usual one that fits."""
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
    """Return the reference's mean divided by the prediction's, for each definition of brightness."""
    means, axis = {"brightness": (pair.moments.mean, pair.moments.bias)}, pair.channel_axis
    if axis is not None and pair.shape[axis] == len(LUMA_WEIGHTS):
        channels = [
            (part.mean, part.bias) for part in unpack(moments_along(pair.sources, axis, pair.threads))
        ]
        means |= {noun: np.dot(weights, channels).tolist() for noun, weights in _LUMAS.items()}
    black = pair.data_range.black
    return {noun: ratio(mean - black, mean + bias - black) for noun, (mean, bias) in means.items()}
