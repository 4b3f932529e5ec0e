"""Bring two inputs and their mask to one shape and one order of axes. No value changes its scale here."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from imgmetrics._core.arrays import Array
from imgmetrics._core.axes import UNNAMED, has_plane
from imgmetrics._core.image import Image
from imgmetrics._core.options import ResolvedOptions
from imgmetrics._core.plan_cache import PlanCache
from imgmetrics._core.source import NeedsValuesError, Placeholder, Source, Spec, along, spec_of
from imgmetrics._core.tensors import OnDevice
from imgmetrics._core.views import View, arranged, is_rearranged, window
from imgmetrics._engine.materialize import slices_of
from imgmetrics._inputs.alpha import (
    Alphas,
    alpha_of,
    check_can_be_laid_over,
    check_needs_no_background,
    with_shared_names,
)
from imgmetrics._inputs.axes import (
    adopt_axes,
    apply_axis_options,
    check_axis_order,
    is_order_assumed,
    match_dimensions,
    name_axes,
)
from imgmetrics._inputs.channels import without_alpha
from imgmetrics._inputs.cropping import central_square, to_multiple
from imgmetrics._inputs.grids import aligned, check_comparable, check_same_grid
from imgmetrics._inputs.labels import Labels, labels_on
from imgmetrics._inputs.masks import mask_source, orient_mask
from imgmetrics._inputs.meaning import interpret_inputs
from imgmetrics._inputs.opening import Inputs
from imgmetrics._inputs.selection import Selection, select_channels


class Matched(NamedTuple):
    reference: Image
    prediction: Image
    mask: Source | None
    """Of the shape that the selected channels have."""
    selection: Selection
    notes: list[str]
    may_be_batch: bool
    """Whether there are four or more axes, and nothing says that the first does not count images."""
    labels: Labels | None = None
    alphas: Alphas = (None, None)
    """The alpha of each side that is to be laid over a `background`."""

    def images(self) -> Iterator[Matched]:
        """Split a batch into its images."""
        axis = self.reference.axis("N")
        if axis is None:
            yield self
            return
        references, predictions = images_of(self.reference), images_of(self.prediction)
        masks = None if self.mask is None else slices_of(self.mask, axis, 1)
        others = [other for other in range(len(self.reference.axes)) if other != axis] or [0]

        def image_of(index: int, source: Source) -> Source:
            return arranged(window(source, along(axis, slice(index, index + 1), source.ndim)), others)

        for index, (reference, prediction) in enumerate(zip(references, predictions, strict=True)):
            mask = None if masks is None else arranged(next(masks), others)
            labels = self.labels and self.labels.map(functools.partial(image_of, index))
            first, second = (
                each
                and each._replace(
                    channel=each.channel.replace(
                        source=image_of(index, each.channel.source), axes=reference.axes
                    )
                )
                for each in self.alphas
            )
            yield Matched(
                reference, prediction, mask, self.selection, self.notes, False, labels, (first, second)
            )


class _Plan(NamedTuple):
    matched: Matched
    placeholders: Sequence[Source]
    has_views: bool
    """Whether any array is rearranged. On a device that is left to the engine, so such a plan is not used."""


_plans: PlanCache[_Plan | None] = PlanCache()


def images_of(batch: Image) -> Iterator[Image]:
    axis = batch.axes.index("N")
    template, others = batch.image_at(0), [other for other in range(len(batch.axes)) if other != axis]
    for index, part in enumerate(slices_of(batch.source, axis, 1)):
        yield template.replace(source=arranged(part, others or [0]), name=f"image {index} of {batch.name}")


def match_inputs(inputs: Inputs, options: ResolvedOptions) -> Matched:
    """Match two inputs. For plain arrays that is planned once, unless a rule must read their values."""
    arrays = _plain_arrays(inputs)
    if arrays is None or options.plan_key is None:
        return _matched(inputs, options)
    names = tuple(image.name for image in inputs[:3] if image)
    specs = [each.spec if isinstance(each, OnDevice) else spec_of(each) for each in arrays]
    plan = _plans.get((*specs, names, options.plan_key), lambda: _planned(specs, names, options))
    if plan is None or (plan.has_views and OnDevice in map(type, arrays)):
        return _matched(inputs, options)
    return _bound(plan, arrays)


def _plain_arrays(inputs: Inputs) -> list[Array | OnDevice] | None:
    """Return the two sides and any mask, if they are arrays or tensors of which nothing else is known."""
    arrays = []
    for image in filter(None, inputs[:3]):
        if (array := _plain_array(image)) is None:
            return None
        arrays.append(array)
    return None if inputs.labels else arrays


def _plain_array(image: Image) -> Array | OnDevice | None:
    source = image.source
    if not isinstance(source, OnDevice):
        return image.plain_array
    return source if vars(image) == vars(Image.bare(source, image.name)) else None


def _planned(specs: Sequence[Spec], names: Sequence[str], options: ResolvedOptions) -> _Plan | None:
    images = list(map(Image.bare, map(Placeholder, specs), names))
    try:
        matched = _matched(Inputs(images[0], images[1], images[2] if images[2:] else None), options)
    except NeedsValuesError:
        return None
    sources = matched.reference.source, matched.prediction.source, matched.mask
    can_be_bound = not any(matched.alphas) and all(each is None or is_rearranged(each) for each in sources)
    has_views = any(isinstance(each, View) for each in sources)
    return _Plan(matched, [image.source for image in images], has_views) if can_be_bound else None


def _bound(plan: _Plan, arrays: Sequence[Array | OnDevice]) -> Matched:
    """Put the arrays in the places that the plan has kept for them."""
    bind = functools.partial(_bound_source, dict(zip(map(id, plan.placeholders), arrays, strict=True)))
    reference, prediction, mask, selection, notes, may_be_batch, _, _ = plan.matched
    return Matched(
        reference.replace(source=bind(reference.source)),
        prediction.replace(source=bind(prediction.source)),
        None if mask is None else bind(mask),
        selection,
        list(notes),
        may_be_batch,
    )


def _bound_source(arrays: Mapping[int, Array | OnDevice], source: Source) -> Any:
    """This is not a nested function, as one that calls itself would keep the arrays alive."""
    if isinstance(source, View):
        return source.made_of(functools.partial(_bound_source, arrays))
    return arrays[id(source)]


def _matched(inputs: Inputs, options: ResolvedOptions) -> Matched:
    notes: list[str] = []
    reference, prediction, mask, regions = interpret_inputs(inputs, options)
    check_comparable(reference, prediction, options)
    prediction = match_dimensions(prediction, reference)
    turned = aligned(prediction, reference)
    if turned.source is not prediction.source:
        notes.append("the prediction's axes reordered to the reference's orientation")
    reference, prediction = apply_axis_options([reference, turned], options)
    assumed = is_order_assumed(reference, prediction), is_order_assumed(prediction, reference)
    reference, prediction = name_axes(reference, prediction, options)
    most_axes = max(len(reference.axes), len(prediction.axes))
    mask = mask and _as_the_reference(mask, reference, options)
    regions = {name: _as_the_reference(region, reference, options) for name, region in regions.items()}
    uncut = reference.geometry
    if options.crop == "square":
        reference, prediction = central_square(reference, reference), central_square(prediction, reference)
    if factor := options.modcrop:
        prediction, mask = (
            to_multiple(prediction, reference, factor),
            mask and to_multiple(adopt_axes(mask, reference), reference, factor),
        )
        regions = {
            name: to_multiple(adopt_axes(each, reference), reference, factor)
            for name, each in regions.items()
        }
        reference = to_multiple(reference, reference, factor)
    with_alpha = with_shared_names(reference, prediction)
    # A preset's background is for the mask alone.
    lays_alpha = options.background is not None and "background" not in options.from_preset
    if lays_alpha:
        check_can_be_laid_over(reference, prediction, has_mask=mask is not None or bool(regions))
        reference, prediction = map(without_alpha, with_alpha)
    else:
        check_needs_no_background(*with_alpha, options)
    reference, prediction, selection = select_channels(reference, prediction, options.channels, notes)
    check_same_grid(reference, prediction)
    if any(assumed):
        medical, array = (prediction, reference) if assumed[0] else (reference, prediction)
        check_axis_order(medical, array, options.threads)
    shape = selection.shape_of(reference)
    counts = None if mask is None else mask_source(mask, reference, shape)
    labels = labels_on(regions, reference, shape, options.threads) if regions else None
    may_be_batch = most_axes >= 4 and _may_be_batch(reference, prediction, options)
    first, second = (alpha_of(side, reference) if lays_alpha else None for side in with_alpha)
    if uncut and options.crop == "square":  # the square starts elsewhere, but has the same steps
        reference = reference.replace(geometry=dataclasses.replace(uncut, origin=None, position=None))
    return Matched(reference, prediction, counts, selection, notes, may_be_batch, labels, (first, second))


def _as_the_reference(mask: Image, reference: Image, options: ResolvedOptions) -> Image:
    mask = orient_mask(mask, reference, options.axes)
    return central_square(adopt_axes(mask, reference), reference) if options.crop == "square" else mask


def _may_be_batch(reference: Image, prediction: Image, options: ResolvedOptions) -> bool:
    axes = reference.axes
    is_volume = not reference.is_bare and (has_plane(axes) or reference.geometry or prediction.geometry)
    knows_channels = not reference.is_bare or options.channel_axis != "auto"
    is_one_image = knows_channels and (reference.shape[0] == 1 or len(axes) < 4)
    return UNNAMED in axes and "N" not in axes and not is_volume and not is_one_image
