"""Format the headings and the scores that all tables of an evaluation share."""

import math
from collections.abc import Collection

from imgmetrics._core.metric import MetricInfo
from imgmetrics._core.text import number
from imgmetrics._evaluate.record import Record
from imgmetrics._evaluate.study import group_in_words
from imgmetrics._evaluate.summary import Summary

_DECIMALS = {"gamma_pass_rate": 2, "psnr": 2, "si_psnr": 2, "ssim": 4, "ms_ssim": 4, "haarpsi": 4, "vifp": 4}
_DECIMALS |= {"pu21_psnr": 2, "delta_e": 2} | dict.fromkeys(
    ("pu21_ssim", "lpips_vgg", "lpips_alex", "dists", "flip", "hdr_flip"), 4
)
# HFEN and the FRC resolution scale with the data and its unit, so they keep four significant digits.
_DECIMALS |= {"fsim": 4, "nmi": 4, "hfen_relative": 4, "ergas": 3}


def heading(metric: MetricInfo) -> str:
    return metric.label + {"dB": " (dB)", "percent": " (%)", "radians": " (rad)"}.get(metric.unit, "")


def shown_metrics(record: Record) -> list[MetricInfo]:
    return [record.metric_info[key] for key in record.headline]


def metric_headings(record: Record) -> list[str]:
    return list(map(heading, shown_metrics(record)))


def rounded(key: str, value: float) -> str:
    """Format a score with the decimals that papers use for its metric."""
    key = "gamma_pass_rate" if key.startswith("gamma_pass_rate") else key  # under any criterion
    return f"{value:.{_DECIMALS[key]}f}" if key in _DECIMALS and math.isfinite(value) else number(value, 4)


def with_spread(summary: Summary, metric: MetricInfo, column: Collection[Summary]) -> str:
    """Format a mean and its deviation, with enough decimals for four digits of the column's least mean."""
    key = metric.key
    mean, spread = summary.mean[key], _spread(summary, key, column)
    least = min((abs(each.mean[key]) for each in column if 0 < abs(each.mean[key]) < math.inf), default=0)
    figures = [mean, spread] if math.isfinite(spread) and not metric.reports_largest else [mean]
    if (
        key.startswith("gamma_pass_rate")
        or key in _DECIMALS
        or not (math.isfinite(mean) and least >= 1e-4 and abs(mean) < 1e7)
    ):
        return " ± ".join(rounded(key, figure) for figure in figures)
    return " ± ".join(f"{figure:.{max(0, 3 - math.floor(math.log10(least)))}f}" for figure in figures)


def _spread(summary: Summary, key: str, column: Collection[Summary]) -> float:
    """A column has one kind of spread: between repeats if any model has them, and else between images."""
    if any(each.repeats for each in column):
        return summary.repeat_std.get(key, math.nan)
    return summary.std[key]


def score_in_set(summary: Summary, metric: MetricInfo) -> str:
    """Format a mean, with the spread between repeats if there are any."""
    return (
        with_spread(summary, metric, [summary])
        if summary.repeats
        else rounded(metric.key, summary.mean[metric.key])
    )


def spread_in_words(record: Record) -> str:
    """Name the spread between repeats, or return an empty string if there are none."""
    counts = {name: len(summary.repeats) for name, summary in record.models.items() if summary.repeats}
    if not counts:
        return ""
    listed = ", ".join(f"{count} for {name}" for name, count in counts.items())
    if len(counts) == len(record.models) and len(set(counts.values())) == 1:
        listed = f"n = {max(counts.values())}"
    return f" ± standard deviation between the repeats of {record.conventions['repeat']} ({listed})"


def complete_models(record: Record) -> dict[str, Summary]:
    """Return the models whose images were all scored. Only those have a mean."""
    return {name: summary for name, summary in record.models.items() if summary.mean}


def set_heading(record: Record, group: str) -> str:
    return group_in_words(group, record.conventions.get("group_by", ()))


def ranking_rule(record: Record, key: str, group: str) -> str:
    """Say what ranks the models in a set or, for an empty name, in all. It is empty for the plain mean."""
    return str(record.conventions["ranked_by"].get(f"{key} in {group}" if group else key, ""))
