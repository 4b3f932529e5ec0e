"""Plan the one pass over two arrays, for a call whose rules leave them as they are."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from imgmetrics._core.arrays import NUMERIC_KINDS
from imgmetrics._core.conversion import AS_STORED
from imgmetrics._core.errors import InputError
from imgmetrics._core.image import Image
from imgmetrics._core.options import ResolvedOptions
from imgmetrics._core.source import NeedsValuesError, Placeholder, Spec, spec_of
from imgmetrics._core.tensors import OnDevice
from imgmetrics._engine import backend
from imgmetrics._engine.convert import before_conversion
from imgmetrics._engine.devices import OneBlock, is_one_block, plan_one_block
from imgmetrics._engine.extent import Extent
from imgmetrics._engine.moments.in_place import InPlace, plan_in_place
from imgmetrics._engine.moments.plain import MOMENTS, OnePass
from imgmetrics._engine.moments.sums import Moments
from imgmetrics._inputs.kinds import kind_of
from imgmetrics._inputs.opening import Inputs
from imgmetrics._inputs.pair import Pair
from imgmetrics._inputs.prepare import Pairs
from imgmetrics._inputs.survey import Survey

_NAMES = "the reference", "the prediction", "the mask"


class Specs(NamedTuple):
    """All that a plan may know of the two sides."""

    reference: Spec
    prediction: Spec
    device: Hashable = None
    """None for NumPy arrays."""


class PassPlan(NamedTuple):
    """What the rules have decided for arrays of one shape, layout and type. It holds no sample."""

    pair: Pair
    """Its sources are placeholders."""
    survey: Survey
    kernel: InPlace | OneBlock
    is_batch: bool
    undecided_kind: str | None
    """The reference's kind of type, if its values must still decide the data range."""

    def sums(self, reference: Any, prediction: Any, mask: Any = None) -> Any:
        """Return the state, of arrays for a batch. It is None if a rule is needed, as for missing values."""
        threads = self.pair.options.threads
        if not self.is_batch:
            sums = self.kernel.whole(reference, prediction, mask, threads)
            return sums if sums and sums.samples and not sums.unmatched else None
        columns = self.kernel.by_group(reference, prediction, mask, threads)
        return columns.state if columns and (mask is None or columns.state.samples.all()) else None

    def extent(self, moments: Moments) -> Extent:
        """Return the lowest and the highest value of the reference."""
        if self.is_batch:
            return Extent(min(moments.minimum.tolist()), max(moments.maximum.tolist()))
        return Extent(moments.minimum, moments.maximum)

    def survey_with(self, moments: Moments) -> Survey:
        """Return the survey that `Pairs` would make of the arrays that have these moments."""
        return Survey({self.undecided_kind: self.extent(moments)}) if self.undecided_kind else self.survey


def plan_pass(
    statistic: OnePass[Any],
    specs: Specs,
    mask: Spec | None,
    options: ResolvedOptions,
    *,
    needs_range: bool,
) -> PassPlan | None:
    """Apply every rule to placeholders. There is a plan only if none of them reads or rearranges these."""
    x, y, device = specs
    arrays, undecided = [Placeholder(spec) for spec in (x, y, mask) if spec], None
    if not all(each.dtype.kind in NUMERIC_KINDS and each.ndim and each.size for each in arrays):
        return None
    prepared = _prepared(arrays, options, needs_range)
    if prepared is None and needs_range and options.data_range is None and mask is None:
        # The default range needs the reference's extent, which the moments give in the same pass.
        prepared, statistic, undecided = _prepared(arrays, options), MOMENTS, kind_of(arrays[0].dtype)
    if prepared is None:
        return None
    pair, survey = prepared
    stored, conversions = before_conversion(pair.sources)
    if [each for each in stored if each is not None] != arrays or (undecided and any(conversions[0].steps)):
        return None
    kernel: InPlace | OneBlock | None = None
    if device is None:
        kernel = plan_in_place(statistic, x, y, mask, conversions, pair.batch_axis)
    elif conversions == AS_STORED and mask is None:
        kernel = plan_one_block(statistic, x, y, pair.batch_axis)
    return kernel and PassPlan(pair, survey, kernel, pair.batch_axis is not None, undecided)


def _prepared(
    arrays: list[Placeholder], options: ResolvedOptions, needs_range: bool = False
) -> tuple[Pair, Survey] | None:
    """Return None if a rule reads values or refuses, which it will do again with the true arrays."""
    x, y, *mask = map(Image.bare, arrays, _NAMES)
    try:
        pairs = Pairs(Inputs(x, y, mask[0] if mask else None), options, needs_range=needs_range)
        pair, *others = pairs.batches(pairs.survey)
        if needs_range:
            pair.data_range.required()
    except (NeedsValuesError, InputError):
        return None
    return None if others else (pair, pairs.survey)


def specs_of(x: object, y: object) -> Specs | None:
    """Describe two NumPy arrays, or two tensors on one device. Return None if no plan could take them."""
    if type(x) is np.ndarray and type(y) is np.ndarray and backend.is_compiled():
        return tuple.__new__(Specs, (spec_of(x), spec_of(y), None))  # faster than the constructor
    if type(x) is OnDevice and type(y) is OnDevice and is_one_block(x, y):
        return Specs(x.spec, y.spec, x.array.device)
    return None
