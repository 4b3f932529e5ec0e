"""Checks of a film, a detector array or a profile against a plan, through text files."""

import numpy as np
from scipy import ndimage

from tests.dose.campaign.oracle import most_pass_rate
from tests.dose.campaign.sources import plan_of

NUISANCES = "artefact", "units", "fractions", "cut grid"
_CLEARLY_FAILS = 85
_GATES = {"protocol": "tg218"}, {"min_pass_rate": 95}, {"limits": "gamma_pass_rate>=95"}


def measurement_check(kind, rng, public, folder, is_faulty, nuisances):
    """Return the arguments of `compare_dose`, or None if the planted error is not clear."""
    plan = plan_of(rng, public, 1 if kind == "profile" else 2)
    lengths = [along[-1] for along in plan.positions]
    count = {"film": rng.integers(50, 90), "array": rng.choice([15, 27]), "profile": rng.integers(40, 150)}[
        kind
    ]
    along = [np.linspace(0.04 * length, 0.96 * length, count).round(1) for length in lengths]
    positions = np.array(np.meshgrid(*along, indexing="ij"))
    options = dict(rng.choice(_GATES))
    direction = rng.normal(size=len(lengths))
    # A sound measurement is within 0.8 mm and 2% of the plan, so its gamma is under 0.8.
    gain, shift = rng.uniform(0.99, 1.01), rng.uniform(0, 0.8)
    if is_faulty and rng.random() < 0.7:
        gain = 1 + rng.choice([-1, 1]) * rng.uniform(0.045, 0.15)
    elif is_faulty:
        shift = rng.uniform(6, 12)
    if (not is_faulty or shift > 1) and rng.random() < 0.25:
        options["align"] = True
    offsets = shift * direction / np.linalg.norm(direction)
    measured = gain * plan.at([own + offset for own, offset in zip(positions, offsets, strict=True)])
    measured *= 1 + rng.uniform(-0.01, 0.01, measured.shape)
    if is_faulty and most_pass_rate(measured, positions, plan) > _CLEARLY_FAILS:
        return None
    doses, places = [measured, plan.dose.copy()], [along, plan.positions]
    units, lengths = ["Gy", "Gy"], ["mm", "mm"]
    if "artefact" in nuisances:
        _mark(kind, rng, doses, places)
    if "cut grid" in nuisances:
        kept = slice(rng.integers(len(plan.dose) // 2, len(plan.dose) - 1))
        doses[1], places[1] = doses[1][kept], [places[1][0][kept], *places[1][1:]]
    if "fractions" in nuisances:
        fractions = rng.choice([2, 5, 30])
        for side in [[0], [1], [0, 1]][rng.integers(3)]:
            doses[side] = doses[side] / fractions
    for side in (0, 1) if "units" in nuisances else ():
        units[side], lengths[side] = rng.choice(["Gy", "cGy", "cGy", ""]), rng.choice(["mm", "cm", "cm"])
    paths = folder / "measured.csv", folder / "planned.csv"
    for path, *parts in zip(paths, doses, places, units, lengths, strict=True):
        path.write_text(_table(rng, *parts, is_listed=kind == "array" and path == paths[0]))
    return *paths, options


def _mark(kind, rng, doses, places):
    """Add a hot detector, a pen mark, a blurred dot, or a marker that is in both doses."""
    measured, plan = doses
    ink, level = np.zeros(measured.shape), rng.choice([1.1, 1.25, 1.6, 3, 5, 40]) * measured.max()
    corner, form = [rng.integers(size) for size in measured.shape], rng.integers(4) if kind == "film" else 0
    ink[tuple(slice(at, at + (rng.integers(3, 12) if form == 1 else 1)) for at in corner)] = 1
    if form == 2:
        ink = ndimage.gaussian_filter(ink, rng.uniform(1, 3))
    if form == 3:
        level = max(level, 3 * measured.max())
        nearest = (
            abs(own - along[at]).argmin() for own, along, at in zip(*places[::-1], corner, strict=True)
        )
        plan[tuple(nearest)] = level
    doses[0] = np.maximum(measured, level * ink / ink.max())


def _table(rng, dose, places, unit, length, *, is_listed):
    """Write a table that states its units in a title line or in its headings. Without a unit it is in cGy."""
    dose = dose * (1 if unit == "Gy" else 100)
    places = [along / (10 if length == "cm" else 1) for along in places]
    is_titled = rng.random() < 0.5
    title = f"# units: {length}\n" + (f"# dose unit: {unit}\n" if unit else "") if is_titled else ""
    of_length, of_dose = (f" ({own})" if own and not is_titled else "" for own in (length, unit))
    if dose.ndim == 1 or is_listed:
        header = [*(name + of_length for name in "yx"[-dose.ndim :]), f"dose{of_dose}"]
        rows = np.column_stack([own.ravel() for own in (*np.meshgrid(*places, indexing="ij"), dose)])
    else:
        title = title or (f"Dose in {unit}\n" if unit else "")
        header, rows = (
            [f"y/x{of_length}", *(f"{x:.8g}" for x in places[1])],
            np.column_stack([places[0], dose]),
        )
    lines = (",".join(f"{value:.8g}" for value in row) for row in rows.tolist())
    return title + "\n".join([",".join(header), *lines]) + "\n"
