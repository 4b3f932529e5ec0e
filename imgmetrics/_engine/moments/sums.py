"""The sums behind every pixel metric, what follows from them, and how two sets of them merge."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from imgmetrics._core.elementwise import hypot, maximum, minimum, ratio, sqrt, where

# A mean this far below the data's magnitude is the rounding error of its own sum.
_ZERO_MEAN = 1e-15


class Squares(NamedTuple):
    """Just enough for the mean squared error."""

    samples: Any
    squared_sum: Any
    no_data: Any = 0
    unmatched: Any = 0


class Moments(NamedTuple):
    """Sums over the samples that count, with x the reference and d = prediction - reference.

    Each is a number, or an array with one for each group. For complex data, x is the magnitude and |d| the
    modulus of the difference; where d has a sign (`error_sum`, `comoment`) it is that of the magnitudes.
    """

    samples: Any
    squared_sum: Any  # of |d|
    absolute_sum: Any  # of |d|
    error_sum: Any  # of d
    max_error: Any
    origin: Any  # one sample of x: sums taken from it keep their digits under any offset
    offset_sum: Any  # of x - origin
    m2: Any  # sum of (x - mean x)²
    comoment: Any  # sum of (x - mean x)(d - mean d)
    minimum: Any  # of x
    maximum: Any  # of x
    no_data: Any = 0  # samples left out, as both sides have the same NaN or infinity
    unmatched: Any = 0  # samples left out, as only one side has it

    @property
    def mean(self) -> Any:
        mean = ratio(self.origin * self.samples + self.offset_sum, self.samples)
        return where(abs(mean) <= _ZERO_MEAN * self.std, 0.0, mean)

    @property
    def std(self) -> Any:
        return sqrt(ratio(self.m2, self.samples))

    @property
    def root_mean_square(self) -> Any:
        return hypot(ratio(self.origin * self.samples + self.offset_sum, self.samples), self.std)

    @property
    def ptp(self) -> Any:
        return self.maximum - self.minimum

    @property
    def rmse(self) -> Any:
        return sqrt(ratio(self.squared_sum, self.samples))

    @property
    def bias(self) -> Any:
        return ratio(self.error_sum, self.samples)

    @property
    def error_m2(self) -> Any:
        """The sum of (d - mean d)²."""
        return maximum(self.squared_sum - self.bias * self.error_sum, 0.0)

    @property
    def prediction_m2(self) -> Any:
        """The sum of (y - mean y)², for the prediction y."""
        return maximum(self.m2 + 2 * self.comoment + self.error_m2, 0.0)

    @property
    def prediction_root_mean_square(self) -> Any:
        return hypot(self.mean + self.bias, sqrt(ratio(self.prediction_m2, self.samples)))

    @property
    def prediction_varies(self) -> Any:
        """Whether `prediction_m2` is more than the rounding error of the sums that it is made from."""
        return self.prediction_m2 > 1e-13 * (self.m2 + self.squared_sum)

    @property
    def correlation(self) -> Any:
        """Pearson's, between the reference and the prediction."""
        return ratio(self.m2 + self.comoment, sqrt(self.m2) * sqrt(self.prediction_m2))

    @property
    def unfitted_sum(self) -> Any:
        """The squared error left by the best gain and offset for the prediction."""
        # The determinant of the sums of (x, y) is that of (x, d), in which a close match cancels nothing.
        determinant = maximum(self.m2 * self.error_m2 - self.comoment * self.comoment, 0.0)
        return where(self.prediction_varies, ratio(determinant, self.prediction_m2), self.m2)

    def is_like(self, other: Moments) -> bool:
        """Tell whether both are of the same samples, however those were cut into blocks."""
        names = "samples", "squared_sum", "absolute_sum", "max_error", "m2", "minimum", "maximum"
        return all(math.isclose(getattr(self, name), getattr(other, name)) for name in names)

    def times(self, factor: float) -> Moments:
        """Return the moments of both sides multiplied by a positive factor."""
        powers = {"samples": 0, "no_data": 0, "unmatched": 0, "squared_sum": 2, "m2": 2, "comoment": 2}
        return Moments._make(value * factor ** powers.get(name, 1) for name, value in self._asdict().items())


COLUMNS = 11
"""A kernel fills a table with a row for each group, and a column for each of these first fields."""
SAMPLES, SQUARED_SUM, ABSOLUTE_SUM, ERROR_SUM, MAX_ERROR, ORIGIN = range(6)
OFFSET_SUM, M2, COMOMENT, MINIMUM, MAXIMUM = range(6, COLUMNS)
NO_MOMENTS = Moments(0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, math.inf, -math.inf, 0, 0)


def merge_moments(first: Moments, second: Moments) -> Moments:
    """Join the moments of two sets of samples, of which either may be empty. The kernel compiles this too."""
    samples = first.samples + second.samples
    own, other = maximum(first.samples, 1), maximum(second.samples, 1)
    weight = first.samples / maximum(samples, 1) * second.samples
    origin = where(first.samples > 0, first.origin, second.origin)
    origin_gap = second.origin - origin
    mean_gap = origin_gap + (second.offset_sum / other - first.offset_sum / own)
    bias_gap = second.error_sum / other - first.error_sum / own
    return Moments(
        samples,
        first.squared_sum + second.squared_sum,
        first.absolute_sum + second.absolute_sum,
        first.error_sum + second.error_sum,
        maximum(first.max_error, second.max_error),
        origin,
        first.offset_sum + (second.offset_sum + origin_gap * second.samples),
        first.m2 + second.m2 + weight * mean_gap * mean_gap,
        first.comoment + second.comoment + weight * mean_gap * bias_gap,
        minimum(first.minimum, second.minimum),
        maximum(first.maximum, second.maximum),
        first.no_data + second.no_data,
        first.unmatched + second.unmatched,
    )
