"""Score a data set batch by batch."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Unpack

from numpy.typing import ArrayLike

from imgmetrics._compare.config import DataSetOptions, Metrics, PairSource, ScoringConfig, config_of
from imgmetrics._core.advice import option
from imgmetrics._core.errors import InputError, RangeNeededError
from imgmetrics._core.finding import Finding
from imgmetrics._core.metric import AnyMetric
from imgmetrics._core.options import ImageLike, Range
from imgmetrics._core.tensors import open_tensors
from imgmetrics._evaluate.evaluation import Evaluation
from imgmetrics._evaluate.pending import (
    Entry,
    entries_of,
    factors_of,
    named,
    names_of,
    planned_entry,
    rows_from,
    with_factors,
)
from imgmetrics._evaluate.placing import factors_for, placed_rows, texts_for
from imgmetrics._evaluate.record import limit_findings, record_of
from imgmetrics._evaluate.rows import rows_in
from imgmetrics._evaluate.study import Study
from imgmetrics._evaluate.update_ranges import check_one_for_each, ranges_in
from imgmetrics._inputs.keywords import with_shared_parameters
from imgmetrics._inputs.opening import open_inputs, open_labels
from imgmetrics._inputs.pair import Pair
from imgmetrics._inputs.prepare import Pairs
from imgmetrics._inputs.range_advice import likely_ranges
from imgmetrics._inputs.survey import Survey


class Accumulator:
    """Collect the scores of images or batches as they come, with the same result as `evaluate`.

    It keeps a row of numbers for each image and no pixels, and can be pickled and merged.

    With `batch_axis`, or an N in `axes`, each update is a batch; otherwise it is one image. The first update
    settles the default data range and the scale, and one that contradicts it is refused. A name that
    comes again counts once if its scores are the same; otherwise `result` refuses it.

    Examples
    --------
    >>> import numpy as np
    >>> scores = Accumulator("psnr", batch_axis=0)
    >>> for error in (0.1, 0.01):
    ...     scores.update(np.full((3, 4, 4), 0.5), np.full((3, 4, 4), 0.5 + error))
    >>> round(scores.result()["psnr"], 2), len(scores)
    (30.0, 6)
    """

    @with_shared_parameters
    def __init__(
        self,
        metrics: Metrics = None,
        *,
        limits: str | Iterable[str] | None = None,
        labels: ImageLike | Mapping[str, ImageLike] | None = None,
        predictors: int | None = None,
        group_by: str | Iterable[str] | None = None,
        subject: str | Iterable[str] | None = None,
        repeat: str | Iterable[str] | None = None,
        **options: Unpack[DataSetOptions],
    ) -> None:
        """Choose the metrics and their options.

        Parameters
        ----------
        metrics, limits, predictors, group_by, subject, repeat
            As for `evaluate`.
        """
        given = dict(options)
        self._config = config_of(metrics, limits, given | {"predictors": predictors}, with_ssim=True)
        self._labels, self._says_one_image = labels, "batch_axis" in given
        self._study = Study.of(group_by, subject, repeat)
        self._rows: list[Entry] = []
        self._survey = Survey()

    def __len__(self) -> int:
        """Count the images. A name that comes again counts once."""
        images = (
            each for entry in self._rows for each in zip(names_of(entry), factors_of(entry), strict=True)
        )
        return len({(name or index, *factors.items()) for index, (name, factors) in enumerate(images)})

    def update(
        self,
        reference: ImageLike,
        prediction: ImageLike,
        *,
        mask: ImageLike | None = None,
        labels: ImageLike | Mapping[str, ImageLike] | None = None,
        structures: Any = None,
        names: str | Iterable[object] | None = None,
        data_range: Range | ArrayLike = None,
        factors: Mapping[str, object] | None = None,
    ) -> None:
        """Add an image or a batch, with any mask, regions or names of its own. A refused one adds nothing.

        Parameters
        ----------
        data_range : number, (black, white), rule, or a list, array or tensor, optional
            For this update, in place of the Accumulator's. A list, array or tensor has one for each image.
        factors : dict, optional
            For each factor, such as "patient", a list with a value for each image, or one value for all.
        """
        labels = self._labels if labels is None else labels
        reference, prediction = open_tensors(reference, prediction)
        is_plain = mask is None and labels is None and structures is None and data_range is None
        if is_plain and (planned := planned_entry(reference, prediction, self._config, self._settle)):
            entries, survey = planned
        else:
            ranges = [] if data_range is None else ranges_in(data_range)
            config = self._config_with(mask, structures, ranges)
            pairs = _pairs_of(reference, prediction, labels, ranges, config)
            entries, survey = self._entries_of(pairs, config, has_own_range=bool(ranges))
        self._rows += entries if names is None and factors is None else _labelled(entries, names, factors)
        self._survey = survey

    def _config_with(self, mask: ImageLike | None, structures: object, ranges: list[Range]) -> ScoringConfig:
        """Add the options that one update has of its own."""
        config = self._config if mask is None else self._config.with_options(mask=mask)
        if structures is not None:
            if not config.needs_geometry:
                raise InputError(
                    "Structures are for dose metrics. Make the Accumulator with one, or pass labels."
                )
            config = config.with_options(structures=structures)
        return config.with_options(data_range=ranges[0]) if ranges else config

    def _entries_of(
        self, pairs: PairSource, config: ScoringConfig, *, has_own_range: bool
    ) -> tuple[list[Entry], Survey]:
        """Score the pairs of an update, and return them with the survey of all images so far."""
        is_unclear = pairs.batch_axis is None and not self._says_one_image and pairs.reference.is_bare
        if is_unclear and len(pairs.reference.axes) >= 4:
            raise InputError(
                "The reference has four or more axes, and a batch scored as one image gives other means. "
                "Make the Accumulator with "
                + option("axes", "NCHW")
                + " or "
                + option("batch_axis", 0)
                + ", or with "
                + option("batch_axis", None)
                + " if each update is one image."
            )
        # References with a range of their own have no say in the default one.
        survey = self._settle(pairs.survey._replace(extents={}) if has_own_range else pairs.survey)
        deciding = survey._replace(extents=pairs.survey.extents) if has_own_range else survey
        entries = [each for pair in pairs.batches(deciding) for each in _entries(pair, config, is_unclear)]
        return entries, survey

    def _settle(self, later: Survey) -> Survey:
        """Return the survey with later images added. Refuse any that change how the earlier ones are read."""
        earlier, options = self._survey, self._config.options
        if later == earlier or (survey := earlier.merge(later)) == earlier:
            return earlier
        if any(data_range.advice for data_range in earlier.ranges(options).values()):
            survey = survey._replace(
                extents={**later.extents, **earlier.extents}
            )  # a run without a range stays so
        for kinds, reading in earlier.readings.items():
            if survey.readings[kinds].scale != reading.scale:
                raise reading.contradiction(later.readings[kinds]).refusal()
        if earlier.is_overruled_by(survey, options):
            raise RangeNeededError(
                "These references contradict the data range that the first ones settled, so the scores so "
                "far are in doubt too. Start again, and give the range when you make the Accumulator or "
                "ImageMetrics. " + likely_ranges(survey.extents)
            )
        return survey

    def merge(self, other: Accumulator) -> Accumulator:
        """Add the images of another that has the same metrics and options, and return this one."""
        if (self._settings(), self._study) != (other._settings(), other._study):
            raise InputError(
                "These accumulators have different metrics or options. Make both in the same way."
            )
        survey = self._settle(other._survey)
        if other._survey.is_overruled_by(survey, self._config.options):
            other._settle(self._survey)  # raises the more exact message, if there is one
            raise InputError(
                "These accumulators settled on different data ranges or scales. Make both with "
                + option("data_range")
                + " and "
                + option("scale")
                + "."
            )
        self._rows += other._rows
        self._survey = survey
        return self

    def reset(self) -> None:
        self._rows, self._survey = [], Survey()

    def result(self) -> Evaluation:
        if not self._rows:
            raise InputError("There are no images yet. Call update first.")
        entries = list(self._rows)
        rows = list(rows_from(entries, self._config))
        self._rows[: len(entries)] = rows  # so that a later call need not make them again
        by_model, plan = placed_rows(rows, self._config.metrics, self._study)
        if len({"data_range" in row.conventions for row in rows}) > 1:
            raise RangeNeededError(
                "Some updates had a data range, and others have none. Pass "
                + option("data_range")
                + " to each."
            )
        # If no update used the default range, then ranges that differ were asked for.
        configs = dict.fromkeys(by_model, self._config)
        record = record_of(by_model, configs, plan, has_own_ranges=not self._survey.extents)
        record.findings.extend(limit_findings(record, self._config.limits))
        return Evaluation(**vars(record))

    def _settings(self) -> tuple[list[str], dict[str, str], bool]:
        config = self._config
        options = {
            name: repr(value)
            for name, value in config.options.chosen().items()
            if name not in ("threads", "mask", "batch_axis")
        }
        return list(map(_identity, config.metrics)), options, config.options.mask is not None


def _entries(pair: Pair, config: ScoringConfig, is_unclear: bool) -> Sequence[Entry]:
    """Score a pair, with a warning if it was taken as a volume but could be a batch."""
    if is_unclear and len(pair.spatial_axes) == 3 and pair.options.channel_axis == "auto" and not pair.doses:
        rows = rows_in(pair, config, str)
        return [row._replace(findings=[*row.findings, _batch_or_volume()]) for row in rows]
    return entries_of(pair, config)


def _batch_or_volume() -> Finding:
    return Finding(
        "batch-or-volume",
        "warning",
        "An update of three axes was scored as one volume. If it is a batch of grey images, make the "
        "Accumulator with " + option("batch_axis", 0) + "; if not, with " + option("axes", "DHW") + ".",
    )


def _pairs_of(
    reference: ImageLike,
    prediction: ImageLike,
    labels: ImageLike | Mapping[str, ImageLike] | None,
    ranges: list[Range],
    config: ScoringConfig,
) -> PairSource:
    """Open and match the inputs of an update. Several `ranges` are one for each image."""
    reference = config.one_image(reference, "reference")
    prediction = config.one_image(prediction, "prediction")
    regions = open_labels(labels, config.options)
    inputs = open_inputs(reference, prediction, config.options)._replace(labels=regions)
    if len(ranges) < 2:
        return config.pairs(inputs, reference)
    if config.needs_geometry:
        raise InputError("Doses take one data range for each update. Add one patient at a time.")
    pairs = Pairs(inputs, config.options, needs_range=config.needs_range, ranges=ranges)
    check_one_for_each(ranges, pairs)
    return pairs


def _labelled(entries: list[Entry], names: object, factors: Mapping[str, object] | None) -> list[Entry]:
    count = sum(len(names_of(entry)) for entry in entries)
    if names is not None:
        texts = iter(texts_for(count, names, "name"))
        entries = [named(entry, texts) for entry in entries]
    if factors is not None:
        values = iter(factors_for(count, factors))
        entries = [with_factors(entry, values) for entry in entries]
    return entries


def _identity(metric: AnyMetric) -> str:
    """Describe a metric in words that are the same in another process."""
    attributes = {name: getattr(value, "__qualname__", value) for name, value in sorted(vars(metric).items())}
    return re.sub(r" at 0x\w+|\.function\b", "", repr((type(metric).__qualname__, attributes)))
