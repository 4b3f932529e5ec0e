"""Say how an image differs from its baseline, and what would let it pass."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from imgmetrics._core.advice import join, option, quoted
from imgmetrics._core.image import Image
from imgmetrics._core.text import counted, number, percentage, rounded_away
from imgmetrics._scoring.limits import Limit
from imgmetrics.testing.differences import Differences, channels_last
from imgmetrics.testing.tolerance import Tolerance

# No tolerance above these shares is suggested, as it would let a broken image pass.
_MOST_OF_PIXELS, _MOST_OF_SPAN = 0.5, 0.1
_LARGEST_RTOL, _ROUNDING = 0.1, 1e-3


def broken_tolerances(found: Differences, tolerance: Tolerance) -> list[str]:
    reasons = []
    if found.gaps:
        reasons.append(
            f"NaN, infinite or masked positions changed in {counted(found.gaps, 'sample')}, first at "
            f"{_place(found.first_gap)}. No tolerance allows that."
        )
    if not found.moments.samples:
        return reasons or ["Nothing was compared: every sample is masked, ignored or not a number."]
    allowed = tolerance.allowed_pixels(found.pixels)
    if tolerance.counts_pixels and found.count > allowed:
        reasons.append(_too_many(found, allowed, tolerance))
    if tolerance.max_error is not None and found.max_error > tolerance.max_error:
        limit = _given("max_error", tolerance.max_error)
        reasons.append(f"The largest error, {number(found.max_error)}, is over " + limit + ".")
    return reasons


def _too_many(found: Differences, allowed: int, tolerance: Tolerance) -> str:
    given = [_given(name, value) for name in ("atol", "rtol") if (value := getattr(tolerance, name))]
    beyond = " beyond " + join(" and ", given) if given else ""
    share = f"of {found.pixels:,} ({percentage(found.count / found.pixels)})"
    verb = "differs" if found.count == 1 else "differ"
    return f"{counted(found.count, 'pixel')} {share} {verb}" + beyond + f" (allowed: {allowed:,})."


def _suggested(name: str, digits: str) -> str:
    return option(name, int(digits) if digits.isdigit() else float(digits))


def _given(name: str, value: float) -> str:
    return quoted(name, int(value) if float(value).is_integer() else value)


def _place(position: tuple[int, ...]) -> str:
    return _named_axes(list(map(str, position)))


def _named_axes(parts: list[str]) -> str:
    names = ["index"] if len(parts) == 1 else ["page"] * (len(parts) - 2) + ["row", "column"]
    return ", ".join(
        f"{name}{'s' * (' to ' in part and name != 'index')} {part}"
        for name, part in zip(names, parts, strict=True)
    )


def details_of(reference: Image, prediction: Image, found: Differences, tolerance: Tolerance) -> list[str]:
    worst = (*(slice(at, at + 1) for at in found.worst), slice(0, 8))
    before, after = (
        ", ".join(map(str, np.asarray(channels_last(side)[worst]).ravel()))
        for side in (reference, prediction)
    )
    details = [
        f"The largest error is {number(found.max_error)}, at {_place(found.worst)}, where ({before}) became "
        f"({after}). The RMSE is {number(found.metrics()['rmse'], 4)}."
    ]
    if found.count:
        where = _named_axes(
            [f"{first} to {last}" if last > first else str(first) for first, last in found.box]
        )
        what = (
            "The differences"
            if tolerance.counts_pixels
            else f"The differences, in {counted(found.count, 'pixel')},"
        )
        details.append(f"{what} lie within {where}.")
    if found.antialiased:
        details.append(f"{counted(found.antialiased, 'anti-aliased pixel')} were passed over.")
    return details


def remedy_of(
    found: Differences, tolerance: Tolerance, broken: Sequence[tuple[Limit, float]], span: float
) -> list[str]:
    """Say which tolerances would let an image pass, unless they are too wide to be useful.

    `span` is the baseline's maximum minus its minimum.
    """
    enough, needs = rounded_away(found.max_error, up=True), list[str | None]()
    is_small = found.max_error <= _MOST_OF_SPAN * span
    if tolerance.counts_pixels and found.count > tolerance.allowed_pixels(found.pixels):
        ways = [_suggested("atol", enough)] if is_small else []
        if is_small and 0 < found.least_rtol <= _LARGEST_RTOL:
            ways.insert(
                0 if found.least_rtol < _ROUNDING else 1,
                _suggested("rtol", rounded_away(found.least_rtol * (1 + 1e-9), up=True)),
            )
        if found.count <= _MOST_OF_PIXELS * found.pixels:
            counts = {
                "max_pixels": str(found.count),
                "max_fraction": rounded_away(found.count / found.pixels, up=True),
            }
            names = [name for name in counts if getattr(tolerance, name) is not None] or ["max_pixels"]
            ways.append(join(" and ", (_suggested(name, counts[name]) for name in names)))
        needs.append(join(", or ", ways) or None)
    if tolerance.max_error is not None and found.max_error > tolerance.max_error:
        needs.append(_suggested("max_error", enough) if is_small else None)
    is_near = found.metrics()["rmse"] <= _MOST_OF_SPAN * span
    needs += [limit.eased_to(value) if is_near else None for limit, value in broken]
    return [] if None in needs else ["It would pass with " + join("; and ", filter(None, needs)) + "."]
