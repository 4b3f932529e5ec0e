"""Make the pairs to score: match the inputs, survey their values, then scale, clip, select and crop."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from imgmetrics._core.advice import option, quoted
from imgmetrics._core.arrays import float_type
from imgmetrics._core.conversion import Conversion
from imgmetrics._core.errors import InputError
from imgmetrics._core.image import Image
from imgmetrics._core.options import Range, ResolvedOptions
from imgmetrics._core.source import Source, is_streamed
from imgmetrics._core.sources import Sources
from imgmetrics._core.text import number
from imgmetrics._core.views import Computed, window
from imgmetrics._engine.extent import Extent, extent_of
from imgmetrics._inputs.alpha import Alpha, check_alpha_maps_as_colour, check_suits_white, with_ends
from imgmetrics._inputs.background import laid_over
from imgmetrics._inputs.channels import BRIGHTNESS, brightness_of
from imgmetrics._inputs.clipping import clip_sides
from imgmetrics._inputs.counting import reference_extent, with_any_moments
from imgmetrics._inputs.cropping import crop_region, margins
from imgmetrics._inputs.data_range import (
    MEASURED_RULES,
    DataRange,
    measured_range,
    needs_extent,
    range_of,
    shared_range,
    white_range,
)
from imgmetrics._inputs.kinds import FLOATS, FULL_16_BIT_PEAK, kind_of, unit_of
from imgmetrics._inputs.matching import Matched, match_inputs
from imgmetrics._inputs.mixed_types import have_two_readings, is_scale_free, reading_of
from imgmetrics._inputs.opening import Inputs
from imgmetrics._inputs.options import black_and_white
from imgmetrics._inputs.pair import NO_RANGE, Pair, each_image, filled
from imgmetrics._inputs.range_fit import (
    KnownExtent,
    check_black_is_known,
    check_ends,
    check_integers_fit,
    check_range_suits_type,
    check_scale_fits,
)
from imgmetrics._inputs.scale import (
    MEASURED_SCALES,
    STORED,
    Scale,
    full_to_full,
    measured_scale,
    onto_range,
    scaled,
    unit_scale,
)
from imgmetrics._inputs.selection import take_channels
from imgmetrics._inputs.survey import Survey

_NOTHING_SURVEYED = Survey()
_WHITE = ResolvedOptions(data_range="white")


class Pairs:
    """The one pair that two inputs make, or one for each image of a batch.

    With `needs_range`, each has its `data_range`, or the advice on why there is none.
    """

    survey = _NOTHING_SURVEYED
    batch_axis: int | None = None
    _is_split = False
    """Whether each image of a batch must be prepared alone."""
    _as_stored: Pair | None = None
    """The pair, if its values are the stored ones whatever any survey says."""

    def __init__(
        self,
        inputs: Inputs,
        options: ResolvedOptions,
        *,
        needs_range: bool = False,
        ranges: Sequence[Range] = (),
    ) -> None:
        """`ranges` gives each image of a batch its own data range."""
        matched = match_inputs(inputs, options)
        self._matched = matched = matched if ranges else _with_alpha_ends(matched, options)
        self.reference = reference = matched.reference
        self._options, self._ranges = options, ranges
        self._needs_range = needs_range or options.prediction_range is not None or options.is_clipping
        self._needs_white = matched.selection.needs_white or (
            options.background == "white" and any(matched.alphas)
        )
        self._has_own_ranges = self._needs_range and options.data_range in MEASURED_RULES
        scale = options.scale
        if "N" in reference.axes:
            self.batch_axis = reference.axis("N")
            self._is_split = self._has_own_ranges or scale in MEASURED_SCALES or matched.labels is not None
        self._known = KnownExtent(unit_of(reference))
        check_black_is_known(matched, options, self._known)
        if options.prediction_range is not None:
            _refuse_two_scales(scale)
            check_integers_fit(matched.prediction, options)
        elif (
            scale == "auto"
            and have_two_readings(reference, matched.prediction)
            and not is_scale_free(options)
        ):
            self.survey = functools.reduce(Survey.merge, map(self._survey_of_both, matched.images()))
            return
        if not (self._is_split or ranges) and scale in ("auto", "stored") and not _changes_values(options):
            self._as_stored = _new_pair(matched, _stored_sources(matched, options), STORED, options)
        if self._needs_range or self._needs_white:
            kind = kind_of(reference.source.dtype)
            self.survey = Survey({kind: self._reference_extent(kind)._replace(unit=unit_of(reference))})

    def __iter__(self) -> Iterator[Pair]:
        """Yield each image alone."""
        return itertools.chain.from_iterable(map(each_image, self.batches(self.survey)))

    def batches(self, survey: Survey) -> Iterable[Pair]:
        """Make the pairs as a `survey` of these and other images decides. A batch stays whole if it can."""
        if not self._ranges:
            return self._batches(self._matched, self._options, survey)
        own_options = (self._options.replace(data_range=each) for each in self._ranges)
        return itertools.chain.from_iterable(
            self._batches(_with_alpha_ends(image, options), options, survey)
            for image, options in zip(self._matched.images(), own_options, strict=True)
        )

    def _batches(self, matched: Matched, options: ResolvedOptions, survey: Survey) -> Iterable[Pair]:
        data_range = NO_RANGE
        if self._needs_range and not self._has_own_ranges:
            data_range = shared_range(survey.extents, kind_of(self.reference.source.dtype), options)
            if options.data_range is not None:
                data_range.required()
        pairs: Iterable[Pair]
        if stored := self._as_stored:
            pairs = [stored if data_range is NO_RANGE else stored._replace(data_range=data_range)]
        else:
            images = matched.images() if self._is_split else [matched]
            pairs = (_prepare(image, options, survey, self._known, data_range) for image in images)
        if self._has_own_ranges:
            pairs = map(_with_required_own_range, pairs)
        elif options.background is not None:
            pairs = map(_with_background, pairs)
        return pairs

    def _survey_of_both(self, image: Matched) -> Survey:
        reference, prediction, threads = image.reference, image.prediction, self._options.threads
        extents = extent_of(reference.values, threads), extent_of(prediction.values, threads)
        kinds = kind_of(reference.dtype), kind_of(prediction.dtype)
        is_wanted = self._needs_range or self._needs_white
        return Survey(
            {kinds[0]: extents[0]._replace(unit=unit_of(reference))} if is_wanted else {},
            {kinds: reading_of(reference, prediction, extents, self._options.data_range)},
        )

    def _reference_extent(self, kind: str) -> Extent:
        for_white = self._needs_white and needs_extent(kind, _WHITE)
        if not (for_white or needs_extent(kind, self._options)):
            return Extent()
        values, pair, threads = self.reference.values, self._as_stored, self._options.threads
        if (
            kind == "uint16"
            and isinstance(values, np.ndarray)
            and (pair is None or self.batch_axis is not None)
        ):
            # One bright sample settles the range, and a coarse lattice mostly has one.
            lattice = extent_of(values[tuple(slice(None, None, 1 + size // 50) for size in values.shape)], 1)
            if lattice.maximum > FULL_16_BIT_PEAK:
                return lattice
        if pair is None or (pair.corner and is_streamed(values)):
            return extent_of(values, threads)
        if pair.sources.mask is None:
            self._as_stored = pair = with_any_moments(pair)  # one pass, for the range and for the errors
        extent = reference_extent(pair)
        for margin in margins(pair.corner or (), values.shape):
            extent = extent.merge(extent_of(window(values, margin), threads))
        return extent


def _changes_values(options: ResolvedOptions) -> bool:
    return (
        options.channels is not None
        or options.is_clipping
        or bool(options.prediction_range or options.background)
    )


def _with_alpha_ends(matched: Matched, options: ResolvedOptions) -> Matched:
    return matched._replace(alphas=with_ends(matched.alphas, options)) if any(matched.alphas) else matched


def _refuse_two_scales(scale: str | None) -> None:
    if scale in MEASURED_SCALES:
        raise InputError(
            quoted("scale", scale)
            + " and "
            + option("prediction_range")
            + " would each scale the prediction. Leave out one of them."
        )


def _target_of(image: Matched, options: ResolvedOptions, survey: Survey, shared: DataRange) -> DataRange:
    """Return the range that a prediction with a range of its own is mapped onto."""
    if "data_range" in options.from_preset and isinstance(options.data_range, str):
        # A preset's rule gives PSNR its peak. It does not say what the prediction's white stands for.
        default = range_of(image.reference, options.replace(data_range=None))
        if default.advice:
            by_own = ""
            if options.data_range in ("max", "max-min"):
                by_own = (
                    "If it was scaled by its own reference, pass "
                    + option("data_range", options.data_range)
                    + " too. If not: "
                )
            raise InputError(
                f"The values of {image.reference.name} do not say what the prediction's white stands for. "
                + by_own
                + "Convert the prediction to the reference's units yourself, and leave out "
                + option("prediction_range")
                + ". A number as "
                + option("data_range")
                + " would replace the preset's own range."
            )
        return default
    if options.data_range in MEASURED_RULES:
        return _measured_target(image, options, survey)
    return shared


def _measured_target(image: Matched, options: ResolvedOptions, survey: Survey) -> DataRange:
    """Return the range that a rule measures. Refuse it if the whole image would give another one."""
    unmapped = _prepare(image, options.replace(prediction_range=None), survey, KnownExtent(), NO_RANGE)
    target = _own_range(unmapped).required()
    if options.scale != "unit" and (options.crop or options.channels is not None or image.alphas[0]):
        whole = range_of(image.reference, options)
        if whole != target:
            raise InputError(
                f"The range of {image.reference.name} is {number(whole.value)}, but {number(target.value)} "
                "after any background, crop and choice of channels. The prediction's white could stand for "
                "either. Give the one by which it was scaled as a number, or as black and white, in "
                + option("data_range")
                + "."
            )
    return target


def _own_range(pair: Pair) -> DataRange:
    return measured_range(str(pair.options.data_range), pair.reference_type, reference_extent(pair))


def with_own_range(pair: Pair) -> Pair:
    """Apply a measured rule to one image or channel, and then any clipping and background."""
    must_clip = pair.options.is_clipping
    if pair.sources.mask is None and not must_clip:
        pair = with_any_moments(pair)
    pair = measured = pair._replace(data_range=_own_range(pair))
    if pair.data_range.advice:
        return pair
    if must_clip:
        pair = pair.with_sources(clip_sides(pair.sources, pair.data_range, pair.options))
    pair = _with_background(pair)
    return pair if pair is measured else pair._replace(as_measured=measured)


def _with_required_own_range(pair: Pair) -> Pair:
    pair = with_own_range(pair)
    pair.data_range.required()
    return pair


def _with_background(pair: Pair) -> Pair:
    """Fill all outside the mask. Each label needs a fill of its own, and so becomes a mask."""
    if pair.labels and pair.options.background is not None:
        pair = pair._replace(labels=pair.labels.as_masks(pair.sources, pair.threads))
    return filled(pair)


def _stored_sources(image: Matched, options: ResolvedOptions) -> Sources:
    prediction = image.prediction.values
    if options.is_gate and np.ma.is_masked(prediction):
        # Masked samples of a prediction become NaN, so that it cannot pass by masking its errors.
        dtype = float_type(prediction.dtype)
        prediction = Computed(prediction, lambda block: np.ma.filled(block.astype(dtype), np.nan), dtype)
    return Sources(image.reference.values, prediction, image.mask)


def _new_pair(image: Matched, sources: Sources, scale: Scale, options: ResolvedOptions) -> Pair:
    reference, names, crop = image.reference, image.selection.labels, options.crop
    pair = Pair(
        sources,
        reference,
        image.prediction,
        scale,
        options,
        image.notes,
        names,
        image.may_be_batch,
        image.labels,
    )
    return pair.within(crop_region(reference, crop)) if crop and crop != "square" else pair


def _prepare(
    image: Matched, options: ResolvedOptions, survey: Survey, known: KnownExtent, data_range: DataRange
) -> Pair:
    name, sources = options.scale or "auto", _stored_sources(image, options)
    must_clip = options.is_clipping and options.data_range not in MEASURED_RULES

    def clipped(sides: Sources) -> Sources:
        return clip_sides(sides, data_range, options, known) if must_clip else sides

    def as_shown(sides: Sources) -> Sources:
        """Return the picture that the prediction shows: over the background, and within any window."""
        return clipped(sides if image.alphas[1] else _laid_over(image, sides, options, survey))

    def onto(target: DataRange, own: float | tuple[float, float], reference: Source) -> Conversion:
        """Map the prediction's own range onto the target, unless its values show that this would be wrong."""
        check_ends(reference, target, options.threads, known)
        ends = target.lowest, target.lowest + target.value
        is_cut = must_clip and not known.of(reference, options.threads).is_within(*ends)
        shown = as_shown(sources._replace(reference=reference)).reference
        check_scale_fits(image, sources._replace(reference=shown), target, options, is_cut=is_cut)
        mapping = onto_range(own, target.lowest, target.value)
        check_alpha_maps_as_colour(image.reference, image.prediction, mapping, options)
        return mapping

    if name in MEASURED_SCALES:
        sources = _select(image, _laid_over(image, sources, options, survey), options, survey)
        scale = measured_scale(image.reference, image.prediction, sources, name, options.threads)
        sources = clipped(scale.apply(sources))
    else:
        scale = _scale_by_type(image, options, survey)
        if options.prediction_range is not None:
            target = _target_of(image, options, survey, data_range)
            mapping = onto(target, options.prediction_range, scaled(sources.reference, scale.reference))
            scale = Scale("prediction-range", scale.reference, mapping)
        # Clip before brightness is taken, as a saved file would be.
        sources = _select(
            image, clipped(_laid_over(image, scale.apply(sources), options, survey)), options, survey
        )
    return _new_pair(image, sources, scale, options)._replace(data_range=data_range)


def _scale_by_type(image: Matched, options: ResolvedOptions, survey: Survey) -> Scale:
    if options.scale == "unit":
        return unit_scale(image.reference, image.prediction)
    reading = survey.readings.get((kind_of(image.reference.dtype), kind_of(image.prediction.dtype)))
    if reading is None or reading.scale == "stored":
        return STORED
    if reading.scale is None:
        raise reading.refusal()
    check_range_suits_type(image, options.data_range)
    return full_to_full(image.reference, image.prediction)


def _laid_over(image: Matched, sources: Sources, options: ResolvedOptions, survey: Survey) -> Sources:
    """Lay each transparent side over the background."""
    black, _ = black_and_white(options.data_range)

    def laid(source: Source, side: Image, alpha: Alpha | None) -> Source:
        if alpha is None or options.background == "black":
            return laid_over(source, alpha, black, black)
        ends = _black_to_white(side, image.reference, options, survey).required()
        white = ends.black + ends.value
        if options.prediction_range is None:
            check_suits_white(source, alpha, white, options.threads)
        return laid_over(source, alpha, white, black)

    return Sources(
        laid(sources.reference, image.reference, image.alphas[0]),
        laid(sources.prediction, image.prediction, image.alphas[1]),
        sources.mask,
    )


def _select(image: Matched, sources: Sources, options: ResolvedOptions, survey: Survey) -> Sources:
    selection, axis = image.selection, image.reference.axis("C")
    if axis is None or not (selection.indices or selection.brightness):
        return sources

    def selected(source: Source, side: Image, is_grey: bool) -> Source:
        name = selection.brightness
        if name is None or (is_grey and not BRIGHTNESS[name].black):
            return take_channels(source, axis, selection.indices or [0])
        if not selection.needs_white:
            return brightness_of(source, axis, name)
        ends = _black_to_white(side, image.reference, options, survey).required()
        return brightness_of(source, axis, name, ends.black, ends.value)

    return Sources(
        selected(sources.reference, image.reference, selection.is_grey[0]),
        selected(sources.prediction, image.prediction, selection.is_grey[1]),
        sources.mask,
    )


def _black_to_white(side: Image, reference: Image, options: ResolvedOptions, survey: Survey) -> DataRange:
    """Return the ends of the picture, which give a white background and the rounding of brightness."""
    kind, given = kind_of(reference.dtype), options.data_range
    if options.scale in MEASURED_SCALES:  # each side is still in its own units
        if kind_of(side.dtype) != kind:
            return range_of(side, _WHITE)
        return white_range(kind, survey.extents[kind])
    if given is None or isinstance(given, str):
        return shared_range(survey.extents, kind, options.replace(data_range="white"))
    if not isinstance(given, tuple):
        # One number may be a peak below white, such as a maximum or the 219 of Y, or the width of -1 to 1.
        usual = shared_range(survey.extents, kind, options.replace(data_range="white"))
        is_usual = kind == FLOATS and options.prediction_range is None and given <= 2 * usual.value
        if kind == "uint8" or is_usual:
            return usual
    return shared_range(survey.extents, kind, options)
