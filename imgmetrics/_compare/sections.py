"""The numbers of a comparison, and their tables of text for the terminal and for pages."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from imgmetrics._compare.config import PIXEL_KEYS
from imgmetrics._core.finding import Finding
from imgmetrics._core.metric import MetricInfo
from imgmetrics._core.text import amount, counted, dimensions, number, percentage, setting
from imgmetrics._inputs.channels import BRIGHTNESS
from imgmetrics._inputs.labels import Label
from imgmetrics._report.section import Row, Section, findings_section
from imgmetrics._scoring.scores import Values

if TYPE_CHECKING:
    from imgmetrics._compare.cross_check import Check
    from imgmetrics._report.residuals import Residuals


@dataclass(frozen=True, repr=False)
class Comparison:
    """The fields of a `Result`, which documents them."""

    metrics: Values
    conventions: dict[str, Any]
    findings: list[Finding]
    metric_info: dict[str, MetricInfo]
    cross_check: list[Check] = field(default_factory=list)
    per_channel: dict[str, Values] = field(default_factory=dict)
    per_slice: list[Values] = field(default_factory=list)
    per_image: list[Values] = field(default_factory=list)
    per_label: dict[Label, Values] = field(default_factory=dict)
    residuals: Residuals | None = None


_IN_PARTS = "rmse", "nrmse_euclidean", "nrmse_min_max", "nrmse_mean", "max_error", "psnr", "ssim"
_SCALES = {
    "stored": "stored values",
    "full-scale": "the prediction's full scale brought to the reference's",
    "prediction-range": "the prediction's range brought to the data range",
    "unit": "integers over their type's full scale",
    "reference-max": "both over the reference's maximum",
    "own-max": "each over its own maximum",
    "percentile-fit": "the reference's percentiles 0.1 and 99.9 at 0 and 1, and the prediction fitted to it",
}
_LEFT_OUT = {"masked_out": "masked out", "no_data": "without data on both sides", "omitted": "omitted"}


def sections_of(comparison: Comparison) -> list[Section]:
    sections = [
        metrics_section(comparison),
        _parts("label", comparison.per_label.items(), comparison.metric_info),
        _parts("channel", comparison.per_channel.items(), comparison.metric_info),
        _parts("slice", enumerate(comparison.per_slice), comparison.metric_info),
        _parts("image", enumerate(comparison.per_image), comparison.metric_info),
        *_residuals(comparison.residuals, comparison.conventions.get("residuals_of_image")),
        Section("Conventions", list(_conventions(comparison.conventions))),
        _checks(comparison.cross_check),
        _unchecked(comparison),
        findings_section(comparison.findings),
    ]
    return [section for section in sections if section.rows]


def _with_unit(metric: MetricInfo, value: float, data_unit: str = "") -> str:
    unit = {"dB": "dB", "data": data_unit, "data squared": data_unit and f"{data_unit}²"}.get(metric.unit, "")
    return amount(value, unit)


def metrics_section(comparison: Comparison, skipped: Collection[str] = (), data_unit: str = "") -> Section:
    conventions = comparison.conventions
    denominators, methods = conventions.get("denominators", {}), conventions.get("methods", {})
    rows = []
    for key, value in comparison.metrics.items():
        if key in skipped:
            continue
        metric = comparison.metric_info[key]
        denominator = denominators.get(key) if isinstance(denominators, dict) else None
        formula = metric.formula_with(
            denominator=denominator,
            data_range=conventions.get("data_range"),
            predictors=conventions.get("predictors"),
            method=methods.get(key, "") if isinstance(methods, dict) else "each image's own window",
        )
        rows.append((metric.label, _with_unit(metric, value, data_unit), formula))
    images = len(comparison.per_image)
    title = (
        f"Means of the scores of {counted(images, 'image')} (max error: the largest)" if images else "Metrics"
    )
    return Section(title, rows, numeric=(1,))


def _parts(noun: str, parts: Iterable[tuple[object, Values]], infos: Mapping[str, MetricInfo]) -> Section:
    parts = list(parts)
    keys = list(parts[0][1]) if parts else []
    if len(keys) > 6:  # all of them would not fit a line; JSON has the rest
        keys = [key for key in keys if key in _IN_PARTS or key not in PIXEL_KEYS]
    rows = [(str(name), *(_with_unit(infos[key], values[key]) for key in keys)) for name, values in parts]
    header = (noun, *(infos[key].label for key in keys))
    return Section(
        f"Per {noun}, each normalised by its own samples", rows, header, tuple(range(1, len(header)))
    )


def _residuals(residuals: Residuals | None, image: int | None) -> Iterable[Section]:
    if residuals is None:
        return
    where = "" if image is None else f" in image {image}, the worst"
    percentiles = tuple(map(number, residuals.percentiles.values()))
    yield Section(
        f"Percentiles of the absolute error{where}",
        [percentiles],
        tuple(residuals.percentiles),
        tuple(range(len(percentiles))),
    )
    rows = [
        (
            str(list(each.position)),
            *map(number, (each.reference, each.prediction, each.error)),
            percentage(each.share),
        )
        for each in residuals.largest
    ]
    header = "position", "reference", "prediction", "error", "share of MSE"
    yield Section(f"Largest errors{where}", rows, header, (1, 2, 3, 4))


def _each(conventions: Mapping[str, Any], key: str) -> list[Any]:
    """List the distinct values of a convention. The images of a batch can each have their own."""
    value = conventions.get(key)
    if value is None:
        return []
    return list(dict.fromkeys(value)) if isinstance(value, list) else [value]


def _conventions(conventions: Mapping[str, Any]) -> Iterable[Row]:
    for role in ("reference", "prediction"):
        given = conventions[role]
        kind = f"{dimensions(given['shape'])} {given['dtype']}"
        yield role.capitalize(), kind if given["name"] == f"the {role}" else f"{given['name']} ({kind})"
    if conventions["axes"].strip("?C") not in ("", "YX"):
        yield "Axes", conventions["axes"]
    yield from method_rows(conventions)
    yield from device_rows(conventions)
    left_out = [f"{conventions[key]:,} {words}" for key, words in _LEFT_OUT.items() if conventions[key]]
    yield "Samples", "; ".join([f"{conventions['samples']:,} compared", *left_out])
    if conventions["reconciled"]:
        yield "Shapes", "; ".join(conventions["reconciled"])


def device_rows(conventions: Mapping[str, Any]) -> Iterable[Row]:
    """Say on which device each metric was computed."""
    given, keys = conventions.get("computed_on"), dict[str, dict[str, None]]()
    for places in filter(None, given if isinstance(given, list) else [given]):
        for key, place in places.items():
            keys.setdefault("the host, from a copy" if place == "host" else place, {})[key] = None
    for place, own in keys.items():
        yield "Computed on", place if len(keys) == 1 else f"{place}: {', '.join(own)}"


def method_rows(conventions: Mapping[str, Any]) -> Iterable[Row]:
    """Describe how the images were prepared: their scale, range, channels and crop."""
    if conventions["preset"]:
        yield "Preset", conventions["preset"]
    yield "Scale", "; ".join(_SCALES[name] for name in _each(conventions, "scale"))
    if given := conventions.get("prediction_range"):
        black, white = given if isinstance(given, tuple | list) else (0, given)
        yield "Prediction range", f"{number(black)} to {number(white)}"
    if "data_range" in conventions:
        rules = "; ".join(_each(conventions, "data_range_rule"))
        yield "Data range", f"{setting(conventions['data_range'])}: {rules}"
    if conventions.get("clip"):
        rounding = " and rounded to its 255 steps" if conventions["quantize"] else ""
        yield "Clipping", f"both sides clamped to the data range{rounding}"
    if conventions.get("magnitude") is not None:
        yield "Complex values", "as magnitudes" if conventions["magnitude"] else "with their phase"
    if conventions.get("orientation"):
        yield "Orientation", "tags applied" if conventions["orientation"] == "applied" else "as stored"
    if channels := conventions["channels"]:
        yield "Channels", _channel_words(channels)
    if conventions.get("background"):
        yield "Background", f"{conventions['background']}, under any alpha and outside any mask"
    if factor := conventions.get("modcrop"):
        yield "Size", f"cut to a multiple of {factor}"
    if crop := conventions["crop"]:
        yield "Crop", "the central square" if crop == "square" else f"{counted(crop, 'pixel')} off each side"


def _channel_words(channels: str | list[str]) -> str:
    if isinstance(channels, list):
        return ", ".join(channels)
    return BRIGHTNESS[channels].words if channels in BRIGHTNESS else channels


def _checks(checks: Sequence[Check]) -> Section:
    rows = [
        (check.name, f"= {check.against}", number(check.expected), number(check.difference, 2))
        for check in checks
    ]
    return Section(
        f"Cross-check: all {len(checks)} agree", rows, ("", "", "value", "relative difference"), (2, 3)
    )


def _unchecked(comparison: Comparison) -> Section:
    names = [comparison.metric_info[key].label for key in comparison.conventions.get("not_cross_checked", ())]
    if comparison.cross_check and (comparison.per_channel or comparison.per_slice):
        names.append("the values for each channel or slice")
    if comparison.cross_check and comparison.per_label:
        names.append("the values for each label")
    return Section("Not cross-checked", [(", ".join(names),)] if names else [])
