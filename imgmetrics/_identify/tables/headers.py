"""Understand a column's header as people write it."""

import functools
import re
from typing import NamedTuple

from imgmetrics.loaders.numbers import plain

_NORMALISED = r"(?:n ?rms[ed]|normali[sz]ed (?:rms[ed]|root mean squared? error))"
# Headers are searched in this order, so that "root mse" is found before the "mse" inside it.
_NAMES = {
    "nrmse_euclidean": rf"{_NORMALISED} eucl(?:id(?:ean)?)?",
    "nrmse_min_max": rf"{_NORMALISED} (?:min ?max|max ?min|range)",
    "nrmse_mean": rf"{_NORMALISED} mean",
    "nrmse": _NORMALISED,
    "nmse": r"nmse|normali[sz]ed (?:mse|mean squared? error)",
    "rmse": r"rms[ed]|root (?:mse|mean squared? (?:error|deviation))|rms error",
    "mse": r"mse|mean squared? error",
    "mae": r"mae|mean abs(?:olute)? err(?:or)?",
    "max_error": r"max(?:imum)? ?(?:abs(?:olute)? ?)?(?:err(?:or)?|ae|diff(?:erence)?)",
    "bias": r"bias",
    "psnr": r"psnr|peak signal (?:to )?noise ratio",
    "adjusted_r2": r"adj(?:usted)? r ?(?:2|squared)|r ?(?:2|squared) adj(?:usted)?",
    "r2": r"r ?(?:2|squared)(?: score)?",
    "ssim": r"ssim",
    "data_range": r"data range",
}
_PATTERNS = {key: re.compile(rf"\b(?:{name})\b") for key, name in _NAMES.items()}

NOT_SCORES = frozenset(
    [
        "std",
        "stdev",
        "stddev",
        "sd",
        "sem",
        "se",
        "var",
        "variance",
        "deviation",
        "ci",
        "interval",
        "iqr",
        "total",
        "sum",
        "delta",
        "δ",
        "diff",
        "difference",
        "gap",
        "improvement",
        "p",
        "pvalue",
        "rank",
        "ratio",
        "count",
    ]
)
"""Words that mark a statistic of scores, such as their spread. Such figures are not checked."""
MEANS = frozenset({"mean", "means", "avg", "average", "averaged", "median", "overall"})

_OTHER_METRICS = frozenset({"log", "log10", "rel", "relative", "norm", "normalized", "normalised"})
_FILLERS = frozenset(
    {"db", "lower", "higher", "is", "better", "uparrow", "downarrow", "textbf", "in", "value", "neg"}
)
_BRACKETS = re.compile(r"[(\[](.*?)[)\]]")
_POWER = re.compile(r"(?:[x×*] ?|\b)(?:10 ?(?:\^ ?\{?|(?=-))|1e)([+-]?\d\d?)\}?|[x×*] ?(10[\d.,]*)")
_LONGEST = 100


class Column(NamedTuple):
    header: str
    key: str
    group: str
    """The words beside the metric's name, such as "val". Only columns of one group are compared."""
    unit: str
    """What stands in brackets, or "%"."""
    factor: float
    is_mean: bool


def words_of(text: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})", " ", plain(text))
    return re.findall(r"[^\W_]+", spaced.lower())


def metrics_named_in(text: str) -> tuple[list[str], list[str]]:
    """Return the keys of the metrics that a text names, and its other words."""
    rest, keys = " ".join(words_of(text)), []
    for key, pattern in _PATTERNS.items():
        rest, count = pattern.subn("", rest)
        keys += [key] * count
    return keys, rest.split()


@functools.lru_cache(4096)
def is_heading(text: str) -> bool:
    return len(text) <= _LONGEST and len(metrics_named_in(text)[0]) == 1


def column_of(header: str) -> Column | None:
    """Read a header. Return None unless it names exactly one metric, on a scale that is clear.

    >>> column_of("val_RMSE (Gy) ↓")[1:5], column_of("MSE (×10⁻³)")[1:5], column_of("rmse_std")
    (('rmse', 'val', 'gy', 1.0), ('mse', '', '', 0.001), None)
    """
    if not is_heading(header):
        return None
    text = plain(header)
    factor = 1.0
    if power := _POWER.search(text):
        if power[2] or int(power[1]) >= 0:  # "×10³" is written both for thousands and for thousandths
            return None
        factor, text = 10.0 ** int(power[1]), _POWER.sub("", text)
    text, has_spread = re.subn(r"(?:±|\+/?-) ?\w*", "", text)
    keys, rest = metrics_named_in(text)
    if (
        len(keys) != 1
        or (NOT_SCORES | _OTHER_METRICS).intersection(rest)
        or ("db" in rest and keys != ["psnr"])
    ):
        return None
    bracketed = words_of(" ".join(_BRACKETS.findall(text)))
    telling = [word for word in rest if word not in _FILLERS and word not in MEANS - {"median"}]
    unit = " ".join(word.removesuffix("2") for word in telling if word in bracketed).strip()
    is_percent = "%" in text or "percent" in rest
    return Column(
        " ".join(header.split()),
        keys[0],
        " ".join(word for word in telling if word not in bracketed and word != "percent"),
        "%" if is_percent else unit,
        -factor if "neg" in rest else factor,  # scikit-learn's neg_ scorers flip the sign
        bool(has_spread or MEANS.intersection(rest)),
    )
