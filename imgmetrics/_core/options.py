"""The options of one call, once they are checked and its preset is filled in."""

import functools
import os
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import IO, Any, Literal, Protocol, Self, TypeAlias

from numpy.typing import ArrayLike

from imgmetrics._core.limits import MAX_GB
from imgmetrics._core.stores import Progress


class _HasArrayInterface(Protocol):
    @property
    def __array_interface__(self) -> Any: ...


ImageLike: TypeAlias = str | os.PathLike[str] | IO[bytes] | ArrayLike | _HasArrayInterface
"""A file (its path, its bytes, or open), an `Image`, or anything that NumPy can turn into an array."""
ScaleName = Literal["auto", "stored", "unit", "reference-max", "own-max", "percentile-fit"]
NanPolicy = Literal["raise", "omit"]
Channels = (
    Literal["rgb", "luma", "luma-rounded", "luma-709", "rgb2gray", "y", "y-rounded"] | int | Sequence[int]
)
ChannelAxis = int | Literal["auto"] | None
RangeRule = Literal["type", "class", "white", "max", "max-min"]
Range = float | tuple[float, float] | RangeRule | None
Crop = int | Literal["square"] | None
Orientation = Literal["applied", "stored"]
Background = Literal["black", "white"]
Key = str | int | None
_PLAIN = frozenset({type(None), bool, int, float, str})
_NO_PART_IN_PLANS = frozenset({"mask", "client", "progress", "memo"})


@dataclass(frozen=True, eq=False)
class ResolvedOptions:
    """The checked options of one call, each at its default unless given. See `imgmetrics.Options`."""

    axes: str | None = None
    channel_axis: ChannelAxis = "auto"
    batch_axis: int | None = None
    orientation: Orientation | None = None
    magnitude: bool | None = None

    data_range: Range = None
    prediction_range: float | tuple[float, float] | None = None
    scale: ScaleName = "auto"
    clip: bool = False
    quantize: bool = False
    background: Background | None = None

    mask: ImageLike | None = None
    channels: Channels | None = None
    crop: Crop = None
    modcrop: int | None = None
    nan: NanPolicy = "raise"

    key: Key = None
    reference_key: Key = None
    prediction_key: Key = None
    mask_key: Key = None
    ignore_frame_of_reference: bool = False
    max_gb: float = MAX_GB
    threads: int | None = None
    client: Any = None
    """A dask.distributed Client."""
    progress: Progress | None = None

    preset: str | None = None
    from_preset: frozenset[str] = frozenset()
    """The names of the options that the preset has set."""
    is_gate: bool = False
    """Whether the call limits or ranks."""
    metrics_ignore_scale: bool = False
    """Whether every metric of the call declares `ignores_scale`."""
    memo: dict[Any, Any] | None = None
    """What the models of one image share. See `Block.memo`."""
    others: Mapping[str, Any] = field(default_factory=dict)
    """The options of particular metrics, which the shared layers only hand on."""

    @property
    def is_clipping(self) -> bool:
        return self.clip or self.quantize

    @property
    def names_batch(self) -> bool:
        return self.batch_axis is not None or "N" in (self.axes or "")

    def replace(self, **changes: Any) -> Self:
        """Return a copy with some options changed, which are then the caller's own and not the preset's."""
        copy = object.__new__(type(self))  # several times faster than dataclasses.replace
        own = {name: value for name, value in changes.items() if name in FIELDS}
        if len(own) < len(changes):
            merged = {**self.others, **{name: changes[name] for name in changes.keys() - own}}
            own["others"] = {name: value for name, value in merged.items() if value is not None}
        facts = vars(copy)
        facts.update(vars(self), from_preset=self.from_preset.difference(changes))
        facts.update(own)
        if not _NO_PART_IN_PLANS.issuperset(changes):
            facts.pop("plan_key", None)
        return copy

    @functools.cached_property
    def plan_key(self) -> Hashable:
        """What a plan for these options is cached by. It is None if one of them could change its value."""
        chosen = self.chosen()
        key = cache_key({name: chosen[name] for name in chosen.keys() & FIELDS - _NO_PART_IN_PLANS})
        return key if key is None else (key, self.from_preset)

    def chosen(self) -> dict[str, Any]:
        """Return the options that differ from their defaults, by name."""
        values = {
            name: getattr(self, name) for name in _PLAIN_FIELDS
        }  # not `vars`, which a thread may add to
        changed = {name: value for name, value in values.items() if _differs(value, getattr(DEFAULTS, name))}
        return {**changed, **self.others}


def cache_key(options: Mapping[str, object]) -> tuple[object, ...] | None:
    """Return a key for options by which they can be cached, or None unless all are plain values.

    The types are a part of it, as `clip=1` is refused though it equals `clip=True`.
    """
    key: tuple[object, ...] = ()
    for name, value in options.items():
        if type(value) in _PLAIN:
            key += name, value, type(value)
        elif type(value) is tuple and _PLAIN.issuperset(types := tuple(map(type, value))):
            key += name, value, types
        else:
            return None
    return key


def _differs(value: object, default: object) -> bool:
    return value is not default and (default is None or value != default)  # a mask has no plain `!=`


FIELDS = frozenset(each.name for each in fields(ResolvedOptions))
_PLAIN_FIELDS = sorted(FIELDS - {"others", "from_preset"})
DEFAULTS = ResolvedOptions()
