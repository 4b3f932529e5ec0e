"""What is done to each stored sample as it is read: it is scaled, shifted, clipped and rounded."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from imgmetrics._core.elementwise import rounded, where

# Adding this and taking it off drops a level's last bits, which keeps a tie exact without a division.
_COARSE = 65536.0


class Steps(NamedTuple):
    """The steps of a conversion that change anything. A kernel is compiled with only these."""

    multiplies: bool
    divides: bool
    shifts: bool
    clips: bool
    rounds: bool


class Conversion(NamedTuple):
    """The factor is kept as a fraction, so that 8-bit values match their own `/ 255` exactly."""

    times: float = 1.0
    over: float = 1.0
    offset: float = 0.0
    lowest: float = -math.inf
    highest: float = math.inf
    spacing: float = 0.0
    """If above 0, values are rounded to levels that lie this far apart, from `lowest` on."""

    @property
    def factor(self) -> float:
        return self.times / self.over

    @property
    def steps(self) -> Steps:
        scales, clips = self.times != self.over, self.lowest > -math.inf or self.highest < math.inf
        return Steps(
            scales and self.times != 1, scales and self.over != 1, self.offset != 0, clips, self.spacing > 0
        )

    def followed_by(self, later: Conversion) -> Conversion | None:
        """Join this conversion and a later one, if the first only scales and the second only clips."""
        if self.steps.clips or later[:3] != UNCHANGED[:3]:
            return None
        return later._replace(times=self.times, over=self.over, offset=self.offset)


UNCHANGED = Conversion()
Conversions = tuple[Conversion, Conversion]
"""That of the reference, and that of the prediction."""
AS_STORED: Conversions = UNCHANGED, UNCHANGED


def converted(values: Any, conversion: Conversion, steps: Steps) -> Any:
    """Convert one float or an array of them. The kernels compile this too."""
    if steps.multiplies:
        values = values * conversion.times
    if steps.divides:
        values = values / conversion.over
    if steps.shifts:
        values = values + conversion.offset
    if not steps.clips:
        return values
    lowest, highest, spacing = conversion.lowest, conversion.highest, conversion.spacing
    clipped = where(values < lowest, lowest, values)
    clipped = where(clipped > highest, highest, clipped)
    if steps.rounds:
        levels = (clipped - lowest) * (1 / spacing)
        clipped = rounded((levels + _COARSE) - _COARSE) * spacing + lowest
    return where(abs(values) == math.inf, values, clipped)  # an infinity is missing data, not a bright sample
