"""What `compare_dose` and the dose metrics share: structures, wording, and pairs by position."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from imgmetrics._core.errors import InputError
from imgmetrics._core.image import Image
from imgmetrics._core.options import ResolvedOptions
from imgmetrics._core.text import counted, number
from imgmetrics._inputs.axes import apply_axis_options
from imgmetrics._inputs.masks import orient_mask
from imgmetrics._inputs.matching import images_of
from imgmetrics._inputs.opening import Inputs
from imgmetrics._inputs.pair import Pair
from imgmetrics._inputs.survey import Survey
from imgmetrics._scoring.limits import Limit
from imgmetrics.dose.doses import Doses
from imgmetrics.dose.gamma.index import Gamma
from imgmetrics.dose.readers import openkbp
from imgmetrics.dose.geometry.structures import structures_of


def structures_for(structures: Any, reference: Any) -> Any:
    """Return the structures given, or those in an OpenKBP patient folder."""
    is_patient = isinstance(reference, str | os.PathLike) and openkbp.is_patient(Path(reference))
    return (
        reference
        if structures is None and is_patient and openkbp.structure_files(Path(reference))
        else structures
    )


def gamma_words(gamma: Gamma) -> str:
    """Word the criteria, without any figure that differs between patients."""
    how = gamma.conventions
    norm = (
        number(how["normalization_dose"])
        if how["normalization_rule"] == "given"
        else how["normalization_rule"]
    )
    search = (
        "true minimum over the interpolated prediction"
        if how["search"] == "exact"
        else "the prediction's voxel centres only"
    )
    cap = f", capped at {number(how['max_gamma'])}" if how["max_gamma"] else ", no cap"
    return f"{gamma.label}, {number(how['cutoff_percent'])}% cut-off, normalised to {norm}, {search}{cap}"


def _each_of_stack(inputs: Inputs, options: ResolvedOptions) -> Iterator[Doses]:
    if not options.names_batch:
        yield Doses.of(inputs, options)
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
    others = options.replace(axes=None, batch_axis=None)
    for index, (reference, prediction) in enumerate(
        zip(images_of(references), images_of(predictions), strict=True)
    ):
        own = {name: each[index] for name, each in labels.items()}
        yield Doses.of(Inputs(reference, prediction, masks[index], own), others)


class DosePairs:
    """As `Pairs`, by position: one patient's pair on the reference's grid, or each of a stack."""

    survey = Survey()

    def __init__(
        self, inputs: Inputs, options: ResolvedOptions, limits: Sequence[Limit], structures: Any = None
    ) -> None:
        self._inputs, self._options, self._limits = inputs, options, limits
        self._structures = {} if structures is None else structures_of(structures)
        self.reference = apply_axis_options(inputs[:2], options)[0]
        self.batch_axis = self.reference.axis("N")

    def batches(self, survey: Survey) -> Iterator[Pair]:
        for doses in _each_of_stack(self._inputs, self._options):
            doses.structures, doses.limits = self._structures, self._limits
            yield doses.pair
