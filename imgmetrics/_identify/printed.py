"""A number as it was printed, which stands for all the values that round to it."""

from __future__ import annotations

import math
from typing import NamedTuple

from imgmetrics.loaders.numbers import parse_number

SINGLE_PRECISION = 1e-6
"""The relative error that is allowed on top of rounding, because many tools compute in float32."""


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


def parse(text: str, mark: str | None = None) -> Printed | None:
    """Read a number with its precision, or return None. `mark` is the decimal mark, if that is known.

    >>> parse("0,0574")[1:], parse("9e-06")[1:], parse("5.74 %")[1:]
    ((0.0574, 5e-05, 3, ''), (9e-06, 5e-07, 1, ''), (5.74, 0.005, 3, '%'))
    """
    number = parse_number(text, mark)
    if number is None:
        return None
    _, digits, exponent = number.value.as_tuple()
    half_step = float(f"5e{exponent - 1}") if isinstance(exponent, int) else 0.0  # infinity has no digits
    return Printed(text.strip(), float(number.value), half_step, len(digits), number.unit)
