"""The differences that are allowed between an image and its baseline."""

from __future__ import annotations

import math
import numbers
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from imgmetrics._compare.config import Chooser, Metrics
from imgmetrics._core.advice import option
from imgmetrics._core.errors import InputError
from imgmetrics._core.metric import AnyMetric
from imgmetrics._core.options import DEFAULTS, ImageLike, ResolvedOptions
from imgmetrics._core.text import choices
from imgmetrics._inputs.options import (
    MEANING,
    BackgroundOption,
    MeaningOptions,
    PredictionRangeOption,
    check_count,
    resolve_options,
)
from imgmetrics._scoring.limits import Limit, limits_of

Box = tuple[slice, slice]
_BOX = re.compile(r"(\d*):(\d*),(\d*):(\d*)")


class Tolerances(MeaningOptions, PredictionRangeOption, BackgroundOption, total=False):
    """Keyword options of `assert_images_close` and `image_baseline.check`.

    Without any, images must be equal.
    """

    atol: float | None
    """A sample may differ by atol + rtol × |reference|, in the image's own units."""
    rtol: float | None
    max_pixels: int | None
    """How many pixels may differ by more than that. With `max_fraction` too, the smaller holds."""
    max_fraction: float | None
    max_error: float | None
    """The largest error of any sample, whatever else is allowed."""
    limits: str | Iterable[str] | None
    """Limits on any metric, such as "rmse<=0.5".

    Unless a tolerance other than `max_error` is given too, any number of pixels may then differ.
    """
    metrics: Metrics
    """Your own functions or `Metric` instances, for `limits` to name. Their values are also reported."""
    mask: ImageLike | None
    ignore: Sequence[Any] | None
    """Boxes in the image plane: `np.s_[10:20, 30:40]`, "10:20,30:40", or (top, left, bottom, right)."""
    ignore_transparent: bool | None
    """Ignore colour where both sides have an alpha of 0."""
    antialiasing: bool | float | None
    """Ignore anti-aliased pixels. A number also sets pixelmatch's colour threshold, such as 0.1."""


_NAMES = frozenset(Tolerances.__annotations__)
_MEANING = MEANING | {"prediction_range", "background"}


@dataclass(frozen=True, slots=True)
class Tolerance:
    atol: float = 0
    rtol: float = 0
    max_pixels: int | None = None
    max_fraction: float | None = None
    max_error: float | None = None
    limits: Sequence[Limit] = ()
    metrics: Sequence[AnyMetric] = ()
    """The metrics to report, with those that `limits` names."""
    meaning: ResolvedOptions = DEFAULTS
    mask: ImageLike | None = None
    ignore: Sequence[Box] = ()
    ignore_transparent: bool = False
    antialiasing: float | None = None
    counts_pixels: bool = True
    """Whether the number of differing pixels can fail the check. If not, `limits` decide."""
    white: float | None = None
    """The value of white for `antialiasing`. It is set once the baseline is known."""

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Tolerance:
        if unknown := given.keys() - _NAMES:
            raise TypeError(
                f"unexpected keyword argument {min(unknown)!r}; the tolerances are {choices(sorted(_NAMES))}"
            )
        meaning = resolve_options({name: given[name] for name in given.keys() & _MEANING})
        chosen = {
            name: value
            for name, value in given.items()
            if value is not None and value is not False and name not in _MEANING
        }
        for name in chosen.keys() & {"atol", "rtol", "max_error", "max_fraction", "antialiasing"}:
            top = 1 if name in ("max_fraction", "antialiasing") else math.inf
            if (
                not isinstance(chosen[name], numbers.Real)
                or not 0 <= chosen[name] <= top
                or chosen[name] == math.inf
            ):
                raise InputError(
                    option(name)
                    + f" must be a number from 0 {'to 1' if top == 1 else 'up'}, not {chosen[name]!r}."
                )
        check_count("max_pixels", chosen.get("max_pixels", 0), least=0)
        if chosen.keys() & {"limits", "metrics"}:
            chooser = Chooser({})
            if "metrics" in chosen:
                chooser.add_all(chosen["metrics"])
            chosen["limits"] = limits_of(chosen.get("limits"), chooser.named)
            chosen["metrics"] = list(chooser.chosen.values())
        if chosen.get("ignore_transparent", True) is not True:
            raise InputError(
                option("ignore_transparent")
                + f" must be true or false, not {chosen['ignore_transparent']!r}."
            )
        if chosen.get("antialiasing") is True:
            chosen["antialiasing"] = 0.0
        by_pixel = chosen.keys() & {"atol", "rtol", "max_pixels", "max_fraction", "antialiasing"}
        chosen["ignore"] = _boxes(chosen.get("ignore", ()))
        return cls(
            **chosen,
            meaning=meaning,
            counts_pixels=bool(by_pixel or not chosen.get("limits")),
        )

    def allowed_pixels(self, pixels: int) -> int:
        shares = [] if self.max_fraction is None else [math.floor(self.max_fraction * pixels + 1e-9)]
        return min(shares + ([] if self.max_pixels is None else [self.max_pixels]), default=0)

    @property
    def passes_any_copy(self) -> bool:
        """Whether equal images always pass. They can fail if a metric is undefined or a mask is empty."""
        return not self.metrics and self.mask is None and not self.ignore and not self.meaning.chosen()


def _boxes(given: object) -> list[Box]:
    if isinstance(given, str) or not isinstance(given, Sequence):
        return [_box(given)]
    is_one_box = given and isinstance(given[0], slice | numbers.Integral)
    return [_box(given)] if is_one_box else [_box(each) for each in given]


def _box(given: object) -> Box:
    if isinstance(given, str) and (match := _BOX.fullmatch("".join(given.split()))):
        top, bottom, left, right = (int(end) if end else None for end in match.groups())
        return slice(top, bottom), slice(left, right)
    if isinstance(given, list | tuple):
        if len(given) == 2 and all(isinstance(part, slice) and part.step in (None, 1) for part in given):
            return given[0], given[1]
        if len(given) == 4 and all(isinstance(end, numbers.Integral) for end in given):
            return slice(given[0], given[2]), slice(given[1], given[3])
    raise InputError(
        f"{given!r} is not a box to ignore. Give its rows and columns, without a step, as in '10:20,30:40'."
    )
