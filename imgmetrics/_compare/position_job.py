"""What `compare` and `evaluate` ask of the job that compares by position, and its registration."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from imgmetrics._core.errors import InputError
from imgmetrics._core.finding import Finding
from imgmetrics._core.image import Image
from imgmetrics._core.metric import AnyMetric
from imgmetrics._core.options import ResolvedOptions
from imgmetrics._inputs.opening import Inputs
from imgmetrics._inputs.pair import Pair
from imgmetrics._inputs.survey import Survey
from imgmetrics._scoring.limits import Limit
from imgmetrics._scoring.requirements import Evidence
from imgmetrics._scoring.scores import Row


class PairSource(Protocol):
    reference: Image
    survey: Survey
    batch_axis: int | None

    def batches(self, survey: Survey) -> Iterable[Pair]: ...


class PairMaker(Protocol):
    """Pairs inputs by position. `reference` is as the caller gave it."""

    def __call__(
        self,
        inputs: Inputs,
        options: ResolvedOptions,
        metrics: Sequence[AnyMetric],
        limits: Sequence[Limit],
        reference: object,
    ) -> PairSource: ...


class Keywords(NamedTuple):
    """The names of the options of a comparison by position."""

    shared: frozenset[str] = frozenset()
    """The shared options that it honours."""
    own: frozenset[str] = frozenset()
    of_metrics: frozenset[str] = frozenset()
    """Those of its own that apply only if a chosen metric takes them."""
    of_data_sets: frozenset[str] = frozenset()
    """Those of its own that `evaluate` takes and `compare` does not."""


class PositionJob(Protocol):
    """Makes and judges the pairs for metrics that need geometry."""

    keywords: Keywords
    default_keys: tuple[str, ...]
    """The metrics of a call that names none, and has one of the job's own options."""

    def pair_maker(self, options: ResolvedOptions) -> PairMaker:
        """Check the job's own options, before any image is read."""

    def one_image(self, given: object, role: str, options: ResolvedOptions) -> object:
        """Join an input that is given in parts, and return any other as it is."""

    def findings(self, pair: Pair) -> list[Finding]:
        """Return the findings that hold whatever the metrics are."""

    def doubt_of_errors(self, pair: Pair) -> str:
        """Say why errors on the reference's grid rest on partial evidence, or return an empty string."""

    def doubts(self, pair: Pair, metrics: Sequence[AnyMetric]) -> Mapping[str, Evidence]:
        """Return the evidence for each of the job's own metrics that is in doubt, by key."""

    def with_verdicts(self, row: Row, pair: Pair, options: ResolvedOptions) -> Row:
        """Add to a row what the job's own options ask for."""

    def is_folder_of_parts(self, folder: Path) -> bool:
        """Tell whether `one_image` would join a subfolder of a data set."""


@functools.cache
def position_job() -> PositionJob | None:
    """Return the registered job, which is imported on first use. To remove doses, return None here."""
    from imgmetrics.dose.job import DoseJob

    return DoseJob()


def required_job() -> PositionJob:
    if job := position_job():
        return job
    raise InputError("Nothing in this installation compares images by position.")
