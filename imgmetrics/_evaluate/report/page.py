"""The HTML page of an evaluation."""

import itertools
import json
import math
import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from imgmetrics._core.text import in_natural_order, some
from imgmetrics._evaluate.coverage import coverage_text
from imgmetrics._evaluate.pairing.cases import FAILURES
from imgmetrics._evaluate.record import Record
from imgmetrics._evaluate.report.cells import heading, rounded
from imgmetrics._evaluate.report.leads import leads_section
from imgmetrics._evaluate.report.plots import model_label
from imgmetrics._evaluate.report.sections import evaluation_sections
from imgmetrics._evaluate.summary import worst_first
from imgmetrics._inputs.pair import Pair
from imgmetrics._report.packing import PAGE_BYTES
from imgmetrics._report.pages import embedded, page, page_tables
from imgmetrics._report.planes import Planes
from imgmetrics._report.plots import INK, Plot
from imgmetrics._report.section import Section
from imgmetrics._report.viewer import Viewer, models_viewer, pair_viewer

_CASES_OF_ONE_MODEL, _MOST_MODELS_IN_VIEWER, _MOST_CASES = 3, 6, 40
_MOST_DOTS = 500
_LONGEST_LABEL = 24
_IMAGE_COLUMNS = "model", "image"
_MOST_PAIRS, _MOST_SECONDS = 600, 20  # for reading the images that rows open
_LEAST_BYTES = 80_000  # for each picture in a viewer: images are left out rather than shrunk further
_VIEWER_MARKUP, _MARK_MARKUP = 4_000, 150  # the bytes of HTML around a viewer's data
_GONE = "No picture: the image has changed, or is no longer at hand."
PairOf = Callable[[str, str], Pair | None]
"""A function that reads a model's image again. It returns None if the image has changed or is gone."""


class Shown(NamedTuple):
    """A picture under several models, or a remark on why it is missing."""

    name: str
    viewer: Viewer | None
    remark: str = ""
    rows: Sequence[tuple[str, str]] = ()
    """The model and its name for the picture, for each frame of the viewer."""
    title: str = ""
    """The heading of a worst case."""

    @property
    def size(self) -> int:
        """The bytes that it takes from `PAGE_BYTES`, which counts them before base64."""
        if self.viewer is None:
            return 0
        data = self.viewer.data
        labels = len(json.dumps([frame["label"] for frame in data["frames"]]))
        markup = _VIEWER_MARKUP + _MARK_MARKUP * (len(data["marks"]) + len(self.rows)) + labels
        return (len(json.dumps(data)) + markup) * 3 // 4


class Gallery(NamedTuple):
    """What the rows of the table of images open."""

    further: list[Shown]
    """The pictures that are not among the worst cases."""
    targets: dict[tuple[str, str], tuple[int, int]]
    """By model and image: an index into the worst cases followed by `further`, and the frame to show."""
    limit: str = ""
    """Why the other rows have no picture."""


def evaluation_page(record: Record, pair_of: PairOf | None) -> bytes:
    """Return the page. `pair_of` is None if the evaluation does not have its images."""
    lead = leads_section(record)
    sections = [
        _in_natural_order(each) if each.header[:2] == _IMAGE_COLUMNS else each
        for each in evaluation_sections(record, all_images=True)
        if each.title != "Findings" and each != lead
    ]
    listed = {
        (row[0], row[1])
        for each in page_tables(sections)
        if each.header[:2] == _IMAGE_COLUMNS
        for row in each.rows
    }
    cases = list(_worst_cases(record, pair_of or (lambda model, name: None)))
    return page(
        "evaluation.html",
        sections,
        title=record.conventions.get("title") or f"Evaluation of {some(list(record.models))}",
        findings=[finding for finding in record.findings if finding.code not in FAILURES],
        failures=sum(finding.code in FAILURES for finding in record.findings),
        lead=lead,
        leading=len(page_tables(sections[:1])),
        figures=embedded(_distribution(record, key) for key in record.headline),
        cases=cases,
        image_columns=_IMAGE_COLUMNS,
        has_images=pair_of is not None,
        gallery=_gallery(record, pair_of, cases, listed) if pair_of else Gallery([], {}),
    )


def _in_natural_order(images: Section) -> Section:
    """Sort each model's rows by name, so that img2 comes before img10."""
    rows = [
        row
        for _, own in itertools.groupby(images.rows, lambda row: row[0])
        for row in sorted(own, key=lambda row: in_natural_order(row[1]))
    ]
    return images._replace(rows=rows)


def _worst_cases(record: Record, pair_of: PairOf) -> Iterator[Shown]:
    owners: dict[str, list[str]] = {}
    for model, summary in record.models.items():
        for name in summary.worst[: _CASES_OF_ONE_MODEL if len(record.models) == 1 else 1]:
            owners.setdefault(name, []).append(model)
    cases = [
        (name, models[start : start + _MOST_MODELS_IN_VIEWER])
        for name, models in owners.items()
        for start in range(0, len(models), _MOST_MODELS_IN_VIEWER)
    ]
    has_others = len(record.models) > _MOST_MODELS_IN_VIEWER or any(
        name not in owners for summary in record.models.values() for name in summary.images
    )
    room, pictured = PAGE_BYTES // 2 if has_others else PAGE_BYTES, min(len(cases), _MOST_CASES)
    for index, (name, models) in enumerate(cases):
        title = f"{name}, from " + " and ".join(
            f"{model} ({_score(record, model, name)})" for model in models
        )
        if index >= pictured:
            yield Shown(name, None, f"Only the first {pictured} cases have pictures.", title=title)
            continue
        case = _pictured(record, name, models, pair_of, room // (pictured - index), _MOST_MODELS_IN_VIEWER)
        room -= case.size
        yield case._replace(title=title)


def _gallery(
    record: Record, pair_of: PairOf, cases: Sequence[Shown], listed: set[tuple[str, str]]
) -> Gallery:
    """Give pictures to the `listed` rows, the worst first, until the room or the time runs out."""
    gallery, room = Gallery([], {}), PAGE_BYTES - sum(case.size for case in cases)
    # For each picture, the row that is worst. The key holds the picture's rows under all models.
    wanted: dict[tuple[tuple[str, str], ...], tuple[str, str]] = {}
    for row in filter(listed.__contains__, _worst_first(record)):
        wanted.setdefault(tuple(record.names_by_model(row[1]).items()), row)

    def link(rows: Sequence[tuple[str, str]], index: int, shown: Shown) -> None:
        for row in rows:
            gallery.targets.setdefault(row, (index, shown.rows.index(row) if row in shown.rows else 0))

    for index, case in enumerate(cases):
        if wanted.pop(tuple(case.rows), None):  # this worst case already has all the models
            link(case.rows, index, case)
    pairs, deadline = 0, time.monotonic() + _MOST_SECONDS
    for at, (rows, (model, name)) in enumerate(wanted.items()):
        if pairs >= _MOST_PAIRS or time.monotonic() > deadline:
            return gallery._replace(limit="so that the page is quick to write and to open")
        models = [model, *dict(rows)]  # if its image is gone, the other models are still shown
        least = min(_LEAST_BYTES * (len(rows) + 1), PAGE_BYTES // 4)
        budget = max(room // (len(wanted) - at), least)
        shown = _pictured(record, name, models, pair_of, budget, len(rows))
        if shown.size > room and budget > least:  # the markup did not fit beside the arrays
            shown = _pictured(record, name, models, pair_of, max(2 * budget - shown.size, least), len(rows))
        room, pairs = room - shown.size, pairs + len(rows)
        if room < 0:
            return gallery._replace(limit="to keep the page under 10 MB")
        link(rows, len(cases) + len(gallery.further), shown)
        gallery.further.append(shown)
    return gallery


def _worst_first(record: Record) -> Iterator[tuple[str, str]]:
    """Yield each model's worst image, then each model's second worst, and so on."""
    lead = record.metric_info[record.headline[0]]
    rankings = [
        [(model, row.name) for row in worst_first(record.rows[model], lead)] for model in record.models
    ]
    return filter(None, itertools.chain.from_iterable(itertools.zip_longest(*rankings)))


def _pictured(record: Record, name: str, owners: list[str], pair_of: PairOf, budget: int, most: int) -> Shown:
    """Show an image for the models `owners` and for the best others, up to `most` models in all."""
    names = record.names_by_model(name)
    wanted = list(dict.fromkeys([*owners, *names]))[:most]
    found = {
        model: Planes(pair) for model in names if model in wanted and (pair := pair_of(model, names[model]))
    }
    own = next((found[model] for model in owners if model in found), None)
    if own is None:
        return Shown(name, None, _GONE)
    if len(names) == 1:
        return Shown(name, pair_viewer(own, budget), rows=list(names.items()))
    alike = {model: each for model, each in found.items() if each.pair.shape == own.pair.shape}
    labels = {
        model: f"{model_label(record, model, name)}: {_score(record, model, names[model])}" for model in alike
    }
    first = next(labels[model] for model in owners if model in alike)
    left_out = {
        "Not shown on this image": [model for model in names if model not in wanted],
        "Not shown, as the image has changed or is gone": [model for model in wanted if model not in found],
        "Not shown, as the image has another shape": [model for model in found if model not in alike],
    }
    return Shown(
        name,
        models_viewer({labels[model]: planes for model, planes in alike.items()}, first, budget),
        " ".join(f"{why}: {some(models)}." for why, models in left_out.items() if models),
        [(model, names[model]) for model in alike],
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
