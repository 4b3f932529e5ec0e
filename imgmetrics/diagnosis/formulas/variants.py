"""The candidates that need a pass of their own: window metrics, and other tools' presets."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, cast

from imgmetrics.core.errors import InputError
from imgmetrics.core.metric import AnyMetric, Settings, ratio
from imgmetrics.diagnosis.formulas.candidates import Candidate
from imgmetrics.diagnosis.formulas.views import Slip
from imgmetrics.diagnosis.printed import Printed
from imgmetrics.inputs.brightness import BRIGHTNESS
from imgmetrics.inputs.data_range import decide_data_range
from imgmetrics.inputs.options import ScoringOptions
from imgmetrics.inputs.prepare import Inputs, paired
from imgmetrics.inputs.presets import PRESETS
from imgmetrics.metrics.catalog import METRICS
from imgmetrics.metrics.scoring import over_images, values_of

_Variant = tuple[tuple[str, ...], dict[str, Any], list[str]]  # its slips, its options and its metrics
_USUAL_CROPS = (2, 3, 4, 8)
_WANG = {"window": "gaussian"}


def variant_candidates(
    inputs: Inputs,
    options: ScoringOptions,
    reported: Printed,
    claimed: str | None,
    plain: dict[str, Candidate],
) -> Iterator[Candidate]:
    """Give the claimed metric, and the variants that could have the reported value."""
    value = reported.value / 100 if reported.unit == "%" else reported.value
    for words, changes, keys in _variants(options):
        for key in keys:
            if _could_be(key, value, plain) or (key == claimed and not words):
                with contextlib.suppress(InputError):  # too small an image, or a variant that does not apply
                    yield _candidate(
                        METRICS[key], inputs, cast(ScoringOptions, {**options, **changes}), words
                    )


def _could_be(key: str, value: float, plain: dict[str, Candidate]) -> bool:
    if key in plain:  # brightness alone has less error than colour, but not by orders of magnitude
        return (
            abs(value - plain[key].value) < 25 if key == "psnr" else 0.02 < ratio(value, plain[key].value) < 3
        )
    return 0 <= value < 0.4 if key == "gmsd" else -1 <= value <= (1.5 if key == "vifp" else 1)


def _variants(options: ScoringOptions) -> Iterator[_Variant]:
    windowed = [
        key for key, metric in METRICS.items() if callable(metric.statistic) and metric.needs != "doses"
    ]
    yield (), {}, windowed
    yield ("with Wang's Gaussian window",), _WANG, ["ssim"]
    yield ("as Wang's ssim.m, which shrinks first",), _WANG | {"downsample": True}, ["ssim"]
    yield ("slice by slice",), {"by_slice": True}, ["ssim"]
    yield ("as a weighted sum",), {"combine": "sum"}, ["ms_ssim"]
    yield ("on luma",), {"channels": "luma"}, ["ssim", "ms_ssim"]
    for name in ("luma-rounded", "luma-709"):
        yield (f"on {BRIGHTNESS[name].words}",), {"channels": name}, ["mse", "rmse", "psnr", "ssim"]
    yield ("on luma, with Wang's Gaussian window",), _WANG | {"channels": "luma"}, ["ssim"]
    yield ("with the reference's max - min as the data range",), {"data_range": "max-min"}, ["ssim"]
    for data_range in (1.0, 2.0, 255.0):
        yield (f"with a data range of {data_range:g}",), {"data_range": data_range}, ["ssim"]
    for name, preset in PRESETS.items():
        words = f"with the preset {name}"
        yield (words,), preset, ["psnr", "ssim", *(("ms_ssim", "gmsd") if name == "matlab" else ())]
        if name == "matlab":
            yield (words, "shrunk first as by ssim.m"), preset | {"downsample": True}, ["ssim"]
            yield (words, "as a weighted sum"), preset | {"combine": "sum"}, ["ms_ssim"]
        if str(preset.get("channels")).startswith("y") and not options.get("crop"):
            for crop in _USUAL_CROPS:
                yield (f"{words} and a crop of {crop}",), preset | {"crop": crop}, ["psnr", "ssim"]


def _candidate(
    metric: AnyMetric, inputs: Inputs, options: ScoringOptions, words: tuple[str, ...]
) -> Candidate:
    images, method, settings = [], "", Settings()
    for pair in paired(Inputs(replace(inputs.reference), replace(inputs.prediction), inputs.mask), options):
        settings = Settings(decide_data_range(pair).value)
        images.append(values_of(pair, [metric], settings))
        method = pair.summary(metric, settings).method if callable(metric.statistic) else ""
    value = over_images([metric], images)[metric.key]
    return Candidate(metric.key, metric, value, tuple(map(Slip, words)), None, settings.data_range, method)
