"""The keyword options that place doses in space, and those of gamma and of DVHs."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, TypedDict

from imgmetrics._core.geometry import Millimetres
from imgmetrics._core.options import ImageLike
from imgmetrics._inputs.options import LoadingOptions, MeaningOptions, PredictionRangeOption
from imgmetrics.dose.gamma.criteria import Normalization, SearchName


class PlacementOptions(TypedDict, total=False):
    """Keyword options that say where doses lie, and in which unit they are."""

    spacing: Millimetres | None
    """For inputs that have none of their own, in mm and array-axis order. It is never guessed."""
    prediction_spacing: Millimetres | None
    reference_origin: Millimetres | None
    prediction_origin: Millimetres | None
    reference_factor: float | None
    """What to multiply a dose by, such as the number of fractions, or the Gy for each relative unit."""
    prediction_factor: float | None
    dose_unit: Literal["Gy", "cGy"] | None
    """The unit of the results, and of a dose that states none. By default it is the reference's."""
    relative: Literal["max", "centre"] | None
    """Scale each dose to 100 at its maximum or on the central axis. An error in its level is then hidden."""
    plane: str | None
    """Puts a plane in the patient: "axial", "coronal" or "sagittal", as a viewer shows it. Or the directions
    in which its columns and then its rows advance, from L, R, A, P, S and I; a profile has one."""
    at: Sequence[float] | None
    """The (x, y, z) of that plane's centre in mm or, if it has coordinates of its own, of their zero."""
    entry: Sequence[float] | None
    """For a water tank's scans: the (x, y, z) in mm at which the beam's axis enters the water."""
    beam_axes: str | None
    """The directions in which the tank's crossplane, inplane and depth advance, such as "LSP"."""
    align: bool | None
    """Move the reference to where it fits best, and report the shift and the pass rate without it."""
    plan: str | os.PathLike[str] | None
    """An RTPLAN, for the prescription and the number of fractions."""


class GridOptions(PlacementOptions, MeaningOptions, PredictionRangeOption, LoadingOptions, total=False):
    """Keyword options shared by `gamma` and `compare_dose`."""

    mask: ImageLike | None
    """The reference's voxels that count. The prediction is searched everywhere."""


class GammaOptions(TypedDict, total=False):
    """The criteria of the gamma metrics. Most are described under `gamma`."""

    gamma: str | Iterable[str] | None
    """One or more criteria, such as "3%/2mm" or "2%/2mm local". The first gives `gamma_pass_rate`."""
    dose_percent: float
    distance_mm: float
    cutoff_percent: float
    local: bool
    normalization_dose: Normalization
    max_gamma: float | None
    search: SearchName
    protocol: Literal["tg218"] | None
    """Sets the first criterion, and judges its pass rate at the protocol's tolerance and action levels."""
    min_pass_rate: float | None
    """In percent. A lower rate under any criterion gives a finding of severity "error"."""
    max_shift_mm: float | None
    """How far `align` may move the reference before the verdict fails; 3 by default."""


class DvhOptions(TypedDict, total=False):
    """What to report of each structure."""

    structure_names: str | Iterable[str] | None
    """Report only these structures, and those that have a goal."""
    prescription: float | str | Mapping[str, float | str] | None
    """One dose, such as 60 or "6000 cGy", or one for each target by name. Gamma does not use it."""
    dvh_metrics: str | Iterable[str] | None
    """Such as "D95%" or "V20Gy". See `Dvh.metric`."""
    interpolation: Literal["steps", "linear"]
    """Dx is a sample's own dose, or a linear percentile."""
    goals: str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | None
    """Such as "Heart: mean <= 4 Gy" or "PTV: D95% within 2%", or files of them. A missed one fails."""


class DoseOptions(GridOptions, GammaOptions, DvhOptions, total=False):
    """Keyword options of `compare_dose`."""


class ScanOptions(GammaOptions, total=False):
    """Keyword options of `compare_scans`. They mean what they do for `compare_dose`."""

    reference_key: str | int | Sequence[str | int] | None
    """Compare only these scans: their numbers, as in "1,2,5", or words, as in "crossplane" or "100x100"."""
    mask: ImageLike | None
    """For one scan: the points that count, in the order of rising position."""
    relative: Literal["max", "centre"] | None
    beam_axes: str | None
    align: bool | None
    dose_unit: Literal["Gy", "cGy"] | None
    reference_factor: float | None
    prediction_factor: float | None
    spacing: Millimetres | None
    prediction_spacing: Millimetres | None
    prediction_origin: Millimetres | None
    axes: str | None
    key: str | int | None
    prediction_key: str | int | None
    nan: Literal["raise", "omit"]
    threads: int | None
    max_gb: float


SCAN_OPTIONS = frozenset(ScanOptions.__annotations__) | {"entry"}
PLACEMENT, GAMMA = frozenset(PlacementOptions.__annotations__), frozenset(GammaOptions.__annotations__)
DVH = frozenset(DvhOptions.__annotations__)
GRID_OPTIONS, DOSE_OPTIONS = frozenset(GridOptions.__annotations__), frozenset(DoseOptions.__annotations__)
