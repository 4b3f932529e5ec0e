"""Resolve what a call asks for, once: its metrics, limits and options."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeAlias

from imgmetrics._compare.position_job import Keywords, PairMaker, position_job, required_job
from imgmetrics._compare.position_job import PairSource as PairSource
from imgmetrics._core.advice import option
from imgmetrics._core.errors import InputError
from imgmetrics._core.metric import AnyMetric, Metric, MetricInfo, is_built_in
from imgmetrics._core.options import DEFAULTS, ResolvedOptions
from imgmetrics._inputs.opening import Inputs
from imgmetrics._inputs.options import (
    SCORING,
    SHARED,
    ScoringOptions,
    resolve_options,
)
from imgmetrics._inputs.prepare import Pairs
from imgmetrics._scoring.limits import Limit, limits_of
from imgmetrics._scoring.scores import key_of
from imgmetrics.metrics._functions import FunctionMetric, check_declarations
from imgmetrics.metrics._keys import built_in, find

MetricLike: TypeAlias = str | AnyMetric | Callable[..., Any]
Metrics: TypeAlias = MetricLike | Iterable[MetricLike] | None
"""Keys, with or without commas between them; plain functions; and `Metric` instances."""

PIXEL_KEYS = (
    "mse",
    "rmse",
    "nrmse_euclidean",
    "nrmse_min_max",
    "nrmse_mean",
    "nmse",
    "mae",
    "max_error",
    "bias",
    "psnr",
    "r2",
    "adjusted_r2",
    "ssim",
    "rmse_mae_ratio",
    "reference_mean",
    "reference_std",
    "reference_range",
)
_FOR_IMAGES = SCORING | {"predictors"}
_ALWAYS_ALLOWED = _FOR_IMAGES | {"structures"}

if TYPE_CHECKING:  # only editors and type checkers need the keywords of the registered job
    from imgmetrics.dose.options import DvhOptions, GammaOptions, PlacementOptions

    class CallOptions(ScoringOptions, PlacementOptions, GammaOptions, total=False):
        """What `compare`, `evaluate` and `Accumulator` take beside the keywords that they spell out."""

    class DataSetOptions(CallOptions, DvhOptions, total=False):
        pass
else:
    CallOptions = DataSetOptions = ScoringOptions


@dataclass(frozen=True)
class ScoringConfig:
    """What to compute for each image."""

    metrics: Sequence[AnyMetric]
    options: ResolvedOptions
    is_chosen: bool = True
    """False for the default metrics, of which those that do not apply are left out."""
    limits: Sequence[Limit] = ()
    pair_maker: PairMaker | None = None
    """For metrics that need geometry. It holds their options, so that a data set checks those once."""

    @functools.cached_property
    def needs_range(self) -> bool:
        return any(metric.needs_range for metric in self.metrics)

    @functools.cached_property
    def needs_geometry(self) -> bool:
        return any(metric.needs_geometry for metric in self.metrics)

    @functools.cached_property
    def infos(self) -> dict[str, MetricInfo]:
        return {metric.key: metric.info for metric in self.metrics}

    @property
    def insists_on_range(self) -> bool:
        """Whether a metric that needs a range was asked for by name."""
        return self.needs_range if self.is_chosen else any(limit.metric.needs_range for limit in self.limits)

    def with_options(self, **changes: Any) -> ScoringConfig:
        return replace(self, options=self.options.replace(**changes))

    def as_gate(self) -> ScoringConfig:
        return self.with_options(is_gate=True)

    def one_image(self, given: Any, role: str) -> Any:
        """Return an input as one image. By position, a folder or a list may be the parts of one."""
        return required_job().one_image(given, role, self.options) if self.needs_geometry else given

    def pairs(self, inputs: Inputs, reference: object = None, *, needs_range: bool = False) -> PairSource:
        """Pair by index or, if a metric needs geometry, by position. `reference` is as it was given."""
        if not self.needs_geometry:
            return Pairs(inputs, self.options, needs_range=needs_range or self.needs_range)
        return (self.pair_maker or required_job().pair_maker(self.options))(
            inputs, self.options, self.metrics, self.limits, reference
        )


def config_of(
    metrics: Metrics, limits: str | Iterable[str] | None, given: Mapping[str, Any], *, with_ssim: bool = False
) -> ScoringConfig:
    """Choose a call's metrics, and check its limits and options.

    The default is the pixel metrics, with SSIM under a preset. An option that belongs to the comparison by
    position chooses that job's metrics instead.
    """
    if metrics is None and not limits and not given:
        return _usual_config(with_ssim)
    asked = {name for name, value in given.items() if value is not None and value is not False}
    is_by_position = not asked.isdisjoint(position_keywords(asked).own)
    is_chosen = metrics is not None or is_by_position
    if not (is_chosen or limits) and asked <= SHARED - {"preset"}:
        return replace(_usual_config(with_ssim), options=resolve_options(given, _allowed(given)))
    if metrics is None:
        metrics = (
            required_job().default_keys
            if is_by_position
            else _usual_keys(with_ssim or "preset" in asked, "predictors" in asked)
        )
    chooser = Chooser(given)
    chooser.add_all(metrics)
    bounds = limits_of(limits, chooser.named)
    chosen, options = list(chooser.chosen.values()), chooser.options()
    if not is_chosen and bounds:
        chosen.sort(key=lambda metric: metric.better is None)
    _check_are_used(asked, chosen, chooser.used)
    if all(metric.ignores_scale for metric in chosen):
        options = options.replace(metrics_ignore_scale=True)
    maker = required_job().pair_maker(options) if any(each.needs_geometry for each in chosen) else None
    config = ScoringConfig(chosen, options, is_chosen, bounds, maker)
    return config.as_gate() if bounds else config


def position_keywords(names: Iterable[str]) -> Keywords:
    """Return the keywords of the comparison by position. Its job is loaded only if a name may be one."""
    job = None if _FOR_IMAGES.issuperset(names) else position_job()
    return job.keywords if job else Keywords()


def _allowed(names: Iterable[str]) -> frozenset[str]:
    """Return the keywords that a call may have. `evaluate` always hands on `structures`, if only as None."""
    if _ALWAYS_ALLOWED.issuperset(names):
        return _ALWAYS_ALLOWED
    return _ALWAYS_ALLOWED | position_keywords(names).own


def _usual_keys(with_ssim: bool, has_predictors: bool) -> list[str]:
    return [key for key in PIXEL_KEYS if {"ssim": with_ssim, "adjusted_r2": has_predictors}.get(key, True)]


@functools.cache
def _usual_config(with_ssim: bool) -> ScoringConfig:
    return ScoringConfig(
        Chooser({}).add_all(_usual_keys(with_ssim, has_predictors=False)), DEFAULTS, is_chosen=False
    )


class Chooser:
    """Collects metrics. Those that are named by their key take their options from the call."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        self._given = given
        self._options = resolve_options(given, frozenset(given))
        self.chosen: dict[str, AnyMetric] = {}
        self.used: set[str] = set()
        """The options that a chosen metric takes from the call."""
        self._sources: dict[str, Any] = {}

    def options(self) -> ResolvedOptions:
        """Return the call's options, and refuse any that neither the call nor a chosen metric takes."""
        if self._given.keys() - (allowed := _allowed(self._given)):
            return resolve_options(self._given, allowed | self.used)
        return self._options

    def add_all(self, metrics: Metrics) -> list[AnyMetric]:
        if isinstance(metrics, str):
            metrics = [name for name in metrics.split(",") if name.strip()]
        for each in metrics if isinstance(metrics, Iterable) else [metrics]:
            self.add(each)
        if not self.chosen:
            raise InputError(f"No metric was named. Choose from: {', '.join(built_in())}.")
        return list(self.chosen.values())

    def named(self, name: str) -> AnyMetric:
        """Return the metric that a limit or a claim names, which may be one of the caller's own."""
        alike = (metric for key, metric in self.chosen.items() if key_of(key) == key_of(name))
        return self.chosen.get(name) or next(alike, None) or self.add(name)

    def add(self, given: Any) -> AnyMetric:
        if getattr(given, "__module__", "").startswith("imgmetrics.metrics.") and not isinstance(
            given, Metric | type
        ):
            given = given.__name__  # as in metrics=[im.psnr]
        if isinstance(given, functools.partial) and str(given.func.__module__).startswith(
            "imgmetrics.metrics."
        ):
            raise InputError(
                f"A partial of {given.func.__name__} would not get this call's options. Name its key and "
                "pass its options here, or pass an instance such as imgmetrics.metrics.SSIM(window=...)."
            )
        source = find(given) if isinstance(given, str) else given
        metric = self._made(source)
        if isinstance(given, str) and ":" not in given and metric.key != key_of(given):
            metric = copy.copy(metric)  # a package's metric has the key of its entry point
            metric.key, metric.label = (
                key_of(given),
                key_of(given) if metric.label == metric.key else metric.label,
            )
        if self._sources.setdefault(metric.key, source) is not source:
            raise InputError(
                f"Two metrics are called {metric.key!r}. Give one another name, as in metric(function, "
                "key=...)."
            )
        for each in getattr(metric, "for_each_criterion", lambda: [metric])():
            self.chosen.setdefault(each.key, each)
        return self.chosen[metric.key]

    def _made(self, source: Any) -> AnyMetric:
        if isinstance(source, type) and issubclass(source, Metric):
            self.used.update(source.options)
            options = self._options.chosen() if source.options else {}
            metric: AnyMetric = source(**{name: options[name] for name in source.options if name in options})
            if is_built_in(source):
                return metric
        elif isinstance(source, Metric):
            metric = source
        elif callable(source):
            metric = FunctionMetric(source)
        else:
            raise InputError(
                option("metrics") + f" takes keys, functions and Metric instances, but not {source!r:.60}."
            )
        check_declarations(metric)
        return metric


def _check_are_used(asked: set[str], metrics: Sequence[AnyMetric], used: set[str]) -> None:
    """Refuse an option that would be ignored."""
    is_by_position = any(metric.needs_geometry for metric in metrics)
    keywords = required_job().keywords if is_by_position else position_keywords(asked)
    for_pairs = keywords.own - keywords.of_metrics
    idle = asked - used - (keywords.shared | for_pairs if is_by_position else SHARED)
    if not idle:
        return
    name = min(idle)
    if name in SHARED or name in for_pairs:
        applies = (
            "does not apply to doses"
            if is_by_position
            else "applies to doses only, with a metric such as gamma_pass_rate"
        )
        raise InputError("The option " + option(name) + f" {applies}. Leave it out.")
    owners = " or ".join(key for key, kind in built_in().items() if name in kind.options)
    raise InputError(
        option(name)
        + f" is an option of {owners}, and would be ignored here. Add that key to "
        + option("metrics")
        + ", or leave the option out."
    )
