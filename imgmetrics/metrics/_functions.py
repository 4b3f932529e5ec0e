"""Make a metric of a plain function."""

from __future__ import annotations

import contextlib
import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any, get_args, overload

import numpy as np

from imgmetrics._core.block import Block
from imgmetrics._core.errors import InputError
from imgmetrics._core.metric import Colour, Direction, Light, Metric, Reads, Unit
from imgmetrics._core.text import choices

Function = Callable[..., Any]
_COLUMNS = "model", "image", "group", "label", "data_range", "conventions"


class FunctionMetric(Metric[tuple[Any]]):
    """A plain function as a `Metric`. Calling it still calls the function."""

    reads, pools, undefined_when = "image", False, "its function gave NaN"

    def __init__(self, function: Function, key: str | None = None) -> None:
        named = function.func if isinstance(function, functools.partial) else function
        self.function = function
        self.key = self.label = key or getattr(named, "__name__", type(named).__name__)
        self.formula = (inspect.getdoc(named) or "").partition("\n")[0].rstrip(".")
        self._mask: inspect.Parameter | None = None
        with contextlib.suppress(ValueError):  # a compiled function may not have a signature
            self._mask = inspect.signature(function).parameters.get("mask")

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.function(*arguments, **keywords)

    def update(self, block: Block) -> tuple[Any]:
        mask = block.mask
        if mask is not None and self._mask is None:
            raise InputError(
                f"Some samples do not count, because of a mask, a label or missing data, but {self.key} "
                f"would see them all. Give it a parameter for them, "
                f"as in {self.key}(reference, prediction, mask=None)."
            )
        if mask is None and self._mask and self._mask.default is inspect.Parameter.empty:
            mask = np.ones(block.reference.shape, bool)
        return (self.function(block.reference, block.prediction, **{} if mask is None else {"mask": mask}),)

    def compute(self, state: tuple[Any]) -> Any:
        return state[0]

    def __getstate__(self) -> dict[str, Any]:
        # Pickle finds a function by its name, which a decorator has given to this metric.
        module, name = (getattr(self.function, each, "") for each in ("__module__", "__qualname__"))
        if getattr(getattr(sys.modules.get(module), name, None), "function", None) is self.function:
            self.function.__qualname__ = f"{name}.function"
        return vars(self)

    def __repr__(self) -> str:
        return f"metric({self.key})"


@overload
def metric(
    function: Function,
    /,
    *,
    better: Direction | None = None,
    label: str | None = None,
    key: str | None = None,
    unit: Unit = "none",
) -> FunctionMetric: ...
@overload
def metric(
    *, better: Direction | None = None, label: str | None = None, key: str | None = None, unit: Unit = "none"
) -> Callable[[Function], FunctionMetric]: ...
def metric(
    function: Function | None = None,
    /,
    *,
    better: Direction | None = None,
    label: str | None = None,
    key: str | None = None,
    unit: Unit = "none",
) -> FunctionMetric | Callable[[Function], FunctionMetric]:
    """Give a plain function a direction and a name, so that it can rank models. It is also a decorator.

    Parameters
    ----------
    function : callable
        It gets the reference and the prediction in float64, with any channels last, and returns a number.
        Where a mask, a label or missing data applies, it must also take `mask`, which has their shape.
    better : {"higher", "lower", "nearer zero"}, optional
        Without one, the metric is shown and can be limited, but ranks nothing.
    label, key : str, optional
        Its name in tables, and in results and limits. By default both are the function's name.
    unit : {"none", "data", "data squared", "dB", "percent", "radians", "length"}, default "none"

    Examples
    --------
    >>> import imgmetrics as im
    >>> @metric(better="lower", label="Median error")
    ... def median_error(reference, prediction):
    ...     return np.median(abs(prediction - reference))
    >>> im.compare([1, 2, 3, 6], [2, 2, 1, 4], metrics=[median_error])["median_error"]
    1.5
    """
    if function is None:
        return functools.partial(metric, better=better, label=label, key=key, unit=unit)
    made = FunctionMetric(function.function if isinstance(function, FunctionMetric) else function, key)
    made.better, made.label, made.unit = better, label or made.key, unit
    check_declarations(made)
    return made


def check_declarations(given: Metric[Any]) -> None:
    for name, allowed in (
        ("better", Direction),
        ("unit", Unit),
        ("reads", Reads),
        ("colour", Colour),
        ("light", Light),
    ):
        value = getattr(given, name)
        if value not in get_args(allowed) and (name, value) not in (("better", None), ("light", None)):
            raise InputError(
                f"The metric {given.key} has {name}={value!r}. It must be one of "
                f"{choices(get_args(allowed))}."
            )
    if given.key in _COLUMNS:
        raise InputError(
            f"A metric cannot be called {given.key!r}, which is a column of the tables. Pass it as "
            "metric(function, key=...)."
        )
    if given.ignores_scale and given.needs_range:
        raise InputError(f"The metric {given.key} needs a data range, and so cannot have ignores_scale=True.")
    if given.needs_geometry and given.reads != "image":
        raise InputError(f'The metric {given.key} needs geometry, and so must have reads="image".')
