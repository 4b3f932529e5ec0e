"""Put measurements in the prediction's space: planes, profiles, scans and scattered detectors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from imgmetrics._core.advice import option, quoted
from imgmetrics._core.arrays import Array
from imgmetrics._core.axes import has_plane
from imgmetrics._core.errors import InputError
from imgmetrics._core.geometry import TOLERANCE_MM, Geometry
from imgmetrics._core.image import Image
from imgmetrics._core.text import dimensions, number
from imgmetrics.dose.geometry.letters import directions_of
from imgmetrics.dose.geometry.origins import geometry_of
from imgmetrics.dose.geometry.tank import PARALLEL, Tank, cosine_between, positions_of

_PLANES = {"axial": "LP", "transverse": "LP", "coronal": "LI", "sagittal": "PI"}
_ROUNDED_MM = 0.5


class Placing(NamedTuple):
    """The options that put a measurement in the patient."""

    plane: str | None = None
    at: Sequence[float] | None = None
    entry: Sequence[float] | None = None
    beam_axes: str | None = None

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Placing:
        if "entry" in options and ("plane" in options or "at" in options):
            raise InputError(
                quoted("entry")
                + " places a scan by its header, and "
                + quoted("plane")
                + " with "
                + quoted("at")
                + " by hand. Pass one or the other."
            )
        if "beam_axes" in options and "entry" not in options:
            raise InputError(
                quoted("beam_axes") + " needs the point where the beam enters. Pass " + option("entry") + "."
            )
        return cls(*map(options.get, cls._fields))

    @property
    def letters(self) -> str:
        """The directions in which the columns and the rows advance, or "" if no plane was given."""
        return "" if self.plane is None else _letters_of(self.plane)

    def surface_of(self, measured: Image) -> Array | None:
        """Return the point at which a placed depth dose enters the water, or None for any other dose."""
        line, zero = measured.scan_line, self.at if self.entry is None else self.entry
        return np.array(zero, float) if line and line.is_depth_dose and zero is not None else None

    def tank_in(self, prediction: Image) -> Tank:
        is_in_patient = bool(geometry_of(prediction).directions)
        return Tank.of(
            _point("entry", self.entry), self.beam_axes, in_patient(prediction), is_in_patient=is_in_patient
        )


class Centre(NamedTuple):
    """The point of a measurement through which the beam's axis is taken to run."""

    offsets: Array
    """From its first sample, along the three axes of its grid. Among scattered detectors, its position."""
    words: str


def centre_of(image: Image, placing: Placing) -> Centre:
    """Return the zero of a measurement's own positions, or its middle if it has none."""
    image = image if placing.plane is None else image.squeeze()
    geometry = image.geometry or Geometry(None, None)
    if geometry.points:
        return Centre(
            np.zeros(3) if placing.at is None else _point("at", placing.at),
            "the detector nearest to position 0",
        )
    offsets, missing = geometry.offsets(image.shape), [0.0] * (3 - len(image.shape))
    if geometry.origin and not geometry.directions:
        signs = [np.sign(along[-1]) or 1 for along in offsets]
        return Centre(np.array([*missing, *-np.multiply(geometry.origin, signs)]), "position 0")
    middle = [abs(along[-1]) / 2 for along in offsets]
    return Centre(np.array([*missing, *middle]), "the middle of the reference")


def with_own_zero(measured: Image, placed: Image) -> Image:
    """Return the reference as it is compared, unless it was given a position 0 that is not its own."""
    own, given = measured.geometry, geometry_of(placed)
    if not (own and (own.spacing or own.points)):  # then it lies on the other dose's grid
        return placed
    return placed if own.origin and not given.directions else measured


def place(reference: Image, prediction: Image, placing: Placing, notes: list[str]) -> tuple[Image, Image]:
    if prediction.geometry and prediction.geometry.points:
        prediction = _as_lattice(prediction, reference)
    _check_surface(reference, prediction, is_placed=placing.plane is not None)
    if placing.entry is not None:
        tank = placing.tank_in(prediction)
        notes.append(f"the beam {tank}")
        zero, direction = tank.line_of(reference)
        return _laid(reference, zero, direction[None]), in_patient(prediction)
    if placing.plane is not None or placing.at is not None:
        placed, prediction = _in_plane(reference, placing.plane, placing.at, notes), in_patient(prediction)
        return _onto_plane(placed, prediction, placing, notes), prediction
    if cosine_between(reference, prediction) < -PARALLEL:
        notes.append("the prediction's positions negated, as its header gives the opposite direction")
        prediction = prediction.replace(geometry=Geometry.at([-positions_of(prediction)], prediction.shape))
    reference = _flattened(reference, prediction, notes, "reference")
    prediction = _flattened(prediction, reference, notes, "prediction")
    _refuse_line_in_volume(reference, prediction)
    reference = _by_named_axes(reference, prediction, notes, "reference")
    prediction = _by_named_axes(prediction, reference, notes, "prediction")
    points = reference.geometry and reference.geometry.points
    if not points:
        return reference, prediction
    if len(points[0]) == 3:
        return reference, in_patient(prediction)
    if len(prediction.shape) != 2 or geometry_of(prediction).directions:
        raise _needs_plane(reference, prediction)
    return reference, prediction.transpose([1, 0]) if prediction.axes == "XY" else prediction


def _by_named_axes(side: Image, other: Image, notes: list[str], role: str) -> Image:
    """Put a volume that lists its x, y and z in the other dose's patient, who may lie on one side."""
    own, others = side.geometry, other.geometry
    if not (own and own.is_listed and others and others.directions) or own.directions:
        return side
    if sorted(side.axes) != list("XYZ"):
        return side
    notes.append(f"the {role}'s positions taken to be the patient's")
    return in_patient(side)


def _check_surface(reference: Image, prediction: Image, *, is_placed: bool) -> None:
    """Refuse to take an instrument's own x and y for a patient's."""
    own, other = (side.geometry or Geometry(None, None) for side in (reference, prediction))
    is_in_patient = other.directions or len(prediction.spatial_axes) == 3
    if own.surface == "cylinder" and (is_in_patient or is_placed):
        raise InputError(
            f"The diodes of {reference.name} lie on a cylinder, which its file unrolls, so they cannot be "
            f"placed in {prediction.name}. Import the plan's dose into SNC Patient, and pass the .snc file "
            "that it makes."
        )
    if own.surface and is_in_patient and not is_placed:
        raise _needs_plane(reference, prediction)
    if other.surface and own.directions:
        raise InputError(
            f"{prediction.name} has an instrument's own x and y, but {reference.name} lies in a patient. "
            "Pass the instrument's file first, and place it with "
            + option("plane")
            + " and "
            + option("at")
            + "."
        )


def _needs_plane(reference: Image, prediction: Image) -> InputError:
    """Ask where a measurement lies. If the prediction is one plane, the example lies in that plane."""
    name, at, plane = "coronal", list[float]([0, 0, 0]), prediction.squeeze().geometry
    if plane and plane.directions and plane.slice_position is not None:
        normal = int(np.abs(np.cross(*np.array(plane.directions))).argmax())
        name, at[normal] = ("sagittal", "coronal", "axial")[normal], round(plane.slice_position, 2)
    message = (
        f"{reference.name} has no z, so it does not say where it lies in {prediction.name}. Pass its plane "
        "and the place of its position 0, as in "
        + quoted("plane", name)
        + " "
        + quoted("at", tuple(at))
        + "."
    )
    if plane and plane.slice_position is not None:
        message += " Only the slice position comes from that file. Replace the other two numbers with yours."
    if name == "axial":
        message += (
            " Its y then points to the front. If it is the patient's y, pass " + quoted("plane", "LA") + "."
        )
    return InputError(message)


def _flattened(side: Image, other: Image, notes: list[str], role: str) -> Image:
    """Take a volume that is one voxel thick as a plane or a profile, if the other dose is one."""
    flat, line = side.squeeze(), other.scan_line
    points = other.geometry and other.geometry.points
    axes = len(points[0]) if points else len(other.shape)
    if not len(flat.shape) == axes < len(side.shape) or not side.geometry or side.geometry.directions:
        return side
    if line and not (line.is_depth_dose and flat.axes == "Z" and _holds(side, line.zero)):
        return side
    notes.append(f"the {role} is one voxel thick, and taken to lie where the other dose does")
    return flat


def _holds(column: Image, zero: Sequence[float]) -> bool:
    """Tell whether a column along z holds a tank's point, if the beam's axis is at x = y = 0."""
    volume = geometry_of(in_patient(column))
    widths = np.abs(volume.directions or ()).T @ (volume.spacing or ())
    return bool((np.abs(np.subtract(volume.position or (), zero)) <= widths / 2)[:2].all())


def _letters_of(plane: str) -> str:
    return _PLANES.get(str(plane).lower(), str(plane).upper())


def _in_plane(image: Image, plane: str | None, at: Sequence[float] | None, notes: list[str]) -> Image:
    if plane is None or at is None:
        raise InputError(
            "A plane needs its direction and its centre, as in "
            + quoted("plane", "coronal")
            + " "
            + quoted("at", (0, 0, 0))
            + "."
        )
    image, directions = image.squeeze(), directions_of(_letters_of(plane))
    if directions is None or len(directions) == 3:
        raise InputError(
            option("plane")
            + " must be axial, coronal or sagittal, or the directions of the columns and the rows, as in "
            f"LS. It is {plane!r}."
        )
    if geometry_of(image).points:
        return _detectors_in_plane(image, _point("at", at), directions)
    if len(directions) != len(image.shape):
        raise InputError(
            quoted("plane", plane)
            + f" places {'a plane' if len(directions) == 2 else 'a profile'}, but {image.name} is "
            f"{dimensions(image.shape)}. Pass the measurement first, as the reference."
        )
    geometry, order = geometry_of(image), slice(None, None, 1 if image.axes == "XY" else -1)
    signs = np.sign([along[-1] for along in geometry.offsets(image.shape)])[order]  # along x and y
    if geometry.surface:  # however it is stored, x advances with the columns, and y against the rows
        directions = directions * (signs * (1, -1))[:, None]
    elif geometry.origin and not geometry.directions and len(signs) == 2:
        trend = "increases" if signs[1] > 0 else "decreases"
        notes.append(f"the reference placed by the order of its rows; its y {trend} from row to row")
    return _laid(image, _point("at", at), directions[order])


def _onto_plane(placed: Image, prediction: Image, placing: Placing, notes: list[str]) -> Image:
    """Move a measurement into a parallel plane of dose, whose position the user can only give rounded."""
    plane = geometry_of(prediction.squeeze())
    if plane.axes != 2:
        return placed
    normal = np.cross(*np.array(plane.directions))
    gap = float((np.array(plane.position) - _point("at", placing.at)) @ normal)
    tilt = np.abs(np.asarray(directions_of(placing.letters)) @ normal).max()
    if tilt > PARALLEL:
        raise InputError(
            quoted("plane", placing.plane)
            + f" runs at right angles to the one plane that {prediction.name} holds. Give directions that "
            "lie in that plane, or pass a dose volume."
        )
    if tilt > 1e-6 or abs(gap) <= TOLERANCE_MM:
        return placed
    if abs(gap) > _ROUNDED_MM:
        raise InputError(
            quoted("at")
            + f" lies {number(abs(gap), 4)} mm off the one plane that {prediction.name} holds, which is at "
            f"slice position {number(plane.slice_position or 0)} mm. Give a point in that plane."
        )
    notes.append(f"the reference moved by {number(abs(gap), 2)} mm into the prediction's plane")
    return placed.replace(geometry=geometry_of(placed).moved(gap * normal))


def _detectors_in_plane(image: Image, zero: Array, directions: Array) -> Image:
    """Lay out detectors as a diode array is drawn: x advances with the columns, and y against the rows."""
    points = np.array(geometry_of(image).points)
    if not points.shape[1] == len(directions) == 2:
        raise InputError(
            f"{image.name} lists detectors. Pass "
            + option("plane")
            + " only for detectors that have an x and a y but no z, and name a plane with it."
        )
    placed = zero + (points * (1, -1)) @ directions
    return image.replace(geometry=Geometry(None, None, points=tuple(map(tuple, placed.tolist()))))


def _laid(image: Image, centre: Array, directions: Array) -> Image:
    """Put a measurement's centre at a point in the patient, with its axes along these directions."""
    geometry, to_centre = geometry_of(image), centre_of(image, Placing()).offsets[-len(directions) :]
    uneven = geometry.uneven and tuple(along and tuple(map(abs, along)) for along in geometry.uneven)
    steps = directions * np.array(geometry.spacing)[:, None]
    return image.replace(geometry=Geometry.in_patient(centre - to_centre @ directions, steps, uneven=uneven))


def _refuse_line_in_volume(reference: Image, prediction: Image) -> None:
    """Say how to place a profile that does not know where it lies in a volume."""
    line, volume = sorted((reference, prediction), key=lambda side: len(side.shape))
    if len(line.spatial_axes) != 1 or not len(line.shape) < len(volume.shape) == 3:
        return
    if line.geometry and (line.geometry.points or line.geometry.directions):
        return
    start = f"{line.name} is a profile, and does not say where it lies in the other dose, a volume. "
    if line is prediction:
        raise InputError(start + "Pass the profile first, as the reference.")
    if line.scan_line:
        raise InputError(
            start
            + "Give the x, y and z in mm at which the beam's axis enters the water, as "
            + option("entry")
            + "."
        )
    raise InputError(
        start
        + "Pass the direction in which its positions rise as "
        + option("plane")
        + ": L for +x, P for +y or S for +z, and R, A or I for their opposites. Pass the x, y and z of its "
        "position 0 as " + option("at") + "."
    )


def _point(name: str, at: object) -> Array:
    point = np.asarray(at)
    if point.shape != (3,) or point.dtype.kind not in "uif" or not np.isfinite(point).all():
        raise InputError(option(name) + f" takes x, y and z in mm, not {at!r}.")
    return point.astype(float)


def in_patient(image: Image) -> Image:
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
    position = np.dot(geometry.origin or (0, 0, 0), directions)
    return image.replace(geometry=geometry.placed_at(position, directions))


def _as_lattice(image: Image, reference: Image) -> Image:
    assert image.geometry
    found = [
        np.unique(along, return_inverse=True) for along in np.transpose(image.geometry.points or ())[::-1]
    ]
    shape, indices = [len(coordinates) for coordinates, _ in found], tuple(index for _, index in found)
    if (
        np.prod(shape, dtype=float) != image.shape[0]
        or len(set(zip(*indices, strict=True))) != image.shape[0]
    ):
        remedy = (
            "Compare each with the planned dose. For the errors between two measurements by one array, "
            "detector by detector, use compare."
            if reference.geometry and reference.geometry.points
            else "Pass them first, as the reference."
        )
        raise InputError(f"{image.name} is scattered points, between which gamma cannot search. {remedy}")
    pixels = np.empty(shape)
    pixels[indices] = image.pixels
    geometry = Geometry.at([coordinates for coordinates, _ in found], shape)
    return image.replace(source=pixels, axes="ZYX"[-len(shape) :], geometry=geometry)
