"""Map, lay over a background and clip two images of one form, by the route that the metrics take."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from imgmetrics._core.arrays import Array, float_type
from imgmetrics._core.image import Image
from imgmetrics._core.options import ResolvedOptions
from imgmetrics._core.source import Source, as_whole
from imgmetrics._core.tensors import as_floats
from imgmetrics._core.views import Computed
from imgmetrics._engine import backend
from imgmetrics._inputs.data_range import MEASURED_RULES, DataRange
from imgmetrics._inputs.opening import Inputs
from imgmetrics._inputs.prepare import Pairs
from imgmetrics.testing.ignored import counted_mask
from imgmetrics.testing.tolerance import Tolerance


def changes_values(meaning: ResolvedOptions) -> bool:
    return meaning.prediction_range is not None or meaning.background is not None or meaning.is_clipping


def samples_of(image: Image) -> Image:
    """Keep only what is needed to read the samples, once all else that an image declares is compared."""
    kept = "name", "no_data", "is_bare", "channel_names", "white", "is_premultiplied"
    return Image.declared(image.source, image.axes, **{name: getattr(image, name) for name in kept})


@backend.deferred()
def prepared(
    sides: tuple[Image, Image], forms: tuple[Image, Image], tolerance: Tolerance, options: ResolvedOptions
) -> tuple[Image, Image, list[DataRange]]:
    """Return the `forms` with the values that the metrics make of the `sides`, and their data range.

    There is a range for each image of a batch if each has its own.
    """
    meaning = tolerance.meaning.replace(axes=None, orientation=None)  # which have been applied
    mask = None
    if (
        meaning.background is not None
        and (counts := counted_mask(*forms, replace(tolerance, ignore=()))) is not None
    ):
        mask = Image.declared(counts, forms[0].axes, name="the mask")
    inputs = Inputs(samples_of(sides[0]), samples_of(sides[1]), mask)
    if "N" in forms[0].axes and meaning.data_range in MEASURED_RULES:
        inputs = inputs.in_memory("Giving each image of a batch its own range", options)
    route = Pairs(
        inputs,
        meaning.replace(scale="stored", threads=options.threads),
        needs_range=any(metric.needs_range for metric in tolerance.metrics),
    )
    pairs = list(route.batches(route.survey))
    sources = [pairs[0].sources.reference, pairs[0].sources.prediction]
    if route.batch_axis is not None and pairs[0].batch_axis is None:
        sources = [
            _stacked(parts, route.batch_axis).reshape(forms[0].shape)
            for parts in zip(
                *((pair.sources.reference, pair.sources.prediction) for pair in pairs), strict=True
            )
        ]
    if sources[0].dtype != sources[1].dtype:
        sources = [Computed(source, as_floats, float_type(source.dtype)) for source in sources]
    reference, prediction = (
        form.replace(source=source, no_data=None) for form, source in zip(forms, sources, strict=True)
    )
    return reference, prediction, [pair.data_range for pair in pairs]


def _stacked(images: Sequence[Source], axis: int) -> Array:
    arrays = list(map(as_whole, images))
    stacked: Array = (np.ma if any(map(np.ma.is_masked, arrays)) else np).stack(arrays, axis)
    return stacked
