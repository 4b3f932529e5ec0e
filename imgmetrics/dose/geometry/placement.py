"""Put measurements in the prediction's space: a plane or a profile by its centre, and scattered detectors."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from imgmetrics._core.advice import option, quoted
from imgmetrics._core.arrays import Array
from imgmetrics._core.axes import has_plane
from imgmetrics._core.errors import InputError
from imgmetrics._core.finding import Finding
from imgmetrics._core.geometry import TOLERANCE_MM, Geometry
from imgmetrics._core.image import Image
from imgmetrics._core.text import dimensions
from imgmetrics.dose.geometry.alignment import geometry_of
from imgmetrics.dose.geometry.grid import Grid
from imgmetrics.dose.geometry.interpolation import interpolate

_PLANES = {"axial": "LP", "transverse": "LP", "coronal": "LI", "sagittal": "PI"}
_LETTERS, _OPPOSITES = "LPS", "RAI"
_PROBED_SIDE = 50


def place(
    reference: Image, prediction: Image, plane: str | None, at: Sequence[float] | None
) -> tuple[Image, Image]:
    if prediction.geometry and prediction.geometry.points:
        prediction = _as_lattice(prediction)
    if plane is not None or at is not None:
        return _in_plane(reference, plane, at), _in_patient(prediction)
    points = reference.geometry and reference.geometry.points
    if not points:
        return reference, prediction
    if len(points[0]) == 3:
        return reference, _in_patient(prediction)
    if len(prediction.shape) != 2 or geometry_of(prediction).directions:
        raise InputError(
            f"{reference.name} has no z, so it cannot be placed in {prediction.name}. Add a column z."
        )
    return reference, prediction.transpose([1, 0]) if prediction.axes == "XY" else prediction


def _letters_of(plane: str) -> str:
    return _PLANES.get(str(plane).lower(), str(plane).upper())


def _in_plane(image: Image, plane: str | None, at: Sequence[float] | None) -> Image:
    if plane is None or at is None:
        raise InputError(
            "A plane needs its direction and its centre, as in "
            + quoted("plane", "coronal")
            + " "
            + quoted("at", (0, 0, 0))
            + "."
        )
    image, letters = image.squeeze(), _letters_of(plane)
    image = image.transpose([1, 0]) if image.axes == "XY" else image
    geometry, axes = geometry_of(image), [(_LETTERS + _OPPOSITES).find(letter) for letter in letters]
    if -1 in axes or len({axis % 3 for axis in axes}) != len(axes) or not 0 < len(axes) < 3:
        raise InputError(
            option("plane")
            + " must be axial, coronal or sagittal, or the directions of the columns and the rows, as in "
            f"LS. It is {plane!r}."
        )
    if geometry.points:
        raise InputError(
            f"{image.name} lists detectors, which "
            + option("plane")
            + " cannot place. Give each its x, y and z in the patient, and leave out that option and "
            + option("at")
            + "."
        )
    if len(axes) != len(image.shape):
        raise InputError(
            quoted("plane", plane)
            + f" places {'a plane' if len(axes) == 2 else 'a profile'}, but {image.name} is "
            f"{dimensions(image.shape)}. Pass the measurement first, as the reference."
        )
    directions = np.concatenate([np.eye(3), -np.eye(3)])[axes[::-1]]
    offsets = geometry.offsets(image.shape)
    if geometry.origin and not geometry.directions:
        to_centre = [
            -first * (np.sign(along[-1]) or 1) for first, along in zip(geometry.origin, offsets, strict=True)
        ]
    else:
        to_centre = [abs(along[-1]) / 2 for along in offsets]
    uneven = geometry.uneven and tuple(along and tuple(map(abs, along)) for along in geometry.uneven)
    steps = directions * np.array(geometry.spacing)[:, None]
    return image.replace(
        geometry=Geometry.in_patient(_point(at) - np.dot(to_centre, directions), steps, uneven=uneven)
    )


def _point(at: Sequence[float]) -> Array:
    point = np.asarray(at)
    if point.shape != (3,) or point.dtype.kind not in "uif" or not np.isfinite(point).all():
        raise InputError(option("at") + f" takes x, y and z in mm, not {at!r}.")
    return point.astype(float)


def _in_patient(image: Image) -> Image:
    """Take a volume that is in no patient to run as its axes say, or else along z, y and x."""
    geometry = geometry_of(image)
    if geometry.directions:
        return image
    if len(image.shape) != 3:
        raise InputError(
            f"{image.name} is {dimensions(image.shape)} and has no place in a patient. Pass a volume or an "
            "RTDOSE."
        )
    letters = image.axes if has_plane(image.axes) and "Z" in image.axes else "ZYX"
    directions = np.eye(3)[list(map("XYZ".index, letters))]
    position, steps = (
        np.dot(geometry.origin or (0, 0, 0), directions),
        directions * np.array(geometry.spacing)[:, None],
    )
    return image.replace(geometry=Geometry.in_patient(position, steps, uneven=geometry.uneven))


def _as_lattice(image: Image) -> Image:
    assert image.geometry
    found = [
        np.unique(along, return_inverse=True) for along in np.transpose(image.geometry.points or ())[::-1]
    ]
    shape, indices = [len(coordinates) for coordinates, _ in found], tuple(index for _, index in found)
    if (
        np.prod(shape, dtype=float) != image.shape[0]
        or len(set(zip(*indices, strict=True))) != image.shape[0]
    ):
        raise InputError(
            f"{image.name} is scattered points, between which gamma cannot search. Pass them first, as the "
            "reference."
        )
    pixels = np.empty(shape)
    pixels[indices] = image.pixels
    geometry = Geometry.at([coordinates for coordinates, _ in found], shape)
    return image.replace(source=pixels, axes="ZYX"[-len(shape) :], geometry=geometry)


def flip_findings(
    measured: Array, own: Grid, dose: Array, grid: Grid, plane: str, at: Sequence[float], shift: Array
) -> list[Finding]:
    """Warn if the plane fits much better when flipped or turned, as films are scanned in any direction.

    `own` is the plane's grid, after `align` has moved it by `shift`.
    """
    count, zero = measured.ndim, _point(at) + shift
    directions, offsets = own.directions[-count:], own.offsets[-count:]
    probe = tuple(slice(None, None, 1 + size // _PROBED_SIDE) for size in measured.shape)
    lattice = np.meshgrid(*(along[part] for along, part in zip(offsets, probe, strict=True)), indexing="ij")
    from_zero = np.reshape(lattice, (count, -1)).T + directions @ (own.start - zero)
    middle = own.start + np.array([along[-1] / 2 for along in offsets]) @ directions
    dose = np.ascontiguousarray(dose)

    def misfit(way: _Way) -> float:
        places = grid.coordinates_of(way.zero + from_zero @ way.directions).T
        return float(
            np.nansum((measured[probe].ravel() - np.nan_to_num(interpolate(dose, grid, places))) ** 2)
        )

    ways = list(_ways_to_turn(_letters_of(plane), directions, zero, middle))
    best = min(ways, key=misfit)
    if not misfit(best) < misfit(ways[0]) / 2:
        return []
    advice = option("plane", best.letters)
    if not np.allclose(best.zero, zero, rtol=0, atol=TOLERANCE_MM):
        advice += " and " + option("at", tuple((best.zero - shift).round(3).tolist()))
    message = "The reference fits much better if it is flipped or turned. If it is stored that way, pass "
    return [Finding("plane-flipped", "warning", message + advice + ".")]


class _Way(NamedTuple):
    """One way to lay a plane in the patient."""

    letters: str
    directions: Array
    zero: Array


def _ways_to_turn(letters: str, directions: Array, zero: Array, middle: Array) -> Iterator[_Way]:
    """Yield the given way first. A plane may be turned about the zero of its positions, or its middle."""
    opposite = str.maketrans(_LETTERS + _OPPOSITES, _OPPOSITES + _LETTERS)
    axes = range(len(letters))
    for order, signs in itertools.product(
        itertools.permutations(axes), itertools.product((1, -1), repeat=len(axes))
    ):
        by_axis = [
            letter if sign > 0 else letter.translate(opposite)
            for letter, sign in zip(letters[::-1], signs, strict=True)
        ]
        turned, new_letters = (
            (directions * np.array(signs)[:, None])[list(order)],
            [by_axis[axis] for axis in order],
        )
        for new_zero in zero, middle + (directions @ (zero - middle)) @ turned:
            yield _Way("".join(reversed(new_letters)), turned, new_zero)
