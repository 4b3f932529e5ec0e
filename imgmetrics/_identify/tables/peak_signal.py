"""Whether one data range lies behind a table's PSNRs."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from imgmetrics._core.text import number
from imgmetrics._identify.tables.relations import Fault, Outcome, root_mean_square
from imgmetrics._identify.tables.rows import TableRow

_CODE = "psnr-inconsistent"
# A mean of PSNRs exceeds the PSNR of the mean error, so it implies too large a range: by a factor of
# 1.5 where the images' PSNRs have a standard deviation of 5.5 dB, and of 3 at 9 dB.
_USUAL_EXCESS, _LARGEST_EXCESS = 1.5, 3.0
_LARGEST_DB = 1000


class _Implied(NamedTuple):
    low: float
    high: float
    row: TableRow

    def __str__(self) -> str:
        return number((self.low + self.high) / 2, 3)


def check_ranges(rows: Sequence[TableRow]) -> Iterator[tuple[TableRow, Outcome]]:
    groups: dict[str, list[_Implied]] = {}
    for row in rows:
        if implied := _implied(row):
            if "data_range" in row.scores:
                yield row, ("PSNR fits the stated data range", _against_stated(implied))
            else:
                groups.setdefault(row.group, []).append(implied)
    for group in groups.values():
        if len(group) > 1:
            smallest = min(group, key=lambda implied: implied.high)
            for implied in group:
                yield implied.row, ("one data range behind all PSNRs", _against_smallest(implied, smallest))


def _implied(row: TableRow) -> _Implied | None:
    psnr, rmse = row.scores.get("psnr"), root_mean_square(row)
    if (
        not psnr
        or not rmse
        or rmse.unit == "%"
        or abs(psnr.value) > _LARGEST_DB
        or not 0 <= rmse.value < math.inf
    ):
        return None
    return _Implied(max(rmse.low, 0) * 10 ** (psnr.low / 20), rmse.high * 10 ** (psnr.high / 20), row)


def _against_stated(implied: _Implied) -> Fault | None:
    stated = implied.row.scores["data_range"]
    if implied.high >= stated.low and (implied.low <= stated.high or implied.row.kind != "image"):
        return None
    text = f"PSNR and the error imply a data range of {implied}, but the row states {stated.text}."
    return Fault(_CODE, "error", text, "Compute both on the same scale, channels and crop.")


def _against_smallest(implied: _Implied, smallest: _Implied) -> Fault | None:
    excess = implied.low / smallest.high if smallest.high else 1.0
    kind = implied.row.kind
    if excess <= (_LARGEST_EXCESS if kind == "mean" else 1):
        return None
    text = f"PSNR and the error imply a data range of {implied}, against {smallest} in {smallest.row.place}."
    if kind == "unknown" and excess <= _USUAL_EXCESS:
        return Fault(_CODE, "note", text, "That is normal for means over images, and not for single images.")
    advice = (
        "Either the errors are on different scales, or the PSNRs have different peaks and cannot be ranked. "
        "Use one scale and one data range."
    )
    return Fault(_CODE, "warning", text, advice)
