"""A number as somebody printed it, which stands for all the values that round to it."""

from __future__ import annotations

import math
import re
import unicodedata
from decimal import Decimal
from typing import NamedTuple

from imgmetrics._core.errors import InputError

SINGLE_PRECISION = 1e-6
"""Digits beyond this share of a value are not held against it: many tools compute in float32."""

_NUMBER = re.compile(
    r"(?P<sign>[+-]?) ?(?:(?P<infinite>inf(?:inity)?|∞)|(?P<digits>[.,]?\d(?:\d|[.,]\d|[' ]\d{3})*)\.?"
    r"(?:(?:e| ?[x×·*] ?10\^?\{?)(?P<exponent>[+-]?\d{1,3})\}?)?) ?(?P<unit>%|[^\W\d]{1,8}\^?2?)?",
    re.IGNORECASE,
)
_GROUPED = r"[1-9]\d{{0,2}}(?:\{0}\d{{3}})+|[1-9]\d?(?:\{0}\d\d)+\{0}\d{{3}}"  # in threes, or as in India
_DASHES = str.maketrans({"\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", "\N{RIGHT SINGLE QUOTATION MARK}": "'"})


class Printed(NamedTuple):
    text: str
    value: float
    half_step: float
    """Half a unit of the last printed digit."""
    digits: int
    unit: str = ""

    @property
    def slack(self) -> float:
        return self.half_step + SINGLE_PRECISION * abs(self.value) if math.isfinite(self.value) else 0.0

    @property
    def low(self) -> float:
        return self.value - self.slack

    @property
    def high(self) -> float:
        return self.value + self.slack

    def fits(self, value: float) -> bool:
        return self.low <= value <= self.high

    def times(self, factor: float) -> Printed:
        return self._replace(value=self.value * factor, half_step=self.half_step * abs(factor))


def plain(text: str) -> str:
    """Replace typographic forms: superscripts, full-width digits, thin spaces, the minus sign."""
    return " ".join(unicodedata.normalize("NFKC", text).translate(_DASHES).split())


def decimal_mark(text: str) -> str | None:
    """Return the decimal mark that a number shows beyond doubt, if any."""
    match = _NUMBER.fullmatch(plain(text))
    digits = match["digits"] if match else None
    marks = re.findall("[.,]", digits or "")
    if not match or not digits or not marks:
        return None
    if not match["exponent"] and re.fullmatch(_GROUPED.format(marks[-1]), digits):
        return None if len(marks) == 1 else _other(marks[-1])
    return str(marks[-1])


def parse(text: str, mark: str | None = None) -> Printed | None:
    """Read a number, or give None if the text is not one. `mark` settles 1,234 and 1.234.

    >>> parse("0,0574")[1:], parse("9e-06")[1:], parse("5.74 %")[1:]
    ((0.0574, 5e-05, 3, ''), (9e-06, 5e-07, 1, ''), (5.74, 0.005, 3, '%'))
    """
    match = _NUMBER.fullmatch(plain(text))
    if not match:
        return None
    text, unit = text.strip(), (match["unit"] or "").lower()
    if match["infinite"]:
        return Printed(text, float(f"{match['sign']}inf"), 0.0, 1, unit)
    digits = re.sub("[' ]", "", match["digits"])
    mark = decimal_mark(text) or mark
    if mark is None and "," in digits:
        raise InputError(
            f"{text!r} could have a decimal comma or a thousands separator. Write "
            f"{digits.replace(',', '.')} or {digits.replace(',', '')}."
        )
    whole, _, fraction = digits.partition(mark or ".")
    grouping = _other(mark or ".")
    if re.fullmatch(_GROUPED.format(grouping), whole):
        whole = whole.replace(grouping, "")
    if not (whole + fraction).isdecimal():
        return None
    exact = Decimal(f"{match['sign']}{whole}.{fraction}e{match['exponent'] or 0}")
    half_step = float(f"5e{int(match['exponent'] or 0) - len(fraction) - 1}")
    return Printed(text, float(exact), half_step, len(exact.as_tuple().digits), unit)


def _other(mark: str) -> str:
    return "," if mark == "." else "."
