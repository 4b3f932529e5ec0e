"""Find a metric by its key: among ours, or those that other packages add."""

import functools
import importlib
import pkgutil
from collections.abc import Iterable
from typing import Any

from imgmetrics import metrics
from imgmetrics._core.errors import InputError
from imgmetrics._core.metric import AnyMetric, Metric
from imgmetrics._scoring.scores import key_of, unknown_metric

ENTRY_POINTS = "imgmetrics.metrics"
_USUAL_FILES = "errors", "normalized", "peak_signal", "fit", "descriptive"


@functools.cache
def _declared_in(*modules: str) -> dict[str, type[AnyMetric]]:
    """Return the metrics in some modules, by key. A class without its own label is only a base class."""
    found = (each for module in modules for each in vars(importlib.import_module(module)).values())
    kinds = (
        each for each in found if isinstance(each, type) and issubclass(each, Metric) and each is not Metric
    )
    return {kind.key: kind for kind in kinds if kind.label != kind.key}


def _in_files(names: Iterable[str]) -> dict[str, type[AnyMetric]]:
    return _declared_in(*(f"{metrics.__name__}.{name}" for name in names))


@functools.cache
def for_images() -> dict[str, type[AnyMetric]]:
    """Return the built-in metrics that need no geometry, from every file in `imgmetrics.metrics`."""
    return _in_files(
        [
            *_USUAL_FILES,
            "structural",
            "multiscale",
            *(file.name for file in pkgutil.iter_modules(metrics.__path__)),
        ]
    )


def built_in() -> dict[str, type[AnyMetric]]:
    return for_images() | _declared_in("imgmetrics.dose.metrics")


@functools.cache
def built_in_kind(key: str) -> type[AnyMetric] | None:
    """Find a built-in metric. The usual files are tried first, as importing all slows a short command."""
    return _in_files(_USUAL_FILES).get(key) or for_images().get(key) or built_in().get(key)


def find(name: str) -> Any:
    """Return what a key or "module:name" stands for: a `Metric`, its class, or a function."""
    if ":" in name:
        return _imported(name.strip())
    if kind := built_in_kind(key_of(name)):
        return kind
    from importlib.metadata import entry_points  # slow to import

    added = {key_of(point.name): point for point in entry_points(group=ENTRY_POINTS)}
    if key_of(name) not in added:
        raise InputError(unknown_metric(name, [*built_in(), *added]))
    return _imported(added[key_of(name)].value)


def _imported(name: str) -> Any:
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, SyntaxError, ValueError) as error:
        raise InputError(
            f"The metric {name!r} cannot be imported: {error}. Write it as module:function."
        ) from error
