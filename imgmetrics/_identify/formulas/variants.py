"""The candidates that need a pass of their own: window metrics, and other tools' presets."""

import contextlib
import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from imgmetrics._core.advice import options_in
from imgmetrics._core.elementwise import ratio
from imgmetrics._core.errors import InputError
from imgmetrics._core.metric import AnyMetric
from imgmetrics._core.options import ResolvedOptions
from imgmetrics._engine.moments.plain import is_from_moments
from imgmetrics._identify.formulas.candidates import USUAL_RANGES, Candidate
from imgmetrics._identify.formulas.views import Deviation
from imgmetrics._identify.printed import Printed
from imgmetrics._inputs.channels import BRIGHTNESS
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
    """A network that takes 0 to 1 for -1 to 1 sees the picture in the upper half of a range twice as wide."""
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


def _range_words(value: Any) -> str:
    if isinstance(value, tuple):
        return f"with a data range from {value[0]:g} to {value[1]:g}"
    if isinstance(value, str):
        return f"with the reference's {'maximum' if value == 'max' else 'max - min'} as the data range"
    return f"with a data range of {value:g}"


def _could_be(metric: AnyMetric, value: float, plain: dict[str, Candidate]) -> bool:
    key = metric.key
    if key == "psnr" and (key not in plain or math.isnan(plain[key].value)):
        return value > 1
    if (
        is_from_moments(metric) or key == "psnr"
    ):  # brightness alone has less error than colour, but not by orders of magnitude
        return (
            abs(value - plain[key].value) < 25 if key == "psnr" else 0.02 < ratio(value, plain[key].value) < 3
        )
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
