"""Our metrics as a `torchmetrics.Metric`, for training loops. It needs the extra `torch`."""

from __future__ import annotations

import copy
import functools
import math
import zlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

from imgmetrics._compare.config import Metrics
from imgmetrics._core.errors import InputError, optional
from imgmetrics._core.metric import MetricInfo
from imgmetrics._core.source import NeedsValuesError
from imgmetrics._core.text import dimensions
from imgmetrics._evaluate.accumulator import Accumulator
from imgmetrics._evaluate.evaluation import Evaluation
from imgmetrics._evaluate.pending import Header, PendingRows, rows_from
from imgmetrics._evaluate.plain_data import as_line, from_lines
from imgmetrics._evaluate.study import MODEL
from imgmetrics._inputs.survey import Survey
from imgmetrics._scoring.scores import Row

__all__ = ["ImageMetrics"]

torch, torchmetrics = (optional(name, "torch", __name__) for name in ("torch", "torchmetrics"))
_AXES = {4: "NCYX", 5: "NCZYX"}
_OF_TORCHMETRICS = (
    *("compute_on_cpu", "dist_sync_on_step", "process_group", "dist_sync_fn"),
    *("distributed_available_fn", "sync_on_compute", "compute_with_cache"),
)


class _Scorer(Accumulator):
    """Turns each update into lines of JSON, which torchmetrics can keep, reset and gather as bytes.

    The first line has the survey, and each row or the header of each set of pending rows. For each header,
    a line follows with the moments, the names, the factors and the `_settings_tag`.
    """

    _last: tuple[object, bytes] = None, b""
    """The last first line that had only headers, with its value. The next update mostly has the same."""

    @property
    def infos(self) -> Mapping[str, MetricInfo]:
        return self._config.infos

    @functools.cached_property
    def _settings_tag(self) -> int:
        """Make the states of different metrics differ, even if their moments are equal.

        If two states are equal after the first batch, a `MetricCollection` updates only one of them.
        """
        return zlib.crc32(repr(self._settings()).encode(errors="replace"))

    def use_axes(self, axes: str) -> None:
        """Name the axes of the next updates. They overrule what a preset says of the channels."""
        if axes != self._config.options.axes:
            self._config = self._config.with_options(channel_axis="auto", axes=axes)

    def take_lines(self) -> bytes:
        """Return the images that were added since the last call, and forget them."""
        entries, self._rows = self._rows, []
        pending = [each for each in entries if isinstance(each, PendingRows)]
        first = [each.header if isinstance(each, PendingRows) else each for each in entries], self._survey
        if len(pending) < len(entries):
            line = self._line_with_states(first)
        elif first == self._last[0]:
            line = self._last[1]
        else:
            line = as_line(first)
            self._last = first, line
        return line + b"".join(
            [as_line([each.moments, each.names, each.factors, self._settings_tag]) for each in pending]
        )

    def _line_with_states(self, first: tuple[list[Header | Row], Survey]) -> bytes:
        try:
            return as_line(first)
        except InputError as error:
            keys = next(each.states for each in first[0] if isinstance(each, Row)) or self.infos
            raise InputError(
                f"ImageMetrics cannot keep the state of one of {', '.join(keys)}: {error}. Return numbers, "
                "strings and NumPy arrays from its update, alone or in tuples, lists, dicts or dataclasses. "
                "Or set pools = False, and no state is kept."
            ) from None

    def result_of(self, lines: bytes) -> Evaluation:
        total, part = copy.copy(self), copy.copy(self)
        total.reset()
        for rows, survey in self._updates_in(lines):
            part._rows, part._survey = list(rows), survey
            total.merge(part)
        return total.result()

    def _updates_in(self, lines: bytes) -> Iterator[tuple[list[Row], Survey]]:
        """Read the updates back. They may come from a checkpoint, and so from anyone."""
        metrics = [each for metric in self._config.metrics for each in (metric, metric.statistic) if each]
        values = from_lines(lines, {kind.__module__ for metric in metrics for kind in type(metric).__mro__})
        try:
            for first, survey in values:
                if not (isinstance(survey, Survey) and all(isinstance(each, Row | Header) for each in first)):
                    raise ValueError("it holds no scores")
                entries = [
                    PendingRows(each, *next(values, ())[:-1]) if isinstance(each, Header) else each
                    for each in first
                ]
                yield list(rows_from(entries, self._config)), survey
        except (ValueError, TypeError, LookupError, AttributeError, NeedsValuesError) as error:
            raise InputError(
                f"The state of this ImageMetrics cannot be read: {error}. It is damaged or from another "
                "release, and a pickle is never loaded. Call reset(), and score the images again."
            ) from error


class ImageMetrics(torchmetrics.Metric):  # type: ignore[misc, name-defined]
    """The mean over images of each metric, equal to what `evaluate` gives, on any number of processes.

    The prediction comes first here, as everywhere in torchmetrics. Batches are NCHW or NCDHW.

    Parameters
    ----------
    metrics : key, or list of keys, functions or Metric instances
        For one key, `compute` gives a tensor. Otherwise it gives a dict of them by key.
    **options
        Those of `imgmetrics.Accumulator`, such as `data_range`, and those of `torchmetrics.Metric`.
    """

    is_differentiable, full_state_update = False, False
    higher_is_better: bool | None = None
    updates: list[Any]
    _is_in_forward = False
    _result_type: Any = None

    def __init__(self, metrics: Metrics = ("psnr", "ssim"), **options: Any) -> None:
        super().__init__(**{name: options.pop(name) for name in _OF_TORCHMETRICS if name in options})
        if given := options.keys() & {"axes", "batch_axis", "channel_axis"}:
            raise InputError(
                f"ImageMetrics takes NCHW or NCDHW. Leave out {min(given)}, and permute the tensors."
            )
        self._scorer = _Scorer(metrics, **options)
        self._is_one = isinstance(metrics, str) and len(self._scorer.infos) == 1
        if self._is_one:  # torchmetrics guards this attribute against being set
            (info,) = self._scorer.infos.values()
            self.__dict__["higher_is_better"] = {"higher": True, "lower": False}.get(info.better or "")
        self.add_state("updates", [], dist_reduce_fx="cat")
        self.reset()

    def forward(self, *arguments: Any, **named: Any) -> Any:
        """Add a batch, and return its own means."""
        self._is_in_forward = True
        try:
            return super().forward(*arguments, **named)
        finally:
            self._is_in_forward = False

    def set_dtype(self, dst_type: Any) -> Self:
        """Choose the type of the results. The state is not numbers, and so stays in bytes."""
        self._dtype = self._result_type = torch.empty(0).type(dst_type).dtype
        self._computed = None
        return self

    def reset(self) -> None:
        super().reset()
        if not self._is_in_forward:  # `forward` resets around each batch, but the run goes on
            self._scorer.reset()
        # A process without a batch must still send bytes. For an empty list torchmetrics would send floats.
        self.updates = [torch.empty(0, dtype=torch.uint8, device=self.device)]

    def update(
        self,
        preds: Any,
        target: Any,
        mask: Any = None,
        labels: Any = None,
        names: Iterable[object] | None = None,
        data_range: Any = None,
        factors: Mapping[str, object] | None = None,
    ) -> None:
        """Add a batch, with its mask, its label map, and its images' names and factors if given.

        `data_range` is for this batch: one value, or a list, array or tensor with one for each image.
        """
        if target.ndim not in _AXES:
            raise InputError(
                f"ImageMetrics takes batches of NCHW or NCDHW, but the target is {dimensions(target.shape)}. "
                "Add the missing axis, as in target[None] or target[:, None]."
            )
        if factors and MODEL in factors:
            raise InputError(
                "ImageMetrics gives the means of one model. Make one for each, or use an Accumulator."
            )
        scorer = self._scorer
        scorer.use_axes(_AXES[target.ndim])
        scorer.update(
            target, preds, mask=mask, labels=labels, names=names, data_range=data_range, factors=factors
        )
        lines = torch.frombuffer(bytearray(scorer.take_lines()), dtype=torch.uint8)
        self.updates.append(lines.to(self.device))

    def compute(self) -> Any:
        """Return the means, in float64 where the device has it. Before any update they are NaN."""
        dtype = self._result_type or (torch.float32 if self.device.type == "mps" else torch.float64)
        lines = self._lines()
        found = self._scorer.result_of(lines) if lines else dict.fromkeys(self._scorer.infos, math.nan)
        means = {key: torch.tensor(mean, dtype=dtype, device=self.device) for key, mean in found.items()}
        return next(iter(means.values())) if self._is_one else means

    def evaluation(self) -> Evaluation:
        """Return every image's scores, the intervals and the conventions. Call it in every process."""
        with self.sync_context(self.dist_sync_fn, self.process_group, self.sync_on_compute):
            return self._scorer.result_of(self._lines())

    def _lines(self) -> bytes:
        parts = self.updates if isinstance(self.updates, list) else [self.updates]
        return bytes(torch.cat([part.cpu() for part in parts]).numpy())
