"""Keep a score that is a length in one unit, and name that unit."""

from collections.abc import Mapping, Sequence

from imgmetrics._core.errors import InputError
from imgmetrics._core.metric import MetricInfo
from imgmetrics._scoring.scores import Row


def length_unit_of(row: Row, key: str) -> str:
    """Return the unit of a score, or an empty string if it is not a length that states one."""
    return str(row.conventions.get("length_units", {}).get(key, ""))


def mixed_units(label: str, first: str, second: str) -> InputError:
    first, second = sorted((first, second))
    return InputError(
        f"{label} would be in {first} for some images and in {second} for others, so it has no mean. "
        "Give every reference a spacing in one unit, or score the groups apart."
    )


def with_length_units(infos: Mapping[str, MetricInfo], rows: Sequence[Row]) -> dict[str, MetricInfo]:
    """Add its unit to the label of each length. Refuse rows that have it in different units."""
    labelled = dict(infos)
    for key, info in infos.items():
        if info.unit != "length":
            continue
        units = [unit for unit in dict.fromkeys(length_unit_of(row, key) for row in rows) if unit]
        if len(units) > 1:
            raise mixed_units(info.label, *units[:2])
        if units:
            labelled[key] = info._replace(label=f"{info.label} ({units[0]})")
    return labelled
