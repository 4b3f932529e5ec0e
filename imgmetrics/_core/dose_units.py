"""The units of dose: "Gy", "cGy", "relative", or "" if a dose states none."""

GRAYS = {"Gy": 1.0, "cGy": 0.01}
"""The units of absolute dose, each with its size in Gy."""


def unit_named(tag: str | None) -> str:
    """Spell a unit as people do, from its name in any letter case.

    >>> unit_named("CGY"), unit_named("RELATIVE"), unit_named(None)
    ('cGy', 'relative', '')
    """
    name = (tag or "").lower()
    return {"gy": "Gy", "cgy": "cGy"}.get(name, name)


def is_far_above(threshold: float, maximum: float) -> bool:
    """Tell whether an upper limit is so far above a dose that it was probably meant for another unit."""
    return threshold > 2 * maximum > 0


def converted(dose: float, unit: str, new_unit: str) -> float:
    """Express a dose in another unit of `GRAYS`."""
    if unit == new_unit:
        return dose
    return dose * 100 if new_unit == "cGy" else dose / 100
