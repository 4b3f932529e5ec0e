"""What the images of a batch or a data set say together, so that they get one scale and one data range."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

from imgmetrics._core.options import ResolvedOptions
from imgmetrics._engine.extent import Extent
from imgmetrics._inputs.channels import BRIGHTNESS
from imgmetrics._inputs.data_range import MEASURED_RULES, DataRange, Extents, shared_range, white_range
from imgmetrics._inputs.mixed_types import Reading

Key = TypeVar("Key")
Part = TypeVar("Part", Extent, Reading)
_EMPTY: Mapping[Any, Any] = {}


class Survey(NamedTuple):
    """Plain data, which can be merged in any grouping."""

    extents: Extents = _EMPTY
    """Empty if nothing needs a range."""
    readings: Mapping[tuple[str, str], Reading] = _EMPTY
    """By the kinds of the reference's and the prediction's type."""

    def merge(self, other: Survey) -> Survey:
        return Survey(_merged(self.extents, other.extents), _merged(self.readings, other.readings))

    def ranges(self, options: ResolvedOptions) -> dict[str, DataRange]:
        """Return the range that the references of each kind share, unless each has its own."""
        if options.data_range in MEASURED_RULES:
            return {}
        return {kind: shared_range(self.extents, kind, options) for kind in self.extents}

    def decisions(self, options: ResolvedOptions) -> dict[object, object]:
        """Return all that the survey decides, in a form that can be compared."""
        decided: dict[object, object] = {kinds: reading.scale for kinds, reading in self.readings.items()}
        for kind, data_range in self.ranges(options).items():
            decided[kind] = None if data_range.advice else data_range.value
        brightness = BRIGHTNESS.get(str(options.channels))
        needs_white = options.background == "white" or (brightness and brightness.needs_white)
        if needs_white and isinstance(options.data_range or "", str):
            decided |= {(kind,): white_range(kind, extent).rule for kind, extent in self.extents.items()}
        return decided

    def is_overruled_by(self, whole: Survey, options: ResolvedOptions) -> bool:
        """Tell whether these images are read in another way as a part of the `whole`."""
        return not self.decisions(options).items() <= whole.decisions(options).items()


def _merged(first: Mapping[Key, Part], second: Mapping[Key, Part]) -> dict[Key, Part]:
    return {**first, **second} | {key: first[key].merge(second[key]) for key in first.keys() & second.keys()}
