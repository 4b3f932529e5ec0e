"""Count an image once if a distributed sampler has repeated it, and refuse any other use of its name."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence

from imgmetrics._core.errors import InputError
from imgmetrics._core.metric import AnyMetric
from imgmetrics._core.text import number
from imgmetrics._engine.moments.plain import is_from_moments
from imgmetrics._engine.moments.sums import Moments
from imgmetrics._scoring.scores import Row

# A network's output changes in its last digits with the size of its batch, and with its device.
_ROUNDING = 1e-6  # of the samples: a few steps of float32
_SAME_SCORE = 1e-4  # of a score: under 0.001 dB of PSNR
_MOST_ROUNDING = 0.01  # of the RMSE, so that large samples cannot hide a change in a small error


def each_once(rows: Sequence[Row], metrics: Iterable[AnyMetric]) -> list[Row]:
    """Number the images that have no name, and leave out duplicates."""
    # For these metrics the moments are compared, as a ratio or a logarithm magnifies rounding near 0.
    derived = {metric.key for metric in metrics if is_from_moments(metric)}
    found: dict[str, Row] = {}
    for index, row in enumerate(rows):
        name = row.name or str(index)
        if name not in found:
            found[name] = row
        elif not (row.name and found[name].name and have_one_reference(found[name].moments, row.moments)):
            raise InputError(
                f"Two different images are called {name!r}, or one image with two masks. "
                "Give each a name of its own."
            )
        elif not _have_same_scores(found[name], row, derived):
            raise InputError(
                f"Two different images are called {name!r}: they have one reference, but "
                f"{_difference(found[name], row)}. Only a duplicate counts once. Give each prediction a "
                "name of its own, or call reset() between epochs."
            )
    return [row if row.name else row._replace(name=name) for name, row in found.items()]


def have_one_reference(first: Moments, second: Moments) -> bool:
    facts = ((each.mean, each.std, each.minimum, each.maximum) for each in (first, second))
    rounding = _ROUNDING * first.std if first.std > 0 else 0.0
    return first.samples == second.samples and _are_close(*facts, relative=_ROUNDING, absolute=rounding)


def _have_same_scores(first: Row, second: Row, derived: Collection[str]) -> bool:
    moments = first.moments
    rounding = min(_ROUNDING * moments.root_mean_square, _MOST_ROUNDING * moments.rmse)
    rounding = rounding if rounding > 0 else 0.0  # it is NaN where no sample counts
    errors = (_errors(row.moments) for row in (first, second))
    scores = (
        row._replace(
            values={key: value for key, value in row.values.items() if key not in derived},
            states={},
            conventions={key: row.conventions.get(key) for key in ("data_range", "black")},
            findings=(),
            per_label={},
        )._asdict()
        | {"moments": (row.moments.no_data, row.moments.unmatched)}
        for row in (first, second)
    )
    return (
        _are_close(*errors, relative=_SAME_SCORE, absolute=rounding)
        and _are_close(*scores, relative=_SAME_SCORE, absolute=min(rounding, _ROUNDING))
        and first.per_label.keys() == second.per_label.keys()
        and all(
            have_one_reference(part.moments, second.per_label[label].moments)
            and _have_same_scores(part, second.per_label[label], derived)
            for label, part in first.per_label.items()
        )
    )


def _errors(moments: Moments) -> tuple[float, ...]:
    """Return all that the moments say of the prediction, in the unit of the samples."""
    samples = moments.samples or 1
    along_reference = moments.comoment / (samples * moments.std) if moments.std > 0 else 0.0
    return moments.rmse, moments.absolute_sum / samples, moments.bias, moments.max_error, along_reference


def _are_close(first: object, second: object, **tolerances: float) -> bool:
    """Compare nested records. Only floats may differ, and two undefined ones agree."""
    if isinstance(first, Mapping) and isinstance(second, Mapping):
        return first.keys() == second.keys() and all(
            _are_close(first[key], second[key], **tolerances) for key in first
        )
    if isinstance(first, tuple | list) and isinstance(second, tuple | list):
        return len(first) == len(second) and all(
            _are_close(*pair, **tolerances) for pair in zip(first, second, strict=True)
        )
    if isinstance(first, float) and isinstance(second, float):
        return (math.isnan(first) and math.isnan(second)) or math.isclose(
            first, second, rel_tol=tolerances["relative"], abs_tol=tolerances["absolute"]
        )
    return bool(first == second)


def _difference(first: Row, second: Row) -> str:
    for key, one in first.values.items():
        other = second.values.get(key, math.nan)
        if not _are_close(one, other, relative=_SAME_SCORE, absolute=0.0):
            return f"{key} is {number(one)} for one and {number(other)} for the other"
    return "other errors, data ranges, labels or structures"
