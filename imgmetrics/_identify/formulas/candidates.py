"""The formulas that need only the shared moments: our metrics, and others that are mistaken for them."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from imgmetrics._core.arrays import full_scale
from imgmetrics._core.elementwise import ratio
from imgmetrics._core.metric import AnyMetric, Metric, Unit
from imgmetrics._core.text import number
from imgmetrics._engine.moments.plain import MOMENTS, is_from_moments
from imgmetrics._engine.moments.sums import Moments
from imgmetrics._identify.formulas.views import Deviation, Grouping
from imgmetrics._inputs.pair import Pair
from imgmetrics._scoring.aggregate import aggregate
from imgmetrics._scoring.score import value_of
from imgmetrics.metrics.normalized import Normalized


class Lookalike(Metric[Moments]):
    statistic = MOMENTS

    def __init__(
        self, key: str, label: str, formula: str, of: Callable[[Moments], float], unit: Unit = "none"
    ) -> None:
        self.key, self.label, self.formula, self.unit, self._of = key, label, formula, unit, of

    def compute(self, state: Moments) -> float:
        return self._of(state)


def _unexplained(moments: Moments) -> float:
    return ratio(moments.squared_sum, moments.m2)


def _rmse_over(denominator: Callable[[Moments], float]) -> Callable[[Moments], float]:
    return lambda moments: ratio(moments.rmse, denominator(moments))


def _norm(moments: Moments) -> float:
    return float(moments.root_mean_square * math.sqrt(moments.samples))


def _after_scaling_the_reference(moments: Moments) -> float:
    energy = moments.samples * moments.root_mean_square**2
    along = moments.comoment + moments.mean * moments.error_sum  # the sum of x d
    across = moments.squared_sum - ratio(along * along, energy)
    return ratio(math.sqrt(max(across, 0.0) * energy), abs(energy + along))


LOOKALIKES = (
    Lookalike(
        "rmse_over_norm",
        "RMSE / ‖reference‖",
        "too small by √N, as it divides a mean by a sum; torchmetrics calls it l2",
        _rmse_over(_norm),
    ),
    Lookalike(
        "nrmse_std",
        "NRMSE (std)",
        "RMSE / the reference's standard deviation, as in torchmetrics and MATLAB's goodnessOfFit",
        _rmse_over(lambda moments: moments.std),
    ),
    Lookalike(
        "nrmse_sample_std",
        "NRMSE (sample std)",
        "RMSE / the reference's standard deviation with divisor N - 1, as in hydroGOF",
        _rmse_over(lambda moments: math.sqrt(ratio(moments.m2, moments.samples - 1))),
    ),
    Lookalike(
        "nrmse_max",
        "NRMSE (max)",
        "RMSE / the reference's maximum",
        _rmse_over(lambda moments: moments.maximum),
    ),
    Lookalike(
        "nrmse_scaled_reference",
        "NRMSE (scaled reference)",
        "Euclidean, after scaling the reference to fit, as in BART's nrmse -s",
        _after_scaling_the_reference,
    ),
    Lookalike(
        "nmse_variance",
        "NMSE (variance)",
        "MSE / the reference's variance, as in MATLAB's goodnessOfFit",
        _unexplained,
    ),
    Lookalike(
        "nmse_db",
        "NMSE in dB",
        "10 log10(NMSE), or minus the signal-to-noise ratio",
        lambda moments: 20 * math.log10(ratio(moments.rmse, moments.root_mean_square) or math.nan),
        "dB",
    ),
    Lookalike(
        "one_minus_nrmse_std",
        "1 - NRMSE (std)",
        "the fit that older releases of MATLAB's goodnessOfFit give",
        lambda moments: 1 - math.sqrt(_unexplained(moments)),
    ),
    Lookalike(
        "squared_correlation",
        "Squared correlation",
        "Pearson's r², which unlike R² ignores gain and offset",
        lambda moments: moments.correlation**2,
    ),
    Lookalike(
        "sum_squared_error",
        "Sum of squared errors",
        "N × MSE: the sum in place of the mean",
        lambda moments: moments.squared_sum,
        "data squared",
    ),
    Lookalike(
        "root_sum_squared_error",
        "‖prediction - reference‖",
        "√N × RMSE: the sum in place of the mean",
        lambda moments: math.sqrt(moments.squared_sum),
        "data",
    ),
    Lookalike(
        "norm_over_count",
        "‖prediction - reference‖ / N",
        "RMSE / √N: the root taken before the mean",
        lambda moments: math.sqrt(moments.squared_sum) / moments.samples,
        "data",
    ),
    Lookalike(
        "sum_absolute_error",
        "Sum of absolute errors",
        "N × MAE: the sum in place of the mean",
        lambda moments: moments.absolute_sum,
        "data",
    ),
)


_POWERS = {"data": 1, "data squared": 2}
USUAL_RANGES = (1.0, 2.0, 255.0, 1023.0, 4095.0, 16383.0, 65535.0)


class Candidate(NamedTuple):
    key: str
    metric: AnyMetric
    value: float
    deviations: tuple[Deviation, ...] = ()
    denominator: float | None = None
    data_range: float | None = None
    method: str = ""

    @property
    def cost(self) -> int:
        """The number of things that were done differently. Using another formula counts as one."""
        return len(self.deviations) + isinstance(self.metric, Lookalike)

    def with_deviation(self, deviation: Deviation, value: float) -> "Candidate":
        return self._replace(value=value, deviations=(*self.deviations, deviation))


def candidates_of(
    views: Iterable[Grouping], pairs: Sequence[Pair], metrics: Iterable[AnyMetric]
) -> Iterator[Candidate]:
    """Yield the value of each formula on each view. There are several pairs where the inputs are a batch."""
    declared, scales = list(filter(is_from_moments, metrics)), _other_scales(pairs[0])
    for view in views:
        if not view.parts:
            continue
        images = (pairs[index * len(pairs) // len(view.parts)] for index in range(len(view.parts)))
        defaults = [view.data_range or pair.data_range.value for pair in images]
        for metric in (*declared, *(() if view.key_suffix else LOOKALIKES)):
            plain = finished(metric, view, defaults)
            yield plain
            if metric.needs_range:
                yield from _with_other_ranges(plain, view)
            elif metric.unit in _POWERS and not view.data_range:
                for factor, words in scales.items():
                    yield plain.with_deviation(Deviation(words), plain.value * factor ** _POWERS[metric.unit])


def finished(metric: AnyMetric, view: Grouping, ranges: Sequence[float]) -> Candidate:
    scores = [
        value_of(metric.with_range(data_range) if metric.needs_range else metric, part)
        for part, data_range in zip(view.parts, ranges, strict=True)
    ]
    return Candidate(
        metric.key + view.key_suffix,
        metric,
        aggregate(metric, scores),
        view.deviations,
        metric.denominator(view.parts[0]) if isinstance(metric, Normalized) and len(scores) == 1 else None,
        ranges[0] if len(set(ranges)) == 1 else None,
    )


def _with_other_ranges(plain: Candidate, view: Grouping) -> Iterator[Candidate]:
    ranges: dict[str, list[float]] = {
        f"with a data range of {number(value)}": [value] * len(view.parts) for value in USUAL_RANGES
    }
    ranges["with the reference's maximum as the data range"] = [part.maximum for part in view.parts]
    ranges["with the reference's max - min as the data range"] = [part.ptp for part in view.parts]
    for words, values in ranges.items():
        if min(values) > 0:
            other = finished(plain.metric, view, values)
            yield other.with_deviation(Deviation(words), other.value)


def _other_scales(pair: Pair) -> dict[float, str]:
    """Guess the reference's scale, and return the factor to each other scale with its description."""
    moments = pair.moments
    white = float(full_scale(pair.reference_type))
    if pair.reference_type.kind in "fc" and moments.maximum > 2:
        white = 255 if moments.maximum < 300 else 65535
    scales = {top / white: f"on a 0 to {top} scale" for top in (1, 255)}
    scales[65535 / white] = "on a 0 to 65535 scale, as ImageMagick prints it"
    scales.setdefault(1 / 255, "divided by 255")
    scales.setdefault(255, "multiplied by 255")
    if pair.scale.name == "full-scale" and isinstance(pair.scale.prediction.factor, float):
        scales[1 / pair.scale.prediction.factor] = "on the prediction's scale"
    if 0 < moments.maximum < math.inf:
        scales.setdefault(1 / moments.maximum, "with both images over the reference's maximum")
    scales.pop(1.0, None)
    return scales
