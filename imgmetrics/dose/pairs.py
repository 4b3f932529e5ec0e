"""Pair doses by position for `compare`, `evaluate` and the regression tests."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from imgmetrics._core.errors import InputError
from imgmetrics._core.image import Image
from imgmetrics._core.metric import AnyMetric
from imgmetrics._core.options import ResolvedOptions
from imgmetrics._core.text import counted
from imgmetrics._inputs.axes import apply_axis_options
from imgmetrics._inputs.masks import orient_mask
from imgmetrics._inputs.matching import images_of
from imgmetrics._inputs.opening import Inputs
from imgmetrics._inputs.pair import Pair
from imgmetrics._inputs.survey import Survey
from imgmetrics._scoring.limits import Limit
from imgmetrics._scoring.scores import Row
from imgmetrics.dose.doses import Doses, doses_in, open_doses
from imgmetrics.dose.geometry.structures import structures_of
from imgmetrics.dose.options import DVH
from imgmetrics.dose.readers import openkbp
from imgmetrics.dose.settings import DoseSettings
from imgmetrics.dose.verdicts.gates import judged_shift
from imgmetrics.dose.verdicts.review import review_of


def structures_for(structures: object, reference: object) -> object:
    """Return the structures given, or those in an OpenKBP patient folder."""
    if structures is None and isinstance(reference, str | os.PathLike):
        folder = Path(reference)
        if openkbp.is_patient(folder) and openkbp.structure_files(folder):
            return reference
    return structures


def reviews_structures(options: ResolvedOptions) -> bool:
    """Tell whether a call asks for the DVHs of its structures."""
    return not options.others.keys().isdisjoint(DVH | {"structures"})


def _each_of_stack(inputs: Inputs, options: ResolvedOptions, settings: DoseSettings) -> Iterator[Doses]:
    if not options.names_batch:
        yield open_doses(inputs, options, settings)
        return
    references, predictions = apply_axis_options([inputs.reference, inputs.prediction], options)
    counts = [side.shape[side.axes.index("N")] for side in (references, predictions)]
    if counts[0] != counts[1]:
        raise InputError(
            f"There are {counted(counts[0], 'reference')} but {counted(counts[1], 'prediction')}. Pass one "
            "prediction for each reference."
        )

    def for_each(mask: Image | None) -> list[Any]:
        mask = mask and orient_mask(mask, references, options.axes)
        is_stacked = mask and "N" in mask.axes and mask.shape[mask.axes.index("N")] == counts[0]
        return list(images_of(mask)) if mask and is_stacked else [mask] * counts[0]

    masks, labels = for_each(inputs.mask), {name: for_each(each) for name, each in inputs.labels.items()}
    unstacked = options.replace(axes=None, batch_axis=None)
    for index, (reference, prediction) in enumerate(
        zip(images_of(references), images_of(predictions), strict=True)
    ):
        own = {name: each[index] for name, each in labels.items()}
        yield open_doses(Inputs(reference, prediction, masks[index], own), unstacked, settings)


class DosePairs:
    """The pair of one patient, or of each patient in a stack, on the reference's grid."""

    survey = Survey()

    def __init__(
        self,
        settings: DoseSettings,
        inputs: Inputs,
        options: ResolvedOptions,
        metrics: Sequence[AnyMetric],
        limits: Sequence[Limit],
        reference: object,
    ) -> None:
        """`reference` is as the caller gave it, since a patient's folder may hold the structures too."""
        self._settings, self._inputs, self._options, self._limits = settings, inputs, options, limits
        structures = None
        if reviews_structures(options) or any("structures" in metric.options for metric in metrics):
            structures = structures_for(options.others.get("structures"), reference)
        self._structures = {} if structures is None else structures_of(structures)
        self.reference = apply_axis_options(inputs[:2], options)[0]
        self.batch_axis = self.reference.axis("N")

    def batches(self, survey: Survey) -> Iterator[Pair]:
        for doses in _each_of_stack(self._inputs, self._options, self._settings):
            doses.structures, doses.limits = self._structures, self._limits
            yield doses.pair


def with_verdicts(row: Row, pair: Pair, options: ResolvedOptions) -> Row:
    """Add the DVHs of a pair of doses, and the findings of its goals and of its shift."""
    doses = doses_in(pair)
    findings = [*row.findings, *(finding for _, found in judged_shift(doses) for finding in found)]
    if not reviews_structures(options):
        return row._replace(findings=findings)
    review = review_of(doses, may_lack=True)
    return row._replace(dvh=review.values, findings=[*findings, *review.findings])
