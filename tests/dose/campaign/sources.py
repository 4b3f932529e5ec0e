"""The planned doses that checks start from, as plain arrays in Gy for a whole course."""

import functools
from typing import NamedTuple

import numpy as np
from scipy import ndimage

import imgmetrics as im

_VOLUMES = (
    "dicompyler/rtdose.dcm",
    "slicerrt/EclipseEnt_Dose.nrrd",
    "raystation/plan_dose.dcm",
    "openkbp/pt_302",
)
_HALF_SIDE = 20


class Plan(NamedTuple):
    dose: np.ndarray
    spacing: np.ndarray

    def at(self, positions):
        """Interpolate linearly at positions in mm, with an array of them for each axis."""
        indices = [along / step for along, step in zip(positions, self.spacing, strict=True)]
        return ndimage.map_coordinates(self.dose, indices, order=1, mode="nearest")

    @property
    def positions(self):
        return [step * np.arange(size) for step, size in zip(self.spacing, self.dose.shape, strict=True)]

    @property
    def peak(self):
        """The index of the middle of the high dose."""
        return np.unravel_index(ndimage.uniform_filter(self.dose, 7).argmax(), self.dose.shape)


@functools.cache
def _public_volume(path):
    """Cut out the high dose and its surroundings, so that a run takes a fraction of a second."""
    image = im.load(path)
    whole = Plan(image.pixels.astype(float), np.round(image.geometry.spacing, 2))
    box = tuple(slice(max(0, at - _HALF_SIDE), at + _HALF_SIDE) for at in whole.peak)
    return whole._replace(dose=whole.dose[box])


@functools.cache
def _public_film(path):
    return Plan(im.load(path).pixels[::2, ::2], np.full(2, 1.5625))


def _synthetic_volume(rng):
    """One to three overlapping fields, from a radiosurgery cone to a wide wedged one, over scatter."""
    spacing = rng.choice([1.5, 2, 2.5, 3], 3)
    places = np.meshgrid(*(step * np.arange(-18, 18) for step in spacing), indexing="ij", sparse=True)
    size, dose = rng.choice([5, 12, 20, 28]), 0
    for _ in range(rng.integers(1, 4)):
        field = 1 + rng.uniform(-0.004, 0.004) * places[1]
        for along in places:
            outside = abs(along - rng.uniform(-0.2, 0.2) * size) - size * rng.uniform(0.7, 1)
            field = field / (1 + np.exp(outside / rng.uniform(1, 3)))
        dose = dose + rng.uniform(0.5, 1) * field
    scatter = 0.03 * np.exp(-np.sqrt(sum(along**2 for along in places)) / 40)
    return Plan(dose / dose.max() + scatter, spacing)


def plan_of(rng, public, axes):
    """Draw a dose with that many axes. With the folder of `public` doses, half are from those."""
    if public and rng.random() < 0.5:
        is_film = axes < 3 and rng.random() < 0.3
        plan = (
            _public_film(public / "dosepy/D_TPS.csv")
            if is_film
            else _public_volume(public / rng.choice(_VOLUMES))
        )
    else:
        plan = _synthetic_volume(rng)
    while plan.dose.ndim > axes:
        axis = rng.integers(plan.dose.ndim)
        plan = Plan(plan.dose.take(plan.peak[axis], axis), np.delete(plan.spacing, axis))
    return plan._replace(dose=plan.dose * rng.uniform(30, 75) / plan.dose.max())
