"""Build the data of the viewer on a page.

The viewer gets the true values of the samples. If they do not all fit, it gets those with the largest errors.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._core.text import dimensions, number
from imgmetrics._engine.samples import first_unmatched, real
from imgmetrics._report.display import HDR_GAMMA, Display
from imgmetrics._report.packing import PAGE_BYTES, Arrays, narrowed
from imgmetrics._report.planes import Picture, Plane, Planes, drawn_aspect, largest_of_cells
from imgmetrics._report.residuals import Residuals, residuals_of

Plain = dict[str, Any]
ROLES = "Reference", "Prediction"
_LARGEST_WHOLE = 2**53  # that a browser holds exactly
_FEWEST_CELLS = 128**2  # slices are left out rather than shown smaller than this
_MOST_CELLS = 9_000_000  # about a 4K picture, which a browser still paints without a pause
_MOST_FRAMES, _MOST_MAPS, _WIDEST_PATCH = 1000, 6, 96
_MOST_MARKS = 30  # of all models together, as every model keeps the pixels around every mark
_ROUNDING = 1e-4  # of the usual error: the most by which a stored value may be off


class Frame(NamedTuple):
    """One position of the viewer's slider: a slice, or a model."""

    label: str
    planes: Planes
    plane: Plane


class Mark(NamedTuple):
    """A pixel that the viewer points out, with its caption."""

    plane: Plane
    row: int
    column: int
    words: str


class Extremes(NamedTuple):
    marks: list[Mark]
    usual_error: float
    """A high percentile of the errors. The colour scale ends here, so that their pattern shows."""

    @classmethod
    def of(cls, planes: Planes, residuals: Residuals | None = None) -> Extremes:
        pair, marks, usual = planes.pair, [], planes.limit
        if pair.moments.unmatched:
            position = pair.position(first_unmatched(pair.sources, pair.threads))
            marks.append(Mark(*planes.locate(position), "no number"))
        if 0 < pair.moments.squared_sum < math.inf:
            residuals = residuals or residuals_of(pair)
            usual = residuals.percentiles["99%"] or residuals.percentiles["99.9%"] or usual
            marks += [Mark(*planes.locate(each.position), f"{each.error:+.4g}") for each in residuals.largest]
        by_pixel = {(id(mark.plane), mark.row, mark.column): mark for mark in reversed(marks)}
        return cls([mark for mark in marks if by_pixel[id(mark.plane), mark.row, mark.column] is mark], usual)


class Viewer(NamedTuple):
    data: Plain
    remarks: list[str]
    size: int


def pair_viewer(
    planes: Planes,
    budget: int = PAGE_BYTES,
    error_maps: Mapping[str, Callable[[Plane], Array]] | None = None,
    roles: Sequence[str] = ROLES,
    residuals: Residuals | None = None,
) -> Viewer:
    """Show every plane of a pair. `error_maps` has, by label, a function for each further map to show."""
    extremes, worst, display = Extremes.of(planes, residuals), planes.worst(), Display.of([planes])
    maps: dict[int, dict[str, Array]] = {
        id(plane): {label: map_of(plane) for label, map_of in (error_maps or {}).items()}
        for plane in (planes.all if len(planes.all) <= _MOST_MAPS else [worst])
    }

    def build(cells: float) -> Viewer:
        room = min(_MOST_FRAMES, cells // min(math.prod(planes.size), _FEWEST_CELLS))
        run = math.ceil(len(planes.all) / max(1, room))
        runs = (planes.all[start : start + run] for start in range(0, len(planes.all), run))
        peaks = (max(each, key=lambda plane: plane.max_error) for each in runs)
        kept = set(map(id, [worst, *peaks, *(mark.plane for mark in extremes.marks)]))
        frames = [Frame(_label_of(plane), planes, plane) for plane in planes.all if id(plane) in kept]
        viewer = _viewer_of(frames, worst, extremes, display, cells, maps, of_models=False)
        if run > 1:
            viewer.remarks.append(f"Of each {run} slices, the one with the largest error is shown.")
        if error_maps and len(maps) < len(planes.all):
            viewer.remarks.append("Only the worst slice has the maps of other metrics.")
        moments = planes.pair.moments
        if (
            planes.pair.reference_type.kind in "iu"
            and max(-moments.minimum, moments.maximum) > _LARGEST_WHOLE
        ):
            viewer.remarks.append("Integers beyond 2^53 are rounded here, so the map may miss small errors.")
        viewer.data.update(roles=roles)
        return viewer

    return _fitted(build, planes, budget, _ROUNDING * extremes.usual_error)


def models_viewer(models: Mapping[str, Planes], first: str, budget: int) -> Viewer:
    """Show the same plane for each model. It is the plane on which the model `first` is worst."""
    index = next(at for at, plane in enumerate(models[first].all) if plane is models[first].worst())
    frames = [Frame(label, planes, planes.all[index]) for label, planes in models.items()]
    found = [Extremes.of(Planes(frame.plane.pair)) for frame in frames]
    marks = [
        mark._replace(plane=frame.plane)
        for frame, own in zip(frames, found, strict=True)
        for mark in own.marks[: max(1, _MOST_MARKS // len(frames))]
    ]
    errors = [own.usual_error for frame, own in zip(frames, found, strict=True) if frame.plane.max_error]
    extremes, display = Extremes(marks, max(errors, default=1.0)), Display.of(list(models.values()))
    start = models[first].all[index]
    viewer = _fitted(
        lambda cells: _viewer_of(frames, start, extremes, display, cells, {}, of_models=True),
        models[first],
        budget,
        _ROUNDING * extremes.usual_error,
    )
    if start.label:
        viewer.remarks.append(f"Only {start.label} is shown. It is the worst for {first}.")
    return viewer


def unlike_viewer(sides: Mapping[str, Planes], budget: int) -> Viewer:
    """Show one or two pictures that cannot be subtracted.

    Each of `sides` holds the planes of one image paired with itself.
    """
    displays = Display.of_unlike(list(sides.values()))
    largest = max(sides.values(), key=lambda side: math.prod(side.size))

    def build(cells: float) -> Viewer:
        arrays, step = Arrays(), largest.step_for(cells)
        pictures = [side.picture(side.middle(), step) for side in sides.values()]
        part = {
            role: _raster(arrays, each.reference, each.cell) | {"opaque": side.opaque}
            for role, each, side in zip(("reference", "prediction"), pictures, sides.values(), strict=False)
        }
        size = np.max([side.size for side in sides.values()], axis=0).tolist()
        data, remarks = _layout(largest, size, displays)
        remarks += [
            f"{role}: {dimensions(side.pair.shape)}" + _slice_remark(side) for role, side in sides.items()
        ]
        remarks += ["Their types differ, so each has its own black and white."] * (len(set(displays)) > 1)
        remarks += [f"One pixel in each {step} along a side is shown."] if step > 1 else []
        data |= {"roles": list(sides), "frames": [{"label": "", "parts": [part], "maps": []}]}
        return Viewer(data | {"arrays": arrays.as_plain_data()}, remarks, arrays.size)

    return _fitted(build, largest, budget, 0)


def _slice_remark(side: Planes) -> str:
    return f", of which {side.middle().label} is shown." if len(side.all) > 1 else "."


def _label_of(plane: Plane) -> str:
    moments = plane.pair.moments
    scores = f"RMSE {number(moments.rmse, 4)}" if moments.samples else "nothing counts"
    return plane.label and f"{plane.label}: {scores}"


def _fitted(build: Callable[[float], Viewer], planes: Planes, budget: int, allowed: float) -> Viewer:
    """Build a viewer with as many cells as fit in `budget` bytes.

    The first estimate comes from how well some rows of the worst plane compress.
    """
    arrays, plane, rows = Arrays(), planes.worst(), max(1, _FEWEST_CELLS // planes.size[1])
    tops = np.unique(np.linspace(0, max(0, planes.size[0] - rows), 5, dtype=int)).tolist()
    pictures = [planes.picture(plane, 1, slice(top, top + rows)) for top in tops]
    for picture in pictures:
        _part(arrays, planes, picture, allowed)
    cells = min(0.95 * budget * sum(picture.error.size for picture in pictures) / arrays.size, _MOST_CELLS)
    if cells < len(planes.all) * math.prod(planes.size):
        cells *= 0.7  # a shrunken picture compresses less well, and also stores positions
    while (viewer := build(max(cells, 1024))).size > budget and cells > 1024:
        cells = 0.9 * min(cells, viewer.data.get("cells", cells)) * budget / viewer.size
    return viewer


def _viewer_of(
    frames: Sequence[Frame],
    start: Plane,
    extremes: Extremes,
    display: Display,
    cells: float,
    maps: Mapping[int, Mapping[str, Array]],
    *,
    of_models: bool,
) -> Viewer:
    arrays, planes, marks = Arrays(), frames[0].planes, extremes.marks
    step, allowed = planes.step_for(cells / len(frames)), _ROUNDING * extremes.usual_error
    index_of = {id(each.plane): at for at, each in enumerate(frames)}
    # Models are flicked through at one spot, so they must all show the same pixels.
    places = _shared_places(frames, step) if of_models and step > 1 else None
    patches = max(1, len(marks) * (len(frames) if of_models else 1))
    side = min(_WIDEST_PATCH, max(1, math.isqrt(int(cells / 10 / patches))))

    def parts_of(frame: Frame) -> Iterator[Plain]:
        yield _part(arrays, frame.planes, frame.planes.picture(frame.plane, step, places=places), allowed)
        spots = [(mark.row, mark.column) for mark in marks if of_models or mark.plane is frame.plane]
        for spot in dict.fromkeys(spots if step > 1 else []):
            top, left = (max(0, at - side // 2) for at in spot)
            patch = frame.planes.picture(frame.plane, 1, slice(top, top + side), slice(left, left + side))
            yield _part(arrays, frame.planes, patch, allowed, top=top, left=left)

    def maps_of(frame: Frame) -> Iterator[Plain]:
        for label, errors in maps.get(id(frame.plane), {}).items():
            values = largest_of_cells(errors, planes.cell(step)).astype(np.float32)[..., None]
            finite = values[np.isfinite(values)]
            largest = float(finite.max(initial=0))
            yield {
                "label": label,
                "limit": (largest and float(np.percentile(finite, 99))) or largest or 1.0,
                "largest": largest,
                "raster": _raster(arrays, values, planes.cell(step)),
            }

    data, remarks = _layout(planes, planes.size, [display] * 2)
    data |= {
        "frames": [
            {"label": each.label, "parts": list(parts_of(each)), "maps": list(maps_of(each))}
            for each in frames
        ],
        "start": index_of[id(start)],
        "marks": [
            {
                "frame": index_of[id(mark.plane)],
                "plane": mark.plane.label,
                "row": mark.row,
                "column": mark.column,
                "words": mark.words,
            }
            for mark in marks
        ],
        "errorLimit": min(extremes.usual_error, 1e300),
        "largestError": min(max(each.plane.max_error for each in frames), 1e300),
        "ofModels": of_models,
        "cells": len(frames) * math.prod(planes.cells(step)),
        "arrays": arrays.as_plain_data(),
    }
    if step > 1:
        remarks.append(
            f"To fit the page, each cell is the pixel with the largest error among "
            f"{dimensions(planes.cell(step))}."
            + (" It is one pixel for all models, whose errors count against their own RMSE." * of_models)
            + (" Around each mark, every pixel is there." if marks else "")
        )
    return Viewer(data, remarks, arrays.size)


def _shared_places(frames: Sequence[Frame], step: int) -> Array:
    """Choose each cell's pixel for all models: the one whose error is the most times its model's RMSE.

    By size alone, the noise of a poor model would hide the defects of a good one.
    """
    places = np.zeros(frames[0].planes.cells(step), int)
    highest = np.full(places.shape, -1.0)
    for frame in frames:
        picture, rmse = frame.planes.picture(frame.plane, step), frame.plane.pair.moments.rmse
        sizes = np.abs(picture.error) / (rmse if 0 < rmse < math.inf else 1)
        places = np.where(sizes > highest, np.asarray(picture.places), places)
        highest = np.fmax(sizes, highest)
    return places


def _layout(planes: Planes, size: Sequence[int], displays: Sequence[Display]) -> tuple[Plain, list[str]]:
    aspect, stretch = drawn_aspect(size, planes.pixel_aspect)
    data = {
        "size": size,
        "corner": planes.corner,
        "pixelAspect": aspect,
        "displays": [
            {"black": each.black, "white": each.white, "gamma": HDR_GAMMA if each.is_hdr else 1}
            for each in displays
        ],
        "brightest": max(each.brightest for each in displays),
        "roles": ROLES,
        "start": 0,
        "marks": [],
        "errorLimit": None,
        "ofModels": False,
    }
    remarks = [f"The pictures are {stretch}."] if stretch else []
    return data, remarks + ["The steps between pixels are uneven, but are drawn even."] * planes.is_uneven


def _part(arrays: Arrays, planes: Planes, picture: Picture, allowed: float, **place: int) -> Plain:
    sides = {"reference": picture.reference, "prediction": picture.prediction}
    pair, part, is_exact = planes.pair, {}, True
    for role, side in sides.items():
        stored = narrowed(real(side) if side.dtype.kind == "c" else side, allowed)
        part[role] = _raster(arrays, stored, picture.cell, **place) | {"opaque": planes.opaque}
        is_exact &= np.array_equal(stored, side, equal_nan=True)
    # The page subtracts the sides itself. That would be wrong for rounded, complex or uncounted samples.
    if not is_exact or pair.moments.samples + pair.moments.no_data < math.prod(pair.shape):
        errors = narrowed(picture.error[..., None], math.inf)
        part["error"] = _raster(arrays, errors, picture.cell, **place)
    if picture.places is not None:
        part["places"] = _raster(arrays, picture.places[..., None], picture.cell)
    return part


def _raster(arrays: Arrays, values: Array, cell: Sequence[int], top: int = 0, left: int = 0) -> Plain:
    values = narrowed(real(values) if values.dtype.kind == "c" else values, 0)
    return {
        "array": arrays.add(np.moveaxis(values, -1, 0)),
        "shape": values.shape,
        "cell": cell,
        "top": top,
        "left": left,
    }
