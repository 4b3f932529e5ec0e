"""What the figure and the page of two doses share: their axes, the places to look at, and the colours."""

from __future__ import annotations

import colorsys
import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.colors import to_hex

from imgmetrics._core.arrays import Array
from imgmetrics._core.dose_units import GRAYS
from imgmetrics.dose.doses import Doses
from imgmetrics.dose.dvh.histogram import Dvh
from imgmetrics.dose.gamma.index import Gamma
from imgmetrics.dose.geometry.grid import as_volume, axis_name

PLANE_NAMES = "Sagittal", "Coronal", "Axial"
SHOWN_SHARE = 0.05
"""Of the highest dose: pictures open on the region above it."""

_GOLDEN_TURN = 0.381966


class Axis(NamedTuple):
    name: str
    centres: Array
    edges: Array
    rank: int
    """Of two axes, the one of lower rank runs across the page."""
    runs_down: bool


@dataclass(frozen=True)
class Scene:
    doses: Doses
    gammas: Sequence[Gamma]
    """First one that fails, if any does."""
    voxels: Mapping[str, Array]
    """The flat indices of those in each structure."""
    histograms: Mapping[str, tuple[Dvh, Dvh]]
    full_dose: float

    @property
    def axes(self) -> list[Axis]:
        grid, missing = self.doses.grids[0], 3 - self.doses.reference.pixels.ndim
        axes = []
        for axis, direction in enumerate(grid.directions):
            nearest = int(np.abs(direction).argmax())
            centres, edges = (
                grid.start[nearest] + np.sign(direction[nearest]) * along
                for along in (grid.offsets[axis], grid.edges(axis))
            )
            if self.doses.geometry.directions:
                axes.append(Axis("xyz"[nearest], centres, edges, nearest, nearest == 1))
            else:
                # The first row is on top, as in its file, whether the positions rise or fall.
                name = axis_name(self.doses.reference.axes, axis - missing) if axis >= missing else "Plane"
                axes.append(Axis(name, centres, edges, -axis, direction[nearest] > 0))
        return axes

    @property
    def unit(self) -> str:
        if self.doses.levels:
            return "%"
        return self.doses.unit if self.doses.unit in GRAYS else ""

    @property
    def long_axes(self) -> list[int]:
        return [axis for axis, size in enumerate(self.doses.grids[0].shape) if size > 1]

    @functools.cached_property
    def hot_spot(self) -> list[int]:
        """The voxel of the high-dose region that is nearest to its middle."""
        dose = as_volume(self.doses.reference.pixels)
        hot = np.argwhere(dose >= np.nanmax(dose) - 0.1 * abs(np.nanmax(dose)))
        return list(map(int, hot[np.abs(hot - hot.mean(axis=0)).sum(axis=1).argmin()]))

    def worst_voxel(self, gamma: Gamma) -> list[int]:
        """Return the voxel with the largest gamma. Gamma may be capped, so the difference breaks a tie."""
        values, covered = as_volume(gamma.map), self.doses.resampled[1]
        if covered is not None and np.any(covered & (gamma.map > 1)):  # show a place that has both doses
            values = np.where(as_volume(covered), values, np.nan)
        ties = np.nonzero(values == np.nanmax(values))
        x, y = (as_volume(each)[ties] for each in (self.doses.reference.pixels, self.doses.resampled[0]))
        at = np.nan_to_num(np.abs(np.subtract(y, x, dtype=np.float64))).argmax()
        return [int(indices[at]) for indices in ties]

    @functools.cached_property
    def focus(self) -> list[int]:
        """The voxel that planes and profiles run through: the worst if any fails, or else the high dose."""
        fails, covered = self.gammas[0].map > 1, self.doses.resampled[1]
        has_failed = fails.any() if covered is None else (fails & covered).any()
        return self.worst_voxel(self.gammas[0]) if has_failed else self.hot_spot

    @property
    def colours(self) -> dict[str, str]:
        """For each structure that has a dose."""
        names = [
            name for name, (first, _) in self.histograms.items() if first.metric("max") == first.metric("max")
        ]
        usual = list(map(to_hex, mpl.colormaps["tab10"].colors))  # type: ignore[attr-defined]
        hues = ((0.1 + index * _GOLDEN_TURN) % 1 for index in range(len(names)))
        others = (to_hex(colorsys.hls_to_rgb(hue, 0.4 + 0.1 * (at % 3), 0.8)) for at, hue in enumerate(hues))
        return dict(zip(names, [*usual, *others], strict=False))

    def dose_levels(self, count: int) -> Array:
        """Return the doses at which to draw the DVHs."""
        tops = [histogram.metric("max") for name in self.colours for histogram in self.histograms[name]]
        return np.linspace(0, 1.03 * np.nanmax([self.doses.maximum, *tops]), count)
