"""The HTML page of an evaluation."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from imgmetrics._core.text import some
from imgmetrics._evaluate.coverage import coverage_text
from imgmetrics._evaluate.pairing.cases import FAILURES
from imgmetrics._evaluate.record import Record
from imgmetrics._evaluate.report.sections import evaluation_sections, heading, leads_section, rounded
from imgmetrics._inputs.pair import Pair
from imgmetrics._report.packing import PAGE_BYTES
from imgmetrics._report.pages import embedded, page, page_tables
from imgmetrics._report.planes import Planes
from imgmetrics._report.plots import INK, Plot
from imgmetrics._report.viewer import Viewer, models_viewer, pair_viewer

_CASES_OF_ONE_MODEL, _MOST_MODELS_IN_VIEWER, _MOST_CASES = 3, 6, 40
_MOST_DOTS = 500
_LONGEST_LABEL = 24
PairOf = Callable[[str, str], Pair | None]
"""A function that reads a model's image again. It returns None if the image has changed or is gone."""


class WorstCase(NamedTuple):
    title: str
    viewer: Viewer | None
    remark: str = ""


def evaluation_page(record: Record, pair_of: PairOf) -> bytes:
    sections = [each for each in evaluation_sections(record, all_images=True) if each.title != "Findings"]
    lead = leads_section(record)
    return page(
        "evaluation.html",
        [each for each in sections if each != lead],
        title=record.conventions.get("title") or f"Evaluation of {some(list(record.models))}",
        findings=[finding for finding in record.findings if finding.code not in FAILURES],
        failures=sum(finding.code in FAILURES for finding in record.findings),
        lead=lead,
        leading=len(page_tables(sections[:1])),
        figures=embedded(_distribution(record, key) for key in record.headline),
        cases=list(_worst_cases(record, pair_of)),
    )


def _worst_cases(record: Record, pair_of: PairOf) -> Iterator[WorstCase]:
    owners: dict[str, list[str]] = {}
    for model, summary in record.models.items():
        for name in summary.worst[: _CASES_OF_ONE_MODEL if len(record.models) == 1 else 1]:
            owners.setdefault(name, []).append(model)
    cases = [
        (name, models[start : start + _MOST_MODELS_IN_VIEWER])
        for name, models in owners.items()
        for start in range(0, len(models), _MOST_MODELS_IN_VIEWER)
    ]
    room, pictured = PAGE_BYTES, min(len(cases), _MOST_CASES)
    for index, (name, models) in enumerate(cases):
        title = f"{name}, from " + " and ".join(
            f"{model} ({_score(record, model, name)})" for model in models
        )
        if index >= pictured:
            yield WorstCase(title, None, f"Only the first {pictured} cases have pictures.")
            continue
        case = _pictured(record, name, models, pair_of, room // (pictured - index))
        room -= case.viewer.size if case.viewer else 0
        yield case._replace(title=title)


def _pictured(record: Record, name: str, owners: list[str], pair_of: PairOf, budget: int) -> WorstCase:
    """Show an image for `owners`, the models whose worst image it is, and for the best other models."""
    scored = [model for model, summary in record.models.items() if name in summary.images]
    wanted = list(dict.fromkeys([*owners, *scored]))[:_MOST_MODELS_IN_VIEWER]
    found = {model: Planes(pair) for model in scored if model in wanted and (pair := pair_of(model, name))}
    own = next((found[model] for model in owners if model in found), None)
    if own is None:
        return WorstCase(name, None, "No picture: the image has changed, or is no longer at hand.")
    if len(scored) == 1:
        return WorstCase(name, pair_viewer(own, budget))
    alike = {model: each for model, each in found.items() if each.pair.shape == own.pair.shape}
    labels = {model: f"{model}: {_score(record, model, name)}" for model in alike}
    first = next(labels[model] for model in owners if model in alike)
    left_out = [model for model in scored if model not in alike]
    return WorstCase(
        name,
        models_viewer({labels[model]: planes for model, planes in alike.items()}, first, budget),
        f"Not shown on this image: {some(left_out)}." if left_out else "",
    )


def _score(record: Record, model: str, name: str) -> str:
    metric = record.metric_info[record.headline[0]]
    unit = {"dB": " dB", "percent": "%"}.get(metric.unit, "")
    summary = record.models[model]
    samples, windows = summary.shares_of(name, record.headline[0])
    share, what = (windows, "windows") if windows < samples else (samples, "samples")
    part = f" on {coverage_text(share)} of the {what}" if share < 1 else ""
    return f"{metric.label} {rounded(metric.key, summary.images[name][metric.key])}{unit}{part}"


def _distribution(record: Record, key: str) -> Plot:
    figure = Plot(figsize=(4.4, 1.2 + 0.5 * len(record.models)), layout="constrained")
    panel, rng = figure.subplots(), np.random.default_rng(0)
    for place, summary in enumerate(record.models.values()):
        scores = [values[key] for values in summary.images.values() if math.isfinite(values[key])]
        if scores:
            low, middle, high = np.percentile(scores, [25, 50, 75])
            panel.barh(place, high - low, 0.7, low, color="#dce8f4")
            panel.plot([middle] * 2, [place - 0.35, place + 0.35], color="black", linewidth=1)
            panel.scatter(
                scores,
                place + rng.uniform(-0.25, 0.25, len(scores)),
                s=12 if len(scores) < _MOST_DOTS else 2,
                color=INK,
                alpha=0.7,
            )
    labels = [
        (name if len(name) <= _LONGEST_LABEL else f"…{name[1 - _LONGEST_LABEL :]}")
        + (f"\n(covers {coverage_text(summary.coverage)})" if summary.coverage < 1 else "")
        for name, summary in record.models.items()
    ]
    panel.set_yticks(range(len(labels)), labels, parse_math=False)
    panel.set(title=f"{heading(record.metric_info[key])} by image", ylim=(len(labels) - 0.4, -0.6))
    panel.title.set_parse_math(False)
    panel.use_sticky_edges = False
    return figure
