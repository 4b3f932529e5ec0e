"""What `compare` returns."""

from typing import Any

from imgmetrics.metrics.catalog import unknown_metric
from imgmetrics.report import notebook, strict_json, terminal
from imgmetrics.report.record import Comparison
from imgmetrics.report.sections import sections_of


class Result(Comparison):
    """The numbers of one comparison, with how they were made. `result["rmse"]` gives one.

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
    per_channel, per_slice, per_image
        `metrics` for each part, if asked for: a dict by channel name, and two lists.
    """

    def __getitem__(self, key: str) -> float:
        if key not in self.metrics:
            raise KeyError(unknown_metric(key, self.metrics))
        return self.metrics[key]

    def __contains__(self, key: object) -> bool:
        return key in self.metrics

    def to_dict(self) -> dict[str, Any]:
        """Give what `--json` prints: plain data, with None for undefined and "inf" for infinity."""
        optional = {
            name: getattr(self, name) for name in ("cross_check", "per_channel", "per_slice", "per_image")
        }
        asked = {name: part for name, part in optional.items() if part}
        return strict_json.document(
            metrics=self.metrics, conventions=self.conventions, findings=self.findings, **asked
        )

    def __repr__(self) -> str:
        return terminal.as_text(sections_of(self))

    def _repr_html_(self) -> str:
        return notebook.as_html(sections_of(self))
