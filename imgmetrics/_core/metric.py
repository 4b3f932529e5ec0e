"""The one protocol that every metric follows, ours and yours."""

from __future__ import annotations

import math
import numbers
import re
from typing import Any, ClassVar, Generic, Literal, NamedTuple, Self, TypeVar, cast

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._core.block import Block
from imgmetrics._core.errors import InputError
from imgmetrics._core.finding import Finding
from imgmetrics._core.text import setting

State = TypeVar("State")
Unit = Literal["data", "data squared", "dB", "percent", "radians", "length", "none"]
Direction = Literal["lower", "higher", "nearer zero"]
Reads = Literal["samples", "pixels", "windows", "planes", "image"]
Colour = Literal["together", "rgb", "apart"]
Light = Literal["sRGB", "encoded", "linear"]


class MetricInfo(NamedTuple):
    """The facts about a metric that a result keeps, to show, rank and limit its scores."""

    key: str
    label: str
    unit: Unit
    better: Direction | None
    formula: str
    reports_largest: bool
    undefined_when: str

    def formula_with(self, **values: object) -> str:
        """Fill the given values into the formula, and leave any other braces as they are."""
        formula = self.formula
        for name, value in values.items():
            formula = formula.replace(f"{{{name}}}", value if isinstance(value, str) else setting(value))
        return formula


class Layout(NamedTuple):
    """How a metric's blocks are cut from one pair."""

    axes: list[int]
    """The axes of the pair along which a window slides, or that make a plane."""
    size: list[int]
    """The pair's length along each of those axes."""
    channel_axis: int | None
    """The axis of the channels, if each block has all of them."""
    words: str = ""
    """What is averaged, as in ", mean over 3 channels"."""
    planes: int = 0
    """How many planes are scored apart."""
    letters: str = ""
    """For a whole image, the name of each of its `axes`."""
    findings: tuple[Finding, ...] = ()


class Metric(Generic[State]):
    """A metric: `update` sums up one block, `merge` joins two such states, and `compute` gives the score.

    Blocks may be updated on several threads, and in other processes. So `update` must not change the metric.

    Parameters
    ----------
    **options
        Values for the attributes that `options` names, or another `key` and `label`.

    Examples
    --------
    >>> import imgmetrics as im
    >>> class Overshoot(im.Metric):
    ...     better = "lower"
    ...     def update(self, block):
    ...         return (block.prediction > block.reference).sum(), block.reference.size
    ...     def compute(self, state):
    ...         return state[0] / state[1]
    >>> im.compare([1, 2, 3, 6], [2, 2, 1, 4], metrics=[Overshoot()])["overshoot"]
    0.25
    """

    key: str
    """Its name in results, limits and files. By default it is the class's name, in snake case."""
    label: str
    """Its name in tables. By default it is the key."""
    unit: Unit = "none"
    better: Direction | None = None
    """Which scores are better. It is None for a figure that is not used to rank models."""
    formula: str = ""
    """Shown beside the score. "{method}" and "{data_range}" are filled in."""
    undefined_when: str = "its formula gives no number here"
    """The reason that is shown when the score is NaN."""

    reads: Reads = "samples"
    """What a block must hold whole; see `Block`. All but "planes" and "image" stream at any size."""
    halo: int = 0
    """For "windows": how many samples a window reaches to each side of its centre."""
    by_slice: bool | None = None
    """For "windows": slide in the Y-X plane only, also in a volume."""
    is_isotropic: bool = False
    """For "windows": the order of the spatial axes does not matter, so they may stay as they are stored."""
    least_size: int = 1
    """For "planes": the shortest side. For "pixels": the fewest channels."""
    colour: Colour = "together"
    """Whether it needs all channels together, only those of RGB, or scores each apart and averages."""
    light: Light | None = None
    """If set, it takes grey or RGB only, which are in sRGB, in any encoding for display, or linear light."""
    needs_range: bool = False
    """Whether it needs `data_range`. Blocks other than samples are then shifted so that black is 0."""
    data_range: float = math.nan
    saturate: bool = False
    """With `needs_range`: both sides are clamped to the data range, for this metric alone."""
    ignores_scale: bool = False
    """Whether neither side's offset or positive gain changes the score, so that it needs no common scale."""
    needs_geometry: bool = False
    """Whether it compares the pair by position in space. `Block.doses` is then set."""
    is_gamma: bool = False
    """Whether a point that the prediction does not cover fails, instead of being left out."""

    options: ClassVar[tuple[str, ...]] = ()
    """Attributes that can be set when it is made, and by keywords of `compare` if it is named by its key."""
    statistic: Metric[State] | None = None
    """Another metric whose states this one computes from. Metrics with one statistic share one pass."""
    pools: bool = True
    """Whether the merged states of a data set give a score that means something."""
    reports_largest: bool = False
    """Whether the score of several images is the largest of their scores, instead of the mean."""
    is_elementwise: bool = False
    """Whether `merge` and `compute` also work on the states of `update_groups`."""
    is_identifiable: bool = False
    """Whether `identify` tries it without being asked."""
    stays_on_device: bool = False
    """Whether it reads `Block.stored` on the device of the inputs, where each source then has an `.array`."""
    most_threads: int | None = None
    """The most threads to use, if more would only wait for Python's global lock."""
    has_map: bool = False
    """Whether reports show its `map_of`."""

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if "key" not in vars(cls):
            cls.key = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", cls.__name__).lower()
        if "label" not in vars(cls):
            cls.label = cls.key

    def __init__(self, **options: Any) -> None:
        if not options:
            return
        if unknown := options.keys() - {"key", "label", *self.options}:
            raise TypeError(f"{type(self).__name__} has no option {min(unknown)!r}")
        if "key" in options:
            self.label = options["key"]
        vars(self).update({name: value for name, value in options.items() if value is not None})

    def update(self, block: Block) -> State:
        """Return the state of one block: a number, an array, a tuple of those, or anything that you merge."""
        raise NotImplementedError(f"{type(self).__name__} needs a method update(self, block).")

    def merge(self, first: State, second: State) -> State:
        """Return the state of two blocks together. By default they are added, item by item in a tuple."""
        return cast(State, _added(first, second))

    def compute(self, state: State) -> Any:
        """Return the score. It is NaN where the metric is undefined."""
        raise NotImplementedError(f"{type(self).__name__} needs a method compute(self, state).")

    def update_groups(self, block: Block) -> State:
        """If `is_elementwise`: return a named tuple of arrays, with the state of each group in the block.

        Its first field counts the samples. The groups are the labels in `block.stored.labels`, or else the
        indices of a new first axis.
        """
        raise NotImplementedError

    def update_planes(self, block: Block) -> list[State]:
        """Return a state for each plane of a block of (rows, columns, planes).

        A metric that defines this gets many planes at once on a device, where each call has a fixed cost.
        """
        raise NotImplementedError

    def map_of(self, block: Block) -> Array:
        """If `has_map`: return an error for each pixel of a block of (rows, columns, channels)."""
        raise NotImplementedError

    def describe(self, state: State, layout: Layout) -> str:
        """Say how the score was made, for the conventions and the methods sentence."""
        return ""

    def length_unit(self, state: State) -> str:
        """Name the unit of a length that depends on the image, such as "µm". Results add it to the label."""
        return ""

    def findings(self, state: State) -> tuple[Finding, ...]:
        """Return any remarks on one image."""
        return ()

    def with_range(self, data_range: float) -> Self:
        """Return a copy that has the data range of one pair."""
        copy = object.__new__(type(self))
        vars(copy).update(vars(self), data_range=data_range)
        return copy

    @property
    def info(self) -> MetricInfo:
        """The facts about this metric that a result keeps."""
        return MetricInfo(
            self.key,
            self.label,
            self.unit,
            self.better,
            self.formula,
            self.reports_largest,
            self.undefined_when,
        )

    def __repr__(self) -> str:
        given = ", ".join(
            f"{name}={vars(self)[name]!r}" for name in ("key", *self.options) if name in vars(self)
        )
        return f"{type(self).__name__}({given})"


def is_built_in(kind: type) -> bool:
    """Tell one of our metrics from a caller's own, which may be a subclass that does anything else."""
    return kind.__module__.startswith("imgmetrics.")


def _added(first: Any, second: Any) -> Any:
    if not isinstance(first, tuple):
        return first + second
    return getattr(first, "_make", tuple)(map(_added, first, second))


def check_addable(metric: Metric[Any], state: Any) -> None:
    """Refuse a state that the default `merge` would spoil, also where a small image needs no merge."""
    if isinstance(state, tuple):
        for part in state:
            check_addable(metric, part)
    elif isinstance(state, bool) or not isinstance(state, numbers.Number | np.ndarray):
        raise InputError(
            f"The state of {metric.key} holds a {type(state).__name__}, but the default merge adds only "
            "numbers, arrays and tuples of those. Return a tuple from update, or write merge(self, first, "
            "second)."
        )


AnyMetric = Metric[Any]
