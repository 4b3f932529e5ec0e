"""What the viewer of two doses gets. Its volumes run to the feet, the back and the left, as on screen."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

from imgmetrics._core.arrays import Array
from imgmetrics._core.errors import InputError
from imgmetrics._core.image import Image
from imgmetrics._core.text import dimensions, number
from imgmetrics._inputs.grids import check_frame
from imgmetrics._report.packing import PAGE_BYTES, Arrays
from imgmetrics._report.planes import largest_of_cells
from imgmetrics._report.viewer import Plain, Viewer
from imgmetrics.dose.geometry.grid import Grid, as_volume
from imgmetrics.dose.geometry.interpolation import interpolate
from imgmetrics.dose.report.scene import PLANE_NAMES, SHOWN_SHARE, Scene
from imgmetrics.dose.scores import ISODOSE_PERCENTS

_ENDS = "RL", "AP", "SI"
_NO_VALUE, _MOST_STEPS = -32768, 32767
_GAMMA_STEP, _CT_STEP = 0.01, 10.0
_MOST_VOXELS, _MOST_CT_VOXELS, _CT_SHARE, _SHORT_SIDE = 12_000_000, 5_000_000, 0.4, 32


class ScreenAxis(NamedTuple):
    axis: int
    """Of the reference, as a volume."""
    sign: int
    """By which its positions are multiplied, so that they rise down or across the screen."""
    indices: Array
    edges: Array


def _screen_axes(scene: Scene) -> list[ScreenAxis]:
    found, across = [], min(each.rank for each in scene.axes)
    for axis, own in sorted(enumerate(scene.axes), key=lambda each: -each[1].rank):
        sign = 1 if own.runs_down or own.rank == across else -1
        edges = own.edges if np.isfinite(own.edges).all() else own.centres[0] + np.array([-0.5, 0.5])
        found.append(ScreenAxis(axis, sign, np.argsort(sign * own.centres), np.sort(sign * edges)))
    return found


def dose_viewer(scene: Scene, ct: Image | None) -> Viewer | None:
    """A profile or a list of detectors has no planes, and gets none."""
    if len(scene.long_axes) < 2:
        if ct is not None:
            raise InputError(
                "A CT lies under planes, but the reference is a profile or points. Leave it out."
            )
        return None
    axes, shape = _screen_axes(scene), scene.doses.grids[0].shape
    budget = PAGE_BYTES * (1 if ct is None else 1 - _CT_SHARE)
    for stride in itertools.count(1):
        cell = [stride if shape[each.axis] > _SHORT_SIDE else 1 for each in axes]
        if math.prod(shape) <= _MOST_VOXELS * math.prod(cell):
            viewer = _with_cells(scene, axes, cell)
            if viewer.size <= budget or stride > max(shape):
                break
    if ct is not None:
        viewer.data["ct"], arrays, pitch = _ct_of(
            scene, axes, ct, viewer.data["axes"][0], PAGE_BYTES - viewer.size
        )
        viewer.data["arrays"] |= arrays.as_plain_data()
        viewer.remarks.append(
            f"The CT is resampled to {number(pitch, 2)} mm, and rounded to {_CT_STEP:g} HU."
        )
    return viewer


def _with_cells(scene: Scene, axes: Sequence[ScreenAxis], cell: Sequence[int]) -> Viewer:
    doses, arrays = scene.doses, Arrays()

    def on_screen(values: Array) -> Array:
        turned = as_volume(values).transpose([each.axis for each in axes])
        return turned[tuple(slice(None, None, 1 if each.indices[0] == 0 else -1) for each in axes)]

    def cell_of(voxel: Sequence[int]) -> list[int]:
        return [
            int(np.flatnonzero(each.indices == voxel[each.axis])[0]) // side
            for each, side in zip(axes, cell, strict=True)
        ]

    reference, prediction = on_screen(doses.reference.pixels), on_screen(doses.resampled[0])
    with np.errstate(invalid="ignore"):
        difference = np.subtract(prediction, reference, dtype=np.float64)
    highest, largest = (
        _largest(each) for each in (np.fmax(np.abs(reference), np.abs(prediction)), np.abs(difference))
    )
    dose_step = _step_for(highest, 4)
    difference_step = min(dose_step, _step_for(largest, 3))
    gammas = [on_screen(gamma.map) for gamma in scene.gammas]
    sizes = np.nan_to_num(np.abs(difference), copy=False, posinf=0)
    peak = np.unravel_index(sizes.argmax(), sizes.shape)
    # One voxel of each cell is kept, and the largest difference must be among them.
    kept = [
        np.minimum(np.arange(0, size, side) + at % side, size - 1)
        for size, side, at in zip(sizes.shape, cell, peak, strict=True)
    ]
    thinned = np.ix_(*kept) if max(cell) > 1 else np.s_[:, :, :]
    marks: list[Plain] = [{"words": "High dose", "at": cell_of(scene.hot_spot), "map": None}]
    marks += [
        {
            "words": f"Largest gamma, {number(gamma.maximum, 3)}",
            "at": cell_of(scene.worst_voxel(gamma)),
            "map": index,
        }
        for index, gamma in enumerate(scene.gammas)
        if gamma.evaluated
    ]
    marks.append(
        {
            "words": f"Largest difference, {number(largest, 3)} {scene.unit}".strip(),
            "at": np.floor_divide(peak, cell).tolist(),
            "map": len(gammas),
        }
    )
    dosed = np.fmax(reference, prediction)[thinned] >= SHOWN_SHARE * doses.maximum
    usual = np.abs(difference[thinned][dosed & np.isfinite(difference[thinned])])
    dosed[tuple(cell_of(scene.focus))] = True  # so that the planes open with the cross in view
    lowest = -_largest(-np.fmin(reference, prediction))
    data = {
        "axes": [_axis_of(scene, *each) for each in zip(axes, cell, kept, strict=True)],
        "planes": [normal for normal in range(3) if min(np.delete(reference.shape, normal)) > 1],
        "unit": scene.unit,
        "highest": highest or 1.0,
        "lowest": lowest,
        "doseTicks": ticks_between(lowest, highest or 1.0, 5),
        "largestDifference": largest,
        "differenceLimit": (float(np.percentile(usual, 99)) if usual.size else 0) or largest or 1.0,
        "reference": _volume(arrays, np.rint(reference[thinned] / dose_step), dose_step),
        "difference": _volume(arrays, np.rint(difference[thinned] / difference_step), difference_step),
        "gammas": [
            # Rounded up, so that no failing voxel is shown as a pass.
            _volume(arrays, np.ceil(largest_of_cells(values, cell) / _GAMMA_STEP), _GAMMA_STEP)
            | {"label": gamma.label}
            for gamma, values in zip(scene.gammas, gammas, strict=True)
        ],
        "isodoses": [{"percent": each, "dose": each * scene.full_dose / 100} for each in ISODOSE_PERCENTS],
        "structures": [
            _mask(arrays, on_screen(mask)[thinned]) | {"colour": colour}
            for mask, colour in zip(_masks_of(scene), scene.colours.values(), strict=True)
        ],
        "region": _box_of(dosed if dosed.sum() > 1 else np.ones_like(dosed)),
        "start": cell_of(scene.focus),
        "marks": marks,
        "ct": None,
    }
    remarks = [
        f"Here doses are rounded to {dose_step:g}, differences to {difference_step:g}, and gamma up to "
        f"{_GAMMA_STEP}. Gamma has no colour where it is not analysed."
        + (" Contours follow the voxels of the reference." if scene.colours else "")
    ]
    if max(cell) > 1:
        remarks.append(
            f"To fit the page, one voxel in each {dimensions(cell)} is shown, with their largest gamma."
        )
    if np.abs(doses.grids[0].directions).max(axis=1).min() < 0.999:
        remarks.append("The grid is oblique. Planes and positions follow its axes, named after the nearest.")
    return Viewer(data | {"arrays": arrays.as_plain_data()}, remarks, arrays.size)


def _largest(values: Array) -> float:
    return float(np.max(values, where=np.isfinite(values), initial=0))


def _step_for(largest: float, digits: int) -> float:
    return 10.0 ** (math.floor(math.log10(largest or 1)) + 1 - digits)


def _volume(arrays: Arrays, steps: Array, step: float) -> Plain:
    whole = np.where(np.isnan(steps), _NO_VALUE, steps.clip(-_MOST_STEPS, _MOST_STEPS)).astype(np.int16)
    return {"array": arrays.add(whole), "shape": whole.shape, "step": step, "corner": [0, 0, 0]}


def _masks_of(scene: Scene) -> Iterator[Array]:
    for name in scene.colours:
        mask = np.zeros(scene.doses.grids[0].shape, bool)
        mask.flat[scene.voxels[name]] = True
        yield mask


def _box_of(mask: Array) -> list[list[int]]:
    """Return the first index and the one after the last, along each axis."""
    found = (np.flatnonzero(mask.any(axis=tuple({0, 1, 2} - {axis}))) for axis in range(3))
    return [[int(each[0]), int(each[-1]) + 1] if each.size else [0, 1] for each in found]


def _mask(arrays: Arrays, mask: Array) -> Plain:
    box = _box_of(mask)
    inside = mask[tuple(itertools.starmap(slice, box))].astype(np.uint8)
    return {
        "array": arrays.add(inside),
        "shape": inside.shape,
        "step": 1,
        "corner": [ends[0] for ends in box],
    }


def ticks_between(start: float, end: float, most: int) -> list[tuple[str, float]]:
    """Return round values for an axis of a chart, each with its place in percent."""
    values = np.asarray(MaxNLocator(most, steps=[1, 2, 5, 10]).tick_values(*sorted((start, end))))
    places = 100 * (values - start) / (end - start)
    return [(f"{value:g}", at) for value, at in zip(values, places.tolist(), strict=True) if 0 <= at <= 100]


def _axis_of(scene: Scene, screen: ScreenAxis, stride: int, kept: Array) -> Plain:
    own, is_in_patient = scene.axes[screen.axis], scene.doses.geometry.directions
    return {
        "name": own.name,
        "plane": PLANE_NAMES[own.rank] if is_in_patient else "Plane",
        "ends": _ENDS[own.rank] if is_in_patient else "",
        "edges": [*screen.edges[:-1:stride].tolist(), float(screen.edges[-1])],
        "positions": own.centres[screen.indices[kept]].tolist(),
        "slices": screen.indices[kept].tolist(),
        "ticks": ticks_between(screen.sign * screen.edges[0], screen.sign * screen.edges[-1], 6),
    }


def _ct_of(
    scene: Scene, axes: Sequence[ScreenAxis], ct: Image, slices: Plain, budget: int
) -> tuple[Plain, Arrays, float]:
    """Sample the CT on the viewer's slices, and as finely within them as fits."""
    own, grid = scene.doses.grids[0], _grid_of(ct, scene)
    pixels, sides = np.ascontiguousarray(ct.pixels), [np.ptp(each.edges) for each in axes[1:]]
    finest = min(step for step in grid.spacing if step)
    pitch = max(finest, math.sqrt(len(slices["slices"]) * math.prod(sides) / _MOST_CT_VOXELS))

    def vectors(screen: ScreenAxis, places: Array) -> Array:
        """Return the steps in the CT's coordinates from the reference's first voxel."""
        way = np.sign(own.directions[screen.axis][np.abs(own.directions[screen.axis]).argmax()])
        offsets = way * (screen.sign * places - scene.axes[screen.axis].centres[0])
        return np.outer(offsets, own.directions[screen.axis] @ np.linalg.inv(grid.directions))

    while True:
        edges = [
            np.linspace(
                each.edges[0], each.edges[-1], 1 + (math.ceil(side / pitch) if len(each.indices) > 1 else 1)
            )
            for each, side in zip(axes[1:], sides, strict=True)
        ]
        down, across = (
            vectors(each, (ends[1:] + ends[:-1]) / 2) for each, ends in zip(axes[1:], edges, strict=True)
        )
        plane = grid.coordinates_of(own.start) + down[:, None] + across
        values = np.stack(
            [
                interpolate(pixels, grid, (plane + step).reshape(-1, 3).T).reshape(plane.shape[:2])
                for step in vectors(axes[0], axes[0].sign * np.array(slices["positions"]))
            ]
        )
        if np.isnan(values).all():
            raise InputError(
                f"{ct.name} does not overlap the reference. Pass the CT on which the dose was planned."
            )
        volume = _volume(arrays := Arrays(), np.rint(values / _CT_STEP), _CT_STEP)
        if arrays.size <= budget or pitch > max(sides):
            return volume | {"edges": [slices["edges"], *(each.tolist() for each in edges)]}, arrays, pitch
        pitch *= 1.1 * math.sqrt(arrays.size / budget)


def _grid_of(ct: Image, scene: Scene) -> Grid:
    doses, geometry = scene.doses, ct.geometry
    if not (geometry and geometry.directions) and ct.shape == doses.reference.shape:
        return doses.grids[0]
    if not (geometry and geometry.directions and doses.geometry.directions and len(ct.shape) == 3):
        raise InputError(
            f"{ct.name} cannot be placed under the doses. Pass a volume with a place in the patient, as the "
            "doses must have too, or an array of the reference's shape."
        )
    ignore = bool(doses.options.ignore_frame_of_reference)
    check_frame(
        geometry.frame_of_reference, doses.geometry.frame_of_reference, ct.name, "the reference", ignore
    )
    return Grid.of(geometry, ct.shape, ct.name)
