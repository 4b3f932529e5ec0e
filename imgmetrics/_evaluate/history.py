"""Show the trend of logged evaluations."""

from typing import Any

from imgmetrics._core.finding import Finding
from imgmetrics._core.text import number
from imgmetrics._evaluate.report.cells import heading, rounded
from imgmetrics._evaluate.run_log import Run, changes_between, read_log, series_of, tailedness
from imgmetrics._report import strict_json
from imgmetrics._report.saving import FilePath
from imgmetrics._report.section import ReprMixin, Section, findings_section
from imgmetrics.metrics._keys import built_in

_SHOWN = "psnr", "ssim", "ms_ssim", "gamma_pass_rate", "rmse", "mae"


class History(ReprMixin, list[Run]):
    """A list of logged runs, oldest first, with `findings` about their trend."""

    def __init__(self, runs: list[Run], findings: list[Finding]) -> None:
        super().__init__(runs)
        self.findings = list(dict.fromkeys(findings))

    def to_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        return strict_json.document(runs=self, findings=self.findings)

    def sections(self) -> list[Section]:
        keys = [key for key in _SHOWN if any(key in run.mean for run in self)]
        header = (
            "time (UTC)",
            "label",
            "model",
            "images",
            *(heading(built_in()[key]().info) for key in keys),
            "RMSE / MAE",
            "RMSE change",
        )
        sections = []
        for series in series_of(self):
            rows = []
            for before, run in zip([None, *series], series, strict=False):
                change = (
                    f"{run.mean['rmse'] / before.mean['rmse'] - 1:+.1%}"
                    if before and before.mean["rmse"] and not changes_between(before, run)
                    else ""
                )
                scores = (rounded(key, run.mean[key]) if key in run.mean else "" for key in keys)
                rows.append(
                    (
                        run.time[:16].replace("T", " "),
                        run.label,
                        run.model,
                        str(run.images),
                        *scores,
                        number(tailedness(run), 3),
                        change,
                    )
                )
            sections.append(Section("Means over images", rows, header, tuple(range(3, len(header)))))
        return sections + ([findings_section(self.findings)] if self.findings else [])


def history(path: FilePath) -> History:
    """Read a log written by `Evaluation.log` or `--log`.

    Its findings flag runs whose conventions differ, and a growing gap between the RMSE and the MAE.
    """
    return History(*read_log(path))
