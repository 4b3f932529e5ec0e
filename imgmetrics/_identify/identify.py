"""Find the formula behind a reported number."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Mapping
from typing import Any, Unpack

from imgmetrics._compare.config import Chooser, Metrics
from imgmetrics._core.errors import InputError, ScaleNeededError
from imgmetrics._core.finding import Finding
from imgmetrics._core.metric import AnyMetric
from imgmetrics._core.options import ImageLike, ResolvedOptions, ScaleName
from imgmetrics._core.text import number
from imgmetrics._identify.formulas.search import (
    FAMILIES,
    Match,
    explanation_of,
    findings_of,
    put_in_order,
    reported_number,
    search,
)
from imgmetrics._identify.formulas.variants import variant_candidates
from imgmetrics._inputs.conventions import conventions_of, counts_of, input_record
from imgmetrics._inputs.counting import with_moments
from imgmetrics._inputs.keywords import with_shared_parameters
from imgmetrics._inputs.opening import Inputs, open_inputs
from imgmetrics._inputs.options import (
    SCORING,
    MetricOptions,
    Options,
    resolve_options,
)
from imgmetrics._inputs.pair import Pair
from imgmetrics._inputs.prepare import Pairs
from imgmetrics._report import strict_json
from imgmetrics._report.section import ReprMixin, Section, findings_section
from imgmetrics._scoring.scores import key_of
from imgmetrics.metrics._keys import for_images

_SCALES: tuple[ScaleName, ...] = "stored", "unit"


class Matches(ReprMixin, list[Match]):
    """A list of matches, best first, with the verdict.

    Attributes
    ----------
    verdict : str
        What the number is, in a sentence.
    findings : list of Finding
        The verdict, whose severity is "error" if a claim is false, and any doubt about it.
    conventions : dict
        How the pair was read.
    """

    def __init__(
        self, matches: Iterable[Match], findings: list[Finding], conventions: dict[str, Any]
    ) -> None:
        super().__init__(matches)
        self.verdict, self.findings, self.conventions = findings[0].message, findings, conventions

    def to_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        return strict_json.document(matches=self, conventions=self.conventions, findings=self.findings)

    def sections(self) -> list[Section]:
        rows = [(match.metric, number(match.value), match.explanation) for match in self]
        sections = [
            Section("Verdict", [(self.verdict,)]),
            Section("Matches, simplest first", rows, numeric=(1,)),
            findings_section(self.findings[1:]),
        ]
        return [section for section in sections if section.rows]


def _pairs_of(inputs: Inputs, options: ResolvedOptions) -> tuple[list[Pair], dict[str, list[Pair]]]:
    """Return the pairs, and the pairs on other scales that should be searched too.

    If the images have no known common scale, the first are the stored values and the second the unit scale.
    """
    try:
        return list(map(with_moments, Pairs(inputs, options, needs_range=True))), {}
    except ScaleNeededError:
        stored, unit = (
            list(map(with_moments, Pairs(inputs, options.replace(scale=scale), needs_range=True)))
            for scale in _SCALES
        )
        return stored, {"with integers over their full scale": unit}


class IdentifyOptions(Options, MetricOptions, total=False):
    pass


def _add_networks(chooser: Chooser) -> list[Finding]:
    """Add each LPIPS network whose weights are available, and return a warning for each other one."""
    refusals = {}
    for key in FAMILIES["lpips"]:
        try:
            chooser.add(key)
        except InputError as error:
            refusals[key] = error
    if len(refusals) == len(FAMILIES["lpips"]):
        raise next(iter(refusals.values()))
    return [
        Finding("not-searched", "warning", f"{key} was not tried. " + error.message)
        for key, error in refusals.items()
    ]


def _searched(
    metrics: Metrics, claimed: str | None, given: Mapping[str, Any]
) -> tuple[dict[str, AnyMetric], list[str], str | None, list[Finding]]:
    """Return the metrics to search, those that the caller named, the claimed key, and what is left out."""
    chooser, key, left_out = Chooser(given), None, []
    if metrics is not None:
        chooser.add_all(metrics)
    if claimed is not None:
        key = key_of(claimed) if key_of(claimed) in FAMILIES else chooser.named(claimed).key
    if key and key.startswith("lpips"):
        left_out = _add_networks(chooser)
    named = list(chooser.chosen)
    if by_position := [metric.key for metric in chooser.chosen.values() if metric.needs_geometry]:
        raise InputError(
            f"identify cannot search {by_position[0]}, which needs doses in space. Use compare_dose."
        )
    ours = Chooser(given).add_all(
        kind
        for kind in for_images().values()
        if kind.is_identifiable
        and kind.better
        and ("predictors" not in kind.options or "predictors" in given)
    )
    return {metric.key: metric for metric in ours} | chooser.chosen, named, key, left_out


@with_shared_parameters
def identify(
    reference: ImageLike,
    prediction: ImageLike,
    value: float | str,
    *,
    claimed: str | None = None,
    metrics: Metrics = None,
    predictors: int | None = None,
    **options: Unpack[IdentifyOptions],
) -> Matches:
    """Find the formulas that reproduce a reported number to the digits given.

    Parameters
    ----------
    value : float or str
        As it was reported: 0.0574, "9e-06", "5.74%" or "0,0574". Text keeps its trailing zeros.
    claimed : str, optional
        The metric that the number was said to be. "nrmse" stands for any normalisation, and "lpips" for
        either network.
    metrics : list of keys, functions or Metric instances, optional
        Others to try, beside those of ours that are always searched.
    predictors : int, optional
        Also try `adjusted_r2`.

    Returns
    -------
    list of Match
        The simplest explanation first; empty if nothing fits. The list also has a `verdict`.

    Examples
    --------
    >>> identify([1, 2, 3, 6], [2, 2, 1, 4], "0.4243", claimed="rmse").verdict
    'Mix-up: 0.4243 is the NRMSE (euclidean); the RMSE is 1.5.'
    """
    given = dict(options)
    reported, checked = reported_number(value), resolve_options(given, SCORING)
    searched, named, key, left_out = _searched(
        metrics, claimed, given if predictors is None else given | {"predictors": predictors}
    )
    inputs = open_inputs(reference, prediction, checked).in_memory("identify", checked)
    pairs, other_scales = _pairs_of(inputs, checked)
    variants = functools.partial(variant_candidates, inputs, pairs[0], reported, searched, named)
    found = search(pairs, searched, reported, named, variants, other_scales)
    put_in_order(found.fitting, key)
    conventions = (
        conventions_of(pairs[0])
        | counts_of(math.prod(pairs[0].shape), pairs[0].moments)
        | {
            "reference": input_record(inputs.reference),
            "prediction": input_record(inputs.prediction),
            "reported": reported.text,
            "significant_digits": reported.digits,
            "claimed": key,
            "formulas_tried": found.tried,
        }
    )
    matches = (
        Match(candidate.key, candidate.value, explanation_of(candidate, predictors or 0))
        for candidate in found.fitting
    )
    return Matches(matches, findings_of(found, reported, key) + left_out, conventions)
