"""Scores by key, and the record of one image."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from imgmetrics._core.errors import MissingMetricError
from imgmetrics._core.finding import Finding
from imgmetrics._engine.moments.sums import Moments
from imgmetrics._inputs.labels import Label
from imgmetrics._scoring.requirements import Evidence

Values = dict[str, float]
_NOTHING: Mapping[Any, Any] = {}


class Scores(dict[str, float]):
    """Values by key. Looking up a metric that is not here says why."""

    left_out: Mapping[str, str] = _NOTHING
    """For each metric that was left out for want of a data range, the advice."""

    def __missing__(self, key: str) -> float:
        raise MissingMetricError(self.left_out.get(key) or unknown_metric(key, self))


def scores_like(model: Values, values: Iterable[tuple[str, float]]) -> Scores:
    """Collect values that were derived from `model`, and so lack the same metrics."""
    scores = Scores(values)
    if isinstance(model, Scores) and model.left_out:
        scores.left_out = model.left_out
    return scores


def scores_by_group(values: Mapping[str, Sequence[float]], model: Values) -> list[Scores]:
    return [scores_like(model, zip(values, row, strict=True)) for row in zip(*values.values(), strict=True)]


class Place(NamedTuple):
    """Where an image stands in a study. An empty name is the row's own."""

    image: str = ""
    """The name of the reference."""
    picture: str = ""
    """The same, with the factors that give it several predictions, other than the repeat."""
    subject: str = ""
    repeat: str = ""
    factors: Mapping[str, str] = _NOTHING
    draw: str = ""
    """What tells several predictions within one repeat apart, as the samples of one trained model."""

    @property
    def name(self) -> str:
        return "/".join(filter(None, [self.repeat, self.draw, self.picture]))


class Row(NamedTuple):
    """One image, or one label in it. It is plain data, and holds no pixels."""

    values: Values
    moments: Moments
    states: Mapping[str, Any]
    """Other than those that follow from the moments. A data set keeps only those of metrics that pool."""
    conventions: Mapping[str, Any]
    """Images may share this."""
    findings: Sequence[Finding] = ()
    is_blank: bool = False
    """Whether each channel of the reference is constant."""
    per_label: Mapping[Label, Row] = _NOTHING
    dvh: Mapping[str, Mapping[str, tuple[float, float]]] = _NOTHING
    """By structure and by metric: the reference's value and the prediction's."""
    name: str = ""
    group: str | None = None
    window_shares: Mapping[str, float] = _NOTHING
    """In a data set: the share that gaps left of, say, "the windows of SSIM". A whole share is not listed."""
    doubts: Mapping[str, Evidence] = _NOTHING
    """For each metric that has a limit, and whose value rests on partial evidence."""
    place: Place = Place()

    @property
    def picture(self) -> str:
        """The name that this image has under every model and in every repeat."""
        return self.place.picture or self.name

    @property
    def subject(self) -> str:
        return self.place.subject or self.picture


def key_of(name: str) -> str:
    """Spell a name as a key: letter case, hyphens and spaces do not matter."""
    return "_".join(str(name).lower().replace("²", "2").replace("-", " ").split())


def unknown_metric(name: str, keys: Iterable[str]) -> str:
    if key_of(name) == "nrmse":
        keys = "nrmse_euclidean, nrmse_min_max, nrmse_mean"
        return f"{name!r} does not say which normalisation. Choose from: {keys}."
    if key_of(name) == "lpips":
        return f"{name!r} does not say which network. Choose from: lpips_vgg, lpips_alex."
    keys = list(keys)
    guess = "".join(f" Did you mean {key!r}?" for key in difflib.get_close_matches(key_of(name), keys, n=1))
    return f"There is no metric {name!r} here.{guess} Choose from: {', '.join(keys)}."
