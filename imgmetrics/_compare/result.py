"""What `compare` returns."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from imgmetrics._compare.origin import Origin
from imgmetrics._compare.record import Comparison
from imgmetrics._compare.sections import sections_of
from imgmetrics._core.errors import InputError
from imgmetrics._inputs.pair import Pair
from imgmetrics._report import strict_json
from imgmetrics._report.saving import PAGE, PLOT, FilePath, check_output, write_atomically
from imgmetrics._report.section import Section
from imgmetrics._report.views import ReprMixin

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_OPTIONAL = "cross_check", "per_channel", "per_slice", "per_image", "per_label", "residuals"


@dataclass(frozen=True, repr=False)
class Result(ReprMixin, Comparison, Mapping[str, float]):
    """The numbers of one comparison, with how they were made. It is a mapping of scores by key.

    Attributes
    ----------
    metrics : dict of str to float
        By key; NaN where undefined.
    conventions : dict
        Every choice that was made: scale, data range, denominators, the samples counted.
    findings : list of Finding
        What the reader should know before using the numbers.
    cross_check : list of Check
        What agreed and how closely, if a cross-check was asked for.
    per_channel, per_label, per_slice, per_image
        `metrics` for each part, if asked for: dicts by channel name and by label, and two lists.
    metric_info : dict of str to MetricInfo
        Each metric's label, unit and direction.
    residuals : Residuals or None
        With `diagnose=True`: `.percentiles` of the absolute errors, and the `.largest` with their positions.
    """

    _origin: Origin | None = field(default=None, compare=False)

    def __getitem__(self, key: str) -> float:
        return self.metrics[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.metrics)

    def __len__(self) -> int:
        return len(self.metrics)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_origin": None}  # a stored or sent result does not carry images

    def to_dict(self) -> dict[str, Any]:
        """Return what `--json` prints: plain data, with None for undefined and "inf" for infinity."""
        asked = {name: part for name in _OPTIONAL if (part := getattr(self, name))}
        return strict_json.document(
            metrics=self.metrics, conventions=self.conventions, findings=self.findings, **asked
        )

    def sections(self) -> list[Section]:
        return sections_of(self)

    def plot(self, path: FilePath | None = None) -> Figure:
        """Draw both images, the error map and the errors' distributions; save them if given a `path`.

        A volume shows its worst slice, and a batch its worst image. The path ends in .png, .pdf or .svg.
        """
        from imgmetrics._report.plots import as_bytes

        kind = None if path is None else check_output(path, PLOT, self._input_names())
        figure = self._figure()
        if path is not None and kind:
            write_atomically(path, as_bytes(figure, kind[1:]))
        return figure

    def report(self, path: FilePath) -> None:
        """Write one self-contained HTML page with the numbers, the findings and the pictures."""
        check_output(path, PAGE, self._input_names())
        write_atomically(path, self._page())

    def _figure(self) -> Figure:
        from imgmetrics._report.plots import figure_of

        return figure_of(*self._worst_pair())

    def _page(self) -> bytes:
        from imgmetrics._report.pages import comparison_page

        pair, remark = self._worst_pair()
        # A page gets passed around, and folders and medical files are often named after patients.
        is_medical = pair.reference.is_medical or pair.prediction.is_medical
        inputs = {
            role: self.conventions[role]
            | {"name": f"the {role}" if is_medical else Path(self.conventions[role]["name"]).name}
            for role in ("reference", "prediction")
        }
        title = f"{inputs['prediction']['name']} against {inputs['reference']['name']}"
        sections = replace(self, conventions=self.conventions | inputs, findings=[]).sections()
        metrics = [each for each in self._origin.config.metrics if each.key in self] if self._origin else []
        return comparison_page(title, self.findings, sections, pair, remark, metrics, self.residuals)

    def _input_names(self) -> list[str]:
        return self._origin.names() if self._origin else []

    def _worst_pair(self) -> tuple[Pair, str]:
        if self._origin is None:
            raise InputError("A result that was pickled or copied has no images to draw. Call compare again.")
        return self._origin.worst_pair()
